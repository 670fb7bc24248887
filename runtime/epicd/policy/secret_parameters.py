"""Finds the arguments that fill secret parameters, by name or by the tool's schema."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from epicd.domain.text import MARKER
from epicd.domain.values import MAX_DEPTH, Json, as_text, parse_or_text, scalars, value_at
from epicd.policy.detectors import is_hidden
from epicd.policy.field_context import RedactingWalker, name_value_keys
from epicd.policy.secret_detector import SECRET
from epicd.policy.secret_names import names_chosen_secret

_FLAGS = ("writeOnly", "sensitive", "x-sensitive", "secret", "x-secret")
_DESCRIBED = re.compile(
    r"(?i)(?:(?:the|an?|new|old|current|initial|temporary|plaintext|\w+'s) )*+"
    r"(?:pass(?:word|phrase|code)|api key|secret(?: value)?|pin)(?:\.|$| (?:to|for|of) )"
)


def declared_secrets(arguments: Json, schema: Json) -> list[Any]:
    """The values that the schema declares secret."""
    return _unhidden(list(_declared(arguments, schema, schema)))


def secret_values(arguments: Json, schema: Json) -> list[Any]:
    found = declared_secrets(arguments, schema)

    def note(text: str) -> str:
        found.extend(text[start:end] for start, end in SECRET.spans(text))
        return text

    RedactingWalker(SECRET, note, found.append).over(arguments)
    return _unhidden(found)


def _unhidden(found: list[Any]) -> list[Any]:
    texts = ((one, as_text(one)) for one in scalars(found))
    return [one for one, text in texts if not (is_hidden(text) or MARKER.search(text))]


@lru_cache(maxsize=4096)
def takes_secret(spelled_schema: str) -> bool:
    """Whether a tool with this schema has a secret parameter."""
    return any(
        _is_declared(part)
        or (
            isinstance(names := part.get("properties"), dict)
            and (any(map(names_chosen_secret, names)) or all(name_value_keys((*names,))))
        )
        for part in _objects(parse_or_text(spelled_schema))
    )


def _is_declared(schema: Json) -> bool:
    said = (schema.get(key) for key in ("description", "title"))
    return (
        schema.get("format") == "password"
        or any(schema.get(flag) is True for flag in _FLAGS)
        or any(isinstance(one, str) and _DESCRIBED.match(one) for one in said)
    )


def _declared(value: Any, schema: Any, root: Json) -> Iterator[Any]:
    for part in _alternatives(schema, root):
        if isinstance(value, dict):
            properties = part.get("properties")
            for key, item in value.items():
                own = properties.get(key) if isinstance(properties, dict) else None
                yield from _declared(item, own or part.get("additionalProperties"), root)
        elif _is_declared(part):
            yield value
        elif isinstance(value, list):
            for item in value:
                yield from _declared(item, part.get("items"), root)


def _alternatives(schema: Any, root: Json) -> list[Json]:
    """The schema, and those that it refers to or offers. Each comes once, since references may form a cycle."""
    found, waiting = dict[int, Json](), [schema]
    while waiting and len(found) < MAX_DEPTH:
        if not isinstance(part := waiting.pop(), dict) or id(part) in found:
            continue
        found[id(part)] = part
        waiting += [one for key in ("anyOf", "oneOf", "allOf") if isinstance(part.get(key), list) for one in part[key]]
        if isinstance(reference := part.get("$ref"), str) and reference.startswith("#/"):
            waiting.append(value_at(root, reference[2:].split("/")))
    return list(found.values())


def _objects(value: Any) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _objects(item)
