"""Caches embedding vectors on disk. The file is disposable: an error in it only costs time."""

import hashlib
import logging
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

MAX_VECTORS = 250_000  # about 220 MB; the oldest go first
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

log = logging.getLogger(__name__)


class VectorCache:
    def __init__(self, path: Path, capacity: int = MAX_VECTORS) -> None:
        self._path = path
        self._capacity = capacity
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._warned = False

    def read(self, texts: Sequence[str]) -> dict[str, bytes]:
        found = {}
        with self._lock, self._tolerating_errors():
            connection = self._open()
            for text in texts:
                if row := connection.execute("SELECT vector FROM vectors WHERE key = ?", [_key(text)]).fetchone():
                    found[text] = row[0]
        return found

    def write(self, vectors: Mapping[str, bytes]) -> None:
        rows = [(_key(text), vector) for text, vector in vectors.items()]
        with self._lock, self._tolerating_errors(), self._open() as connection:
            connection.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
            evict = "DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?"
            connection.execute(evict, [self._capacity])

    def _open(self) -> sqlite3.Connection:
        if self._connection is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            connection = sqlite3.connect(self._path, timeout=1, check_same_thread=False)
            connection.executescript("""
                PRAGMA journal_mode = WAL;
                PRAGMA synchronous = NORMAL;
                CREATE TABLE IF NOT EXISTS vectors (key BLOB NOT NULL UNIQUE, vector BLOB NOT NULL);
            """)
            self._connection = connection
        return self._connection

    @contextmanager
    def _tolerating_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if not self._warned:
                log.warning("cannot use %s, so some text will be embedded again: %s", self._path, error)
                self._warned = True
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED:
                self._discard()

    def _discard(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None
        with suppress(OSError):
            for suffix in ("", "-wal", "-shm"):
                Path(f"{self._path}{suffix}").unlink(missing_ok=True)


def _key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).digest()
