"""Routes that begin and end a console session, by a one-time link or through an OpenID Connect provider."""

from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import Field
from starlette.responses import JSONResponse, Response

from epicd.auth.refusals import RefusalLog
from epicd.auth.tokens import TokenService, is_session
from epicd.daemon.api.request import ApiRequest, RequestModel
from epicd.daemon.console.logins import ConsoleLogins
from epicd.daemon.console.oidc_logins import OidcLogins
from epicd.domain.callers import NOBODY, Token
from epicd.domain.errors import ConflictError, UnauthorizedError
from epicd.domain.values import Json

_MAX_LOGIN_BYTES = 1 << 20  # small, since a login needs no token
_NO_STORE = {"Cache-Control": "no-store"}
_NO_LISTENER = """\
the console needs a TCP port, and the daemon opens none unless asked.
Add these lines to the Runtime in {root}. If there is none, put them under
`kind: Runtime` in a new file there, such as agents.d/runtime.yaml:

remote:
  listen: 127.0.0.1:8740

The daemon reloads when you save it. Then run `epicctl console` again."""


class _Login(RequestModel):
    code: str = Field(max_length=200)


class _OidcLogin(RequestModel):
    attempt: str = Field(max_length=4096)
    reply: dict[str, Annotated[str, Field(max_length=16_384)]] = Field(max_length=20)


@dataclass(frozen=True)
class SessionsApi:
    logins: ConsoleLogins
    oidc: OidcLogins
    refusals: RefusalLog
    tokens: TokenService

    async def link(self, req: ApiRequest) -> Json:
        """The code is in the fragment, which a browser sends to no server, proxy or log."""
        if (remote := req.config.runtime.remote) is None:
            raise ConflictError(_NO_LISTENER.format(root=req.config.root))
        code, expires_at = await self.logins.offer(req.caller)
        url = f"{remote.base}/#code={code}"
        return {"url": url, "user": req.caller.user, "role": req.caller.role, "expires_at": expires_at}

    async def log_in(self, req: ApiRequest) -> Response:
        body = await req.body(_Login, _MAX_LOGIN_BYTES)
        return await self._session(req, self.logins.redeem(body.code))

    async def provider(self, req: ApiRequest) -> Json:
        remote = req.config.runtime.remote
        if remote is None or remote.oidc is None:
            return {"provider": None, "url": None}
        return {"provider": urlsplit(remote.oidc.issuer).hostname, "url": f"{remote.base}/"}

    async def begin_oidc(self, req: ApiRequest) -> Response:
        return JSONResponse(await self.oidc.begin(req.config), headers=_NO_STORE)

    async def finish_oidc(self, req: ApiRequest) -> Response:
        body = await req.body(_OidcLogin, _MAX_LOGIN_BYTES)
        return await self._session(req, self.oidc.finish(req.config, body.attempt, body.reply))

    async def log_out(self, req: ApiRequest) -> Json:
        token: Token | None = getattr(req.http.state, "token", None)
        if token is None or not is_session(token):
            return {"revoked": False}
        await self.tokens.revoke(token.id, req.caller.user)
        return {"revoked": True}

    async def _session(self, req: ApiRequest, login: Awaitable[tuple[Token, str]]) -> Response:
        try:
            token, secret = await login
        except UnauthorizedError as error:
            await self.refusals.record(NOBODY, f"POST {req.http.url.path}", req.without_secrets(str(error)) or "")
            raise
        return JSONResponse({"token": secret, "expires_at": token.expires_at}, headers=_NO_STORE)
