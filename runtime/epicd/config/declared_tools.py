"""The tools that a Server has by its configuration alone, so that they are known with no daemon."""

import json
from functools import cache
from pathlib import Path

from epicd.config.adapters.binding import AdapterServer
from epicd.config.documents.server import Server
from epicd.domain.tools import Tool
from epicd.domain.values import Json

# `make generate` writes this from `tools/`, which needs a running daemon's services and is slow to import.
BUILTIN_SCHEMAS = Path(__file__).with_name("builtin_tools.json")


def declared_tools(server: Server) -> list[Tool]:
    """Empty if only the running server can list its tools. Built-in tools come without descriptions."""
    if isinstance(server, AdapterServer):
        return server.definition.tools(server.name)
    if server.commands:
        return [command.tool(server.name, name) for name, command in server.commands.items()]
    schemas = {name: schema for group in server.builtin for name, schema in _builtin_schemas()[group].items()}
    return [Tool(server.name, name, "", schema) for name, schema in schemas.items()]


@cache
def _builtin_schemas() -> dict[str, dict[str, Json]]:
    return dict(json.loads(BUILTIN_SCHEMAS.read_bytes()))
