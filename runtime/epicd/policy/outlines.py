"""Tolerant parsers for JSON, YAML and XML inside other text. Each parsed value keeps its span."""

import re
from collections.abc import Iterator
from typing import Any

from epicd.domain.tabular import Span
from epicd.domain.text import MARKER
from epicd.domain.values import MAX_DEPTH

_OPENING = re.compile(r"""[\[{]\s*+(?:[\[{]|\\*+["']|[\w-]++ ?[:=])""")
_TOKEN = re.compile(
    r""""((?:[^"\\\n]|\\.)*+)"?|'([^'\n]*+)'?|\\++"((?:[^"\\\n]|\\++(?!"))*+)(?:\\++")?|"""
    r"""((?:\[(?:secret|personal)\]|[^\s\[\]{},:="'\\])(?:[^\s\[\]{},:=]|[:=](?![\s"'\[{]))*+)|[\[\]{},:=]"""
)
_KEY = r"""(?!--)["']?([\w./@-]++(?: [\w./@-]++){0,3}+)["']? *+:(?: ++|\r?$)"""
_LINE = re.compile(rf"(?m)^( *+)((?:- ++)*+)(?:{_KEY})?(.*+)")
_SCALAR = re.compile(r""""((?:[^"\\]|\\.)*+)"|'((?:[^']|'')*+)'|((?:\S++|\s++(?![#\s]|$))*+)""")
_BLOCK = re.compile(r"[|>][+\d-]{0,2}\s*+")
_TAG = re.compile(r"<(?:\w++:)?([\w.-]++)([^<>]*+)>(?:<!\[CDATA\[([^\]<]*+)|([^<]*+))|</")
_ATTRIBUTE = re.compile(r"""(?<![\w.-])([\w.-]++)(?: ?= ?|: )(?:"([^"\n]*+)"|'([^'\n]*+)'|([^\s"',;]++))""")
_ARGV, _ARGUMENT = re.compile(r" a0=.*+"), re.compile(r' a\d++="?([^"\s]*+)')
_WITH_VALUE = re.compile(r"""(?im)^(?=.*?value ?[=:])(?=.*?(?:name|key|field|type) ?[=:]).*+""")


class Leaf(str):
    span: Span
    key = ""  # the key that holds this value, if any


def outlines(text: str) -> Iterator[Any]:
    yield from _bracketed(text)
    if ":" in text and "\n" in text:
        yield _indented(text)
    if "</" in text or "/>" in text:
        yield _tagged(text)
    if " a1=" in text:  # auditd's record of a command line
        yield [
            [_leaf(text, one.span(1)) for one in _ARGUMENT.finditer(text, *line.span())]
            for line in _ARGV.finditer(text)
        ]
    if "alue" in text or "ALUE" in text:
        yield [record for line in _WITH_VALUE.finditer(text) for record in _attributes(text, *line.span())]


def _leaf(text: str, span: Span) -> Leaf:
    leaf = Leaf(text[span[0] : span[1]])
    leaf.span = span
    return leaf


def _put(container: Any, key: str, item: Any) -> None:
    if isinstance(container, list):
        container.append(item)
    else:
        if isinstance(item, Leaf):
            item.key = key
        container[f"{len(container)} {key}" if key in container else key] = item


def _bracketed(text: str) -> Iterator[Any]:
    position = 0
    while opening := _OPENING.search(text, position):
        value, position = _in_brackets(text, opening.start(), len(text))
        yield value


def _in_brackets(text: str, start: int, end: int) -> tuple[Any, int]:
    """The list or record that opens at `start`, and where it ends. It may be cut short."""
    top: list[Any] = []
    stack: list[Any] = [top]
    key = None
    for token in _TOKEN.finditer(text, start, end):
        mark = token[0]
        if token.lastindex and isinstance(stack[-1], dict) and key is None:
            key = token[token.lastindex]
        elif token.lastindex:
            _put(stack[-1], key or "", _leaf(text, token.span(token.lastindex)))
            key = None
        elif mark in "[{":
            inner: Any = [] if mark == "[" else {}
            _put(stack[-1], key or "", inner)
            stack, key = [*stack, inner], None
        elif mark in "]},":
            stack, key = stack if mark == "," else stack[:-1], None
        if not 1 < len(stack) < MAX_DEPTH:
            return top[0], token.end()
    return top[0], end


def _indented(text: str) -> list[Any]:
    """Each key holds a value, or else a list of the records and values that are indented under it."""
    top: list[Any] = []
    stack: list[tuple[int, dict[str, Any], list[Any]]] = [(-1, {}, top)]  # a depth, its record, and its open key's list
    position = 0
    while position < len(text) and (line := _LINE.search(text, position)):
        position, depth, key, rest = line.end() + 1, len(line[1]) + len(line[2]), line[3], line[4]
        if not (key or line[2]):
            stack = stack[:1] if rest.startswith("---") else stack
            continue
        while stack[-1][0] > depth - bool(line[2]):
            stack.pop()
        value: Any = []
        if _BLOCK.fullmatch(rest):
            lines = re.compile(rf"(?:[ \r]*+\n| {{{min(depth, 500) + bool(key)}}}.*+\n?)*+").match(text, position)
            if lines and (block := lines[0]).strip():
                start, position = lines.end() - len(block.lstrip()), lines.end()
                value = _leaf(text, (start, start + len(block.strip())))
        elif rest.startswith(("[", "{")):
            value = [] if MARKER.match(rest) else _in_brackets(text, *line.span(4))[0]
        elif rest.strip() and rest[0] not in "#&" and (scalar := _SCALAR.match(text, *line.span(4))):
            value = _leaf(text, scalar.span(scalar.lastindex or 0))
        if not key:
            stack[-1][2].append(value)
            continue
        if stack[-1][0] < depth and len(stack) < MAX_DEPTH:
            record: dict[str, Any] = {}
            stack[-1][2].append(record)
        else:
            record = stack.pop()[1]
            if key in record and len(stack) < MAX_DEPTH:  # a list of records with nothing between them
                stack[-1][2].append(record := {})
        _put(record, key, value)
        stack.append((depth, record, value if isinstance(value, list) else []))
    return top


def _tagged(text: str) -> dict[str, Any]:
    stack: list[dict[str, Any]] = [{}]
    for tag in _TAG.finditer(text):
        if not tag[1]:
            stack = stack[:-1] or stack
            continue
        record, is_closed = _attributes(text, *tag.span(2))[0], tag[2].endswith("/")
        group = 3 if tag[3] is not None else 4
        if not is_closed and (content := tag[group].strip()) and (group == 3 or text.startswith("</", tag.end())):
            start = tag.end(group) - len(tag[group].lstrip())
            leaf = _leaf(text, (start, start + len(content)))
            _put(stack[-1], tag[1], record | {"value": leaf} if record else leaf)
        else:
            _put(stack[-1], tag[1], record)
        if not is_closed and len(stack) < MAX_DEPTH:
            stack.append(record)
    return stack[0]


def _attributes(text: str, start: int, end: int) -> list[dict[str, Any]]:
    """A repeated name begins a new record."""
    records: list[dict[str, Any]] = [{}]
    for found in _ATTRIBUTE.finditer(text, start, end):
        records += [{}] if found[1] in records[-1] else []
        _put(records[-1], found[1], _leaf(text, found.span(found.lastindex or 0)))
    return records
