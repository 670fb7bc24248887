"""The `delegation` group: hands a task to another agent."""

from collections.abc import Awaitable, Callable

from pydantic import Field

from epicd.domain.calls import Outcome, Preview
from epicd.domain.delegation import MAX_TASK, TOOL
from epicd.domain.tools import CallContext
from epicd.tools.base import Arguments, Builtin, ToolContext, ToolGroup


class _Task(Arguments):
    agent: str = Field(min_length=1, max_length=64)
    """The name of the agent to ask."""
    task: str = Field(pattern=r"\S", max_length=MAX_TASK)
    """The task or question for that agent, in full."""


def group(
    preview: Callable[[CallContext], Awaitable[Preview]], start: Callable[[CallContext], Awaitable[Outcome]]
) -> ToolGroup:
    async def check(ctx: ToolContext, _args: _Task) -> Preview:
        return await preview(CallContext(ctx.run, ctx.call))

    async def delegate(ctx: ToolContext, _args: _Task) -> Outcome:
        return await start(CallContext(ctx.run, ctx.call))

    return ToolGroup([Builtin(TOOL, "Ask another agent to do a task, and get its answer.", _Task, delegate, check)])
