"""Sends the outbox. Each channel has its own task, so a channel that is down delays no other."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from epicd.config.documents.notifications import Notification
from epicd.domain import times
from epicd.domain.approvals import MAX_DECIDED, Approval, ApprovalState
from epicd.domain.backoff import backoff
from epicd.domain.errors import ConflictError, StoreError
from epicd.domain.notices import Notice, UndeliveredError
from epicd.domain.records import record_type
from epicd.domain.text import escape_controls
from epicd.domain.values import shorten, storable
from epicd.notifications import wording
from epicd.policy.active_config import CurrentConfig
from epicd.runs.journal import Journal
from epicd.store.database import Store, Transaction

log = logging.getLogger(__name__)

Deliver = Callable[[Notification, Notice], Awaitable[None]]
MAX_AGE = timedelta(days=3)
_MAX_GATHERING = timedelta(seconds=60)  # how long a notification waits for its loop to offer more calls


class NotificationSender:
    def __init__(self, store: Store, journal: Journal, current: CurrentConfig, deliver: Deliver) -> None:
        self._store = store
        self._journal = journal
        self._current = current
        self._deliver = deliver
        self._senders: dict[str, asyncio.Task[None]] = {}
        self._checked_at_record: object = None
        self.errors: dict[str, str] = {}

    async def start_senders(self, newest_record: int) -> None:
        """Called on a timer. Every notice commits with an audit record, so reads the outbox only after a new record."""
        if self._checked_at_record != newest_record:
            for name in (await self._store.transact(lambda tx: tx.outbox.waiting())).keys() - self._senders.keys():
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
        await self._store.transact(
            lambda tx: self._journal.record(tx, "notification.tested", actor=actor, channel=channel.name)
        )
        await self._deliver(channel, notice)

    async def _drain_channel(self, name: str) -> None:
        failures = 0
        try:
            while notice := await self._store.transact(partial(self._next, name)):
                if (channel := self._channel(name)) is None:
                    continue
                if await self._store.transact(partial(_defer_while_gathering, notice)):
                    await asyncio.sleep(0.25)
                    continue
                try:
                    await self._deliver(channel, await self._store.transact(partial(self._up_to_date, notice)))
                except UndeliveredError as error:
                    await self._note_failure(notice, error)
                    failures += 1
                    await self._wait(channel, max(backoff(failures - 1, first=1, longest=300), error.retry_after))
                else:
                    failures = 0
                    await self._store.transact(partial(self._close, notice, "sent", None))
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
            approval = tx.approvals.get(notice.subject)
            if self._channel(name) is None:
                self._close(notice, "dropped", "its channel has been removed", tx)
            elif approval and approval.state is not ApprovalState.PENDING and not _pending_batch(tx, notice, 1):
                self._close(notice, "dropped", f"the approval is already {approval.state}", tx)
            elif notice.created_at < times.after(-MAX_AGE):
                self._close(notice, "dropped", f"it was not delivered in {MAX_AGE.days} days: {notice.error}", tx)
            else:
                break
        return notice

    def _up_to_date(self, notice: Notice, tx: Transaction) -> Notice:
        if not (pending := _pending_batch(tx, notice, MAX_DECIDED)):
            return notice
        tx.outbox.update(notice, dedupe_key=None)  # a call that is offered from now on needs another notification
        title, lines = wording.about_batch(redactor := self._current().redactor, tx, pending)
        return replace(notice, title=escape_controls(title), text=wording.notice_text(redactor, lines))

    async def _note_failure(self, notice: Notice, error: UndeliveredError) -> None:
        problem = shorten(self._current().redactor.without_secrets(storable(str(error))), 300)
        if self.errors.get(notice.channel) != problem:
            log.warning("cannot notify %s, and will keep trying: %s", notice.channel, problem)
        self.errors[notice.channel] = problem
        await self._store.transact(lambda tx: tx.outbox.update(notice, error=problem, tried_at=times.now()))

    async def _wait(self, channel: Notification, seconds: float) -> None:
        """Returns early if a reload changes the channel's settings."""
        for _ in range(round(min(seconds, 3600))):
            if self._channel(channel.name) == channel:
                await asyncio.sleep(1)

    def _close(self, notice: Notice, state: str, reason: str | None, tx: Transaction) -> None:
        key = None if notice.event == "approval" else notice.dedupe_key
        tx.outbox.update(notice, state=state, error=reason, dedupe_key=key)
        self._journal.record(
            tx,
            record_type("notification", state),
            agent=notice.agent,
            channel=notice.channel,
            about=notice.subject,
            reason=reason,
        )

    def _channel(self, name: str) -> Notification | None:
        return next((one for one in self._current().config.runtime.notifications if one.name == name), None)


def _pending_batch(tx: Transaction, notice: Notice, limit: int) -> list[Approval]:
    approval = tx.approvals.get(notice.subject)
    return tx.approvals.pending_in(approval.batch, limit) if approval and approval.batch else []


def _defer_while_gathering(notice: Notice, tx: Transaction) -> bool:
    """Moves a loop's notification to the back of the queue, if the loop is still offering calls."""
    latest = times.stamp(datetime.fromisoformat(notice.created_at) + _MAX_GATHERING)
    pending = _pending_batch(tx, notice, 1) if times.now() < latest else []
    if not (pending and (run := tx.runs.get(pending[0].run))):
        return False
    if is_gathering := tx.runs.moves_by(next(iter(tx.runs.ancestors(run)), run).id, latest):
        tx.outbox.update(notice, tried_at=times.now())
    return is_gathering
