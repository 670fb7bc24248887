"""One connection to PostgreSQL, with the interface of a SQLite connection and a time-out on every wait."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.abc import RV, PQGen

from epicd.domain.errors import EpicdError, InvalidError, StoreError, StoreFullError
from epicd.store.database import Transaction
from epicd.store.postgres.values import adapt
from epicd.store.sql import Cursor

# Every writer holds this advisory lock. There is one for each database, and it ends with the transaction.
WRITING = "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(hashtext('epicd'))"
READING = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_CONNECT_SECONDS = 5


@dataclass(frozen=True)
class PostgresSettings:
    url: str
    timeout_seconds: float  # how many seconds a node may be silent


class _TimedConnection(psycopg.Connection[Any]):
    timeout_seconds: float | None = None

    def wait(self, gen: PQGen[RV], interval: float = 0.1, timeout: float | None = None) -> RV:
        """A frozen server keeps its sockets open, so only a client-side time-out detects it."""
        if timeout is not None:
            return super().wait(gen, interval, timeout)
        try:
            return super().wait(gen, interval, self.timeout_seconds)
        except psycopg.errors._WaitTimeout:
            self.close()
            raise psycopg.OperationalError(f"it has not answered for {self.timeout_seconds:g}s") from None


class PostgresSession:
    """Connects on demand. Use it from one thread at a time."""

    def __init__(self, database: PostgresSettings) -> None:
        self._database = database
        self._connection: _TimedConnection | None = None
        self.tx = Transaction(self)

    @property
    def connection(self) -> _TimedConnection:
        assert self._connection, "`begin` comes first"
        return self._connection

    def begin(self, statement: str) -> None:
        """Reconnects if the server has closed the connection, which is safe before a transaction begins."""
        if self._connection and not self._connection.closed:
            try:
                self._connection.execute(statement)
                return
            except psycopg.Error:
                self.close()
        self._connection = _connect(self._database)
        self._connection.execute(statement)

    @contextmanager
    def transaction(self, kind: str) -> Iterator[Transaction]:
        self.tx.records.added = []
        try:
            self.begin(kind)
            yield self.tx
            self.connection.commit()
        except BaseException as error:
            self._rollback()
            if isinstance(error, psycopg.Error):
                raise translate_error(error) from error
            raise
        finally:
            self.tx.records.added = []

    def execute(self, statement: str, values: Sequence[Any] = (), /) -> Cursor:
        return self.connection.execute(_numbered(statement), values or None)

    def executemany(self, statement: str, rows: Iterable[Sequence[Any]], /) -> None:
        self.connection.cursor().executemany(_numbered(statement), rows)

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _rollback(self) -> None:
        try:
            if self._connection:
                self._connection.rollback()
        except psycopg.Error:
            self.close()


def translate_error(error: psycopg.Error) -> EpicdError:
    """A value that can never be stored is invalid, and must not be retried as an outage would be."""
    reason = error.diag.message_primary or str(error).partition("\n")[0]
    if isinstance(error, psycopg.DataError | psycopg.errors.ProgramLimitExceeded):
        return InvalidError(f"PostgreSQL cannot take this value: {reason}")
    kind = StoreFullError if isinstance(error, psycopg.errors.DiskFull) else StoreError
    return kind(f"the store cannot be used: PostgreSQL: {' '.join(reason.split())}")


def _connect(database: PostgresSettings) -> _TimedConnection:
    """The server ends the session of a node that goes silent while it holds the lock, which frees the others."""
    limit = round(database.timeout_seconds * 1000)
    connection = _TimedConnection.connect(
        database.url,
        autocommit=True,
        cursor_factory=psycopg.RawCursor,
        connect_timeout=_CONNECT_SECONDS,
        client_encoding="utf8",
        application_name="epicd",
    )
    connection.timeout_seconds = 3 * database.timeout_seconds  # two frozen nodes may be ahead in the queue for the lock
    adapt(connection.adapters)
    connection.execute(
        f"SET idle_in_transaction_session_timeout = {limit}; SET tcp_user_timeout = {limit}; "
        "SET tcp_keepalives_idle = 60; "
        # If a database crash could undo a recorded dispatch, the call could be sent twice.
        "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
    )
    return connection


@lru_cache(maxsize=1000)
def _numbered(statement: str) -> str:
    first, *rest = statement.split("?")
    return first + "".join(f"${number}{text}" for number, text in enumerate(rest, 1))
