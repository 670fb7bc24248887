"""Changes the state of runs and calls, and writes the audit record in the same transaction."""

from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from hashlib import sha256
from typing import Any, TypeVar

from epicd.audit.log import append
from epicd.domain import times
from epicd.domain.calls import Call, CallState
from epicd.domain.events import CallEnded, RunEnded, RunStateChanged
from epicd.domain.records import RecordType, record_type
from epicd.domain.runs import Envelope, Run, RunState
from epicd.domain.values import Json, changed
from epicd.policy.active_config import CurrentConfig
from epicd.policy.password_requests import possible_passwords, without_unused
from epicd.policy.redaction import Redactor
from epicd.store.database import Transaction

DAEMON = "epicd"
NOT_POSTPONED: Json = dict.fromkeys(("wake_at", "awaited_server", "awaited_call"))
_HASHES = frozenset(("config", "definition", "result_sha256", "note_sha256", "answer_sha256"))
_QUOTING = frozenset(("input", "steering", "error", "undone", "reason", "doubt"))  # may quote the request
E = TypeVar("E")


class Journal:
    def __init__(self, current: CurrentConfig) -> None:
        self._current = current
        self._handlers: defaultdict[type, list[Callable[[Transaction, Any], None]]] = defaultdict(list)

    def subscribe(self, kind: type[E], *handlers: Callable[[Transaction, E], None]) -> None:
        self._handlers[kind] += handlers

    def publish(self, tx: Transaction, event: object) -> None:
        """Runs the handlers of one of `domain.events`, in this transaction."""
        for handler in self._handlers[type(event)]:
            handler(tx, event)

    def record(
        self,
        tx: Transaction,
        type_: RecordType,
        run: Run | None = None,
        call: Call | None = None,
        *,
        actor: str = DAEMON,
        agent: str = "",
        tool: str = "",
        envelope: Envelope | None = None,
        **data: Any,
    ) -> None:
        """Appends an audit record. Redacts secrets and personal fields first, since the log cannot be edited."""
        redactor = self._current().redactor
        texts = {key: value for key, value in data.items() if value is not None}
        own = {key: texts.pop(key) for key in texts.keys() & _HASHES}
        if run and (run.input or run.steering) and (quoting := texts.keys() & _QUOTING):
            steering = texts.get("input", "") if type_ == "run.steered" else ""
            if possible := possible_passwords(run.request) | possible_passwords(steering):
                quoted = {key: texts[key] for key in quoting}
                texts |= without_unused(
                    quoted, possible, lambda: [one.arguments for one in (*tx.calls.of(run.id), call) if one]
                )
        if call:
            own["call"] = call.id
        if envelope:
            limits = dict(vars(envelope))
            reach = _redacted_reach(redactor, limits.pop("scopes"), limits.pop("endpoints"))
            own["envelope"] = {name: value for name, value in (limits | reach).items() if value is not None}
        append(
            tx,
            type_,
            redactor.fields_without_either(texts) | own,
            actor=actor,
            run=run.id if run else "",
            agent=run.agent if run else agent,
            tool=call.tool if call else tool,
            tier=call.tier if call else "",
        )

    def set_state(self, tx: Transaction, run: Run, state: RunState, **changes: Any) -> Run:
        changes = dict.fromkeys(("wake_at", "waits_for")) | changes
        if state.ended:
            changes |= {"ended_at": times.now(), "withheld": None}
        run = tx.runs.update(run, state=state, **changes)
        facts: Json = {"error": run.error, "undone": run.undone or None, "answer_sha256": _hash(run.answer)}
        facts |= {"waits_for": run.waits_for, "until": run.wake_at}
        # Read the run again: a call may have removed a secret from the request since this copy was loaded.
        if state.ended and (run.input or run.steering) and (stored := tx.runs.get(run.id)):
            facts |= {"input": stored.input or None, "steering": [one.text for one in stored.steering] or None}
        self.record(tx, record_type("run", state), run, trigger=run.trigger, **facts)
        self.publish(tx, RunStateChanged(run))
        if state.ended:
            self.publish(tx, RunEnded(run))
        return run

    def wake(self, tx: Transaction, run: Run) -> None:
        """Reads the state again, since a handler in this transaction may have woken the run already."""
        if tx.runs.state_of(run.id) is RunState.WAITING:
            self.set_state(tx, changed(run, state=RunState.WAITING), RunState.QUEUED)

    def end_call(
        self, tx: Transaction, run: Run, call: Call, state: CallState, *, actor: str = DAEMON, **changes: Any
    ) -> Call:
        changes |= NOT_POSTPONED if call.wake_at else {}
        call = tx.calls.update(call, state=state, ended_at=times.now(), **changes)
        facts: Json = {"reason": call.reason, "result_sha256": _hash(call.result), "signals": call.signals or None}
        self.record(tx, record_type("call", state), run, call, actor=actor, note_sha256=_hash(call.note), **facts)
        self.publish(tx, CallEnded(run, call))
        return call


@lru_cache(maxsize=16)
def _redacted_reach(redactor: Redactor, scopes: tuple[str, ...], endpoints: tuple[str, ...] | None) -> Json:
    """The only parts of an envelope that people write. Most runs of an agent have the same."""
    return dict(redactor.without_either({"scopes": scopes, "endpoints": endpoints}))


def _hash(text: str | None) -> str | None:
    return None if text is None else sha256(text.encode()).hexdigest()
