"""Prepares a search query once, for comparison with many entries."""

import re
from dataclasses import dataclass

import numpy as np

from epicd.domain.models import Embedder, Vectors
from epicd.knowledge.stemming import stem
from epicd.knowledge.words import embeddable, identifiers, is_english, words

MAX_QUERY = 2000  # characters; only the two ends of a longer request are read
MAX_WORDS = 64

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_IP = r"(?:\d{1,3}(?:\.\d{1,3}){3}|[0-9a-f]{1,4}:(?:[0-9a-f]{0,4}:){2,6}[0-9a-f]{0,4})"
# A description says "an IP address" where a request says 203.0.113.5, so a value is replaced by the name of its kind.
_KINDS = {
    "url": r"https?://\S+",
    "email address": r"[\w.+-]+@[\w-]+\.[\w.-]+",
    "cidr range": rf"{_IP}/\d+",
    "ip address": _IP,
    "hash": r"[0-9a-f]{32,128}",
    "domain": r"(?:[\w-]+\.)+(?:com|org|net|io|gov|edu)",
    "date": rf"\d{{4}}-\d\d-\d\d|\d+/\d+/\d+|{_MONTH}\.? \d+(?:st|nd|rd|th)?|\d+(?:st|nd|rd|th)? (?:of )?{_MONTH}",
}
_VALUE = re.compile(rf"(?<![\w.+-])(?:{'|'.join(f'({form})' for form in _KINDS.values())})(?!\w)", re.I | re.A)
_PARTICULARS = re.compile(
    r"""(?<!\w)(['"]).+?\1(?!\w)"""  # quotations
    r"|(?<![!-~])[!-~]*\d[!-~]*"  # anything with a digit
    r"|(?<=[a-z,] )(?:[A-Z][a-z]+ ?)+"  # proper names
)


@dataclass(frozen=True)
class SearchQuery:
    words: tuple[str, ...]  # one for each stem
    word_vectors: Vectors
    whole: Vectors
    gist: Vectors  # the vector of the request without its values


def prepare_query(text: str, embedder: Embedder) -> SearchQuery:
    text = clip(text).replace("[.]", ".")  # Analysts defang indicators, so that nobody clicks them.
    general = _VALUE.sub(lambda value: f" {list(_KINDS)[(value.lastindex or 1) - 1]} ", text)
    kept = distinct_stems(words(general))[:MAX_WORDS] + distinct_stems(identifiers(text))[: MAX_WORDS // 4]
    gist = " ".join(distinct_stems([word for word in words(_PARTICULARS.sub(" ", general)) if is_english(word)]))
    whole = embeddable(text)
    vectors = embed_or_zero([whole, gist or whole, *(word if is_english(word) else "" for word in kept)], embedder)
    return SearchQuery(tuple(kept), vectors[2:], vectors[0], vectors[1])


def clip(text: str) -> str:
    return text if len(text) <= MAX_QUERY else f"{text[: MAX_QUERY // 2]} {text[-MAX_QUERY // 2 :]}"


def distinct_stems(found: list[str]) -> list[str]:
    """The first word of each stem."""
    first: dict[str, str] = {}
    for word in found:
        first.setdefault(stem(word), word)
    return list(first.values())


def embed_or_zero(texts: list[str], embedder: Embedder) -> Vectors:
    """Embed the texts. An empty text gets a zero vector, so that it resembles nothing, not even another empty text."""
    return embedder.embed(texts) * np.array([bool(text) for text in texts], np.float32)[:, None]
