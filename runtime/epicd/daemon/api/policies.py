"""Routes that explain a policy decision and replay recorded calls under a proposed policy."""

from dataclasses import dataclass

from pydantic import Field

from epicd.config.documents.policy import CallScenario, Policy
from epicd.config.expressions import evaluating
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, RequestModel, Timestamp
from epicd.domain import times
from epicd.domain.calls import Tier
from epicd.domain.names import any_glob_matches
from epicd.domain.schemas import argument_fault, schema_fault
from epicd.domain.tools import Tool
from epicd.domain.values import Json
from epicd.gate import guards
from epicd.gate.catalog import Catalog
from epicd.policy.facts import hypothetical_facts
from epicd.policy.risk import assess_offered
from epicd.policy.rulebook import Rulebook
from epicd.reports import policy_replay
from epicd.store.database import Store


class _Replay(RequestModel):
    policies: list[Policy]
    strictness: float = Field(0.75, ge=0, le=1)
    since: Timestamp | None = None


@dataclass(frozen=True)
class PoliciesApi:
    store: Store
    catalog: Catalog

    @operation("What the policy would decide of a call, and why")
    async def explain(self, req: ApiRequest, body: CallScenario) -> Json:
        scenario, active = body, req.active
        agent, offer = req.agent(scenario.agent), self.catalog.find(scenario.tool)
        known: Json = {"persona": agent.persona or ""}
        known["caller"] = scenario.caller.model_copy(update={"user": req.caller.user, "groups": req.caller.groups})
        if req.caller.role in ("admin", "operator"):
            known["caller"] = known["caller"].model_copy(update={"role": req.caller.role})
        server, _, own_name = scenario.tool.partition(".")
        tool = offer.tool if offer else Tool(server, own_name, "", {})
        scenario = scenario.model_copy(update={key: known[key] for key in known.keys() - scenario.model_fields_set})
        risk = scenario.risk or assess_offered(tool, active.config.servers.get(server))
        facts = hypothetical_facts(scenario.model_copy(update={"risk": risk}), destructive=tool.destructive)
        explained = await evaluating(active.rulebook.explanation, facts)

        # The policy's own verdict is still shown for a call that an earlier check would refuse.
        if not any_glob_matches(agent.tools, scenario.tool):
            reason = f'{scenario.tool} is not among the tools of "{agent.name}"'
            return explained | {"tier": Tier.DENY, "rule": "capability", "reason": reason, "terms": None}
        if offer is None:
            return explained | {"caveat": "no server offers this tool now"}
        if offer.pinned:
            return explained | {"caveat": "this tool has changed, and is refused until that is accepted"}
        problem = schema_fault(offer.tool.schema) or argument_fault(offer.tool.schema, scenario.arguments)
        if problem:
            return explained | {"caveat": f"these arguments would be refused first: {problem}"}
        names = ", ".join(one.name for one in guards.guards_for(active.config, [agent.name], scenario.tool))
        unsure = names and explained["tier"] is not Tier.DENY
        return explained | {"caveat": f"a guard may still raise this: {names}" if unsure else None}

    @operation("Replay recorded calls under a proposed policy", heavy=True)
    async def replay(self, req: ApiRequest, body: _Replay) -> Json:
        rulebook = Rulebook(body.policies, body.strictness, req.config.builtin_servers)
        since = times.stamp(body.since) if body.since else ""
        return await policy_replay.replay(self.store, req, rulebook, since)
