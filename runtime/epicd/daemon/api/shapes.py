"""Replies, as the OpenAPI description has them. A reply may carry more fields."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from epicd.domain.approvals import ApprovalState, ReviewState
from epicd.domain.callers import Role
from epicd.domain.calls import CallState, Risk, SourceKind, Tier, Trust
from epicd.domain.jobs import JobState
from epicd.domain.runs import RunState
from epicd.domain.values import Json


class Fault(TypedDict):
    code: str
    message: str


class Error(TypedDict):
    error: Fault


class Source(TypedDict):
    """Where an argument's value came from."""

    kind: SourceKind
    call: NotRequired[str]
    tool: NotRequired[str]
    detail: NotRequired[str]
    trust: NotRequired[Trust]


class _AboutACall(TypedDict):
    id: str
    tool: str
    arguments: Json
    sources: dict[str, Source]
    diff: NotRequired[str]
    confidence: float
    doubt: str | None
    risk: Risk | None
    tier: Tier
    rule: str
    reason: str | None


class Call(_AboutACall):
    state: CallState
    result: NotRequired[str | None]
    signals: NotRequired[list[str]]
    approval: NotRequired[str | None]
    child: NotRequired[str]


class Brief(TypedDict):
    id: str
    kind: str
    name: str
    trust: Trust


class Run(TypedDict):
    id: str
    agent: str
    caller: str
    tenant: str | None
    thread: str | None
    trigger: str | None
    job: str | None
    parent: str | None
    workspace: str
    trace_id: str
    state: RunState
    input: str
    answer: str | None
    error: str | None
    unsupported: list[str]
    calls: list[Call]
    briefs: list[Brief]
    scopes: list[str]
    created_at: str
    expires_at: str
    ended_at: str | None
    pruned_at: str | None


class ResearchRun(Run):
    research: Json | None


class _Queued(_AboutACall):
    run: str
    call: str
    outcome: CallState
    agent: str
    requester: str
    input: str
    created_at: str


class Vote(TypedDict):
    by: str
    approves: bool
    reason: str | None
    at: str


class Terms(TypedDict):
    quorum: int
    groups: list[str]
    requester_may_approve: bool
    reason_required: bool


class Approval(_Queued):
    state: ApprovalState
    terms: Terms
    votes: list[Vote]
    expires_at: str


class Review(_Queued):
    state: ReviewState
    reviewer: str | None
    finding: str | None


class Match(TypedDict):
    tool: str
    score: float


class PlannedCall(TypedDict):
    tool: str
    arguments: Json


class Plan(TypedDict):
    """`tool` is null if none fits, and `message` then says why."""

    tool: str | None
    arguments: Json
    sources: dict[str, Source]
    calls: list[PlannedCall]
    confidence: NotRequired[float]
    doubt: NotRequired[str | None]
    reason: NotRequired[str]
    message: NotRequired[str | None]
    shortlist: list[Match]


class Passage(TypedDict):
    source: str
    text: str
    score: float
    base: str
    section: str
    relevant: bool
    signals: dict[str, float]


class Verification(TypedDict):
    ok: bool
    records: int
    first_bad: int | None
    error: str | None
    key: str | None


class Configuration(TypedDict):
    generation: int
    error: str | None
    path: str
    hash: str
    warnings: list[str]


class Server(TypedDict):
    name: str
    transport: str
    adapter: str | None
    state: str
    tools: int
    held: int
    error: str | None
    node: str | None


class You(TypedDict):
    user: str
    role: Role
    tenant: str | None


class Node(TypedDict):
    name: str
    state: Literal["up", "detached", "silent", "gone"]
    config: str | None
    runs: int


class Cluster(TypedDict):
    """`temporal` is why Temporal cannot be used, if it cannot."""

    node: str
    nodes: list[Node]
    temporal: str | None
    warnings: list[str]


class Status(TypedDict):
    """A tenant is given only `ready`, `version` and `you`."""

    ready: bool
    version: NotRequired[str]
    you: NotRequired[You]
    pid: NotRequired[int]
    config: NotRequired[Configuration]
    model: NotRequired[Json]
    servers: NotRequired[list[Server]]
    pending: NotRequired[dict[str, int]]
    pauses: NotRequired[list[Json]]
    cluster: NotRequired[Cluster]


class Thread(TypedDict):
    id: str
    agent: str
    owner: str
    turns: int
    opening: str
    created_at: str
    history: NotRequired[list[Json]]


class Job(TypedDict):
    id: str
    agent: str
    caller: str
    state: JobState
    reason: str | None
    contract: Json
    run: str | None
    run_state: RunState | None
    evaluator_run: str | None
    at_work: bool
    used: Json | None
    artifacts: list[Json]
    missing: list[str]
    evaluation: Json | None
    deadline: str
    created_at: str
    started_at: str | None
    ended_at: str | None


class JobArtifact(TypedDict):
    name: str
    sha256: str
    value: Any


class Artifact(TypedDict):
    id: str
    run: str
    name: str
    media_type: str
    size: int
    sha256: str
    producer: str
    created_at: str


class Memory(TypedDict):
    id: str
    agent: str
    workspace: str
    kind: Literal["saved", "run"]
    text: str
    importance: float
    trust: Trust
    source: Json
    uses: int
    promoted: bool
    saved_at: str
    fades_at: str | None
    score: NotRequired[float]


class Workspace(TypedDict):
    name: str
    path: str | None
    configured: bool
    agents: list[str]
    files: int
    bytes: int
