"""Transactions on PostgreSQL. One thread writes, a few read, and one follows what other nodes commit."""

import asyncio
import queue
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from itertools import count
from typing import NamedTuple

import psycopg

from epicd.domain.errors import StoreError, StoreFullError
from epicd.domain.records import Record
from epicd.store.database import MAX_COMMIT_BATCH, Store, T, Transaction, Work, WorkResult, resolve_future
from epicd.store.migrations import migrate_postgres
from epicd.store.postgres import listen_notify
from epicd.store.postgres.session import READING, WRITING, PostgresSession, PostgresSettings, translate_error

_READERS, _PAGE = 4, 500
_POLL_SECONDS = 1


class _WriteRequest(NamedTuple):
    work: Work
    on_done: Callable[..., object]  # takes the result and the error
    cancelled: Callable[[], bool]


class PostgresStore(Store):
    """Writers on all nodes take turns under one advisory lock. Work queued on this node shares one commit."""

    shared = True

    def __init__(self, database: PostgresSettings) -> None:
        super().__init__()
        self._database = database
        self._writing = PostgresSession(database)
        with self._writing.transaction(WRITING) as tx:
            migrate_postgres(self._writing)
            self._fetched = self._announced = (tx.records.head() or (0,))[0]
        self._own: set[str] = set()  # hashes of records that are written here and not yet announced
        self._queue: queue.SimpleQueue[_WriteRequest | None] = queue.SimpleQueue()
        self._idle: queue.SimpleQueue[PostgresSession] = queue.SimpleQueue()
        self._readers = ThreadPoolExecutor(_READERS, "store reader")
        self._closed = threading.Event()
        self._id, self._messages = secrets.token_hex(8), count(1)
        self._follower = 0  # the backend pid of the follower's connection
        self.label: Callable[[], str] = str  # how this node appears to the others
        self.on_message: Callable[[str], None] = lambda _text: None
        self._writer = threading.Thread(target=self._write, name="store writer", daemon=True)
        self._writer.start()
        threading.Thread(target=self._follow, name="store follower", daemon=True).start()

    async def transact(self, work: Callable[[Transaction], T]) -> T:
        done: asyncio.Future[T] = self._loop.create_future()
        self._enqueue(_WriteRequest(work, partial(self._soon, resolve_future, done), done.cancelled))
        return await done

    def transact_blocking(self, work: Callable[[Transaction], T]) -> T:
        done: Future[T] = Future()
        self._enqueue(_WriteRequest(work, partial(resolve_future, done), done.cancelled))
        return done.result()

    async def read(self, work: Callable[[Transaction], T]) -> T:
        self._check_open()
        return await self._loop.run_in_executor(self._readers, self.read_blocking, work)

    def read_blocking(self, work: Callable[[Transaction], T]) -> T:
        return self._with_reader(lambda session: work(session.tx))

    async def other_labels(self) -> list[tuple[str, float]]:
        """The label of each other connected node, and the seconds since the database last heard from it."""
        found = await self._loop.run_in_executor(self._readers, self._with_reader, listen_notify.labels)
        return [(label, seconds) for process, label, seconds in found if process != self._follower]

    def broadcast(self, text: str) -> None:
        """Sends to the other nodes' `on_message`, in order with this node's commits. The message may be lost."""
        send = partial(listen_notify.send, self._writing, self._id, next(self._messages), text)
        self._queue.put(_WriteRequest(lambda _tx: send(), lambda *_: None, lambda: False))

    def close(self) -> None:
        self._closed.set()
        self._queue.put(None)
        self._readers.shutdown(wait=False, cancel_futures=True)
        self._writer.join(self._database.timeout_seconds)
        while not self._idle.empty():
            self._idle.get().close()

    def _enqueue(self, request: _WriteRequest) -> None:
        self._check_open()
        self._queue.put(request)

    def _check_open(self) -> None:
        if self._closed.is_set():
            raise StoreError("the store is closed")

    def _with_reader(self, work: Callable[[PostgresSession], T]) -> T:
        try:
            session = self._idle.get_nowait()
        except queue.Empty:
            session = PostgresSession(self._database)
        try:
            with session.transaction(READING):
                return work(session)
        finally:
            if self._idle.qsize() < _READERS and not self._closed.is_set():
                self._idle.put(session)
            else:
                session.close()

    def _write(self) -> None:
        running = True
        while running:
            taken = [self._queue.get()]
            while len(taken) < MAX_COMMIT_BATCH and not self._queue.empty():
                taken.append(self._queue.get())
            running, requests = all(taken), [one for one in taken if one and not one.cancelled()]
            try:
                outcomes = self._commit([one.work for one in requests]) if requests else []
            except Exception as error:
                outcomes = [(None, error)] * len(requests)
            self._write_failed |= any(isinstance(error, StoreFullError) for _, error in outcomes)
            for request, outcome in zip(requests, outcomes, strict=True):
                request.on_done(*outcome)
        self._writing.close()

    def _commit(self, works: list[Work]) -> list[WorkResult]:
        session = self._writing
        added: list[Record] = []
        try:
            with session.transaction(WRITING) as tx:
                self._fetch(tx)
                outcomes = self._do_each(works, session, tx)
                if tx.records.added:
                    if self.commit_hook:
                        self.commit_hook.before_commit(tx)
                    listen_notify.send(session, self._id, 0, "")
                    added = tx.records.added
                    self._own.update(record.hash for record in added)
        except StoreError as error:
            if not (added and self._was_committed(added[-1], error)):
                raise
        if added:
            if self.commit_hook:
                self.commit_hook.after_commit(added[-1])
            self._hand_to_loop(added)
        return outcomes

    def _transaction_lost(self) -> bool:
        return self._writing.connection.closed

    def _translate_error(self, error: Exception) -> Exception:
        return translate_error(error) if isinstance(error, psycopg.Error) else error

    def _was_committed(self, last: Record, error: StoreError) -> bool:
        """After a connection is lost at COMMIT, take the write lock and look for the record in the audit chain."""
        deadline = time.monotonic() + self._database.timeout_seconds
        while time.monotonic() < deadline:
            with suppress(StoreError), self._writing.transaction(WRITING) as tx:
                return tx.records.hash_at(last.seq) == last.hash
            time.sleep(0.2)
        raise StoreError(f"{error}; the change may have been made, so look before you try again")

    def _follow(self) -> None:
        """Waits for each commit's NOTIFY. Also polls each second, which serves as this node's heartbeat."""
        assembler, messages = listen_notify.MessageAssembler(self._id), deque[str]()
        while not self._closed.is_set():
            with closing(PostgresSession(self._database)) as session, suppress(psycopg.Error):
                listen_notify.listen(session)
                shown, self._follower = None, session.connection.info.backend_pid
                while not self._closed.is_set():
                    if shown != (label := self.label()):
                        listen_notify.set_label(session, shown := label)
                    self._fetch(session.tx)
                    while messages:
                        self._soon(self.on_message, messages.popleft())
                    messages += assembler.assemble(session.connection.notifies(timeout=_POLL_SECONDS, stop_after=1))
            self._closed.wait(_POLL_SECONDS / 4)

    def _fetch(self, tx: Transaction) -> None:
        while records := tx.records.after(self._fetched, _PAGE):
            self._hand_to_loop(records)
            if len(records) < _PAGE:
                return

    def _hand_to_loop(self, records: list[Record]) -> None:
        """Called from the writer and the follower. The loop has every record up to `_fetched`, so it sees no gap."""
        self._soon(self._announce_new, records)
        self._fetched = records[-1].seq

    def _announce_new(self, records: list[Record]) -> None:
        if records := [one for one in records if one.seq > self._announced]:
            self._announced = records[-1].seq
            foreign = {one.seq for one in records if one.hash not in self._own}
            self._own.difference_update([one.hash for one in records])
            self._announce(records, foreign)

    def _soon(self, callback: Callable[..., object], *arguments: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(callback, *arguments)
