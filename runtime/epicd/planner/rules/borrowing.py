"""Fills a slot from outside its own part of the request: an earlier call, its result, the other parts or a brief."""

from collections.abc import Callable, Sequence
from typing import Any

from epicd.domain.calls import Call, CallState, Source
from epicd.domain.planning import Task
from epicd.domain.values import shorten
from epicd.planner.checks.accounting import Use
from epicd.planner.checks.doubts import about
from epicd.planner.profile import profile_of
from epicd.planner.rules import evidence
from epicd.planner.rules.briefs import Claim, best_recalled, claims_of, default_for, described_in, is_brief
from epicd.planner.text import lexicon
from epicd.planner.text.lexicon import is_prose
from epicd.planner.text.reading import Reading
from epicd.planner.text.words import kind_of, refang, stems
from epicd.planner.values.filling import Filling
from epicd.planner.values.offers import fits
from epicd.planner.values.slots import Slot

MAX_TARGETS = 1000
_QUOTED_RESULT = 2000  # characters of a result that may become a message
_SEARCHED_CALLS = 16


class Lender:
    def __init__(self, part: Reading, whole: Reading, earlier_text: str, task: Task, calls: Sequence[Call]) -> None:
        self._part, self._whole, self._earlier_text = part, whole, earlier_text
        self._tools = {tool.name: tool for tool in task.tools} if calls else {}
        usable = [call for call in reversed(calls) if call.state == CallState.SUCCEEDED and not is_brief(call)]
        self._calls, self._claims = usable[:_SEARCHED_CALLS], claims_of(calls)
        self.selects = bool(lexicon.SELECTORS.intersection(part.lows) or evidence.compared(" ".join(part.lows)))
        self._refers = self.selects or not lexicon.REFERENCES.isdisjoint(part.lows)
        self.lent: dict[str, Source] = {}  # the values that briefs gave, as text

    def supply(self, filling: Filling) -> Use:
        context, borrows = frozenset[str](), False
        for slot, (offer, _) in list(filling.offers.items()):  # `the pentest scanner` is no name if a brief explains it
            is_described = offer.form == "words" and self._part.word(offer.first - 1).low in lexicon.DESCRIBING
            if is_described and not is_prose(slot.label) and described_in(self._part, slot, self._claims):
                del filling.offers[slot], filling.values[slot]
        for slot in (slot for slot in filling.slots if slot not in filling.values):
            item = slot.item if slot.kind == "list" else slot
            claim = described_in(self._part, slot, self._claims) if not self.selects else None
            values = None if claim and claim.is_told else self._values(slot, item)
            if values is None and (claim := claim or self._default(slot, filling)):
                values = [item.converted(value) for value in claim.statement.values]
                self.lent |= dict.fromkeys(claim.statement.values, claim.source)
                context |= stems(claim.statement.text)
            elif values is not None:
                borrows = True
                context = context.union(*(about(call, self._tools.get(call.tool)) for call in self._calls[:1]))
            if values is not None:
                filling.values[slot] = values
        borrows |= bool(filling.missing)
        # A read that has no parameter left to narrow it gives all the rows, among which the answer picks.
        gives_all = not profile_of(filling.tool).changes and len(filling.values) == len(filling.slots)
        return Use(filling.tool, filling.arguments, borrows, self.selects and (borrows or gives_all), context)

    def _default(self, slot: Slot, filling: Filling) -> Claim | None:
        """`Block it` and `in the other queue` mean something in particular, even if it is not known what."""
        is_pointed_at = bool(slot.name_stems & self._part.all_stems) or (self._refers and bool(slot.expects))
        return None if is_pointed_at else default_for(slot, filling.tool, self._claims)

    def _values(self, slot: Slot, item: Slot) -> list[Any] | None:
        if item.kind not in ("text", "number") or item.takes_a_query:
            return None
        if not slot.needed:
            is_a_name = self._refers and not self.selects and item.kind == "text" and not is_prose(slot.label)
            return self._from_arguments(item) if is_a_name else None
        # What the person named comes before what a tool said, unless the words pick from a result.
        order: list[Callable[[Slot], list[Any] | None]] = [self._from_arguments, self._from_request]
        order.insert(0 if self.selects or "its" in self._part.lows else 2, lambda _: self._from_results(slot, item))
        return next((values for source in (*order, self._running_text) if (values := source(item)) is not None), None)

    def _from_arguments(self, slot: Slot) -> list[Any] | None:
        for call in self._calls:
            for name, value in call.arguments.items():
                kind = kind_of(value) if isinstance(value, str) and " " not in value else ""
                akin = name == slot.name or (kind in slot.expects and kind in evidence.STRUCTURED)
                if akin and slot.accepts(value) and not (slot.kind == "number" and "result" in self._part.all_stems):
                    fellows = [one for one in reversed(self._calls) if (one.step, one.tool) == (call.step, call.tool)]
                    return list(dict.fromkeys(other.arguments.get(name, value) for other in fellows))
        return None

    def _from_request(self, slot: Slot) -> list[Any] | None:
        anything = self._refers and slot.label.endswith(("query", "term", "keyword", "indicator", "target"))
        words = (self._whole.words[at] for at in self._whole.identifiers)
        found = {
            refang(one.text) for one in words if (anything or fits(slot, one.kind)) and one.text not in self._part.text
        }
        return list(found) if len(found) == 1 else None

    def _from_results(self, slot: Slot, item: Slot) -> list[Any] | None:
        for call in self._calls:
            found = evidence.findings((call.result or "") if self.selects else best_recalled(call))
            if column := evidence.suited(item, found, self._part):
                # In "find the worst address and block it", the words that pick come before the part that uses them.
                words = Reading(f"{self._earlier_text} {self._part.text}", self._part.now)
                own = self.selects and {"them", "those", "these"}.isdisjoint(self._part.lows)
                picked = evidence.selected(column, self._part if own else words, several=slot.kind == "list")
                values = (item.converted(finding.value) for finding in picked[:MAX_TARGETS])
                return [value for value in values if item.accepts(value)]
            if (
                call.result is not None
                and call.result.strip() in ("", "[]", "{}")
                and self._refers
                and not is_prose(slot.label)
            ):
                return []
        return None

    def _running_text(self, slot: Slot) -> list[Any] | None:
        """`Open a ticket about it` takes the request's earlier words; `send the result` takes the result."""
        if not is_prose(slot.label) or not self._earlier_text or slot.kind != "text":
            return None
        is_a_heading = slot.label.endswith(("title", "subject", "summary"))
        result = next((call.result.strip() for call in self._calls if call.result), None)
        text = shorten(result, _QUOTED_RESULT) if result and self._refers and not is_a_heading else self._earlier_text
        return [text] if slot.accepts(text) else None
