"""Priors for a model that writes one tool's arguments, taken from the values that the rules found."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, takewhile
from typing import Any

from epicd.domain.values import Json
from epicd.planner.model.review import ArgumentReview
from epicd.planner.schema import alternatives
from epicd.planner.text.lexicon import PREPOSITIONS, READING_VERBS
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.text.words import parts_of, stems
from epicd.planner.values.candidates import SlotCandidate, candidates_for, mentions
from epicd.planner.values.compounds import Compound, divide
from epicd.planner.values.filling import MARKED, Filling
from epicd.planner.values.slots import Path, Slot, leaves, takes_a_query, values_at

# The weight of a value that comes from a result, example or URL; that the request marks; that the request only
# contains.
BORROWED, FIRM, _LOOSE = 5.0, 1.0, 0.25
# The log-odds of an optional parameter that the rules filled; that the request hints at; that is merely possible.
GIVEN, _HINTED, _POSSIBLE = 3.0, 2.0, 0.5
_MAX_RIVALS = 6
_CUES = PREPOSITIONS | {"the", "last", "past", "right", "as", "of"}


@dataclass(frozen=True)
class ArgumentPriors:
    filling: Filling
    review: ArgumentReview
    restated: str  # the model's paraphrase of the request, which spells out abbreviations
    earlier: Json | None = None  # the previous call's arguments, for a further call or a retry

    def literal_query(self, slot: Slot) -> str | None:
        offers = (offer for own, (offer, _) in self.filling.offers.items() if own.path == slot.path)
        return next((str(one.value) for one in offers if one.form == "query" and self.earlier is None), None)

    def values(self, slot: Slot, written: Json) -> list[tuple[Any, float]]:
        """Each value that the rules can read for the slot, with its weight. The likeliest comes first."""
        found = [*self._parts(slot), *self._filled(slot, written), *self._methods(slot)]
        found += [(value, _LOOSE) for value in self._others(slot, written)]
        return [(value, weight) for value, weight in found if not self.is_shared(slot, value, written)][:_MAX_RIVALS]

    def is_shared(self, slot: Slot, value: Any, written: Json) -> bool:
        """Whether the value takes more than its share of a word such as `org/repo`."""
        parts = parts_of(value) if isinstance(value, str) and " " not in value else []
        if self._compound.values:
            return self._compound.overlaps(slot, value)
        if len(parts) < 2 or slot.expects & {"url", "path"} or slot.is_an_id_or_path:
            return "://" in str(value) and slot.is_in_urls
        return any(one in parts for _, one in leaves({}, written)) or ("://" in value and slot.is_in_urls)

    def odds_of(self, path: Path, written: Json) -> float | None:
        """The log-odds to add to the model's for an optional parameter. None if no unused word could give its value."""
        if self.earlier is not None:
            return _HINTED * bool(values_at(self.earlier, path))
        parsed, spare, slots = self.review.parsed, self.review.unused_words(written), self._slots(path)
        if any([*self._parts(slot), *self._filled(slot, written)] for slot in slots):
            return GIVEN
        has_a_subject = not written and any(parsed.lows[at] not in READING_VERBS for at in spare)
        if has_a_subject and path[-1] in ("query", "q", "search", "keyword"):
            return GIVEN
        said = {parsed.stems[at] for at in spare} | (stems(self.restated) - parsed.all_stems if spare else set())
        has_a_number = any(one.first in spare for one in parsed.quantities)
        if any(slot.name_stems & said or (has_a_number and slot.kind == "number") for slot in slots):
            return _HINTED
        return _POSSIBLE if spare and not takes_a_query(self.filling.tool) else None

    def is_sole_query(self, path: Path) -> bool:
        """Whether this is the tool's only parameter and takes a query. If so it is required, despite the schema."""
        return [slot.path for slot in self.filling.slots] == [path] and takes_a_query(self.filling.tool)

    def left_for_a_query(self, written: Json) -> str:
        """The request without the values of other parameters and their labels, which a query would repeat."""
        parsed, text = self.review.parsed, self.review.parsed.text
        names = (one for one in leaves(self.filling.tool.described_schema, written) if one[0].kind == "text")
        found = [(slot, one) for slot, (one, firm) in self.filling.offers.items() if _is_no_condition(slot, one, firm)]
        found += [(slot, one) for slot, value in names for one in mentions(slot, value, parsed)[:1]]
        places = {at for _, one in found for at in one.places}
        for slot, one in found:
            before = parsed.low(one.first - 1)
            is_labelled = any(map(slot.is_called, stems(before))) or slot.is_abbreviated_as(before)
            first = one.first - is_labelled
            places.update([first, *takewhile(lambda at: parsed.low(at) in _CUES, range(first - 1, -1, -1))])
        for word in (parsed.words[at] for at in sorted(places, reverse=True)):
            text = text[: word.start].rstrip() + text[word.end :]
        return text.strip(" ,:") or parsed.text

    def alternative(self, schema: Json) -> Json:
        """The schema's alternative set of parameters that the rules could fill."""
        return max(alternatives(schema), key=lambda one: set(one.get("required", ())) <= self.filling.arguments.keys())

    def words_to_show(self, path: Path) -> int:
        """How many words of a parameter's description are worth the model's time."""
        slots, said = self._slots(path), self._said
        if any(slot.kind == "literal" for slot in slots if slot.needed):
            return 60
        if any(slot.needed or slot in self.filling.values or slot.name_stems & said for slot in slots):
            return 40
        return 16 if len(self.filling.slots) <= 6 else 0

    @property
    def _said(self) -> frozenset[str]:
        return self.review.parsed.all_stems | stems(self.restated)

    def _filled(self, slot: Slot, written: Json) -> Iterator[tuple[Any, float]]:
        for own, values in self.filling.values.items() if self.earlier is None else ():
            if own.path == slot.path and values:
                value = values if own.kind == "list" else values[0]
                offer, strength = self.filling.offers.get(own, (None, 0))
                if offer is None:
                    yield value, _LOOSE if value == slot.default else BORROWED
                elif offer.form == "quote" or offer.first in self.review.unused_words(written):
                    yield value, FIRM if strength >= MARKED and not self.filling.is_ambiguous else _LOOSE

    @cached_property
    def _compound(self) -> Compound:
        return divide(self.review.parsed, self.filling, [value for _, value in leaves({}, self.earlier or {})])

    def _parts(self, slot: Slot) -> list[tuple[Any, float]]:
        return [(value, BORROWED) for own, value in self._compound.values.items() if own.path == slot.path]

    def _methods(self, slot: Slot) -> Iterator[tuple[Any, float]]:
        """The options of a required parameter that share the most words with the request."""
        said = self._said - stems("get list")
        counts = {one: len(stems(one) & said) for one in slot.options if slot.needed and isinstance(one, str)}
        most = max(counts.values(), default=0)
        return islice(((one, FIRM) for one, count in counts.items() if count == most > 0), 3)

    def _others(self, slot: Slot, written: Json) -> Iterator[Any]:
        """Converted values, which a small model gets wrong, and parts of a word that the model would copy whole."""
        parsed, taken = self.review.parsed, [value for _, value in leaves({}, written)]
        if slot.kind in ("text", "number"):
            converted = (one.value for one in candidates_for(slot, parsed) if one.form in ("amount", "moment", "zone"))
            yield from islice(converted, 2)
        if slot.required and slot.label == "name":  # `printer lobby`, where `printer` is the value of a `kind`
            kinds = {str(one).lower() for one in taken}
            yield from (parsed.words[at].text for at in self.review.unused_words({}) if parsed.low(at - 1) in kinds)
        for word in (parsed.words[at].text for at in parsed.identifiers[:2] if slot.required and not self._parts(slot)):
            parts = [slot.converted(part) for part in parts_of(word) if part != word]
            if slot.kind == "number" or (slot.kind == "text" and self.is_shared(slot, word, written)):
                yield from (part for part in parts if part not in taken and slot.accepts(part))

    def _slots(self, path: Path) -> list[Slot]:
        return [slot for slot in self.filling.slots if slot.path[: len(path)] == path]


def likely_arguments(parsed: ParsedText, filling: Filling) -> Json:
    """The rules' arguments, with a compound word divided, and without the ordinary words that only fill a gap."""
    compound = divide(parsed, filling)
    dropped = {
        slot: None
        for slot, (offer, strength) in filling.offers.items()
        if offer.value == compound.word or strength < (MARKED if offer.form == "words" and slot.is_an_id else 2)
    }
    return filling.arguments_with(dropped | compound.values)


def _is_no_condition(slot: Slot, offer: SlotCandidate, strength: int) -> bool:
    """Whether the value is for its own slot alone. A number, as in `top 5`, may be for the query too."""
    is_a_name = offer.form == "identifier" and strength >= MARKED and not slot.expects
    return is_a_name or offer.form == "moment" or (offer.form == "choice" and slot.needed)
