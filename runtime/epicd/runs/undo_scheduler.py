"""Starts a run for each undo that is due. That run's one call passes the gate like any other."""

import asyncio
import hmac
from functools import partial

from epicd.domain import times
from epicd.domain.errors import EpicdError, ForbiddenError, StoreError
from epicd.domain.records import Record
from epicd.domain.timed_wait import wait_for_event
from epicd.domain.undos import UndoState
from epicd.runs.admission import Admission, RunLimits, RunRequest
from epicd.runs.context import definition_of
from epicd.runs.undos import UndoLedger
from epicd.store.database import MAX_COMMIT_BATCH, Store, Transaction


class UndoScheduler:
    def __init__(self, store: Store, admission: Admission, ledger: UndoLedger) -> None:
        self._store = store
        self._admission = admission
        self._ledger = ledger
        self._changed = asyncio.Event()

    def on_record(self, _: Record) -> None:
        self._changed.set()

    async def wait(self, seconds: float) -> None:
        """Returns early if an undo may have become due, as happens during `runs undo`."""
        await wait_for_event(self._changed, seconds)
        self._changed.clear()

    async def start_due(self) -> None:
        while ids := await self._store.read(lambda tx: tx.undos.due(times.now(), MAX_COMMIT_BATCH)):
            await asyncio.gather(*map(self._start_or_fail, ids))

    async def _start_or_fail(self, id_: str) -> None:
        try:
            await self._store.transact(partial(self._start, id_), lock=id_)
        except StoreError:
            raise
        except EpicdError as error:
            await self._store.transact(partial(self._fail, id_, str(error)), lock=id_)

    def _start(self, id_: str, tx: Transaction) -> None:
        undo, seals = tx.undos.get(id_), self._admission.seals
        if undo is None or undo.due_at is None or (run := tx.runs.get(undo.run)) is None:
            return
        tx.lock(*tx.undos.locks_of(undo))
        if not (hmac.compare_digest(undo.seal.encode(), seals.of_undo(undo).encode()) and seals.is_intact(run)):
            raise ForbiddenError("it does not match its seal")
        if self._ledger.supersede(tx, undo):
            return
        inverse = undo.inverse
        sources = {name: source.to_json() for name, source in inverse.sources.items()}
        request = RunRequest(
            run.agent,
            RunLimits(scopes=(inverse.tool,)),
            direct={"tool": inverse.tool, "arguments": inverse.arguments, "undo": undo.id, "sources": sources},
            workspace=run.workspace,
            trace=run.trace,
            definition=definition_of(tx, run),
            secrets=seals.decrypt(undo.withheld),
        )
        started = self._admission.prepare(run.caller, request)(tx)
        self._ledger.set_state(tx, undo, UndoState.RUNNING, undo_run=started.id, attempts=undo.attempts + 1)

    def _fail(self, id_: str, reason: str, tx: Transaction) -> None:
        if undo := tx.undos.get(id_):
            self._ledger.fail(tx, undo, reason)
