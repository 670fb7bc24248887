"""Redacts secrets and personal fields in text and JSON values. If redaction fails, the text is withheld."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import count
from typing import Any

from epicd.config.references import SHORTEST_SECRET
from epicd.domain.tabular import Span, is_rows, with_records
from epicd.domain.text import SECRET_MARK, WITHHELD, secret_marker
from epicd.domain.values import Json, as_text, parse_or_text, strings
from epicd.policy.detectors import Detector
from epicd.policy.field_context import RedactingWalker
from epicd.policy.known_secrets import StandIns, TextIndex, encoded_forms, restore
from epicd.policy.password_requests import requested_passwords
from epicd.policy.personal_detector import personal_detector
from epicd.policy.secret_detector import SECRET
from epicd.policy.tables import records

_SHORT, _CACHE_SIZE = 100, 4096
_PASSWORD_HINT = re.compile("pass|pw", re.IGNORECASE)
Replace = Callable[[Any], str]


class SecretMarkers:
    """Numbers the secrets of one value in order. Unlike a hash, a number cannot be used to test a guess."""

    def __init__(self, value: Any) -> None:
        self._value = value
        self._last = 0
        self.numbers: dict[str, int] = {}

    @cached_property
    def taken(self) -> set[int]:
        """The numbers that an earlier pass has used for other secrets."""
        return {int(number or 1) for text in strings(self._value) for number in SECRET_MARK.findall(text)}

    def __call__(self, secret: object) -> str:
        if (text := as_text(secret)) not in self.numbers:
            self.numbers[text] = self._last = next(one for one in count(self._last + 1) if one not in self.taken)
        return secret_marker(self.numbers[text])


class Redactor:
    def __init__(self, secrets: Iterable[str] = (), personal_fields: Iterable[str] = ()) -> None:
        self._known = _index_of(secrets)
        self._secrets = _Mask(SECRET, self._known)
        self.personal = personal_detector(personal_fields)
        self._personal = _Mask(self.personal)
        self._field = lru_cache(_CACHE_SIZE, typed=True)(lambda key, value: self.without_either({key: value}))

    def without_secrets(
        self, value: Any, also: Iterable[object] = (), marks: SecretMarkers | None = None, more: TextIndex | None = None
    ) -> Any:
        """`also` and `more` have further values that are known to be secret."""
        mask = _Mask(SECRET, self._known, _index_of(also), more) if also or more else self._secrets
        return mask.over(value, marks or SecretMarkers(value))

    def without_known(self, text: str, marks: Replace | None = None) -> str:
        """Redacts only the configured secrets, and nothing by name or shape."""
        return replace_spans(text, self._known.spans(text), marks or SecretMarkers(text))

    def without_secrets_between(self, earlier: str, piece: str, later: str) -> str:
        """For a piece of a stream: also hides its part of a secret that the text around it reveals."""
        whole, offset, limit = earlier + piece + later, len(earlier), len(earlier) + len(piece)
        spans = [*SECRET.spans(whole), *self._known.spans(whole)]
        inside = [
            (max(start - offset, 0), end - offset) for start, end in spans if max(start, offset) < min(end, limit)
        ]
        return replace_spans(piece, inside, SecretMarkers(piece))

    def without_personal(self, value: Any) -> Any:
        return self._personal.over(value, lambda _: "[personal]")

    def is_personal(self, name: str, value: object) -> bool:
        """Whether a field of this name is hidden when it holds this value."""
        return self.personal.holds(name, value)

    def without_either(self, value: Any) -> Any:
        return self.without_personal(self.without_secrets(value))

    def fields_without_either(self, fields: Json) -> Json:
        """Like `without_either`, with a cache for the short fields that audit records repeat."""
        shown: Json = {}
        for key, value in fields.items():
            short = isinstance(value, int | float) or (isinstance(value, str) and len(value) <= _SHORT)
            shown |= self._field(key, value) if short else self.without_either({key: value}) if value else {key: value}
        return shown

    def quotable(self, text: str) -> str:
        """Turns a table with a personal column into JSON records, so that any excerpt can still be redacted."""
        if not self.personal.may_be_in(text):
            return text
        value = parse_or_text(text)
        if isinstance(value, dict | list):
            rows = {"rows": value} if is_rows(value) else with_records(value)  # so that no row is quoted alone
            is_needed = rows != value and self.without_personal(value) != value
        else:
            rows = any(self.personal.cells(text)) and records(text)
            is_needed = bool(rows)
        return json.dumps(rows, ensure_ascii=False) if is_needed else text

    def withhold(self, value: Any, also: Iterable[object] = ()) -> tuple[Any, Json]:
        """Replaces each secret with a stand-in. Also returns the secrets by stand-in, for `restore`."""
        sentences = (text for text in strings(value) if " " in text and _PASSWORD_HINT.search(text))
        given = StandIns.of([*also, *(one for text in sentences for one in requested_passwords(text))])
        if not given and self.without_secrets(value) == value:
            return value, {}
        value, found = given.hide(value), StandIns()

        def hidden(*known: TextIndex) -> Any:
            def clean(text: str) -> str:
                return replace_spans(text, [*SECRET.spans(text), *_occurrences(text, known)], found.add)

            return RedactingWalker(SECRET, clean, found.add).over(value)

        # A secret that is found in one field is replaced in all the others too.
        hidden(self._known)
        shown = hidden(self._known, _index_of(found.values.values()))
        # A larger secret may contain the stand-in of a smaller secret.
        return shown, given.used_in(shown) | {
            name: restore(one, given.values) for name, one in found.used_in(shown).items()
        }


def _index_of(secrets: Iterable[object]) -> TextIndex:
    return TextIndex(form for one in secrets for form in encoded_forms(str(one)))


class _Mask:
    def __init__(self, kind: Detector, *known: TextIndex | None) -> None:
        self._kind = kind
        self._known = [index for index in known if index]
        self._harmless: set[str] = set()  # a cache, since keys and states repeat

    def over(self, value: Any, replace: Replace) -> Any:
        if not value:
            return value

        def clean(text: str) -> str:
            if text in self._harmless:
                return text
            cleaned = self._cleaned(text, walk)
            if len(text) <= _SHORT and cleaned == text:
                if len(self._harmless) >= _CACHE_SIZE:
                    self._harmless.clear()
                self._harmless.add(text)
            return cleaned

        walk = RedactingWalker(self._kind, clean, replace)
        try:
            return walk.over(value)
        except Exception as error:
            # Bypass logging, whose formatter redacts and would recurse.
            print(f"redaction failed with {type(error).__name__}, so a value is withheld", file=sys.stderr)
            return {"withheld": WITHHELD} if isinstance(value, dict) else WITHHELD

    def _cleaned(self, text: str, walk: RedactingWalker) -> str:
        text = replace_spans(text, _occurrences(text, self._known), walk.hide) if self._known else text
        if "\\" not in text and not self._kind.may_be_in(text):
            return text
        # JSON is cleaned as a value, so that it stays JSON and its escapes hide nothing.
        if text.lstrip().startswith(("{", "[")) and isinstance(inner := parse_or_text(text), dict | list):
            cleaned = walk.over(inner)
            # Parsing drops the first of two equal keys, whose value may be the sensitive one.
            is_changed = cleaned != inner or self._kind.spans(text, by_neighbours=False)
            return json.dumps(cleaned, ensure_ascii=False) if is_changed else text
        return replace_spans(text, self._kind.spans(text), walk.hide)


def _occurrences(text: str, known: Iterable[TextIndex]) -> Iterator[Span]:
    return ((start, end) for index in known for start, end in index.spans(text) if end - start >= SHORTEST_SECRET)


def merge_spans(spans: Iterable[Span]) -> list[Span]:
    """Sorts the spans, and merges those that overlap."""
    found: list[Span] = []
    for start, end in sorted(spans):
        if found and start < found[-1][1]:
            found[-1] = (found[-1][0], max(end, found[-1][1]))
        else:
            found.append((start, end))
    return found


def replace_spans(text: str, spans: Iterable[Span], replace: Replace) -> str:
    pieces, position = [], 0
    for start, end in merge_spans(spans):
        pieces += [text[position:start], replace(text[start:end])]
        position = end
    return "".join([*pieces, text[position:]])
