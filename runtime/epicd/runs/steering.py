"""Cancels a run, or gives it a new instruction. Both only mark the run, and its next step acts on the mark."""

from collections.abc import Iterable
from dataclasses import replace

from epicd.domain.approvals import ApprovalState
from epicd.domain.callers import Caller
from epicd.domain.calls import Call, CallState, Trust
from epicd.domain.errors import ConflictError, ForbiddenError, InvalidError
from epicd.domain.events import RunInterrupted
from epicd.domain.records import record_type
from epicd.domain.runs import Run, SteeringMessage
from epicd.policy import screening
from epicd.policy.active_config import CurrentConfig
from epicd.runs.admission import SecretParameters
from epicd.runs.context import definition_of
from epicd.runs.journal import DAEMON, Journal
from epicd.runs.seals import Seals
from epicd.store.database import Transaction

MAX_STEERS = 20


class Steering:
    def __init__(self, journal: Journal, current: CurrentConfig, seals: Seals, catalog: SecretParameters) -> None:
        self._catalog = catalog
        self._journal = journal
        self._current = current
        self._seals = seals

    def cancel(self, tx: Transaction, caller: Caller, run: Run) -> None:
        cancel_run(tx, self._journal, run, caller.user)

    def steer(self, tx: Transaction, caller: Caller, run: Run, text: str) -> None:
        """The new instruction replaces what was left of the old one."""
        _check_open(run)
        calls, active = tx.calls.of(run.id), self._current()
        # Anyone but the run's caller could steer it, and then approve their own request.
        if caller.uid != run.caller.uid:
            raise ForbiddenError(f"only {run.caller.user}, who started this run, may steer it")
        if run.driver in ("direct", "playbook") or run.job or len(run.steering) >= MAX_STEERS:
            raise InvalidError(
                f"only a run that the planner drives, outside a job, can be steered, up to {MAX_STEERS} times"
            )
        if not self._seals.is_intact(run) or any(call.state is CallState.UNKNOWN for call in calls):
            raise ConflictError(
                "this run has a call whose outcome is unknown, or a broken seal; see `epicctl runs show`"
            )
        text, secrets = active.redactor.withhold(text)
        score, signs = screening.intent(text, Trust.UNSTRUCTURED, active.config.runtime.strictness)
        if score > screening.IntentThresholds.at(active.config.runtime.strictness).high:
            raise ForbiddenError(f"the instruction was refused because it looks hostile ({', '.join(signs)})")
        steered = replace(
            run, steering=(*run.steering, SteeringMessage(text, len(calls))), intent=max(run.intent, score)
        )
        logged = None if self._catalog.may_take_secrets(definition_of(tx, run).agent) else text
        self._journal.record(tx, "run.steered", run, actor=caller.user, input=logged)
        self._journal.publish(tx, RunInterrupted(run, caller.user, "steered"))
        _deny_held_calls(tx, self._journal, run, caller.user, f"{caller.user} gave the run a new instruction")
        steered = tx.runs.update(
            run,
            steering=steered.steering,
            intent=steered.intent,
            withheld=self._seals.encrypt(self._seals.decrypt(run.withheld) | secrets),
            envelope=replace(run.envelope, seal=self._seals.of_run(steered)),
        )
        self._journal.wake(tx, steered)


def cancel_run(tx: Transaction, journal: Journal, run: Run, actor: str) -> None:
    _check_open(run)
    run = tx.runs.update(run, cancelled_by=actor)
    journal.record(tx, "run.cancelling", run, actor=actor)
    journal.publish(tx, RunInterrupted(run, actor, "cancelled"))
    _deny_held_calls(tx, journal, run, actor, f"{actor} cancelled the run")
    journal.wake(tx, run)


def _deny_held_calls(tx: Transaction, journal: Journal, run: Run, actor: str, reason: str) -> None:
    withdraw(tx, journal, run, tx.calls.open_of(run.id), reason, CallState.DENIED, actor)


def withdraw(
    tx: Transaction,
    journal: Journal,
    run: Run,
    calls: Iterable[Call],
    reason: str,
    state: CallState = CallState.EXPIRED,
    actor: str = DAEMON,
) -> None:
    """Ends the held calls among `calls`, and their pending approvals, as `expired` or `denied`."""
    for call in calls:
        if call.state is CallState.HELD:
            approval = tx.approvals.of(call.id)
            if approval and approval.state is ApprovalState.PENDING:
                tx.approvals.update(approval, state=ApprovalState(state))
                type_ = record_type("approval", state)
                journal.record(tx, type_, run, call, actor=actor, approval=approval.id, reason=reason)
            journal.end_call(tx, run, call, state, actor=actor, reason=reason)


def _check_open(run: Run) -> None:
    if run.state.ended or run.cancelled_by:
        raise ConflictError(f"{run.id} is already {run.state if run.state.ended else 'being cancelled'}")
