"""Finds values that are known to be secret, and swaps them for stand-ins. The time does not depend on their number.

Both classes only grow, and a reader never iterates over a part that changes. So other threads may read while one adds.
"""

import json
import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256
from secrets import token_hex
from typing import Any
from urllib.parse import quote

from epicd.config.references import SHORTEST_SECRET
from epicd.domain.tabular import Span
from epicd.domain.text import STAND_IN
from epicd.domain.values import Json, as_text, map_strings, parse_or_text, strings
from epicd.policy.allowlist import IDEOGRAPHS
from epicd.policy.secret_names import is_common, is_word

_MAX_SCANS, _PREFIX = 200, 4
_LETTER = rf"[^\W{IDEOGRAPHS}]"
_WORD_STARTS = re.compile(rf"(?<!{_LETTER}|-)(?<!\d\.)|(?<=\\[nrt])")
_WORD_ENDS = re.compile(rf"(?!{_LETTER}|-|\.\d)")


class TextIndex:
    """Scans for each of the first texts, which is quickest, and looks up the rest by their first characters."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._texts: set[str] = set()
        self._scanned: tuple[str, ...] = ()
        self._lengths: dict[str, tuple[int, ...]] = {}
        for text in texts:
            self.add(text)

    def __bool__(self) -> bool:
        return bool(self._texts)

    def add(self, text: str) -> None:
        if not text or text in self._texts:
            return
        self._texts.add(text)
        if len(self._scanned) < _MAX_SCANS or len(text) < _PREFIX:
            self._scanned += (text,)
        elif len(text) not in (lengths := self._lengths.get(text[:_PREFIX], ())):
            self._lengths[text[:_PREFIX]] = (*lengths, len(text))

    def spans(self, text: str) -> Iterator[Span]:
        for one in self._scanned:
            start = text.find(one)
            while start >= 0:
                yield start, start + len(one)
                start = text.find(one, start + len(one))
        for start in range(len(text) - _PREFIX + 1) if self._lengths else ():
            for length in self._lengths.get(text[start : start + _PREFIX], ()):
                if start + length <= len(text) and text[start : start + length] in self._texts:
                    yield start, start + length


class StandIns:
    """Secrets and their stand-ins. Each spelling of a secret has its own, so that `restore` is exact."""

    def __init__(self, withheld: Json | None = None) -> None:
        self.values: Json = {}  # by stand-in
        self.originals: Json = {}  # without the other spellings, which are derived from these
        self.uncommon = TextIndex()  # the spellings that do not occur in most data by chance
        self._common = TextIndex()
        self._names: dict[str | int, str] = {}
        self.update(withheld or {})

    @classmethod
    def of(cls, secrets: Iterable[Any]) -> "StandIns":
        known = cls()
        for secret in secrets:
            known.add(secret)
        return known

    def __len__(self) -> int:
        return len(self.values)

    def without(self, test: Callable[[str], bool]) -> "StandIns":
        return StandIns({name: secret for name, secret in dict(self.originals).items() if not test(as_text(secret))})

    def update(self, withheld: Json) -> None:
        for name, secret in withheld.items():
            if STAND_IN.fullmatch(name) and name not in self.values:
                self._add(name, secret)

    def add(self, secret: Any) -> str:
        """Returns the secret's stand-in, which is random and so reveals nothing."""
        if known := self._names.get(_key(secret)):
            return known
        while (name := f"REDACTED_{token_hex(4)}") in self.values:
            pass
        self._add(name, secret)
        return name

    def _add(self, name: str, secret: Any) -> None:
        self.originals[name], text = secret, as_text(secret)
        is_number = text.isascii() and text.isdigit() and len(text) < 20 and str(int(text)) == text
        spellings = [secret, text, *([int(text)] if is_number else []), *encoded_forms(text)]
        for number, one in enumerate({_key(one): one for one in spellings}.values()):
            # Derived from the first stand-in, so that only the first has to be stored.
            own = f"REDACTED_{sha256(f'{name} {number}'.encode()).hexdigest()[:8]}" if number else name
            if own not in self.values:
                self.values[own] = one
                self._names.setdefault(_key(one), own)
        for one in spellings:
            if isinstance(one, str) and one in self._names:
                (self._common if is_common(one) else self.uncommon).add(one)

    def used_in(self, value: Any) -> Json:
        names = (name for text in strings(value) for name in STAND_IN.findall(text))
        return {name: self.values[name] for name in names if name in self.values}

    def hide(self, value: Any, *, keys: bool = False) -> Any:
        """Replaces each secret wherever a JSON value holds it. A secret that is a word is not replaced inside words."""
        if not self.values:
            return value
        if isinstance(value, dict):
            return {self._in_key(key) if keys else key: self.hide(item, keys=keys) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(self.hide(item, keys=keys) for item in value)
        if isinstance(value, str):
            return self._in_text(value)
        return self._names.get(value, value) if type(value) is int else value

    def hide_in_document(self, text: str) -> str:
        """JSON stays JSON, also where the secret is a number."""
        if (shown := self._in_text(text)) != text and isinstance(value := parse_or_text(text), dict | list):
            return as_text(hidden) if (hidden := self.hide(value, keys=True)) != value else text
        return shown

    def _in_key(self, key: str) -> str:
        """A key that is a word names a field, even if the word is also somebody's password."""
        return key if is_word(key) else self._in_text(key)

    def _in_text(self, text: str) -> str:
        if not (found := [*self.uncommon.spans(text), *self._common.spans(text)]):
            return text
        found += [one.span() for one in STAND_IN.finditer(text)]  # so that nothing inside one is replaced
        pieces, position = [], 0
        for start, end in sorted(found, key=lambda span: (span[0], -span[1])):
            secret = text[start:end]
            stands_alone = _WORD_STARTS.match(text, start) and _WORD_ENDS.match(text, end)
            if start >= position and (stands_alone or not is_word(secret)):
                pieces += [text[position:start], self._names.get(secret, secret)]
                position = end
        return "".join([*pieces, text[position:]])


def _key(secret: Any) -> str | int:
    return secret if isinstance(secret, str) or type(secret) is int else f"\0{json.dumps(secret)}"


def restore(value: Any, withheld: Json) -> Any:
    def revealed(text: str) -> Any:
        if not STAND_IN.fullmatch(text):
            return STAND_IN.sub(lambda found: str(withheld.get(found[0], found[0])), text)
        return withheld.get(text, text)

    return map_strings(value, revealed) if withheld else value


def encoded_forms(secret: str) -> list[str]:
    """A secret as it is, and as JSON, a URL and base64 would carry it. A short one would match ordinary text."""
    if len(secret) < SHORTEST_SECRET:
        return []
    data = secret.encode(errors="replace")
    escaped = [json.dumps(secret, ensure_ascii=ascii_only)[1:-1] for ascii_only in (True, False)]
    lines = [line.strip() for line in secret.splitlines() if len(line.strip()) >= 16]  # a log gets a key line by line
    return [secret, quote(data, safe=""), b64encode(data).decode().rstrip("="), *escaped, *lines]
