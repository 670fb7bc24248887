"""Reads another program's file, in which any value may have the wrong type."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from epicd.cli.input_files import read_bytes
from epicd.config import yaml12
from epicd.config.adapters.escaping import stringify
from epicd.domain.decoding import decode_text
from epicd.domain.errors import InvalidError
from epicd.domain.values import MAX_DEPTH, Json, map_strings, shorten, storable, value_fault

MAX_BYTES = 32 << 20
_STRING = r'("(?:[^"\\]|\\.)*+"?)'
_COMMENT = re.compile(rf"{_STRING}|//.*|/\*(?s:.*?)(?:\*/|\Z)")
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[\]}}])")


def read_mapping(file: Path) -> Json:
    return parse(str(file), read_bytes(file, MAX_BYTES))


def parse(name: str, content: bytes) -> Json:
    """YAML, or JSON with the comments and trailing commas that editors allow."""
    text = decode_text(content, name)
    try:
        if re.match(r"\s*(\{|//|/\*)", text):
            value = json.loads(_blanked(_LAST_COMMA, _blanked(_COMMENT, text)), object_pairs_hook=_without_repeats)
        else:
            documents = yaml12.parse(name, storable(text))
            value = documents[0].plain() if len(documents) == 1 else None
        if value_fault(value) and (problem := value_fault(value := map_strings(value, storable))):
            raise ValueError(f"it {problem}")
    except json.JSONDecodeError as error:
        raise InvalidError(f"{name}:{error.lineno}: not valid JSON: {error.msg}, at column {error.colno}") from None
    except RecursionError:
        raise InvalidError(f"cannot import {name}: it is nested more than {MAX_DEPTH} deep") from None
    except ValueError as error:
        raise InvalidError(f"cannot import {name}: {error}") from None
    if not isinstance(value, dict):
        raise InvalidError(f"cannot import {name}: it must hold one JSON object or YAML mapping")
    return value


def as_dict(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def text_of(value: Any) -> str:
    return "" if value is None or isinstance(value, dict | list) else stringify(value)


def prose(value: Any, limit: int) -> str:
    """Text on one line, truncated to `limit`."""
    return shorten(" ".join(text_of(value)[: 4 * limit].split()), limit)


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """Replace matches outside strings with spaces, so that errors keep their line and column."""
    return pattern.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f'"{shorten(key, 80)}" is set twice in one object; keep one')
    return fields
