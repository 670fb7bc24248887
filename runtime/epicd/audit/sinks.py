"""Delivers every audit record to each plug-in sink, in order and at least once. A bad sink delays only itself."""

import asyncio
import json
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from epicd.audit import chain
from epicd.audit.log import PAGE, AuditLog
from epicd.config import plugins
from epicd.config.documents.plugins import Sink
from epicd.domain.backoff import backoff
from epicd.domain.errors import EpicdError
from epicd.domain.plugins import Event, event_from
from epicd.store.database import Transaction

log = logging.getLogger(__name__)

STUCK_SECONDS = 30
_SHUTDOWN_SECONDS = 2


@dataclass
class _Delivery:
    sink: Sink
    sent: int = -1
    task: asyncio.Task[None] | None = None
    called_at: float = 0
    retry_at: float = 0
    failures: int = 0


def events_after(after: int, tx: Transaction) -> list[Event]:
    """The next page of events. Pruned records are skipped."""
    after = max(after, (tx.records.first() or 1) - 1)
    return [event_from(json.loads(chain.line(record))) for record in tx.records.between(after, after + PAGE)]


class Sinks:
    def __init__(self, audit: AuditLog, configured: Callable[[], Sequence[Sink]]) -> None:
        self._audit = audit
        self._configured = configured
        self._calls = plugins.PluginCaller()
        self._deliveries: dict[str, _Delivery] = {}
        self.errors: dict[str, str] = {}

    def start_deliveries(self) -> None:
        """Starts a background task for each sink that is behind."""
        sinks, now = {sink.title: sink for sink in self._configured()}, time.monotonic()
        for name, delivery in list(self._deliveries.items()):
            stuck = delivery.task and now - delivery.called_at > STUCK_SECONDS
            if stuck:
                self._report_error(name, f"it has not returned for {STUCK_SECONDS}s")
            # Let a running call end first, so that a sink never has two pages at once.
            if sinks.get(name) != delivery.sink and (stuck or not delivery.task):
                if delivery.task:
                    delivery.task.cancel()
                del self._deliveries[name]
                self.errors.pop(name, None)
        for name, sink in sinks.items():
            delivery = self._deliveries.setdefault(name, _Delivery(sink))
            if not delivery.task and delivery.sent < self._audit.head[0] and now >= delivery.retry_at:
                delivery.called_at, delivery.task = (
                    now,
                    asyncio.create_task(self._deliver(delivery), name=f"sink {name}"),
                )

    def last_delivered(self, tx: Transaction) -> int | None:
        return min((tx.records.cursor(_cursor(sink)) for sink in self._configured()), default=None)

    async def finish(self) -> None:
        """Waits briefly for deliveries. The rest are delivered after the next start."""
        self.start_deliveries()
        if tasks := [delivery.task for delivery in self._deliveries.values() if delivery.task]:
            _, late = await asyncio.wait(tasks, timeout=_SHUTDOWN_SECONDS)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)

    async def _deliver(self, delivery: _Delivery) -> None:
        store, sink = self._audit.store, delivery.sink
        try:
            delivery.sent = await store.read(lambda tx: tx.records.cursor(_cursor(sink)))
            while sink in self._configured() and (
                events := await store.read_page(partial(events_after, delivery.sent))
            ):
                through, delivery.called_at = events[-1].raw["seq"], time.monotonic()
                await self._calls.plugin(plugins.SINKS, sink.plugin, sink.settings, events)
                await store.transact(partial(_save_cursor, sink, through), lock=_cursor(sink))
                delivery.sent, delivery.failures = through, 0
                self.errors.pop(sink.title, None)
        except EpicdError as error:
            self._report_error(sink.title, str(error))
            delivery.retry_at = time.monotonic() + backoff(delivery.failures, first=0.5, longest=60)
            delivery.failures += 1
        finally:
            delivery.task = None

    def _report_error(self, name: str, error: str) -> None:
        if name not in self.errors:
            log.warning("the audit sink %s is falling behind, and its records are kept for it: %s", name, error)
        self.errors[name] = error


def _cursor(sink: Sink) -> str:
    return f"sink {sink.title}"


def _save_cursor(sink: Sink, seq: int, tx: Transaction) -> None:
    tx.records.move_cursor(_cursor(sink), seq)
