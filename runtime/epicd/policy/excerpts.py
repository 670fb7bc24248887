"""Cuts a part out of a text so that its personal fields can still be recognised."""

import re
from bisect import bisect_left, bisect_right
from functools import cached_property

from epicd.domain.tabular import Span, TextTable, tables
from epicd.policy.detectors import Detector
from epicd.policy.redaction import merge_spans, replace_spans


class Excerpts:
    def __init__(self, text: str, personal: Detector) -> None:
        self._text = text
        self._personal = personal

    def cut(self, start: int, end: int) -> str:
        """Adds the table's headings if the part has personal cells. Hides any value that no heading can name."""
        part = self._text[start:end]
        first = bisect_right(self._spans, start, key=lambda span: span[1])
        last = bisect_left(self._spans, end, key=lambda span: span[0])
        inside = [(max(left, start) - start, min(right, end) - start) for left, right in self._spans[first:last]]
        if not inside:
            return part
        begins_line = self._text[start - 1 : start] in ("", "\n")
        for headings in ("", self._headings_at(start) * begins_line):
            found = {(left - len(headings), right - len(headings)) for left, right in self._spans_in(headings + part)}
            if found.issuperset(inside):
                return headings + part
        return replace_spans(part, inside, lambda hidden: "\n".join("[personal]" for _ in hidden.split("\n")))

    def blanked(self) -> str:
        """The text with `*` for each character of a personal value, so that every offset stays."""
        return replace_spans(self._text, self._spans, lambda hidden: re.sub(r"[^\n]", "*", hidden))

    def _spans_in(self, text: str) -> list[Span]:
        return merge_spans(self._personal.spans(text))

    @cached_property
    def _spans(self) -> list[Span]:
        return self._spans_in(self._text)

    @cached_property
    def _tables(self) -> list[TextTable]:
        return list(tables(self._text))

    def _headings_at(self, position: int) -> str:
        index = bisect_right(self._tables, position, key=lambda table: table.start) - 1
        if index < 0 or position >= (table := self._tables[index]).end:
            return ""
        return self._text[table.start : min(table.body, position)]
