"""Prometheus metrics. Counters follow the audit records, so they count what was committed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client import disable_created_metrics as _disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from epicd.config.documents.runtime import Runtime
from epicd.daemon.dispatcher import Dispatcher
from epicd.domain.calls import CALL_ENDINGS, Tier
from epicd.domain.cloud import Usage
from epicd.domain.errors import StoreError
from epicd.domain.jobs import JobState
from epicd.domain.records import Record
from epicd.domain.runs import RUN_ENDINGS, RunState
from epicd.federation.servers import Federation
from epicd.gate.catalog import Catalog
from epicd.planner.service import PlannerService
from epicd.policy.active_config import CurrentConfig
from epicd.store.database import Store, Transaction

_CALL_ENDINGS = {f"call.{state}": state for state in CALL_ENDINGS}
_disable_created_metrics()  # type: ignore[no-untyped-call]


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(namespace="epicd", registry=registry)
        counter = partial(Counter, registry=registry)
        self._runs = counter("epicd_runs", "Runs that ended.", ["state"])
        self._calls = counter("epicd_calls", "Calls that ended.", ["tier", "outcome"])
        self._records = counter("epicd_audit_records", "Audit records written.")
        self._reloads = counter("epicd_config_reloads", "Reloads of the configuration.", ["result"])
        self._reload_ok = Gauge(
            "epicd_config_last_reload_successful", "1 unless the last reload was refused.", registry=registry
        )
        self._model = Histogram(
            "epicd_model_latency_seconds", "Time taken by the local models.", ["operation"], registry=registry
        )
        labels = ["agent", "provider", "model"]
        self._tokens = counter("epicd_model_tokens", "Tokens used at providers.", [*labels, "kind"])
        self._cost = counter("epicd_model_cost_dollars", "What they cost, where known.", labels)
        self._unpriced = counter("epicd_model_unpriced_requests", "Requests of unknown cost.", labels)
        self._local_tokens = counter("epicd_kept_local_tokens", "Provider tokens saved by planning locally.", ["agent"])
        fires = counter("epicd_trigger_fires", "Fires of triggers.", ["result"])
        jobs = counter("epicd_jobs", "Jobs that ended.", ["state"])
        notices = counter("epicd_notifications", "Notifications sent or dropped.", ["result"])
        retries = counter("epicd_call_retries", "Calls that were sent again.")
        # A series that first appears at 1 is missed by rate().
        self._by_record = {
            **{f"run.{state}": self._runs.labels(state) for state in RUN_ENDINGS},
            **{f"job.{state}": jobs.labels(state) for state in JobState if state.ended},
            **{f"trigger.{result}": fires.labels(result) for result in ("fired", "skipped", "withdrew")},
            **{f"notification.{result}": notices.labels(result) for result in ("sent", "dropped")},
            "call.retried": retries,
        }
        for tier, outcome in product(Tier, _CALL_ENDINGS.values()):
            self._calls.labels(tier, outcome)
        for result in ("applied", "refused"):
            self._reloads.labels(result)
        self._reload_ok.set(1)

    def count_record(self, record: Record) -> None:
        self._records.inc()
        if record.type in self._by_record:
            self._by_record[record.type].inc()
        elif record.type in _CALL_ENDINGS:
            self._calls.labels(record.tier, _CALL_ENDINGS[record.type]).inc()

    def note_reload(self, *, applied: bool) -> None:
        self._reloads.labels("applied" if applied else "refused").inc()
        self._reload_ok.set(applied)

    def note_usage(self, usage: Usage) -> None:
        labels = usage.agent, usage.provider, usage.model
        if usage.kept_local:
            self._local_tokens.labels(usage.agent).inc(usage.kept_local)
            return
        for kind in ("input", "output", "cached"):
            self._tokens.labels(*labels, kind).inc(getattr(usage, kind))
        if usage.cost is None:
            self._unpriced.labels(*labels).inc()
        else:
            self._cost.labels(*labels).inc(usage.cost)

    def note_latency(self, operation: str, seconds: float) -> None:
        self._model.labels(operation).observe(seconds)


@dataclass(frozen=True, eq=False)
class Gauges(Collector):
    """Metrics that are read at each scrape, on the scrape's thread."""

    current: CurrentConfig
    store: Store
    federation: Federation
    catalog: Catalog
    planning: PlannerService
    dispatcher: Dispatcher

    def collect(self) -> Iterator[Metric]:
        try:
            stored = self.store.read_blocking(partial(_stored, self.current().config.runtime))
        except StoreError:
            stored = []
        yield from stored
        yield GaugeMetricFamily("epicd_store_up", "1 while the store can be read.", bool(stored))
        yield GaugeMetricFamily("epicd_dispatcher_up", "0 while Temporal cannot be used.", not self.dispatcher.error)
        yield GaugeMetricFamily("epicd_ready", "1 once the model is loaded and tools are indexed.", self.planning.ready)
        up = GaugeMetricFamily("epicd_server_up", "1 while the server is connected and healthy.", labels=["server"])
        tools = GaugeMetricFamily("epicd_server_tools", "Tools that the server offers.", labels=["server"])
        changed = GaugeMetricFamily("epicd_server_tools_held", "Changed tools not yet accepted.", labels=["server"])
        reconnects = CounterMetricFamily("epicd_server_reconnects", "Attempts to connect again.", labels=["server"])
        for name, connection in list(self.federation.connections.items()):
            entries = self.catalog.entries(name)
            up.add_metric([name], connection.state == "ready")
            tools.add_metric([name], len(entries))
            changed.add_metric([name], sum(entry.pinned is not None for entry in entries))
            reconnects.add_metric([name], connection.reconnects)
        yield from (up, tools, changed, reconnects)


def _stored(runtime: Runtime, tx: Transaction) -> list[Metric]:
    waiting = tx.outbox.waiting()
    unsent = GaugeMetricFamily("epicd_notifications_waiting", "Not yet sent.", labels=["channel"])
    for channel in runtime.notifications:
        unsent.add_metric([channel.name], waiting.get(channel.name, 0))
    runs = GaugeMetricFamily("epicd_runs_open", "Runs that have not ended.", labels=["state"])
    for state in RunState:
        if not state.ended:
            runs.add_metric([state], tx.runs.count(state))
    return [
        runs,
        unsent,
        GaugeMetricFamily(
            "epicd_calls_unknown", "Calls that wait for `runs resolve`.", len(tx.calls.runs_with_unknown())
        ),
        GaugeMetricFamily(
            "epicd_approvals_pending", "Approvals that wait for a person.", tx.approvals.count("pending")
        ),
        GaugeMetricFamily("epicd_reviews_pending", "Calls that ran and await review.", tx.reviews.count("pending")),
        GaugeMetricFamily("epicd_pauses", "Pauses in force.", len(tx.pauses.all())),
    ]
