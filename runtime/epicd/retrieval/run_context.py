"""Picks the passages that a run begins with."""

from epicd.agent.context_loader import ContextItem
from epicd.config.documents.steps import all_steps
from epicd.domain.errors import EpicdError, InvalidError
from epicd.domain.passages import Passage
from epicd.domain.text import escape_controls, pluralize
from epicd.domain.threads import PASSAGE
from epicd.domain.values import shorten
from epicd.egress.embedding import Requester
from epicd.retrieval.service import RetrievalService
from epicd.runs.context import RunContext

_MAX_PASSAGES = 4
_MAX_OF_A_SECTION = 8  # half of a remedy can be worse than none
_MIN_SHARE_OF_BEST = 0.7
_MAX_NAMED_FILES = 5


async def passages_for(retrieval: RetrievalService, context: RunContext) -> list[ContextItem]:
    run, agent = context.run, context.definition.agent
    if not agent.knowledge:
        return []
    # A scheduled playbook has no request, so search by its description and its `ask` steps.
    query = run.request or " ".join(filter(None, [agent.description, *(step.ask for step in all_steps(agent.steps))]))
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


async def note_unreadable_files(retrieval: RetrievalService, context: RunContext) -> list[ContextItem]:
    """A context source that gives nothing. Its error becomes a note, so that a gap in the answer has a stated cause."""
    files = sorted({one for name in context.definition.agent.knowledge for one in retrieval.unreadable(name).items()})
    if not files:
        return []
    named = [escape_controls(f"{shorten(source, 200)} ({reason})") for source, reason in files[:_MAX_NAMED_FILES]]
    more = f", and {len(files) - len(named)} more that `epicctl knowledge` lists" if len(files) > len(named) else ""
    raise InvalidError(f"{pluralize(len(files), 'knowledge file')} could not be read: {', '.join(named)}{more}.")
