"""An approval or a review, as the API shows it to one caller."""

from typing_extensions import TypedDict

from epicd.domain.approvals import Approval, ApprovalState, Review, ReviewState
from epicd.domain.calls import CallState
from epicd.domain.values import Json
from epicd.domain.views import build_view
from epicd.gate.decisions import run_and_call
from epicd.policy.viewer import Viewer
from epicd.reports.run_view import CallFields, VoteView, call_view, vote_views
from epicd.store.database import Transaction


class _Queued(CallFields):
    reason: str | None
    run: str
    call: str
    outcome: CallState
    agent: str
    requester: str
    input: str
    created_at: str


class TermsView(TypedDict):
    quorum: int
    groups: list[str]
    requester_may_approve: bool
    reason_required: bool


class ApprovalView(_Queued):
    state: ApprovalState
    batch: str | None
    terms: TermsView
    votes: list[VoteView]
    expires_at: str


class ReviewView(_Queued):
    state: ReviewState
    reviewer: str | None
    finding: str | None


def approval_view(viewer: Viewer, tx: Transaction, approval: Approval) -> ApprovalView:
    votes = vote_views(viewer, approval)
    terms = build_view(TermsView, approval.terms)
    return build_view(ApprovalView, approval, **_call_fields(viewer, tx, approval), terms=terms, votes=votes)


def review_view(viewer: Viewer, tx: Transaction, review: Review) -> ReviewView:
    return build_view(ReviewView, review, **_call_fields(viewer, tx, review), finding=viewer.redact(review.reason))


def _call_fields(viewer: Viewer, tx: Transaction, item: Approval | Review) -> Json:
    run, call = run_and_call(tx, item)
    of_run = {"agent": run.agent, "requester": run.caller.user, "input": viewer.redact(run.request)}
    own = {"id": item.id, "state": item.state, "outcome": call.state}
    return {**call_view(viewer, call, results=False), **own, **of_run}
