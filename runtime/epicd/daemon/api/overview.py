"""The daemon as a whole: status, agents, servers and tools, and the switches for them."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from importlib.metadata import version

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import Field
from starlette.responses import Response

from epicd.config.documents.server import Server
from epicd.daemon.api import shapes
from epicd.daemon.api.operations import operation
from epicd.daemon.api.queues import ReasonBody
from epicd.daemon.api.request import ApiRequest, RequestModel
from epicd.daemon.dispatcher import Dispatcher
from epicd.daemon.reload import ConfigHolder, Reloader
from epicd.domain.callers import Role
from epicd.domain.names import any_glob_matches
from epicd.domain.tools import Tool
from epicd.domain.values import Json, shorten
from epicd.federation.servers import Federation
from epicd.gate.catalog import Catalog
from epicd.gate.decisions import DecisionService
from epicd.planner.service import PlannerService
from epicd.policy.access import may_use
from epicd.policy.risk import assess_offered
from epicd.store.database import Store, Transaction

_VERSION = version("epicd")


class _ToolListing(RequestModel):
    agent: str | None = None
    name: str = "*"


class _Acceptance(RequestModel):
    tool: str
    fingerprint: str


class _Pausing(ReasonBody):
    agent: str | None = Field(None, max_length=200)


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

    @operation("The daemon's state, and who the caller is", shapes.Status)
    async def status(self, req: ApiRequest) -> Json:
        live, planning = self.holder, self.planning
        ready = self.is_ready() and not self.dispatcher.error
        if req.caller.role is Role.AGENT_INTERNAL:
            return {"ready": ready}
        you = {"user": req.caller.user, "role": req.caller.role, "tenant": req.caller.tenant or None}
        if req.caller.tenant:
            return {"ready": ready, "version": _VERSION, "you": you}

        def stored(tx: Transaction) -> Json:
            return {
                "pending": {"approvals": tx.approvals.count("pending"), "reviews": tx.reviews.count("pending")},
                "pauses": [vars(pause) for pause in tx.pauses.all()],
            }

        config = live.active.config
        return {
            "ready": ready,
            "version": _VERSION,
            "pid": os.getpid(),
            "config": {
                "generation": live.generation,
                "error": live.error,
                "path": str(config.root),
                "hash": config.digest,
                "warnings": [str(warning) for warning in config.warnings[:20]],
            },
            "model": vars(planning.status),
            "servers": await self.servers(req),
            "you": you,
            **await self.store.read(stored),
            **({"cluster": await self.cluster_view()} if self.cluster_view else {}),
        }

    @operation("Reload the configuration", shapes.Configuration)
    async def reload(self, req: ApiRequest) -> Json:
        await self.reloader.reload(req.caller.user)
        return dict((await self.status(req))["config"])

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
            }
            for agent in req.config.agents.values()
            if may_use(req.caller, agent.groups)
        ]

    @operation("List the servers", list[shapes.Server])
    async def servers(self, req: ApiRequest) -> list[Json]:
        active = req.active

        def view(server: Server) -> Json:
            connection, offers = self.federation.connections.get(server.name), self.catalog.entries(server.name)
            error = connection and connection.error
            return {
                "name": server.name,
                "transport": server.transport,
                "adapter": server.adapter,
                "state": connection.state if connection else "elsewhere",
                "tools": len(offers),
                "held": sum(offer.pinned is not None for offer in offers),
                "error": error and shorten(active.redactor.without_either(error), 400),
                "skipped": connection.skipped if connection else [],
                "node": server.node,
            }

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
            }

        offers = self.catalog.entries()
        return await asyncio.to_thread(
            lambda: [
                view(offer.tool) | {"held": offer.pinned is not None, "pinned": offer.pinned and view(offer.pinned)}
                for offer in offers
                if any_glob_matches(scopes, offer.tool.name) and any_glob_matches([query.name], offer.tool.name)
            ]
        )

    @operation("Accept a tool that has changed")
    async def accept_tool(self, req: ApiRequest, body: _Acceptance) -> Json:
        await self.catalog.accept(body.tool, body.fingerprint, req.caller)
        self.planning.tools_changed()
        return body.model_dump()

    @operation("Pause effects, of one agent or of all")
    async def pause(self, req: ApiRequest, body: _Pausing) -> Json:
        await self.decisions.pause(body.agent, req.caller, body.reason)
        return {"pauses": (await self.status(req))["pauses"]}

    @operation("Lift a pause")
    async def resume(self, req: ApiRequest, body: _Pausing) -> Json:
        await self.decisions.resume(body.agent, req.caller, body.reason)
        return {"pauses": (await self.status(req))["pauses"]}

    @operation("Prometheus metrics", ("text/plain",))
    async def metrics(self, req: ApiRequest) -> Response:
        return Response(await asyncio.to_thread(generate_latest, self.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
