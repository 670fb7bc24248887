"""Routes for the daemon as a whole: status, agents, servers, tools, reload, pause and metrics."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Literal, NotRequired

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import Field
from starlette.responses import Response
from typing_extensions import TypedDict

from epicd.config.call_checks import ToolListing
from epicd.config.documents.server import Server
from epicd.config.playbook_checks import reads_input
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, ReasonBody, RequestModel
from epicd.daemon.dispatcher import Dispatcher
from epicd.daemon.reload import ConfigHolder, Reloader
from epicd.daemon.telemetry import TelemetryExporter
from epicd.domain.callers import Role
from epicd.domain.names import any_glob_matches
from epicd.domain.schemas import tool_fault
from epicd.domain.tools import Tool
from epicd.domain.values import Json, shorten
from epicd.domain.views import build_view
from epicd.federation.servers import Federation
from epicd.gate.catalog import Catalog
from epicd.gate.decisions import DecisionService
from epicd.planner.service import PlannerService
from epicd.policy.risk import assess_offered
from epicd.store.database import Store, Transaction

_VERSION = version("epicd")


class _ToolListing(RequestModel):
    agent: str | None = None
    name: str = "*"


class _Acceptance(RequestModel):
    tool: str
    fingerprint: str


class _Pause(ReasonBody):
    agent: str | None = Field(None, max_length=200)


class ConfigurationView(TypedDict):
    generation: int
    error: str | None
    path: str
    hash: str
    warnings: list[str]


class ServerView(TypedDict):
    name: str
    transport: str
    adapter: str | None
    state: str
    tools: int
    held: int
    error: str | None
    skipped: list[str]
    node: str | None


class YouView(TypedDict):
    user: str
    role: Role
    tenant: str | None


class NodeView(TypedDict):
    name: str
    state: Literal["up", "detached", "silent", "gone"]
    config: str | None
    runs: int


class ClusterView(TypedDict):
    """`temporal` is why Temporal cannot be used, if it cannot."""

    node: str
    nodes: list[NodeView]
    temporal: str | None
    warnings: list[str]


class TelemetryView(TypedDict):
    """`dropped` counts what the collector has refused for good, and `last_refusal` says why."""

    error: str | None
    dropped: int
    last_refusal: str | None


class StatusView(TypedDict):
    """A tenant is given only `ready`, `version` and `you`."""

    ready: bool
    version: NotRequired[str]
    pid: NotRequired[int]
    config: NotRequired[ConfigurationView]
    store: NotRequired[Json]
    model: NotRequired[Json]
    servers: NotRequired[list[ServerView]]
    you: NotRequired[YouView]
    pending: NotRequired[dict[str, int]]
    pauses: NotRequired[list[Json]]
    cluster: NotRequired[ClusterView]
    telemetry: NotRequired[TelemetryView]


@dataclass(frozen=True)
class OverviewApi:
    store: Store
    decisions: DecisionService
    catalog: Catalog
    dispatcher: Dispatcher
    federation: Federation
    holder: ConfigHolder
    registry: CollectorRegistry
    planning: PlannerService
    reloader: Reloader
    is_ready: Callable[[], bool]
    cluster_view: Callable[[], Awaitable[Json]] | None
    exporter: TelemetryExporter

    @operation("The daemon's state, and who the caller is")
    async def status(self, req: ApiRequest) -> StatusView:
        store_error = await self.store.write_fault()
        ready = self.is_ready() and not (self.dispatcher.error or store_error)
        if req.caller.role is Role.AGENT_INTERNAL:
            return {"ready": ready}
        you = build_view(YouView, req.caller, tenant=req.caller.tenant or None)
        if req.caller.tenant:
            return {"ready": ready, "version": _VERSION, "you": you}

        def read(tx: Transaction) -> Json:
            pending = {"approvals": tx.approvals.count("pending"), "reviews": tx.reviews.count("pending")}
            return {"pending": pending, "pauses": _pauses(req, tx)}

        telemetry = req.without_secrets(build_view(TelemetryView, self.exporter))
        return build_view(
            StatusView,
            None,
            ready=ready,
            version=_VERSION,
            pid=os.getpid(),
            config=self._configuration(),
            store={"error": store_error},
            model=vars(self.planning.status),
            servers=await self.servers(req),
            you=you,
            **await self.store.read(read),
            **{"cluster": await self.cluster_view()} if self.cluster_view else {},
            **{"telemetry": telemetry} if req.config.runtime.telemetry else {},
        )

    @operation("Reload the configuration")
    async def reload(self, req: ApiRequest) -> ConfigurationView:
        await self.reloader.reload(req.caller.user)
        return self._configuration()

    @operation("List the agents that the caller may use")
    async def agents(self, req: ApiRequest) -> list[Json]:
        return [
            {
                "name": agent.name,
                "description": agent.description,
                "tools": agent.tools,
                "delegates": agent.delegates,
                "persona": agent.persona,
                "generator": agent.generator and agent.generator.title,
                "disclosure": agent.disclosure,
                "steps": len(agent.steps),
                "reads_input": reads_input(agent),
            }
            for agent in req.usable_agents()
        ]

    @operation("List the servers")
    async def servers(self, req: ApiRequest) -> list[ServerView]:
        active = req.active

        def view(server: Server) -> ServerView:
            connection, entries = self.federation.connections.get(server.name), self.catalog.entries(server.name)
            error = connection and connection.error
            return build_view(
                ServerView,
                server,
                state=connection.state if connection else "elsewhere",
                tools=len(entries),
                held=sum(entry.pinned is not None for entry in entries),
                error=error and shorten(active.redactor.without_either(error), 400),
                skipped=connection.skipped if connection else [],
            )

        return [view(server) for server in active.config.servers.values()]

    @operation("List tools, with their schemas, risks and pins")
    async def tools(self, req: ApiRequest, query: _ToolListing) -> list[Json]:
        active = req.active
        scopes = req.agent(query.agent).tools if query.agent else ("*",)

        def view(tool: Tool) -> Json:
            return {
                "name": tool.name,
                "description": active.redactor.without_secrets(tool.description),
                "schema": tool.schema,
                "destructive": tool.destructive,
                "read_only": tool.read_only,
                "risk": assess_offered(tool, active.config.servers.get(tool.server)),
                "fingerprint": tool.fingerprint,
                "trouble": tool_fault(tool.schema_json),
            }

        entries = self.catalog.entries()
        return await asyncio.to_thread(
            lambda: [
                view(entry.tool) | {"held": entry.pinned is not None, "pinned": entry.pinned and view(entry.pinned)}
                for entry in entries
                if any_glob_matches(scopes, entry.tool.name) and any_glob_matches([query.name], entry.tool.name)
            ]
        )

    @operation("The schemas that MCP servers and plug-ins have listed, by server, to check playbooks against")
    async def listings(self, req: ApiRequest) -> dict[str, ToolListing]:
        return self.reloader.listed_tools.listings()

    @operation("Accept a tool that has changed")
    async def accept_tool(self, req: ApiRequest, body: _Acceptance) -> Json:
        await self.catalog.accept(body.tool, body.fingerprint, req.caller)
        self.planning.tools_changed()
        return body.model_dump()

    @operation("Pause effects, of one agent or of all")
    async def pause(self, req: ApiRequest, body: _Pause) -> Json:
        await self.decisions.pause(body.agent, req.caller, body.reason)
        return {"pauses": await self.store.read(partial(_pauses, req))}

    @operation("Lift a pause")
    async def resume(self, req: ApiRequest, body: _Pause) -> Json:
        await self.decisions.resume(body.agent, req.caller, body.reason)
        return {"pauses": await self.store.read(partial(_pauses, req))}

    @operation("Prometheus metrics", ("text/plain",), heavy=True)
    async def metrics(self, req: ApiRequest) -> Response:
        return Response(await asyncio.to_thread(generate_latest, self.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    def _configuration(self) -> ConfigurationView:
        config = self.holder.active.config
        warnings = [str(warning) for warning in config.warnings[:20]]
        return build_view(ConfigurationView, self.holder, path=str(config.root), hash=config.digest, warnings=warnings)


def _pauses(req: ApiRequest, tx: Transaction) -> list[Json]:
    visible = (pause for pause in tx.pauses.all() if req.may_see_records(pause.agent))
    return [vars(pause) | {"reason": req.redact(pause.reason)} for pause in visible]
