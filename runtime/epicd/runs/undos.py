"""Tracks undos. An undo is stored when its call is dispatched, scheduled when the call succeeds, and run once."""

from datetime import timedelta
from typing import Any

from epicd.domain import times
from epicd.domain.backoff import backoff
from epicd.domain.callers import Caller
from epicd.domain.calls import Call, CallState, Inverse, Risk
from epicd.domain.events import CallEnded, RunEnded, UndoFailed
from epicd.domain.names import new_id
from epicd.domain.records import record_type
from epicd.domain.runs import Run
from epicd.domain.undos import Undo, UndoState
from epicd.domain.values import Json, canonical, changed, digest
from epicd.policy.active_config import CurrentConfig
from epicd.policy.tenancy import usable_agent
from epicd.runs.journal import Journal
from epicd.runs.seals import Seals
from epicd.store.database import Transaction

_MAX_ATTEMPTS = 30  # about 20 hours of retries


class UndoLedger:
    def __init__(self, journal: Journal, current: CurrentConfig, seals: Seals) -> None:
        self._journal = journal
        self._current = current
        self._seals = seals

    def store(self, tx: Transaction, run: Run, call: Call) -> None:
        if (inverse := call.undo) is None or run.dry_run or tx.undos.of_call(call.id):
            return
        arguments = canonical(inverse.arguments)
        secrets = {name: one for name, one in self._seals.secrets_of(run, call).items() if name in arguments}
        undo = Undo(
            id=new_id("undo"),
            run=run.id,
            call=call.id,
            inverse=inverse,
            withheld=self._seals.encrypt(secrets),
            dedupe_key=self._key(run, inverse) if inverse.extend else None,
            created_at=times.now(),
        )
        tx.undos.add(changed(undo, seal=self._seals.of_undo(undo)))
        details: Json = {"inverse": inverse.tool, "arguments": inverse.arguments, "after": inverse.after}
        self._journal.record(tx, "undo.pending", run, call, undo=undo.id, **details)

    def conflicting_call(self, tx: Transaction, run: Run, call: Call) -> str | None:
        """A change and the undo of the same change must not overtake each other. Returns the call to wait for."""
        if undo := run.undo and tx.undos.get(run.undo):
            tx.lock(*tx.undos.locks_of(undo))
            others = tx.undos.open_with_key(undo.dedupe_key, besides=undo.id)
            return next((one.call for one in others if one.state is UndoState.PENDING), None)
        tx.lock(key := self._key(run, call.undo) if call.undo else None)
        others = tx.undos.open_with_key(key)
        undoing = (one for other in others if other.undo_run for one in tx.calls.open_of(other.undo_run))
        return next((one.id for one in undoing if one.state is not CallState.HELD), None)

    def supersede(self, tx: Transaction, undo: Undo) -> str | None:
        """Leaves the undo to another call that made the same change, if there is one. Returns the reason."""
        live = [UndoState.OUTSTANDING, *([] if undo.state is UndoState.RUNNING else [UndoState.RUNNING])]
        others = (one for one in tx.undos.open_with_key(undo.dedupe_key, besides=undo.id) if one.state in live)
        if (other := next(others, None)) is None:
            return None
        lasts = other.state is UndoState.OUTSTANDING and not (other.due_at or other.follows)
        until = f"until `epicctl runs undo {other.run}`" if lasts else "until that run's undo is made"
        reason = f"{other.run} made the same change, so it stands {until}"
        undo = self.set_state(tx, undo, UndoState.SUPERSEDED, reason=reason)
        if lasts:
            self._notify(tx, undo)
        return reason

    def request(self, tx: Transaction, caller: Caller, run: Run) -> None:
        """Makes the undos of the run and its descendants due one after another, newest first."""
        if run.agent in self._current().config.agents:
            usable_agent(caller, self._current().config, run.agent)
        previous, ids = None, []
        for undo in tx.undos.of_family(run.id):
            if undo.state in (UndoState.OUTSTANDING, UndoState.FAILED):
                turn = {"follows": previous} if previous else {"due_at": times.now()}
                tx.undos.update(undo, state=UndoState.OUTSTANDING, requested_by=caller.user, attempts=0, **turn)
                ids.append(previous := undo.id)
            elif undo.state is UndoState.RUNNING:
                previous = undo.id
        if ids:
            self._journal.record(tx, "undo.requested", run, actor=caller.user, undos=ids)

    def on_call_ended(self, tx: Transaction, event: CallEnded) -> None:
        run, call = event.run, event.call
        if call.state is CallState.SUCCEEDED and (made := run.undo and tx.undos.get(run.undo)):
            self.set_state(tx, made, UndoState.DONE, reason=None)
        if call.state is CallState.SUCCEEDED and call.risk is not Risk.LOW and not (call.undo and call.undo.after):
            self._close_those_made_by(tx, run, call)
        undo = call.undo and tx.undos.of_call(call.id)
        if not undo or undo.state is not UndoState.PENDING or call.state is CallState.UNKNOWN:
            return
        if call.state is CallState.SUCCEEDED:
            due_at = times.after(timedelta(seconds=undo.inverse.after)) if undo.inverse.after else None
            self.set_state(tx, undo, UndoState.OUTSTANDING, due_at=times.earliest(due_at, undo.inverse.until))
        else:
            self.set_state(tx, undo, UndoState.CANCELLED)

    def on_run_ended(self, tx: Transaction, event: RunEnded) -> None:
        run = event.run
        if not (undo := run.undo and tx.undos.get(run.undo)) or undo.state is not UndoState.RUNNING:
            return
        call = next(iter(tx.calls.of(run.id)), None)
        reason = (call and call.reason) or run.error or f"its run was {run.state}"
        self.fail(tx, undo, reason, may_retry=not run.cancelled_by and (call is None or self._may_repeat(call)))

    def fail(self, tx: Transaction, undo: Undo, reason: str, *, may_retry: bool = False) -> None:
        if may_retry and undo.attempts < _MAX_ATTEMPTS:
            due_at = times.after(timedelta(seconds=backoff(undo.attempts - 1, first=2, longest=3600)))
            undo = self.set_state(tx, undo, UndoState.OUTSTANDING, reason=reason, due_at=due_at)
        else:
            undo = self.set_state(tx, undo, UndoState.FAILED, reason=reason)
        if undo.attempts <= 1 or undo.state is UndoState.FAILED:
            self._notify(tx, undo)

    def set_state(self, tx: Transaction, undo: Undo, state: UndoState, **changes: Any) -> Undo:
        changes = {"due_at": None, "follows": None} | changes
        changes |= {} if state.is_open else {"ended_at": times.now(), "withheld": None}
        undo = tx.undos.update(undo, state=state, **changes)
        details: Json = {"due_at": undo.due_at, "undo_run": undo.undo_run, "reason": undo.reason}
        run, type_ = tx.runs.get(undo.run), record_type("undo", state)
        self._journal.record(tx, type_, run, tool=undo.inverse.tool, undo=undo.id, **details)
        for waiting in tx.undos.following(undo.id) if state is not UndoState.RUNNING else ():
            tx.undos.update(waiting, follows=None, due_at=times.now())
        return undo

    def _may_repeat(self, call: Call) -> bool:
        server = self._current().config.servers.get(call.server)
        return call.went_wrong and (not call.attempts or (server is not None and server.may_repeat(call.own_name)))

    def _close_those_made_by(self, tx: Transaction, run: Run, call: Call) -> None:
        """Closes the undos whose inverse an ordinary call has just made."""
        for undo in tx.undos.open_with_key(self._key(run, call)):
            if undo.state in (UndoState.OUTSTANDING, UndoState.FAILED) and undo.created_at < (call.sent_at or ""):
                self.set_state(tx, undo, UndoState.DONE, undo_run=call.run, reason=None)

    def _notify(self, tx: Transaction, undo: Undo) -> None:
        if run := tx.runs.get(undo.run):
            self._journal.publish(tx, UndoFailed(run, undo))

    def _key(self, run: Run, call: Call | Inverse) -> str:
        """A built-in tool acts on the files or the state of its caller, so equal arguments are not the same change."""
        is_builtin = call.tool.partition(".")[0] in self._current().config.builtin_servers
        return digest([call.tool, call.arguments, *([run.agent, run.workspace] if is_builtin else [])])
