"""Calendar events. A Server has one calendar for the host, and one for each tenant."""

import json
from collections.abc import Iterable

from epicd.domain.calendar import CalendarEvent
from epicd.store.sql import Table

Key = tuple[str, str]  # the UID and the occurrence


class CalendarEvents(Table):
    def add(self, calendar: str, events: Iterable[CalendarEvent]) -> None:
        def row(one: CalendarEvent) -> tuple[object, ...]:
            zones = json.dumps(one.zones)
            key, size = (calendar, one.uid, one.occurrence), len(one.ics) + len(zones)
            return (*key, one.sequence, one.starts, one.ends, one.ics, zones, one.digest, size)

        self._many("INSERT INTO calendar_events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", map(row, events))

    def remove(self, calendar: str, keys: Iterable[Key]) -> None:
        statement = "DELETE FROM calendar_events WHERE calendar = ? AND uid = ? AND occurrence = ?"
        self._many(statement, [(calendar, *key) for key in keys])

    def remove_series(self, calendar: str, uid: str) -> int:
        return self._sql("DELETE FROM calendar_events WHERE calendar = ? AND uid = ?", [calendar, uid]).rowcount

    def names(self) -> list[str]:
        return [name for (name,) in self._sql("SELECT DISTINCT calendar FROM calendar_events ORDER BY calendar")]

    def versions(self, calendar: str) -> dict[Key, tuple[int, str]]:
        """Each event's sequence and digest."""
        rows = self._sql("SELECT uid, occurrence, sequence, digest FROM calendar_events WHERE calendar = ?", [calendar])
        return {(uid, occurrence): (sequence, digest) for uid, occurrence, sequence, digest in rows}

    def extent(self, calendar: str) -> tuple[int, int]:
        """The number of events, and their total size in characters."""
        statement = "SELECT COUNT(*), COALESCE(SUM(size), 0) FROM calendar_events WHERE calendar = ?"
        count, size = self._sql(statement, [calendar]).fetchone()
        return int(count), int(size)

    def texts(self, calendar: str, start: str = "0", end: str = "9999-13") -> list[tuple[str, str]]:
        """The iCalendar text and the JSON time zones of each event that may lie between these times."""
        statement = """
            SELECT ics, zones FROM calendar_events WHERE calendar = ? AND (ends IS NULL OR ends >= ? AND starts <= ?)
            ORDER BY uid, occurrence
        """
        return self._sql(statement, [calendar, start, end]).fetchall()
