"""Who may use a route."""

from dataclasses import dataclass, replace

from epicd.daemon.api.operations import RouteHandler
from epicd.domain.callers import NOBODY, Caller, Role
from epicd.domain.errors import ForbiddenError, UnauthorizedError


@dataclass(frozen=True)
class RouteAccess:
    roles: tuple[Role, ...]
    tenants: bool = False  # tenants may use the route, whose handler limits each to its own data
    network: bool = True
    anyone: bool = False  # no token and no role is needed

    def check(self, caller: Caller, *, on_network: bool) -> None:
        if self.anyone:
            return
        if caller is NOBODY:
            raise UnauthorizedError("this needs a bearer token; `epicctl tokens create` makes one")
        if caller.role is Role.AGENT_INTERNAL and caller.role not in self.roles:
            raise ForbiddenError("a process that the daemon started may not do this")
        if caller.role not in self.roles:
            has = f"is {caller.role}" if caller.role else "has no role"
            raise ForbiddenError(f"this needs the role {' or '.join(self.roles[::-1])}, and {caller.user} {has}")
        if caller.tenant and not self.tenants:
            raise ForbiddenError("this concerns the whole daemon, so no tenant may do it")
        if on_network and not self.network:
            raise ForbiddenError("this can be done only on the daemon's own host, over its socket")


ADMINS = RouteAccess((Role.ADMIN,))
OPERATORS = RouteAccess((*ADMINS.roles, Role.OPERATOR))
VIEWERS = RouteAccess((*OPERATORS.roles, Role.VIEWER))
ANY_ADMINS = replace(ADMINS, tenants=True)
ANY_OPERATORS = replace(OPERATORS, tenants=True)
ANY_VIEWERS = replace(VIEWERS, tenants=True)
ANY_CLIENTS = RouteAccess((*OPERATORS.roles, Role.CLIENT), tenants=True)
LOCAL_VIEWERS = replace(VIEWERS, network=False)
LOCAL_ADMINS = replace(ADMINS, network=False)
EVERY_ROLE = RouteAccess((*VIEWERS.roles, Role.AGENT_INTERNAL), tenants=True)
ANYONE = RouteAccess((), tenants=True, anyone=True)

Routes = list[tuple[str, str, RouteAccess, RouteHandler]]
