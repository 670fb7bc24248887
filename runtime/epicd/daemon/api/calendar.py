"""Routes for calendars: events, import and export. A calendar is named after its Server."""

from base64 import b64decode
from dataclasses import dataclass
from hashlib import sha256

from pydantic import Field
from starlette.responses import Response

from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, RequestModel
from epicd.domain import tenants
from epicd.domain.errors import ForbiddenError, InvalidError, NotFoundError
from epicd.domain.names import any_glob_matches, did_you_mean
from epicd.domain.values import Json, shorten
from epicd.policy.access import is_host_admin
from epicd.runs.journal import Journal
from epicd.store.database import Store, Transaction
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


@dataclass(frozen=True)
class CalendarApi:
    store: Store
    journal: Journal

    @operation("List calendars")
    async def index(self, req: ApiRequest) -> list[Json]:
        def read(tx: Transaction) -> list[Json]:
            return [
                {"name": req.visible_name(one), "events": tx.calendar.extent(one)[0]}
                for one in _usable_calendars(req, tx, "list_events")
            ]

        return await self.store.read(read)

    @operation("List a calendar's events")
    async def events(self, req: ApiRequest, query: _Span) -> Json:
        calendar = await self._calendar(req, "list_events")
        seconds = req.config.servers[tenants.unqualified(calendar.name)].timeout.total_seconds()
        found = await calendar.list_events(query.start, query.end, query.timezone, query.limit, seconds)
        return found | {"events": req.redact(req.without_secrets(found["events"]))}

    @operation("Export a calendar", ("text/calendar",), heavy=True)
    async def export(self, req: ApiRequest) -> Response:
        """The export is not redacted, so only admins may use this route."""
        calendar = await self._calendar(req, "list_events")
        return Response(await calendar.export(), media_type="text/calendar")

    @operation("Import an iCalendar file", heavy=True)
    async def take_in(self, req: ApiRequest, body: _File) -> Json:
        calendar = await self._calendar(req, "create_event")
        try:
            digest = sha256(b64decode(body.data, validate=True)).hexdigest()
        except ValueError:
            raise InvalidError("data: this is not base64") from None

        def record(tx: Transaction, counts: Json) -> None:
            facts = {"calendar": calendar.name, "file": body.name, "sha256": digest, **counts}
            self.journal.record(tx, "calendar.imported", actor=req.caller.user, **facts)

        return await calendar.import_file(body.data, record)

    @operation("Delete an event, or a series")
    async def delete(self, req: ApiRequest) -> Json:
        name, uid = (await self._calendar(req, "create_event")).name, req.http.path_params["uid"]

        def remove(tx: Transaction) -> None:
            if not tx.calendar.remove_series(name, uid):
                raise NotFoundError(f'the calendar "{req.id}" has no event "{shorten(uid, 200)}"')
            self.journal.record(tx, "calendar.deleted", actor=req.caller.user, calendar=name, uid=uid)

        await self.store.transact(remove)
        return {"deleted": uid}

    async def _calendar(self, req: ApiRequest, tool: str) -> StoredCalendar:
        usable, visible = await self.store.read(
            lambda tx: (_usable_calendars(req, tx, tool), _usable_calendars(req, tx, "list_events"))
        )
        if (name := req.stored_name(req.id)) in usable:
            return StoredCalendar(self.store, name)
        if name in visible:
            raise ForbiddenError(f"this is for those who may use an agent that has {tenants.unqualified(name)}.{tool}")
        hint = did_you_mean(req.id, map(req.visible_name, visible)) or "; `epicctl calendar` lists them"
        raise NotFoundError(f'there is no calendar "{req.id}"{hint}')


def _usable_calendars(req: ApiRequest, tx: Transaction, tool: str) -> list[str]:
    """The stored names of the calendars on which one of the caller's agents may use the tool."""
    globs = [glob for agent in req.usable_agents() for glob in agent.tools]
    names = sorted(name for name, server in req.config.servers.items() if "calendar" in server.builtin)
    servers = [name for name in names if is_host_admin(req.caller) or any_glob_matches(globs, f"{name}.{tool}")]
    of_tenants = [] if req.caller.tenant else [one for one in tx.calendar.names() if tenants.owner(one)]
    return [*map(req.stored_name, servers), *sorted(one for one in of_tenants if tenants.unqualified(one) in servers)]
