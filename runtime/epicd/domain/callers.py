"""Callers and their credentials. Identity comes from the channel, never from a request's body."""

from dataclasses import dataclass
from enum import StrEnum
from hashlib import sha256
from typing import Literal

TRIGGER_UID = -1  # the caller of a run that the configuration itself started


class Role(StrEnum):
    ADMIN = "admin"
    OPERATOR = "operator"
    VIEWER = "viewer"
    CLIENT = "client"  # a program that may use the MCP gateway and A2A, and nothing else
    AGENT_INTERNAL = "agent_internal"  # a process that the daemon started


@dataclass(frozen=True)
class Caller:
    user: str
    uid: int
    groups: tuple[str, ...] = ()  # each group by name and by number
    role: Role | None = None
    tenant: str = ""  # empty for the host's own users
    counts_as: str = ""  # the host account that is the same approver, such as the maker of a token

    def sees_tenant(self, tenant: str) -> bool:
        """The host's users see every tenant's work. A tenant sees only its own."""
        return self.tenant in ("", tenant)


def remote_uid(identity: str) -> int:
    """A number that no host account has."""
    return -(1 << 16) - int.from_bytes(sha256(identity.encode(errors="surrogatepass")).digest()[:6])


NOBODY = Caller("anonymous", TRIGGER_UID - 1)  # a network caller with no token


@dataclass(frozen=True, kw_only=True)
class Token:
    id: str
    number: int = 0
    sha256: str
    caller: Caller  # the bearer
    issuer: str  # who made the token, or the URL of the provider that vouched for the bearer
    state: Literal["active", "revoked"] = "active"
    created_at: str
    expires_at: str


@dataclass(frozen=True, kw_only=True)
class LoginCode:
    """A one-time code that is exchanged for a console session."""

    id: str  # the code's hash
    number: int = 0
    caller: Caller
    expires_at: str
