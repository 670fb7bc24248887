"""One adapter as a plain MCP server on stdio. `epicctl adapters serve` becomes this program."""

import asyncio
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from epicd.config.adapters.binding import AdapterServer, server_named
from epicd.config.files import read_files
from epicd.config.snapshot import load
from epicd.domain.calls import CallState, Outcome
from epicd.domain.errors import EpicdError
from epicd.domain.text import escape_controls
from epicd.federation.outbound import Outbound
from epicd.federation.rest.api import AdapterApi


async def serve(server: AdapterServer, *, read_only: bool) -> None:
    api = AdapterApi(server, Outbound(lambda: server.endpoints))
    offered = {
        tool.own_name: types.Tool(
            name=tool.own_name,
            description=tool.description,
            input_schema=tool.schema,
            annotations=types.ToolAnnotations(
                read_only_hint=server.only_reads(tool.own_name), destructive_hint=tool.destructive
            ),
        )
        for tool in api.tools()
        if server.only_reads(tool.own_name) or not read_only
    }

    async def list_tools(_context: Any, _params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(offered.values()))

    async def call_tool(_context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        outcome = Outcome(CallState.FAILED, "there is no such tool")
        if params.name in offered:
            outcome = await api.call_operation(params.name, params.arguments or {})
        warning = "The outcome is unknown, so check before you try again: " * (outcome.state is CallState.UNKNOWN)
        text = types.TextContent(type="text", text=warning + outcome.text)
        return types.CallToolResult(content=[text], is_error=outcome.state is not CallState.SUCCEEDED)

    mcp: Server[Any] = Server(server.name, version=version("epicd"), on_list_tools=list_tools, on_call_tool=call_tool)
    try:
        async with stdio_server() as (incoming, outgoing):
            await mcp.run(incoming, outgoing, mcp.create_initialization_options())
    finally:
        await api.close()


def main(folder: str, name: str, access: str) -> None:
    try:
        config = load(read_files(Path(folder)), kinds=("Server", "Adapter"))
        server = server_named(name, config.servers)
    except EpicdError as error:
        sys.exit("epicctl: " + escape_controls(str(error), keep="\n"))
    asyncio.run(serve(server, read_only=access == "read"))


if __name__ == "__main__":
    main(*sys.argv[1:])
