"""`advance(run_id)`: load a run, take one step, commit. Nothing about a run is kept between steps."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

from epicd.agent import playbook, survey
from epicd.agent.briefing import Briefing
from epicd.agent.finish import Finisher
from epicd.agent.procedure import Procedure
from epicd.agent.proposing import next_call, next_for_request
from epicd.agent.thinking import Thinking
from epicd.domain.calls import Call, CallState, Proposal, Source
from epicd.domain.errors import ConflictError, EpicdError, PausedError, StoppingError, StoreError
from epicd.domain.planning import Stop
from epicd.domain.runs import MAX_CALLS, Run, RunState
from epicd.gate.admission import Start
from epicd.gate.calls import Gate
from epicd.gate.journal import Journal
from epicd.gate.standing import Standing, check_undisturbed, is_paused, standing_of
from epicd.store.database import Store, Transaction

log = logging.getLogger(__name__)

Progress = Literal["continue", "wait", "done"]


class Runner:
    def __init__(
        self,
        store: Store,
        journal: Journal,
        gate: Gate,
        thinking: Thinking,
        finisher: Finisher,
        briefing: Briefing,
        research: Procedure,
    ) -> None:
        self._briefing = briefing
        self._research = research
        self._store = store
        self._journal = journal
        self._gate = gate
        self._thinking = thinking
        self._finisher = finisher

    async def begin(self, start: Start) -> None:
        """The first step of a spelled-out call, taken before its run is stored. That saves a commit and a load."""
        direct = start.standing.run.direct
        assert direct, "any other run is stored first"
        await self._gate.submit(start.standing, _spelled_out(direct["tool"], direct["arguments"]), start)

    async def advance(self, run_id: str, claim: int = 0) -> Progress:
        """One at a time for each run. After StoreError or StoppingError the run is whole, and can be advanced later."""

        def load_if_active(tx: Transaction) -> Standing | RunState:
            state = tx.runs.state_of(run_id)
            return (self._load(run_id, claim, tx) or state) if state.active else state

        def load_unless_queued(tx: Transaction) -> Standing | RunState | None:
            return None if tx.runs.state_of(run_id) is RunState.QUEUED else load_if_active(tx)

        # Where writers share a lock, a load that changes nothing goes without it.
        standing = await self._store.read(load_unless_queued) if self._store.shared else None
        standing = standing or await self._store.transact(load_if_active)
        if isinstance(standing, RunState):
            return "done" if standing.ended else "wait"
        try:
            return await self._step_or_fail(standing)
        except ConflictError:  # it was cancelled, steered or taken over meanwhile
            return "continue"

    async def _step_or_fail(self, standing: Standing) -> Progress:
        run_id = standing.run.id
        try:
            return await self._step(standing)
        except (StoreError, StoppingError, ConflictError):
            raise
        except PausedError:
            await self._store.transact(partial(self._wait_out_pause, standing.run))
            return "continue"
        except EpicdError as error:
            return await self._finish(standing, error=str(error))
        except Exception as error:
            log.exception("%s met an error that was not foreseen", run_id)
            now = await self._store.transact(partial(self._load, run_id, standing.run.claim))
            if now is None or _first(now.calls, CallState.RUNNING):
                return "continue"  # the next step makes it `unknown`
            return await self._finish(now, error=f"internal error ({type(error).__name__}); see the daemon's log")

    def _load(self, run_id: str, claim: int, tx: Transaction) -> Standing | None:
        """None if another node has taken the run over."""
        run = tx.runs.get(run_id)
        assert run, "only stored runs are dispatched"
        if run.claim != claim:
            return None
        return standing_of(tx, self._journal.move(tx, run, RunState.RUNNING) if run.state is RunState.QUEUED else run)

    def _wait_out_pause(self, run: Run, tx: Transaction) -> None:
        check_undisturbed(tx, run)
        if is_paused(tx, run):
            self._journal.move(tx, run, RunState.WAITING, wake_at=run.envelope.expires_at)

    def _wait_until_resolved(self, run: Run, tx: Transaction) -> None:
        check_undisturbed(tx, run)
        if _first(tx.calls.of(run.id), CallState.UNKNOWN):
            self._journal.move(tx, run, RunState.WAITING)

    async def _step(self, standing: Standing) -> Progress:
        run, agent = standing.run, standing.definition.agent
        last = standing.calls[-1] if standing.calls else None
        if in_flight := _first(standing.calls, CallState.RUNNING):
            ended = (await self._gate.follow_up(standing, in_flight)).state is not CallState.RUNNING
            return "continue" if ended else "wait"
        if run.cancelled_by:
            return await self._finish(standing, state=RunState.CANCELLED, note=f"{run.cancelled_by} cancelled the run.")
        if _first(standing.calls, CallState.UNKNOWN):
            await self._store.transact(partial(self._wait_until_resolved, run))
            return "continue"
        if last and last.state is CallState.HELD:
            return _after(await self._gate.resume(standing, last))
        if last and last.state is CallState.EXPIRED and run.research is None:  # research first says what it found
            return await self._finish(standing, state=RunState.EXPIRED)

        step: Proposal | Stop
        if run.direct:
            step = Stop("done") if last else _spelled_out(run.direct["tool"], run.direct["arguments"])
        elif not run.briefed:
            await self._briefing.brief(standing)
            return "continue"
        elif run.research is not None:
            return await self._follow(self._research, standing)
        elif agent.steps:
            return await self._follow_playbook(standing)
        elif surveyed := await self._survey(standing):
            return surveyed
        else:
            step = await next_for_request(self._thinking, standing)
        if isinstance(step, Proposal):
            return await self._submit(standing, step)
        failure = f"{last.tool} failed: {last.reason}" if last and last.state is CallState.FAILED else None
        state = RunState.FAILED if failure else RunState.COMPLETED
        await self._finisher.finish(standing, state, error=failure, note=step.message, asking=step.reason == "missing")
        return "done"

    async def _survey(self, standing: Standing) -> Progress | None:
        """None if the request is for the planner."""
        calls, envelope = standing.calls, standing.run.envelope
        if not (subject := survey.subject_of(standing)) or any(call.step != survey.STEP for call in calls):
            return None
        made, reads = {call.tool for call in calls}, await self._thinking.reads(envelope.scopes)
        wanted = await asyncio.to_thread(survey.proposals, subject, reads)
        if left := [one for one in wanted if one.tool not in made]:
            room = (envelope.max_calls or MAX_CALLS) - len(calls)
            taken = await self._gate.submit_together(standing, left[:room])
            return "continue" if taken else await self._submit(standing, left[0])
        if not calls:
            return None
        failed = all(call.state is CallState.FAILED for call in calls)
        return await self._finish(standing, error="no server could be asked" if failed else None)

    async def _follow(self, procedure: Procedure, standing: Standing) -> Progress:
        if isinstance(step := await procedure.next_step(standing), Proposal):
            return await self._submit(standing, step)
        state = RunState.EXPIRED if step.expired else RunState.FAILED if step.error else RunState.COMPLETED
        await self._finisher.end(standing.run, state, answer=step.answer, error=step.error)
        return "done"

    async def _follow_playbook(self, standing: Standing) -> Progress:
        run = standing.run
        step = playbook.next_step(standing)
        if isinstance(step, playbook.End):
            return await self._finish(standing, error=step.error, note=step.note)
        if isinstance(step, playbook.Loop):
            return await self._note(run, loop=vars(step))
        if isinstance(step, Proposal):
            return await self._submit(standing, step)

        own = [replace(call, step=call.step.partition(":")[2]) for call in playbook.calls_of(step.key, standing.calls)]
        planned = await next_call(self._thinking, standing, step.request, own)
        if isinstance(planned, Proposal):
            return await self._submit(standing, step.adopt(planned))
        if planned.reason != "done" and not step.optional:
            return await self._finish(
                standing, error=f'the planner could not serve "{step.request}": {planned.message}'
            )
        return await self._note(
            run, settled=(*run.settled, step.key), notes=(*run.notes, *filter(None, [planned.message]))
        )

    async def _submit(self, standing: Standing, proposal: Proposal) -> Progress:
        made = len(standing.calls)
        if standing.served:
            made = await self._store.read(lambda tx: tx.runs.families.calls(standing.run))
        if made >= (most := standing.run.envelope.max_calls or MAX_CALLS):
            return await self._finish(standing, error=f"it needs more calls than the {most} that this run may make")
        return _after(await self._gate.submit(standing, proposal))

    async def _note(self, run: Run, **progress: object) -> Progress:
        await self._store.transact(lambda tx: tx.runs.update(run, **progress))
        return "continue"

    async def _finish(
        self,
        standing: Standing,
        *,
        state: RunState = RunState.COMPLETED,
        error: str | None = None,
        note: str | None = None,
    ) -> Progress:
        note = f"The run failed: {error}" if error else note
        await self._finisher.finish(standing, RunState.FAILED if error else state, error=error, note=note)
        return "done"


def _spelled_out(tool: str, arguments: dict[str, object]) -> Proposal:
    return Proposal(tool, arguments, dict.fromkeys(arguments, Source("request")))


def _first(calls: Sequence[Call], state: CallState) -> Call | None:
    return next((call for call in calls if call.state is state), None)


def _after(call: Call) -> Progress:
    return "wait" if call.state is CallState.HELD else "continue"
