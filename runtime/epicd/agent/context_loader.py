"""Loads a run's passages, memories, notes and skills before its first step."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from hashlib import sha256

from epicd.domain.calls import Trust
from epicd.domain.errors import EpicdError, StoppingError, StoreError
from epicd.domain.names import new_id
from epicd.domain.threads import Attachment
from epicd.domain.values import Json
from epicd.policy import screening
from epicd.policy.active_config import CurrentConfig
from epicd.runs.context import RunContext, check_uninterrupted
from epicd.runs.journal import Journal
from epicd.store.database import Store, Transaction


@dataclass(frozen=True)
class ContextItem:
    media_type: str
    name: str
    value: Json
    trust: Trust = Trust.UNSTRUCTURED


ContextSource = Callable[[RunContext], Awaitable[Sequence[ContextItem]]]


class ContextLoader:
    def __init__(self, store: Store, journal: Journal, current: CurrentConfig) -> None:
        self._store = store
        self._journal = journal
        self._current = current
        self.sources: list[ContextSource] = []

    async def load(self, context: RunContext) -> None:
        """A source that fails leaves a note in the answer, and the run continues without it."""
        run, items, notes = context.run, list[ContextItem](), []
        for source in self.sources:
            try:
                items += await source(context)
            except (StoreError, StoppingError):
                raise
            except EpicdError as error:
                notes.append(str(error))
        found = await asyncio.to_thread(lambda: [self.attachment(run.id, one) for one in items]) if items else []

        def store(tx: Transaction) -> None:
            check_uninterrupted(tx, run)
            tx.runs.update(run, context_loaded=True, notes=(*run.notes, *notes))
            listed = [
                {"name": one.name, "media_type": one.media_type, "sha256": sha256(one.content.encode()).hexdigest()}
                for one in map(tx.attachments.add, found)
            ]
            if listed:
                self._journal.record(tx, "run.briefed", run, briefs=listed)

        await self._store.transact_ahead(store, run=run.id)

    def attachment(self, run: str, item: ContextItem) -> Attachment:
        active = self._current()
        text = json.dumps(active.redactor.without_secrets(item.value), ensure_ascii=False)
        return Attachment(
            id=new_id("brief"),
            run=run,
            name=item.name,
            media_type=item.media_type,
            content=text,
            trust=item.trust,
            signals=screening.signals(text, item.trust, active.config.runtime.strictness),
        )
