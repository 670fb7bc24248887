"""The HTTP+SSE transport of protocol 2024-11-05. In the SDK's own, a refused POST leaves its call waiting for ever."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, Self

import anyio
import httpx2
from mcp import types
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.shared.message import SessionMessage

from epicd.config.documents.server import Server
from epicd.domain import endpoints
from epicd.domain.errors import UnavailableError
from epicd.domain.values import shorten
from epicd.federation import http
from epicd.federation.outbound import MAX_REPLY_BYTES, Outbound, describe_status
from epicd.federation.results import explain
from epicd.federation.stdio import parse_message


class NotSseError(UnavailableError):
    """The server does not speak this transport either."""


@asynccontextmanager
async def transport(
    server: Server, outbound: Outbound, oauth: httpx2.Auth | None, on_lost: Callable[[str], None]
) -> AsyncIterator[Any]:
    """Yields the SDK's pair of streams. `on_lost` gets the reason before the SDK fails the calls in flight."""
    url = str(server.url)
    reachable = [url]  # with these two URLs as its allowlist, the client follows no redirect elsewhere
    to_sdk, incoming = anyio.create_memory_object_stream[SessionMessage | Exception](0)

    async def read(events: AsyncIterator[httpx2.ServerSentEvent]) -> None:
        with to_sdk, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            try:
                async for event in events:
                    if event.event == "message" and (message := parse_message(event.data.encode())):
                        await to_sdk.send(SessionMessage(message))
                on_lost("it closed its event stream")
            except httpx2.HTTPError as error:
                on_lost(f"its event stream failed: {explain(error)}")

    async with (
        http.client_for(server, Outbound(lambda: reachable), oauth) as client,
        client.sse(url, max_event_size=MAX_REPLY_BYTES) as source,
    ):
        is_a_stream = source.response.headers.get("content-type", "").lower().startswith("text/event-stream")
        if not (source.response.is_success and is_a_stream):
            raise NotSseError(describe_status(source.response.status_code))
        events = aiter(source)
        reachable.append(target := await _announced_url(events, httpx2.URL(url), outbound))
        reading = asyncio.create_task(read(events))
        try:
            yield incoming, _Sender(client, target)
        finally:
            reading.cancel()


async def _announced_url(events: AsyncIterator[httpx2.ServerSentEvent], url: httpx2.URL, outbound: Outbound) -> str:
    """The server chooses where messages go, such as `/messages` beside `/sse`. Its credentials go there too."""
    async for event in events:
        if event.event == "endpoint":
            target, own = url.join(event.data.strip()), url.copy_with(path=url.path.rstrip("/"), query=None)
            place = shorten(str(target.copy_with(query=None, userinfo=b"")), 200)
            if not endpoints.allowed(str(target), [str(own.join("/"))]):
                raise UnavailableError(f"it asks for messages at {place}, which is another origin")
            if not (endpoints.allowed(str(target), [str(own.join("."))]) or outbound.allows(str(target))):
                raise UnavailableError(f"it asks for messages at {place}, which is not on the endpoint allowlist")
            return str(target)
    raise NotSseError("its event stream names no endpoint")


class _Sender:
    """Posts in the caller's own task, so that a refusal is raised to that caller, as in streamable HTTP."""

    def __init__(self, client: httpx2.AsyncClient, url: str) -> None:
        self._client = client
        self._url = url

    async def send(self, item: SessionMessage, /) -> None:
        try:
            await self._post(item.message.model_dump(by_alias=True, mode="json", exclude_unset=True))
        except MCPError:
            if isinstance(item.message, types.JSONRPCRequest):  # nobody waits for any other message
                raise

    async def _post(self, body: object) -> None:
        try:
            reply = await self._client.post(self._url, json=body, extensions={http.SESSION_URL: True})
        except httpx2.RequestError as error:
            raise ConnectionClosedError(types.CONNECTION_CLOSED, "HTTP request failed") from error
        if not reply.is_success or reply.request.method != "POST":  # a 302 turns the POST into a GET
            kind = SessionNotFoundError if reply.status_code == 404 else MCPError
            status = reply.history[-1].status_code if reply.is_success else reply.status_code
            raise kind(types.INVALID_REQUEST, f"{describe_status(status)} {shorten(reply.text, 300)}".strip())

    async def aclose(self) -> None:
        pass

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        pass
