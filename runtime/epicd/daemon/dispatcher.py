"""Calls `advance` for each run that has work to do. Each agent has a bounded queue of its own."""

import asyncio
import json
import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from operator import countOf
from typing import Any
from weakref import WeakValueDictionary

from epicd.agent.advance import Progress
from epicd.config.documents.agent import Agent
from epicd.domain.backoff import backoff
from epicd.domain.errors import BusyError, StoppingError
from epicd.domain.events import RunStarted
from epicd.domain.fair_semaphore import FairSemaphore
from epicd.domain.records import Record
from epicd.policy.active_config import CurrentConfig
from epicd.store.database import Store, Transaction

log = logging.getLogger(__name__)

_MAX_RUNS = 10_000  # with this many runs queued or running, only an idle agent may add one


@dataclass(frozen=True)
class QueueLimits:
    current: CurrentConfig
    one_at_a_time: Callable[[str], bool]  # whether a trigger's runs are serial

    def of(self, agent: str) -> Agent:
        return self.current().config.agents.get(agent) or Agent.model_construct()


class Dispatcher(ABC):
    def __init__(self, limits: QueueLimits) -> None:
        self._limits = limits
        self._admitting: Counter[str] = Counter()
        self._draining = False

    @property
    def error(self) -> str | None:
        """Why no run can be advanced now, or None."""
        return None

    @contextmanager
    def queue_slot(self, agent: str) -> Iterator[None]:
        """Holds a place in the agent's queue while a run is admitted."""
        settings = self._limits.of(agent)
        if self._draining:
            raise StoppingError
        places = 1 if self._runs() >= _MAX_RUNS else settings.concurrency + settings.queue
        if self._runs_of(agent) + self._admitting[agent] >= places:
            raise BusyError(f'the queue of the agent "{agent}" is full; try again shortly')
        _count(self._admitting, agent, 1)
        try:
            yield
        finally:
            _count(self._admitting, agent, -1)

    def on_record(self, record: Record) -> None:  # noqa: B027
        """Called for each audit record, whichever node wrote it."""

    def on_run_started(self, _tx: Transaction, event: RunStarted) -> None:  # noqa: B027
        """Called before the commit, which may yet fail."""

    @abstractmethod
    def on_own_record(self, record: Record) -> None: ...

    @abstractmethod
    async def run(self) -> None:
        """Resumes the runs that were active when the daemon stopped."""

    @abstractmethod
    async def drain(self, seconds: float) -> None: ...

    @abstractmethod
    def _runs_of(self, agent: str) -> int:
        """Counts the agent's queued and running runs."""

    @abstractmethod
    def _runs(self) -> int: ...


class LocalDispatcher(Dispatcher):
    def __init__(self, store: Store, limits: QueueLimits, advance: Callable[[str], Awaitable[Progress]]) -> None:
        super().__init__(limits)
        self._store = store
        self._advance = advance
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._woken: set[str] = set()
        self._uncommitted: dict[str, str] = {}  # each run's agent; these runs still count as being admitted
        self._load: Counter[str] = Counter()
        self._semaphores: WeakValueDictionary[str, FairSemaphore] = WeakValueDictionary()

    async def run(self) -> None:
        for run_id, agent, trigger in await self._store.read(lambda tx: tx.runs.active()):
            self._wake(run_id, agent, trigger)

    def on_run_started(self, _tx: Transaction, event: RunStarted) -> None:
        """Wakes the run this early so that its first step can share the commit that stores it."""
        self._wake(event.run.id, event.run.agent, event.run.trigger)
        if event.run.id in self._tasks:
            self._uncommitted[event.run.id] = event.run.agent

    def on_own_record(self, record: Record) -> None:
        self._uncommitted.pop(record.run, None)
        if record.type == "run.queued":
            self._wake(record.run, record.agent, json.loads(record.data).get("trigger"))

    def _wake(self, run_id: str, agent: str, trigger: str | None) -> None:
        if self._draining:
            return
        self._woken.add(run_id)
        if run_id not in self._tasks:
            _count(self._load, agent, 1)
            self._tasks[run_id] = asyncio.create_task(self._drive(run_id, agent, trigger), name=run_id)

    async def drain(self, seconds: float) -> None:
        self._draining = True
        await end_after(seconds, self._tasks.values())

    def _runs_of(self, agent: str) -> int:
        return self._load[agent] - countOf(self._uncommitted.values(), agent)

    def _runs(self) -> int:
        return len(self._tasks)

    async def _drive(self, run_id: str, agent: str, trigger: str | None) -> None:
        agent_slots = self._semaphores.setdefault(agent, FairSemaphore(lambda: self._limits.of(agent).concurrency))
        serial = trigger if trigger and self._limits.one_at_a_time(trigger) else None
        trigger_slot = self._semaphores.setdefault(serial, FairSemaphore()) if serial else None
        try:
            while run_id in self._woken and not self._draining:
                async with trigger_slot.acquire() if trigger_slot else nullcontext(), agent_slots.acquire():
                    self._woken.discard(run_id)
                    await self._work(run_id)
        finally:
            self._woken.discard(run_id)
            _count(self._load, agent, -1)
            del self._tasks[run_id]
            self._uncommitted.pop(run_id, None)

    async def _work(self, run_id: str) -> None:
        failures = 0
        while not self._draining:
            try:
                while await self._advance(run_id) == "continue":
                    failures = 0
                return
            except StoppingError:
                return
            except Exception as error:
                log.error("%s cannot go on, and will be tried again: %s", run_id, error)
                await asyncio.sleep(backoff(failures, first=0.5, longest=5))
                failures += 1


async def end_after(seconds: float, runs: Collection[asyncio.Task[Any]]) -> None:
    if runs:
        _, late = await asyncio.wait(list(runs), timeout=seconds)
        for task in late:
            log.warning("%s is still at work; a call that it has in flight will be unknown", task.get_name())
            task.cancel()
        await asyncio.gather(*late, return_exceptions=True)


def _count(counts: Counter[str], agent: str, change: int) -> None:
    counts[agent] += change
    if not counts[agent]:
        del counts[agent]
