"""Periodic work: expiry, undos, the outbox, telemetry, retention, and the audit log's upkeep."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from functools import partial

from epicd.audit.log import AuditLog
from epicd.audit.retention import prune
from epicd.audit.search import index_next_block
from epicd.audit.sinks import Sinks
from epicd.audit.syslog import SyslogForwarder
from epicd.config.documents.runtime import AuditConfig
from epicd.daemon.telemetry import TelemetryExporter
from epicd.domain.errors import EpicdError
from epicd.gate.decisions import DecisionService
from epicd.jobs.service import JobService
from epicd.notifications.sender import NotificationSender
from epicd.policy.active_config import CurrentConfig
from epicd.runs import retention
from epicd.runs.journal import Journal
from epicd.runs.undo_scheduler import UndoScheduler
from epicd.store.record_index import BLOCK

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.5
_PRUNE_SECONDS = 3600
_INDEX_REST_SECONDS = 0.02


class Maintenance:
    def __init__(
        self,
        current: CurrentConfig,
        journal: Journal,
        audit: AuditLog,
        decisions: DecisionService,
        jobs: JobService,
        notifications: NotificationSender,
        undos: UndoScheduler,
    ) -> None:
        self._undos = undos
        self._current = current
        self._journal = journal
        self._audit = audit
        self._decisions = decisions
        self._jobs = jobs
        self._notifications = notifications
        self._forwarder: SyslogForwarder | None = None
        self._is_leader = not audit.store.shared
        self._sign_at = 0.0
        self._prune_at = 0.0
        self._pruned_under: object = None
        self._prunings = 0
        self._indexed_at: object = None
        self.exporter = TelemetryExporter(current, audit)
        self.sinks = Sinks(audit, lambda: self._settings.sinks)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for job in (self._sign, self._export):
                group.create_task(_repeat(job))
            if not self._audit.store.shared:
                await self.run_as_leader()

    async def run_as_leader(self) -> None:
        """Runs the jobs that only one node of a cluster may do at a time."""
        self._is_leader = True
        try:
            async with asyncio.TaskGroup() as group:
                for job in (
                    self._expire,
                    self._jobs.give_verdicts,
                    self._notify,
                    self._forward,
                    self._feed,
                    self._prune,
                    self._index,
                ):
                    group.create_task(_repeat(job))
                group.create_task(_repeat(self._undos.start_due, self._undos.wait))
        finally:
            self._is_leader = not self._audit.store.shared
            self._notifications.stop()

    async def finish(self) -> None:
        self._sign_at = 0
        await _attempt(self._sign)
        if self._is_leader:
            await asyncio.gather(_attempt(self._forward), self.sinks.finish())
        if self._forwarder:
            self._forwarder.close()

    @property
    def _settings(self) -> AuditConfig:
        return self._current().config.runtime.audit

    async def _expire(self) -> None:
        """Skips approvals and runs in a cluster, where each run's workflow has its own timer."""
        store = self._audit.store
        while await store.transact(
            lambda tx: self._jobs.expire(tx) or (not store.shared and self._decisions.expire(tx)), lock="expiry"
        ):
            pass

    async def _notify(self) -> None:
        await self._notifications.start_senders(self._audit.head[0])

    async def _feed(self) -> None:
        self.sinks.start_deliveries()

    async def _export(self) -> None:
        await self.exporter.flush(of_records=self._is_leader)

    async def _sign(self) -> None:
        if time.monotonic() >= self._sign_at:
            await asyncio.to_thread(self._audit.sign)
            self._sign_at = time.monotonic() + self._settings.checkpoint_every.total_seconds()

    async def _forward(self) -> None:
        address = self._settings.syslog
        if self._forwarder and self._forwarder.address != address:
            self._forwarder.close()
            self._forwarder = None
        if address:
            self._forwarder = self._forwarder or SyslogForwarder(self._audit, address)
            await self._forwarder.flush()

    async def _prune(self) -> None:
        """Prunes each hour, and after each reload."""
        settings, active = self._settings, self._current()
        if time.monotonic() >= self._prune_at or self._pruned_under is not active:
            self._prune_at, self._pruned_under = time.monotonic() + _PRUNE_SECONDS, active
            drop_batch = partial(retention.drop_batch, self._journal, active.config.runtime.retention)
            while await self._audit.store.transact(drop_batch):
                pass
            delivered = await self._audit.store.transact(self.sinks.last_delivered)
            if count := await asyncio.to_thread(prune, self._audit, settings.max_age, settings.max_size, delivered):
                log.info("pruned %d audit records", count)
                self._prunings += 1

    async def _index(self) -> None:
        """Works when a block has filled, or after a pruning. Each signing brings a cluster's head up to date."""
        if (state := (self._audit.head[0] // BLOCK, self._prunings)) != self._indexed_at:
            while await asyncio.to_thread(index_next_block, self._audit):
                await asyncio.sleep(_INDEX_REST_SECONDS)
            self._indexed_at = state


async def _repeat(
    job: Callable[[], Awaitable[None]], sleep: Callable[[float], Awaitable[None]] = asyncio.sleep
) -> None:
    """Aligns every job to the same tick, so that an idle daemon wakes once for all of them."""
    while True:
        pause = _TICK_SECONDS if await _attempt(job) else 5
        await sleep(pause - time.monotonic() % _TICK_SECONDS)


async def _attempt(job: Callable[[], Awaitable[None]]) -> bool:
    try:
        await job()
    except (EpicdError, OSError, ValueError) as error:
        log.error("cannot %s: %s", job.__name__.strip("_"), error)
        return False
    return True
