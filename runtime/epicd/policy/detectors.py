"""Finds secrets and personal fields in text, in linear time."""

import json
import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import quote

import re2

from epicd.domain.names import words
from epicd.domain.tabular import Span
from epicd.domain.text import MARKER
from epicd.domain.values import scalars
from epicd.policy import secret_names, secret_shapes
from epicd.policy.field_context import ORACLE, RedactingWalker
from epicd.policy.outlines import Leaf, outlines
from epicd.policy.tables import cells

_SEPARATOR = r"""(?:\\*["'][ \t]*:\s*|(?:\*\*)?\\*["']?\]?[ \t]*(?::=?|=>?|：)(?:\*\* |: )?[ \t]*)"""
_STRING = re.compile(r""""((?:[^"\\\n]|\\.)*+)|'((?:[^'\n])*+)|\\+"((?:[^"\\\n]|\\+(?!"))*+)""")
_BRACKETS = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|[\[\]{}]')
# A `;` or `&` ends the value only where the next field begins.
_WORD = re.compile(r"""(?:[^\s&;"'\\]|[;&](?![\w.-]{1,40}+(?: \w{1,20}+){0,2}+=|&)|'(?=\w))++""")
_SCHEME = re.compile(r"(?i:bearer|basic|token) ++")
_ANY_SCHEME = re.compile(r"[A-Za-z][A-Za-z\d-]{1,24}+ ++(?=[^\s\"'])")
_PARAMETERS = re.compile(r"""[\w.-]++=(?:\\*+"[^"\n]*+"(?=[,;\s"']|$)|[^\s"'\\])*+(?:(?<=[;,]) (?=[\w.-]++=))?""")
_IN_CONNECTION = re.compile(r"""[^;\n"'\\]{1,200}+(?=;)""")
_PHRASE = re.compile(r'[^\n;&"\\\]}=]*[^\s;&"\\\]}=,]')
_NAME_SO_FAR = re.compile(r"[\w.-]*+")  # matched backwards
_QUALIFIER = re.compile(r"(?i)\b(?:api|secret|access|private|shared|license|public|host) \Z")  # as in `API key: x`
_WORD_BEFORE = re.compile(r"\b\w++ \Z")
_NOTHING = {"", "[]", "{}", "null", "none", "true", "false"}
_ESCAPE = re.compile(r"\\.")
_UNESCAPED = {"\\n": "\r\n", "\\r": "  ", "\\t": " \t", '\\"': ' "'}
_CANDIDATE = re.compile(r"(?<![\w+/-])[\w+/-]{20,}+=*+", re.ASCII)
_SEGMENT = re.compile("[^/]+")
_LAST_CLAUSE = re.compile(r"\s*+[^,;&|{}\n]*+")  # matched backwards
_OWN_FIELD = re.compile(r"""[\w.-]++(?:=\\*+["']?|\\*+["']: ?\\*+["'])\Z""")
_DECORATION = re.compile(r"\x1b\[[\d;]*+m|&quot;|\\[nrt]")
_LONG = 2000
_ASSIGNED, _ADJACENT = re2.compile(secret_shapes.ASSIGNED), re2.compile(secret_shapes.ADJACENT)
_COMMANDED = re2.compile(secret_shapes.COMMANDED)
_JWT = re.compile(secret_shapes.JWT)


def is_hidden(text: str) -> bool:
    """Whether the value is empty or already a marker. Skipping these makes redaction idempotent."""
    return text.lower() in _NOTHING or bool(MARKER.fullmatch(text))


class Detector:
    """Finds one kind of sensitive value, by its shape or by the name of its field."""

    def __init__(self, label: str, shapes: dict[str, Callable[[str], bool]], hint: str, field: str) -> None:
        """Group 1 of each shape is the value, which must pass that shape's test. Group 1 of `field` ends a name."""
        self.label = label
        self._shapes = [(re2.compile(shape), test) for shape, test in shapes.items()]
        self._any_shape = re2.compile("|".join(shapes))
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
        return bool(self._hint.search(text) or self._any_shape.search(text))

    def spans(self, text: str, *, by_neighbours: bool = True) -> list[Span]:
        found = list(self._shaped(text)) if self._any_shape.search(text) else []
        if self._hint.search(text):
            found += self._fields(text)
            found += [*self._by_neighbours(text), *self._in_strings(text)] if by_neighbours else []
        return [(start, end) for start, end in found if not is_hidden(text[start:end])]

    def cells(self, text: str) -> Iterator[Span]:
        """The table cells that are sensitive because of their column's heading."""
        return ((start, end) for name, start, end in cells(text, self.key) if self.holds(name, text[start:end]))

    def _shaped(self, text: str) -> Iterator[Span]:
        return (found.span(1) for shape, test in self._shapes for found in shape.finditer(text) if test(found[1]))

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
        if quoted := _STRING.match(text, start):
            return quoted.span(quoted.lastindex or 0)
        if text.startswith(("{", "["), start):
            if braced := _BRACED.match(text, start):
                return braced.span(1)
            return (start, start) if _RECORDS.match(text, start) else (start, _closing(text, start))
        return _word(text, start) if '"' in text[name[1] : start] else self._bare(text, name, start)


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
    return name.endswith("PASS") or name.lower().endswith("authorization") or bool(_SCHEME.match(value))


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


def _word(text: str, start: int) -> Span:
    found = _WORD.match(text, start)
    if not found:
        return start, start
    return start, start + len(found[0] if found[0].startswith("$") else found[0].rstrip(",;]})"))


class _Secret(Detector):
    def __init__(self) -> None:
        def is_given(value: str) -> bool:
            return not secret_names.is_ordinary(value)

        shapes: dict[str, Callable[[str], bool]] = {
            **dict.fromkeys([*secret_shapes.BY_SHAPE, *secret_shapes.BY_POSITION, secret_shapes.QUOTED], is_given),
            **dict.fromkeys(secret_shapes.UNQUOTED, _is_no_word),
            **dict.fromkeys(secret_shapes.BESIDE_A_USER, _is_no_port),
            **dict.fromkeys(secret_shapes.IF_CHOSEN, secret_names.is_chosen),
        }
        name = rf"(?i:{secret_names.HINT})[\w.-]*"
        sealing = (
            "secure|sensitive|masked|opaque|concealed|deletion_time|kty|kubernetes.io|login|integration|密码|密钥|令牌"
        )
        hint = rf"""{secret_names.HINT}|{sealing}|(?:["']|- )-(?:[pauw]|-user)|\b(?:{ORACLE})["']"""
        super().__init__("secret", shapes, hint, rf"({name}){_SEPARATOR}")
        # A flag, a directive such as `ENV API_KEY x`, or the first argument of `define('API_KEY', 'x')`.
        self._flag = re2.compile(rf"""(?:^|\s)([\w-]*{name})|\(["']([\w-]*{name})["'], ?""")

    def key(self, name: str) -> bool:
        return secret_names.is_name(name)

    def spares(self, name: str, value: str) -> bool:
        return value.startswith("eyJ") and secret_names.is_cursor(name) and bool(_JWT.fullmatch(value))

    def _counts(self, name: str, value: str, parent: str) -> bool:
        return secret_names.is_secret_field(name, value, parent)

    def _fields(self, text: str) -> Iterator[Span]:
        yield from super()._fields(text)
        yield from self._after_flags(text)
        yield from _announced(text)

    def _after_flags(self, text: str) -> Iterator[Span]:
        end = 0
        for found in self._flag.finditer(text):
            start = found.end() + bool(found[1])
            if start < end or (found[1] and not text.startswith((" ", "\t"), found.end())):
                continue
            quoted = _STRING.match(text, start)
            start, end = quoted.span(quoted.lastindex or 0) if quoted else _word(text, start)
            name = found[1] or found[2]
            if not (quoted or name.startswith("-")) and text.endswith(".", start, end):  # the end of a sentence
                end -= 1
            value = text[start:end]
            is_usage = (
                secret_names.is_prose(value)
                or value.startswith(("-", "[", "<"))
                or (value.isupper() and value.replace("_", "").isalpha())
            )
            is_directive = ("_" in name or name.lower() == "password") and secret_names.is_random(value)
            if not is_directive and secret_names.is_chosen(value):
                qualifier = _WORD_BEFORE.search(text, max(found.start(1) - 12, 0), found.start(1)) if found[1] else None
                name = qualifier[0] + name if qualifier and name.lower() == "key" else name
                is_directive = secret_names.names_password(name)
            is_given = (name.startswith("-") or (is_directive and _is_plain(value))) if found[1] else quoted
            if is_given and not is_usage and self.holds(name, value):
                yield start, end

    def _bare(self, text: str, name: Span, start: int) -> Span:
        own, before = text[name[0] : name[1]], text[max(name[0] - 2, 0) : name[0]]
        is_colon = ":" in text[name[1] : start]
        if is_colon and (own == "PASS" or (before.endswith("/") and before not in ("//", " /") and own.islower())):
            return start, start  # a test's verdict, or the end of a path
        if is_colon and _IN_IDENTIFIER.search(text, max(name[0] - 80, 0), name[0]):
            return start, start
        if own.lower().endswith(("authorization", "cookie")):
            return _header(text, start)
        if ";" in before and not is_colon and (whole := _IN_CONNECTION.match(text, start)):
            return whole.span()
        scheme = _SCHEME.match(text, start)
        span = _word(text, scheme.end() if scheme else start)
        is_code = (
            _CALL.match(text, start) or text[span[0] : span[1]] == own.rpartition(".")[2]
        )  # as in connect(password=password)
        return (start, start) if is_code or (is_colon and self._is_prose(text, span)) else span

    def _is_prose(self, text: str, span: Span) -> bool:
        value = text[span[0] : span[1]]
        is_alone = " " not in value and not text.startswith((" ", ","), span[1]) and value in ("password", "secret")
        is_next_field = text.startswith(" = ", span[1])
        return not is_alone and (is_next_field or super()._is_prose(text, span) or secret_names.is_prose(value))


_IN_IDENTIFIER = re.compile(r"\b(?:arn:aws[\w:-]*:|pam_\w+\()\Z")  # `arn:…:secret:db`, `pam_unix(passwd:auth)`
_CALL = re.compile(r"""[a-z_][a-z_.]*+(?:\((?:[\w., =*]*+[)("'\n])|\[["'])""")


def _announced(text: str) -> Iterator[Span]:
    """Generated values that follow a word such as "password", in a notation that no other rule knows."""
    for found in _CANDIDATE.finditer(text):
        is_path = text[found.start() - 1 : found.start()] == "." or found[0].startswith("/")
        for value in _SEGMENT.finditer(text, *found.span()) if is_path else [found]:
            if secret_names.is_generated(value[0]):
                before = _DECORATION.sub(" ", text[max(value.start() - 80, 0) : value.start()])
                clause = _LAST_CLAUSE.match(before[::-1])
                if clause and not _OWN_FIELD.search(before) and secret_names.announces_secret(clause[0][::-1]):
                    yield value.span()


def _header(text: str, start: int) -> Span:
    """The span of a header's value after any scheme: a word, or a list of `name=value`."""
    scheme = _ANY_SCHEME.match(text, start)
    if scheme and not _SCHEME.match(text, start) and secret_names.is_prose(scheme[0].strip()):
        return start, start
    if scheme and secret_names.is_random(scheme[0].strip(), 12) and not scheme[0].isupper():
        scheme = None
    begun = end = scheme.end() if scheme else start
    while parameter := _PARAMETERS.match(text, end):
        end = parameter.end()
    return (begun, end) if end > begun else _word(text, begun)


def _is_plain(value: str) -> bool:
    """False for a field, a call or a PAM module, which may follow a name in a log or a program."""
    return not any(mark in value.rstrip("=") for mark in "=(:") and not value.startswith("pam_")


def _is_no_port(value: str) -> bool:
    return secret_names.is_random(value) and not (secret_names.is_ordinary(value) or value.endswith(("/tcp", "/udp")))


def _is_no_word(value: str) -> bool:
    if value.isdigit():
        return len(value) >= 4
    is_mixed = secret_names.is_random(value, 4) or any(mark in value[:-1] for mark in "!#$%^&*+=")
    return is_mixed and not secret_names.is_ordinary(value)


SECRET: Detector = _Secret()


def requested_passwords(request: str) -> list[str]:
    """The plain words that a request gives as a password, as in "set ann's password to marmalade"."""
    phrases = [found[1] or found[2] for found in _ASSIGNED.finditer(request)]
    phrases += [found[1] for found in _ADJACENT.finditer(request) if not secret_names.describes_password(found[1])]
    phrases += [
        password
        for found in _COMMANDED.finditer(request)
        for password in [found[2] or found[3] or found[4]]
        if secret_names.is_account(found[1]) and not secret_names.describes_password(password)
    ]
    return [one for one in phrases if not any(map(secret_names.is_prose, one.split()))]


def encoded_forms(secret: str) -> set[str]:
    """A known secret as it is, and as JSON, a URL and base64 would carry it."""
    encoded = b64encode(secret.encode()).decode().rstrip("=")
    escaped = {json.dumps(secret, ensure_ascii=ascii_only)[1:-1] for ascii_only in (True, False)}
    lines = {
        line.strip() for line in secret.splitlines() if len(line.strip()) >= 16
    }  # a log receives a key line by line
    return {secret, quote(secret, safe=""), encoded, *escaped, *lines}


def personal_detector(more_fields: Iterable[str]) -> Detector:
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
    return _Personal(shapes, "|".join([*keys, *more]), f"{fields}s?(?:[_-]?(?:value|string))?")


class _Personal(Detector):
    def __init__(self, shapes: list[str], hint: str, names: str) -> None:
        super().__init__("personal", dict.fromkeys(shapes, bool), hint, f"((?i:{names})){_SEPARATOR}")
        # Cached because field names repeat, and each RE2 call has a high fixed cost.
        self._is_name = lru_cache(maxsize=2048)(re2.compile(f"(?i:{names})$").search)

    def key(self, name: str) -> bool:
        return bool(self._is_name(name[-200:]))

    def _counts(self, name: str, value: str, parent: str) -> bool:
        return self.key(name) and _personal_counts(name, value)

    def _bare(self, text: str, name: Span, start: int) -> Span:
        found = _PHRASE.match(text, start)
        return found.span() if found else (start, start)


def _personal_counts(name: str, value: str) -> bool:
    """Most addresses here are network addresses. A postal address is an object, or has several words."""
    if "address" not in name.lower().rpartition(".")[2]:
        return True
    first = value.lstrip("[\"' ").partition(" ")
    return value.startswith("{") or (bool(first[2]) and not any(mark in first[0] for mark in ".:@"))
