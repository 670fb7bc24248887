"""The exact-match terms of chunks and queries. Terms are stored as 32-bit hashes, so no vocabulary is kept."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import PurePath
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from epicd.domain.models import Vectors
from epicd.domain.passages import Chunk, Encoding
from epicd.knowledge.stemming import stem
from epicd.knowledge.words import fold, identifiers, words

Keys = NDArray[np.uint32]
COUNT_DTYPE = np.dtype([("key", "<u4"), ("count", "u1")])
SENSE_BITS = 256
SENSE_DTYPE = np.dtype([("key", "<u4"), ("signs", "<u8", SENSE_BITS // 64)])
MAX_QUERY_TERMS = 96
_HEADING = 2  # the weight of a word in a heading, where a word in the text has 1
_MINOR = 0.3
_HUMPED = re.compile(r"\b[A-Za-z0-9]*?[a-z0-9A-Z][A-Z][A-Za-z0-9]*+")
_LINK = re.compile(r"https?://\S+")


def key(term: str) -> int:
    return crc32(stem(term).encode())


def pack_counts(source: str, chunk: Chunk) -> bytes:
    counts = Counter(map(key, _terms(chunk.plain)))
    for term in _terms(chunk.section):
        counts[key(term)] += _HEADING
    counts.update(set(map(key, _terms(PurePath(source).stem))))
    return np.array([(term, min(count, 255)) for term, count in counts.items()], COUNT_DTYPE).tobytes()


def pack_senses(encoding: Encoding) -> bytes:
    """Pack the sign bits of each term's contextual vector. The share of bits that differ estimates the angle."""
    if encoding.contexts is None:
        return b""
    sums: dict[int, Vectors] = {}
    for word, context in zip(encoding.words, encoding.contexts[:, :SENSE_BITS], strict=True):
        if words(word) == [word]:
            sums[key(word)] = sums.get(key(word), 0) + context
    packed = np.empty(len(sums), SENSE_DTYPE)
    packed["key"] = list(sums)
    packed["signs"] = np.packbits(np.reshape(list(sums.values()), (-1, SENSE_BITS)) > 0, axis=1).view("<u8")
    return packed.tobytes()


def without_links(text: str) -> str:
    """Remove URLs, which take dozens of a model's tokens and carry little meaning."""
    return _LINK.sub(" ", text)


@dataclass(frozen=True)
class QueryTerms:
    keys: Keys
    worth: Vectors  # each term's weight if the base contains the term
    worth_unknown: Vectors  # its weight against every chunk if the base does not
    exact: NDArray[np.bool_]  # whether the term is an identifier, such as an address or a CVE id
    series: frozenset[str]  # the patterns of the query's codes: `srv-0` for `srv-0417`

    def is_of_a_series(self, section: str) -> bool:
        """Whether the section's name is a code with the same pattern as one in the query."""
        return bool(self.series) and _series(fold(section.rpartition(" > ")[2])) in self.series


def query_terms(query: str) -> QueryTerms:
    whole, written = _identifiers(query), fold(query)
    parts = {word for identifier in whole if _numbered(identifier) for word in words(identifier)}
    rows: dict[int, tuple[float, float, bool]] = {}
    for term in [*whole[: MAX_QUERY_TERMS // 3], *_terms(query)]:
        if term in parts:  # web-03 has little to do with web-07
            row = _MINOR, 0.0, False
        elif term.isalpha():
            # Many pairs of Chinese characters straddle two words, and their English is only a guess.
            guessed = term not in written or (len(term) <= 2 and not term.isascii())
            row = 1, _MINOR if guessed else 1, False
        else:
            row = 1, 1 if _numbered(term) else 0, _numbered(term) and len(term) >= 5
        if len(rows) < MAX_QUERY_TERMS:
            rows.setdefault(key(term), row)
    columns = np.array(list(rows.values()), np.float32).reshape(-1, 3).T
    series = frozenset(_series(one) for one in whole if _numbered(one) and one[0].isalpha() and len(one) >= 5)
    return QueryTerms(np.array(list(rows), np.uint32), columns[0], columns[1], columns[2] > 0, series)


def _series(code: str) -> str:
    return re.sub(r"\d+", "0", code)


def _numbered(term: str) -> bool:
    return any(map(str.isdecimal, term))


def _terms(text: str) -> list[str]:
    """The words and identifiers of a text. `FortiOS` gives its two words, and also `fortios`."""
    joined = [word.lower() for word in _HUMPED.findall(text) if not word.isupper() and len(word) <= 40]
    return [*words(text), *joined, *_identifiers(text)]


def _identifiers(text: str) -> list[str]:
    """The identifiers of a text. An address counts on its own too if it has a port or a user, or is defanged."""
    whole = identifiers(text.replace("[.]", "."))
    joined = [one for one in whole if "." in one and (":" in one or "@" in one)]
    return [*whole, *(part for one in joined for part in re.split("[:@]", one) if "." in part)]
