"""The SQLite store: one file, and one connection to it."""

import asyncio
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from epicd.domain.errors import ConflictError, StoreError, StoreFullError
from epicd.store.database import MAX_COMMIT_BATCH, Store, T, Transaction, Work, WorkResult, resolve_future
from epicd.store.disk_space import DiskSpace
from epicd.store.files import DATABASE, MOVED
from epicd.store.migrations import migrate

_MAX_IDLE_LOG_BYTES = 16 << 20  # SQLite cuts the write-ahead log back to this after a large write
_MIN_ROOM_BYTES = 1 << 20
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE)  # the second is caused by a quota or a file size limit


def open_local_store(state: Path) -> "SqliteStore":
    if (state / MOVED).exists():
        raise ConflictError(
            f"the store in {state} has been moved to PostgreSQL, and going on from this copy could repeat effects; "
            f"put cluster back in the Runtime document or, if the cluster never ran, remove {state / MOVED}"
        )
    return SqliteStore(state / DATABASE)


class SqliteStore(Store):
    """Transactions run on the event loop, because a hand-over to a thread costs more than the work.

    Transactions requested in one loop iteration share a commit, and none returns before that commit is on disk.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._waiting: list[tuple[Work, asyncio.Future[Any]]] = []
        try:
            path.touch(mode=0o600)
            self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
                self._connection.execute(f"PRAGMA {pragma}")
            self._connection.execute(f"PRAGMA journal_size_limit = {_MAX_IDLE_LOG_BYTES}")
            migrate(self._connection)
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"cannot open the store at {path}: {error}") from error
        self._tx = Transaction(self._connection)
        self._space = DiskSpace(path, self._connection)

    async def transact(self, work: Callable[[Transaction], T], *, run: str | None = None, lock: str | None = None) -> T:
        if not self._waiting:
            self._loop.call_soon(self._commit_batch)
        done: asyncio.Future[T] = self._loop.create_future()
        self._waiting.append((work, done))
        return await done

    async def read(self, work: Callable[[Transaction], T]) -> T:
        return self.read_blocking(work)

    def read_blocking(self, work: Callable[[Transaction], T]) -> T:
        with self._lock:
            try:
                return work(self._tx)
            except sqlite3.Error as error:
                raise self._translate_error(error) from error

    def transact_blocking(self, work: Callable[[Transaction], T], *, lock: str | None = None) -> T:
        with self._committing(self._loop.call_soon_threadsafe):
            return work(self._tx)

    async def write_fault(self) -> str | None:
        if (room := self._space.room()) < _MIN_ROOM_BYTES:
            return f"the disk is full: the store has {room >> 10} KiB to grow into"
        return await super().write_fault()

    def erase_old_versions(self) -> None:
        with self._lock, suppress(sqlite3.Error):  # a later checkpoint reuses the log anyway
            self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _commit_batch(self, seen: int = 1) -> None:
        if seen < len(self._waiting) < MAX_COMMIT_BATCH:  # more are still arriving
            self._loop.call_soon(self._commit_batch, len(self._waiting))
            return
        batch, self._waiting = self._waiting[:MAX_COMMIT_BATCH], self._waiting[MAX_COMMIT_BATCH:]
        if self._waiting:
            self._loop.call_soon(self._commit_batch)
        batch = [(work, done) for work, done in batch if not done.cancelled()]
        outcomes = self._commit([work for work, _ in batch])
        for (_, done), outcome in zip(batch, outcomes, strict=True):
            resolve_future(done, *outcome)

    def _commit(self, works: list[Work]) -> list[WorkResult]:
        try:
            with self._committing(self._loop.call_soon):
                return self._do_each(works, self._tx)
        except Exception as error:
            # Retry each alone, so that a full disk does not fail work that only reads.
            return [(None, error)] if len(works) == 1 else [self._commit([work])[0] for work in works]

    def _transaction_lost(self, tx: Transaction) -> bool:
        return not self._connection.in_transaction

    def _translate_error(self, error: Exception) -> Exception:
        if not isinstance(error, sqlite3.Error):
            return error
        is_full = getattr(error, "sqlite_errorcode", None) in _NO_ROOM
        return (StoreFullError if is_full else StoreError)(f"the store cannot be used: {error}")

    @contextmanager
    def _committing(self, soon: Callable[..., object]) -> Iterator[None]:
        with self._lock:
            added = self._tx.records.added
            try:
                with self._space.limiting_growth(), self._connection:
                    self._connection.execute("BEGIN")
                    yield
                    if self.commit_hook and added:
                        self.commit_hook.before_commit(self._tx)
            except sqlite3.Error as error:
                self._write_failed = True
                raise self._translate_error(error) from error
            finally:
                self._tx.begin(None)
            if added:
                if self.commit_hook:
                    self.commit_hook.after_commit(added[-1])
                soon(self._announce, added)
