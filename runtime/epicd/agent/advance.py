"""`advance(run_id)`: load a run, take one step, commit. Nothing about a run is kept between steps."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import Literal

from epicd.agent.context_loader import ContextLoader
from epicd.agent.finish import Finisher
from epicd.agent.steps import Driver, Finish, NextStep, Parallel, SaveProgress
from epicd.domain.calls import Call, CallState, Proposal
from epicd.domain.errors import ConflictError, EpicdError, PausedError, StoppingError, StoreError
from epicd.domain.runs import MAX_CALLS, DriverName, Run, RunState
from epicd.gate.gate import Gate
from epicd.runs.context import RunContext, check_uninterrupted, is_paused, load_context
from epicd.runs.journal import Journal
from epicd.runs.retry import next_to_repeat
from epicd.store.database import Store, Transaction

log = logging.getLogger(__name__)

Progress = Literal["continue", "wait", "done"]
_FINAL = (CallState.SUCCEEDED, CallState.FAILED, CallState.DENIED, CallState.EXPIRED)


@dataclass(frozen=True)
class Runner:
    store: Store
    journal: Journal
    gate: Gate
    loader: ContextLoader
    drivers: Mapping[DriverName, Driver]
    finisher: Finisher
    # While a run keeps stepping, its ended calls are not read again, or a long run would take quadratic time.
    _ended_calls: dict[tuple[str, int], Sequence[Call]] = field(default_factory=dict)

    async def advance(self, run_id: str, claim: int = 0) -> Progress:
        """Never call this twice at once for one run. After StoreError or StoppingError, call it again later."""
        context = await self._load_if_active(run_id, claim, self._ended_calls.pop((run_id, claim), ()))
        if isinstance(context, RunState):
            return "done" if context.ended else "wait"
        try:
            progress = await self._step_or_fail(context)
        except ConflictError:  # The run was cancelled, steered or taken over meanwhile.
            return "continue"
        if progress == "continue":
            self._ended_calls[run_id, claim] = list(takewhile(lambda call: call.state in _FINAL, context.calls))
        return progress

    async def _step(self, context: RunContext) -> Progress:
        """Finishes what is under way, and only then asks the run's driver for more."""
        run, last = context.run, context.calls[-1] if context.calls else None
        if in_flight := _first(context.calls, CallState.RUNNING):
            call = await self.gate.check_in_flight(context, in_flight)
            return "wait" if call.state is CallState.RUNNING else "continue"
        if run.cancelled_by:
            return await self._take(context, Finish(RunState.CANCELLED, note=f"{run.cancelled_by} cancelled the run."))
        if _first(context.calls, CallState.UNKNOWN):
            await self.store.transact(partial(self._wait_until_resolved, run))
            return "continue"
        if lost := next((call for call in context.calls if call.lost_its_result and not call.superseded), None):
            return await self._take(context, Finish.failed(f"{lost.tool} succeeded, but {lost.reason}"))
        if last and last.state is CallState.HELD:
            return _progress_after(await self.gate.resume(context, last))
        if (
            last and last.state is CallState.EXPIRED and not last.superseded and run.driver != "research"
        ):  # Research reports what it found.
            return await self._take(context, Finish(RunState.EXPIRED))
        if not run.context_loaded:
            await self.loader.load(context)
            return "continue"
        step = next_to_repeat(context.calls) or await self.drivers[run.driver].next_step(context.without_superseded())
        return await self._take(context, step)

    async def _take(self, context: RunContext, step: NextStep) -> Progress:
        match step:
            case Proposal():
                return await self._submit(context, [step])
            case Parallel():
                return await self._submit(context, step.proposals)
            case SaveProgress():
                await self.store.transact(lambda tx: tx.runs.update(context.run, **step.changes))
                return "continue"
            case Finish():
                await self.finisher.finish(context.without_superseded(), step)
                return "done"

    async def _submit(self, context: RunContext, proposals: Sequence[Proposal]) -> Progress:
        made, max_calls = len(context.calls), context.run.envelope.max_calls or MAX_CALLS
        if context.child_calls:
            made = await self.store.read(lambda tx: tx.runs.ancestry.calls(context.run))
        if made >= max_calls:
            return await self._take(
                context, Finish.failed(f"it needs more calls than the {max_calls} that this run may make")
            )
        if len(proposals) > 1 and await self.gate.submit_together(context, proposals[: max_calls - made]):
            return "continue"
        return _progress_after(await self.gate.submit(context, proposals[0]))

    async def _step_or_fail(self, context: RunContext) -> Progress:
        run = context.run
        try:
            return await self._step(context)
        except (StoreError, StoppingError, ConflictError):
            raise
        except PausedError:
            await self.store.transact(partial(self._wait_out_pause, run))
            return "continue"
        except EpicdError as error:
            return await self._take(context, Finish.failed(str(error)))
        except Exception as error:
            log.exception("%s met an error that was not foreseen", run.id)
            reloaded = await self.store.transact(partial(self._load, run.id, run.claim))
            if reloaded is None or _first(reloaded.calls, CallState.RUNNING):
                return "continue"  # The next step marks the call `unknown`.
            return await self._take(
                reloaded, Finish.failed(f"internal error ({type(error).__name__}); see the daemon's log")
            )

    async def _load_if_active(self, run_id: str, claim: int, known: Sequence[Call]) -> RunContext | RunState:
        def load(tx: Transaction) -> RunContext | RunState:
            state = tx.runs.state_of(run_id)
            return (self._load(run_id, claim, tx, known) or state) if state.active else state

        def load_unless_queued(tx: Transaction) -> RunContext | RunState | None:
            return None if tx.runs.state_of(run_id) is RunState.QUEUED else load(tx)

        # Nodes of a cluster share one write lock. Only the load of a queued run needs it, to mark the run `running`.
        context = await self.store.read(load_unless_queued) if self.store.shared else None
        return context or await self.store.transact(load)

    def _load(self, run_id: str, claim: int, tx: Transaction, known: Sequence[Call] = ()) -> RunContext | None:
        """Marks a queued run `running`. Returns None if another node has taken the run over."""
        run = tx.runs.get(run_id)
        assert run, "only stored runs are dispatched"
        if run.claim != claim:
            return None
        if run.state is RunState.QUEUED:
            run = self.journal.set_state(tx, run, RunState.RUNNING)
        return load_context(tx, run, known)

    def _wait_out_pause(self, run: Run, tx: Transaction) -> None:
        check_uninterrupted(tx, run)
        if is_paused(tx, run):
            self.journal.set_state(tx, run, RunState.WAITING, wake_at=run.envelope.expires_at)

    def _wait_until_resolved(self, run: Run, tx: Transaction) -> None:
        check_uninterrupted(tx, run)
        if _first(tx.calls.of(run.id), CallState.UNKNOWN):
            self.journal.set_state(tx, run, RunState.WAITING)


def _first(calls: Sequence[Call], state: CallState) -> Call | None:
    return next((call for call in calls if call.state is state), None)


def _progress_after(call: Call) -> Progress:
    return "wait" if call.state is CallState.HELD else "continue"
