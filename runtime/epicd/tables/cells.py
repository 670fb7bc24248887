"""Parses a cell as a number, size, duration, time or severity. Each function gives None for any other cell."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

TRUTHS = {"true": True, "yes": True, "t": True, "y": True, "false": False, "no": False, "f": False, "n": False}
_DIGITS = r"[-+]?(?:\d{1,3}(?:,\d{3}){1,6}|\d{1,20})(?:\.\d{1,20})?(?:[eE][-+]\d\d?)?"
_NUMBER = re.compile(rf"[$€£]?({_DIGITS})(?: ?%|m|°[CF]?| \(.*\))?")
_SIZE = re.compile(rf"({_DIGITS}) ?(?:([kKMGTP]|[mgtp](?=b))i?[Bb]?|[Bb]|bytes)?")
_SPAN = re.compile(r"(\d{1,9}(?:\.\d{1,9})?|an?(?= )) ?(ms|mo|[smhdwy])(?:inute|econd|in|ec|our|ay|eek|nth|ear)?s? ?")
_CLOCK = re.compile(r"(?:(\d{1,5})[-.](?=\d+:\d+:))?(?:(\d{1,5}):)?(\d\d?):(\d\d(?:\.\d+)?)")
_VERSION = re.compile(r"\d{1,9}(?:\.\d{1,9})*")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800, "mo": 2592000, "y": 31536000}
_ISO = re.compile(r"\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d.{0,30})?")
_ACCESS_LOG = re.compile(r"(\d\d)/(\w{3})/(\d{4}):(.{8} [-+]\d{4})")
_MONTH_FIRST = re.compile(r"([A-Z][a-z]{2}) +(\d\d?) (\d\d:\d\d(?::\d\d)?)(?: (\d{4}) (?:GMT|UTC))?")
_SPELLED_DAY = re.compile(r"(?:\d\d? [A-Z][a-z]{2,8}|[A-Z][a-z]{2,8} +\d\d?,?) +\d{4}")
_MAIL = re.compile(r"[A-Z][a-z]{2},? .{12,30}")
_EPOCH_SECONDS = range(10**9, 4 * 10**9)
_LEVELS = {
    word: rank
    for rank, words in enumerate(
        (
            "none trace debug negligible",
            "info informational information notice lowest trivial",
            "low minor",
            "medium moderate normal warn warning",
            "high major important error err",
            "critical crit fatal urgent severe blocker emergency highest",
        )
    )
    for word in words.split()
}


def number(cell: object) -> float | None:
    """Parse `12`, `1,200`, `85%`, `3 (5m ago)` or `250m`, which is thousandths."""
    if isinstance(cell, int | float):
        return cell
    found = _NUMBER.fullmatch(cell) if isinstance(cell, str) else None
    return (_value(found[1]) / 1000 if found[0].endswith("m") else _value(found[1])) if found else None


def size(cell: object) -> float | None:
    """Parse a size into bytes. As in `df -h`, a K is 1,024."""
    if isinstance(cell, int | float):
        return cell
    found = _SIZE.fullmatch(cell) if isinstance(cell, str) else None
    return _value(found[1]) * 1024 ** " KMGTP".index((found[2] or " ").upper()) if found else None


def seconds(cell: object) -> float | None:
    """Parse `250ms`, `3d4h`, `2-01:30:00` or `About an hour ago`."""
    text = str(cell)[:60].removeprefix("About ").removesuffix(" ago")
    if clock := _CLOCK.fullmatch(text):
        return sum(float(part or 0) * _SECONDS[unit] for part, unit in zip(clock.groups(), "dhms", strict=True))
    spans = list(_SPAN.finditer(text))
    if not spans or "".join(one[0] for one in spans) != text:
        return None
    return sum((_value(one[1]) if one[1][0].isdigit() else 1) * _SECONDS[one[2]] for one in spans)


def utc(cell: object) -> str | None:
    """Convert to `2031-03-12 09:30:00`. A time with no zone is local; one with no year is in the last 12 months."""
    with suppress(ValueError, OverflowError):
        if moment := _moment(cell):
            return format_utc(moment)
    return None


def format_utc(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(" ", "seconds")[:19]


def flag(cell: object) -> object:
    """Parse `yes`, `false` or `2/3`, which is false because it is not all."""
    if not isinstance(cell, str):
        return cell
    some, _, whole = cell.partition("/")
    return some == whole if some.isdecimal() and whole.isdecimal() else TRUTHS.get(cell.lower())


def level(cell: object) -> int | None:
    return _LEVELS.get(cell.lower()) if isinstance(cell, str) else None


def compare_version(cell: object, version: object) -> int | None:
    """-1, 0 or 1, by as many parts as `version` has: `v1.28.9` equals `1.28`."""
    found = [_VERSION.search(str(one)) for one in (cell, version)]
    if not (found[0] and found[1]):
        return None
    own, wanted = ([*map(int, one[0].split("."))] for one in (found[0], found[1]))
    own = (own + [0] * len(wanted))[: len(wanted)]
    return (own > wanted) - (own < wanted)


def _value(digits: str) -> float:
    return (int if digits.lstrip("-+").replace(",", "").isdecimal() else float)(digits.replace(",", ""))


def _moment(cell: object) -> datetime | None:
    if isinstance(cell, int | float):
        since = cell / 1000 if cell >= 10**12 else cell
        return datetime.fromtimestamp(since, UTC) if int(since) in _EPOCH_SECONDS else None
    if not isinstance(cell, str):
        return None
    if _ISO.fullmatch(cell):
        text = re.sub(r"(?: ?([-+]\d{4}))? UTC$", lambda zone: zone[1] or "Z", cell.replace("/", "-"))
        return datetime.fromisoformat(text)
    if found := _ACCESS_LOG.fullmatch(cell):
        return parsedate_to_datetime(" ".join(found.groups()))
    if found := _MONTH_FIRST.fullmatch(cell):
        month, day, clock, year = found.groups()
        if year:
            return parsedate_to_datetime(f"{day} {month} {year} {clock} GMT")
        soon = datetime.now(UTC).replace(tzinfo=None) + timedelta(days=2)
        moment = parsedate_to_datetime(f"{day} {month} {soon.year} {clock}")
        return moment if moment < soon else moment.replace(year=soon.year - 1)
    if _SPELLED_DAY.fullmatch(cell):
        return parsedate_to_datetime(f"{cell.replace(',', '')} 00:00")
    return parsedate_to_datetime(cell) if _MAIL.fullmatch(cell) else None
