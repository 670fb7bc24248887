"""Transactions on PostgreSQL. A few threads write, a few read, and one follows what other nodes commit."""

import asyncio
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import count

import psycopg

from epicd.domain.errors import StoreError, StoreFullError
from epicd.domain.records import Record
from epicd.store.database import LockNeededError, Store, T, Transaction, Work, WorkResult, resolve_future
from epicd.store.migrations import migrate_postgres
from epicd.store.postgres import listen_notify, locks
from epicd.store.postgres.follower import Follower
from epicd.store.postgres.sequences import align_sequences
from epicd.store.postgres.session import PostgresSession, PostgresSettings, translate_error
from epicd.store.postgres.write_queue import WriteQueue, WriteRequest

_WRITERS = _READERS = 4
_MAX_LOCKS, _MAX_RESTARTS = 50, 5  # work that needs more of either locks the whole store


class PostgresStore(Store):
    """Writers on all nodes work at once, under the locks that `locks` describes."""

    shared = True

    def __init__(self, database: PostgresSettings) -> None:
        super().__init__()
        self._database = database
        with closing(PostgresSession(database)) as session, session.writing() as tx:
            migrate_postgres(session)
            align_sequences(session)
            session.execute(locks.DEFINE_SHARING)
            self.follower = Follower(database, (tx.records.head() or (0,))[0], self._soon, self._announce)
        self._queue = WriteQueue(_WRITERS)
        self._idle: queue.SimpleQueue[PostgresSession] = queue.SimpleQueue()
        self._readers = ThreadPoolExecutor(_READERS, "store reader")
        self._closed = threading.Event()
        self._messages = count(1)
        self._writers = [
            threading.Thread(target=self._write, name="store writer", daemon=True) for _ in range(_WRITERS)
        ]
        follower = threading.Thread(target=self.follower.run, args=[self._closed], name="store follower", daemon=True)
        for thread in (*self._writers, follower):
            thread.start()

    async def transact(self, work: Callable[[Transaction], T], *, run: str | None = None, lock: str | None = None) -> T:
        done: asyncio.Future[T] = self._loop.create_future()
        self._enqueue(work, run, lock, partial(self._soon, resolve_future, done), done.cancelled)
        return await done

    def transact_blocking(self, work: Callable[[Transaction], T], *, lock: str | None = None) -> T:
        done: Future[T] = Future()
        self._enqueue(work, None, lock, partial(resolve_future, done), done.cancelled)
        return done.result()

    async def read(self, work: Callable[[Transaction], T]) -> T:
        self._check_open()
        return await self._loop.run_in_executor(self._readers, self.read_blocking, work)

    def read_blocking(self, work: Callable[[Transaction], T]) -> T:
        return self._with_reader(lambda session: work(session.tx))

    async def others(self) -> list[listen_notify.Presence]:
        """The other nodes that are connected."""
        found = await self._loop.run_in_executor(self._readers, self._with_reader, listen_notify.present)
        return [one for one in found if one.process != self.follower.process]

    def broadcast(self, run: str, text: str) -> None:
        """Sends to the other nodes' `on_message`, in order with this node's commits for the run. It may be lost."""
        send = partial(listen_notify.send, sender=self.follower.process, number=next(self._messages), text=text)
        self._queue.put(WriteRequest(lambda tx: send(tx.connection), run, frozenset(), lambda *_: None))

    def close(self) -> None:
        self._closed.set()
        self._queue.close()
        self._readers.shutdown(wait=False, cancel_futures=True)
        deadline = time.monotonic() + self._database.timeout_seconds
        for writer in self._writers:
            writer.join(max(deadline - time.monotonic(), 0))
        while not self._idle.empty():
            self._idle.get().close()

    def _enqueue(
        self,
        work: Work,
        run: str | None,
        lock: str | None,
        on_done: Callable[..., object],
        cancelled: Callable[[], bool],
    ) -> None:
        self._check_open()
        self._queue.put(WriteRequest(work, run, frozenset([lock] if lock else ()), on_done, cancelled))

    def _check_open(self) -> None:
        if self._closed.is_set():
            raise StoreError("the store is closed")

    def _with_reader(self, work: Callable[[PostgresSession], T]) -> T:
        try:
            session = self._idle.get_nowait()
        except queue.Empty:
            session = PostgresSession(self._database)
        try:
            with session.reading():
                return work(session)
        finally:
            if self._idle.qsize() < _READERS and not self._closed.is_set():
                self._idle.put(session)
            else:
                session.close()

    def _write(self) -> None:
        with closing(PostgresSession(self._database)) as session:
            while batch := self._queue.take():
                requests, again = [one for one in batch if not one.cancelled()], []
                try:
                    outcomes = self._commit_in_turn(session, requests) if requests else []
                except Exception as error:
                    outcomes = [(None, error)] * len(requests)
                self._write_failed |= any(isinstance(error, StoreFullError) for _, error in outcomes)
                for request, (result, failure) in zip(requests, outcomes, strict=True):
                    if retry := _with_more_locks(request, failure):
                        again.append(retry)
                    else:
                        request.on_done(result, failure)
                self._queue.finish(batch, again)

    def _commit_in_turn(self, session: PostgresSession, requests: list[WriteRequest]) -> list[WorkResult]:
        """Begins again when the wait for the chain's lock times out, for as long as a session waits for a reply."""
        deadline = time.monotonic() + self._database.reply_seconds
        while True:
            try:
                return self._commit(session, requests)
            except StoreError as error:
                if not isinstance(error.__cause__, psycopg.errors.LockNotAvailable) or time.monotonic() > deadline:
                    raise

    def _commit(self, session: PostgresSession, requests: list[WriteRequest]) -> list[WorkResult]:
        added: list[Record] = []
        try:
            with session.writing(frozenset(name for one in requests for name in one.locks or ()) or None) as tx:
                if len(requests) > 1:
                    session.flush()  # a failure to begin is that of the whole batch
                outcomes: list[WorkResult] = [
                    self._do_in_savepoint(one.work, tx) if len(requests) > 1 else (one.work(tx), None)
                    for one in requests
                ]
                added = self._append_records(session)
        except StoreError as error:
            if not (added and self._was_committed(session, added[-1], error)):
                raise
        if added:
            if self.commit_hook:
                self.commit_hook.after_commit(added[-1])
            self.follower.on_commit(session, added)
        return outcomes

    def _append_records(self, session: PostgresSession) -> list[Record]:
        """Holds the chain's lock from the reading of its head until the COMMIT, which is the next round trip."""
        records = session.tx.records
        if not (records.added or records.deferred):
            return []
        listen_notify.send(session, self.follower.process, 0, "")
        # Without a limit, each waiting writer of a frozen node would get the lock in turn, and hold it for a time-out.
        session.send_with_next(locks.LIMIT_WAIT, [round(self._database.timeout_seconds * 500)])
        session.send_with_next(locks.CHAIN)
        session.send_writes_with_commit()
        records.link_deferred()
        if self.commit_hook:
            self.commit_hook.before_commit(session.tx)
        self.follower.own.update(record.hash for record in records.added)
        return records.added

    def _transaction_lost(self, tx: Transaction) -> bool:
        return bool(tx.connection.connection.closed)

    def _translate_error(self, error: Exception) -> Exception:
        return translate_error(error) if isinstance(error, psycopg.Error) else error

    def _was_committed(self, session: PostgresSession, last: Record, error: StoreError) -> bool:
        """After a connection is lost at COMMIT, lock the store and look for the record in the audit chain."""
        deadline = time.monotonic() + self._database.timeout_seconds
        while time.monotonic() < deadline:
            with suppress(StoreError), session.writing() as tx:
                return tx.records.hash_at(last.seq) == last.hash
            time.sleep(0.2)
        raise StoreError(f"{error}; the change may have been made, so look before you try again")

    def _soon(self, callback: Callable[..., object], *arguments: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(callback, *arguments)


def _with_more_locks(request: WriteRequest, failure: Exception | None) -> WriteRequest | None:
    """The request to try next, if this one lacked a lock or met a deadlock on rows."""
    if (
        isinstance(failure, LockNeededError)
        and 0 < len(failure.names) <= _MAX_LOCKS
        and request.restarts < _MAX_RESTARTS
    ):
        return replace(request, names=request.names | failure.names, restarts=request.restarts + 1)
    is_deadlock = failure is not None and isinstance(failure.__cause__, psycopg.errors.DeadlockDetected)
    if request.locks and (is_deadlock or isinstance(failure, LockNeededError)):
        return replace(request, run=None, names=frozenset())
    return None
