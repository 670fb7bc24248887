"""Finds the words of a request that are a password or may be one, and keeps them out of the audit log."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from typing import Any

import re2

from epicd.domain.text import MARKER, STAND_IN, secret_marker
from epicd.domain.values import as_text, map_strings, scalars
from epicd.policy import secret_names, secret_shapes
from epicd.policy.allowlist import IDEOGRAPHS, unlisted_tokens

_ASSIGNED, _ADJACENT = re2.compile(secret_shapes.ASSIGNED), re2.compile(secret_shapes.ADJACENT)
_COMMANDED, _IN_QUOTES = re2.compile(secret_shapes.COMMANDED), re2.compile(secret_shapes.IN_QUOTES)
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
_NAMED = re.compile(r"(?i)\b(?:of|for|on|in|from|user|account|host) (\S+)|(?<!\S)(\S+['’]s) ")
_ADDRESS = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}(?:/\d\d?)?|[\w.+-]+@[\w.-]+\.[a-z]{2,6}|\d{4}-\d\d-\d\d|\d\d?:\d\d")


def requested_passwords(request: str) -> list[str]:
    """The plain words that a request gives as a password, as in "set ann's password to marmalade"."""
    phrases = [found[1] or found[2] or found[3] for found in _ASSIGNED.finditer(request)]
    phrases += [found[1] for found in _ADJACENT.finditer(request) if not secret_names.describes_password(found[1])]
    phrases += [
        password
        for found in _COMMANDED.finditer(request)
        for password in [found[2] or found[3] or found[4]]
        if secret_names.is_account(found[1]) and not secret_names.describes_password(password)
    ]
    quoted = [found[1] or found[2] or found[3] for found in _IN_QUOTES.finditer(request)]
    plain = [one for one in phrases if not any(map(secret_names.is_prose, one.split()))]
    return [*plain, *(one for one in quoted if not (secret_names.is_ordinary(one) or MARKER.search(one)))]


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


def likely_passwords(request: str) -> list[str]:
    """The possible passwords that meet the usual rules for one, and that the request does not use as names."""
    if not (possible := possible_passwords(request)):
        return []
    names = {word for found in _NAMED.finditer(request) for word in _words(found[1] or found[2])}
    return [word for word in sorted(possible - names) if secret_names.is_chosen(word)]


def without_unused(value: Any, possible: Collection[str], arguments: Callable[[], Any]) -> Any:
    """Hides those of the possible passwords that are in no call's arguments, which the log has in any case."""
    if _without(value, possible, set()) == value:  # reading the calls for each record would make a loop quadratic
        return value
    return _without(value, possible, {word.casefold() for one in scalars(arguments()) for word in _words(as_text(one))})


def without_quoted(text: str, secrets: Iterable[object]) -> str:
    """Hides secrets where the planner quotes them in lower case, or splits them. Ordinary parts stay."""
    whole = {str(secret).casefold().strip(_PUNCTUATION) for secret in secrets}
    parts = {part for word in whole for part in _PART.findall(word) if not secret_names.is_word(part)}
    return _replace_words(text, whole | parts, secret_marker(1))


def _without(value: Any, possible: Collection[str], used: set[str]) -> Any:
    unused = {word.casefold() for word in possible if word.casefold().removesuffix("'s") not in used}
    # The planner quotes a word in lower case, and may split it.
    hidden = unused | ({part for word in unused for part in _PART.findall(word) if len(part) > 3} - used)
    return map_strings(value, lambda text: _replace_words(text, hidden, UNLOGGED))


def _replace_words(text: str, words: Collection[str], marker: str) -> str:
    def shown(found: re.Match[str]) -> str:
        word = found[0].strip(_PUNCTUATION)
        return found[0].replace(word, marker) if word and word.casefold() in words else found[0]

    return _WORD.sub(shown, text) if words else text


def _words(text: str) -> list[str]:
    return [word.strip(_PUNCTUATION) for word in _WORD.findall(text)]
