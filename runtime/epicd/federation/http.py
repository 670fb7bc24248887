"""The streamable HTTP transport for MCP, with credentials and with classified HTTP refusals."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any
from uuid import uuid4

import httpx2
from mcp.client.streamable_http import streamable_http_client

from epicd.config.documents.server import Server
from epicd.federation.outbound import MAX_REPLY_BYTES, Outbound, describe_status, retry_after

SESSION_URL = "epicd.session_url"  # a request extension: the URL is the one that an SSE session announced
_PROBE_ID = "epicd-session-probe"
_SESSION_HEADERS = ("accept", "mcp-session-id", "mcp-protocol-version")
_REFUSALS = {401: "; check its auth", 403: "; check its auth", 429: ""}


class RefusedError(httpx2.RequestError):
    """The server refused the request without acting on it."""

    def __init__(self, message: str, transient: bool, retry_after: float) -> None:
        super().__init__(message)
        self.transient = transient
        self.retry_after = retry_after


class NoTokenError(RefusedError):
    """There is no OAuth token for the request, or no replacement for a rejected token."""


def client_for(server: Server, outbound: Outbound, oauth: httpx2.Auth | None) -> httpx2.AsyncClient:
    client = outbound.client(server.auth.headers if server.auth else None, server.timeout.total_seconds())
    client.event_hooks["response"].append(partial(_check_status, renews=oauth is not None))
    client.event_hooks["response"].append(partial(_detect_stale_session, client))
    if oauth:
        client.auth = oauth
    return client


@asynccontextmanager
async def transport(
    server: Server, outbound: Outbound, oauth: httpx2.Auth | None, on_status: Callable[[int], None]
) -> AsyncIterator[Any]:
    """`on_status` gets the status of each POST that the SDK is shown."""

    async def note_status(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            on_status(response.status_code)

    client = client_for(server, outbound, oauth)
    client.event_hooks["response"].append(note_status)
    async with (
        client,
        streamable_http_client(
            str(server.url), http_client=client, max_sse_event_size=MAX_REPLY_BYTES, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams


def refusal_error(response: httpx2.Response) -> RefusedError:
    reason = describe_status(response.status_code) + _REFUSALS[response.status_code]
    return RefusedError(reason, response.status_code == 429, retry_after(response))


async def _detect_stale_session(client: httpx2.AsyncClient, response: httpx2.Response) -> None:
    """Many servers answer 400, in words of their own, where the protocol has 404 for a session that they forgot.

    A 400 may also be about the call itself, which must not be sent again. So see whether a listing is refused too.
    """
    request = response.request
    in_session = "mcp-session-id" in request.headers or request.extensions.get(SESSION_URL)
    if response.status_code != 400 or request.method != "POST" or not in_session or _PROBE_ID in request.extensions:
        return
    kept = {name: request.headers[name] for name in _SESSION_HEADERS if name in request.headers}
    body = {"jsonrpc": "2.0", "id": f"{_PROBE_ID}-{uuid4()}", "method": "tools/list"}
    extensions = {SESSION_URL: request.extensions.get(SESSION_URL), _PROBE_ID: True}
    with suppress(httpx2.RequestError):
        async with client.stream("POST", request.url, json=body, headers=kept, extensions=extensions) as probe:
            if probe.status_code in (400, 404):
                response.status_code = 404


async def _check_status(response: httpx2.Response, *, renews: bool) -> None:
    """The SDK reports all of these alike, but after a 504 the call may have run."""
    if response.status_code in _REFUSALS and not (renews and response.status_code == 401):
        raise refusal_error(response)
    if response.is_server_error:
        raise httpx2.RequestError(describe_status(response.status_code), request=response.request)
