"""Puts a notification in the outbox, in the same transaction as the event that it reports."""

from datetime import timedelta

from epicd.domain import times
from epicd.domain.calls import Call, CallState, Inverse
from epicd.domain.events import ApprovalRequested, CallEnded, EventLost, JobNeedsAttention, RunEnded, UndoFailed
from epicd.domain.names import any_glob_matches, new_id
from epicd.domain.notices import Notice
from epicd.domain.runs import RunState
from epicd.domain.undos import UndoState
from epicd.domain.values import digest
from epicd.notifications import wording
from epicd.policy.active_config import CurrentConfig
from epicd.store.database import Transaction

_DEDUPE_WINDOW = timedelta(hours=1)


class Notifier:
    def __init__(self, current: CurrentConfig) -> None:
        self._current = current

    def on_approval_requested(self, tx: Transaction, event: ApprovalRequested) -> None:
        """A batch's approvals share the notification that is not yet sent, which the sender words for them all."""
        self._enqueue(tx, "approval", event.approval.id, event.run.agent, "", [], event.approval.batch)

    def on_call_ended(self, tx: Transaction, event: CallEnded) -> None:
        run, call = event.run, event.call
        if call.state is CallState.UNKNOWN:
            fix = f"Find out, then: epicctl runs resolve {run.id} --call {call.id} succeeded, or failed"
            title = f"{call.tool} may or may not have run for {run.agent}"
            self._enqueue(
                tx, "unknown", call.id, run.agent, title, [*self._arguments(call), f"Why: {call.reason}", fix]
            )

    def on_run_ended(self, tx: Transaction, event: RunEnded) -> None:
        if (run := event.run).state in (RunState.FAILED, RunState.EXPIRED) and not (run.job or run.undo or run.dry_run):
            why = run.error or "nobody approved its call in time, or its own time ran out"
            dedupe_by = [run.trigger, why] if run.trigger else None
            lines = [f"Why: {why}", f"Asked by {run.caller.user}. To see more: epicctl runs show {run.id}"]
            self._enqueue(tx, "failure", run.id, run.agent, f"A run of {run.agent} has {run.state}", lines, dedupe_by)

    def on_work_lost(self, tx: Transaction, event: RunEnded) -> None:
        """Nobody reads the answer of a trigger's run, so one that went on past a failure says so here."""
        if (run := event.run).trigger and run.state is RunState.COMPLETED and run.undone:
            calls = [*tx.calls.of(run.id), *tx.calls.of_descendants([run.id])]
            lost = sorted({call.tool for call in calls if call.went_wrong and not call.superseded})
            if lost or not any(call.state is CallState.DENIED for call in calls):
                lines = [*run.undone[:10], f"To see more: epicctl runs show {run.id}"]
                self._enqueue(
                    tx,
                    "failure",
                    run.id,
                    run.agent,
                    f"A run of {run.agent} left work undone",
                    lines,
                    [run.trigger, lost],
                )

    def on_undo_failed(self, tx: Transaction, event: UndoFailed) -> None:
        run, undo = event.run, event.undo
        lines = [*self._arguments(undo.inverse), f"Why: {undo.reason}"]
        if undo.due_at:
            lines.append("It will be tried again.")
        elif undo.state is UndoState.FAILED:
            lines.append(f"To try again: epicctl runs undo {run.id}")
        title = f"A change of {run.agent} still stands: {undo.inverse.tool} has not undone it"
        self._enqueue(tx, "failure", undo.id, run.agent, title, lines)

    def on_job_problem(self, tx: Transaction, event: JobNeedsAttention) -> None:
        job = event.job
        problem = f"has {job.state}" if job.state.ended else "needs an evaluation"
        lines = [f"Why: {event.reason}", f"To see more: epicctl jobs show {job.id}"]
        self._enqueue(tx, "failure", job.id, job.agent, f"A job of {job.agent} {problem}", lines)

    def on_event_lost(self, tx: Transaction, event: EventLost) -> None:
        fire = event.fire
        lines = [f"Why: {fire.reason}", "Any others in the next hour are only in the audit log, as trigger.skipped."]
        self._enqueue(tx, "failure", fire.id, event.agent, f"{fire.trigger} skipped an event", lines, [fire.trigger])

    def _arguments(self, call: Call | Inverse) -> list[str]:
        return wording.argument_lines(self._current().redactor, call)

    def _enqueue(
        self,
        tx: Transaction,
        event: str,
        subject: str,
        agent: str,
        title: str,
        lines: list[str],
        dedupe_by: object = None,
    ) -> None:
        active, now = self._current(), times.now()
        for channel in active.config.runtime.notifications:
            key = digest([channel.name, dedupe_by]) if dedupe_by else None
            wanted = event in channel.on and any_glob_matches(channel.agents, agent)
            if wanted and not (key and tx.outbox.has_duplicate(key, times.after(-_DEDUPE_WINDOW))):
                notice = Notice(
                    id=new_id("notice"),
                    channel=channel.name,
                    event=event,
                    subject=subject,
                    agent=agent,
                    title=wording.notice_text(active.redactor, [title]),
                    text=wording.notice_text(active.redactor, lines),
                    dedupe_key=key,
                    tried_at=now,
                    created_at=now,
                )
                tx.outbox.add(notice)
