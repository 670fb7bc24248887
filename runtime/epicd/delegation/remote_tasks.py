"""Calls that remote agents serve. Each is followed by a task of its own, which a restart starts again."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from functools import partial

from epicd.config.documents.delegation import RemoteAgent
from epicd.delegation.watcher import RemoteTaskWatcher
from epicd.domain.calls import CallState, Outcome
from epicd.domain.delegation import OPEN, TOOL, RemoteAgentClient, RemoteAgentError, RemoteTask, TaskState, TaskUpdate
from epicd.domain.errors import StoreError
from epicd.domain.events import CallEnded
from epicd.domain.records import Record
from epicd.domain.runs import Run
from epicd.domain.tools import CallContext
from epicd.domain.values import Json, canonical, changed, shorten, storable
from epicd.egress.gate import EgressGate
from epicd.policy.active_config import CurrentConfig
from epicd.policy.pseudonyms import PlaceholderMap
from epicd.runs.children import is_withdrawn, requeue_run_of
from epicd.runs.journal import Journal
from epicd.runs.seals import Seals
from epicd.store.database import Store, Transaction

log = logging.getLogger(__name__)

MAX_EVENT_BYTES = 64 << 10  # that is passed on whole


@dataclass(frozen=True)
class OutgoingTask:
    """A task as it leaves the daemon."""

    remote: RemoteAgent
    text: str  # with its real values: a remote agent would act on a placeholder
    chain: tuple[str, ...]
    needs_approval: bool  # it holds values that the agent's disclosure setting keeps from models


@dataclass
class _Tracked:
    purpose: CallContext
    task: RemoteTask  # as it is stored, once it has a remote id
    key: PlaceholderMap  # empty, unless an earlier version sent the task, with placeholders
    handed: asyncio.Future[Outcome] | None = None  # what the sender waits for


class RemoteTaskService:
    def __init__(
        self,
        store: Store,
        journal: Journal,
        current: CurrentConfig,
        seals: Seals,
        egress: EgressGate,
        connect: Callable[[RemoteAgent, Run], Awaitable[RemoteAgentClient]],
        relay: Callable[[str, Json], None],
    ) -> None:
        self._store = store
        self._journal = journal
        self._current = current
        self._seals = seals
        self._egress = egress
        self._connect = connect
        self._relay = relay
        self._watchers: dict[asyncio.Task[None], tuple[str, RemoteTaskWatcher]] = {}

    async def send(self, context: CallContext, outgoing: OutgoingTask) -> Outcome:
        """Returns `running` once the remote task's id is stored. Until then, a crash leaves the call `unknown`."""
        remote = outgoing.remote
        task = RemoteTask(id=context.call.id, agent=remote.name, url=remote.url, remote_id="", key=None)
        handed: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        case = _Tracked(context, task, PlaceholderMap({}), handed)
        watcher, before_send = self._watcher(case), partial(self._egress.record_task, context, remote.name)
        self._begin(case, watcher, watcher.watch(lambda line: line.send(outgoing.text, outgoing.chain, before_send)))
        return await asyncio.shield(handed)

    async def resume(self, sent_by: Callable[[str | None], bool] = lambda _node: True) -> None:
        def begin(tx: Transaction) -> list[_Tracked]:
            return [
                _Tracked(CallContext(run, call), task, PlaceholderMap(self._seals.decrypt(task.key)))
                for task in tx.calls.remote.open()
                if (call := tx.calls.get(task.id)) and (run := tx.runs.get(call.run))
                if sent_by(tx.records.sender(run.id, call.id))
            ]

        cases = await self._store.read(begin)
        followed = {task.get_name() for task in self._watchers}
        for case in (one for one in cases if one.task.id not in followed):
            watcher = self._watcher(case)
            self._begin(case, watcher, watcher.watch())
            if is_withdrawn(case.purpose):
                watcher.cancel()

    async def close(self) -> None:
        """The remote tasks go on, and are followed up at the next start."""
        for task in (tasks := list(self._watchers)):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def cancel_tasks_of(self, record: Record) -> None:
        for run, watcher in self._watchers.values():
            if run == record.run:
                watcher.cancel()

    def _watcher(self, case: _Tracked) -> RemoteTaskWatcher:
        async def connect() -> RemoteAgentClient:
            """With today's credentials, and only to where the task was sent."""
            remote = self._current().config.remotes.get(case.task.agent)
            if remote is None or remote.url != case.task.url:
                raise RemoteAgentError("it is no longer configured at that url", "forgotten")
            return await self._connect(remote, case.purpose.run)

        return RemoteTaskWatcher(
            case.task, case.purpose.run.envelope.expires_at, connect, partial(self._on_update, case)
        )

    def _begin(
        self, case: _Tracked, watcher: RemoteTaskWatcher, keeping: Coroutine[None, None, tuple[TaskState, str]]
    ) -> None:
        async def follow() -> None:
            try:
                state, text = await keeping
            except Exception as error:
                log.exception("%s met an error that was not foreseen", case.task.id)
                state, text = "unknown", f"internal error ({type(error).__name__}); see the daemon's log"
            text = await asyncio.to_thread(self._clean, case, text)
            if case.task.remote_id:
                await self._commit(case, case.task.remote_id, state, text)
            if case.handed and not case.handed.done():
                case.handed.set_result(Outcome(CallState.RUNNING if case.task.remote_id else CallState(state), text))

        task = asyncio.create_task(follow(), name=case.task.id)
        self._watchers[task] = (case.purpose.run.id, watcher)
        task.add_done_callback(self._watchers.pop)

    async def _on_update(self, case: _Tracked, report: TaskUpdate) -> None:
        size, purpose = len(canonical(report.event)), case.purpose
        event = report.event if size <= MAX_EVENT_BYTES else {"omitted_bytes": size}
        shown = self._current().redactor.without_secrets(case.key.restore_value(event))
        self._relay(purpose.run.id, {"call": purpose.call.id, "agent": case.task.agent, "event": shown})
        is_news = (report.remote_id, report.state) != (case.task.remote_id, case.task.state)
        if report.remote_id and report.state in OPEN and is_news:
            text = shorten(self._clean(case, report.text[:MAX_EVENT_BYTES]), 500)
            await asyncio.shield(self._commit(case, report.remote_id, report.state, text))
            if case.handed and not case.handed.done():
                case.handed.set_result(Outcome(CallState.RUNNING, ""))

    def _clean(self, case: _Tracked, text: str) -> str:
        return str(self._current().redactor.without_secrets(case.key.restore(storable(text))))

    async def _commit(self, case: _Tracked, remote_id: str, state: TaskState, text: str) -> None:
        run, call, name = case.purpose.run, case.purpose.call, case.task.agent

        def store(tx: Transaction) -> RemoteTask:
            if (now := tx.calls.get(call.id)) is None or now.state is not CallState.RUNNING:
                return changed(case.task, remote_id=remote_id, state=state)  # another node has seen it to its end
            if (task := tx.calls.remote.get(call.id)) is None:
                task = tx.calls.remote.add(changed(case.task, remote_id=remote_id))
                self._journal.record(tx, "call.handed_on", run, call, to=name, remote_task=remote_id)
            if task.state == state or task.state not in OPEN:
                return task
            reason = f'"{name}" says: {text or "it waits for a person"}' if state == "waiting" else None
            tx.calls.update(call, reason=reason)
            if reason:
                self._journal.record(tx, "call.postponed", run, call, reason=reason)
            requeue_run_of(tx, self._journal, call.id)
            return tx.calls.remote.update(task, state=state, text=text)

        while True:  # Without this row, the task could not be followed up.
            try:
                case.task = await self._store.transact(store)
                return
            except StoreError as error:
                log.error("cannot record news of %s, and will try again: %s", call.id, error)
                await asyncio.sleep(1)


def remove_task(tx: Transaction, event: CallEnded) -> None:
    if event.call.own_name == TOOL:
        tx.calls.remote.remove(event.call.id)
