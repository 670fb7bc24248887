"""Fires `cron` and `every` triggers. APScheduler only supplies wake-ups; each wake-up recomputes what is due."""

import asyncio
import logging
import time
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.base import BaseTrigger

from epicd.domain import times
from epicd.domain.errors import StoppingError, StoreError
from epicd.jobs.events import TriggerEvent
from epicd.jobs.fires import ActiveTrigger
from epicd.jobs.timetable import Timetable
from epicd.jobs.trigger_runner import TriggerRunner

log = logging.getLogger(__name__)

GRACE = timedelta(minutes=1)
_CHECK_SECONDS = 2


class _Wakeups(BaseTrigger):  # type: ignore[misc]
    def __init__(self, timetable: Timetable) -> None:
        self._timetable = timetable

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return min(self._timetable.after(now), now + timedelta(days=30))  # event loop timers have a maximum


class Scheduler:
    def __init__(self, runner: TriggerRunner) -> None:
        self._runner = runner
        self._triggers: Mapping[str, ActiveTrigger] = {}
        # By default APScheduler drops a job that is a second late, or whose previous call is still running.
        defaults = {"misfire_grace_time": None, "max_instances": 3}
        self._scheduler = AsyncIOScheduler(timezone=UTC, job_defaults=defaults)
        self._scheduler.start(paused=True)

    def update(self, triggers: Mapping[str, ActiveTrigger]) -> None:
        old, self._triggers = self._triggers, triggers
        for id_ in old.keys() - triggers.keys():
            self._scheduler.remove_job(id_)
        for id_, active in triggers.items():
            if id_ not in old or old[id_].since != active.since:
                self._reschedule(active)

    async def run(self) -> None:
        """APScheduler sleeps on the monotonic clock, so reschedule after a wall-clock change or a suspend."""
        self._scheduler.resume()
        try:
            offset = time.time() - time.monotonic()
            while True:
                await asyncio.sleep(_CHECK_SECONDS)
                if abs(moved := time.time() - time.monotonic() - offset) > 1:
                    log.info("the clock was moved by %+.0f seconds", moved)
                    offset += moved
                    for active in self._triggers.values():
                        self._reschedule(active)
        finally:
            self._scheduler.pause()

    def _reschedule(self, active: ActiveTrigger) -> None:
        wakeups, now = _Wakeups(Timetable(active.trigger, active.since)), datetime.now(UTC)
        self._scheduler.add_job(
            self._tick, wakeups, [active.id], id=active.id, next_run_time=now, replace_existing=True
        )

    async def _tick(self, id_: str) -> None:
        while active := self._triggers.get(id_):
            now = datetime.now(UTC)
            if (due := Timetable(active.trigger, active.since).latest(now)) is None:
                return
            missed = now - due > GRACE and active.trigger.missed == "skip"
            skip = f"it was missed: it was due at {times.stamp(due)[:19]}Z" if missed else None
            try:
                await self._runner.fire(active, TriggerEvent(times.stamp(due), skip=skip))
                return
            except StoreError as error:
                log.error("cannot fire %s, and will try again: %s", id_, error)
                await asyncio.sleep(5)
            except StoppingError:
                return
