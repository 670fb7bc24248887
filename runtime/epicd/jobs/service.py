"""The operations on jobs: submit, run, stop, supply an artifact, evaluate and expire."""

from dataclasses import dataclass
from datetime import UTC, datetime

from epicd.domain import times
from epicd.domain.callers import TRIGGER_UID, Caller
from epicd.domain.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError
from epicd.domain.jobs import Artifact, Job, JobState
from epicd.domain.names import any_glob_matches, new_id
from epicd.jobs import artifacts
from epicd.jobs.contract import PERSON, Contract, parse_deadline
from epicd.jobs.lifecycle import JobLifecycle
from epicd.policy.active_config import CurrentConfig
from epicd.policy.tenancy import may_see_work
from epicd.runs.admission import Admission, ReserveSlot, RunLimits, RunRequest
from epicd.runs.journal import DAEMON, Journal
from epicd.store.database import Store, Transaction


@dataclass(frozen=True)
class JobService:
    _store: Store
    _journal: Journal
    _current: CurrentConfig
    _admission: Admission
    _lifecycle: JobLifecycle
    _reserve: ReserveSlot

    def may_see(self, caller: Caller, job: Job) -> bool:
        return may_see_work(caller, self._current(), job.agent, job.caller.tenant)

    def get(self, tx: Transaction, caller: Caller, id_: str, *states: JobState) -> Job:
        job = tx.jobs.get(id_)
        if job is None or not self.may_see(caller, job):
            raise NotFoundError(f'there is no job "{id_}"; `epicctl jobs` lists them')
        state = JobState.EXPIRED if job.expires_at and job.expires_at <= times.now() else job.state
        if states and state not in states:
            raise ConflictError(f"{job.id} is {state}, and this is for a job that is {' or '.join(states)}")
        return job

    async def submit(self, caller: Caller, contract: Contract) -> Job:
        self._check(caller, contract)
        deadline = parse_deadline(contract.deadline)
        if deadline <= times.now():
            raise InvalidError("the deadline has already passed")
        job = Job(
            id=new_id("job"),
            agent=contract.agent,
            contract=contract.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude_none=True),
            caller=caller,
            deadline=deadline,
            expires_at=deadline,
            created_at=times.now(),
        )

        def add(tx: Transaction) -> Job:
            self._lifecycle.audit(tx, job, "job.submitted", caller.user, contract=job.contract)
            return tx.jobs.add(job)

        return await self._store.transact(add, lock=job.id)

    async def run(self, caller: Caller, id_: str, trace: str | None) -> None:
        """Start the job with the caller's authority, under the current configuration."""
        job = await self._store.read(lambda tx: self.get(tx, caller, id_, JobState.SUBMITTED))
        if job.caller.tenant != caller.tenant:
            raise ForbiddenError(f"{job.id} is a tenant's, and only its own people may run it")
        contract = Contract.model_validate(job.contract)
        self._check(caller, contract)
        limits, longest = contract.limits, self._current().config.definition(job.agent).agent.expires
        span = min(limits.time or longest, longest, datetime.fromisoformat(job.deadline) - datetime.now(UTC))
        run_limits = RunLimits(contract.scopes, None, span, limits.steps, limits.cost)
        start = self._admission.prepare(caller, RunRequest(job.agent, run_limits, contract.input, job=id_, trace=trace))

        def begin(tx: Transaction) -> None:
            found, until = self.get(tx, caller, id_, JobState.SUBMITTED), times.after(span)
            changes = {"caller": caller, "started_at": times.now(), "expires_at": until}
            self._lifecycle.move(tx, found, JobState.RUNNING, caller.user, **changes)
            run = start(tx)  # a refused request ends the job here, so read the job again
            tx.jobs.update(self.get(tx, caller, id_), run=run.id)

        with self._reserve(job.agent):
            await self._store.transact(begin, lock=job.id)

    def stop(self, tx: Transaction, caller: Caller, id_: str, reason: str | None) -> None:
        job = self.get(tx, caller, id_, JobState.SUBMITTED, JobState.RUNNING, JobState.EVALUATING)
        detail = f": {self._current().redactor.without_secrets(reason)}" if reason else ""
        self._lifecycle.abort(tx, job, JobState.STOPPED, caller, f"{caller.user} stopped it{detail}")

    def supply(self, tx: Transaction, caller: Caller, id_: str, name: str, value: object) -> Artifact:
        """The caller must already have removed secrets from `value`."""
        job = self.get(tx, caller, id_, JobState.RUNNING, JobState.EVALUATING)
        _check_evaluator_idle(job)
        if (origin := job.contract["artifacts"].get(name, {}).get("from")) not in (None, PERSON):
            raise ConflictError(f'the artifact "{name}" comes from {origin}, and nobody can supply it')
        artifact = artifacts.add(tx, self._journal, job, name, value, caller.user)
        if job.state is JobState.EVALUATING:
            self._lifecycle.request_evaluation(tx, job)
        return artifact

    def evaluate(self, tx: Transaction, caller: Caller, id_: str, passed: bool, reason: str | None) -> None:
        job = self.get(tx, caller, id_, JobState.EVALUATING)
        _check_evaluator_idle(job)
        if missing := artifacts.missing(tx, job):
            raise ConflictError(f"{job.id} cannot be evaluated without its artifacts: {', '.join(missing)}")
        reason = self._current().redactor.without_secrets(reason)
        self._lifecycle.record_evaluation(tx, job, caller.user, passed, reason)

    def expire(self, tx: Transaction) -> bool:
        """Expire a batch of overdue jobs, and return whether more may remain."""
        overdue = tx.jobs.overdue(times.now(), 100)
        for job in overdue:
            tx.lock_store()
            reason = "its deadline passed" if job.deadline <= times.now() else "its time ran out"
            self._lifecycle.abort(tx, job, JobState.EXPIRED, Caller(DAEMON, TRIGGER_UID), reason)
        return bool(overdue)

    async def give_verdicts(self) -> None:
        await self._lifecycle.give_verdicts(self._store)

    def _check(self, caller: Caller, contract: Contract) -> None:
        """Check that the caller could send these requests directly, and that the contract holds no secret."""
        active, evaluator = self._current(), contract.evaluator
        self._admission.prepare(caller, RunRequest(contract.agent, RunLimits(contract.scopes), contract.input))
        if evaluator:
            self._admission.prepare(caller, RunRequest(evaluator.agent, RunLimits(), evaluator.input))
        inputs, whole = [contract.input, evaluator and evaluator.input], contract.model_dump_json()
        if active.redactor.without_secrets(inputs) != inputs or active.redactor.without_known(whole) != whole:
            raise InvalidError("a contract is stored unredacted, so it cannot hold a secret")
        scopes = active.config.definition(contract.agent).agent.tools if contract.scopes is None else contract.scopes
        for name, required in contract.artifacts.items():
            if required.tool and not any_glob_matches(scopes, required.tool):
                raise InvalidError(f'the artifact "{name}" comes from {required.from_}, which the job may not call')


def _check_evaluator_idle(job: Job) -> None:
    if job.awaits_evaluator:
        raise ConflictError(f"the evaluator of {job.id} is still running, in {job.evaluator_run}")
