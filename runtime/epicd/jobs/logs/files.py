"""One file of a log, plain or compressed, and a cursor that finds its place again by the file's content."""

import bz2
import errno
import gzip
import lzma
import os
import stat
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from epicd.jobs.logs.source import MAX_LINE_BYTES, READ_BYTES
from epicd.jobs.logs.stamps import stamp_of

MARK_BYTES = 1024
DECOMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


@dataclass(frozen=True)
class Cursor:
    """An inode is only a hint: it is reused, a copy has another, and a truncated file keeps its own."""

    inode: int
    offset: int = 0
    mark: str = ""  # a hash of the bytes just before the offset
    head: str = ""  # a hash of the first line
    stamp: float | None = None  # of the log's last line that was read, in this file or an earlier one


def hash_of(data: bytes) -> str:
    return sha256(data).hexdigest()[:24] if data else ""


class LogFile:
    def __init__(self, path: Path, *, is_rotated: bool) -> None:
        """A rotated file may not be a symlink: a writer to the folder could point one at the daemon's own files."""
        self.name = path.name
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | (os.O_NOFOLLOW if is_rotated else 0))
        if not stat.S_ISREG((status := os.fstat(descriptor)).st_mode):
            os.close(descriptor)
            raise OSError(errno.EINVAL, "it is not a regular file", str(path))
        self.inode = status.st_ino
        self._file = os.fdopen(descriptor, "rb", buffering=0)
        decompress = DECOMPRESSORS.get(path.suffix) if is_rotated else None
        self._stream = decompress(self._file) if decompress else None
        self._buffer, self._buffer_start = b"", 0
        self.damage: str | None = None

    def status(self) -> os.stat_result:
        return os.fstat(self._file.fileno())

    def close(self) -> None:
        self._file.close()

    def read(self, start: int, size: int) -> bytes:
        if self._stream is None:
            return os.pread(self._file.fileno(), size, start)
        # Each read overlaps the last, and seeking back would decompress the file again from its start.
        is_buffered = 0 <= start - self._buffer_start <= len(self._buffer)
        data = self._buffer[start - self._buffer_start :] if is_buffered else b""
        try:
            if not self.damage and (is_buffered or self._stream.seek(start) == start):
                self._stream.seek(start + len(data))
                while len(data) < size and (piece := self._stream.read1(size - len(data))):
                    data += piece
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            self.damage = str(error)
        self._buffer, self._buffer_start = data, start
        return data[:size]

    def read_from(self, cursor: Cursor, size: int) -> tuple[bytes, bytes] | None:
        """The bytes before and after the cursor, or None if the cursor is not this content's.

        One read gives both, so a truncation cannot come between the check and the lines.
        """
        back = min(cursor.offset, MARK_BYTES)
        data = self.read(cursor.offset - back, back + size)
        return (data[:back], data[back:]) if hash_of(data[:back]) == cursor.mark else None

    def head(self) -> str:
        return hash_of(self.read(0, MARK_BYTES).partition(b"\n")[0])

    def end(self) -> Cursor:
        """After the last whole line of a plain file, so that a line that is being written is read whole."""
        start = max(0, (size := self.status().st_size) - MAX_LINE_BYTES)
        whole, newline, _ = self.read(start, size - start).rpartition(b"\n")
        offset = start + len(whole + newline) if newline or not start else size
        return self._cursor(offset, stamp_of(whole.rpartition(b"\n")[2], time.time()))

    def after_stamp(self, stamp: float) -> Cursor:
        """Before the first line with a later stamp, or else after the last whole line."""
        offset, now = 0, time.time()
        while lines := self.read(offset, READ_BYTES).split(b"\n")[:-1]:
            for line in lines:
                if (stamp_of(line, now) or stamp) > stamp:
                    return self._cursor(offset, stamp)
                offset += len(line) + 1
        return self._cursor(offset, stamp)

    def _cursor(self, offset: int, stamp: float | None) -> Cursor:
        back = min(offset, MARK_BYTES)
        return Cursor(self.inode, offset, hash_of(self.read(offset - back, back)), self.head() if offset else "", stamp)
