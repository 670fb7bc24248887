"""Decides whether two sentences agree or contradict each other, by their words and not their logic."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from epicd.domain.models import Embedder, Vectors
from epicd.knowledge.stemming import stem
from epicd.knowledge.words import fold, words
from epicd.research.antonyms import polarity_of
from epicd.research.query import QUESTION_WORDS

AGREE = "agree"
_SAME_WORDS = 0.6  # Dice coefficient
_SAME_MEANING = 0.8  # cosine similarity

_NEGATION = re.compile(
    r"\b(?:not(?! only)|no|never|none|neither|cannot|nobody|nothing)\b|n['’]t\b|没有|并非|尚未|[不未无](?![过仅])", re.I
)
# CVEs and similar ids, IP addresses, hashes and host names.
_IDENTIFIER = re.compile(
    r"\b(?:[a-z]{2,10}(?:-[a-z0-9]+)*-\d{3,}|\d{1,3}(?:\.\d{1,3}){3}|[0-9a-f]{32,}|(?:[a-z0-9-]{1,63}\.){1,8}[a-z]{2,})\b",
    re.ASCII,
)
_NUMBER = re.compile(r"(?<![\w.])v?(\d+(?:,\d{3})*(?:[.-]\d+)*(?:p\d+)?)", re.ASCII)
_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w+|\b\w+[A-Z]\w*", re.ASCII)


@dataclass(frozen=True)
class ParsedSentence:
    text: str
    topic: frozenset[str]  # stems and identifiers; antonyms share one entry
    identifiers: frozenset[str]
    numbers: frozenset[str]
    names: frozenset[str]
    negated: bool
    poles: frozenset[tuple[str, bool]]  # each antonym pair, and the side that the sentence takes

    @property
    def words(self) -> frozenset[str]:
        return self.topic | self.numbers


@lru_cache(maxsize=8192)
def parse_sentence(text: str) -> ParsedSentence:
    negated = len(_NEGATION.findall(text)) % 2 == 1
    folded = _NEGATION.sub(" ", fold(text))
    identifiers = frozenset(_IDENTIFIER.findall(folded))
    folded = _IDENTIFIER.sub(" ", folded)
    numbers = frozenset(re.sub(r",|(?:\.0)+$", "", number) for number in _NUMBER.findall(folded))
    meaningful = [word for word in words(_NUMBER.sub(" ", folded)) if word not in QUESTION_WORDS]
    poles = {word: pole for word in meaningful if (pole := polarity_of(word))}
    topic = frozenset(poles[word].axis if word in poles else stem(word) for word in meaningful)
    names = frozenset(stem(name.lower()) for name in _NAME.findall(text)) & topic
    sides = frozenset((pole.axis, pole.positive != negated) for pole in poles.values())
    return ParsedSentence(text, topic | identifiers, identifiers, numbers, names, negated, sides)


def overlap(first: ParsedSentence, second: ParsedSentence) -> float:
    return 2 * len(first.topic & second.topic) / (len(first.topic) + len(second.topic) or 1)


class SentenceComparer:
    """Compares by word overlap, and also by embedding if there is an embedder."""

    def __init__(self, embedder: Embedder | None) -> None:
        self._embedder = embedder
        self._vectors: dict[str, Vectors] = {}

    def embed(self, texts: Iterable[str]) -> None:
        """Skip non-Latin text: the model knows only English, so all such text would look alike."""
        new = [text for text in dict.fromkeys(texts) if text not in self._vectors and _is_latin(text)]
        if self._embedder and new:
            self._vectors.update(zip(new, self._embedder.embed(new), strict=True))

    def similarity(self, first: str, second: str) -> float:
        """0 unless both texts have been embedded."""
        known = first in self._vectors and second in self._vectors
        return float(self._vectors[first] @ self._vectors[second]) if known else 0

    def relation(self, first: ParsedSentence, second: ParsedSentence) -> str | None:
        """Return AGREE, the reason for a contradiction, or None if the subjects differ."""
        if _both_differ(first.identifiers, second.identifiers):
            return None
        if first.names - second.topic and second.names - first.topic:
            return None
        if overlap(first, second) < _SAME_WORDS and self.similarity(first.text, second.text) < _SAME_MEANING:
            return None
        shared = {axis for axis, _ in first.poles} & {axis for axis, _ in second.poles}
        opposed = any(axis in shared for axis, _ in first.poles ^ second.poles)
        denies = opposed if shared else first.negated != second.negated
        if _both_differ(first.numbers, second.numbers):
            # "2.14 is affected" and "2.17 is not" can both hold.
            return None if denies else "their numbers differ"
        if denies:
            return "one denies the other" if first.negated != second.negated else "they use opposite words"
        return AGREE


def _both_differ(first: frozenset[str], second: frozenset[str]) -> bool:
    return bool(first - second and second - first)


def _is_latin(text: str) -> bool:
    return all(char < "\u0250" for char in text if char.isalpha())
