"""OpenAI's Files and Batch APIs, through the same veil and outlet as any prompt."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from epicd.config.documents.agent import Agent
from epicd.config.documents.providers import Generator, Provider
from epicd.domain import times
from epicd.domain.calls import Call, CallState
from epicd.domain.chat import Chat, Message, Reply, Tokens, Witness
from epicd.domain.cloud import Upload
from epicd.domain.errors import ConflictError, ForbiddenError, InvalidError
from epicd.domain.names import new_id
from epicd.domain.people import Caller
from epicd.domain.values import Json, canonical, storable
from epicd.gate.budgets import Budgets
from epicd.gate.disclosure import most_tokens
from epicd.gate.journal import Journal
from epicd.gate.outlet import Errand, Outlet
from epicd.gate.prompt import Veil, system_message
from epicd.gate.seals import Seals
from epicd.policy.prices import BATCH_SHARE
from epicd.policy.pseudonyms import Key
from epicd.policy.regime import Current
from epicd.store.database import Store, Transaction

ENDED = ("completed", "failed", "expired", "cancelled")


@dataclass(frozen=True)
class Item:
    id: str
    input: str
    data: Any = None  # evidence for it


class BulkApi(Protocol):
    """Each raises ProviderError."""

    async def upload(self, provider: Provider, text: str, witness: Witness) -> str: ...

    async def download(self, provider: Provider, file: str) -> str: ...

    async def delete(self, provider: Provider, file: str, witness: Witness) -> None: ...

    async def submit(self, provider: Provider, chats: Sequence[Chat], witness: Witness) -> tuple[str, str]:
        """The batch's id and state."""

    async def cancel(self, provider: Provider, batch: str, witness: Witness) -> str: ...

    async def collect(self, provider: Provider, batch: str) -> tuple[str, dict[int, Reply]]:
        """Its state and, once it has ended, each reply by its place."""


class Bulk:
    def __init__(
        self,
        store: Store,
        journal: Journal,
        current: Current,
        seals: Seals,
        outlet: Outlet,
        budgets: Budgets,
        api: BulkApi,
    ) -> None:
        self._store = store
        self._journal = journal
        self._current = current
        self._seals = seals
        self._outlet = outlet
        self._budgets = budgets
        self._api = api

    async def upload(self, caller: Caller, agent: Agent, name: str, text: str) -> Upload:
        errand, veil = self._errand("file", new_id("file"), agent, caller), Veil(self._current(), agent)
        if veil.summarises:
            raise ForbiddenError(f'the agent "{agent.name}" discloses only summaries, so it cannot upload a file')
        await asyncio.to_thread(veil.learn, text)
        covered = await asyncio.to_thread(veil.cover, text)
        async with self._outlet.opened(errand, None) as passage:
            remote = await self._api.upload(errand.provider, covered, passage.witness)
        return await self._keep(errand, name, remote, "uploaded", {"names": veil.key.originals}, None)

    async def download(self, caller: Caller, agent: Agent, file: Upload) -> str:
        text = await self._api.download(self._errand_for(file, agent, caller).provider, file.remote_id)
        return self._restored(file, [text])[0]

    async def delete(self, caller: Caller, agent: Agent, file: Upload) -> Upload:
        errand = self._errand_for(file, agent, caller)
        async with self._outlet.opened(errand, None) as passage:
            await self._api.delete(errand.provider, file.remote_id, passage.witness)
        return await self._store.transact(lambda tx: self._move(tx, file, "deleted", caller, key=None))

    async def submit(self, caller: Caller, agent: Agent, name: str, items: Sequence[Item]) -> Upload:
        errand = replace(self._errand("batch", new_id("batch"), agent, caller), share=BATCH_SHARE)
        chats, key = await asyncio.to_thread(self._chats, agent, items)
        each = [most_tokens(chat, errand.provider) for chat in chats]
        most = Tokens(sum(one.input for one in each), sum(one.output for one in each))
        async with self._outlet.opened(errand, most) as passage:
            remote, state = await self._api.submit(errand.provider, chats, passage.witness)
            passage.settles_later = True
        secrets = {"names": key.originals, "ids": [item.id for item in items]}
        return await self._keep(errand, name, remote, state, secrets, passage.usage.id if passage.usage else None)

    async def cancel(self, caller: Caller, agent: Agent, batch: Upload) -> Upload:
        errand = self._errand_for(batch, agent, caller)
        async with self._outlet.opened(errand, None) as passage:
            state = await self._api.cancel(errand.provider, batch.remote_id, passage.witness)
        return await self._store.transact(lambda tx: self._move(tx, batch, state, caller))

    async def collect(self, caller: Caller, agent: Agent, batch: Upload) -> tuple[Upload, list[Json] | None]:
        """The batch as it is now, and its answers once it has ended. That also settles what it cost."""
        provider = self._errand_for(batch, agent, caller).provider
        state, replies = await self._api.collect(provider, batch.remote_id)

        def update(tx: Transaction) -> Upload:
            usage = tx.usages.get(batch.usage or "")
            if state in ENDED and usage and usage.state == "estimated":
                used = [vars(reply.tokens).values() for reply in replies.values() if reply.tokens]
                priced = provider.model_copy(update={"model": usage.model})
                self._budgets.settle(tx, usage, priced, Tokens(*map(sum, zip(*used, strict=True))), BATCH_SHARE)
            return self._move(tx, tx.uploads.get(batch.id) or batch, state, caller)

        batch = await self._store.transact(update)
        if state not in ENDED:
            return batch, None
        ids = self._seals.unlock(batch.key)["ids"]
        got = [
            replies.get(place, Reply("", None, flaw=f"the batch is {state}, with no answer to it"))
            for place in range(len(ids))
        ]
        texts = self._restored(batch, [reply.flaw or reply.text for reply in got])
        return batch, [
            {"id": id_, "answer": None if reply.flaw else text, "error": text if reply.flaw else None}
            for id_, reply, text in zip(ids, got, texts, strict=True)
        ]

    def _chats(self, agent: Agent, items: Sequence[Item]) -> tuple[list[Chat], Key]:
        regime = self._current()
        veil, system = Veil(regime, agent), system_message(regime, regime.config.definition(agent.name))
        veil.learn_prose([item.input for item in items])
        veil.learn([item.data for item in items])
        return [Chat(system, (Message("user", veil.asked(item.input, _evidence(item))),)) for item in items], veil.key

    def _restored(self, upload: Upload, texts: Sequence[str]) -> list[str]:
        key, redactor = Key(self._seals.unlock(upload.key).get("names", {})), self._current().redactor
        return [redactor.without_secrets(key.restore(storable(text))) for text in texts]

    def _errand(self, purpose: str, subject: str, agent: Agent, caller: Caller, url: str | None = None) -> Errand:
        fitting: list[Generator] = [
            one for one in agent.generators if one.provider == "openai" and url in (None, one.url)
        ]
        if not fitting:
            raise InvalidError(f'the agent "{agent.name}" has no openai generator' + (f" at {url}" if url else ""))
        return Errand(purpose, subject, fitting[0], agent, actor=caller.user)

    def _errand_for(self, upload: Upload, agent: Agent, caller: Caller) -> Errand:
        if upload.state == "deleted":
            raise ConflictError(f"{upload.id} is deleted")
        return self._errand(upload.kind, upload.id, agent, caller, upload.endpoint)

    async def _keep(
        self, errand: Errand, name: str, remote: str, state: str, secrets: Json, usage: str | None
    ) -> Upload:
        upload = Upload(
            id=errand.subject,
            kind="batch" if errand.purpose == "batch" else "file",
            agent=errand.agent.name if errand.agent else "",
            actor=errand.actor,
            name=name,
            endpoint=errand.provider.url,
            remote_id=remote,
            key=self._seals.lock(secrets),
            usage=usage,
            state=state,
            created_at=times.now(),
        )

        def add(tx: Transaction) -> Upload:
            details: Json = {"subject": upload.id, "remote_id": remote}
            self._journal.record(
                tx, f"{upload.kind}.created", actor=upload.actor, agent=upload.agent, tool="", **details
            )
            return tx.uploads.add(upload)

        return await self._store.transact(add)

    def _move(self, tx: Transaction, upload: Upload, state: str, caller: Caller, **changes: Any) -> Upload:
        if state != upload.state:
            type_ = f"{upload.kind}.changed"
            self._journal.record(tx, type_, actor=caller.user, agent=upload.agent, subject=upload.id, state=state)
        return tx.uploads.update(upload, state=state, **changes)


def _evidence(item: Item) -> list[Call]:
    if item.data is None:
        return []
    result = item.data if isinstance(item.data, str) else canonical(item.data)
    return [Call(id="", tool="attached.data", arguments={}, sources={}, state=CallState.SUCCEEDED, result=result)]
