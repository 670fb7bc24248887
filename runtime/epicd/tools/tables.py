"""The `tables` group: SQL over an earlier result, or over a file under the root."""

import asyncio
from functools import partial

from pydantic import Field

from epicd.domain.calls import Outcome, Trust
from epicd.domain.errors import InvalidError
from epicd.tables.reading import MAX_TEXT
from epicd.tools.apart import apart
from epicd.tools.discovery import Reach, earlier_result
from epicd.tools.files.confined import Tree
from epicd.tools.files.masking import masked
from epicd.tools.kit import Arguments, Builtin, Group, Use, repeating


class _Query(Arguments):
    sql: str = Field(min_length=1, max_length=20_000)
    """A SQLite SELECT over the table `result`."""
    path: str | None = Field(None, min_length=1)
    """The file to read: CSV, JSON, aligned text or a log."""
    result: str | None = Field(None, max_length=500)
    """Or an earlier result: its call's id, or its tool's name. With no path and no result, the latest."""
    list: str | None = Field(None, max_length=500)
    """In JSON with several lists, the place of one, such as data.activeTargets."""


def group(reach: Reach) -> Group:
    description = "Filter, group and count the rows of a file or an earlier result with SQL."
    return Group([Builtin("read_table", description, _Query, partial(_read, reach), _check)])


async def _check(use: Use, given: _Query) -> None:
    """So that a path that may not be used is denied."""
    if given.path and given.result:
        raise InvalidError("give a path or a result, not both")
    if given.path:
        await asyncio.to_thread(_opens, use, given.path)


async def _read(reach: Reach, use: Use, given: _Query) -> Outcome:
    if given.path:
        text, trust = await asyncio.to_thread(_text_of, use, given.path), Trust.UNSTRUCTURED
    else:
        call = await earlier_result(reach, use, given.result)
        text, trust = call.result or "", call.trust
    regime = use.host.current()
    text = await asyncio.to_thread(regime.redactor.without_personal, text)
    order = {
        "text": text,
        "sql": given.sql,
        "name": given.list,
        "personal_fields": regime.config.runtime.personal_fields,
    }
    seconds = use.server.timeout.total_seconds()
    found = await apart("epicd.tools.table_query:query", "run the query", seconds, **order)
    return repeating(found, [trust])


def _opens(use: Use, path: str) -> None:
    with Tree.of(use).find(path) as spot, spot.opened():
        pass


def _text_of(use: Use, path: str) -> str:
    """A log with one stray byte is still read. Secrets go first, or a query could guess them letter by letter."""
    with Tree.of(use).find(path) as spot:
        text = spot.read(MAX_TEXT).decode("utf-8-sig", errors="replace")
    return masked(text, use.host.current().redactor).text
