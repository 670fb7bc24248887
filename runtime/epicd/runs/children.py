"""Child runs, each of which serves a parent's call. Parent and child wait, wake and are cancelled together."""

import json
from dataclasses import replace
from functools import partial

from epicd.domain import times
from epicd.domain.calls import Call, CallState, Outcome, Trust
from epicd.domain.delegation import OPEN
from epicd.domain.errors import EpicdError, ForbiddenError, InvalidError, NotFoundError
from epicd.domain.events import RunInterrupted, RunStateChanged
from epicd.domain.names import any_glob_matches
from epicd.domain.playbooks import PLAYBOOK_CALL
from epicd.domain.runs import MAX_CALLS, MAX_PLAYBOOK_CALLS, Run, RunState
from epicd.domain.tools import CallContext
from epicd.policy.active_config import CurrentConfig
from epicd.runs.admission import Admission, AdmittedRun, RunLimits, RunRequest
from epicd.runs.context import check_uninterrupted, definition_of
from epicd.runs.inheritance import Inheritance
from epicd.runs.journal import Journal
from epicd.runs.steering import Steering
from epicd.store.database import Store, Transaction


class ChildRuns:
    def __init__(
        self, store: Store, journal: Journal, admission: Admission, steering: Steering, current: CurrentConfig
    ) -> None:
        self._current = current
        self._store = store
        self._journal = journal
        self._admission = admission
        self._steering = steering

    async def prepare(self, context: CallContext, request: RunRequest) -> AdmittedRun:
        """Admits a child with the parent's caller and envelope. Of the request's limits, only scopes apply."""
        parent, envelope = context.run, context.run.envelope
        is_playbook = context.call.tool.startswith(PLAYBOOK_CALL)
        most = MAX_PLAYBOOK_CALLS if is_playbook else MAX_CALLS

        used, definition, is_confined = await self._store.read(
            lambda tx: (tx.runs.ancestry.calls(parent), definition_of(tx, parent), _is_confined(tx, parent))
        )
        if used >= (max_calls := parent.max_calls):
            raise ForbiddenError(f"it needs more calls than the {max_calls} that this run may make")
        asked = envelope.scopes if request.limits.scopes is None else request.limits.scopes
        scopes: tuple[str, ...] | None = _within(asked, envelope.scopes)
        if is_playbook:  # The operator named the playbook, so it keeps its own tools unless the run was narrowed.
            both = dict.fromkeys([*_within(asked, envelope.scopes), *_within(envelope.scopes, asked)])
            scopes = tuple(both) if is_confined else None
        until = times.earliest(envelope.expires_at, context.call.limits.deadline)
        request = replace(
            request,
            limits=RunLimits(scopes, envelope.endpoints, None, min(max_calls - used, most), envelope.max_cost, until),
            dry_run=parent.dry_run,
            parent=context.call.id,
            chain=request.chain or parent.chain,
            inheritance=Inheritance(definition.agent, context),
            workspace=parent.workspace,
            trace=parent.trace,
        )
        return self._admission.prepare(parent.caller, request)

    async def start(self, context: CallContext, request: RunRequest) -> Outcome:
        create = partial(self._create, context, await self.prepare(context, request))
        child = await self._store.transact(create, run=context.run.id)
        return Outcome(CallState.RUNNING, child.id)

    async def start_playbook(self, run: Run, call: Call) -> None:
        """Stores the call together with its run. The call has no effect of its own, so the policy does not judge it."""
        name, config = call.tool.removeprefix(PLAYBOOK_CALL), self._current().config
        call = replace(call, state=CallState.RUNNING, rule="playbook", attempts=1, sent_at=times.now())
        try:
            if not (agent := config.definition(name).agent).steps:
                raise ForbiddenError(f'the agent "{name}" no longer has steps')
            chain = (*run.chain, self._admission.seals.of_agent(run.agent))
            request = RunRequest(name, RunLimits(agent.tools), event=call.arguments, chain=chain)
            start: AdmittedRun | EpicdError = await self.prepare(CallContext(run, call), request)
        except (ForbiddenError, InvalidError, NotFoundError) as error:
            start = error

        def create(tx: Transaction) -> None:
            check_uninterrupted(tx, run)
            stored = tx.calls.add(replace(call, position=tx.calls.count_of(run.id)))
            if isinstance(start, EpicdError):
                self._journal.end_call(tx, run, stored, CallState.FAILED, reason=str(start), attempts=0)
            else:
                self._create(CallContext(run, stored), start, tx)

        await self._store.transact(create, run=run.id)

    def _create(self, context: CallContext, start: AdmittedRun, tx: Transaction) -> Run:
        check_uninterrupted(tx, context.run)
        child = start.context.run
        tx.runs.ancestry.add(child, context.run)
        self._journal.record(tx, "call.handed_on", context.run, context.call, to=child.agent, child=child.id)
        return start(tx)

    def outcome(self, tx: Transaction, context: CallContext) -> Outcome | None:
        """Returns the outcome of a dispatched call that a child run or a remote agent serves, or else None."""
        if (child := tx.runs.child_of_call(context.call.id)) is None:
            task = tx.calls.remote.get(context.call.id)
            if task is None:
                return None
            return Outcome(CallState.RUNNING if task.state in OPEN else CallState(task.state), task.text)
        if context.call.tool.startswith(PLAYBOOK_CALL) and child.state.ended:
            return _playbook_outcome(child)
        if child.state is RunState.COMPLETED:
            # The child's answer quotes results and passages, so it is untrusted whatever its Server's trust.
            state = CallState.FAILED if fell_short(tx, child) else CallState.SUCCEEDED
            return Outcome(state, child.answer or "", trust=Trust.UNSTRUCTURED)
        if child.state.ended:
            return Outcome(CallState.FAILED, child.error or f"{child.id} was {child.state}", trust=Trust.UNSTRUCTURED)
        return Outcome(CallState.RUNNING, child.id)

    def wake_parent(self, tx: Transaction, event: RunStateChanged) -> None:
        child = event.run
        # Skip a child that is being cancelled until it ends: its parent may be changing in this very transaction.
        if child.parent and child.state is not RunState.RUNNING and (child.state.ended or not child.cancelled_by):
            requeue_run_of(tx, self._journal, child.parent)

    def cancel_children(self, tx: Transaction, event: RunInterrupted) -> None:
        for call in tx.calls.open_of(event.run.id):
            child = tx.runs.child_of_call(call.id) if call.state is CallState.RUNNING else None
            if child and not child.state.ended and not child.cancelled_by:
                self._steering.cancel(tx, replace(child.caller, user=event.actor), child)


def requeue_run_of(tx: Transaction, journal: Journal, call_id: str) -> None:
    """Queues the call's run for a step, because the child run or remote task behind the call has changed."""
    call = tx.calls.get(call_id)
    if (run := call and tx.runs.get(call.run)) and not run.state.ended and run.state is not RunState.QUEUED:
        journal.set_state(tx, run, RunState.QUEUED)


def fell_short(tx: Transaction, child: Run) -> bool:
    """Whether a completed run left its task undone: it stopped at a refusal, at a question, or with nothing to say."""
    if child.research:
        return False
    if child.driver == "playbook":
        return child.refusal is not None
    last = next(reversed(tx.calls.of(child.id)), None)
    if last and last.state is CallState.DENIED:
        return True
    return child.asking or not (last or child.generated_text or tx.attachments.of(child.id))


def _within(scopes: tuple[str, ...], others: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(one for one in scopes if any_glob_matches(others, one))


def _is_confined(tx: Transaction, run: Run) -> bool:
    """Whether the run, or one above it, was delegated or has fewer scopes than its agent has tools."""
    for one in (*tx.runs.ancestors(run), run):
        is_delegate = one.parent and not ((call := tx.calls.get(one.parent)) and call.tool.startswith(PLAYBOOK_CALL))
        if is_delegate or not set(one.envelope.scopes) >= set(definition_of(tx, one).agent.tools):
            return True
    return False


def _playbook_outcome(child: Run) -> Outcome:
    if child.state is not RunState.COMPLETED:
        state = CallState.EXPIRED if child.state is RunState.EXPIRED else CallState.FAILED
        return Outcome(state, child.error or f"{child.id} was {child.state}", trust=Trust.UNSTRUCTURED)
    if child.refusal:
        return Outcome(CallState.DENIED, child.refusal, trust=Trust.UNSTRUCTURED)
    note = f"{child.agent} left work undone in {child.id}: {'; '.join(child.undone)}" if child.undone else ""
    output = json.dumps(child.output, ensure_ascii=False)
    return Outcome(CallState.SUCCEEDED, output, trust=Trust.UNSTRUCTURED, note=note)
