"""What a driver can ask `advance` to do next."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from epicd.domain.calls import Call, CallState, Proposal, Risk, not_done
from epicd.domain.playbooks import StepRecord
from epicd.domain.runs import RunState
from epicd.runs.context import RunContext


@dataclass(frozen=True)
class Resume:
    call: Call  # the call is held, and no longer blocked


@dataclass(frozen=True)
class Parallel:
    """Calls to send at once. The driver is asked again as each ends, and may repeat those that are under way."""

    calls: Sequence[Proposal | Resume]
    until: str | None = None  # ask again by this time


@dataclass(frozen=True)
class Wait:
    """Nothing can be done until an open call changes, or until this time."""

    until: str | None = None
    in_loop: bool = False  # a loop or a `parallel` is open


@dataclass(frozen=True)
class EraseSecrets:
    """Takes the secrets that calls have revealed out of the run's rows."""


@dataclass(frozen=True)
class Withdraw:
    calls: Sequence[Call]
    reason: str


@dataclass(frozen=True)
class SaveProgress:
    records: Sequence[StepRecord]
    note: str = ""  # a line for the answer


@dataclass(frozen=True)
class Finish:
    state: RunState = RunState.COMPLETED
    error: str | None = None
    note: str | None = None  # a line for the answer
    asking: bool = False  # the note is a question, which the thread's next turn may answer
    answer: str | None = None  # the whole answer, if the driver wrote it
    unreached: tuple[str, ...] = ()  # work that the driver did not get to
    passed_over: tuple[str, ...] = ()  # steps that went wrong without a call, and did not stop the run
    output: Any = None
    refusal: str | None = None

    @classmethod
    def failed(cls, error: str, unreached: tuple[str, ...] = ()) -> "Finish":
        return cls(RunState.FAILED, error, f"The run failed: {error}", unreached=unreached)

    @classmethod
    def after_calls(cls, context: RunContext, note: str = "", *, asking: bool = False) -> "Finish":
        """The run fails if its last call went wrong, or any change did. The planner may work around a failed read."""
        steered_from = {message.after - 1 for message in context.run.steering}
        wrong = (
            one for one in reversed(not_done(context.calls)) if one.went_wrong and one.position not in steered_from
        )
        call = next((call for call in wrong if call.risk is not Risk.LOW or call is context.calls[-1]), None)
        error = f"{call.tool} {outcome_of(call)}" if call else None
        return cls(RunState.FAILED if error else RunState.COMPLETED, error, note, asking)


NextStep = Proposal | Resume | Parallel | Wait | EraseSecrets | Withdraw | SaveProgress | Finish


class Driver(Protocol):
    async def next_step(self, context: RunContext) -> NextStep:
        """Must depend only on the context and the store, because it is called again after a crash."""


def next_for_open_calls(context: RunContext) -> NextStep | None:
    """For a driver that goes on only when all its calls have ended."""
    if context.open_calls:
        ready = (call for call in context.open_calls if call.state is CallState.HELD and not context.obstacles[call.id])
        return Resume(call) if (call := next(ready, None)) else Wait()
    last = context.calls[-1] if context.calls else None
    if last and last.state is CallState.EXPIRED and not last.superseded and context.run.driver != "research":
        return Finish(RunState.EXPIRED)  # Research reports what it found.
    return _next_to_repeat(context.calls) if context.was_retried else None


def _next_to_repeat(calls: Sequence[Call]) -> Proposal | None:
    """The first call that a retry has set aside and that has not been made again."""
    replaced = {call.replaces for call in calls if call.replaces}
    if call := next((call for call in calls if call.superseded and call.id not in replaced), None):
        planned = {
            name: getattr(call, name) for name in ("confidence", "place", "doubt", "following", "opaque", "undo")
        }
        return Proposal(call.tool, call.arguments, call.sources, replaces=call.id, **planned)
    return None


def outcome_of(call: Call) -> str:
    return f"{'was denied' if call.state is CallState.DENIED else call.state}: {call.reason}"
