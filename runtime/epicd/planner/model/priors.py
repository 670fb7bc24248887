"""Priors for a model that writes one tool's arguments, taken from the values that the rules found."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

from epicd.domain.values import Json
from epicd.planner.model.review import ArgumentReview
from epicd.planner.schema import alternatives
from epicd.planner.text.lexicon import PREPOSITIONS, READING_VERBS, is_prose
from epicd.planner.text.words import parts_of, stems
from epicd.planner.values.candidates import candidates_for, mentions
from epicd.planner.values.filling import MARKED, Filling
from epicd.planner.values.slots import Path, Slot, leaves, takes_a_query, values_at

# The weight of a value that comes from a result, example or URL; that the request marks; that the request only
# contains.
BORROWED, FIRM, _LOOSE = 5.0, 1.0, 0.25
# The log-odds of an optional parameter that the rules filled; that the request hints at; that is merely possible.
GIVEN, _HINTED, _POSSIBLE = 3.0, 2.0, 0.5
_MAX_RIVALS = 6
_CUES = PREPOSITIONS | {"last", "past"}
_IDS = stems("id uid key number name")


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
        found = [*self._labelled(slot), *self._filled(slot, written), *self._methods(slot)]
        found += [(value, _LOOSE) for value in self._others(slot, written)]
        return [(value, weight) for value, weight in found if not self.is_shared(slot, value, written)][:_MAX_RIVALS]

    def is_shared(self, slot: Slot, value: Any, written: Json) -> bool:
        """Whether a word such as `org/repo` must be split among several parameters, so that none may take all of it."""
        parts = parts_of(value) if isinstance(value, str) and " " not in value else []
        if len(parts) < 2 or slot.expects & {"url", "path"} or value not in self.review.parsed.text:
            return False
        if slot.takes_slashes and re.fullmatch(r"[\w./-]+", value):
            return False
        if any(one in parts for _, one in leaves({}, written)) or ("://" in value and slot.is_in_urls):
            return True
        names = [one for one in self.filling.slots if one.needed or ("/" in value and one.is_a_scope)]
        names = [one for one in names if one.kind == "text" and not is_prose(one.label)]
        rivals = [(own, *pair) for own, pair in self.filling.offers.items() if pair[0].value != value]
        elsewhere = [own for own, offer, strength in rivals if strength >= MARKED or offer.form != "words"]
        unfilled = [one for one in names if not values_at(written, one.path) and one not in elsewhere]
        return slot.required and sum(not one.takes_a_query for one in unfilled) > 1

    def odds_of(self, path: Path, written: Json) -> float | None:
        """The log-odds to add to the model's for an optional parameter. None if no unused word could give its value."""
        if self.earlier is not None:
            return _HINTED * bool(values_at(self.earlier, path))
        parsed, spare, slots = self.review.parsed, self.review.unused_words(written), self._slots(path)
        if any([*self._labelled(slot), *self._filled(slot, written)] for slot in slots):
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
        found = [(slot, one) for slot, (one, _) in self.filling.offers.items() if one.form in ("moment", "choice")]
        found += [(slot, one) for slot, value in names for one in mentions(slot, value, parsed)[:1]]
        places = {at for _, one in found for at in one.places}
        for slot, one in found:
            before = parsed.low(one.first - 1)
            if before in _CUES or any(map(slot.is_called, stems(before))) or slot.is_abbreviated_as(before):
                places.add(one.first - 1)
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
        scoped = (word.text.partition("/") for word in self.review.parsed.words[:400] if slot.is_a_scope)
        yield from ((scope, BORROWED) for scope, _, name in scoped if name and name in written.values())
        for own, values in self.filling.values.items() if self.earlier is None else ():
            if own.path == slot.path and values:
                value = values if own.kind == "list" else values[0]
                offer, strength = self.filling.offers.get(own, (None, 0))
                if offer is None:
                    yield value, _LOOSE if value == slot.default else BORROWED
                elif offer.form == "quote" or offer.first in self.review.unused_words(written):
                    yield value, FIRM if strength >= MARKED and not self.filling.is_ambiguous else _LOOSE

    def _labelled(self, slot: Slot) -> Iterator[tuple[Any, float]]:
        """Values that a URL labels, as in `/job/412` and `?job=412`."""
        urls = (word.text for word in self.review.parsed.words if word.kind == "url" and self.earlier is None)
        for label, part in (pair for url in islice(urls, 2) for pair in pairwise(parts_of(url))):
            value = slot.converted(part)
            if stems(label) - _IDS == (slot.name_stems - _IDS or None) and slot.accepts(value):
                yield value, BORROWED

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
        for word in (parsed.words[at].text for at in parsed.identifiers[:2] if slot.required):
            parts = [slot.converted(part) for part in parts_of(word) if part != word]
            if slot.kind == "number" or (slot.kind == "text" and self.is_shared(slot, word, written)):
                yield from (part for part in parts if part not in taken and slot.accepts(part))

    def _slots(self, path: Path) -> list[Slot]:
        return [slot for slot in self.filling.slots if slot.path[: len(path)] == path]
