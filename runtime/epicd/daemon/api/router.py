"""Turns the table of routes into an ASGI app: checks access, parses input, calls the handler and maps errors."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterable
from contextlib import nullcontext
from functools import partial

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from epicd.auth.refusals import RefusalLog
from epicd.daemon.api.operations import OPERATIONS, RouteHandler
from epicd.daemon.api.request import ApiRequest
from epicd.daemon.api.roles import RouteAccess
from epicd.daemon.api.routes import ROUTES
from epicd.daemon.listeners import replies
from epicd.daemon.listeners.http import abort_connection
from epicd.domain import errors
from epicd.domain.values import changed, shorten, value_fault
from epicd.policy.access import role_of
from epicd.policy.active_config import CurrentConfig

Endpoint = Callable[[Request], Awaitable[Response]]


def application(groups: Iterable[object], current: CurrentConfig, refusals: RefusalLog) -> ASGIApp:
    """`groups` holds one instance of each class whose methods the table names."""
    instances = {type(group).__name__: group for group in groups}

    def endpoint_for(access: RouteAccess, handler: RouteHandler) -> Endpoint:
        owner, operation = handler.__qualname__.rpartition(".")[0], OPERATIONS.get(handler)
        bound = partial(handler, instances[owner]) if owner else handler
        queue = asyncio.Lock() if operation and operation.heavy else nullcontext()

        async def endpoint(request: Request) -> Response:
            active, caller, on_network = current(), request.state.peer, "on_socket" not in request.scope["state"]
            if not (on_network or caller.role):
                caller = changed(caller, role=role_of(caller, active.config.runtime.roles, os.geteuid()))
            try:
                access.check(caller, on_network=on_network)
                if problem := value_fault(request.path_params):
                    raise errors.InvalidError(f"the path {problem}")
                req = ApiRequest(caller, current, request)
                given = {"query": req.query(operation.query)} if operation and operation.query else {}
                if operation and operation.body:
                    given["body"] = await req.body(operation.body)
                async with queue:
                    reply = await bound(req, **given)
            except Exception as error:
                if isinstance(error, errors.ForbiddenError):
                    await refusals.record(caller, f"{request.method} {shorten(request.url.path, 200)}", str(error))
                return replies.error_response(request, error, active.redactor)
            return reply if isinstance(reply, Response) else JSONResponse(reply)

        return endpoint

    endpoints = {(method, path): endpoint_for(access, handler) for method, path, access, handler in ROUTES}
    routes = [Route(path, endpoint, methods=[method]) for (method, path), endpoint in endpoints.items()]
    routed = Starlette(routes=routes, exception_handlers={HTTPException: replies.no_such_route})
    exact = {key: endpoint for key, endpoint in endpoints.items() if "{" not in key[1]}
    patterns = [
        (method, route.path_regex, endpoint)
        for ((method, path), endpoint), route in zip(endpoints.items(), routes, strict=True)
        if "{" in path
    ]

    def find(scope: Scope) -> Endpoint | None:
        method = scope.get("method", "")
        path = scope.get("path", "").removeprefix(scope.get("root_path", ""))  # the API may be mounted under a prefix
        if endpoint := exact.get((method, path)):
            return endpoint
        for its_method, pattern, endpoint in patterns:
            if its_method == method and (found := pattern.match(path)):
                scope["path_params"] = found.groupdict()
                return endpoint
        return None

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        """Starlette's route search and middleware are slow, so they get only what matches no route."""
        endpoint = find(scope)
        try:
            await (await endpoint(Request(scope, receive)) if endpoint else routed)(scope, receive, send)
        except errors.StoreError:  # in the middle of a stream
            if "hang_up" not in scope["state"]:
                raise
            await abort_connection(scope, receive)

    return app
