"""Starts runs for a trigger's events. Each fire commits with its run, under a unique occasion."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial

from epicd.config.expressions import evaluating
from epicd.domain import times
from epicd.domain.callers import TRIGGER_UID, Caller, Role
from epicd.domain.errors import BusyError, ConflictError, ForbiddenError, InvalidError, NotFoundError
from epicd.domain.triggers import Fire
from epicd.jobs.events import TriggerEvent, split
from epicd.jobs.fires import ActiveTrigger, FireRecorder, Start
from epicd.policy.active_config import CurrentConfig
from epicd.runs.admission import Admission, ReserveSlot, RunLimits, RunRequest
from epicd.runs.journal import Journal
from epicd.store.database import Store, Transaction

MAX_BATCH = 100  # events in one transaction, which holds up every other
Also = Callable[[Transaction, int], None]  # more work for that transaction, given how many events it records


class OutdatedError(ConflictError):
    """The stored trigger is not the one that this node has."""


@dataclass(frozen=True)
class TriggerRunner:
    _store: Store
    _journal: Journal
    _current: CurrentConfig
    _admission: Admission
    _reserve: ReserveSlot
    _refresh: Callable[[Caller], Caller]  # looks up a caller's current role
    outdated: asyncio.Event = field(default_factory=asyncio.Event)  # set when another node has changed a trigger

    async def fire(self, active: ActiveTrigger, event: TriggerEvent, also: Also | None = None) -> list[Fire]:
        """Gives one fire, or one for each item of `for_each`.

        A full queue skips a scheduled fire. Other events raise BusyError, since their sender can retry.
        """
        events = await evaluating(split, active.trigger, event)
        # A withdrawal needs no place in the queue, so it does not wait behind an item that does.
        order = sorted(range(len(events)), key=lambda index: not events[index].withdraws)
        fires: list[Fire] = []
        try:
            while rest := [events[index] for index in order[len(fires) :][:MAX_BATCH]]:
                fires += await self.fire_some(active, rest, also)
        except OutdatedError:
            return [Fire(id="", trigger=active.id, occasion=event.occasion, state="duplicate", created_at=times.now())]
        return [fire for _, fire in sorted(zip(order, fires, strict=True))]

    async def fire_some(self, active: ActiveTrigger, events: Sequence[TriggerEvent], also: Also | None) -> list[Fire]:
        """Records evaluated events in order, for as long as the queue has room. Raises BusyError if none fits."""
        recorder, events = FireRecorder(self._journal, self._current, active), list(events)
        is_manual = any(event.by for event in events)
        with ExitStack() as places:
            reserved = []
            for index in await self._store.read(partial(recorder.startable, events)):
                try:
                    places.enter_context(self._reserve(active.agent))
                    reserved.append(index)
                except BusyError as error:
                    if active.trigger.timed and not is_manual:
                        events[index] = replace(events[index], skip=str(error))
                    elif index == 0:
                        raise
                    break
            starts = await evaluating(self._prepare_all, active, events, reserved) if reserved else {}

            def record(tx: Transaction) -> list[Fire]:
                may_differ = self._store.shared or active.trigger.follows_log  # a log's position is its definition's
                if may_differ and not is_manual and not _is_current(tx, active):
                    raise OutdatedError(f"{active.id} has changed")
                fires = recorder.record(tx, events, starts)
                if also and (fires or not events):
                    also(tx, len(fires))
                return fires

            try:
                return await self._store.transact(record, lock=f"trigger {active.id}")
            except OutdatedError:
                self.outdated.set()
                raise

    def _prepare_all(self, active: ActiveTrigger, events: list[TriggerEvent], indexes: list[int]) -> dict[int, Start]:
        """An event whose run is refused is replaced, in `events`, by a skipped one."""
        starts = {}
        for index in indexes:
            try:
                starts[index] = self._prepare(active, event := events[index])
            except (ForbiddenError, NotFoundError, InvalidError) as error:
                if not active.trigger.timed and active.agent not in self._current().config.agents:
                    # A reload is removing the trigger, and may put it back. The event must not count as accepted.
                    raise BusyError(f'the agent "{active.agent}" is being reloaded; try again shortly') from None
                events[index] = replace(event, skip=str(error)) if active.trigger.timed else event.lost(str(error))
        return starts

    def _prepare(self, active: ActiveTrigger, event: TriggerEvent) -> Start:
        trigger, automation = active.trigger, active.automation
        caller = event.by or Caller(f"trigger:{active.id}", TRIGGER_UID, role=Role.AGENT_INTERNAL)
        if automation and not event.by:
            caller = self._refresh(automation.creator)
            if caller.role not in (Role.ADMIN, Role.OPERATOR):
                raise ForbiddenError(f"{caller.user}, who made it, may no longer run agents")
        limits = RunLimits(automation.scopes if automation else None)
        request = RunRequest(
            active.agent, limits, trigger.input, event=event.event, trigger=active.id, trace=event.trace
        )
        return self._admission.prepare(caller, request)


def _is_current(tx: Transaction, active: ActiveTrigger) -> bool:
    """Nodes that disagree on a schedule would each fire it on their own occasions. A webhook reaches one node only."""
    return bool(active.trigger.webhook) or tx.trigger_state.since(active.id) == times.stamp(active.since)
