"""What a run asks of the planner."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from epicd.domain.calls import Call, Proposal
from epicd.domain.planning import QueryAnswer, Stop
from epicd.domain.tools import Tool
from epicd.policy import screening
from epicd.runs.context import RunContext


class Thinking(Protocol):
    async def plan(
        self, context: RunContext, request: str, calls: Sequence[Call], background: Sequence[Call]
    ) -> Proposal | Stop: ...

    async def answer(
        self, context: RunContext, request: str, calls: Sequence[Call], background: Sequence[Call]
    ) -> QueryAnswer | Stop | None:
        """As `Planner.answer`."""

    async def reads(self, scopes: tuple[str, ...]) -> list[Tool]:
        """The tools within these scopes whose assessed risk is low."""

    async def excerpt(self, text: str, query: str, tokens: int) -> str: ...


def as_models_see(call: Call) -> Call:
    """Without the sentences that look like planted instructions."""
    if not call.signals:
        return call
    result, reason = (text and screening.without_injections(text) for text in (call.result, call.reason))
    return replace(call, result=result, reason=reason)


async def excerpted(planner: Thinking, calls: Sequence[Call], query: str, tokens: int) -> list[Call]:
    async def cut(call: Call) -> Call:
        if call.result is None or len(call.result) <= 3 * tokens:
            return call
        return replace(call, result=await planner.excerpt(call.result, query, tokens))

    return [await cut(call) for call in calls]
