"""Generates the answer with the first of an agent's generators that succeeds."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from epicd.config.documents.providers import Generator
from epicd.domain.calls import Call
from epicd.domain.chat import TextListener, TokenCounts
from epicd.domain.errors import ProviderError
from epicd.egress.budgets import Budgets
from epicd.egress.model_client import ModelClient
from epicd.planner.evidence import as_models_see, excerpted
from epicd.planner.run_planner import RunPlanner
from epicd.policy.active_config import CurrentConfig
from epicd.policy.identifiers import unsupported_identifiers
from epicd.runs.context import RunContext
from epicd.store.database import Store

_TURN_TOKENS = 200  # for each result of an earlier turn
_TYPICAL = TokenCounts(4000, 400)


class AnswerStream(Protocol):
    def begin(self, run: str) -> TextListener:
        """Starts a new draft of the answer for the run's watchers.

        The listener raises ConflictError once the run is cancelled or steered.
        """


@dataclass(frozen=True)
class GeneratedAnswer:
    text: str | None  # None if every generator failed
    notes: list[str]
    unsupported: tuple[str, ...] = ()


@dataclass(frozen=True)
class AnswerGenerator:
    store: Store
    current: CurrentConfig
    client: ModelClient
    budgets: Budgets
    planner: RunPlanner
    stream: AnswerStream

    async def generate(self, context: RunContext) -> GeneratedAnswer:
        agent, notes = context.definition.agent, []
        generators = agent.generators
        low = await self.store.read(lambda tx: self.budgets.is_running_low(tx, agent))
        if low:
            generators = self._cheapest_first(generators)
            notes.append(
                "A daily budget is running low, so the cheapest generator was tried first, with less evidence."
            )
        for generator in generators:
            shown = await self._excerpt_context(context, generator.evidence_tokens // (2 if low else 1))
            try:
                reply = await self.client.generate_answer(shown, generator, self.stream.begin(context.run.id))
            except ProviderError as error:
                notes.append(f"{generator.title} gave no answer: {error}")
                continue
            if not generator.images and any(one.is_image for one in context.attachments):
                notes.append(f"{generator.title} was not shown the images.")
            flagged = tuple(dict.fromkeys([*reply.invented, *unsupported_identifiers(reply.text, _evidence(context))]))
            notes += [f"Over budget: {warning}." for warning in reply.warnings]
            notes += [f"Not found in any result, so do not rely on: {', '.join(flagged)}."] if flagged else []
            return GeneratedAnswer(reply.text, notes, flagged)
        self.stream.begin(context.run.id)
        return GeneratedAnswer(None, [*notes, "This answer was made locally."])

    def _cheapest_first(self, generators: Sequence[Generator]) -> tuple[Generator, ...]:
        def price(generator: Generator) -> float:
            cost = self.budgets.cost(generator, _TYPICAL)
            return math.inf if cost is None else cost

        return tuple(sorted(generators, key=price))

    async def _excerpt_context(self, context: RunContext, tokens: int) -> RunContext:
        run, redactor = context.run, self.current().redactor
        each = max(50, tokens // max(1, len(context.calls) + len(context.attached)))

        async def cut(calls: Sequence[Call], query: str, size: int) -> list[Call]:
            # Redact personal fields before excerpting, which could separate a value from its field's name.
            calls = [call.with_output(redactor.without_personal) for call in map(as_models_see, calls)]
            whole = context.definition.agent.disclosure == "summary"  # a summary counts the items of the whole result
            return calls if whole else await excerpted(self.planner.excerpt, calls, query, size)

        texts = {call.id: call.result or "" for call in await cut(context.attached, run.request, each)}
        return replace(
            context,
            calls=await cut(context.calls, run.request, each),
            attachments=[replace(one, content=texts.get(one.id, one.content)) for one in context.attachments],
            recent=[
                replace(turn, calls=await cut(turn.calls[-5:], turn.run.request, _TURN_TOKENS))
                for turn in context.recent
            ],
        )


def _evidence(context: RunContext) -> str:
    """The text that can support an answer. Earlier answers are left out: repeating a claim does not support it."""
    requests = [run.request for run in (*context.older, *(turn.run for turn in context.recent), context.run)]
    calls = [*context.background, *context.calls]
    return "\n".join(
        [
            *requests,
            *(f"{json.dumps(call.arguments, ensure_ascii=False)}\n{call.result}\n{call.note}" for call in calls),
        ]
    )
