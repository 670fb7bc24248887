"""Where a run's time and tokens went."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from epicd.domain import times
from epicd.domain.calls import Call
from epicd.domain.cloud import Usage
from epicd.domain.runs import Run
from epicd.store.database import Transaction

_MIN_WAIT_SECONDS = 0.1


@dataclass(frozen=True)
class Interval:
    kind: Literal["plan", "wait", "call", "model", "answer"]
    start: str
    end: str
    call: Call | None = None
    usage: Usage | None = None
    kept_local: int = 0  # tokens that the planner read on this host

    @property
    def seconds(self) -> float:
        return max(0, (datetime.fromisoformat(self.end) - datetime.fromisoformat(self.start)).total_seconds())


def timeline(tx: Transaction, run: Run) -> list[Interval]:
    """Covers the whole run, except for negligible waits. A `model` interval lies within a `plan` or the `answer`."""
    usages, now = tx.usages.of(run.id), run.ended_at or times.now()

    def planner(kind: Literal["plan", "answer"], start: str, end: str, call: Call | None = None) -> Interval:
        tokens = sum(one.kept_local for one in usages if start < one.created_at <= end)
        return Interval(kind, start, end, call, kept_local=tokens)

    intervals, reached = [], run.created_at
    parts: list[Call | Interval] = [*tx.calls.of(run.id), *_wait_steps(tx, run, now)]
    for one in sorted(parts, key=_start_of):
        if isinstance(one, Interval):
            intervals.append(one)
            reached = max(reached, one.end)
            continue
        call = one
        if reached <= call.created_at:  # otherwise it was sent in parallel with the previous call
            intervals.append(planner("plan", reached, call.created_at, call))
        ended = call.ended_at or now
        reached = max(reached, ended)
        wait = Interval("wait", call.created_at, call.sent_at or ended, call)
        intervals += [wait] if wait.seconds >= _MIN_WAIT_SECONDS else []
        intervals += [Interval("call", call.sent_at or ended, ended, call)] if call.sent_at or call.ended_at else []
    if run.ended_at:
        intervals.append(planner("answer", reached, run.ended_at))
    sent = [one for one in usages if not one.kept_local and one.provider != "research"]  # research fees use no model
    intervals += [Interval("model", one.created_at, one.ended_at or one.created_at, usage=one) for one in sent]
    return sorted(intervals, key=lambda interval: interval.start)


def _wait_steps(tx: Transaction, run: Run, now: str) -> list[Interval]:
    """A step's timeout may have ended its wait early."""
    if run.driver != "playbook" or run.dry_run or not (waits := tx.step_records.of_kind(run.id, "waiting")):
        return []
    cut = {one.path: one.at for one in tx.step_records.of_kind(run.id, "error")}
    return [Interval("wait", one.at, max(one.at, min(one.value, cut.get(one.path, now)))) for one in waits]


def _start_of(one: Call | Interval) -> str:
    return one.start if isinstance(one, Interval) else one.created_at
