"""Ranks the shortlisted tools for one order: fills each from the words, and scores how well that explains them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from epicd.domain.errors import InvalidError
from epicd.domain.models import WordEmbedder
from epicd.domain.planning import Task, ToolMatch
from epicd.domain.tools import Tool
from epicd.planner.checks.coverage import CallUsage, Coverage, clauses_of
from epicd.planner.profile import DRASTIC, ToolProfile, profile_of
from epicd.planner.shortlist import Shortlist
from epicd.planner.text import synonyms
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.values.candidates import mentions
from epicd.planner.values.filling import Filling, as_lists, fill
from epicd.planner.values.time_limits import TimeLimit

MAX_FITS = 8
DEPTH = 40
_MAX_EXTRA = 2
RELATED = 0.25  # the least search score of a tool that a request is about
_MAX_EXAMPLES = 64

Resolve = Callable[[Filling], CallUsage]  # adds values from outside the order's own words


@dataclass(frozen=True)
class ToolFit:
    parsed: ParsedText
    filling: Filling
    use: CallUsage
    accounts: Sequence[Coverage]  # one for each clause
    score: float  # the score from the shortlist

    @property
    def tool(self) -> Tool:
        return self.filling.tool

    @property
    def profile(self) -> ToolProfile:
        return profile_of(self.tool)

    @property
    def is_full(self) -> bool:
        return all(account.is_full for account in self.accounts)

    @property
    def is_ordered(self) -> bool:
        return any(account.is_ordered for account in self.accounts)

    @property
    def suits(self) -> bool:
        return self.is_full or (self.is_ordered and self.score >= RELATED)

    @property
    def undo_limits(self) -> list[TimeLimit]:
        return [one.undo_limit for one in self.accounts if one.undo_limit]

    @cached_property
    def name_overlap(self) -> float:
        """The share of the tool's name that the request contains, directly or through synonyms."""
        profile, said = self.profile, self.parsed.all_stems
        kinds = [self.parsed.words[at].kind for at in self.parsed.identifiers]
        things = synonyms.things([*said, *kinds])
        nouns = profile.name_stems & profile.subject
        overlap = sum(one in said or bool(synonyms.things([one]) & things) or profile.is_a_verb(one) for one in nouns)
        return (1 + overlap) / (1 + len(nouns))

    @cached_property
    def rank(self) -> tuple[bool, float, float]:
        # A tool that takes a time limit itself ranks above one that would need an undo.
        unused = sum(len(account.unused) for account in self.accounts) + sum(
            len(one.places) for one in self.undo_limits
        )
        return self.suits, self.name_overlap - min(unused, 8) / 2 - len(self.filling.missing) / 3, self.score


def eligible(fits: Sequence[ToolFit]) -> Sequence[ToolFit]:
    """Drop the reads if a drastic change is ordered: listing what is blocked does not carry out `block it`."""
    changes = [one for one in fits if one.profile.changes]
    is_ordered = any(one.is_ordered and one.profile.actions & DRASTIC for one in changes)
    return changes if is_ordered and all(len(one.accounts) == 1 for one in changes) else fits


class ToolRanker:
    def __init__(self, embedder: WordEmbedder, shortlist: Shortlist) -> None:
        self.embedder, self._shortlist = embedder, shortlist

    def search(self, text: str, task: Task, depth: int = DEPTH) -> list[ToolMatch]:
        return self._shortlist.search(text, task.tools, depth, task.examples)

    def rank(self, parsed: ParsedText, task: Task, resolve: Resolve | None = None) -> list[ToolFit]:
        """Rank the top of the shortlist, and a few lower tools whose action the request names. Best first."""
        matches = self.search(parsed.text, task)
        asked = {sense for at in range(len(parsed.lows[:4])) for sense in synonyms.action_at(parsed.lows, at)}
        late = [one for one in matches[MAX_FITS:] if profile_of(one.tool).actions & asked - {"get"}]
        weighed = self.fit(parsed, task, matches[:MAX_FITS] + late[:_MAX_EXTRA], resolve)
        able = {one.tool.name for one in eligible(weighed)}
        return sorted(weighed, key=lambda one: (one.tool.name in able, one.rank), reverse=True)

    def fit(
        self, parsed: ParsedText, task: Task, matches: Sequence[ToolMatch], resolve: Resolve | None
    ) -> list[ToolFit]:
        """Fill each tool from the words. A tool with an unusable schema is skipped, unless it is the best match."""
        weighed = []
        for match in matches:
            try:
                filling = fill(parsed, match.tool, self.embedder.knows)
            except InvalidError as error:
                if match.score == max(one.score for one in matches):
                    raise InvalidError(f"cannot plan with the schema of {match.tool.name}: {error}") from error
                continue
            filling = _apply_example(parsed, filling, task)
            use = resolve(filling) if resolve else CallUsage(match.tool, filling.arguments, bool(filling.missing))
            accounts = [Coverage(clause, use, task.examples) for clause in clauses_of(parsed, match.tool)]
            weighed.append(ToolFit(parsed, filling, use, accounts, match.score))
        return weighed


def _apply_example(parsed: ParsedText, filling: Filling, task: Task) -> Filling:
    """If the request has an example's wording, add the example's values that its wording does not state."""
    for example in [one for one in task.examples if one.tool == filling.tool.name][:_MAX_EXAMPLES]:
        shown = ParsedText(example.request[:2000], parsed.now)
        given = filling.given_in(example.arguments)
        unsaid = as_lists({slot: value for slot, value in given.items() if not mentions(slot, value, shown)})
        stated = {slot: values for slot, values in filling.values.items() if slot in given}
        taught = replace(filling, values=stated | unsaid, is_ambiguous=False)
        if Coverage(parsed, CallUsage(filling.tool, taught.arguments), [example]).follows_an_example:
            return taught
    return filling
