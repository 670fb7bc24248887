"""`advance(run_id)`: load a run, take one step, commit. A run that waits is only rows."""

import asyncio
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from epicd.agent.call_tasks import CallTasks
from epicd.agent.context_cache import ContextCache
from epicd.agent.context_loader import ContextLoader
from epicd.agent.finish import Finisher
from epicd.agent.steps import (
    Driver,
    EraseSecrets,
    Finish,
    NextStep,
    Parallel,
    Resume,
    SaveProgress,
    Wait,
    Withdraw,
    next_for_open_calls,
)
from epicd.domain.calls import CallState, Proposal
from epicd.domain.errors import ConflictError, EpicdError, ForbiddenError, PausedError, StoppingError, StoreError
from epicd.domain.runs import DriverName, Run, RunState
from epicd.domain.values import changed
from epicd.gate.gate import Gate
from epicd.runs.context import RunContext, check_uninterrupted, load_context, load_for_step
from epicd.runs.erasure import record_with_stand_ins
from epicd.runs.journal import Journal
from epicd.runs.steering import withdraw
from epicd.runs.waiting import is_paused, park
from epicd.store.database import Store, Transaction

log = logging.getLogger(__name__)

Progress = Literal["continue", "wait", "done"]


@dataclass(frozen=True)
class Runner:
    store: Store
    journal: Journal
    gate: Gate
    loader: ContextLoader
    drivers: Mapping[DriverName, Driver]
    finisher: Finisher
    _contexts: ContextCache = field(default_factory=ContextCache)

    async def advance(self, run_id: str, claim: int = 0) -> Progress:
        """Never call this twice at once for one run. After StoreError or StoppingError, call it again later.

        It returns with no call under way, so it takes further steps for as long as calls overlap.
        """
        earlier, tasks = self._contexts.take(run_id, claim), CallTasks()
        try:
            while isinstance(
                context := await self._load_if_active(run_id, claim, earlier, ahead=not tasks), RunContext
            ):
                progress, earlier = await self._step_or_fail(context, tasks), context
                if progress and not tasks:
                    if progress == "continue":
                        self._contexts.keep(context)
                    elif progress == "wait":
                        self._contexts.keep_through_wait(context)
                    return progress
            if earlier and context == "wait":
                self._contexts.keep_through_wait(earlier)
            return context
        except ConflictError:  # The run was cancelled, steered or taken over meanwhile.
            return "continue"
        except asyncio.CancelledError:
            await tasks.finish(cancel=True)
            raise
        finally:
            await tasks.finish()

    async def _next_step(self, context: RunContext, tasks: CallTasks) -> NextStep | None:
        """Settles what is under way, and only then asks the run's driver. Returns None if it did some work itself."""
        run = context.run
        self.gate.secrets.catch_up(context)
        if context.open_calls and await tasks.await_recording():
            return None
        for call in context.open_calls:
            if call.state is CallState.RUNNING and not context.obstacles[call.id] and call not in tasks:
                await self.gate.check_in_flight(context, call)
                return None
        if run.cancelled_by:
            return Finish(RunState.CANCELLED, note=f"{run.cancelled_by} cancelled the run.")
        if lost := next((one for one in context.flagged_calls if one.lost_its_result and not one.superseded), None):
            return Finish.failed(f"{lost.tool} succeeded, but {lost.reason}")
        if not run.context_loaded:
            await self.loader.load(context)
            return None
        if context.secrets.unerased and run.driver != "playbook":  # before a planner reads the run
            return EraseSecrets()
        # A playbook goes on while some of its calls are open, and has its own rules for a call that went wrong.
        step = None if run.driver == "playbook" else next_for_open_calls(context)
        return step or await self.drivers[run.driver].next_step(context.without_superseded())

    async def _take(self, context: RunContext, step: NextStep | None, tasks: CallTasks) -> Progress | None:
        """Returns None while a call's outcome is being recorded."""
        run, record = context.run, None
        match step:
            case Proposal():
                await self._check_call_limit(context, 1)
                record = await self.gate.submit(context, step)
            case Resume():
                record = await self.gate.resume(context, step.call)
            case Parallel():
                await self._start_all(context, step, tasks)
                await tasks.wait(step.until)
            case Wait() if tasks:
                await tasks.wait(step.until)
            case Wait() if _should_erase_before(step, context):
                await self.gate.secrets.erase(context)
            case EraseSecrets():
                await self.gate.secrets.erase(context)
            case Wait():
                return await self.store.transact(partial(self._wait, context, step.until), run=run.id)
            case Withdraw():
                await self.store.transact(partial(self._withdraw, run, step), run=run.id)
            case SaveProgress():
                transact = self.store.transact if tasks else self.store.transact_ahead
                await transact(partial(self._save, context, step), run=run.id)
            case Finish():
                return await self._finish(context, step, tasks)
        if record and not self.store.shared:  # work in a cluster cannot go ahead of its commit
            await tasks.begin_recording(record)
            return None
        if record:
            await record()
        return "continue"

    async def _start_all(self, context: RunContext, step: Parallel, tasks: CallTasks) -> None:
        for one in step.calls:
            if isinstance(one, Resume) and one.call not in tasks:
                tasks.start(one.call, partial(self.gate.resume, context, one.call, alone=False))
        if new := [one for one in step.calls if isinstance(one, Proposal) and one not in tasks]:
            for one in new[: await self._check_call_limit(context, len(new))]:
                tasks.start(one, partial(self.gate.submit, context, one, alone=False))

    async def _check_call_limit(self, context: RunContext, wanted: int) -> int:
        """Returns how many of the calls the run may make."""
        run, made = context.run, len(context.calls)
        if context.has_relatives:
            made = await self.store.read(lambda tx: tx.runs.ancestry.calls(run))
        if made >= run.max_calls:
            raise ForbiddenError(f"it needs more calls than the {run.max_calls} that this run may make")
        return min(wanted, run.max_calls - made)

    async def _finish(
        self, context: RunContext, step: Finish, tasks: CallTasks, *, stale: bool = False
    ) -> Progress | None:
        """A run ends with no call held or in flight."""
        run = context.run

        def withdraw_held(tx: Transaction) -> RunContext:
            check_uninterrupted(tx, run)
            withdraw(tx, self.journal, run, tx.calls.open_of(run.id), "the run ended first")
            return load_context(tx, tx.runs.get(run.id) or run)

        if stale or tasks or context.open_calls:
            await tasks.finish()
            latest = await self.store.transact(withdraw_held, run=run.id)
            context = changed(latest, secrets=context.secrets, erased=context.secrets.erased)
        if running := [call for call in context.open_calls if call.state is CallState.RUNNING]:
            is_awaited = all(context.obstacles[call.id] for call in running)
            return await self._take(context, Wait() if is_awaited else None, tasks)
        self.gate.secrets.catch_up(context)
        if context.secrets.unerased:  # before a generator reads the run
            erased = await self.gate.secrets.erase(context)
            context = await self.store.read(partial(load_context, run=erased, earlier=context))
        await self.finisher.finish(context.without_superseded(), step)
        return "done"

    async def _step_or_fail(self, context: RunContext, tasks: CallTasks) -> Progress | None:
        try:
            return await self._take(context, await self._next_step(context, tasks), tasks)
        except (StoreError, StoppingError, ConflictError):
            raise
        except PausedError:
            await tasks.finish()
            await self.store.transact(partial(self._wait_out_pause, context.run), run=context.run.id)
            return "continue"
        except EpicdError as error:
            reason = str(error)
        except Exception as error:
            log.exception("%s raised an unexpected error", context.run.id)
            reason = f"internal error ({type(error).__name__}); see the daemon's log"
        context.cache.clear()
        return await self._finish(context, Finish.failed(reason), tasks, stale=True)

    async def _load_if_active(
        self, run_id: str, claim: int, earlier: RunContext | None, *, ahead: bool
    ) -> RunContext | Progress:
        """With `ahead`, the step may begin before the last step's commit, and its own work then shares that commit."""

        def load(tx: Transaction) -> RunContext | Progress:
            """Marks a queued run `running`. A run that another node has taken over is left alone."""
            was_rolled_back = tx.rolled_back.pop(run_id, None) if ahead else None
            if (run := tx.runs.get(run_id)) is None or run.state.ended:
                return "done"
            if not run.state.active or run.claim != claim:
                return "wait"
            if run.state is RunState.QUEUED:
                run = self.journal.set_state(tx, run, RunState.RUNNING)
            return load_for_step(tx, run, None if was_rolled_back else earlier)

        found = await (self.store.transact_ahead if ahead else self.store.transact)(load, run=run_id)
        if isinstance(found, RunContext) or not ahead or self.store.shared:
            return found
        return await self.store.transact(load, run=run_id)  # the run must not stop for a state that is then rolled back

    def _save(self, context: RunContext, step: SaveProgress, tx: Transaction) -> None:
        check_uninterrupted(tx, run := context.run)
        secrets = context.secrets.revealed  # an expression reads the real values, and may have copied them
        records = [record_with_stand_ins(one, secrets) for one in step.records] if secrets else step.records
        tx.step_records.add(run.id, len(context.step_records), records)
        if step.note:
            tx.runs.update(run, notes=(*run.notes, secrets.hide(step.note)))

    def _withdraw(self, run: Run, step: Withdraw, tx: Transaction) -> None:
        check_uninterrupted(tx, run)
        withdraw(tx, self.journal, run, step.calls, step.reason)

    def _wait(self, context: RunContext, until: str | None, tx: Transaction) -> Progress:
        check_uninterrupted(tx, context.run)
        if tx.runs.state_of(context.run.id) is RunState.QUEUED:  # a child has woken it during this step
            return "continue"
        return "wait" if park(tx, self.journal, context.run, context.obstacles, until) else "continue"

    def _wait_out_pause(self, run: Run, tx: Transaction) -> None:
        check_uninterrupted(tx, run)
        if is_paused(tx, run):
            self.journal.set_state(tx, run, RunState.WAITING, wake_at=run.envelope.expires_at, waits_for="person")


def _should_erase_before(wait: Wait, context: RunContext) -> bool:
    """A loop may wait at each item. To stay linear, it erases only when its secrets have grown by an eighth."""
    secrets = context.secrets
    return secrets.unerased > (secrets.erased // 8 if wait.in_loop else 0)
