"""A server on the official SDK whose results take many forms: on stdio, or with a transport and a port."""

import asyncio
import sys
from typing import Any

from mcp import Method, types
from mcp.server import MCPServer
from mcp.server.extension import Extension
from mcp.server.mcpserver import Context
from mcp.shared.exceptions import MCPError
from pydantic import BaseModel

ROWS = [{"ip": f"192.0.2.{n}", "count": n, "tags": []} for n in (1, 2, 3)]


class Reply(types.Result, extra="allow"):
    pass


class Tasks(Extension):
    """The SDK leaves the tasks extension to its users. `get_task` goes through `states`, one for each poll."""

    identifier = "io.modelcontextprotocol/tasks"

    def __init__(self):
        self.states, self.cancelled = {}, []

    def methods(self):
        async def get(_ctx, params):
            states = self.states[params.task_id]
            state = states.pop(0) if len(states) > 1 else states[0]
            if not state:
                raise MCPError(types.INVALID_PARAMS, "Task not found")
            return Reply(taskId=params.task_id, pollIntervalMs=1, **state)

        async def cancel(_ctx, params):
            self.cancelled.append(params.task_id)
            return Reply()

        return [
            Method(name, types.GetTaskRequestParams, Reply, name_param="taskId").server_binding(handler)
            for name, handler in (("tasks/get", get), ("tasks/cancel", cancel))
        ]

    async def intercept_tool_call(self, params, ctx, call_next):
        if params.name != "get_task":
            return await call_next(ctx)
        assert self.identifier in ctx.session.client_params.capabilities.extensions
        self.states[params.arguments["id"]] = params.arguments["states"]
        return {"resultType": "task", "taskId": params.arguments["id"], "status": "working", "ttlMs": None}


tasks = Tasks()
server = MCPServer("siem", log_level="CRITICAL", extensions=[tasks])


class Row(BaseModel):
    ip: str
    count: float
    zone: str = "dmz"


@server.tool()
def get_task(id: str, states: list[dict]) -> None: ...


@server.tool()
def get_cancelled() -> list[str]:
    return tasks.cancelled


@server.tool()
def get_rows(n: int) -> list:
    return ROWS[:n]


@server.tool()
def get_models(n: int) -> list[Row]:
    return [{"ip": row["ip"], "count": row["count"]} for row in ROWS[:n]]


@server.tool()
def get_addresses(n: int):
    return [row["ip"] for row in ROWS[:n]]


@server.tool()
def get_value(value: Any):
    return value


@server.tool()
def get_reply(texts: list[str], structured: Any = None, failed: bool = False) -> types.CallToolResult:
    content = [types.TextContent(type="text", text=text) for text in texts]
    return types.CallToolResult(content=content, structured_content=structured, is_error=failed)


@server.tool()
async def get_slowly(
    ctx: Context, steps: int, message: str = "searching", seconds: float = 0.1, then: float = 0
) -> str:
    for step in range(steps):
        await ctx.report_progress(step + 1, steps, message)
        await asyncio.sleep(seconds)
    await asyncio.sleep(then)
    return "done"


@server.tool()
def get_reports(n: int):
    return ["Reports:", *(types.ResourceLink(type="resource_link", uri=f"report://{at}", name="R") for at in range(n))]


@server.resource("report://{number}", mime_type="application/json")
def report(number: int) -> dict:
    return ROWS[number]


@server.resource("capture://last", mime_type="application/vnd.tcpdump.pcap")
def capture() -> bytes:
    return b"\xd4\xc3\xb2\xa1"


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run(sys.argv[1], host="127.0.0.1", port=int(sys.argv[2]))
    else:
        server.run()
