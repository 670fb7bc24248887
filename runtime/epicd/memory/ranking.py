"""Ranks a scope's memories for a query, by relevance, importance and age."""

import json
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import numpy as np

from epicd.domain import memories
from epicd.domain.calls import Trust
from epicd.domain.errors import ModelError
from epicd.domain.models import Embedder, Vectors
from epicd.knowledge.bm25 import Bm25Index
from epicd.knowledge.index import HybridIndex, IndexEntry, SearchDocument, analyse
from epicd.knowledge.query import clip, distinct_stems, prepare_query
from epicd.knowledge.stemming import stem
from epicd.knowledge.words import identifiers, words
from epicd.memory import deduplication
from epicd.store.memories import MemorySummary

_RELEVANT = 0.35
_BY_WORDS = 0.8  # the relevance when a memory has all the query's words, or the query has all the memory's
_FINALISTS = 24
_ANALYSED_AT_ONCE = 48
_WEIGHT, _FRESHNESS = 0.3, 0.2  # the shares of a score that importance and age decide


@dataclass(frozen=True)
class MemoryHit:
    id: str
    score: float
    is_superseded: bool = False  # whether a newer or more trusted memory has the same subject


@dataclass(frozen=True)
class MemoryRanking:
    hits: list[MemoryHit]  # best first, with saved memories before the memories of runs
    entries: dict[str, str]  # index entries computed during this ranking, by memory id


def rank(
    query: str, summaries: Sequence[MemorySummary], half_life: timedelta, embedder: Embedder | None
) -> MemoryRanking:
    """Blocking. Without an embedder, only shared words count."""
    query, now = clip(query), datetime.now(UTC)
    relevance, entries = _by_words(query, summaries), dict[str, str]()
    with suppress(ModelError):
        if embedder:
            entries = _analyse_new(summaries, relevance, embedder)
            relevance = np.maximum(relevance, _by_meaning(query, summaries, entries, embedder))
    scored = []
    for row in np.flatnonzero(relevance >= _RELEVANT).tolist():
        summary = summaries[row]
        idle = now - datetime.fromisoformat(summary.used_at)
        strength = _WEIGHT * memories.weight(summary.importance, summary.uses)
        strength += _FRESHNESS * memories.freshness(summary.importance, summary.uses, idle, half_life)
        scored.append((float(relevance[row]) * (1 - _WEIGHT - _FRESHNESS + strength), summary))
    scored.sort(key=lambda pair: (pair[0], pair[1].saved_at), reverse=True)
    # A run with the same request resembles the query more than any fact does, and would crowd out saved memories.
    scored.sort(key=lambda pair: pair[1].kind == "run")
    return MemoryRanking(_newest_first(scored, deduplication.values(query)), entries)


def _newest_first(scored: Sequence[tuple[float, MemorySummary]], asked: frozenset[str]) -> list[MemoryHit]:
    """Sort memories of one subject by age, so that an old, much-used address never outranks its correction.

    A memory corrects none that is more trusted. A memory whose value the query names keeps its place.
    """
    hits = [MemoryHit(summary.id, round(score, 3)) for score, summary in scored]
    places: defaultdict[frozenset[str], list[int]] = defaultdict(list)
    for place, (_, summary) in enumerate(scored):
        subject = deduplication.subject(summary.text)
        if summary.kind == "saved" and subject and not asked & deduplication.values(summary.text) - subject:
            places[subject].append(place)
    for rivals in places.values():
        newest_first = sorted(
            (scored[place][1] for place in rivals),
            key=lambda summary: (-Trust(summary.trust).distrust, summary.saved_at),
            reverse=True,
        )
        for place, summary in zip(rivals, newest_first, strict=True):
            hits[place] = replace(hits[place], id=summary.id, is_superseded=place != rivals[0])
    return hits


def _by_words(query: str, summaries: Sequence[MemorySummary]) -> Vectors:
    """Score each memory by the words that it shares with the query, or by whether the query names its subject."""
    held = [_terms(summary.text) for summary in summaries]
    asked = {stem(term) for term in _terms(query)}
    lexicon = Bm25Index(held, [bytes([4]) * len(terms) for terms in held])
    # With few memories, a word that none contains would otherwise outweigh several words that match.
    worth = dict(zip(asked, np.sqrt(lexicon.idf(asked).clip(1)).tolist(), strict=True))
    shares, whole = np.zeros(len(summaries), np.float32), sum(worth.values())
    for row in np.flatnonzero(lexicon.scores(asked)).tolist():
        shared = asked.intersection(map(stem, held[row]))
        plain = [term for term in held[row] if term.isalpha()]
        echoed = sum(map(str.isalpha, shared)) / max(len(plain), 2)
        subject = deduplication.subject(summaries[row].text)
        named = 0.6 * (any(not term.isalnum() for term in shared) or bool(subject and subject <= asked))
        shares[row] = max(sum(worth[term] for term in shared) / whole, echoed, named)
    return shares * np.float32(_BY_WORDS)


@lru_cache(maxsize=4096)
def _terms(text: str) -> tuple[str, ...]:
    """Leaves out the numbers within an address, which would make neighbouring addresses look alike."""
    whole = identifiers(text)
    inside = {word for one in whole for word in words(one) if word.isdecimal()}
    return tuple(distinct_stems([*(word for word in words(text) if word not in inside), *whole]))


def _analyse_new(summaries: Sequence[MemorySummary], relevance: Vectors, embedder: Embedder) -> dict[str, str]:
    """Embed some new memories, the likeliest first. Saving embeds nothing, because it commits with a run's end."""
    rows = [row for row, summary in enumerate(summaries) if summary.entry is None]
    rows = sorted(rows, key=lambda row: (relevance[row], summaries[row].saved_at), reverse=True)[:_ANALYSED_AT_ONCE]
    entries = analyse((SearchDocument("", summaries[row].text) for row in rows), embedder)
    return {summaries[row].id: _pack(entry) for row, entry in zip(rows, entries, strict=True)}


def _by_meaning(query: str, summaries: Sequence[MemorySummary], entries: dict[str, str], embedder: Embedder) -> Vectors:
    known = {
        row: packed for row, summary in enumerate(summaries) if (packed := summary.entry or entries.get(summary.id))
    }
    index, read = HybridIndex([*map(_unpack, known.values())], embedder), prepare_query(query, embedder)
    finalists = index.finalists(read, _FINALISTS)
    scores = np.zeros(len(summaries), np.float32)
    scores[np.array(list(known))[finalists]] = index.scores(read, finalists)
    return scores.clip(0, 1)


def _pack(entry: IndexEntry) -> str:
    return json.dumps([entry.words, list(entry.frequencies), b64encode(entry.vector).decode()])


def _unpack(packed: str) -> IndexEntry:
    spellings, frequencies, vector = json.loads(packed)
    return IndexEntry(tuple(spellings), bytes(frequencies), 0, b64decode(vector))
