"""One connection to PostgreSQL, with the interface of a SQLite connection and a time-out on every wait."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.abc import RV, PQGen
from psycopg.conninfo import conninfo_attempts, conninfo_to_dict, make_conninfo

from epicd.domain.errors import EpicdError, InvalidError, StoreError, StoreFullError
from epicd.store.database import Transaction
from epicd.store.postgres import locks
from epicd.store.postgres.values import adapt
from epicd.store.sql import Cursor

_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_CONNECT_SECONDS = 5
_READ_ONLY = "default_transaction_read_only"
Statement = tuple[str, Sequence[Any]]


@dataclass(frozen=True)
class PostgresSettings:
    url: str
    timeout_seconds: float  # how many seconds a node may be silent

    @property
    def reply_seconds(self) -> float:
        """The longest wait for the server. Two frozen nodes may be ahead in the queue for a lock."""
        return 3 * self.timeout_seconds


class _TimedConnection(psycopg.Connection[Any]):
    timeout_seconds: float | None = None
    greeted_read_only = False  # wrongly, by a pooler that repeats what its server said before a promotion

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
        self._unsent: list[Statement] = []  # these go with the next statement, in one round trip
        self._has_begun = True  # False while a transaction's BEGIN is among them
        self._collecting = False
        self.tx = Transaction(self)

    @property
    def connection(self) -> _TimedConnection:
        assert self._connection, "`begin` comes first"
        return self._connection

    @property
    def is_writable(self) -> bool:
        """False after a failover has left this server behind. The server reports the setting when it changes."""
        return self.connection.greeted_read_only or self.connection.info.parameter_status(_READ_ONLY) != "on"

    def begin(self, *statements: Statement) -> Cursor:
        """Reconnects if the server has closed the connection, which is safe since these statements change nothing."""
        if self._connection and not self._connection.closed:
            try:
                cursor = self._send(statements)
                if self.is_writable:
                    return cursor
            except psycopg.Error:
                if not self._connection.closed:
                    raise
            self.close()
        self._connection = _connect(self._database)
        return self._send(statements)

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
            return self.connection.cursor()
        if self._unsent and statement.startswith("SELECT"):
            self.send_with_next(statement, values)
            return self.flush()
        self._prepare_write(statement)
        return self.connection.execute(_numbered(statement), values or None)

    def executemany(self, statement: str, rows: Iterable[Sequence[Any]], /) -> None:
        self._prepare_write(statement)
        self.connection.cursor().executemany(_numbered(statement), rows)

    def _prepare_write(self, statement: str) -> None:
        """A write goes alone and with bound values, since the server logs the text of a message that fails."""
        if locks.needs_whole_store(statement):
            self.tx.lock_store()
        if self._unsent:
            self.flush()

    def flush(self) -> Cursor:
        """Sends the statements that have been collected, and gives the last result."""
        statements, has_begun = self._unsent, self._has_begun
        self._unsent, self._has_begun = [], True
        return self._send(statements) if has_begun else self.begin(*statements)

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _send(self, statements: Sequence[Statement]) -> Cursor:
        """Sends one message, and gives the last result. The server's time-out for a silent node would not cover a
        pipeline, so a node that froze in the middle of one would keep its locks.
        """
        text = "; ".join(statement for statement, _ in statements).replace("%", "%%").replace("?", "%s")
        cursor = psycopg.ClientCursor(self.connection)
        cursor.execute(text, [value for _, values in statements for value in values])
        return cursor.set_result(-1)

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


def _connect_to_writable(url: str) -> _TimedConnection:
    """Asks each host in SQL. `target_session_attrs` trusts the greeting, which PgBouncer caches across a promotion."""
    reasons = []
    for attempt in conninfo_attempts(conninfo_to_dict(url)):
        try:
            connection = _TimedConnection.connect(
                make_conninfo("", **attempt),
                autocommit=True,
                cursor_factory=psycopg.RawCursor,
                connect_timeout=_CONNECT_SECONDS,
                client_encoding="utf8",
                application_name="epicd",
            )
            connection.timeout_seconds = _CONNECT_SECONDS
            if connection.execute("SHOW transaction_read_only").fetchone() == ("off",):
                connection.greeted_read_only = connection.info.parameter_status(_READ_ONLY) == "on"
                return connection
            reasons.append(f"{connection.info.host}:{connection.info.port} is read-only")
            connection.close()
        except psycopg.OperationalError as error:
            reasons.append(str(error).partition("\n")[0])
    raise psycopg.OperationalError("; ".join(reasons))


def _connect(database: PostgresSettings) -> _TimedConnection:
    """The server ends the session of a node that goes silent while it holds a lock, which frees the others."""
    limit = round(database.timeout_seconds * 1000)
    connection = _connect_to_writable(database.url)
    connection.timeout_seconds = database.reply_seconds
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
