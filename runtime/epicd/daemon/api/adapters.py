"""The route that tests an adapter, by sending its test read through the gate."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from epicd.config.adapters.binding import server_named
from epicd.config.documents.policy import CallScenario, CaseCaller
from epicd.config.expressions import evaluating
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, RequestModel
from epicd.daemon.api.runs import RunsApi
from epicd.domain.calls import CallState, Risk
from epicd.domain.errors import ConflictError, InvalidError
from epicd.domain.names import any_glob_matches
from epicd.domain.values import Json
from epicd.policy.facts import hypothetical_facts
from epicd.runs.admission import RunLimits, RunRequest
from epicd.runs.journal import Journal
from epicd.store.database import Store, Transaction

_WAIT_SECONDS = 540  # less than epicctl waits for a reply


class _Test(RequestModel):
    agent: str | None = Field(None, max_length=200)


@dataclass(frozen=True)
class AdaptersApi:
    store: Store
    journal: Journal
    runs: RunsApi

    @operation("Try one harmless read through an adapter")
    async def test_server(self, req: ApiRequest, body: _Test) -> Json:
        server = server_named(req.id, req.config.servers)
        if (probe := server.definition.test) is None:
            raise InvalidError(f'the adapter "{server.adapter}" names no read to try; give it a test')
        tool = f"{server.name}.{probe.operation}"
        agent = req.agent(body.agent or await evaluating(_least_restricted_agent, req, tool, probe.arguments)).name

        def record(tx: Transaction) -> None:
            # The gate would hold the call until the pause ends, by when nobody is waiting for the result.
            if tx.pauses.covers(agent):
                raise ConflictError("effects are paused until `epicctl resume`")
            self.journal.record(tx, "server.tested", actor=req.caller.user, agent=agent, tool=tool)

        await self.store.transact(record)
        request = RunRequest(agent, RunLimits(), direct={"tool": tool, "arguments": probe.arguments, "probe": True})
        run = await self.runs.launch(req, request, _WAIT_SECONDS)
        call: Mapping[str, Any] = run["calls"][-1] if run["calls"] else {"state": run["state"]}
        ok, error = call["state"] == CallState.SUCCEEDED, call.get("reason") or f"it is {call['state']}"
        if call["state"] == CallState.HELD and call.get("approval"):
            error += f"; `epicctl approve {call['approval']}` sends it"
        found = {"server": server.name, "operation": probe.operation, "agent": agent, "run": run["id"]}
        return found | {"state": call["state"], "ok": ok, "error": None if ok else error}


def _least_restricted_agent(req: ApiRequest, tool: str, arguments: Json) -> str:
    """An admin may call as any agent, so this choice grants nothing. The gate still judges the call."""
    active, caller = req.active, CaseCaller(user=req.caller.user, groups=req.caller.groups, role="admin")

    def strictness(name: str) -> int:
        persona = active.config.agents[name].persona or ""
        call = CallScenario(agent=name, persona=persona, tool=tool, arguments=arguments, risk=Risk.LOW, caller=caller)
        return active.rulebook.decide(hypothetical_facts(call)).tier.strictness

    if not (names := [one.name for one in active.config.agents.values() if any_glob_matches(one.tools, tool)]):
        raise InvalidError(f"no agent may call {tool}; add it to an agent's tools, since the test is a call like any")
    return min(sorted(names), key=strictness)
