"""Saves the files and charts that a script produced as artifacts of its run."""

import asyncio
import os
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from epicd.domain.errors import TooLargeError
from epicd.domain.values import Json, storable
from epicd.tools.base import ToolContext
from epicd.tools.run_files import media_type_of
from epicd.tools.sandbox.view import SandboxView

MAX_FILES, MAX_FILE_BYTES, MAX_TOTAL_BYTES = 20, 16 << 20, 64 << 20
MAX_SCANNED, MAX_DEPTH = 100_000, 16
_CHARTS = "epicd-charts"  # in the sandbox's /tmp; must match shell_charts.txt
_SKIPPED = {".git", "__pycache__", "node_modules", ".venv"}

Stamps = dict[str, tuple[int, int, int]]


@cache
def chart_backend() -> str:
    return Path(__file__).with_name("shell_charts.txt").read_text()


async def snapshot(view: SandboxView) -> Stamps:
    return await asyncio.to_thread(lambda: {name: _stamp(found) for name, _, found in _files(view.root, view.masked)})


async def save_outputs(ctx: ToolContext, view: SandboxView, before: Stamps, tmp: int) -> Json:
    result: Json = {"files": [], "charts": []}
    for name, data in await asyncio.to_thread(lambda: list(_outputs(view, before, tmp))):
        media_type, saved = media_type_of(name) or "application/octet-stream", None
        with suppress(TooLargeError):  # the run's quota is full, but the script has already run
            saved = None if data is None else await ctx.host.save_file(ctx.run, Path(name).name, media_type, data)
        if saved is None:
            result["not_kept"] = [*result.get("not_kept", ()), name][:100]
        else:
            place = {} if name.startswith("/") else {"path": name}
            result["charts" if media_type.startswith("image/") else "files"].append(saved | place)
    return result


def _outputs(view: SandboxView, before: Stamps, tmp: int) -> Iterator[tuple[str, bytes | None]]:
    """Yield each new or changed file with its content, or with None if the file exceeds a limit."""
    count, room = MAX_FILES, MAX_TOTAL_BYTES
    for prefix, files in (("/", _files(Path(_CHARTS), (), tmp)), ("", _files(view.root, view.masked))):
        for name, folder, found in files:
            if before.get(prefix + name) == _stamp(found):
                continue
            fits = count and found.st_size <= min(room, MAX_FILE_BYTES)
            data = _read(Path(name).name, folder, found.st_size) if fits else None
            if data is not None:
                count, room = count - 1, room - len(data)
            yield storable(prefix + name), data


def _files(top: Path, masked: Collection[Path], base: int | None = None) -> Iterator[tuple[str, int, os.stat_result]]:
    """Yield each regular file with its open folder. Follows no symlink, even if another command races."""
    hidden, left = set(map(str, masked)), MAX_SCANNED
    with suppress(OSError):
        for path, folders, names, folder in os.fwalk(top, dir_fd=base):
            below = Path(path).relative_to(top)
            folders[:] = sorted(child for child in folders if child not in _SKIPPED and f"{path}/{child}" not in hidden)
            if len(below.parts) >= MAX_DEPTH:
                folders.clear()
            for name in sorted(names)[:left]:
                with suppress(OSError):
                    found = os.stat(name, dir_fd=folder, follow_symlinks=False)
                    if stat.S_ISREG(found.st_mode) and f"{path}/{name}" not in hidden:
                        yield str(below / name), folder, found
            if (left := left - len(names) - 1) <= 0:
                return


def _read(name: str, folder: int, size: int) -> bytes | None:
    with suppress(OSError), os.fdopen(os.open(name, os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as file:
        return file.read(size)
    return None


def _stamp(found: os.stat_result) -> tuple[int, int, int]:
    return found.st_ino, found.st_size, found.st_mtime_ns
