"""Divides a compound word, such as a URL, `org/repo@tag` or `schema.table`, among a tool's slots."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from typing import Any
from urllib.parse import unquote

from epicd.planner.text.lexicon import is_prose
from epicd.planner.text.parsed_text import MAX_MENTIONS, ParsedText
from epicd.planner.text.words import Word, kind_of, parts_of, stems
from epicd.planner.values.filling import MARKED, Filling
from epicd.planner.values.hints import MOMENTS
from epicd.planner.values.slots import Slot

_IDS = stems("id iid uid key number name")
_LINES = re.compile(r"(?<=[a-z])(?::|#L)(\d+)(?:-L?(\d+))?$")  # as in `app.py:40-55`
_FILE_AT_A_REF = re.compile(r"/(?:blob|tree|raw|src(?:/branch)?)/([^/]+)/([^?#]+)")  # in a code host's URL
_LEVELS = ("catalog", "database", "schema")  # of a dotted name
_REFS = stems("ref branch revision")


@dataclass
class Compound:
    word: str = ""
    values: dict[Slot, Any] = field(default_factory=dict)

    def overlaps(self, slot: Slot, value: Any) -> bool:
        """Whether the value is the whole word, or takes what belongs to another slot."""
        own = [one for other, one in self.values.items() if other.path == slot.path]
        if value in own or str(value) not in self.word or is_prose(slot.label):
            return False
        others = {str(one) for one in self.values.values() if one not in own}
        return value == self.word or not others.isdisjoint(parts_of(str(value)))


def divide(parsed: ParsedText, filling: Filling, used: Collection[Any] = ()) -> Compound:
    """The first word that the slots share and that has a value not yet used. It has no values if there is none."""
    compounds = ((at, word) for at, word in enumerate(parsed.words[: 4 * MAX_MENTIONS]) if len(parts_of(word.text)) > 1)
    found = (_Divider(filling, *one).divide() for one in compounds if one[0] not in parsed.quoted)
    return next((one for one in found if any(value not in used for value in one.values.values())), Compound())


class _Divider:
    def __init__(self, filling: Filling, place: int, word: Word) -> None:
        # Another word of the same form, as in `acme/ink and acme/toner`, is for another call.
        apart = {slot: pair for slot, pair in filling.offers.items() if place not in pair[0].places}
        others = ((slot, *pair) for slot, pair in apart.items() if slot.is_a_file or "/" not in str(pair[0].value))
        firm = ("quote",) if word.kind == "url" else ("quote", "identifier")
        filled = {slot for slot, offer, strength in others if strength >= MARKED or offer.form in firm}
        slots = (one for one in filling.slots if one.kind in ("text", "number") and not one.expects & MOMENTS)
        self._open = [one for one in slots if not (is_prose(one.label) or one.takes_a_query or one in filled)]
        self._word, self._found = word, Compound(word.text)

    def divide(self) -> Compound:
        is_a_url = self._word.kind == "url"
        if is_a_url and any(one.needed and "url" in one.expects and not one.is_in_urls for one in self._open):
            return Compound()
        text = self._take_file(self._word.text)
        parts = self._take_labelled([unquote(one) for one in parts_of(text)] if text else [])
        # A URL's first parts are names only if the tool's first name can hold others, as an owner does.
        if (names := self._names()) and (not is_a_url or names[0].is_a_scope or names[0].is_an_id_or_path):
            parts = self._take_names(names[: 2 if is_a_url else None], parts)
        if is_a_url:
            self._take_ids([one for one in parts if one in unquote(re.split("[?#](?!/)", text)[0]).split("/")])
        return self._found

    def _take_file(self, text: str) -> str:
        """Take a file's path, with its lines or its ref. Returns the text that is left."""
        if not (path := next((one for one in self._open if one.is_a_file), None)):
            return text
        if lines := _LINES.search(text):
            for role, line in zip((1, -1), lines.groups(), strict=True):
                self._take(next((one for one in self._open if one.kind == "number" and one.role == role), None), line)
            text = text[: lines.start()]
        if self._word.kind == "url" and (found := _FILE_AT_A_REF.search(text)):
            self._take(next((one for one in self._open if one.name_stems & _REFS and one is not path), None), found[1])
            self._take(path, unquote(found[2]))
            return text[: found.start()]
        if self._word.kind == "url" or kind_of(text) != "path":
            return text
        self._take(path if lines else None, text)
        return ""

    def _take_labelled(self, parts: list[str]) -> list[str]:
        """Take each part that follows its slot's name, as in `/job/412`. A part that is taken becomes empty."""
        left = list(parts)
        for at, (label, part) in enumerate(pairwise(parts)):
            named = (one for one in self._open if frozenset() < one.name_stems - _IDS <= stems(label[:100]))
            if not (left[at] and (slot := next(named, None))):
                continue
            scope = next((one for one in self._open if one.is_a_scope and one is not slot), None)
            if scope and slot.label.endswith("name") and len(parts) == at + 3:  # `/printers/oslo/plotter`
                self._take(scope, part)
                part, left[at + 2] = parts[at + 2], ""
            if self._take(slot, part):
                left[at] = left[at + 1] = ""
        return left

    def _names(self) -> list[Slot]:
        texts = (one for one in self._open if one.kind == "text" and not (one.is_an_id or one.names_a_kind))
        may_lead = "/" in self._word.text
        names = [one for one in texts if one.needed or (may_lead and (one.is_a_scope or one.is_an_id_or_path))]
        levels = [one for name in _LEVELS for one in self._open if one.label.removesuffix(" name") == name]
        rest = [one for one in names if one not in levels]
        if levels and not may_lead and len(levels) + len(rest) >= (count := len(parts_of(self._word.text))) > len(rest):
            return [*levels[len(rest) - count :], *rest]  # `schema.table` leaves out the database.
        return sorted(names, key=lambda one: not (one.is_a_scope or one.is_an_id_or_path))

    def _take_names(self, names: list[Slot], parts: list[str]) -> list[str]:
        """Give the first parts to the names in order. Returns the parts that are left."""
        leading = list(takewhile(lambda one: one not in ("", "-"), parts))
        if names[0].is_an_id_or_path and "/" in self._word.text:
            path = list(takewhile(lambda one: not one.isdecimal(), leading))
            return parts[len(path) :] if self._take(names[0], "/".join(path)) else parts
        if len(names) < 2 or len(leading) < 2:
            return parts
        return parts[sum(self._take(slot, part) for slot, part in zip(names, leading, strict=False)) :]

    def _take_ids(self, parts: list[str]) -> None:
        """A number's slot takes the last number, and any other id the first part with a digit."""
        numbered = [one for one in parts if re.search(r"\d", one) and not re.fullmatch(r"v\d", one)]
        for slot in [one for one in self._open if one.needed and (one.kind == "number" or one.is_in_urls)]:
            fitting = (one for one in numbered[:: -1 if slot.kind == "number" else 1] if self._take(slot, one))
            if part := next(fitting, None):
                numbered.remove(part)

    def _take(self, slot: Slot | None, part: str | None) -> bool:
        if not (slot and part and slot.accepts(value := slot.converted(part))):
            return False
        self._found.values[slot] = value
        self._open.remove(slot)
        return True
