"""JSON values: their canonical form, and limits on values from outside."""

import hashlib
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

_D = TypeVar("_D", bound="DataclassInstance")
Json = dict[str, Any]

MAX_DEPTH = 64
_UNSAFE_TEXT = re.compile("[\x00\ud800-\udfff]")
_JSON_START = re.compile(r'[ \t\r\n]*+(?:[-\d"\[{]|true|false|null)')
_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False)


def canonical(value: object) -> str:
    """ASCII JSON with sorted keys and no spaces, so that equal values hash alike."""
    return _ENCODER.encode(value)


def digest(value: object) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()


def same_json(one: Any, other: Any) -> bool:
    """Like `==`, by which 1 equals 1.0, except that 1 does not equal true."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same_json(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same_json, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def changed(value: _D, /, **changes: Any) -> _D:
    """A ten times faster `dataclasses.replace`, for plain frozen values. Each tool call makes a dozen copies."""
    fields, state = value.__dataclass_fields__, vars(value) | changes
    if len(state) != len(fields):
        if unknown := changes.keys() - fields:
            raise TypeError(f"{type(value).__name__} has no field {min(unknown)}")
        state = {name: state[name] for name in fields}  # without its cached properties
    copy = object.__new__(type(value))
    vars(copy).update(state)
    return copy


def strings(value: object) -> Iterator[str]:
    """Each string in a JSON value, keys included."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from strings(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from strings(item)


def scalars(value: Any) -> Iterator[Any]:
    """Each value in a JSON value that is neither a list nor an object."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from scalars(item)
    else:
        yield value


def value_at(value: Any, keys: Iterable[str]) -> Any:
    """The value under these nested keys, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def map_strings(value: Any, change: Callable[[str], Any], *, keys: bool = True) -> Any:
    """A JSON value with each of its strings changed."""
    if isinstance(value, dict):
        return {change(key) if keys else key: map_strings(item, change, keys=keys) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change, keys=keys) for item in value]
    return change(value) if isinstance(value, str) else value


def value_fault(value: object, depth: int = 0) -> str | None:
    """Why a value cannot be stored or tested safely, if so. CEL cuts strings at NUL, which would hide their tail."""
    if depth > MAX_DEPTH:
        return f"is nested more than {MAX_DEPTH} deep"
    if isinstance(value, str):
        return "holds a NUL or a lone surrogate" if _UNSAFE_TEXT.search(value) else None
    if isinstance(value, float):
        return None if math.isfinite(value) else "holds a number that is not finite"
    items = [*value, *value.values()] if isinstance(value, dict) else value if isinstance(value, list) else ()
    for item in items:
        if fault := value_fault(item, depth + 1):
            return fault
    return None


def parse_or_text(text: str) -> Any:
    """Parses the text as JSON. Returns the text itself if that fails or gives an unsafe value."""
    if not _JSON_START.match(text):  # a failure to parse costs more than most parsing
        return text
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return text
    return text if value_fault(value) else value


def as_text(value: Any, indent: int | None = None) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)


def storable(text: str) -> str:
    """Replaces NUL and lone surrogates, in text that cannot be refused, such as a tool's result."""
    return _UNSAFE_TEXT.sub("\ufffd", text)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"
