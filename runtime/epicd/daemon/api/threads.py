"""Routes for threads, which are conversations with an agent."""

from dataclasses import dataclass
from typing import NotRequired

from pydantic import Field
from starlette.responses import Response
from typing_extensions import TypedDict

from epicd.daemon.api.listing import stream_rows
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, ListQuery, RequestModel
from epicd.domain.threads import Thread
from epicd.domain.values import Json, shorten
from epicd.domain.views import build_view
from epicd.runs.threads import ThreadService
from epicd.store.database import Store, Transaction


class _Fork(RequestModel):
    keep: int | None = Field(None, ge=0, le=10**9)


class _Truncation(RequestModel):
    keep: int = Field(ge=0, le=10**9)


class ThreadView(TypedDict):
    id: str
    agent: str
    owner: str
    turns: int
    opening: str
    created_at: str
    history: NotRequired[list[Json]]
    may_continue: NotRequired[bool]


@dataclass(frozen=True)
class ThreadsApi:
    store: Store
    threads: ThreadService

    @operation("List threads, newest first", list[ThreadView])
    async def index(self, req: ApiRequest, query: ListQuery) -> Response:

        def view(tx: Transaction, thread: Thread) -> ThreadView | None:
            return _view(req, tx, thread) if req.may_see(thread.agent, thread.tenant) else None

        return await stream_rows(self.store, lambda tx: tx.threads, view, query.limit, agent=query.agent)

    @operation("Get a thread with its history")
    async def show(self, req: ApiRequest) -> ThreadView:
        def read(tx: Transaction) -> ThreadView:
            thread = self.threads.find(tx, req.caller, req.id)
            runs = filter(None, map(tx.runs.get, tx.threads.run_ids(thread.id)))
            turns = [
                {"run": run.id, "state": run.state, **req.redact({"input": run.request, "answer": run.answer})}
                for run in runs
            ]
            return {
                **_view(req, tx, thread),
                "history": turns,
                "may_continue": self.threads.may_continue(req.caller, thread),
            }

        return await self.store.read(read)

    @operation("Copy a thread, or its first turns")
    async def fork(self, req: ApiRequest, body: _Fork) -> ThreadView:
        return await self.store.transact(
            lambda tx: _view(req, tx, self.threads.fork(tx, req.caller, req.id, body.keep))
        )

    @operation("Drop a thread's later turns")
    async def truncate(self, req: ApiRequest, body: _Truncation) -> ThreadView:
        return await self.store.transact(
            lambda tx: _view(req, tx, self.threads.truncate(tx, req.caller, req.id, body.keep))
        )

    @operation("Delete a thread")
    async def delete(self, req: ApiRequest) -> Json:
        await self.store.transact(lambda tx: self.threads.delete(tx, req.caller, req.id))
        return {"id": req.id}


def _view(req: ApiRequest, tx: Transaction, thread: Thread) -> ThreadView:
    ids = tx.threads.run_ids(thread.id)
    first = tx.runs.get(ids[0]) if ids else None
    opening = shorten(req.redact(first.input), 200) if first else ""
    return build_view(ThreadView, thread, turns=len(ids), opening=opening)
