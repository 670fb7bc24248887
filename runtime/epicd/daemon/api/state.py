"""Routes that list and delete agents' state keys."""

from dataclasses import dataclass
from typing import Any

from starlette.responses import Response
from typing_extensions import TypedDict

from epicd.daemon.api.listing import stream_rows
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, ListQuery
from epicd.domain import times
from epicd.domain.calls import Trust
from epicd.domain.errors import NotFoundError
from epicd.domain.state import StateKey
from epicd.domain.values import Json, shorten
from epicd.domain.views import build_view
from epicd.runs.journal import Journal
from epicd.store.database import Store, Transaction


class _Listing(ListQuery):
    key: str | None = None
    prefix: str = ""


class StateKeyView(TypedDict):
    id: str
    agent: str
    tenant: str | None
    key: str
    value: Any
    trust: Trust
    signals: list[str]
    run: str
    updated_at: str
    expires_at: str | None


@dataclass(frozen=True)
class StateApi:
    store: Store
    journal: Journal

    @operation("List state keys, last written first", list[StateKeyView])
    async def index(self, req: ApiRequest, query: _Listing) -> Response:
        def view(_tx: Transaction, entry: StateKey) -> StateKeyView | None:
            if not (_is_visible(req, entry) and entry.key.startswith(query.prefix)):
                return None
            # Match the key as it is shown too, so that a filter cannot spell out a redacted key.
            shown = _view(req, entry)
            return shown if shown["key"].startswith(query.key or query.prefix) else None

        filters: Json = {"agent": query.agent, "key": query.key, "tenant": req.caller.tenant or None}
        return await stream_rows(self.store, lambda tx: tx.state_keys, view, query.limit, **filters)

    @operation("Delete a state key")
    async def delete(self, req: ApiRequest) -> StateKeyView:
        def remove(tx: Transaction) -> StateKey:
            if (entry := tx.state_keys.get(req.id)) is None or not _is_visible(req, entry):
                raise NotFoundError(f'there is no key with the id "{shorten(req.id, 100)}"')
            tx.state_keys.delete(entry)
            details: Json = {"key": entry.key, "tenant": entry.tenant or None}
            self.journal.record(tx, "state.deleted", actor=req.caller.user, agent=entry.agent, **details)
            return entry

        return _view(req, await self.store.transact(remove))


def _is_visible(req: ApiRequest, entry: StateKey) -> bool:
    return req.may_see(entry.agent, entry.tenant) and not (entry.expires_at and entry.expires_at <= times.now())


def _view(req: ApiRequest, entry: StateKey) -> StateKeyView:
    key, value = (req.redact(req.without_secrets(one)) for one in (entry.key, entry.value))
    return build_view(StateKeyView, entry, tenant=entry.tenant or None, key=key, value=value)
