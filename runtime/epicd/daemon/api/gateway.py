"""The route that serves an agent as an MCP server."""

from dataclasses import dataclass

from pydantic import Field
from starlette.responses import Response

from epicd.daemon.api.request import ApiRequest, RequestModel
from epicd.daemon.gateway.server import McpResponse
from epicd.daemon.gateway.tools import GatewayDeps


class _Options(RequestModel):
    wait: float = Field(45, ge=0, le=500)  # many clients give up on a tool after a minute


@dataclass(frozen=True)
class GatewayApi:
    deps: GatewayDeps

    async def message(self, req: ApiRequest) -> Response:
        return McpResponse(req, req.agent(req.http.path_params["agent"]), req.query(_Options).wait, self.deps)
