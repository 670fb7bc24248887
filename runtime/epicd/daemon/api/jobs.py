"""Jobs, their artifacts and their evaluation."""

import time
from contextlib import suppress
from typing import Any

from pydantic import Field, StrictBool
from starlette.responses import Response

from epicd.daemon.api import shapes, views
from epicd.daemon.api.exchange import Exchange, Fields
from epicd.daemon.api.operations import operation
from epicd.daemon.api.queues import Reason
from epicd.daemon.api.runs import Wait, once_settled
from epicd.domain.errors import NotFoundError
from epicd.domain.jobs import Job, JobState
from epicd.domain.values import Json
from epicd.jobs import artifacts
from epicd.jobs.contract import Contract
from epicd.store.database import Transaction


class _Listing(Fields):
    agent: str | None = None
    state: JobState | None = None
    limit: int | None = Field(None, ge=1)


class _Supply(Fields):
    name: str = Field(max_length=200)
    value: Any


class _Verdict(Reason):
    passed: StrictBool


@operation("Submit a job's contract", shapes.Job)
async def submit(x: Exchange, body: Contract) -> Json:
    job = await x.parts.desk.submit(x.caller, body)
    return await x.parts.store.transact(lambda tx: _view(x, tx, job))


@operation("List jobs, newest first", list[shapes.Job])
async def index(x: Exchange, query: _Listing) -> Response:

    def page(tx: Transaction, past: int | None, size: int) -> list[Job]:
        return tx.jobs.page(past=past, limit=size, newest_first=True, agent=query.agent, state=query.state)

    def view(tx: Transaction, job: Job) -> Json | None:
        return _view(x, tx, job) if x.parts.desk.may_see(x.caller, job) else None

    return await views.listing(x, page, view, query.limit)


@operation("Get a job, or wait for it", shapes.Job)
async def show(x: Exchange, query: Wait) -> Json:
    return await _once_at_rest(x, query.wait)


@operation("Run a submitted job", shapes.Job)
async def run(x: Exchange, body: Wait) -> Json:
    await x.parts.desk.run(x.caller, x.id, x.trace)
    return await _once_at_rest(x, body.wait)


@operation("Stop a job", shapes.Job)
async def stop(x: Exchange, body: Reason) -> Json:
    await x.parts.store.transact(lambda tx: x.parts.desk.stop(tx, x.caller, x.id, body.reason))
    return await _once_at_rest(x, 0)


@operation("Supply one of a job's artifacts", shapes.Job)
async def supply(x: Exchange, body: _Supply) -> Json:
    value = x.without_secrets(body.value)
    await x.parts.store.transact(lambda tx: x.parts.desk.supply(tx, x.caller, x.id, body.name, value))
    return await _once_at_rest(x, 0)


@operation("Pass or fail a job", shapes.Job)
async def evaluate(x: Exchange, body: _Verdict) -> Json:
    await x.parts.store.transact(lambda tx: x.parts.desk.evaluate(tx, x.caller, x.id, body.passed, body.reason))
    return await _once_at_rest(x, 0)


@operation("Get a job's artifact, by name or hash", shapes.JobArtifact)
async def artifact(x: Exchange) -> Json:
    """The newest of that name, or any version by its hash."""
    key = x.request.path_params["key"]

    def read(tx: Transaction) -> Json:
        for one in reversed(tx.artifacts.of(x.parts.desk.job_for(tx, x.caller, x.id).id)):
            if key in (one.name, one.sha256):
                return {"name": one.name, "sha256": one.sha256, "value": x.shown(artifacts.value_of(tx, one))}
        raise NotFoundError(f'{x.id} has no artifact "{key}"')

    return await x.parts.store.read(read)


async def _once_at_rest(x: Exchange, seconds: float) -> Json:
    """Waits for its run, and then for its evaluator's."""

    def read(tx: Transaction) -> Json:
        return _view(x, tx, x.parts.desk.job_for(tx, x.caller, x.id))

    deadline = time.monotonic() + seconds
    for which in ("run", "evaluator_run") if seconds else ():
        if run_id := (await x.parts.store.read(read))[which]:
            with suppress(NotFoundError):  # retention has dropped it
                await once_settled(x, run_id, deadline - time.monotonic())
    return await x.parts.store.read(read)


def _view(x: Exchange, tx: Transaction, job: Job) -> Json:
    run, verdict = tx.runs.get(job.run) if job.run else None, job.evaluation
    evaluator = tx.runs.get(job.evaluator_run) if job.evaluator_run else None
    used = run and {"steps": tx.calls.count_of(run.id), "cost": tx.usages.spent("dollars", run=run.id)}
    return {
        "id": job.id,
        "agent": job.agent,
        "caller": job.caller.user,
        "state": job.state,
        "reason": x.shown(job.reason),
        "contract": x.shown(job.contract),
        "run": job.run,
        "run_state": run and run.state,
        "evaluator_run": job.evaluator_run,
        "at_work": any(one.state.active for one in (run, evaluator) if one),
        "used": used,
        "artifacts": [
            {key: getattr(one, key) for key in ("name", "sha256", "size", "producer", "created_at")}
            for one in tx.artifacts.of(job.id)
        ],
        "missing": artifacts.missing(tx, job),
        "evaluation": verdict and vars(verdict) | {"reason": x.shown(verdict.reason)},
        "deadline": job.deadline,
        "created_at": job.created_at,
        "started_at": job.started_at,
        "ended_at": job.ended_at,
    }
