"""Serves MCP over streamable HTTP. Each request gets its own server, so there is no session to lose or hijack."""

import logging
import time
from importlib.metadata import version
from itertools import count
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from epicd.config.documents.agent import Agent
from epicd.daemon.api.request import ApiRequest
from epicd.daemon.gateway.answers import GatewayAnswer
from epicd.daemon.gateway.tickets import ClientWait, RunProgress
from epicd.daemon.gateway.tools import LISTING, GatewayDeps, GatewayTools, result_of
from epicd.domain.calls import OPEN_STATES
from epicd.domain.errors import EpicdError, ForbiddenError
from epicd.domain.values import shorten, storable

log = logging.getLogger(__name__)

MAX_MESSAGE_BYTES = 4 << 20
_PURPOSE_BYTES = 150  # no tokenizer makes more tokens than there are bytes
_VERSION = version("epicd")
_SCHEMAS = {tool.name: tool.input_schema for tool in LISTING}


class McpResponse(Response):
    """The reply to one MCP message, which the SDK reads and writes."""

    def __init__(self, req: ApiRequest, agent: Agent, seconds: float, deps: GatewayDeps) -> None:
        super().__init__()
        self._deps = deps
        self._req = req
        self._agent = agent
        self._seconds = seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        purpose = self._req.active.redactor.without_either(self._agent.description or "")
        server = Server(
            "epicd",
            version=_VERSION,
            instructions=purpose.encode()[:_PURPOSE_BYTES].decode(errors="ignore") or None,
            on_list_tools=_list_tools,
            on_call_tool=self._call_tool,
            get_tool_input_schema=_SCHEMAS.get,  # or the SDK would list the tools for each call
        )
        transport = StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=MAX_MESSAGE_BYTES)
        async with transport.run():
            await transport.handle_request(scope, receive, send)

    async def _call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        req, counter = self._req, count(1)

        async def report(progress: RunProgress) -> None:
            call = next((one for one in progress.calls if one.state in OPEN_STATES), None)
            doing = f"{call.tool} is {call.state}" if call else progress.run.state.value
            await context.session.report_progress(next(counter), message=f"{progress.run.id}: {doing}")

        tools = GatewayTools(self._deps, req, self._agent, ClientWait(time.monotonic() + self._seconds, report))
        serve = {"search_tools": tools.search_tools, "call_tool": tools.call_tool, "ask": tools.ask}.get(params.name)
        if serve is None:
            raise MCPError(types.INVALID_PARAMS, "there is no such tool; use search_tools, call_tool or ask")
        try:
            return await serve(params.arguments or {})
        except EpicdError as error:
            if isinstance(error, ForbiddenError):
                await self._deps.refusals.record(req.caller, f"MCP {params.name} of {self._agent.name}", str(error))
            reason = shorten(req.active.redactor.without_either(storable(str(error))), 2000)
        except Exception:
            log.exception("the gateway's %s failed", params.name)
            reason = "an internal error; see the daemon's log"
        return result_of(GatewayAnswer(reason, is_error=True))


async def _list_tools(_context: object, _params: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=LISTING)
