"""Finds secrets in text: by their shape, by a field's name, after a flag, or by the words before them."""

import re
from collections.abc import Callable, Iterator

import re2

from epicd.domain.tabular import Span
from epicd.policy import password_places, secret_names, secret_shapes
from epicd.policy.detectors import SCHEME, SEPARATOR, STRING, Detector, word_at
from epicd.policy.field_context import ORACLE

_ANY_SCHEME = re.compile(r"[A-Za-z][A-Za-z\d-]{1,24}+ ++(?=[^\s\"'])")
_PARAMETERS = re.compile(r"""[\w.-]++=(?:\\*+"[^"\n]*+"(?=[,;\s"']|$)|[^\s"'\\])*+(?:(?<=[;,]) (?=[\w.-]++=))?""")
_IN_CONNECTION = re.compile(r"""[^;\n"'\\]{1,200}+(?=;)""")
_WORD_BEFORE = re.compile(r"\b\w++ \Z")
_CANDIDATE = re.compile(r"(?<![\w+/-])[\w+/-]{20,}+=*+", re.ASCII)
_SEGMENT = re.compile("[^/]+")
_LAST_CLAUSE = re.compile(r"\s*+[^,;&|{}\n]*+")  # matched backwards
_OWN_FIELD = re.compile(r"""[\w.-]++(?:=\\*+["']?|\\*+["']: ?\\*+["'])\Z""")
_DECORATION = re.compile(r"\x1b\[[\d;]*+m|&quot;|\\[nrt]")
_UPSTREAM = re.compile("(?:proxy|fastcgi|uwsgi|scgi|grpc|memcached)_pass")  # nginx names a server with these
_JWT = re.compile(secret_shapes.JWT)
_IN_IDENTIFIER = re.compile(r"\b(?:arn:aws[\w:-]*:|pam_\w+\()\Z")  # `arn:…:secret:db`, `pam_unix(passwd:auth)`
_CALL = re.compile(r"""[a-z_][a-z_.]*+(?:\((?:[\w., =*]*+[)("'\n])|\[["'])""")


class _Secret(Detector):
    def __init__(self) -> None:
        def is_given(value: str) -> bool:
            return not secret_names.is_ordinary(value)

        shapes: dict[str, Callable[..., bool]] = {
            **dict.fromkeys([*secret_shapes.BY_SHAPE, *secret_shapes.BY_POSITION, secret_shapes.QUOTED], is_given),
            **dict.fromkeys(secret_shapes.UNQUOTED, _is_no_word),
            **dict.fromkeys(secret_shapes.BESIDE_A_USER, _is_no_port),
            **dict.fromkeys(secret_shapes.IF_CHOSEN, secret_names.is_chosen),
            **dict.fromkeys(password_places.PLACES, password_places.looks_like_password),
            **dict.fromkeys(password_places.AFTER_AN_ACCOUNT, password_places.is_login),
        }
        name = rf"(?i:{secret_names.HINT})[\w.-]*"
        sealing = "secure|sensitive|masked|opaque|concealed|deletion_time|kty|kubernetes.io"
        sealing += "| a1=|login|integration|密码|密钥|令牌"
        hint = rf"""{secret_names.HINT}|{sealing}|(?:["']|- )-(?:[pauw]|-user)|\b(?:{ORACLE})["']"""
        super().__init__("secret", shapes, hint, rf"({name}){SEPARATOR}")
        # A flag, a directive such as `ENV API_KEY x`, or the first argument of `define('API_KEY', 'x')`.
        self._flag = re2.compile(rf"""(?:^|\s)([\w-]*{name})|\(["']([\w.-]*{name})["'], ?""")

    def key(self, name: str) -> bool:
        return secret_names.is_name(name)

    def spans(self, text: str, *, by_neighbours: bool = True) -> list[Span]:
        found = super().spans(text, by_neighbours=by_neighbours)
        return [span for span in found if not password_places.names_an_account(text, span)]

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
            quoted = STRING.match(text, start)
            start, end = quoted.span(quoted.lastindex or 0) if quoted else word_at(text, start)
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
            if is_given and not (is_usage or _UPSTREAM.fullmatch(name)) and self.holds(name, value):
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
        scheme = SCHEME.match(text, start)
        span = word_at(text, scheme.end() if scheme else start)
        is_code = (
            _CALL.match(text, start) or text[span[0] : span[1]] == own.rpartition(".")[2]
        )  # as in connect(password=password)
        return (start, start) if is_code or (is_colon and self._is_prose(text, span)) else span

    def _is_prose(self, text: str, span: Span) -> bool:
        value = text[span[0] : span[1]]
        is_alone = " " not in value and not text.startswith((" ", ","), span[1]) and value in ("password", "secret")
        is_next_field = text.startswith(" = ", span[1])
        return not is_alone and (is_next_field or super()._is_prose(text, span) or secret_names.is_prose(value))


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
    if scheme and not SCHEME.match(text, start) and secret_names.is_prose(scheme[0].strip()):
        return start, start
    if scheme and secret_names.is_random(scheme[0].strip(), 12) and not scheme[0].isupper():
        scheme = None
    begun = end = scheme.end() if scheme else start
    while parameter := _PARAMETERS.match(text, end):
        end = parameter.end()
    return (begun, end) if end > begun else word_at(text, begun)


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
