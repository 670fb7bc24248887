"""Fires a `tail` or `journal` trigger. Its position and its counts commit with its fires, so a line counts once."""

import asyncio
import json
import logging
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from epicd.config.expressions import evaluating
from epicd.config.log_checks import file_fault
from epicd.domain.errors import BusyError, ConflictError, StoppingError, StoreError, UnavailableError
from epicd.domain.names import new_id
from epicd.domain.values import Json, canonical
from epicd.jobs.events import TriggerEvent, evaluate
from epicd.jobs.fires import ActiveTrigger
from epicd.jobs.logs import thresholds
from epicd.jobs.logs.journal import JournalSource
from epicd.jobs.logs.matching import Hit, find_hits
from epicd.jobs.logs.problems import Problems
from epicd.jobs.logs.source import Batch, LogSource
from epicd.jobs.logs.tail import TailSource
from epicd.jobs.trigger_runner import MAX_BATCH, TriggerRunner
from epicd.policy.active_config import CurrentConfig
from epicd.runs.seals import Seals
from epicd.store.database import Store, Transaction

log = logging.getLogger(__name__)

_RETRY_SECONDS, _QUEUE_SECONDS = 1.0, 0.25
_MAX_HITS = 5000  # in one commit
_EXPIRY_SECONDS, _DROPPED = 1.0, 5000
_SAVE_SECONDS = 2.0  # lines that match nothing can safely be read again, so their position is saved only this often


class LogFollower:
    def __init__(
        self,
        store: Store,
        runner: TriggerRunner,
        current: CurrentConfig,
        seals: Seals,
        active: Callable[[], ActiveTrigger],
    ) -> None:
        self._store, self._runner, self._current, self._active = store, runner, current, active
        self._seals = seals
        self._id, trigger, root = active().id, active().trigger, current().config.root
        self._path = root / trigger.tail if trigger.tail else None
        self._source: LogSource = (
            JournalSource(trigger.journal, root) if trigger.journal else TailSource(root / str(trigger.tail))
        )
        # Each host of a cluster has its own logs. Nodes on one host share a position, and the first commit wins.
        self._log = f"{self._id} {socket.gethostname()}" if store.shared else self._id
        self._stored: str | None = None  # the position in the store, or None if the source must seek to it first
        self._saved_at = self._expires_at = 0.0
        self._is_dirty = False
        self._problems = Problems(self._id)
        self.begun = asyncio.Event()  # set once there is a stored position, or a reason why there is none

    @property
    def error(self) -> str | None:
        return self._problems.error

    @property
    def warning(self) -> str | None:
        return self._problems.warning

    async def run(self) -> None:
        try:
            while True:
                await self._step()
        except StoppingError:
            return
        finally:
            self._source.close()

    async def _step(self) -> None:
        try:
            if self._stored is None:
                await self._seek()
            batch = await self._source.read()
        except (OSError, UnavailableError, StoreError, ConflictError) as error:
            await self._report(error)
            return
        self._problems.set_error(None)
        try:
            await self._take(batch)
        except ConflictError:  # another node has read on, or has changed the trigger
            self._stored = None
            await asyncio.sleep(_QUEUE_SECONDS)
        except StoreError as error:
            self._stored = None
            await self._report(error)

    async def _seek(self) -> None:
        stored = await self._store.read(lambda tx: tx.logs.position(self._log))
        if stored is None:
            stored = canonical(await self._source.end())
            await self._runner.fire_some(self._active(), [], lambda tx, _: self._save(None, stored, tx))
        await self._source.seek(json.loads(stored))
        self._stored = stored
        self.begun.set()

    async def _report(self, error: Exception) -> None:
        """A log that is missing for a while is normal. If it cannot be read, someone should hear of it."""
        reason = str(error)
        if isinstance(error, OSError) and self._path:
            fault = await asyncio.to_thread(file_fault, self._path)
            reason = fault or f"cannot read {self._path}: {error.strerror}"
        has_lasted = self._problems.set_error(reason)
        self.begun.set()
        if has_lasted and not isinstance(error, FileNotFoundError | StoreError | ConflictError):
            with suppress(StoreError):
                await self._runner.fire(self._active(), _lost(reason))
        await asyncio.sleep(_RETRY_SECONDS)

    async def _take(self, batch: Batch) -> None:
        active = self._active()
        found = await asyncio.to_thread(find_hits, active.trigger.match, batch)
        self._problems.note(found.losses | found.warnings, is_behind=batch.has_more)
        for loss in sorted(found.losses):
            await self._runner.fire(active, _lost(loss))
        self._is_dirty |= bool(batch.lines or found.losses or found.warnings or batch.has_more)
        hits = found.hits
        if not hits and self._is_dirty and (found.losses or time.monotonic() > self._saved_at + _SAVE_SECONDS):
            await self._commit(batch, [])
        if self._window and batch.is_idle and time.time() > self._expires_at:
            await self._drop_counters()
        while hits:
            try:
                hits = hits[await self._commit(batch, hits) :]
                self._problems.is_queue_full = False
            except BusyError:  # the log itself holds the backlog
                self._problems.is_queue_full = True
                await asyncio.sleep(_QUEUE_SECONDS)

    async def _commit(self, batch: Batch, hits: Sequence[Hit]) -> int:
        """Deals with as many of the hits as one transaction and the agent's queue can take. Returns how many."""
        active, before = self._active(), self._stored
        tally_of = await self._counter(hits[:_MAX_HITS])
        tally = await asyncio.to_thread(tally_of, len(hits))
        left_out: Json = {} if active.trigger.content else {"lines": []}
        events = [TriggerEvent(new_id("line"), event | left_out) for _, event in tally.events]
        events = await evaluating(lambda: [evaluate(active.trigger, event) for event in events])
        saved: list[tuple[int, str]] = []

        def save(tx: Transaction, fired: int) -> None:
            done = tally if fired == len(events) else tally_of(tally.events[fired][0])
            position = canonical(
                batch.position_after(hits[done.used].number if done.used < len(hits) else len(batch.lines))
            )
            self._save(before, position, tx)
            tx.logs.set_counters(self._log, done.counters)
            if done.counters:  # by the log's time, since a backlog's lines still count with those before them
                tx.logs.drop_counters(self._log, min(hit.at for hit in hits) - self._window, 2 * len(done.counters))
            saved[:] = [(done.used, position)]

        await self._runner.fire_some(active, events, save)
        used, self._stored = saved[0] if saved else (0, before)
        self._saved_at, self._is_dirty = time.monotonic(), False
        return used

    @property
    def _window(self) -> float:
        threshold = self._active().trigger.threshold
        return threshold.within.total_seconds() if threshold else 0

    async def _drop_counters(self) -> None:
        """For a log that has been read to its end."""
        before = time.time() - self._window - _EXPIRY_SECONDS
        lock = f"trigger {self._active().id}"
        dropped = await self._store.transact(lambda tx: tx.logs.drop_counters(self._log, before, _DROPPED), lock=lock)
        if dropped < _DROPPED:
            self._expires_at = time.time() + max(self._window / 4, _EXPIRY_SECONDS)

    async def _counter(self, hits: Sequence[Hit]) -> Callable[[int], thresholds.Tally]:
        """A function that tallies the first so many hits, or fewer."""
        if not (threshold := self._active().trigger.threshold):
            return lambda most: thresholds.each_line(hits[: min(most, MAX_BATCH)])
        names = await asyncio.to_thread(thresholds.counter_names, threshold, hits)
        sizes = await self._store.read(lambda tx: tx.logs.counter_sizes(self._log, list(set(names))))
        names = thresholds.loadable(names, sizes)
        stored = await self._store.read(lambda tx: tx.logs.counters(self._log, list(sizes.keys() & names)))
        named, redact = list(zip(names, hits, strict=False)), self._current().redactor.without_secrets

        def tally_of(most: int) -> thresholds.Tally:
            counters = {name: self._seals.decrypt_counter(text) for name, text in stored.items()}
            tally = thresholds.count(threshold, named[:most], counters, redact, MAX_BATCH)
            for name, counter in tally.counters.items():
                tally.counters[name] = counter and (self._seals.encrypt_counter(counter[0]), counter[1])
            return tally

        return tally_of

    def _save(self, before: str | None, position: str, tx: Transaction) -> None:
        if tx.logs.position(self._log) != before:
            raise ConflictError("another node has read further")
        tx.logs.set_position(self._id, self._log, position)


def _lost(reason: str) -> TriggerEvent:
    return TriggerEvent(new_id("line")).lost(reason)
