"""What people decide: approvals, reviews, unknown outcomes and pauses."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from epicd.domain import times
from epicd.domain.approvals import EVERY_AGENT, Approval, ApprovalState, Pause, Review, ReviewState, Vote
from epicd.domain.callers import Caller
from epicd.domain.calls import Call, CallState
from epicd.domain.errors import ConflictError, ForbiddenError, NotFoundError
from epicd.domain.records import record_type
from epicd.domain.runs import Run
from epicd.domain.values import Json
from epicd.policy.access import earlier_vote_objection, has_quorum, may_use, same_person, vote_objection
from epicd.policy.active_config import CurrentConfig
from epicd.policy.viewer import Viewer
from epicd.runs.journal import Journal
from epicd.runs.visibility import may_see_run, visible_run
from epicd.store.database import Store, Transaction

T = TypeVar("T")


class DecisionService:
    def __init__(self, store: Store, journal: Journal, current: CurrentConfig) -> None:
        self._store = store
        self._journal = journal
        self._current = current

    async def vote(self, approval_id: str, caller: Caller, *, approves: bool, reason: str | None) -> Approval:
        vote = Vote(caller, approves, self.clean_reason(reason), times.now())

        return await self._store.transact(lambda tx: self.cast_vote(tx, approval_id, vote), lock=approval_id)

    async def vote_together(self, verdicts: Mapping[str, bool], caller: Caller, reason: str | None) -> list[Approval]:
        """Approves or denies each, all or none. The caller's earlier approval of one of them simply stands."""
        reason = self.clean_reason(reason)

        def cast(tx: Transaction, id_: str, approves: bool) -> Approval:
            approval, _, _ = self.find(tx, caller, "approval", id_, tx.approvals.get)
            if approves and approval.state is ApprovalState.PENDING and _has_voted(approval, caller):
                return approval
            try:
                return self.cast_vote(tx, id_, Vote(caller, approves, reason, times.now()))
            except ForbiddenError as error:
                raise ForbiddenError(f"nothing was decided: for {id_}, {error}") from None
            except ConflictError as error:
                raise ConflictError(f"nothing was decided: {error}") from None

        def cast_all(tx: Transaction) -> list[Approval]:
            tx.lock(*(approval.run for approval in map(tx.approvals.get, verdicts) if approval))
            return [cast(tx, *verdict) for verdict in verdicts.items()]

        return await self._store.transact(cast_all, lock=next(iter(verdicts), None))

    def expire(self, tx: Transaction) -> bool:
        """Expires a batch of approvals and wakes a batch of due runs. Returns whether there may be more."""
        overdue = tx.approvals.overdue(times.now(), 100)
        for approval in overdue:
            self._expire_approval(tx, approval)
        due = tx.runs.due(times.now(), 100)
        for run in due:
            self._journal.wake(tx, run)
        return bool(overdue or due)

    def expire_run(self, tx: Transaction, run: Run) -> None:
        """Does the same for one run whose own timer has fired, as in a cluster."""
        for approval in tx.approvals.overdue_in(run.id, times.now()):
            self._expire_approval(tx, approval)
        if run.wake_at and run.wake_at <= times.now():
            self._journal.wake(tx, run)

    def _expire_approval(self, tx: Transaction, approval: Approval) -> None:
        run, call = run_and_call(tx, approval)
        tx.approvals.update(approval, state=ApprovalState.EXPIRED)
        self._journal.record(tx, "approval.expired", run, call, approval=approval.id)
        self._journal.end_call(tx, run, call, CallState.EXPIRED, reason="nobody approved it in time")
        self._journal.wake(tx, run)

    async def review(self, review_id: str, caller: Caller, state: ReviewState, reason: str | None) -> Review:
        reason = self.clean_reason(reason)

        def close(tx: Transaction) -> Review:
            review, run, call = self.find(tx, caller, "review", review_id, tx.reviews.get)
            if review.state is not ReviewState.PENDING:
                raise ConflictError(f"{review.id} is already {review.state}")
            self._journal.record(
                tx, record_type("review", state), run, call, actor=caller.user, review=review.id, reason=reason
            )
            return tx.reviews.update(review, state=state, reviewer=caller.user, reason=reason)

        return await self._store.transact(close, lock=review_id)

    async def resolve(
        self, run_id: str, call_id: str | None, caller: Caller, state: CallState, reason: str | None
    ) -> None:
        """Records what a person found out about a call whose outcome was unknown."""
        finding = f"{caller.user} found that it {state}" + (f": {self.clean_reason(reason)}" if reason else "")

        def settle(tx: Transaction) -> None:
            run = visible_run(Viewer(caller, self._current), tx, run_id)
            unknown = [one for one in tx.calls.open_of(run.id) if one.state is CallState.UNKNOWN]
            if not (calls := [one for one in unknown if call_id in (None, one.id)]):
                raise ConflictError(f"{run.id} has no {'such ' * bool(call_id)}call whose outcome is unknown")
            if len(calls) > 1 and run.driver == "playbook":
                named = ", ".join(f"{one.id} ({one.tool})" for one in calls[:20])
                raise ConflictError(f"{run.id} has {len(calls)} calls whose outcome is unknown; name one: {named}")
            self._journal.end_call(tx, run, calls[0], state, actor=caller.user, reason=finding)
            self._journal.wake(tx, run)

        await self._store.transact(settle, run=run_id)

    async def pause(self, agent: str | None, caller: Caller, reason: str | None) -> None:
        if agent is not None and not may_use(caller, self._current().config.definition(agent).agent.groups):
            raise ForbiddenError(f'you are not in a group of the agent "{agent}"')
        pause = Pause(EVERY_AGENT if agent is None else agent, caller.user, self.clean_reason(reason), times.now())

        def add(tx: Transaction) -> None:
            tx.pauses.add(pause)
            self._journal.record(tx, "effects.paused", actor=caller.user, agent=pause.agent, reason=pause.reason)

        await self._store.transact(add)

    async def resume(self, agent: str | None, caller: Caller, reason: str | None) -> None:
        """Lifts one pause. Lifting the global pause leaves each agent's own pause in place."""
        scope = EVERY_AGENT if agent is None else agent

        def remove(tx: Transaction) -> None:
            if not tx.pauses.remove(scope):
                paused = ", ".join("all agents" if one.agent == EVERY_AGENT else one.agent for one in tx.pauses.all())
                raise ConflictError(
                    f"there is no such pause; the pauses are of: {paused}" if paused else "nothing is paused"
                )
            self._journal.record(tx, "effects.resumed", actor=caller.user, agent=scope, reason=reason)
            for run in tx.runs.blocked():
                if not tx.pauses.covers(run.agent):
                    self._journal.wake(tx, run)

        await self._store.transact(remove)

    def cast_vote(self, tx: Transaction, approval_id: str, vote: Vote) -> Approval:
        approval, run, call = self.find(tx, vote.by, "approval", approval_id, tx.approvals.get)
        if approval.state is not ApprovalState.PENDING or approval.expires_at <= vote.at:
            state = ApprovalState.EXPIRED if approval.state is ApprovalState.PENDING else approval.state
            raise ConflictError(f"{approval.id} is already {state}")
        problem = corrector_objection(tx, approval, call, vote.by) or vote_objection(approval.terms, vote, run.caller)
        if vote.approves and problem:
            raise ForbiddenError(problem)
        if vote.approves and (problem := earlier_vote_objection(approval.terms, approval.votes, vote.by)):
            raise ConflictError(problem)
        return self._count_vote(tx, run, call, approval, vote)

    def _count_vote(self, tx: Transaction, run: Run, call: Call, approval: Approval, vote: Vote) -> Approval:
        votes = (*approval.votes, vote)
        state = ApprovalState.APPROVED if has_quorum(approval.terms, votes, run.caller) else ApprovalState.PENDING
        state = state if vote.approves else ApprovalState.DENIED
        type_ = record_type("approval", "voted" if state is ApprovalState.PENDING else state)
        actor = vote.by.user
        voter: Json = {"uid": vote.by.uid, "counts_as": vote.by.counts_as or None, "reason": vote.reason}
        # An export of one period, or a collector's copy, may not have the call's earlier records.
        about: Json = {"arguments": call.arguments, "approvers": [one.by.user for one in votes if one.approves]}
        self._journal.record(tx, type_, run, call, actor=actor, approval=approval.id, **voter, **about)
        if state is ApprovalState.DENIED:
            reason = f"{actor} denied it" + (f": {vote.reason}" if vote.reason else "")
            self._journal.end_call(tx, run, call, CallState.DENIED, actor=actor, reason=reason)
        if state is not ApprovalState.PENDING:
            self._journal.wake(tx, run)
        return tx.approvals.update(approval, votes=votes, state=state)

    def find(
        self, tx: Transaction, caller: Caller, noun: str, id_: str, get: Callable[[str], T | None]
    ) -> tuple[T, Run, Call]:
        subject = get(id_)
        if isinstance(subject, Approval | Review):
            tx.lock(subject.run)
            run, call = run_and_call(tx, subject)
            if may_see_run(Viewer(caller, self._current), tx, run):
                return subject, run, call
        raise NotFoundError(f'there is no {noun} "{id_}"; `epicctl {noun}s` lists the pending ones')

    def clean_reason(self, reason: str | None) -> str | None:
        return self._current().redactor.without_secrets((reason or "").strip()) or None


def earlier_approvals(tx: Transaction, call: Call) -> Iterator[Approval]:
    """Those of the calls that this one replaces, newest first."""
    while call.replaces and (replaced := tx.calls.get(call.replaces)):
        call = replaced
        if approval := tx.approvals.of(call.id):
            yield approval


def corrector_objection(tx: Transaction, approval: Approval, call: Call, caller: Caller) -> str | None:
    """Whoever corrects a value has asked for the new call as much as its requester has."""
    votes = (vote for earlier in earlier_approvals(tx, call) for vote in earlier.votes)
    correctors = (vote.by for vote in votes if vote.by.user in call.correctors)
    if not approval.terms.requester_may_approve and any(same_person(one, caller) for one in correctors):
        return "the person who corrected this call may not approve it"
    return None


def _has_voted(approval: Approval, caller: Caller) -> bool:
    return any(earlier.by.user == caller.user for earlier in approval.votes)


def run_and_call(tx: Transaction, subject: Approval | Review) -> tuple[Run, Call]:
    run, call = tx.runs.get(subject.run), tx.calls.get(subject.call)
    assert run and call, "foreign keys hold"
    return run, call
