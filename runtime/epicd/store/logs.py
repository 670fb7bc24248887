"""How far each followed log has been read, and its threshold's counters. A log here is one trigger's, on one host."""

from collections.abc import Mapping, Sequence
from typing import Any

from epicd.store.sql import Table, in_clause

_NAMES_AT_ONCE = 500


class Logs(Table):
    def position(self, log: str) -> str | None:
        row = self._sql("SELECT position FROM log_positions WHERE log = ?", [log]).fetchone()
        return row[0] if row else None

    def set_position(self, trigger: str, log: str, position: str) -> None:
        self._sql(
            "INSERT INTO log_positions (log, trigger, position) VALUES (?, ?, ?) "
            "ON CONFLICT (log) DO UPDATE SET position = excluded.position",
            [log, trigger, position],
        )

    def counters(self, log: str, names: Sequence[str]) -> dict[str, str]:
        return self._each("counted", log, names)

    def counter_sizes(self, log: str, names: Sequence[str]) -> dict[str, int]:
        return self._each("LENGTH(counted)", log, names)

    def _each(self, column: str, log: str, names: Sequence[str]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for start in range(0, len(names), _NAMES_AT_ONCE):
            some = names[start : start + _NAMES_AT_ONCE]
            statement = f"SELECT name, {column} FROM log_counters WHERE log = ? AND name {in_clause(some)}"
            found.update(self._sql(statement, [log, *some]).fetchall())
        return found

    def set_counters(self, log: str, counters: Mapping[str, tuple[str, float] | None]) -> None:
        """Each comes with the time of its last line. None deletes a counter."""
        self._many(
            "INSERT INTO log_counters (log, name, counted, last_at) VALUES (?, ?, ?, ?) "
            "ON CONFLICT (log, name) DO UPDATE SET counted = excluded.counted, last_at = excluded.last_at",
            [(log, name, *counter) for name, counter in counters.items() if counter],
        )
        reset = [(log, name) for name, counter in counters.items() if counter is None]
        self._many("DELETE FROM log_counters WHERE log = ? AND name = ?", reset)

    def drop_counters(self, log: str, before: float, limit: int) -> int:
        old = "SELECT name FROM log_counters WHERE log = ? AND last_at < ? LIMIT ?"
        return self._sql(
            f"DELETE FROM log_counters WHERE log = ? AND name IN ({old})", [log, log, before, limit]
        ).rowcount
