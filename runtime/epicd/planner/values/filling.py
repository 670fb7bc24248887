"""Fills a tool's slots from a request. A value goes to a slot by its kind, or by the slot's name beside it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from epicd.domain.names import wordset
from epicd.domain.tools import Tool
from epicd.domain.values import Json
from epicd.planner.profile import profile_of
from epicd.planner.text import lexicon, synonyms
from epicd.planner.text.lexicon import is_prose
from epicd.planner.text.parsed_text import MAX_MENTIONS, ParsedText
from epicd.planner.text.periods import periods
from epicd.planner.values import hints
from epicd.planner.values.candidates import SlotCandidate, candidates_for, fits, is_strict, listed_with
from epicd.planner.values.slots import Slot, SlotSet, assemble, forms, takes_a_query, values_at
from epicd.planner.values.times import open_end

MARKED = 3  # the strength of a value that its kind or its label ties to a slot; an unmarked one has 1
_PADDING = lexicon.ARTICLES | lexicon.QUOTE_MARKS | wordset("named called titled is of : = #")


@dataclass
class Filling:
    tool: Tool
    slots: SlotSet
    # Several values for a scalar slot mean one call for each. An empty list means that there is nothing to do.
    values: dict[Slot, list[Any]] = field(default_factory=dict)
    offers: dict[Slot, tuple[SlotCandidate, int]] = field(default_factory=dict)  # each with its strength
    is_ambiguous: bool = False  # another assignment of the same words is as good

    @property
    def missing(self) -> list[Slot]:
        return [slot for slot in self.slots if slot.needed and slot not in self.values]

    @property
    def arguments(self) -> Json:
        """The arguments of the first call."""
        return self.arguments_with({})

    def arguments_with(self, targets: dict[Slot, Any]) -> Json:
        given = {slot: values if slot.kind == "list" else values[0] for slot, values in self.values.items() if values}
        given |= targets
        arguments = assemble((slot.path, given[slot]) for slot in self.slots if given.get(slot) is not None)
        # A required object whose members are all optional must still be present.
        required = self.tool.schema.get("required", ())
        holders = {slot.path[0] for slot in self.slots if len(slot.path) > 1}.intersection(required)
        return {name: {} for name in sorted(holders)} | arguments

    def given_in(self, arguments: Json) -> dict[Slot, Any]:
        return {slot: value for slot in self.slots for value in values_at(arguments, slot.path)}


def as_lists(given: dict[Slot, Any]) -> dict[Slot, list[Any]]:
    return {slot: value if slot.kind == "list" else [value] for slot, value in given.items()}


def fill(parsed: ParsedText, tool: Tool, is_a_word: Callable[[str], bool]) -> Filling:
    """Fill the alternative of the schema that the request fits best. Raises InvalidError."""
    fillings = [_Filler(parsed, Filling(tool, form), is_a_word).fill() for form in forms(tool.described_schema)]
    return min(fillings, key=lambda one: (len(one.missing), -sum(strength for _, strength in one.offers.values())))


class _Filler:
    def __init__(self, parsed: ParsedText, filling: Filling, is_a_word: Callable[[str], bool]) -> None:
        self._parsed, self._filling, self._is_a_word = parsed, filling, is_a_word
        self._profile = profile_of(filling.tool)

    def fill(self) -> Filling:
        """Assign the strongest pair of slot and candidate first. No word is used twice."""
        filling, names = self._filling, list(self._names())
        offers = {slot: [*candidates_for(slot, self._parsed), *self._unmarked(slot, names)] for slot in filling.slots}
        pairs = [(self._strength(slot, offer), slot, offer) for slot, found in offers.items() for offer in found]
        pairs = sorted((pair for pair in pairs if pair[0] > 0), key=lambda pair: (-pair[0], not pair[1].needed))
        while pairs:
            strength, slot, offer = pairs[0]
            tied = [(other, one) for firm, other, one in pairs if firm == strength]
            takes_several = not is_prose(slot.label) and (slot.needed or slot.kind == "list")
            run = listed_with(offer, offers[slot], self._parsed) if takes_several else [offer]
            # `Add 17 and 25` gives two parameters, and not one twice.
            wanted = {one.first for other, one in tied if other is not slot and other.needed}
            run = [offer] if slot.kind == "number" and wanted >= {one.first for one in run} else run
            filling.values[slot] = values = list(dict.fromkeys(one.value for one in run))
            filling.offers[slot] = offer, strength
            for other, rival in tied:
                is_contested = other.needed == slot.needed and rival.first == offer.first
                filling.is_ambiguous |= rival.value not in values if other is slot else is_contested
            pairs = [one for one in pairs if one[1] is not slot]
            pairs = [one for one in pairs if one[2].last < run[0].first or one[2].first > run[-1].last]
        for slot in filling.missing:
            is_a_setting = slot.default is not None and not slot.expects and not slot.takes_a_query
            if len(slot.options) == 1 or is_a_setting or slot.default == "now":
                filling.values[slot] = [slot.options[0] if slot.default is None else slot.default]
            elif not self._profile.changes and (end := open_end(slot, self._parsed)):
                filling.values[slot] = [end]
        return filling

    def _strength(self, slot: Slot, offer: SlotCandidate) -> int:
        """How firmly the candidate belongs to the slot. An optional slot needs a matching kind or a label."""
        parsed, item, word = self._parsed, slot.scalar, self._parsed.words[offer.first]
        cuts_a_quote = offer.first in parsed.quoted
        cuts_a_quote &= all((one.first, one.last) != (offer.first, offer.last) for one in parsed.quotes)
        names_the_tool = offer.form in ("choice", "flag") and parsed.stems[offer.first] in self._profile.name_stems
        is_of_its_kind = offer.form == "identifier" and (fits(item, word.kind) or offer.value != word.text)
        is_of_another_kind = offer.form == "identifier" and item.expects and not is_of_its_kind and word.kind != "code"
        is_labelled = self._is_labelled(slot, offer)
        if cuts_a_quote or (names_the_tool and not slot.needed) or (is_of_another_kind and not is_labelled):
            return 0
        if offer.form in ("number", "words") and self._is_in_a_period(offer) and "duration" not in item.expects:
            return 0
        is_introduced = offer.form == "quote" or parsed.low(offer.first - 1) in lexicon.TEXT_CUES
        is_its_text = is_prose(slot.label) and slot.needed and is_introduced
        is_typed = is_of_its_kind or offer.form not in ("identifier", "quote", "number", "words")
        marks = is_typed + is_labelled + is_its_text
        is_a_count = offer.form == "number" and slot.is_a_limit and parsed.word(offer.last + 1).is_content
        role = slot.agreement(parsed.low(self._before(offer)))
        is_ordinary = offer.form == "words" and offer.value.islower() and self._is_a_word(word.low)
        is_likely = (offer.form == "number") == (item.kind == "number") and not is_ordinary
        if marks or is_a_count:
            return MARKED * marks + 2 * (is_a_count + role) + is_likely + (offer.form == "moment" and slot.role > 0)
        is_for_the_query = "_" in word.text and takes_a_query(self._filling.tool)  # the name of a column or a metric
        return 0 if is_for_the_query else slot.needed * (1 + is_likely + role)

    def _is_in_a_period(self, offer: SlotCandidate) -> bool:
        """In `block it for 30 minutes`, 30 is no priority."""
        found = periods(self._parsed) if self._profile.is_known_to_change else ()
        return any(not one.is_bare and one.first <= offer.first and offer.last <= one.last for one in found)

    def _is_labelled(self, slot: Slot, offer: SlotCandidate) -> bool:
        stems, before = self._parsed.stems, self._before(offer)
        beside = {*stems[before : before + 1], *stems[offer.last + 1 : offer.last + 2]}
        shared = synonyms.things(beside) & synonyms.things(slot.name_stems) - {"limit"}
        side = {"value": offer.first - 1, "key": offer.last + 1, "field": offer.last + 1}.get(slot.label, -1)
        is_called = any(map(slot.is_called, beside)) or slot.is_abbreviated_as(self._parsed.low(before))
        return bool(shared) or is_called or self._parsed.low(side) == "="

    def _before(self, offer: SlotCandidate) -> int:
        places = range(offer.first - 1, max(offer.first - 5, -1), -1)
        return next((at for at in places if self._parsed.lows[at] not in _PADDING), -1)

    def _unmarked(self, slot: Slot, names: list[SlotCandidate]) -> list[SlotCandidate]:
        """Candidates of plain words: a name, or for a prose slot, all the words after a cue."""
        item, parsed = slot.scalar, self._parsed
        is_converted = item.expects & {"zone", *hints.MOMENTS}
        if item.kind != "text" or is_strict(item) or item.takes_a_query or is_converted:
            return []
        endings = (["."],) if self._profile.changes else (["."], ["?"])  # A message may well be a question.
        last = len(parsed.words) - 1 - (parsed.lows[-1:] in endings)
        cues = (at for at in range(last) if parsed.lows[at] in lexicon.TEXT_CUES and at not in parsed.quoted)
        if is_prose(slot.label) and (cue := next(cues, None)) is not None and cue + 2 not in parsed.quoted:
            says_something = any(word.is_content for word in parsed.words[cue + 1 :])
            names = [SlotCandidate(parsed.between(cue + 1, last), cue + 1, last, "words")] * says_something
        return [one for one in names if item.accepts(one.value)]

    def _names(self) -> Iterator[SlotCandidate]:
        """Runs of words that are unrelated to the tool. Ordinary words after an article describe, and do not name."""
        parsed = self._parsed
        for is_a_name, run in groupby(range(min(len(parsed.words), 2 * MAX_MENTIONS)), self._could_be_a_name):
            places = list(run)
            places = [at for at in places if "-" in parsed.lows[at]][:1] or places  # `billing-api` is a whole name.
            is_ordinary = all(parsed.words[at].text.islower() and self._is_a_word(parsed.lows[at]) for at in places)
            if is_a_name and not (is_ordinary and parsed.low(places[0] - 1) in lexicon.DESCRIBING):
                yield SlotCandidate(parsed.between(places[0], places[-1]), places[0], places[-1], "words")

    def _could_be_a_name(self, at: int) -> bool:
        parsed, word = self._parsed, self._parsed.words[at]
        if word.kind != "word" or not word.is_content or at in parsed.dated or word.low in lexicon.SELECTORS:
            return False
        if word.low.startswith("-"):  # an option, as on a command line
            return False
        if parsed.low(at - 1) in ("named", "called"):
            return True
        own = parsed.stems[at]
        is_a_label = any(slot.is_called(own) or slot.is_abbreviated_as(word.low) for slot in self._filling.slots)
        is_known = is_a_label or own in self._profile.subject or bool(synonyms.things([own]))
        is_an_amount = any(one.first <= at <= one.last for one in parsed.quantities)
        is_a_verb = word.low in lexicon.VERBS or word.low == self._profile.words[0]
        return not (is_known or is_an_amount or is_a_verb or synonyms.action_at(parsed.lows, at))
