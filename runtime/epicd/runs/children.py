"""Child runs, each of which serves a parent's call. Parent and child wait, wake and are cancelled together."""

from dataclasses import replace

from epicd.domain.calls import CallState, Outcome, Trust
from epicd.domain.delegation import OPEN
from epicd.domain.errors import ForbiddenError
from epicd.domain.events import RunInterrupted, RunStateChanged
from epicd.domain.names import any_glob_matches
from epicd.domain.runs import MAX_CALLS, Run, RunState
from epicd.domain.tools import CallContext
from epicd.runs.admission import Admission, AdmittedRun, RunLimits, RunRequest
from epicd.runs.context import check_uninterrupted, definition_of
from epicd.runs.inheritance import Inheritance
from epicd.runs.journal import Journal
from epicd.runs.steering import Steering
from epicd.store.database import Store, Transaction


class ChildRuns:
    def __init__(self, store: Store, journal: Journal, admission: Admission, steering: Steering) -> None:
        self._store = store
        self._journal = journal
        self._admission = admission
        self._steering = steering

    async def prepare(self, context: CallContext, request: RunRequest) -> AdmittedRun:
        """Admits a child with the parent's caller and envelope. Of the request's limits, only scopes apply."""
        parent, envelope = context.run, context.run.envelope

        used, definition = await self._store.read(
            lambda tx: (tx.runs.ancestry.calls(parent), definition_of(tx, parent))
        )
        if used >= (max_calls := envelope.max_calls or MAX_CALLS):
            raise ForbiddenError(f"it needs more calls than the {max_calls} that this run may make")
        asked = envelope.scopes if request.limits.scopes is None else request.limits.scopes
        scopes = tuple(scope for scope in asked if any_glob_matches(envelope.scopes, scope))
        request = replace(
            request,
            limits=RunLimits(
                scopes, envelope.endpoints, None, max_calls - used, envelope.max_cost, envelope.expires_at
            ),
            parent=context.call.id,
            chain=request.chain or parent.chain,
            inheritance=Inheritance(definition.agent, context),
            workspace=parent.workspace,
            trace=parent.trace,
        )
        return self._admission.prepare(parent.caller, request)

    async def start(self, context: CallContext, request: RunRequest) -> Outcome:
        parent, start = context.run, await self.prepare(context, request)

        def create(tx: Transaction) -> Run:
            check_uninterrupted(tx, parent)
            child = start.context.run
            tx.runs.ancestry.add(child, parent)
            self._journal.record(tx, "call.handed_on", parent, context.call, to=child.agent, child=child.id)
            return start(tx)

        return Outcome(CallState.RUNNING, (await self._store.transact(create)).id)

    def outcome(self, tx: Transaction, context: CallContext) -> Outcome | None:
        """Returns the outcome of a dispatched call that a child run or a remote agent serves, or else None."""
        if (child := tx.runs.child_of_call(context.call.id)) is None:
            return self._remote_outcome(tx, context)
        if child.state is RunState.COMPLETED:
            # The child's answer quotes results and passages, so it is untrusted whatever its Server's trust.
            state = CallState.FAILED if fell_short(tx, child) else CallState.SUCCEEDED
            return Outcome(state, child.answer or "", trust=Trust.UNSTRUCTURED)
        if child.state.ended:
            return Outcome(CallState.FAILED, child.error or f"{child.id} was {child.state}", trust=Trust.UNSTRUCTURED)
        if child.state is RunState.WAITING:
            check_uninterrupted(tx, context.run)
            self._journal.set_state(tx, context.run, RunState.WAITING)
        return Outcome(CallState.RUNNING, child.id)

    def _remote_outcome(self, tx: Transaction, context: CallContext) -> Outcome | None:
        if (task := tx.calls.remote.get(context.call.id)) is None:
            return None
        if task.state == "waiting" and not is_withdrawn(context):
            check_uninterrupted(tx, context.run)
            self._journal.set_state(tx, context.run, RunState.WAITING)
        return Outcome(CallState.RUNNING if task.state in OPEN else CallState(task.state), task.text)

    def wake_parent(self, tx: Transaction, event: RunStateChanged) -> None:
        child = event.run
        # Skip a child that is being cancelled until it ends: its parent may be changing in this very transaction.
        if child.parent and child.state is not RunState.RUNNING and (child.state.ended or not child.cancelled_by):
            requeue_run_of(tx, self._journal, child.parent)

    def cancel_children(self, tx: Transaction, event: RunInterrupted) -> None:
        for call in tx.calls.of(event.run.id):
            child = tx.runs.child_of_call(call.id) if call.state is CallState.RUNNING else None
            if child and not child.state.ended and not child.cancelled_by:
                self._steering.cancel(tx, replace(child.caller, user=event.actor), child)


def requeue_run_of(tx: Transaction, journal: Journal, call_id: str) -> None:
    """Queues the call's run for a step, because the child run or remote task behind the call has changed."""
    call = tx.calls.get(call_id)
    if (run := call and tx.runs.get(call.run)) and not run.state.ended and run.state is not RunState.QUEUED:
        journal.set_state(tx, run, RunState.QUEUED)


def is_withdrawn(context: CallContext) -> bool:
    """Whether the run was cancelled, or was steered after it made this call."""
    run = context.run
    return bool(run.cancelled_by) or any(message.after > context.call.position for message in run.steering)


def fell_short(tx: Transaction, child: Run) -> bool:
    """Whether a completed run left its task undone: it stopped at a refusal, at a question, or with nothing to say."""
    if child.research:
        return False
    steps, last = definition_of(tx, child).agent.steps, next(reversed(tx.calls.of(child.id)), None)
    if last and last.state is CallState.DENIED:
        step = steps[last.place.playbook.step] if last.place.playbook else None
        return not (step and (step.optional or step.for_each))
    return child.asking or not (last or steps or child.generated_text or tx.attachments.of(child.id))
