"""Builds what a node adds to a daemon's parts, and keeps what those hold in memory in step with other nodes."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

from epicd.config.documents.cluster import Cluster
from epicd.config.snapshot import Snapshot
from epicd.daemon.cluster.dispatcher import TemporalDispatcher
from epicd.daemon.cluster.link import Link
from epicd.daemon.cluster.placement import PlacedServers
from epicd.daemon.cluster.roll import Roll
from epicd.daemon.cluster.shifts import Shifts
from epicd.daemon.dispatcher import Limits
from epicd.domain.errors import StoreError
from epicd.domain.records import Record
from epicd.domain.tools import Servers
from epicd.store.postgres.session import Database
from epicd.store.postgres.store import PostgresStore

if TYPE_CHECKING:
    from epicd.daemon.parts import Parts

log = logging.getLogger(__name__)

Refresh = Callable[[], Awaitable[None]]


class Node:
    def __init__(self, parts: "Parts", cluster: Cluster, root: Path) -> None:
        self._parts = parts
        self.name = cluster.name
        self._patience = cluster.timeout.total_seconds()
        self.link = Link(cluster, root)
        self.store = PostgresStore(Database(cluster.database, self._patience))
        self.roll = Roll(cluster, self.store, self.link)
        self._stale: asyncio.Queue[Refresh] = asyncio.Queue()
        self._queued: set[Refresh] = set()

    def placing(self, own: Servers) -> Servers:
        return PlacedServers(own, self.name, self._parts.live.current, self.roll)

    def dispatcher(self, limits: Limits) -> TemporalDispatcher:
        parts = self._parts
        shifts = Shifts(self.store, self.name, limits, parts.runner.advance, parts.decisions.expire, self.link.wake)
        return TemporalDispatcher(self.store, limits, self.link, shifts, self._duties)

    def follow_the_others(self) -> None:
        parts = self._parts
        refreshes: dict[str, Refresh] = {
            **dict.fromkeys(("token.issued", "token.revoked"), parts.keyring.refresh),
            **dict.fromkeys(("tools.pinned", "tool.accepted"), self._read_pins),
            **dict.fromkeys(("automation.created", "automation.deleted"), parts.triggers.adopt),
        }

        def note(record: Record) -> None:
            if refresh := refreshes.get(record.type):
                self._soon(refresh)

        self.store.listen(note, "elsewhere")
        self.store.on_message, parts.news.share = parts.news.hear, self.store.broadcast
        parts.background.append(self._refresh)

    def note_config(self, config: Snapshot) -> None:
        self.roll.show_config(config.digest)
        self._soon(self._read_pins)

    def _soon(self, refresh: Refresh) -> None:
        if refresh not in self._queued:
            self._queued.add(refresh)
            self._stale.put_nowait(refresh)

    async def _read_pins(self) -> None:
        servers = self._parts.live.regime.config.servers
        await self._parts.catalog.read_pins([name for name, one in servers.items() if not one.runs_on(self.name)])
        self._parts.planning.tools_changed()

    async def _refresh(self) -> None:
        while True:
            self._queued.discard(refresh := await self._stale.get())
            while not await _succeeds(refresh):
                await asyncio.sleep(1)

    async def _duties(self) -> None:
        """What one node does for all."""
        parts = self._parts
        await parts.triggers.rearm()  # the node that armed them last may be gone, and its configuration with it
        async with asyncio.TaskGroup() as group:
            group.create_task(parts.upkeep.run_for_all())
            while True:  # the node that handed a task to a remote agent may be gone too
                await _succeeds(parts.following.resume)
                await asyncio.sleep(2 * self._patience)


async def _succeeds(job: Refresh) -> bool:
    try:
        await job()
    except StoreError as error:
        log.warning("cannot catch up with the other nodes, and will try again: %s", error)
        return False
    return True
