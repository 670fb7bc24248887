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
async def submit(req: ApiRequest, body: Contract) -> Json:
    job = await req.parts.jobs.submit(req.caller, body)
    return await req.parts.store.transact(lambda tx: _view(req, tx, job))


@operation("List jobs, newest first", list[shapes.Job])
async def index(req: ApiRequest, query: _Listing) -> Response:

    def page(tx: Transaction, past: int | None, size: int) -> list[Job]:
        return tx.jobs.page(past=past, limit=size, newest_first=True, agent=query.agent, state=query.state)

    def view(tx: Transaction, job: Job) -> Json | None:
        return _view(req, tx, job) if req.parts.jobs.may_see(req.caller, job) else None

    return await views.listing(req, page, view, query.limit)


@operation("Get a job, or wait for it", shapes.Job)
async def show(req: ApiRequest, query: WaitOption) -> Json:
    return await _once_at_rest(req, query.wait)


@operation("Run a submitted job", shapes.Job)
async def run(req: ApiRequest, body: WaitOption) -> Json:
    await req.parts.jobs.run(req.caller, req.id, req.trace)
    return await _once_at_rest(req, body.wait)


@operation("Stop a job", shapes.Job)
async def stop(req: ApiRequest, body: ReasonBody) -> Json:
    await req.parts.store.transact(lambda tx: req.parts.jobs.stop(tx, req.caller, req.id, body.reason))
    return await _once_at_rest(req, 0)


@operation("Supply one of a job's artifacts", shapes.Job)
async def supply(req: ApiRequest, body: _Supply) -> Json:
    value = req.without_secrets(body.value)
    await req.parts.store.transact(lambda tx: req.parts.jobs.supply(tx, req.caller, req.id, body.name, value))
    return await _once_at_rest(req, 0)


@operation("Pass or fail a job", shapes.Job)
async def evaluate(req: ApiRequest, body: _Verdict) -> Json:
    await req.parts.store.transact(lambda tx: req.parts.jobs.evaluate(tx, req.caller, req.id, body.passed, body.reason))
    return await _once_at_rest(req, 0)


@operation("Get a job's artifact, by name or hash", shapes.JobArtifact)
async def artifact(req: ApiRequest) -> Json:
    """The newest of that name, or any version by its hash."""
    key = req.http.path_params["key"]

    def read(tx: Transaction) -> Json:
        for one in reversed(tx.artifacts.of(req.parts.jobs.get(tx, req.caller, req.id).id)):
            if key in (one.name, one.sha256):
                return {"name": one.name, "sha256": one.sha256, "value": req.redact(artifacts.value_of(tx, one))}
        raise NotFoundError(f'{req.id} has no artifact "{key}"')

    return await req.parts.store.read(read)


async def _once_at_rest(req: ApiRequest, seconds: float) -> Json:
    """Waits for its run, and then for its evaluator's."""

    def read(tx: Transaction) -> Json:
        return _view(req, tx, req.parts.jobs.get(tx, req.caller, req.id))

    deadline = time.monotonic() + seconds
    for which in ("run", "evaluator_run") if seconds else ():
        if run_id := (await req.parts.store.read(read))[which]:
            with suppress(NotFoundError):  # retention has dropped it
                await wait_for_run(req, run_id, deadline - time.monotonic())
    return await req.parts.store.read(read)


def _view(req: ApiRequest, tx: Transaction, job: Job) -> Json:
    run, verdict = tx.runs.get(job.run) if job.run else None, job.evaluation
    evaluator = tx.runs.get(job.evaluator_run) if job.evaluator_run else None
    used = run and {"steps": tx.calls.count_of(run.id), "cost": tx.usages.spent("dollars", run=run.id)}
    return {
        "id": job.id,
        "agent": job.agent,
        "caller": job.caller.user,
        "state": job.state,
        "reason": req.redact(job.reason),
        "contract": req.redact(job.contract),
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
        "evaluation": verdict and vars(verdict) | {"reason": req.redact(verdict.reason)},
        "deadline": job.deadline,
        "created_at": job.created_at,
        "started_at": job.started_at,
        "ended_at": job.ended_at,
    }
