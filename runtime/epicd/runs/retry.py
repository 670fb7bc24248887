"""`runs retry`: a failed or expired run goes on from the step at which it stopped."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from epicd.domain import times
from epicd.domain.callers import Caller
from epicd.domain.calls import Call, CallState, Proposal, Risk, not_done
from epicd.domain.errors import ConflictError
from epicd.domain.events import RunStarted
from epicd.domain.runs import Run, RunState
from epicd.domain.text import STAND_IN
from epicd.domain.values import canonical
from epicd.policy.active_config import CurrentConfig
from epicd.policy.tenancy import usable_agent
from epicd.runs.context import definition_of
from epicd.runs.journal import Journal
from epicd.runs.seals import Seals
from epicd.store.database import Transaction


@dataclass(frozen=True)
class RunRetrier:
    journal: Journal
    current: CurrentConfig
    seals: Seals

    def retry(self, tx: Transaction, caller: Caller, run: Run) -> None:
        """Calls that succeeded, or that a policy or a person denied, stand. Each new call meets the gate afresh."""
        usable_agent(caller, self.current().config, run.agent)
        calls = [call for call in tx.calls.of(run.id) if not call.superseded]
        again = [call for call in not_done(calls) if call.went_wrong and _step(call) == _step(calls[-1])]
        lost = [call for call in calls if call.lost_its_result]
        if made := next((call for call in lost if call.risk is not Risk.LOW), None):
            raise ConflictError(
                f"cannot retry {run.id}: the result of {made.tool} is lost, and it may not be made twice"
            )
        again += lost
        if problem := self._objection(tx, run, again):
            raise ConflictError(f"cannot retry {run.id}: {problem}")
        for call in again:
            tx.calls.update(call, superseded=True)
        granted = datetime.fromisoformat(run.envelope.expires_at) - datetime.fromisoformat(run.created_at)
        envelope = replace(run.envelope, expires_at=times.after(min(granted, definition_of(tx, run).agent.expires)))
        envelope = replace(envelope, seal=self.seals.of_run(replace(run, envelope=envelope)))
        calls_again = [call.id for call in again]
        self.journal.record(
            tx, "run.retried", run, actor=caller.user, calls=calls_again, expires_at=envelope.expires_at
        )
        self.journal.publish(tx, RunStarted(run))
        places = {call.place.playbook for call in again}
        self.journal.set_state(
            tx,
            run,
            RunState.QUEUED,
            envelope=envelope,
            finished_asks=tuple(place for place in run.finished_asks if place not in places),
            undone=(),
            **dict.fromkeys(("answer", "generated_text", "error", "ended_at")),
        )

    def _objection(self, tx: Transaction, run: Run, again: list[Call]) -> str | None:
        if run.state not in (RunState.FAILED, RunState.EXPIRED):
            return f"it is {run.state}, and only a failed or expired run can be"
        if run.parent or run.job or run.channel or run.driver == "research":
            return "it is research, or it served a job, another run or an MCP or A2A client; ask again there"
        if not run.context_loaded:
            return "it was refused before its first step; ask again"
        if run.pruned_at:
            return "its results have been dropped"
        if not self.seals.is_intact(run):
            return "its envelope does not match its seal"
        if STAND_IN.search(canonical([run.request, run.direct])):
            return "its request held a secret, which was erased when the run ended; ask again"
        children = [child.id for call in again if (child := tx.runs.child_of_call(call.id))]
        theirs = [
            *(call for id_ in children for call in tx.calls.of(id_)),
            *(tx.calls.of_descendants(children) if children else ()),
        ]
        if made := next((one for one in theirs if one.state is CallState.SUCCEEDED and one.risk is not Risk.LOW), None):
            return f"its delegate would call {made.tool} a second time"
        return None


def next_to_repeat(calls: Sequence[Call]) -> Proposal | None:
    """The first call that a retry has set aside and that has not been made again."""
    replaced = {call.replaces for call in calls if call.replaces}
    if call := next((call for call in calls if call.superseded and call.id not in replaced), None):
        planned = {name: getattr(call, name) for name in ("confidence", "place", "doubt", "following", "opaque")}
        return Proposal(call.tool, call.arguments, call.sources, replaces=call.id, **planned)
    return None


def _step(call: Call) -> int | None:
    return call.place.playbook.step if call.place.playbook else None
