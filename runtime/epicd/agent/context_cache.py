"""Keeps a run's context from one step to the next, so that a step reads only the rows that are new."""

import asyncio

from epicd.runs.context import RunContext

_LONG_RUN = 100  # calls and step records
_KEPT_SECONDS = 10


class ContextCache:
    def __init__(self) -> None:
        self._kept: dict[tuple[str, int], tuple[RunContext, asyncio.TimerHandle | None]] = {}

    def take(self, run_id: str, claim: int) -> RunContext | None:
        context, timer = self._kept.pop((run_id, claim), (None, None))
        if timer:
            timer.cancel()
        return context

    def keep(self, context: RunContext) -> None:
        self._kept[context.run.id, context.run.claim] = context, None

    def keep_through_wait(self, context: RunContext) -> None:
        """A long loop whose items each wait briefly would else be quadratic."""
        if len(context.calls) + len(context.step_records) > _LONG_RUN:
            key = context.run.id, context.run.claim
            self._kept[key] = context, asyncio.get_running_loop().call_later(_KEPT_SECONDS, self._kept.pop, key)
