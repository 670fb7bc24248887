"""Judges one call: envelope, capability, pin, arguments, endpoint, policy, then guards. Only guards do I/O."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from epicd.config.documents.plugins import Guard
from epicd.config.documents.server import Server
from epicd.config.expressions import evaluating
from epicd.domain import times
from epicd.domain.approvals import Terms
from epicd.domain.calls import Call, CallState, Tier
from epicd.domain.names import any_glob_matches, did_you_mean
from epicd.domain.schemas import call_fault
from epicd.domain.skills import forbidding_skill
from epicd.domain.text import find_marker
from epicd.domain.tools import Tool
from epicd.domain.values import canonical, changed, value_fault
from epicd.gate import fixed_arguments
from epicd.gate.catalog import Catalog
from epicd.gate.guards import Guards, guards_for
from epicd.policy.active_config import ActiveConfig, CurrentConfig
from epicd.policy.facts import CallFacts
from epicd.policy.known_secrets import restore
from epicd.policy.risk import assess_offered
from epicd.policy.rulebook import Verdict
from epicd.runs.context import RunContext
from epicd.runs.envelope import endpoint_fault, envelope_fault
from epicd.runs.seals import Seals

log = logging.getLogger(__name__)

MAX_ARGUMENT_BYTES = 1 << 20
CONFINEMENT = "confinement"  # the rule of a call that a built-in tool refused


@dataclass(frozen=True)
class Judgement:
    call: Call  # with its tier, rule and reason
    ending: CallState | None = None  # set if the call ends here
    terms: Terms | None = None  # set if the call needs approval
    tool: Tool | None = None  # None if its server has not yet listed its tools


class _RefusedError(Exception):
    def __init__(self, rule: str, reason: str, ending: CallState = CallState.DENIED) -> None:
        super().__init__(reason)
        self.rule = rule
        self.ending = ending


class CallChecker:
    def __init__(self, catalog: Catalog, seals: Seals) -> None:
        self._catalog = catalog
        self._seals = seals
        self._guards = Guards()

    async def judge(
        self, current: CurrentConfig, context: RunContext, call: Call, unreachable: str | None
    ) -> Judgement:
        """Never raises: an internal error denies the call."""
        agents = [one.run.agent for one in (context, *context.ancestors)]
        guards, objections = list[Guard](), list[Verdict]()
        while True:
            judge = partial(self._judge_or_deny, active := current(), context, call, unreachable, objections)
            judgement = await evaluating(judge) if active.rulebook.has_conditions(call.tool) else judge()
            if active is not current():
                continue
            # Loop, because a reload may have changed the policy or the guards while the guards were being asked.
            unasked = [one for one in guards_for(active.config, agents, call.tool) if one not in guards]
            if judgement.ending or unreachable or not unasked:
                return judgement
            guards += unasked
            objections += await self._guards.objections(unasked, facts_of(context, judgement.call, times.moment()))

    def _judge_or_deny(
        self,
        active: ActiveConfig,
        context: RunContext,
        call: Call,
        unreachable: str | None,
        objections: Sequence[Verdict],
    ) -> Judgement:
        call = changed(call, decided_at=times.now(), risk=None)
        try:
            return self._judge(active, context, call, unreachable, objections)
        except _RefusedError as refusal:
            refused = changed(call, tier=Tier.DENY, rule=refusal.rule, reason=str(refusal))
            # The caller of a direct call gets its mistake in the reply, as a refusal. In any other run, work was lost.
            is_direct = context.run.driver == "direct" and not context.run.undo
            is_missing = refusal.rule == "catalog"
            is_fault = is_missing or (refusal.rule in ("pin", "arguments") and not is_direct)
            ending = CallState.FAILED if is_missing and not is_direct else refusal.ending
            return Judgement(changed(refused, is_fault=is_fault), ending)
        except Exception as error:
            log.exception("the gate could not judge %s", call.id)
            reason = f"the gate could not judge this call ({type(error).__name__}); see the daemon's log"
            return Judgement(
                changed(call, tier=Tier.DENY, rule="error", reason=reason, is_fault=True), CallState.DENIED
            )

    def _judge(
        self,
        active: ActiveConfig,
        context: RunContext,
        call: Call,
        unreachable: str | None,
        objections: Sequence[Verdict],
    ) -> Judgement:
        run = context.run
        if problem := envelope_fault(self._seals, run):
            raise _RefusedError(
                "envelope", problem, CallState.EXPIRED if self._seals.is_intact(run) else CallState.DENIED
            )
        if not any_glob_matches(run.envelope.scopes, call.tool):
            granted = any_glob_matches(context.definition.agent.tools, call.tool)
            reason = "is outside the scopes of this run" if granted else f'is not among the tools of "{run.agent}"'
            raise _RefusedError("capability", f"{call.tool} {reason}")
        if skill := forbidding_skill(context.limiting_skills, call.tool):
            raise _RefusedError("capability", f'{call.tool} is not among the allowed-tools of the skill "{skill.name}"')
        is_new = run.driver == "direct" and not (context.calls or run.undo)
        offered = self._tool(active, call.tool, unreachable, is_new=is_new)
        name, _, own_name = call.tool.partition(".")
        tool = offered or Tool(name, own_name, "", {})  # a call that cannot be sent still gets a tier
        server = active.config.servers.get(name) or Server.model_construct(name=name)
        values = fixed_arguments.accepted_by(
            tool, fixed_arguments.for_tool(active.config, context.definition.agent, call.tool)
        )
        call = fixed_arguments.fill(call, values)
        if other := next((key for key, value in values.items() if call.arguments[key] != value), None):
            raise _RefusedError("arguments", f"the configuration fixes {other}, so it cannot be given another value")
        secrets = self._seals.secrets_of(run, call)
        arguments = restore(call.arguments, secrets)
        if problem := value_fault(arguments):
            raise _RefusedError("arguments", f"an argument {problem}")
        if len(spelled := canonical(arguments)) > MAX_ARGUMENT_BYTES:
            raise _RefusedError("arguments", f"the arguments are larger than {MAX_ARGUMENT_BYTES >> 20} MiB")
        if marker := find_marker(spelled):
            raise _RefusedError(
                "arguments",
                f"an argument holds {marker}, which stands for text taken out as a secret, personal or planted; "
                "give the real value, or leave that part as it is",
            )
        if problem := call_fault(tool.schema_json, arguments):
            raise _RefusedError("arguments", active.redactor.without_secrets(problem, secrets.values()))
        for url in server.endpoints:
            if problem := endpoint_fault(active.config, run, url):
                raise _RefusedError("endpoint", problem)

        risk = assess_offered(tool, server)
        call = changed(call, risk=risk, destructive=tool.destructive)
        if not active.rulebook.reads_prior:  # then earlier calls matter only for their signs of injection
            context = changed(context, calls=[*context.flagged_calls, *context.open_calls])
        facts = facts_of(context, changed(call, arguments=arguments), times.moment())
        verdict = active.rulebook.decide(facts, objections)
        reason = active.redactor.without_secrets(verdict.reason, secrets.values())
        call = changed(call, tier=verdict.tier, rule=verdict.rule, reason=reason, is_fault=verdict.is_fault)
        # An undo was allowed together with its call, so now only a denial stops it.
        terms = None if run.undo and not call.doubt else verdict.terms
        return Judgement(call, CallState.DENIED if verdict.tier is Tier.DENY else None, terms, offered)

    def _tool(self, active: ActiveConfig, name: str, unreachable: str | None, *, is_new: bool) -> Tool | None:
        """None if the call has to wait. A missing server may be one whose file is being replaced."""
        server, entry = name.partition(".")[0], self._catalog.find(name)
        if server not in active.config.servers and not is_new:
            return None
        if server not in active.config.servers:
            raise _RefusedError(
                "catalog", f'there is no server "{server}"{did_you_mean(server, active.config.servers)}'
            )
        if entry is None and unreachable:
            return None
        if entry is None:
            known = [one.tool.name for one in self._catalog.entries(server)[:1000]]
            raise _RefusedError("catalog", f"there is no tool {name}{did_you_mean(name, known)}")
        if entry.pinned:
            raise _RefusedError(
                "pin", f"its server has changed this tool; it is held until `epicctl tools accept {name}`"
            )
        return entry.tool


def _overtook(other: Call, call: Call) -> bool:
    """Whether a later call was sent while this one was held."""
    return other.id != call.id and other.sent_at is not None and other.sent_at < call.decided_at


def facts_of(context: RunContext, call: Call, now: datetime) -> CallFacts:
    run, persona = context.run, context.definition.agent.persona or ""
    own = [one for one in context.calls if one.position < call.position or _overtook(one, call)]
    prior = [*context.background, *context.skills_read, *own]
    if not context.has_relatives:
        return CallFacts(call, run.agent, persona, run.caller, run.intent, now, prior)
    # Parents and children share one history, so delegating cannot shed a rule or a sign of injection.
    family = [one for one in context.family_calls if one.created_at <= call.created_at or _overtook(one, call)]
    prior = sorted([*family, *prior], key=lambda one: one.created_at)
    ancestors = tuple((one.run.agent, one.definition.agent.persona or "") for one in context.ancestors)
    intent = max(one.run.intent for one in (*context.ancestors, context))
    return CallFacts(call, run.agent, persona, run.caller, intent, now, prior, ancestors)
