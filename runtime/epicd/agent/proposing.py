"""The planner's next call for a run, within the run's limits."""

from collections.abc import Sequence
from dataclasses import replace

from epicd.agent.thinking import Thinking, as_models_see
from epicd.domain.calls import Call, Proposal
from epicd.domain.planning import Stop
from epicd.gate.standing import Standing


async def next_for_request(thinking: Thinking, standing: Standing) -> Proposal | Stop:
    run = standing.run
    if run.steering:
        return await next_call(thinking, standing, run.steering[-1].text, standing.calls[run.steering[-1].after :])
    # A reply to the last turn's question is planned together with the request that raised it.
    asked = unanswered(standing)
    if asked and (standing.calls[0].step.startswith("+") if standing.calls else True):
        is_a_value = run.input.isascii() and len(run.input.split()) == 1  # alone, it would go to any tool that takes it
        alone = None if standing.calls or is_a_value else await next_call(thinking, standing, run.input, [])
        if isinstance(alone, Proposal):
            return alone
        own = [replace(call, step=call.step[1:]) for call in standing.calls]
        step = await next_call(thinking, standing, " ".join([*asked, run.input]), own)
        if isinstance(step, Proposal) and not own:  # a reply that does not fit must not go to a tool that it does fit
            question = await next_call(thinking, standing, asked[0], [])
            if isinstance(question, Stop) and question.tool not in (None, step.tool):
                return question
        return replace(step, step=f"+{step.step}") if isinstance(step, Proposal) else step
    step = await next_call(thinking, standing, run.input, standing.calls)
    return replace(step, message="") if isinstance(step, Stop) and step.answered else step


def unanswered(standing: Standing) -> list[str]:
    """The requests of the last turns that made no call, and ended with a question."""
    asked: list[str] = []
    for turn in reversed(standing.recent):
        if not turn.run.asking or turn.calls:
            break
        asked.insert(0, turn.run.request)
    return asked


async def next_call(thinking: Thinking, standing: Standing, request: str, own: Sequence[Call]) -> Proposal | Stop:
    """`own` are the run's last calls, made for this request. All before them is background."""
    agent = standing.definition.agent
    if not standing.run.envelope.scopes:
        return Stop("declined", "" if agent.generators else f'The agent "{agent.name}" has no tools.')
    background = [*standing.background, *standing.calls[: len(standing.calls) - len(own)]]
    step = await thinking.plan(standing, request, [*map(as_models_see, own)], [*map(as_models_see, background)])
    if isinstance(step, Stop):
        return step
    if len(own) >= agent.max_steps:
        return Stop("done", f"It stopped with work left: max_steps allows this agent {agent.max_steps} calls.")
    if any((call.tool, call.arguments) == (step.tool, step.arguments) for call in own):
        return Stop("done", f"It stopped rather than make the same call to {step.tool} again.")
    return step
