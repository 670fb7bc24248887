"""Finds the addresses, hosts, users and hashes that appear in the results of more than one server."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from epicd.domain.calls import Call
from epicd.domain.entities import Entity, EntityKind, EntityMention, kind_of_field
from epicd.domain.values import parse_or_text, strings
from epicd.knowledge.entities import resolve
from epicd.policy.identifiers import identifiers, is_name
from epicd.policy.redaction import Redactor

MAX_ENTITIES = 50
MAX_MENTIONS = 5000  # in one result
MAX_CHARACTERS = 8 << 20  # of a run's results together, the shortest first
_LABELS: dict[str, EntityKind] = {"IP": "address", "HOST": "host", "USER": "user", "EMAIL": "user"}
_HASH = re.compile(r"\b(?:[0-9a-fA-F]{64}|[0-9a-fA-F]{40}|[0-9a-fA-F]{32})\b")
_NAME = re.compile(r"[\w.$@'\\-]{2,255}")


def correlate(calls: Sequence[Call], redactor: Redactor) -> list[Entity]:
    """Blocks. Skips personal fields, since a name taken out of its field could no longer be redacted."""
    answered = sorted((call for call in calls if call.result), key=lambda call: len(call.result or ""))
    if len({call.server for call in answered}) < 2:
        return []
    mentions, room = [], MAX_CHARACTERS
    for call in answered:
        if (room := room - len(call.result or "")) >= 0:
            found = islice(_in_value(parse_or_text(redactor.without_personal(call.result)), None), MAX_MENTIONS)
            # A server that echoes an argument taken from another result is not a second source.
            echoed = set(strings([call.arguments[name] for name, one in call.sources.items() if one.kind == "result"]))
            mentions += [
                EntityMention(kind, text, call.server) for kind, text in dict.fromkeys(found) if text not in echoed
            ]
    return [entity for entity in resolve(mentions) if len(entity.servers) > 1][:MAX_ENTITIES]


def describe(entity: Entity) -> str:
    name, *others = entity.names[:5]
    also = f" (also {', '.join(others)})" if others else ""
    return f"The {entity.kind} {name}{also} appears in {', '.join(entity.servers)}."


def in_text(text: str) -> Iterator[tuple[EntityKind, str]]:
    """Where two matches overlap, such as an e-mail address and its domain, the longer one wins."""
    spans = [(start, end, _LABELS[label]) for start, end, label in identifiers(text) if label in _LABELS]
    spans += [(*found.span(), "hash") for found in _HASH.finditer(text)]
    reached = 0
    for start, end, kind in sorted(spans, key=lambda span: (span[0], -span[1], span[2])):
        if start >= reached:
            reached = end
            yield kind, text[start:end]


def _in_value(value: object, field: EntityKind | None) -> Iterator[tuple[EntityKind, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _in_value(item, field if key.lower() == "name" else kind_of_field(key))
    elif isinstance(value, list):
        for item in value:
            yield from _in_value(item, field)
    elif isinstance(value, str) and len(value) > 1:
        found = list(in_text(value))
        is_one_name = _NAME.fullmatch(value) and is_name(value) and not value.replace(".", "").isdigit()
        if field in ("host", "user") and is_one_name and ("hash", value) not in found:
            yield field, value
        else:
            yield from found
