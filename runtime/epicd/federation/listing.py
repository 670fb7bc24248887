"""Fetches every page of a server's tool list, and skips the tools that cannot be used."""

import json
import re
from typing import Any

from mcp import Client

from epicd.domain.errors import UnavailableError
from epicd.domain.schema_repair import repaired
from epicd.domain.tools import Tool
from epicd.domain.values import Json, shorten, value_fault

MAX_TOOLS = 100_000
MAX_PAGES = 10_000
MAX_TOOL_BYTES = 256 << 10
MAX_LIST_BYTES = 128 << 20
_NAME = re.compile(r"[\w./:-]{1,128}")


def parse_tool(server: str, raw: Any) -> Tool:
    """Raises ValueError."""
    if not isinstance(raw, dict) or not isinstance(raw.get("name"), str) or not raw["name"]:
        raise ValueError("a tool has no name")
    name, description, schema = raw["name"], raw.get("description") or "", raw.get("inputSchema")
    if server and not _NAME.fullmatch(name):
        raise ValueError(f"{shorten(name, 60)!r} is not a name of up to 128 letters, digits and _ . / : -")
    if problem := value_fault([name, description, schema]):
        raise ValueError(f"{name} {problem}")
    schema = repaired(schema) if isinstance(schema, dict) else None
    if not isinstance(description, str) or schema is None or schema.get("type", "object") != "object":
        raise ValueError(f"{name} needs text as its description, and an object's schema as its inputSchema")
    if len(description) + len(json.dumps(schema)) > MAX_TOOL_BYTES:
        raise ValueError(f"{name} is larger than {MAX_TOOL_BYTES >> 10} KiB")
    hints = raw["annotations"] if isinstance(raw.get("annotations"), dict) else {}
    read_only = hints["readOnlyHint"] if isinstance(hints.get("readOnlyHint"), bool) else None
    # In MCP, a tool that says it is not read-only is destructive unless it also says that it is not.
    destructive = hints["destructiveHint"] if isinstance(hints.get("destructiveHint"), bool) else read_only is False
    return Tool(server, name, description, schema, destructive, read_only)


class ToolLister:
    """Captures each raw page in middleware, because the SDK fails a whole list for one malformed tool."""

    def __init__(self, server: str) -> None:
        self._server = server
        self._page: list[Any] = []
        self.skipped: list[str] = []
        self.task_tools: set[str] = set()  # the tools that run only as tasks

    async def intercept(self, message: Any, call_next: Any) -> Json:
        result: Json = await call_next(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        self._page = result["tools"]
        # The SDK itself needs only the tools whose arguments it must copy into headers.
        return result | {"tools": [raw for raw in self._page if '"x-mcp-header"' in json.dumps(raw)]}

    async def fetch(self, client: Client) -> list[Tool]:
        tools: dict[str, Tool] = {}
        skipped: list[str] = []
        task_tools: set[str] = set()
        cursors: set[str | None] = set()
        cursor, size = None, 0
        while cursor not in cursors:
            cursors.add(cursor)
            cursor = (await client.list_tools(cursor=cursor)).next_cursor or None
            page, self._page = self._page, []
            size += len(json.dumps(page))
            for raw in page:
                try:
                    tool = parse_tool(self._server, raw)
                    if tools.setdefault(tool.name, tool) != tool:
                        raise ValueError(f"{tool.own_name} is listed twice; the first is kept")
                    if isinstance(raw.get("execution"), dict) and raw["execution"].get("taskSupport") == "required":
                        task_tools.add(tool.own_name)
                except ValueError as error:
                    skipped.append(str(error))
            if cursor is None:
                self.skipped, self.task_tools = skipped[:20], task_tools
                return list(tools.values())
            if len(tools) > MAX_TOOLS or len(cursors) >= MAX_PAGES or size > MAX_LIST_BYTES:
                break
        raise UnavailableError(f"its list of tools does not end (stopped after {len(cursors)} pages)")
