"""Routes for the console's inbox of approvals and reviews."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from starlette.responses import Response

from epicd.daemon.api.listing import stream_rows
from epicd.daemon.api.request import ApiRequest
from epicd.domain.values import Json
from epicd.reports.inbox import Inbox
from epicd.store.database import Store, Transaction
from epicd.store.rows import Rows

MAX_LISTED = 200


@dataclass(frozen=True)
class InboxApi:
    store: Store
    inbox: Inbox

    async def approvals(self, req: ApiRequest) -> Response:
        return await self._pending(req, lambda tx: tx.approvals)

    async def reviews(self, req: ApiRequest) -> Response:
        return await self._pending(req, lambda tx: tx.reviews)

    async def approval(self, req: ApiRequest) -> Json:
        return await self.inbox.with_evidence(req, "approval", req.id)

    async def review(self, req: ApiRequest) -> Json:
        return await self.inbox.with_evidence(req, "review", req.id)

    async def _pending(self, req: ApiRequest, table: Callable[[Transaction], Rows[Any]]) -> Response:
        row = partial(self.inbox.row, req)
        return await stream_rows(self.store, table, row, MAX_LISTED, newest_first=False, state="pending")
