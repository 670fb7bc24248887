"""Conversations."""

from pydantic import Field
from starlette.responses import Response

from epicd.daemon.api import shapes, views
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, RequestModel
from epicd.domain.threads import Thread
from epicd.domain.values import Json, shorten
from epicd.store.database import Transaction


class _Listing(RequestModel):
    agent: str | None = None
    limit: int | None = Field(None, ge=1)


class _Fork(RequestModel):
    keep: int | None = Field(None, ge=0, le=10**9)


class _Truncation(RequestModel):
    keep: int = Field(ge=0, le=10**9)


@operation("List threads, newest first", list[shapes.Thread])
async def index(x: ApiRequest, query: _Listing) -> Response:

    def page(tx: Transaction, past: int | None, size: int) -> list[Thread]:
        return tx.threads.page(past=past, limit=size, newest_first=True, agent=query.agent)

    def view(tx: Transaction, thread: Thread) -> Json | None:
        return _view(x, tx, thread) if x.parts.threads.may_see(x.caller, thread) else None

    return await views.listing(x, page, view, query.limit)


@operation("Get a thread with its history", shapes.Thread)
async def show(x: ApiRequest) -> Json:
    def read(tx: Transaction) -> Json:
        thread = x.parts.threads.find(tx, x.caller, x.id)
        runs = filter(None, map(tx.runs.get, tx.threads.run_ids(thread.id)))
        turns = [
            {"run": run.id, "state": run.state, **x.shown({"input": run.request, "answer": run.answer})} for run in runs
        ]
        return _view(x, tx, thread) | {"history": turns}

    return await x.parts.store.read(read)


@operation("Copy a thread, or its first turns", shapes.Thread)
async def fork(x: ApiRequest, body: _Fork) -> Json:
    return await x.parts.store.transact(lambda tx: _view(x, tx, x.parts.threads.fork(tx, x.caller, x.id, body.keep)))


@operation("Drop a thread's later turns", shapes.Thread)
async def truncate(x: ApiRequest, body: _Truncation) -> Json:
    return await x.parts.store.transact(
        lambda tx: _view(x, tx, x.parts.threads.truncate(tx, x.caller, x.id, body.keep))
    )


@operation("Delete a thread")
async def delete(x: ApiRequest) -> Json:
    await x.parts.store.transact(lambda tx: x.parts.threads.delete(tx, x.caller, x.id))
    return {"id": x.id}


def _view(x: ApiRequest, tx: Transaction, thread: Thread) -> Json:
    ids = tx.threads.run_ids(thread.id)
    first = tx.runs.get(ids[0]) if ids else None
    return {
        "id": thread.id,
        "agent": thread.agent,
        "owner": thread.owner,
        "turns": len(ids),
        "opening": shorten(x.shown(first.input), 200) if first else "",
        "created_at": thread.created_at,
    }
