"""Recognises duplicate memories, and the subject on which two memories may conflict."""

import re
from functools import lru_cache
from itertools import takewhile

from epicd.domain.values import digest
from epicd.knowledge.stemming import stem
from epicd.knowledge.words import fold, words

_EDGES = ".,;:!?\"'`()“”‘’。，；：！？"
_ARTICLES = frozenset(("the", "our"))
_COPULAS = frozenset(("is", "are", "="))
_WORDS_OF_CHANGE = frozenset(map(stem, ("now", "new", "current", "moved", "changed", "ip", "address")))
_PREDICATE = re.compile(r" (?:is|are|=) |: |是")


def fingerprint(text: str) -> str:
    """A digest that ignores case, spacing, punctuation, `the`, and which side of `is` comes first.

    Vectors cannot find duplicates: sentences that differ by one digit, or by `not`, are closer than most paraphrases.
    """
    tokens = [token for token in _tokens(text) if token not in _ARTICLES]
    places = [place for place, token in enumerate(tokens) if token in _COPULAS]
    if len(places) == 1:
        return digest(sorted([tokens[: places[0]], tokens[places[0] + 1 :]]))
    return digest(tokens or text)


def values(text: str) -> frozenset[str]:
    """The addresses, numbers and similar values in a text."""
    return frozenset(filter(_is_value, _tokens(text)))


@lru_cache(maxsize=4096)
def subject(text: str) -> frozenset[str]:
    """The stems before `is`, or before the first value. Empty if the text has neither."""
    head, *rest = _PREDICATE.split(text, 1)
    if rest and (named := values(head)):
        return named
    if not rest and not values(head):
        return frozenset()
    before = takewhile(lambda token: not _is_value(token), _tokens(head))
    return frozenset(map(stem, words(" ".join(before)))) - _WORDS_OF_CHANGE


def _tokens(text: str) -> list[str]:
    # Colons and dots are stripped only from the end, to keep `::1` and `.env` whole.
    bare = (token.rstrip(_EDGES).lstrip("\"'`(“‘") for token in fold(text).split())
    return [token for token in bare if token]


def _is_value(token: str) -> bool:
    return bool(re.search(r"\d|\w[.@/]\w", token))
