"""Routes for the web console: its files, its login and its inbox."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import Field
from starlette.responses import JSONResponse, RedirectResponse, Response

from epicd.auth.refusals import RefusalLog
from epicd.auth.tokens import TokenService
from epicd.daemon.api.listing import stream_rows
from epicd.daemon.api.request import ApiRequest, RequestModel, validate_input
from epicd.daemon.console import files
from epicd.daemon.console.logins import ConsoleLogins, is_session
from epicd.daemon.listeners import replies
from epicd.domain.callers import NOBODY, Token
from epicd.domain.errors import ConflictError, InvalidError, UnauthorizedError
from epicd.domain.values import Json, parse_or_text
from epicd.reports.inbox import Inbox
from epicd.store.database import Store, Transaction
from epicd.store.rows import Rows

MAX_LISTED = 200
_MAX_LOGIN_BYTES = 1 << 20  # small, since a login needs no token
_NO_LISTENER = """\
the console needs a TCP port, and the daemon opens none unless asked.
Add these lines to the Runtime in {root}. If there is none, put them under
`kind: Runtime` in a new file there, such as agents.d/runtime.yaml:

remote:
  listen: 127.0.0.1:8740

The daemon reloads when you save it. Then run `epicctl console` again."""


class _Login(RequestModel):
    code: str = Field(max_length=200)


class _Selection(RequestModel):
    ids: str = Field(max_length=40 * MAX_LISTED)


@dataclass(frozen=True)
class ConsoleApi:
    store: Store
    inbox: Inbox
    logins: ConsoleLogins
    refusals: RefusalLog
    tokens: TokenService

    async def page(self, req: ApiRequest) -> Response:
        name = req.http.path_params.get("name")
        if name in ("", files.PAGE):  # the page's links are relative, so it must have one address
            return RedirectResponse("../")
        return await asyncio.to_thread(files.serve, name or files.PAGE, req.http.headers.get("if-none-match"))

    async def link(self, req: ApiRequest) -> Json:
        """The code is in the fragment, which a browser sends to no server, proxy or log."""
        if (remote := req.config.runtime.remote) is None:
            raise ConflictError(_NO_LISTENER.format(root=req.config.root))
        code, expires_at = await self.logins.offer(req.caller)
        url = f"{remote.base}/#code={code}"
        return {"url": url, "user": req.caller.user, "role": req.caller.role, "expires_at": expires_at}

    async def log_in(self, req: ApiRequest) -> Response:
        body = parse_or_text((await replies.read_body(req.http, _MAX_LOGIN_BYTES)).decode(errors="replace"))
        if not isinstance(body, dict):
            raise InvalidError('the body must be a JSON object with "code"')
        try:
            token, secret = await self.logins.redeem(validate_input(_Login, body, "body").code)
        except UnauthorizedError as error:
            await self.refusals.record(NOBODY, f"POST {req.http.url.path}", str(error))
            raise
        return JSONResponse({"token": secret, "expires_at": token.expires_at}, headers={"Cache-Control": "no-store"})

    async def log_out(self, req: ApiRequest) -> Json:
        token: Token | None = getattr(req.http.state, "token", None)
        if token is None or not is_session(token):
            return {"revoked": False}
        await self.tokens.revoke(token.id, req.caller.user)
        return {"revoked": True}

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
