"""The streamable HTTP transport for MCP, with credentials and with classified HTTP refusals."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import httpx2
from mcp.client.streamable_http import streamable_http_client

from epicd.config.documents.server import Server
from epicd.federation.outbound import MAX_REPLY_BYTES, Outbound, describe_status, retry_after

_REFUSALS = {401: "; check its auth", 403: "; check its auth", 429: ""}


class RefusedError(httpx2.RequestError):
    """The server refused the request without acting on it."""

    def __init__(self, message: str, transient: bool, retry_after: float) -> None:
        super().__init__(message)
        self.transient = transient
        self.retry_after = retry_after


class NoTokenError(RefusedError):
    """There is no OAuth token for the request, or no replacement for a rejected token."""


@asynccontextmanager
async def transport(server: Server, outbound: Outbound, oauth: httpx2.Auth | None) -> AsyncIterator[Any]:
    client = outbound.client(server.auth.headers if server.auth else None, server.timeout.total_seconds())
    client.event_hooks["response"].append(partial(_check_status, renews=oauth is not None))
    if oauth:
        client.auth = oauth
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


async def _check_status(response: httpx2.Response, *, renews: bool) -> None:
    """The SDK reports all of these alike, but after a 504 the call may have run."""
    if response.status_code in _REFUSALS and not (renews and response.status_code == 401):
        raise refusal_error(response)
    if response.is_server_error:
        raise httpx2.RequestError(describe_status(response.status_code), request=response.request)
