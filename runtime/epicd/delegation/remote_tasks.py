"""Sends calls to remote agents. An asyncio task watches each remote task, and is resumed after a restart."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from functools import partial

from epicd.config.documents.delegation import RemoteAgent
from epicd.delegation.event_redaction import EventRedactor
from epicd.delegation.watcher import RemoteTaskWatcher, TaskEnding
from epicd.domain.calls import CallState, Outcome
from epicd.domain.delegation import OPEN, TOOL, RemoteAgentClient, RemoteAgentError, RemoteTask, TaskState, TaskUpdate
from epicd.domain.events import CallEnded
from epicd.domain.records import Record
from epicd.domain.runs import Run
from epicd.domain.tools import CallContext
from epicd.domain.values import Json, canonical, changed, shorten, storable
from epicd.egress.gate import EgressGate
from epicd.policy.active_config import CurrentConfig
from epicd.policy.pseudonyms import PlaceholderMap
from epicd.runs.children import requeue_run_of
from epicd.runs.journal import Journal
from epicd.runs.seals import Seals
from epicd.runs.waiting import is_withdrawn
from epicd.store.database import Store, Transaction

log = logging.getLogger(__name__)

MAX_EVENT_BYTES = 64 << 10  # a larger event is relayed without its content


@dataclass(frozen=True)
class OutgoingTask:
    """A task as it leaves the daemon."""

    remote: RemoteAgent
    text: str  # with its real values: a remote agent would act on a placeholder
    chain: tuple[str, ...]
    needs_approval: bool  # the text holds values that the agent's disclosure setting hides from models


@dataclass
class _Tracked:
    context: CallContext
    task: RemoteTask  # matches the stored row, once it has a remote id
    key: PlaceholderMap  # empty, unless an earlier release sent the task with placeholders
    outcome: asyncio.Future[Outcome] | None = None  # what `send` waits for
    events: EventRedactor = field(default_factory=EventRedactor)

    def reply(self, outcome: Outcome) -> None:
        if self.outcome and not self.outcome.done():
            self.outcome.set_result(outcome)


@dataclass(frozen=True)
class RemoteTaskService:
    store: Store
    journal: Journal
    current: CurrentConfig
    seals: Seals
    egress: EgressGate
    connect: Callable[[RemoteAgent, Run], Awaitable[RemoteAgentClient]]
    relay: Callable[[str, Json], None]
    _watchers: dict[asyncio.Task[None], tuple[str, RemoteTaskWatcher]] = field(default_factory=dict, init=False)

    async def send(self, context: CallContext, outgoing: OutgoingTask) -> Outcome:
        """Returns `running` once the remote task's id is stored. Until then, a crash leaves the call `unknown`."""
        remote = outgoing.remote
        task = RemoteTask(id=context.call.id, agent=remote.name, url=remote.url, remote_id="", key=None)
        outcome: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        tracked = _Tracked(context, task, PlaceholderMap({}), outcome)
        watcher, before_send = self._watcher(tracked), partial(self.egress.record_task, context, remote.name)
        watching = watcher.watch(lambda client: client.send(outgoing.text, outgoing.chain, before_send))
        self._start_watching(tracked, watcher, watching)
        return await asyncio.shield(outcome)

    async def resume(self, sent_by: Callable[[str | None], bool] = lambda _node: True) -> None:
        def begin(tx: Transaction) -> list[_Tracked]:
            return [
                _Tracked(CallContext(run, call), task, PlaceholderMap(self.seals.decrypt(task.key)))
                for task in tx.calls.remote.open()
                if (call := tx.calls.get(task.id)) and (run := tx.runs.get(call.run))
                if sent_by(tx.records.sender(run.id, call.id))
            ]

        open_tasks = await self.store.read(begin)
        watched = {task.get_name() for task in self._watchers}
        for tracked in (one for one in open_tasks if one.task.id not in watched):
            watcher = self._watcher(tracked)
            self._start_watching(tracked, watcher, watcher.watch())
            if is_withdrawn(tracked.context.run, tracked.context.call):
                watcher.cancel()

    async def close(self) -> None:
        """Stops watching. The remote tasks continue, and are watched again after the next start."""
        for task in (tasks := list(self._watchers)):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def cancel_tasks_of(self, record: Record) -> None:
        for run, watcher in self._watchers.values():
            if run == record.run:
                watcher.cancel()

    def _watcher(self, tracked: _Tracked) -> RemoteTaskWatcher:
        async def connect() -> RemoteAgentClient:
            """Uses the current credentials, and only for the URL that the task was sent to."""
            remote = self.current().config.remotes.get(tracked.task.agent)
            if remote is None or remote.url != tracked.task.url:
                raise RemoteAgentError("it is no longer configured at that url", "forgotten")
            return await self.connect(remote, tracked.context.run)

        return RemoteTaskWatcher(
            tracked.task, tracked.context.run.envelope.expires_at, connect, partial(self._on_update, tracked)
        )

    def _start_watching(
        self, tracked: _Tracked, watcher: RemoteTaskWatcher, watching: Coroutine[None, None, TaskEnding]
    ) -> None:
        async def follow() -> None:
            try:
                state, text = await watching
            except Exception as error:
                log.exception("%s raised an unexpected error", tracked.task.id)
                state, text = "unknown", f"internal error ({type(error).__name__}); see the daemon's log"
            self._relay(tracked, tracked.events.release(self.current().redactor))
            text = await asyncio.to_thread(self._clean, tracked, text)
            if tracked.task.remote_id:
                await self._commit(tracked, tracked.task.remote_id, state, text)
            tracked.reply(Outcome(CallState.RUNNING if tracked.task.remote_id else CallState(state), text))

        task = asyncio.create_task(follow(), name=tracked.task.id)
        self._watchers[task] = (tracked.context.run.id, watcher)
        task.add_done_callback(self._watchers.pop)

    async def _on_update(self, tracked: _Tracked, update: TaskUpdate) -> None:
        size = len(canonical(update.event))
        event = update.event if size <= MAX_EVENT_BYTES else {"omitted_bytes": size}
        self._relay(tracked, tracked.events.feed(tracked.key.restore_value(event), self.current().redactor))
        has_changed = (update.remote_id, update.state) != (tracked.task.remote_id, tracked.task.state)
        if update.remote_id and update.state in OPEN and has_changed:
            text = shorten(self._clean(tracked, update.text[:MAX_EVENT_BYTES]), 500)
            await asyncio.shield(self._commit(tracked, update.remote_id, update.state, text))
            tracked.reply(Outcome(CallState.RUNNING, ""))

    def _relay(self, tracked: _Tracked, events: list[Json]) -> None:
        context = tracked.context
        for event in events:
            self.relay(context.run.id, {"call": context.call.id, "agent": tracked.task.agent, "event": event})

    def _clean(self, tracked: _Tracked, text: str) -> str:
        return str(self.current().redactor.without_secrets(tracked.key.restore(storable(text))))

    async def _commit(self, tracked: _Tracked, remote_id: str, state: TaskState, text: str) -> None:
        run, call, name = tracked.context.run, tracked.context.call, tracked.task.agent

        def store(tx: Transaction) -> RemoteTask:
            if (now := tx.calls.get(call.id)) is None or now.state is not CallState.RUNNING:
                return changed(tracked.task, remote_id=remote_id, state=state)  # another node has ended the call
            if (task := tx.calls.remote.get(call.id)) is None:
                task = tx.calls.remote.add(changed(tracked.task, remote_id=remote_id))
                self.journal.record(tx, "call.handed_on", run, call, to=name, remote_task=remote_id)
            if task.state == state or task.state not in OPEN:
                return task
            reason = f'"{name}" says: {text or "it waits for a person"}' if state == "waiting" else None
            tx.calls.update(call, reason=reason)
            if reason:
                self.journal.record(tx, "call.postponed", run, call, reason=reason)
            requeue_run_of(tx, self.journal, call.id)
            return tx.calls.remote.update(task, state=state, text=text)

        tracked.task = await self.store.transact_until_stored(store, f"the remote task of {call.id}", run=call.run)


def remove_task(tx: Transaction, event: CallEnded) -> None:
    if event.call.own_name == TOOL:
        tx.calls.remote.remove(event.call.id)
