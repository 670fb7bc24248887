"""Decides, inside a transaction, whether an event is a duplicate, is skipped, starts a run or withdraws one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from epicd.config.documents.triggers import Trigger
from epicd.domain import times
from epicd.domain.events import EventLost
from epicd.domain.names import new_id
from epicd.domain.records import RecordType
from epicd.domain.runs import Run
from epicd.domain.triggers import Automation, Fire, FireState
from epicd.domain.values import digest, shorten
from epicd.jobs.events import ITEM_MARK, TriggerEvent
from epicd.policy.active_config import CurrentConfig
from epicd.runs.journal import DAEMON, Journal
from epicd.runs.withdrawal import withdraw_run
from epicd.store.database import Transaction

Start = Callable[[Transaction], Run]
_RECORD_TYPES: dict[FireState, RecordType] = {
    "started": "trigger.fired",
    "skipped": "trigger.skipped",
    "withdrawn": "trigger.withdrew",
}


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
class FireRecorder:
    journal: Journal
    current: CurrentConfig
    active: ActiveTrigger

    def startable(self, events: Sequence[TriggerEvent], tx: Transaction) -> list[int]:
        """The indexes of the events that would start a run now. Only these need admission and a place in the queue."""
        found, keys = [], set[str]()
        for index, event in enumerate(events):
            if not (event.withdraws or event.key in keys or self._duplicate(tx, event) or self._objection(tx, event)):
                found.append(index)
                keys.update([event.key] if event.key else [])
        return found

    def record(self, tx: Transaction, events: Sequence[TriggerEvent], starts: Mapping[int, Start]) -> list[Fire]:
        """Gives a fire for each event, but stops before one that should start a run and is not among `starts`."""
        fires, repeats = [], dict[str, list[TriggerEvent]]()
        for index, event in enumerate(events):
            if duplicate := self._duplicate(tx, event):
                fires.append(replace(duplicate, state="duplicate"))
                continue
            holder = self._holder(tx, event)
            if reason := self._objection(tx, event):
                if holder and not event.skip:  # The run is wanted again, whatever an earlier event said.
                    tx.trigger_keys.set_withdrawn(holder, None)
                if self.active.trigger.follows_log and reason in repeats:
                    repeats[reason].append(event)
                    fires.append(replace(fires[-1], state="skipped", run=None, reason=reason))
                    continue
                repeats[reason] = []
                fires.append(self._add(tx, event, "skipped", reason=reason))
            elif holder:
                run, reason = withdraw_run(tx, self.journal, holder)
                fires.append(self._add(tx, event, "withdrawn", run, reason))
            elif start := starts.get(index):
                run = start(tx)
                if event.key:
                    tx.trigger_keys.assign(run.id, self._stored_key(event))
                fires.append(self._add(tx, event, "started", run))
            else:
                break
        for reason, same in repeats.items():  # one record for them all, so that a flood does not fill the audit log
            if same:
                self._add(tx, same[0], "skipped", reason=reason, events=len(same))
        return fires

    def _duplicate(self, tx: Transaction, event: TriggerEvent) -> Fire | None:
        id_, webhook = self.active.id, self.active.trigger.webhook
        earlier = tx.fires.find(id_, event.occasion)
        if not earlier and (again := self._as_last_delivery(tx, event)):
            earlier = tx.fires.find(id_, again)
        if earlier and webhook and not (earlier.run and earlier.created_at > times.after(-webhook.dedupe)):
            return None
        return earlier

    def _as_last_delivery(self, tx: Transaction, event: TriggerEvent) -> str | None:
        """The event's occasion in the last delivery, if the body was the same. Down, up, down is a recurrence."""
        last = tx.fires.last_delivery(self.active.id) if event.body_hash else None
        if last is None or last.occasion.partition("-")[0] != event.body_hash:
            return None
        return "".join([last.occasion.partition(ITEM_MARK)[0], *event.occasion.partition(ITEM_MARK)[1:]])

    def _objection(self, tx: Transaction, event: TriggerEvent) -> str | None:
        trigger = self.active.trigger
        if event.skip:
            return event.skip
        holder = self._holder(tx, event)
        if event.withdraws:
            return None if holder else f"no run is open for the key {self._shown_key(event)}, so none is withdrawn"
        if holder:
            return f"{holder} is still open for the key {self._shown_key(event)}"
        if denial := event.key and tx.trigger_keys.last_denial(self._stored_key(event)):
            run, denied_at = denial
            if (until := times.stamp(datetime.fromisoformat(denied_at) + trigger.denial_cooldown)) > times.now():
                return f"a person denied {run}, so the key {self._shown_key(event)} starts no run until {until[:19]}Z"
        if trigger.timed and tx.pauses.covers(self.active.agent):  # else all would run at `resume`
            return "effects are paused"
        if trigger.on_overlap == "skip" and (busy := tx.runs.active_of(self.active.id)):
            return f"{busy} is still running"
        return None

    def _holder(self, tx: Transaction, event: TriggerEvent) -> str | None:
        return tx.trigger_keys.open_run(self._stored_key(event)) if event.key else None

    def _stored_key(self, event: TriggerEvent) -> str:
        return digest([self.active.id, event.key])

    def _shown_key(self, event: TriggerEvent) -> str:
        return shorten(self.current().redactor.without_either(event.key), 200)

    def _add(
        self,
        tx: Transaction,
        event: TriggerEvent,
        state: FireState,
        run: Run | None = None,
        reason: str | None = None,
        events: int | None = None,
    ) -> Fire:
        active = self.active
        # The items of a delivery that is sent again must stay together, or its third try would not find them all.
        occasion = (ITEM_MARK in event.occasion and self._as_last_delivery(tx, event)) or event.occasion
        if active.trigger.webhook:
            tx.fires.release(active.id, occasion)
        fire = Fire(
            id=new_id("fire"),
            trigger=active.id,
            occasion=occasion,
            state=state,
            run=run.id if run else None,
            reason=reason and self.current().redactor.without_either(reason),
            created_at=times.now(),
        )
        self.journal.record(
            tx,
            _RECORD_TYPES[state],
            run,
            actor=event.by.user if event.by else DAEMON,
            agent=active.agent,
            trigger=active.id,
            occasion=occasion,
            key=event.key and self._shown_key(event),
            reason=reason,
            events=events,
        )
        if event.is_fault:
            self.journal.publish(tx, EventLost(active.agent, fire))
        return tx.fires.add(fire)


def most_telling(fires: Sequence[Fire]) -> Fire:
    """The fire that represents a whole delivery."""
    return min(fires, key=lambda fire: ("started", "withdrawn", "duplicate", "skipped").index(fire.state))
