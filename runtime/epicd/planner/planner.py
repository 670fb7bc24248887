"""The planner's entry point: rules plan a plain request, and a model's calls for any other are checked here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from epicd.domain.calls import Call, CallState, DraftCall, Proposal
from epicd.domain.errors import InvalidError
from epicd.domain.models import LanguageModel, WordEmbedder
from epicd.domain.places import Place
from epicd.domain.planning import QueryAnswer, Stop, Task
from epicd.domain.tools import Tool
from epicd.domain.values import Json
from epicd.knowledge.excerpt import excerpt
from epicd.planner.checks.doubts import checked
from epicd.planner.checks.sources import trace_sources
from epicd.planner.checks.support import SupportCheck
from epicd.planner.model.turn import ModelTurn
from epicd.planner.rules import quick_path
from epicd.planner.rules.fixed_phrases import plan_fixed_phrase
from epicd.planner.rules.parts import RequestPart
from epicd.planner.rules.row_queries import RowQueries, is_from_rows
from epicd.planner.rules.rule_planner import RulePlanner
from epicd.planner.rules.tool_ranking import ToolRanker
from epicd.planner.shortlist import Shortlist
from epicd.planner.text.parsed_text import MAX_REQUEST

MAX_QUESTION = 1000  # characters
ModelOutput = Sequence[DraftCall] | Proposal | Stop  # A Proposal is the rules' own, which the model agrees with.


@dataclass(frozen=True)
class ModelHandoff:
    """A step that a local or remote model must write. `check` takes either model's reply."""

    rules: RulePlanner
    number: int | None  # the index of the next part, if the rules see one
    ruled: Proposal | Stop  # what the rules would do
    is_plain: bool = False  # whether that part is plain, although the whole request is not

    @property
    def task(self) -> Task:
        return self.rules.task

    @property
    def failed(self) -> Call | None:
        """The call to correct: the last call, if it is the only one that failed."""
        failures = [call for call in self.task.calls if call.state is CallState.FAILED]
        is_the_last = bool(failures) and failures == [*self.task.calls[-1:]]
        return failures[0] if is_the_last and self.task.tool(failures[0].tool) else None

    @property
    def needs_no_model(self) -> bool:
        """Whether the embedded model has nothing to add. It is small, so it is not asked to look for more work."""
        return not self.failed and (self.number is None or self.is_plain)

    def write(self, language: LanguageModel) -> ModelOutput:
        if (failed := self.failed) and (part := failed.place.own_part) is not None and part < len(self.rules.parts):
            return ModelTurn(language, self.rules, part, self.ruled).retry(failed) or self.ruled
        return self.ruled if self.number is None else ModelTurn(language, self.rules, self.number, self.ruled).write()

    def check(self, output: ModelOutput) -> Proposal | Stop:
        if isinstance(output, Stop):
            return output
        if isinstance(output, Proposal):
            return _with_doubt(output, self.rules)
        last = self.task.calls[-1].place if self.task.calls else Place(part=0)
        place = last if self.failed or self.number is None else Place(part=self.number)
        tool = self.task.tool(output[0].tool) if output else None
        if tool and self.number is not None and not self.failed:
            arguments = _supported(output[0], tool, self.rules)
            if targeted := self.rules.apply_to_rows(self.number, tool, arguments, output[0].confidence):
                return self.check(
                    replace(targeted, opaque=output[0].opaque) if isinstance(targeted, Proposal) else targeted
                )
        return _next_draft(output, place, self.rules) or Stop("done", "It stopped rather than repeat a call.")


class Planner:
    """Blocking and thread-safe. Raises InvalidError for what cannot be planned, and ModelNeededError."""

    def __init__(self, embedder: WordEmbedder) -> None:
        shortlist = Shortlist(embedder)
        self.index, self.search = shortlist.index, shortlist.search
        self._ranker = ToolRanker(embedder, shortlist)

    def plan(self, task: Task) -> Proposal | Stop | ModelHandoff:
        """The next call, or why there is none, or a handoff if a model must decide."""
        if fixed := _trivial_step(task):
            return fixed
        rules = RulePlanner(task, self._ranker)
        last = task.calls[-1] if task.calls else None
        if last and last.following:
            # After a call that did not succeed, only the same tool's other targets are still called.
            drafts = [one for one in last.following if last.state is CallState.SUCCEEDED or one.tool == last.tool]
            if proposal := _next_draft(drafts, last.place, rules):
                return proposal
        number, ruled = rules.next()
        has_failed = last is not None and last.state is CallState.FAILED
        if rules.is_by_query and not has_failed and quick_path.has_no_rival(rules, number):
            return ModelHandoff(rules, number, ruled).check(ruled)
        is_plain = number is not None and quick_path.is_plain(rules, number, ruled)
        handoff = ModelHandoff(rules, number, ruled, is_plain)
        if task.skills or any(call.following is not None for call in task.calls):
            return handoff
        if isinstance(ruled, Stop) and (handoff.failed or (number is None and ruled.reason != "done")):
            return handoff
        if number is None or (is_plain and quick_path.rest_is_plain(rules, number)):
            return handoff.check(ruled)
        return handoff

    def plan_by_rules(self, task: Task) -> Proposal | Stop:
        """The rules' best call, however unsure. For text that the operator wrote, such as a skill's step."""
        return _trivial_step(task) or RulePlanner(task, self._ranker).next()[1]

    def answer(self, task: Task) -> QueryAnswer | Stop | None:
        """Answer the request with a query over a result, or say why not. None if it asks no such question."""
        if len(task.request) > MAX_QUESTION or not any(map(str.isalnum, task.request)):
            return None
        rows = RulePlanner(task, self._ranker).rows if task.tools else RowQueries(task, [RequestPart(task.request)], [])
        return rows.answer()

    def excerpt(self, text: str, query: str, tokens: int) -> str:
        """The parts of a large result that are relevant to the query, within about that many tokens."""
        # JSON and logs take a token for every three bytes or so. Counting exactly would wait for the model.
        return excerpt(text, query, tokens, lambda part: len(part.encode()) // 3, self._ranker.embedder)


def _trivial_step(task: Task) -> Proposal | Stop | None:
    if len(task.request) > MAX_REQUEST:
        raise InvalidError(f"the request is beyond the model's context: it has over {MAX_REQUEST} characters")
    if not any(letter.isalnum() for letter in task.request):
        return Stop("declined", "The request is empty.")
    if not task.tools:
        return Stop("done") if task.calls else Stop("declined", "There are no tools to call.")
    return plan_fixed_phrase(task)


def _next_draft(drafts: Sequence[DraftCall], place: Place, rules: RulePlanner) -> Proposal | None:
    """Check the first call of a reply that has not been made. The proposal carries the remaining calls."""
    task, made = rules.task, [(call.tool, call.arguments) for call in rules.task.calls]
    for index, draft in enumerate(drafts):
        if tool := task.tool(draft.tool):
            arguments = _supported(draft, tool, rules)
            if (tool.name, arguments) not in made:
                sources, rest = trace_sources(arguments, tool, task), tuple(drafts[index + 1 :])
                # A reply's signature comes with its first call, which may have been skipped.
                opaque = draft.opaque and (drafts[0].opaque or {}) | draft.opaque
                proposal = Proposal(tool.name, arguments, sources, draft.confidence, place, following=rest)
                return _with_doubt(replace(proposal, opaque=opaque), rules)
    return None


def _supported(draft: DraftCall, tool: Tool, rules: RulePlanner) -> Json:
    return SupportCheck(rules.parsed, rules.ranker.embedder, tool, rules.task).drop_unsupported(draft.arguments)


def _with_doubt(proposal: Proposal, rules: RulePlanner) -> Proposal:
    tool = next(one for one in rules.task.tools if one.name == proposal.tool)
    queried = rules.rows.queried if is_from_rows(proposal) else None
    return checked(proposal, tool, rules.task, lambda: quick_path.expected_calls(rules), queried)
