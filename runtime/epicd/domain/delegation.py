"""A task that one agent hands to another."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from epicd.domain.errors import UnavailableError
from epicd.domain.values import Json

GROUP, TOOL = "delegation", "delegate_task"
MAX_DEPTH = 4  # how many agents may have handed a task on, across daemons too
MAX_CHAIN_ID = 128  # characters in one id of a chain
MAX_TASKS = 100  # that one run, and all the runs under it, may hand on
MAX_TASK = 20_000  # characters

# `waiting` is for the remote agent's own people. The last three are the state that the call then gets.
TaskState = Literal["working", "waiting", "succeeded", "failed", "unknown"]
OPEN: tuple[TaskState, ...] = ("working", "waiting")
BeforeRequest = Callable[
    [str, bytes], Awaitable[None]
]  # is given a URL and a body before they are sent, and may refuse


@dataclass(frozen=True, kw_only=True)
class RemoteTask:
    """One that a remote agent has taken. It is kept until its call has ended, so that a restart can follow it up."""

    id: str  # its call's
    agent: str
    url: str
    remote_id: str
    key: str | None  # its placeholders, encrypted
    state: TaskState = "working"
    text: str = ""


@dataclass(frozen=True)
class TaskUpdate:
    """One event from a remote agent, and how the task stands after it."""

    event: Json
    remote_id: str  # empty if there is nothing to follow up
    state: TaskState
    text: str = ""  # the answer, why it failed, or what it waits for
    asks: bool = False  # it has `failed` for want of a reply, which a call cannot give, and is still open there


class RemoteAgentError(UnavailableError):
    """`refused`: not acted on. `silent`: timed out. `broken`: anything may have happened. `forgotten`: for good."""

    def __init__(self, message: str, kind: Literal["refused", "silent", "broken", "forgotten"]) -> None:
        super().__init__(message)
        self.kind = kind


class RemoteAgentClient(Protocol):
    """The way to one remote agent, for one task. Each of these raises LineError."""

    patience: float  # how many seconds it may be out of reach while it works

    def send(self, text: str, chain: tuple[str, ...], before_send: BeforeRequest) -> AsyncGenerator[TaskUpdate]:
        """The reports may end before the task does."""

    def follow(self, remote_id: str) -> AsyncGenerator[TaskUpdate]: ...

    async def cancel(self, remote_id: str) -> TaskUpdate: ...
