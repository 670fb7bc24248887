"""A connection to a writable PostgreSQL server, with a time-out on every wait."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import psycopg
from psycopg import abc, generators, pq
from psycopg.adapt import PyFormat, Transformer
from psycopg.conninfo import conninfo_attempts, conninfo_to_dict, make_conninfo

from epicd.store.postgres.values import adapt

_CONNECT_SECONDS = 5
_MAX_PREPARED = 500
_MAX_PREPARED_VALUES = 50  # a statement with more has a list of values, whose length seldom repeats
_READ_ONLY = b"default_transaction_read_only"
Statement = tuple[str, Sequence[Any]]


@dataclass(frozen=True)
class Result:
    rows: list[Any]
    rowcount: int

    def __iter__(self) -> Iterator[Any]:
        return iter(self.rows)

    def fetchone(self) -> Any:
        return self.rows[0] if self.rows else None

    def fetchall(self) -> list[Any]:
        return self.rows


class PostgresConnection(psycopg.Connection[Any]):
    """`send` and `send_together` use libpq, since with several threads a psycopg cursor takes three times the CPU."""

    timeout_seconds: float | None = None
    greeted_read_only = False  # wrongly, by a pooler that repeats what its server said before a promotion

    @property
    def is_writable(self) -> bool:
        """False after a failover has left this server behind. The server reports the setting when it changes."""
        return self.greeted_read_only or self.pgconn.parameter_status(_READ_ONLY) != b"on"

    @cached_property
    def _transformer(self) -> abc.Transformer:
        return Transformer(self)

    @cached_property
    def _statement_names(self) -> dict[tuple[str, tuple[int, ...] | None], bytes]:
        return {}

    def wait(self, gen: abc.PQGen[abc.RV], interval: float = 0.1, timeout: float | None = None) -> abc.RV:
        """A frozen server keeps its sockets open, so only a client-side time-out detects it."""
        if timeout is not None:
            return super().wait(gen, interval, timeout)
        try:
            return super().wait(gen, interval, self.timeout_seconds)
        except psycopg.errors._WaitTimeout:
            self.close()
            raise psycopg.OperationalError(f"it has not answered for {self.timeout_seconds:g}s") from None

    def send(self, statement: str, values: Sequence[Any] = ()) -> Result:
        """Sends one statement with bound values."""
        dumped = self._transformer.dump_sequence(values, [PyFormat.AUTO] * len(values))
        types, formats = self._transformer.types, self._transformer.formats
        if len(values) > _MAX_PREPARED_VALUES:
            self.pgconn.send_query_params(numbered(statement).encode(), dumped, types, formats)
        else:
            self.pgconn.send_query_prepared(self._prepare(statement, types), dumped, formats)
        return self._receive()

    def send_together(self, statements: Sequence[Statement]) -> Result:
        """Sends one message, and gives the last result. The server's time-out for a silent node would not cover a
        pipeline, so a node that froze in the middle of one would keep its locks.
        """
        self.pgconn.send_query(b"; ".join(self._with_literals(*one) for one in statements))
        return self._receive()

    def _prepare(self, statement: str, types: tuple[int, ...] | None) -> bytes:
        names = self._statement_names
        if (statement, types) not in names:
            if len(names) == _MAX_PREPARED:
                self.send_together([("DEALLOCATE ALL", ())])
                names.clear()
            self.pgconn.send_prepare(name := b"epicd_%d" % len(names), numbered(statement).encode(), types)
            self._receive()
            names[statement, types] = name
        return names[statement, types]

    def _with_literals(self, statement: str, values: Sequence[Any]) -> bytes:
        literals = (b"NULL" if one is None else self._transformer.as_literal(one) for one in values)
        return statement.replace("%", "%%").replace("?", "%b").encode() % tuple(literals)

    def _receive(self) -> Result:
        results = self.wait(generators.execute(self.pgconn))
        for result in results:
            if result.status == pq.ExecStatus.FATAL_ERROR:
                raise psycopg.errors.error_from_result(result)
        last = results[-1]
        self._transformer.set_pgresult(last)
        try:
            return Result(self._transformer.load_rows(0, last.ntuples, tuple), last.command_tuples or 0)
        finally:
            self._transformer.set_pgresult(None)


def connect(url: str, timeout_seconds: float, reply_seconds: float) -> PostgresConnection:
    """The server ends the session of a node that goes silent while it holds a lock, which frees the others."""
    limit = round(timeout_seconds * 1000)
    connection = _connect_to_writable(url)
    connection.timeout_seconds = reply_seconds
    adapt(connection.adapters)
    connection.execute(
        f"SET idle_in_transaction_session_timeout = {limit}; SET tcp_user_timeout = {limit}; "
        "SET tcp_keepalives_idle = 60; "
        "DEALLOCATE ALL; "  # a pooler may not have reset the session
        # If a database crash could undo a recorded dispatch, the call could be sent twice.
        "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
    )
    return connection


def _connect_to_writable(url: str) -> PostgresConnection:
    """Asks each host in SQL. `target_session_attrs` trusts the greeting, which PgBouncer caches across a promotion."""
    reasons = []
    for attempt in conninfo_attempts(conninfo_to_dict(url)):
        try:
            connection = PostgresConnection.connect(
                make_conninfo("", **attempt),
                autocommit=True,
                prepare_threshold=None,  # or psycopg's rollback would drop the statements that `send` prepared
                cursor_factory=psycopg.RawCursor,
                connect_timeout=_CONNECT_SECONDS,
                client_encoding="utf8",
                application_name="epicd",
            )
            connection.timeout_seconds = _CONNECT_SECONDS
            if connection.execute("SHOW transaction_read_only").fetchone() == ("off",):
                connection.greeted_read_only = not connection.is_writable
                return connection
            reasons.append(f"{connection.info.host}:{connection.info.port} is read-only")
            connection.close()
        except psycopg.OperationalError as error:
            reasons.append(str(error).partition("\n")[0])
    raise psycopg.OperationalError("; ".join(reasons))


@lru_cache(maxsize=1000)
def numbered(statement: str) -> str:
    first, *rest = statement.split("?")
    return first + "".join(f"${number}{text}" for number, text in enumerate(rest, 1))
