"""The triggers in force: the configuration's, and the automations that people have made."""

import asyncio
import logging
from collections.abc import Callable
from datetime import datetime
from functools import partial

from epicd.config.documents.triggers import Schedule, Trigger, named
from epicd.domain import tenants, times
from epicd.domain.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError, StoreError
from epicd.domain.names import did_you_mean
from epicd.domain.people import Caller, Role
from epicd.domain.runs import Run
from epicd.domain.triggers import Automation
from epicd.domain.values import digest
from epicd.gate.admission import Admission, Narrowing, Request
from epicd.gate.journal import Journal
from epicd.jobs.clock import Clock
from epicd.jobs.files import FileWatch
from epicd.jobs.firing import Armed, Firing
from epicd.policy.regime import Current
from epicd.store.database import Store, Transaction

log = logging.getLogger(__name__)

MAX_AUTOMATIONS = 100  # for each person


def trigger_id(caller: Caller, agent: str, name: str) -> str:
    """Each tenant has names of its own, so it can neither take nor find out another's."""
    return f"{agent}/{tenants.qualified(caller.tenant, name)}"


class Triggers:
    def __init__(self, store: Store, journal: Journal, current: Current, admission: Admission, firing: Firing) -> None:
        self._store = store
        self._journal = journal
        self._current = current
        self._admission = admission
        self._firing = firing
        self._clock = Clock(firing)
        self._watches: dict[tuple[str, datetime], tuple[FileWatch, asyncio.Task[None]]] = {}
        self._arming = asyncio.Lock()
        self._again = asyncio.Event()
        self.armed: dict[str, Armed] = {}
        self.behind = True  # `armed` may lack some

    def find(self, id_: str, visible: Callable[[Armed], bool] = lambda _armed: True) -> Armed:
        if id_ not in self.armed or not visible(self.armed[id_]):
            known = [one.id for one in self.armed.values() if visible(one)]
            hint = did_you_mean(id_, known) or "; `epicctl triggers` lists them"
            raise NotFoundError(f'there is no trigger "{id_}"{hint}')
        return self.armed[id_]

    def one_at_a_time(self, id_: str) -> bool:
        return id_ in self.armed and self.armed[id_].trigger.on_overlap != "allow"

    def trouble(self, armed: Armed) -> str | None:
        watch = self._watches.get((armed.id, armed.since))
        return watch[0].error if watch else None

    async def run(self) -> None:
        try:
            await asyncio.gather(self._clock.run(), self._catch_up(), self._follow_others())
        finally:
            for _, task in self._watches.values():
                task.cancel()

    async def adopt(self) -> None:
        """After another node's change. Its word stands: a schedule that differs here does not fire."""
        await self.rearm(decide=False)

    async def rearm(self, *, decide: bool = True) -> None:
        """After a change to the configuration or the automations. What has not changed keeps its place."""
        async with self._arming:
            self.behind = True
            try:
                self.armed, self.behind = await self._store.transact(partial(self._settle, decide)), False
            except StoreError as error:
                log.error("cannot arm the triggers, and will try again: %s", error)
                self.armed = {}  # one that was just removed must not go on firing
                self._again.set()
            self._clock.arm({id_: one for id_, one in self.armed.items() if one.trigger.timed})
            wanted = {(one.id, one.since) for one in self.armed.values() if one.trigger.file}
            for key in self._watches.keys() - wanted:
                self._watches.pop(key)[1].cancel()
            for key in wanted - self._watches.keys():
                watch = FileWatch(self._store, self._firing, self._current().config.root, partial(self.find, key[0]))
                self._watches[key] = watch, asyncio.create_task(watch.run())

    async def create(
        self, caller: Caller, agent: str, name: str, schedule: Schedule, narrowing: Narrowing, run: Run | None = None
    ) -> Armed:
        self._admission.prepare(caller, Request(agent, narrowing, schedule.input))  # could they ask for it themselves?
        if self._current().redactor.without_secrets(schedule.input) != schedule.input:
            raise InvalidError("an automation's input is kept as it is, so it cannot hold a secret")
        automation = Automation(
            id=trigger_id(caller, agent, name),
            agent=agent,
            schedule=schedule.model_dump(mode="json", exclude_unset=True, exclude_none=True),
            scopes=narrowing.scopes,
            creator=caller,
            created_at=times.now(),
        )

        def add(tx: Transaction) -> None:
            if automation.id in self.armed or tx.automations.get(automation.id):
                raise ConflictError(f'there is already a trigger "{automation.id}"')
            if sum(one.creator.uid == caller.uid for one in tx.automations.all()) >= MAX_AUTOMATIONS:
                raise ConflictError(f"one person may have {MAX_AUTOMATIONS} automations; delete one first")
            self._record(tx, "automation.created", caller, tx.automations.add(automation), run)

        await self._store.transact(add)
        await self.rearm()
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
        await self.rearm()

    async def _catch_up(self) -> None:
        while await self._again.wait():
            self._again.clear()
            await asyncio.sleep(2)
            await self.rearm()

    async def _follow_others(self) -> None:
        while await self._firing.outdated.wait():
            self._firing.outdated.clear()
            await self.adopt()

    def _settle(self, decide: bool, tx: Transaction) -> dict[str, Armed]:
        found: dict[str, tuple[Trigger, Automation | None]] = {
            one.id: (Trigger.model_validate(one.schedule), one) for one in tx.automations.all()
        }
        for agent in self._current().config.agents.values():
            found |= {f"{agent.name}/{name}": (trigger, None) for name, trigger in named(agent.triggers)}
        specs = {id_: digest([one.cron, one.timezone, str(one.every), one.file]) for id_, (one, _) in found.items()}
        if decide:
            since = tx.arming.settle(specs, times.now())
        else:
            in_force = {id_: when for id_, (spec, when) in tx.arming.in_force().items() if specs.get(id_) == spec}
            since = dict.fromkeys(specs, times.now()) | in_force
        return {id_: Armed(id_, one, datetime.fromisoformat(since[id_]), made) for id_, (one, made) in found.items()}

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
