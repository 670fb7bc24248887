"""Transactions on one connection to PostgreSQL, with the interface of a SQLite connection."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import psycopg

from epicd.domain.errors import EpicdError, InvalidError, StoreError, StoreFullError
from epicd.store.database import Transaction
from epicd.store.postgres import locks
from epicd.store.postgres.connection import PostgresConnection, Result, Statement, connect, numbered
from epicd.store.sql import Cursor

_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"


@dataclass(frozen=True)
class PostgresSettings:
    url: str
    timeout_seconds: float  # how many seconds a node may be silent

    @property
    def reply_seconds(self) -> float:
        """The longest wait for the server. Two frozen nodes may be ahead in the queue for a lock."""
        return 3 * self.timeout_seconds


class PostgresSession:
    """Connects on demand. Use it from one thread at a time."""

    def __init__(self, database: PostgresSettings) -> None:
        self._database = database
        self._connection: PostgresConnection | None = None
        self._unsent: list[Statement] = []  # these go with the next statement, in one round trip
        self._has_begun = True  # False while a transaction's BEGIN is among them
        self._collecting = False
        self.tx = Transaction(self)

    @property
    def connection(self) -> PostgresConnection:
        assert self._connection, "`begin` comes first"
        return self._connection

    def begin(self, *statements: Statement) -> Cursor:
        """Reconnects if the server has closed the connection, which is safe since these statements commit nothing."""
        if self._connection and not self._connection.closed:
            try:
                result = self._connection.send_together(statements)
                if self._connection.is_writable:
                    return result
            except psycopg.Error:
                if not self._connection.closed and self._connection.is_writable:
                    raise
            self.close()
        self._connection = connect(self._database.url, self._database.timeout_seconds, self._database.reply_seconds)
        return self._connection.send_together(statements)

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        with self._transaction((_READING, ()), None):
            yield self.tx

    @contextmanager
    def writing(self, names: frozenset[str] | None = None) -> Iterator[Transaction]:
        """Holds the locks with these names from the first statement on, or else the whole store from the start."""
        with self._transaction((locks.sharing(len(names)), [*names]) if names else (locks.WHOLE_STORE, ()), names):
            if not names:
                self.flush()
            yield self.tx

    @contextmanager
    def _transaction(self, begin: Statement, names: frozenset[str] | None) -> Iterator[None]:
        self.tx.begin(names)
        self._unsent, self._has_begun = [begin], False
        try:
            yield
            if not self._has_begun:  # the first message may be sent twice, so it cannot hold the COMMIT
                self.flush()
            self.send_with_next("COMMIT")
            self.flush()
        except BaseException as error:
            self._rollback(error)
            if isinstance(error, psycopg.Error):
                raise translate_error(error) from error
            raise
        finally:
            self._unsent, self._has_begun, self._collecting = [], True, False
            self.tx.begin(None)

    def send_with_next(self, statement: str, values: Sequence[Any] = ()) -> None:
        self._unsent.append((statement, values))

    def send_writes_with_commit(self) -> None:
        """From here on, an INSERT is only collected, and goes in the same round trip as the COMMIT."""
        self._collecting = True

    def execute(self, statement: str, values: Sequence[Any] = (), /) -> Cursor:
        if statement.startswith(("SAVEPOINT", "RELEASE")) or (self._collecting and statement.startswith("INSERT")):
            self.send_with_next(statement, values)
            return Result([], 0)
        if statement.startswith("ROLLBACK") or (self._unsent and statement.startswith("SELECT")):
            return self.flush((statement, values))
        self._before_sending_alone(statement)
        return self.connection.send(statement, values)

    def executemany(self, statement: str, rows: Iterable[Sequence[Any]], /) -> None:
        self._before_sending_alone(statement)
        self.connection.cursor().executemany(numbered(statement), rows)

    def _before_sending_alone(self, statement: str) -> None:
        """A write goes alone and with bound values, since the server logs the text of a message that fails."""
        if locks.needs_whole_store(statement):
            self.tx.lock_store()
        if self._unsent:
            self.flush()

    def flush(self, *more: Statement) -> Cursor:
        """Sends the statements that have been collected, and these. Gives the last result."""
        unsent, has_begun = self._unsent, self._has_begun
        self._unsent, self._has_begun = [], True
        try:
            return self.connection.send_together([*unsent, *more]) if has_begun else self.begin(*unsent, *more)
        except UnicodeEncodeError:  # Nothing was sent. Without its SAVEPOINT, a rollback would undo earlier work too.
            self._unsent, self._has_begun = unsent, has_begun
            raise

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _rollback(self, cause: BaseException) -> None:
        try:
            if isinstance(cause, psycopg.errors.ReadOnlySqlTransaction):
                self.close()
            elif self._connection:
                self._connection.rollback()
        except psycopg.Error:
            self.close()


def translate_error(error: psycopg.Error) -> EpicdError:
    """A value that can never be stored is invalid, and must not be retried as an outage would be."""
    reason = error.diag.message_primary or str(error).partition("\n")[0]
    if isinstance(error, psycopg.DataError | psycopg.errors.ProgramLimitExceeded):
        return InvalidError(f"PostgreSQL cannot take this value: {reason}")
    kind = StoreFullError if isinstance(error, psycopg.errors.DiskFull) else StoreError
    translated = kind(f"the store cannot be used: PostgreSQL: {' '.join(reason.split())}")
    translated.__cause__ = error
    return translated
