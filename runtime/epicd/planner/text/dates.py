"""Parses absolute and relative dates and times in a request, and the layouts that schemas ask for."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from itertools import accumulate

from epicd.planner.text.quantities import CARDINALS, Quantity
from epicd.planner.text.words import Word

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: number for number, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, 9)}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NEAR_DAYS = {"day after tomorrow": 2, "day before yesterday": -2, "today": 0, "tonight": 0, "tomorrow": 1}
_NEAR_DAYS |= {"yesterday": -1, "last night": -1, "this morning": 0, "this afternoon": 0, "this evening": 0}

_MONTH = rf"(?P<month>{'|'.join(sorted(_MONTH_NUMBERS, key=len, reverse=True))})(?: \.)?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?: ,)?(?: of| in)? (?P<year>\d{4})"
_DATES = [
    re.compile(rf"(?<![^ -])(?:{pattern})(?![^ t-])(?!t\D)")
    for pattern in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?:(?P<year>\d{4}) year )?(?P<month>\d\d?) month (?P<day>\d\d?) day",
        rf"(?P<year>\d{{4}})(?: ,)? {_MONTH} {_DAY}",
        rf"{_DAY}(?: of)? {_MONTH}(?:{_YEAR})?",
        rf"{_MONTH}(?: the)? {_DAY}(?:{_YEAR})?",
    )
]
_RELATIVE = re.compile(
    rf"\b(?:(?P<near>{'|'.join(_NEAR_DAYS)})|(?:(?P<which>next|last|this) )?(?P<weekday>{'|'.join(_WEEKDAYS)})"
    r")\b"
)
_TIME = re.compile(
    rf"(?<![^ t-])(?:(?P<early>morning|afternoon|evening) )?(?P<hour>\d\d?|{'|'.join(list(CARDINALS)[1:13])})"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)z?)?)?(?P<clock> o'clock(?P<half> half)?)?"
    r"(?: ?(?P<part>[ap]\.?m|in the (?:morning|afternoon|evening)|at night))?(?![^ +-])|\b(?P<named>noon|midnight)\b"
)
_LAYOUT = re.compile(
    r"(?<![a-z])(?:(?:yyyy|mm|dd)(?:[-/.]?(?:yyyy|yy|mm|dd)){1,2}(?:[ t]hh:mm(?::ss)?z?)?|hh:mm(?::ss)?(?: ?am/pm)?)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Moment:
    first: int  # the indexes of its first and last word
    last: int
    day: date | None = None
    clock: time | None = None
    seconds: float = 0  # the offset from now for `3 days ago`, which is also a duration


def layout_in(text: str) -> str | None:
    """The strftime form of a layout such as `DD/MM/YYYY` that a description spells out."""
    if not (match := _LAYOUT.search(text)):
        return None
    layout = match[0].upper().replace("HH:MM", "%I:%M" if "AM/PM" in match[0].upper() else "%H:%M")
    for written, code in (("YYYY", "%Y"), ("YY", "%y"), ("MM", "%m"), ("DD", "%d"), ("SS", "%S"), ("AM/PM", "%p")):
        layout = layout.replace(written, code)
    return layout


def moments(words: Sequence[Word], amounts: Sequence[Quantity], now: datetime) -> list[Moment]:
    line = _Line(words)
    days, clocks = [*_stated(line, now.date()), *_relative(line, now.date())], list(_clocks(line))
    return [*days, *clocks, *_joined(days, clocks), *_offsets(words, amounts, now)]


class _Line:
    """The words as one lower-case line, for patterns that span several."""

    def __init__(self, words: Sequence[Word]) -> None:
        self.text = " ".join(word.low for word in words)
        self._starts = [0, *accumulate(len(word.low) + 1 for word in words)]

    def place(self, match: re.Match[str]) -> tuple[int, int]:
        return bisect_right(self._starts, match.start()) - 1, bisect_right(self._starts, match.end() - 1) - 1


def _stated(line: _Line, today: date) -> Iterator[Moment]:
    matches = [match for pattern in _DATES for match in pattern.finditer(line.text)]
    # In `from May 1 to June 3, 2029`, the year is that of both.
    year = next((match["year"] for match in matches if match["year"]), today.year)
    taken: set[int] = set()
    for match in matches:
        with suppress(ValueError):
            month = _MONTH_NUMBERS.get(match["month"]) or int(match["month"])
            day = date(int(match["year"] or year), month, int(match["day"]))
            if taken.isdisjoint(range(*match.span())):
                taken.update(range(*match.span()))
                yield Moment(*line.place(match), day)


def _relative(line: _Line, today: date) -> Iterator[Moment]:
    for match in _RELATIVE.finditer(line.text):
        if match["near"]:
            ahead = _NEAR_DAYS[match["near"]]
        elif match["which"] == "last" or line.text.endswith("since ", 0, match.start()):
            ahead = -((today.weekday() - _WEEKDAYS.index(match["weekday"])) % 7 or 7)
        else:
            ahead = (_WEEKDAYS.index(match["weekday"]) - today.weekday()) % 7 or 7 * (match["which"] == "next")
        yield Moment(*line.place(match), today + timedelta(ahead))


def _clocks(line: _Line) -> Iterator[Moment]:
    for match in _TIME.finditer(line.text):
        part = match["part"] or match["early"] or ""
        if match["named"]:
            yield Moment(*line.place(match), clock=time(12 * (match["named"] == "noon")))
        elif part or match["minute"] or match["clock"]:
            hour = CARDINALS.get(match["hour"]) or int(match["hour"])
            if part and hour <= 12:
                hour = hour % 12 + 12 * (part not in ("am", "a.m") and "morning" not in part)
            with suppress(ValueError):
                clock = time(hour, 30 if match["half"] else int(match["minute"] or 0), int(match["second"] or 0))
                yield Moment(*line.place(match), clock=clock)


def _joined(days: Sequence[Moment], clocks: Sequence[Moment]) -> Iterator[Moment]:
    """Join each time of day to the nearest date in the text."""
    for clock in clocks[:32] if days else ():
        near = min(days[:32], key=lambda day: max(day.first - clock.last, clock.first - day.last - 1))
        adjacent = max(near.first - clock.last, clock.first - near.last) <= 2
        first, last = (min(near.first, clock.first), max(near.last, clock.last)) if adjacent else (clock.first,) * 2
        yield replace(near, first=first, last=last, clock=clock.clock)


def _offsets(words: Sequence[Word], amounts: Sequence[Quantity], now: datetime) -> Iterator[Moment]:
    """Moments such as `3 days ago`, `in the last 2 hours` and `in a week`."""
    for amount in amounts:
        around = {word.low for word in words[max(amount.first - 1, 0) : amount.last + 2]}
        sign = -1 if around & {"ago", "last", "past", "back"} else 1 if around & {"in", "next"} else 0
        if sign and amount.unit and amount.is_a_duration:
            with suppress(OverflowError):
                then = now + timedelta(seconds=(seconds := sign * amount.value * amount.unit.size))
                yield Moment(amount.first, amount.last, then.date(), then.time().replace(microsecond=0), seconds)
