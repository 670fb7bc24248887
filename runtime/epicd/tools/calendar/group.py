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


def _check_text(text: str) -> None:
    if re.search("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]", text):
        raise ValueError("iCalendar text cannot hold control characters")


_Text = Annotated[str, checked_by(_check_text)]


class _CreateEvent(Arguments):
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


class _ListEvents(Arguments):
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
        Builtin("create_event", creating, _CreateEvent, partial(_create, record), _check),
        Builtin("list_events", "List the events and meetings in the calendar.", _ListEvents, _list),
    )


async def _check(ctx: ToolContext, args: _CreateEvent) -> None:
    _times(args, zone_named(args.timezone))


async def _create(record: Record, ctx: ToolContext, args: _CreateEvent) -> Json:
    zone, part = zone_named(args.timezone), icalendar.Event()
    start, end = _times(args, zone)
    uid = f"{ctx.call.id}@epicd"
    fields = {"uid": uid, "dtstamp": datetime.now(UTC), "dtstart": start, "dtend": end, "summary": args.title}
    for name, value in (fields | {"location": args.location, "description": args.description}).items():
        if value:
            part.add(name, value)
    for address in args.attendees:
        part.add("attendee", f"mailto:{address}")
    event = to_event(part)

    def add(tx: Transaction) -> None:
        _calendar(ctx).add(tx, [event])
        record(tx, "calendar.created", ctx.run, ctx.call, calendar=_calendar(ctx).name, uid=uid)

    await ctx.host.store.transact(add, lock=_calendar(ctx).lock)
    return event_json(part, zone)


async def _list(ctx: ToolContext, args: _ListEvents) -> Json:
    seconds = ctx.server.timeout.total_seconds()
    return await _calendar(ctx).list_events(args.start, args.end, args.timezone, args.limit, seconds)


def _calendar(ctx: ToolContext) -> StoredCalendar:
    return StoredCalendar(ctx.host.store, tenants.qualified(ctx.run.caller.tenant, ctx.server.name))


def _times(args: _CreateEvent, zone: ZoneInfo) -> tuple[date, date]:
    """The start and end in iCalendar's form. The default length is an hour, or a day for an all-day event."""
    if args.all_day:
        start, end = (value.date() if isinstance(value, datetime) else value for value in (args.start, args.end))
        args = args.model_copy(update={"start": start, "end": end})
    if args.end and args.minutes:
        raise InvalidError("give either end or minutes")
    if args.end and isinstance(args.end, datetime) != isinstance(args.start, datetime):
        raise InvalidError("start and end must both be times, or both be dates for an all-day event")
    if args.end and to_utc(args.end, zone) < to_utc(args.start, zone):
        raise InvalidError("the end is before the start")
    if not isinstance(args.start, datetime):
        if args.minutes:
            raise InvalidError("an all-day event has no minutes; give a start such as 2026-03-02T09:00")
        return args.start, (args.end or args.start) + DAY
    for value in (args.start, args.end):
        if isinstance(value, datetime) and not value.tzinfo and _local_time(to_utc(value, zone), zone) != value:
            raise InvalidError(f"there is no {value:%Y-%m-%d %H:%M} in {zone.key}, as the clocks go forward then")
    first = to_utc(args.start, zone)
    return first, to_utc(args.end, zone) if args.end else first + timedelta(minutes=args.minutes or 60)


def _local_time(moment: datetime, zone: ZoneInfo) -> datetime:
    return moment.astimezone(zone).replace(tzinfo=None)
