"""Offers a server's resources as the tool `read_resource`, so that each read passes the gate like any other call."""

import asyncio
from contextlib import suppress

from mcp import Client, types
from mcp.shared.exceptions import MCPError

from epicd.domain.tools import Tool

_PROBE_SECONDS = 3


def reader(server: str) -> Tool:
    """Any change to this definition would hold the tool until a person accepts it."""
    uri = {"type": "string", "format": "uri", "minLength": 1, "description": "The resource's URI, as in a link."}
    schema = {"type": "object", "properties": {"uri": uri}, "required": ["uri"], "additionalProperties": False}
    return Tool(server, "read_resource", "Read a linked resource by its URI.", schema, read_only=True)


async def has_resources(client: Client) -> bool:
    """The Python SDK declares resources for every server, so the capability alone says little."""
    if client.server_capabilities.resources is None:
        return False
    with suppress(MCPError, ValueError, TimeoutError):
        async with asyncio.timeout(_PROBE_SECONDS):
            listed = await client.list_resources()
            if not (listed.resources or listed.next_cursor):
                return bool((await client.list_resource_templates()).resource_templates)
    return True


def has_links(client: Client, result: types.CallToolResult) -> bool:
    return any(isinstance(one, types.ResourceLink) for one in result.content) and bool(
        client.server_capabilities.resources
    )


async def read(client: Client, uri: str) -> types.CallToolResult:
    contents = (await client.read_resource(uri)).contents
    return types.CallToolResult(content=[types.EmbeddedResource(type="resource", resource=one) for one in contents])
