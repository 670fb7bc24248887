"""Starting, continuing, forking, truncating and deleting threads."""

from epicd.domain import times
from epicd.domain.callers import Caller, Role
from epicd.domain.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError
from epicd.domain.names import new_id
from epicd.domain.runs import Run
from epicd.domain.threads import Thread
from epicd.policy.active_config import CurrentConfig
from epicd.policy.tenancy import may_see_work
from epicd.runs.journal import Journal
from epicd.store.database import Transaction

MAX_TURNS = 10_000


class ThreadService:
    def __init__(self, journal: Journal, current: CurrentConfig) -> None:
        self._journal = journal
        self._current = current

    def may_continue(self, caller: Caller, thread: Thread) -> bool:
        is_theirs = caller.uid == thread.owner_uid or caller.role is Role.ADMIN
        return is_theirs and caller.role is not Role.VIEWER and thread.tenant == caller.tenant

    def find(self, tx: Transaction, caller: Caller, thread_id: str, *, to_change: bool = False) -> Thread:
        thread = tx.threads.get(thread_id)
        if thread is None or not may_see_work(caller, self._current(), thread.agent, thread.tenant):
            raise NotFoundError(f'there is no thread "{thread_id}"; `epicctl threads` lists them')
        if to_change and caller.uid != thread.owner_uid and caller.role is not Role.ADMIN:
            raise ForbiddenError(f"{thread.id} belongs to {thread.owner}; fork it to go on from there")
        return thread

    def join(self, tx: Transaction, run: Run, *, new: bool) -> None:
        """Makes the run the next turn of its thread."""
        assert run.thread
        if not new:
            tx.lock(run.thread)
        if new:
            tx.threads.add(_thread(run.thread, run.agent, run.caller))
        elif (thread := self.find(tx, run.caller, run.thread, to_change=True)).agent != run.agent:
            raise InvalidError(f'{run.thread} is a thread of the agent "{thread.agent}"')
        elif thread.tenant != run.caller.tenant:
            raise ForbiddenError(f"{thread.id} is a tenant's, who would see what you add; fork it to go on from there")
        elif len(tx.threads.run_ids(run.thread)) >= MAX_TURNS:
            raise ConflictError(f"a thread holds {MAX_TURNS} turns; start another")
        tx.threads.append(run.thread, run.id)

    def fork(self, tx: Transaction, caller: Caller, thread_id: str, keep: int | None) -> Thread:
        original = self.find(tx, caller, thread_id)
        fork = tx.threads.add(_thread(new_id("thread"), original.agent, caller))
        for run in tx.threads.run_ids(original.id)[:keep]:
            tx.threads.append(fork.id, run)
        self._journal.record(tx, "thread.forked", actor=caller.user, agent=fork.agent, thread=fork.id, of=original.id)
        return fork

    def truncate(self, tx: Transaction, caller: Caller, thread_id: str, keep: int) -> Thread:
        thread = self._find_to_truncate(tx, caller, thread_id, keep)
        tx.threads.truncate(thread.id, keep)
        self._journal.record(tx, "thread.truncated", actor=caller.user, agent=thread.agent, thread=thread.id, kept=keep)
        return thread

    def delete(self, tx: Transaction, caller: Caller, thread_id: str) -> None:
        thread = self._find_to_truncate(tx, caller, thread_id, 0)
        tx.threads.delete(thread.id)
        self._journal.record(tx, "thread.deleted", actor=caller.user, agent=thread.agent, thread=thread.id)

    def _find_to_truncate(self, tx: Transaction, caller: Caller, thread_id: str, keep: int) -> Thread:
        """Refuses to remove unfinished runs: without its history, the policy would not know what a run has read."""
        thread = self.find(tx, caller, thread_id, to_change=True)
        for run in map(tx.runs.get, tx.threads.run_ids(thread.id)[keep:]):
            if run and run.thread == thread.id and not run.state.ended:
                raise ConflictError(f"{run.id} has not ended; wait for it, or `epicctl runs cancel` it")
        return thread


def _thread(id_: str, agent: str, owner: Caller) -> Thread:
    return Thread(
        id=id_, agent=agent, owner=owner.user, owner_uid=owner.uid, tenant=owner.tenant, created_at=times.now()
    )
