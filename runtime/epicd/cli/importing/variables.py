"""Converts a desktop client's values, and replaces anything that may be a secret with a `${VARIABLE}`."""

import re

from epicd.cli.importing.arguments import identifier, unique_name
from epicd.cli.importing.writing import escape_references
from epicd.config.references import is_secret
from epicd.domain.names import words
from epicd.policy.secret_detector import SECRET

_REFERENCE = re.compile(r"\$\{(?:(env|input):)?([A-Za-z_][\w.-]*)(?::-([^{}]*))?\}", re.ASCII)
_SECRET_WORDS = frozenset(
    "auth authorization bearer cookie creds dsn header headers jwt key passphrase session".split()
)
_PLACE_WORDS = frozenset("file path dir directory url uri".split())
_USER_OR_QUERY = re.compile(r"://[^/\s]*@|://[^?\s]*\?|^[^\s:/@]+:[^\s@]+@|^(?i:bearer|basic) ")
_LONG_RUN = re.compile(r"[A-Za-z0-9]{16,}|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}")


def is_secret_name(name: str) -> bool:
    """Whether the name alone marks a value as a secret."""
    parts = words(name)
    is_place = bool(parts) and parts[-1] in _PLACE_WORDS
    return not is_place and (is_secret(name, "x" * 20) or not _SECRET_WORDS.isdisjoint(parts))


def looks_secret(text: str) -> bool:
    """Errs towards yes: a needless variable costs less than a key in a committed file."""
    is_random = any(not run.isalpha() or sum(map(str.isupper, run)) > len(run) // 4 for run in _LONG_RUN.findall(text))
    return is_random or bool(_USER_OR_QUERY.search(text[:2000]) or SECRET.spans(text))


class EnvVariables:
    def __init__(self) -> None:
        self.wanted: dict[str, str] = {}  # for each variable, where its value is in the imported file

    def convert(self, text: str, server: str, name: str, place: str, *, secret: bool = False) -> str:
        """`name` becomes part of a new variable's name. The client's references are translated to epicd's."""
        written = _REFERENCE.sub(lambda found: found[3] or "", text)
        secret = (secret or is_secret_name(name)) and written.lower() not in ("true", "false", "0", "1")
        if (secret and re.search(r"\w", written)) or looks_secret(written):
            return self._new(f"{server} {name}", f"{place} of {server}")
        pieces, position = [], 0
        for found in _REFERENCE.finditer(text):
            before = escape_references(text[position : found.start()])
            if before.endswith("$"):  # the $ would escape the reference
                return self._new(f"{server} {name}", f"{place} of {server}")
            pieces += [before, self._translate(found, f"{place} of {server}")]
            position = found.end()
        return "".join([*pieces, escape_references(text[position:])])

    def _new(self, name: str, place: str) -> str:
        variable = identifier(name, "mcp").upper()
        # The daemon hides a variable's value in logs and results by the variable's name.
        variable = unique_name(variable if is_secret(variable, "x" * 6) else f"{variable}_SECRET", self.wanted)
        self.wanted[variable] = place
        return f"${{{variable}}}"

    def _translate(self, found: re.Match[str], place: str) -> str:
        source, name, default = found.groups()
        is_own = source == "input" or not name.isidentifier() or (source is None and name.startswith("workspace"))
        variable = identifier(name, "mcp").upper() if is_own else "HOME" if name == "userHome" else name
        if default is not None:
            return f"${{{variable}:-{default}}}"
        self.wanted.setdefault(variable, f"what {found[0]} stood for in {place}")
        return f"${{{variable}}}"
