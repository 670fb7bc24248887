"""Builds each group of built-in tools from the services that it needs. Most groups are imported on first use."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property, partial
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
        return BuiltinSource(partial(self._group, services), self.host, server)

    def _group(self, services: ToolServices, name: str) -> ToolGroup:
        match name:
            case "files":
                from epicd.tools.files import group as files

                return files.group(self._writing)
            case "shell":
                from epicd.tools.shell import ShellTools

                return ShellTools(self._commands).group()
            case "git":
                from epicd.tools.git import GitTools

                return GitTools(self._commands).group()
            case "web":
                from epicd.tools.web import group as web_tools

                return web_tools.group(web.open_client)
            case "mail":
                from epicd.tools import mail

                return mail.group(smtp.send)
            case "calendar":
                from epicd.tools.calendar import group as calendar

                return calendar.group(self._journal.record)
            case "documents":
                from epicd.tools.documents import group as documents

                return documents.group(self.renderer)
            case "tables":
                from epicd.tools import tables

                return tables.group(services.skills)
            case "artifacts":
                return artifacts.group(self._save, MAX_FILE_BYTES)
            case "discovery":
                return discovery.group(services.skills)
            case "memory":
                return memory.group(services.memory)
            case "state":
                return state.group(self.host.store)
            case "automations":
                return automations.group(AutomationService(self._current, services.triggers, services.skills.scopes))
            case "research":
                return research.group(request_for, services.children.start)
            case "delegation":
                return delegation.group(services.delegation.preview, services.delegation.start)
        raise KeyError(name)

    @asynccontextmanager
    async def confine(self, server: Server, program: Path) -> AsyncIterator[instance.RunningSandbox]:
        spec = await asyncio.to_thread(servers.sandbox_spec, self.host.places, server, program, MAX_REPLY_BYTES)
        async with instance.start(spec, listens=True) as sandbox:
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
