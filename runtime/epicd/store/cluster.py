"""State that only a cluster needs: claims on runs, shared token buckets, and metadata."""

from dataclasses import astuple

from epicd.domain.rates import Bucket
from epicd.store.sql import Table

# `runs.node` holds a node's name, or says that the run awaits one of its agent's concurrency slots or has one reserved.
_AWAITING_SLOT, _SLOT_RESERVED = "", "?"
_ACTIVE = "state IN ('queued', 'running')"


class RunClaims(Table):
    """Claims never expire: Temporal gives a lost node's run to another node, which takes over the claim and slot."""

    def take(self, run: str, claim: int, node: str) -> None:
        self._sql("UPDATE runs SET claim = ?, node = ? WHERE id = ?", [claim, node, run])

    def enqueue(self, run: str, claim: int) -> None:
        self.take(run, claim, _AWAITING_SLOT)

    def reserve_slot(self, run: str) -> None:
        self._sql("UPDATE runs SET node = ? WHERE id = ?", [_SLOT_RESERVED, run])

    def release(self, run: str) -> None:
        self._sql("UPDATE runs SET node = NULL WHERE id = ? AND node IS NOT NULL", [run])

    def has_slot(self, run: str) -> bool:
        return bool(self._node_of(run))

    def awaits_slot(self, run: str) -> bool:
        """Also true for a run whose slot is reserved but not yet taken."""
        return self._node_of(run) in (_AWAITING_SLOT, _SLOT_RESERVED)

    def slots_taken(self, agent: str) -> int:
        statement = f"SELECT COUNT(*) FROM runs WHERE agent = ? AND node > '' AND {_ACTIVE}"
        return int(self._sql(statement, [agent]).fetchone()[0])

    def queued(self, agent: str) -> list[tuple[str, str | None]]:
        """The id and trigger of each run that awaits a slot, oldest first."""
        statement = f"SELECT id, trigger FROM runs WHERE agent = ? AND node = '' AND {_ACTIVE} ORDER BY number"
        return self._sql(statement, [agent]).fetchall()

    def is_behind(self, run: str, trigger: str) -> bool:
        """Whether another run of the trigger has a slot, or is older and has not started."""
        statement = (
            f"SELECT 1 FROM runs WHERE trigger = ? AND {_ACTIVE} AND id <> ? "
            "AND (node > '' OR (state = 'queued' AND number < (SELECT number FROM runs WHERE id = ?))) LIMIT 1"
        )
        return self._sql(statement, [trigger, run, run]).fetchone() is not None

    def unattended(self) -> list[tuple[str, int]]:
        """The id and claim of each run that has new work which no node has picked up."""
        fresh = "node IS NULL AND (state = 'queued' OR claim = 0)"
        statement = f"SELECT id, claim FROM runs WHERE {_ACTIVE} AND (node = ? OR {fresh})"
        return self._sql(statement, [_SLOT_RESERVED]).fetchall()

    def by_node(self) -> dict[str, int]:
        statement = f"SELECT node, COUNT(*) FROM runs WHERE node > '' AND {_ACTIVE} GROUP BY node"
        return dict(self._sql(statement).fetchall())

    def _node_of(self, run: str) -> str | None:
        return self._value("SELECT node FROM runs WHERE id = ?", run)


class Buckets(Table):
    def of(self, server: str) -> Bucket:
        row = self._sql("SELECT spent, counted_at, held_until FROM buckets WHERE server = ?", [server]).fetchone()
        return Bucket(*row or ())

    def put(self, server: str, bucket: Bucket) -> None:
        self._sql(
            "INSERT INTO buckets VALUES (?, ?, ?, ?) ON CONFLICT (server) DO UPDATE "
            "SET spent = excluded.spent, counted_at = excluded.counted_at, held_until = excluded.held_until",
            [server, *astuple(bucket)],
        )


class Metadata(Table):
    def get(self, name: str) -> str | None:
        return self._value("SELECT value FROM facts WHERE name = ?", name)

    def put(self, name: str, value: str) -> None:
        statement = "INSERT INTO facts VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
        self._sql(statement, [name, value])
