"""Drives a run whose request is in words, by asking the planner for one call at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from epicd.agent.drivers import entity_lookup
from epicd.agent.steps import Finish, NextStep, Parallel
from epicd.domain.calls import Call, CallState, Proposal
from epicd.domain.planning import Stop
from epicd.domain.runs import RunState
from epicd.domain.tools import Tool
from epicd.planner.evidence import as_models_see
from epicd.runs.context import RunContext


@dataclass(frozen=True)
class PlannerDriver:
    plan: Callable[[RunContext, str, Sequence[Call], Sequence[Call]], Awaitable[Proposal | Stop]]
    reads: Callable[[tuple[str, ...]], Awaitable[list[Tool]]]  # the low-risk tools within these scopes

    async def next_step(self, context: RunContext) -> NextStep:
        if lookup := await self._look_up_entity(context):
            return lookup
        if isinstance(step := await self._plan_request(context), Proposal):
            return step
        if step.is_cut_short:
            return Finish(RunState.FAILED, step.message, step.message, unreached=("the rest of the request",))
        return Finish.after_calls(context, step.message, asking=step.reason == "missing")

    async def next_call(self, context: RunContext, request: str, own: Sequence[Call]) -> Proposal | Stop:
        """`own` are the calls that were made for this request. The run's other calls are background."""
        agent = context.definition.agent
        if not context.run.envelope.scopes:
            return Stop("declined", "" if agent.generators else f'The agent "{agent.name}" has no tools.')
        left_out = {call.id for call in (*own, *context.open_calls)}
        background = [*context.background, *(call for call in context.calls if call.id not in left_out)]
        step = await self.plan(context, request, [*map(_as_planned, own)], [*map(_as_planned, background)])
        if isinstance(step, Stop):
            return step
        if len(own) >= agent.max_steps:
            return Stop(
                "done",
                f"It stopped with work left: max_steps allows this agent {agent.max_steps} calls.",
                is_cut_short=True,
            )
        if any((call.tool, call.arguments) == (step.tool, step.arguments) for call in own):
            return Stop("done", f"It stopped rather than make the same call to {step.tool} again.")
        return step

    async def _look_up_entity(self, context: RunContext) -> Parallel | Finish | None:
        """Returns None unless the request only asks what several servers know about one host, address, user or hash."""
        calls, subject = context.calls, entity_lookup.subject_of(context)
        if not subject or any(call.place != entity_lookup.PLACE for call in calls):
            return None
        made, reads = {call.tool for call in calls}, await self.reads(context.run.envelope.scopes)
        wanted = await asyncio.to_thread(entity_lookup.proposals, subject, reads)
        if left := [one for one in wanted if one.tool not in made]:
            return Parallel(left)
        if not calls:
            return None
        all_failed = all(call.state is CallState.FAILED for call in calls)
        return Finish.failed("no server could be asked") if all_failed else Finish()

    async def _plan_request(self, context: RunContext) -> Proposal | Stop:
        run, calls = context.run, context.calls
        if run.steering:
            return await self.next_call(
                context, run.steering[-1].text, [call for call in calls if call.position >= run.steering[-1].after]
            )
        if context.unanswered and (not calls or calls[0].place.is_reply):
            return await self._plan_reply(context)
        step = await self.next_call(context, run.input, calls)
        return replace(step, message="") if isinstance(step, Stop) and step.answered else step

    async def _plan_reply(self, context: RunContext) -> Proposal | Stop:
        """Plans a reply to the last turn's question together with the request that raised the question."""
        reply, asked = context.run.input, context.unanswered
        is_a_value = reply.isascii() and len(reply.split()) == 1  # planned alone, a bare value would fit any tool
        alone = None if context.calls or is_a_value else await self.next_call(context, reply, [])
        if isinstance(alone, Proposal):
            return alone
        own = [replace(call, place=replace(call.place, is_reply=False)) for call in context.calls]
        if isinstance(step := await self.next_call(context, " ".join([*asked, reply]), own), Stop):
            return step
        if not own:  # A reply that does not fit the tool that was asked about must not go to another tool.
            question = await self.next_call(context, asked[0], [])
            if isinstance(question, Stop) and question.tool not in (None, step.tool):
                return question
        return replace(step, place=replace(step.place, is_reply=True))


def _as_planned(call: Call) -> Call:
    """In a dry run the planner goes on as if each change had succeeded."""
    return replace(call, state=CallState.SUCCEEDED) if call.state is CallState.SIMULATED else as_models_see(call)
