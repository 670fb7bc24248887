"""The facts about a call that a policy can test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from epicd.config.documents.policy import CallScenario
from epicd.domain.callers import Caller, Role
from epicd.domain.calls import Call, CallState, Risk, Source, Trust
from epicd.domain.values import Json
from epicd.policy.risk import assess


@dataclass(frozen=True)
class CallFacts:
    call: Call  # with its risk assessed, and the trust of each source set
    agent: str
    persona: str
    caller: Caller
    intent: float
    now: datetime
    prior: Sequence[Call]
    above: tuple[tuple[str, str], ...] = ()  # the agent and persona of each delegating run

    def variables(self, *, with_prior: bool = True) -> Json:
        call = self.call
        return {
            "tool": call.tool,
            "server": call.tool.partition(".")[0],
            "args": call.arguments,
            "sources": {name: _source(source) for name, source in call.sources.items()},
            "confidence": call.confidence,
            "risk": str(call.risk),
            "intent": self.intent,
            "agent": self.agent,
            "persona": self.persona,
            "caller": {
                "user": self.caller.user,
                "uid": self.caller.uid,
                "groups": list(self.caller.groups),
                "role": str(self.caller.role),
                "tenant": self.caller.tenant,
            },
            "now": self.now,
            "prior": [_prior(earlier) for earlier in self.prior] if with_prior else [],
        }


def with_trust(source: Source, request: Trust, earlier: Sequence[Call]) -> Source:
    """Sets the source's trust from the channel that its value came through."""
    if source.kind == "result":
        trust = next((call.trust for call in earlier if call.id == source.call), Trust.UNSTRUCTURED)
    else:
        trust = {"request": request, "approver": Trust.STRUCTURED, "model": Trust.UNSTRUCTURED}.get(
            source.kind, Trust.INTERNAL
        )
    return replace(source, trust=max(trust, source.trust or trust, key=lambda one: one.distrust))


def hypothetical_facts(scenario: CallScenario, *, destructive: bool = False) -> CallFacts:
    """The facts for a policy test or an explanation, where no call is made."""
    sources = {name: with_trust(Source("request"), Trust.UNSTRUCTURED, ()) for name in scenario.arguments}
    for name, given in scenario.sources.items():
        source = Source(given.kind, trust=given.trust)
        sources[name] = source if given.trust else with_trust(source, Trust.UNSTRUCTURED, ())
    call = Call(
        id="",
        tool=scenario.tool,
        arguments=scenario.arguments,
        sources=sources,
        confidence=scenario.confidence,
        risk=scenario.risk or assess(scenario.tool.partition(".")[2], destructive=destructive),
        destructive=destructive,
        state=CallState.HELD,
    )
    prior = [
        Call(id="", sources={}, risk=assess(earlier.tool.partition(".")[2]), **dict(earlier))
        for earlier in scenario.prior
    ]
    caller = Caller(scenario.caller.user, -1, scenario.caller.groups, Role(scenario.caller.role))
    return CallFacts(call, scenario.agent, scenario.persona, caller, 0.0, scenario.now or datetime.now(UTC), prior)


def _source(source: Source) -> Json:
    tool = source.tool or ""
    return {"kind": source.kind, "trust": str(source.trust), "tool": tool, "server": tool.partition(".")[0]}


def _prior(call: Call) -> Json:
    return {
        "tool": call.tool,
        "server": call.tool.partition(".")[0],
        "args": call.arguments,
        "state": str(call.state),
        "tier": str(call.tier),
        "risk": str(call.risk or Risk.MEDIUM),
        "trust": str(call.trust),
        "signals": list(call.signals),
        "result": call.result or "",
        "note": call.note or "",
    }
