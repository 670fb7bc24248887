"""Screens a call's outcome for secrets and injection, and records it."""

import logging
from functools import partial

from epicd.domain.calls import RESULT_LOST, Call, CallState, Outcome, Trust
from epicd.domain.errors import ConflictError
from epicd.domain.offloading import off_loop_if_large
from epicd.domain.text import SECRET_MARK, secret_marker
from epicd.domain.values import Json, shorten, storable
from epicd.gate.result_trust import result_trust
from epicd.policy import screening
from epicd.policy.active_config import CurrentConfig
from epicd.policy.redaction import SecretMarkers
from epicd.runs.context import RunContext
from epicd.runs.journal import Journal
from epicd.runs.run_secrets import LAST_MARK, MARK
from epicd.runs.seals import Seals
from epicd.store.database import Store, Transaction

log = logging.getLogger(__name__)

_ALWAYS_KEPT = 60_000  # characters; a disk with no room for these is too full to work with, so the call waits


class OutcomeRecorder:
    def __init__(self, store: Store, journal: Journal, current: CurrentConfig, seals: Seals) -> None:
        self._seals = seals
        self._store = store
        self._journal = journal
        self._current = current

    async def record(self, context: RunContext, call: Call, outcome: Outcome) -> Call:
        run, characters = context.run, len(outcome.text) + len(outcome.note)
        state, screened, marks = await off_loop_if_large(characters, self._screen, context, call, outcome)
        if (marks.numbers or marks.taken) and screened.get("result") and not run.direct:
            screened |= self._renumber_markers(context, call, screened, marks)

        def record(changes: Json, tx: Transaction) -> Call:
            if self._store.shared:
                return self._end_in_cluster(tx, call, state, changes)
            return self._journal.end_call(tx, run, call, state, **changes)

        size = len(screened.get("result", "")) + len(screened.get("note", ""))

        def record_without_result(tx: Transaction) -> Call:
            reason = f"{RESULT_LOST}: the disk has no room for its {size:,} characters"
            return record(screened | {"result": None, "note": None, "reason": reason}, tx)

        if_full = record_without_result if size > _ALWAYS_KEPT else None
        what = f"the outcome of {call.id}"
        return await self._store.transact_until_stored(partial(record, screened), what, if_full, run=run.id)

    def _renumber_markers(self, context: RunContext, call: Call, screened: Json, marks: SecretMarkers) -> Json:
        """Renumbers secret markers, so that each secret has its own number across all the results of a run."""
        secrets, withheld = context.secrets, self._seals.decrypt_or_empty(call.withheld)
        # The tool hid those in `taken` itself, so their values are unknown here.
        numbers = {own: secrets.mark_of(None) for own in sorted(marks.taken)}
        for secret, own in marks.numbers.items():
            key = MARK + self._seals.of_secret(context.run, secret)
            numbers[own] = withheld[key] = secrets.mark_of(key)
        renumber = partial(SECRET_MARK.sub, lambda found: secret_marker(numbers.get(own := int(found[1] or 1), own)))
        texts = {key: renumber(screened[key]) for key in ("result", "note") if key in screened}
        return texts | {"withheld": self._seals.encrypt(withheld | {LAST_MARK: secrets.last_mark})}

    def _end_in_cluster(self, tx: Transaction, call: Call, state: CallState, changes: Json) -> Call:
        """Accepts a late outcome from a node that lost the run, unless the call has been resolved or sent again."""
        run, latest = tx.runs.get(call.run), tx.calls.get(call.id)
        open_states = {CallState.RUNNING, CallState.UNKNOWN} - {state}
        if not (run and latest and latest.attempts == call.attempts and latest.state in open_states):
            log.warning("the outcome of %s here is %s, but the call has been dealt with elsewhere", call.id, state)
            raise ConflictError(f"{call.id} is no longer {call.state}")
        changes = changes | {"withheld": None} if run.state.ended else changes
        if latest.state is CallState.RUNNING:
            return self._journal.end_call(tx, run, latest, state, **changes)
        changes = {"reason": None} | changes  # clears the reason for `unknown`
        ended = self._journal.end_call(tx, run, latest, state, **changes)
        self._journal.wake(tx, run)
        return ended

    def _screen(self, context: RunContext, call: Call, outcome: Outcome) -> tuple[CallState, Json, SecretMarkers]:
        active = self._current()
        server = active.config.servers.get(call.server)
        # A trusted server that echoes an untrusted value does not make it trusted.
        inherited = [one.trust for one in call.sources.values() if one.trust and one.kind in ("result", "model")]
        marks = SecretMarkers([whole := storable(outcome.text), note := storable(outcome.note)])
        secrets, revealed = self._seals.secrets_of(context.run, call).values(), context.secrets.revealed.uncommon
        text = active.redactor.without_secrets(whole, secrets, marks, revealed)
        trust = max([result_trust(server, call, text), outcome.trust, *inherited], key=lambda one: one.distrust)
        signals = screening.signals(text, trust, strictness := active.config.runtime.strictness)
        signals = tuple(dict.fromkeys([*signals, *outcome.signals]))
        screened: Json = {"trust": trust, "signals": signals}
        if note:
            note = active.redactor.without_secrets(note, secrets, marks, revealed)
            own = Trust.UNSTRUCTURED if server and server.result_schemas else trust  # no schema describes a note
            screened |= {
                "note": note,
                "signals": tuple(dict.fromkeys([*signals, *screening.signals(note, own, strictness)])),
            }
        if outcome.state is CallState.SUCCEEDED:
            return outcome.state, screened | {"result": text}, marks
        harmless = call.is_declared_read or (server is not None and server.only_reads(call.own_name))
        state = CallState.FAILED if harmless and outcome.state is not CallState.EXPIRED else outcome.state
        return state, screened | {"reason": shorten(text, 2000)}, marks
