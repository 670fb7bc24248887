"""Fills a slot from outside its part of the request: earlier calls and results, other parts, or retrieved context."""

from collections.abc import Callable, Sequence
from typing import Any

from epicd.domain.calls import Call, Source
from epicd.domain.planning import Task
from epicd.domain.tools import Tool
from epicd.domain.values import shorten
from epicd.planner.checks.coverage import CallUsage
from epicd.planner.checks.doubts import result_stems
from epicd.planner.profile import profile_of
from epicd.planner.queries.results import ANSWERED, ResultTables, results_in
from epicd.planner.queries.targets import RowPick, first_value, has_several
from epicd.planner.rules.narrowing import acts_on_rows, names_an_owner, only_narrows
from epicd.planner.rules.retrieved import RetrievedFact, default_for, described_in, facts_in
from epicd.planner.text import lexicon
from epicd.planner.text.clauses import clauses
from epicd.planner.text.lexicon import is_prose
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.text.ranks import picks, picks_plainly
from epicd.planner.text.words import STRUCTURED, kind_of, refang, stems
from epicd.planner.values.candidates import fits
from epicd.planner.values.filling import Filling
from epicd.planner.values.slots import Slot

_QUOTED_RESULT = 2000  # characters of a result that may become a message


class ValueResolver:
    def __init__(self, part: ParsedText, whole: ParsedText, earlier: str, task: Task, calls: Sequence[Call]) -> None:
        self._part, self._whole, self._earlier_text, self._task = part, whole, earlier, task
        self.results, self._facts = results_in(task, calls, part), facts_in(calls)
        self._calls, self._said = [one.call for one in self.results], stems(f"{earlier} {part.text}")
        self.selects, self._picks_plainly = picks(part), picks_plainly(part)
        self._refers = self._picks_plainly or not lexicon.REFERENCES.isdisjoint(part.lows)
        self.lent: dict[str, Source] = {}  # the values taken from retrieved context, as text
        # By tool name. A picked slot holds its column's first value only until a query has chosen the rows.
        self.picks: dict[str, RowPick] = {}

    def resolve(self, filling: Filling) -> CallUsage:
        context, borrows = frozenset[str](), False
        self.picks.pop(filling.tool.name, None)
        for slot in [one for one in filling.offers if self._only_describes(one, filling)]:
            del filling.offers[slot], filling.values[slot]
        for slot in (slot for slot in filling.slots if slot not in filling.values):
            item = slot.scalar
            fact = described_in(self._part, slot, self._facts) if not self._picks_plainly else None
            values = None if fact and fact.is_authoritative else self._values(slot, item, filling.tool)
            if values is None and (fact := fact or self._default(slot, filling)):
                values = [item.converted(value) for value in fact.definition.values]
                self.lent |= dict.fromkeys(fact.definition.values, fact.source)
                context |= stems(fact.definition.text)
            elif values is not None:
                borrows = True
                context = context.union(*(result_stems(call, self._task) for call in self._calls[:1]))
            if values is not None:
                filling.values[slot] = values
        borrows |= bool(filling.missing)
        # A read with no parameter left to narrow it gives all the rows, and the answer picks among them.
        gives_all = not profile_of(filling.tool).changes and len(filling.values) == len(filling.slots)
        picks_rows = (self.selects and borrows) or (self._picks_plainly and gives_all)
        return CallUsage(filling.tool, filling.arguments, borrows, picks_rows, context)

    def _only_describes(self, slot: Slot, filling: Filling) -> bool:
        """True for `the pentest scanner` if a fact defines it, and for `node-1` in `every pod on node-1`."""
        part, (offer, _) = self._part, filling.offers[slot]
        if is_prose(slot.label):
            return False
        is_described = offer.form == "words" and part.low(offer.first - 1) in lexicon.DESCRIBING
        if is_described and described_in(part, slot, self._facts):
            return True
        narrows = names_an_owner(part, slot, filling) or (self.selects and only_narrows(part, slot, filling))
        return narrows and acts_on_rows(filling.tool)

    def _default(self, slot: Slot, filling: Filling) -> RetrievedFact | None:
        """No default applies to `block it` or `in the other queue`, which mean something specific."""
        is_pointed_at = bool(slot.name_stems & self._part.all_stems) or (self._refers and bool(slot.expects))
        return None if is_pointed_at else default_for(slot, filling.tool, self._facts)

    def _values(self, slot: Slot, item: Slot, tool: Tool) -> list[Any] | None:
        if item.kind not in ("text", "number") or item.takes_a_query:
            return None
        if not slot.needed:
            is_a_name = self._refers and not self._picks_plainly and item.kind == "text" and not is_prose(slot.label)
            return self._from_arguments(item) if is_a_name else None
        # A value that the person named beats a tool's, unless the words pick from a result or from a search.
        searched = self._from_arguments(item) or [""]
        several = (has_several(one, slot, self._said, tool) for one in self.results[:1])
        is_a_search = str(searched[0]).isalpha() and any(several)
        order: list[Callable[[Slot], list[Any] | None]] = [self._from_arguments, self._from_request]
        is_answered = [one.tool for one in self._calls[:1]] == [ANSWERED]
        is_picked = self._picks_plainly or (self.selects and acts_on_rows(tool))
        is_picked |= is_a_search or is_answered or "its" in self._part.lows
        order.insert(0 if is_picked else 2, lambda _: self._from_results(slot, tool))
        return next((values for source in (*order, self._prose_value) if (values := source(item)) is not None), None)

    def _from_arguments(self, slot: Slot) -> list[Any] | None:
        for call in self._calls:
            for name, value in call.arguments.items():
                kind = kind_of(value) if isinstance(value, str) and " " not in value else ""
                akin = name == slot.name or (kind in slot.expects and kind in STRUCTURED)
                if akin and slot.accepts(value) and not (slot.kind == "number" and "result" in self._part.all_stems):
                    key = call.run, call.place, call.tool
                    fellows = [one for one in reversed(self._calls) if (one.run, one.place, one.tool) == key]
                    return list(dict.fromkeys(other.arguments.get(name, value) for other in fellows))
        return None

    def _from_request(self, slot: Slot) -> list[Any] | None:
        anything = self._refers and slot.label.endswith(("query", "term", "keyword", "indicator", "target"))
        bans = [one for one in clauses(self._whole) if one.mood == "ban"]  # An exception names no target.
        places = (at for at in self._whole.identifiers if not any(one.first <= at <= one.last for one in bans))
        words = (self._whole.words[at] for at in places)
        words = (one for one in words if anything or fits(slot, one.kind))
        # In `find the worst address, block it and unblock 192.0.2.1`, the pronoun points back, at the result.
        if self._refers and self.results and (start := self._whole.text.rfind(self._part.text)) > 0:
            words = (one for one in words if one.start < start)
        found = {refang(one.text) for one in words if one.text not in self._part.text}
        return list(found) if len(found) == 1 and not self._picks_plainly else None

    def _from_results(self, slot: Slot, tool: Tool) -> list[Any] | None:
        earlier = self.picks.get(tool.name)
        for result in [earlier.result] if earlier else self.results:
            if result.is_empty and (self._refers or self.selects) and not is_prose(slot.label):
                return []
            if self._is_beyond(result) or (values := first_value(result, slot, self._said, tool)) is None:
                continue
            if earlier or self.selects or has_several(result, slot, self._said, tool):
                self.picks[tool.name] = RowPick(result, [*(earlier.slots if earlier else ()), slot])
            return values
        return None

    def _is_beyond(self, result: ResultTables) -> bool:
        """Whether a rank such as `the third one` is past this result's rows, and an earlier result may have it."""
        return result is not self.results[-1] and result.lacks_rank(self._part)

    def _prose_value(self, slot: Slot) -> list[Any] | None:
        """Text for a prose slot: earlier words for `open a ticket about it`, and the result for `send the result`."""
        if not is_prose(slot.label) or not self._earlier_text or slot.kind != "text":
            return None
        is_a_heading = slot.label.endswith(("title", "subject", "summary"))
        result = next((call.result.strip() for call in self._calls if call.result), None)
        text = shorten(result, _QUOTED_RESULT) if result and self._refers and not is_a_heading else self._earlier_text
        return [text] if slot.accepts(text) else None
