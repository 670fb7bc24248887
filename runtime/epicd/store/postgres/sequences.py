"""The sequences that number rows. They are no part of the store's format, so each start works them out again."""

from epicd.store.migrations import tables
from epicd.store.sql import Connection

_NUMBERED = (
    "SELECT table_name FROM information_schema.columns WHERE column_name = 'number' AND table_schema = current_schema()"
)


def align_sequences(connection: Connection) -> None:
    """Gives each numbered table a sequence that is past its rows, which may have been copied or written without one."""
    for table in {name for (name,) in connection.execute(_NUMBERED)}.intersection(tables()):
        connection.execute(f"CREATE SEQUENCE IF NOT EXISTS {table}_number")
        is_behind = f"MAX(number) >= (SELECT last_value FROM {table}_number)"
        connection.execute(f"SELECT setval('{table}_number', MAX(number)) FROM {table} HAVING {is_behind}")
