"""Asking the planner what it would do. Nothing here runs a call."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from pydantic import Field, model_validator

from epicd.daemon.api import shapes
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, RequestModel
from epicd.daemon.api.runs import MAX_INPUT
from epicd.domain.calls import Proposal
from epicd.domain.errors import InvalidError
from epicd.domain.planning import Stop, Task, ToolMatch
from epicd.domain.schemas import argument_fault
from epicd.domain.values import Json, value_fault
from epicd.federation.listing import MAX_TOOLS, parse_tool
from epicd.planner.run_planner import RunPlanner
from epicd.planner.service import PlannerService
from epicd.policy.redaction import restore


class _Plan(RequestModel):
    input: str = Field(max_length=MAX_INPUT)
    tools: list[Any] | None = Field(None, max_length=MAX_TOOLS)
    agent: str | None = None

    @model_validator(mode="after")
    def _names_its_tools(self) -> Self:
        if (self.tools is None) == (self.agent is None):
            raise ValueError('give either "tools" or "agent"')
        return self


class _Search(RequestModel):
    agent: str
    query: str = Field(max_length=MAX_INPUT)
    limit: int = Field(8, ge=1, le=10_000)


@dataclass(frozen=True)
class PlansApi:
    planner: RunPlanner
    planning: PlannerService

    @operation("The calls that a run would make before it needs a result", shapes.Plan)
    async def plan(self, req: ApiRequest, body: _Plan) -> Json:
        planning = self.planning
        request, secrets = req.active.redactor.withhold(body.input)
        agent = None if body.agent is None else req.agent(body.agent)
        if agent:
            task = await planning.task(agent, agent.tools, request)
        else:
            try:
                tools = [parse_tool("", raw) for raw in body.tools or ()]
            except ValueError as error:
                raise InvalidError(f"tools: {error}") from None
            task = Task(request, tuple(tools), datetime.now().astimezone())
        steps = await self.planner.plan_ahead(task, agent)
        if isinstance(steps, list) and (fault := await self._fault(req, steps, task)):
            steps = Stop("declined", f"The planner's call does not fit the tool's schema: {fault}")
        if isinstance(steps, Stop):
            planned: Json = {"tool": None, "arguments": {}, "sources": {}, "calls": []}
            planned |= {"reason": steps.reason, "message": steps.message}
        else:
            # Only what this caller has just sent comes back, and nothing is stored.
            calls, first = [{"tool": one.tool, "arguments": restore(one.arguments, secrets)} for one in steps], steps[0]
            sources = {name: source.to_json() for name, source in first.sources.items()}
            planned = calls[0] | {
                "sources": sources,
                "confidence": first.confidence,
                "doubt": first.doubt,
                "calls": calls,
            }
        return planned | {"shortlist": _ranked(await planning.shortlist(task, 8))}

    async def _fault(self, req: ApiRequest, steps: Sequence[Proposal], task: Task) -> str | None:
        """In a run, the gate would refuse such a call."""
        is_an_agents = any(one.server for one in task.tools)
        offered = await self.planning.tools(tuple(one.tool for one in steps)) if is_an_agents else ()
        tools = {one.name: one for one in (*task.tools, *offered)}
        faults = (
            value_fault(one.arguments) or argument_fault(tools[one.tool].schema, one.arguments)
            for one in steps
            if one.tool in tools
        )
        return next(filter(None, faults), None)

    @operation("Search an agent's tools, best first", list[shapes.Match])
    async def search(self, req: ApiRequest, body: _Search) -> list[Json]:
        query = req.active.redactor.without_secrets(body.query)
        agent, planning = req.agent(body.agent), self.planning
        return _ranked(await planning.shortlist(await planning.task(agent, agent.tools, query), body.limit))


def _ranked(matches: Sequence[ToolMatch]) -> list[Json]:
    return [{"tool": match.tool.name, "score": round(match.score, 4)} for match in matches]
