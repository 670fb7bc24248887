"""State that only a cluster needs: claims on runs, shared token buckets, and metadata."""

from dataclasses import astuple, dataclass

from epicd.domain.rates import Bucket
from epicd.domain.runs import RunState
from epicd.store.sql import Table

# `runs.node` holds a node's name, or says that the run awaits one of its agent's concurrency slots or has one reserved.
_AWAITING_SLOT, _SLOT_RESERVED = "", "?"
_ACTIVE = "state IN ('queued', 'running')"
MAX_FIRST_CLAIM = (1 << 31) - 1
_FIRST_HELD = f"claim BETWEEN 1 AND {MAX_FIRST_CLAIM} AND node > '' AND node <> ? AND ended_at IS NULL"
# A run that has begun to wait keeps its slot until it is released, since it may be woken before that.
_SLOTS_TAKEN = "SELECT COUNT(*) FROM runs WHERE agent = ? AND node > '' AND ended_at IS NULL"
_QUEUED = f"SELECT id, trigger FROM runs WHERE agent = ? AND node = '' AND {_ACTIVE}"


def is_first_claim(claim: int) -> bool:
    """Whether a node made this claim on a new run, without Temporal."""
    return 0 < claim <= MAX_FIRST_CLAIM


@dataclass(frozen=True)
class ClaimState:
    """What decides whether a node takes or releases a run. It is read at once, since the agent is locked meanwhile."""

    state: RunState
    trigger: str | None
    claim: int
    node: str | None
    slots_taken: int  # by the runs of its agent
    agent_has_queue: bool

    @property
    def has_slot(self) -> bool:
        return bool(self.node)

    @property
    def awaits_slot(self) -> bool:
        """Also true for a run whose slot is reserved but not yet taken."""
        return self.node in (_AWAITING_SLOT, _SLOT_RESERVED)

    @property
    def is_first_held(self) -> bool:
        return is_first_claim(self.claim) and self.has_slot and not (self.awaits_slot or self.state.ended)


class RunClaims(Table):
    """Claims never expire: Temporal gives a lost node's run to another node, which takes over the claim and slot."""

    def state_of(self, run: str, agent: str) -> ClaimState | None:
        statement = f"SELECT state, trigger, claim, node, ({_SLOTS_TAKEN}), EXISTS ({_QUEUED}) FROM runs WHERE id = ?"
        if (row := self._sql(statement, [agent, agent, run]).fetchone()) is None:
            return None
        state, trigger, claim, node, taken, has_queue = row
        return ClaimState(RunState(state), trigger, claim, node, taken, bool(has_queue))

    def first_holders(self) -> set[int]:
        statement = f"SELECT DISTINCT claim FROM runs WHERE {_FIRST_HELD}"
        return {claim for (claim,) in self._sql(statement, [_SLOT_RESERVED])}

    def first_held_by(self, claim: int) -> list[str]:
        statement = f"SELECT id FROM runs WHERE claim = ? AND {_FIRST_HELD}"
        return [id_ for (id_,) in self._sql(statement, [claim, _SLOT_RESERVED])]

    def await_workflow(self, run: str, claim: int, *, keep_slot: bool) -> None:
        """Gives up a first claim. The run stays `unattended` until its workflow has looked at it."""
        node = _SLOT_RESERVED if keep_slot else _AWAITING_SLOT
        statement = f"UPDATE runs SET node = ? WHERE id = ? AND claim = ? AND {_FIRST_HELD}"
        self._sql(statement, [node, run, claim, _SLOT_RESERVED])

    def take(self, run: str, claim: int, node: str) -> None:
        self._sql("UPDATE runs SET claim = ?, node = ? WHERE id = ?", [claim, node, run])

    def enqueue(self, run: str, claim: int) -> None:
        self.take(run, claim, _AWAITING_SLOT)

    def reserve_slot(self, run: str) -> None:
        self._sql("UPDATE runs SET node = ? WHERE id = ?", [_SLOT_RESERVED, run])

    def release(self, run: str) -> None:
        self._sql("UPDATE runs SET node = NULL WHERE id = ? AND node IS NOT NULL", [run])

    def slots_taken(self, agent: str) -> int:
        return int(self._sql(_SLOTS_TAKEN, [agent]).fetchone()[0])

    def queued(self, agent: str) -> list[tuple[str, str | None]]:
        """The id and trigger of each run that awaits a slot, oldest first."""
        return self._sql(f"{_QUEUED} ORDER BY number", [agent]).fetchall()

    def is_behind(self, run: str, trigger: str) -> bool:
        """Whether another run of the trigger has a slot, or is older and has not started."""
        statement = (
            "SELECT 1 FROM runs WHERE trigger = ? AND state IN ('queued', 'running', 'waiting') AND id <> ? "
            "AND (node > '' OR (state = 'queued' AND number < (SELECT number FROM runs WHERE id = ?))) LIMIT 1"
        )
        return self._sql(statement, [trigger, run, run]).fetchone() is not None

    def unattended(self) -> list[tuple[str, int]]:
        """The id and claim of each run that has new work which no node has picked up, or that may lack a workflow."""
        fresh = f"{_ACTIVE} AND node IS NULL AND (state = 'queued' OR claim = 0)"
        given_up = f"ended_at IS NULL AND (node = ? OR (node = '' AND claim <= {MAX_FIRST_CLAIM}))"
        statement = f"SELECT id, claim FROM runs WHERE {fresh} UNION ALL SELECT id, claim FROM runs WHERE {given_up}"
        return self._sql(statement, [_SLOT_RESERVED]).fetchall()

    def by_node(self) -> dict[str, int]:
        statement = f"SELECT node, COUNT(*) FROM runs WHERE node > '' AND {_ACTIVE} GROUP BY node"
        return dict(self._sql(statement).fetchall())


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
