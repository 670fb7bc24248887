"""Routes that list and decide approvals and reviews."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import Field
from starlette.responses import Response

from epicd.daemon.api.listing import stream_rows
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, ReasonBody, RequestModel, WaitOption
from epicd.daemon.api.runs import RunsApi
from epicd.domain.approvals import MAX_DECIDED, Approval, Review, ReviewState
from epicd.domain.errors import InvalidError
from epicd.gate.corrections import Corrector
from epicd.gate.decisions import DecisionService, run_and_call
from epicd.reports.approval_view import ApprovalView, ReviewView, approval_view, review_view
from epicd.reports.run_view import RunView
from epicd.runs.visibility import may_see_run
from epicd.store.database import Store, Transaction
from epicd.store.rows import Rows

Q = TypeVar("Q", Approval, Review)


class _Listing(RequestModel):
    all: bool = False
    limit: int | None = Field(None, ge=1)


class _ApprovalListing(_Listing):
    batch: str | None = Field(None, max_length=200)


class _Decision(ReasonBody):
    approve: list[Annotated[str, Field(max_length=200)]] = Field([])
    deny: list[Annotated[str, Field(max_length=200)]] = Field([])


class _Correction(ReasonBody, WaitOption):
    arguments: dict[str, Any]


@dataclass(frozen=True)
class QueuesApi:
    store: Store
    decisions: DecisionService
    corrector: Corrector
    runs: RunsApi

    @operation("List the pending approvals, or all", list[ApprovalView])
    async def approvals(self, req: ApiRequest, query: _ApprovalListing) -> Response:
        return await self._queue(req, query, lambda tx: tx.approvals, approval_view, batch=query.batch)

    @operation("Get an approval")
    async def approval(self, req: ApiRequest) -> ApprovalView:
        def read(tx: Transaction) -> ApprovalView:
            found, _, _ = self.decisions.find(tx, req.caller, "approval", req.id, tx.approvals.get)
            return approval_view(req, tx, found)

        return await self.store.read(read)

    @operation("Approve a held call")
    async def approve(self, req: ApiRequest, body: ReasonBody) -> ApprovalView:
        return await self._vote(req, body.reason, approves=True)

    @operation("Deny a held call")
    async def deny(self, req: ApiRequest, body: ReasonBody) -> ApprovalView:
        return await self._vote(req, body.reason, approves=False)

    @operation("Deny a held call, and put one with corrected values in its place")
    async def correct(self, req: ApiRequest, body: _Correction) -> RunView:
        call = await self.corrector.correct(req.id, req.caller, body.arguments, body.reason)
        return await self.runs.wait_for_run(req, call.run, body.wait)

    @operation("Approve some held calls and deny others, with one reason")
    async def decide(self, req: ApiRequest, body: _Decision) -> list[ApprovalView]:
        if (count := len(body.approve) + len(body.deny)) > MAX_DECIDED:
            raise InvalidError(f"one decision covers at most {MAX_DECIDED:,} approvals, and this has {count:,}")
        if both := set(body.approve) & set(body.deny):
            raise InvalidError(f"{min(both)} cannot be both approved and denied")
        verdicts = dict.fromkeys(body.approve, True) | dict.fromkeys(body.deny, False)
        decided = await self.decisions.vote_together(verdicts, req.caller, body.reason)
        return await self.store.read(lambda tx: [approval_view(req, tx, one) for one in decided])

    @operation("List the pending reviews, or all", list[ReviewView])
    async def reviews(self, req: ApiRequest, query: _Listing) -> Response:
        return await self._queue(req, query, lambda tx: tx.reviews, review_view)

    @operation("Accept an escalated call")
    async def accept(self, req: ApiRequest, body: ReasonBody) -> ReviewView:
        return await self._review(req, ReviewState.ACCEPTED, body.reason)

    @operation("Flag an escalated call")
    async def flag(self, req: ApiRequest, body: ReasonBody) -> ReviewView:
        return await self._review(req, ReviewState.FLAGGED, body.reason)

    async def _vote(self, req: ApiRequest, reason: str | None, *, approves: bool) -> ApprovalView:
        decided = await self.decisions.vote(req.id, req.caller, approves=approves, reason=reason)
        return await self.store.read(lambda tx: approval_view(req, tx, decided))

    async def _review(self, req: ApiRequest, state: ReviewState, reason: str | None) -> ReviewView:
        closed = await self.decisions.review(req.id, req.caller, state, reason)
        return await self.store.read(lambda tx: review_view(req, tx, closed))

    async def _queue(
        self,
        req: ApiRequest,
        query: _Listing,
        table: Callable[[Transaction], Rows[Q]],
        view: Callable[[ApiRequest, Transaction, Q], Mapping[str, object]],
        **equal: str | None,
    ) -> Response:
        """Lists pending items oldest first, or all items newest first."""

        def visible(tx: Transaction, item: Q) -> Mapping[str, object] | None:
            return view(req, tx, item) if may_see_run(req, tx, run_and_call(tx, item)[0]) else None

        state = None if query.all else "pending"
        return await stream_rows(
            self.store, table, visible, query.limit, newest_first=query.all, past=None, state=state, **equal
        )
