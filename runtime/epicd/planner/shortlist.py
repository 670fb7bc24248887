"""Searches for the tools most likely to serve a request."""

import re
import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from weakref import WeakValueDictionary

from epicd.domain.models import Embedder
from epicd.domain.planning import Example, ToolMatch
from epicd.domain.tools import Tool
from epicd.knowledge.index import HybridIndex, IndexEntry, SearchDocument, analyse
from epicd.knowledge.query import MAX_QUERY, prepare_query
from epicd.knowledge.words import split_name

FINALISTS = 40
MAX_INDEXES = 128  # for servers' tools
MAX_INDEXED = 200_000  # tools in all those indexes; the newest index is kept whatever its size
MAX_PASSING = 16  # indexes for tools that came with a request
MAX_SCHEMA_PARTS = 200
_EXAMPLE_PULL = 0.7  # how far a tool's score moves towards that of its nearest example


@dataclass(frozen=True)
class _Catalog:
    tools: tuple[Tool, ...]  # Holding both tuples keeps their ids, which are the catalog's key, from being reused.
    examples: tuple[Example, ...]
    index: HybridIndex
    example_index: HybridIndex | None
    example_rows: list[int]  # for each indexed example, its tool


class Shortlist:
    """Blocking and thread-safe. Passing the same tuples again reuses their index."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._lock = threading.Lock()
        self._entries: WeakValueDictionary[str, IndexEntry] = WeakValueDictionary()  # by fingerprint
        self._turns: WeakValueDictionary[tuple[int, int], threading.Lock] = WeakValueDictionary()
        # Two caches, so that a burst of requests that bring their own tools cannot evict an agent's index.
        self._served: OrderedDict[tuple[int, int], _Catalog] = OrderedDict()
        self._passing: OrderedDict[tuple[int, int], _Catalog] = OrderedDict()

    def index(self, tools: Sequence[Tool], examples: Sequence[Example] = ()) -> None:
        if tools:
            self._catalog(tools, examples)

    def search(
        self, query: str, tools: Sequence[Tool], limit: int, examples: Sequence[Example] = ()
    ) -> list[ToolMatch]:
        """Best first. A score reads like a cosine: about 0.1 for an unrelated tool, 0.4 to 0.8 for one that fits."""
        if not tools or limit < 1:
            return []
        catalog = self._catalog(tools, examples)
        asked = prepare_query(_with_url_words(query), self._embedder)
        shown: dict[int, float] = {}  # by tool, the score of its nearest example
        if catalog.example_index:
            near = catalog.example_index.finalists(asked, FINALISTS // 2)
            for example, score in zip(near, catalog.example_index.scores(asked, near).tolist(), strict=True):
                row = catalog.example_rows[example]
                shown[row] = max(score, shown.get(row, 0))
        rows = sorted({*catalog.index.finalists(asked, max(limit, FINALISTS)), *shown})
        matches = [
            ToolMatch(catalog.tools[row], score + _EXAMPLE_PULL * max(0, shown.get(row, score) - score))
            for row, score in zip(rows, catalog.index.scores(asked, rows).tolist(), strict=True)
        ]
        return sorted(matches, key=lambda match: -match.score)[:limit]

    def _catalog(self, tools: Sequence[Tool], examples: Sequence[Example]) -> _Catalog:
        tools, examples = tuple(tools), tuple(examples)  # A list gets a new id here, because it may have changed.
        key = id(tools), id(examples)
        kept, most = (self._served, MAX_INDEXES) if tools[0].server else (self._passing, MAX_PASSING)
        with self._lock:
            turn = self._turns.setdefault(key, threading.Lock())
        with turn:  # A large catalog takes minutes to index. Only its own searches wait for the build.
            catalog = kept.get(key) or self._build(tools, examples)
            with self._lock:
                kept[key] = catalog
                kept.move_to_end(key)
                while len(kept) > 1 and (len(kept) > most or sum(len(c.tools) for c in kept.values()) > MAX_INDEXED):
                    kept.popitem(last=False)
        return catalog

    def _build(self, tools: tuple[Tool, ...], examples: tuple[Example, ...]) -> _Catalog:
        prints = [tool.fingerprint for tool in tools]
        with self._lock:
            entries = {key: entry for key in prints if (entry := self._entries.get(key))}
        new = {key: tool for key, tool in zip(prints, tools, strict=True) if key not in entries}
        added = dict(zip(new, analyse(map(_document, new.values()), self._embedder), strict=True))
        with self._lock:
            self._entries.update(added)
        entries |= added
        rows = {tool.name: row for row, tool in enumerate(tools)} if examples else {}
        usable = [example for example in examples if example.tool in rows]
        shown = analyse((SearchDocument("", example.request) for example in usable), self._embedder)
        index = HybridIndex([entries[key] for key in prints], self._embedder)
        example_index = HybridIndex(shown, self._embedder) if shown else None
        return _Catalog(tools, examples, index, example_index, [rows[example.tool] for example in usable])


def _with_url_words(query: str) -> str:
    """Add the words of each URL's path, such as `pull` in `/pull/77`. Search would read only that it is a URL."""
    paths = re.findall(r"(?<![\w.+-])https?://[^/\s]+(/\S*)", query[:MAX_QUERY])
    return " ".join([query, *(word for path in paths[:4] for word in re.findall(r"[A-Za-z]{3,}", path)[:8])])


def _document(tool: Tool) -> SearchDocument:
    body = " ".join(islice(_described(tool.schema, 0), MAX_SCHEMA_PARTS))
    return SearchDocument(tool.own_name, tool.description, body, keywords=tool.server, lasting=bool(tool.server))


def _described(schema: object, depth: int) -> Iterator[str]:
    """The text in a schema: the names, descriptions and choices of its parameters."""
    if not isinstance(schema, dict) or depth > 8:
        return
    if isinstance(description := schema.get("description"), str):
        yield description
    if isinstance(choices := schema.get("enum"), list):
        yield ", ".join(choice for choice in choices if isinstance(choice, str))
    for keyword in ("properties", "$defs", "definitions"):
        if isinstance(named := schema.get(keyword), dict):
            for name, part in named.items():
                yield f"{split_name(name)}:"
                yield from _described(part, depth + 1)
    for keyword in ("items", "anyOf", "oneOf", "allOf"):
        parts = schema.get(keyword)
        for part in parts if isinstance(parts, list) else [parts]:
            yield from _described(part, depth + 1)
