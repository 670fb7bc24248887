"""Routes that show what the planner would do, without running a call."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NotRequired, Self

from pydantic import Field, model_validator
from typing_extensions import TypedDict

from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import MAX_INPUT, ApiRequest, RequestModel
from epicd.domain.calls import Proposal
from epicd.domain.errors import InvalidError
from epicd.domain.planning import Stop, Task, ToolMatch
from epicd.domain.schemas import argument_fault
from epicd.domain.values import Json, value_fault
from epicd.domain.views import build_view
from epicd.federation.listing import MAX_TOOLS, parse_tool
from epicd.planner.run_planner import RunPlanner
from epicd.planner.service import PlannerService
from epicd.policy.known_secrets import restore
from epicd.reports.run_view import SourceView


class _Plan(RequestModel):
    input: str = Field(max_length=MAX_INPUT)
    tools: list[Any] | None = Field(None, max_length=MAX_TOOLS)
    agent: str | None = None

    @model_validator(mode="after")
    def _has_tools_or_agent(self) -> Self:
        if (self.tools is None) == (self.agent is None):
            raise ValueError('give either "tools" or "agent"')
        return self


class _Search(RequestModel):
    agent: str
    query: str = Field(max_length=MAX_INPUT)
    limit: int = Field(8, ge=1, le=10_000)


class MatchView(TypedDict):
    tool: str
    score: float


class PlannedCallView(TypedDict):
    tool: str
    arguments: Json


class PlannedUndoView(TypedDict):
    """When the tool's declared inverse would be called."""

    after: float | None
    until: NotRequired[str]


class PlanView(TypedDict):
    """`tool` is null if none fits, and `message` then says why."""

    tool: str | None
    arguments: Json
    sources: dict[str, SourceView]
    confidence: NotRequired[float]
    doubt: NotRequired[str | None]
    undo: NotRequired[PlannedUndoView | None]
    calls: list[PlannedCallView]
    reason: NotRequired[str]
    message: NotRequired[str | None]
    shortlist: list[MatchView]


@dataclass(frozen=True)
class PlansApi:
    planner: RunPlanner
    planning: PlannerService

    @operation("The calls that a run would make before it needs a result")
    async def plan(self, req: ApiRequest, body: _Plan) -> PlanView:
        request, secrets = req.active.redactor.withhold(body.input)
        agent = None if body.agent is None else req.agent(body.agent)
        if agent:
            task = await self.planning.task(agent, agent.tools, request)
        else:
            try:
                tools = [parse_tool("", raw) for raw in body.tools or ()]
            except ValueError as error:
                raise InvalidError(f"tools: {error}") from None
            task = Task(request, tuple(tools), datetime.now().astimezone())
        steps = await self.planner.plan_ahead(task, agent)
        if isinstance(steps, list) and (fault := await self._fault(steps, task)):
            steps = Stop("declined", f"The planner's call does not fit the tool's schema: {fault}")
        shortlist = _ranked(await self.planning.shortlist(task, 8))
        if isinstance(steps, Stop):
            no_call: Json = {"tool": None, "arguments": {}, "sources": {}, "calls": []}
            return build_view(
                PlanView, steps, **no_call, reason=steps.reason, message=steps.message, shortlist=shortlist
            )
        # Secrets are restored: they return only to the caller who has just sent them, and nothing is stored.
        calls = [build_view(PlannedCallView, one, arguments=restore(one.arguments, secrets)) for one in steps]
        first = steps[0]
        sources = {name: source.to_json() for name, source in first.sources.items()}
        details: Json = {"sources": sources, "confidence": first.confidence, "doubt": first.doubt}
        until = {"until": first.undo.until} if first.undo and first.undo.until else {}
        details["undo"] = first.undo and build_view(PlannedUndoView, first.undo, **until)
        return build_view(PlanView, first, **calls[0], **details, calls=calls, shortlist=shortlist)

    async def _fault(self, steps: Sequence[Proposal], task: Task) -> str | None:
        """The first schema violation among the steps. In a run, the gate would refuse that call."""
        for_agent = any(one.server for one in task.tools)
        offered = await self.planning.tools(tuple(one.tool for one in steps)) if for_agent else ()
        tools = {one.name: one for one in (*task.tools, *offered)}
        faults = (
            value_fault(one.arguments) or argument_fault(tools[one.tool].schema, one.arguments)
            for one in steps
            if one.tool in tools
        )
        return next(filter(None, faults), None)

    @operation("Search an agent's tools, best first")
    async def search(self, req: ApiRequest, body: _Search) -> list[MatchView]:
        query = req.active.redactor.without_secrets(body.query)
        agent = req.agent(body.agent)
        return _ranked(await self.planning.shortlist(await self.planning.task(agent, agent.tools, query), body.limit))


def _ranked(matches: Sequence[ToolMatch]) -> list[MatchView]:
    return [{"tool": match.tool.name, "score": round(match.score, 4)} for match in matches]
