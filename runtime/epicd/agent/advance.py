"""`advance(run_id)`: load a run, take one step, commit. Nothing about a run is kept between steps."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

from epicd.agent import entity_lookup, playbook
from epicd.agent.context_loader import ContextLoader
from epicd.agent.finish import Finisher
from epicd.agent.procedure import Procedure
from epicd.agent.proposing import next_call, next_for_request
from epicd.agent.thinking import Thinking
from epicd.domain.calls import Call, CallState, Proposal, Source
from epicd.domain.errors import ConflictError, EpicdError, PausedError, StoppingError, StoreError
from epicd.domain.planning import Stop
from epicd.domain.runs import MAX_CALLS, Run, RunState
from epicd.gate.gate import Gate
from epicd.runs.admission import AdmittedRun
from epicd.runs.context import RunContext, check_uninterrupted, is_paused, load_context
from epicd.runs.journal import Journal
from epicd.store.database import Store, Transaction

log = logging.getLogger(__name__)

Progress = Literal["continue", "wait", "done"]


class Runner:
    def __init__(
        self,
        store: Store,
        journal: Journal,
        gate: Gate,
        planner: Thinking,
        finisher: Finisher,
        loader: ContextLoader,
        research: Procedure,
    ) -> None:
        self._loader = loader
        self._research = research
        self._store = store
        self._journal = journal
        self._gate = gate
        self._planner = planner
        self._finisher = finisher

    async def begin(self, start: AdmittedRun) -> None:
        """The first step of a spelled-out call, taken before its run is stored. That saves a commit and a load."""
        direct = start.context.run.direct
        assert direct, "any other run is stored first"
        await self._gate.submit(start.context, _spelled_out(direct["tool"], direct["arguments"]), start)

    async def advance(self, run_id: str, claim: int = 0) -> Progress:
        """One at a time for each run. After StoreError or StoppingError the run is whole, and can be advanced later."""

        def load_if_active(tx: Transaction) -> RunContext | RunState:
            state = tx.runs.state_of(run_id)
            return (self._load(run_id, claim, tx) or state) if state.active else state

        def load_unless_queued(tx: Transaction) -> RunContext | RunState | None:
            return None if tx.runs.state_of(run_id) is RunState.QUEUED else load_if_active(tx)

        # Where writers share a lock, a load that changes nothing goes without it.
        context = await self._store.read(load_unless_queued) if self._store.shared else None
        context = context or await self._store.transact(load_if_active)
        if isinstance(context, RunState):
            return "done" if context.ended else "wait"
        try:
            return await self._step_or_fail(context)
        except ConflictError:  # it was cancelled, steered or taken over meanwhile
            return "continue"

    async def _step_or_fail(self, context: RunContext) -> Progress:
        run_id = context.run.id
        try:
            return await self._step(context)
        except (StoreError, StoppingError, ConflictError):
            raise
        except PausedError:
            await self._store.transact(partial(self._wait_out_pause, context.run))
            return "continue"
        except EpicdError as error:
            return await self._finish(context, error=str(error))
        except Exception as error:
            log.exception("%s met an error that was not foreseen", run_id)
            now = await self._store.transact(partial(self._load, run_id, context.run.claim))
            if now is None or _first(now.calls, CallState.RUNNING):
                return "continue"  # the next step makes it `unknown`
            return await self._finish(now, error=f"internal error ({type(error).__name__}); see the daemon's log")

    def _load(self, run_id: str, claim: int, tx: Transaction) -> RunContext | None:
        """None if another node has taken the run over."""
        run = tx.runs.get(run_id)
        assert run, "only stored runs are dispatched"
        if run.claim != claim:
            return None
        return load_context(
            tx, self._journal.set_state(tx, run, RunState.RUNNING) if run.state is RunState.QUEUED else run
        )

    def _wait_out_pause(self, run: Run, tx: Transaction) -> None:
        check_uninterrupted(tx, run)
        if is_paused(tx, run):
            self._journal.set_state(tx, run, RunState.WAITING, wake_at=run.envelope.expires_at)

    def _wait_until_resolved(self, run: Run, tx: Transaction) -> None:
        check_uninterrupted(tx, run)
        if _first(tx.calls.of(run.id), CallState.UNKNOWN):
            self._journal.set_state(tx, run, RunState.WAITING)

    async def _step(self, context: RunContext) -> Progress:
        run, agent = context.run, context.definition.agent
        last = context.calls[-1] if context.calls else None
        if in_flight := _first(context.calls, CallState.RUNNING):
            ended = (await self._gate.check_in_flight(context, in_flight)).state is not CallState.RUNNING
            return "continue" if ended else "wait"
        if run.cancelled_by:
            return await self._finish(context, state=RunState.CANCELLED, note=f"{run.cancelled_by} cancelled the run.")
        if _first(context.calls, CallState.UNKNOWN):
            await self._store.transact(partial(self._wait_until_resolved, run))
            return "continue"
        if last and last.state is CallState.HELD:
            return _after(await self._gate.resume(context, last))
        if last and last.state is CallState.EXPIRED and run.research is None:  # research first says what it found
            return await self._finish(context, state=RunState.EXPIRED)

        step: Proposal | Stop
        if run.direct:
            step = Stop("done") if last else _spelled_out(run.direct["tool"], run.direct["arguments"])
        elif not run.briefed:
            await self._loader.load(context)
            return "continue"
        elif run.research is not None:
            return await self._follow(self._research, context)
        elif agent.steps:
            return await self._follow_playbook(context)
        elif surveyed := await self._survey(context):
            return surveyed
        else:
            step = await next_for_request(self._planner, context)
        if isinstance(step, Proposal):
            return await self._submit(context, step)
        failure = f"{last.tool} failed: {last.reason}" if last and last.state is CallState.FAILED else None
        state = RunState.FAILED if failure else RunState.COMPLETED
        await self._finisher.finish(context, state, error=failure, note=step.message, asking=step.reason == "missing")
        return "done"

    async def _survey(self, context: RunContext) -> Progress | None:
        """None if the request is for the planner."""
        calls, envelope = context.calls, context.run.envelope
        if not (subject := entity_lookup.subject_of(context)) or any(call.step != entity_lookup.STEP for call in calls):
            return None
        made, reads = {call.tool for call in calls}, await self._planner.reads(envelope.scopes)
        wanted = await asyncio.to_thread(entity_lookup.proposals, subject, reads)
        if left := [one for one in wanted if one.tool not in made]:
            room = (envelope.max_calls or MAX_CALLS) - len(calls)
            taken = await self._gate.submit_together(context, left[:room])
            return "continue" if taken else await self._submit(context, left[0])
        if not calls:
            return None
        failed = all(call.state is CallState.FAILED for call in calls)
        return await self._finish(context, error="no server could be asked" if failed else None)

    async def _follow(self, procedure: Procedure, context: RunContext) -> Progress:
        if isinstance(step := await procedure.next_step(context), Proposal):
            return await self._submit(context, step)
        state = RunState.EXPIRED if step.expired else RunState.FAILED if step.error else RunState.COMPLETED
        await self._finisher.end(context.run, state, answer=step.answer, error=step.error)
        return "done"

    async def _follow_playbook(self, context: RunContext) -> Progress:
        run = context.run
        step = playbook.next_step(context)
        if isinstance(step, playbook.End):
            return await self._finish(context, error=step.error, note=step.note)
        if isinstance(step, playbook.Loop):
            return await self._note(run, loop=vars(step))
        if isinstance(step, Proposal):
            return await self._submit(context, step)

        own = [replace(call, step=call.step.partition(":")[2]) for call in playbook.calls_of(step.key, context.calls)]
        planned = await next_call(self._planner, context, step.request, own)
        if isinstance(planned, Proposal):
            return await self._submit(context, step.adopt(planned))
        if planned.reason != "done" and not step.optional:
            return await self._finish(context, error=f'the planner could not serve "{step.request}": {planned.message}')
        return await self._note(
            run, settled=(*run.settled, step.key), notes=(*run.notes, *filter(None, [planned.message]))
        )

    async def _submit(self, context: RunContext, proposal: Proposal) -> Progress:
        made = len(context.calls)
        if context.child_calls:
            made = await self._store.read(lambda tx: tx.runs.ancestry.calls(context.run))
        if made >= (most := context.run.envelope.max_calls or MAX_CALLS):
            return await self._finish(context, error=f"it needs more calls than the {most} that this run may make")
        return _after(await self._gate.submit(context, proposal))

    async def _note(self, run: Run, **progress: object) -> Progress:
        await self._store.transact(lambda tx: tx.runs.update(run, **progress))
        return "continue"

    async def _finish(
        self,
        context: RunContext,
        *,
        state: RunState = RunState.COMPLETED,
        error: str | None = None,
        note: str | None = None,
    ) -> Progress:
        note = f"The run failed: {error}" if error else note
        await self._finisher.finish(context, RunState.FAILED if error else state, error=error, note=note)
        return "done"


def _spelled_out(tool: str, arguments: dict[str, object]) -> Proposal:
    return Proposal(tool, arguments, dict.fromkeys(arguments, Source("request")))


def _first(calls: Sequence[Call], state: CallState) -> Call | None:
    return next((call for call in calls if call.state is state), None)


def _after(call: Call) -> Progress:
    return "wait" if call.state is CallState.HELD else "continue"
