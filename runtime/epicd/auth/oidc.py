"""Turns what an OpenID Connect provider says of a person into a caller with a role."""

import re
from dataclasses import replace

from epicd.config.documents.oidc import OidcConfig
from epicd.domain.callers import Caller, Role, Token, remote_uid
from epicd.domain.errors import ForbiddenError
from epicd.domain.values import Json, shorten, value_fault

PREFIX = "oidc:"  # no host account or token has a colon in its name, so a provider cannot pose as either
MAX_GROUPS, MAX_GROUP_NAME = 1000, 256


def caller_from_claims(oidc: OidcConfig, claims: Json) -> Caller:
    name, groups = _name(oidc, claims), _groups(oidc, claims)
    role, tenant = _role_and_tenant(oidc, name, groups)
    if role is None:
        listed = shorten(", ".join(groups), 300)
        seen = f"their groups are {listed}" if groups else f'the provider gave no groups in "{oidc.groups_claim}"'
        raise ForbiddenError(f"this daemon gives {name} no role; {seen}")
    # The subject, unlike the name, is never changed or given to somebody else.
    uid = remote_uid(f"{PREFIX}{tenant} {oidc.issuer} {claims['sub']}")
    return Caller(PREFIX + name, uid, groups, role, tenant, _account(oidc, name))


def current_caller(oidc: OidcConfig | None, session: Token) -> Caller:
    """A session has no more rights than its claims would get under the current configuration."""
    caller = session.caller
    if oidc is None or oidc.issuer != session.issuer:
        return replace(caller, role=None)
    name = caller.user.removeprefix(PREFIX)
    role, tenant = _role_and_tenant(oidc, name, caller.groups)
    kept = max(role, caller.role, key=list(Role).index) if role and caller.role and tenant == caller.tenant else None
    return replace(caller, role=kept, counts_as=_account(oidc, name))


def _name(oidc: OidcConfig, claims: Json) -> str:
    name = claims.get(oidc.username_claim)
    if name is None:
        raise ForbiddenError(f'the provider gave no "{oidc.username_claim}"; see username_claim and scopes under oidc')
    # Only ASCII, so that no name can look like another or become another in lower case.
    if not (isinstance(name, str) and re.fullmatch(r"[!-~]{1,254}", name)):
        raise ForbiddenError(f'"{oidc.username_claim}" must be up to 254 ASCII characters, with no spaces')
    if oidc.username_claim == "email" and claims.get("email_verified", True) not in (True, "true"):
        raise ForbiddenError(f"the provider has not verified the address {name}")
    return name.lower()


def _groups(oidc: OidcConfig, claims: Json) -> tuple[str, ...]:
    given = claims.get(oidc.groups_claim) or []
    groups = given if isinstance(given, list) else [given]  # some providers give a single group as a string
    are_names = all(isinstance(group, str) and len(group) <= MAX_GROUP_NAME for group in groups)
    if not are_names or len(groups) > MAX_GROUPS or value_fault(groups):
        raise ForbiddenError(f'"{oidc.groups_claim}" must be up to {MAX_GROUPS:,} names of {MAX_GROUP_NAME} characters')
    return tuple(groups)


def _role_and_tenant(oidc: OidcConfig, name: str, groups: tuple[str, ...]) -> tuple[Role | None, str]:
    """Tenants come first, so that a broad group under `roles` cannot show one tenant the work of the others."""
    for tenant, roles in (*oidc.tenants.items(), ("", oidc.roles)):
        for role, members in roles:
            if name in map(str.lower, members.users) or set(groups) & set(members.groups):
                return Role(role), tenant
    return None, ""


def _account(oidc: OidcConfig, name: str) -> str:
    """Taking two people for one only makes a quorum harder to reach, so the default errs that way."""
    return oidc.accounts.get(name, name.partition("@")[0])
