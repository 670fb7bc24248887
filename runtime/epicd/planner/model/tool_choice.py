"""Has the embedded model choose a tool, or none. Search and the rules give a prior, which a sure model outweighs.

The weights began as logistic regressions on the tuning cases, and were then rounded and adjusted.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from epicd.domain.models import LanguageModel
from epicd.domain.planning import Task, ToolMatch
from epicd.domain.tools import Tool
from epicd.knowledge.query import clip
from epicd.planner.model import composing, prompts
from epicd.planner.profile import READING, profile_of
from epicd.planner.rules.tool_ranking import ToolFit
from epicd.planner.text import synonyms
from epicd.planner.text.lexicon import PREPOSITIONS
from epicd.planner.text.words import is_plural, name_words, parts_of, stems
from epicd.planner.values.slots import slots_of, takes_a_query

DEPTH, _WEIGHED, _MENU = 120, 16, 6  # tools
_RESTATEMENT, _REQUEST = 20, 28  # tokens
_IN_DOUBT = 0.04  # the least probability of a tool for which the request's likelihood is computed
_AGGREGATES = stems("count sum total average avg distinct unique rate rows")
_WRITING = stems("insert add update set change delete remove")
_QUERYING = stems("run execute query search read write")


@dataclass(frozen=True)
class ToolCandidate:
    fit: ToolFit
    left_over: float  # how much of the request the rules' call leaves unexplained
    restated: str
    task: Task

    @property
    def prior(self) -> float:
        profile, asked = self.fit.profile, self._asked
        does_the_opposite = bool(asked) and bool(asked & READING) == profile.changes and "run" not in profile.actions
        # A query can say what its tool's description does not, such as a sum or a count.
        needs_a_query = bool(self._said & _AGGREGATES - stems(profile.purpose))
        fit = 1 if self._is_general else -1.4 * min(self.left_over, 4) - 2 * needs_a_query
        fit += self._fit_of_a_query + 2 * (self._has_its_id - self._lacks_an_id - self._lacks_a_time)
        signs = self._is_ordered + 5 * self._matches_example - 2 * does_the_opposite - 3 * profile.is_deprecated
        return 27 * self.fit.score - len(self._unsaid) + fit + signs

    def odds_of_fitting(self, lead: float) -> float:
        """`lead` is the model's log-odds for the tool against none."""
        signs = self._is_general + (self._is_ordered or self._opens_with_its_name) + 2 * self._matches_example
        return 0.6 * lead + 12 * self.fit.score + 3.5 * signs + 3 * (len(self.task.tools) > 1) - 6.8

    @property
    def _fit_of_a_query(self) -> float:
        """A query leaves no word unexplained, so it is judged by its subject. A URL names one thing, and needs none."""
        if not takes_a_query(self.fit.tool):
            return 0
        has_a_url = any(word.kind == "url" for word in self.fit.parsed.words)
        return 2 * (bool(composing.subjects(self.fit.tool) & self._said) - has_a_url - (not self._is_general))

    @property
    def _has_its_id(self) -> bool:
        """Whether a value has the form of its parameter's example, as `INK-7` has that of `KEY-123`."""
        offers = [(slot, one.value) for slot, (one, _) in self.fit.filling.offers.items() if one.form == "identifier"]
        return any(_form_of(value) in map(_form_of, slot.examples) for slot, value in offers if slot.needed)

    @property
    def _lacks_an_id(self) -> bool:
        """Whether the tool needs more ids and numbers than the request could give."""
        parsed = self.fit.parsed
        amounts = {one.first for one in parsed.quantities if one.unit}
        parts = (
            part for at, word in enumerate(parsed.words[:400]) if at not in amounts for part in parts_of(word.text)
        )
        needed = sum(slot.needed and slot.is_an_id for slot in self.fit.filling.slots)
        return needed > sum(any(map(str.isdigit, part)) for part in parts) and not self.task.calls

    @property
    def _lacks_a_time(self) -> bool:
        return not self.fit.parsed.moments and any("datetime" in slot.expects for slot in self.fit.filling.missing)

    @property
    def _said(self) -> frozenset[str]:
        return self.fit.parsed.all_stems | stems(self.restated)

    @property
    def _unsaid(self) -> list[str]:
        """The stems of the tool's name that the request lacks. A request need not say `query` or name the language."""
        tool, said = self.fit.tool, self._said
        for slot in (one for one in slots_of(tool.described_schema) if one.takes_a_query and takes_a_query(tool)):
            said |= _QUERYING | slot.name_stems | slot.gist_stems
        short = tuple(one for one in said if len(one) > 3)  # as `repo` is for `repository`
        unsaid = (one for one in profile_of(tool).name_stems - said if not one.startswith(short))
        return [one for one in unsaid if not synonyms.actions(one) & self._asked]

    @property
    def _asked(self) -> frozenset[str]:
        """The requested action: the request's first word if that is a read, or else the paraphrase's first word."""
        parsed = self.fit.parsed
        if is_plural(parsed.low(0)) and parsed.word(0).is_content and parsed.low(1) in PREPOSITIONS:
            return frozenset(["get"])  # `Replies to ticket 7` asks for them.
        looking = synonyms.action_at(parsed.lows, 0) & READING
        return looking or synonyms.action_at(name_words(self.restated) or [""], 0)

    @property
    def _is_general(self) -> bool:
        """Whether the tool runs any query. `search_issues` and `explain_query` serve only a request that says so."""
        profile = self.fit.profile
        verb = stems(profile.purpose.strip().partition(" ")[0]) & profile.name_stems
        is_asked = verb <= _QUERYING | self._said
        is_asked &= "write" not in profile.words or bool(self._said & _WRITING)
        return takes_a_query(self.fit.tool) and is_asked and "search" not in profile.words[:-1]

    @property
    def _is_ordered(self) -> bool:
        return self.fit.profile.changes and self.fit.is_ordered

    @property
    def _opens_with_its_name(self) -> bool:
        name = self.fit.profile.words
        return len(name) > 1 and [one.low for one in self.fit.parsed.words[:12] if one.is_content][: len(name)] == name

    @property
    def _matches_example(self) -> bool:
        shown = (stems(one.request[:2000]) for one in self.task.examples if one.tool == self.fit.tool.name)
        return any(words and words <= self.fit.parsed.all_stems for words in shown)


def restate(language: LanguageModel, request: str, tools: Sequence[Tool]) -> str:
    """Paraphrase a terse, misspelt or foreign request in the style of a tool's description."""
    text = language.complete(prompts.few_shot("restating", clip(request)), _RESTATEMENT)[0] if len(tools) > 1 else ""
    return "" if re.search(r"\bI\b", text) else text  # The model replied to the request instead.


def worth_scoring(matches: Sequence[ToolMatch]) -> list[ToolMatch]:
    """The top of the shortlist, plus the tools that take a query, since few requests share a word with those."""
    return [one for place, one in enumerate(matches) if place < _WEIGHED or takes_a_query(one.tool)]


def rank_tools(language: LanguageModel, candidates: Sequence[ToolCandidate]) -> list[tuple[ToolFit, float]]:
    """The tools with their probabilities, best first. Empty if no tool fits."""
    # Sort by name, so that a tool's position does not repeat the prior and a short menu stays cached.
    menu = sorted(sorted(candidates, key=lambda one: -one.prior)[:_MENU], key=lambda one: one.fit.tool.name)
    tools, request = [one.fit.tool for one in menu], menu[0].fit.parsed.text
    options = [f"{name}`" for name in (*prompts.names(tools), prompts.NO_TOOL)]
    *named, none = language.choose(prompts.for_tool(request, tools), prompts.TOOL_STEM, options)
    scores = {at: one.prior + 0.6 * named[at] for at, one in enumerate(menu)}
    best = max(scores, key=scores.__getitem__)
    if (odds := menu[best].odds_of_fitting(named[best] - none)) < 0:
        return []
    # A small model judges a request's likelihood for a tool better than it names the tool, but more slowly.
    if len(rivals := [at for at, chance in _chances(scores).items() if chance >= _IN_DOUBT]) > 1:
        likely = {at: language.likelihood(prompts.for_request(tools[at]), request, _REQUEST) for at in rivals}
        scores = {at: scores[at] + 0.4 * likely[at] for at in rivals}
    found = [(menu[at].fit, chance / (1 + math.exp(-odds))) for at, chance in _chances(scores).items()]
    return sorted(found, key=lambda one: -one[1])


def _form_of(text: str) -> str:
    return re.sub(r"\d+", "9", re.sub("[A-Z]+", "A", re.sub("[a-z]+", "a", text)))


def _chances(scores: dict[int, float]) -> dict[int, float]:
    weights = {at: math.exp(score - max(scores.values())) for at, score in scores.items()}
    return {at: weight / sum(weights.values()) for at, weight in weights.items()}
