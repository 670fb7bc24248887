"""Parses an iCalendar file into events. Runs in a subprocess."""

import re
import signal
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime
from typing import Any
from zoneinfo import ZoneInfo

import icalendar
import recurring_ical_events
import x_wr_timezone  # type: ignore[import-untyped]

from epicd.domain import times
from epicd.domain.calendar import CalendarEvent
from epicd.domain.errors import InvalidError, TooLargeError
from epicd.domain.values import Json, digest, shorten
from epicd.tools.calendar.dates import DAY, to_utc

MAX_EVENTS = 10_000
_TIMES = ("DTSTART", "DTEND", "RECURRENCE-ID", "EXDATE", "RDATE")
_ESSENTIAL = (*_TIMES, "DURATION", "RRULE", "SEQUENCE")
_SINGLE = ("UID", "DTSTART", "DTEND", "DURATION", "RECURRENCE-ID", "SEQUENCE")
_EVENT_SECONDS = 2
_MAX_PER_WEEK = 7 * 24 + 2
_UTC = ZoneInfo("UTC")
_PARSE_ERRORS = (ValueError, TypeError, KeyError, AttributeError, IndexError, OverflowError, OSError, AssertionError)


def read(data: str) -> Json:
    events: dict[tuple[str, str], CalendarEvent] = {}
    skipped = 0
    for calendar in _calendars(b64decode(data)):
        zones = _custom_zones(calendar)
        for part in calendar.subcomponents:
            if not isinstance(part, icalendar.Event):
                skipped += part.name != "VTIMEZONE"
                continue
            if str(calendar.get("METHOD", "")).upper() == "CANCEL":
                part["STATUS"] = icalendar.vText("CANCELLED")
            try:
                with _cpu_limit(_EVENT_SECONDS):
                    event = _import_event(part, zones)
            except _PARSE_ERRORS as error:
                name = shorten(str(part.get("SUMMARY") or part.get("UID") or "with no title"), 100)
                raise InvalidError(f'the event "{name}": {shorten(str(error), 300)}') from None
            if events.get((event.uid, event.occurrence), event).sequence <= event.sequence:
                events[event.uid, event.occurrence] = event
    return {"events": [vars(event) for event in events.values()], "skipped": skipped}


def to_event(part: icalendar.Event, zones: tuple[str, ...] = ()) -> CalendarEvent:
    changes, text = part.get("RECURRENCE-ID"), part.to_ical().decode()
    alone = not changes and "RRULE" not in part and "RDATE" not in part
    return CalendarEvent(
        uid=str(part["UID"]),
        occurrence=times.stamp(to_utc(changes.dt, _UTC)) if changes else "",
        sequence=min(max(int(part.get("SEQUENCE", 0)), 0), 2**31),
        # A date or a floating time is within a day of its UTC value in every zone.
        starts=times.stamp(to_utc(part.start, _UTC) - DAY) if alone else None,
        ends=times.stamp(to_utc(part.end, _UTC) + DAY) if alone else None,
        ics=text,
        zones=zones,
        digest=digest(re.sub(r"(?m)^DTSTAMP[:;].*\n", "", text)),
    )


def _calendars(data: bytes) -> list[icalendar.Calendar]:
    lines = re.sub(rb"(\r\n?|\n)[ \t]", b"", data).splitlines()  # as bytes, since a fold may split a character
    try:
        text = b"\r\n".join(line.rstrip() for line in lines).decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise InvalidError("the file is not valid text; save it as UTF-8") from None
    if not text.upper().startswith("BEGIN:VCALENDAR") or "\0" in text:
        raise InvalidError("this is not an iCalendar file, which is text that begins with BEGIN:VCALENDAR")
    if not text.upper().endswith("END:VCALENDAR"):
        raise InvalidError("the file does not end with END:VCALENDAR; it may have been cut short")
    if text.upper().count("\nBEGIN:VEVENT") > MAX_EVENTS:
        raise TooLargeError(f"the file has more than {MAX_EVENTS:,} events; split it")
    try:
        found = icalendar.Calendar.from_ical(text.encode(), multiple=True)
        calendars = [x_wr_timezone.to_standard(item) for item in found]
    except _PARSE_ERRORS as error:
        raise InvalidError(f"the file is not valid iCalendar: {shorten(str(error), 300)}") from None
    if not calendars:
        raise InvalidError("the file is not valid iCalendar: a BEGIN has no END")
    for calendar in calendars:
        if (method := str(calendar.get("METHOD", "PUBLISH"))).upper() not in ("PUBLISH", "REQUEST", "CANCEL"):
            raise InvalidError(f"the file is a {shorten(method, 50)} message, and holds no whole event")
    return calendars


def _custom_zones(calendar: icalendar.Calendar) -> dict[str, icalendar.Timezone]:
    """The file's custom zones by name. Each gets a hash suffix, since two files may use one name differently."""
    own = {}
    for zone in calendar.timezones:
        name = str(zone.pop("TZID", ""))
        if not _is_iana(name):
            mark = digest([rule.to_ical().decode() for rule in zone.subcomponents])[:8]
            zone.add("TZID", f"{name.removesuffix(f' {mark}')} {mark}")
            own[name] = zone
    return own


def _is_iana(name: str) -> bool:
    try:
        return bool(ZoneInfo(name))
    except (KeyError, ValueError, OSError):
        return False


def _import_event(part: icalendar.Event, own_zones: dict[str, icalendar.Timezone]) -> CalendarEvent:
    _check(part)
    if not str(part.get("UID", "")).strip():
        part["UID"] = icalendar.vText(digest([part.get("SUMMARY"), part.start.isoformat()])[:32])
    if "DTSTAMP" not in part:
        part.add("DTSTAMP", datetime.now(UTC))
    if "RRULE" in part or "RDATE" in part:
        _check_recurrence(part)
    used = {}
    for value in (value for name in _TIMES for value in _values(part, name)):
        if zone := own_zones.get(value.params.get("TZID", "")):
            value.params["TZID"] = zone.tz_name
            used[zone.tz_name] = zone.to_ical().decode()
    return to_event(part, tuple(used.values()))


def _check(part: icalendar.Event) -> None:
    for name, problem in part.errors:
        if name is None or name.upper() in _ESSENTIAL:
            raise ValueError(f"{name}: {problem}" if name else problem)
    if "DTSTART" not in part:
        raise ValueError("it has no DTSTART")
    if twice := next((name for name in _SINGLE if len(_values(part, name)) > 1), None):
        raise ValueError(f"it has more than one {twice}")
    for value in (value for name in _TIMES for value in _values(part, name)):
        moments = [item.dt for item in getattr(value, "dts", [value])]
        if "TZID" in value.params and any(isinstance(item, datetime) and not item.tzinfo for item in moments):
            raise ValueError(f'the time zone "{value.params["TZID"]}" is unknown, and the file does not define it')
    if to_utc(part.end, _UTC) < to_utc(part.start, _UTC):
        raise ValueError("it ends before it starts")


def _check_recurrence(part: icalendar.Event) -> None:
    """Detect a broken or endless recurrence rule at import, instead of in every listing."""
    calendar = icalendar.Calendar()
    calendar.add_component(part)
    start: date = max(to_utc(part.start, _UTC), datetime.now(UTC))
    if any({"SECONDLY", "MINUTELY"} & set(rule.get("FREQ", ())) for rule in _values(part, "RRULE")):
        raise ValueError("its RRULE repeats by the minute or second; the finest FREQ is HOURLY")
    try:
        found = recurring_ical_events.of(calendar).occurrences_between(start, start + 7 * DAY)
    except (ValueError, TypeError):  # the library blames UNTIL, whatever is wrong
        raise ValueError("its RRULE, RDATE or EXDATE is not valid") from None
    if len(found) > _MAX_PER_WEEK:
        raise ValueError("it repeats more often than once an hour")


@contextmanager
def _cpu_limit(seconds: float) -> Iterator[None]:
    def stop(*_: object) -> None:
        raise TimeoutError(
            "its RRULE, or that of its time zone, takes too long to work out; it repeats too often, or never"
        )

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _values(part: icalendar.Event, name: str) -> list[Any]:
    value = part.get(name, [])
    return value if isinstance(value, list) else [value]
