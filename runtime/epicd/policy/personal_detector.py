"""Finds personal fields in text, by their names and shapes."""

import re
from collections.abc import Iterable
from functools import lru_cache

import re2

from epicd.domain.names import words
from epicd.domain.tabular import Span
from epicd.policy.detectors import SEPARATOR, Detector

_PHRASE = re.compile(r'[^\n;&"\\\]}=]*[^\s;&"\\\]}=,]')


def personal_detector(more_fields: Iterable[str]) -> Detector:
    more = ["[_ -]?".join(map(re2.escape, words(name))) for name in more_fields if words(name)]
    keys = [
        r"ssn|social[_ -]?security(?:[_ -]?(?:number|no))?|(?:national|tax)[_ -]?id|passport(?:[_ -]?(?:number|no))?",
        r"(?:phone|mobile)(?:[_ -]?(?:number|no))?|address|street|dob|date[_ -]?of[_ -]?birth|birth[_ -]?(?:date|day)",
        r"(?:credit[_ -]?card|card[_ -]?number)|iban|salary",
    ]
    shapes = [
        r"\b(\d{3}-\d{2}-\d{4})\b",
        r"(?:^|[\s\x22(:=])(\+\d{1,3}[ .-]?\(?\d{2,4}\)?[ .-]\d{3,4}[ .-]?\d{3,4})\b",
        r"\b([3-6]\d{3}(?: \d{4}){3}|[3-6]\d{3}(?:-\d{4}){3})(?:[^\w-]|$)",
    ]
    # A table names the fields of a personal object as `owner.name`.
    fields = f"(?:{'|'.join([*keys, *more])})s?(?:\\.[\\w.-]{{1,80}})?"
    return _Personal(shapes, "|".join([*keys, *more]), f"{fields}s?(?:[_-]?(?:value|string))?")


class _Personal(Detector):
    def __init__(self, shapes: list[str], hint: str, names: str) -> None:
        super().__init__("personal", dict.fromkeys(shapes, bool), hint, f"((?i:{names})){SEPARATOR}")
        # Cached because field names repeat, and each RE2 call has a high fixed cost.
        self._is_name = lru_cache(maxsize=2048)(re2.compile(f"(?i:{names})$").search)

    def key(self, name: str) -> bool:
        return bool(self._is_name(name[-200:]))

    def _counts(self, name: str, value: str, parent: str) -> bool:
        return self.key(name) and _personal_counts(name, value)

    def _bare(self, text: str, name: Span, start: int) -> Span:
        found = _PHRASE.match(text, start)
        return found.span() if found else (start, start)


def _personal_counts(name: str, value: str) -> bool:
    """Most addresses here are network addresses. A postal address is an object, or has several words."""
    if "address" not in name.lower().rpartition(".")[2]:
        return True
    first = value.lstrip("[\"' ").partition(" ")
    return value.startswith("{") or (bool(first[2]) and not any(mark in first[0] for mark in ".:@"))
