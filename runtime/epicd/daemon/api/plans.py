"""Asking the planner what it would do. Nothing here runs a call."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Self

from pydantic import Field, model_validator

from epicd.daemon.api import shapes
from epicd.daemon.api.exchange import Exchange, Fields
from epicd.daemon.api.operations import operation
from epicd.daemon.api.runs import MAX_INPUT
from epicd.domain.errors import InvalidError
from epicd.domain.planning import Match, Stop, Task
from epicd.domain.values import Json
from epicd.federation.listing import MAX_TOOLS, tool_from
from epicd.policy.redaction import restore


class _Plan(Fields):
    input: str = Field(max_length=MAX_INPUT)
    tools: list[Any] | None = Field(None, max_length=MAX_TOOLS)
    agent: str | None = None

    @model_validator(mode="after")
    def _names_its_tools(self) -> Self:
        if (self.tools is None) == (self.agent is None):
            raise ValueError('give either "tools" or "agent"')
        return self


class _Search(Fields):
    agent: str
    query: str = Field(max_length=MAX_INPUT)
    limit: int = Field(8, ge=1, le=10_000)


@operation("The first call that a run would make", shapes.Plan)
async def plan(x: Exchange, body: _Plan) -> Json:
    planning = x.parts.planning
    request, secrets = x.parts.live.regime.redactor.withhold(body.input)
    agent = None if body.agent is None else x.agent(body.agent)
    if agent:
        task = await planning.task(agent, agent.tools, request)
    else:
        try:
            tools = [tool_from("", raw) for raw in body.tools or ()]
        except ValueError as error:
            raise InvalidError(f"tools: {error}") from None
        task = Task(request, tuple(tools), datetime.now().astimezone())
    step = await x.parts.orchestration.plan_task(task, agent=agent)
    if isinstance(step, Stop):
        planned: Json = {"tool": None, "arguments": {}, "sources": {}, "reason": step.reason, "message": step.message}
    else:
        sources = {name: source.to_json() for name, source in step.sources.items()}
        # Only what this caller has just sent comes back, and nothing is stored.
        arguments = restore(step.arguments, secrets)
        planned = {"tool": step.tool, "arguments": arguments, "sources": sources, "confidence": step.confidence}
        planned["doubt"] = step.doubt
    return planned | {"shortlist": _ranked(await planning.shortlist(task, 8))}


@operation("Search an agent's tools, best first", list[shapes.Match])
async def search(x: Exchange, body: _Search) -> list[Json]:
    query = x.parts.live.regime.redactor.without_secrets(body.query)
    agent, planning = x.agent(body.agent), x.parts.planning
    return _ranked(await planning.shortlist(await planning.task(agent, agent.tools, query), body.limit))


def _ranked(matches: Sequence[Match]) -> list[Json]:
    return [{"tool": match.tool.name, "score": round(match.score, 4)} for match in matches]
