"""Finds the values in a request that could fill one slot, converted by fixed rules where needed."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal
from urllib.parse import urlsplit

from epicd.knowledge.stemming import light_stem
from epicd.planner.text.lexicon import QUOTE_MARKS, is_prose
from epicd.planner.text.parsed_text import MAX_MENTIONS, MAX_REQUEST, ParsedText
from epicd.planner.text.quantities import UNITS, convert, tidy
from epicd.planner.text.words import alphanumeric, name_words, refang, split, stems
from epicd.planner.text.zones import zones
from epicd.planner.values.slots import Slot
from epicd.planner.values.times import times_for

# A slot that expects only these kinds accepts no other value.
STRICT = frozenset(("ip", "cidr", "cve", "hash", "mac"))
_ALSO_FITS = {
    "cidr": {"ip"},
    "ip": {"cidr"},
    "url": {"domain"},
    "host": {"domain", "ip", "code"},
    "user": {"email", "code", "domain"},
}
_LEAST_EPOCH = 10**8  # A smaller number is no Unix time.
Form = Literal["query", "quote", "identifier", "number", "amount", "moment", "zone", "choice", "flag", "words"]


@dataclass(frozen=True)
class SlotCandidate:
    value: Any
    first: int  # the indexes of its first and last word
    last: int
    form: Form  # an `amount` is in the slot's own unit

    @property
    def places(self) -> range:
        return range(self.first, self.last + 1)


def candidates_for(slot: Slot, parsed: ParsedText) -> list[SlotCandidate]:
    """For a list, the candidates are for one item."""
    item = slot.scalar
    read = {"text": _texts, "number": _numbers, "choice": _choices, "flag": _flags}.get(item.kind)
    found = list(islice(read(item, parsed), 4 * MAX_MENTIONS)) if read else []
    if slot.kind == "text" and not (slot.expects or slot.takes_a_query or is_prose(slot.label)):
        shown = [one for one in slot.examples if one.isalpha()]  # A description may list the choices.
        found += islice(_choices(Slot(slot.path, {"enum": shown}, slot.required), parsed), MAX_MENTIONS)
    return [one for one in found if item.accepts(one.value)]


def mentions(slot: Slot, value: Any, parsed: ParsedText) -> list[SlotCandidate]:
    """The places where the request states this value, as it is or in a form that a fixed rule converts."""
    found = [one for one in candidates_for(slot, parsed) if is_same(one.value, value)]
    wanted = [] if found or isinstance(value, bool) else [word.text for word in split(str(value)[:MAX_REQUEST])]
    texts = [word.text for word in parsed.words]
    starts = (at for at, text in enumerate(texts) if [text] == wanted[:1] and texts[at : at + len(wanted)] == wanted)
    return found or [SlotCandidate(value, at, at + len(wanted) - 1, "words") for at in islice(starts, 4)]


def is_same(one: object, other: object) -> bool:
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def fits(slot: Slot, kind: str) -> bool:
    return kind in slot.expects or any(kind in _ALSO_FITS.get(wanted, ()) for wanted in slot.expects)


def is_strict(slot: Slot) -> bool:
    if slot.schema.get("format") in ("email", "uri", "uuid", "date", "date-time"):
        return True
    return bool(slot.expects) and slot.expects <= STRICT and not slot.mentions(r"\bor (?!ip|sha|md|cidr)|commit")


def _texts(slot: Slot, parsed: ParsedText) -> Iterator[SlotCandidate]:
    if (query := parsed.query) and (slot.takes_a_query or slot.label == "query"):
        yield SlotCandidate(query.text, query.first, query.last, "query")
        return
    is_compact = any(re.fullmatch(r"\d+[smhdw]", str(shown)) for shown in (*slot.examples, slot.default))
    yield from (SlotCandidate(*one, "moment") for one in times_for(slot, parsed, is_compact=is_compact))
    if "zone" in slot.expects:
        yield from (SlotCandidate(zone, first, last, "zone") for first, last, zone in zones(parsed.words))
    for at in parsed.identifiers:
        value = _identifier(slot, parsed.words[at].text, parsed.words[at].kind)
        if value and value != slot.name and at not in parsed.dated:
            yield SlotCandidate(value, at, at, "identifier")
    if is_strict(slot):
        return
    yield from (SlotCandidate(quote.text, quote.first, quote.last, "quote") for quote in parsed.quotes)
    for amount in parsed.quantities:
        if is_compact and (letter := next((one for one in "smhdw" if UNITS[one] == amount.unit), None)):
            yield SlotCandidate(f"{amount.value}{letter}", amount.first, amount.last, "amount")
        elif not amount.unit and parsed.lows[amount.first].isdecimal() and amount.first not in parsed.dated:
            following = parsed.word(amount.last + 1)
            is_a_count = following.is_content and following.low.endswith("s")
            is_a_count &= not stems(following.low) & slot.name_stems
            if not (is_a_count or slot.expects & {"path", "url"}):
                yield SlotCandidate(parsed.lows[amount.first], amount.first, amount.first, "number")


def _identifier(slot: Slot, text: str, kind: str) -> str | None:
    whole = text if is_prose(slot.label) else refang(text)
    if kind == "url" and slot.expects & {"domain", "ip"} and not slot.expects & {"url", "host"}:
        with suppress(ValueError):
            return urlsplit(whole).hostname
    if kind == "email" and slot.expects == {"domain"}:
        return whole.rpartition("@")[2]
    is_barred = is_strict(slot) or (slot.expects == {"user"} and kind in STRICT)  # An address is never a login.
    is_barred |= kind == "url" and slot.is_in_urls
    return None if is_barred and not fits(slot, kind) else whole.upper() if kind == "cve" else whole


def _numbers(slot: Slot, parsed: ParsedText) -> Iterator[SlotCandidate]:
    if slot.ticks:
        yield from (SlotCandidate(*one, "moment") for one in times_for(slot, parsed))
        stated = (one for one in parsed.quantities if one.value >= _LEAST_EPOCH)
        yield from (SlotCandidate(one.value, one.first, one.first, "number") for one in stated)
        return
    for amount in parsed.quantities:
        if slot.unit and (converted := convert(amount, slot.unit)) is not None:
            yield SlotCandidate(converted, amount.first, amount.last, "amount")
        elif parsed.low(amount.last + 1) in ("%", "percent") and not slot.mentions("percent|%"):
            yield SlotCandidate(tidy(amount.value / 100), amount.first, amount.last + 1, "amount")
        elif not (amount.unit and (slot.unit or slot.label == "limit")) and amount.first not in parsed.dated:
            # A unit that the slot does not know stays an unused word.
            last = max(amount.first, amount.last - bool(amount.unit))
            yield SlotCandidate(amount.value, amount.first, last, "number")


def _choices(slot: Slot, parsed: ParsedText) -> Iterator[SlotCandidate]:
    for option in slot.options[: 4 * MAX_MENTIONS]:
        if isinstance(option, dict | list):
            continue
        wanted, parts = alphanumeric(option), [light_stem(low) for low in name_words(str(option)[:100])]
        for at in (at for at, low in enumerate(parsed.lows) if low[0] == wanted[:1]):
            if alphanumeric(parsed.lows[at]) == wanted and parsed.words[at].is_content:
                yield SlotCandidate(option, at, at, "choice")
            elif parsed.stems[at : at + len(parts)] == parts and (len(parts) > 1 or parsed.words[at].is_content):
                yield SlotCandidate(option, at, at + len(parts) - 1, "choice")


def _flags(slot: Slot, parsed: ParsedText) -> Iterator[SlotCandidate]:
    """A flag is a candidate only if the request has every word of its name."""
    own = slot.name_stems - stems("include use enable show get flag") or slot.name_stems
    places = [at for at, low in enumerate(parsed.lows) if parsed.words[at].is_content and stems(low[:60]) & own]
    if places and own <= parsed.all_stems and places[-1] - places[0] < len(own) + 1:
        is_denied = parsed.is_negated(places[0]) or bool({"false", "off"} & set(parsed.lows[places[-1] :][1:3]))
        is_inverted = bool({"no", "not", "without", "skip", "exclude", "disable"} & set(slot.label.split()))
        truth = is_denied == is_inverted
        value = next((option for option in slot.options if str(option).lower() == str(truth).lower()), truth)
        yield SlotCandidate(value, places[0], places[-1], "flag")


def listed_with(chosen: SlotCandidate, offers: Sequence[SlotCandidate], parsed: ParsedText) -> list[SlotCandidate]:
    """The list of like values that the candidate is in, as in `a, b and c`, including the candidate."""

    def sort_of(offer: SlotCandidate) -> tuple[str, str]:
        return offer.form, parsed.word(offer.first).kind if offer.form in ("identifier", "words") else ""

    def joins(one: SlotCandidate, other: SlotCandidate) -> set[str]:
        return set(parsed.lows[one.last + 1 : other.first]) - QUOTE_MARKS

    alike = {one.first: one for one in (*offers, chosen) if sort_of(one) == sort_of(chosen)}
    runs: list[list[SlotCandidate]] = []
    for _, offer in sorted(alike.items()):
        if runs and (between := joins(runs[-1][-1], offer)) and between <= {",", "and"}:
            runs[-1].append(offer)
        else:
            runs.append([offer])
    run = next(run for run in runs if chosen in run)
    # `Lyon, France` is one place, and `bob, maybe` one user.
    is_a_list = len(run) > 1 and (chosen.form != "words" or "and" in joins(run[-2], run[-1]))
    return run if is_a_list else [chosen]
