"""Deduplicates MCP requests: a repeat joins the earlier run until the client has been sent that run's outcome."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from functools import partial
from weakref import WeakValueDictionary

from epicd.domain.callers import Caller
from epicd.domain.calls import Call, CallState, Tier
from epicd.domain.errors import NotFoundError
from epicd.domain.runs import Run, RunState
from epicd.domain.timed_wait import wait_for_event
from epicd.runs.admission import Admission, AdmittedRun, ReserveSlot, RunRequest
from epicd.runs.handled import handled_calls
from epicd.runs.run_events import RunEvents
from epicd.runs.seals import Seals
from epicd.store.database import Store, Transaction

CHANNEL = "mcp"
DECISION_WAIT_SECONDS = 10  # `collect` waits this long for a decision, so that a polling client does not spin
_PROGRESS_SECONDS = 5


@dataclass(frozen=True)
class RunProgress:
    run: Run
    calls: list[Call]
    handled: frozenset[str]  # the calls whose errors an `on_error` has handled
    repeated: bool = False


@dataclass(frozen=True)
class ClientWait:
    until: float  # on the monotonic clock
    report: Callable[[RunProgress], Awaitable[None]]  # called while the run is active


class GatewayTickets:
    def __init__(
        self, store: Store, admission: Admission, events: RunEvents, queue_slot: ReserveSlot, seals: Seals
    ) -> None:
        self._store = store
        self._admission = admission
        self._events = events
        self._queue_slot = queue_slot
        self._seals = seals
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._attended: set[str] = set()  # runs with an unheld call in flight, whose client is still waiting

    async def submit(self, caller: Caller, request: RunRequest, wait: ClientWait) -> RunProgress:
        """Equal requests are serialized until the gate decides: held ones share a run, and allowed ones each run."""
        start = self._admission.prepare(caller, request)
        ticket = self._seals.of_request(caller, request.agent, request.input, request.direct)

        async def report(progress: RunProgress) -> None:
            if _in_flight(progress):
                self._attended.add(run.id)
                await locked.aclose()
            await wait.report(progress)

        async with AsyncExitStack() as locked:
            await locked.enter_async_context(self._locks.setdefault(ticket, asyncio.Lock()))
            with self._queue_slot(request.agent):
                run = await self._store.transact(partial(self._join_or_start, start, ticket), lock=ticket)
            if run.id != start.context.run.id:
                return replace(await self._follow(run.id, wait), repeated=True)
            try:
                return await self._follow(run.id, ClientWait(wait.until, report))
            finally:
                self._attended.discard(run.id)

    async def collect(self, caller: Caller, agent: str, run_id: str, wait: ClientWait) -> RunProgress:
        def is_theirs(tx: Transaction) -> bool:
            run = tx.runs.get(run_id)
            whose = run and (run.channel, run.caller.uid, run.caller.tenant, run.agent)
            return whose == (CHANNEL, caller.uid, caller.tenant, agent)

        if not await self._store.read(is_theirs):
            raise NotFoundError(f'you have started no run "{run_id}" here')
        briefly = ClientWait(min(wait.until, time.monotonic() + DECISION_WAIT_SECONDS), wait.report)
        await self._follow(run_id, briefly, lambda now: now.run.state is not RunState.WAITING)
        return await self._follow(run_id, wait)

    def _join_or_start(self, start: AdmittedRun, ticket: str, tx: Transaction) -> Run:
        if earlier := next((run for run in tx.runs.with_ticket(ticket) if run.id not in self._attended), None):
            return earlier
        run = start(tx)
        tx.runs.set_ticket(run.id, ticket)
        return run

    async def _follow(
        self, run_id: str, wait: ClientWait, done: Callable[[RunProgress], bool] | None = None
    ) -> RunProgress:
        def read(tx: Transaction) -> RunProgress:
            if (run := tx.runs.get(run_id)) is None:
                raise NotFoundError(f"{run_id} is no longer kept")
            calls = [call for call in tx.calls.of(run_id) if not call.superseded]
            return RunProgress(run, calls, handled_calls(tx, run, calls))

        with self._events.watching(run_id, "run.", "call.") as changed:
            while True:
                changed.clear()
                progress, left = await self._store.read(read), wait.until - time.monotonic()
                if (done or _settled)(progress) or left <= 0 or self._events.stopped:
                    return progress
                await wait.report(progress)
                await wait_for_event(changed, min(left, _PROGRESS_SECONDS))


def _settled(progress: RunProgress) -> bool:
    return not progress.run.state.active and progress.run.waits_for != "time"


def _in_flight(progress: RunProgress) -> bool:
    sent = any(call.state is CallState.RUNNING and call.tier is not Tier.APPROVE for call in progress.calls)
    return bool(progress.run.direct) and progress.run.state.active and sent
