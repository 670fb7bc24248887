"""Reminds a channel of an approval before it expires. A reminder waits in the outbox as `scheduled`."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from epicd.config.documents.notifications import Notification
from epicd.domain import times
from epicd.domain.approvals import Approval, ApprovalState
from epicd.domain.names import new_id
from epicd.domain.notices import Notice
from epicd.domain.values import digest
from epicd.store.database import Transaction

_BATCH = 200


def pending_approvals(tx: Transaction, notice: Notice, limit: int) -> list[Approval]:
    """The pending approvals that a notice is about: its own, or those of its loop, oldest first."""
    approval = tx.approvals.get(notice.subject)
    if approval and approval.batch:
        return tx.approvals.pending_in(approval.batch, limit)
    return [approval] if approval and approval.state is ApprovalState.PENDING else []


def schedule(tx: Transaction, channel: Notification, sent: Notice) -> None:
    """A loop has one reminder at a time. A notice that was itself sent late needs none."""
    for approval in pending_approvals(tx, sent, 1):
        due, key = _due(channel, approval), digest([channel.name, "reminder", approval.batch or approval.id])
        if due > times.now() and not tx.outbox.has_duplicate(key, ""):
            reminder = replace(sent, id=new_id("notice"), event="reminder", state="scheduled", error=None)
            tx.outbox.add(replace(reminder, dedupe_key=key, tried_at=due, created_at=due))


def release_due(channels: Sequence[Notification], tx: Transaction) -> str | None:
    """Queues the reminders that are due and still needed. Returns when the next is due."""
    for channel in channels:
        for reminder in tx.outbox.scheduled(channel.name, _BATCH, due_by=times.now()):
            oldest = next(iter(pending_approvals(tx, reminder, 1)), None)
            if oldest is None or oldest.expires_at <= times.now() or not channel.remind:
                tx.outbox.remove(reminder.id)
            elif (due := _due(channel, oldest)) > times.now():  # a loop's older calls have been decided
                tx.outbox.update(reminder, tried_at=due, created_at=due)
            else:
                tx.outbox.update(reminder, state="pending")
    return times.earliest(*(one.tried_at for channel in channels for one in tx.outbox.scheduled(channel.name, 1)))


def _due(channel: Notification, approval: Approval) -> str:
    start, end = datetime.fromisoformat(approval.created_at), datetime.fromisoformat(approval.expires_at)
    return times.stamp(end - min(channel.remind_before, (end - start) / 2))
