"""Escapes values for query languages, XML and URLs. Raises ValueError for a value that cannot be escaped."""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote
from xml.sax.saxutils import escape

_CONTROL = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029]")
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ENTITIES = {'"': "&quot;", "'": "&apos;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}


def stringify(value: Any) -> str:
    """Text as it is, a time in RFC 3339, and anything else as JSON."""
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat().replace("+00:00", "Z")
    return value if isinstance(value, str) else as_json(value)


def as_json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False, default=_time_only)


def _time_only(value: object) -> str:
    if not isinstance(value, datetime):
        raise ValueError(f"a {type(value).__name__} cannot be sent; make it text or a number")
    return stringify(value)


def one_line(text: str) -> str:
    if _CONTROL.search(text):
        raise ValueError("a line break or a control character cannot go here")
    return text


def without(text: str, characters: str) -> str:
    """Reject text that contains any of `characters`, for a language that cannot escape them."""
    if found := next((char for char in one_line(text) if char in characters), None):
        raise ValueError(f"the character {found} cannot go here")
    return text


def xml(text: str) -> str:
    if _NOT_XML.search(text):
        raise ValueError("XML cannot carry a control character")
    return escape(text, _ENTITIES)


def url(text: str) -> str:
    return quote(text, safe="")


def _backslashed(mark: str) -> Callable[[str], str]:
    return lambda text: mark + one_line(text).replace("\\", "\\\\").replace(mark, "\\" + mark) + mark


def _doubled(text: str) -> str:
    return "'" + one_line(text).replace("'", "''") + "'"


def _xpath(text: str) -> str:
    mark = '"' if "'" in text else "'"
    return mark + without(text, mark) + mark


def _lucene(text: str) -> str:
    if not text or text in ("AND", "OR", "NOT", "TO"):
        return f'"{text}"'
    return re.sub(r'[-+=&|!(){}\[\]^"~*?:\\/\s]', r"\\\g<0>", without(text, "<>"))


ESCAPES: dict[str, Callable[[str], str]] = {
    "quoted": _backslashed('"'),
    "single_quoted": _backslashed("'"),
    "doubled": _doubled,
    "lucene": _lucene,
    "xpath": _xpath,
    "xml": xml,
    "url": url,
    "raw": str,
}
