"""Opens, searches and closes the configured knowledge bases."""

import asyncio
import shutil
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import TYPE_CHECKING

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from epicd.config.snapshot import Snapshot
from epicd.domain.errors import NotFoundError, UnavailableError
from epicd.domain.names import did_you_mean
from epicd.domain.passages import Passage, Ranking
from epicd.domain.timed_wait import wait_for_event
from epicd.domain.values import Json, digest
from epicd.egress.embedding import Requester
from epicd.knowledge.query import clip
from epicd.retrieval.deps import RetrievalDeps

if TYPE_CHECKING:
    from epicd.retrieval.base import KnowledgeBase

_INDEX_WAIT_SECONDS = 3  # searches wait this long after a base opens; a larger base is searched while it is indexed
_DAEMON = Requester()


@dataclass
class _SearchStats:
    searches: int = 0
    seconds: float = 0
    latest: deque[float] = field(default_factory=lambda: deque(maxlen=200))


@dataclass(frozen=True)
class _OpenBase:
    base: "KnowledgeBase"
    task: asyncio.Task[None]
    opened: float
    stats: _SearchStats


class RetrievalService(Collector):
    def __init__(self, deps: RetrievalDeps) -> None:
        self._deps = deps
        self._bases: dict[str, _OpenBase] = {}
        self._applied = asyncio.Event()

    @property
    def ready(self) -> bool:
        return self._applied.is_set() and all(entry.base.indexed.is_set() for entry in self._bases.values())

    async def apply(self, config: Snapshot) -> None:
        self._applied.clear()
        try:
            before = dict(self._bases)
            for name, entry in before.items():
                if config.knowledge.get(name) != entry.base.settings:
                    await self._close(name)
            if config.knowledge or before or self._deps.folder.exists():
                await asyncio.to_thread(self._prepare, config)
            for name in config.knowledge.keys() - self._bases.keys():
                from epicd.retrieval.base import KnowledgeBase

                base = KnowledgeBase(config.knowledge[name], config.root, self._deps.folder / _folder(name), self._deps)
                stats = before[name].stats if name in before else _SearchStats()
                self._bases[name] = _OpenBase(base, asyncio.create_task(base.keep_indexed()), time.monotonic(), stats)
        finally:
            self._applied.set()

    async def close(self) -> None:
        await asyncio.gather(*map(self._close, list(self._bases)))

    async def search(
        self, name: str, query: str, limit: int, ranking: Ranking | None = None, requester: Requester = _DAEMON
    ) -> list[Passage]:
        """Returns passages without secrets, best first. The caller must check that the requester may see the base."""
        await self._applied.wait()
        if not (entry := self._bases.get(name)):
            raise NotFoundError(f'there is no knowledge base "{name}"{did_you_mean(name, self._bases)}')
        if not entry.base.indexed.is_set():
            await wait_for_event(entry.base.indexed, entry.opened + _INDEX_WAIT_SECONDS - time.monotonic())
        started, clean = time.monotonic(), self._deps.current().redactor.without_secrets
        query = clip(await asyncio.to_thread(clean, query))
        try:
            found = await entry.base.search(query, limit, ranking, requester) if query.strip() else []
        except UnavailableError as error:
            raise UnavailableError(f'cannot search the knowledge base "{name}": {error}') from None
        # Redact again: a value may have become a secret since it was indexed.
        found = [replace(one, section=clean(one.section), text=clean(one.text)) for one in found]
        entry.stats.latest.append(time.monotonic() - started)
        entry.stats.searches += 1
        entry.stats.seconds += entry.stats.latest[-1]
        return found

    def unreadable(self, name: str) -> dict[str, str]:
        return self._bases[name].base.unreadable() if name in self._bases else {}

    def status(self) -> list[Json]:
        return [
            entry.base.status()
            | {"searches": entry.stats.searches, "latency_ms": _percentiles(sorted(entry.stats.latest))}
            for _, entry in sorted(self._bases.items())
        ]

    def collect(self) -> Iterator[Metric]:
        gauges = {"files": "Files indexed.", "chunks": "Chunks indexed.", "skipped_count": "Files skipped."}
        statuses, bases = self.status(), dict(self._bases)
        for key, meaning in gauges.items():
            gauge = GaugeMetricFamily(f"epicd_knowledge_{key.replace('count', 'files')}", meaning, labels=["base"])
            for status in statuses:
                gauge.add_metric([status["name"]], status[key])
            yield gauge
        failing = GaugeMetricFamily("epicd_knowledge_failing", "1 while a part of indexing fails.", labels=["base"])
        for status in statuses:
            failing.add_metric([status["name"]], bool(status["error"]))
        searches = CounterMetricFamily("epicd_knowledge_searches", "Searches.", labels=["base"])
        seconds = CounterMetricFamily("epicd_knowledge_search_seconds", "Time taken by searches.", labels=["base"])
        for name, one in bases.items():
            searches.add_metric([name], one.stats.searches)
            seconds.add_metric([name], one.stats.seconds)
        yield from (failing, searches, seconds)

    def _prepare(self, config: Snapshot) -> None:
        """Deletes the index of each base that is no longer configured."""
        if config.knowledge:
            import_module("epicd.retrieval.base")  # a slow import, so done off the event loop
        wanted = set(map(_folder, config.knowledge))
        with suppress(OSError):
            for folder in self._deps.folder.iterdir():
                if folder.name not in wanted:
                    shutil.rmtree(folder)

    async def _close(self, name: str) -> None:
        entry = self._bases.pop(name)
        entry.task.cancel()
        await entry.base.close()


def _folder(name: str) -> str:
    return f"{name[:40]}-{digest(name)[:8]}"


def _percentiles(seconds: list[float]) -> Json | None:
    shares = {"median": 0.5, "p95": 0.95}
    return {key: round(1000 * seconds[int(at * len(seconds))], 1) for key, at in shares.items()} if seconds else None
