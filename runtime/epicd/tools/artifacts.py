"""The `artifacts` group: `save_artifact` and `show_widget`."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import PurePosixPath
from typing import Any, Self

from pydantic import Field, model_validator

from epicd.domain.calls import CallState
from epicd.domain.errors import InvalidError
from epicd.domain.text import STAND_IN
from epicd.domain.tools import CallContext
from epicd.domain.values import Json, map_strings
from epicd.domain.widgets import WIDGET
from epicd.policy.redaction import SecretMarkers
from epicd.tools.base import Arguments, Builtin, ToolContext, ToolGroup
from epicd.tools.files.confinement import read_bytes
from epicd.tools.run_files import media_type_of
from epicd.tools.widgets import Widget

Save = Callable[[CallContext, str, str, bytes], Awaitable[Json]]


class _Save(Arguments):
    name: str | None = Field(None, pattern=r"^[^/\\\x00-\x1f\x7f]{1,200}$")
    """The file name to save it under, such as report.md."""
    content: Any = None
    """The text to save."""
    path: str | None = Field(None, min_length=1)
    """An existing file to save, in place of content."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.content is None and self.path is None:
            raise ValueError("give either content or path")
        return self

    @property
    def file(self) -> str | None:
        """The file to read. If `content` is given, `path` only names the artifact."""
        return self.path if self.content is None else None


def group(save: Save, limit: int) -> ToolGroup:
    async def check(ctx: ToolContext, args: _Save) -> None:
        if args.file:
            await asyncio.to_thread(read_bytes, ctx, args.file, limit)

    return ToolGroup(
        Builtin("save_artifact", "Save text or a file as an artifact.", _Save, partial(_save, save, limit), check),
        Builtin("show_widget", "Show data as a table, a bar chart or a line chart.", Widget, _show),
    )


async def _save(save: Save, limit: int, ctx: ToolContext, args: _Save) -> Json:
    stored = ctx.call.arguments  # secrets are still placeholders here
    if args.file:
        data = await asyncio.to_thread(read_bytes, ctx, args.file, limit)
        name, fallback = "artifact", "application/octet-stream"
    elif isinstance(content := stored["content"], str):
        data, name, fallback = content.encode(), "artifact.txt", "text/plain"
    else:
        data, name, fallback = json.dumps(content, ensure_ascii=False).encode(), "artifact.json", "application/json"
    name = PurePosixPath(stored.get("path") or "").name or name
    names = [stored.get("name") or name, name]
    known = map(media_type_of, names)
    return await save(ctx, names[0], next(filter(None, known), fallback), data)


async def _latest_rows(ctx: ToolContext) -> list[Any]:
    calls = await ctx.host.store.read(lambda tx: tx.calls.of(ctx.run.id))
    results = [call for call in calls if call.state is CallState.SUCCEEDED and call.tool != ctx.call.tool]
    value = await asyncio.to_thread(lambda: results[-1].value if results else None)
    lists = [item for item in (value.values() if isinstance(value, dict) else [value]) if isinstance(item, list)]
    if len(lists) != 1:
        raise InvalidError("give rows: this run's latest result is not one list")
    return [item if isinstance(item, dict | list) else {"value": item} for item in lists[0]]


async def _show(ctx: ToolContext, args: Widget) -> Json:
    rows = await _latest_rows(ctx) if args.rows is None else ctx.call.arguments["rows"]
    try:
        widget = await asyncio.to_thread(Widget.model_validate(ctx.call.arguments | {"rows": None}).as_data, rows)
    except ValueError as error:
        raise InvalidError(str(error)) from None

    def redact() -> Any:  # includes the columns, since a column's name may be what marks a secret
        marks = SecretMarkers(widget["rows"])
        rows = map_strings(widget["rows"], lambda text: STAND_IN.sub(lambda found: marks(found[0]), text))
        table = {"columns": widget["columns"], "rows": rows}
        return ctx.host.current().redactor.without_secrets(table, marks=marks)["rows"]

    widget["rows"] = await asyncio.to_thread(redact)
    name = widget["title"] or args.type
    saved = await ctx.host.save_file(ctx.run, name, WIDGET, json.dumps(widget, ensure_ascii=False).encode())
    return saved | {"type": widget["type"], "rows": len(widget["rows"])}
