"""Screens what came of a call, and records it."""

import asyncio
import logging

from epicd.domain.calls import Call, CallState, Outcome
from epicd.domain.errors import ConflictError, StoreError
from epicd.domain.runs import Run
from epicd.domain.values import Json, shorten, storable
from epicd.gate.journal import Journal
from epicd.gate.shapes import trust_in
from epicd.policy import screening
from epicd.policy.regime import Current
from epicd.store.database import Store, Transaction

log = logging.getLogger(__name__)

_SCREENED_INLINE = 20_000  # characters; a longer result is screened off the event loop


class Outcomes:
    def __init__(self, store: Store, journal: Journal, current: Current) -> None:
        self._store = store
        self._journal = journal
        self._current = current

    async def conclude(self, run: Run, call: Call, outcome: Outcome, secrets: Json) -> Call:
        if len(outcome.text) > _SCREENED_INLINE:
            state, changes = await asyncio.to_thread(self._screen, call, outcome, secrets)
        else:
            state, changes = self._screen(call, outcome, secrets)

        def record(tx: Transaction) -> Call:
            if self._store.shared:
                return self._end_among_nodes(tx, call, state, changes)
            return self._journal.end_call(tx, run, call, state, **changes)

        # The effect has happened. While the disk is full, the outcome is worth more than the memory that it takes.
        while True:
            try:
                return await self._store.transact(record)
            except StoreError as error:
                log.error("cannot record the outcome of %s, and will try again: %s", call.id, error)
                await asyncio.sleep(1)

    def _end_among_nodes(self, tx: Transaction, call: Call, state: CallState, changes: Json) -> Call:
        """A node that was given up may yet learn the outcome. It counts unless the call is resolved or sent again."""
        run, now = tx.runs.get(call.run), tx.calls.get(call.id)
        open_states = {CallState.RUNNING, CallState.UNKNOWN} - {state}
        if not (run and now and now.attempts == call.attempts and now.state in open_states):
            log.warning("the outcome of %s here is %s, but the call has been dealt with elsewhere", call.id, state)
            raise ConflictError(f"{call.id} is no longer {call.state}")
        if now.state is CallState.RUNNING:
            return self._journal.end_call(tx, run, now, state, **changes)
        changes = {"reason": None} | changes  # in place of why it was unknown
        ended = self._journal.end_call(tx, run, now, state, **changes)
        self._journal.wake(tx, run)
        return ended

    def _screen(self, call: Call, outcome: Outcome, secrets: Json) -> tuple[CallState, Json]:
        regime = self._current()
        server = regime.config.servers.get(call.server)
        # A trusted server that echoes an untrusted value does not make it trusted.
        inherited = [one.trust for one in call.sources.values() if one.trust and one.kind in ("result", "model")]
        text = regime.redactor.without_secrets(storable(outcome.text), secrets.values())
        trust = max([trust_in(server, call, text), outcome.trust, *inherited], key=lambda one: one.doubt)
        screened = {"trust": trust, "signals": screening.signals(text, trust, regime.config.runtime.strictness)}
        if outcome.state is CallState.SUCCEEDED:
            return outcome.state, screened | {"result": text}
        harmless = server is not None and server.only_reads(call.own_name)
        return CallState.FAILED if harmless else outcome.state, screened | {"reason": shorten(text, 2000)}
