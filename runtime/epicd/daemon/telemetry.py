"""Sends traces and logs over OTLP. They are made from the store, so an outage or a restart only delays them."""

import asyncio
import logging
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlsplit

import httpx2

from epicd.audit.log import AuditLog
from epicd.config.documents.runtime import TelemetryConfig
from epicd.daemon.logs import RECENT, LogLine
from epicd.domain.backoff import backoff
from epicd.domain.records import Record
from epicd.domain.runs import RUN_ENDINGS, Run
from epicd.domain.values import shorten
from epicd.federation.outbound import Outbound, retry_after
from epicd.policy.active_config import CurrentConfig
from epicd.runs.timeline import Interval, timeline
from epicd.store.database import Transaction

log = logging.getLogger(__name__)

T = TypeVar("T")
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
        self._settings: TelemetryConfig | None = None
        self._outage: str | None = None
        self._refusals: dict[str, str] = {}  # by signal, until the collector next accepts that signal
        self.dropped = 0  # traces and log records that the collector has refused, under the present settings
        self.last_refusal: str | None = None

    @property
    def error(self) -> str | None:
        return "; ".join(filter(None, [self._outage, *self._refusals.values()])) or None

    async def flush(self, *, of_records: bool) -> None:
        """Every node of a cluster sends its own log lines. Only the leader sends audit records and traces."""

        def behind() -> bool:
            return bool(RECENT) or (of_records and self._sent < self._audit.head[0])

        settings = self._current().config.runtime.telemetry
        if settings != self._settings:
            self._settings, self._quiet_until, self._failures = settings, 0.0, 0
            self._outage, self._refusals, self.dropped, self.last_refusal = None, {}, 0, None
        if settings is None:
            self._off_at = self._audit.head[0]
            RECENT.clear()
        elif time.monotonic() >= self._quiet_until and behind():
            try:
                async with Outbound(lambda: [_url(settings, one) for one in settings.signals]).client(
                    settings.headers, _SECONDS
                ) as client:
                    while behind():
                        await self._send_a_page(client, settings, of_records)
                self._outage, self._failures = None, 0
            except (httpx2.HTTPError, TimeoutError) as error:
                if not self._outage:
                    log.warning("cannot send telemetry, and will keep trying: %s", str(error) or "it timed out")
                self._outage = str(error) or "it timed out"
                asked = retry_after(error.response) if isinstance(error, httpx2.HTTPStatusError) else 0
                delay = max(backoff(self._failures, first=1, longest=60), asked)
                self._quiet_until = time.monotonic() + min(delay, 600)
                self._failures += 1

    async def _send_a_page(self, client: httpx2.AsyncClient, settings: TelemetryConfig, of_records: bool) -> None:
        from epicd.daemon import otlp  # it needs an extra

        page = await self._audit.store.transact(self._read, lock=_CURSOR) if of_records else _Page(0, [], {}, [])
        lines = list(RECENT)[:_PAGE]

        def logs(entries: Sequence[Record | LogLine]) -> bytes:
            records = [one for one in entries if isinstance(one, Record)]
            return otlp.logs(records, page.runs, [one for one in entries if isinstance(one, LogLine)])

        if page.ended:
            await self._export(client, settings, "traces", page.ended, otlp.traces)
            self._traced = page.through
        await self._export(client, settings, "logs", list[Record | LogLine]([*page.records, *lines]), logs)
        while RECENT and RECENT[0] in lines:
            RECENT.popleft()
        if of_records:
            await self._audit.store.transact(lambda tx: tx.records.move_cursor(_CURSOR, page.through), lock=_CURSOR)
            self._sent = page.through

    async def _export(
        self,
        client: httpx2.AsyncClient,
        settings: TelemetryConfig,
        signal: str,
        items: Sequence[T],
        encode: Callable[[Sequence[T]], bytes],
    ) -> None:
        """Sends a batch that is too large again in halves. Other refused data is dropped and counted, as OTLP says."""
        from epicd.daemon import otlp

        if signal not in settings.signals or not items:
            return
        url, headers = _url(settings, signal), {"Content-Type": "application/x-protobuf"}
        async with asyncio.timeout(_SECONDS):
            reply = await client.post(url, content=encode(items), headers=headers, follow_redirects=False)
        answer = f"{url.partition('?')[0]} answered {reply.status_code} {reply.reason_phrase}"
        if reply.status_code == 413 and len(items) > 1:
            for half in (items[: len(items) // 2], items[len(items) // 2 :]):
                await self._export(client, settings, signal, half, encode)
        elif reply.status_code == 404:
            self._drop(signal, len(items), f"{answer}; check the endpoint, or leave {signal} out of telemetry.signals")
        elif reply.status_code in (400, 413):
            self._drop(signal, len(items), answer, otlp.error_message(reply.content, _is_protobuf(reply)))
        elif not reply.is_success:
            raise httpx2.HTTPStatusError(answer, request=reply.request, response=reply)
        elif "html" in reply.headers.get("content-type", "") and reply.content.lstrip().startswith(b"<"):
            self._drop(signal, len(items), f"{answer} with a web page; use the collector's OTLP/HTTP port")
        elif _is_protobuf(reply) and (rejected := otlp.rejected(reply.content))[0] > 0:
            self._drop(signal, rejected[0], f"{answer}, but rejected a part", rejected[1])
        else:
            self._refusals.pop(signal, None)

    def _drop(self, signal: str, count: int, answer: str, quoted: str = "") -> None:
        quoted = " ".join("".join(one if one.isprintable() else " " for one in quoted[:4000]).split())
        reason = shorten(self._current().redactor.without_secrets(f"{answer}: {quoted}" if quoted else answer), 500)
        if signal not in self._refusals and reason != self.last_refusal:  # the warning is itself exported
            log.warning("telemetry is being dropped: %s", reason)
        self._refusals[signal] = self.last_refusal = reason
        self.dropped += count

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
        traces = [(run, timeline(tx, run)) for run in ended]
        return _Page(through, records, runs, traces)


def _url(settings: TelemetryConfig, signal: str) -> str:
    parts = urlsplit(settings.endpoint)
    base = re.sub(r"/v1(/traces|/logs)?$", "", parts.path.rstrip("/"))
    return parts._replace(path=f"{base}/v1/{signal}").geturl()


def _is_protobuf(reply: httpx2.Response) -> bool:
    return "protobuf" in reply.headers.get("content-type", "")
