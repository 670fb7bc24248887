"""Who reacts to what. Handlers of one event run in the order listed."""

from dataclasses import dataclass

from epicd.audit.log import AuditLog
from epicd.daemon import logs
from epicd.daemon.dispatcher import Dispatcher
from epicd.daemon.metrics import Metrics
from epicd.daemon.toolbox import Toolbox
from epicd.delegation.remote_tasks import RemoteTaskService, remove_task
from epicd.domain import events
from epicd.domain.records import RUN_INTERRUPTED
from epicd.gate.routing import CallRouter
from epicd.gate.throttle import Throttle
from epicd.jobs.lifecycle import JobLifecycle
from epicd.memory.runs import RunMemory
from epicd.notifications.outbox import Notifier
from epicd.research.driver import refuse_steering
from epicd.research.fees import SearchFees
from epicd.runs.children import ChildRuns
from epicd.runs.journal import Journal
from epicd.runs.run_events import RunEvents
from epicd.runs.undo_scheduler import UndoScheduler
from epicd.runs.undos import UndoLedger
from epicd.store.database import Store


@dataclass(frozen=True, kw_only=True)
class Subscribers:
    audit: AuditLog
    children: ChildRuns
    dispatcher: Dispatcher
    fees: SearchFees
    jobs: JobLifecycle
    memory: RunMemory
    metrics: Metrics
    notifier: Notifier
    remote_tasks: RemoteTaskService
    router: CallRouter
    run_events: RunEvents
    throttle: Throttle
    toolbox: Toolbox
    undos: UndoLedger
    undo_scheduler: UndoScheduler

    def subscribe(self, journal: Journal, store: Store) -> None:
        # Inside the transaction, so a crash cannot come between cause and effect. A handler that raises undoes both.
        journal.subscribe(events.RunStarted, self.toolbox.check_workspace, self.dispatcher.on_run_started)
        journal.subscribe(events.RunStateChanged, self.children.wake_parent)
        journal.subscribe(events.RunInterrupted, self.children.cancel_children, refuse_steering)
        journal.subscribe(events.RunEnded, self.memory.save_episode, self.fees.release, self.jobs.on_run_ended)
        journal.subscribe(events.RunEnded, self.notifier.on_run_ended, self.notifier.on_work_lost)
        journal.subscribe(events.RunEnded, self.undos.on_run_ended)
        journal.subscribe(events.UndoFailed, self.notifier.on_undo_failed)
        journal.subscribe(
            events.CallEnded, self.undos.on_call_ended, self.router.wake_for_call, remove_task, self.fees.settle
        )
        journal.subscribe(events.CallEnded, self.notifier.on_call_ended)
        journal.subscribe(events.ApprovalRequested, self.notifier.on_approval_requested)
        journal.subscribe(events.JobNeedsAttention, self.notifier.on_job_problem)
        journal.subscribe(events.EventLost, self.notifier.on_event_lost)
        journal.subscribe(events.WorkspaceRemoved, self.memory.forget_workspace)

        # After the commit, with the audit record. In a cluster these also hear of other nodes' records.
        store.listen(self.audit.after_commit, "elsewhere")
        store.listen(self.toolbox.stop_commands, types=("run.cancelling", "run.expired"))
        store.listen(self.toolbox.evict_workspace, types=("workspace.removed",))
        store.listen(self.throttle.interrupt, types=RUN_INTERRUPTED)
        store.listen(self.remote_tasks.cancel_tasks_of, types=RUN_INTERRUPTED)
        store.listen(self.undo_scheduler.on_record, types=("undo.requested", "undo.done", "undo.failed"))
        store.listen(self.dispatcher.on_record)
        store.listen(self.dispatcher.on_own_record, "here")
        store.listen(self.metrics.count_record, "here")
        store.listen(self.run_events.on_record)
        store.listen(logs.log_record, "here")
