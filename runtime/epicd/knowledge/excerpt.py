"""Selects the parts of a large result that are relevant to a query, within a budget of tokens."""

import json
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from epicd.domain.models import Embedder
from epicd.domain.values import storable
from epicd.knowledge.pieces import Fragment, Path, compact, cut, join, recut
from epicd.knowledge.scan import rank

MAX_TEXT = 16_000_000  # characters that are searched
MAX_PIECES = 200_000  # records or lines that are searched
PIECE_SIZE = 2000  # characters; a record or a line up to this size is kept whole, if the budget allows
_SMALLEST_PIECE = 24
_LABEL_SIZE = 80  # a value this short beside a chosen piece is probably its label
_LABELS = 4
_LAST_TRIES = 6


def excerpt(text: str, query: str, budget: int, count_tokens: Callable[[str], int], embedder: Embedder) -> str:
    """The whole text if it fits. Empty if the budget has no room even for the note that text was left out."""
    if _fits(text, budget, count_tokens):
        return text
    pieces, is_json = _read(text)
    whole = len(text) <= MAX_TEXT and len(pieces) <= MAX_PIECES
    note = f"from {len(text):,} characters" + ("" if whole else ", not all searched")
    page = _Page(note, is_json, budget, count_tokens)
    ranked = rank([piece.text for piece in pieces], query, embedder)
    size = PIECE_SIZE
    # Part of the best piece is worth more than the whole of a lesser one.
    while not page.holds([pieces[ranked[0]]]) and size > _SMALLEST_PIECE:
        size //= 2
        pieces = list(recut(pieces[ranked[0]], size))
        ranked = rank([piece.text for piece in pieces], query, None)
    chosen = _pack(pieces, list(islice(_with_labels(pieces, ranked), max(budget, 0))), page)
    return page.show(chosen) if page.holds(chosen) else ""


@dataclass(frozen=True)
class _Page:
    note: str
    is_json: bool
    budget: int
    count_tokens: Callable[[str], int]

    def show(self, pieces: Sequence[Fragment]) -> str:
        content = join(pieces) if pieces else None
        if self.is_json:
            return storable(compact({"excerpt": self.note, "content": content}))
        return storable(f"[excerpt {self.note}]\n{content or ''}")

    def holds(self, pieces: Sequence[Fragment]) -> bool:
        return _fits(self.show(pieces), self.budget, self.count_tokens)


def _fits(text: str, budget: int, count_tokens: Callable[[str], int]) -> bool:
    """Counts ever longer prefixes, so that a text of megabytes is rejected without tokenizing all of it."""
    reach = 16 * max(budget, 16)
    while reach < len(text):
        if count_tokens(text[:reach]) > budget + 16:  # A word that is cut short may take more tokens than it did whole.
            return False
        reach *= 4
    return count_tokens(text) <= budget


def _read(text: str) -> tuple[list[Fragment], bool]:
    if len(text) <= MAX_TEXT and re.match(r"\s*[\[{]", text):
        with suppress(ValueError, RecursionError):
            return list(islice(cut(json.loads(text), PIECE_SIZE), MAX_PIECES + 1)), True
    return list(islice(cut(text[:MAX_TEXT] or " ", PIECE_SIZE), MAX_PIECES + 1)), False


def _with_labels(pieces: Sequence[Fragment], ranked: Sequence[int]) -> Iterator[int]:
    """The ranking, with each piece followed by its labels: its parents' first short fields, or the first line."""
    labels: dict[Path, list[int]] = defaultdict(list)
    for number, piece in enumerate(pieces):
        if piece.path and isinstance(piece.path[-1], str) and not piece.span and len(piece.text) <= _LABEL_SIZE:
            labels[piece.path[:-1]].append(number)
    if pieces[0].span and not pieces[0].path and len(pieces[0].text) <= 2 * _LABEL_SIZE:
        labels[()].append(0)
    seen: set[int] = set()
    for number in ranked:
        path = pieces[number].path
        beside = (label for depth in range(len(path), -1, -1) for label in labels.get(path[:depth], [])[:_LABELS])
        for found in (number, *beside):
            if found not in seen:
                seen.add(found)
                yield found


def _pack(pieces: Sequence[Fragment], order: Sequence[int], page: _Page) -> list[Fragment]:
    """Take the longest prefix of `order` that fits, then any of the next few that fit. Keeps the text's order."""

    def arranged(numbers: Sequence[int]) -> list[Fragment]:
        return [pieces[number] for number in sorted(numbers)]

    most = 1
    while most < len(order) and page.holds(arranged(order[:most])):
        most *= 2
    counts = range(1, min(most, len(order)) + 1)
    taken = list(order[: bisect_left(counts, True, key=lambda count: not page.holds(arranged(order[:count])))])
    for number in order[len(taken) + 1 :][:_LAST_TRIES]:
        if page.holds(arranged([*taken, number])):
            taken.append(number)
    return arranged(taken)
