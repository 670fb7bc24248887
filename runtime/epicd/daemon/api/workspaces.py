"""Workspaces: folders in the state folder, each for the files of the runs that name it."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from epicd.config.documents.fields import Name
from epicd.daemon.api import shapes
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
from epicd.domain.names import any_glob_matches, did_you_mean
from epicd.domain.runs import Run, RunState
from epicd.domain.values import Json
from epicd.policy.access import may_use
from epicd.store.database import Transaction
from epicd.tools.files import workspaces
from epicd.tools.path_guard import describe_os_error

MAX_WORKSPACES = 1000  # for the host, and for each tenant
_MOST_COUNTED = 100_000
_LONGEST_FILE_NAME = 255  # bytes


class _Named(RequestModel):
    name: Name


class _Removal(RequestModel):
    force: bool = False


@operation("List workspaces", list[shapes.Workspace])
async def index(x: ApiRequest) -> list[Json]:
    return await asyncio.to_thread(
        lambda: [_view(x, name) for name in workspaces.names(x.parts.host.places, x.caller.tenant) if _may_see(x, name)]
    )


@operation("Get a workspace", shapes.Workspace)
async def show(x: ApiRequest) -> Json:
    return await asyncio.to_thread(_view, x, _existing(x))


@operation("Create a workspace", shapes.Workspace)
async def create(x: ApiRequest, body: _Named) -> Json:
    name, places = body.name, x.parts.host.places
    if not _may_see(x, stored := x.stored(name)):
        raise ForbiddenError(f'no agent that you may use has "{name}" among its other_workspaces')
    if len(stored.encode()) > _LONGEST_FILE_NAME:
        raise InvalidError("name: this is too long for the name of a folder; choose a shorter one")

    def make(tx: Transaction) -> None:
        if stored in (names := workspaces.names(places, x.caller.tenant)):
            raise ConflictError(f'the workspace "{name}" exists already')
        if sum(tenants.owner(one) == x.caller.tenant for one in names) >= MAX_WORKSPACES:
            raise TooLargeError(f"there may be {MAX_WORKSPACES:,} workspaces; remove one first")
        x.parts.journal.record(tx, "workspace.created", actor=x.caller.user, workspace=stored)
        with _explained(f'create the workspace "{name}"'):
            places.workspace(stored).mkdir(parents=True)

    await x.parts.store.transact(make)
    return await asyncio.to_thread(_view, x, stored)


@operation("Remove a workspace, with its files and memories")
async def remove(x: ApiRequest, query: _Removal) -> Json:
    force, places = query.force, x.parts.host.places

    def set_aside(tx: Transaction) -> str:
        """One rename, so that no run finds half of it, and none starts between the check and the removal."""
        folder = places.workspace(stored := _existing(x))
        name = x.named(stored)
        if run := _run_in(tx, stored):
            raise ConflictError(f'{run.id} is {run.state} in the workspace "{name}"; wait for it, or cancel it')
        with _explained(f'remove the workspace "{name}"'):
            if not force and not workspaces.is_empty(folder):
                raise ConflictError(f'the workspace "{name}" is not empty; confirm with --yes, or with force=true')
            x.parts.journal.record(tx, "workspace.removed", actor=x.caller.user, workspace=stored)
            workspaces.move_to_trash(folder)
        return name

    name = await x.parts.store.transact(set_aside)
    with _explained(f'delete all the files of "{name}", which is removed'):
        await asyncio.to_thread(workspaces.empty_trash, places)
    return {"name": name, "configured": tenants.unqualified(name) in places.configured_workspaces()}


def _existing(x: ApiRequest) -> str:
    """As it is stored."""
    validate_input(_Named, {"name": tenants.unqualified(x.id)}, "path")
    name = x.stored(x.id)
    known = workspaces.names(x.parts.host.places, x.caller.tenant)
    if name not in known or not _may_see(x, name):
        hint = did_you_mean(x.id, (x.named(one) for one in known if _may_see(x, one)))
        raise NotFoundError(f'there is no workspace "{x.id}"{hint or "; `epicctl workspaces` lists them"}')
    return name


def _agents(x: ApiRequest, name: str) -> list[str]:
    """Those that may work in it, of those that the caller may use."""
    plain = tenants.unqualified(name)
    return [
        agent.name
        for agent in x.parts.live.active.config.agents.values()
        if may_use(x.caller, agent.groups) and any_glob_matches((agent.workspace, *agent.other_workspaces), plain)
    ]


def _may_see(x: ApiRequest, name: str) -> bool:
    return x.caller.role is Role.ADMIN or bool(_agents(x, name))


def _run_in(tx: Transaction, name: str) -> Run | None:
    states = (state for state in RunState if not state.ended)
    return next(
        (run for state in states for run in tx.runs.page(past=None, limit=1, state=state, workspace=name)), None
    )


def _view(x: ApiRequest, name: str) -> Json:
    places = x.parts.host.places
    sizes = list(islice(workspaces.sizes(places.workspace(name)), _MOST_COUNTED))
    return {
        "name": x.named(name),
        "path": None if x.caller.tenant else str(places.workspace(name)),
        "configured": tenants.unqualified(name) in places.configured_workspaces(),
        "agents": _agents(x, name),
        "files": len(sizes),
        "bytes": sum(sizes),
    }


@contextmanager
def _explained(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnavailableError(f"cannot {action}: {describe_os_error(error)}") from None
