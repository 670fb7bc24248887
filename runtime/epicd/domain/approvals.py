"""Decisions that people make: approvals before a call, reviews after one, and pauses."""

from dataclasses import dataclass
from enum import StrEnum

from epicd.domain.callers import Caller

BATCH_PREFIX = "batch-"
MAX_DECIDED = 1000  # approvals in one decision


class ApprovalState(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    DENIED = "denied"
    EXPIRED = "expired"


@dataclass(frozen=True)
class Terms:
    """What is required to approve a call."""

    seconds: float
    quorum: int = 1
    groups: tuple[str, ...] = ()  # an approver must be in every one
    requester_may_approve: bool = True
    reason_required: bool = False

    def together_with(self, other: "Terms") -> "Terms":
        return Terms(
            min(self.seconds, other.seconds),
            max(self.quorum, other.quorum),
            tuple(sorted({*self.groups, *other.groups})),
            self.requester_may_approve and other.requester_may_approve,
            self.reason_required or other.reason_required,
        )


@dataclass(frozen=True)
class Vote:
    by: Caller
    approves: bool
    reason: str | None
    at: str


@dataclass(frozen=True, kw_only=True)
class Approval:
    id: str
    number: int = 0
    run: str
    call: str
    seal: str  # binds the approval to the call's tool and exact arguments
    dedupe_key: str | None = None  # equal for identical calls from one trigger
    batch: str | None = None  # equal for the calls that one step of a loop makes
    terms: Terms
    votes: tuple[Vote, ...] = ()
    state: ApprovalState = ApprovalState.PENDING
    created_at: str
    expires_at: str


class ReviewState(StrEnum):
    PENDING = "pending"
    ACCEPTED = "accepted"
    FLAGGED = "flagged"


@dataclass(frozen=True, kw_only=True)
class Review:
    id: str
    number: int = 0
    run: str
    call: str
    state: ReviewState = ReviewState.PENDING
    reviewer: str | None = None
    reason: str | None = None
    created_at: str


EVERY_AGENT = "*"


@dataclass(frozen=True)
class Pause:
    agent: str
    actor: str
    reason: str | None
    since: str
