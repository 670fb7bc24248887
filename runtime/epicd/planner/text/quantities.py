"""Parses the numbers in a request, in digits or words, with their units of time or data."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from epicd.planner.text.words import Word


@dataclass(frozen=True)
class Unit:
    dimension: str
    size: float


_SIZES: dict[str, dict[str, float]] = {
    "time": {"millisecond ms msec": 0.001, "second sec s": 1, "minute min m": 60, "hour hr h": 3600}
    | {"day d": 86400, "week wk w": 604800, "fortnight": 1209600, "month": 2592000, "year yr": 31536000},
    "data": {"byte": 1, "kilobyte kb kib": 2**10, "megabyte mb mib": 2**20, "gigabyte gb gib": 2**30},
}
UNITS = {
    name + plural: Unit(dimension, size)
    for dimension, sizes in _SIZES.items()
    for names, size in sizes.items()
    for name in names.split()
    for plural in ("", "s")[: 1 + (len(name) > 1)]
}
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
CARDINALS = {word: value for value, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000, "k": 1000, "million": 10**6}
_ONE_OF = frozenset(("a", "an", "last", "past", "next", "previous", "every"))
_NUMBER = re.compile(r"((?:^-)?(?:\d{1,3}(?:,\d{3})++|\d{1,30})(?:\.\d{1,30})?)-?([a-z]*+)")
_FRACTION = re.compile(
    r"(?:(?P<count>a|one|three)[ -])?(?P<part>half|quarter)s?[ -](?:of )?(?:an?[ -])?(?P<unit>[a-z]{2,})(?![^ ])"
)


@dataclass(frozen=True)
class Quantity:
    value: float
    first: int  # the indexes of its first and last word
    last: int
    unit: Unit | None = None

    @property
    def is_a_duration(self) -> bool:
        return self.unit is not None and self.unit.dimension == "time"


def quantities(words: Sequence[Word]) -> list[Quantity]:
    lows, found = [*(word.low for word in words), *[""] * 10], list[Quantity]()
    for index, word in enumerate(words):
        if not found or index > found[-1].last:
            found += _digits(lows, index) if word.kind in ("number", "code") else _spelled(lows, index)
    for at, (large, small) in reversed(list(enumerate(pairwise(found)))):  # `1 hour and 30 minutes`, `1h30m`
        is_joined = set(lows[large.last + 1 : small.first]) <= {"and"}
        if is_joined and small.unit and (head := convert(large, small.unit)) and head > large.value:
            found[at : at + 2] = [Quantity(tidy(head + found[at + 1].value), large.first, small.last, small.unit)]
    return found


def convert(quantity: Quantity, wanted: Unit) -> float | None:
    if quantity.unit is None or quantity.unit.dimension != wanted.dimension:
        return None
    if (quantity.unit, wanted) == (UNITS["year"], UNITS["month"]):
        return tidy(quantity.value * 12)
    return tidy(quantity.value * quantity.unit.size / wanted.size)


def tidy(value: float) -> float:
    """Round away floating-point noise, and give an int for a whole number."""
    rounded = value if isinstance(value, int) else float(f"{value:.14g}")
    return int(rounded) if rounded == int(rounded) else rounded


def _digits(lows: Sequence[str], index: int) -> Iterator[Quantity]:
    matches = list(_NUMBER.finditer(lows[index][:100]))
    is_compound = all(match[2] in UNITS for match in matches)
    if "".join(match[0] for match in matches) == lows[index] and (len(matches) == 1 or is_compound):
        for digits, suffix in (match.groups() for match in matches):
            value = (float if "." in digits else int)(digits.replace(",", ""))
            yield _with_unit(lows, value, index, index, suffix)


def _spelled(lows: Sequence[str], index: int) -> Iterator[Quantity]:
    head, _, tail = lows[index].partition("-")
    following = lows[index + 1]
    if fraction := _fraction(lows, index):
        yield fraction
    elif head in CARDINALS:
        ones = CARDINALS.get(tail or following, 10) if CARDINALS[head] >= 20 else 10
        is_compound = ones < 10
        last = index + (is_compound and not tail)
        yield _with_unit(lows, CARDINALS[head] + ones * is_compound, index, last, "" if is_compound else tail)
    elif head in _ONE_OF and len(following) > 2 and (following in UNITS or following in _SCALES):
        yield _with_unit(lows, 1, index, index, "")


def _fraction(lows: Sequence[str], index: int) -> Quantity | None:
    """`half an hour`, `a half-hour`, `three quarters of an hour`."""
    if not any(low.startswith(("half", "quarter")) for low in lows[index : index + 2]):
        return None
    line = " ".join(lows[index : index + 5])
    if not (found := _FRACTION.match(line)) or (unit := UNITS.get(found["unit"])) is None:
        return None
    value = (3 if found["count"] == "three" else 1) / (2 if found["part"] == "half" else 4)
    return Quantity(value, index, index + found[0].count(" "), unit)


def _with_unit(lows: Sequence[str], value: float, first: int, last: int, suffix: str) -> Quantity:
    if suffix in _SCALES or (not suffix and lows[last + 1] in _SCALES):
        value, last, suffix = value * _SCALES[suffix or lows[last + 1]], last + (not suffix), ""
    # `one and a half hours`. Chinese has `the` for its measure word, as in `1 the half hours` and `1 the weeks`.
    for between in (["and", "a", "half"], ["the", "half"], ["the"], []):
        if not suffix and lows[last + 1 : (unit := last + 1 + len(between))] == between and lows[unit] in UNITS:
            value, suffix, last = value + 0.5 * ("half" in between), lows[unit], unit
    if suffix in UNITS and lows[last + 1 : last + 4] == ["and", "a", "half"] and lows[last + 4] not in UNITS:
        value, last = value + 0.5, last + 3
    return Quantity(tidy(value), first, last, UNITS.get(suffix))
