"""`epicctl mcp`, which serves an agent to an MCP client on stdio."""

import sys
from typing import Annotated

import typer

from epicd.cli.output import say


def mcp(
    context: typer.Context,
    agent: Annotated[str, typer.Option(metavar="NAME", help="The agent whose tools and policy the client gets.")],
    wait: Annotated[
        int | None,
        typer.Option(
            metavar="SECONDS",
            min=0,
            max=500,
            help="How long to wait for a call before telling the client to collect it later. The default is 45.",
        ),
    ] = None,
) -> None:
    """Serve an agent to an MCP client on stdio, as search_tools, call_tool and ask."""
    from epicd.cli.mcp_relay import McpRelay

    relay = McpRelay(context.obj, agent, wait)
    relay.check()
    if sys.stdin.isatty():
        say(f'Serving "{agent}" over MCP on stdio. An MCP client should run this command; Ctrl-D ends it.', aside=True)
    relay.serve()
