"""Splits a text or a JSON value into fragments, and joins chosen fragments in the original's shape."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from epicd.domain.values import MAX_DEPTH

GAP = "…"
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False)

Path = tuple[str | int, ...]


class Fragment(NamedTuple):
    path: Path  # keys and indexes from the root; a plain text is a string at the root
    value: object
    text: str  # the value as it will be shown
    span: tuple[int, int] | None = None  # for a part of a string: where it starts, and the string's length


def compact(value: object) -> str:
    return _ENCODER.encode(value)


def cut(value: object, size: int, path: Path = ()) -> Iterator[Fragment]:
    """Fragments of at most `size` characters, in order: the largest values that fit, and parts of long strings."""
    if isinstance(value, str) and (len(value) > size or not path):
        yield from _cut_text(value, size, path, 0, len(value))
    elif isinstance(value, dict | list) and value and (not path or _exceeds(value, size)):
        if len(path) >= MAX_DEPTH:
            raise ValueError("nested too deeply")
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from cut(item, size, (*path, key))
    else:
        yield Fragment(path, value, compact(value))


def recut(piece: Fragment, size: int) -> Iterator[Fragment]:
    if piece.span:
        return _cut_text(piece.text, size, piece.path, *piece.span)
    return cut(piece.value, size, piece.path)


def join(pieces: Sequence[Fragment], depth: int = 0) -> object:
    """Rebuild a value from just these fragments, which must be in their original order."""
    first = pieces[0]
    if len(first.path) == depth:
        return _join_text(pieces) if first.span else first.value
    parts = {key: join(list(group), depth + 1) for key, group in groupby(pieces, lambda piece: piece.path[depth])}
    return parts if isinstance(first.path[depth], str) else list(parts.values())


def _exceeds(value: object, size: int) -> bool:
    """Stops counting at `size`, so that a large value is not walked again at each level above it."""
    waiting = [value]
    while waiting and size >= 0:
        item = waiting.pop()
        if isinstance(item, dict | list):
            size -= 2 + len(item)
            if size >= 0:
                waiting += [*item, *item.values()] if isinstance(item, dict) else item
        else:
            size -= len(str(item)) + 2
    return size < 0


def _cut_text(text: str, size: int, path: Path, offset: int, length: int) -> Iterator[Fragment]:
    """Split into short paragraphs, or else lines, sentences or words."""
    start = 0
    while start < len(text):
        end = _find_end(text, start, size)
        part = text[start:end]
        yield Fragment(path, part, part, (offset + start, length))
        start = end


def _find_end(text: str, start: int, size: int) -> int:
    for mark, reach in (("\n\n", size // 3), ("\n", size)):
        if (found := text.find(mark, start + 1, start + reach)) >= 0:
            return found + len(mark)
    if len(text) - start <= size // 3:
        return len(text)
    for mark in (". ", "。", " ", ","):
        if (found := text.rfind(mark, start + size // 8, start + size // 3)) >= 0:
            return found + len(mark)
    return min(len(text), start + size)


def _join_text(pieces: Sequence[Fragment]) -> str:
    joined: list[str] = []
    end = length = 0
    for piece in pieces:
        start, length = piece.span or (0, 0)
        if start > end:
            joined.append(GAP + "\n" * (not joined or joined[-1].endswith("\n")))
        joined.append(piece.text)
        end = start + len(piece.text)
    return "".join(joined) + GAP * (end < length)
