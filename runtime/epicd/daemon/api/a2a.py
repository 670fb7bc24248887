"""Routes for A2A: an agent's card and its JSON-RPC endpoint."""

import asyncio
import sys
from dataclasses import dataclass
from importlib import import_module

from starlette.responses import Response

from epicd.config.documents.agent import Agent
from epicd.daemon.a2a.deps import A2aDeps
from epicd.daemon.api.request import ApiRequest
from epicd.domain.errors import NotFoundError
from epicd.domain.values import Json

WELL_KNOWN = "/.well-known/agent-card.json"
_SERVER = "epicd.daemon.a2a.jsonrpc"


@dataclass(frozen=True)
class A2aApi:
    deps: A2aDeps

    async def card(self, req: ApiRequest) -> Json:
        agent = await _published_agent(req)
        from epicd.daemon.a2a import cards

        return cards.as_json(req, agent)

    async def serve(self, req: ApiRequest) -> Response:
        agent = req.agent((await _published_agent(req)).name)
        from epicd.daemon.a2a import jsonrpc

        return await jsonrpc.serve(req, agent, self.deps)


async def _published_agent(req: ApiRequest) -> Agent:
    """Finds the agent that the path names, and imports the slow SDK off the event loop."""
    name, agents = req.http.path_params.get("id"), req.config.agents.values()
    found = [one for one in agents if one.a2a and one.a2a.enabled and name in (None, one.name)]
    if not found:
        raise NotFoundError("no such agent is offered over A2A; an Agent is, once it has a2a: true")
    if len(found) > 1 and len(found := [one for one in found if one.a2a and one.a2a.default]) != 1:
        raise NotFoundError(
            f"several agents are offered; ask for /a2a/AGENT{WELL_KNOWN}, or give just one a2a: {{default: true}}"
        )
    if not hasattr(sys.modules.get(_SERVER), "serve"):
        await asyncio.to_thread(import_module, _SERVER)
    return found[0]
