"""Runs one case until its runs have ended and their timed undos are made."""

import asyncio
import json
import random
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from epicd.config.documents.playbook_tests import EarlierRun, PlaybookCase, PlaybookTest
from epicd.config.snapshot import Snapshot
from epicd.daemon.rehearsal.app import RehearsalApp
from epicd.daemon.rehearsal.clock import VirtualLoop
from epicd.daemon.rehearsal.mocks import MockApprovers
from epicd.domain import times
from epicd.domain.callers import TRIGGER_UID, Caller, Role
from epicd.domain.calls import CallState, Tier
from epicd.domain.records import Record
from epicd.domain.runs import Run
from epicd.domain.values import Json
from epicd.runs.admission import RunLimits, RunRequest
from epicd.store.database import Transaction

_END_OF_TIME = "9999"
_LONGEST_SILENCE = timedelta(days=1)  # of a run that is active, and so should not be waiting for anything


@dataclass(frozen=True)
class MadeCall:
    tool: str
    arguments: Json
    tier: Tier
    state: CallState
    reason: str | None
    was_sent: bool
    seconds: int  # from the start of the case's run


@dataclass(frozen=True)
class Rehearsal:
    run: Run
    calls: list[MadeCall]  # in the order in which they were sent, or ended unsent
    unplanned: list[str]  # the requests of `ask` steps that the case has no entry for


def rehearse(config: Snapshot, suite: PlaybookTest, case: PlaybookCase) -> Rehearsal:
    """Blocks. Raises an EpicdError if the run is not admitted."""
    random.seed(0)  # for the pauses between retries
    loop = VirtualLoop()
    with TemporaryDirectory(prefix="epicd-test-") as state, asyncio.Runner(loop_factory=lambda: loop) as runner:

        async def run() -> Rehearsal:
            times.clock.set(loop.time_ns)
            loop.set_time_of_day(
                (case.now - max((one.ago for one in case.earlier), default=timedelta())).timestamp() - 1
            )
            app = RehearsalApp(config, case, Path(state))
            with closing(app.store):
                try:
                    return await _CaseRun(app, suite, case, loop).run()
                finally:
                    await app.dispatcher.drain(0)

        return runner.run(run())


class _CaseRun:
    def __init__(self, app: RehearsalApp, suite: PlaybookTest, case: PlaybookCase, loop: VirtualLoop) -> None:
        self._app, self._suite, self._case, self._loop = app, suite, case, loop
        self._approvers = MockApprovers(app.decisions, case)
        self._answering: list[asyncio.Task[None]] = []
        self._calls: dict[str, None] = {}
        self._changed = asyncio.Event()
        app.store.listen(self._on_record)

    async def run(self) -> Rehearsal:
        case = self._case
        await self._app.list_tools(self._suite, case)
        for earlier in sorted(case.earlier, key=lambda one: -one.ago):
            await self._start(earlier, case.now - earlier.ago)
        run = await self._start(case, case.now)
        await self._work(None)
        return await self._app.store.read(lambda tx: self._report(tx, run))

    async def _start(self, what: PlaybookCase | EarlierRun, when: datetime) -> Run:
        await self._work(times.stamp(when))
        self._loop.set_time_of_day(when.timestamp())  # exactly, since steps can read it as `now`
        given = self._case.caller
        caller = Caller(given.user, TRIGGER_UID, given.groups, Role(given.role))
        request = RunRequest(self._suite.agent, RunLimits(), what.input, event=what.event, test=True)
        return await self._app.store.transact(self._app.admission.prepare(caller, request))

    async def _work(self, until: str | None) -> None:
        """Does the daemon's periodic work whenever some is due: until a time, or else until none is left."""
        app = self._app
        while not until or times.now() < until:
            self._changed.clear()
            while await app.store.transact(app.decisions.expire):
                pass
            await app.undo_scheduler.start_due()
            deadline, is_active = await app.store.read(lambda tx: (_next_deadline(tx), bool(tx.runs.active())))
            if not ((deadline := times.earliest(deadline, until)) or is_active):
                return
            with suppress(TimeoutError):
                async with asyncio.timeout(times.seconds_until(deadline or times.after(_LONGEST_SILENCE))):
                    await self._changed.wait()
            if not (deadline or self._changed.is_set()):
                return

    def _on_record(self, record: Record) -> None:
        if record.type == "call.decided":
            self._calls[json.loads(record.data)["call"]] = None
        elif not record.type.startswith("call."):
            self._changed.set()
        if record.type == "approval.requested":
            id_ = json.loads(record.data)["call"]
            approval, call = self._app.store.read_blocking(lambda tx: (tx.approvals.of(id_), tx.calls.get(id_)))
            assert approval and call
            self._answering.append(asyncio.create_task(self._approvers.answer(approval, call)))

    def _report(self, tx: Transaction, run: Run) -> Rehearsal:
        calls = filter(None, map(tx.calls.get, self._calls))
        timed = sorted(((one.sent_at or one.ended_at or one.created_at, one) for one in calls), key=lambda one: one[0])
        made = [
            MadeCall(
                call.tool,
                self._app.mock_servers.received.get(call.id, call.arguments),
                call.tier,
                call.state,
                call.reason,
                call.sent_at is not None,
                int((datetime.fromisoformat(time) - self._case.now).total_seconds()),
            )
            for time, call in timed
            if time >= run.created_at
        ]
        return Rehearsal(tx.runs.get(run.id) or run, made, self._app.mock_planner.unplanned)


def _next_deadline(tx: Transaction) -> str | None:
    runs = [*tx.runs.waiting(), *(id_ for id_, _, _ in tx.runs.active())]
    undos = filter(None, map(tx.undos.get, tx.undos.due(_END_OF_TIME, 1)))
    return times.earliest(*map(tx.runs.next_deadline, runs), *(undo.due_at for undo in undos))
