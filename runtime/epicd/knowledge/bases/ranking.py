"""Scores the finalists of a search by three signals, and fuses them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from epicd.domain.models import Vectors
from epicd.domain.passages import Passage, Ranking
from epicd.knowledge.bases.block_index import TermMatches
from epicd.knowledge.bases.terms import SENSE_BITS, SENSE_DTYPE, QueryTerms
from epicd.knowledge.dense import QuantizedVectors
from epicd.knowledge.words import embeddable_share
from epicd.store.passages import StoredChunk

# Chosen on the tuning questions of the benchmark (docs/design/knowledge-search.md).
WEIGHTS = {"dense": 0.5, "sparse": 0.3, "bm25": 0.2}
_ALONE = 0.8  # the weight of one strong signal: a relevant chunk may share no word with the query
_EXACT = 0.6  # how far a chunk moves towards a score of 1 for naming the identifiers that were asked for
_RRF = 60
_FULL_BM25 = 0.6  # the share of BM25's upper limit that a chunk gets with each word once or twice


@dataclass(frozen=True)
class PassageQuery:
    text: str
    terms: QueryTerms
    vector: Vectors | None  # of unit length
    senses: bytes
    legible: float  # the share of the text that the model behind `vector` could read
    min_score: float
    remote: bool = False  # whether `vector` is from a remote model


@dataclass(frozen=True)
class ChunkHit:
    row: StoredChunk
    passage: Passage
    title: str = ""  # from its page's front matter, if that matched


def rank_chunks(
    base: str, question: PassageQuery, found: TermMatches, rows: Sequence[StoredChunk], ranking: Ranking
) -> list[ChunkHit]:
    if not rows:
        return []
    places = found.ids.searchsorted([row.id for row in rows])
    signals = {
        "dense": _dense(question, rows),
        "sparse": _sparse(question, found.weights, rows),
        "bm25": found.bm25[places] / max(found.weights.sum(), 1e-6),
    }
    # A signal has no weight for a chunk that its model has not encoded, or for query text that the model cannot read.
    shares = {
        "dense": question.legible * np.array([question.vector is not None and bool(row.vector) for row in rows]),
        "sparse": question.legible * np.array([bool(question.senses and row.senses) for row in rows]),
        "bm25": np.ones(len(rows)),
    }
    scaled = signals | {"bm25": signals["bm25"] / _FULL_BM25}
    total = sum(WEIGHTS[name] * shares[name] for name in WEIGHTS)
    # The same holds for chunk text that the local model cannot read. BM25 does not take over that weight, or one shared
    # word would count for more in a Chinese chunk than in an English one.
    legible = np.array([embeddable_share(row.text) for row in rows])
    shares |= {
        name: np.minimum(shares[name], legible) for name in (["sparse"] if question.remote else ["dense", "sparse"])
    }
    mean = np.clip(sum(WEIGHTS[name] * shares[name] * scaled[name] for name in WEIGHTS) / total, 0, 1)
    lift = _EXACT * found.exact[places]
    relevance = mean + (1 - mean) * lift
    # The less of a chunk the model can read, the more easily its words alone make it relevant.
    alone = np.maximum(shares["dense"] * signals["dense"], (1 - legible) * scaled["bm25"].clip(max=1))
    relevant = np.maximum(relevance, _ALONE * alone) >= question.min_score
    # The record of srv-0418 would otherwise pass for an answer about srv-0999.
    relevant &= (lift > 0) | np.array([not question.terms.is_of_a_series(row.section) for row in rows])
    if ranking == "rrf":
        fused = sum(shares[name] * _reciprocal_ranks(signals[name]) for name in signals) / sum(shares.values())
        fused = fused * (1 - lift.max()) + lift
        scores = fused * relevance.max()  # By rank alone, the best of several poor hits would score 1.
    else:
        scores = relevance if ranking == "weighted" else signals[ranking]
    return [
        ChunkHit(
            rows[at],
            Passage(
                base=base,
                source=rows[at].source,
                section=rows[at].section,
                text=rows[at].text,
                modified=rows[at].modified,
                score=round(float(scores[at]), 4),
                relevant=bool(relevant[at]),
                signals={name: round(float(values[at]), 4) for name, values in signals.items() if shares[name][at]},
            ),
        )
        for at in np.argsort(-scores, kind="stable")
        if scores[at] > 0
    ]


def _dense(question: PassageQuery, rows: Sequence[StoredChunk]) -> Vectors:
    if question.vector is None:
        return np.zeros(len(rows), np.float32)
    nowhere = bytes(len(question.vector))
    return QuantizedVectors([row.vector or nowhere for row in rows]).cosines(question.vector).clip(0, 1)


def _sparse(question: PassageQuery, weights: Vectors, rows: Sequence[StoredChunk]) -> Vectors:
    """Sum the words that the query and a chunk share, weighted by IDF and by the similarity of their contexts."""
    asked = np.frombuffer(question.senses, SENSE_DTYPE)
    held = np.frombuffer(b"".join(row.senses for row in rows), SENSE_DTYPE)
    owners = np.repeat(np.arange(len(rows)), [len(row.senses) // SENSE_DTYPE.itemsize for row in rows])
    worth = (np.equal.outer(asked["key"], question.terms.keys) * weights).sum(axis=1)
    ours, theirs = np.nonzero(np.equal.outer(asked["key"], held["key"]))
    differing = np.bitwise_count(asked["signs"][ours] ^ held["signs"][theirs]).sum(axis=1)
    likeness = np.cos(differing * (np.pi / SENSE_BITS)).clip(0)
    sums = np.bincount(owners[theirs], worth[ours] * likeness, len(rows))
    return np.asarray(sums / max(weights.sum(), 1e-6), np.float32)


def _reciprocal_ranks(scores: Vectors) -> Vectors:
    """The best score gives 1. Equal scores share a rank."""
    ahead = np.sort(-scores).searchsorted(-scores)
    return np.asarray((scores > 0) * (_RRF + 1) / (_RRF + 1 + ahead), np.float32)
