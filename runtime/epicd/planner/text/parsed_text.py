"""A request split into words once, with its identifiers, numbers, dates and quotations."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Container
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from epicd.domain.names import wordset
from epicd.knowledge.stemming import light_stem
from epicd.planner.text.dates import Moment, moments
from epicd.planner.text.lexicon import NEGATIONS
from epicd.planner.text.literal_queries import find_literal_query
from epicd.planner.text.quantities import Quantity, quantities
from epicd.planner.text.words import IDENTIFIERS, Word, split, stems

MAX_REQUEST = 32_000  # characters
MAX_MENTIONS = 100  # of each kind
_QUOTE = re.compile(
    r"""(?<![A-Za-z0-9])(?:"([^"]{1,4000}+)"|'((?:[^']|(?<=\w)'(?=\w)){1,4000}+)'|`([^`]{1,4000}+)`)(?![A-Za-z0-9])"""
    r"|“([^“”]{1,4000}+)”|‘([^‘’]{1,4000}+)’|「([^「」]{1,4000}+)」|《([^《》]{1,4000}+)》"
)
_SENTENCE_ENDS = wordset(". ? ! ;") | {"\n"}
_NOTHING = Word("", 0, 0, "", "mark")


@dataclass(frozen=True)
class Phrase:
    text: str
    first: int
    last: int


class ParsedText:
    def __init__(self, text: str, now: datetime) -> None:
        self.text = text
        self.now = now
        self.words = split(text)
        self.lows = [word.low for word in self.words]
        self.stems = [light_stem(low) for low in self.lows]
        self._starts = [word.start for word in self.words]

    def word(self, index: int) -> Word:
        return self.words[index] if 0 <= index < len(self.words) else _NOTHING

    def low(self, index: int) -> str:
        """The lower-case word at the index, or an empty string outside the text."""
        return self.word(index).low

    def find(self, lows: Container[str]) -> set[int]:
        return {index for index, low in enumerate(self.lows) if low in lows}

    def between(self, first: int, last: int) -> str:
        return self.text[self.words[first].start : self.words[last].end]

    def starts_sentence(self, index: int) -> bool:
        return index == 0 or self.lows[index - 1] in _SENTENCE_ENDS

    def is_negated(self, index: int) -> bool:
        """Whether a negation stands shortly before this word in its clause."""
        for low in reversed(self.lows[max(index - 4, 0) : index]):
            if low in NEGATIONS or low in ("disable", "skip", "exclude", "off"):
                return True
            if low in _SENTENCE_ENDS or low in (",", "and", "but", "with"):
                break
        return False

    @cached_property
    def all_stems(self) -> frozenset[str]:
        return stems(self.text) | stems(" ".join(self.lows))

    @cached_property
    def identifiers(self) -> list[int]:
        return [index for index, word in enumerate(self.words) if word.kind in IDENTIFIERS][:MAX_MENTIONS]

    @cached_property
    def quantities(self) -> list[Quantity]:
        return quantities(self.words)[:MAX_MENTIONS]

    @cached_property
    def moments(self) -> list[Moment]:
        return moments(self.words, self.quantities, self.now)[:MAX_MENTIONS]

    @cached_property
    def dated(self) -> frozenset[int]:
        """The words that are part of a date or a time of day."""
        stated = (one for one in self.moments if not one.seconds and not (one.day and one.clock))
        return frozenset(index for moment in stated for index in range(moment.first, moment.last + 1))

    @cached_property
    def quotes(self) -> list[Phrase]:
        found = (self._phrase(*match.span(match.lastindex or 0)) for match in _QUOTE.finditer(self.text))
        # Quotation marks around the whole request mark no value.
        return [one for one in found if one and one.last - one.first + 3 < len(self.words)][:MAX_MENTIONS]

    @cached_property
    def quoted(self) -> frozenset[int]:
        return frozenset(index for quote in self.quotes for index in range(quote.first, quote.last + 1))

    @cached_property
    def query(self) -> Phrase | None:
        return self._phrase(*find_literal_query(self.text) or (0, 0))

    def _phrase(self, start: int, end: int) -> Phrase | None:
        first, last = bisect_left(self._starts, start), bisect_right(self._starts, end - 1) - 1
        return Phrase(self.text[start:end], first, last) if first <= last else None
