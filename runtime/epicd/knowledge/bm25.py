"""BM25 over arrays, compact enough for tens of thousands of entries."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from epicd.domain.models import Vectors
from epicd.knowledge.stemming import stem

_SATURATION = 1.2
_LENGTH_PULL = 0.75


def idf(counts: NDArray[np.integer], total: int) -> Vectors:
    """Inverse document frequency, for terms that occur in `counts` of `total` entries."""
    return np.log1p((total - counts + 0.5) / (counts + 0.5)).astype(np.float32)


def saturate(frequency: Vectors, relative_length: Vectors) -> Vectors:
    """BM25's term frequency factor, from 0 to 1. Repeats count for less, and so do terms in a long entry."""
    half = _SATURATION * (1 - _LENGTH_PULL + _LENGTH_PULL * relative_length)
    return np.asarray(frequency / (frequency + half), np.float32)


class Bm25Index:
    """An inverted index of stems. An entry gives one word for each stem, and its frequency in quarters."""

    def __init__(self, entries: Sequence[Sequence[str]], frequencies: Sequence[bytes]) -> None:
        self._total = len(entries)
        self._ids: dict[str, int] = {}
        spellings = dict.fromkeys(chain.from_iterable(entries))
        numbers = {word: self._ids.setdefault(stem(word), len(self._ids)) for word in spellings}
        ids = np.fromiter(map(numbers.__getitem__, chain.from_iterable(entries)), np.int32)
        rows = np.repeat(np.arange(self._total, dtype=np.int32), np.fromiter(map(len, entries), np.intp))
        frequency = np.frombuffer(b"".join(frequencies), np.uint8).astype(np.float32) / np.float32(4)
        lengths = np.bincount(rows, frequency, self._total).astype(np.float32)
        weights = saturate(frequency, lengths[rows] * (self._total / max(lengths.sum(), 1)))
        order = ids.argsort(kind="stable")
        self._rows, self._weights = rows[order], weights[order].astype(np.float16)
        # The extra last slot is empty, and stands for every unknown term.
        self._counts = np.bincount(ids, minlength=len(self._ids) + 1)
        self._starts = self._counts.cumsum() - self._counts
        self._rarity = idf(self._counts, self._total)

    def __contains__(self, term: str) -> bool:
        return term in self._ids

    def idf(self, terms: Iterable[str]) -> Vectors:
        return self._rarity[[self._ids.get(term, -1) for term in terms]]

    def scores(self, terms: Iterable[str]) -> Vectors:
        scores = np.zeros(self._total, np.float32)
        for number in (self._ids[term] for term in terms if term in self._ids):
            span = slice(self._starts[number], self._starts[number] + self._counts[number])
            scores[self._rows[span]] += self._rarity[number] * self._weights[span]
        return scores
