"""Holds the connections to all configured servers. One server's failure does not affect the others."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from functools import partial
from pathlib import Path

from epicd.config.adapters.binding import AdapterServer
from epicd.config.documents.server import Server
from epicd.domain.calls import CallState, Outcome, Preview
from epicd.domain.errors import InvalidError, NotFoundError
from epicd.domain.names import did_you_mean
from epicd.domain.tools import CallContext, Tool, ToolSource
from epicd.domain.values import Json
from epicd.federation.commands.source import CommandSource
from epicd.federation.connection import McpConnection, OnProgress, OnTools
from epicd.federation.in_process import InProcessServer
from epicd.federation.oauth import OAuth
from epicd.federation.outbound import Outbound
from epicd.federation.plugins import PluginServer
from epicd.federation.rest.api import AdapterApi
from epicd.federation.server_process import MakeFileHider, StartSandboxed, start_server

# The gate reads these from the configuration, so a change to them restarts nothing.
_GATE_SETTINGS = {
    "read_only",
    "idempotent",
    "retries",
    "max_outage",
    "rate",
    "burst",
    "concurrency",
    "trust",
    "result_schemas",
    "node",
}


class Federation:
    def __init__(
        self,
        folder: Path,
        state: Path,
        outbound: Outbound,
        on_tools: OnTools,
        on_progress: OnProgress,
        builtin: Callable[[Server], ToolSource],
        confine: StartSandboxed,
        hide: MakeFileHider,
    ) -> None:
        self._builtin = builtin
        self._start = partial(start_server, folder=folder, confine=confine, hide=hide)
        self._commands = partial(CommandSource, folder=folder, hide=hide)
        self._state = state
        self._outbound = outbound
        self._on_tools = on_tools
        self._on_progress = on_progress
        self._closing: set[asyncio.Task[None]] = set()
        self.connections: dict[str, McpConnection | InProcessServer] = {}

    def apply(self, servers: Mapping[str, Server]) -> None:
        """Restarts only the servers that changed. A replaced connection finishes its calls before it closes."""
        old, self.connections = self.connections, {}
        for name, server in servers.items():
            earlier = old.pop(name, None)
            if earlier and _settings(earlier.server) == _settings(server):
                self.connections[name] = earlier
            else:
                after = self._retire(earlier) if earlier else None
                self.connections[name] = self._connect(server, after)
        for connection in old.values():
            self._retire(connection)

    async def wait_until_tried(self) -> None:
        while starting := [one for one in self.connections.values() if one.state == "starting"]:
            await starting[0].tried.wait()

    async def reach(self, server: str) -> str | None:
        while connection := self.connections.get(server):
            problem = await connection.reach()
            if self.connections.get(server) is connection:
                return problem
        return f'there is no server "{server}"'

    async def preview(self, tool: Tool, arguments: Json, context: CallContext) -> Preview | None:
        connection = self.connections.get(tool.server)
        return (
            await connection.source.preview(tool, arguments, context)
            if isinstance(connection, InProcessServer)
            else None
        )

    async def call(self, tool: Tool, arguments: Json, context: CallContext) -> Outcome:
        if connection := self.connections.get(tool.server):
            return await connection.call(tool, arguments, context)
        return Outcome(CallState.FAILED, f'it was not sent: the server "{tool.server}" has been removed', unsent=True)

    def oauth(self, server: str) -> OAuth:
        connection = self.connections.get(server)
        if connection is None:
            raise NotFoundError(f'there is no server "{server}"{did_you_mean(server, self.connections)}')
        if not isinstance(connection, McpConnection) or connection.oauth is None:
            raise InvalidError(f'the server "{server}" has no login; that takes a url and auth: {{type: oauth}}')
        return connection.oauth

    async def command_faults(self) -> AsyncIterator[str]:
        for connection in self.connections.values():
            if isinstance(connection, InProcessServer) and isinstance(connection.source, CommandSource):
                async for fault in connection.source.faults():
                    yield fault

    def check_soon(self, server: str) -> None:
        if isinstance(connection := self.connections.get(server), McpConnection):
            connection.check_soon()

    async def close(self) -> None:
        connections, self.connections = self.connections, {}
        await asyncio.gather(*(connection.close(drain=False) for connection in connections.values()), *self._closing)

    def _connect(self, server: Server, after: "asyncio.Task[None] | None") -> McpConnection | InProcessServer:
        if isinstance(server, AdapterServer):
            return InProcessServer(server, AdapterApi(server, self._outbound), self._on_tools)
        if server.commands:
            return InProcessServer(server, self._commands(server), self._on_tools)
        if server.plugin:
            return PluginServer(server, self._on_tools)
        if server.builtin:
            return InProcessServer(server, self._builtin(server), self._on_tools)
        start = partial(self._start, server)
        return McpConnection(server, start, self._state, self._outbound, self._on_tools, self._on_progress, after)

    def _retire(self, connection: McpConnection | InProcessServer) -> asyncio.Task[None]:
        closing = asyncio.create_task(connection.close(drain=True))
        self._closing.add(closing)
        closing.add_done_callback(self._closing.discard)
        return closing


def _settings(server: Server) -> Json:
    return {name: value for name, value in server if name not in _GATE_SETTINGS}
