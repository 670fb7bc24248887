"""An audit record. A run's records are also its event stream."""

from typing import Literal, NamedTuple, cast, get_args

# docs/reference/audit.md says what each means.
RecordType = Literal[
    "run.started", "run.briefed", "run.steered", "run.cancelling", "run.queried", "run.queued", "run.running",
    "run.waiting", "run.completed", "run.failed", "run.cancelled", "run.expired", "run.retried",
    "call.decided", "call.postponed", "call.dispatched", "call.retried", "call.handed_on", "call.shared",
    "call.succeeded", "call.failed", "call.denied", "call.expired", "call.unknown", "call.simulated",
    "undo.pending", "undo.outstanding", "undo.requested", "undo.running",
    "undo.done", "undo.failed", "undo.superseded", "undo.cancelled",
    "approval.requested", "approval.voted", "approval.approved", "approval.denied", "approval.expired",
    "review.accepted", "review.flagged", "effects.paused", "effects.resumed", "access.refused",
    "disclosure.sent", "disclosure.answered", "disclosure.failed", "budget.exceeded", "budget.refused",
    "file.created", "file.changed", "batch.created", "batch.changed",
    "thread.forked", "thread.truncated", "thread.deleted", "memory.saved", "memory.deleted", "skill.loaded",
    "state.deleted",
    "trigger.fired", "trigger.skipped", "trigger.withdrew",
    "automation.created", "automation.deleted", "artifact.added",
    "job.submitted", "job.running", "job.evaluating", "job.evaluated", "job.unjudged",
    "job.completed", "job.failed", "job.stopped", "job.expired",
    "notification.sent", "notification.dropped", "notification.tested",
    "search.zero_memory_block", "search.zero_memory_cleared", "search.skipped", "research.concluded",
    "workspace.created", "workspace.removed", "calendar.created", "calendar.imported", "calendar.deleted",
    "gateway.searched", "gateway.replied", "a2a.received", "a2a.withdrawn", "token.issued", "token.revoked",
    "server.tested", "server.login_started", "server.logged_in", "server.logged_out",
    "tools.pinned", "tool.changed", "tool.accepted", "daemon.started", "daemon.stopped",
    "config.applied", "config.refused", "backup.taken", "backup.restored",
    "results.dropped", "runs.dropped", "audit.pruned", "audit.rolled_back", "audit.loss_accepted", "audit.rekeyed",
]  # fmt: skip
RUN_INTERRUPTED: tuple[RecordType, ...] = ("run.cancelling", "run.steered")
_TYPES = frozenset(get_args(RecordType))


def record_type(subject: str, state: str) -> RecordType:
    """The type of the record that is written when a run, a call or the like enters this state."""
    name = f"{subject}.{state}"
    assert name in _TYPES, name
    return cast(RecordType, name)


class Record(NamedTuple):
    seq: int
    prev: str
    time: str
    type: str
    actor: str
    run: str
    agent: str
    tool: str
    tier: str
    data: str  # a JSON object in canonical form
    v: int  # the version of the format
    hash: str
