"""The SQLite store: one file, and one connection to it."""

import asyncio
import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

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


@dataclass
class _Batch:
    """The work that has been done in the open transaction."""

    closing: ExitStack
    done: list[tuple[Work, asyncio.Future[Any], WorkResult]] = field(default_factory=list)
    ahead: list[str] = field(default_factory=list)  # runs that have gone on without waiting for the commit
    reads: list[tuple[Work, asyncio.Future[Any]]] = field(
        default_factory=list
    )  # these wait, to see only what is stored

    def __len__(self) -> int:
        return len(self.done) + len(self.ahead)


class SqliteStore(Store):
    """Transactions run on the event loop, because a hand-over to a thread costs more than the work.

    A transaction stays open for as long as each turn of the loop brings more work, and all of that shares one commit.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._loop_thread = threading.get_ident()
        self._waiting: deque[tuple[Work, asyncio.Future[Any]]] = deque()
        self._batch: _Batch | None = None
        self._turn: asyncio.Handle | None = None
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
        done: asyncio.Future[T] = self._loop.create_future()
        self._waiting.append((work, done))
        self._turn = self._turn or self._loop.call_soon(self._take_turn)
        return await done

    async def transact_ahead(self, work: Callable[[Transaction], T], *, run: str) -> T:
        self._do_waiting()
        if len(self._batch or ()) >= MAX_COMMIT_BATCH:
            return await self.transact(work)
        self._turn = self._turn or self._loop.call_soon(self._take_turn)
        result, error = self._do(work)
        if error:
            raise error
        assert self._batch is not None
        self._batch.ahead.append(run)
        return cast(T, result)

    async def read(self, work: Callable[[Transaction], T]) -> T:
        if self._batch is None:
            return self.read_blocking(work)
        done: asyncio.Future[T] = self._loop.create_future()
        self._batch.reads.append((work, done))
        return await done

    def read_blocking(self, work: Callable[[Transaction], T]) -> T:
        self._commit_if_on_loop()
        with self._lock:
            try:
                return work(self._tx)
            except sqlite3.Error as error:
                raise self._translate_error(error) from error

    def transact_blocking(self, work: Callable[[Transaction], T], *, lock: str | None = None) -> T:
        self._commit_if_on_loop()
        with self._committing(self._loop.call_soon_threadsafe):
            return work(self._tx)

    async def write_fault(self) -> str | None:
        if (room := self._space.room()) < _MIN_ROOM_BYTES:
            return f"the disk is full: the store has {room >> 10} KiB to grow into"
        return await super().write_fault()

    def erase_old_versions(self) -> None:
        self._commit_if_on_loop()
        with self._lock, suppress(sqlite3.Error):  # a later checkpoint reuses the log anyway
            self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._commit_if_on_loop()
        with self._lock:
            self._connection.close()

    def _take_turn(self) -> None:
        """Work that was done in this turn may have started a task, whose first work can share the commit."""
        self._turn = None
        if not (self._do_waiting() and len(self._batch or ()) < MAX_COMMIT_BATCH):
            self._commit()
        if self._waiting or self._batch is not None:
            self._turn = self._loop.call_soon(self._take_turn)

    def _do_waiting(self) -> bool:
        had_work = bool(self._waiting)
        while self._waiting and len(self._batch or ()) < MAX_COMMIT_BATCH:
            work, done = self._waiting.popleft()
            if not done.cancelled():
                outcome = self._do(work)
                if self._batch is None:
                    resolve_future(done, *outcome)
                else:
                    self._batch.done.append((work, done, outcome))
        return had_work

    def _do(self, work: Work) -> WorkResult:
        """Does the work in the open transaction, or in a new one. A new one is not left open if the work fails."""
        if self._batch is not None:
            try:
                return self._do_in_savepoint(work, self._tx)
            except Exception as error:
                self._commit(error)  # so that the others are not lost with this work
        try:
            with ExitStack() as stack:
                stack.enter_context(self._committing(self._loop.call_soon))
                result = work(self._tx)
                self._batch = _Batch(stack.pop_all())
                return result, None
        except Exception as error:
            return None, error

    def _commit_if_on_loop(self) -> None:
        """The loop holds the lock while a transaction is open, so only another thread may wait for the lock."""
        if threading.get_ident() == self._loop_thread:
            self._commit()

    def _commit(self, failure: Exception | None = None) -> None:
        """If the commit fails, does each work again alone, so that a full disk fails only work that needs room."""
        if (batch := self._batch) is None:
            return
        self._batch = None
        try:
            with batch.closing:
                if failure:
                    raise failure
        except Exception as error:
            self._tx.rolled_back.update(dict.fromkeys(batch.ahead, str(error)))
            was_alone = len(batch) == 1 and not failure
            for work, done, _ in batch.done:
                resolve_future(done, *((None, error) if was_alone else _outcome(self.transact_blocking, work)))
        else:
            for _, done, outcome in batch.done:
                resolve_future(done, *outcome)
        for work, done in batch.reads:
            resolve_future(done, *_outcome(self.read_blocking, work))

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


def _outcome(method: Callable[[Work], Any], work: Work) -> WorkResult:
    try:
        return method(work), None
    except Exception as error:
        return None, error
