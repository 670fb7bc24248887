"""One knowledge base's index, in its own SQLite file so that indexing never blocks a run."""

import json
import sqlite3
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from epicd.domain.errors import UnavailableError
from epicd.domain.passages import ChunkKind

VERSION = 4  # of the tables, chunks and terms; an outdated or damaged index is rebuilt from the base's files
_FIRST_CHUNKS = 64  # more chunks than any front matter has
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE identity (id TEXT NOT NULL);
    INSERT INTO identity VALUES (lower(hex(randomblob(6))));
    CREATE TABLE files (source TEXT PRIMARY KEY, stamp TEXT NOT NULL, digest BLOB NOT NULL, modified TEXT NOT NULL);
    CREATE TABLE chunks (
        id INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT NOT NULL, digest BLOB NOT NULL, terms BLOB NOT NULL,
        section TEXT NOT NULL, text TEXT NOT NULL, gist TEXT NOT NULL, kind TEXT NOT NULL
    );
    CREATE INDEX chunks_of_file ON chunks (source);
    CREATE INDEX chunks_of_digest ON chunks (digest);
    CREATE TABLE encodings (digest BLOB NOT NULL, model TEXT NOT NULL, vector BLOB NOT NULL, senses BLOB NOT NULL);
    CREATE UNIQUE INDEX encoding_of ON encodings (digest, model);
    PRAGMA user_version = {VERSION};
    COMMIT;
"""
# Version 3 hashed the stems of another stemmer, so files are read again. Remote vectors hold no stems, and stay.
_FROM_VERSION_3 = """BEGIN; DELETE FROM files; DELETE FROM chunks; DELETE FROM encodings WHERE length(senses) > 0;
                     PRAGMA user_version = 4; COMMIT;"""


class DamagedError(UnavailableError):
    pass


class NewChunk(NamedTuple):
    digest: bytes  # of its gist, so its vectors outlive an edit elsewhere in the file
    terms: bytes
    section: str
    text: str
    gist: str
    kind: ChunkKind


@dataclass(frozen=True)
class IndexedFile:
    source: str
    stamp: str
    digest: bytes
    modified: str
    chunks: Sequence[NewChunk] | None  # None if only the stamp has changed


class StoredChunk(NamedTuple):
    id: int
    source: str
    section: str
    text: str
    modified: str
    kind: ChunkKind
    vector: bytes = b""
    senses: bytes = b""


class ChunkStore:
    """Blocking. Any thread may call `fetch`, `first_chunks` and `around`; one thread calls the rest."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._reading = threading.Lock()
        with self._translating_errors():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._writer = sqlite3.connect(path, check_same_thread=False)
            self._writer.executescript(
                "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "PRAGMA journal_size_limit = 16777216"
            )
            if not (version := self._writer.execute("PRAGMA user_version").fetchone()[0]):
                self._writer.executescript(_SCHEMA)
            elif version == 3:
                self._writer.executescript(_FROM_VERSION_3)
            elif version != VERSION:
                self._writer.close()
                raise DamagedError(f"{path} is from another version of epicd")
            self.identity: str = self._writer.execute("SELECT id FROM identity").fetchone()[0]
            self._reader = sqlite3.connect(path, check_same_thread=False)

    def close(self) -> None:
        with self._reading:
            self._reader.close()
        self._writer.close()

    def files(self) -> dict[str, tuple[str, bytes]]:
        """Each file's stamp and digest."""
        return {row[0]: row[1:] for row in self._query("SELECT source, stamp, digest FROM files")}

    def last_id(self) -> int:
        return int(self._query("SELECT coalesce(max(seq), 0) FROM sqlite_sequence")[0][0])

    def swap(self, files: Iterable[IndexedFile], gone: Iterable[str]) -> set[int]:
        """Atomic. Returns the ids of the added and removed chunks; an id is never reused."""
        touched: set[int] = set()
        with self._translating_errors(), self._writer as db:
            for source in gone:
                db.execute("DELETE FROM files WHERE source = ?", [source])
                touched |= self._drop_chunks(source)
            for file in files:
                db.execute(
                    "REPLACE INTO files VALUES (?, ?, ?, ?)", [file.source, file.stamp, file.digest, file.modified]
                )
                if file.chunks is not None:
                    touched |= self._drop_chunks(file.source)
                    rows = ((file.source, *chunk) for chunk in file.chunks)
                    db.executemany("INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", rows)
                    touched |= {row[0] for row in self._query("SELECT id FROM chunks WHERE source = ?", file.source)}
        return touched

    def terms(self, ids: range) -> list[tuple[int, bytes]]:
        return self._query("SELECT id, terms FROM chunks WHERE id >= ? AND id < ? ORDER BY id", ids.start, ids.stop)

    def vectors(self, ids: range, model: str) -> list[tuple[int, bytes]]:
        query = """SELECT id, vector FROM chunks CROSS JOIN encodings USING (digest)
                   WHERE id >= ? AND id < ? AND model = ? ORDER BY id"""
        return self._query(query, ids.start, ids.stop, model)

    def unencoded(self, ids: range, model: str) -> list[int]:
        query = """SELECT id FROM chunks WHERE id >= ? AND id < ? AND NOT EXISTS
                   (SELECT 1 FROM encodings WHERE encodings.digest = chunks.digest AND model = ?)"""
        return [row[0] for row in self._query(query, ids.start, ids.stop, model)]

    def unread(self, ids: Collection[int], model: str) -> dict[bytes, tuple[str, str]]:
        """The gist and text, by digest, of those chunks that the model has not encoded."""
        query = """SELECT digest, gist, text FROM chunks WHERE id IN (SELECT value FROM json_each(?)) AND NOT EXISTS
                   (SELECT 1 FROM encodings WHERE encodings.digest = chunks.digest AND model = ?)"""
        return {row[0]: row[1:] for row in self._query(query, json.dumps(list(ids)), model)}

    def add_encodings(self, model: str, rows: Iterable[tuple[bytes, bytes, bytes]]) -> None:
        with self._translating_errors(), self._writer as db:
            db.executemany("REPLACE INTO encodings VALUES (?, ?, ?, ?)", ((row[0], model, *row[1:]) for row in rows))

    def width(self, model: str) -> int | None:
        rows = self._query("SELECT length(vector) FROM encodings WHERE model = ? LIMIT 1", model)
        return rows[0][0] if rows else None

    def sweep(self, models: Collection[str]) -> None:
        """Drops the vectors of text that is gone, and of all other models."""
        query = """DELETE FROM encodings WHERE rowid IN (SELECT rowid FROM encodings INDEXED BY encoding_of WHERE
                   model NOT IN (SELECT value FROM json_each(?)) OR digest NOT IN (SELECT digest FROM chunks))"""
        with self._translating_errors(), self._writer as db:
            db.execute(query, [json.dumps(list(models))])

    def fetch(self, ids: Collection[int], dense: str | None, sparse: str | None) -> list[StoredChunk]:
        query = """SELECT id, source, section, text, modified, kind, coalesce(d.vector, x''), coalesce(s.senses, x'')
                   FROM chunks JOIN files USING (source)
                   LEFT JOIN encodings d ON d.digest = chunks.digest AND d.model = ?
                   LEFT JOIN encodings s ON s.digest = chunks.digest AND s.model = ?
                   WHERE id IN (SELECT value FROM json_each(?)) ORDER BY source, id"""
        with self._reading, self._translating_errors():
            return [StoredChunk(*row) for row in self._reader.execute(query, [dense, sparse, json.dumps(list(ids))])]

    def first_chunks(self, source: str) -> list[StoredChunk]:
        return self._of_file(source, 0, _FIRST_CHUNKS)

    def around(self, chunk: StoredChunk, radius: int) -> list[StoredChunk]:
        """The chunk and its neighbours in its file, in order and without vectors."""
        return self._of_file(chunk.source, chunk.id - radius, 2 * radius + 1)

    def _of_file(self, source: str, start: int, count: int) -> list[StoredChunk]:
        query = """SELECT id, source, section, text, modified, kind FROM chunks JOIN files USING (source)
                   WHERE source = ? AND id >= ? ORDER BY id LIMIT ?"""
        with self._reading, self._translating_errors():
            return [StoredChunk(*row) for row in self._reader.execute(query, [source, start, count])]

    def _drop_chunks(self, source: str) -> set[int]:
        return {row[0] for row in self._query("DELETE FROM chunks WHERE source = ? RETURNING id", source)}

    def _query(self, query: str, *values: object) -> list[Any]:
        with self._translating_errors():
            return self._writer.execute(query, values).fetchall()

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            damaged = getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED
            raise (DamagedError if damaged else UnavailableError)(f"cannot use {self._path}: {error}") from None
