"""An agent as an MCP server."""

from pydantic import Field
from starlette.responses import Response

from epicd.daemon.api.request import ApiRequest, RequestModel
from epicd.daemon.gateway.server import McpResponse


class _Options(RequestModel):
    wait: float = Field(45, ge=0, le=500)  # many clients give up on a tool after a minute


async def message(req: ApiRequest) -> Response:
    return McpResponse(req, req.agent(req.http.path_params["agent"]), req.query(_Options).wait)
