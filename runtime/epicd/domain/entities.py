"""Entities in security products' results (addresses, hosts, users, hashes), and the fields that hold them."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from epicd.domain.names import words

EntityKind = Literal["address", "host", "user", "hash"]

_LAST_WORDS: dict[EntityKind, str] = {
    "address": "ip ipv ipaddress addr",
    "host": "host hostname computer computername machine device endpoint workstation asset fqdn netbios",
    "user": "user username account samaccountname upn principal login email mail",
    "hash": "hash sha md",
}
_KINDS = {
    word + end: kind for kind, listed in _LAST_WORDS.items() for word in listed.split() for end in ("", "s", "es")
}


@dataclass(frozen=True)
class EntityMention:
    kind: EntityKind
    text: str
    server: str = ""


@dataclass(frozen=True)
class Entity:
    kind: EntityKind
    names: tuple[str, ...]  # as the servers spell it, the fullest first
    servers: tuple[str, ...]


@lru_cache(maxsize=4096)
def kind_of_field(name: str) -> EntityKind | None:
    """`computerName`, `src_ip` and `sha256` hold an entity; `device_id` and `user_agent` do not."""
    parts = [word for word in words(name) if not word.isdigit() and word not in ("name", "names", "dns")]
    if len(parts) > 1 and parts[-1] in ("address", "addresses"):
        parts.pop()
    return _KINDS.get(parts[-1]) if parts else None
