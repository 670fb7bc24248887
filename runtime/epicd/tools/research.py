"""The `research` group: answers a question in a child run."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from pydantic import Field

from epicd.config.documents.agent import Agent
from epicd.domain.calls import Outcome
from epicd.domain.errors import ForbiddenError
from epicd.domain.research import MAX_QUESTION, Depth
from epicd.domain.tools import CallContext
from epicd.tools.base import Arguments, Builtin, ToolContext, ToolGroup

R = TypeVar("R")


class _Question(Arguments):
    question: str = Field(min_length=1, max_length=MAX_QUESTION)
    """The question or topic to research."""
    tier: Depth | None = None
    """How thorough to be."""


def group(
    prepare: Callable[[Agent, str, Depth | None], R], start: Callable[[CallContext, R], Awaitable[Outcome]]
) -> ToolGroup:
    def request(ctx: ToolContext, args: _Question) -> R:
        if ctx.run.research:
            raise ForbiddenError("research cannot start more research; take this tool out of the agent's sources")
        return prepare(ctx.host.current().config.definition(ctx.run.agent).agent, args.question, args.tier)

    async def check(ctx: ToolContext, args: _Question) -> None:
        request(ctx, args)

    about = "Research a question in runbooks and search sources. Gives claims with citations and confidence."
    return ToolGroup(Builtin("research", about, _Question, lambda ctx, args: start(ctx, request(ctx, args)), check))
