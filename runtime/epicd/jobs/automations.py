"""Lets a run create, list and delete automations, limited to its own caller and agent."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from epicd.config.documents.triggers import Schedule
from epicd.domain import tenants, times
from epicd.domain.errors import ForbiddenError, NotFoundError
from epicd.domain.names import did_you_mean
from epicd.domain.runs import Run
from epicd.domain.values import Json
from epicd.jobs.fires import ActiveTrigger
from epicd.jobs.timetable import Timetable
from epicd.jobs.triggers import TriggerRegistry, trigger_id
from epicd.policy.active_config import CurrentConfig
from epicd.runs.admission import RunLimits


@dataclass(frozen=True)
class AutomationService:
    _current: CurrentConfig
    _triggers: TriggerRegistry
    _scopes: Callable[[Run], Awaitable[tuple[str, ...]]]

    def check(self, run: Run) -> None:
        """Raise ForbiddenError unless this run may create an automation."""
        # Otherwise automations could multiply, outlive a contract, or present a client's input as a person's.
        if run.trigger or run.job or run.parent or run.channel:
            raise ForbiddenError("only a run that a person started may create an automation")
        envelope, agent = run.envelope, self._current().config.definition(run.agent).agent
        limited = any(limit is not None for limit in (envelope.endpoints, envelope.max_calls, envelope.max_cost))
        if limited or tenants.unqualified(run.workspace) != agent.workspace:
            raise ForbiddenError("an automation cannot keep this run's limits on endpoints, calls, cost or workspace")

    async def create(self, run: Run, name: str, schedule: Schedule) -> Json:
        self.check(run)
        limits = RunLimits(await self._scopes(run))
        return _describe(await self._triggers.create(run.caller, run.agent, name, schedule, limits, run))

    def list_own(self, run: Run) -> list[Json]:
        return [_describe(active) for _, active in sorted(self._own(run).items())]

    def find(self, run: Run, name: str) -> str:
        agent, _, name = name.rpartition("/")
        own, id_ = self._own(run), trigger_id(run.caller, agent or run.agent, name)
        if id_ not in own:
            hint = did_you_mean(id_, own)
            raise NotFoundError(f'{run.caller.user} has no automation "{id_}" that this agent runs{hint}')
        return id_

    async def delete(self, run: Run, name: str) -> Json:
        await self._triggers.delete(run.caller, id_ := self.find(run, name), run)
        return {"id": id_, "deleted": True}

    def _own(self, run: Run) -> dict[str, ActiveTrigger]:
        return {
            id_: active
            for id_, active in self._triggers.active.items()
            if active.automation and (active.agent, active.automation.creator.uid) == (run.agent, run.caller.uid)
        }


def _describe(active: ActiveTrigger) -> Json:
    next_due = Timetable(active.trigger, active.since).after(datetime.now(UTC))
    settings = active.trigger.model_dump(mode="json", include={"cron", "timezone", "every", "input"}, exclude_none=True)
    name = tenants.unqualified(active.id.partition("/")[2])
    return {"id": active.id, "name": name, **settings, "next": times.stamp(next_due)}
