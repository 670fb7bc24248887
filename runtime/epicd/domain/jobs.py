"""A job: work under a contract, its artifacts, and their evaluation."""

from base64 import b64decode
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from hashlib import sha256

from epicd.domain.callers import Caller
from epicd.domain.errors import ConflictError
from epicd.domain.values import Json


class JobState(StrEnum):
    SUBMITTED = "submitted"
    RUNNING = "running"
    EVALUATING = "evaluating"
    COMPLETED = "completed"
    FAILED = "failed"
    STOPPED = "stopped"
    EXPIRED = "expired"

    @property
    def ended(self) -> bool:
        return self not in (JobState.SUBMITTED, JobState.RUNNING, JobState.EVALUATING)


@dataclass(frozen=True)
class Evaluation:
    by: str  # a user, or `agent:NAME`
    passed: bool
    reason: str | None
    artifacts: dict[str, str]  # the hash of each evaluated artifact
    at: str


@dataclass(frozen=True, kw_only=True)
class Job:
    id: str
    number: int = 0
    agent: str
    contract: Json
    caller: Caller  # the submitter, until someone runs the job
    state: JobState = JobState.SUBMITTED
    run: str | None = None
    evaluator_run: str | None = None
    evaluation: Evaluation | None = None
    reason: str | None = None  # why the job did not complete, or what it waits for
    deadline: str
    expires_at: str | None  # the deadline or, while the job runs, its time limit if that is sooner
    created_at: str
    started_at: str | None = None
    ended_at: str | None = None

    @property
    def awaits_evaluator(self) -> bool:
        """Its evaluator is running, or that run's verdict is not yet recorded."""
        return self.state is JobState.EVALUATING and self.evaluator_run is not None and self.reason is None


@dataclass(frozen=True, kw_only=True)
class Artifact:
    """Immutable. A newer artifact of the same name supersedes it, and both are kept."""

    id: str
    number: int = 0
    job: str | None = None
    run: str | None = None  # the run whose tool made it
    name: str
    media_type: str | None = None  # set for a file, which is stored in base64; None for a JSON value
    sha256: str  # of the file or the canonical JSON; also the key of the stored content
    size: int
    producer: str  # a user, or `agent:NAME`
    created_at: str


def verified_content(artifact: Artifact, content: str) -> bytes:
    """Tries both encodings: files are stored in base64 and job values as text, but equal bytes share one row."""
    if sha256(data := content.encode()).hexdigest() == artifact.sha256:
        return data
    with suppress(ValueError):
        if sha256(data := b64decode(content)).hexdigest() == artifact.sha256:
            return data
    raise ConflictError(f'the artifact "{artifact.name}" no longer matches its hash: the store has been edited')
