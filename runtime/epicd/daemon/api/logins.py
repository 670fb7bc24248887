"""Routes for OAuth login to an MCP server. No reply or audit record holds a token or a code."""

from dataclasses import dataclass

from pydantic import Field

from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, RequestModel
from epicd.domain.records import RecordType
from epicd.domain.values import Json
from epicd.federation.servers import Federation
from epicd.runs.journal import Journal
from epicd.store.database import Store


class _Callback(RequestModel):
    callback: str = Field(max_length=16_384)


@dataclass(frozen=True)
class LoginsApi:
    store: Store
    journal: Journal
    federation: Federation

    @operation("Begin an OAuth login to a server")
    async def begin(self, req: ApiRequest) -> Json:
        oauth = self.federation.oauth(req.id)
        await self._record(req, "server.login_started")
        begun = await oauth.begin_login(req.caller.user)
        if oauth.unattended:
            return begun | await self._logged_in(req, None)
        return {"server": req.id} | begun

    @operation("Finish an OAuth login")
    async def finish(self, req: ApiRequest, body: _Callback) -> Json:
        scopes = await self.federation.oauth(req.id).finish_login(req.caller.user, body.callback)
        return await self._logged_in(req, scopes)

    @operation("Drop and revoke a server's OAuth tokens")
    async def logout(self, req: ApiRequest) -> Json:
        outcome = await self.federation.oauth(req.id).logout()
        self.federation.check_soon(req.id)
        await self._record(req, "server.logged_out", revoked=outcome["revoked"])
        return {"server": req.id} | outcome

    async def _logged_in(self, req: ApiRequest, scopes: list[str] | None) -> Json:
        await self._record(req, "server.logged_in", scopes=scopes)
        return {"server": req.id, "scopes": scopes, "error": req.without_secrets(await self.federation.reach(req.id))}

    async def _record(self, req: ApiRequest, type_: RecordType, **data: object) -> None:
        facts: Json = {"actor": req.caller.user, "server": req.id, **data}
        await self.store.transact(lambda tx: self.journal.record(tx, type_, **facts))
