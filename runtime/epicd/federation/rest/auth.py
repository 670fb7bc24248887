"""Signs in, reuses the session until it expires, and adds credentials to requests."""

import asyncio
import hmac
import time
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import httpx2

from epicd.config.adapters import expressions
from epicd.config.adapters.binding import AdapterServer
from epicd.config.adapters.escaping import stringify
from epicd.config.adapters.functions import parse_time
from epicd.config.adapters.rendering import render
from epicd.config.documents.adapter_auth import AuthScheme, Hmac, LoginRequest
from epicd.config.documents.adapter_steps import AdapterRequest
from epicd.config.expressions import ExpressionError, evaluating
from epicd.domain.values import Json
from epicd.federation.rest import drafts
from epicd.federation.rest.drafts import RequestDraft
from epicd.federation.rest.failures import OperationError
from epicd.federation.rest.transport import ApiTransport
from epicd.federation.secrets import Secrets

_MARGIN_SECONDS = 60
_LOGOUT_SECONDS = 3


@dataclass(eq=False)
class LoginSession:
    values: Json = field(default_factory=dict, repr=False)
    cookies: httpx2.Cookies = field(default_factory=httpx2.Cookies, repr=False)
    renew_at: float = float("inf")
    users: int = 0


class Authenticator:
    """One auth scheme of one server. An operation holds its session to the end, so a change and its commit share it."""

    def __init__(self, server: AdapterServer, scheme: AuthScheme, transport: ApiTransport, secrets: Secrets) -> None:
        self._server = server
        self._scheme = scheme
        self._transport = transport
        self._secrets = secrets
        self.logins = scheme.logins
        self._session: LoginSession | None = None
        self._lock = asyncio.Lock()
        self._failure: OperationError | None = None

    async def acquire(self) -> LoginSession:
        """Concurrent calls share one sign-in attempt, so that a wrong password is not tried once for each."""
        known = self._failure
        async with self._lock:
            if self._session and time.time() >= self._session.renew_at:
                await self.close()
            if self._session is None:
                if self._failure and self._failure is not known:
                    raise self._failure
                try:
                    self._session = await self._sign_in()
                except OperationError as error:
                    self._failure = OperationError(
                        f"cannot sign in: {error}",
                        error.kind if error.kind == "unreachable" else "busy" if error.transient else "failed",
                        retry_after=error.retry_after,
                    )
                    raise self._failure from None
            self._session.users += 1
            return self._session

    async def release(self, session: LoginSession, *, rejected: bool = False) -> None:
        session.users -= 1
        if rejected and session is self._session:
            self._session = None
        if session is not self._session and not session.users:
            await self._sign_out(session)

    async def close(self) -> None:
        session, self._session = self._session, None
        if session and not session.users:
            await self._sign_out(session)

    async def sign(self, draft: RequestDraft, session: LoginSession) -> httpx2.Request:
        draft, headers = await evaluating(self._with_credentials, draft, self._variables(session))
        if "authorization" in headers and not self._scheme.hmac:
            self._secrets.learn(headers["authorization"].rpartition(" ")[2])
        given = self._server.auth.headers if self._server.auth else {}
        headers |= {name.lower(): value for name, value in given.items()}
        return replace(draft, headers=draft.headers | headers).build()

    def _with_credentials(self, draft: RequestDraft, variables: Json) -> tuple[RequestDraft, dict[str, str]]:
        """The draft with the scheme's query and form, and the headers to add to it."""
        scheme = self._scheme
        form = None if draft.form is None else draft.form + drafts.pairs(scheme.form, variables)
        draft = replace(draft, query=draft.query + drafts.pairs(scheme.query, variables), form=form)
        if scheme.hmac:
            variables["signature"] = _signature(scheme.hmac, draft, variables)
        return draft, drafts.headers(scheme.sent_headers, variables)

    def _variables(self, session: LoginSession) -> Json:
        known = {"credentials": self._server.credentials, "settings": self._server.settings, "session": session.values}
        return known | {"now": datetime.now(UTC).replace(microsecond=0)}

    async def _draft(self, request: AdapterRequest, variables: Json) -> RequestDraft:
        return await evaluating(lambda: drafts.build_draft(self._server, request, variables, signing_in=True))

    async def _sign_in(self) -> LoginSession:
        session, lifetimes = LoginSession(), []
        for login in self.logins:
            try:
                lifetimes += await self._log_in(login, session)
            except (ExpressionError, ValueError) as error:
                raise OperationError(str(error)) from None
        if self.logins:
            seconds = min(lifetimes, default=self._scheme.lifetime.total_seconds())
            session.renew_at = time.time() + seconds - min(_MARGIN_SECONDS, seconds / 10)
        return session

    async def _log_in(self, login: LoginRequest, session: LoginSession) -> list[float]:
        """Returns the session's lifetime in seconds, if the reply gives it."""
        variables = self._variables(session)
        request = (await self._draft(login, variables)).build()
        if "authorization" in request.headers:
            self._secrets.learn(request.headers["authorization"].rpartition(" ")[2])
        response = await self._transport.send(request, session.cookies)
        cookies = {cookie.name: cookie.value or "" for cookie in session.cookies.jar}
        for value in cookies.values():
            self._secrets.learn(value)
        variables |= await self._transport.read(login, response, variables) | {"cookies": cookies}
        for name, expression in login.keep.items():
            value = session.values[name] = await evaluating(expressions.optional, expression, variables)
            if value in (None, ""):
                raise OperationError(f"its reply has no {expression}; check the credentials")
            if name not in login.not_secret:
                self._secrets.learn(stringify(value))
        expires = await evaluating(expressions.optional, login.expires, variables)
        return [_seconds_until(expires)] if expires else []

    async def _sign_out(self, session: LoginSession) -> None:
        if logout := self._scheme.logout:
            with suppress(OperationError, ExpressionError, ValueError, TimeoutError):
                async with asyncio.timeout(_LOGOUT_SECONDS):
                    draft = await self._draft(logout, self._variables(session))
                    await self._transport.send(await self.sign(draft, session), session.cookies)


def _seconds_until(expires: Any) -> float:
    with suppress(ValueError, TypeError):
        return float(expires)
    return parse_time(stringify(expires)).timestamp() - time.time()


def _signature(settings: Hmac, draft: RequestDraft, variables: Json) -> str:
    request = draft.build()
    path, _, query = request.url.raw_path.decode().partition("?")
    fields = [*request.url.params.multi_items(), *(draft.form or ())]
    sent = {
        "method": request.method,
        "host": request.url.netloc.decode(),
        "path": path,
        "query": query,
        "fields": "&".join(f"{name}={value}" for name, value in fields),
        "body": draft.content.decode(),
    }
    key, message = (render(part, variables | {"request": sent}) for part in (settings.key, settings.message))
    if key is None or message is None:
        raise ValueError("the key or the message to sign has no value")
    digest = hmac.digest(stringify(key).encode(), stringify(message).encode(), settings.algorithm)
    return digest.hex() if settings.encoding == "hex" else b64encode(digest).decode()
