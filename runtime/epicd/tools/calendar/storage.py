"""Stores, lists, imports and exports the events of one Server's calendar."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date

from epicd.domain import times
from epicd.domain.calendar import CalendarEvent
from epicd.domain.errors import TooLargeError
from epicd.domain.values import Json
from epicd.store.database import Store, Transaction
from epicd.tools.calendar.dates import span, zone_named
from epicd.tools.subprocess_pool import run_in_subprocess

MAX_FILE_BYTES = 10 << 20
MAX_EVENTS = 20_000
MAX_CHARACTERS = 32 << 20
_FILE_SECONDS = 120


@dataclass(frozen=True)
class StoredCalendar:
    store: Store
    name: str

    @property
    def lock(self) -> str:
        return f"calendar {self.name}"

    async def list_events(
        self, start: date | None, end: date | None, zone: str | None, limit: int, seconds: float
    ) -> Json:
        tz = zone_named(zone)
        first, last = map(times.stamp, span(start, end, tz))
        texts = await self.store.read(lambda tx: tx.calendar.texts(self.name, first, last))
        if not texts:
            return {"events": [], "more": False}
        query = {"texts": texts, "start": first, "end": last, "zone": tz.key, "limit": limit}
        found: Json = await run_in_subprocess(f"{__package__}.showing:occurrences", "list that span", seconds, **query)
        return found

    async def export(self) -> str:
        texts = await self.store.read(lambda tx: tx.calendar.texts(self.name))
        return str(
            await run_in_subprocess(f"{__package__}.showing:export", "export the calendar", _FILE_SECONDS, texts=texts)
        )

    async def import_file(self, data: str, record: Callable[[Transaction, Json], None]) -> Json:
        """Import a base64-encoded file, all or nothing."""
        if len(data) * 3 // 4 > MAX_FILE_BYTES:
            raise TooLargeError(f"the file is larger than {MAX_FILE_BYTES >> 20} MiB; split it")
        read = await run_in_subprocess(f"{__package__}.reading:read", "read the file", _FILE_SECONDS, data=data)
        events = [CalendarEvent(**fields) for fields in read["events"]]

        def merge(tx: Transaction) -> Json:
            counts = self._merge(tx, events) | {"skipped": read["skipped"]}
            record(tx, counts)
            return counts

        return await self.store.transact(merge, lock=self.lock)

    def add(self, tx: Transaction, events: Sequence[CalendarEvent]) -> None:
        tx.calendar.add(self.name, events)
        count, size = tx.calendar.extent(self.name)
        if count > MAX_EVENTS or size > MAX_CHARACTERS:
            raise TooLargeError(
                f"a calendar holds {MAX_EVENTS:,} events or {MAX_CHARACTERS >> 20} MiB; see `epicctl calendar delete`"
            )

    def _merge(self, tx: Transaction, events: Sequence[CalendarEvent]) -> Json:
        known = tx.calendar.versions(self.name)
        incoming = {(event.uid, event.occurrence): event for event in events}
        older = {key for key, event in incoming.items() if key in known and event.sequence < known[key][0]}

        def status_of(key: tuple[str, str]) -> str:
            if key in older or (key[0], "") in older:
                return "older"
            return "added" if key not in known else "unchanged" if incoming[key].digest == known[key][1] else "updated"

        statuses = {key: status_of(key) for key in incoming}
        # An updated series replaces all of its exceptions.
        stale = [key for key in known if key not in incoming and statuses.get((key[0], "")) == "updated"]
        tx.calendar.remove(self.name, [*stale, *(key for key, status in statuses.items() if status == "updated")])
        self.add(tx, [incoming[key] for key, status in statuses.items() if status in ("added", "updated")])
        counts = Counter(statuses.values())
        return {status: counts[status] for status in ("added", "updated", "unchanged", "older")}
