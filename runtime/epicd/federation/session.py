"""One MCP session with a server, from the handshake until it is lost."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from importlib.metadata import version
from typing import Any, Literal

from mcp import Client, types
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import MCPError

from epicd.config.documents.server import Server
from epicd.domain.errors import UnavailableError
from epicd.domain.timed_wait import wait_for_event
from epicd.domain.times import format_duration
from epicd.domain.tools import Tool
from epicd.domain.values import Json
from epicd.federation import http, resources, sse, stdio, tasks
from epicd.federation.deadline import CallDeadline
from epicd.federation.listing import ToolLister
from epicd.federation.oauth import OAuth
from epicd.federation.outbound import Outbound
from epicd.federation.results import ASKS_FOR_INPUT
from epicd.federation.server_process import ServerProcess, StartServer

Handshake = Literal["auto", "legacy", "sse"]

_PROBE_SECONDS = 8
_IDENTITY = types.Implementation(name="epicd", version=version("epicd"))


class McpSession:
    def __init__(self, server: Server, start: StartServer, outbound: Outbound, oauth: OAuth | None) -> None:
        self._server = server
        self._start = start
        self._outbound = outbound
        self._oauth = oauth
        self._check_now = asyncio.Event()
        self._listing_seconds = 0.0
        self._process: ServerProcess | None = None
        self.listing = ToolLister(server.name)
        self.lost: str | None = None
        self.handshake_done = False
        self.post_status = 0  # of the latest POST in streamable HTTP
        self.offers_resources = False
        self._reader = resources.reader(server.name)
        self.in_flight = 0
        self.client: Client

    @asynccontextmanager
    async def opened(self, handshake: Handshake) -> AsyncIterator[None]:
        """The same task must enter and leave this context."""
        async with AsyncExitStack() as stack:
            if handshake == "sse":
                transport = sse.transport(self._server, self._outbound, self._oauth, self.mark_lost)
            elif self._server.url:
                transport = http.transport(self._server, self._outbound, self._oauth, self._note_status)
            else:
                self._process = await stack.enter_async_context(self._start())
                transport = stdio.transport(self._process, self.mark_lost)
            hide_tokens = [self._oauth.hide_tokens] if self._oauth else []
            extension = tasks.Tasks(lambda: self.listing.task_tools)
            middleware = [_limit_probe, _refuse_input_requests, extension.ask_for_task, self.listing.intercept]
            self.client = Client(
                transport,
                mode="auto" if handshake == "auto" else "legacy",
                client_info=_IDENTITY,
                cache=None,
                validate_tool_results=False,  # validation would fetch remote $refs, and fail a call that ran
                message_handler=self._on_message,
                middleware=[partial(_through, [*middleware, *hide_tokens])],
                extensions=[extension],
            )
            await stack.enter_async_context(self.client)
            self.handshake_done = True
            listener = asyncio.create_task(self._listen())
            stack.callback(listener.cancel)
            self.offers_resources = self.offers_resources or await resources.has_resources(self.client)
            yield

    async def call_tool(self, tool: Tool, arguments: Json, deadline: CallDeadline) -> types.CallToolResult:
        if self._process:
            await self._process.prepare_call()
        if tool == self._reader:
            return await resources.read(self.client, arguments["uri"])
        try:
            return await self.client.call_tool(tool.own_name, arguments, progress_callback=deadline.on_progress)
        except tasks.TaskStartedError as started:
            task_id = started.task_id
        return await tasks.follow(self.client, task_id, deadline, lambda: bool(self.lost))

    def with_reader(self, tools: list[Tool]) -> list[Tool]:
        """A tool of the server's own with the same name is kept instead."""
        is_added = self.offers_resources and all(one.name != self._reader.name for one in tools)
        return [*tools, self._reader] if is_added else tools

    async def settle(self, seconds: float) -> None:
        """Waits, within a limit, until no call is in flight."""
        end = time.monotonic() + seconds
        while self.in_flight and time.monotonic() < end:
            await asyncio.sleep(0.02)

    def mark_lost(self, reason: str) -> None:
        self.lost = self.lost or reason
        self._check_now.set()

    def check_soon(self) -> None:
        self._check_now.set()

    async def tools(self) -> list[Tool]:
        started = time.monotonic()
        offers_tools = self.client.server_capabilities.tools is not None
        try:
            tools = await self.listing.fetch(self.client)
        except MCPError as error:
            if offers_tools or error.code != types.METHOD_NOT_FOUND:
                raise
            tools = []
        self._listing_seconds = time.monotonic() - started
        return self.with_reader(tools)

    async def monitor(self, on_tools: Callable[[list[Tool]], Awaitable[None]]) -> None:
        """Returns when the connection is lost. The health check lists the tools, so it sees unannounced changes."""
        seconds = self._server.timeout.total_seconds()
        while True:
            # Check a slow listing less often, so that a server takes a small share of the daemon's time.
            interval = max(self._server.health_every.total_seconds(), min(50 * self._listing_seconds, 600))
            await wait_for_event(self._check_now, interval)
            self._check_now.clear()
            if self.lost:
                return
            try:
                async with asyncio.timeout(seconds + 2 * self._listing_seconds):
                    tools = await self.tools()
            except TimeoutError:
                if not self.in_flight:  # with calls in flight, the server may only be busy
                    limit = format_duration(self._server.timeout)
                    raise UnavailableError(f"it did not answer a health check within {limit}") from None
            except MCPError as error:
                # Ending the session now would lose the answers to calls that the server has accepted.
                if not (self.in_flight and isinstance(error.__cause__, http.RefusedError)):
                    raise
            else:
                await on_tools(tools)
                await asyncio.sleep(0.05)  # against a flood of notifications

    def _note_status(self, status: int) -> None:
        self.post_status = status

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self.check_soon()

    async def _listen(self) -> None:
        """From protocol 2026-07-28 on, changes are announced only to a client that is listening."""
        with suppress(ListenNotSupportedError):
            while True:
                listened = False
                with suppress(SubscriptionLost, MCPError):
                    async with self.client.listen(tools_list_changed=True) as changes:
                        listened = bool(changes.honored.tools_list_changed)
                        if listened:
                            self.check_soon()  # for a change since the last listing
                        async for _ in changes:
                            self.check_soon()
                if not listened:
                    return
                self.check_soon()
                await asyncio.sleep(1)


async def _through(layers: Sequence[Callable[..., Awaitable[Json]]], message: Any, call_next: Any) -> Json:
    """Makes one middleware of several, outermost first, since the SDK copies and traces a message at each."""
    for layer in reversed(layers):
        call_next = partial(layer, call_next=call_next)
    result: Json = await call_next(message)
    return result


async def _refuse_input_requests(message: Any, call_next: Any) -> Json:
    result: Json = await call_next(message)
    if result.get("resultType") == "input_required" and result.get("inputRequests"):
        raise MCPError(types.INVALID_REQUEST, ASKS_FOR_INPUT)
    return result


async def _limit_probe(message: Any, call_next: Any) -> Json:
    """An old server may never answer the discovery probe, for which the SDK would wait 10 seconds.

    A server that is only slow to start answers in order, so a server that answers a later ping first is old.
    """
    if message.method != "server/discover":
        return dict(await call_next(message))

    async def ping(deadline: asyncio.Timeout) -> None:
        await asyncio.sleep(1)
        with suppress(MCPError, ValueError):
            await message.context.send_ping()
        deadline.reschedule(asyncio.get_running_loop().time() + 0.5)

    try:
        async with asyncio.timeout(_PROBE_SECONDS) as deadline:
            pinging = asyncio.create_task(ping(deadline))
            try:
                return dict(await call_next(message))
            finally:
                pinging.cancel()
    except TimeoutError:
        raise MCPError(types.METHOD_NOT_FOUND, "it did not answer the discovery probe") from None
