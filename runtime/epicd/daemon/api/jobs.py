"""Routes for jobs, their artifacts and their evaluation."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import Field, StrictBool
from starlette.responses import Response
from typing_extensions import TypedDict

from epicd.daemon.api.listing import stream_rows
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, ListQuery, ReasonBody, RequestModel, WaitOption
from epicd.daemon.api.runs import RunsApi
from epicd.domain.errors import NotFoundError
from epicd.domain.jobs import Job, JobState
from epicd.domain.runs import RunState
from epicd.domain.values import Json
from epicd.domain.views import build_view
from epicd.jobs import artifacts
from epicd.jobs.contract import Contract
from epicd.jobs.service import JobService
from epicd.store.database import Store, Transaction


class _Listing(ListQuery):
    state: JobState | None = None


class _Supply(RequestModel):
    name: str = Field(max_length=200)
    value: Any


class _Verdict(ReasonBody):
    passed: StrictBool


class JobView(TypedDict):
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


class JobArtifactView(TypedDict):
    name: str
    sha256: str
    value: Any


@dataclass(frozen=True)
class JobsApi:
    store: Store
    jobs: JobService
    runs: RunsApi

    @operation("Submit a job's contract")
    async def submit(self, req: ApiRequest, body: Contract) -> JobView:
        job = await self.jobs.submit(req.caller, body)
        return await self.store.read(lambda tx: _view(req, tx, job))

    @operation("List jobs, newest first", list[JobView])
    async def index(self, req: ApiRequest, query: _Listing) -> Response:

        def view(tx: Transaction, job: Job) -> JobView | None:
            return _view(req, tx, job) if self.jobs.may_see(req.caller, job) else None

        return await stream_rows(
            self.store, lambda tx: tx.jobs, view, query.limit, agent=query.agent, state=query.state
        )

    @operation("Get a job, or wait for it")
    async def show(self, req: ApiRequest, query: WaitOption) -> JobView:
        return await self._wait_for_job(req, query.wait)

    @operation("Run a submitted job")
    async def run(self, req: ApiRequest, body: WaitOption) -> JobView:
        await self.jobs.run(req.caller, req.id, req.trace)
        return await self._wait_for_job(req, body.wait)

    @operation("Stop a job")
    async def stop(self, req: ApiRequest, body: ReasonBody) -> JobView:
        await self.store.transact(lambda tx: self.jobs.stop(tx, req.caller, req.id, body.reason))
        return await self._wait_for_job(req, 0)

    @operation("Supply one of a job's artifacts")
    async def supply(self, req: ApiRequest, body: _Supply) -> JobView:
        value = req.without_secrets(body.value)
        await self.store.transact(lambda tx: self.jobs.supply(tx, req.caller, req.id, body.name, value))
        return await self._wait_for_job(req, 0)

    @operation("Pass or fail a job")
    async def evaluate(self, req: ApiRequest, body: _Verdict) -> JobView:
        await self.store.transact(lambda tx: self.jobs.evaluate(tx, req.caller, req.id, body.passed, body.reason))
        return await self._wait_for_job(req, 0)

    @operation("Get a job's artifact, by name or hash")
    async def artifact(self, req: ApiRequest) -> JobArtifactView:
        """A name selects the newest version, and a hash selects any version."""
        key = req.http.path_params["key"]

        def read(tx: Transaction) -> JobArtifactView:
            for one in reversed(tx.artifacts.of(self.jobs.get(tx, req.caller, req.id).id)):
                if key in (one.name, one.sha256):
                    return build_view(JobArtifactView, one, value=req.redact(artifacts.value_of(tx, one)))
            raise NotFoundError(f'{req.id} has no artifact "{key}"')

        return await self.store.read(read)

    async def _wait_for_job(self, req: ApiRequest, seconds: float) -> JobView:
        """Waits for the job's run, its evaluator's run and then the verdict."""

        def read(tx: Transaction) -> JobView:
            return _view(req, tx, self.jobs.get(tx, req.caller, req.id))

        deadline = time.monotonic() + seconds
        for which in ("run", "evaluator_run") if seconds else ():
            if run_id := (await self.store.read(read))[which]:
                with suppress(NotFoundError):  # retention has dropped the run
                    await self.runs.wait_for_run(req, run_id, deadline - time.monotonic())
        while (view := await self.store.read(read))["at_work"] and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        return view


def _view(req: ApiRequest, tx: Transaction, job: Job) -> JobView:
    run, verdict = tx.runs.get(job.run) if job.run else None, job.evaluation
    evaluator = tx.runs.get(job.evaluator_run) if job.evaluator_run else None
    keys = ("name", "sha256", "size", "producer", "created_at")
    return build_view(
        JobView,
        job,
        caller=job.caller.user,
        reason=req.redact(job.reason),
        contract=req.redact(job.contract),
        run_state=run and run.state,
        at_work=any(one.is_busy for one in (run, evaluator) if one)
        or bool(evaluator and evaluator.state.ended and job.awaits_evaluator),
        used=run and {"steps": tx.calls.count_of(run.id), "cost": tx.usages.spent("dollars", run=run.id)},
        artifacts=[{key: getattr(one, key) for key in keys} for one in tx.artifacts.of(job.id)],
        missing=artifacts.missing(tx, job),
        evaluation=verdict and vars(verdict) | {"reason": req.redact(verdict.reason)},
    )
