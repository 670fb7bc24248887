"""Entity resolution: which names from different servers mean the same address, host, user or hash."""

import ipaddress
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from epicd.domain.entities import Entity, EntityKind, EntityMention

_Name = tuple[str, str]  # the name itself, and what qualifies it: `.dns.suffix`, `@mail.domain`, `\domain` or nothing


def resolve(mentions: Iterable[EntityMention]) -> list[Entity]:
    """Group the mentions into entities, those known to most servers first. An ambiguous name stays separate."""
    families: dict[tuple[EntityKind, str], dict[str, list[EntityMention]]] = defaultdict(lambda: defaultdict(list))
    for mention in mentions:
        name, realm = _split(mention.kind, mention.text)
        families[mention.kind, name][realm].append(mention)
    entities = []
    for (kind, _), by_realm in families.items():
        for realms in _group_realms(sorted(by_realm)):
            found = [mention for realm in realms for mention in by_realm[realm]]
            names = sorted({one.text for one in found}, key=lambda text: (-len(text), text))
            entities.append(Entity(kind, tuple(names), tuple(sorted({one.server for one in found}))))
    return sorted(entities, key=lambda one: (-len(one.servers), one.kind, one.names))


def _split(kind: EntityKind, text: str) -> _Name:
    text = text.casefold().replace("[.]", ".")
    if kind == "address":
        with suppress(ValueError):
            address = ipaddress.ip_address(text)
            text = str(getattr(address, "ipv4_mapped", None) or address)
    elif kind == "host":
        name, dot, suffix = text.rpartition("\\")[2].rstrip(".$").partition(".")
        return name, dot + suffix
    elif kind == "user":
        domain, slash, name = text.rpartition("\\")
        name, at, mail = name.partition("@")
        return name, at + mail or slash + domain.rstrip("\\")
    return text, ""


def _group_realms(realms: list[str]) -> list[list[str]]:
    """Group the qualifiers of one name that refer to the same entity."""
    windows = [realm for realm in realms if realm.startswith("\\")]
    others = [realm for realm in realms if realm and not realm.startswith("\\")]
    if len(windows) <= 1 and len(others) <= 1:
        return [realms]
    groups = {realm: [realm] for realm in realms}
    by_label = defaultdict(list)
    for realm in others:
        for label in {realm[1:], *realm[1:].split(".")}:
            by_label[label].append(realm)
    for realm in windows:
        if len(matches := by_label[realm[1:]]) == 1:
            groups[matches[0]] += groups.pop(realm)
    return list(groups.values())
