"""Finds the phrases that may say how long something lasts, such as `for half an hour` and `until 17:00 UTC`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from epicd.domain.names import wordset
from epicd.planner.text.dates import Moment
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.text.quantities import Quantity
from epicd.planner.text.zones import localized, zones

_LONGEST = 36500 * 86400  # seconds
_MAX_PERIODS = 12
_REACH = 12  # words after `until`
_ONLY = r"(?:(?:but )?(?:only|just|temporarily) )?"
# Each cue is matched on the text itself, since a Chinese cue may be split into several words.
_FOR = re.compile(
    rf"(?i)(?:\b{_ONLY}(?:for|during(?= the ))(?: only| just| exactly)?"
    r"(?: an? (?:period|duration) of| the(?: next| coming| following)?| next)? |(?:持续|为期|时长|期限)[为是：:]? ?"
    r"|在?(?:接下来|未来|今后)的? ?)$"
)
_AHEAD = re.compile(r"(?i)next|coming|following|接下来|未来|今后")
_AFTER = re.compile(r"(?i) (?:only|from now)\b|为止")
_UNTIL = re.compile(rf"(?i)\b{_ONLY}(?:up )?(?:until|till|til)\b|(?:一?直|截[至止]|持续)?到|[直截]?至")
_TODAY = re.compile(
    rf"(?i)\b{_ONLY}(?:for (?:the (?:rest|remainder) of )?(?:the day|today)"
    r"|(?:until|till) (?:the )?(?:end of (?:the day|day|today)|eod))\b"
)
_GLUE = wordset("at on the in time local next")
_OFFSET = re.compile(r"(?:utc|gmt)([-+])(\d\d?)(?::?(\d\d))?")
_STAMP = re.compile(r"\d{4}-\d\d-\d\dt[\d:.]+(?:z|[-+][\d:]+)?")
_PAST = wordset("last past previous every")
_DATE_UNITS = frozenset("月日号")


@dataclass(frozen=True)
class Period:
    first: int  # the indexes of its first and last word
    last: int
    seconds: float
    end: datetime | None = None  # if the words name a time, and not a length
    is_ahead: bool = False  # the words cannot describe the past, as `for an hour` can
    is_bare: bool = False  # no word such as `for` introduces it
    guess: str = ""  # what was assumed, if the words leave something open

    @property
    def places(self) -> range:
        return range(self.first, self.last + 1)


@lru_cache(maxsize=32)
def periods(parsed: ParsedText) -> list[Period]:
    lengths = (_length(parsed, one) for one in parsed.quantities if one.is_a_duration)
    found = [*filter(None, lengths), *_ends(parsed)]
    usable = (one for one in found if 0 < one.seconds <= _LONGEST and parsed.quoted.isdisjoint(one.places))
    return sorted(usable, key=lambda one: one.first)[:_MAX_PERIODS]


def _length(parsed: ParsedText, amount: Quantity) -> Period | None:
    assert amount.unit
    start, seconds = parsed.words[amount.first].start, amount.value * amount.unit.size
    is_a_date = parsed.words[amount.last].text in _DATE_UNITS or amount.first in parsed.dated
    if is_a_date or not _PAST.isdisjoint((parsed.low(amount.first - 1), parsed.low(amount.first))):
        return None
    if (cue := _FOR.search(parsed.text, max(start - 60, 0), start)) is None:
        return Period(amount.first, amount.last, seconds, is_bare=True)
    is_ahead = bool(_AHEAD.search(parsed.text, cue.start(), parsed.words[amount.last].end))
    return Period(_word_at(parsed, cue.start()), _with_ending(parsed, amount.last), seconds, is_ahead=is_ahead)


def _ends(parsed: ParsedText) -> Iterator[Period]:
    now = parsed.now
    for _, found in zip(range(_MAX_PERIODS), _TODAY.finditer(parsed.text), strict=False):
        end = localized(now.date() + timedelta(1), time(), None, now)
        yield _until(_word_at(parsed, found.start()), _word_at(parsed, found.end()) - 1, end, now)
    for _, found in zip(range(_MAX_PERIODS), _UNTIL.finditer(parsed.text), strict=False):
        with suppress(ValueError, OverflowError):
            if period := _end_after(parsed, _word_at(parsed, found.start()), _word_at(parsed, found.end())):
                yield period


def _end_after(parsed: ParsedText, first: int, start: int) -> Period | None:
    """Reads the day, the time of day and the zone that begin at `start`, in any order."""
    if _STAMP.fullmatch(parsed.low(start)):
        end = datetime.fromisoformat(parsed.low(start).upper())
        return _until(first, start, localized(end.date(), end.time(), end.tzinfo, parsed.now), parsed.now)
    stated = [one for one in parsed.moments if not one.seconds and (one.day is None) != (one.clock is None)]
    parts: dict[int, tuple[int, Moment | tzinfo]] = dict(_zones_from(parsed, start))
    parts |= {one.first: (one.last, one) for one in sorted(stated, key=lambda one: one.last)}
    at, last, read = start, start, list[Moment | tzinfo]()
    while at < start + _REACH and (at in parts or parsed.low(at) in _GLUE):
        if at in parts:
            at, part = parts[at]
            read.append(part)
        last = at if read and parsed.low(at) not in _GLUE - {"time"} else last
        at += 1
    days = [one.day for one in read if isinstance(one, Moment) and one.day]
    clocks = [one for one in read if isinstance(one, Moment) and one.clock is not None]
    named = [one for one in read if isinstance(one, tzinfo)]
    if not (days or clocks) or max(len(days), len(clocks), len(named)) > 1:
        return None
    day, zone, last = next(iter(days), None), next(iter(named), None), _with_ending(parsed, last)
    if day and not clocks:
        return _until(first, last, localized(day, time(), zone, parsed.now), parsed.now, "the start of that day")
    found = _next_time(parsed, day, clocks[0], zone)
    return found and _until(first, last, found[0], parsed.now, found[1])


def _next_time(parsed: ParsedText, day: date | None, clock: Moment, zone: tzinfo | None) -> tuple[datetime, str] | None:
    """The first time from now that the words can mean, and what that assumes."""
    assert clock.clock is not None
    now, said = parsed.now, " ".join(parsed.lows[clock.first : clock.last + 1])
    if re.search(r"\d[-+z]", said):  # a range, or an offset that was not read
        return None
    today = now.astimezone(zone or now.tzinfo).date()
    days = [day + timedelta(said == "midnight")] if day else [today, today + timedelta(1)]
    may_be_pm = 0 < clock.clock.hour < 12 and not re.search(r"^0|[ap]\.?m|morning", said)
    clocks = [clock.clock, *([clock.clock.replace(hour=clock.clock.hour + 12)] if may_be_pm else [])]
    readings = (localized(one, each, zone, now) for one in days for each in clocks)
    if (end := next((one for one in readings if one > now), None)) is None:
        return None
    is_open = end.hour != clock.clock.hour or (said == "midnight" and day not in (None, today))
    return end, f"{end:%H:%M} on {end:%A}" * is_open


def _zones_from(parsed: ParsedText, start: int) -> Iterator[tuple[int, tuple[int, tzinfo]]]:
    for first, last, name in zones(parsed.words[start : start + _REACH]):
        yield start + first, (start + last, UTC if name == "UTC" else ZoneInfo(name))
    for at in range(start, start + _REACH):
        if found := _OFFSET.fullmatch(parsed.low(at)):
            offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
            yield at, (at, timezone(offset if found[1] == "+" else -offset))


def _until(first: int, last: int, end: datetime, now: datetime, guess: str = "") -> Period:
    return Period(first, last, (end.astimezone(UTC) - now).total_seconds(), end, is_ahead=True, guess=guess)


def _with_ending(parsed: ParsedText, last: int) -> int:
    found = _AFTER.match(parsed.text, parsed.words[last].end)
    return _word_at(parsed, found.end()) - 1 if found else last


def _word_at(parsed: ParsedText, offset: int) -> int:
    """The index of the first word that starts at or after this character."""
    return next((at for at, word in enumerate(parsed.words) if word.start >= offset), len(parsed.words))
