"""Logging in to an MCP server with OAuth, and out again. No reply or record holds a token or a code."""

from pydantic import Field

from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, RequestModel
from epicd.domain.values import Json


class _Callback(RequestModel):
    callback: str = Field(max_length=16_384)


@operation("Begin an OAuth login to a server")
async def begin(req: ApiRequest) -> Json:
    oauth = req.parts.federation.oauth(req.id)
    await _record(req, "server.login_started")
    begun = await oauth.begin_login(req.caller.user)
    if oauth.unattended:
        return begun | await _logged_in(req, None)
    return {"server": req.id} | begun


@operation("Finish an OAuth login")
async def finish(req: ApiRequest, body: _Callback) -> Json:
    return await _logged_in(req, await req.parts.federation.oauth(req.id).finish_login(req.caller.user, body.callback))


@operation("Drop and revoke a server's OAuth tokens")
async def logout(req: ApiRequest) -> Json:
    outcome = await req.parts.federation.oauth(req.id).logout()
    req.parts.federation.check_soon(req.id)
    await _record(req, "server.logged_out", revoked=outcome["revoked"])
    return {"server": req.id} | outcome


async def _logged_in(req: ApiRequest, scopes: list[str] | None) -> Json:
    await _record(req, "server.logged_in", scopes=scopes)
    return {"server": req.id, "scopes": scopes, "error": req.without_secrets(await req.parts.federation.reach(req.id))}


async def _record(req: ApiRequest, type_: str, **data: object) -> None:
    facts: Json = {"actor": req.caller.user, "server": req.id, **data}
    await req.parts.store.transact(lambda tx: req.parts.journal.record(tx, type_, **facts))
