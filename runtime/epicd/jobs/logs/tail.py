"""Follows a file by polling, which works on any filesystem."""

import asyncio
import errno
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from epicd.domain.values import Json
from epicd.jobs.logs import stamps
from epicd.jobs.logs.files import MARK_BYTES, Cursor, LogFile, hash_of
from epicd.jobs.logs.rotation import FileSearch, Reading, rotated_files
from epicd.jobs.logs.source import IDLE_SECONDS, MAX_LINE_BYTES, READ_BYTES, Batch

_POLL_SECONDS = 0.05
_T = TypeVar("_T")


class FileTail:
    """Blocks. It follows the last rotated file too, since a writer goes on with that until it is told to reopen."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._readings: list[Reading] = []
        self._stored: list[Cursor] | None = None  # cursors whose files have yet to be found
        self._unread_since = 0
        self._caught_up = 0.0  # each unread line was written after this time
        self._searched: list[object] | None = None  # what the folder was like at the last search
        self._is_missing = False
        self._deleted: set[LogFile] = set()  # those of the readings that no copy has taken over
        self._losses: list[str] = []
        self._warnings: list[str] = []

    def end(self) -> Json:
        now, cursors = time.time(), []
        with suppress(FileNotFoundError), closing(LogFile(self._path, is_rotated=False)) as file:
            cursors = [file.end()]
        # A file's time comes from a coarser clock, which may be a little behind.
        since = max([int((now - 1) * 1e9), *(written + 1 for written, _ in rotated_files(self._path))])
        return _position(cursors, since, now)

    def seek(self, position: Json) -> None:
        self._stored, self._searched = [Cursor(**cursor) for cursor in position["files"]], None
        self._unread_since, self._caught_up = position["unread_since"], position["caught_up"]

    def poll(self) -> Batch | None:
        """None if there is nothing new."""
        started = time.time()
        # An empty log may have been filled, copied and truncated, and that copy comes before what it holds now.
        if self._stored is None and all(one.cursor.offset for one in self._readings[-1:]) and (batch := self._next()):
            return batch
        if (state := self._state()) != self._searched:
            self._search()
            self._searched = state
        if batch := self._next():
            return batch
        if self._losses or self._warnings:
            return self.idle()
        if self._is_missing:
            raise FileNotFoundError(errno.ENOENT, "there is no such file", str(self._path))
        if self._searched is not None:
            self._caught_up = started
        return None

    def idle(self) -> Batch:
        position = _position([one.cursor for one in self._readings], self._unread_since, self._caught_up)
        return self._with_problems(Batch([], lambda _: position, float))

    def close(self) -> None:
        for reading in self._readings:
            reading.file.close()

    def _state(self) -> list[object]:
        """Changes whenever the log may have been rotated, other than by a truncation that `_next` notices."""
        state: list[object] = [reading.file.status().st_nlink for reading in self._readings]
        with suppress(FileNotFoundError):
            state.append(self._path.parent.stat().st_mtime_ns)
            live, is_begun = self._path.stat(), self._readings and self._readings[-1].cursor.offset
            state.append(live.st_ino if is_begun else (live.st_ino, live.st_ctime_ns, live.st_size))
        return state

    def _search(self) -> None:
        search = FileSearch(self._path, [one.file for one in self._readings], self._unread_since)
        cursors = [one.cursor for one in self._readings] if self._stored is None else self._stored
        try:
            self._readings, self._stored = search.readings(cursors), None
        finally:
            for file in set(search.opened.values()) - {one.file for one in self._readings}:
                file.close()
        self._unread_since, self._is_missing = search.unread_since, search.live is None
        self._deleted = {one.file for one in self._readings if not one.file.status().st_nlink}
        self._losses += search.losses
        self._warnings += search.warnings

    def _next(self) -> Batch | None:
        for reading in list(self._readings):
            file = reading.file
            if (found := file.read_from(reading.cursor, READ_BYTES)) is None:
                self._searched = None
                return None
            if batch := self._lines(reading, *found):
                return self._with_problems(batch)
            is_live = reading is self._readings[-1]
            if not is_live:
                self._unread_since = max(self._unread_since, file.status().st_mtime_ns + 1)
            if file.damage:
                self._losses.append(f"the rest of {file.name} cannot be read: {file.damage}")
            if file.damage or not (is_live or (file not in self._deleted and reading is self._readings[-2])):
                self._readings.remove(reading)
                file.close()
        return None

    def _lines(self, reading: Reading, before: bytes, data: bytes) -> Batch | None:
        """A line counts once its newline is there: a cut line could name another address."""
        file, cursor = reading.file, reading.cursor
        start = len(data) - len(data.lstrip(b"\0"))  # the hole that a writer leaves after a truncation
        end = data.rfind(b"\n") + 1 or (len(data) if len(data) - start > MAX_LINE_BYTES else start)
        if not end:
            return None
        if before.rstrip(b"\0")[-1:] not in (b"", b"\n"):  # the rest of a line that was too long
            start = data.find(b"\n") + 1 or end
        lines = data[start:end].removesuffix(b"\n").split(b"\n") if start < end else []
        head = cursor.head if cursor.offset else hash_of(data[:MARK_BYTES].partition(b"\n")[0])
        cursors, index = [one.cursor for one in self._readings], self._readings.index(reading)
        since, earliest = self._unread_since, self._caught_up
        latest = min(max(file.status().st_mtime, earliest), time.time())

        def cursor_after(count: int) -> Cursor:
            length = end if count == len(lines) else start + sum(map(len, lines[:count])) + count
            mark = hash_of((before + data[max(0, length - MARK_BYTES) : length])[-MARK_BYTES:])
            stamp = stamps.stamp_of(lines[count - 1], latest) if count else None
            return Cursor(file.inode, cursor.offset + length, mark, head, stamp or cursor.stamp)

        def position_after(count: int) -> Json:
            return _position([*cursors[:index], cursor_after(count), *cursors[index + 1 :]], since, earliest)

        reading.cursor = cursor_after(len(lines))
        texts = [line.lstrip(b"\0") for line in lines] if b"\n\0" in data else lines
        return Batch(
            texts, position_after, lambda at: stamps.time_of(texts[at], earliest, latest), len(data) == READ_BYTES
        )

    def _with_problems(self, batch: Batch) -> Batch:
        batch, self._losses, self._warnings = replace(batch, losses=self._losses, warnings=self._warnings), [], []
        return batch


def _position(cursors: list[Cursor], unread_since: int, caught_up: float) -> Json:
    return {"files": list(map(vars, cursors)), "unread_since": unread_since, "caught_up": caught_up}


class TailSource:
    """Gives a FileTail a thread of its own, so that a filesystem that hangs holds up nothing else."""

    def __init__(self, path: Path) -> None:
        self._tail = FileTail(path)
        self._thread = ThreadPoolExecutor(1, "tail")
        self._closed = threading.Event()

    async def end(self) -> Json:
        return await self._on_thread(self._tail.end)

    async def seek(self, position: Json) -> None:
        await self._on_thread(lambda: self._tail.seek(position))

    async def read(self) -> Batch:
        return await self._on_thread(self._wait)

    def close(self) -> None:
        self._closed.set()
        self._thread.submit(self._tail.close)
        self._thread.shutdown(wait=False)

    def _wait(self) -> Batch:
        deadline = time.monotonic() + IDLE_SECONDS
        while not (batch := self._tail.poll()):
            if self._closed.wait(_POLL_SECONDS) or time.monotonic() > deadline:
                return replace(self._tail.idle(), is_idle=True)
        return batch

    async def _on_thread(self, work: Callable[[], _T]) -> _T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)
