"""The `delegation` group: hands a task to another agent."""

from collections.abc import Awaitable, Callable

from pydantic import Field

from epicd.domain.calls import Outcome, Preview
from epicd.domain.delegation import MAX_TASK, TOOL
from epicd.domain.tools import CallContext
from epicd.tools.base import Arguments, Builtin, ToolGroup


class _Task(Arguments):
    agent: str = Field(min_length=1, max_length=64)
    """The name of the agent to ask."""
    task: str = Field(pattern=r"\S", max_length=MAX_TASK)
    """The task or question for that agent, in full."""


def group(
    preview: Callable[[CallContext], Awaitable[Preview]], start: Callable[[CallContext], Awaitable[Outcome]]
) -> ToolGroup:
    description = "Ask another agent to do a task, and get its answer."
    return ToolGroup(Builtin(TOOL, description, _Task, lambda ctx, _: start(ctx), lambda ctx, _: preview(ctx)))
