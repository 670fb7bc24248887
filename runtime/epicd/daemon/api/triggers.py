"""Routes for triggers, automations and notification channels."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from pydantic import Field
from starlette.responses import Response

from epicd.config.documents.fields import Name
from epicd.config.documents.triggers import Schedule
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, RequestModel, WaitOption, validate_input
from epicd.daemon.api.runs import RunsApi
from epicd.daemon.listeners.webhooks import WebhookListener
from epicd.domain import times
from epicd.domain.callers import Role
from epicd.domain.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError, UnavailableError
from epicd.domain.names import did_you_mean, new_id
from epicd.domain.notices import UndeliveredError
from epicd.domain.values import Json
from epicd.jobs.events import TriggerEvent
from epicd.jobs.fires import ActiveTrigger, most_telling
from epicd.jobs.timetable import Timetable
from epicd.jobs.trigger_runner import TriggerRunner
from epicd.jobs.triggers import TriggerRegistry, trigger_id
from epicd.notifications.sender import NotificationSender
from epicd.reports.run_view import RunView
from epicd.runs.admission import RunLimits
from epicd.store.database import Store, Transaction


class _Fire(WaitOption):
    event: object = None


class _Automation(RequestModel):
    agent: str = Field(max_length=200)
    name: Name | None = None
    scopes: tuple[str, ...] | None = Field(None, max_length=1000)
    cron: str | None = None
    timezone: str | None = None
    every: str | None = None
    input: str | None = None
    missed: str | None = None
    overlap: str | None = None


@dataclass(frozen=True)
class TriggersApi:
    store: Store
    trigger_runner: TriggerRunner
    triggers: TriggerRegistry
    hooks: WebhookListener
    notification_sender: NotificationSender
    runs: RunsApi

    @operation("List triggers, automations included")
    async def index(self, req: ApiRequest) -> list[Json]:
        shown = sorted((one for one in self.triggers.active.values() if _visible(req, one)), key=lambda one: one.id)
        return await self.store.read(lambda tx: [self._view(req, tx, one) for one in shown])

    @operation("List automations")
    async def automations(self, req: ApiRequest) -> list[Json]:
        return [one for one in await self.index(req) if one["creator"]]

    @operation("Fire a trigger now")
    async def fire(self, req: ApiRequest, body: _Fire) -> RunView:
        """The run has the caller's authority."""
        active = self._find(req)
        req.agent(active.agent)
        if active.tenant != req.caller.tenant:
            raise ForbiddenError(f"{active.id} is a tenant's, and only its own people may fire it")
        if body.event is not None and active.trigger.timed:
            raise InvalidError("a schedule takes no event")
        if active.automation and req.caller.role is not Role.ADMIN and req.caller.uid != active.automation.creator.uid:
            raise ForbiddenError(f"only {active.automation.creator.user}, who made it, or an admin may fire it")
        event = {} if body.event is None and not active.trigger.timed else body.event
        manual = TriggerEvent(new_id("manual"), event, by=req.caller, trace=req.trace)
        fired = most_telling(await self.trigger_runner.fire(active, manual))
        if fired.run is None:
            raise ConflictError(f"{active.id} did not fire: {fired.reason}")
        return await self.runs.wait_for_run(req, fired.run, body.wait)

    @operation("Deliver an event to a webhook trigger, with the proof that it asks for", Json, status=202)
    async def hook(self, req: ApiRequest) -> Response:
        return await self.hooks.receive(req.http)

    @operation("Create an automation")
    async def create(self, req: ApiRequest, body: _Automation) -> Json:
        given = body.model_dump(include=set(Schedule.model_fields), exclude_none=True)
        schedule = validate_input(Schedule, given, "body")
        name = body.name or new_id("auto")[:13]
        active = await self.triggers.create(req.caller, body.agent, name, schedule, RunLimits(body.scopes))
        return await self.store.read(lambda tx: self._view(req, tx, active))

    @operation("Delete an automation")
    async def delete(self, req: ApiRequest) -> Json:
        active = self._find(req)
        await self.triggers.delete(req.caller, active.id)
        return {"id": active.id, "deleted": True}

    @operation("List the channels of notifications")
    async def channels(self, req: ApiRequest) -> list[Json]:
        waiting, errors = await self.store.read(lambda tx: tx.outbox.waiting()), self.notification_sender.errors
        return [
            {
                "name": one.name,
                "kind": "smtp" if one.smtp else "webhook",
                "format": None if one.smtp else one.body_format,
                "on": one.on,
                "waiting": waiting.get(one.name, 0),
                "error": errors.get(one.name),
            }
            for one in req.config.runtime.notifications
        ]

    @operation("Send a test notification")
    async def test_channel(self, req: ApiRequest) -> Json:
        known = {one.name: one for one in req.config.runtime.notifications}
        if req.id not in known:
            raise NotFoundError(f'there is no notification "{req.id}"{did_you_mean(req.id, known)}')
        try:
            await self.notification_sender.test(known[req.id], req.caller.user)
        except UndeliveredError as error:
            raise UnavailableError(f"cannot notify {req.id}: {error}") from None
        return {"name": req.id, "delivered": True}

    def _find(self, req: ApiRequest) -> ActiveTrigger:
        return self.triggers.find(trigger_id(req.caller, **req.http.path_params), partial(_visible, req))

    def _view(self, req: ApiRequest, tx: Transaction, active: ActiveTrigger) -> Json:
        trigger, automation, last = active.trigger, active.automation, tx.fires.last(active.id)
        run = tx.runs.get(last.run) if last and last.run else None
        settings = trigger.model_dump(
            mode="json", include={"cron", "timezone", "every", "file", "tail"}, exclude_none=True
        )
        settings |= {"journal": str(trigger.journal)} if trigger.journal else {}
        upcoming = Timetable(trigger, active.since).after(datetime.now(UTC)) if trigger.timed else None
        return {
            "id": active.id,
            "agent": active.agent,
            "kind": trigger.kind,
            **req.without_secrets(settings),
            "input": req.redact(req.without_secrets(trigger.input)),
            "overlap": trigger.on_overlap,
            "creator": automation and automation.creator.user,
            "scopes": automation and automation.scopes,
            "next": upcoming and times.stamp(upcoming),
            "last": last
            and {"at": last.created_at, "state": (run or last).state, "run": last.run, "reason": last.reason},
            "error": req.without_secrets(self.triggers.watch_error(active)),
            "warning": req.without_secrets(self.triggers.watch_warning(active)),
        }


def _visible(req: ApiRequest, active: ActiveTrigger) -> bool:
    own = active.automation is not None and active.automation.creator.uid == req.caller.uid
    return req.may_see(active.agent, active.tenant) or (own and active.agent not in req.config.agents)
