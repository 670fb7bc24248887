"""Routes for the web console: its files and its inbox."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import Field
from starlette.responses import RedirectResponse, Response

from epicd.daemon.api.listing import stream_rows
from epicd.daemon.api.request import ApiRequest, RequestModel
from epicd.daemon.console import files
from epicd.domain.values import Json
from epicd.reports.inbox import Inbox
from epicd.store.database import Store, Transaction
from epicd.store.rows import Rows

MAX_LISTED = 200


class _Selection(RequestModel):
    ids: str = Field(max_length=40 * MAX_LISTED)


@dataclass(frozen=True)
class ConsoleApi:
    store: Store
    inbox: Inbox

    async def page(self, req: ApiRequest) -> Response:
        name = req.http.path_params.get("name")
        if name in ("", files.PAGE):  # the page's links are relative, so it must have one address
            return RedirectResponse("../")
        return await asyncio.to_thread(files.serve, name or files.PAGE, req.http.headers.get("if-none-match"))

    async def approvals(self, req: ApiRequest) -> Response:
        return await self._pending(req, lambda tx: tx.approvals)

    async def selection(self, req: ApiRequest) -> list[Json]:
        return await self.inbox.selection(req, req.query(_Selection).ids.split(","), MAX_LISTED)

    async def reviews(self, req: ApiRequest) -> Response:
        return await self._pending(req, lambda tx: tx.reviews)

    async def approval(self, req: ApiRequest) -> Json:
        return await self.inbox.with_evidence(req, "approval", req.id)

    async def review(self, req: ApiRequest) -> Json:
        return await self.inbox.with_evidence(req, "review", req.id)

    async def _pending(self, req: ApiRequest, table: Callable[[Transaction], Rows[Any]]) -> Response:
        row = partial(self.inbox.row, req)
        return await stream_rows(self.store, table, row, MAX_LISTED, newest_first=False, state="pending")
