"""Ranks texts that are searched only once, without building an index."""

import re
from collections.abc import Sequence

import numpy as np

from epicd.domain.models import Embedder, Vectors
from epicd.knowledge.bm25 import idf, saturate
from epicd.knowledge.query import clip, distinct_stems, embed_or_zero
from epicd.knowledge.stemming import stem
from epicd.knowledge.words import embeddable, fold, identifiers, words

FINALISTS = 16
MAX_TERMS = 32
_EMBEDDED = 400  # characters of a finalist
_LEXICAL_SHARE = 0.25
_IDENTIFIER_WEIGHT = 3
_SYNTAX = re.compile(r'"[^"\s]{1,40}":|https?://[^\s"]+|[\[\]{}"]')


def rank(texts: Sequence[str], query: str, embedder: Embedder | None) -> list[int]:
    """The indexes of the texts, best first. BM25 ranks all of them, and embeddings reorder the first few."""
    query = clip(query)
    folded = [fold(text) for text in texts]
    lengths = np.fromiter(map(len, folded), np.float32)
    lengths /= max(lengths.mean(), 1)
    names = distinct_stems(identifiers(query))[:MAX_TERMS]
    exact = _bm25(folded, lengths, names)
    lexical = _bm25(folded, lengths, [_prefix(word) for word in distinct_stems(words(query))[:MAX_TERMS]])
    lexical += _IDENTIFIER_WEIGHT * exact
    order = np.argsort(-lexical, kind="stable")
    # The model cannot tell identifiers apart, so it is skipped when an identifier in the query has picked out a text.
    if embedder and embeddable(query) and not 0 < np.count_nonzero(exact) <= FINALISTS:
        finalists = order[:FINALISTS]
        plain = [embeddable(_SYNTAX.sub(" ", texts[number]))[:_EMBEDDED] for number in finalists]
        vectors = embed_or_zero([embeddable(query), *plain], embedder)
        share = lexical[finalists] / max(lexical.max(), 1e-6)
        fused = (1 - _LEXICAL_SHARE) * np.vecdot(vectors[1:], vectors[0]) + _LEXICAL_SHARE * share
        order[:FINALISTS] = finalists[np.argsort(-fused, kind="stable")]
    return list(order.tolist())


def _prefix(word: str) -> str:
    """The letters that all forms of the word begin with. The stem of `policy` is `polici`."""
    root = stem(word)
    return root.removesuffix("i") if len(root) > 3 and root.isalpha() else root


def _bm25(texts: Sequence[str], lengths: Vectors, terms: Sequence[str]) -> Vectors:
    scores = np.zeros(len(texts), np.float32)
    for term in terms:
        find = _pattern(term).findall
        counts = np.array([len(find(text)) if term in text else 0 for text in texts], np.float32)
        scores += idf(np.array(np.count_nonzero(counts)), len(texts)) * saturate(counts, lengths)
    return scores


def _pattern(term: str) -> re.Pattern[str]:
    """The literal comes first and its left boundary is checked afterwards, which lets `re` skip ahead to it."""
    literal = re.escape(term)
    if not term.isascii() or (term.isalpha() and len(term) > 4):
        return re.compile(literal)  # Long enough to mean the same inside a name such as `lastLoginTime`.
    if term.isalpha():
        return re.compile(rf"{literal}(?<![a-z]{literal})" + ("(?![a-rt-z])" if len(term) < 3 else ""))
    return re.compile(rf"{literal}(?<![a-z0-9]{literal})(?![a-z0-9])")
