"""Keeps a password out of the audit log when a request speaks of one, and nothing shows which word it is."""

import re
from collections.abc import Callable, Collection
from functools import lru_cache
from typing import Any

from epicd.domain.text import MARKER, STAND_IN
from epicd.domain.values import as_text, map_strings, scalars
from epicd.policy.allowlist import IDEOGRAPHS, unlisted_tokens

UNLOGGED = "[unlogged]"
_PASSWORD = re.compile(
    r"(?i)(?<![a-z])(?:[a-z]{0,8}(?:passw(?:or[dt]|d)|passphrase|passcode)s?|(?:set|ch|new)?(?:pass|pwd?)|pin|creds"
    r"|credentials?|kennwort|mot de passe|mdp|contraseña|senha|wachtwoord|hasło|парол[ьяе])(?![a-z])"
    r"|密码|密碼|口令|パスワード|비밀번호"
)
_WORD = re.compile(rf"[^\s，。：；{IDEOGRAPHS}]+")
_PART = re.compile(r"[^\W_]+")
_PUNCTUATION = ".,;:!?\"'`()“”‘’"
_PLAIN = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]+)*|\d{1,3}[a-z]?")
_ADDRESS = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}(?:/\d\d?)?|[\w.+-]+@[\w.-]+\.[a-z]{2,6}|\d{4}-\d\d-\d\d|\d\d?:\d\d")


@lru_cache(maxsize=64)
def possible_passwords(request: str) -> frozenset[str]:
    """The words that are not known to be harmless, if the request names more passwords than were taken out of it."""
    if len(_PASSWORD.findall(request)) <= len(STAND_IN.findall(request)):
        return frozenset()
    unlisted = {request[start:end] for start, end, _ in unlisted_tokens(request)}
    return frozenset(
        word
        for word in _words(MARKER.sub(" ", request))
        if (word in unlisted or not _PLAIN.fullmatch(word)) and any(map(str.isalnum, word))
        if not (_PASSWORD.fullmatch(word) or _ADDRESS.fullmatch(word))
    )


def without_unused(value: Any, possible: Collection[str], arguments: Callable[[], Any]) -> Any:
    """Hides those of the possible passwords that are in no call's arguments, which the log has in any case."""
    if _without(value, possible, set()) == value:  # reading the calls for each record would make a loop quadratic
        return value
    return _without(value, possible, {word.casefold() for one in scalars(arguments()) for word in _words(as_text(one))})


def _without(value: Any, possible: Collection[str], used: set[str]) -> Any:
    unused = {word.casefold() for word in possible if word.casefold().removesuffix("'s") not in used}
    # The planner quotes a word in lower case, and may split it.
    parts = {part for word in unused for part in _PART.findall(word) if len(part) > 3} - used

    def shown(found: re.Match[str]) -> str:
        word = found[0].strip(_PUNCTUATION)
        is_hidden = word.casefold() in unused or word.casefold() in parts
        return found[0].replace(word, UNLOGGED) if is_hidden else found[0]

    return map_strings(value, lambda text: _WORD.sub(shown, text))


def _words(text: str) -> list[str]:
    return [word.strip(_PUNCTUATION) for word in _WORD.findall(text)]
