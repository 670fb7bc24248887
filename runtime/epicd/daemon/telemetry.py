"""Sends traces and logs over OTLP. They are made from the store, so an outage or a restart only delays them."""

import asyncio
import logging
import time
from dataclasses import dataclass

import httpx2

from epicd.audit.log import AuditLog
from epicd.config.documents.runtime import TelemetryConfig
from epicd.daemon.logs import RECENT
from epicd.domain.backoff import backoff
from epicd.domain.records import Record
from epicd.domain.runs import RUN_ENDINGS, Run
from epicd.federation.outbound import Outbound, retry_after
from epicd.policy.active_config import CurrentConfig
from epicd.runs.timeline import Interval, timeline
from epicd.store.database import Transaction

log = logging.getLogger(__name__)

_CURSOR = "otlp"
_PAGE = 200
_ENDINGS = {f"run.{state}" for state in RUN_ENDINGS}
_SECONDS = 10


@dataclass(frozen=True)
class _Page:
    through: int
    records: list[Record]
    runs: dict[str, Run]
    ended: list[tuple[Run, list[Interval]]]


class TelemetryExporter:
    def __init__(self, current: CurrentConfig, audit: AuditLog) -> None:
        self._current = current
        self._audit = audit
        self._sent = -1
        self._traced = -1
        self._off_at = audit.head[0]
        self._quiet_until, self._failures = 0.0, 0
        self.error: str | None = None

    async def flush(self, *, of_records: bool) -> None:
        """Every node of a cluster sends its own log lines. Only the leader sends audit records and traces."""

        def behind() -> bool:
            return bool(RECENT) or (of_records and self._sent < self._audit.head[0])

        settings = self._current().config.runtime.telemetry
        if settings is None:
            self._off_at, self.error = self._audit.head[0], None
            RECENT.clear()
        elif time.monotonic() >= self._quiet_until and behind():
            try:
                async with Outbound(lambda: [settings.endpoint]).client(settings.headers, _SECONDS) as client:
                    while behind():
                        await self._send_a_page(client, settings, of_records)
                self.error, self._failures = None, 0
            except (httpx2.HTTPError, TimeoutError) as error:
                if not self.error:
                    log.warning("cannot send telemetry, and will keep trying: %s", str(error) or "it timed out")
                self.error = str(error) or "it timed out"
                asked = retry_after(error.response) if isinstance(error, httpx2.HTTPStatusError) else 0
                delay = max(backoff(self._failures, first=1, longest=60), asked)
                self._quiet_until = time.monotonic() + min(delay, 600)
                self._failures += 1

    async def _send_a_page(self, client: httpx2.AsyncClient, settings: TelemetryConfig, of_records: bool) -> None:
        from epicd.daemon import otlp  # it needs an extra

        page = await self._audit.store.transact(self._read) if of_records else _Page(0, [], {}, [])
        lines = list(RECENT)[:_PAGE]
        if page.ended:
            await _post(client, settings, "traces", otlp.traces(page.ended))
            self._traced = page.through
        await _post(client, settings, "logs", otlp.logs(page.records, page.runs, lines))
        while RECENT and RECENT[0] in lines:
            RECENT.popleft()
        if of_records:
            await self._audit.store.transact(lambda tx: tx.records.move_cursor(_CURSOR, page.through))
            self._sent = page.through

    def _read(self, tx: Transaction) -> _Page:
        """Reads the next page. When first enabled, telemetry starts from that moment, not from the log's start."""
        if (after := tx.records.cursor(_CURSOR, unset=-1)) < 0:
            tx.records.move_cursor(_CURSOR, after := self._off_at)
        after = max(after, (tx.records.first() or 1) - 1)
        through = min(after + _PAGE, self._audit.head[0])
        records = tx.records.between(after, through)
        runs = {id_: run for id_ in {record.run for record in records} if (run := tx.runs.get(id_))}
        ended = [
            runs[one.run] for one in records if one.type in _ENDINGS and one.run in runs and one.seq > self._traced
        ]
        traces = [(run, timeline(run, tx.calls.of(run.id), tx.usages.of(run.id), run.ended_at or "")) for run in ended]
        return _Page(through, records, runs, traces)


async def _post(client: httpx2.AsyncClient, settings: TelemetryConfig, signal: str, body: bytes) -> None:
    """Does not retry data that was refused as bad, as OTLP says, or a 404 from a backend without that signal."""
    url, headers = f"{settings.endpoint.rstrip('/')}/v1/{signal}", {"Content-Type": "application/x-protobuf"}
    async with asyncio.timeout(_SECONDS):
        reply = await client.post(url, content=body, headers=headers, follow_redirects=False)
    if not reply.is_success and reply.status_code not in (400, 404, 413):
        problem = f"{url} answered {reply.status_code} {reply.reason_phrase}"
        raise httpx2.HTTPStatusError(problem, request=reply.request, response=reply)
