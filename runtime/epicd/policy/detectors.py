"""The linear-time search that secrets and personal fields share: shapes, named fields, tables and outlines."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import re2

from epicd.domain.tabular import Span
from epicd.domain.text import MARKER
from epicd.domain.values import scalars
from epicd.policy.field_context import RedactingWalker
from epicd.policy.outlines import Leaf, outlines
from epicd.policy.tables import cells

SEPARATOR = r"""(?:\\*["'][ \t]*:\s*|(?:\*\*)?\\*["']?\]?[ \t]*(?::=?|=>?|：)(?:\*\* |: )?[ \t]*)"""
STRING = re.compile(r""""((?:[^"\\\n]|\\.)*+)|'((?:[^'\n])*+)|\\+"((?:[^"\\\n]|\\+(?!"))*+)""")
_BRACKETS = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|[\[\]{}]')
# A `;` or `&` ends the value only where the next field begins.
_WORD = re.compile(r"""(?:[^\s&;"'\\]|[;&](?![\w.-]{1,40}+(?: \w{1,20}+){0,2}+=|&)|'(?=\w))++""")
SCHEME = re.compile(r"(?i:bearer|basic|token) ++")
_NAME_SO_FAR = re.compile(r"[\w.-]*+")  # matched backwards
_QUALIFIER = re.compile(r"(?i)\b(?:api|secret|access|private|shared|license|public|host) \Z")  # as in `API key: x`
_NOTHING = {"", "[]", "{}", "null", "none", "true", "false"}
_ESCAPE = re.compile(r"\\.")
_UNESCAPED = {"\\n": "\r\n", "\\r": "  ", "\\t": " \t", '\\"': ' "'}
_LONG = 2000


def is_hidden(text: str) -> bool:
    """Whether the value is empty or already a marker. Skipping these makes redaction idempotent."""
    return text.lower() in _NOTHING or bool(MARKER.fullmatch(text))


def _any_of(patterns: Iterable[str]) -> re2.Set:
    """Tells in one pass which patterns occur."""
    options = re2.Options()
    options.max_mem = 16 << 20
    found = re2.Set.SearchSet(options)
    for pattern in patterns:
        found.Add(pattern)
    found.Compile()
    return found


class Detector:
    """Finds one kind of sensitive value, by its shape or by the name of its field."""

    def __init__(self, label: str, shapes: dict[str, Callable[..., bool]], hint: str, field: str) -> None:
        """A shape's groups must pass its test, and the last is the value. Group 1 of `field` ends a name."""
        self.label = label
        self._shapes = [(re2.compile(shape), test) for shape, test in shapes.items()]
        self._any_shape = _any_of(shapes)
        self._hint = re2.compile(f"(?i:{hint})")
        self._field = re2.compile(field)

    def key(self, name: str) -> bool:
        """Whether a field of this name may hold such a value."""
        raise NotImplementedError

    def _counts(self, name: str, value: str, parent: str) -> bool:
        raise NotImplementedError

    def _bare(self, text: str, name: Span, start: int) -> Span:
        """The span of an unquoted value."""
        raise NotImplementedError

    def _is_prose(self, text: str, span: Span) -> bool:
        """Whether the unquoted text after a name and a colon is prose or code, and so no value."""
        return bool(_CODE.match(text, *span))

    def spares(self, name: str, value: str) -> bool:
        """Whether the name shows the value to be harmless, whatever its shape."""
        return False

    def holds(self, name: str, value: object, parent: str = "") -> bool:
        """Whether a field is sensitive as a whole. `parent` is the name of its container."""
        if not (self.key(name) or (parent and self.key(parent))):
            return False
        text = value if isinstance(value, str) else json.dumps(value)
        return not is_hidden(text) and self._counts(name, text, parent)

    def may_be_in(self, text: str) -> bool:
        return bool(self._hint.search(text) or self._any_shape.Match(text))

    def spans(self, text: str, *, by_neighbours: bool = True) -> list[Span]:
        found = list(self._shaped(text))
        if self._hint.search(text):
            found += self._fields(text)
            found += [*self._by_neighbours(text), *self._in_strings(text)] if by_neighbours else []
        return [(start, end) for start, end in found if not is_hidden(text[start:end])]

    def cells(self, text: str) -> Iterator[Span]:
        """The table cells that are sensitive because of their column's heading."""
        return ((start, end) for name, start, end in cells(text, self.key) if self.holds(name, text[start:end]))

    def _shaped(self, text: str) -> Iterator[Span]:
        for shape, test in (self._shapes[index] for index in self._any_shape.Match(text) or ()):
            yield from (found.span(shape.groups) for found in shape.finditer(text) if test(*found.groups()))

    def _by_neighbours(self, text: str) -> list[Span]:
        return [*self.cells(text), *self._in_outlines(text)]

    def _in_strings(self, text: str) -> Iterator[Span]:
        """Searches tables and documents inside JSON strings. Escapes are undone without moving any offset."""
        for quoted in _BRACKETS.finditer(text) if "\\n" in text else ():
            if "\\n" in quoted[0]:
                inner = _ESCAPE.sub(lambda one: _UNESCAPED.get(one[0], one[0]), quoted[0][1:].removesuffix('"'))
                offset = quoted.start() + 1
                yield from ((offset + start, offset + end) for start, end in self._by_neighbours(inner))

    def _in_outlines(self, text: str) -> list[Span]:
        hidden: list[Any] = []
        for outline in outlines(text):
            RedactingWalker(_ByNeighbour(self), str, hidden.append).over(outline)
        return [
            (start, end)
            for start, end in (one.span for one in scalars(hidden) if isinstance(one, Leaf))
            if not (text[start - 1 : start] == " " and self._is_prose(text, (start, end)))
        ]

    def _fields(self, text: str) -> Iterator[Span]:
        reached = 0
        for found in self._field.finditer(text):
            (first, last), after = found.span(1), found.end()
            if after < reached:
                continue
            before = _NAME_SO_FAR.match(text[max(first - 60, 0) : first][::-1])
            first -= before.end() if before else 0
            name = text[first:last]
            if name.lower() == "key" and (qualifier := _QUALIFIER.search(text, max(first - 9, 0), first)):
                name = qualifier[0] + name
            if not self.key(name):
                continue
            if text.startswith("{", after) and "=" not in text[last:after] and not self._counts(name, "{", ""):
                continue
            start, end = self._value(text, (first, last), after)
            has_scheme = name.lower().endswith("authorization") and text[start - 1] == " "
            value = text[after if has_scheme else start : end]
            if start < end and not value.endswith("(") and not MARKER.match(text, start) and self.holds(name, value):
                reached = end
                yield start, end
            elif end - start > _LONG:  # do not rescan a long value for each name inside it
                reached = end

    def _value(self, text: str, name: Span, start: int) -> Span:
        if quoted := STRING.match(text, start):
            return quoted.span(quoted.lastindex or 0)
        if text.startswith(("{", "["), start):
            if braced := _BRACED.match(text, start):
                return braced.span(1)
            return (start, start) if _RECORDS.match(text, start) else (start, _closing(text, start))
        return word_at(text, start) if '"' in text[name[1] : start] else self._bare(text, name, start)


class _ByNeighbour:
    """Judges the values of an outline. Those with a scheme or a stand-in are left to `Detector._fields`."""

    def __init__(self, kind: Detector) -> None:
        self._kind = kind

    def key(self, name: str) -> bool:
        return self._kind.key(name)

    def spares(self, name: str, value: str) -> bool:
        return False

    def holds(self, name: str, value: object, parent: str = "") -> bool:
        if isinstance(value, Leaf) and (MARKER.search(value) or (value.key == name and _has_header_form(name, value))):
            return False
        return self._kind.holds(name, value, parent)


def _has_header_form(name: str, value: str) -> bool:
    return name.endswith("PASS") or name.lower().endswith("authorization") or bool(SCHEME.match(value))


_BRACED = re.compile(r"(?<==)\{([^{}\n]++)\}(?=;|$)")  # as ODBC quotes a value
_RECORDS = re.compile(r"\[\s*+[\[{]")
_CODE = re.compile(r"[a-z_.]++[(\[]|(?:str|bytes|int|bool)\b|\w++ [|=] ")  # an annotation or a call, in a program


def _closing(text: str, start: int) -> int:
    depth = 0
    for token in _BRACKETS.finditer(text, start):
        depth += {"{": 1, "[": 1, "}": -1, "]": -1}.get(token[0], 0)
        if depth == 0:
            return token.end()
    return len(text)


def word_at(text: str, start: int) -> Span:
    found = _WORD.match(text, start)
    if not found:
        return start, start
    return start, start + len(found[0] if found[0].startswith("$") else found[0].rstrip(",;]})"))
