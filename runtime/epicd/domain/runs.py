"""A run is data: everything that its next step needs is in this value and in its calls."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal

from epicd.domain.callers import Caller
from epicd.domain.calls import Trust
from epicd.domain.values import Json

DriverName = Literal["direct", "playbook", "planner", "research"]
WaitsFor = Literal["person", "server", "time"]  # a run that waits for several is given the first
DEFAULT_WORKSPACE = "default"
MAX_CALLS, MAX_PLAYBOOK_CALLS = 1000, 50_000  # of a run and all the runs under it


class RunState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    EXPIRED = "expired"

    @property
    def active(self) -> bool:
        return self in (RunState.QUEUED, RunState.RUNNING)

    @property
    def ended(self) -> bool:
        return not self.active and self is not RunState.WAITING


RUN_ENDINGS = tuple(state for state in RunState if state.ended)


@dataclass(frozen=True)
class Envelope:
    """The most that a run may do. It is sealed when the run starts and checked at each call."""

    scopes: tuple[str, ...]
    endpoints: tuple[str, ...] | None  # None allows the configuration's whole allowlist
    expires_at: str
    max_calls: int | None = None
    max_cost: float | None = None  # in US dollars
    seal: str = ""


@dataclass(frozen=True)
class SteeringMessage:
    text: str
    after: int  # the number of calls made before this message


@dataclass(frozen=True, kw_only=True)
class Run:
    id: str
    number: int = 0  # order of arrival, assigned by the store
    agent: str
    definition: str  # the hash of the agent and persona that the run began with
    driver: DriverName = "planner"
    caller: Caller
    thread: str | None = None
    trigger: str | None = None
    job: str | None = None
    channel: str | None = None  # such as "mcp", when a model outside the daemon wrote the request
    parent: str | None = None  # in a child run, the id of the parent's call
    chain: tuple[str, ...] = ()  # opaque ids of the agents that delegated the task, here or in other daemons
    workspace: str = DEFAULT_WORKSPACE
    research: Json | None = None  # research settings, if the input is a question to research
    context_loaded: bool = False  # passages, memories, notes and skills have been loaded
    trace: str | None = None  # the caller's W3C `traceparent`
    input: str
    steering: tuple[SteeringMessage, ...] = ()
    direct: Json | None = None  # `{tool, arguments}`, for a direct call; an undo adds `undo` and `sources`
    dry_run: bool = False
    withheld: str | None = None  # encrypted, and erased at the end: secrets by stand-in
    envelope: Envelope
    intent: float = 0.0  # how hostile the request looks, from 0 to 1
    state: RunState = RunState.QUEUED
    claim: int = 0  # fencing token: increases each time a cluster node takes the run, so earlier holders cannot write
    wake_at: str | None = None  # when to resume the run, if it is still waiting
    waits_for: WaitsFor | None = None
    cancelled_by: str | None = None
    notes: tuple[str, ...] = ()  # messages for the caller, from the planner or the daemon
    answer: str | None = None
    generated_text: str | None = None  # the part of the answer that a generator wrote
    unsupported: tuple[str, ...] = ()  # identifiers in `generated_text` that appear in no result
    asking: bool = False  # the answer is a question for the caller
    output: Any = None  # of its playbook
    refusal: str | None = None  # why a call was denied, if its playbook stopped there
    error: str | None = None
    undone: tuple[str, ...] = ()  # at its end: each call that did not succeed, and the steps that it did not reach
    created_at: str
    ended_at: str | None = None
    pruned_at: str | None = None  # when retention dropped its results

    @property
    def trust(self) -> Trust:
        return Trust.UNSTRUCTURED if self.direct is None or self.channel else Trust.STRUCTURED

    @property
    def is_busy(self) -> bool:
        """It has not ended, and will go on without a person."""
        return self.state.active or self.waits_for in ("server", "time")

    @property
    def max_calls(self) -> int:
        return self.envelope.max_calls or (MAX_PLAYBOOK_CALLS if self.driver == "playbook" else MAX_CALLS)

    @property
    def undo(self) -> str | None:
        """The id of the undo that this run makes."""
        return self.direct.get("undo") if self.direct else None

    @property
    def request(self) -> str:
        return "\nThen: ".join([self.input, *(steer.text for steer in self.steering)])


@dataclass(frozen=True)
class RunFilter:
    """Each field that is set narrows a list of runs."""

    agent: str | None = None
    state: RunState | None = None
    since: str | None = None  # of its start
    until: str | None = None
    before: int | None = None  # a run's number
