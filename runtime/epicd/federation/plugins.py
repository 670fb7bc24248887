"""A server whose tools a plug-in provides."""

import asyncio
import json
import logging
from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from itertools import count

from epicd.config import plugins
from epicd.config.documents.server import Server
from epicd.domain import plugins as public
from epicd.domain.backoff import backoff
from epicd.domain.calls import CallState, Outcome
from epicd.domain.errors import EpicdError
from epicd.domain.times import format_duration
from epicd.domain.tools import CallContext, Tool
from epicd.domain.values import Json
from epicd.federation.connection import OnTools
from epicd.federation.in_process import InProcessServer
from epicd.federation.listing import MAX_TOOLS, parse_tool
from epicd.federation.outbound import MAX_REPLY_BYTES

log = logging.getLogger(__name__)

_MIN_START_SECONDS = 10


class PluginTools:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._calls = plugins.PluginCaller()
        self._offered: dict[str, tuple[Tool, public.Tool]] = {}

    async def open(self) -> list[str]:
        """Returns the reasons for any skipped tools. Raises an EpicdError."""
        server, skipped = self._server, []
        seconds = max(server.timeout.total_seconds(), _MIN_START_SECONDS)
        try:
            async with asyncio.timeout(seconds):
                listed = await self._calls.plugin(plugins.TOOLS, str(server.plugin), server.settings)
        except TimeoutError:
            raise plugins.PluginError(f"it did not list its tools within {seconds:g}s") from None
        if not (isinstance(listed, list | tuple) and all(isinstance(one, public.Tool) for one in listed)):
            raise plugins.PluginError("it must return a list of epicd.Tool")
        if len(listed) > MAX_TOOLS:
            raise plugins.PluginError(f"it has more than {MAX_TOOLS:,} tools")
        self._offered = {}
        for one in listed:
            try:
                tool = self._parse(one)
                if tool.own_name in self._offered:
                    raise ValueError(f"{tool.own_name} is listed twice; the first is kept")
                self._offered[tool.own_name] = tool, one
            except (ValueError, TypeError) as error:
                skipped.append(str(error))
        return skipped[:20]

    def tools(self) -> Sequence[Tool]:
        return [tool for tool, _ in self._offered.values()]

    async def preview(self, tool: Tool, arguments: Json, context: CallContext) -> None:
        return None

    async def call(self, tool: Tool, arguments: Json, context: CallContext) -> Outcome:
        if tool.own_name not in self._offered:
            return Outcome(CallState.FAILED, f"it was not sent: the plug-in no longer offers {tool.name}")
        if self._calls.full:
            return Outcome(CallState.FAILED, "it was not sent: too many earlier calls have not returned")
        try:
            async with asyncio.timeout(self._server.timeout.total_seconds()):
                result = await self._calls.make(partial(self._offered[tool.own_name][1].run, deepcopy(arguments)))
            dump = partial(json.dumps, result, ensure_ascii=False, default=str)
            text = result if isinstance(result, str) else await self._calls.make(dump)
        except TimeoutError:
            return Outcome(CallState.UNKNOWN, f"it did not answer within {format_duration(self._server.timeout)}")
        except plugins.PluginError as error:
            if isinstance(error.__cause__, public.ToolError):
                return Outcome(CallState.FAILED, str(error.__cause__) or "the tool failed, and gave no reason")
            return Outcome(CallState.UNKNOWN, f"the plug-in gave no usable answer: {error}")
        if len(text) > MAX_REPLY_BYTES:
            return Outcome(CallState.UNKNOWN, f"its result is larger than {MAX_REPLY_BYTES >> 20} MiB")
        return Outcome(CallState.SUCCEEDED, text)

    async def close(self) -> None:
        pass

    def _parse(self, one: public.Tool) -> Tool:
        """Validates it as an MCP tool. The schema is copied, so that the plug-in cannot change what was pinned."""
        raw = {"name": one.name, "description": one.description, "inputSchema": json.loads(json.dumps({**one.schema}))}
        return parse_tool(self._server.name, raw | {"annotations": {"destructiveHint": one.destructive}})


class PluginServer(InProcessServer):
    """Unlike a built-in source, a plug-in may fail to list its tools. The server is then down, and is retried."""

    source: PluginTools

    def __init__(self, server: Server, on_tools: OnTools) -> None:
        super().__init__(server, PluginTools(server), on_tools)

    async def _publish(self, on_tools: OnTools) -> None:
        for attempt in count():
            try:
                self.skipped = await self.source.open()
                break
            except EpicdError as error:
                if self.error != str(error):
                    log.warning("server %s is down: %s", self.server.name, error)
                self.state, self.error = "down", str(error)
            self.tried.set()
            await asyncio.sleep(backoff(attempt, first=1, longest=60))
        await super()._publish(on_tools)
