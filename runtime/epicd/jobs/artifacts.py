"""Validates a job's artifacts against its contract, stores them by hash, and audits them."""

import json
from hashlib import sha256
from typing import Any

from epicd.domain import times
from epicd.domain.errors import ConflictError, InvalidError, TooLargeError
from epicd.domain.jobs import Artifact, Job, JobState, verified_content
from epicd.domain.names import did_you_mean, new_id
from epicd.domain.schemas import argument_fault
from epicd.domain.tools import CallContext
from epicd.domain.values import canonical, parse_or_text
from epicd.jobs.contract import Contract
from epicd.runs.journal import Journal
from epicd.store.database import Transaction

MAX_BYTES = 4 << 20
MAX_VERSIONS = 200  # in one job


def add(tx: Transaction, journal: Journal, job: Job, name: str, value: object, producer: str) -> Artifact:
    required = Contract.model_validate(job.contract).artifacts
    if name not in required:
        raise InvalidError(f'the contract has no artifact "{name}"{did_you_mean(name, required)}')
    if len(content := canonical(value)) > MAX_BYTES:
        raise TooLargeError(f'the artifact "{name}" is larger than {MAX_BYTES >> 20} MiB')
    if problem := argument_fault(required[name].schema_, value):
        raise InvalidError(f'the artifact "{name}" does not fit its schema: {problem}')
    if len(tx.artifacts.of(job.id)) >= MAX_VERSIONS:
        raise ConflictError(f"a job may have {MAX_VERSIONS} artifacts, earlier versions included")
    artifact = Artifact(
        id=new_id("artifact"),
        job=job.id,
        name=name,
        sha256=sha256(content.encode()).hexdigest(),
        size=len(content),
        producer=producer,
        created_at=times.now(),
    )
    tx.artifacts.save_content(artifact.sha256, content)
    journal.record(tx, "artifact.added", actor=producer, agent=job.agent, job=job.id, name=name, sha256=artifact.sha256)
    return tx.artifacts.add(artifact)


def add_saved_file(journal: Journal, tx: Transaction, context: CallContext, name: str, text: str | None) -> str | None:
    """Record a file saved by a job's run as the contract's artifact of that name, ignoring its extension."""
    job = tx.jobs.get(context.run.job) if context.run.job else None
    if job is None or job.run != context.run.id or job.state is not JobState.RUNNING:
        return None
    required = Contract.model_validate(job.contract).artifacts
    if (key := name.partition(".")[0]) not in required:
        return None
    if required[key].from_ not in (None, context.call.tool):
        raise ConflictError(f'the contract takes "{key}" from {required[key].from_}; save this under another name')
    if text is None:
        raise InvalidError(f'the contract\'s artifact "{key}" must be JSON or text')
    value, schema = parse_or_text(text), required[key].schema_
    as_text = argument_fault(schema, value) and not argument_fault(schema, text)
    add(tx, journal, job, key, text if as_text else value, f"agent:{job.agent}")
    return key


def newest(tx: Transaction, job: Job) -> dict[str, Artifact]:
    return {artifact.name: artifact for artifact in tx.artifacts.of(job.id)}


def missing(tx: Transaction, job: Job) -> list[str]:
    return sorted(job.contract["artifacts"].keys() - newest(tx, job).keys())


def value_of(tx: Transaction, artifact: Artifact) -> Any:
    return json.loads(verified_content(artifact, tx.artifacts.content(artifact.sha256)))
