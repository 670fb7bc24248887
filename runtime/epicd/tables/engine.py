"""Runs SQL over one table, in a read-only SQLite database in memory."""

import ipaddress
import json
import re
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from sqlite_utils import Database

from epicd.domain.errors import InvalidError, TooLargeError
from epicd.tables.cells import compare_version
from epicd.tables.table import CONVERSIONS, Column, Table

TABLE = "result"
MAX_SECONDS = 20
MAX_VALUE = 32 << 20  # bytes
_ALLOWED = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_HUMP = r"(?-i:(?<=[a-z])(?=[A-Z]))"
_PRIVATE = "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 127.0.0.0/8 169.254.0.0/16 fc00::/7 fe80::/10 ::1"


@dataclass(frozen=True)
class SqlRows:
    names: Sequence[str]
    rows: Sequence[tuple[Any, ...]]
    is_cut: bool


class TableEngine:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def run(self, sql: str, most: int) -> SqlRows:
        deadline = time.monotonic() + MAX_SECONDS
        self._connection.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        try:
            with closing(self._connection.execute(sql)) as cursor:
                rows = cursor.fetchmany(most + 1)
                return SqlRows([one[0] for one in cursor.description or ()], rows[:most], len(rows) > most)
        except sqlite3.Error as error:
            if time.monotonic() > deadline:
                raise TooLargeError(f"the query takes more than {MAX_SECONDS} s") from None
            reason = str(error).replace("not authorized", "it may only read")
            raise InvalidError(f"the query cannot be run: {reason}") from None


@contextmanager
def open_table(table: Table, columns: Iterable[Column]) -> Iterator[TableEngine]:
    """Blocking. Loads only these columns. A row's `rowid` is its number, from 1."""
    loaded = list(dict.fromkeys(columns)) or [Column("value")]
    with closing(sqlite3.connect(":memory:")) as connection:
        Database(connection, execute_plugins=False).create_table(TABLE, {one.name: _type(one) for one in loaded})
        rows = zip(*(_stored(one, table.size) for one in loaded), strict=True)
        connection.executemany(f"INSERT INTO {TABLE} VALUES ({', '.join('?' * len(loaded))})", rows)
        connection.execute("PRAGMA temp_store = MEMORY")
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE)
        connection.set_authorizer(lambda action, *_: sqlite3.SQLITE_OK if action in _ALLOWED else sqlite3.SQLITE_DENY)
        for name, convert in CONVERSIONS.items():
            connection.create_function(name, 1, lru_cache(4096)(convert), deterministic=True)
        for test in (has, has_word, in_cidr, compare_version):
            connection.create_function(test.__name__, 2, test, deterministic=True)
        connection.create_aggregate("count_members", 1, _Members)
        yield TableEngine(connection)


class _Members:
    """Counts the distinct members of lists."""

    def __init__(self) -> None:
        self._seen: set[object] = set()

    def step(self, cell: object) -> None:
        self._seen.update(members(cell))

    def finalize(self) -> int:
        return len(self._seen)


def members(cell: object) -> list[Any]:
    """The members of a list cell, which is stored as JSON."""
    with suppress(ValueError):
        if isinstance(cell, str) and cell.startswith("["):
            return list(json.loads(cell))
    return [] if cell is None else [cell]


def has(cell: object, member: object) -> bool:
    return member in members(cell)


def has_word(cell: object, text: object) -> bool:
    return cell is not None and bool(_word_pattern(str(text)).search(str(cell)))


@lru_cache(maxsize=256)
def _word_pattern(text: str) -> re.Pattern[str]:
    """`web` is in `web-01`, `web01` and `StopWeb`, but `10.0.0.1` is not in `10.0.0.15`."""
    before = r"(?<![^\W_])(?<!\d\.)" if text[:1].isdigit() else rf"(?:(?<![^\W_])|{_HUMP})" * text[:1].isalpha()
    after = r"(?!\.?\d)" if text[-1:].isdigit() else rf"(?:s|ed|ing)?(?:(?![^\W\d_])|{_HUMP})" * text[-1:].isalpha()
    return re.compile(before + re.escape(text) + after, re.IGNORECASE)


@lru_cache(maxsize=4096)
def in_cidr(cell: object, network: object) -> bool | None:
    """`network` may be `private`."""
    try:
        address = ipaddress.ip_address(str(cell))
    except ValueError:
        return None
    ranges = _PRIVATE.split() if network == "private" else [str(network)]
    return any(address in ipaddress.ip_network(one, strict=False) for one in ranges)


def _type(column: Column) -> type:
    """`bytes` gives a column in which SQLite converts nothing, for cells of mixed types."""
    kinds = set(map(type, column.cells))
    return str if kinds <= {str} else int if kinds <= {int, bool} else float if kinds == {float} else bytes


def _stored(column: Column, size: int) -> list[Any]:
    stored: list[Any] = [None] * size
    for row, cell in zip(column.rows, column.cells, strict=True):
        stored[row] = json.dumps(cell, ensure_ascii=False) if isinstance(cell, tuple) else cell
    return stored
