"""Builds each group of built-in tools from the services that it needs. Most groups are imported on first use."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from epicd.config.documents.delegation import RemoteAgent
from epicd.config.documents.server import Server
from epicd.delegation.service import DelegationService
from epicd.domain.delegation import RemoteAgentClient
from epicd.domain.events import RunStarted
from epicd.domain.records import Record
from epicd.domain.runs import Run
from epicd.domain.tools import CallContext, ToolSource
from epicd.domain.values import Json
from epicd.federation import smtp, web
from epicd.federation.outbound import MAX_REPLY_BYTES, Outbound
from epicd.jobs.artifacts import add_saved_file
from epicd.jobs.automations import AutomationService
from epicd.jobs.triggers import TriggerRegistry
from epicd.memory.service import MemoryService
from epicd.policy.active_config import CurrentConfig
from epicd.research.requests import request_for
from epicd.runs.artifacts import MAX_FILE_BYTES, ArtifactService
from epicd.runs.children import ChildRuns
from epicd.runs.journal import Journal
from epicd.skills.service import SkillService
from epicd.store.database import Store, Transaction
from epicd.tools import artifacts, automations, delegation, discovery, memory, research, state
from epicd.tools.base import ToolGroup, ToolHost
from epicd.tools.cancellations import Cancellations
from epicd.tools.documents.renderer import Renderer
from epicd.tools.path_guard import PathGuard
from epicd.tools.sandbox import instance, servers
from epicd.tools.sandbox.commands import CommandRunner
from epicd.tools.sandbox.hiding import DaemonFileHider
from epicd.tools.source import BuiltinSource

if TYPE_CHECKING:
    from epicd.federation.a2a.clients import RemoteAgentClients


@dataclass(frozen=True)
class ToolServices:
    """The features that built-in tools expose. They depend on the Toolbox, so they are built after it."""

    skills: SkillService
    memory: MemoryService
    triggers: TriggerRegistry
    children: ChildRuns
    delegation: DelegationService


class Toolbox:
    def __init__(
        self, store: Store, journal: Journal, current: CurrentConfig, outbound: Outbound, places: PathGuard
    ) -> None:
        self._journal, self._current, self._outbound = journal, current, outbound
        self._artifacts = ArtifactService(store, journal, current)
        self._commands = CommandRunner()
        self._writing = asyncio.Lock()
        self.host = ToolHost(store, current, places, self._artifacts.save, Cancellations())
        self.renderer = Renderer()

    def source(self, server: Server, services: ToolServices) -> ToolSource:
        makers: dict[str, Callable[[], ToolGroup]] = {
            "files": self._files,
            "shell": self._shell,
            "git": self._git,
            "web": _web,
            "mail": _mail,
            "calendar": self._calendar,
            "documents": self._documents,
            "artifacts": lambda: artifacts.group(self._save, MAX_FILE_BYTES),
            "discovery": lambda: discovery.group(services.skills),
            "tables": lambda: self._tables(services.skills),
            "memory": lambda: memory.group(services.memory),
            "state": lambda: state.group(self.host.store),
            "automations": lambda: automations.group(
                AutomationService(self._current, services.triggers, services.skills.scopes)
            ),
            "research": lambda: research.group(request_for, services.children.start),
            "delegation": lambda: delegation.group(services.delegation.preview, services.delegation.start),
        }
        return BuiltinSource(makers, self.host, server)

    @asynccontextmanager
    async def confine(self, server: Server, program: Path) -> AsyncIterator[instance.RunningSandbox]:
        job = await asyncio.to_thread(servers.sandbox_spec, self.host.places, server, program, MAX_REPLY_BYTES)
        async with instance.start(job, listens=True) as sandbox:
            yield sandbox

    def hide(self, server: Server) -> DaemonFileHider:
        return DaemonFileHider(self.host.places, server)

    async def remote_agent_client(self, remote: RemoteAgent, run: Run) -> RemoteAgentClient:
        return await asyncio.to_thread(lambda: self._remote_clients.client_for(remote, run.envelope.endpoints))

    @cached_property
    def _remote_clients(self) -> "RemoteAgentClients":
        from epicd.federation.a2a.clients import RemoteAgentClients

        return RemoteAgentClients(self._current().config.root, self._outbound)

    def stop_commands(self, record: Record) -> None:
        self.host.cancellations.cancel(record.run)

    def evict_workspace(self, record: Record) -> None:
        self._commands.evict(json.loads(record.data)["workspace"])

    def check_workspace(self, _: Transaction, event: RunStarted) -> None:
        """Runs in the run's first transaction, so a workspace's removal either precedes the run or is refused."""
        if not event.run.parent:
            self.host.places.check_workspace(event.run.workspace)

    async def _save(self, context: CallContext, name: str, media_type: str, data: bytes) -> Json:
        def for_the_job(tx: Transaction, text: str | None) -> Json:
            key = add_saved_file(self._journal, tx, context, name, text)
            return {"job_artifact": key} if key else {}

        return await self._artifacts.save(context.run, name, media_type, data, for_the_job)

    def _files(self) -> ToolGroup:
        from epicd.tools.files.group import group

        return group(self._writing)

    def _tables(self, skills: SkillService) -> ToolGroup:
        from epicd.tools.tables import group

        return group(skills)

    def _shell(self) -> ToolGroup:
        from epicd.tools.shell import ShellTools

        return ShellTools(self._commands).group()

    def _git(self) -> ToolGroup:
        from epicd.tools.git import GitTools

        return GitTools(self._commands).group()

    def _calendar(self) -> ToolGroup:
        from epicd.tools.calendar.group import group

        return group(self._journal.record)

    def _documents(self) -> ToolGroup:
        from epicd.tools.documents.group import group

        return group(self.renderer)


def _web() -> ToolGroup:
    from epicd.tools.web.group import group

    return group(web.open_client)


def _mail() -> ToolGroup:
    from epicd.tools.mail import group

    return group(smtp.send)
