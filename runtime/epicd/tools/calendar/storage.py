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
_SECONDS_FOR_A_FILE = 120


@dataclass(frozen=True)
class StoredCalendar:
    store: Store
    name: str

    async def list_events(
        self, start: date | None, end: date | None, zone: str | None, limit: int, seconds: float
    ) -> Json:
        clock = zone_named(zone)
        first, last = map(times.stamp, span(start, end, clock))
        texts = await self.store.read(lambda tx: tx.calendar.texts(self.name, first, last))
        if not texts:
            return {"events": [], "more": False}
        asked = {"texts": texts, "start": first, "end": last, "zone": clock.key, "limit": limit}
        found: Json = await run_in_subprocess(f"{__package__}.showing:occurrences", "list that span", seconds, **asked)
        return found

    async def export(self) -> str:
        texts = await self.store.read(lambda tx: tx.calendar.texts(self.name))
        return str(
            await run_in_subprocess(
                f"{__package__}.showing:export", "export the calendar", _SECONDS_FOR_A_FILE, texts=texts
            )
        )

    async def import_file(self, data: str, record: Callable[[Transaction, Json], None]) -> Json:
        """Import a base64-encoded file, all or nothing."""
        if len(data) * 3 // 4 > MAX_FILE_BYTES:
            raise TooLargeError(f"the file is larger than {MAX_FILE_BYTES >> 20} MiB; split it")
        read = await run_in_subprocess(f"{__package__}.reading:read", "read the file", _SECONDS_FOR_A_FILE, data=data)
        events = [CalendarEvent(**one) for one in read["events"]]

        def merge(tx: Transaction) -> Json:
            counts = self._merge(tx, events) | {"skipped": read["skipped"]}
            record(tx, counts)
            return counts

        return await self.store.transact(merge)

    def add(self, tx: Transaction, events: Sequence[CalendarEvent]) -> None:
        tx.calendar.add(self.name, events)
        count, size = tx.calendar.extent(self.name)
        if count > MAX_EVENTS or size > MAX_CHARACTERS:
            raise TooLargeError(
                f"a calendar holds {MAX_EVENTS:,} events or {MAX_CHARACTERS >> 20} MiB; see `epicctl calendar delete`"
            )

    def _merge(self, tx: Transaction, events: Sequence[CalendarEvent]) -> Json:
        known = tx.calendar.versions(self.name)
        given = {(one.uid, one.occurrence): one for one in events}
        behind = {key for key, one in given.items() if key in known and one.sequence < known[key][0]}

        def verdict(key: tuple[str, str]) -> str:
            if key in behind or (key[0], "") in behind:
                return "older"
            return "added" if key not in known else "unchanged" if given[key].digest == known[key][1] else "updated"

        verdicts = {key: verdict(key) for key in given}
        # An updated series replaces all of its exceptions.
        stale = [key for key in known if key not in given and verdicts.get((key[0], "")) == "updated"]
        tx.calendar.remove(self.name, [*stale, *(key for key, said in verdicts.items() if said == "updated")])
        self.add(tx, [given[key] for key, said in verdicts.items() if said in ("added", "updated")])
        counts = Counter(verdicts.values())
        return {said: counts[said] for said in ("added", "updated", "unchanged", "older")}
