"""Jobs, their artifacts and their evaluation."""

import time
from contextlib import suppress
from typing import Any

from pydantic import Field, StrictBool
from starlette.responses import Response

from epicd.daemon.api import shapes, views
from epicd.daemon.api.operations import operation
from epicd.daemon.api.queues import ReasonBody
from epicd.daemon.api.request import ApiRequest, RequestModel
from epicd.daemon.api.runs import WaitOption, wait_for_run
from epicd.domain.errors import NotFoundError
from epicd.domain.jobs import Job, JobState
from epicd.domain.values import Json
from epicd.jobs import artifacts
from epicd.jobs.contract import Contract
from epicd.store.database import Transaction


class _Listing(RequestModel):
    agent: str | None = None
    state: JobState | None = None
    limit: int | None = Field(None, ge=1)


class _Supply(RequestModel):
    name: str = Field(max_length=200)
    value: Any


class _Verdict(ReasonBody):
    passed: StrictBool


@operation("Submit a job's contract", shapes.Job)
async def submit(x: ApiRequest, body: Contract) -> Json:
    job = await x.parts.jobs.submit(x.caller, body)
    return await x.parts.store.transact(lambda tx: _view(x, tx, job))


@operation("List jobs, newest first", list[shapes.Job])
async def index(x: ApiRequest, query: _Listing) -> Response:

    def page(tx: Transaction, past: int | None, size: int) -> list[Job]:
        return tx.jobs.page(past=past, limit=size, newest_first=True, agent=query.agent, state=query.state)

    def view(tx: Transaction, job: Job) -> Json | None:
        return _view(x, tx, job) if x.parts.jobs.may_see(x.caller, job) else None

    return await views.listing(x, page, view, query.limit)


@operation("Get a job, or wait for it", shapes.Job)
async def show(x: ApiRequest, query: WaitOption) -> Json:
    return await _once_at_rest(x, query.wait)


@operation("Run a submitted job", shapes.Job)
async def run(x: ApiRequest, body: WaitOption) -> Json:
    await x.parts.jobs.run(x.caller, x.id, x.trace)
    return await _once_at_rest(x, body.wait)


@operation("Stop a job", shapes.Job)
async def stop(x: ApiRequest, body: ReasonBody) -> Json:
    await x.parts.store.transact(lambda tx: x.parts.jobs.stop(tx, x.caller, x.id, body.reason))
    return await _once_at_rest(x, 0)


@operation("Supply one of a job's artifacts", shapes.Job)
async def supply(x: ApiRequest, body: _Supply) -> Json:
    value = x.without_secrets(body.value)
    await x.parts.store.transact(lambda tx: x.parts.jobs.supply(tx, x.caller, x.id, body.name, value))
    return await _once_at_rest(x, 0)


@operation("Pass or fail a job", shapes.Job)
async def evaluate(x: ApiRequest, body: _Verdict) -> Json:
    await x.parts.store.transact(lambda tx: x.parts.jobs.evaluate(tx, x.caller, x.id, body.passed, body.reason))
    return await _once_at_rest(x, 0)


@operation("Get a job's artifact, by name or hash", shapes.JobArtifact)
async def artifact(x: ApiRequest) -> Json:
    """The newest of that name, or any version by its hash."""
    key = x.request.path_params["key"]

    def read(tx: Transaction) -> Json:
        for one in reversed(tx.artifacts.of(x.parts.jobs.get(tx, x.caller, x.id).id)):
            if key in (one.name, one.sha256):
                return {"name": one.name, "sha256": one.sha256, "value": x.shown(artifacts.value_of(tx, one))}
        raise NotFoundError(f'{x.id} has no artifact "{key}"')

    return await x.parts.store.read(read)


async def _once_at_rest(x: ApiRequest, seconds: float) -> Json:
    """Waits for its run, and then for its evaluator's."""

    def read(tx: Transaction) -> Json:
        return _view(x, tx, x.parts.jobs.get(tx, x.caller, x.id))

    deadline = time.monotonic() + seconds
    for which in ("run", "evaluator_run") if seconds else ():
        if run_id := (await x.parts.store.read(read))[which]:
            with suppress(NotFoundError):  # retention has dropped it
                await wait_for_run(x, run_id, deadline - time.monotonic())
    return await x.parts.store.read(read)


def _view(x: ApiRequest, tx: Transaction, job: Job) -> Json:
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
