"""What a run asks of the planner."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from epicd.domain.calls import Call, Proposal
from epicd.domain.planning import Computed, Stop
from epicd.domain.tools import Tool
from epicd.gate.standing import Standing
from epicd.policy import screening


class Thinking(Protocol):
    async def plan(
        self, standing: Standing, request: str, calls: Sequence[Call], background: Sequence[Call]
    ) -> Proposal | Stop: ...

    async def answer(
        self, standing: Standing, request: str, calls: Sequence[Call], background: Sequence[Call]
    ) -> Computed | Stop | None:
        """As `Planner.answer`."""

    async def reads(self, scopes: tuple[str, ...]) -> list[Tool]:
        """The tools within these scopes whose assessed risk is low."""

    async def excerpt(self, text: str, query: str, tokens: int) -> str: ...


def as_models_see(call: Call) -> Call:
    """Without the sentences that look like planted instructions."""
    if not call.signals:
        return call
    result, reason = (text and screening.filtered(text) for text in (call.result, call.reason))
    return replace(call, result=result, reason=reason)


async def excerpted(thinking: Thinking, calls: Sequence[Call], query: str, tokens: int) -> list[Call]:
    async def cut(call: Call) -> Call:
        if call.result is None or len(call.result) <= 3 * tokens:
            return call
        return replace(call, result=await thinking.excerpt(call.result, query, tokens))

    return [await cut(call) for call in calls]
