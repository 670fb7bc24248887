"""The tools of the `files` group."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from epicd.tools.base import A, Builtin, ToolContext, ToolGroup
from epicd.tools.files import edits, reading, writing

T = TypeVar("T")


def group(write_lock: asyncio.Lock) -> ToolGroup:
    """All servers share `write_lock`, since their roots may overlap."""

    async def apply(ctx: ToolContext, change: edits.FileChange) -> object:
        async with write_lock:
            return await asyncio.to_thread(writing.apply, ctx, change)

    check, preview = _threaded(reading.check_path), _threaded(writing.preview)
    read, list_, search = _threaded(reading.read), _threaded(reading.list_files), _threaded(reading.search)
    return ToolGroup(
        Builtin("read_file", "Read a text file and show its contents.", reading.ReadFile, read, check),
        Builtin("list_files", "List which files are in a folder or directory.", reading.ListFiles, list_, check),
        Builtin("search_code", "Search files for lines that contain some text.", reading.SearchCode, search, check),
        Builtin("write_file", "Create or overwrite a file: write or save text to it.", edits.WriteFile, apply, preview),
        Builtin("edit_file", "Replace or change some text in an existing file.", edits.EditFile, apply, preview),
        Builtin("append_file", "Append text: add it to the end of a file.", edits.AppendFile, apply, preview),
        Builtin("delete_file", "Delete a file.", edits.DeleteFile, apply, preview),
    )


def _threaded(work: Callable[[ToolContext, A], T]) -> Callable[[ToolContext, A], Awaitable[T]]:
    return lambda ctx, args: asyncio.to_thread(work, ctx, args)
