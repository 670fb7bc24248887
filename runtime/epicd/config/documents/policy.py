"""`kind: Policy` and `kind: PolicyTest`."""

from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, Field, model_validator

from epicd.config.documents.fields import AnyCase, Duration, Glob, Many, Name, Section, Text, ToolName, checked_by
from epicd.config.expressions import RULES
from epicd.domain.calls import CallState, Risk, SourceKind, Tier, Trust

# Fixed: with the current time, a time-of-day rule could stop the daemon from starting at night.
DEFAULT_NOW = datetime(2026, 1, 7, 12, tzinfo=UTC)


class ApprovalTerms(Section):
    ttl: Duration | None = None
    """How long a pending approval lasts. The default is 24h if no policy or rule sets it."""
    quorum: int = Field(default=1, ge=1, le=100)
    """How many different people must approve."""
    group: Text | None = None
    """A group that each approver must be in."""
    requester_may_approve: bool = True
    """Whether the person who started the run may approve."""
    reason_required: bool = False
    """Whether an approver must give a reason."""


class Tiers(Section):
    auto: Many[Glob] = ()
    """Tools that run at once. A keyword matches a tool whose name starts with it and names no other action."""
    escalate: Many[Glob] = ()
    """Tools that run and are then queued for review. A keyword matches a tool that has no other action."""
    approve: Many[Glob] = ()
    """Tools that wait for a person's approval. A tool that matches nothing also waits."""
    deny: Many[Glob] = ()
    """Tools that are refused, whatever else matches."""


class PolicyRule(Section):
    name: str = Field(min_length=1, max_length=200)
    """Shown to approvers and kept in the audit log."""
    match: Many[Glob] = Field(default=("*",), min_length=1)
    """Keywords or globs, as in `tiers`."""
    when: Annotated[Text, checked_by(partial(RULES.check, returns="bool"))] | None = None
    """A CEL condition. If it cannot be evaluated, the call is denied."""
    tier: Annotated[Tier, AnyCase]
    """The tier that the rule assigns."""
    priority: int = 0
    """If several rules apply, the highest priority wins. On a tie, the strictest tier wins."""
    approval: ApprovalTerms | None = None
    """Approval terms for the calls that this rule holds, in addition to the policies' terms."""

    @model_validator(mode="after")
    def _terms_have_a_use(self) -> Self:
        if self.approval and self.tier is not Tier.APPROVE:
            raise ValueError("approval goes with tier: approve")
        return self


class Policy(Section):
    """Decides which calls run, are reviewed, wait for a person or are refused."""

    kind: Literal["Policy"]
    name: Name
    """Shown with each decision."""
    agents: Many[Glob] = Field(default=("*",), min_length=1)
    """The agents that the policy applies to, as names or globs."""
    tiers: Tiers = Tiers()
    """Keywords, globs and `builtin:TOOL` for each tier. The strictest match wins."""
    rules: tuple[PolicyRule, ...] = ()
    """Rules override tiers."""
    approval: ApprovalTerms | None = None
    """Terms for every approval of these agents. If several apply, the strictest value of each is used."""


class CaseSource(Section):
    kind: Annotated[SourceKind, AnyCase]
    """Where the value came from."""
    trust: Annotated[Trust, AnyCase] | None = None
    """The default is `internal_system` for `schema` and `config`, and `unstructured_external` otherwise."""


class CaseCaller(Section):
    user: str = "nobody"
    """The caller's name."""
    groups: Many[Text] = ()
    """The caller's groups."""
    role: Annotated[Literal["admin", "operator"], AnyCase] = "operator"
    """The caller's role."""


class CasePrior(Section):
    tool: ToolName
    """The earlier call's tool."""
    arguments: dict[str, Any] = Field(default={})
    """The earlier call's arguments."""
    state: Annotated[CallState, AnyCase] = CallState.SUCCEEDED
    """How the earlier call ended."""
    trust: Annotated[Trust, AnyCase] = Trust.UNSTRUCTURED
    """The trust level of the earlier call's result."""
    signals: Many[str] = ()
    """Signs of prompt injection found in the earlier call's result."""


class CallScenario(Section):
    agent: str = "any"
    """The agent that makes the call."""
    persona: str = ""
    """The agent's persona."""
    tool: ToolName
    """The tool's full name."""
    arguments: dict[str, Any] = Field(default={})
    """The call's arguments."""
    sources: dict[str, CaseSource] = Field(default={})
    """The source of each argument. An argument that is not listed came from the request."""
    confidence: float = Field(default=1.0, ge=0, le=1)
    """The planner's confidence."""
    risk: Annotated[Risk, AnyCase] | None = None
    """The call's risk. By default it is assessed from the tool's name."""
    caller: CaseCaller = CaseCaller()
    """Who started the run."""
    now: AwareDatetime | None = None
    """The time of the call with its offset, such as `2026-03-02T23:30:00+01:00`. The default is now."""
    prior: tuple[CasePrior, ...] = ()
    """The run's earlier calls."""


class PolicyCase(CallScenario):
    name: str
    """What the case tests."""
    now: AwareDatetime = DEFAULT_NOW
    """The time of the call, such as `2026-03-02T23:30:00+01:00`. The default is noon UTC on a Wednesday."""
    expect: Annotated[Tier, AnyCase]
    """The tier that the call must get."""
    rule: str | None = None
    """If set, the name of the rule that must decide the call."""


class PolicyTest(Section):
    """Test cases for the policies. If a case fails, the configuration is refused."""

    kind: Literal["PolicyTest"]
    name: Name
    """Shown with each result."""
    cases: tuple[PolicyCase, ...] = Field(min_length=1)
    """Calls, each with the tier that it must get."""
