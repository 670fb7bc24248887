"""What went to providers, what it cost, and their Files and Batch APIs."""

import asyncio
from typing import Any, Literal

from pydantic import Base64Bytes, Field
from starlette.responses import Response

from epicd.config.documents.agent import Agent
from epicd.daemon.api import views
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, RequestModel, Timestamp
from epicd.daemon.api.runs import MAX_INPUT
from epicd.domain import times
from epicd.domain.callers import Role
from epicd.domain.cloud import Upload
from epicd.domain.errors import NotFoundError
from epicd.domain.values import Json
from epicd.egress.bulk import BatchItem
from epicd.knowledge.extraction import text_of
from epicd.policy import prices
from epicd.store.cloud import Grouping
from epicd.store.database import Transaction

Kind = Literal["file", "batch"]
MAX_BATCH_ITEMS = 5000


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
    id: str = Field(max_length=200)
    input: str = Field(min_length=1, max_length=MAX_INPUT)
    data: Any = None


class _Batch(_Named):
    items: list[_Item] = Field(min_length=1, max_length=MAX_BATCH_ITEMS)


@operation("Tokens and cost")
async def usage(x: ApiRequest, query: _Usage) -> Json:
    agents = [query.agent] if query.agent else None
    if x.caller.role is not Role.ADMIN:
        agents = [name for name in agents or x.parts.live.active.config.agents if _may_use(x, name)]
    since = times.stamp(query.since) if query.since else ""
    rows = await x.parts.store.read(lambda tx: tx.usages.totals(query.by, since, agents, query.limit))
    return {
        "prices_as_of": prices.AS_OF,
        "rows": [row | {"cost": None if row["unpriced"] else row["known_cost"]} for row in rows],
    }


@operation("What a run sent to providers")
async def run_disclosure(x: ApiRequest) -> list[Json]:
    return await _disclosure(x, None)


@operation("What was sent to a provider for a file")
async def file_disclosure(x: ApiRequest) -> list[Json]:
    return await _disclosure(x, "file")


@operation("What was sent to a provider for a batch")
async def batch_disclosure(x: ApiRequest) -> list[Json]:
    return await _disclosure(x, "batch")


@operation("List the files sent to providers", list[Json])
async def files(x: ApiRequest) -> Response:
    return await _uploads(x, "file")


@operation("List the batches sent to providers", list[Json])
async def batches(x: ApiRequest) -> Response:
    return await _uploads(x, "batch")


@operation("Send a file to an agent's provider")
async def upload(x: ApiRequest, body: _File) -> Json:
    agent = x.agent(body.agent)
    text = await asyncio.to_thread(text_of, body.name or "the file", body.data)
    return _view(await x.parts.bulk.upload(x.caller, agent, body.name, text))


@operation("Get a file back from its provider")
async def download(x: ApiRequest) -> Json:
    agent, file = await _found(x, "file")
    return _view(file) | {"content": x.shown(await x.parts.bulk.download(x.caller, agent, file))}


@operation("Delete a file at its provider")
async def delete(x: ApiRequest) -> Json:
    return _view(await x.parts.bulk.delete(x.caller, *await _found(x, "file")))


@operation("Send a batch to an agent's provider")
async def submit(x: ApiRequest, body: _Batch) -> Json:
    items = [BatchItem(one.id, one.input, one.data) for one in body.items]
    return _view(await x.parts.bulk.submit(x.caller, x.agent(body.agent), body.name, items))


@operation("Get a batch, with its results once it has ended")
async def collect(x: ApiRequest) -> Json:
    batch, results = await x.parts.bulk.collect(x.caller, *await _found(x, "batch"))
    return _view(batch) | {"results": x.shown(results)}


@operation("Cancel a batch")
async def cancel(x: ApiRequest) -> Json:
    return _view(await x.parts.bulk.cancel(x.caller, *await _found(x, "batch")))


async def _disclosure(x: ApiRequest, kind: Kind | None) -> list[Json]:
    def read(tx: Transaction) -> list[Json]:
        subject = _find(x, tx, kind)[1].id if kind else x.parts.decisions.run_for(tx, x.caller, x.id).id
        # Only what went to a planner on this host can hold a personal field.
        return [
            vars(one) | ({"body": x.shown(one.body)} if one.purpose == "plan" else {})
            for one in tx.disclosures.of(subject)
        ]

    return await x.parts.store.read(read)


async def _uploads(x: ApiRequest, kind: Kind) -> Response:
    def page(tx: Transaction, past: int | None, size: int) -> list[Upload]:
        return tx.uploads.page(past=past, limit=size, newest_first=True, kind=kind)

    return await views.listing(x, page, lambda _, one: _view(one) if _may_use(x, one.agent) else None, None)


async def _found(x: ApiRequest, kind: Kind) -> tuple[Agent, Upload]:
    return await x.parts.store.read(lambda tx: _find(x, tx, kind))


def _find(x: ApiRequest, tx: Transaction, kind: Kind) -> tuple[Agent, Upload]:
    found = tx.uploads.get(x.id)
    if found is None or found.kind != kind or not _may_use(x, found.agent):
        raise NotFoundError(f'there is no {kind} "{x.id}"')
    return x.agent(found.agent), found


def _may_use(x: ApiRequest, name: str) -> bool:
    return x.may_see(name, tenant="")


def _view(upload: Upload) -> Json:
    return {name: value for name, value in vars(upload).items() if name not in ("key", "number", "usage")}
