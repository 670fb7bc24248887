"""Plans one part of a request with the embedded model, which gives calls, a question or a refusal."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from epicd.domain.calls import Call, DraftCall, Proposal
from epicd.domain.errors import InvalidError
from epicd.domain.models import LanguageModel
from epicd.domain.places import Place
from epicd.domain.planning import Stop
from epicd.domain.schemas import argument_fault
from epicd.domain.tools import Tool
from epicd.domain.values import Json, value_fault
from epicd.planner.model import intent, tool_choice
from epicd.planner.model.call_writer import CallWriter, MissingArgumentError
from epicd.planner.model.priors import ArgumentPriors, likely_arguments
from epicd.planner.model.prompt_context import prompt_context
from epicd.planner.model.review import ArgumentReview
from epicd.planner.profile import profile_of
from epicd.planner.rules.row_queries import is_from_rows
from epicd.planner.rules.rule_planner import FORBIDDEN, RulePlanner, ask_for_values, invalid_call, no_tool
from epicd.planner.rules.tool_ranking import ToolFit, eligible
from epicd.planner.text.abbreviations import spelled_out
from epicd.planner.values.filling import Filling, fill
from epicd.planner.values.slots import method_of, takes_a_query

MAX_CALLS = 10  # to one tool, in one reply
_RUNNER_UP = 0.1  # the least probability at which the second tool is tried
_TOO_MUCH = 0.8  # unexplained weight at which the second tool is tried: two words, or one value
_GUESS = 0.05  # A change that is less likely than this needs the tool's own verb.
_UNSURE = 0.3  # So does one that is less likely than this, if it leaves more than a value unexplained.
_ANOTHER = -1.0  # the least log-odds of a further call, where a value is still unused
_SURELY = 1.5  # the least log-odds of a further call, where only ordinary words are unused


@dataclass(frozen=True)
class _Attempt:
    fit: ToolFit
    writer: CallWriter
    review: ArgumentReview
    draft: DraftCall

    @cached_property
    def left_over(self) -> float:
        return self.review.unexplained(self.draft.arguments)

    @property
    def merit(self) -> float:
        return math.log(self.draft.confidence + 1e-9) * 0.5 - self.left_over

    @property
    def used_values(self) -> set[int]:
        return self.review.unused_values({}) - self.review.unused_values(self.draft.arguments)


class ModelTurn:
    def __init__(self, language: LanguageModel, rules: RulePlanner, number: int, ruled: Proposal | Stop) -> None:
        """`ruled` is what the rules alone would do."""
        self._language, self._rules, self._ruled = language, rules, ruled
        self._task, self._number, self._plan = rules.task, number, rules.part_plan(number)
        self._parsed, self._embedder = self._plan.parsed, rules.ranker.embedder
        self._is_for_knowledge = rules.is_knowledge_question(number)

    def write(self) -> Sequence[DraftCall] | Proposal | Stop:
        outcomes = list(self._outcomes())
        if isinstance(first := next(iter(outcomes), None), Proposal):
            return first
        if attempts := [one for one in outcomes if isinstance(one, _Attempt)]:
            return self._calls(attempts)
        # A read that only finds a change's targets is kept, although the model chose no tool for it.
        is_a_first_step = len(self._rules.parts) > 1 and not self._plan.best.profile.changes
        if isinstance(self._ruled, Proposal) and (is_a_first_step or self._ruled.place.is_look_up):
            return self._ruled
        # An order that uses a tool's own verb but lacks a value leads to a question, whatever the model said.
        is_an_order = self._plan.best.is_ordered and self._plan.best.profile.is_known_to_change
        stops = [one for one in outcomes if isinstance(one, Stop)]
        if isinstance(ruled := self._ruled, Stop) and ruled.tool and is_an_order:
            stops = [one for one in (*stops, ruled) if one.tool == ruled.tool]
        if stops and not self._is_for_knowledge:
            return stops[0]
        return replace(no_tool(self._parsed.text), answered=self._is_for_knowledge)

    def retry(self, failed: Call) -> Sequence[DraftCall]:
        """Write the call again with its error in the prompt. A change is never retried on another target."""
        tool = next(one for one in self._task.tools if one.name == failed.tool)
        try:
            draft = self._writer(fill(self._parsed, tool, self._embedder.knows), failed).write()
        except MissingArgumentError:
            return []
        targets = {key: value for key, value in failed.arguments.items() if isinstance(value, str) and " " not in value}
        has_moved = any(str(draft.arguments.get(key)).lower() != value.lower() for key, value in targets.items())
        is_unfit = draft.arguments == failed.arguments or argument_fault(tool.schema, draft.arguments)
        return [] if is_unfit or (has_moved and profile_of(tool).changes) else [draft]

    @cached_property
    def _near(self) -> list[Tool]:
        return [one.tool for one in self._rules.ranker.search(self._parsed.text, self._task, tool_choice.DEPTH)]

    @cached_property
    def _restated(self) -> str:
        long_forms = spelled_out(self._parsed, (one.own_name for one in self._near))
        return f"{tool_choice.restate(self._language, self._parsed.text, self._task.tools)} {long_forms}".strip()

    def _ranked(self) -> list[tuple[ToolFit, float]]:
        ranker, task, restated = self._rules.ranker, self._task, self._restated
        listed = tool_choice.worth_scoring(
            ranker.search(f"{restated} {self._parsed.text}".lstrip(), task, tool_choice.DEPTH)
        )
        able = eligible(ranker.fit(self._parsed, task, listed, self._plan.resolver.resolve))
        if any(call.place == Place(part=self._number, is_look_up=True) for call in task.calls):
            able = [one for one in able if one.tool.name in self._plan.resolver.picks and one.profile.changes] or able
        able = [one for one in able if _depends_on_the_call(one.tool) or not intent.is_only_asked_about(one)] or able
        left = [self._review(one.tool).unexplained(likely_arguments(self._parsed, one.filling)) for one in able]
        candidates = [tool_choice.ToolCandidate(*pair, restated, task) for pair in zip(able, left, strict=True)]
        return tool_choice.rank_tools(self._language, candidates)

    def _outcomes(self) -> Iterator[_Attempt | Proposal | Stop]:
        """Try the best tool, then the second if the first cannot be called or leaves too much unexplained."""
        for place, (fit, chance) in enumerate(self._ranked()[:2]):
            if place and chance < _RUNNER_UP:
                return
            yield (outcome := self._attempt(fit, chance))
            if isinstance(outcome, Proposal) or (isinstance(outcome, _Attempt) and outcome.left_over < _TOO_MUCH):
                return

    def _attempt(self, fit: ToolFit, chance: float) -> _Attempt | Proposal | Stop:
        tool = fit.tool
        if intent.is_another_action(fit, self._restated, chance) or intent.is_about_another_thing(fit, self._near):
            return no_tool(self._parsed.text)
        changes, depends = profile_of(tool).changes, _depends_on_the_call(tool)
        if changes and not depends and (refusal := intent.refusal(self._language, fit)):
            return refusal
        if changes and (by_rows := self._by_rows(fit, chance)):
            return by_rows
        writer = self._writer(fit.filling)
        try:
            draft = writer.write()
        except MissingArgumentError as error:
            asked = ask_for_values(tool.name, [error.slot])
            return replace(asked, message=f"{error.why} {asked.message}".lstrip())
        except InvalidError as error:
            raise InvalidError(f"cannot plan a call to {tool.name}: {error}") from error
        changes &= not intent.only_reads(fit, draft.arguments)
        if changes and depends and (refusal := intent.refusal(self._language, fit)):
            return refusal
        if fault := value_fault(draft.arguments) or argument_fault(tool.schema, draft.arguments):
            return invalid_call(tool.name, fault)
        draft = replace(draft, confidence=round(chance * draft.confidence, 3))
        review, is_a_guess = self._review(tool), draft.confidence < _GUESS / (10 if fit.is_ordered else 1)
        if not fit.is_ordered and profile_of(tool).is_known_to_change:
            is_a_guess |= review.invents_text(draft.arguments) or intent.passes_the_verb_on(fit, draft.arguments)
            is_a_guess |= draft.confidence < _UNSURE and review.unexplained(draft.arguments) > 1
        if changes and is_a_guess and len(self._task.tools) > 1:
            return no_tool(self._parsed.text)
        return _Attempt(fit, writer, review, draft)

    def _by_rows(self, fit: ToolFit, chance: float) -> Proposal | Stop | None:
        """Plan without the model while the rows are still to be read, or if the rows give every value."""
        filling = fit.filling
        if fit.tool.name in self._plan.resolver.picks and len(filling.values) == len(filling.slots):
            return self._rules.apply_to_rows(self._number, fit.tool, filling.arguments, round(chance, 3))
        return self._rules.look_up(self._number, fit) if self._plan.resolver.selects else None

    def _calls(self, attempts: Sequence[_Attempt]) -> Sequence[DraftCall] | Proposal | Stop:
        best, ruled = max(attempts, key=lambda one: one.merit), self._ruled
        filling, call = best.fit.filling, (best.draft.tool, best.draft.arguments)
        lent = filling.values.keys() - filling.offers.keys()
        if isinstance(ruled, Proposal) and (ruled.tool, ruled.arguments) == call and lent and not is_from_rows(ruled):
            return replace(ruled, confidence=best.draft.confidence)  # The rules will go through the values.
        # Two tools that take different values of the request serve different halves of it.
        used = [one.used_values for one in attempts]
        are_halves = len(used) == 2 and all(used) and used[0].isdisjoint(used[1]) and len(self._rules.parts) == 1
        drafts = [
            draft
            for one in (sorted(attempts, key=lambda one: min(one.used_values)) if are_halves else [best])
            for draft in (one.draft, *(() if are_halves else self._more_calls(one)))
            if self._rules.permits(one.fit.tool, draft.arguments)
        ]
        return drafts or FORBIDDEN

    def _more_calls(self, attempt: _Attempt) -> Iterator[DraftCall]:
        """More calls to the same tool, while each uses a new value. A read may use any new word, or none if sure."""
        first, review, tool = attempt.draft, attempt.review, attempt.fit.tool
        made, values = [first.arguments], review.unused_values(first.arguments)
        spare = set(review.unused_words(first.arguments) if profile_of(tool).seems_to_read else values)
        # In a request of several parts, the model would go on to another part's targets.
        may_trust = len(self._rules.parts) == 1 and profile_of(tool).seems_to_read
        for _ in range(0 if takes_a_query(tool) else MAX_CALLS - 1):  # A query covers every value.
            if not spare or (odds := attempt.writer.odds_of_another()) < (_ANOTHER if values & spare else _SURELY):
                return
            try:
                draft = attempt.writer.write()
            except MissingArgumentError:
                return
            used = spare.difference(review.unused_words(draft.arguments))
            is_new = all(_differ(draft.arguments, one) for one in made)
            is_sure = may_trust and odds >= _SURELY and draft.confidence >= _UNSURE
            is_unfit = draft.confidence < _GUESS / 10 or argument_fault(tool.schema, draft.arguments)
            if is_unfit or not (is_new and (used or is_sure)):
                return
            made.append(draft.arguments)
            spare -= used
            yield replace(draft, confidence=round(first.confidence * draft.confidence, 3))

    def _review(self, tool: Tool) -> ArgumentReview:
        return ArgumentReview(self._parsed, self._embedder, tool, self._task)

    def _writer(self, filling: Filling, failed: Call | None = None) -> CallWriter:
        context = prompt_context(self._task, self._parsed, filling, self._embedder, is_a_retry=failed is not None)
        restated, earlier = ("", failed.arguments) if failed else (self._restated, None)
        return CallWriter(
            self._language, ArgumentPriors(filling, self._review(filling.tool), restated, earlier), context
        )


def _differ(one: Json, other: Json) -> bool:
    """Whether two calls give one parameter different values. A small model likes to add, drop or flip an option."""
    return any(other.get(name, value) != value for name, value in one.items() if not isinstance(value, bool))


def _depends_on_the_call(tool: Tool) -> bool:
    """Whether the tool takes a query or a method, so that a call may either read or change."""
    return takes_a_query(tool) or bool(method_of(tool))
