"""`runs retry`: a failed or expired run goes on from the step at which it stopped."""

from dataclasses import dataclass, replace
from datetime import datetime

from epicd.agent.playbook.errors import StepError
from epicd.agent.playbook.history import History
from epicd.agent.playbook.interpreter import Interpreter
from epicd.config.documents.steps import steps_along
from epicd.domain import times
from epicd.domain.callers import Caller
from epicd.domain.calls import Call, CallState, Risk, not_done
from epicd.domain.errors import ConflictError
from epicd.domain.events import RunStarted
from epicd.domain.playbooks import PLAYBOOK_CALL, StepRecord
from epicd.domain.runs import Run, RunState
from epicd.domain.text import STAND_IN
from epicd.domain.values import canonical
from epicd.policy.active_config import CurrentConfig
from epicd.policy.tenancy import usable_agent
from epicd.runs.context import definition_of, load_context
from epicd.runs.journal import Journal
from epicd.runs.seals import Seals
from epicd.store.database import Transaction


@dataclass(frozen=True)
class RunRetrier:
    journal: Journal
    current: CurrentConfig
    seals: Seals

    def retry(self, tx: Transaction, caller: Caller, run: Run) -> None:
        """Keeps the calls that succeeded, or that a policy or a person denied. The gate judges each new call."""
        usable_agent(caller, self.current().config, run.agent)
        if run.state not in (RunState.FAILED, RunState.EXPIRED):
            raise ConflictError(f"cannot retry {run.id}: it is {run.state}, and only a failed or expired run can be")
        if run.undo:
            raise ConflictError(f"cannot retry {run.id}: it makes an undo; use `epicctl runs undo` on the first run")
        if run.parent or run.job or run.channel or run.driver == "research":
            served = "it is research, or it served a job, another run or an MCP or A2A client"
            raise ConflictError(f"cannot retry {run.id}: {served}; ask again there")
        if other := tx.trigger_keys.open_run_beside(run.id):
            raise ConflictError(f"cannot retry {run.id}: {other} is open for the same key of its trigger")
        tx.trigger_keys.set_withdrawn(run.id, None)
        self._reopen(tx, caller, run)

    def _reopen(self, tx: Transaction, caller: Caller, run: Run) -> None:
        calls = [call for call in tx.calls.of(run.id) if not call.superseded]
        if run.driver == "playbook" and not run.pruned_at:
            again = _reopen_playbook(tx, run)
        else:
            again = [call for call in not_done(calls) if call.went_wrong]
        for call in [call for call in again if call.tool.startswith(PLAYBOOK_CALL)]:
            if (child := tx.runs.child_of_call(call.id)) and child.state in (RunState.FAILED, RunState.EXPIRED):
                tx.calls.update(call, state=CallState.RUNNING, reason=None, ended_at=None)
                self._reopen(tx, caller, child)
                again.remove(call)
        lost = [call for call in calls if call.lost_its_result]
        if made := next((call for call in lost if call.risk is not Risk.LOW), None):
            raise ConflictError(
                f"cannot retry {run.id}: the result of {made.tool} is lost, and it may not be made twice"
            )
        again += lost
        if problem := self._objection(tx, run, again):
            raise ConflictError(f"cannot retry {run.id}: {problem}")
        for call in again:
            tx.calls.update(call, superseded=True)
        granted = datetime.fromisoformat(run.envelope.expires_at) - datetime.fromisoformat(run.created_at)
        envelope = replace(run.envelope, expires_at=times.after(min(granted, definition_of(tx, run).agent.expires)))
        envelope = replace(envelope, seal=self.seals.of_run(replace(run, envelope=envelope)))
        calls_again = [call.id for call in again]
        self.journal.record(
            tx, "run.retried", run, actor=caller.user, calls=calls_again, expires_at=envelope.expires_at
        )
        self.journal.publish(tx, RunStarted(run))
        self.journal.set_state(
            tx,
            run,
            RunState.QUEUED,
            envelope=envelope,
            undone=(),
            **dict.fromkeys(("answer", "generated_text", "error", "ended_at")),
        )

    def _objection(self, tx: Transaction, run: Run, again: list[Call]) -> str | None:
        if not run.context_loaded:
            return "it was refused before its first step; ask again"
        if run.pruned_at:
            return "its results have been dropped"
        if not self.seals.is_intact(run):
            return "its envelope does not match its seal"
        if STAND_IN.search(canonical([run.request, run.direct])):
            return "its request held a secret, which was erased when the run ended; ask again"
        if not run.direct and (corrected := next((call for call in again if call.correctors), None)):
            return f"an approver corrected its call to {corrected.tool}, and a retry would use the old value; ask again"
        child_of = {call.id: child.id for call in again if (child := tx.runs.child_of_call(call.id))}
        if any(call.tool.startswith(PLAYBOOK_CALL) and call.attempts and call.id not in child_of for call in again):
            return "the run of its sub-playbook has been dropped"
        children = list(child_of.values())
        theirs = [
            *(call for id_ in children for call in tx.calls.of(id_)),
            *(tx.calls.of_descendants(children) if children else ()),
        ]
        if made := next((one for one in theirs if one.state is CallState.SUCCEEDED and one.risk is not Risk.LOW), None):
            return f"its delegate would call {made.tool} a second time"
        return None


def _reopen_playbook(tx: Transaction, run: Run) -> list[Call]:
    """Forgets the errors that ended the playbook, and returns their calls. A timeout around them begins again."""
    context = load_context(tx, run).without_superseded()
    error = Interpreter(context, History(context)).walk(may_act=False)
    errors = (error, *error.others) if isinstance(error, StepError) else ()
    paths, records = {one.path for one in errors if not one.is_refusal}, []
    around = {path[:length] for path in paths for length in range(1, len(path) + 1)}
    for record in context.step_records:
        step = steps_along(context.definition.agent.steps, record.path)[-1]
        if record.kind == "entered" and step.timeout and record.path in around:
            records.append(replace(record, value=times.after(step.timeout)))
        elif record.path not in paths or not _is_part_of_failure(record):
            records.append(record)
    tx.step_records.replace(run.id, records)
    return list({one.call.id: one.call for one in errors if one.call and one.call.went_wrong}.values())


def _is_part_of_failure(record: StepRecord) -> bool:
    """A loop whose items could not be evaluated has one placeholder item, which carries the error."""
    return record.kind in ("error", "done") or (record.kind, record.value) == ("items", [None])
