"""The Runtime's `remote.oidc`: logging in to the console through an OpenID Connect provider."""

from datetime import timedelta
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from epicd.config.documents.fields import AnyCase, Duration, Many, Section, Text, Url, checked_by
from epicd.config.documents.roles import Roles
from epicd.domain.endpoints import is_loopback
from epicd.domain.tenants import check_name


def _issuer(text: str) -> None:
    parts = urlsplit(text)
    if parts.scheme != "https" and not is_loopback(parts.hostname or ""):
        raise ValueError("a provider that is not on this host needs https://")
    if parts.query or parts.fragment or "/.well-known/" in parts.path:
        raise ValueError("give the issuer alone, with no query and no /.well-known/openid-configuration")


class OidcConfig(Section):
    issuer: Annotated[Url, checked_by(_issuer)]
    """The provider's issuer URL, exactly as the provider spells it."""
    client_id: Text = Field(min_length=1)
    """The client that is registered with the provider. Its redirect URI is `url` followed by `/`."""
    client_secret: Text | None = Field(default=None, repr=False)
    """The client's secret. Leave it out for a public client."""
    ca: str | None = None
    """A PEM file with the only certificate authorities to trust."""
    scopes: Many[str] | None = None
    """Scopes to request besides `openid`. The default is `email` and `profile`, and `groups` if the provider has it."""
    username_claim: str = "email"
    """The claim that names a person. Choose one that people cannot edit."""
    groups_claim: str = "groups"
    """The claim that lists a person's groups."""
    roles: Roles = Roles()
    """The role of each of the provider's users and groups. Nobody else can log in."""
    tenants: dict[Annotated[str, checked_by(check_name), AnyCase], Roles] = Field(default={})
    """The same for each tenant. A person who is listed here belongs to the first such tenant, whatever `roles` says."""
    accounts: dict[Annotated[str, AnyCase], Text] = Field(default={})
    """Each person's host account, which is the same approver. The default is the part of their name before `@`."""
    session_lifetime: Duration = timedelta(hours=12)
    """How long a login lasts. A change at the provider takes effect at the next login."""

    @model_validator(mode="after")
    def _lets_somebody_in(self) -> Self:
        if all(roles == Roles() for roles in (self.roles, *self.tenants.values())):
            raise ValueError("nobody could log in; give roles, such as {operator: {groups: [secops]}}")
        return self
