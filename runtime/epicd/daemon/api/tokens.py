"""Routes that list, create and revoke bearer tokens."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import Field

from epicd.auth.tokens import TokenService, remote_caller
from epicd.config.documents.fields import AnyCase, Duration, Name, checked_by
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, RequestModel
from epicd.domain import tenants
from epicd.domain.callers import Role, Token
from epicd.domain.values import Json


class _New(RequestModel):
    name: str = Field(pattern=r"^\w[\w.-]{0,63}$")
    role: Annotated[Literal["admin", "operator", "viewer", "client"], AnyCase]
    tenant: Annotated[str, checked_by(tenants.check_name), AnyCase] | None = None
    groups: tuple[Name, ...] = Field((), max_length=100)
    expires: Duration = timedelta(days=90)


@dataclass(frozen=True)
class TokensApi:
    tokens: TokenService

    @operation("List the valid tokens")
    async def index(self, req: ApiRequest) -> list[Json]:
        return [_view(token) for token in self.tokens.valid()]

    @operation("Create a token")
    async def create(self, req: ApiRequest, body: _New) -> Json:
        bearer = remote_caller(body.name, body.tenant or "", Role(body.role), body.groups)
        token, secret = await self.tokens.issue(bearer, body.expires, req.caller.user)
        return _view(token) | {"token": secret}

    @operation("Revoke a token")
    async def revoke(self, req: ApiRequest) -> Json:
        return _view(await self.tokens.revoke(req.id, req.caller.user))


def _view(token: Token) -> Json:
    bearer = token.caller
    return {
        "id": token.id,
        "user": bearer.user,
        "role": bearer.role,
        "tenant": bearer.tenant or None,
        "groups": bearer.groups,
        "issuer": token.issuer,
        "created_at": token.created_at,
        "expires_at": token.expires_at,
    }
