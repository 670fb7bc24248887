"""Planning by a model outside the daemon, with its native tool calls. Sources are still worked out here."""

from dataclasses import replace

from epicd.agent.skill_values import credited
from epicd.config.documents.agent import Agent
from epicd.domain.calls import Proposal
from epicd.domain.errors import ProviderError
from epicd.domain.planning import Stop, Task
from epicd.domain.runs import Run
from epicd.domain.schemas import argument_fault
from epicd.domain.values import flaw, shorten
from epicd.gate.disclosure import Disclosure
from epicd.planner.doubts import doubt
from epicd.planner.sources import trace

OFFERED_TOOLS = 16


async def plan_remotely(
    disclosure: Disclosure, agent: Agent | None, run: Run | None, task: Task, shown: Task
) -> Proposal | Stop:
    """`shown` is the task with its shortlist for tools, and excerpts for results."""
    if not shown.tools:
        return Stop("declined", "There are no tools to call.")
    try:
        choice = await disclosure.choose(agent, run, shown)
    except ProviderError as error:
        raise type(error)(f"the planner gave no call: {error}") from None
    if choice.tool is None:
        # What it says after its calls is not passed on: the answer is made from the results.
        return (
            Stop("done")
            if task.calls
            else Stop("declined", f"No call. The planner says: {shorten(choice.text, 500)!r}")
        )
    if run is None and (fault := flaw(choice.arguments) or argument_fault(choice.tool.schema, choice.arguments)):
        return Stop("declined", f"The planner's call does not fit the tool's schema: {fault}")
    # Such a model reports no confidence, and a rule that asks for some must not be satisfied by a guess.
    proposal = Proposal(choice.tool.name, choice.arguments, trace(choice.arguments, choice.tool, task), confidence=0.0)
    proposal = credited(proposal, choice.tool, task)
    return replace(proposal, doubt=doubt(proposal, choice.tool, task))
