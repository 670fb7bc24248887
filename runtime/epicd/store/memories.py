"""Memories and their search entries."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from epicd.domain.calls import Trust
from epicd.domain.memories import Memory, MemoryKind, MemoryScope
from epicd.store.rows import LockedRows, RowMapper
from epicd.store.sql import in_clause

_IN_SCOPE = "agent = ? AND workspace = ?"


class MemorySummary(NamedTuple):
    """Only the columns that ranking needs, because each recall reads a whole scope."""

    id: str
    kind: MemoryKind
    text: str
    importance: float
    uses: int
    saved_at: str
    used_at: str
    trust: str
    entry: str | None  # its terms and vector, once a recall has computed them


def lock_of(scope: MemoryScope | Memory) -> str:
    return f"memories {scope.agent} {scope.workspace}"


class Memories(LockedRows[Memory]):
    shape = RowMapper("memories", Memory)

    def locks_of(self, value: Memory) -> list[str]:
        return [lock_of(value)]

    def find_duplicate(self, scope: MemoryScope, kind: MemoryKind, fingerprint: str) -> Memory | None:
        clause = f"{_IN_SCOPE} AND kind = ? AND fingerprint = ?"
        return self._first(clause, scope.agent, scope.workspace, kind, fingerprint)

    def summaries(self, scope: MemoryScope, now: str) -> list[MemorySummary]:
        statement = (
            f"SELECT {', '.join(MemorySummary._fields)} FROM memories WHERE {_IN_SCOPE} "
            "AND (fades_at IS NULL OR fades_at > ?) ORDER BY kind, fingerprint"
        )
        return list(map(MemorySummary._make, self._sql(statement, [scope.agent, scope.workspace, now])))

    def rewrite(self, memory: Memory) -> Memory:
        self._lock(lock_of(memory))
        row = self.shape.encode(memory)
        settings = ", ".join(f"{column} = ?" for column in row)
        self._sql(f"UPDATE memories SET {settings} WHERE id = ?", [*row.values(), memory.id])
        return memory

    def save_entries(self, entries: Mapping[str, str]) -> None:
        for id_, entry in entries.items():
            self._sql("UPDATE memories SET entry = ? WHERE id = ?", [entry, id_])

    def size(self, scope: MemoryScope, kind: MemoryKind) -> int:
        statement = f"SELECT COUNT(*) FROM memories WHERE {_IN_SCOPE} AND kind = ?"
        return int(self._sql(statement, [scope.agent, scope.workspace, kind]).fetchone()[0])

    def next_to_expire(self, scope: MemoryScope, kind: MemoryKind, trusts: Sequence[Trust], limit: int) -> list[str]:
        """Considers only memories that can expire and have one of these trust classes."""
        statement = (
            f"SELECT id FROM memories WHERE {_IN_SCOPE} AND kind = ? AND trust {in_clause(trusts)} "
            "AND fades_at IS NOT NULL ORDER BY fades_at, number LIMIT ?"
        )
        return [id_ for (id_,) in self._sql(statement, [scope.agent, scope.workspace, kind, *trusts, limit])]

    def expired(self, now: str, limit: int) -> list[Memory]:
        return self._select("fades_at <= ? ORDER BY fades_at LIMIT ?", now, limit)

    def delete_workspace(self, name: str) -> int:
        return self._sql("DELETE FROM memories WHERE workspace = ?", [name]).rowcount
