"""Follows a call that its server runs as a task: in protocol 2025-11-25, or in the later tasks extension."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, TypeVar

from mcp import Client, Method, types
from mcp.client.extension import ClaimContext, ClientExtension, ResultClaim
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from pydantic import AliasChoices, BaseModel, Field

from epicd.domain.values import Json, shorten
from epicd.federation.deadline import CallDeadline
from epicd.federation.results import ASKS_FOR_INPUT, TaskLostError, describe_error, explain

R = TypeVar("R", bound=BaseModel)
_SHORTEST_POLL, _CANCEL_SECONDS = 0.05, 2


class Task(BaseModel):
    """The fields that are used here, of both versions."""

    id: str = Field(alias="taskId")
    status: Literal["working", "input_required", "completed", "failed", "cancelled"]
    message: str | None = Field(None, alias="statusMessage")
    poll_ms: float | None = Field(None, validation_alias=AliasChoices("pollIntervalMs", "pollInterval"))
    result: Json | None = None
    error: types.ErrorData | None = None


class TaskStartedError(Exception):
    """Carries a task out of the SDK's `call_tool`, which can only return a tool's result."""

    def __init__(self, task_id: str) -> None:
        super().__init__(task_id)
        self.task_id = task_id


class _Created(types.Result):
    result_type: Literal["task"]
    task_id: str


_GET = Method("tasks/get", types.GetTaskRequestParams, Task, name_param="taskId")
_RESULT = Method("tasks/result", types.GetTaskRequestParams, types.CallToolResult, name_param="taskId")
_CANCEL = Method("tasks/cancel", types.GetTaskRequestParams, types.Result, name_param="taskId")


class Tasks(ClientExtension):
    """With the extension, the server chooses when to start a task. Before it, the client had to ask for one."""

    identifier = "io.modelcontextprotocol/tasks"

    def __init__(self, required_by: Callable[[], Collection[str]]) -> None:
        self._required_by = required_by

    def claims(self) -> Sequence[ResultClaim[Any]]:
        async def started(created: _Created, _context: ClaimContext) -> types.CallToolResult:
            raise TaskStartedError(created.task_id)

        return [ResultClaim(result_type="task", model=_Created, resolve=started)]

    async def ask_for_task(self, message: Any, call_next: Any) -> Json:
        """MCP client middleware."""
        if message.method != "tools/call" or message.params["name"] not in self._required_by():
            return dict(await call_next(message))
        result: Json = await call_next(replace(message, params={**message.params, "task": {}}))
        if "task" in result:
            raise TaskStartedError(Task.model_validate(result["task"]).id)
        return result


async def follow(
    client: Client, task_id: str, deadline: CallDeadline, is_lost: Callable[[], bool]
) -> types.CallToolResult:
    """Raises TaskLostError if the task's outcome cannot be had."""
    params, has_ended = types.GetTaskRequestParams(task_id=task_id), False

    async def ask(method: Method[Any, R]) -> R:
        """The task goes on through a network fault, so ask again until the deadline."""
        while True:
            try:
                return await client.session.request(method, params)
            except ConnectionClosedError:
                if is_lost():
                    raise
                await asyncio.sleep(min(1, deadline.seconds / 4))

    try:
        while (task := await ask(_GET)).status == "working":
            deadline.extend(task.message or "working")
            await asyncio.sleep(min(max((task.poll_ms or 1000) / 1000, _SHORTEST_POLL), deadline.seconds / 2))
        has_ended = task.status != "input_required"
        if task.status == "completed":
            return await ask(_RESULT) if task.result is None else types.CallToolResult.model_validate(task.result)
        if task.status == "failed" and task.error is None:
            with suppress(MCPError, ValueError):  # a server need not keep a result for a task that failed
                return (await ask(_RESULT)).model_copy(update={"is_error": True})
        return _failure(task)
    except (MCPError, ValueError) as error:
        raise TaskLostError(f"its task {shorten(task_id, 100)} could not be followed: {explain(error)}") from None
    finally:
        if not has_ended:
            with suppress(MCPError, ValueError, TimeoutError):
                async with asyncio.timeout(_CANCEL_SECONDS):
                    await client.session.request(_CANCEL, params)


def _failure(task: Task) -> types.CallToolResult:
    what = {"input_required": ASKS_FOR_INPUT, "cancelled": "its task was cancelled"}.get(task.status, "its task failed")
    parts = dict.fromkeys(filter(None, [what, describe_error(task.error) if task.error else None, task.message]))
    return types.CallToolResult(content=[types.TextContent(type="text", text=": ".join(parts))], is_error=True)
