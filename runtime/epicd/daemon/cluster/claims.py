"""Takes a run for this node within its agent's concurrency, and releases it."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from epicd.daemon.cluster.workflows import AdvanceResult
from epicd.daemon.dispatcher import QueueLimits
from epicd.domain.runs import Run, RunState
from epicd.store.cluster import is_first_claim
from epicd.store.database import Store, Transaction

# A signal normally ends these waits. The limits cover a signal that was lost with its node.
_SLOT_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 60.0, 3600.0


class Released(NamedTuple):
    result: AdvanceResult | None  # None if a later claim has the run
    admitted: tuple[Run, ...] = ()  # runs that now have a slot reserved


class Claims:
    """A run's first claim is the number of the process that took it. Each later claim is the start time of an attempt
    of Temporal's, so the claim of a node that was presumed dead is lower.
    """

    def __init__(
        self, store: Store, node: str, limits: QueueLimits, expire: Callable[[Transaction, Run], None]
    ) -> None:
        self._store = store
        self._node = node
        self._limits = limits
        self._expire = expire

    async def take(self, run_id: str, agent: str, claim: int) -> bool:
        return await self._store.transact(partial(self._take, run_id, agent, claim), run=run_id, lock=f"agent {agent}")

    async def release(self, run_id: str, agent: str, claim: int, target_node: str | None) -> Released:
        work = partial(self._release, run_id, agent, claim, target_node)
        return await self._store.transact(work, run=run_id, lock=f"agent {agent}")

    async def give_up(self, run_id: str, claim: int) -> None:
        """Leaves a run that is held by a first claim to its workflow."""
        await self._store.transact(lambda tx: tx.runs.claims.await_workflow(run_id, claim, keep_slot=True), run=run_id)

    def _take(self, run_id: str, agent: str, claim: int, tx: Transaction) -> bool:
        claims, is_first = tx.runs.claims, is_first_claim(claim)
        run = claims.state_of(run_id, agent)
        if run and _seconds_left(tx, run_id, run.state) == 0 and (due := tx.runs.get(run_id)):
            self._expire(tx, due)
            run = claims.state_of(run_id, agent)
        if run is None or not run.state.active:
            return False
        if run.claim not in (0, claim) if is_first else run.claim >= claim or run.is_first_held:
            return False
        is_free = run.slots_taken < self._limits.of(agent).concurrency
        if run.has_slot or (is_free and not self._is_behind(tx, run_id, run.trigger)):
            claims.take(run_id, claim, self._node)
            return True
        claims.enqueue(run_id, run.claim if is_first else claim)
        return False

    def _release(self, run_id: str, agent: str, claim: int, target_node: str | None, tx: Transaction) -> Released:
        claims = tx.runs.claims
        if (run := claims.state_of(run_id, agent)) is None:
            return Released(AdvanceResult())
        if is_first_claim(claim):
            if run.claim != claim:  # another node has it, or it awaits a slot
                return Released(AdvanceResult())
            if not run.state.ended:
                claims.await_workflow(run_id, claim, keep_slot=bool(target_node))
                return Released(AdvanceResult(wait=0), self._admit_waiting(tx, agent))
        elif run.claim > claim:
            return Released(None)
        elif run.is_first_held:
            return Released(AdvanceResult(wait=_SLOT_WAIT_SECONDS))
        elif target_node:
            claims.reserve_slot(run_id)
            return Released(AdvanceResult(node=target_node))
        elif run.state.active and run.awaits_slot:
            return Released(AdvanceResult(wait=_SLOT_WAIT_SECONDS), self._admit_waiting(tx, agent))
        claims.release(run_id)
        wait = None if run.state.ended else _seconds_left(tx, run_id, run.state)
        return Released(AdvanceResult(wait=wait), self._admit_waiting(tx, agent) if run.agent_has_queue else ())

    def _admit_waiting(self, tx: Transaction, agent: str) -> tuple[Run, ...]:
        """Reserves the agent's free slots for the runs that have waited longest."""
        admitted: list[str] = []
        blocked: set[str | None] = set()
        for run_id, trigger in tx.runs.claims.queued(agent):
            if tx.runs.claims.slots_taken(agent) >= self._limits.of(agent).concurrency:
                break
            if trigger in blocked or self._is_behind(tx, run_id, trigger):
                blocked.add(trigger)
            else:
                tx.runs.claims.reserve_slot(run_id)
                admitted.append(run_id)
        return tuple(filter(None, map(tx.runs.get, admitted)))

    def _is_behind(self, tx: Transaction, run_id: str, trigger: str | None) -> bool:
        return bool(trigger and self._limits.one_at_a_time(trigger) and tx.runs.claims.is_behind(run_id, trigger))


def _seconds_left(tx: Transaction, run_id: str, state: RunState) -> float:
    if state is not RunState.WAITING or (deadline := tx.runs.next_deadline(run_id)) is None:
        return _LONGEST_WAIT_SECONDS
    return min(max((datetime.fromisoformat(deadline) - datetime.now(UTC)).total_seconds(), 0), _LONGEST_WAIT_SECONDS)
