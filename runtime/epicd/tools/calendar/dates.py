"""Parses a caller's dates, times and time zones."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, PlainValidator, WithJsonSchema
from tzlocal import get_localzone

from epicd.config.documents.triggers import known_zone
from epicd.domain.errors import InvalidError
from epicd.domain.values import shorten

DAY = timedelta(days=1)
FIRST_YEAR, LAST_YEAR = 1900, 2200
_DEFAULT_SPAN = timedelta(days=30)


def _parse(text: Any) -> date:
    """A date, or a datetime with or without an offset."""
    written = str(text).strip().upper()
    try:
        moment = date.fromisoformat(written) if len(written) <= 10 else datetime.fromisoformat(written)
    except ValueError:
        raise ValueError(
            f'"{shorten(str(text), 50)}" is neither a date, such as 2026-03-02, nor a time, such as 2026-03-02T09:00'
        ) from None
    if not FIRST_YEAR <= moment.year <= LAST_YEAR:
        raise ValueError(f"the year must be from {FIRST_YEAR} to {LAST_YEAR}")
    return moment


DateOrTime = Annotated[date, PlainValidator(_parse), WithJsonSchema({"type": "string"})]
Zone = Annotated[str, AfterValidator(known_zone)]


def zone_named(name: str | None) -> ZoneInfo:
    """Default to the host's zone, or to UTC if that zone has no name to put in a calendar."""
    if name:
        return ZoneInfo(name)
    local = get_localzone()
    return local if getattr(local, "key", "local") != "local" else ZoneInfo("UTC")


def to_utc(moment: date, zone: ZoneInfo) -> datetime:
    """A date begins at midnight, and a time with no offset is local to `zone`."""
    whole = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
    return (whole if whole.tzinfo else whole.replace(tzinfo=zone)).astimezone(UTC)


def span(start: date | None, end: date | None, zone: ZoneInfo) -> tuple[datetime, datetime]:
    """An `end` that is a date includes that whole day."""
    first = to_utc(start or datetime.now(zone).date(), zone)
    last = to_utc(end if isinstance(end, datetime) else end + DAY, zone) if end else first + _DEFAULT_SPAN
    if last < first:
        raise InvalidError(f"the end is before the start, which is {start or 'today'}")
    return first, last
