"""A tool call, from its proposal to its outcome."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Flag, StrEnum, auto
from functools import cached_property
from itertools import zip_longest
from typing import Any, Literal

from epicd.domain.places import NOWHERE, Place
from epicd.domain.text import STAND_IN
from epicd.domain.values import Json, as_text, changed, parse_or_text

SourceKind = Literal["schema", "config", "request", "approver", "result", "model"]
_BY_FALLING_TRUST: tuple[SourceKind, ...] = ("schema", "config", "request", "approver", "result", "model")


class Tier(StrEnum):
    AUTO = "auto"
    ESCALATE = "escalate"
    APPROVE = "approve"
    DENY = "deny"

    @property
    def strictness(self) -> int:
        return _STRICTNESS[self]


_STRICTNESS = {tier: rank for rank, tier in enumerate(Tier)}


class Trust(StrEnum):
    """How far text is trusted, highest first. The channel that delivered the text decides, never its content."""

    INTERNAL = "internal_system"
    STRUCTURED = "structured_external"
    UNSTRUCTURED = "unstructured_external"

    @property
    def distrust(self) -> int:
        return _DISTRUST[self]


_DISTRUST = {trust: rank for rank, trust in enumerate(Trust)}


class Risk(StrEnum):
    LOW = "low"  # reads
    MEDIUM = "medium"  # may change something
    HIGH = "high"  # removes, stops or locks out


class CallState(StrEnum):
    HELD = "held"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    DENIED = "denied"
    EXPIRED = "expired"
    UNKNOWN = "unknown"
    SIMULATED = "simulated"  # a dry run judged it and did not send it


class ListItems(Flag):
    """The content blocks that count as the items of a list, in an MCP result that does not state its type."""

    NONE = 0
    OBJECTS = auto()
    WORDS = auto()  # several texts, or one with no spaces
    PROSE = auto()
    ANY = OBJECTS | WORDS | PROSE


RESULT_LOST = "its result could not be kept"  # begins the reason of such a call
OPEN_STATES = (CallState.HELD, CallState.RUNNING, CallState.UNKNOWN)
CALL_ENDINGS = tuple(state for state in CallState if state not in (CallState.HELD, CallState.RUNNING))


@dataclass(frozen=True)
class Source:
    """Where an argument's value came from."""

    kind: SourceKind
    call: str | None = None  # for `result`: the earlier call's id
    tool: str | None = None  # for `result`: that call's tool
    detail: str | None = None  # for display: the converted words, the location in the result, or the approver
    trust: Trust | None = None  # set by the gate, which never raises it

    def to_json(self) -> Json:
        return {key: value for key, value in vars(self).items() if value is not None}


def least_trusted(sources: Iterable[Source]) -> Source:
    """A value made of several parts gets the trust of its least trusted part."""
    parts = sorted(sources, key=lambda source: -source.trust.distrust if source.trust else 0)
    return replace(max(parts, key=lambda source: _BY_FALLING_TRUST.index(source.kind)), trust=parts[0].trust)


@dataclass(frozen=True)
class DraftCall:
    """A call as a model wrote it, before the runtime has checked it."""

    tool: str
    arguments: Json
    confidence: float = 0.0
    opaque: Json | None = None  # what a remote planner wants back with the call; see `FunctionCall`


@dataclass(frozen=True)
class Inverse:
    """The call that undoes another. With no `tool`, the gate fills in the inverse that the Server declares."""

    tool: str = ""
    arguments: Json = field(default_factory=dict)
    sources: Mapping[str, Source] = field(default_factory=dict)
    after: float | None = None  # seconds from the other call's success; None waits for `runs undo`
    until: str | None = None  # a time that cuts `after` short; the other call expires unless it is sent by then
    extend: bool = True  # identical inverses are made once, when the last is due
    command_line: str | None = None  # for a host command, as an approver sees it
    is_implicit: bool = False  # nobody asked for it, so it never holds or refuses the other call


@dataclass(frozen=True)
class CallLimits:
    """What a playbook step sets for its call."""

    retries: int | None = None
    timeout: float | None = None  # seconds, for each attempt and for the wait for a server
    deadline: str | None = None  # of the enclosing group; it also ends the wait for an approval


@dataclass(frozen=True)
class Proposal:
    """A call that a driver wants to make, before the gate has judged it."""

    tool: str
    arguments: Json
    sources: Mapping[str, Source]
    confidence: float = 1.0  # the planner's estimate that the call is what was asked for; 1 if no planner wrote it
    place: Place = NOWHERE
    doubt: str | None = None  # why a planned change is uncertain; the gate then holds it for approval
    following: tuple[DraftCall, ...] | None = None  # if a model wrote the call, the later calls of the same reply
    replaces: str | None = None
    opaque: Json | None = None
    undo: Inverse | None = None
    limits: CallLimits = CallLimits()


@dataclass(frozen=True)
class Preview:
    """What a call would change, as shown to an approver."""

    diff: str
    base: str  # identifies the state that the diff starts from; the tool refuses if that state has changed


@dataclass(frozen=True)
class MandatoryPreview(Preview):
    """A preview that a person must approve, whatever the tool's tier. The reason becomes the call's `doubt`."""

    reason: str


@dataclass(frozen=True, kw_only=True)
class Call:
    id: str
    run: str = ""
    position: int = 0
    place: Place = NOWHERE
    tool: str
    arguments: Json
    sources: Mapping[str, Source]
    confidence: float = 1.0
    doubt: str | None = None
    following: tuple[DraftCall, ...] | None = None
    opaque: Json | None = None
    tier: Tier = Tier.AUTO
    rule: str = ""  # the rule that set the tier
    risk: Risk | None = None  # None if the call was refused before it reached the policy
    destructive: bool = False  # as declared by the tool's server
    preview: Preview | None = None
    state: CallState
    reason: str | None = None  # why the call is held, or did not succeed
    result: str | None = None  # never truncated; JSON text if the tool gave structured content
    note: str | None = None  # whatever else the server said beside the result, such as that it is partial
    trust: Trust = Trust.UNSTRUCTURED  # of the result and the note
    signals: tuple[str, ...] = ()  # signs of prompt injection in the result
    attempts: int = 0
    is_fault: bool = False  # it was `denied` because something is broken, and not by a decision
    superseded: bool = False  # `runs retry` or a correction has set it aside, and a new call takes its place
    replaces: str | None = None  # the id of the superseded call that this one makes again
    unreachable_since: str | None = None  # when it began to wait for its server
    wake_at: str | None = None  # if it is held for something other than an approval, when to look at it again
    awaited_server: str | None = None
    awaited_call: str | None = None  # the call, of another run, whose outcome it waits for
    undo: Inverse | None = None
    limits: CallLimits = CallLimits()
    withheld: str | None = None  # encrypted, and erased when the run ends: secrets by stand-in, and markers' numbers
    created_at: str = ""
    decided_at: str = ""
    sent_at: str | None = None
    ended_at: str | None = None

    @property
    def server(self) -> str:
        return self.tool.partition(".")[0]

    @property
    def own_name(self) -> str:
        return self.tool.partition(".")[2]

    @property
    def correctors(self) -> set[str | None]:
        """The approvers who gave any of its values."""
        return {source.detail for source in self.sources.values() if source.kind == "approver"}

    @property
    def went_wrong(self) -> bool:
        """Whether the call failed, expired or was denied by a fault, rather than by a decision."""
        return self.state in (CallState.FAILED, CallState.EXPIRED) or self.is_fault

    @property
    def is_declared_read(self) -> bool:
        """A step's `retry` or `timeout` on a tool that is rated as a read declares it safe to repeat."""
        return self.risk is Risk.LOW and bool(self.limits.retries or self.limits.timeout)

    @property
    def lost_its_result(self) -> bool:
        return self.state is CallState.SUCCEEDED and self.result is None and (self.reason or "").startswith(RESULT_LOST)

    def with_output(self, change: Callable[[str], str]) -> "Call":
        """The call with its result and its note each changed, as by redaction. Unchanged, it keeps its `value`."""
        result, note = self.result and change(self.result), self.note and change(self.note)
        return self if (result, note) == (self.result, self.note) else changed(self, result=result, note=note)

    @cached_property
    def value(self) -> Any:
        """The result, parsed if it is JSON."""
        return None if self.result is None else parse_or_text(self.result)


def not_done(calls: Sequence[Call]) -> list[Call]:
    """The calls that did not succeed, except those that the planner then corrected."""
    pairs = zip_longest(calls, calls[1:])
    done = (CallState.SUCCEEDED, CallState.SIMULATED)
    return [call for call, then in pairs if call.state not in done and not _corrects(then, call)]


def _corrects(call: Call | None, failed: Call) -> bool:
    """A second try has the same tool and targets. It differs only in text that the model composed, such as a query."""
    if call is None or (call.state, call.tool, call.place) != (CallState.SUCCEEDED, failed.tool, failed.place):
        return False
    targets = {key: one for key, one in failed.arguments.items() if not (isinstance(one, str) and " " in one)}
    same = all(str(call.arguments.get(key, one)).lower() == str(one).lower() for key, one in targets.items())
    return same and failed.state is CallState.FAILED


@dataclass(frozen=True)
class Outcome:
    """The outcome of sending a call. `text` is the result if it `succeeded`, and otherwise the reason.

    The state is `running` if a child run or a remote agent has taken the call over.
    """

    state: CallState
    text: str
    transient: bool = False  # it `failed` for a temporary reason, such as a 429; `unknown` counts as transient too
    retry_after: float = 0  # seconds, if the server sent Retry-After
    unsent: bool = False  # it `failed` because its server could not be reached, so the call can wait for the server
    trust: Trust = Trust.INTERNAL  # of content that the text repeats from elsewhere; can only lower the server's trust
    note: str = ""  # whatever else the server said beside a result
    signals: tuple[str, ...] = ()  # signs of injection where that content came from


def output_characters(calls: Sequence[Call]) -> int:
    return sum(len(call.result or "") + len(call.note or "") for call in calls)


def secret_origins(arguments: Json, sources: Mapping[str, Source]) -> list[str]:
    """The ids of the calls and attachments that gave an argument its secret."""
    return [one.call for name, one in sources.items() if one.call and STAND_IN.search(as_text(arguments.get(name)))]
