"""Ends, holds, postpones or dispatches a judged call, in one transaction."""

from datetime import datetime, timedelta
from functools import partial

from epicd.config.documents.server import Server
from epicd.domain import times
from epicd.domain.approvals import Approval, ApprovalState, Review, Terms
from epicd.domain.calls import OPEN_STATES, Call, CallState, Risk, Tier
from epicd.domain.events import ApprovalRequested, CallEnded
from epicd.domain.names import new_id
from epicd.domain.runs import Run
from epicd.domain.tools import Tool
from epicd.domain.values import Json, changed
from epicd.gate import duplicate_calls
from epicd.gate.batches import batch_of
from epicd.gate.checks import Judgement
from epicd.policy.access import has_quorum
from epicd.policy.active_config import CurrentConfig
from epicd.runs.context import RunContext
from epicd.runs.journal import NOT_POSTPONED, Journal
from epicd.runs.seals import Seals
from epicd.runs.undos import UndoLedger
from epicd.runs.waiting import is_paused
from epicd.runs.withdrawal import cancel_if_withdrawn
from epicd.store.database import Transaction

_FIRST_RETRY, _LONGEST_RETRY = timedelta(seconds=2), timedelta(minutes=5)
_JUDGED = "tier rule reason risk destructive decided_at is_fault arguments sources preview doubt undo".split()


class CallRouter:
    def __init__(self, journal: Journal, current: CurrentConfig, seals: Seals, undos: UndoLedger) -> None:
        self._undos = undos
        self._journal = journal
        self._current = current
        self._seals = seals

    def record_decision(self, tx: Transaction, run: Run, call: Call, judgement: Judgement, *, stored: bool) -> Call:
        judged = judgement.call
        if stored:
            judged = tx.calls.update(call, **{name: getattr(judged, name) for name in _JUDGED}, **NOT_POSTPONED)
        else:
            judged = tx.calls.add(changed(judged, position=tx.calls.count_of(run.id)))
        self._journal.record(
            tx,
            "call.decided",
            run,
            judged,
            actor=run.caller.user,
            arguments=judged.arguments,
            sources=[{"argument": name, **source.to_json()} for name, source in judged.sources.items()],
            diff=judged.preview.diff if judged.preview and not call.preview else None,
            undo=judged.undo and {name: getattr(judged.undo, name) for name in ("tool", "arguments", "after")},
            confidence=judged.confidence,
            doubt=judged.doubt,
            risk=judged.risk,
            rule=judged.rule,
            reason=judged.reason,
            config=self._current().config.digest,
        )
        return judged

    def route(
        self,
        tx: Transaction,
        context: RunContext,
        call: Call,
        judgement: Judgement,
        unreachable: str | None,
        approval: Approval | None,
    ) -> Call:
        run = context.run
        if judgement.ending:
            return self._journal.end_call(tx, run, call, judgement.ending)
        tool, triggered_run = judgement.tool, _with_trigger(context)
        if run.dry_run and (judgement.terms or not _only_reads(call, tool)):
            return self._journal.end_call(tx, run, call, CallState.SIMULATED)
        may_be_duplicate = triggered_run.trigger and not approval
        if may_be_duplicate and (handled := self._handle_duplicate(tx, context, call, asks=bool(judgement.terms))):
            return handled
        if tool and judgement.terms and approval is None:
            if context.root.run.trigger and cancel_if_withdrawn(tx, self._journal, context.root.run.id):
                return tx.calls.get(call.id) or call
            self._ask_for_approval(tx, context, call, tool, judgement.terms)
            return call
        if approval and approval.state is ApprovalState.PENDING:
            return call
        deadline = approval.expires_at if approval else _deadline(run, call)
        if times.now() >= deadline:
            reason = f"its {'approval' if approval else 'time'} ran out before it could be sent"
            return self._journal.end_call(tx, run, call, CallState.EXPIRED, reason=reason)
        if approval and tool and (problem := self._approval_fault(approval, run, call, tool, judgement.terms)):
            return self._journal.end_call(tx, run, call, CallState.DENIED, reason=problem, is_fault=True)
        if is_paused(tx, run):
            return self._postpone(tx, run, call, "effects are paused until `epicctl resume`", deadline)
        if unreachable or tool is None:
            return self.await_server(tx, context, call, f"it was not sent: {unreachable or 'its server is missing'}")
        if other := self._undos.conflicting_call(tx, run, call):
            reason = f"it waits for the outcome of {other}, which it would reverse"
            return self._postpone(tx, run, call, reason, deadline, awaited_call=other)
        if (undo := run.undo and tx.undos.get(run.undo)) and (superseded := self._undos.supersede(tx, undo)):
            return self._journal.end_call(tx, run, call, CallState.DENIED, reason=superseded)
        if call.tier is Tier.ESCALATE and not tx.reviews.exists_for(call.id):
            tx.reviews.add(Review(id=new_id("review"), run=run.id, call=call.id, created_at=times.now()))
        node = self._current().config.runtime.node
        self._journal.record(tx, "call.dispatched", run, call, approval=approval and approval.id, node=node)
        self._undos.store(tx, run, call)
        return tx.calls.update(call, state=CallState.RUNNING, reason=None, attempts=1, sent_at=times.now())

    def await_server(self, tx: Transaction, context: RunContext, call: Call, reason: str) -> Call:
        """Holds a call that has not been sent until its server is back. Past the deadline, the call fails."""
        run, now, approval = context.run, times.moment(), tx.approvals.of(call.id)
        server = self._current().config.servers.get(call.server) or Server.model_construct()
        since = datetime.fromisoformat(call.unreachable_since) if call.unreachable_since else now
        patience = min(server.max_outage, timedelta(seconds=call.limits.timeout or server.max_outage.total_seconds()))
        deadline = approval.expires_at if approval else times.stamp(since + patience)
        tx.reviews.remove_pending(call.id)
        call = tx.calls.update(
            call, state=CallState.HELD, attempts=0, sent_at=None, unreachable_since=times.stamp(since)
        )
        if not approval and not call.place.waits_for_server:
            return self._journal.end_call(tx, run, call, CallState.FAILED, reason=reason)
        if not approval and times.stamp(now) >= deadline:
            reason += f" (it waited {times.format_duration(patience)} for the server)"
            return self._journal.end_call(tx, run, call, CallState.FAILED, reason=reason)
        again = times.after(min(max(now - since, _FIRST_RETRY), _LONGEST_RETRY))
        reason = f"it {'is approved, and ' if approval else ''}waits for its server; {reason}"
        until = min(again, deadline, _deadline(run, call))
        return self._postpone(tx, run, call, reason, until, awaited_server=call.server)

    def wake_for_server(self, server: str, tx: Transaction) -> bool:
        """Wakes some of the runs that wait for this server. Returns whether there may be more."""
        return self._release(tx, tx.calls.awaiting_server(server, 100))

    def wake_for_call(self, tx: Transaction, event: CallEnded) -> None:
        """Wakes the runs that were waiting for this call's outcome."""
        run, call = event.run, event.call
        if (run.trigger or run.parent or run.undo or call.undo) and call.state not in OPEN_STATES:
            self._release(tx, tx.calls.awaiting_call(call.id))

    def _release(self, tx: Transaction, calls: list[Call]) -> bool:
        tx.lock(*(call.run for call in calls))
        for call in calls:
            tx.calls.update(call, **NOT_POSTPONED)
            if run := tx.runs.get(call.run):
                self._journal.wake(tx, run)
        return bool(calls)

    def _handle_duplicate(self, tx: Transaction, context: RunContext, call: Call, *, asks: bool) -> Call | None:
        """Denies a schedule's duplicate call, since the schedule fires again.

        Each event needs its own effect, so calls share an outcome only if the tool is safe to repeat.
        """
        server = self._current().config.servers.get(call.server)
        may_share = server is not None and server.may_repeat(call.own_name)
        if context.root.event and not may_share:
            return None
        run, end = _with_trigger(context), partial(self._journal.end_call, tx, context.run, call)
        if not context.root.event and (duplicate := duplicate_calls.with_unknown_outcome(tx, run, call)):
            return end(
                CallState.DENIED, reason=f"the same call may already have run; `epicctl runs resolve {duplicate.run}`"
            )
        if not asks or (duplicate := duplicate_calls.awaiting_approval(tx, run, call)) is None:
            return None
        reason = f"the same call from this trigger is {duplicate.state} in {duplicate.run}"
        if duplicate.state is CallState.SUCCEEDED and may_share:
            self._journal.record(tx, "call.shared", context.run, call, of=duplicate.id, of_run=duplicate.run)
            return end(
                duplicate.state,
                reason=duplicate.reason if duplicate.lost_its_result else reason,
                result=duplicate.result,
                note=duplicate.note,
                trust=duplicate.trust,
                signals=duplicate.signals,
            )
        if context.root.event and duplicate.state in OPEN_STATES:
            return self._postpone(tx, run, call, reason, _deadline(run, call), awaited_call=duplicate.id)
        return end(CallState.DENIED, reason=reason)

    def _ask_for_approval(self, tx: Transaction, context: RunContext, call: Call, tool: Tool, terms: Terms) -> None:
        run = _with_trigger(context)
        approval = Approval(
            id=new_id("approval"),
            run=run.id,
            call=call.id,
            seal=self._seals.of_call(call, tool),
            dedupe_key=duplicate_calls.dedupe_key(run, call),
            batch=batch_of(context, call),
            terms=terms,
            created_at=times.now(),
            expires_at=min(times.after(timedelta(seconds=terms.seconds)), _deadline(run, call)),
        )
        tx.approvals.add(approval)
        details: Json = {"approval": approval.id, "terms": vars(terms), "expires_at": approval.expires_at}
        self._journal.record(tx, "approval.requested", run, call, actor=run.caller.user, **details)
        self._journal.publish(tx, ApprovalRequested(run, call, approval))

    def _approval_fault(self, approval: Approval, run: Run, call: Call, tool: Tool, terms: Terms | None) -> str | None:
        if approval.state is not ApprovalState.APPROVED or approval.seal != self._seals.of_call(call, tool):
            return "its approval is not for this call with these arguments, or the tool has changed since"
        if terms and not has_quorum(terms, approval.votes, run.caller):
            return "the policy now asks for more than the approval that it was given"
        return None

    def _postpone(self, tx: Transaction, run: Run, call: Call, reason: str, until: str, **awaited: str) -> Call:
        if other := "awaited_call" in awaited and tx.calls.get(awaited["awaited_call"]):
            tx.lock(other.run)  # or that call could end now, and miss this one
        self._journal.record(tx, "call.postponed", run, call, reason=reason)
        return tx.calls.update(call, reason=reason, wake_at=until, **awaited)


def _deadline(run: Run, call: Call) -> str:
    return min(filter(None, [run.envelope.expires_at, call.limits.deadline, call.undo.until if call.undo else None]))


def _only_reads(call: Call, tool: Tool | None) -> bool:
    """A server's word is enough only for a tool that the policy lets run unasked anyway."""
    return call.risk is Risk.LOW or (call.tier is Tier.AUTO and tool is not None and tool.read_only is True)


def _with_trigger(context: RunContext) -> Run:
    """A child run inherits its root's schedule for deduplication. Under an event, each call gets its own approval."""
    root = context.root
    return changed(context.run, trigger=root.run.trigger) if context.ancestors and not root.event else context.run
