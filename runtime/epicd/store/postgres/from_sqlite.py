"""Copies a single machine's store into an empty PostgreSQL database."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import psycopg

from epicd.domain.errors import ConflictError, StoreError
from epicd.store.database import T, Transaction
from epicd.store.migrations import migrate, migrate_postgres, tables
from epicd.store.postgres.session import PostgresSession, PostgresSettings, translate_error
from epicd.store.sql import Connection


def copy_from_sqlite(
    source: Path, database: PostgresSettings, before_commit: Callable[[Transaction], T]
) -> tuple[dict[str, int], T]:
    """Atomic; aborts if `before_commit` raises. Returns each table's row count, and the result of `before_commit`."""
    try:
        with (
            closing(sqlite3.connect(source, isolation_level=None)) as old,
            closing(PostgresSession(database)) as new,
            new.writing() as tx,
        ):
            migrate(old)
            migrate_postgres(new)
            if used := next((one for one in tables() if _count(new, one)), None):
                raise ConflictError(f"the database is in use already (it has {used}); make an empty one")
            counts = {table: _copy(old, new, table) for table in tables()}
            result = before_commit(tx)
    except sqlite3.Error as error:
        raise StoreError(f"cannot read {source}: {error}") from None
    return counts, result


def _copy(old: sqlite3.Connection, new: PostgresSession, table: str) -> int:
    rows = old.execute(f"SELECT * FROM {table}")
    columns = ", ".join(column[0] for column in rows.description)
    try:
        with new.connection.cursor().copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
    except psycopg.Error as error:
        cause = translate_error(error)
        raise type(cause)(f"nothing was moved, since the table {table} could not be: {cause}") from None
    if (count := _count(new, table)) != _count(old, table):
        raise StoreError(f"{table} did not arrive whole")
    return count


def _count(connection: Connection, table: str) -> int:
    return int(connection.execute(f"SELECT COUNT(*) FROM {table}").fetchone()[0])
