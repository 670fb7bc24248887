"""Decides a call's tier from tiers, then rules, then the screens. Any deny is final."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from epicd.config.documents.policy import ApprovalTerms, Policy, PolicyRule
from epicd.config.expressions import RULES, ExpressionError
from epicd.domain.approvals import Terms
from epicd.domain.calls import Risk, Tier
from epicd.domain.names import any_glob_matches
from epicd.domain.values import Json
from epicd.policy.facts import CallFacts
from epicd.policy.matching import is_decisive, matches
from epicd.policy.screening import IntentThresholds

DEFAULT_TTL_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Verdict:
    tier: Tier
    rule: str  # `POLICY/RULE`, `POLICY/tiers`, or the name of something built in
    reason: str
    terms: Terms | None = None  # for `approve`
    is_fault: bool = False  # it denies because a condition or a guard failed


@dataclass(frozen=True)
class _Rule:
    rule: PolicyRule
    verdict: Verdict
    decisive: bool = True  # a rule that is not decisive can only raise the tier


@dataclass(frozen=True)
class _ToolRules:
    """The tiers, rules and terms for one agent's calls to one tool."""

    tiers: tuple[Verdict, ...]  # strictest first
    rules: tuple[_Rule, ...]
    conditions: str  # all the rules' conditions as one CEL list, which evaluates several times faster
    terms: tuple[ApprovalTerms, ...]


_UNMATCHED = Verdict(Tier.APPROVE, "default", "no tier names this tool")
_DESTRUCTIVE = Verdict(Tier.APPROVE, "annotation", "its server says that it is destructive")
_AMBIGUOUS_KEYWORD = Verdict(
    Tier.APPROVE, "default", "it may do more than the keyword that matches it, so no tier frees it"
)


class Rulebook:
    def __init__(self, policies: Sequence[Policy], strictness: float, builtin_servers: Collection[str] = ()) -> None:
        self._policies = policies
        self._builtin_servers = builtin_servers
        self._thresholds = IntentThresholds.at(strictness)
        self._rules_for = lru_cache(maxsize=8192)(self._collect_rules)
        self.has_conditions = lru_cache(maxsize=8192)(self._has_conditions)
        self.reads_prior = any("prior" in (rule.when or "") for policy in policies for rule in policy.rules)

    def decide(self, facts: CallFacts, objections: Sequence[Verdict] = ()) -> Verdict:
        """A delegate's call is also judged as if each agent above it had made it. The strictest verdict wins."""
        verdict, asked = self._evaluate(facts)
        for agent, persona in facts.above:
            theirs, more = self._evaluate(replace(facts, agent=agent, persona=persona))
            theirs = replace(theirs, reason=f'{theirs.reason}, for "{agent}", which delegated the task')
            verdict, asked = _strictest([verdict, theirs]), [*asked, *more]
        verdict = _strictest([*objections, verdict])  # in a tie, an approver reads the guard's reason
        return replace(verdict, terms=_combine(asked)) if verdict.tier is Tier.APPROVE else verdict

    def _evaluate(self, facts: CallFacts) -> tuple[Verdict, list[ApprovalTerms]]:
        tool_rules = self._rules_for(facts.agent, facts.call.tool, facts.call.risk)
        verdict = tool_rules.tiers[0]
        if verdict.tier is Tier.DENY:
            return verdict, []
        if facts.call.destructive:
            verdict = _strictest([verdict, _DESTRUCTIVE])
        applying = self._applying(tool_rules, facts)
        if decisive := [one for one in applying if one.decisive]:
            verdict = max(decisive, key=_rank).verdict
        if applying:
            verdict = _strictest([verdict, max(applying, key=_rank).verdict])
        asked = [*tool_rules.terms, *(one.rule.approval for one in applying if one.rule.approval)]
        return _strictest([verdict, *self._screen_verdicts(facts)]), asked

    def explanation(self, facts: CallFacts) -> Json:
        """The verdict, and each entry and rule that names the tool, with whether it applies to this call."""
        tool_rules, verdict = self._rules_for(facts.agent, facts.call.tool, facts.call.risk), self.decide(facts)
        applying = {id(one.rule): one.verdict for one in self._applying(tool_rules, facts)}
        context = [*tool_rules.tiers, *([_DESTRUCTIVE] if facts.call.destructive else [])]
        considered = [vars(one) | {"applies": True} for one in (*context, *self._screen_verdicts(facts))]
        for one in tool_rules.rules:
            details = {"applies": id(one.rule) in applying, "when": one.rule.when, "priority": one.rule.priority}
            considered.append(vars(applying.get(id(one.rule), one.verdict)) | details)
        terms = verdict.terms and vars(verdict.terms)
        return vars(verdict) | {"terms": terms, "risk": facts.call.risk, "considered": considered}

    def _has_conditions(self, tool: str) -> bool:
        builtin = tool.partition(".")[0] in self._builtin_servers
        rules = (rule for policy in self._policies for rule in policy.rules if rule.when)
        return any(matches(entry, tool, rule.tier, builtin=builtin) for rule in rules for entry in rule.match)

    def _collect_rules(self, agent: str, tool: str, risk: Risk | None) -> _ToolRules:
        policies = [policy for policy in self._policies if any_glob_matches(policy.agents, agent)]
        builtin = tool.partition(".")[0] in self._builtin_servers
        listed = [
            (policy.name, entry, tier)
            for tier in reversed(Tier)
            for policy in policies
            for entry in getattr(policy.tiers, tier)
            if matches(entry, tool, tier, builtin=builtin)
        ]
        tiers = [
            Verdict(tier, f"{name}/tiers", f'policy "{name}" lists "{entry}" under {tier}')
            for name, entry, tier in listed
        ]
        if not any(is_decisive(entry, tool, tier, risk) for _, entry, tier in listed):
            tiers = [_AMBIGUOUS_KEYWORD if listed else _UNMATCHED]
        rules = [
            _Rule(
                rule,
                Verdict(rule.tier, f"{policy.name}/{rule.name}", f'rule "{rule.name}" of policy "{policy.name}"'),
                any(is_decisive(entry, tool, rule.tier, risk) for entry in entries),
            )
            for policy in policies
            for rule in policy.rules
            if (entries := [entry for entry in rule.match if matches(entry, tool, rule.tier, builtin=builtin)])
        ]
        conditions = "[" + ",".join(f"({one.rule.when or 'true'}\n)" for one in rules) + "]"
        return _ToolRules(
            tuple(tiers), tuple(rules), conditions, tuple(one.approval for one in policies if one.approval)
        )

    def _applying(self, tool_rules: _ToolRules, facts: CallFacts) -> list[_Rule]:
        if not tool_rules.rules:
            return []
        variables = facts.variables(with_prior="prior" in tool_rules.conditions)  # it grows with the run
        try:
            answers = RULES.evaluate(tool_rules.conditions, variables)
            if set(map(type, answers)) == {bool}:
                return [one for one, holds in zip(tool_rules.rules, answers, strict=True) if holds]
        except ExpressionError:
            pass  # Evaluate the rules one by one below, to name the faulty rule.
        applying = []
        for one in tool_rules.rules:
            try:
                if RULES.holds(one.rule.when or "true", variables):
                    applying.append(one)
            except ExpressionError as error:
                reason = f"{one.verdict.reason} could not be evaluated: {error}"
                applying.append(_Rule(one.rule, Verdict(Tier.DENY, one.verdict.rule, reason, is_fault=True)))
        return applying

    def _screen_verdicts(self, facts: CallFacts) -> Iterable[Verdict]:
        """Verdicts from the screens and the planner's doubt. They can only raise a tier."""
        if facts.intent > self._thresholds.high:
            yield Verdict(Tier.APPROVE, "intent", f"the request looks hostile (score {facts.intent})")
        if facts.call.risk is Risk.LOW:
            return
        if facts.call.doubt:
            yield Verdict(Tier.APPROVE, "doubt", facts.call.doubt)
        if facts.intent >= self._thresholds.medium:
            yield Verdict(Tier.ESCALATE, "intent", f"the request looks suspicious (score {facts.intent})")
        for earlier in facts.prior:
            if earlier.signals:
                signs = ", ".join(earlier.signals)
                yield Verdict(
                    Tier.APPROVE, "injection", f"the result of {earlier.tool} looks like instructions ({signs})"
                )


def _rank(one: _Rule) -> tuple[bool, int, int]:
    return one.verdict.tier is Tier.DENY, one.rule.priority, one.verdict.tier.strictness


def _strictest(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=lambda verdict: verdict.tier.strictness)


def _combine(asked: Sequence[ApprovalTerms]) -> Terms:
    return Terms(
        seconds=min((terms.ttl.total_seconds() for terms in asked if terms.ttl), default=DEFAULT_TTL_SECONDS),
        quorum=max((terms.quorum for terms in asked), default=1),
        groups=tuple(sorted({terms.group for terms in asked if terms.group})),
        requester_may_approve=all(terms.requester_may_approve for terms in asked),
        reason_required=any(terms.reason_required for terms in asked),
    )
