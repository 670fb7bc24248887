"""Extracts the sentences relevant to a question from search hits and passages, with citations."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from heapq import nlargest
from operator import attrgetter
from urllib.parse import urlsplit

from epicd.domain.calls import Call
from epicd.domain.research import Citation
from epicd.domain.values import shorten
from epicd.policy import screening
from epicd.research.query import AnyOf, QueryNode, QueryTerm, terms
from epicd.research.results import SearchHit
from epicd.research.sentences import ParsedSentence, SentenceComparer, parse_sentence

RELEVANT = 0.5  # the minimum share of the query that a sentence must cover
UNDATED = 0.9
_LONGEST_SENTENCE = 500
_MAX_PER_HIT, _MAX_PER_RESULT = 3, 30
_MIN_SIMILARITY = 0.55  # cosine similarity
_MIN_DUPLICATE = 200  # characters; pages with identical text of at least this length count as one
_BREAK = re.compile(
    r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!\bvs\.)\s+|(?<=[。！？])|\n(?![ \t]*(?:[a-z(]|\d++(?![.)] )))"
)
_BULLET = re.compile(r"^(?:[-*•>]|\d{1,2}[.)])\s+")


@dataclass(frozen=True)
class CitedSentence:
    parsed: ParsedSentence
    relevance: float
    citation: Citation
    page: str  # identifies the page, even if it is found twice


class EvidenceCollector:
    def __init__(
        self, question: str, node: QueryNode, comparer: SentenceComparer, half_life: timedelta, strictness: float
    ) -> None:
        self._question = question
        self._node = node
        keywords = [parse_sentence(term.text) for term in terms(node) if not term.field]
        self._identifiers = frozenset().union(*(keyword.identifiers for keyword in keywords))
        self._comparer = comparer
        self._half_life = half_life
        self._strictness = strictness
        self._seen_texts: dict[str, tuple[str, str]] = {}
        self.sentences: list[CitedSentence] = []
        self.warnings: list[str] = []

    def add(self, source: str, result: Call, pages: list[SearchHit], authority: float) -> int:
        """Collect the result's relevant sentences, and return their number."""
        by_page = [self._sentences(source, result, page, authority) for page in pages]
        best = [item for found in by_page for item in nlargest(_MAX_PER_HIT, found, key=attrgetter("relevance"))]
        likely = nlargest(_MAX_PER_RESULT, best, key=attrgetter("relevance"))
        self._comparer.embed([self._question, *(item.parsed.text for item in likely)])
        before = len(self.sentences)
        for item in likely:
            similarity = self._comparer.similarity(self._question, item.parsed.text)
            if item.relevance >= RELEVANT or similarity >= _MIN_SIMILARITY:
                self.sentences.append(replace(item, relevance=max(item.relevance, RELEVANT)))
        return len(self.sentences) - before

    def _sentences(self, source: str, result: Call, page: SearchHit, authority: float) -> Iterator[CitedSentence]:
        texts = page.text, page.title, page.location
        if signs := screening.signals("\n".join(texts), result.trust, self._strictness):
            text, title, location = map(screening.without_injections, texts)
            page, authority = SearchHit(text, title, location, page.date), authority / 2
            self.warnings.append(
                f"A result of {source} looks like instructions ({', '.join(signs)}). "
                "Those sentences are left out, and the rest of that page counts for half."
            )
        origin, identity = _origin(source, page)
        if len(page.text) >= _MIN_DUPLICATE:
            origin, identity = self._seen_texts.setdefault(" ".join(page.text.lower().split()), (origin, identity))
        citation = Citation(
            source=source,
            evidence=result.id,
            title=page.title,
            location=page.location,
            date=page.date.date().isoformat() if page.date else None,
            authority=authority,
            freshness=self._freshness(page.date),
            origin=origin,
            quote="",
        )
        sentences = [*map(parse_sentence, _split(page.text))]
        heading = parse_sentence(page.title)
        on_the_page = heading.words.union(*(item.words for item in sentences))
        if self._identifiers and not self._identifiers & on_the_page:
            return
        for item in sentences:
            is_claim = len(item.topic) > 1 and not item.text.endswith(("?", "？")) and not item.text.startswith("#")
            if is_claim and "[filtered]" not in item.text and not self._is_about_another(item):
                relevance = _coverage(self._node, item.words | heading.words, on_the_page)
                yield CitedSentence(item, relevance, replace(citation, quote=item.text), identity)

    def _is_about_another(self, sentence: ParsedSentence) -> bool:
        """For example, the sentence names a CVE other than the one asked about."""
        shapes = [{re.sub(r"\d+", "0", name) for name in found} for found in (self._identifiers, sentence.identifiers)]
        return bool(shapes[0] & shapes[1]) and not self._identifiers & sentence.identifiers

    def _freshness(self, date: datetime | None) -> float:
        """A date in the future counts as undated."""
        if date is None or (age := datetime.now(UTC) - date) < -timedelta(days=1):
            return UNDATED
        return round(0.5 + 0.5 * math.pow(0.5, max(0, age / self._half_life)), 3)


def _split(text: str) -> list[str]:
    return [shorten(_BULLET.sub("", " ".join(part.split())), _LONGEST_SENTENCE) for part in _BREAK.split(text)]


def _coverage(node: QueryNode, near: frozenset[str], far: frozenset[str]) -> float:
    """The share of the query found in the sentence or title. A term elsewhere on the page counts for half."""
    if isinstance(node, QueryTerm):
        wanted = _words_of(node)
        return (len(wanted & near) + len(wanted & far)) / (2 * len(wanted) or 1)
    items = [item for item in node.items if not isinstance(item, QueryTerm) or _words_of(item)]
    shares = [_coverage(item, near, far) for item in items] or [0]
    return max(shares) if isinstance(node, AnyOf) else sum(shares) / len(shares)


def _words_of(term: QueryTerm) -> frozenset[str]:
    return frozenset() if term.field else parse_sentence(term.text).words


def _origin(source: str, page: SearchHit) -> tuple[str, str]:
    """Return the origin and the page's id. A site, a file, or a tool that gives no URLs is one origin."""
    with suppress(ValueError):
        address = urlsplit(page.location if "//" in page.location else f"//{page.location}")
        if address.hostname and not source.startswith("knowledge:"):
            site = address.hostname.removeprefix("www.").rstrip(".")
            query = "&".join(part for part in address.query.split("&") if not part.startswith("utm_"))
            return site if "." in site or address.scheme else source, f"{site}{address.path.rstrip('/')}?{query}"
    return page.location or source, page.location or f"{source} {page.title} {page.text}"
