"""Takes secrets and personal fields out of text and JSON values. If that fails, the text is withheld."""

import json
import secrets as randomness
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import Any

from epicd.config.references import SHORTEST_SECRET
from epicd.domain.text import STAND_IN
from epicd.domain.values import Json, mapped, parsed
from epicd.policy import sensitive
from epicd.policy.sensitive import SECRET, Kind, Span
from epicd.policy.tables import records

WITHHELD = "[withheld: it could not be redacted]"
_MOST_FOLLOWED = 100
_SHORT, _MOST_REMEMBERED = 100, 4096
Replace = Callable[[Any], str]


class Redactor:
    def __init__(self, secrets: Iterable[str] = (), personal_fields: Iterable[str] = ()) -> None:
        self._known = _spellings(secrets)
        self._secrets = _Mask(SECRET, self._known)
        self._personal_kind = sensitive.personal(personal_fields)
        self._personal = _Mask(self._personal_kind, ())
        self._field = lru_cache(_MOST_REMEMBERED, typed=True)(lambda key, value: self.without_either({key: value}))

    def without_secrets(self, value: Any, also: Iterable[object] = ()) -> Any:
        """`also` names more values that are known to be secret."""
        mask = _Mask(SECRET, self._known | _spellings(islice(also, _MOST_FOLLOWED))) if also else self._secrets
        return mask.over(value)

    def without_known(self, text: str) -> str:
        """Only the configured secrets, and nothing by its name or shape."""
        return _substituted(text, _occurrences(text, self._known), lambda _: "[secret]")

    def without_personal(self, value: Any) -> Any:
        return self._personal.over(value)

    def is_personal(self, name: str, value: object) -> bool:
        """Whether a field of this name is hidden when it holds this value."""
        return self._personal_kind.holds(name, value)

    def without_either(self, value: Any) -> Any:
        return self.without_personal(self.without_secrets(value))

    def fields_without_either(self, fields: Json) -> Json:
        """As `without_either`, and quicker where the same short fields come again, as in audit records."""
        shown: Json = {}
        for key, value in fields.items():
            short = isinstance(value, int | float) or (isinstance(value, str) and len(value) <= _SHORT)
            shown |= self._field(key, value) if short else self.without_either({key: value}) if value else {key: value}
        return shown

    def quotable(self, text: str) -> str:
        """A table with a personal column as JSON records, so that any part of it can still be redacted."""
        return json.dumps(records(text), ensure_ascii=False) if any(self._personal_kind.cells(text)) else text

    def withhold(self, value: Any) -> tuple[Any, Json]:
        """The value with a stand-in for each secret, and the secrets by stand-in, for `restore`."""
        withheld: Json = {}
        if self._secrets.over(value) == value:
            return value, withheld

        def stand_in(secret: object) -> str:
            name = f"REDACTED_{randomness.token_hex(4)}"
            withheld[name] = secret
            return name

        def clean(known: Iterable[str], text: str) -> str:
            return _substituted(text, [*SECRET.spans(text), *_occurrences(text, known)], stand_in)

        # What one field gives away as a secret is one wherever else the value holds it.
        hidden = _walk(value, SECRET, partial(clean, self._known), stand_in)
        if withheld:
            known = self._known | _spellings(islice(withheld.values(), _MOST_FOLLOWED))
            withheld.clear()
            hidden = _walk(value, SECRET, partial(clean, known), stand_in)
        return hidden, withheld


def restore(value: Any, withheld: Json) -> Any:
    def revealed(text: str) -> Any:
        return withheld[text] if text in withheld else STAND_IN.sub(lambda m: str(withheld.get(m[0], m[0])), text)

    return mapped(value, revealed) if withheld else value


def _spellings(secrets: Iterable[object]) -> set[str]:
    return {form for one in map(str, secrets) if len(one) >= SHORTEST_SECRET for form in sensitive.spellings(one)}


class _Mask:
    def __init__(self, kind: Kind, known: Iterable[str]) -> None:
        self._kind = kind
        self._known = known
        self._remembered: dict[str, str] = {}  # most texts are short and come again, such as keys and states

    def over(self, value: Any) -> Any:
        if not value:
            return value
        try:
            return _walk(value, self._kind, self._clean, self._label)
        except Exception as error:
            # Not through the log's own formatter, which would come back here.
            print(f"redaction failed with {type(error).__name__}, so a value is withheld", file=sys.stderr)
            return {"withheld": WITHHELD} if isinstance(value, dict) else WITHHELD

    def _label(self, found: object) -> str:
        return found if isinstance(found, str) and STAND_IN.fullmatch(found) else f"[{self._kind.label}]"

    def _clean(self, text: str) -> str:
        if len(text) > _SHORT:
            return self._clean_afresh(text)
        if (cleaned := self._remembered.get(text)) is None:
            if len(self._remembered) >= _MOST_REMEMBERED:
                self._remembered.clear()
            cleaned = self._remembered[text] = self._clean_afresh(text)
        return cleaned

    def _clean_afresh(self, text: str) -> str:
        text = _substituted(text, _occurrences(text, self._known), self._label) if self._known else text
        spans = self._kind.spans(text)
        # JSON is cleaned as a value, so that it stays JSON and its escapes hide nothing.
        if (spans or "\\" in text) and isinstance(inner := parsed(text), dict | list):
            cleaned = _walk(inner, self._kind, self._clean, self._label)
            return json.dumps(cleaned, ensure_ascii=False) if spans or cleaned != inner else text
        return _substituted(text, spans, self._label) if spans else text


def _walk(value: Any, kind: Kind, clean: Callable[[str], str], replace: Replace) -> Any:
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, dict):
        return {
            clean(key): replace(item) if kind.holds(key, item) else _walk(item, kind, clean, replace)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_walk(item, kind, clean, replace) for item in value]
    return value


def _occurrences(text: str, known: Iterable[str]) -> Iterator[Span]:
    for secret in known:
        start = text.find(secret)
        while start >= 0:
            yield start, start + len(secret)
            start = text.find(secret, start + len(secret))


def _substituted(text: str, spans: Iterable[Span], replace: Replace) -> str:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    pieces, position = [], 0
    for start, end in merged:
        pieces += [text[position:start], replace(text[start:end])]
        position = end
    return "".join([*pieces, text[position:]])
