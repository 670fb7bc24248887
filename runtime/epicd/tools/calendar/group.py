"""The `calendar` group: `create_event` and `list_events`."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from functools import partial
from typing import Annotated
from zoneinfo import ZoneInfo

import icalendar
from pydantic import Field

from epicd.config.documents.fields import checked_by
from epicd.config.documents.notifications import Address
from epicd.domain import tenants
from epicd.domain.errors import InvalidError
from epicd.domain.values import Json
from epicd.store.database import Transaction
from epicd.tools.base import Arguments, Builtin, ToolContext, ToolGroup
from epicd.tools.calendar.dates import DAY, DateOrTime, Zone, to_utc, zone_named
from epicd.tools.calendar.reading import to_event
from epicd.tools.calendar.showing import event_json
from epicd.tools.calendar.storage import StoredCalendar

Record = Callable[..., None]  # Journal.record


def _text(text: str) -> None:
    if re.search("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]", text):
        raise ValueError("iCalendar text cannot hold control characters")


_Text = Annotated[str, checked_by(_text)]


class _New(Arguments):
    title: _Text = Field(min_length=1, max_length=500)
    """The title of the event."""
    start: DateOrTime
    """The start datetime of the event."""
    end: DateOrTime | None = None
    """The end datetime of the event."""
    minutes: int | None = Field(default=None, ge=1, le=527_040)
    """Its duration in minutes."""
    all_day: bool = False
    """It lasts all day."""
    timezone: Zone | None = None
    """The time zone, such as Europe/Berlin."""
    location: _Text | None = Field(default=None, max_length=500)
    """The place."""
    description: _Text | None = Field(default=None, max_length=20_000)
    """Notes."""
    attendees: list[Address] = Field(default_factory=list, max_length=100)
    """Email addresses of the attendees."""


class _Span(Arguments):
    start: DateOrTime | None = None
    """The date to list events on, or from."""
    end: DateOrTime | None = None
    """The last date to list events until."""
    timezone: Zone | None = None
    """The time zone, such as Europe/Berlin."""
    limit: int = Field(default=100, ge=1, le=10_000)
    """The most events to list."""


def group(record: Record) -> ToolGroup:
    creating = "Create an event or schedule a meeting in the calendar."
    return ToolGroup(
        [
            Builtin("create_event", creating, _New, partial(_create, record), _check),
            Builtin("list_events", "List the events and meetings in the calendar.", _Span, _list),
        ]
    )


async def _check(use: ToolContext, new: _New) -> None:
    _times(new, zone_named(new.timezone))


async def _create(record: Record, use: ToolContext, new: _New) -> Json:
    zone, part = zone_named(new.timezone), icalendar.Event()
    start, end = _times(new, zone)
    uid = f"{use.call.id}@epicd"
    given = {"uid": uid, "dtstamp": datetime.now(UTC), "dtstart": start, "dtend": end, "summary": new.title}
    for name, value in (given | {"location": new.location, "description": new.description}).items():
        if value:
            part.add(name, value)
    for address in new.attendees:
        part.add("attendee", f"mailto:{address}")
    event = to_event(part)

    def add(tx: Transaction) -> None:
        _book(use).add(tx, [event])
        record(tx, "calendar.created", use.run, use.call, calendar=_book(use).name, uid=uid)

    await use.host.store.transact(add)
    return event_json(part, zone)


async def _list(use: ToolContext, asked: _Span) -> Json:
    book = _book(use)
    return await book.list_events(
        asked.start, asked.end, asked.timezone, asked.limit, use.server.timeout.total_seconds()
    )


def _book(use: ToolContext) -> StoredCalendar:
    return StoredCalendar(use.host.store, tenants.qualified(use.run.caller.tenant, use.server.name))


def _times(new: _New, zone: ZoneInfo) -> tuple[date, date]:
    """The start and end in iCalendar's form. The default length is an hour, or a day for an all-day event."""
    if new.all_day:
        days = {name: date(*one.timetuple()[:3]) for name, one in (("start", new.start), ("end", new.end)) if one}
        new = new.model_copy(update=days)
    if new.end and new.minutes:
        raise InvalidError("give either end or minutes")
    if new.end and isinstance(new.end, datetime) != isinstance(new.start, datetime):
        raise InvalidError("start and end must both be times, or both be dates for an all-day event")
    if new.end and to_utc(new.end, zone) < to_utc(new.start, zone):
        raise InvalidError("the end is before the start")
    if not isinstance(new.start, datetime):
        if new.minutes:
            raise InvalidError("an all-day event has no minutes; give a start such as 2026-03-02T09:00")
        return new.start, (new.end or new.start) + DAY
    for one in (new.start, new.end):
        if isinstance(one, datetime) and not one.tzinfo and _on_clock(to_utc(one, zone), zone) != one:
            raise InvalidError(f"there is no {one:%Y-%m-%d %H:%M} in {zone.key}, as the clocks go forward then")
    start = to_utc(new.start, zone)
    return start, to_utc(new.end, zone) if new.end else start + timedelta(minutes=new.minutes or 60)


def _on_clock(moment: datetime, zone: ZoneInfo) -> datetime:
    return moment.astimezone(zone).replace(tzinfo=None)
