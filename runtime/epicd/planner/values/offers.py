"""The values that a request and a schema offer for one slot. No model has a say here."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, time
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from epicd.planner.text.currencies import currencies
from epicd.planner.text.dates import Moment, layout_in
from epicd.planner.text.lexicon import is_prose
from epicd.planner.text.quantities import UNITS, Quantity, convert, tidy
from epicd.planner.text.reading import MAX_REQUEST, Reading
from epicd.planner.text.words import IDENTIFIERS, name_words, plain, refang, split, stem, stems
from epicd.planner.text.zones import zones
from epicd.planner.values import hints
from epicd.planner.values.candidate import Candidate, Features
from epicd.planner.values.lists import lists
from epicd.planner.values.slots import Slot

MAX_OPTIONS = 64  # of an enum's options that the request does not name
# A slot that expects only these kinds takes nothing that is not one of them.
STRICT = frozenset(("ip", "cidr", "cve", "hash", "mac"))
_ALSO_FITS = {
    "cidr": {"ip"},
    "ip": {"cidr"},
    "url": {"domain"},
    "host": {"domain", "ip", "code"},
    "user": {"email", "code", "domain"},
}


def offered(slot: Slot, reading: Reading) -> list[Candidate]:
    found = list(_BY_KIND[slot.kind](slot, reading))
    if (
        slot.required
        and slot.default is not None
        and slot.kind not in ("choice", "flag")
        and not _names_a_place(slot, reading)
    ):
        found.append(Candidate(slot.default, "schema", features={"default": 1}))
    return found


def mentions(slot: Slot, value: Any, reading: Reading) -> list[Candidate]:
    """The places where the request states this value, as it is or in a form that a fixed rule converts."""
    found = [one for one in offered(slot, reading) if one.origin == "request" and is_same(one.value, value)]
    wanted = [] if found or isinstance(value, bool) else [word.text for word in split(str(value)[:MAX_REQUEST])]
    texts = [word.text for word in reading.words]
    starts = (at for at, text in enumerate(texts) if [text] == wanted[:1] and texts[at : at + len(wanted)] == wanted)
    return found or [Candidate(value, "request", at, at + len(wanted) - 1, {"phrase": 1}) for at in islice(starts, 4)]


def is_same(one: object, other: object) -> bool:
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def _names_a_place(slot: Slot, reading: Reading) -> bool:
    """Whether the request names a place whose zone is not known, for which the default zone would be a wrong answer."""
    if "zone" not in slot.expects:
        return False
    known = {first for first, _, _ in _zones(reading)}
    return any(
        reading.word(i - 1).low == "in" and reading.words[i].text.istitle() for i in set(reading.near_edges) - known
    )


def fits(slot: Slot, kind: str) -> bool:
    return kind in slot.expects or any(kind in _ALSO_FITS.get(wanted, ()) for wanted in slot.expects)


def is_strict(slot: Slot) -> bool:
    if slot.schema.get("format") in ("email", "uri", "uuid", "date", "date-time"):
        return True
    return bool(slot.expects) and slot.expects <= STRICT and not slot.mentions(r"\bor (?!ip|sha|md|cidr)|commit")


def _texts(slot: Slot, reading: Reading) -> Iterator[Candidate]:
    strict, prose = is_strict(slot), is_prose(slot.label)
    converted = list(_parts_of_identifiers(slot, reading))
    if slot.expects & hints.MOMENTS:
        converted += _moments(slot, reading)
    if "zone" in slot.expects:
        converted += [
            Candidate(zone, "request", first, last, {"coded name": 1}) for first, last, zone in _zones(reading)
        ]
    if "currency" in slot.label.split() and all(example.isupper() for example in slot.examples):
        named = islice(currencies(reading.words), 32)
        converted += [Candidate(code, "request", first, last, {"coded name": 1}) for first, last, code in named]
    yield from converted
    # Where the slot says how a value is written, the words are not offered as they stand too.
    binding = [each for each in converted if "moment" not in each.features or each.features["moment laid out"]]
    spent = {index for each in binding for index in range(each.first, each.last + 1)}
    for phrase in reading.phrases:
        kind = reading.words[phrase.first].kind if phrase.first == phrase.last else "words"
        barred = strict or (slot.expects == {"user"} and kind in STRICT)  # An address is never a login.
        if (not barred or fits(slot, kind)) and spent.isdisjoint((phrase.first, phrase.last)):
            text = refang(phrase.text) if kind in IDENTIFIERS and not prose else phrase.text
            yield Candidate(text, "request", phrase.first, phrase.last, {phrase.form: 1, "phrase": 1})
    if strict:
        return
    yield from _compact_durations(slot, reading)
    if slot.types & {"number", "integer"}:
        yield from _numbers(slot, reading)
    for example in slot.examples:
        candidate = _option(example, reading)
        if candidate.origin == "request" or (candidate.first >= 0 and example.replace(" ", "").isalpha()):
            yield replace(candidate, features=candidate.features | {"example": 1})


def _zones(reading: Reading) -> list[tuple[int, int, str]]:
    return list(zones(reading.words))[:32]


def _parts_of_identifiers(slot: Slot, reading: Reading) -> Iterator[Candidate]:
    for index in reading.identifiers:
        word, part = reading.words[index], None
        text = refang(word.text)
        if word.kind == "url" and slot.expects & {"domain", "ip"} and not slot.expects & {"url", "host"}:
            with suppress(ValueError):
                part = urlsplit(text).hostname
        elif word.kind == "email" and slot.expects == {"domain"}:
            part = text.rpartition("@")[2]
        elif word.kind == "cve" and not text.isupper():
            yield Candidate(text.upper(), "request", index, index, {"phrase": 1, "span": 1})
        if part:
            yield Candidate(part, "request", index, index, {"phrase": 1, "span": 1})


def _moments(slot: Slot, reading: Reading) -> Iterator[Candidate]:
    layout = layout_in(slot.description)
    whole = [one for one in reading.moments[:200] if one.day and one.clock is not None]
    for moment in reading.moments:
        # Of "Monday at 10am", the clock alone would be today's, and the day alone its midnight.
        is_half = moment not in whole and any(one.first <= moment.first <= one.last for one in whole)
        for kind in sorted(slot.expects & hints.MOMENTS - ({"datetime"} if is_half else set())):
            if (text := _written(moment, kind, layout, slot, reading.now)) is not None:
                features = {"moment": 1.0, f"moment {moment.form}": 1.0, "moment laid out": float(bool(layout))}
                features["moment partial"] = kind == "datetime" and not (moment.day and moment.clock is not None)
                yield Candidate(text, "request", moment.first, moment.last, features)


def _written(moment: Moment, kind: str, layout: str | None, slot: Slot, now: datetime) -> str | None:
    whole = datetime.combine(moment.day or now.date(), moment.clock or time())
    both = moment.day is not None and moment.clock is not None
    if kind == "time":
        return None if moment.clock is None or moment.day else whole.strftime(layout or "%H:%M")
    if kind == "date":
        return None if not moment.day or (both and moment.form != "relative") else whole.strftime(layout or "%Y-%m-%d")
    if layout:
        return whole.strftime(layout)
    if slot.schema.get("format") == "date-time" or any(example.endswith("Z") for example in slot.examples):
        return whole.replace(tzinfo=now.tzinfo).isoformat().replace("+00:00", "Z")
    return whole.isoformat()


def _compact_durations(slot: Slot, reading: Reading) -> Iterator[Candidate]:
    """`two hours` as `2h`, for a slot whose examples are written that way."""
    if any(re.fullmatch(r"\d+[smhdw]", str(shown)) for shown in (*slot.examples, slot.default)):
        for amount in reading.quantities:
            letter = next((letter for letter in "smhdw" if UNITS[letter] == amount.unit), None)
            if letter:
                yield Candidate(
                    f"{amount.value}{letter}", "request", amount.first, amount.last, {"moment": 1, "moment laid out": 1}
                )


def _numbers(slot: Slot, reading: Reading) -> Iterator[Candidate]:
    for amount in reading.quantities:
        for value, features in _readings(slot, amount):
            if "number" in slot.types or isinstance(value, int):
                features |= {"number": 1, f"number {amount.form}": 1, "number in date": amount.first in reading.dated}
                yield Candidate(value, "request", amount.first, amount.last, features, amount.piece)
    for code, meaning in hints.codes_in(slot.description).items():
        candidate = _option(meaning, reading)
        if candidate.first >= 0:
            yield replace(candidate, value=code, features=candidate.features | {"coded": 1})
    if slot.required and {"offset", "initial", "skip"} & set(slot.label.split()):
        yield Candidate(0, "model", features={"from nothing": 1})


def _readings(slot: Slot, amount: Quantity) -> Iterator[tuple[float, Features]]:
    """The amount as stated, and as the slot's unit would have it."""
    converted = convert(amount, slot.unit) if slot.unit else None
    if amount.unit == UNITS["%"]:
        said = {
            "fraction said": slot.mentions(r"decimal|fraction|0 (?:and|to|-) 1(?:\.0)?\b|\b0\.\d"),
            "percent said": slot.mentions(r"percent|%"),
            "any": True,
        }
        yield amount.value, {f"percent kept, {cue}": 1 for cue, holds in said.items() if holds}
        yield tidy(amount.value / 100), {f"percent divided, {cue}": 1 for cue, holds in said.items() if holds}
    elif converted is None:
        stated, wanted = ("stated" if amount.unit else "none"), ("stated" if slot.unit else "none")
        timed = bool(amount.unit and amount.unit.dimension == "time")
        lasting = slot.mentions(r"duration|time|period|long")
        year = 1000 <= amount.value <= 2100 and not amount.unit and isinstance(amount.value, int)
        features = {f"unit {stated}, wanted {wanted}": 1.0, f"timed {timed}, lasting {lasting}": 1.0}
        features[f"year {year}, wanted {'year' in slot.label.split() or 'date' in slot.expects}"] = 1
        if amount.unit == UNITS["$"]:
            features[
                f"money, wanted {slot.mentions(r'amount|price|cost|total|fee|budget|value|currency|dollar|pay')}"
            ] = 1
        yield amount.value, features
    elif converted == amount.value:
        yield amount.value, {"unit agrees": 1}
    else:
        yield converted, {"unit converted": 1}
        if amount.unit and amount.unit.dimension != "time":
            yield amount.value, {"unit ignored": 1}


def _choices(slot: Slot, reading: Reading) -> Iterator[Candidate]:
    named_zones = {zone: (first, last) for first, last, zone in _zones(reading)} if "zone" in slot.expects else {}
    unnamed = 0
    for option in slot.options:
        candidate = _option(option, reading)
        if isinstance(option, str) and option in named_zones:
            candidate = Candidate(option, "request", *named_zones[option], features={"named": 1})
        candidate.features["is default"] = option == slot.default
        unnamed += candidate.first < 0
        if candidate.first >= 0 or (unnamed <= MAX_OPTIONS and (slot.required or option != slot.default)):
            yield candidate


def _option(option: Any, reading: Reading) -> Candidate:
    """One of a schema's own values, tied to the words that name it or part of it."""
    wanted, parts = plain(option), [stem(low) for low in name_words(str(option)[:100])]
    partial = Candidate(option, "schema", features={"unnamed": 1})
    content = stems(str(option)[:100])
    for index, word in enumerate(reading.words):
        if word.kind == "mark" or not wanted or word.low[0] not in f"{wanted}-./#":
            continue
        for last in range(index, min(index + len(parts) + 1, len(reading.words))):
            written = plain("".join(each.low for each in reading.words[index : last + 1]))
            if written == wanted or reading.stems[index : last + 1] == parts:
                features = {"named": 1.0, "named weakly": not word.is_content and index == last}
                return Candidate(option, "request", index, last, features | {"named length": min(last - index, 3)})
        if partial.first < 0 and word.is_content:
            own = stems(word.low)
            if own & content:
                share = len(content & reading.all_stems) / len(content)
                partial = Candidate(option, "schema", index, index, {"partly named": 1, "share named": share})
            elif min(len(word.low), len(wanted)) >= 3 and (
                wanted.startswith(word.low[:5]) or word.low.startswith(wanted)
            ):
                partial = Candidate(option, "schema", index, index, {"abbreviated": 1})
    return partial


def _flags(slot: Slot, reading: Reading) -> Iterator[Candidate]:
    own = slot.name_stems - {"includ", "use", "us", "enabl", "show", "get", "flag"} or slot.name_stems
    places = [index for index, word in enumerate(reading.words) if word.is_content and stems(word.low[:60]) & own]
    place = places[-1] if places else -1
    inverted = bool({"no", "not", "without", "skip", "exclude", "disable"} & set(slot.label.split()))
    for truth in (True, False):
        value = next((option for option in slot.options if str(option).lower() == str(truth).lower()), truth)
        usual = str(slot.default).lower() == str(truth).lower()
        features: Features = {f"flag {truth}": 1, "is default": usual}
        agrees = False
        if places:
            denied = reading.is_negated(place) or {reading.word(place + step).low for step in (1, 2)} & {"false", "off"}
            agrees = (bool(denied) == inverted) == truth
            features[f"flag said {agrees}"] = 1
            features[f"flag share said {agrees}"] = len(own & reading.all_stems) / len(own)
            if denied and not agrees and len(own - reading.all_stems) * 2 <= len(own) - 1:
                continue  # `Don't notify him` leaves no doubt.
        if places or slot.required or not usual:
            yield Candidate(value, "request" if agrees else "schema" if usual else "model", place, place, features)


def _literals(slot: Slot, reading: Reading) -> Iterator[Candidate]:
    for first, last, value in reading.literals:
        if slot.accepts(value):
            yield Candidate(value, "request", first, last, {"literal": 1})
    signs = [index for index in range(1, len(reading.words) - 1) if reading.words[index].low == "="]
    if signs and "object" in slot.types:
        pairs = {reading.words[index - 1].text: _assigned(reading, index + 1) for index in signs}
        yield Candidate(pairs, "request", signs[0] - 1, signs[-1] + 1, {"literal": 1, "pairs": 1})


def _assigned(reading: Reading, index: int) -> str:
    return next((quote.text for quote in reading.quotes if quote.first == index + 1), reading.words[index].text)


def _lists(slot: Slot, reading: Reading) -> Iterator[Candidate]:
    yield from _literals(slot, reading)
    yield from lists(slot, offered(replace(slot.item, required=False), reading), reading)


_BY_KIND = {
    "text": _texts,
    "number": _numbers,
    "choice": _choices,
    "flag": _flags,
    "literal": _literals,
    "list": _lists,
}
