"""A job's state changes: when its run ends, its artifacts arrive, it is evaluated or it expires."""

from functools import partial
from typing import Any

from epicd.config.expressions import VERDICTS, evaluating
from epicd.domain import times
from epicd.domain.callers import Caller
from epicd.domain.calls import CallState
from epicd.domain.errors import EpicdError, InvalidError, StoreError
from epicd.domain.events import JobNeedsAttention, RunEnded
from epicd.domain.jobs import Evaluation, Job, JobState
from epicd.domain.records import RecordType, record_type
from epicd.domain.runs import Run, RunState
from epicd.jobs import artifacts
from epicd.jobs.contract import PERSON, Contract, Evaluator
from epicd.policy.active_config import CurrentConfig
from epicd.runs.admission import Admission, RunLimits, RunRequest
from epicd.runs.journal import DAEMON, Journal
from epicd.runs.steering import Steering
from epicd.store.database import Store, Transaction

_ENDINGS = {RunState.FAILED: JobState.FAILED, RunState.CANCELLED: JobState.STOPPED, RunState.EXPIRED: JobState.EXPIRED}


class JobLifecycle:
    def __init__(self, journal: Journal, current: CurrentConfig, admission: Admission, steering: Steering) -> None:
        self._journal = journal
        self._current = current
        self._admission = admission
        self._steering = steering

    def move(self, tx: Transaction, job: Job, state: JobState, actor: str = DAEMON, **changes: Any) -> Job:
        changes = {"reason": None} | changes | ({"ended_at": times.now(), "expires_at": None} if state.ended else {})
        job = tx.jobs.update(job, state=state, **changes)
        self.audit(tx, job, record_type("job", state), actor, reason=job.reason)
        if state in (JobState.FAILED, JobState.EXPIRED):
            self._journal.publish(tx, JobNeedsAttention(job, job.reason))
        return job

    def audit(self, tx: Transaction, job: Job, type_: RecordType, actor: str = DAEMON, **data: Any) -> None:
        self._journal.record(tx, type_, actor=actor, agent=job.agent, job=job.id, **data)

    def abort(self, tx: Transaction, job: Job, state: JobState, by: Caller, reason: str) -> None:
        job = self.move(tx, job, state, by.user, reason=reason)
        for run in (tx.runs.get(id_) for id_ in (job.run, job.evaluator_run) if id_):
            if run and not run.state.ended and not run.cancelled_by:
                self._steering.cancel(tx, by, run)

    def record_evaluation(self, tx: Transaction, job: Job, by: str, passed: bool, reason: str | None) -> Job:
        judged = {name: artifact.sha256 for name, artifact in artifacts.newest(tx, job).items()}
        hashes = [{"name": name, "sha256": hash_} for name, hash_ in judged.items()]
        self.audit(tx, job, "job.evaluated", by, passed=passed, reason=reason, artifacts=hashes)
        evaluation = Evaluation(by, passed, reason, judged, times.now())
        if passed:
            return self.move(tx, job, JobState.COMPLETED, by, evaluation=evaluation)
        failure = f"{by} rejected it" + (f": {reason}" if reason else "")
        return self.move(tx, job, JobState.FAILED, by, evaluation=evaluation, reason=failure)

    def request_evaluation(self, tx: Transaction, job: Job) -> None:
        evaluator = Contract.model_validate(job.contract).evaluator
        if missing := artifacts.missing(tx, job):
            tx.jobs.update(job, reason=f"it waits for the artifacts: {', '.join(missing)}")
        elif not evaluator or job.evaluator_run:
            tx.jobs.update(job, reason="it waits for a person's evaluation")
        else:
            try:
                event = {"job": job.id, "artifacts": _values(tx, job)}
                request = RunRequest(evaluator.agent, RunLimits(), evaluator.input, event=event, job=job.id)
                start = self._admission.prepare(job.caller, request)
            except EpicdError as error:
                self._defer_to_person(tx, job, str(error))
            else:
                tx.jobs.update(job, reason=None)
                tx.jobs.update(job, evaluator_run=start(tx).id)

    def on_run_ended(self, tx: Transaction, event: RunEnded) -> None:
        run = event.run
        job = tx.jobs.get(run.job) if run.job else None
        if job and job.state is JobState.RUNNING:
            self._work_ended(tx, job, run)
        elif job and job.state is JobState.EVALUATING:
            self._evaluator_ended(tx, job, run)

    async def give_verdicts(self, store: Store) -> None:
        """Evaluates `passes` for each job whose evaluator has ended. A transaction would block the event loop."""
        for job in await store.read(lambda tx: tx.jobs.awaiting_verdict()):
            evaluator = Contract.model_validate(job.contract).evaluator
            assert evaluator, "only an evaluator has a run by now"
            verdict: bool | EpicdError
            try:
                variables = await store.read(partial(_verdict_variables, job))
                verdict = await evaluating(VERDICTS.holds, evaluator.passes, variables)
            except StoreError:
                raise
            except EpicdError as error:
                verdict = error
            await store.transact(partial(self._record_verdict, job, evaluator, verdict), lock=job.id)

    def _work_ended(self, tx: Transaction, job: Job, run: Run) -> None:
        if run.state in _ENDINGS:
            self.move(tx, job, _ENDINGS[run.state], reason=run.error or f"its run was {run.state}")
            return
        if times.now() >= run.envelope.expires_at:
            self.move(tx, job, JobState.EXPIRED, reason="its time ran out")
            return
        calls = {call.tool: call for call in tx.calls.of(run.id) if call.state is CallState.SUCCEEDED}
        try:
            for name, required in Contract.model_validate(job.contract).artifacts.items():
                if required.from_ in (None, PERSON) or name in artifacts.newest(tx, job):
                    continue
                if required.tool and (required.tool not in calls or calls[required.tool].own_name == "save_artifact"):
                    did = "saved it" if required.tool in calls else "succeeded"
                    raise InvalidError(f'there is no artifact "{name}": no call to {required.tool} {did}')
                value = calls[required.tool].value if required.tool else run.answer
                artifacts.add(tx, self._journal, job, name, value, f"agent:{job.agent}")
        except EpicdError as error:
            self.move(tx, job, JobState.FAILED, reason=str(error))
        else:
            self.request_evaluation(tx, self.move(tx, job, JobState.EVALUATING, expires_at=job.deadline))

    def _evaluator_ended(self, tx: Transaction, job: Job, run: Run) -> None:
        calls = tx.calls.of(run.id)
        has_result = run.output is not None or (calls and calls[-1].state is CallState.SUCCEEDED)
        if run.state is not RunState.COMPLETED or not has_result:
            self._defer_to_person(tx, job, run.error or f"{run.id} did not end with a call that succeeded")

    def _record_verdict(self, job: Job, evaluator: Evaluator, verdict: bool | EpicdError, tx: Transaction) -> None:
        if tx.jobs.get(job.id) != job:  # it was stopped, or it expired
            return
        if isinstance(verdict, EpicdError):
            self._defer_to_person(tx, job, str(verdict))
        else:
            reason = f"{evaluator.passes} is {str(verdict).lower()}"
            self.record_evaluation(tx, job, f"agent:{evaluator.agent}", verdict, reason)

    def _defer_to_person(self, tx: Transaction, job: Job, cause: str) -> None:
        reason = f"it waits for a person's evaluation, since its evaluator gave none: {cause}"
        tx.jobs.update(job, reason=self._current().redactor.without_secrets(reason))
        self.audit(tx, job, "job.unjudged", reason=reason)
        self._journal.publish(tx, JobNeedsAttention(job, reason))


def _verdict_variables(job: Job, tx: Transaction) -> dict[str, Any]:
    run = tx.runs.get(str(job.evaluator_run))
    result = run.output if run and run.output is not None else tx.calls.of(str(job.evaluator_run))[-1].value
    return {"result": result, "artifacts": _values(tx, job)}


def _values(tx: Transaction, job: Job) -> dict[str, Any]:
    return {name: artifacts.value_of(tx, artifact) for name, artifact in artifacts.newest(tx, job).items()}
