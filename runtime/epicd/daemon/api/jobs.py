"""Jobs, their artifacts and their evaluation."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import Field, StrictBool
from starlette.responses import Response

from epicd.daemon.api import shapes, views
from epicd.daemon.api.operations import operation
from epicd.daemon.api.queues import ReasonBody
from epicd.daemon.api.request import ApiRequest, RequestModel
from epicd.daemon.api.runs import RunsApi, WaitOption
from epicd.domain.errors import NotFoundError
from epicd.domain.jobs import Job, JobState
from epicd.domain.values import Json
from epicd.jobs import artifacts
from epicd.jobs.contract import Contract
from epicd.jobs.service import JobService
from epicd.store.database import Store, Transaction


class _Listing(RequestModel):
    agent: str | None = None
    state: JobState | None = None
    limit: int | None = Field(None, ge=1)


class _Supply(RequestModel):
    name: str = Field(max_length=200)
    value: Any


class _Verdict(ReasonBody):
    passed: StrictBool


@dataclass(frozen=True)
class JobsApi:
    store: Store
    jobs: JobService
    runs: RunsApi

    @operation("Submit a job's contract", shapes.Job)
    async def submit(self, req: ApiRequest, body: Contract) -> Json:
        job = await self.jobs.submit(req.caller, body)
        return await self.store.transact(lambda tx: _view(req, tx, job))

    @operation("List jobs, newest first", list[shapes.Job])
    async def index(self, req: ApiRequest, query: _Listing) -> Response:

        def page(tx: Transaction, past: int | None, size: int) -> list[Job]:
            return tx.jobs.page(past=past, limit=size, newest_first=True, agent=query.agent, state=query.state)

        def view(tx: Transaction, job: Job) -> Json | None:
            return _view(req, tx, job) if self.jobs.may_see(req.caller, job) else None

        return await views.listing(self.store, page, view, query.limit)

    @operation("Get a job, or wait for it", shapes.Job)
    async def show(self, req: ApiRequest, query: WaitOption) -> Json:
        return await self._once_at_rest(req, query.wait)

    @operation("Run a submitted job", shapes.Job)
    async def run(self, req: ApiRequest, body: WaitOption) -> Json:
        await self.jobs.run(req.caller, req.id, req.trace)
        return await self._once_at_rest(req, body.wait)

    @operation("Stop a job", shapes.Job)
    async def stop(self, req: ApiRequest, body: ReasonBody) -> Json:
        await self.store.transact(lambda tx: self.jobs.stop(tx, req.caller, req.id, body.reason))
        return await self._once_at_rest(req, 0)

    @operation("Supply one of a job's artifacts", shapes.Job)
    async def supply(self, req: ApiRequest, body: _Supply) -> Json:
        value = req.without_secrets(body.value)
        await self.store.transact(lambda tx: self.jobs.supply(tx, req.caller, req.id, body.name, value))
        return await self._once_at_rest(req, 0)

    @operation("Pass or fail a job", shapes.Job)
    async def evaluate(self, req: ApiRequest, body: _Verdict) -> Json:
        await self.store.transact(lambda tx: self.jobs.evaluate(tx, req.caller, req.id, body.passed, body.reason))
        return await self._once_at_rest(req, 0)

    @operation("Get a job's artifact, by name or hash", shapes.JobArtifact)
    async def artifact(self, req: ApiRequest) -> Json:
        """The newest of that name, or any version by its hash."""
        key = req.http.path_params["key"]

        def read(tx: Transaction) -> Json:
            for one in reversed(tx.artifacts.of(self.jobs.get(tx, req.caller, req.id).id)):
                if key in (one.name, one.sha256):
                    return {"name": one.name, "sha256": one.sha256, "value": req.redact(artifacts.value_of(tx, one))}
            raise NotFoundError(f'{req.id} has no artifact "{key}"')

        return await self.store.read(read)

    async def _once_at_rest(self, req: ApiRequest, seconds: float) -> Json:
        """Waits for its run, and then for its evaluator's."""

        def read(tx: Transaction) -> Json:
            return _view(req, tx, self.jobs.get(tx, req.caller, req.id))

        deadline = time.monotonic() + seconds
        for which in ("run", "evaluator_run") if seconds else ():
            if run_id := (await self.store.read(read))[which]:
                with suppress(NotFoundError):  # retention has dropped it
                    await self.runs.wait_for_run(req, run_id, deadline - time.monotonic())
        return await self.store.read(read)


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
