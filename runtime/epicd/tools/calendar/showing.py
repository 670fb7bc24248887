"""Turns stored events into a listing or an iCalendar file. Runs in a subprocess."""

import json
from datetime import date, datetime
from zoneinfo import ZoneInfo

import icalendar
import recurring_ical_events

from epicd.domain.values import Json
from epicd.tools.calendar.dates import DAY, to_utc

_HEAD = "BEGIN:VCALENDAR\r\nVERSION:2.0\r\nPRODID:-//epicd//calendar//EN\r\n"


def export(texts: list[list[str]]) -> str:
    calendar = _build_calendar(texts)
    calendar.add_missing_timezones()
    return str(calendar.to_ical(), "utf-8")


def occurrences(texts: list[list[str]], start: str, end: str, zone: str, limit: int) -> Json:
    tz = ZoneInfo(zone)
    # The library places dates and floating times in the zone of these bounds.
    first, last = (datetime.fromisoformat(item).astimezone(tz) for item in (start, end))
    found = recurring_ical_events.of(_build_calendar(texts)).occurrences_between(first, last)
    found.sort(key=lambda item: (to_utc(item.start, tz), item.uid))
    parts = (item.as_component(keep_recurrence_attributes=False) for item in found)
    events: list[Json] = []
    for part in parts:
        if str(part.get("STATUS", "")).upper() == "CANCELLED":
            continue
        if len(events) == limit:
            return {"events": events, "more": True}
        events.append(event_json(icalendar.Event(part), tz))
    return {"events": events, "more": False}


def event_json(part: icalendar.Event, tz: ZoneInfo) -> Json:
    people = part.get("ATTENDEE", [])
    details = {
        "location": str(part.get("LOCATION", "")),
        "description": str(part.get("DESCRIPTION", "")),
        "attendees": [_address(item) for item in (people if isinstance(people, list) else [people])],
    }
    named = {"uid": str(part["UID"]), "title": str(part.get("SUMMARY", ""))}
    return named | _when(part.start, part.end, tz) | {key: value for key, value in details.items() if value}


def _when(start: date, end: date, tz: ZoneInfo) -> Json:
    if not isinstance(start, datetime):  # iCalendar's end is exclusive, and people expect the last day
        return {"start": start.isoformat(), "end": max(start, end - DAY).isoformat(), "all_day": True}
    first, last = (to_utc(item, tz).astimezone(tz).isoformat() for item in (start, end))
    return {"start": first, "end": last, "all_day": False}


def _address(attendee: str) -> str:
    return attendee[7:] if attendee.lower().startswith("mailto:") else str(attendee)


def _build_calendar(texts: list[list[str]]) -> icalendar.Calendar:
    zones = sorted({zone for listed in {zones for _, zones in texts} for zone in json.loads(listed)})
    whole = "".join([_HEAD, *zones, *(ics for ics, _ in texts), "END:VCALENDAR\r\n"])
    return icalendar.Calendar.from_ical(whole.encode())
