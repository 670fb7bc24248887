"""Routes calls to servers that only one node runs."""

from epicd.daemon.cluster.membership import Membership
from epicd.domain.calls import Outcome, Preview
from epicd.domain.errors import OtherNodeError
from epicd.domain.tools import CallContext, Servers, Tool
from epicd.domain.values import Json
from epicd.policy.active_config import CurrentConfig


class PlacedServers:
    """The gate calls `reach` before it records anything, so the right node can take the whole step again."""

    def __init__(self, own: Servers, node: str, current: CurrentConfig, membership: Membership) -> None:
        self._own = own
        self._node = node
        self._current = current
        self._membership = membership

    async def reach(self, server: str) -> str | None:
        settings = self._current().config.servers.get(server)
        if settings is None or settings.runs_on(self._node):
            return await self._own.reach(server)
        if any(one["name"] == settings.node for one in await self._membership.up()):
            raise OtherNodeError(str(settings.node))
        return f'the server "{server}" is on the node "{settings.node}", which is not up'

    async def preview(self, tool: Tool, arguments: Json, context: CallContext) -> Preview | None:
        return await self._own.preview(tool, arguments, context)

    async def call(self, tool: Tool, arguments: Json, context: CallContext) -> Outcome:
        return await self._own.call(tool, arguments, context)
