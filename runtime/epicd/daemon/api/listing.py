"""Streams a table's rows as a JSON array."""

import json
from collections.abc import AsyncIterator, Callable, Mapping
from functools import partial
from typing import Any

from starlette.responses import StreamingResponse

from epicd.store.database import Store, Transaction
from epicd.store.rows import Rows

_PAGE, _PAGE_BYTES = 50, 1 << 20


async def stream_rows(
    store: Store,
    table: Callable[[Transaction], Rows[Any]],
    view: Callable[[Transaction, Any], Mapping[str, object] | None],
    limit: int | None,
    *,
    newest_first: bool = True,
    past: int | None = None,
    **equal: str | None,
) -> StreamingResponse:
    """Reads a page at a time, so that a long list neither fills memory nor blocks the store.

    `equal` filters by column. A row whose view is None is skipped, and does not count towards `limit`.
    """

    def read(past: int | None, tx: Transaction) -> tuple[int | None, list[str]]:
        texts, size, last = [], 0, None
        for row in table(tx).page(past=past, limit=min(_PAGE, limit or _PAGE), newest_first=newest_first, **equal):
            last = row.number
            if shown := view(tx, row):
                texts.append(json.dumps(shown))
                if (size := size + len(texts[-1])) > _PAGE_BYTES:
                    break
        return last, texts

    async def chunks(past: int | None, texts: list[str]) -> AsyncIterator[str]:
        count = 0
        yield "["
        while past is not None:
            texts = texts[: None if limit is None else limit - count]
            yield "," * bool(count and texts) + ",".join(texts)
            count += len(texts)
            if count == limit:
                break
            past, texts = await store.read_page(partial(read, past))
        yield "]"

    return StreamingResponse(chunks(*await store.read(partial(read, past))), media_type="application/json")
