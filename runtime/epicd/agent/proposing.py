"""The planner's next call for a run, within the run's limits."""

from collections.abc import Sequence
from dataclasses import replace

from epicd.agent.thinking import Thinking, as_models_see
from epicd.domain.calls import Call, Proposal
from epicd.domain.planning import Stop
from epicd.runs.context import RunContext


async def next_for_request(planner: Thinking, context: RunContext) -> Proposal | Stop:
    run = context.run
    if run.steering:
        return await next_call(planner, context, run.steering[-1].text, context.calls[run.steering[-1].after :])
    # A reply to the last turn's question is planned together with the request that raised it.
    asked = unanswered(context)
    if asked and (context.calls[0].step.startswith("+") if context.calls else True):
        is_a_value = run.input.isascii() and len(run.input.split()) == 1  # alone, it would go to any tool that takes it
        alone = None if context.calls or is_a_value else await next_call(planner, context, run.input, [])
        if isinstance(alone, Proposal):
            return alone
        own = [replace(call, step=call.step[1:]) for call in context.calls]
        step = await next_call(planner, context, " ".join([*asked, run.input]), own)
        if isinstance(step, Proposal) and not own:  # a reply that does not fit must not go to a tool that it does fit
            question = await next_call(planner, context, asked[0], [])
            if isinstance(question, Stop) and question.tool not in (None, step.tool):
                return question
        return replace(step, step=f"+{step.step}") if isinstance(step, Proposal) else step
    step = await next_call(planner, context, run.input, context.calls)
    return replace(step, message="") if isinstance(step, Stop) and step.answered else step


def unanswered(context: RunContext) -> list[str]:
    """The requests of the last turns that made no call, and ended with a question."""
    asked: list[str] = []
    for turn in reversed(context.recent):
        if not turn.run.asking or turn.calls:
            break
        asked.insert(0, turn.run.request)
    return asked


async def next_call(planner: Thinking, context: RunContext, request: str, own: Sequence[Call]) -> Proposal | Stop:
    """`own` are the run's last calls, made for this request. All before them is background."""
    agent = context.definition.agent
    if not context.run.envelope.scopes:
        return Stop("declined", "" if agent.generators else f'The agent "{agent.name}" has no tools.')
    background = [*context.background, *context.calls[: len(context.calls) - len(own)]]
    step = await planner.plan(context, request, [*map(as_models_see, own)], [*map(as_models_see, background)])
    if isinstance(step, Stop):
        return step
    if len(own) >= agent.max_steps:
        return Stop("done", f"It stopped with work left: max_steps allows this agent {agent.max_steps} calls.")
    if any((call.tool, call.arguments) == (step.tool, step.arguments) for call in own):
        return Stop("done", f"It stopped rather than make the same call to {step.tool} again.")
    return step
