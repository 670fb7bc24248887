"""`kind: PlaybookTest`."""

from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, BeforeValidator, Field, JsonValue, WithJsonSchema, model_validator

from epicd.config.documents.fields import AnyCase, Duration, Many, Name, Section, Text, ToolGlob, ToolName, short_for
from epicd.config.documents.policy import DEFAULT_NOW, CaseCaller
from epicd.domain.calls import CallState, Tier
from epicd.domain.names import glob_matches
from epicd.domain.times import parse_duration
from epicd.domain.values import Json, same_json

MAX_ENTRIES = 10_000


def _elapsed(text: object) -> timedelta:
    return timedelta() if text in (0, "0s") else parse_duration(text)


Elapsed = Annotated[
    timedelta,
    BeforeValidator(_elapsed),
    WithJsonSchema({"type": ["string", "integer"]}),
]


class CallPattern(Section):
    tool: ToolGlob
    """The tool's full name, or a glob."""
    arguments: dict[str, Any] = Field(default={})
    """Values that the call's arguments must equal. The call may have other arguments too."""

    def matches(self, tool: str, arguments: Json) -> bool:
        equal = (name in arguments and same_json(arguments[name], value) for name, value in self.arguments.items())
        return glob_matches(self.tool, tool) and all(equal)


class MockReply(CallPattern):
    result: JsonValue = None
    """The call succeeds with this result."""
    sequence: tuple[Any, ...] = Field(default=(), min_length=1, max_length=MAX_ENTRIES)
    """A result for each call in turn. The last repeats."""
    note: Text = ""
    """What the server says beside the result, which a playbook reads as `notes.ID`."""
    error: Text | None = None
    """The call fails with this reason."""
    outage: Annotated[Literal["timeout", "down"], AnyCase] | None = None
    """With `timeout` the call is sent and never answered. With `down` it cannot be sent."""
    times: int | None = Field(default=None, ge=1)
    """How many attempts this entry answers. The default is all of them."""

    @model_validator(mode="after")
    def _has_one_reply(self) -> Self:
        if len(self.model_fields_set & {"result", "sequence", "error", "outage"}) != 1:
            raise ValueError("give one of result, sequence, error and outage")
        if self.note and (self.error is not None or self.outage):
            raise ValueError("note goes with result or sequence")
        return self


class MockApproval(CallPattern):
    tool: ToolGlob = "*"
    """The tool's full name, or a glob."""
    answer: Annotated[Literal["approve", "deny", "none"], AnyCase] = "approve"
    """With `none`, nobody answers, and the approval expires."""
    after: Elapsed = timedelta()
    """How long the answer takes."""
    reason: Text | None = None
    """The approver's reason."""
    times: int | None = Field(default=None, ge=1)
    """How many approvals this entry answers. The default is all of them."""


class PlannedCall(Section):
    tool: ToolName
    """The tool's full name."""
    arguments: dict[str, Any] = Field(default={})
    """The call's arguments."""


class MockAsk(Section):
    request: Text = "*"
    """A glob over the request of an `ask` step, with its `{{ }}` filled in."""
    calls: tuple[PlannedCall, ...] = Field(default=(), max_length=100)
    """The calls that the planner chooses. Each passes the gate."""
    error: Text | None = None
    """After those calls, the planner gives up for this reason."""


class TimeRange(Section):
    """`at: 1h` is short for `at: {min: 1h, max: 1h}`."""

    min: Elapsed = timedelta()
    """The earliest time."""
    max: Elapsed | None = None
    """The latest time."""


def _as_range(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    _elapsed(value)  # so that a mistake is reported once
    return {"min": value, "max": value}


class ExpectedCall(CallPattern):
    state: Annotated[CallState, AnyCase] | None = None
    """How the call ends. Without this or `tier: deny`, the call must have been sent."""
    tier: Annotated[Tier, AnyCase] | None = None
    """The tier that the call gets."""
    at: Annotated[TimeRange, BeforeValidator(_as_range, TimeRange | str | int)] | None = None
    """The whole seconds from the run's start until the call is sent or else ends, as `1h` or `{min: 1h, max: 2h}`."""


class EarlierRun(Section):
    ago: Duration
    """How long before the case's own run this one starts."""
    event: JsonValue = None
    """The run's `event`."""
    input: Text = ""
    """The run's `input`."""


class RunCaller(CaseCaller):
    user: str = "trigger:test"
    """The caller's name."""
    role: Annotated[Literal["admin", "operator", "agent_internal"], AnyCase] = "agent_internal"  # type: ignore[assignment]
    """The caller's role. The default is that of a trigger."""


def _for_all(value: Any) -> Any:
    return [{"answer": value}] if isinstance(value, str) else value


class PlaybookCase(Section):
    name: str
    """What the case tests."""
    event: JsonValue = None
    """The run's `event`."""
    input: Text = ""
    """The run's `input`."""
    now: AwareDatetime = DEFAULT_NOW
    """When the run starts, such as `2026-03-02T23:30:00+01:00`. The default is noon UTC on a Wednesday."""
    caller: RunCaller = RunCaller()
    """Who starts the run."""
    earlier: tuple[EarlierRun, ...] = Field(default=(), max_length=1000)
    """Runs of the same agent that come first, and leave their state and undos behind."""
    results: dict[ToolName, Any] = Field(default={})
    """The result of each tool. Any other tool succeeds with null."""
    mocks: tuple[MockReply, ...] = Field(default=(), max_length=MAX_ENTRIES)
    """Replies that come before `results`. A call gets the first entry that matches and is not used up."""
    approvals: Annotated[tuple[MockApproval, ...], BeforeValidator(_for_all, list[MockApproval] | str)] = Field(
        default=(), max_length=MAX_ENTRIES
    )
    """Answers to approvals, or `deny` or `none` for all of them. Any other approval is given at once."""
    asks: tuple[MockAsk, ...] = Field(default=(), max_length=MAX_ENTRIES)
    """What the planner does. An `ask` step that matches no entry makes no call."""
    expect: tuple[Annotated[ExpectedCall, short_for(ExpectedCall, "tool")], ...] = Field(
        default=(), max_length=MAX_ENTRIES
    )
    """Calls that must be among those made, in this order. The calls of sub-playbooks and undos count."""
    ordered: bool = True
    """If false, the calls of `expect` may come in any order."""
    never: tuple[Annotated[CallPattern, short_for(CallPattern, "tool")], ...] = Field(
        default=(), max_length=MAX_ENTRIES
    )
    """Calls that must not be sent."""
    state: Annotated[Literal["completed", "failed", "expired", "waiting"], AnyCase] | None = None
    """The run's last state. In a case that expects nothing else, the default is `completed`."""
    output: JsonValue = None
    """The run's whole `output`."""

    @model_validator(mode="after")
    def _has_room_on_the_clock(self) -> Self:
        if not 1970 <= self.now.year <= 3000:
            raise ValueError("now is between the years 1970 and 3000")
        return self


class PlaybookTest(Section):
    """Test cases for a playbook. `epicctl test` runs them, and the daemon only checks their form."""

    kind: Literal["PlaybookTest"]
    name: Name
    """Shown with each result."""
    agent: Name
    """The Agent whose playbook to run."""
    destructive: Many[ToolGlob] = ()
    """The tools that an MCP server marks as destructive, which no test can ask it."""
    cases: tuple[PlaybookCase, ...] = Field(min_length=1, max_length=1000)
    """Each case is one run, in an empty store."""
