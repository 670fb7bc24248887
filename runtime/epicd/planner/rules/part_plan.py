"""The rules' plan for one part of a request, including the reads that the part needs but does not name."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from epicd.domain.names import wordset
from epicd.domain.planning import Task
from epicd.domain.tools import Tool
from epicd.planner.profile import profile_of
from epicd.planner.rules.narrowing import acts_on_rows
from epicd.planner.rules.tool_ranking import MAX_FITS, RELATED, ToolFit, ToolRanker
from epicd.planner.rules.value_resolver import ValueResolver
from epicd.planner.text import lexicon
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.text.ranks import picks_plainly, ranks
from epicd.planner.text.words import name_words
from epicd.planner.values.time_limits import without_limit

_LOOKING = lexicon.READING_VERBS | wordset("open cat print expand details detail more")


class PartPlan:
    def __init__(self, parsed: ParsedText, resolver: ValueResolver, task: Task, ranker: ToolRanker) -> None:
        self.parsed, self.resolver, self._task, self._ranker = parsed, resolver, task, ranker
        self.ranked: Sequence[ToolFit] = ranker.rank(parsed, task, resolver.resolve)

    @property
    def best(self) -> ToolFit:
        """The best tool. An order that opens with a change's verb and picks rows always means that change."""
        actor = self.actor
        return actor if actor and actor.accounts[0].is_ordered and self.resolver.selects else self.ranked[0]

    @cached_property
    def actor(self) -> ToolFit | None:
        """The change that the part orders."""
        return next((one for one in self.ranked if one.profile.changes and one.is_ordered), None)

    @cached_property
    def only_read(self) -> ToolFit | None:
        """The one read that can be made, if there is just one."""
        reads = [one for one in self.ranked if not (one.profile.changes or one.filling.missing)]
        return reads[0] if len(reads) == 1 else None

    def look_up(self, actor: ToolFit) -> ToolFit | None:
        """The read that finds a change's target. `Block the worst address` names no such call, but needs one."""
        if not (self._describes_its_target(actor) and (readers := self._readers(actor))):
            return None
        task, subject = replace(self._task, tools=readers), " ".join(actor.profile.words[1:])
        order = without_limit(self.parsed, actor.tool, actor.filling.arguments)
        wanted = ParsedText("find" + order.text[order.word(0).end :], task.now)
        found = self._ranker.fit(wanted, task, self._ranker.search(f"{wanted.text} {subject}", task), None)
        able = [one for one in found if not one.filling.missing and (one.suits or len(readers) == 1)]
        # Prefer a read that takes no plain words as a value: it gives all the rows, and the query chooses.
        return min(able, key=_takes_plain_words, default=None)

    @cached_property
    def follow_up(self) -> ToolFit | None:
        """The read of one row of the last result, for `open it` or `show the second one`."""
        results = [one for one in self.resolver.results if not one.lacks_rank(self.parsed)]
        if not (results and _only_points(self.parsed)):
            return None
        last = results[0].origin.call
        subject = "the contents of a text file" if "path" in last.arguments else " ".join(name_words(last.tool))
        matches = self._ranker.search(f"get or read {subject}", self._task)
        matches = [one for one in matches if not (profile_of(one.tool).changes or profile_of(one.tool).is_deprecated)]
        matches = [one for one in matches if one.tool.name != last.tool or not self.resolver.selects]
        found = self._ranker.fit(self.parsed, self._task, matches[:MAX_FITS], self.resolver.resolve)
        return next((one for one in found if _takes_one_row(one)), None)

    def _describes_its_target(self, actor: ToolFit) -> bool:
        missing = actor.filling.missing
        are_names = all(one.scalar.kind in ("text", "number") and not lexicon.is_prose(one.label) for one in missing)
        if not (missing and are_names and actor.profile.changes) or any(one.takes_a_query for one in missing):
            return False  # A query selects its own rows.
        # `Kill the backup process` names its target, but not by the id that the tool takes.
        is_misnamed = not actor.is_full and all(one.label.rpartition(" ")[2] in ("id", "pid") for one in missing)
        return picks_plainly(self.parsed) or ((self.resolver.selects or is_misnamed) and acts_on_rows(actor.tool))

    def _readers(self, actor: ToolFit) -> list[Tool]:
        unknown = (one for one in self.ranked if one.profile.may_only_read and one.tool.name != actor.tool.name)
        related = [one.tool for one in unknown if one.score >= RELATED or len(self.ranked) == 2]
        return [one.tool for one in self.ranked if not one.profile.changes] or related


def _only_points(parsed: ParsedText) -> bool:
    ranked = {at for one in ranks(parsed) for at in one.places}
    rest = {word.low for at, word in enumerate(parsed.words) if word.is_content and at not in ranked}
    return rest <= _LOOKING and bool(ranked or {"it", "that", "this"} & {*parsed.lows}) and "how" not in parsed.lows


def _takes_plain_words(reader: ToolFit) -> bool:
    return any(offer.form == "words" for offer, _ in reader.filling.offers.values())


def _takes_one_row(reader: ToolFit) -> bool:
    return not reader.filling.missing and any(one.needed and one.kind != "list" for one in reader.filling.values)
