"""The route that lists the changes that still stand, by their undos."""

from dataclasses import dataclass

from pydantic import Field
from starlette.responses import Response

from epicd.daemon.api.listing import stream_rows
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, RequestModel
from epicd.domain.errors import NotFoundError
from epicd.domain.undos import Undo, UndoState
from epicd.reports.run_view import UndoView, undo_view
from epicd.runs.visibility import may_see_run
from epicd.store.database import Store, Transaction


class _Listing(RequestModel):
    state: UndoState | None = None
    limit: int = Field(100, ge=1)
    before: str | None = Field(None, max_length=200)


class ListedUndoView(UndoView):
    agent: str


@dataclass(frozen=True)
class UndosApi:
    store: Store

    @operation("List the open undos, or those in one state, newest first", list[ListedUndoView])
    async def index(self, req: ApiRequest, query: _Listing) -> Response:
        def view(tx: Transaction, undo: Undo) -> ListedUndoView | None:
            run = tx.runs.get(undo.run)
            return {**undo_view(req, undo), "agent": run.agent} if run and may_see_run(req, tx, run) else None

        def cursor(tx: Transaction) -> int:
            if not ((undo := tx.undos.get(str(query.before))) and view(tx, undo)):
                raise NotFoundError(f'there is no undo "{query.before}"')
            return undo.number

        past = await self.store.read(cursor) if query.before else None
        return await stream_rows(self.store, lambda tx: tx.undos, view, query.limit, past=past, state=query.state)
