"""An event of a calendar."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class CalendarEvent:
    """One VEVENT: a single event, a series, or a change to one occurrence of a series."""

    uid: str
    occurrence: str = ""  # its RECURRENCE-ID
    sequence: int = 0
    starts: str | None = None  # with `ends`, an approximate span for filtering; None for a series
    ends: str | None = None
    ics: str
    zones: tuple[str, ...] = ()  # the VTIMEZONEs that it needs, besides IANA's
    digest: str  # of the content, ignoring when it was exported
