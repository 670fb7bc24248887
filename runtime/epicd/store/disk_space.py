"""Keeps SQLite from filling a disk that is nearly full, and gives back the space of its write-ahead log."""

import resource
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from epicd.store.files import free_bytes

_LOW_BYTES = 128 << 20  # four times the largest request or reply
_GROWTH_SHARE = 0.4  # each new page is written twice: to the log, then to the database
_MIN_GROWTH_PAGES = 64
_NO_PAGE_LIMIT = (1 << 30) - 1


class DiskSpace:
    """A write that fills the disk leaves its pages in the log, and SQLite then has no room to empty the log.

    So while space is low, each transaction starts and ends with an empty log, and may take only part of what is free.
    """

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path, self._folder = path, path.parent
        self._sql = connection.execute
        self._limited = False

    def room(self) -> int:
        """The bytes by which the database can grow, under both the disk's size and the process's file size limit."""
        try:
            free, limit = free_bytes(self._folder), resource.getrlimit(resource.RLIMIT_FSIZE)[0]
            return free if limit == resource.RLIM_INFINITY else max(0, min(free, limit - self._path.stat().st_size))
        except OSError:
            return _LOW_BYTES  # the write itself then reports what is wrong

    @contextmanager
    def limiting_growth(self) -> Iterator[None]:
        """Wraps one transaction."""
        if low := self.room() < _LOW_BYTES:
            self._empty_log()
            pages, size = (self._sql(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "page_size"))
            growth = max(_MIN_GROWTH_PAGES, int(self.room() * _GROWTH_SHARE) // size)
            self._sql(f"PRAGMA max_page_count = {pages + growth}")
        elif self._limited:
            self._sql(f"PRAGMA max_page_count = {_NO_PAGE_LIMIT}")
        self._limited = low
        try:
            yield
        finally:
            if low or self.room() < _LOW_BYTES:
                self._empty_log()

    def _empty_log(self) -> None:
        """Does not wait for a reader, such as a backup, since this runs on the event loop."""
        with suppress(sqlite3.Error):
            busy_timeout = self._sql("PRAGMA busy_timeout").fetchone()[0]
            self._sql("PRAGMA busy_timeout = 0")
            try:
                self._sql("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            finally:
                self._sql(f"PRAGMA busy_timeout = {busy_timeout}")
