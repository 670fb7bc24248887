"""Ids, the words in a name, and globs over names."""

import re
import secrets
from collections.abc import Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W0-9A-Za-z_]+")


def new_id(kind: str) -> str:
    return f"{kind}-{secrets.token_hex(8)}"


def words(name: str) -> tuple[str, ...]:
    """`blockIP`, `block-ip` and `block_ip` have the same words."""
    return tuple(word.casefold() for word in _WORD.findall(name))


def wordset(text: str) -> frozenset[str]:
    return frozenset(text.split())


def glob_matches(glob: str, name: str) -> bool:
    """`*` is the only wildcard, so a glob that matches another glob's text covers all that the other matches."""
    return fnmatchcase(name, glob.replace("[", "[[]").replace("?", "[?]"))


def any_glob_matches(globs: Iterable[str], name: str) -> bool:
    return any(glob_matches(glob, name) for glob in globs)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Returns a suffix for an error message, or "" if no known name is close."""
    folded = {name.casefold(): name for name in known}
    close = get_close_matches(word[:200].casefold(), folded, n=1, cutoff=0.7)
    return f'; did you mean "{folded[close[0]]}"?' if close else ""
