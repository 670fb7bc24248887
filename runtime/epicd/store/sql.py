"""The connection interface that tables use. Statements use `?` for each value, and suit SQLite and PostgreSQL."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Protocol


class Cursor(Protocol):
    @property
    def rowcount(self) -> int: ...

    def __iter__(self) -> Iterator[Any]: ...

    def fetchone(self) -> Any: ...

    def fetchall(self) -> list[Any]: ...


class Connection(Protocol):
    def execute(self, statement: str, values: Sequence[Any] = (), /) -> Cursor: ...

    def executemany(self, statement: str, rows: Iterable[Sequence[Any]], /) -> object: ...


class Table:
    """The queries on one table, or on a few related tables, within a transaction."""

    def __init__(self, connection: Connection) -> None:
        self._sql = connection.execute
        self._many = connection.executemany

    def _value(self, statement: str, *values: object) -> Any | None:
        """The first column of the first row, or None if there is no row."""
        return next((row[0] for row in self._sql(statement, values)), None)


def in_clause(values: Sized) -> str:
    """PostgreSQL accepts no empty list, so no values give `IN (NULL)`."""
    return f"IN ({', '.join('?' * len(values)) or 'NULL'})"
