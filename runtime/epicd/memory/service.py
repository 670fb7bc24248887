"""Saves, recalls and deletes memories. Every change except a use count commits with its audit record."""

import asyncio
import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from hashlib import sha256

from epicd.config.documents.memory import MemoryConfig
from epicd.domain import memories, times
from epicd.domain.calls import Trust
from epicd.domain.errors import ConflictError, InvalidError, NotFoundError, StoreError
from epicd.domain.memories import Memory, MemoryDraft, MemoryScope
from epicd.domain.models import Embedder
from epicd.domain.names import new_id
from epicd.domain.runs import Run
from epicd.domain.text import SECRET_MARK, STAND_IN
from epicd.domain.values import shorten
from epicd.memory import deduplication, ranking
from epicd.policy.active_config import CurrentConfig
from epicd.runs.journal import DAEMON, Journal
from epicd.store.database import Store, Transaction
from epicd.store.memories import MemorySummary, lock_of

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 3600
_SWEEP_BATCH = 50
# More eager than the redactor: a memory is short, so a plain word after "password is" is probably the secret.
_STATED_SECRET = re.compile(
    r"(\b(?:password|passphrase|passcode|pin|secret|token|(?:api|access|private|secret)[ _-]?key)"
    r"(?: (?:for|of|to|on)(?: \S{1,80}){1,5}?)? is (?:now )?)"
    r"(?!(?:not|in|at|on|a|an|the|kept|stored|set|[a-z]{3,12}ed)\s|(?:expired|invalid|valid|weak|wrong)\b)"
    r"""("[^"\n]{1,200}"|'[^'\n]{1,200}'|\S+)""",
    re.IGNORECASE,
)


class MemoryService:
    def __init__(self, store: Store, journal: Journal, current: CurrentConfig, embedder: Callable[[], Embedder | None]):
        self._store = store
        self._journal = journal
        self._current = current
        self._embedder = embedder

    def save(self, tx: Transaction, scope: MemoryScope, draft: MemoryDraft, run: Run | None = None) -> Memory:
        """Merges a duplicate into the existing memory. Raises only before it has changed anything."""
        tx.lock(lock_of(scope))
        text, now, settings = self._without_secrets(draft.text.strip()), times.now(), self._settings(scope)
        if not any(map(str.isalnum, SECRET_MARK.sub("", text))):
            raise InvalidError("the text has no words, or only a secret, which is never stored; say what to remember")
        memory = Memory(
            id=new_id("mem"),
            **vars(scope),
            **vars(replace(draft, text=shorten(text, memories.MAX_TEXT))),
            fingerprint=deduplication.fingerprint(text),
            created_at=now,
            saved_at=now,
            used_at=now,
        )
        if duplicate := tx.memories.find_duplicate(scope, draft.kind, memory.fingerprint):
            memory = tx.memories.rewrite(_renewed(_merged(duplicate, memory), settings))
        else:
            self._make_room(tx, scope, draft, settings.limit)
            memory = tx.memories.add(_renewed(memory, settings))
        self._journal.record(
            tx,
            "memory.saved",
            run,
            actor=DAEMON if draft.kind == "run" else draft.source["user"],
            agent=scope.agent,
            memory=memory.id,
            workspace=scope.workspace,
            kind=memory.kind,
            trust=memory.trust,
            merged=bool(duplicate) or None,
            text_sha256=sha256(memory.text.encode()).hexdigest(),
        )
        return memory

    async def recall(
        self, scope: MemoryScope, query: str, limit: int, *, counts: bool = True
    ) -> list[tuple[Memory, float]]:
        """Returns the relevant memories with their scores, best first. With `counts`, recall strengthens them."""
        settings = self._settings(scope)
        if not (summaries := await self._store.read(lambda tx: tx.memories.summaries(scope, times.now()))):
            return []
        embedder = self._embedder()
        ranked = await asyncio.to_thread(
            lambda: ranking.rank(query, [*map(self._searchable, summaries)], settings.half_life, embedder)
        )

        def use(tx: Transaction) -> list[tuple[Memory, float]]:
            tx.memories.save_entries(ranked.entries)
            found = []
            for hit in ranked.hits[:limit]:
                if memory := tx.memories.get(hit.id):
                    # Only strong hits count as a use, so that weak ones still fade.
                    if counts and not hit.is_superseded and hit.score >= 0.75 * ranked.hits[0].score:
                        used = replace(memory, uses=memory.uses + 1, used_at=times.now())
                        memory = tx.memories.rewrite(_renewed(used, settings))
                    found.append((memory, hit.score))
            return found

        return await self._store.transact(use, lock=lock_of(scope))

    def find(self, tx: Transaction, scope: MemoryScope, id_: str) -> Memory:
        memory = tx.memories.get(id_)
        if memory is None or MemoryScope(memory.agent, memory.workspace) != scope:
            raise NotFoundError(f'there is no memory "{shorten(id_, 100)}"; a recall gives the ids')
        return memory

    def delete(self, tx: Transaction, scope: MemoryScope, id_: str, actor: str, run: Run | None = None) -> Memory:
        tx.lock(lock_of(scope))
        memory = self.find(tx, scope, id_)
        self._remove(tx, scope, [id_], "deleted", actor, run)
        return memory

    def forget_workspace(self, tx: Transaction, name: str) -> None:
        if count := tx.memories.delete_workspace(name):
            self._journal.record(tx, "memory.deleted", workspace=name, reason="workspace removed", count=count)

    async def sweep(self) -> None:
        """Removes faded memories at start-up and each hour. Recall skips them meanwhile."""
        while True:
            try:
                while await self._store.transact(self._sweep_some):
                    pass
            except StoreError as error:
                log.error("cannot remove faded memories: %s", error)
            await asyncio.sleep(_SWEEP_SECONDS)

    def _sweep_some(self, tx: Transaction) -> bool:
        faded = tx.memories.expired(times.now(), _SWEEP_BATCH)
        for memory in faded:
            self._remove(tx, MemoryScope(memory.agent, memory.workspace), [memory.id], "faded")
        return bool(faded)

    def _make_room(self, tx: Transaction, scope: MemoryScope, draft: MemoryDraft, limit: int) -> None:
        """Evicts no memory more trusted than the draft, so untrusted text cannot displace what a person saved."""
        if (excess := tx.memories.size(scope, draft.kind) + 1 - limit) <= 0:
            return
        weaker = [trust for trust in Trust if draft.kind == "run" or trust.distrust >= draft.trust.distrust]
        if not (ids := tx.memories.next_to_expire(scope, draft.kind, weaker, excess)):
            raise ConflictError(
                f'"{scope.agent}" has its limit of {limit} memories, each more trusted than this one or of '
                "importance 1; delete some, or raise memory.limit"
            )
        self._remove(tx, scope, ids, "limit")

    def _remove(
        self,
        tx: Transaction,
        scope: MemoryScope,
        ids: Sequence[str],
        reason: str,
        actor: str = DAEMON,
        run: Run | None = None,
    ) -> None:
        for id_ in ids:
            tx.memories.remove(id_)
        self._journal.record(tx, "memory.deleted", run, actor=actor, **vars(scope), reason=reason, memories=ids)

    def _searchable(self, summary: MemorySummary) -> MemorySummary:
        """Leaves out personal fields, or a recall could confirm a guess. A stored entry may still have their words."""
        text = self._current().redactor.without_personal(summary.text)
        return summary if text == summary.text else summary._replace(text=text, entry=None)

    def _without_secrets(self, text: str) -> str:
        """Also replaces stand-ins, which mean nothing once their run has ended."""
        text = self._current().redactor.without_secrets(text)
        return _STATED_SECRET.sub(r"\1[secret]", STAND_IN.sub("[secret]", text))

    def _settings(self, scope: MemoryScope) -> MemoryConfig:
        agent = self._current().config.agents.get(scope.agent)
        return (agent and agent.memory) or MemoryConfig()


def _merged(old: Memory, new: Memory) -> Memory:
    """A memory keeps its trust. A less trusted duplicate changes nothing, or it could open the memory to correction."""
    if new.trust.distrust > old.trust.distrust:
        return old
    return replace(
        old,
        importance=max(old.importance, new.importance),
        source=new.source if new.trust is old.trust else old.source,
        saves=old.saves + 1,
        saved_at=new.saved_at,
        used_at=new.used_at,
    )


def _renewed(memory: Memory, settings: MemoryConfig) -> Memory:
    return replace(memory, fades_at=memories.fades_at(memory, settings.half_life))
