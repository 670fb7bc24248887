"""Serves the API on a TCP port, with TLS, Host and Origin checks, and bearer tokens."""

import asyncio
import ssl
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from epicd.auth.refusals import RefusalLog
from epicd.auth.tokens import TokenService
from epicd.config.documents.fields import listen_address
from epicd.config.documents.runtime import RemoteConfig
from epicd.config.snapshot import Snapshot
from epicd.daemon.listeners import replies
from epicd.daemon.listeners.http import HttpServer, LimitedProtocol, abort_connection
from epicd.daemon.listeners.ports import CommitOrAbort, Port
from epicd.domain.callers import NOBODY, Caller
from epicd.domain.endpoints import is_loopback
from epicd.domain.errors import ForbiddenError, InvalidError, UnauthorizedError, UnavailableError
from epicd.domain.values import Json, shorten
from epicd.policy.active_config import CurrentConfig

MAX_CONNECTIONS = 512
REQUEST_SECONDS = 30
_PROBES = ("/healthz", "/readyz")
Authenticate = Callable[[], Awaitable[Caller | None]]  # raises to refuse; None leaves it to the token


class _RequestDeadlineProtocol(LimitedProtocol):
    """A request must arrive whole within a deadline. Its reply, such as a stream, may take any time."""

    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.app_state = {"hang_up": transport.abort}
        super().connection_made(transport)
        self._start_deadline()

    def data_received(self, data: bytes) -> None:
        self._start_deadline()
        super().data_received(data)

    def on_message_complete(self) -> None:
        self._cancel_deadline()
        super().on_message_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._cancel_deadline()
        super().connection_lost(exc)

    def _start_deadline(self) -> None:
        self._deadline = self._deadline or self.loop.call_later(REQUEST_SECONDS, self.transport.abort)

    def _cancel_deadline(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = None


class RemoteApi:
    def __init__(
        self, current: CurrentConfig, tokens: TokenService, refusals: RefusalLog, refresh: Callable[[Caller], Caller]
    ) -> None:
        self._current = current
        self._tokens = tokens
        self._refusals = refusals
        self._refresh_caller = refresh
        self.app: ASGIApp
        self.port = Port(
            "serve the API", lambda: HttpServer(self.serve, _RequestDeadlineProtocol, MAX_CONNECTIONS, keep_alive=True)
        )

    def prepare(self, config: Snapshot) -> CommitOrAbort:
        """Blocks."""
        remote = config.runtime.remote
        tls, version = _tls(config.root, remote) if remote and remote.certificate else (None, "")
        return self.port.prepare(remote.listen if remote else None, tls, version)

    async def serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def authenticate() -> None:
            if scope["path"] not in _PROBES:  # a load balancer probes by any address
                _check_host_and_origin(Request(scope), self._current().config.runtime.remote)

        if not await self.admit(authenticate, scope, receive, send):
            await abort_connection(scope, receive)

    async def admit(self, authenticate: Authenticate, scope: Scope, receive: Receive, send: Send) -> bool:
        """Authenticates and serves a request; the route table authorizes it. False if the reply was cut short."""
        request, replying = Request(scope), False

        async def track_send(message: Message) -> None:
            nonlocal replying
            replying = True
            await send(message)

        try:
            async with AsyncExitStack() as stack:
                state = {"peer": caller} if (caller := await authenticate()) else await self._bearer(request, stack)
                # Replace the state, so that nothing in a host application's state can name a caller.
                await self.app({**scope, "state": state}, receive, track_send)
        except Exception as error:
            if isinstance(error, UnauthorizedError | ForbiddenError):
                await self._refusals.record(NOBODY, f"{request.method} {shorten(scope['path'], 200)}", str(error))
            if not replying:
                await replies.error_response(request, error, self._current().redactor)(scope, receive, send)
            elif isinstance(error, UnauthorizedError | UnavailableError):
                return False
            else:
                raise
        return True

    async def _bearer(self, request: Request, stack: AsyncExitStack) -> Json:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return {"peer": NOBODY}
        token = await stack.enter_async_context(self._tokens.authenticate(secret.strip()))
        bearer = self._tokens.bearer(token)
        # A token for a host account has no more rights than that account has now.
        return {"peer": self._refresh_caller(bearer) if bearer.uid >= 0 else bearer, "token": token}


def _check_host_and_origin(request: Request, remote: RemoteConfig | None) -> None:
    """Guards against cross-site requests and DNS rebinding."""
    host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
    try:
        name = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        name = ""
    own = remote and (urlsplit(remote.base).hostname, listen_address(remote.listen)[0])
    if not own or not (name in own or is_loopback(name)):
        raise ForbiddenError("the Host header does not name this daemon; see url under remote")
    if remote and origin and origin.lower() not in (remote.base.lower(), f"{request.scope['scheme']}://{host}"):
        raise ForbiddenError("a page of another origin may not use this API")


def _tls(root: Path, remote: RemoteConfig) -> tuple[ssl.SSLContext, str]:
    """Returns the context and a hash of the certificate."""
    certificate, context = root / str(remote.certificate), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        # With no password given, OpenSSL would ask for one on the terminal.
        context.load_cert_chain(certificate, remote.key and root / remote.key, password="")
        return context, sha256(certificate.read_bytes()).hexdigest()
    except OSError as error:
        malformed = isinstance(error, ssl.SSLError)
        why = "they are not a PEM certificate and its unencrypted key" if malformed else error.strerror
        raise InvalidError(f"cannot use remote.certificate and remote.key: {why}") from None
