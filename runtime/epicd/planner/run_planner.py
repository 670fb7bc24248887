"""Plans a run's next step: by rules, or else with the configured model, embedded or remote."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from epicd.config.documents.agent import Agent
from epicd.config.documents.providers import EMBEDDED
from epicd.config.expressions import ExpressionError
from epicd.config.snapshot import Snapshot
from epicd.domain.calls import Call, CallState, Proposal, Risk
from epicd.domain.chat import estimate_tokens
from epicd.domain.errors import InvalidError, ModelError, PausedError, ProviderError
from epicd.domain.models import LanguageModel
from epicd.domain.planning import QueryAnswer, Stop, Task
from epicd.domain.runs import Run
from epicd.domain.skills import Skill
from epicd.domain.tools import Tool
from epicd.domain.values import Json, shorten
from epicd.egress.budgets import Budgets
from epicd.egress.model_client import ModelClient
from epicd.gate import fixed_arguments
from epicd.planner.evidence import excerpted
from epicd.planner.model.query_writer import reply_to
from epicd.planner.planner import ModelHandoff, ModelOutput
from epicd.planner.queries.model_prompts import ModelNeededError
from epicd.planner.service import ModelProgress, PlannerService
from epicd.planner.skills.routing import SkillChoice
from epicd.planner.values.slots import takes_a_query
from epicd.policy.active_config import CurrentConfig
from epicd.policy.risk import assess_offered
from epicd.runs.context import RunContext, check_uninterrupted
from epicd.runs.run_events import RunEvents
from epicd.store.database import Store

log = logging.getLogger(__name__)

T = TypeVar("T")
OFFERED_TOOLS = 32  # the most tools shown to a model outside the daemon
_QUERY_TOOLS = 4  # places among those that are kept for tools that take a query
_MAX_PLANNED = 100  # calls that `plan_ahead` lists
_WATCH_SECONDS = 0.5
_PROGRESS_SECONDS = 3


@dataclass(frozen=True)
class RunPlanner:
    store: Store
    current: CurrentConfig
    planning: PlannerService
    client: ModelClient
    budgets: Budgets
    events: RunEvents

    async def plan(
        self, context: RunContext, request: str, calls: Sequence[Call], background: Sequence[Call]
    ) -> Proposal | Stop:
        run, agent, skills = context.run, context.definition.agent, context.skills
        if agent.steps or run.steering:  # a playbook or a steering message overrides a skill's steps
            skills = [replace(one, steps=()) for one in skills]
        task = await self.planning.task(agent, run.envelope.scopes, request)
        task = replace(task, calls=calls, background=background, skills=skills)
        step = await self._plan(task, agent, run, context.limiting_skills, partial(self._write, agent, run))
        if self.current().config.runtime.orchestrator.on_this_host:
            # Estimate the tokens that a cloud planner would have been sent for this step.
            texts = [request, *(call.result or "" for call in (*background, *calls))]
            tokens = sum(map(estimate_tokens, texts)) + sum(tool.tokens for tool in task.tools)
            await self.store.transact(
                lambda tx: self.budgets.record_local_tokens(tx, run.id, run.agent, tokens), run=run.id
            )
        return step

    async def answer(
        self, context: RunContext, request: str, calls: Sequence[Call], background: Sequence[Call]
    ) -> QueryAnswer | Stop | None:
        run, agent = context.run, context.definition.agent
        task = await self.planning.task(agent, run.envelope.scopes, request)
        task = replace(task, calls=calls, background=background, is_personal=self.current().redactor.is_personal)
        return await self._with_queries(task, agent, run, partial(self.planning.answer, task))

    async def plan_ahead(self, task: Task, agent: Agent | None) -> list[Proposal] | Stop:
        """Lists the calls that a run would make before it needs a result, assuming that each succeeds with none."""
        skill = (await self.route(agent, agent.tools, task.request)).skill if agent and agent.skills else None
        skills, planned = [skill] if skill else [], list[Proposal]()

        async def write(handoff: ModelHandoff) -> ModelOutput:
            # A remote model would take the empty results for real ones.
            return Stop("done") if planned and not self._is_embedded else await self._write(agent, None, handoff)

        while len(planned) < _MAX_PLANNED:
            calls = [Call(id=str(at), state=CallState.SUCCEEDED, **vars(one)) for at, one in enumerate(planned)]
            step = await self._plan(replace(task, calls=calls, skills=skills), agent, None, skills, write)
            if isinstance(step, Stop):
                return planned or step
            if any((one.tool, one.arguments) == (step.tool, step.arguments) for one in planned):
                break
            planned.append(step)
        return planned

    async def route(self, agent: Agent, scopes: tuple[str, ...], request: str) -> SkillChoice:
        skills = list(self.current().config.skills_of(agent).values())
        if agent.steps and not await self.planning.is_indexed_soon():
            return await self.planning.route_by_words(request, skills)
        return await self.planning.route(await self.planning.task(agent, scopes, request), skills)

    async def reads(self, scopes: tuple[str, ...]) -> list[Tool]:
        tools, servers = await self.planning.tools(scopes), self.current().config.servers
        return [one for one in tools if one.server in servers and assess_offered(one, servers[one.server]) is Risk.LOW]

    async def excerpt(self, text: str, query: str, tokens: int) -> str:
        return await self.planning.excerpt(text, query, tokens)

    @property
    def _is_embedded(self) -> bool:
        return self.current().config.runtime.orchestrator.provider == EMBEDDED

    async def _plan(
        self,
        task: Task,
        agent: Agent | None,
        run: Run | None,
        limits: Sequence[Skill],
        write: Callable[[ModelHandoff], Awaitable[ModelOutput]],
    ) -> Proposal | Stop:
        config = self.current().config
        calls = [replace(call, arguments=fixed_arguments.without(config, agent, call)) for call in task.calls]
        tools = self.planning.views.allowed_by(task.tools, limits)
        task = replace(task, tools=tools, calls=calls, is_personal=self.current().redactor.is_personal)
        task = replace(task, has_inverse=partial(_has_inverse, config, tools))
        step = await self._with_queries(
            task, agent, run, partial(self.planning.plan, task, follows_skills=self._is_embedded)
        )
        if isinstance(handoff := step, ModelHandoff):
            written = await self._with_queries(task, agent, run, partial(write, handoff))
            step = await self._with_queries(task, agent, run, partial(asyncio.to_thread, handoff.check, written))
        assert not isinstance(step, ModelHandoff)
        if isinstance(step, Proposal) and (values := fixed_arguments.for_tool(config, agent, step.tool)):
            for tool in await self.planning.tools((step.tool,)):
                step = fixed_arguments.fill(step, fixed_arguments.accepted_by(tool, values))
        return step

    async def _write(self, agent: Agent | None, run: Run | None, handoff: ModelHandoff) -> ModelOutput:
        if not self._is_embedded:
            return await self._write_remotely(agent, run, handoff.task)
        return handoff.ruled if handoff.needs_no_model else await self._with_model(agent, run, handoff.write)

    async def _with_queries(
        self, task: Task, agent: Agent | None, run: Run | None, attempt: Callable[[], Awaitable[T]]
    ) -> T:
        """Retries `attempt` with each reply that it needs from the model. With no model, the person is asked."""
        while True:
            try:
                return await attempt()
            except ModelNeededError as error:
                prompt = error.prompt
            try:
                if self._is_embedded:
                    task.replies[prompt] = await self._with_model(agent, run, partial(reply_to, prompt=prompt))
                else:
                    task.replies[prompt] = await self.client.write_query(agent, run, prompt)
            except PausedError:
                raise
            except (InvalidError, ModelError, ProviderError) as error:
                log.warning("no model can write a query: %s", error)
                task.replies[prompt] = None

    async def _with_model(self, agent: Agent | None, run: Run | None, job: Callable[[LanguageModel], T]) -> T:
        work = ModelProgress()
        writing = asyncio.ensure_future(
            self.planning.with_model(job, agent.name if agent else "", work, waits=bool(run))
        )
        try:
            waited = 0.0
            while not (await asyncio.wait([writing], timeout=_WATCH_SECONDS))[0]:
                waited += _WATCH_SECONDS
                if run:
                    await self.store.read(lambda tx: check_uninterrupted(tx, run))
                    if waited % _PROGRESS_SECONDS == 0:
                        self.events.publish(run.id, {"text": self.planning.progress(work)}, "plan.progress")
            return writing.result()
        finally:
            writing.cancel()

    async def _write_remotely(self, agent: Agent | None, run: Run | None, task: Task) -> ModelOutput:
        config = self.current().config
        orchestrator = config.runtime.orchestrator
        if agent and agent.skills and any(one.own_name == "load_skill" for one in task.tools):
            others = config.skills_of(agent).keys() - {one.name for one in task.skills}
            files = [config.skills[name] for name in sorted(others)]
            task = replace(task, loadable=[one.skill for one in files if not one.by_name_only])
        tools = task.tools
        if len(tools) > OFFERED_TOOLS:
            found = [match.tool for match in await self.planning.shortlist(task, 4 * OFFERED_TOOLS)]
            # Few requests share a word with a tool that takes a query, so search ranks those too low.
            late = [one for one in found[OFFERED_TOOLS - _QUERY_TOOLS :] if takes_a_query(one)][:_QUERY_TOOLS]
            tools = [one for one in found if one not in late][: OFFERED_TOOLS - len(late)] + late
        calls, background = task.calls, task.background[-10:]
        if orchestrator.on_this_host or not agent or agent.disclosure != "summary":
            each = max(50, orchestrator.context // 2 // max(1, len(calls) + len(background)))
            calls, background = [await self._cut(some, task.request, each) for some in (calls, background)]
        try:
            choice = await self.client.plan(agent, run, replace(task, tools=tools, calls=calls, background=background))
        except ProviderError as error:
            raise type(error)(f"the planner gave no call: {error}") from None
        # Drop the text that the model writes after its calls: the answer is built from the results.
        if choice.drafts or task.calls:
            return choice.drafts or Stop("done")
        return Stop("declined", f"No call. The planner says: {shorten(choice.text, 500)!r}")

    async def _cut(self, calls: Sequence[Call], query: str, tokens: int) -> list[Call]:
        active = self.current()
        if not active.config.runtime.orchestrator.on_this_host:  # redact before excerpting loses the field names
            calls = [call.with_output(active.redactor.without_personal) for call in calls]
        return await excerpted(self.excerpt, calls, query, tokens)


def _has_inverse(config: Snapshot, tools: Sequence[Tool], name: str, arguments: Json) -> bool:
    server, _, own_name = name.partition(".")
    inverse = config.servers[server].inverse_of(own_name) if server in config.servers else None
    if inverse is None or all(one.name != f"{server}.{inverse.call}" for one in tools):
        return False
    try:
        return inverse.applies_to(arguments)
    except ExpressionError:
        return False
