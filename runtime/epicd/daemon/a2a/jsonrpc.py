"""Passes one HTTP request through the SDK's JSON-RPC dispatcher, within the daemon's limits."""

import json
import logging
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from a2a.server.jsonrpc_models import JSONParseError
from a2a.server.request_handlers.response_helpers import build_error_response
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from a2a.utils.errors import InvalidRequestError
from sse_starlette.sse import EventSourceResponse, SendTimeoutError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from epicd.config.documents.agent import Agent
from epicd.daemon.a2a.deps import A2aDeps
from epicd.daemon.a2a.methods import A2aHandler
from epicd.daemon.api.request import MAX_BODY_BYTES, ApiRequest
from epicd.daemon.listeners import replies
from epicd.domain.values import value_fault

HEARTBEAT_SECONDS = 3  # httpx, and so the official client, gives up after five silent seconds
STALLED_SECONDS = 60

# These loggers print a traceback for each malformed request, although the reply already gives the cause.
for _name in ("a2a.server", "a2a.compat", "a2a.utils.version_validator"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class _ParsedRequest(Request):
    def __init__(self, request: Request, value: Any) -> None:
        super().__init__(request.scope)
        self._value = value

    async def json(self) -> Any:
        return self._value


class _Stream(EventSourceResponse):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(SendTimeoutError):  # the reader has stalled, and the server closes the connection
            await super().__call__(scope, receive, send)


async def serve(req: ApiRequest, agent: Agent, deps: A2aDeps) -> Response:
    try:
        body = json.loads(await replies.read_body(req.http, MAX_BODY_BYTES))
    except (ValueError, RecursionError) as error:
        return JSONResponse(build_error_response(None, JSONParseError(message=f"the body is not JSON: {error}")))
    if problem := value_fault(body):
        return JSONResponse(build_error_response(None, InvalidRequestError(f"the body {problem}")))
    methods = A2aHandler(req, agent, deps)
    reply = await JsonRpcDispatcher(methods, enable_v0_3_compat=True).handle_requests(_ParsedRequest(req.http, body))
    if isinstance(reply, EventSourceResponse):
        # A protocol 0.3 stream is lazy. Read its first event now, while an error can still set the HTTP status.
        rest = aiter(reply.body_iterator)
        events = _prepend(await anext(rest), rest)
        reply = _Stream(events, ping=HEARTBEAT_SECONDS, send_timeout=STALLED_SECONDS)
    if methods.http_error:
        raise methods.http_error
    return reply


async def _prepend(first: Any, rest: AsyncIterator[Any]) -> AsyncIterator[Any]:
    yield first
    async for one in rest:
        yield one
