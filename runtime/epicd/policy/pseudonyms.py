"""Replaces the identifiers of people and machines with stable placeholders, and restores them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any

import re2

from epicd.domain.text import MARKER
from epicd.domain.values import map_strings, parse_or_text
from epicd.policy.allowlist import (
    IDEOGRAPHS,
    LARGE_NUMBER,
    full_names,
    is_english,
    is_quantity,
    is_word_in_field,
    unlisted_tokens,
)
from epicd.policy.field_context import name_value_keys
from epicd.policy.identifiers import LabelledSpan, identifiers, is_name, label_of_field
from epicd.policy.tables import cells

_BUILT_IN = ("EMAIL", "IP", "MAC", "HOST", "USER", "SYSTEM", "CARD", "NAME", "NUMBER")
_PART = re.compile(rf"[{IDEOGRAPHS}]|[^\W_{IDEOGRAPHS}]+")
_MOST_PARTS = 12
_UNFINISHED = re.compile(r"[A-Z0-9_\\]{1,40}\Z")


class PlaceholderMap:
    """Maps each placeholder to its original value."""

    def __init__(self, originals: dict[str, str], labels: Iterable[str] = ()) -> None:
        self.originals = originals
        known = {*_BUILT_IN, *labels, *(name.rpartition("_")[0] for name in originals)}
        self.shape = re.compile(rf"(?:{'|'.join(sorted(known, key=len, reverse=True))})\\?_[0-9]{{3,}}")

    def restore(self, text: str) -> str:
        """Also accepts an escaped underscore, as models write it in Markdown."""
        return self.shape.sub(lambda found: self.originals.get(found[0].replace("\\", ""), found[0]), text)

    def restore_value(self, value: Any, schema: Any = None) -> Any:
        """A placeholder is text, so the schema decides whether the restored value is a number."""
        schema = schema if isinstance(schema, dict) else {}
        if isinstance(value, dict):
            fields = schema.get("properties") or {}
            return {self.restore(name): self.restore_value(item, fields.get(name)) for name, item in value.items()}
        if isinstance(value, list):
            return [self.restore_value(item, schema.get("items")) for item in value]
        if not isinstance(value, str):
            return value
        restored = self.restore(value)
        wants_number = restored != value and _is_numeric(schema)
        return number if wants_number and type(number := parse_or_text(restored)) in (int, float) else restored


def _is_numeric(schema: dict[str, Any]) -> bool:
    options = [one for one in (schema, *schema.get("anyOf", ()), *schema.get("oneOf", ())) if isinstance(one, dict)]
    types = str([one.get("type") for one in options])
    return "string" not in types and ("integer" in types or "number" in types)


class StreamRestorer:
    """Restores a text that comes in pieces. It holds back what may be the first half of a placeholder."""

    def __init__(self, key: PlaceholderMap) -> None:
        self._key = key
        self._held = ""

    def feed(self, piece: str) -> str:
        text = self._held + piece
        tail = _UNFINISHED.search(text[-40:])
        cut = len(text) - (len(tail[0]) if tail else 0)
        cut = next((one.start() for one in self._key.shape.finditer(text) if one.start() < cut < one.end()), cut)
        self._held = text[cut:]
        return self._key.restore(text[:cut])

    def finish(self) -> str:
        return self._key.restore(self._held)


class Pseudonymizer:
    """One conversation's placeholders. Call `learn` on every value before calling `hide` on any.

    The allowlist decides what may leave. Patterns add labels, and find the names that are also ordinary words.
    """

    def __init__(
        self, servers: Iterable[str], patterns: Mapping[str, str] | None = None, *, people: bool = True
    ) -> None:
        """Without `people`, only server names are hidden."""
        self._people = people
        self._patterns = [(label, re2.compile(text)) for label, text in (patterns or {}).items()] if people else []
        self.key = PlaceholderMap({}, patterns or ())
        self._names: dict[str, str] = {}  # labels by case-folded name
        self._first_parts: set[str] = set()
        self._placeholders: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._taken: set[str] = set()
        self._found: dict[str, list[LabelledSpan]] = {}  # results repeat their keys and many of their values
        self._seen: list[str] = []  # texts that have yet to be added to `_suspects`
        self._suspects: set[str] = set()
        for server in servers:
            self._add_name(server, "SYSTEM")

    def learn(self, value: Any, label: str | None = None) -> None:
        """Finds names by their fields and sentences, so that `hide` replaces them everywhere."""
        if isinstance(value, dict):
            labels = _labels_by_neighbour(value)
            for name, item in value.items():
                self.learn(name)
                inherited = label if name.lower() in ("name", "id") else labels.get(name)
                is_named = name.lower() == "name" and isinstance(item, str) and item.isalpha()
                self.learn(item, label_of_field(name) or inherited or ("NAME" if is_named else None))
        elif isinstance(value, list):
            for item in value:
                self.learn(item, label)
        elif isinstance(value, str):
            self._learn_text(value, label)

    def hide(self, value: Any) -> Any:
        hide_text = cache(self._hide_text)

        def walk(item: Any, field: str | None) -> Any:
            if isinstance(item, dict):
                return {walk(name, None): walk(member, name) for name, member in item.items()}
            if isinstance(item, list):
                return [walk(member, field) for member in item]
            if isinstance(item, str):
                is_number = item.isascii() and item.isdigit() and len(item) < 25
                is_allowed = is_quantity(field or "", int(item)) if is_number else is_word_in_field(field, item)
                return item if is_allowed and not self._recognised(item) else hide_text(item)
            if (
                self._people
                and isinstance(item, int | float)
                and abs(item) >= LARGE_NUMBER
                and not is_quantity(field or "", item)
            ):
                return hide_text(str(item))
            return item

        return walk(value, "")

    def learn_prose(self, value: Any) -> None:
        """Like `learn`, for a request or an instruction, whose unknown words do not become suspects."""
        before = len(self._seen)
        self.learn(value)
        del self._seen[before:]

    def hide_prose(self, value: Any) -> Any:
        """Like `hide`, but a text in another language also keeps the listed words of that language."""
        return map_strings(value, lambda text: self._hide_text(text, foreign=self._people and not is_english(text)))

    def _learn_text(self, text: str, label: str | None) -> None:
        # Never issue a placeholder that already occurs in the text.
        for found in self.key.shape.findall(text):
            self._taken.update(found.replace("\\", "")[:end] for end in range(5, 30))
        if not self._people:
            return
        self._seen.append(text)
        if isinstance(inner := parse_or_text(text) if text.startswith(("{", "[")) else None, dict | list):
            self.learn(inner)
        for heading, start, end in cells(text, label_of_field):
            self.learn(text[start:end].strip().partition("\n")[0], label_of_field(heading))
        if (
            label
            and not MARKER.search(text)
            and any(map(str.isalpha, text))
            and (0, len(text)) not in [found[:2] for found in self._identifiers(text)]
        ):
            self._add_name(text, label)
        for start, end, kind in self._identifiers(text):
            if MARKER.match(name := text[start:end]):
                continue
            self._add_name(name, kind)
            if kind in ("EMAIL", "USER"):
                self._add_name(name.partition("@")[0].rpartition("\\")[2], "USER")
            elif kind == "HOST" and name.count(".") > 1:
                self._add_name(name.partition(".")[0], "HOST")

    def _identifiers(self, text: str) -> list[LabelledSpan]:
        if text not in self._found:
            self._found[text] = list(identifiers(text))
        return self._found[text]

    def _add_name(self, name: str, label: str) -> None:
        parts = _PART.findall(name)
        if parts and (is_name(name) or label == "SYSTEM"):
            start = name.index(parts[0])
            self._names.setdefault(name[start : name.rindex(parts[-1]) + len(parts[-1])].casefold(), label)
            self._first_parts.add(parts[0].casefold())

    def _hide_text(self, text: str, *, foreign: bool = False) -> str:
        pieces, position = [], 0
        for marker in MARKER.finditer(text):
            pieces += [self._hide_between_markers(text[position : marker.start()], foreign=foreign), marker[0]]
            position = marker.end()
        return "".join([*pieces, self._hide_between_markers(text[position:], foreign=foreign)])

    def _hide_between_markers(self, text: str, *, foreign: bool) -> str:
        spans = self._recognised(text)
        if self._people:
            # Blank out recognised spans first, so that `10.0.0.1.443` keeps the placeholder of its address.
            rest = _replaced(text, spans, lambda found, _label: "\0" * len(found))
            spans += self._foreign_suspects(rest) if foreign else unlisted_tokens(rest)
        return _replaced(text, spans, self._placeholder)

    def _foreign_suspects(self, text: str) -> Iterator[LabelledSpan]:
        """A token that is hidden in the evidence is hidden in the request too."""
        while self._seen:
            seen = self._seen.pop()
            self._suspects.update(seen[start:end].casefold() for start, end, _ in unlisted_tokens(seen))
        yield from unlisted_tokens(text, foreign=True)
        yield from (found for found in unlisted_tokens(text) if text[found[0] : found[1]].casefold() in self._suspects)

    def _recognised(self, text: str) -> list[LabelledSpan]:
        spans = [*(self._identifiers(text) if self._people else ()), *self._known_in(text)]
        spans[:0] = [(one.start(), one.end(), label) for label, shape in self._patterns for one in shape.finditer(text)]
        return [*spans, *full_names(text)] if self._people else spans

    def _known_in(self, text: str) -> Iterator[LabelledSpan]:
        # In JSON that is quoted within text, the n of a \n is no part of the next word.
        parts = [found.span() for found in _PART.finditer(text)]
        if "\\" in text:
            parts = sorted({*parts, *(found.span() for found in _PART.finditer(re.sub(r"\\[nrt]", "  ", text)))})
        for index, (start, first_end) in enumerate(parts):
            if text[start:first_end].casefold() in self._first_parts:
                for _, end in parts[index : index + _MOST_PARTS]:
                    if end - start < 256 and (label := self._names.get(text[start:end].casefold())):
                        yield start, end, label

    def _placeholder(self, original: str, label: str) -> str:
        while original not in self._placeholders:
            self._counts[label] += 1
            if (name := f"{label}_{self._counts[label]:03}") not in self._taken:
                self._placeholders[original], self.key.originals[name] = name, original
        return self._placeholders[original]


def _labels_by_neighbour(record: dict[str, Any]) -> dict[str, str]:
    """In `{"name": "target_user", "value": …}`, one field says what the other holds."""
    naming, holding = name_value_keys(tuple(record)) if len(record) <= 50 else ((), ())
    said = (one[:100] for key in naming if holding and isinstance(one := record[key], str))
    label = next(filter(None, map(label_of_field, said)), None)
    return dict.fromkeys(holding, label) if label else {}


def _replaced(text: str, spans: Iterable[LabelledSpan], replace: Callable[[str, str], str]) -> str:
    """Of two spans that start together the longer wins, and then the earlier in `spans`."""
    pieces, position = [], 0
    for start, end, label in sorted(spans, key=lambda span: (span[0], -span[1])):
        if end > max(start, position):
            while end < len(text) and text[end].isdigit():
                end += 1  # a digit left after a placeholder would read as part of its number
            start = max(start, position)
            pieces += [text[position:start], replace(text[start:end], label)]
            position = end
    return "".join([*pieces, text[position:]])
