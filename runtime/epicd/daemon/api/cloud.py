"""Routes for cloud providers: usage, disclosures, and the Files and Batch APIs."""

import asyncio
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Base64Bytes, Field
from starlette.responses import Response

from epicd.config.documents.agent import Agent
from epicd.daemon.api.listing import stream_rows
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, RequestModel, Timestamp
from epicd.domain import times
from epicd.domain.callers import Role
from epicd.domain.cloud import MAX_BATCH_ID, MAX_BATCH_INPUT, MAX_BATCH_ITEMS, Upload
from epicd.domain.errors import NotFoundError
from epicd.domain.values import Json
from epicd.egress.bulk import BatchItem, BulkService
from epicd.knowledge.extraction import text_of
from epicd.policy import prices
from epicd.runs.visibility import visible_run
from epicd.store.cloud import Grouping
from epicd.store.database import Store, Transaction

Kind = Literal["file", "batch"]


class _Usage(RequestModel):
    by: Grouping = "model"
    since: Timestamp | None = None
    agent: str | None = None
    limit: int = Field(100, ge=1, le=10_000)


class _Named(RequestModel):
    agent: str
    name: str = Field("", max_length=255)


class _File(_Named):
    data: Base64Bytes


class _Item(RequestModel):
    id: str = Field(max_length=MAX_BATCH_ID)
    input: str = Field(min_length=1, max_length=MAX_BATCH_INPUT)
    data: Any = None


class _Batch(_Named):
    items: list[_Item] = Field(min_length=1, max_length=MAX_BATCH_ITEMS)


@dataclass(frozen=True)
class CloudApi:
    store: Store
    bulk: BulkService

    @operation("Tokens and cost")
    async def usage(self, req: ApiRequest, query: _Usage) -> Json:
        agents = [query.agent] if query.agent else None
        if req.caller.role is not Role.ADMIN:
            agents = [name for name in agents or req.active.agent_groups if _may_use(req, name)]
        since = times.stamp(query.since) if query.since else ""
        rows = await self.store.read(lambda tx: tx.usages.totals(query.by, since, agents, query.limit))
        return {
            "prices_as_of": prices.AS_OF,
            "rows": [row | {"cost": None if row["unpriced"] else row["known_cost"]} for row in rows],
        }

    @operation("What a run sent to providers")
    async def run_disclosure(self, req: ApiRequest) -> list[Json]:
        return await self._disclosure(req, None)

    @operation("What was sent to a provider for a file")
    async def file_disclosure(self, req: ApiRequest) -> list[Json]:
        return await self._disclosure(req, "file")

    @operation("What was sent to a provider for a batch")
    async def batch_disclosure(self, req: ApiRequest) -> list[Json]:
        return await self._disclosure(req, "batch")

    @operation("List the files sent to providers", list[Json])
    async def files(self, req: ApiRequest) -> Response:
        return await self._uploads(req, "file")

    @operation("List the batches sent to providers", list[Json])
    async def batches(self, req: ApiRequest) -> Response:
        return await self._uploads(req, "batch")

    @operation("Send a file to an agent's provider")
    async def upload(self, req: ApiRequest, body: _File) -> Json:
        agent = req.agent(body.agent)
        text = await asyncio.to_thread(text_of, body.name or "the file", body.data)
        return _view(await self.bulk.upload(req.caller, agent, body.name, text))

    @operation("Get a file back from its provider")
    async def download(self, req: ApiRequest) -> Json:
        agent, file = await self._load(req, "file")
        return _view(file) | {"content": req.redact(await self.bulk.download(req.caller, agent, file))}

    @operation("Delete a file at its provider")
    async def delete(self, req: ApiRequest) -> Json:
        return _view(await self.bulk.delete(req.caller, *await self._load(req, "file")))

    @operation("Send a batch to an agent's provider")
    async def submit(self, req: ApiRequest, body: _Batch) -> Json:
        items = [BatchItem(one.id, one.input, one.data) for one in body.items]
        return _view(await self.bulk.submit(req.caller, req.agent(body.agent), body.name, items))

    @operation("Get a batch, with its results once it has ended")
    async def collect(self, req: ApiRequest) -> Json:
        batch, results = await self.bulk.collect(req.caller, *await self._load(req, "batch"))
        return _view(batch) | {"results": req.redact(results)}

    @operation("Cancel a batch")
    async def cancel(self, req: ApiRequest) -> Json:
        return _view(await self.bulk.cancel(req.caller, *await self._load(req, "batch")))

    async def _disclosure(self, req: ApiRequest, kind: Kind | None) -> list[Json]:
        def read(tx: Transaction) -> list[Json]:
            subject = _find(req, tx, kind)[1].id if kind else visible_run(req, tx, req.id).id
            # Only a prompt to a planner on this host can hold a personal field.
            return [
                vars(one) | ({"body": req.redact(one.body)} if one.purpose == "plan" else {})
                for one in tx.disclosures.of(subject)
            ]

        return await self.store.read(read)

    async def _uploads(self, req: ApiRequest, kind: Kind) -> Response:
        def view(_tx: Transaction, upload: Upload) -> Json | None:
            return _view(upload) if _may_use(req, upload.agent) else None

        return await stream_rows(self.store, lambda tx: tx.uploads, view, None, kind=kind)

    async def _load(self, req: ApiRequest, kind: Kind) -> tuple[Agent, Upload]:
        return await self.store.read(lambda tx: _find(req, tx, kind))


def _find(req: ApiRequest, tx: Transaction, kind: Kind) -> tuple[Agent, Upload]:
    found = tx.uploads.get(req.id)
    if found is None or found.kind != kind or not _may_use(req, found.agent):
        raise NotFoundError(f'there is no {kind} "{req.id}"')
    return req.agent(found.agent), found


def _may_use(req: ApiRequest, name: str) -> bool:
    return req.may_see(name, tenant="")


def _view(upload: Upload) -> Json:
    return {name: value for name, value in vars(upload).items() if name not in ("key", "number", "usage")}
