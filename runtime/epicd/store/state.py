"""Agents' state keys. An expired key is invisible at once, and its row is deleted later."""

from epicd.domain.state import StateKey, StateScope
from epicd.store.rows import RowMapper, Rows

_LIVE = "agent = ? AND tenant = ? AND (expires_at IS NULL OR expires_at > ?)"


class StateKeys(Rows[StateKey]):
    shape = RowMapper("state_keys", StateKey)

    def find(self, scope: StateScope, key: str, now: str) -> StateKey | None:
        return self._first(f"{_LIVE} AND key = ?", *scope, now, key)

    def with_prefix(self, scope: StateScope, prefix: str, now: str, *, after: str, limit: int) -> list[StateKey]:
        """In the order of the keys. `key >=` lets the index skip the earlier keys."""
        test = f"{_LIVE} AND key > ? AND key >= ? AND substr(key, 1, length(?)) = ? ORDER BY key LIMIT ?"
        return self._select(test, *scope, now, after, prefix, prefix, prefix, limit)

    def put(self, entry: StateKey) -> StateKey:
        """Replaces the key, expired or not. The new row sorts as the newest."""
        self.delete(entry)
        return self.add(entry)

    def delete(self, entry: StateKey) -> None:
        statement = "DELETE FROM state_keys WHERE agent = ? AND tenant = ? AND key = ?"
        self._sql(statement, [entry.agent, entry.tenant, entry.key])

    def size(self, scope: StateScope, now: str) -> int:
        return int(self._sql(f"SELECT COUNT(*) FROM state_keys WHERE {_LIVE}", [*scope, now]).fetchone()[0])

    def prune(self, now: str, limit: int) -> int:
        expired = "SELECT id FROM state_keys WHERE expires_at <= ? LIMIT ?"
        return self._sql(f"DELETE FROM state_keys WHERE id IN ({expired})", [now, limit]).rowcount
