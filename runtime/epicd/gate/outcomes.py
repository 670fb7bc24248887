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
            return self._journal.end_call(tx, run, call, state, **changes)

        # The effect has happened. While the disk is full, the outcome is worth more than the memory that it takes.
        while True:
            try:
                return await self._store.transact(record)
            except StoreError as error:
                log.error("cannot record the outcome of %s, and will try again: %s", call.id, error)
                await asyncio.sleep(1)
            except ConflictError:
                if self._store.shared:
                    log.warning("%s was %s here, but another node has given it up already", call.id, state)
                raise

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
