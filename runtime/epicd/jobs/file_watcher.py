"""Fires a `file` trigger by polling, which works on any filesystem and across restarts."""

import asyncio
import logging
import os
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from epicd.domain.errors import BusyError, InvalidError, StoppingError, StoreError
from epicd.domain.names import glob_matches, new_id
from epicd.domain.values import digest, storable
from epicd.jobs.events import TriggerEvent
from epicd.jobs.fires import ActiveTrigger
from epicd.jobs.payloads import parse_file
from epicd.jobs.trigger_runner import TriggerRunner
from epicd.store.database import Store, Transaction

log = logging.getLogger(__name__)

MAX_CONTENT_BYTES = 1 << 20
MAX_FILES = 100_000
_POLL_SECONDS, _MAX_SETTLE_SECONDS = 0.5, 30
_SCANNED = "/"  # stored among the file names, which cannot be "/", once the first scan is recorded


class FileWatcher:
    def __init__(self, store: Store, runner: TriggerRunner, root: Path, active: Callable[[], ActiveTrigger]) -> None:
        self._store = store
        self._runner = runner
        self._active = active
        self._path = root / str(active().trigger.file)
        self._seen: dict[str, str] | None = None
        self._changing: dict[str, tuple[str, float]] = {}
        self._folder: tuple[int, int] | None = None  # the device and inode of the folder when it last held a file
        self.error: str | None = None

    async def run(self) -> None:
        while True:
            pause = _POLL_SECONDS
            try:
                stamps, folder, seconds = await asyncio.to_thread(self._scan)
                pause = max(pause, 200 * seconds)  # keeps scans of a large folder to 0.5% of the time
                await self._compare(stamps, folder)
                self.error = None
            except StoppingError:
                return
            except (OSError, BusyError, StoreError) as error:
                if str(error) != self.error:
                    log.warning("%s cannot fire for now: %s", self._active().id, error)
                self.error = str(error)
            await asyncio.sleep(pause)

    async def _compare(self, stamps: dict[str, str], folder: tuple[int, int] | None) -> None:
        id_ = self._active().id

        def begin(tx: Transaction) -> dict[str, str]:
            if not tx.trigger_state.seen(id_):
                tx.trigger_state.mark_seen(id_, stamps | {_SCANNED: ""})
            return {name: stamp for name, stamp in tx.trigger_state.seen(id_).items() if name != _SCANNED}

        seen = self._seen = await self._store.transact(begin) if self._seen is None else self._seen
        self._folder = folder if stamps else self._folder
        # Another, empty folder may be an unmounted volume, whose files must not count as new when it returns.
        if folder and folder == self._folder and (gone := seen.keys() - stamps.keys()):
            await self._store.transact(lambda tx: tx.trigger_state.forget_seen(id_, gone))
            seen = self._seen = {name: stamp for name, stamp in seen.items() if name not in gone}
        before, now = self._changing, time.monotonic()
        changed = {name: stamp for name, stamp in sorted(stamps.items()) if seen.get(name) != stamp}
        self._changing = {name: (stamp, before.get(name, ("", now))[1]) for name, stamp in changed.items()}
        for name, stamp in changed.items():
            if name in before and (before[name][0] == stamp or now - before[name][1] > _MAX_SETTLE_SECONDS):
                await self._fire(name, stamp)
                seen[name] = stamp
                del self._changing[name]

    async def _fire(self, name: str, stamp: str) -> None:
        active = self._active()
        # Every cluster node sees the change, so all must derive the same occasion.
        occasion = f"file-{digest([name, stamp, str(active.since)])}" if self._store.shared else new_id("file")
        try:
            content = await asyncio.to_thread(self._read, name) if active.trigger.content else None
            event = TriggerEvent(occasion, {"path": str(self._path.parent / name), "name": name, "content": content})
        except InvalidError as error:
            event = TriggerEvent(occasion, skip=str(error), is_fault=True)
        await self._runner.fire(active, event, lambda tx, _: tx.trigger_state.mark_seen(active.id, {name: stamp}))

    def _scan(self) -> tuple[dict[str, str], tuple[int, int] | None, float]:
        started, pattern, stamps = time.thread_time(), self._path.name, {}
        folder = None
        with suppress(FileNotFoundError):
            for name in os.listdir(self._path.parent) if "*" in pattern else [pattern]:  # noqa: PTH208
                hidden = name.startswith(".") and not pattern.startswith(".")
                if hidden or name != storable(name) or not glob_matches(pattern, name):
                    continue
                with suppress(FileNotFoundError):
                    status = (self._path.parent / name).stat(follow_symlinks="*" not in pattern)
                    if stat.S_ISREG(status.st_mode):
                        stamps[name] = f"{status.st_size} {status.st_mtime_ns}"
                if len(stamps) > MAX_FILES:
                    raise OSError(f"more than {MAX_FILES:,} files match {self._path}")
            status = self._path.parent.stat()
            folder = status.st_dev, status.st_ino
        return stamps, folder, time.thread_time() - started

    def _read(self, name: str) -> Any:
        """A glob follows no symlink: a writer to the folder could point a link at the daemon's own files."""
        flags = os.O_RDONLY | os.O_NONBLOCK | (os.O_NOFOLLOW if "*" in self._path.name else 0)
        try:
            with os.fdopen(os.open(self._path.parent / name, flags), "rb") as file:
                data = file.read(MAX_CONTENT_BYTES + 1) or b""
        except OSError as error:
            raise InvalidError(f"{name} cannot be read: {error.strerror}") from None
        if len(data) > MAX_CONTENT_BYTES:
            raise InvalidError(
                f"{name} is larger than {MAX_CONTENT_BYTES >> 20} MiB; set `content: false` to pass on only its path"
            )
        return parse_file(name, data)
