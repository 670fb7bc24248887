"""Parses a reply's body into a value that is safe to store and to evaluate."""

import json
import math
from collections.abc import Collection
from typing import Any
from xml.parsers import expat

from epicd.config.adapters.functions import csv_rows
from epicd.config.documents.adapter_steps import ReplyFormat
from epicd.domain.values import MAX_DEPTH, Json, map_strings, storable, value_fault

MAX_ELEMENTS = 1_000_000
_DEEPEST_ELEMENT = MAX_DEPTH // 2 - 2  # each may add a list and a mapping
# A number that is too large for CEL or JSON is kept as text.
JSON = json.JSONDecoder(
    parse_int=lambda digits: int(digits) if len(digits) < 21 and -(2**63) <= int(digits) < 2**64 else digits,
    parse_float=lambda digits: float(digits) if math.isfinite(float(digits)) else digits,
    parse_constant=str,
)


def read(form: ReplyFormat, content: bytes, text: str, lists: Collection[str]) -> Any:
    """None for an empty reply. Raises ValueError."""
    if form == "text":
        return text
    if not text.strip():
        return None
    if form == "xml":
        return _Tree(lists).read(content)
    if form == "csv":
        return csv_rows(text)
    try:
        if form == "lines":
            return checked([JSON.decode(line) for line in text.split("\n") if line.strip()])
        return checked(JSON.decode(text))
    except RecursionError:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep") from None


def checked(value: Any) -> Any:
    """The value, with text that can be stored. Raises ValueError or RecursionError if it is nested too deep."""
    if value_fault(value) and (problem := value_fault(value := map_strings(value, storable))):
        raise ValueError(f"it {problem}")
    return value


class _Tree:
    """Attributes become `@name`, and text beside them `#text`. No DTD is fetched, and no entity is defined."""

    def __init__(self, lists: Collection[str]) -> None:
        self._lists = lists
        self._open: list[tuple[str, Json, list[str]]] = [("", {}, [])]
        self._elements = 0

    def read(self, content: bytes) -> Json:
        parser = expat.ParserCreate()
        parser.buffer_text = parser.specified_attributes = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = lambda text: self._open[-1][2].append(text)
        parser.EntityDeclHandler = self._refuse_entity
        try:
            parser.Parse(content.lstrip(), True)
        except (expat.ExpatError, LookupError) as error:
            raise ValueError(str(error)) from None
        return self._open[0][1]

    def _refuse_entity(self, *_: object) -> None:
        raise ValueError("it defines an entity, which is not allowed")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._elements += 1
        if len(self._open) > _DEEPEST_ELEMENT or self._elements > MAX_ELEMENTS:
            raise ValueError(f"it is nested more than {_DEEPEST_ELEMENT} deep, or has over {MAX_ELEMENTS:,} elements")
        self._open.append((name, {f"@{key}": value for key, value in attributes.items()}, []))

    def _end(self, name: str) -> None:
        _, fields, pieces = self._open.pop()
        text = "".join(pieces).strip()
        value = (fields | {"#text": text} if text else fields) if fields else text or None
        parent, siblings, _ = self._open[-1]
        if name not in siblings:
            siblings[name] = [value] if name in self._lists or f"{parent}/{name}" in self._lists else value
        elif isinstance(siblings[name], list):
            siblings[name].append(value)
        else:
            siblings[name] = [siblings[name], value]
