"""The undo of a call that has been sent."""

from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

from epicd.domain import times
from epicd.domain.calls import Inverse
from epicd.domain.values import as_text, shorten


class UndoState(StrEnum):
    PENDING = "pending"  # it is not yet known whether the call succeeded
    OUTSTANDING = "outstanding"
    RUNNING = "running"
    FAILED = "failed"  # the change still stands, and only a person can ask for another try
    DONE = "done"
    SUPERSEDED = "superseded"  # another call made the same change, and its undo takes over
    CANCELLED = "cancelled"  # the call did not succeed

    @property
    def is_open(self) -> bool:
        return self not in (UndoState.DONE, UndoState.SUPERSEDED, UndoState.CANCELLED)


@dataclass(frozen=True, kw_only=True)
class Undo:
    id: str
    number: int = 0
    run: str
    call: str
    inverse: Inverse
    withheld: str | None = None  # the secrets in its arguments, encrypted
    seal: str = ""
    dedupe_key: str | None = None  # equal for identical inverses
    state: UndoState = UndoState.PENDING
    due_at: str | None = None
    follows: str | None = None  # in `runs undo`, the undo that must be attempted first
    requested_by: str | None = None
    attempts: int = 0
    undo_run: str | None = None  # the run of its latest attempt
    reason: str | None = None
    created_at: str
    ended_at: str | None = None


def describe_inverse(inverse: Inverse) -> str:
    when = (
        f"{times.format_duration(timedelta(seconds=inverse.after))} after the call" if inverse.after else "on request"
    )
    when = f"at {inverse.until[:19]}Z" if inverse.until else when
    return f"{inverse.tool} {shorten(as_text(inverse.arguments), 200)}, {when}"
