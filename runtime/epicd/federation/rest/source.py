"""An adapter as a source of tools. Nothing is sent until there is a call."""

from collections.abc import Sequence

from epicd.config.adapters.binding import AdapterServer
from epicd.domain.calls import Outcome
from epicd.domain.tools import CallContext, Tool
from epicd.domain.values import Json
from epicd.federation.outbound import Outbound
from epicd.federation.rest.api import AdapterApi


class AdapterTools:
    def __init__(self, server: AdapterServer, outbound: Outbound) -> None:
        self._server = server
        self._api = AdapterApi(server, outbound)

    def tools(self) -> Sequence[Tool]:
        return self._server.definition.tools(self._server.name)

    async def preview(self, tool: Tool, arguments: Json, context: CallContext) -> None:
        return None

    async def call(self, tool: Tool, arguments: Json, context: CallContext) -> Outcome:
        return await self._api.call(tool.own_name, arguments)

    async def close(self) -> None:
        await self._api.close()
