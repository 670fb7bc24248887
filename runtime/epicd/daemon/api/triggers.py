"""Triggers, automations and the channels of notifications."""

from datetime import UTC, datetime
from functools import partial

from pydantic import Field
from starlette.responses import Response

from epicd.config.documents.fields import Name
from epicd.config.documents.triggers import Schedule
from epicd.daemon.api import shapes
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, RequestModel, validate_input
from epicd.daemon.api.runs import WaitOption, wait_for_run
from epicd.domain import times
from epicd.domain.callers import Role
from epicd.domain.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError, UnavailableError
from epicd.domain.names import did_you_mean, new_id
from epicd.domain.notices import UndeliveredError
from epicd.domain.values import Json
from epicd.jobs.timetable import Timetable
from epicd.jobs.trigger_runner import ActiveTrigger, TriggerEvent
from epicd.jobs.triggers import trigger_id
from epicd.runs.admission import RunLimits
from epicd.store.database import Transaction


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


@operation("List triggers, automations included")
async def index(x: ApiRequest) -> list[Json]:
    shown = sorted((one for one in x.parts.triggers.active.values() if _visible(x, one)), key=lambda one: one.id)
    return await x.parts.store.read(lambda tx: [_view(x, tx, one) for one in shown])


@operation("List automations")
async def automations(x: ApiRequest) -> list[Json]:
    return [one for one in await index(x) if one["creator"]]


@operation("Fire a trigger now", shapes.Run)
async def fire(x: ApiRequest, body: _Fire) -> Json:
    """With the authority of whoever asks."""
    armed = _named(x)
    x.agent(armed.agent)
    if armed.tenant != x.caller.tenant:
        raise ForbiddenError(f"{armed.id} is a tenant's, and only its own people may fire it")
    if body.event is not None and armed.trigger.timed:
        raise InvalidError("only a file or webhook trigger takes an event")
    if armed.automation and x.caller.role is not Role.ADMIN and x.caller.uid != armed.automation.creator.uid:
        raise ForbiddenError(f"only {armed.automation.creator.user}, who made it, or an admin may fire it")
    event = {} if body.event is None and not armed.trigger.timed else body.event
    fired = await x.parts.firing.fire(armed, TriggerEvent(new_id("manual"), event, by=x.caller, trace=x.trace))
    if fired.run is None:
        raise ConflictError(f"{armed.id} did not fire: {fired.reason}")
    return await wait_for_run(x, fired.run, body.wait)


@operation("Deliver an event to a webhook trigger, with the proof that it asks for", Json, status=202)
async def hook(x: ApiRequest) -> Response:
    return await x.parts.hooks.receive(x.request)


@operation("Create an automation")
async def create(x: ApiRequest, body: _Automation) -> Json:
    schedule = validate_input(Schedule, body.model_dump(include=set(Schedule.model_fields), exclude_none=True), "body")
    name = body.name or new_id("auto")[:13]
    armed = await x.parts.triggers.create(x.caller, body.agent, name, schedule, RunLimits(body.scopes))
    return await x.parts.store.read(lambda tx: _view(x, tx, armed))


@operation("Delete an automation")
async def delete(x: ApiRequest) -> Json:
    armed = _named(x)
    await x.parts.triggers.delete(x.caller, armed.id)
    return {"id": armed.id, "deleted": True}


@operation("List the channels of notifications")
async def channels(x: ApiRequest) -> list[Json]:
    waiting, trouble = await x.parts.store.read(lambda tx: tx.outbox.waiting()), x.parts.notification_sender.errors
    return [
        {
            "name": one.name,
            "kind": "smtp" if one.smtp else "webhook",
            "on": one.on,
            "waiting": waiting.get(one.name, 0),
            "error": trouble.get(one.name),
        }
        for one in x.parts.live.active.config.runtime.notifications
    ]


@operation("Send a test notification")
async def test_channel(x: ApiRequest) -> Json:
    known = {one.name: one for one in x.parts.live.active.config.runtime.notifications}
    if x.id not in known:
        raise NotFoundError(f'there is no notification "{x.id}"{did_you_mean(x.id, known)}')
    try:
        await x.parts.notification_sender.test(known[x.id], x.caller.user)
    except UndeliveredError as error:
        raise UnavailableError(f"cannot notify {x.id}: {error}") from None
    return {"name": x.id, "delivered": True}


def _named(x: ApiRequest) -> ActiveTrigger:
    return x.parts.triggers.find(trigger_id(x.caller, **x.request.path_params), partial(_visible, x))


def _visible(x: ApiRequest, armed: ActiveTrigger) -> bool:
    own = armed.automation is not None and armed.automation.creator.uid == x.caller.uid
    return x.may_see(armed.agent, armed.tenant) or (own and armed.agent not in x.parts.live.active.config.agents)


def _view(x: ApiRequest, tx: Transaction, armed: ActiveTrigger) -> Json:
    trigger, automation, last = armed.trigger, armed.automation, tx.fires.last(armed.id)
    run = tx.runs.get(last.run) if last and last.run else None
    settings = trigger.model_dump(mode="json", include={"cron", "timezone", "every", "file"}, exclude_none=True)
    following = Timetable(trigger, armed.since).after(datetime.now(UTC)) if trigger.timed else None
    return {
        "id": armed.id,
        "agent": armed.agent,
        "kind": trigger.kind,
        **x.without_secrets(settings),
        "input": x.shown(x.without_secrets(trigger.input)),
        "overlap": trigger.on_overlap,
        "creator": automation and automation.creator.user,
        "scopes": automation and automation.scopes,
        "next": following and times.stamp(following),
        "last": last
        and {"at": last.created_at, "state": run.state if run else last.state, "run": last.run, "reason": last.reason},
        "error": x.parts.triggers.watch_error(armed),
    }
