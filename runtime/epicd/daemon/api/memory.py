"""Routes that list, save, recall and delete memories."""

from dataclasses import dataclass
from typing import Literal, NotRequired

from pydantic import Field
from starlette.responses import Response
from typing_extensions import TypedDict

from epicd.daemon.api.listing import stream_rows
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, ListQuery, RequestModel
from epicd.domain import tenants
from epicd.domain.callers import Role
from epicd.domain.calls import Trust
from epicd.domain.errors import ForbiddenError, NotFoundError
from epicd.domain.memories import DEFAULT_IMPORTANCE, MAX_RECALLED, MAX_TEXT, Memory, MemoryDraft, MemoryScope
from epicd.domain.names import any_glob_matches
from epicd.domain.values import Json, shorten
from epicd.domain.views import build_view
from epicd.memory.service import MemoryService
from epicd.store.database import Store, Transaction
from epicd.tools.path_guard import PathGuard


class _Listing(ListQuery):
    workspace: str | None = None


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


class MemoryView(TypedDict):
    id: str
    agent: str
    workspace: str
    kind: Literal["saved", "run"]
    text: str
    importance: float
    trust: Trust
    source: Json
    saves: int
    uses: int
    created_at: str
    saved_at: str
    used_at: str
    fades_at: str | None
    promoted: bool
    score: NotRequired[float]


@dataclass(frozen=True)
class MemoryApi:
    store: Store
    paths: PathGuard
    memory: MemoryService

    @operation("List memories, newest first", list[MemoryView])
    async def index(self, req: ApiRequest, query: _Listing) -> Response:
        if query.agent and not await self.store.read(lambda tx: _has_orphaned_memories(req, tx, query.agent)):
            req.agent(query.agent)

        def view(_tx: Transaction, memory: Memory) -> MemoryView | None:
            return _view(req, memory) if _may_see(req, memory) else None

        agent, workspace = query.agent, query.workspace and req.stored_name(query.workspace)
        return await stream_rows(
            self.store, lambda tx: tx.memories, view, query.limit, agent=agent, workspace=workspace
        )

    @operation("Save a memory")
    async def save(self, req: ApiRequest, body: _Save) -> MemoryView:
        # No policy checks this text, and it will influence other people's runs, so only an admin's text is trusted.
        trust = Trust.STRUCTURED if req.caller.role is Role.ADMIN and not body.untrusted else Trust.UNSTRUCTURED
        scope, draft = self._scope(req, body), MemoryDraft(body.text, trust, {"user": req.caller.user}, body.importance)
        return _view(req, await self.store.transact(lambda tx: self.memory.save(tx, scope, draft)))

    @operation("Recall memories, best first")
    async def recall(self, req: ApiRequest, body: _Recall) -> list[MemoryView]:
        counts = req.caller.role is not Role.VIEWER
        found = await self.memory.recall(self._scope(req, body), body.query, body.limit, counts=counts)
        return [_view(req, memory) | {"score": score} for memory, score in found]

    @operation("Delete a memory")
    async def delete(self, req: ApiRequest) -> MemoryView:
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


def _has_orphaned_memories(req: ApiRequest, tx: Transaction, name: str | None) -> bool:
    gone = name not in req.config.agents
    return gone and not req.caller.tenant and bool(tx.memories.page(past=None, limit=1, agent=name))


def _may_see(req: ApiRequest, memory: Memory) -> bool:
    return req.may_see(memory.agent, tenants.owner(memory.workspace))


def _view(req: ApiRequest, memory: Memory) -> MemoryView:
    text = req.redact(req.without_secrets(memory.text))
    return build_view(MemoryView, memory, workspace=req.visible_name(memory.workspace), text=text)
