"""A cluster node: its store and dispatcher, and the refreshes that keep its caches in step with other nodes."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from epicd.agent.advance import Runner
from epicd.auth.tokens import TokenService
from epicd.config.documents.cluster import ClusterConfig
from epicd.daemon.cluster.activities import RunActivities
from epicd.daemon.cluster.claims import Claims
from epicd.daemon.cluster.dispatcher import TemporalDispatcher
from epicd.daemon.cluster.membership import Membership
from epicd.daemon.cluster.new_runs import NewRuns
from epicd.daemon.cluster.placement import PlacedServers
from epicd.daemon.cluster.temporal import TemporalClient
from epicd.daemon.dispatcher import QueueLimits
from epicd.daemon.maintenance import Maintenance
from epicd.delegation.remote_tasks import RemoteTaskService
from epicd.domain.errors import StoreError
from epicd.domain.records import Record
from epicd.domain.tools import Servers
from epicd.gate.catalog import Catalog
from epicd.gate.decisions import DecisionService
from epicd.jobs.triggers import TriggerRegistry
from epicd.planner.service import PlannerService
from epicd.policy.active_config import CurrentConfig
from epicd.runs.run_events import RunEvents
from epicd.store.cluster_id import read_cluster_id, save_cluster_id
from epicd.store.postgres.session import PostgresSettings
from epicd.store.postgres.store import PostgresStore

log = logging.getLogger(__name__)

Refresh = Callable[[], Awaitable[None]]


@dataclass(frozen=True)
class NodeServices:
    """The services whose state depends on what other nodes do."""

    tokens: TokenService
    catalog: Catalog
    planning: PlannerService
    triggers: TriggerRegistry
    remote_tasks: RemoteTaskService
    run_events: RunEvents
    maintenance: Maintenance


class ClusterNode:
    def __init__(self, cluster: ClusterConfig, current: CurrentConfig, state: Path) -> None:
        self._cluster, self._current, self._state = cluster, current, state
        self.name = cluster.name
        self.store = PostgresStore(PostgresSettings(cluster.database, cluster.timeout.total_seconds()))
        self.id = self.store.transact_blocking(partial(read_cluster_id, state))
        self.temporal = TemporalClient(cluster, self.id, current().config.root)
        self.membership = Membership(cluster, current, self.store, self.temporal)
        self._stale: asyncio.Queue[Refresh] = asyncio.Queue()
        self._queued: set[Refresh] = set()

    def with_placement(self, own: Servers) -> Servers:
        return PlacedServers(own, self.name, self._current, self.membership)

    def dispatcher(self, limits: QueueLimits, runner: Runner, decisions: DecisionService) -> TemporalDispatcher:
        claims = Claims(self.store, self.name, limits, decisions.expire_run)
        activities = RunActivities(self.store, self._cluster, claims, runner.advance)
        new_runs = NewRuns(self.store, self.temporal, claims, activities)
        return TemporalDispatcher(self.store, limits, self.temporal, activities, new_runs, self._lead)

    def join(self, services: NodeServices) -> None:
        """Call this last, once the node's keys are known to be the cluster's."""
        self._services = services
        save_cluster_id(self._state, self.id)
        refreshes: dict[str, Refresh] = {
            **dict.fromkeys(("token.issued", "token.revoked"), services.tokens.refresh),
            **dict.fromkeys(("tools.pinned", "tool.accepted"), self._read_pins),
            **dict.fromkeys(("automation.created", "automation.deleted"), services.triggers.sync),
        }

        def on_record(record: Record) -> None:
            if refresh := refreshes.get(record.type):
                self._schedule(refresh)

        self.store.listen(on_record, "elsewhere")
        self.store.follower.on_message = services.run_events.receive
        services.run_events.broadcast = self.store.broadcast
        self._schedule(self._on_join)

    async def _on_join(self) -> None:
        await self._services.remote_tasks.resume(lambda sender: sender == self.name)
        await self.temporal.tried.wait()
        for warning in (await self.membership.view())["warnings"]:
            log.warning("%s", warning)

    def on_reload(self) -> None:
        self._schedule(self._read_pins)

    def _schedule(self, refresh: Refresh) -> None:
        if refresh not in self._queued:
            self._queued.add(refresh)
            self._stale.put_nowait(refresh)

    async def _read_pins(self) -> None:
        servers = self._current().config.servers
        await self._services.catalog.read_pins([name for name, one in servers.items() if not one.runs_on(self.name)])
        self._services.planning.tools_changed()

    async def keep_refreshed(self) -> None:
        while True:
            self._queued.discard(refresh := await self._stale.get())
            while not await _succeeds(refresh):
                await asyncio.sleep(1)

    async def _lead(self) -> None:
        """The work that only the leader does."""
        async with asyncio.TaskGroup() as group:
            group.create_task(self._services.maintenance.run_as_leader())
            while True:
                await _succeeds(self._take_over)
                await asyncio.sleep(self._cluster.timeout.total_seconds())

    async def _take_over(self) -> None:
        """A node that has left may have loaded triggers from another configuration, or been watching a remote task."""
        up = await self.membership.up()
        if len({one["config"] for one in up}) == 1:
            await self._services.triggers.reload()
        await self._services.remote_tasks.resume(lambda sender: all(one["name"] != sender for one in up))


async def _succeeds(job: Refresh) -> bool:
    try:
        await job()
    except StoreError as error:
        log.warning("cannot catch up with the other nodes, and will try again: %s", error)
        return False
    return True
