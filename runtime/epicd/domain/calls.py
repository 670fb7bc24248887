"""A call, from the proposal to its outcome."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any, Literal

from epicd.domain.places import NOWHERE, Place
from epicd.domain.values import Json, parse_or_text

SourceKind = Literal["schema", "config", "request", "result", "model"]
_BY_FALLING_TRUST: tuple[SourceKind, ...] = ("schema", "config", "request", "result", "model")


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
    """How far text is trusted, most first. The channel that it came by decides, never the text itself."""

    INTERNAL = "internal_system"
    STRUCTURED = "structured_external"
    UNSTRUCTURED = "unstructured_external"

    @property
    def distrust(self) -> int:
        return list(Trust).index(self)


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


CALL_ENDINGS = tuple(state for state in CallState if state not in (CallState.HELD, CallState.RUNNING))


@dataclass(frozen=True)
class Source:
    """Where an argument's value came from."""

    kind: SourceKind
    call: str | None = None  # for `result`: the earlier call's id
    tool: str | None = None  # for `result`: that call's tool
    detail: str | None = None  # for people: the words that were converted, or the place in the result
    trust: Trust | None = None  # set by the gate

    def to_json(self) -> Json:
        return {key: value for key, value in vars(self).items() if value is not None}


def least_trusted(sources: Iterable[Source]) -> Source:
    """A value made of several parts is trusted no more than its worst part."""
    return max(sources, key=lambda source: _BY_FALLING_TRUST.index(source.kind))


@dataclass(frozen=True)
class DraftCall:
    """A call as a model wrote it, before the runtime has checked it."""

    tool: str
    arguments: Json
    confidence: float = 0.0


@dataclass(frozen=True)
class Proposal:
    """A call that something wants to make. The gate has not seen it yet."""

    tool: str
    arguments: Json
    sources: Mapping[str, Source]
    confidence: float = 1.0  # the planner's estimate that the call is what was asked for; 1 when spelled out
    place: Place = NOWHERE
    doubt: str | None = None  # why a change that was planned from words is a guess; the gate then holds it
    following: tuple[DraftCall, ...] | None = None  # for a call that a model wrote: the rest of the same reply


@dataclass(frozen=True)
class Preview:
    """What a call would change, as an approver is shown it."""

    diff: str
    base: str  # names the state that the diff starts from; the tool refuses if it then finds another


@dataclass(frozen=True)
class MandatoryPreview(Preview):
    """A preview that a person has to see, whatever the tool's tier. The reason becomes the call's `doubt`."""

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
    tier: Tier = Tier.AUTO
    rule: str = ""  # what set the tier
    risk: Risk | None = None  # none when it was refused before it reached the policy
    destructive: bool = False  # what its server said of the tool
    preview: Preview | None = None
    state: CallState
    reason: str | None = None  # why it is held, or did not succeed
    result: str | None = None  # whole; JSON text when the tool gave structured content
    trust: Trust = Trust.UNSTRUCTURED  # of the result
    signals: tuple[str, ...] = ()  # signs of planted instructions in the result
    attempts: int = 0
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

    @cached_property
    def value(self) -> Any:
        """The result, parsed if it is JSON."""
        return None if self.result is None else parse_or_text(self.result)


@dataclass(frozen=True)
class Outcome:
    """What came of sending a call: the result if it `succeeded`, and otherwise why it `failed` or is `unknown`.

    It is `running` when a child run has taken it over, and then ends with that run.
    """

    state: CallState
    text: str
    transient: bool = False  # it `failed` for a reason that may pass, such as a 429. So may any `unknown` one.
    retry_after: float = 0  # seconds, if the server said
    trust: Trust = Trust.INTERNAL  # of what the text repeats from elsewhere. It can only lower the server's.
