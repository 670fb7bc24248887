"""Starts a run for a trigger event. The fire and the run commit together, under a unique key."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import datetime

from epicd.config.documents.triggers import Trigger
from epicd.config.expressions import EVENTS, ExpressionError, evaluating
from epicd.domain import times
from epicd.domain.callers import TRIGGER_UID, Caller, Role
from epicd.domain.errors import BusyError, ForbiddenError, InvalidError, NotFoundError
from epicd.domain.events import EventLost
from epicd.domain.names import new_id
from epicd.domain.records import RecordType
from epicd.domain.runs import Run
from epicd.domain.triggers import Automation, Fire
from epicd.policy.active_config import CurrentConfig
from epicd.runs.admission import Admission, ReserveSlot, RunLimits, RunRequest
from epicd.runs.journal import DAEMON, Journal
from epicd.store.database import Store, Transaction

_Start = Callable[[Transaction], Run]


@dataclass(frozen=True)
class ActiveTrigger:
    id: str  # AGENT/NAME
    trigger: Trigger
    since: datetime
    automation: Automation | None = None

    @property
    def agent(self) -> str:
        return self.id.partition("/")[0]

    @property
    def tenant(self) -> str:
        return self.automation.creator.tenant if self.automation else ""


@dataclass(frozen=True)
class TriggerEvent:
    key: str
    event: object = None
    skip: str | None = None  # if set, the event is recorded with this reason and starts no run
    is_fault: bool = False  # the skip loses an event that the operator may have wanted
    by: Caller | None = None  # the person who fired it by hand
    trace: str | None = None
    body_hash: str | None = None  # if set, the key begins with it, and repeating the last body is a duplicate too


@dataclass(frozen=True)
class TriggerRunner:
    _store: Store
    _journal: Journal
    _current: CurrentConfig
    _admission: Admission
    _reserve: ReserveSlot
    _refresh: Callable[[Caller], Caller]  # looks up a caller's current role
    outdated: asyncio.Event = field(default_factory=asyncio.Event)  # set when another node has changed a trigger

    async def fire(
        self, active: ActiveTrigger, event: TriggerEvent, also: Callable[[Transaction], None] | None = None
    ) -> Fire:
        """A full queue skips a scheduled fire. Other events raise BusyError, since their sender can retry."""
        with ExitStack() as stack:
            start = None
            try:
                if not event.skip:
                    stack.enter_context(self._reserve(active.agent))
                    start = await evaluating(self._prepare, active, event)
                    event = event if start else replace(event, skip="its condition is false")
            except BusyError as error:
                if event.by or not active.trigger.timed:
                    raise
                event = replace(event, skip=str(error))
            except (ForbiddenError, NotFoundError, InvalidError) as error:
                event = replace(event, skip=str(error), is_fault=not (event.by or active.trigger.timed))

            def record(tx: Transaction) -> Fire | None:
                if self._store.shared and not event.by and not _is_current(tx, active):
                    return None
                if also:
                    also(tx)
                return self._record(tx, active, event, start)

            if fire := await self._store.transact(record):
                return fire
            self.outdated.set()
            return Fire(id="", trigger=active.id, key=event.key, state="duplicate", created_at=times.now())

    def _prepare(self, active: ActiveTrigger, event: TriggerEvent) -> _Start | None:
        trigger, automation = active.trigger, active.automation
        try:
            wanted = not trigger.when or EVENTS.holds(trigger.when, {"event": event.event})
        except ExpressionError as error:
            raise InvalidError(f"its condition cannot be evaluated: {error}") from None
        if not wanted:
            return None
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

    def _record(self, tx: Transaction, active: ActiveTrigger, event: TriggerEvent, start: _Start | None) -> Fire:
        trigger = active.trigger
        if earlier := tx.fires.find(active.id, event.key) or _last_with_same_body(tx, active, event):
            if not trigger.webhook or (earlier.run and earlier.created_at > times.after(-trigger.webhook.dedupe)):
                return replace(earlier, state="duplicate")
            tx.fires.release(earlier)
        reason = event.skip
        if not reason and trigger.timed and tx.pauses.covers(active.agent):  # else all would run at `resume`
            reason = "effects are paused"
        if not reason and trigger.on_overlap == "skip" and (busy := tx.runs.active_of(active.id)):
            reason = f"{busy} is still running"
        run = start(tx) if start and not reason else None
        fire = Fire(
            id=new_id("fire"),
            trigger=active.id,
            key=event.key,
            state="started" if run else "skipped",
            run=run.id if run else None,
            reason=reason and self._current().redactor.without_either(reason),
            created_at=times.now(),
        )
        type_: RecordType = "trigger.fired" if run else "trigger.skipped"
        actor = event.by.user if event.by else DAEMON
        self._journal.record(
            tx, type_, run, actor=actor, agent=active.agent, trigger=active.id, occasion=fire.key, reason=reason
        )
        if event.is_fault:
            self._journal.publish(tx, EventLost(active.agent, fire))
        return tx.fires.add(fire)


def _last_with_same_body(tx: Transaction, active: ActiveTrigger, event: TriggerEvent) -> Fire | None:
    """A body that returns after a different one is a recurrence, as in down, up, down."""
    last = tx.fires.last_delivery(active.id) if event.body_hash else None
    return last if last and last.key.partition("-")[0] == event.body_hash else None


def _is_current(tx: Transaction, active: ActiveTrigger) -> bool:
    """Nodes that disagree on a schedule would each fire it under their own keys. A webhook reaches one node only."""
    return bool(active.trigger.webhook) or tx.trigger_state.since(active.id) == times.stamp(active.since)
