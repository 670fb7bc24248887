"""Reads a JSON list of any size row by row, and keeps only what the operation wants of it."""

import codecs
import json
import re
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any

from epicd.config.adapters.escaping import as_json
from epicd.config.expressions import evaluating
from epicd.domain.values import MAX_DEPTH
from epicd.federation.outbound import MAX_REPLY_BYTES
from epicd.federation.rest import formats
from epicd.federation.rest.failures import OperationError

BATCH_BYTES = 1 << 20
_LIST_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[")
_SPACE = re.compile(r"\s*")
_AFTER_ROW = re.compile(r"\s*([,\]])")


@dataclass(frozen=True)
class RowSelection:
    select: Callable[[list[Any]], list[Any]]  # filters and shapes some rows
    wanted: int


async def reduce_list(pieces: AsyncIterator[bytes], selection: RowSelection, on_rows: Callable[[], None]) -> bytes:
    """The selected rows as a JSON list. Any other reply, such as an error, is returned whole.

    Reading stops at enough rows, or once they pass the size limit of a reply.
    """
    batch = await _next_batch(pieces)
    if not (start := _LIST_START.match(batch)):
        return batch + b"".join([piece async for piece in pieces]) if batch.strip() else b""
    parser, kept, size = _ListParser(), list[str](), 0

    def read(content: bytes) -> list[str]:
        if rows := parser.feed(content):
            on_rows()
        return [as_json(row) for row in selection.select(rows)]

    batch = batch[start.end() :]
    while True:
        rows = await evaluating(read, batch)
        kept, size = kept + rows, size + sum(map(len, rows))
        if len(kept) >= selection.wanted or size > MAX_REPLY_BYTES:
            break
        if not (batch := await _next_batch(pieces)):
            parser.close()
            break
    return f"[{','.join(kept[: selection.wanted])}]".encode()


async def _next_batch(pieces: AsyncIterator[bytes]) -> bytes:
    batch = bytearray()
    async for piece in pieces:
        batch += piece
        if len(batch) >= BATCH_BYTES:
            break
    return bytes(batch)


class _ListParser:
    """Parses what follows a list's opening bracket. A row counts once the comma or bracket after it has arrived."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._pending = ""
        self._count = 0
        self._ended = False

    def feed(self, content: bytes) -> list[Any]:
        text, rows, done = self._pending + self._decoder.decode(content), list[Any](), 0
        if not (self._count or self._ended) and (after := _AFTER_ROW.match(text)) and after[1] == "]":
            self._ended, done = True, after.end()
        while not self._ended:
            try:
                row, end = formats.JSON.raw_decode(text, _skip_space(text, done))
                if not (after := _AFTER_ROW.match(text, end)):
                    break
                rows.append(formats.checked(row))
            except json.JSONDecodeError:
                break  # the rest of the row may be still to come
            except (RecursionError, ValueError):
                raise OperationError(f"a row of its reply is nested more than {MAX_DEPTH} deep") from None
            self._ended, done = after[1] == "]", after.end()
        self._pending, self._count = text[done:], self._count + len(rows)
        return rows

    def close(self) -> None:
        if not self._ended or self._pending.strip():
            raise OperationError(f"its reply is cut short, or is not JSON, after {self._count:,} rows", "unknown")


def _skip_space(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    return space.end() if space else start
