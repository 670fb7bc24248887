"""YAML to plain values with their line numbers: 1.2 scalars, no tags, no repeated keys, bounded size.

PyYAML's own constructor reads `on` as true and `22:00` as 1320, keeps the last of two equal keys, and takes the
`!` of `when: ! has(x)` for a tag. So only its parser is used.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from epicd.config.faults import ConfigError, Fault
from epicd.domain.decoding import NotTextError, decode_text
from epicd.domain.values import MAX_DEPTH

MAX_EXPANDED = 16 << 20  # characters in one file once its aliases are expanded; each value counts for 16 more
_VALUE_COST = 16

_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}|0o[0-7]{1,100}|0x[0-9a-fA-F]{1,100}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]{1,100}|[0-9]{1,100}(\.[0-9]{0,100})?)([eE][-+]?[0-9]{1,2})?")
_HINTS = {
    "cannot start any token": "indent with spaces, not tabs, and quote a value that begins with @, ` or %",
    "mapping values are not allowed": 'check the indentation, and quote a value that holds ": "',
    "alphabetic or numeric character": "quote a value that begins with * or &",
    "expected key": "check the indentation, and that a quoted value has nothing after its closing quote",
    "expected ':'": 'write each line as "key: value", with a space after the colon',
    "expected ',' or": "close the bracket, and quote any value inside it that holds ${...}, a comma or a bracket",
    "unexpected end of stream": "close the quote that opens here",
    "expected whitespace or line break": "quote a value that begins with !",
}

_PASTED = {"\xa0": "replace the no-break space here with a plain one", "```": "remove the Markdown fence"}

KeyPath = tuple[str | int, ...]
Problem = tuple[KeyPath, str]  # a key of a document, and what is wrong with it


@dataclass(frozen=True, slots=True)
class YamlNode:
    line: int
    value: "dict[str, YamlNode] | list[YamlNode] | str | int | float | bool | None"
    written: str = ""  # a scalar as it was typed
    size: int = _VALUE_COST
    height: int = 0

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        return [node.plain() for node in self.value] if isinstance(self.value, list) else self.value

    def find(self, path: KeyPath) -> "YamlNode":
        """The node at a path, or the deepest node that exists along it."""
        node = self
        for part in path:
            if isinstance(node.value, dict) and part in node.value:
                node = node.value[str(part)]
            elif isinstance(node.value, list) and isinstance(part, int) and part < len(node.value):
                node = node.value[part]
        return node


def file_text(name: str, content: bytes) -> str:
    try:
        return decode_text(content, name)
    except NotTextError as error:
        raise ConfigError([Fault(name, error.line, "not valid text; save the file as UTF-8")]) from None


def parse(name: str, content: bytes | str) -> list[YamlNode]:
    """The non-empty documents in a file. Raises ConfigError at the first fault."""
    data = (file_text(name, content) if isinstance(content, bytes) else content).encode()
    try:
        return _Reader(name, yaml.parse(data, yaml.CSafeLoader)).documents()
    except yaml.MarkedYAMLError as error:
        problem = error.problem or "cannot be read"
        unclosed = "scanning" in (error.context or "") or "flow" in (error.context or "")
        mark = error.context_mark if unclosed else error.problem_mark
        hint = next((f"; {fix}" for cause, fix in _HINTS.items() if cause in problem), "")
        line = mark.line + 1 if mark else 1
        near = b"".join(data.splitlines()[max(0, line - 2) : line])
        hint = next((f"; {fix}" for sign, fix in _PASTED.items() if sign.encode() in near), hint)
        raise ConfigError([Fault(name, line, f"not valid YAML: {problem}{hint}")]) from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise ConfigError([Fault(name, line, f"not valid text: {error.reason}; save the file as UTF-8")]) from None


class _Reader:
    def __init__(self, name: str, events: Iterator[Any]) -> None:
        self._name = name
        self._events = events
        self._anchors: dict[str, YamlNode] = {}
        self._room = MAX_EXPANDED

    def documents(self) -> list[YamlNode]:
        nodes = []
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors = {}
                nodes.append(self._node(next(self._events), 0))
        return [node for node in nodes if node.value is not None]

    def _node(self, event: Any, depth: int) -> YamlNode:
        line = event.start_mark.line + 1
        if depth > MAX_DEPTH:
            raise self._fault(line, f"nested more than {MAX_DEPTH} deep")
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), line, depth)
        if event.tag is not None:
            raise self._fault(line, 'a leading "!" makes a YAML tag, which is not allowed; put the value in quotes')
        room = self._room
        self._spend(_VALUE_COST + len(getattr(event, "value", "")), line)
        if isinstance(event, yaml.ScalarEvent):
            node = YamlNode(line, event.value if event.style else _scalar(event.value), event.value, room - self._room)
        else:
            value = self._mapping(depth) if isinstance(event, yaml.MappingStartEvent) else list(self._items(depth))
            children = value.values() if isinstance(value, dict) else value
            node = YamlNode(
                line, value, "", room - self._room, 1 + max((child.height for child in children), default=0)
            )
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _alias(self, anchor: str, line: int, depth: int) -> YamlNode:
        if anchor not in self._anchors:
            raise self._fault(line, f"*{anchor} names no earlier anchor; quote a value that begins with *")
        node = self._anchors[anchor]
        if depth + node.height > MAX_DEPTH:
            raise self._fault(line, f"nested more than {MAX_DEPTH} deep")
        self._spend(node.size, line)
        return node

    def _items(self, depth: int) -> Iterator[YamlNode]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._node(event, depth + 1)

    def _mapping(self, depth: int) -> dict[str, YamlNode]:
        own: dict[str, YamlNode] = {}
        items = self._items(depth)
        for key, node in zip(items, items, strict=True):
            if isinstance(key.value, dict | list):
                raise self._fault(key.line, "a key must be text; quote a value that begins with {{")
            if key.written in own:
                first = own[key.written].line
                raise self._fault(key.line, f'"{key.written}" is already set on line {first}; keep one, or add "---"')
            own[key.written] = YamlNode(key.line, node.value, node.written, node.size, node.height)
        if "<<" in own:
            merged = own.pop("<<")
            for base in merged.value if isinstance(merged.value, list) else [merged]:
                if not isinstance(base.value, dict):
                    raise self._fault(merged.line, '"<<" merges a mapping, or a list of them')
                own = base.value | own
        return own

    def _spend(self, size: int, line: int) -> None:
        self._room -= size
        if self._room < 0:
            raise self._fault(line, f"the file expands to more than {MAX_EXPANDED >> 20} MiB; use fewer aliases")

    def _fault(self, line: int, message: str) -> ConfigError:
        return ConfigError([Fault(self._name, line, message)])


def _scalar(text: str) -> str | int | float | bool | None:
    if text.lower() in _CONSTANTS:
        return _CONSTANTS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text, 0 if text[:2] in ("0o", "0x") else 10)
    return float(text) if _FLOAT.fullmatch(text) else text
