"""Mounts the control API in another ASGI app, which identifies the caller or leaves that to bearer tokens."""

from collections.abc import Awaitable, Callable
from functools import partial
from inspect import isawaitable

from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from epicd.auth.tokens import remote_caller
from epicd.daemon.embedded import EmbeddedDaemon
from epicd.daemon.listeners import replies
from epicd.domain.callers import Caller, Role
from epicd.domain.errors import ForbiddenError, UnavailableError
from epicd.policy.redaction import Redactor
from epicd.python.identity import Identity

Identify = Callable[[Request], Identity | Awaitable[Identity | None] | None]
_HOST_ROUTING_KEYS = ("app", "app_root_path", "router", "route", "endpoint", "path_params")


def caller_for(who: Identity) -> Caller:
    return remote_caller(who.name, (who.tenant or "").lower(), Role(who.role), tuple(who.groups))


class MountedApi:
    def __init__(self, daemon: EmbeddedDaemon, identify: Identify | None) -> None:
        self._daemon = daemon
        self._identify = identify

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        if scope["type"] != "http":
            return
        request = Request(scope)
        try:
            app, _ = self._daemon.opened
        except UnavailableError as error:
            await replies.error_response(request, error, Redactor())(scope, receive, send)
            return
        own = {key: value for key, value in scope.items() if key not in _HOST_ROUTING_KEYS}
        await app.remote.admit(partial(self._authenticate, request), own, receive, send)

    async def _authenticate(self, request: Request) -> Caller | None:
        _check_origin(request)
        found = self._identify(request) if self._identify else None
        who = await found if isawaitable(found) else found
        if not isinstance(who, Identity | None):
            raise TypeError(f"identify must return an epicd.Identity or None, not {type(who).__name__}")
        return caller_for(who) if who else None


def _check_origin(request: Request) -> None:
    """Guards against CSRF, since the host app may authenticate by cookie."""
    origin = request.headers.get("origin")
    if origin and origin.partition("://")[2].lower() != request.headers.get("host", "").lower():
        raise ForbiddenError("a page of another origin may not use this API")
