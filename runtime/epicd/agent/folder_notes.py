"""Reads a folder's `agent.md` into a run's context. Tools can write the file, so it is as untrusted as a result."""

import asyncio
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from epicd.agent.context_loader import ContextItem
from epicd.config.documents.server import Server
from epicd.domain import tenants
from epicd.domain.errors import ForbiddenError, InvalidError, TooLargeError, UnavailableError
from epicd.domain.names import glob_matches
from epicd.domain.threads import NOTES
from epicd.knowledge.extraction import text_of
from epicd.policy.active_config import CurrentConfig
from epicd.runs.context import RunContext

MAX_BYTES = 32 << 10
_SPELLINGS = ("agent.md", "AGENT.md", "Agent.md", "AGENT.MD")


class NoteFolders(Protocol):
    def workspace(self, name: str) -> Path: ...

    def root(self, server: Server, workspace: str) -> Path: ...


class FolderNotes:
    """Two context sources, so that a failure in one kind of folder does not lose the other's notes."""

    def __init__(self, current: CurrentConfig, folders: NoteFolders) -> None:
        self._current = current
        self._folders = folders

    async def of_workspace(self, context: RunContext) -> Sequence[ContextItem]:
        name = context.run.workspace
        return await asyncio.to_thread(
            _read, self._folders.workspace(name), f'the workspace "{tenants.unqualified(name)}"'
        )

    async def of_roots(self, context: RunContext) -> Sequence[ContextItem]:
        run = context.run
        granted = [
            server
            for server in self._current().config.servers.values()
            if server.builtin and server.root
            if any(glob_matches(scope.partition(".")[0], server.name) for scope in run.envelope.scopes)
        ]

        def read() -> list[ContextItem]:
            roots: dict[Path, str] = {}
            for server in granted:
                with suppress(ForbiddenError, UnavailableError):  # the server's own tools report the problem
                    roots[self._folders.root(server, run.workspace)] = server.name
            return [item for root, name in roots.items() for item in _read(root, f'the root of "{name}"')]

        return await asyncio.to_thread(read) if granted else []


def _read(folder: Path, place: str) -> list[ContextItem]:
    if (path := next((folder / name for name in _SPELLINGS if os.path.lexists(folder / name)), None)) is None:
        return []
    name = f"{path.name} in {place}"
    try:
        text = _text(path, name).strip()
    except (InvalidError, TooLargeError) as error:
        raise InvalidError(f"The notes were not read: {error}.") from None
    return [ContextItem(NOTES, name, {"text": text})] if text else []


def _text(path: Path, name: str) -> str:
    try:
        # Without O_NONBLOCK, opening a pipe of that name would wait for a writer.
        with open(path, "rb", opener=lambda file, flags: os.open(file, flags | os.O_NOFOLLOW | os.O_NONBLOCK)) as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise InvalidError(f"{name} is not a plain file")
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        cause = "is a symbolic link; put the file itself there" if path.is_symlink() else f"fails: {error.strerror}"
        raise InvalidError(f"{name} {cause}") from None
    if len(data) > MAX_BYTES:
        raise TooLargeError(f"{name} is larger than {MAX_BYTES >> 10} KiB; move the rest to a Knowledge base")
    return text_of(name, data)
