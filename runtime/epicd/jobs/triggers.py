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
from epicd.domain.records import RecordType
from epicd.domain.runs import Run
from epicd.domain.triggers import Automation
from epicd.domain.values import Json, digest
from epicd.jobs.file_watcher import FileWatcher
from epicd.jobs.fires import ActiveTrigger
from epicd.jobs.logs.follower import LogFollower
from epicd.jobs.scheduler import Scheduler
from epicd.jobs.trigger_runner import TriggerRunner
from epicd.policy.active_config import CurrentConfig
from epicd.runs.admission import Admission, RunLimits, RunRequest
from epicd.runs.journal import Journal
from epicd.store.database import Store, Transaction

log = logging.getLogger(__name__)

MAX_AUTOMATIONS = 100  # for each person
_BEGIN_SECONDS = 10


def trigger_id(caller: Caller, agent: str, name: str) -> str:
    """Names are scoped by tenant, so a tenant can neither take nor discover another's."""
    return f"{agent}/{tenants.qualified(caller.tenant, name)}"


class TriggerRegistry:
    def __init__(
        self, store: Store, journal: Journal, current: CurrentConfig, admission: Admission, runner: TriggerRunner
    ) -> None:
        self._store = store
        self._journal = journal
        self._current = current
        self._admission = admission
        self._runner = runner
        self._scheduler = Scheduler(runner)
        self._watchers: dict[tuple[str, datetime], tuple[FileWatcher | LogFollower, asyncio.Task[None]]] = {}
        self._reloading = asyncio.Lock()
        self._retry = asyncio.Event()
        self.active: dict[str, ActiveTrigger] = {}
        self.stale = True  # `active` may be incomplete

    def find(self, id_: str, visible: Callable[[ActiveTrigger], bool] = lambda _active: True) -> ActiveTrigger:
        if id_ not in self.active or not visible(self.active[id_]):
            known = [active.id for active in self.active.values() if visible(active)]
            hint = did_you_mean(id_, known) or "; `epicctl triggers` lists them"
            raise NotFoundError(f'there is no trigger "{id_}"{hint}')
        return self.active[id_]

    def is_serial(self, id_: str) -> bool:
        return id_ in self.active and self.active[id_].trigger.on_overlap != "allow"

    def watch_error(self, active: ActiveTrigger) -> str | None:
        watcher = self._watchers.get((active.id, active.since))
        return watcher[0].error if watcher else None

    def watch_warning(self, active: ActiveTrigger) -> str | None:
        watcher = self._watchers.get((active.id, active.since))
        return watcher[0].warning if watcher and isinstance(watcher[0], LogFollower) else None

    async def run(self) -> None:
        try:
            await asyncio.gather(self._scheduler.run(), self._retry_reload(), self._sync_when_outdated())
        finally:
            for _, task in self._watchers.values():
                task.cancel()

    async def sync(self) -> None:
        """Adopt another node's change. A schedule that differs on this node does not fire."""
        await self.reload(decide=False)

    async def reload(self, *, decide: bool = True) -> None:
        """Apply a change to the configuration or automations. An unchanged trigger keeps its schedule."""
        async with self._reloading:
            self.stale = True
            try:
                self.active = await self._store.transact(partial(self._load, decide), lock="triggers")
                self.stale = False
            except StoreError as error:
                log.error("cannot load the triggers, and will try again: %s", error)
                self.active = {}  # a removed trigger must not keep firing
                self._retry.set()
            self._scheduler.update({id_: active for id_, active in self.active.items() if active.trigger.timed})
            await self._update_watchers()

    async def _update_watchers(self) -> None:
        wanted = {(one.id, one.since) for one in self.active.values() if one.trigger.file or one.trigger.follows_log}
        for key in self._watchers.keys() - wanted:
            self._watchers.pop(key)[1].cancel()
        beginning = []
        for key in wanted - self._watchers.keys():
            active = partial(self.find, key[0])
            watcher: FileWatcher | LogFollower
            if active().trigger.file:
                watcher = FileWatcher(self._store, self._runner, self._current().config.root, active)
            else:
                watcher = LogFollower(self._store, self._runner, self._current, self._admission.seals, active)
                beginning.append(asyncio.create_task(watcher.begun.wait()))
            self._watchers[key] = watcher, asyncio.create_task(watcher.run())
        if beginning:  # so that each line counts that is written once the daemon is ready, or the reload has answered
            for task in (await asyncio.wait(beginning, timeout=_BEGIN_SECONDS))[1]:
                task.cancel()

    async def create(
        self, caller: Caller, agent: str, name: str, schedule: Schedule, limits: RunLimits, run: Run | None = None
    ) -> ActiveTrigger:
        self._admission.prepare(caller, RunRequest(agent, limits, schedule.input))  # checks the caller's rights
        if self._current().redactor.without_secrets(schedule.input) != schedule.input:
            raise InvalidError("an automation's input is stored unredacted, so it cannot hold a secret")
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
            if sum(other.creator.uid == caller.uid for other in tx.automations.all()) >= MAX_AUTOMATIONS:
                raise ConflictError(f"one person may have {MAX_AUTOMATIONS} automations; delete one first")
            self._record(tx, "automation.created", caller, tx.automations.add(automation), run)

        await self._store.transact(add)
        await self.reload()
        return self.find(automation.id, lambda other: caller.sees_tenant(other.tenant))

    async def delete(self, caller: Caller, id_: str, run: Run | None = None) -> None:
        def remove(tx: Transaction) -> None:
            if (automation := tx.automations.get(id_)) is None:
                active = self.find(id_, lambda active: caller.sees_tenant(active.tenant))
                raise ConflictError(f"{active.id} is in the configuration; remove it there")
            if caller.role is not Role.ADMIN and caller.uid != automation.creator.uid:
                raise ForbiddenError(f"only {automation.creator.user}, who made it, or an admin may delete it")
            tx.automations.remove(id_)
            self._record(tx, "automation.deleted", caller, automation, run)

        await self._store.transact(remove)
        await self.reload()

    async def _retry_reload(self) -> None:
        while await self._retry.wait():
            self._retry.clear()
            await asyncio.sleep(2)
            await self.reload()

    async def _sync_when_outdated(self) -> None:
        while await self._runner.outdated.wait():
            self._runner.outdated.clear()
            await self.sync()

    def _load(self, decide: bool, tx: Transaction) -> dict[str, ActiveTrigger]:
        automations = {automation.id: automation for automation in tx.automations.all()}
        triggers = {id_: Trigger.model_validate(automation.schedule) for id_, automation in automations.items()}
        for agent in self._current().config.agents.values():
            for name, trigger in name_triggers(agent.triggers):
                triggers[id_ := f"{agent.name}/{name}"] = trigger
                automations.pop(id_, None)  # the configuration wins a name clash
        specs = {id_: _spec(new) for id_, new in triggers.items()}
        if decide:
            since = tx.trigger_state.sync(specs, times.now())
        else:
            stored = {id_: when for id_, (spec, when) in tx.trigger_state.active().items() if specs.get(id_) == spec}
            since = dict.fromkeys(specs, times.now()) | stored
        return {
            id_: ActiveTrigger(id_, trigger, datetime.fromisoformat(since[id_]), automations.get(id_))
            for id_, trigger in triggers.items()
        }

    def _record(self, tx: Transaction, type_: RecordType, by: Caller, automation: Automation, run: Run | None) -> None:
        details: Json = {"trigger": automation.id, "schedule": automation.schedule, "scopes": automation.scopes}
        self._journal.record(tx, type_, run, actor=by.user, agent=automation.agent, **details)


def _spec(trigger: Trigger) -> str:
    """What a trigger's stored state depends on. A log keeps its position when only its patterns change."""
    if trigger.follows_log:
        return digest(trigger.model_dump(mode="json", include={"tail", "journal"}))
    return digest([trigger.cron, trigger.timezone, str(trigger.every), trigger.file])
