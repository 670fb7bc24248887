"""Builds what a node adds to a daemon's parts, and keeps what those hold in memory in step with other nodes."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from epicd.config.documents.cluster import ClusterConfig
from epicd.daemon.cluster.activities import RunActivities
from epicd.daemon.cluster.dispatcher import TemporalDispatcher
from epicd.daemon.cluster.membership import Membership
from epicd.daemon.cluster.placement import PlacedServers
from epicd.daemon.cluster.temporal import TemporalClient
from epicd.daemon.dispatcher import QueueLimits
from epicd.domain.errors import StoreError
from epicd.domain.records import Record
from epicd.domain.tools import Servers
from epicd.store.cluster_id import read_cluster_id, save_cluster_id
from epicd.store.postgres.session import PostgresSettings
from epicd.store.postgres.store import PostgresStore

if TYPE_CHECKING:
    from epicd.daemon.app import App

log = logging.getLogger(__name__)

Refresh = Callable[[], Awaitable[None]]


class ClusterNode:
    def __init__(self, app: "App", cluster: ClusterConfig, root: Path) -> None:
        self._parts = app
        self._cluster = cluster
        self.name = cluster.name
        self.store = PostgresStore(PostgresSettings(cluster.database, cluster.timeout.total_seconds()))
        self.id = self.store.transact_blocking(partial(read_cluster_id, app.state))
        self.temporal = TemporalClient(cluster, self.id, root)
        self.membership = Membership(cluster, app.current, self.store, self.temporal)
        self._stale: asyncio.Queue[Refresh] = asyncio.Queue()
        self._queued: set[Refresh] = set()

    def with_placement(self, own: Servers) -> Servers:
        return PlacedServers(own, self.name, self._parts.current, self.membership)

    def dispatcher(self, limits: QueueLimits) -> TemporalDispatcher:
        parts = self._parts
        shifts = RunActivities(
            self.store, self._cluster, limits, parts.runner.advance, parts.decisions.expire, self.temporal.wake
        )
        return TemporalDispatcher(self.store, limits, self.temporal, shifts, self._duties)

    def join(self) -> None:
        """Once its keys are known to be the cluster's, and all other parts are built."""
        parts = self._parts
        save_cluster_id(parts.state, self.id)
        refreshes: dict[str, Refresh] = {
            **dict.fromkeys(("token.issued", "token.revoked"), parts.tokens.refresh),
            **dict.fromkeys(("tools.pinned", "tool.accepted"), self._read_pins),
            **dict.fromkeys(("automation.created", "automation.deleted"), parts.triggers.sync),
        }

        def note(record: Record) -> None:
            if refresh := refreshes.get(record.type):
                self._soon(refresh)

        self.store.listen(note, "elsewhere")
        self.store.on_message, parts.run_events.broadcast = parts.run_events.receive, self.store.broadcast
        parts.background.append(self._refresh)
        self._soon(self._arrive)

    async def _arrive(self) -> None:
        await self._parts.remote_tasks.resume(lambda sender: sender == self.name)
        await self.temporal.tried.wait()
        for warning in (await self.membership.view())["warnings"]:
            log.warning("%s", warning)

    def on_reload(self) -> None:
        self._soon(self._read_pins)

    def _soon(self, refresh: Refresh) -> None:
        if refresh not in self._queued:
            self._queued.add(refresh)
            self._stale.put_nowait(refresh)

    async def _read_pins(self) -> None:
        servers = self._parts.current().config.servers
        await self._parts.catalog.read_pins([name for name, one in servers.items() if not one.runs_on(self.name)])
        self._parts.planning.tools_changed()

    async def _refresh(self) -> None:
        while True:
            self._queued.discard(refresh := await self._stale.get())
            while not await _succeeds(refresh):
                await asyncio.sleep(1)

    async def _duties(self) -> None:
        """What one node does for all."""
        async with asyncio.TaskGroup() as group:
            group.create_task(self._parts.maintenance.run_as_leader())
            while True:
                await _succeeds(self._stand_in)
                await asyncio.sleep(self._cluster.timeout.total_seconds())

    async def _stand_in(self) -> None:
        """For nodes that have gone: one may have armed triggers from another configuration, or followed a task."""
        up = await self.membership.up()
        if len({one["config"] for one in up}) == 1:
            await self._parts.triggers.reload()
        await self._parts.remote_tasks.resume(lambda sender: all(one["name"] != sender for one in up))


async def _succeeds(job: Refresh) -> bool:
    try:
        await job()
    except StoreError as error:
        log.warning("cannot catch up with the other nodes, and will try again: %s", error)
        return False
    return True
