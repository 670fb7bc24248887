"""Events that are handled inside the transaction that causes them. `daemon/subscriptions.py` lists the handlers."""

from dataclasses import dataclass
from typing import Literal

from epicd.domain.approvals import Approval
from epicd.domain.calls import Call
from epicd.domain.jobs import Job
from epicd.domain.runs import Run
from epicd.domain.triggers import Fire
from epicd.domain.undos import Undo


@dataclass(frozen=True)
class RunStarted:
    run: Run


@dataclass(frozen=True)
class RunStateChanged:
    run: Run


@dataclass(frozen=True)
class RunEnded:
    run: Run


@dataclass(frozen=True)
class RunInterrupted:
    run: Run
    actor: str
    how: Literal["cancelled", "steered"]


@dataclass(frozen=True)
class CallEnded:
    run: Run
    call: Call


@dataclass(frozen=True)
class ApprovalRequested:
    run: Run
    call: Call
    approval: Approval


@dataclass(frozen=True)
class UndoFailed:
    run: Run  # that made the change
    undo: Undo


@dataclass(frozen=True)
class JobNeedsAttention:
    """The job has failed or expired, or its evaluator gave no verdict."""

    job: Job
    reason: str | None


@dataclass(frozen=True)
class EventLost:
    """A trigger's event started no run, because it could not be read, tested or admitted."""

    agent: str
    fire: Fire


@dataclass(frozen=True)
class WorkspaceRemoved:
    name: str
