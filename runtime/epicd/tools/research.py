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
    def request(use: ToolContext, given: _Question) -> R:
        if use.run.research:
            raise ForbiddenError("research cannot start more research; take this tool out of the agent's sources")
        return prepare(use.host.current().config.definition(use.run.agent).agent, given.question, given.tier)

    async def check(use: ToolContext, given: _Question) -> None:
        request(use, given)

    async def research(use: ToolContext, given: _Question) -> Outcome:
        return await start(CallContext(use.run, use.call), request(use, given))

    description = "Research a question in runbooks and search sources. Gives claims with citations and confidence."
    return ToolGroup([Builtin("research", description, _Question, research, check)])
