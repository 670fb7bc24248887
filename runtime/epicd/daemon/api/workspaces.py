"""Routes for workspaces, the folders under the state folder that hold runs' files."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from typing_extensions import TypedDict

from epicd.config.documents.fields import Name
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, RequestModel, validate_input
from epicd.domain import tenants
from epicd.domain.callers import Role
from epicd.domain.errors import (
    ConflictError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    TooLargeError,
    UnavailableError,
)
from epicd.domain.events import WorkspaceRemoved
from epicd.domain.names import any_glob_matches, did_you_mean
from epicd.domain.runs import Run, RunState
from epicd.domain.values import Json
from epicd.runs.journal import Journal
from epicd.store.database import Store, Transaction
from epicd.tools.files import workspaces
from epicd.tools.path_guard import PathGuard, describe_os_error

MAX_WORKSPACES = 1000  # for the host, and for each tenant
_MAX_COUNTED = 100_000
_MAX_FILE_NAME = 255  # bytes


class _Named(RequestModel):
    name: Name


class _Removal(RequestModel):
    force: bool = False


class WorkspaceView(TypedDict):
    name: str
    path: str | None
    configured: bool
    agents: list[str]
    files: int
    bytes: int


@dataclass(frozen=True)
class WorkspacesApi:
    store: Store
    journal: Journal
    paths: PathGuard

    @operation("List workspaces", heavy=True)
    async def index(self, req: ApiRequest) -> list[WorkspaceView]:
        names = await asyncio.to_thread(workspaces.names, self.paths, req.caller.tenant)
        return await asyncio.to_thread(lambda: [self._view(req, name) for name in names if _may_see(req, name)])

    @operation("Get a workspace")
    async def show(self, req: ApiRequest) -> WorkspaceView:
        return await asyncio.to_thread(self._view, req, self._existing(req))

    @operation("Create a workspace")
    async def create(self, req: ApiRequest, body: _Named) -> WorkspaceView:
        name = body.name
        if not _may_see(req, stored := req.stored_name(name)):
            raise ForbiddenError(f'no agent that you may use has "{name}" among its other_workspaces')
        if len(stored.encode()) > _MAX_FILE_NAME:
            raise InvalidError("name: this is too long for the name of a folder; choose a shorter one")

        def make(tx: Transaction) -> None:
            if stored in (names := workspaces.names(self.paths, req.caller.tenant)):
                raise ConflictError(f'the workspace "{name}" exists already')
            if sum(tenants.owner(one) == req.caller.tenant for one in names) >= MAX_WORKSPACES:
                raise TooLargeError(f"there may be {MAX_WORKSPACES:,} workspaces; remove one first")
            self.journal.record(tx, "workspace.created", actor=req.caller.user, workspace=stored)
            with _mapping_os_errors(f'create the workspace "{name}"'):
                self.paths.workspace(stored).mkdir(parents=True)

        await self.store.transact(make)
        return await asyncio.to_thread(self._view, req, stored)

    @operation("Remove a workspace, with its files and memories")
    async def remove(self, req: ApiRequest, query: _Removal) -> Json:
        def trash(tx: Transaction) -> str:
            """One rename inside the transaction: no run sees half a workspace, or starts after the check."""
            folder = self.paths.workspace(stored := self._existing(req))
            name = req.visible_name(stored)
            if run := _run_in(tx, stored):
                raise ConflictError(f'{run.id} is {run.state} in the workspace "{name}"; wait for it, or cancel it')
            with _mapping_os_errors(f'remove the workspace "{name}"'):
                if not query.force and not workspaces.is_empty(folder):
                    raise ConflictError(f'the workspace "{name}" is not empty; confirm with --yes, or with force=true')
                self.journal.record(tx, "workspace.removed", actor=req.caller.user, workspace=stored)
                self.journal.publish(tx, WorkspaceRemoved(stored))
                workspaces.move_to_trash(folder)
            return name

        name = await self.store.transact(trash)
        with _mapping_os_errors(f'delete all the files of "{name}", which is removed'):
            await asyncio.to_thread(workspaces.empty_trash, self.paths)
        return {"name": name, "configured": tenants.unqualified(name) in self.paths.configured_workspaces()}

    def _existing(self, req: ApiRequest) -> str:
        """The stored name of the workspace in the path."""
        validate_input(_Named, {"name": tenants.unqualified(req.id)}, "path")
        name = req.stored_name(req.id)
        known = workspaces.names(self.paths, req.caller.tenant)
        if name not in known or not _may_see(req, name):
            hint = did_you_mean(req.id, (req.visible_name(one) for one in known if _may_see(req, one)))
            raise NotFoundError(f'there is no workspace "{req.id}"{hint or "; `epicctl workspaces` lists them"}')
        return name

    def _view(self, req: ApiRequest, name: str) -> WorkspaceView:
        sizes = list(islice(workspaces.sizes(self.paths.workspace(name)), _MAX_COUNTED))
        return {
            "name": req.visible_name(name),
            "path": None if req.caller.tenant else str(self.paths.workspace(name)),
            "configured": tenants.unqualified(name) in self.paths.configured_workspaces(),
            "agents": _agents(req, name),
            "files": len(sizes),
            "bytes": sum(sizes),
        }


def _agents(req: ApiRequest, name: str) -> list[str]:
    """The caller's agents that may work in the workspace."""
    plain = tenants.unqualified(name)
    return [one.name for one in req.usable_agents() if any_glob_matches((one.workspace, *one.other_workspaces), plain)]


def _may_see(req: ApiRequest, name: str) -> bool:
    return req.caller.role is Role.ADMIN or bool(_agents(req, name))


def _run_in(tx: Transaction, name: str) -> Run | None:
    pages = (tx.runs.page(past=None, limit=1, state=state, workspace=name) for state in RunState if not state.ended)
    return next((page[0] for page in pages if page), None)


@contextmanager
def _mapping_os_errors(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnavailableError(f"cannot {action}: {describe_os_error(error)}") from None
