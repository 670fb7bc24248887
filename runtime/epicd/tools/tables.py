"""The `tables` group: SQL over an earlier result, or over a file under the root."""

import asyncio
from dataclasses import replace
from functools import partial

from pydantic import Field

from epicd.domain.calls import Outcome, Trust
from epicd.domain.decoding import decode_text
from epicd.domain.errors import InvalidError
from epicd.tables.parsing import MAX_TEXT
from epicd.tools.base import Arguments, Builtin, ToolContext, ToolGroup, with_source_trust
from epicd.tools.discovery import RunResources, earlier_result
from epicd.tools.files.confinement import FileRoot, read_bytes
from epicd.tools.files.masking import mask_secrets
from epicd.tools.subprocess_pool import run_in_subprocess


class _Query(Arguments):
    sql: str = Field(min_length=1, max_length=20_000)
    """A SQLite SELECT over the table `result`."""
    path: str | None = Field(None, min_length=1)
    """The file to read: CSV, JSON, aligned text or a log."""
    result: str | None = Field(None, max_length=500)
    """Or an earlier result: its call's id, or its tool's name. With no path and no result, the latest."""
    list: str | None = Field(None, max_length=500)
    """In JSON with several lists, the place of one, such as data.activeTargets."""


def group(resources: RunResources) -> ToolGroup:
    description = "Filter, group and count the rows of a file or an earlier result with SQL."
    return ToolGroup(Builtin("read_table", description, _Query, partial(_read, resources), _check))


async def _check(ctx: ToolContext, args: _Query) -> None:
    """Deny a forbidden path before anyone is asked to approve the call."""
    if args.path and args.result:
        raise InvalidError("give a path or a result, not both")
    if args.path:
        await asyncio.to_thread(_check_readable, ctx, args.path)


async def _read(resources: RunResources, ctx: ToolContext, args: _Query) -> Outcome:
    if args.path:
        text, note, trust = await asyncio.to_thread(_read_text, ctx, args.path), "", Trust.UNSTRUCTURED
    else:
        call = await earlier_result(resources, ctx, args.result)
        text, note, trust = call.result or "", call.note or "", call.trust
    active = ctx.host.current()
    text = await asyncio.to_thread(active.redactor.without_personal, text)
    fields = active.config.runtime.personal_fields
    query = {"text": text, "sql": args.sql, "name": args.list, "personal_fields": fields}
    seconds = ctx.server.timeout.total_seconds()
    found = await run_in_subprocess("epicd.tools.table_query:query", "run the query", seconds, **query)
    return replace(with_source_trust(found, [trust]), note=note)


def _check_readable(ctx: ToolContext, path: str) -> None:
    with FileRoot.of(ctx).resolve(path) as entry, entry.open():
        pass


def _read_text(ctx: ToolContext, path: str) -> str:
    """Tolerate invalid UTF-8. Mask secrets first, or a query could guess them letter by letter."""
    text = decode_text(read_bytes(ctx, path, MAX_TEXT), path, errors="replace")
    return mask_secrets(text, ctx.host.current().redactor).text
