"""Finds secrets and personal fields in text, in time that grows with its length and no faster."""

import json
import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import quote

import re2

from epicd.domain.names import words
from epicd.policy.tables import cells

Span = tuple[int, int]

_SEPARATOR = r"""(?:\\*["'][ \t]*:\s*|\\*["']?[ \t]*(?::|=>?)[ \t]*)"""
_STRING = re.compile(r""""((?:[^"\\\n]|\\.)*+)|'((?:[^'\n])*+)|\\+"((?:[^"\\\n]|\\+(?!"))*+)""")
_BRACKETS = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|[\[\]{}]')
_WORD = re.compile(r"""(?i:(?:bearer|basic|token) +)?([^\s&"'\\]*[^\s&"'\\,;\]})])""")
_PHRASE = re.compile(r'([^\n;&"\\\]}=]*[^\s;&"\\\]}=,])')
_NOTHING = {"", "[]", "{}", "null", "none", "true", "false", "[secret]", "[personal]"}


def _finder(pattern: str) -> Callable[[str], bool]:
    """Field names are short and come again, and RE2 is slow to start."""
    search = re2.compile(pattern).search
    remembered = lru_cache(maxsize=2048)(lambda text: bool(search(text)))
    return lambda text: remembered(text) if len(text) <= 100 else bool(search(text))


@dataclass(frozen=True)
class Kind:
    """One kind of sensitive value: the shapes that give it away, and the names of the fields that hold it."""

    label: str
    shapes: tuple[Any, ...]  # group 1 of each is the value
    key: Callable[[str], bool]  # whether a field's name ends as one of theirs does
    field: Any  # such a name, and what separates it from its value
    anything: Any  # one pass that clears most text
    bare: re.Pattern[str]  # a value with no quotes
    counts: Callable[[str, str], bool]  # whether this value of this field is sensitive after all

    @classmethod
    def of(
        cls, label: str, shapes: list[str], keys: str, bare: re.Pattern[str], counts: Callable[[str, str], bool]
    ) -> "Kind":
        keys = f"(?:{keys})s?(?:[_-]?(?:value|string))?"
        key = rf"(?i:(?:[a-z0-9]{{1,20}}[_-]?)?(?:{keys}))"
        field = f"({key}){_SEPARATOR}"
        anything = re2.compile("|".join([*shapes, f"(?i:{keys}){_SEPARATOR}"]))
        compiled = tuple(map(re2.compile, shapes))
        return cls(label, compiled, _finder(f"{key}$"), re2.compile(field), anything, bare, counts)

    def holds(self, name: str, value: object) -> bool:
        """Whether a field of a JSON object is sensitive as a whole."""
        if not self.key(name):
            return False
        text = value if isinstance(value, str) else json.dumps(value)
        return text.lower() not in _NOTHING and self.counts(name, text)

    def spans(self, text: str) -> list[Span]:
        columns = list(self.cells(text))
        if not self.anything.search(text):
            return columns
        shaped = [found.span(1) for shape in self.shapes for found in shape.finditer(text)]
        return [*columns, *shaped, *self._fields(text)]

    def cells(self, text: str) -> Iterator[Span]:
        """Those that only their column's heading gives away."""
        return ((start, end) for name, start, end in cells(text, self.key) if self.holds(name, text[start:end]))

    def _fields(self, text: str) -> Iterator[Span]:
        reached = 0
        for found in self.field.finditer(text):
            if found.end() < reached:
                continue
            name, after = found[1], found.end()
            if text.startswith("{", after) and not self.counts(name, "{"):
                continue
            start, reached = self._value(text, after, in_json='"' in found[0])
            value = text[start:reached]
            if value.lower() not in _NOTHING and not value.endswith("(") and self.counts(name, value):
                yield start, reached

    def _value(self, text: str, start: int, in_json: bool) -> Span:
        if quoted := _STRING.match(text, start):
            return quoted.span(quoted.lastindex or 0)
        if text.startswith(("{", "["), start):
            depth = 0
            for token in _BRACKETS.finditer(text, start):
                depth += {"{": 1, "[": 1, "}": -1, "]": -1}.get(token[0], 0)
                if depth == 0:
                    return start, token.end()
            return start, len(text)
        bare = (_WORD if in_json else self.bare).match(text, start)
        return bare.span(1) if bare else (start, start)


def spellings(secret: str) -> set[str]:
    """A known secret as it is, and as JSON, a URL and base64 would carry it."""
    encoded = b64encode(secret.encode()).decode().rstrip("=")
    escaped = {json.dumps(secret, ensure_ascii=ascii_only)[1:-1] for ascii_only in (True, False)}
    lines = {line.strip() for line in secret.splitlines() if len(line.strip()) >= 16}  # a log takes a key line by line
    return {secret, quote(secret, safe=""), encoded, *escaped, *lines}


def _secret_counts(name: str, value: str) -> bool:
    name = name.lower().removesuffix("s")
    if value.startswith(("{", "[{")) and not name.endswith(("password", "passwd")):
        return False  # a record about a secret; the fields inside have names of their own
    if name.endswith(("token", "credential", "cookie")):
        cursor = any(word in name for word in ("page", "next", "continuation", "cursor", "sync"))
        return len(value) >= 16 and not cursor
    return True


# In prose, as in a runbook: "the restore password is hunter2". A value with no quotes must mix letters and digits.
_TOLD = r"(?i:\b(?:pass(?:word|phrase|code)|api key)(?: (?:for|of|to|on)(?: [\w.@-]+){1,4}?)? is (?:now )?)\**"
_PART, _END = r"[A-Za-z0-9_!@#$%^&+=?.-]*", r"[A-Za-z0-9_!@#$%^&+=]"

SECRET = Kind.of(
    "secret",
    [
        r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:[^-\x22]|-[^-\x22])*(?:-----END [A-Z ]{0,40}-----)?)",
        r"\b((?:AKIA|ASIA)[0-9A-Z]{16})\b",
        r"\b((?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-|hv[sbr]\.|[sr]k_(?:live|test)_|npm_|epicd_tk_)[\w-]{16,})",
        r"\b(sk-[\w-]{20,}|hf_[A-Za-z0-9]{30,}|AIza[\w-]{35})",
        r"\b(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
        r"(?i:\bbearer) ([\w.~+/-]{16,}=*)",
        rf"{_TOLD}({_PART}(?:[A-Za-z]{_PART}\d|\d{_PART}[A-Za-z]{_PART}\d|\d[A-Za-z]{{3}})(?:{_PART}{_END})?)",
        rf"{_TOLD}(?:[`'“]|\\+\x22|\x22\b)([^`'”\x22\\\n]+)",
        r"://[^\s/:@\x22]*:([^\s/@\x22\\]+)@",
    ],
    r"pass(?:word|wd|phrase)|(?:\b|_)pass|_pwd|secret|token|credential|authorization|cookie"
    r"|(?:api|access|secret|private|signing|account)[_-]?key",
    _WORD,
    _secret_counts,
)


def personal(more_fields: Iterable[str]) -> Kind:
    more = ["[_ -]?".join(map(re2.escape, words(name))) for name in more_fields if words(name)]
    keys = [
        r"ssn|social[_ -]?security(?:[_ -]?(?:number|no))?|(?:national|tax)[_ -]?id|passport(?:[_ -]?(?:number|no))?",
        r"(?:phone|mobile)(?:[_ -]?(?:number|no))?|address|street|dob|date[_ -]?of[_ -]?birth|birth[_ -]?(?:date|day)",
        r"(?:credit[_ -]?card|card[_ -]?number)|iban|salary",
    ]
    shapes = [
        r"\b(\d{3}-\d{2}-\d{4})\b",
        r"(?:^|[\s\x22(:=])(\+\d{1,3}[ .-]?\(?\d{2,4}\)?[ .-]\d{3,4}[ .-]?\d{3,4})\b",
        r"\b([3-6]\d{3}(?: \d{4}){3}|[3-6]\d{3}(?:-\d{4}){3})(?:[^\w-]|$)",
    ]
    # A table names the fields of a personal object as `owner.name`.
    fields = f"(?:{'|'.join([*keys, *more])})s?(?:\\.[\\w.-]{{1,80}})?"
    return Kind.of("personal", shapes, fields, _PHRASE, _personal_counts)


def _personal_counts(name: str, value: str) -> bool:
    """An `address` is mostly a network's here. A postal one is an object, or has a word of its own in it."""
    if "address" not in name.lower().rpartition(".")[2]:
        return True
    first = value.lstrip("[\"' ").partition(" ")
    return value.startswith("{") or (bool(first[2]) and not any(mark in first[0] for mark in ".:@"))
