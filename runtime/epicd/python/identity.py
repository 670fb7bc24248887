"""A caller whom the host of an embedded runtime has authenticated."""

import re
from dataclasses import dataclass
from typing import Literal

from epicd.domain import tenants
from epicd.domain.errors import InvalidError


@dataclass(frozen=True)
class Identity:
    """A quorum counts this as the same person as the bearer of a token with that name and tenant."""

    name: str
    role: Literal["admin", "operator", "viewer", "client"]
    tenant: str | None = None
    groups: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and re.fullmatch(r"\w[\w.+@'-]{0,253}", self.name)):
            raise InvalidError(f"{self.name!r} cannot name a person; use up to 254 letters, digits and _ . + @ ' -")
        if self.role not in ("admin", "operator", "viewer", "client"):
            raise InvalidError(f'the role must be "admin", "operator", "viewer" or "client", not {self.role!r}')
        # An empty tenant is refused, since it would otherwise be taken for none, and see every tenant's work.
        if self.tenant is not None:
            try:
                tenants.check_name(self.tenant.lower())
            except ValueError as error:
                raise InvalidError(f"{self.tenant!r} cannot name a tenant; {error}") from None
        if isinstance(self.groups, str) or not all(isinstance(group, str) for group in self.groups):
            raise InvalidError('groups must be a tuple of names, such as ("soc",)')
