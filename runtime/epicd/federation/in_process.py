"""A server whose tools run inside the daemon. It is ready once its tools are published."""

import asyncio
import logging
from typing import Literal

from epicd.config.documents.server import Server
from epicd.domain.calls import Outcome
from epicd.domain.errors import EpicdError
from epicd.domain.tools import CallContext, Tool, ToolSource
from epicd.domain.values import Json
from epicd.federation.connection import OnTools

log = logging.getLogger(__name__)


class InProcessServer:
    def __init__(self, server: Server, source: ToolSource, on_tools: OnTools) -> None:
        self.server = server
        self.state: Literal["starting", "ready", "down"] = "starting"
        self.error: str | None = None
        self.skipped: list[str] = []
        self.reconnects = 0
        self.tried = asyncio.Event()
        self.source = source
        self._in_flight = 0
        self._publishing = asyncio.create_task(self._publish(on_tools), name=f"server {server.name}")

    async def reach(self) -> str | None:
        await self.tried.wait()
        return None if self.state == "ready" else f'the server "{self.server.name}" is {self.state}: {self.error}'

    async def call(self, tool: Tool, arguments: Json, context: CallContext) -> Outcome:
        self._in_flight += 1
        try:
            return await self.source.call(tool, arguments, context)
        finally:
            self._in_flight -= 1

    async def close(self, *, drain: bool) -> None:
        self._publishing.cancel()
        self.tried.set()
        while drain and self._in_flight:
            await asyncio.sleep(0.05)
        await self.source.close()

    async def _publish(self, on_tools: OnTools) -> None:
        while self.state != "ready":
            try:
                await on_tools(self.server.name, tools := await asyncio.to_thread(self.source.tools))
                self.state, self.error = "ready", None
            except EpicdError as error:
                self.state, self.error = "down", str(error)
            except Exception as error:  # otherwise the daemon would silently wait for this server for ever
                problem = f"internal error ({type(error).__name__}); see the daemon's log"
                if problem != self.error:
                    log.exception("server %s cannot offer its tools, and will try again", self.server.name)
                self.state, self.error = "down", problem
            self.tried.set()
            await asyncio.sleep(2 if self.error else 0)
        log.info("server %s is ready, with %d tools", self.server.name, len(tools))
