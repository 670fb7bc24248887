"""Calendars: their events, and iCalendar files in and out. Each is named after its Server."""

from base64 import b64decode
from hashlib import sha256

from pydantic import Field
from starlette.responses import Response

from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, RequestModel
from epicd.domain import tenants
from epicd.domain.errors import ForbiddenError, InvalidError, NotFoundError
from epicd.domain.names import any_glob_matches, did_you_mean
from epicd.domain.values import Json, shorten
from epicd.policy.access import is_host_admin, may_use
from epicd.store.database import Transaction
from epicd.tools.calendar.dates import DateOrTime, Zone
from epicd.tools.calendar.storage import StoredCalendar


class _Span(RequestModel):
    start: DateOrTime | None = None
    end: DateOrTime | None = None
    timezone: Zone | None = None
    limit: int = Field(100, ge=1, le=10_000)


class _File(RequestModel):
    name: str = Field("", max_length=255)
    data: str


@operation("List calendars")
async def index(x: ApiRequest) -> list[Json]:
    def read(tx: Transaction) -> list[Json]:
        return [{"name": x.named(one), "events": tx.calendar.extent(one)[0]} for one in _open_to(x, tx, "list_events")]

    return await x.parts.store.read(read)


@operation("List a calendar's events")
async def events(x: ApiRequest, query: _Span) -> Json:
    book = await _book(x, "list_events")
    seconds = x.parts.live.active.config.servers[tenants.unqualified(book.name)].timeout.total_seconds()
    found = await book.list_events(query.start, query.end, query.timezone, query.limit, seconds)
    return found | {"events": x.shown(x.without_secrets(found["events"]))}


@operation("Export a calendar", ("text/calendar",))
async def export(x: ApiRequest) -> Response:
    """It is whole, personal fields and all, so it is for admins."""
    book = await _book(x, "list_events")
    return Response(await book.export(), media_type="text/calendar")


@operation("Import an iCalendar file")
async def take_in(x: ApiRequest, body: _File) -> Json:
    book = await _book(x, "create_event")
    try:
        mark = sha256(b64decode(body.data, validate=True)).hexdigest()
    except ValueError:
        raise InvalidError("data: this is not base64") from None

    def record(tx: Transaction, counts: Json) -> None:
        facts = {"calendar": book.name, "file": body.name, "sha256": mark, **counts}
        x.parts.journal.record(tx, "calendar.imported", actor=x.caller.user, **facts)

    return await book.import_file(body.data, record)


@operation("Delete an event, or a series")
async def delete(x: ApiRequest) -> Json:
    name, uid = (await _book(x, "create_event")).name, x.request.path_params["uid"]

    def remove(tx: Transaction) -> None:
        if not tx.calendar.remove_series(name, uid):
            raise NotFoundError(f'the calendar "{x.id}" has no event "{shorten(uid, 200)}"')
        x.parts.journal.record(tx, "calendar.deleted", actor=x.caller.user, calendar=name, uid=uid)

    await x.parts.store.transact(remove)
    return {"deleted": uid}


async def _book(x: ApiRequest, tool: str) -> StoredCalendar:
    usable, seen = await x.parts.store.transact(lambda tx: (_open_to(x, tx, tool), _open_to(x, tx, "list_events")))
    if (name := x.stored(x.id)) in usable:
        return StoredCalendar(x.parts.store, name)
    if name in seen:
        raise ForbiddenError(f"this is for those who may use an agent that has {tenants.unqualified(name)}.{tool}")
    hint = did_you_mean(x.id, map(x.named, seen)) or "; `epicctl calendar` lists them"
    raise NotFoundError(f'there is no calendar "{x.id}"{hint}')


def _open_to(x: ApiRequest, tx: Transaction, tool: str) -> list[str]:
    """The calendars on which the caller could have an agent use that tool, as they are stored."""
    config = x.parts.live.active.config
    globs = [glob for agent in config.agents.values() if may_use(x.caller, agent.groups) for glob in agent.tools]
    names = sorted(name for name, server in config.servers.items() if "calendar" in server.builtin)
    servers = [name for name in names if is_host_admin(x.caller) or any_glob_matches(globs, f"{name}.{tool}")]
    of_tenants = [] if x.caller.tenant else [one for one in tx.calendar.names() if tenants.owner(one)]
    return [*map(x.stored, servers), *sorted(one for one in of_tenants if tenants.unqualified(one) in servers)]
