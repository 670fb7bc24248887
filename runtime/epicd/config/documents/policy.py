"""`kind: Policy` and `kind: PolicyTest`."""

from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, Field, model_validator

from epicd.config.documents.fields import AnyCase, Duration, Many, Name, NameGlob, Section, Text, ToolName, checked_by
from epicd.config.expressions import RULES
from epicd.domain.calls import CallState, Risk, SourceKind, Tier, Trust


class ApprovalTerms(Section):
    ttl: Duration | None = None
    """How long an approval waits. 24h if no policy or rule says."""
    quorum: int = Field(default=1, ge=1, le=100)
    """How many different people must approve."""
    group: Text | None = None
    """A group that each approver must be in."""
    requester_may_approve: bool = True
    """Whether the person who started the run counts."""
    reason_required: bool = False
    """Whether an approver must give a reason."""


class Tiers(Section):
    auto: Many[NameGlob] = ()
    """These run. A keyword frees only a tool whose name begins with it, and has no other action."""
    escalate: Many[NameGlob] = ()
    """These run, and are queued for review. A keyword frees only a tool whose one action it is."""
    approve: Many[NameGlob] = ()
    """These wait for a person, as does anything that nothing matches."""
    deny: Many[NameGlob] = ()
    """These are refused, whatever else matches."""


class PolicyRule(Section):
    name: str = Field(min_length=1, max_length=200)
    """Shown to approvers and kept in the audit log."""
    match: Many[NameGlob] = Field(default=("*",), min_length=1)
    """Keywords or globs, as in `tiers`."""
    when: Annotated[Text, checked_by(partial(RULES.check, returns="bool"))] | None = None
    """CEL. If it cannot be evaluated, the call is denied."""
    tier: Annotated[Tier, AnyCase]
    """The tier that it gives."""
    priority: int = 0
    """Among the rules that apply, the highest wins, then the strictest."""
    approval: ApprovalTerms | None = None
    """Terms for the calls that this rule holds, on top of the policies' own."""

    @model_validator(mode="after")
    def _terms_have_a_use(self) -> Self:
        if self.approval and self.tier is not Tier.APPROVE:
            raise ValueError("approval goes with tier: approve")
        return self


class Policy(Section):
    """Which calls run, are reviewed, wait for a person or are refused."""

    kind: Literal["Policy"]
    name: Name
    """Shown with each decision."""
    agents: Many[NameGlob] = Field(default=("*",), min_length=1)
    """Names or globs of the agents that it applies to."""
    tiers: Tiers = Tiers()
    """Keywords, globs and `builtin:TOOL` for each tier. The strictest match wins."""
    rules: tuple[PolicyRule, ...] = ()
    """Rules override tiers."""
    approval: ApprovalTerms | None = None
    """Terms for every approval of these agents. Where several apply, the strictest of each holds."""


class CaseSource(Section):
    kind: Annotated[SourceKind, AnyCase]
    """Where the value came from."""
    trust: Annotated[Trust, AnyCase] | None = None
    """If left out: `internal_system` for `schema` and `config`, else `unstructured_external`."""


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
    """Its arguments."""
    state: Annotated[CallState, AnyCase] = CallState.SUCCEEDED
    """How it ended."""
    trust: Annotated[Trust, AnyCase] = Trust.UNSTRUCTURED
    """How far its result is trusted."""
    signals: Many[str] = ()
    """Signs of planted instructions in its result."""


class CallScenario(Section):
    agent: str = "any"
    """The agent that makes the call."""
    persona: str = ""
    """Its persona."""
    tool: ToolName
    """The tool's full name."""
    arguments: dict[str, Any] = Field(default={})
    """The call's arguments."""
    sources: dict[str, CaseSource] = Field(default={})
    """By argument. One that is left out came from the request."""
    confidence: float = Field(default=1.0, ge=0, le=1)
    """The planner's confidence."""
    risk: Annotated[Risk, AnyCase] | None = None
    """Assessed from the tool's name if left out."""
    caller: CaseCaller = CaseCaller()
    """Who started the run."""
    now: AwareDatetime | None = None
    """A time with its offset, such as `2026-03-02T23:30:00+01:00`. The present if left out."""
    prior: tuple[CasePrior, ...] = ()
    """The run's earlier calls."""


class PolicyCase(CallScenario):
    name: str
    """What the case shows."""
    # With the present as the default, a rule on the hour could keep the daemon from starting at night.
    now: AwareDatetime = datetime(2026, 1, 7, 12, tzinfo=UTC)
    """A time with its offset, such as `2026-03-02T23:30:00+01:00`. Noon UTC on Wednesday 2026-01-07 if left out."""
    expect: Annotated[Tier, AnyCase]
    """The tier that the call must get."""
    rule: str | None = None
    """If set, the rule that must decide it."""


class PolicyTest(Section):
    """Cases that the policies beside them must pass, or the configuration is refused."""

    kind: Literal["PolicyTest"]
    name: Name
    """Shown with each result."""
    cases: tuple[PolicyCase, ...] = Field(min_length=1)
    """Calls, each with the tier that it must get."""
