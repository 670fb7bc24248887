"""Picks the passages that a run begins with."""

from epicd.agent.context_loader import ContextItem
from epicd.domain.errors import EpicdError
from epicd.domain.passages import Passage
from epicd.domain.threads import PASSAGE
from epicd.egress.embedding import Requester
from epicd.retrieval.service import RetrievalService
from epicd.runs.context import RunContext

_MAX_PASSAGES = 4
_MAX_OF_A_SECTION = 8  # half of a remedy can be worse than none
_MIN_SHARE_OF_BEST = 0.7


async def passages_for(retrieval: RetrievalService, context: RunContext) -> list[ContextItem]:
    run, agent = context.run, context.definition.agent
    if not agent.knowledge:
        return []
    # A scheduled playbook has no request, so search by its description and its `ask` steps.
    query = run.request or " ".join(filter(None, [agent.description, *(step.ask for step in agent.steps)]))
    found: list[Passage] = []
    failure = None
    for name in dict.fromkeys(agent.knowledge):
        try:
            found += await retrieval.search(name, query, _MAX_OF_A_SECTION, requester=Requester(agent=agent, run=run))
        except EpicdError as error:
            failure = error
    distinct = {one.text: one for one in sorted(found, key=lambda one: one.score) if one.relevant}
    ordered = sorted(distinct.values(), key=lambda one: -one.score)[:_MAX_OF_A_SECTION]
    best = [one for at, one in enumerate(ordered) if at < _MAX_PASSAGES or one.asked_for]
    if failure and not best:
        raise failure
    return [
        ContextItem(PASSAGE, f"{one.source} ({one.section})" if one.section else one.source, one.to_json())
        for one in best
        if one.score >= _MIN_SHARE_OF_BEST * best[0].score
    ]
