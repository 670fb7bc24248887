"""What a run stores about its playbook's steps, besides their calls."""

from dataclasses import dataclass
from typing import Any, Literal

from epicd.domain.places import StepPath

PLAYBOOK_CALL = "playbook:"  # begins the `tool` of the call that stands for a sub-playbook's run
FROM_INPUT = "input"
MAX_STEP_RECORDS = 200_000  # of one run

StepRecordKind = Literal[
    "items",  # a loop's items, stored because CEL's map order differs between processes
    "skipped",
    "entered",  # a step with no call of its own has begun; the value is its deadline, if it has one
    "offered",  # whether a loop's item has given up its turn while it waits for approval; the latest record counts
    "waiting",  # the value is the time to wait until
    "done",  # the value is the step's result
    "error",  # it went wrong with no call to show it
    "caught",  # its `on_error` has begun; the value is `error`
]


@dataclass(frozen=True)
class StepRecord:
    """A decision about one step. It is stored before it is acted on, and no expression is evaluated twice."""

    path: StepPath
    kind: StepRecordKind
    value: Any = None
    origins: tuple[str, ...] = ()  # the calls that the value came from, least trusted first, or FROM_INPUT
    at: str = ""
