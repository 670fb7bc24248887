"""Scheduled, pending and recently sent notifications."""

from epicd.domain.notices import Notice
from epicd.store.rows import LockedRows, RowMapper


class Outbox(LockedRows[Notice]):
    shape = RowMapper("outbox", Notice)

    def locks_of(self, value: Notice) -> list[str | None]:
        return [value.dedupe_key]

    def waiting(self) -> dict[str, int]:
        """The number of pending notifications, by channel."""
        statement = "SELECT channel, COUNT(*) FROM outbox WHERE state = 'pending' GROUP BY channel"
        return dict(self._sql(statement).fetchall())

    def next_for(self, channel: str) -> Notice | None:
        """A failed notification goes to the back, so one that is always refused blocks no other."""
        return self._first("state = 'pending' AND channel = ? ORDER BY tried_at LIMIT 1", channel)

    def scheduled(self, channel: str, limit: int, due_by: str = "9999") -> list[Notice]:
        clause = "state = 'scheduled' AND channel = ? AND tried_at <= ? ORDER BY tried_at LIMIT ?"
        return self._select(clause, channel, due_by, limit)

    def has_duplicate(self, dedupe_key: str, since: str) -> bool:
        self._lock(dedupe_key)  # or the duplicate could be sent meanwhile, without the caller's news
        return bool(self._value("SELECT 1 FROM outbox WHERE dedupe_key = ? AND created_at > ?", dedupe_key, since))

    def prune(self, before: str, limit: int) -> int:
        old = "SELECT id FROM outbox WHERE state IN ('scheduled', 'sent', 'dropped') AND created_at < ? LIMIT ?"
        return self._sql(f"DELETE FROM outbox WHERE id IN ({old})", [before, limit]).rowcount
