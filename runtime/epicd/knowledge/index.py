"""Hybrid search in two stages: BM25 and one vector an entry pick the finalists, which are compared word by word.

Products use `np.vecdot`, not `@`: a matrix product wakes the BLAS thread pool, which then spins.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from epicd.domain.models import CacheableText, Embedder, Vectors
from epicd.knowledge.bm25 import Bm25Index
from epicd.knowledge.dense import QuantizedVectors, quantize
from epicd.knowledge.query import SearchQuery, distinct_stems, embed_or_zero
from epicd.knowledge.stemming import stem
from epicd.knowledge.words import embeddable, identifiers, is_english, split_name, words

MAX_FIELD = 4000  # characters of a title, a summary or a body
MAX_TERMS = 200  # distinct words of an entry
_BATCH = 64
_SAME_STEM = 0.9
_DENSE_SHARE = 0.75

# Fitted on the tuning part of the benchmark (docs/design/search.md), and scaled so that a score reads like a cosine.
_WEIGHTS = {
    "whole": 0.19,  # the request against the entry
    "gist": 0.13,  # the request without its values against the entry
    "query_covered": 0.39,  # each word of the request against the entry's nearest word
    "entry_covered": 0.08,  # each word of the entry against the request's nearest word
    "title_covered": 0.04,
    "query_word": 0.07,  # the request's best word against the entry
    "entry_word": 0.09,  # the entry's best word against the request
    "bm25": 0.013,  # the only signal that is not from 0 to 1
}


@dataclass(frozen=True)
class SearchDocument:
    title: str
    summary: str
    body: str = ""
    keywords: str = ""  # matched as words, and kept out of the vector
    lasting: bool = False  # whether its vectors may be cached on disk


@dataclass(frozen=True, slots=True, weakref_slot=True)
class IndexEntry:
    """An analysed document. It depends on no other document, so indexes can share it."""

    words: tuple[str, ...]  # one for each stem, the title's first
    frequencies: bytes
    title_end: int
    vector: bytes  # quantized to one signed byte a dimension


def analyse(documents: Iterator[SearchDocument], embedder: Embedder) -> list[IndexEntry]:
    entries: list[IndexEntry] = []
    ready: set[str] = set()
    while batch := list(islice(documents, _BATCH)):
        # The summary is also embedded alone, because a long body would outweigh it.
        vectors = embed_or_zero([text for document in batch for text in _texts(document)], embedder)
        added = [_entry(*pair) for pair in zip(batch, vectors[0::2] + vectors[1::2], strict=True)]
        lasting = {word for at, entry in enumerate(added) if batch[at].lasting for word in entry.words} - ready
        embedder.embed([CacheableText(word) for word in lasting if is_english(word)])  # warms the cache for searches
        ready |= lasting
        entries += added
    return entries


def _texts(document: SearchDocument) -> list[str]:
    title, summary, body = (text[:MAX_FIELD] for text in (document.title, document.summary, document.body))
    whole = embeddable(f"{split_name(title)}: {summary} {body}").strip(": ")
    return [CacheableText(text) if document.lasting else text for text in (whole, embeddable(summary))]


def _entry(document: SearchDocument, vector: Vectors) -> IndexEntry:
    fields = [text[:MAX_FIELD] for text in (document.title, document.summary, document.body, document.keywords)]
    title, summary, body, keywords = map(words, fields)
    first: dict[str, str] = {}
    quarters: dict[str, int] = {}
    for found, weight in ((title, 8), (summary, 4), (keywords + identifiers(" ".join(fields)), 4), (body, 2)):
        for word in found:
            if (term := stem(word)) in first or len(first) < MAX_TERMS:
                first.setdefault(term, word)
                quarters[term] = min(255, quarters.get(term, 0) + weight)
    spellings = tuple(map(sys.intern, first.values()))
    title_end = min(len(first), len(distinct_stems(title)))
    return IndexEntry(spellings, bytes(quarters.values()), title_end, quantize(vector))


class HybridIndex:
    """An immutable, thread-safe index of at least one entry."""

    def __init__(self, entries: Sequence[IndexEntry], embedder: Embedder) -> None:
        self._entries = entries
        self._embedder = embedder
        self._lexicon = Bm25Index([entry.words for entry in entries], [entry.frequencies for entry in entries])
        self._vectors = QuantizedVectors([entry.vector for entry in entries])

    def finalists(self, query: SearchQuery, count: int) -> list[int]:
        """The rows of the entries that are worth scoring, sorted."""
        if len(self._entries) <= count:
            return list(range(len(self._entries)))
        dense = self._vectors.cosines(query.whole + query.gist)
        lexical = self._lexicon.scores(map(stem, query.words))
        # Fuse by z-score: fusion by rank would give BM25 weight even where it found nothing useful.
        fused = _DENSE_SHARE * _z_scores(dense) + (1 - _DENSE_SHARE) * _z_scores(lexical)
        return sorted(np.argpartition(-fused, count)[:count].tolist())

    def scores(self, query: SearchQuery, rows: Sequence[int]) -> Vectors:
        """About 0.1 for an unrelated entry, and near 1 for the query's own text."""
        signals = self._signals(query, rows)
        return np.asarray(sum(weight * signals[name] for name, weight in _WEIGHTS.items()), np.float32)

    def _signals(self, query: SearchQuery, rows: Sequence[int]) -> dict[str, Vectors]:
        vectors = self._vectors.units(rows)
        return self._word_signals(query, [self._entries[row] for row in rows], vectors) | {
            "whole": np.vecdot(vectors, query.whole),
            "gist": np.vecdot(vectors, query.gist),
            "query_word": np.vecdot(query.word_vectors[:, None], vectors).max(axis=0, initial=0),
            "bm25": self._lexicon.scores(map(stem, query.words))[rows] / (len(query.words) + 1) ** 0.5,
        }

    def _word_signals(self, query: SearchQuery, entries: Sequence[IndexEntry], vectors: Vectors) -> dict[str, Vectors]:
        columns = {word: at for at, word in enumerate(dict.fromkeys(w for entry in entries for w in entry.words))}
        english = [word if is_english(word) else "" for word in columns]
        word_vectors = embed_or_zero(english, self._embedder)
        asked, stems = [stem(word) for word in query.words], [stem(word) for word in columns]
        same = np.equal.outer(np.fromiter(map(hash, asked), np.int64), np.fromiter(map(hash, stems), np.int64))
        likeness = np.maximum(np.vecdot(query.word_vectors[:, None], word_vectors), same * np.float32(_SAME_STEM))
        # A request tends to say what it wants first, and to give the details afterwards.
        worths = [self._worth(word) * (1 + 8 / (4 + at)) for at, word in enumerate(query.words)]
        asked_weights = self._lexicon.idf(asked) * np.array(worths, np.float32)
        weights, echoed = self._lexicon.idf(stems), likeness.max(axis=0, initial=0)
        topical = np.vecdot(word_vectors, query.whole)
        floors = np.array([0.02 if word else 0.2 for word in english], np.float32)
        found = []
        for entry, vector in zip(entries, vectors, strict=True):
            own = np.array([columns[word] for word in entry.words], np.intp)
            title = own[: entry.title_end]
            central = np.maximum(np.vecdot(word_vectors[own], vector), floors[own]) ** 2  # to the entry's topic
            query_covered = _mean(likeness[:, own].max(axis=1, initial=0), asked_weights)
            entry_covered = _mean(echoed[own], weights[own] * central)
            title_covered = _mean(echoed[title], weights[title])
            found.append((query_covered, entry_covered, title_covered, topical[own].max(initial=0)))
        names = ("query_covered", "entry_covered", "title_covered", "entry_word")
        return dict(zip(names, np.array(found, np.float32).T, strict=True))

    def _worth(self, word: str) -> float:
        """Discount a word that can only match exactly and matches nothing: such words are mostly values."""
        if is_english(word):
            return 1
        if word.isdecimal():
            return 0.3 * (word in self._lexicon)
        return 1 if stem(word) in self._lexicon else 0 if word.isascii() else 0.2


def _z_scores(scores: Vectors) -> Vectors:
    return np.asarray((scores - scores.mean()) / (scores.std() + 1e-6), np.float32)


def _mean(values: Vectors, weights: Vectors) -> float:
    return float(np.dot(values, weights) / (weights.sum() + 1e-6))
