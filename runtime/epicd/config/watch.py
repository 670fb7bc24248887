"""Watches the configuration folder for changes."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, suppress
from pathlib import Path

from watchfiles import awatch

from epicd.config.files import skill_files

_RESCAN_MS = 500
_STEP_MS = 125  # how often the watcher's thread wakes


async def watch_changes(root: Path) -> AsyncIterator[None]:
    """Yield whenever `stat_files(root)` has changed and then stayed the same.

    File events only speed this up. They report a ConfigMap update as `..data`, and stop when the root is recreated
    or a symlink to it is changed. So the folder is also scanned on a timer, and the watcher is restarted.
    """
    seen: Mapping[str, object] = {}
    while True:
        await _event_or_timer(root, seen)
        while (current := await asyncio.to_thread(stat_files, root)) != seen:
            seen = current
            await asyncio.sleep(0.1)  # an editor may empty a file before it writes it
            if await asyncio.to_thread(stat_files, root) == seen:
                yield


def stat_files(root: Path) -> dict[str, object]:
    """Enough of each file's status to detect a change. Follows symlinks."""
    found: dict[str, object] = {"": root.exists()}
    with suppress(OSError):
        for folder in root.glob("*.[dD]"):
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    found[entry.path] = _status(entry.path)
                found |= {str(path): _status(path) for path in skill_files(folder)}
    return found


def _status(path: str | Path) -> object:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


async def _event_or_timer(root: Path, seen: Mapping[str, object]) -> None:
    rescan = max(_RESCAN_MS, 2 * len(seen))  # scan less often with many files, to bound the CPU cost
    try:
        folders = [root, *filter(Path.is_dir, root.glob("*.[dD]"))]
        events = awatch(
            *folders,
            watch_filter=None,
            recursive=False,
            debounce=100,
            step=_STEP_MS,
            rust_timeout=rescan,
            yield_on_timeout=True,
        )
        async with aclosing(events):
            async for _ in events:
                if await asyncio.to_thread(stat_files, root) != seen:
                    return
    except Exception:  # the root is gone for now, inotify has no watches left, or a file's name is not UTF-8
        await asyncio.sleep(rescan / 1000)
