"""What agents remember."""

from dataclasses import dataclass

from pydantic import Field
from starlette.responses import Response

from epicd.daemon.api import shapes, views
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, RequestModel
from epicd.domain import tenants
from epicd.domain.callers import Role
from epicd.domain.calls import Trust
from epicd.domain.errors import ForbiddenError, NotFoundError
from epicd.domain.memories import DEFAULT_IMPORTANCE, MAX_RECALLED, MAX_TEXT, Memory, MemoryDraft, MemoryScope
from epicd.domain.names import any_glob_matches
from epicd.domain.values import Json, shorten
from epicd.memory.service import MemoryService
from epicd.store.database import Store, Transaction
from epicd.tools.path_guard import PathGuard


class _Listing(RequestModel):
    agent: str | None = None
    workspace: str | None = None
    limit: int | None = Field(None, ge=1)


class _Scoped(RequestModel):
    agent: str
    workspace: str | None = Field(None, pattern=r"^\w[\w-]{0,63}$")


class _Save(_Scoped):
    text: str = Field(max_length=MAX_TEXT)
    importance: float = Field(DEFAULT_IMPORTANCE, ge=0, le=1)
    untrusted: bool = False


class _Recall(_Scoped):
    query: str = Field(min_length=1, max_length=MAX_TEXT)
    limit: int = Field(5, ge=1, le=MAX_RECALLED)


@dataclass(frozen=True)
class MemoryApi:
    store: Store
    paths: PathGuard
    memory: MemoryService

    @operation("List memories, newest first", list[shapes.Memory])
    async def index(self, req: ApiRequest, query: _Listing) -> Response:
        if query.agent and not await self.store.transact(lambda tx: _outlive_their_agent(req, tx, query.agent)):
            req.agent(query.agent)

        def page(tx: Transaction, past: int | None, size: int) -> list[Memory]:
            workspace = query.workspace and req.stored_name(query.workspace)
            return tx.memories.page(past=past, limit=size, newest_first=True, agent=query.agent, workspace=workspace)

        return await views.listing(
            self.store, page, lambda _tx, one: _view(req, one) if _may_see(req, one) else None, query.limit
        )

    @operation("Save a memory", shapes.Memory)
    async def save(self, req: ApiRequest, body: _Save) -> Json:
        # No policy is asked here, and the text will steer other people's runs. So only an admin's word is trusted.
        trust = Trust.STRUCTURED if req.caller.role is Role.ADMIN and not body.untrusted else Trust.UNSTRUCTURED
        scope, draft = self._scope(req, body), MemoryDraft(body.text, trust, {"user": req.caller.user}, body.importance)
        return _view(req, await self.store.transact(lambda tx: self.memory.save(tx, scope, draft)))

    @operation("Recall memories, best first", list[shapes.Memory])
    async def recall(self, req: ApiRequest, body: _Recall) -> list[Json]:
        counts = req.caller.role is not Role.VIEWER
        found = await self.memory.recall(self._scope(req, body), body.query, body.limit, counts=counts)
        return [_view(req, memory) | {"score": score} for memory, score in found]

    @operation("Delete a memory", shapes.Memory)
    async def delete(self, req: ApiRequest) -> Json:
        def remove(tx: Transaction) -> Memory:
            if (memory := tx.memories.get(req.id)) is None or not _may_see(req, memory):
                raise NotFoundError(f'there is no memory "{shorten(req.id, 100)}"; `epicctl memory list` has the ids')
            return self.memory.delete(tx, MemoryScope(memory.agent, memory.workspace), req.id, req.caller.user)

        return _view(req, await self.store.transact(remove))

    def _scope(self, req: ApiRequest, body: _Scoped) -> MemoryScope:
        agent = req.agent(body.agent)
        workspace = body.workspace or agent.workspace
        if workspace != agent.workspace and not any_glob_matches(agent.other_workspaces, workspace):
            raise ForbiddenError(f'the workspace "{workspace}" is not among the other_workspaces of "{agent.name}"')
        self.paths.check_workspace(req.stored_name(workspace))
        return MemoryScope(agent.name, req.stored_name(workspace))


def _outlive_their_agent(req: ApiRequest, tx: Transaction, name: str | None) -> bool:
    gone = name not in req.config.agents
    return gone and not req.caller.tenant and bool(tx.memories.page(past=None, limit=1, agent=name))


def _may_see(req: ApiRequest, memory: Memory) -> bool:
    return req.may_see(memory.agent, tenants.owner(memory.workspace))


def _view(req: ApiRequest, memory: Memory) -> Json:
    shown = {key: value for key, value in vars(memory).items() if key not in ("number", "fingerprint", "names")}
    return shown | {
        "workspace": req.visible_name(memory.workspace),
        "text": req.redact(req.without_secrets(memory.text)),
        "promoted": memory.promoted,
    }
