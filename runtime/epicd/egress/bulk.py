"""OpenAI's Files and Batch APIs, through the same disclosure filter and egress gate as any prompt."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from epicd.config.documents.agent import Agent
from epicd.config.documents.providers import Generator, Provider
from epicd.domain import times
from epicd.domain.callers import Caller
from epicd.domain.calls import Call, CallState
from epicd.domain.chat import BeforeSend, Chat, ChatMessage, ChatReply, TokenCounts
from epicd.domain.cloud import Upload
from epicd.domain.errors import ConflictError, ForbiddenError, InvalidError
from epicd.domain.names import new_id
from epicd.domain.records import record_type
from epicd.domain.values import Json, canonical, storable
from epicd.egress.budgets import Budgets
from epicd.egress.gate import EgressGate, EgressRequest
from epicd.egress.model_client import max_tokens
from epicd.egress.prompts import DisclosureFilter, system_message
from epicd.policy.active_config import CurrentConfig
from epicd.policy.prices import BATCH_SHARE
from epicd.policy.pseudonyms import PlaceholderMap
from epicd.runs.journal import Journal
from epicd.runs.seals import Seals
from epicd.store.database import Store, Transaction

ENDED = ("completed", "failed", "expired", "cancelled")


@dataclass(frozen=True)
class BatchItem:
    id: str
    input: str
    data: Any = None  # evidence for the input


class BulkApi(Protocol):
    """Every method may raise ProviderError."""

    async def upload(self, provider: Provider, text: str, before_send: BeforeSend) -> str: ...

    async def download(self, provider: Provider, file: str) -> str: ...

    async def delete(self, provider: Provider, file: str, before_send: BeforeSend) -> None: ...

    async def submit(self, provider: Provider, chats: Sequence[Chat], before_send: BeforeSend) -> tuple[str, str]:
        """Returns the batch's id and state."""

    async def cancel(self, provider: Provider, batch: str, before_send: BeforeSend) -> str: ...

    async def collect(self, provider: Provider, batch: str) -> tuple[str, dict[int, ChatReply]]:
        """Returns the batch's state and, once it has ended, its replies by index."""


@dataclass(frozen=True)
class BulkService:
    store: Store
    journal: Journal
    current: CurrentConfig
    seals: Seals
    egress: EgressGate
    budgets: Budgets
    api: BulkApi

    async def upload(self, caller: Caller, agent: Agent, name: str, text: str) -> Upload:
        request = self._request("file", new_id("file"), agent, caller)
        disclosure = DisclosureFilter(self.current(), agent)
        if disclosure.is_summary:
            raise ForbiddenError(f'the agent "{agent.name}" discloses only summaries, so it cannot upload a file')
        await asyncio.to_thread(disclosure.scan, text)
        filtered = await asyncio.to_thread(disclosure.apply, text)
        async with self.egress.permit(request, None) as permit:
            remote = await self.api.upload(request.provider, filtered, permit.before_send)
        return await self._save(request, name, remote, "uploaded", {"names": disclosure.key.originals}, None)

    async def download(self, caller: Caller, agent: Agent, file: Upload) -> str:
        text = await self.api.download(self._request_for(file, agent, caller).provider, file.remote_id)
        return self._restored(file, [text])[0]

    async def delete(self, caller: Caller, agent: Agent, file: Upload) -> Upload:
        request = self._request_for(file, agent, caller)
        async with self.egress.permit(request, None) as permit:
            await self.api.delete(request.provider, file.remote_id, permit.before_send)
        return await self.store.transact(lambda tx: self._set_state(tx, file, "deleted", caller, key=None))

    async def submit(self, caller: Caller, agent: Agent, name: str, items: Sequence[BatchItem]) -> Upload:
        request = replace(self._request("batch", new_id("batch"), agent, caller), share=BATCH_SHARE)
        chats, key = await asyncio.to_thread(self._chats, agent, items)
        each = [max_tokens(chat, request.provider) for chat in chats]
        total = TokenCounts(sum(one.input for one in each), sum(one.output for one in each))
        async with self.egress.permit(request, total) as permit:
            remote, state = await self.api.submit(request.provider, chats, permit.before_send)
            permit.settles_later = True
        secrets = {"names": key.originals, "ids": [item.id for item in items]}
        return await self._save(request, name, remote, state, secrets, permit.usage.id if permit.usage else None)

    async def cancel(self, caller: Caller, agent: Agent, batch: Upload) -> Upload:
        request = self._request_for(batch, agent, caller)
        async with self.egress.permit(request, None) as permit:
            state = await self.api.cancel(request.provider, batch.remote_id, permit.before_send)
        return await self.store.transact(lambda tx: self._set_state(tx, batch, state, caller))

    async def collect(self, caller: Caller, agent: Agent, batch: Upload) -> tuple[Upload, list[Json] | None]:
        """Returns the updated batch and, once it has ended, its answers. The end also settles its cost."""
        provider = self._request_for(batch, agent, caller).provider
        state, replies = await self.api.collect(provider, batch.remote_id)

        def update(tx: Transaction) -> Upload:
            usage = tx.usages.get(batch.usage or "")
            if state in ENDED and usage and usage.state == "estimated":
                used = [vars(reply.tokens).values() for reply in replies.values() if reply.tokens]
                priced = provider.model_copy(update={"model": usage.model})
                self.budgets.settle(tx, usage, priced, TokenCounts(*map(sum, zip(*used, strict=True))), BATCH_SHARE)
            return self._set_state(tx, tx.uploads.get(batch.id) or batch, state, caller)

        batch = await self.store.transact(update)
        if state not in ENDED:
            return batch, None
        ids = self.seals.decrypt(batch.key)["ids"]
        got = [
            replies.get(index, ChatReply("", None, flaw=f"the batch is {state}, with no answer to it"))
            for index in range(len(ids))
        ]
        texts = self._restored(batch, [reply.flaw or reply.text for reply in got])
        return batch, [
            {"id": id_, "answer": None if reply.flaw else text, "error": text if reply.flaw else None}
            for id_, reply, text in zip(ids, got, texts, strict=True)
        ]

    def _chats(self, agent: Agent, items: Sequence[BatchItem]) -> tuple[list[Chat], PlaceholderMap]:
        active = self.current()
        disclosure = DisclosureFilter(active, agent)
        system = system_message(active, active.config.definition(agent.name))
        disclosure.scan_prose([item.input for item in items])
        disclosure.scan([item.data for item in items])
        return [
            Chat(system, (ChatMessage("user", disclosure.request_with_evidence(item.input, _evidence(item))),))
            for item in items
        ], disclosure.key

    def _restored(self, upload: Upload, texts: Sequence[str]) -> list[str]:
        key, redactor = PlaceholderMap(self.seals.decrypt(upload.key).get("names", {})), self.current().redactor
        return [redactor.without_secrets(key.restore(storable(text))) for text in texts]

    def _request(
        self, purpose: str, subject: str, agent: Agent, caller: Caller, url: str | None = None
    ) -> EgressRequest:
        fitting: list[Generator] = [
            one for one in agent.generators if one.provider == "openai" and url in (None, one.url)
        ]
        if not fitting:
            raise InvalidError(f'the agent "{agent.name}" has no openai generator' + (f" at {url}" if url else ""))
        return EgressRequest(purpose, subject, fitting[0], agent, actor=caller.user)

    def _request_for(self, upload: Upload, agent: Agent, caller: Caller) -> EgressRequest:
        if upload.state == "deleted":
            raise ConflictError(f"{upload.id} is deleted")
        return self._request(upload.kind, upload.id, agent, caller, upload.endpoint)

    async def _save(
        self, request: EgressRequest, name: str, remote: str, state: str, secrets: Json, usage: str | None
    ) -> Upload:
        upload = Upload(
            id=request.subject,
            kind="batch" if request.purpose == "batch" else "file",
            agent=request.agent.name if request.agent else "",
            actor=request.actor,
            name=name,
            endpoint=request.provider.url,
            remote_id=remote,
            key=self.seals.encrypt(secrets),
            usage=usage,
            state=state,
            created_at=times.now(),
        )

        def add(tx: Transaction) -> Upload:
            details: Json = {"subject": upload.id, "remote_id": remote}
            self.journal.record(
                tx, record_type(upload.kind, "created"), actor=upload.actor, agent=upload.agent, **details
            )
            return tx.uploads.add(upload)

        return await self.store.transact(add)

    def _set_state(self, tx: Transaction, upload: Upload, state: str, caller: Caller, **changes: Any) -> Upload:
        if state != upload.state:
            type_ = record_type(upload.kind, "changed")
            self.journal.record(tx, type_, actor=caller.user, agent=upload.agent, subject=upload.id, state=state)
        return tx.uploads.update(upload, state=state, **changes)


def _evidence(item: BatchItem) -> list[Call]:
    if item.data is None:
        return []
    result = item.data if isinstance(item.data, str) else canonical(item.data)
    return [Call(id="", tool="attached.data", arguments={}, sources={}, state=CallState.SUCCEEDED, result=result)]
