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


def in_clause(values: Sized) -> str:
    """PostgreSQL accepts no empty list, so no values give `IN (NULL)`."""
    return f"IN ({', '.join('?' * len(values)) or 'NULL'})"
