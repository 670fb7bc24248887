"""What a driver can ask `advance` to do next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from epicd.domain.calls import Call, CallState, Proposal, Risk, not_done
from epicd.domain.runs import RunState
from epicd.runs.context import RunContext


@dataclass(frozen=True)
class Parallel:
    """Calls to send at once. A call that needs approval is left out, and the driver proposes it again."""

    proposals: Sequence[Proposal]


@dataclass(frozen=True)
class SaveProgress:
    changes: Mapping[str, object]  # to the run's fields


@dataclass(frozen=True)
class Finish:
    state: RunState = RunState.COMPLETED
    error: str | None = None
    note: str | None = None  # a line for the answer
    asking: bool = False  # the note is a question, which the thread's next turn may answer
    answer: str | None = None  # the whole answer, if the driver wrote it
    unreached: tuple[str, ...] = ()  # work that the driver did not get to

    @classmethod
    def failed(cls, error: str, unreached: tuple[str, ...] = ()) -> "Finish":
        return cls(RunState.FAILED, error, f"The run failed: {error}", unreached=unreached)

    @classmethod
    def after_calls(cls, context: RunContext, note: str = "", *, asking: bool = False) -> "Finish":
        """The run fails if its last call went wrong, or any change did. The planner may work around a failed read."""
        wrong = (call for call in reversed(not_done(context.calls)) if call.went_wrong)
        call = next((call for call in wrong if call.risk is not Risk.LOW or call is context.calls[-1]), None)
        error = f"{call.tool} {outcome_of(call)}" if call else None
        return cls(RunState.FAILED if error else RunState.COMPLETED, error, note, asking)


NextStep = Proposal | Parallel | SaveProgress | Finish


class Driver(Protocol):
    async def next_step(self, context: RunContext) -> NextStep:
        """Must depend only on the context and the store, because it is called again after a crash."""


def outcome_of(call: Call) -> str:
    return f"{'was denied' if call.state is CallState.DENIED else call.state}: {call.reason}"
