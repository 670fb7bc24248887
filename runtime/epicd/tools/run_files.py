"""Gives tools access to the files that a run has saved."""

import asyncio
import mimetypes
from functools import cache
from pathlib import PurePosixPath

from epicd.domain.jobs import Artifact, verified_content
from epicd.tools.base import ToolContext
from epicd.tools.documents.request import MEDIA_TYPES


async def list_files(ctx: ToolContext) -> dict[str, Artifact]:
    """Keyed by id, and by name for the newest file of each name."""
    files = [file for file in await ctx.host.store.read(lambda tx: tx.artifacts.of_run(ctx.run.id)) if file.media_type]
    return {file.name: file for file in files} | {file.id: file for file in files}


async def read_file(ctx: ToolContext, file: Artifact) -> bytes:
    content = await ctx.host.store.read(lambda tx: tx.artifacts.content(file.sha256))
    return await asyncio.to_thread(verified_content, file, content)


def media_type_of(name: str) -> str | None:
    return _types().get(PurePosixPath(name).suffix.lower())


@cache
def _types() -> dict[str, str]:
    """Python's built-in table, which is the same on every host."""
    return mimetypes.MimeTypes().types_map[True] | {f".{kind}": name for kind, name in MEDIA_TYPES.items()}
