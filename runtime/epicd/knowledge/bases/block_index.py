"""The in-memory part of a base's index, split into blocks of chunk ids so that a change rebuilds only one block."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from epicd.domain.models import Vectors
from epicd.knowledge.bases.terms import COUNT_DTYPE, Keys, QueryTerms
from epicd.knowledge.bm25 import idf, saturate
from epicd.knowledge.dense import QuantizedVectors

Ids = NDArray[np.int64]
Rows = Sequence[tuple[int, bytes]]  # (chunk id, packed terms or vector), sorted by id


class Postings:
    """An immutable inverted index over one block of chunks, at three bytes a posting."""

    def __init__(self, rows: Rows) -> None:
        self.ids = np.array([id_ for id_, _ in rows], np.int64)
        terms = np.frombuffer(b"".join(data for _, data in rows), COUNT_DTYPE)
        sizes = [len(data) // COUNT_DTYPE.itemsize for _, data in rows]
        places = np.repeat(np.arange(len(rows), dtype=np.uint16), sizes)
        self.lengths = np.bincount(places, terms["count"], len(rows)).astype(np.float32)
        order = terms["key"].argsort(kind="stable")
        self.places, self.counts = places[order], terms["count"][order]
        self._keys, starts = np.unique(terms["key"][order], return_index=True)
        self._starts = np.append(starts, len(terms)).astype(np.int32)

    def spans(self, keys: Keys) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        return self._starts[self._keys.searchsorted(keys)], self._starts[self._keys.searchsorted(keys, "right")]


@dataclass(frozen=True)
class TermMatches:
    ids: Ids  # every chunk id, sorted
    bm25: Vectors
    exact: Vectors  # from 0 to 1: how fully the chunk names the identifiers that were asked for
    weights: Vectors  # the weight of each query term


def match_terms(blocks: Sequence[Postings], query: QueryTerms) -> TermMatches:
    """Score every chunk by BM25 and by exact identifiers. `blocks` must not be empty."""
    spans = [block.spans(query.keys) for block in blocks]
    holders = np.sum([ends - starts for starts, ends in spans], axis=0)
    total = sum(len(block.ids) for block in blocks)
    mean_length = max(1, sum(block.lengths.sum() for block in blocks) / total)
    weights = idf(holders.clip(1), total) * np.where(holders, query.worth, query.worth_unknown)
    naming = weights * query.exact
    naming /= max(naming.sum(), 1e-6)
    bm25, exact = np.zeros((2, total), np.float32)
    offset = 0
    for block, (starts, ends) in zip(blocks, spans, strict=True):
        for term in np.flatnonzero(ends > starts):
            places = block.places[starts[term] : ends[term]].astype(np.intp)
            counts = block.counts[starts[term] : ends[term]].astype(np.float32)
            bm25[places + offset] += weights[term] * saturate(counts, block.lengths[places] / mean_length)
            if naming[term]:  # A chunk about the identifier repeats it, or has it in a heading.
                exact[places + offset] += naming[term] * np.where(counts > 1, 1, 0.7)
        offset += len(block.ids)
    return TermMatches(np.concatenate([block.ids for block in blocks]), bm25, exact, weights)


def top_ids(ids: Ids, scores: Vectors, count: int) -> list[int]:
    """The ids with the highest scores above zero, unsorted."""
    places = np.flatnonzero(scores > 0)
    if len(places) > count:
        places = places[np.argpartition(-scores[places], count)[:count]]
    return list(ids[places].tolist())


class VectorIndex(Protocol):
    """Nearest-neighbour search over one model's vectors. The methods block."""

    def put(self, ids: range, rows: Rows) -> None:
        """Replace all the vectors in that range of ids."""

    def nearest(self, vector: Vectors, count: int) -> Iterable[int]: ...

    def close(self) -> None: ...


class InMemoryVectorIndex:
    def __init__(self) -> None:
        self._blocks: dict[range, tuple[Ids, QuantizedVectors]] = {}

    def put(self, ids: range, rows: Rows) -> None:
        if rows:
            ids_held, vectors = zip(*rows, strict=True)
            self._blocks[ids] = np.array(ids_held, np.int64), QuantizedVectors(vectors)
        else:
            self._blocks.pop(ids, None)

    def nearest(self, vector: Vectors, count: int) -> list[int]:
        if not (blocks := list(self._blocks.values())):
            return []
        cosines = np.concatenate([directions.cosines(vector) for _, directions in blocks])
        return top_ids(np.concatenate([ids for ids, _ in blocks]), cosines, count)

    def close(self) -> None:
        self._blocks = {}
