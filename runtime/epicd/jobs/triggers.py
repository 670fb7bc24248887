"""The active triggers: those in the configuration, and the automations that people created."""

import asyncio
import logging
from collections.abc import Callable
from datetime import datetime
from functools import partial

from epicd.config.documents.triggers import Schedule, Trigger, name_triggers
from epicd.domain import tenants, times
from epicd.domain.callers import Caller, Role
from epicd.domain.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError, StoreError
from epicd.domain.names import did_you_mean
from epicd.domain.runs import Run
from epicd.domain.triggers import Automation
from epicd.domain.values import digest
from epicd.jobs.file_watcher import FileWatcher
from epicd.jobs.scheduler import Scheduler
from epicd.jobs.trigger_runner import ActiveTrigger, TriggerRunner
from epicd.policy.active_config import CurrentConfig
from epicd.runs.admission import Admission, RunLimits, RunRequest
from epicd.runs.journal import Journal
from epicd.store.database import Store, Transaction

log = logging.getLogger(__name__)

MAX_AUTOMATIONS = 100  # for each person


def trigger_id(caller: Caller, agent: str, name: str) -> str:
    """Names are scoped by tenant, so a tenant can neither take nor discover another's."""
    return f"{agent}/{tenants.qualified(caller.tenant, name)}"


class TriggerRegistry:
    def __init__(
        self, store: Store, journal: Journal, current: CurrentConfig, admission: Admission, firing: TriggerRunner
    ) -> None:
        self._store = store
        self._journal = journal
        self._current = current
        self._admission = admission
        self._firing = firing
        self._clock = Scheduler(firing)
        self._watches: dict[tuple[str, datetime], tuple[FileWatcher, asyncio.Task[None]]] = {}
        self._arming = asyncio.Lock()
        self._again = asyncio.Event()
        self.active: dict[str, ActiveTrigger] = {}
        self.stale = True  # `active` may be incomplete

    def find(self, id_: str, visible: Callable[[ActiveTrigger], bool] = lambda _armed: True) -> ActiveTrigger:
        if id_ not in self.active or not visible(self.active[id_]):
            known = [one.id for one in self.active.values() if visible(one)]
            hint = did_you_mean(id_, known) or "; `epicctl triggers` lists them"
            raise NotFoundError(f'there is no trigger "{id_}"{hint}')
        return self.active[id_]

    def is_serial(self, id_: str) -> bool:
        return id_ in self.active and self.active[id_].trigger.on_overlap != "allow"

    def watch_error(self, armed: ActiveTrigger) -> str | None:
        watch = self._watches.get((armed.id, armed.since))
        return watch[0].error if watch else None

    async def run(self) -> None:
        try:
            await asyncio.gather(self._clock.run(), self._catch_up(), self._follow_others())
        finally:
            for _, task in self._watches.values():
                task.cancel()

    async def sync(self) -> None:
        """Adopt another node's change. A schedule that differs on this node does not fire."""
        await self.reload(decide=False)

    async def reload(self, *, decide: bool = True) -> None:
        """Apply a change to the configuration or automations. An unchanged trigger keeps its schedule."""
        async with self._arming:
            self.stale = True
            try:
                self.active, self.stale = await self._store.transact(partial(self._settle, decide)), False
            except StoreError as error:
                log.error("cannot arm the triggers, and will try again: %s", error)
                self.active = {}  # a removed trigger must not keep firing
                self._again.set()
            self._clock.arm({id_: one for id_, one in self.active.items() if one.trigger.timed})
            wanted = {(one.id, one.since) for one in self.active.values() if one.trigger.file}
            for key in self._watches.keys() - wanted:
                self._watches.pop(key)[1].cancel()
            for key in wanted - self._watches.keys():
                watch = FileWatcher(self._store, self._firing, self._current().config.root, partial(self.find, key[0]))
                self._watches[key] = watch, asyncio.create_task(watch.run())

    async def create(
        self, caller: Caller, agent: str, name: str, schedule: Schedule, limits: RunLimits, run: Run | None = None
    ) -> ActiveTrigger:
        self._admission.prepare(caller, RunRequest(agent, limits, schedule.input))  # checks the caller's rights
        if self._current().redactor.without_secrets(schedule.input) != schedule.input:
            raise InvalidError("an automation's input is kept as it is, so it cannot hold a secret")
        automation = Automation(
            id=trigger_id(caller, agent, name),
            agent=agent,
            schedule=schedule.model_dump(mode="json", exclude_unset=True, exclude_none=True),
            scopes=limits.scopes,
            creator=caller,
            created_at=times.now(),
        )

        def add(tx: Transaction) -> None:
            if automation.id in self.active or tx.automations.get(automation.id):
                raise ConflictError(f'there is already a trigger "{automation.id}"')
            if sum(one.creator.uid == caller.uid for one in tx.automations.all()) >= MAX_AUTOMATIONS:
                raise ConflictError(f"one person may have {MAX_AUTOMATIONS} automations; delete one first")
            self._record(tx, "automation.created", caller, tx.automations.add(automation), run)

        await self._store.transact(add)
        await self.reload()
        return self.find(automation.id, lambda one: caller.sees_tenant(one.tenant))

    async def delete(self, caller: Caller, id_: str, run: Run | None = None) -> None:
        def remove(tx: Transaction) -> None:
            if (automation := tx.automations.get(id_)) is None:
                armed = self.find(id_, lambda one: caller.sees_tenant(one.tenant))
                raise ConflictError(f"{armed.id} is in the configuration; remove it there")
            if caller.role is not Role.ADMIN and caller.uid != automation.creator.uid:
                raise ForbiddenError(f"only {automation.creator.user}, who made it, or an admin may delete it")
            tx.automations.delete(id_)
            self._record(tx, "automation.deleted", caller, automation, run)

        await self._store.transact(remove)
        await self.reload()

    async def _catch_up(self) -> None:
        while await self._again.wait():
            self._again.clear()
            await asyncio.sleep(2)
            await self.reload()

    async def _follow_others(self) -> None:
        while await self._firing.outdated.wait():
            self._firing.outdated.clear()
            await self.sync()

    def _settle(self, decide: bool, tx: Transaction) -> dict[str, ActiveTrigger]:
        found: dict[str, tuple[Trigger, Automation | None]] = {
            one.id: (Trigger.model_validate(one.schedule), one) for one in tx.automations.all()
        }
        for agent in self._current().config.agents.values():
            found |= {f"{agent.name}/{name}": (trigger, None) for name, trigger in name_triggers(agent.triggers)}
        specs = {id_: digest([one.cron, one.timezone, str(one.every), one.file]) for id_, (one, _) in found.items()}
        if decide:
            since = tx.trigger_state.sync(specs, times.now())
        else:
            in_force = {id_: when for id_, (spec, when) in tx.trigger_state.active().items() if specs.get(id_) == spec}
            since = dict.fromkeys(specs, times.now()) | in_force
        return {
            id_: ActiveTrigger(id_, one, datetime.fromisoformat(since[id_]), made) for id_, (one, made) in found.items()
        }

    def _record(self, tx: Transaction, type_: str, caller: Caller, automation: Automation, run: Run | None) -> None:
        self._journal.record(
            tx,
            type_,
            run,
            actor=caller.user,
            agent=automation.agent,
            trigger=automation.id,
            schedule=automation.schedule,
            scopes=automation.scopes,
        )
