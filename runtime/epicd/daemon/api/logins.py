"""Logging in to an MCP server with OAuth, and out again. No reply or record holds a token or a code."""

from pydantic import Field

from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, RequestModel
from epicd.domain.values import Json


class _Callback(RequestModel):
    callback: str = Field(max_length=16_384)


@operation("Begin an OAuth login to a server")
async def begin(x: ApiRequest) -> Json:
    oauth = x.parts.federation.oauth(x.id)
    await _record(x, "server.login_started")
    begun = await oauth.begin_login(x.caller.user)
    if oauth.unattended:
        return begun | await _logged_in(x, None)
    return {"server": x.id} | begun


@operation("Finish an OAuth login")
async def finish(x: ApiRequest, body: _Callback) -> Json:
    return await _logged_in(x, await x.parts.federation.oauth(x.id).finish_login(x.caller.user, body.callback))


@operation("Drop and revoke a server's OAuth tokens")
async def logout(x: ApiRequest) -> Json:
    outcome = await x.parts.federation.oauth(x.id).logout()
    x.parts.federation.check_soon(x.id)
    await _record(x, "server.logged_out", revoked=outcome["revoked"])
    return {"server": x.id} | outcome


async def _logged_in(x: ApiRequest, scopes: list[str] | None) -> Json:
    await _record(x, "server.logged_in", scopes=scopes)
    return {"server": x.id, "scopes": scopes, "error": x.without_secrets(await x.parts.federation.reach(x.id))}


async def _record(x: ApiRequest, type_: str, **data: object) -> None:
    facts: Json = {"actor": x.caller.user, "server": x.id, **data}
    await x.parts.store.transact(lambda tx: x.parts.journal.record(tx, type_, **facts))
