"""The audit table. Rows are added at one end and pruned at the other; nothing updates one."""

import json

from epicd.domain.records import Record, RecordQuery
from epicd.store.sql import Connection, Table

_COLUMNS = ", ".join(Record._fields)
_INSERT = f"INSERT INTO audit ({_COLUMNS}) VALUES ({', '.join('?' * len(Record._fields))})"
_TESTS = {"since": "time >= ?", "until": "time < ?"}
_PATTERN_FIELDS = ("type", "agent", "tool")
_SIZE = "LENGTH(data) + LENGTH(type) + LENGTH(actor) + LENGTH(run) + LENGTH(agent) + LENGTH(tool) + 280"


class Records(Table):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.added: list[Record] = []

    def add(self, record: Record) -> None:
        self._sql(_INSERT, record)
        self.added.append(record)

    def head(self) -> tuple[int, str] | None:
        if self.added:
            return self.added[-1].seq, self.added[-1].hash
        row: tuple[int, str] | None = self._sql("SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1").fetchone()
        return row

    def head_seal(self) -> str | None:
        return self._value("SELECT seal FROM audit_head")

    def seal_head(self, seal: str) -> None:
        statement = "INSERT INTO audit_head VALUES (1, ?) ON CONFLICT (only_row) DO UPDATE SET seal = excluded.seal"
        self._sql(statement, [seal])

    def first(self) -> int | None:
        return self._value("SELECT MIN(seq) FROM audit")

    def hash_at(self, seq: int) -> str | None:
        return self._value("SELECT hash FROM audit WHERE seq = ?", seq)

    def between(self, after: int, through: int, query: RecordQuery | None = None) -> list[Record]:
        """Searches one range of numbers at a time, so that a search never blocks runs for long."""
        tests: dict[str, object] = {"seq > ?": after, "seq <= ?": through}
        for name, value in vars(query or RecordQuery()).items():
            if value is not None and name in _PATTERN_FIELDS and "*" in value:
                escaped = value.replace("!", "!!").replace("%", "!%").replace("_", "!_")
                # Lower-case only ASCII, as the column does. PostgreSQL would lower-case a bare value by its locale.
                tests[f"LOWER({name}) LIKE ? ESCAPE '!'"] = escaped.replace("*", "%").encode().lower().decode()
            elif value is not None:
                tests[_TESTS.get(name, f"{name} = ?")] = value
        rows = self._sql(f"SELECT {_COLUMNS} FROM audit WHERE {' AND '.join(tests)} ORDER BY seq", [*tests.values()])
        return list(map(Record._make, rows))

    def sender(self, run: str, call: str) -> str | None:
        """The node that last sent the call, in a cluster."""
        statement = (
            "SELECT data FROM audit WHERE run = ? AND type IN ('call.dispatched', 'call.retried') ORDER BY seq DESC"
        )
        sendings = (json.loads(data) for (data,) in self._sql(statement, [run]).fetchall())
        return next((one.get("node") for one in sendings if one["call"] == call), None)

    def after(self, seq: int, limit: int) -> list[Record]:
        rows = self._sql(f"SELECT {_COLUMNS} FROM audit WHERE seq > ? ORDER BY seq LIMIT ?", [seq, limit])
        return list(map(Record._make, rows))

    def sizes(self, after: int, through: int) -> list[tuple[int, str, int]]:
        """Each record's number, time and approximate size in an export."""
        statement = f"SELECT seq, time, {_SIZE} FROM audit WHERE seq > ? AND seq <= ? ORDER BY seq"
        return self._sql(statement, [after, through]).fetchall()

    def prune(self, through: int, limit: int) -> int:
        statement = "DELETE FROM audit WHERE seq IN (SELECT seq FROM audit WHERE seq <= ? ORDER BY seq LIMIT ?)"
        return self._sql(statement, [through, limit]).rowcount

    def cursor(self, name: str, unset: int = 0) -> int:
        row = self._sql("SELECT seq FROM cursors WHERE name = ?", [name]).fetchone()
        return row[0] if row else unset

    def move_cursor(self, name: str, seq: int) -> None:
        statement = "INSERT INTO cursors (name, seq) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET seq = excluded.seq"
        self._sql(statement, [name, seq])
