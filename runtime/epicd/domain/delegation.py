"""A task that one agent delegates to another."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from epicd.domain.errors import UnavailableError
from epicd.domain.values import Json

GROUP, TOOL = "delegation", "delegate_task"
MAX_DEPTH = 4  # the most delegations in a chain, across daemons too
MAX_CHAIN_ID = 128  # characters in one id of a chain
MAX_TASKS = 100  # the most that a run and its descendants may delegate
MAX_TASK = 20_000  # characters

# `waiting` means for a person at the remote agent. The last three become the state of the call.
TaskState = Literal["working", "waiting", "succeeded", "failed", "unknown"]
OPEN: tuple[TaskState, ...] = ("working", "waiting")
BeforeRequest = Callable[[str, bytes], Awaitable[None]]  # gets a URL and a body before they are sent; may raise


@dataclass(frozen=True, kw_only=True)
class RemoteTask:
    """A task that a remote agent has accepted. Stored until its call ends, so that a restart can resume watching."""

    id: str  # the call's id
    agent: str
    url: str
    remote_id: str
    key: str | None  # the placeholder map, encrypted
    state: TaskState = "working"
    text: str = ""


@dataclass(frozen=True)
class TaskUpdate:
    """One event from a remote agent, and the task's state after it."""

    event: Json
    remote_id: str  # empty if there is no task to watch
    state: TaskState
    text: str = ""  # the answer, the reason for failure, or what the task waits for
    asks: bool = False  # `failed` because the agent asked a question, which a call cannot answer; still open remotely


class RemoteAgentError(UnavailableError):
    """`refused`: not acted on. `silent`: timed out. `broken`: outcome unknown. `forgotten`: the task is gone."""

    def __init__(self, message: str, kind: Literal["refused", "silent", "broken", "forgotten"]) -> None:
        super().__init__(message)
        self.kind = kind


class RemoteAgentClient(Protocol):
    """A connection to one remote agent, for one task. Every method may raise RemoteAgentError."""

    max_outage: float  # seconds for which the agent may be unreachable while it works

    def send(self, text: str, chain: tuple[str, ...], before_send: BeforeRequest) -> AsyncGenerator[TaskUpdate]:
        """The updates may end before the task does."""

    def follow(self, remote_id: str) -> AsyncGenerator[TaskUpdate]: ...

    async def cancel(self, remote_id: str) -> TaskUpdate: ...
