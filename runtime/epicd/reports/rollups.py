"""Hourly sums of the audit log and of usage. Each row is read once, and only after someone opens a dashboard."""

import asyncio
from abc import ABC, abstractmethod
from collections import defaultdict
from functools import partial

from epicd.domain import times
from epicd.store.database import Store, Transaction
from epicd.store.stats import SLICE, Counts, StatKey

_Sums = defaultdict[StatKey, float]


class _Rollup(ABC):
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = asyncio.Lock()
        self._since: str | None = None
        self._sums: _Sums = defaultdict(float)

    async def since(self, since: str, oldest_wanted: str) -> Counts:
        """May include earlier hours. Reads the store in slices, so that runs are not blocked."""
        async with self._lock:
            if self._since is None or since < self._since:
                await self._begin(since)
                self._since, self._sums = since, defaultdict(float)
            if self._since < oldest_wanted:
                kept = {cell: amount for cell, amount in self._sums.items() if cell.hour >= oldest_wanted[:13]}
                self._since, self._sums = oldest_wanted, defaultdict(float, kept)
            provisional = await self._catch_up()
            return [*self._sums.items(), *provisional]

    def _add(self, counts: Counts) -> None:
        for cell, amount in counts:
            self._sums[cell] += amount

    @abstractmethod
    async def _begin(self, since: str) -> None: ...

    @abstractmethod
    async def _catch_up(self) -> Counts:
        """Adds new rows to the sums, and returns the provisional counts, which may still change."""


class AuditRollup(_Rollup):
    async def _begin(self, since: str) -> None:
        self._after = await self._store.read_page(lambda tx: tx.stats.last_record_before(since))

    async def _catch_up(self) -> Counts:
        head = await self._store.read_page(lambda tx: tx.records.head())
        # Stop at the head read above, or the loop might never end on a busy daemon.
        while head and self._after < head[0]:
            if (found := await self._store.read_page(lambda tx: tx.stats.records(self._after))) is None:
                break
            self._add(found[0])
            self._after = found[1]
        return []


class UsageRollup(_Rollup):
    async def _begin(self, since: str) -> None:
        self._after = since[:13]
        self._unsettled: list[str] = []

    async def _catch_up(self) -> Counts:
        now = times.now()
        # A write waits for the writers in progress, whose rows may be older than the newest that a read would see.
        while self._after < now and (found := await self._store.transact(lambda tx: tx.stats.usage(self._after))):
            self._add(found[0])
            self._unsettled += found[1]
            self._after = found[2]
        reserved: Counts = []
        for end in range(len(self._unsettled), 0, -SLICE):
            some = slice(max(0, end - SLICE), end)
            settled, self._unsettled[some], estimates = await self._store.read_page(partial(self._reread, some))
            self._add(settled)
            reserved += estimates
        return [
            *reserved,
            *((cell._replace(measure="estimated"), n) for cell, n in reserved if cell.measure == "cost"),
        ]

    def _reread(self, some: slice, tx: Transaction) -> tuple[Counts, list[str], Counts]:
        return tx.stats.usage_again(self._unsettled[some])


async def claims_since(store: Store, since: str) -> Counts:
    """Not cached, since a later claim can contradict an old one. The ledger's size is capped for each agent."""

    def read(after: int, tx: Transaction) -> tuple[Counts, int] | None:
        return tx.stats.claims(after, since)

    counts: Counts = []
    after = 0
    while found := await store.read_page(partial(read, after)):
        counts += found[0]
        after = found[1]
    return counts
