"""A client's request has a ticket until the client is told how its run ended. A repeat till then joins that run."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from epicd.domain.calls import Call, CallState, Tier
from epicd.domain.errors import NotFoundError
from epicd.domain.people import Caller
from epicd.domain.runs import Run, RunState
from epicd.gate.admission import Request, Start
from epicd.gate.seals import Seals
from epicd.store.database import Transaction

if TYPE_CHECKING:
    from epicd.daemon.parts import Parts

DOOR = "mcp"
PERSON_SECONDS = 10  # how long collecting waits for a decision, so that a client which polls does not spin
_BEAT_SECONDS = 5


@dataclass(frozen=True)
class Status:
    run: Run
    calls: list[Call]
    repeated: bool = False


@dataclass(frozen=True)
class Patience:
    until: float  # on the monotonic clock
    report: Callable[[Status], Awaitable[None]]  # while the run is at work


class Tickets:
    def __init__(self, parts: "Parts", seals: Seals) -> None:
        self._parts = parts
        self._seals = seals
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._attended: set[str] = set()  # runs whose call needed nobody, is under way, and has its client waiting

    async def submit(self, caller: Caller, request: Request, patience: Patience) -> Status:
        """Equal requests take turns until the gate has decided: two that it holds are one, and two that run are two."""
        start = self._parts.admission.prepare(caller, request)
        ticket = self._seals.of_request(caller, request.agent, request.input, request.direct)
        async with AsyncExitStack() as turn:
            await turn.enter_async_context(self._turns.setdefault(ticket, asyncio.Lock()))
            with self._parts.room(request.agent):
                run = await self._parts.store.transact(partial(self._join_or_start, start, ticket))
            if run.id != start.standing.run.id:
                return replace(await self._follow(run.id, patience), repeated=True)
            status = await self._follow(run.id, patience, lambda now: _settled(now) or _under_way(now))
            if not _under_way(status):
                return status
            self._attended.add(run.id)
        try:
            return await self._follow(run.id, patience)
        finally:
            self._attended.discard(run.id)

    async def collect(self, caller: Caller, agent: str, run_id: str, patience: Patience) -> Status:
        def is_theirs(tx: Transaction) -> bool:
            run = tx.runs.get(run_id)
            whose = run and (run.door, run.caller.uid, run.caller.tenant, run.agent)
            return whose == (DOOR, caller.uid, caller.tenant, agent)

        if not await self._parts.store.read(is_theirs):
            raise NotFoundError(f'you have started no run "{run_id}" here')
        briefly = Patience(min(patience.until, time.monotonic() + PERSON_SECONDS), patience.report)
        await self._follow(run_id, briefly, lambda now: now.run.state is not RunState.WAITING)
        return await self._follow(run_id, patience)

    def _join_or_start(self, start: Start, ticket: str, tx: Transaction) -> Run:
        if earlier := next((run for run in tx.runs.holding(ticket) if run.id not in self._attended), None):
            return earlier
        run = start(tx)
        tx.runs.set_ticket(run.id, ticket)
        return run

    async def _follow(self, run_id: str, patience: Patience, enough: Callable[[Status], bool] | None = None) -> Status:
        def read(tx: Transaction) -> Status:
            if (run := tx.runs.get(run_id)) is None:
                raise NotFoundError(f"{run_id} is no longer kept")
            return Status(run, tx.calls.of(run_id))

        with self._parts.news.watching(run_id, "run.", "call.") as news:
            while True:
                news.clear()
                status, left = await self._parts.store.read(read), patience.until - time.monotonic()
                if (enough or _settled)(status) or left <= 0 or self._parts.news.stopped:
                    return status
                await patience.report(status)
                with suppress(TimeoutError):
                    await asyncio.wait_for(news.wait(), min(left, _BEAT_SECONDS))


def _settled(status: Status) -> bool:
    return not status.run.state.active


def _under_way(status: Status) -> bool:
    sent = any(call.state is CallState.RUNNING and call.tier is not Tier.APPROVE for call in status.calls)
    return bool(status.run.direct) and status.run.state.active and sent
