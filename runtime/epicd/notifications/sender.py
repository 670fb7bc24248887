"""Sends the outbox. Each channel has its own task, so a channel that is down delays no other."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from functools import partial

from epicd.config.documents.notifications import Notification
from epicd.domain import times
from epicd.domain.approvals import MAX_DECIDED
from epicd.domain.backoff import backoff
from epicd.domain.errors import ConflictError, StoreError
from epicd.domain.notices import Notice, UndeliveredError
from epicd.domain.records import record_type
from epicd.domain.values import shorten, storable
from epicd.notifications import reminders, wording
from epicd.notifications.reminders import pending_approvals
from epicd.policy.active_config import CurrentConfig
from epicd.runs.journal import Journal
from epicd.store.database import Store, Transaction

log = logging.getLogger(__name__)

Deliver = Callable[[Notification, Notice, str | None], Awaitable[None]]  # the last is a link to the console
_ASKING = ("approval", "reminder")
MAX_AGE = timedelta(days=3)
_MAX_GATHERING = timedelta(seconds=60)  # how long a notification waits for its loop to offer more calls


class NotificationSender:
    def __init__(self, store: Store, journal: Journal, current: CurrentConfig, deliver: Deliver) -> None:
        self._store = store
        self._transact = partial(store.transact, lock="outbox")
        self._journal = journal
        self._current = current
        self._deliver = deliver
        self._senders: dict[str, asyncio.Task[None]] = {}
        self._checked_at_record: object = None
        self._next_reminder: str | None = None
        self.errors: dict[str, str] = {}

    async def start_senders(self, newest_record: int) -> None:
        """Called on a timer. Every notice commits with an audit record, so only a record or a reminder makes work."""
        if self._checked_at_record != newest_record or (self._next_reminder and self._next_reminder <= times.now()):
            if channels := self._current().config.runtime.notifications:
                self._next_reminder = await self._transact(partial(reminders.release_due, channels))
            else:
                self._next_reminder = None
            for name in (await self._store.read(lambda tx: tx.outbox.waiting())).keys() - self._senders.keys():
                self._senders[name] = asyncio.create_task(self._drain_channel(name))
            self._checked_at_record = newest_record

    def stop(self) -> None:
        for task in self._senders.values():
            task.cancel()

    async def test(self, channel: Notification, actor: str) -> None:
        """Sends a test notice. Raises UndeliveredError if that fails."""
        now, text = times.now(), f"{actor} is testing this channel."
        notice = Notice(
            id=f"test-{time.time_ns()}",
            channel=channel.name,
            event="test",
            subject="",
            agent="",
            title="A test from epicd",
            text=text,
            tried_at=now,
            created_at=now,
        )
        await self._transact(
            lambda tx: self._journal.record(tx, "notification.tested", actor=actor, channel=channel.name)
        )
        await self._deliver(channel, notice, self._link(""))

    async def _drain_channel(self, name: str) -> None:
        failures = 0
        try:
            while notice := await self._transact(partial(self._next, name)):
                if (channel := self._channel(name)) is None:
                    continue
                if await self._transact(partial(_defer_while_gathering, notice)):
                    await asyncio.sleep(0.25)
                    continue
                try:
                    is_sent = await self._send(channel, notice)
                except UndeliveredError as error:
                    await self._note_failure(notice, error)
                    failures += 1
                    await self._wait(channel, max(backoff(failures - 1, first=1, longest=300), error.retry_after))
                else:
                    failures = 0
                    if is_sent:
                        await self._transact(partial(self._note_sent, channel, notice))
            self.errors.pop(name, None)
        except StoreError as error:
            log.error("cannot send notifications to %s for now: %s", name, error)
            await asyncio.sleep(5)
        except ConflictError:
            log.info("another node is sending the notifications of %s", name)
        finally:
            self._checked_at_record = None
            del self._senders[name]

    def _next(self, name: str, tx: Transaction) -> Notice | None:
        while notice := tx.outbox.next_for(name):
            if self._channel(name) is None:
                self._close(notice, "dropped", "its channel has been removed", tx)
            elif notice.event in _ASKING and not pending_approvals(tx, notice, 1):
                approval = tx.approvals.get(notice.subject)
                self._close(notice, "dropped", f"the approval is already {approval.state if approval else 'gone'}", tx)
            elif notice.created_at < times.after(-MAX_AGE):
                self._close(notice, "dropped", f"it was not delivered in {MAX_AGE.days} days: {notice.error}", tx)
            else:
                break
        return notice

    async def _send(self, channel: Notification, notice: Notice) -> bool:
        """Returns False if the notice's approvals have just been decided."""
        if notice.event not in _ASKING:
            run = await self._store.read(partial(_run_of, notice))
            await self._deliver(channel, notice, self._link(f"#/runs/{run}") if run else None)
            return True
        if (held := await self._transact(partial(_held_calls, channel, notice))) is None:
            return False
        worded = await asyncio.to_thread(wording.ask_for_approval, self._current().redactor, held, notice)
        first, *others = held.approvals
        await self._deliver(channel, worded, self._link(f"#/approvals/{first.batch if others else first.id}"))
        return True

    def _link(self, fragment: str) -> str | None:
        """It holds no credential, so whoever opens it must still log in."""
        remote = self._current().config.runtime.remote
        return f"{remote.base}/{fragment}" if remote else None

    def _note_sent(self, channel: Notification, notice: Notice, tx: Transaction) -> None:
        self._close(notice, "sent", None, tx)
        if notice.event == "approval" and channel.remind:
            reminders.schedule(tx, channel, notice)

    async def _note_failure(self, notice: Notice, error: UndeliveredError) -> None:
        problem = shorten(self._current().redactor.without_secrets(storable(str(error))), 300)
        if self.errors.get(notice.channel) != problem:
            log.warning("cannot notify %s, and will keep trying: %s", notice.channel, problem)
        self.errors[notice.channel] = problem
        await self._transact(lambda tx: tx.outbox.update(notice, error=problem, tried_at=times.now()))

    async def _wait(self, channel: Notification, seconds: float) -> None:
        """Returns early if a reload changes the channel's settings."""
        for _ in range(round(min(seconds, 3600))):
            if self._channel(channel.name) == channel:
                await asyncio.sleep(1)

    def _close(self, notice: Notice, state: str, reason: str | None, tx: Transaction) -> None:
        key = None if notice.event in _ASKING else notice.dedupe_key
        tx.outbox.update(notice, state=state, error=reason, dedupe_key=key)
        self._journal.record(
            tx,
            record_type("notification", state),
            agent=notice.agent,
            channel=notice.channel,
            event=notice.event,
            about=notice.subject,
            reason=reason,
        )

    def _channel(self, name: str) -> Notification | None:
        return next((one for one in self._current().config.runtime.notifications if one.name == name), None)


def _held_calls(channel: Notification, notice: Notice, tx: Transaction) -> wording.HeldCalls | None:
    pending = pending_approvals(tx, notice, MAX_DECIDED)
    tx.outbox.update(notice, dedupe_key=None)  # a call that is offered from now on needs another notification
    return wording.HeldCalls.read(tx, pending, evidence=channel.evidence) if pending else None


def _run_of(notice: Notice, tx: Transaction) -> str | None:
    if part := tx.calls.get(notice.subject) or tx.undos.get(notice.subject) or tx.jobs.get(notice.subject):
        return part.run
    return notice.subject if tx.runs.get(notice.subject) else None


def _defer_while_gathering(notice: Notice, tx: Transaction) -> bool:
    """Moves a loop's notification to the back of the queue, if the loop is still offering calls."""
    latest = times.stamp(datetime.fromisoformat(notice.created_at) + _MAX_GATHERING)
    pending = pending_approvals(tx, notice, 1) if notice.event == "approval" and times.now() < latest else []
    if not (pending and pending[0].batch and (run := tx.runs.get(pending[0].run))):
        return False
    if is_gathering := tx.runs.moves_by(next(iter(tx.runs.ancestors(run)), run).id, latest):
        tx.outbox.update(notice, tried_at=times.now())
    return is_gathering
