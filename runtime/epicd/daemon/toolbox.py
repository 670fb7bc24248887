"""Hands each group of built-in tools the parts that it needs. Most are imported when a Server first names them."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from epicd.config.documents.delegation import RemoteAgent
from epicd.config.documents.server import Server
from epicd.domain.delegation import Line
from epicd.domain.records import Record
from epicd.domain.runs import Run
from epicd.domain.tools import Purpose, ToolSource
from epicd.domain.values import Json
from epicd.federation import smtp, web
from epicd.federation.outbound import MAX_REPLY_BYTES
from epicd.gate.artifacts import MAX_FILE_BYTES, Shelf
from epicd.gate.journal import Entry
from epicd.jobs.artifacts import count_saved
from epicd.jobs.scheduling import Scheduling
from epicd.research.requests import request_for
from epicd.store.database import Transaction
from epicd.tools import artifacts, automations, delegation, discovery, memory, research
from epicd.tools.cancellations import Cancellations
from epicd.tools.documents.press import Press
from epicd.tools.kit import Group, Host
from epicd.tools.places import Places
from epicd.tools.sandbox import box, servers
from epicd.tools.sandbox.commands import Commands
from epicd.tools.sandbox.hiding import Hiding
from epicd.tools.source import Builtins

if TYPE_CHECKING:
    from epicd.daemon.parts import Parts
    from epicd.federation.a2a.lines import Lines


class Toolbox:
    """It is built before most parts are, and reaches for them only when a group is made."""

    def __init__(self, parts: "Parts", places: Places) -> None:
        self._parts, journal = parts, parts.journal
        self._shelf = Shelf(parts.store, journal, parts.live.current)
        self._commands = Commands()
        self._writing = asyncio.Lock()
        self.host = Host(parts.store, parts.live.current, places, self._shelf.keep, Cancellations())
        self.press = Press()
        parts.store.listen(self._stop_work)
        journal.on("run.started", self._check_workspace)

    def source(self, server: Server) -> ToolSource:
        parts = self._parts
        makers: dict[str, Callable[[], Group]] = {
            "files": self._files,
            "shell": self._shell,
            "git": self._git,
            "web": _web,
            "mail": _mail,
            "calendar": self._calendar,
            "documents": self._documents,
            "artifacts": lambda: artifacts.group(self._save, MAX_FILE_BYTES),
            "discovery": lambda: discovery.group(parts.reach),
            "tables": self._tables,
            "memory": lambda: memory.group(parts.recollection),
            "automations": lambda: automations.group(
                Scheduling(parts.live.current, parts.triggers, parts.reach.scopes)
            ),
            "research": lambda: research.group(request_for, parts.children.start),
            "delegation": lambda: delegation.group(parts.delegation.preview, parts.delegation.start),
        }
        return Builtins(makers, self.host, server)

    @asynccontextmanager
    async def confine(self, server: Server, program: Path) -> AsyncIterator[box.Box]:
        job = await asyncio.to_thread(servers.job_of, self.host.places, server, program, MAX_REPLY_BYTES)
        async with box.started(job, listens=True) as sandbox:
            yield sandbox

    def hide(self, server: Server) -> Hiding:
        return Hiding(self.host.places, server)

    async def line_to(self, remote: RemoteAgent, run: Run) -> Line:
        return await asyncio.to_thread(lambda: self._lines.to(remote, run.envelope.endpoints))

    @cached_property
    def _lines(self) -> "Lines":
        from epicd.federation.a2a.lines import Lines

        return Lines(self._parts.live.regime.config.root, self._parts.outbound)

    def _stop_work(self, record: Record) -> None:
        if record.type in ("run.cancelling", "run.expired"):
            self.host.cancellations.cancel(record.run)
        elif record.type == "workspace.removed":
            self._commands.evict(json.loads(record.data)["workspace"])

    def _check_workspace(self, _: Transaction, entry: Entry) -> None:
        """In the run's first transaction, so that a removal comes either before the run or is refused."""
        if entry.run and not entry.run.parent:
            self.host.places.check_workspace(entry.run.workspace)

    async def _save(self, purpose: Purpose, name: str, media_type: str, data: bytes) -> Json:
        def for_the_job(tx: Transaction, text: str | None) -> Json:
            key = count_saved(self._parts.journal, tx, purpose, name, text)
            return {"job_artifact": key} if key else {}

        return await self._shelf.keep(purpose.run, name, media_type, data, for_the_job)

    def _files(self) -> Group:
        from epicd.tools.files.group import group

        return group(self._writing)

    def _tables(self) -> Group:
        from epicd.tools.tables import group

        return group(self._parts.reach)

    def _shell(self) -> Group:
        from epicd.tools.shell import Shell

        return Shell(self._commands).group()

    def _git(self) -> Group:
        from epicd.tools.git import Git

        return Git(self._commands).group()

    def _calendar(self) -> Group:
        from epicd.tools.calendar.group import group

        return group(self._parts.journal.record)

    def _documents(self) -> Group:
        from epicd.tools.documents.group import group

        return group(self.press)


def _web() -> Group:
    from epicd.tools.web.group import group

    return group(web.connected)


def _mail() -> Group:
    from epicd.tools.mail import group

    return group(smtp.send)
