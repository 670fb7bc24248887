"""Finds an argument's value in the text that it came from."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import re2

from epicd.domain.tabular import Span
from epicd.domain.values import Json, canonical, scalars

CONTEXT_CHARACTERS = 140  # characters on each side
MAX_EXCERPTS, MAX_VALUES = 3, 10
_MAX_MARK, _MAX_TRIES = 400, 200
# Word boundaries as in the planner: `10.0.0.1` is not in `10.0.0.15`, nor `example.com` in an address.
_BOUNDARY_BEFORE = re2.compile(r"(?:^|\\[nt]|[^\w.@/-]|(?:^|\W)\.)$")
_BOUNDARY_AFTER = re2.compile(r"$|[^\w.@/-]|[./-](?:$|\W)")


def excerpts(text: str, value: Any, words: str | None = None) -> list[list[Json]]:
    """Each excerpt is a list of `{text, marked}`. `words` are the words that the value was derived from.

    If neither is found, as when a template built the value, the excerpt is the start of the text, unmarked.
    """
    written = (one if isinstance(one, str) else canonical(one) for one in scalars(value) if not isinstance(one, bool))
    spans = [span for one in islice(filter(str.strip, written), MAX_VALUES) if (span := _find(text, one))]
    if not spans and words and (span := _find(text, words)):
        spans = [span]
    groups: list[list[Span]] = []
    for start, end in sorted(spans):
        if not groups or start - groups[-1][-1][1] > 2 * CONTEXT_CHARACTERS:
            groups.append([(start, end)])
        elif start >= groups[-1][-1][1]:
            groups[-1].append((start, end))
    if not groups:
        return [[_piece(text[: 2 * CONTEXT_CHARACTERS] + "…" * (len(text) > 2 * CONTEXT_CHARACTERS))]] if text else []
    return [[*_pieces(text, group)] for group in groups[:MAX_EXCERPTS]]


def _find(text: str, written: str) -> Span | None:
    for spelling in dict.fromkeys((written, *(json.dumps(written, ensure_ascii=only)[1:-1] for only in (False, True)))):
        start = -1
        for _ in range(_MAX_TRIES if len(spelling) <= _MAX_MARK else 1):
            if (start := text.find(spelling, start + 1)) < 0:
                break
            end = start + len(spelling)
            if _BOUNDARY_BEFORE.search(text[max(0, start - 3) : start]) and _BOUNDARY_AFTER.match(text[end : end + 3]):
                return start, end
    return None


def _pieces(text: str, spans: Sequence[Span]) -> Iterator[Json]:
    first, last = max(0, spans[0][0] - CONTEXT_CHARACTERS), spans[-1][1] + CONTEXT_CHARACTERS
    lead, reached = "…" * (first > 0), first
    for start, end in spans:
        yield _piece(lead + text[reached:start])
        yield _piece(text[start : min(end, start + _MAX_MARK)] + "…" * (end - start > _MAX_MARK), marked=True)
        lead, reached = "", end
    yield _piece(text[reached:last] + "…" * (last < len(text)))


def _piece(text: str, *, marked: bool = False) -> Json:
    return {"text": text, "marked": marked}
