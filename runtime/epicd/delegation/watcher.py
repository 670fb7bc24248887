"""Watches one remote task until it ends, through broken streams, long waits, silence and cancellation."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from datetime import UTC, datetime

from epicd.domain.backoff import backoff
from epicd.domain.delegation import OPEN, RemoteAgentClient, RemoteAgentError, RemoteTask, TaskState, TaskUpdate
from epicd.domain.errors import EpicdError

TaskEnding = tuple[TaskState, str]
SendTask = Callable[[RemoteAgentClient], AsyncGenerator[TaskUpdate]]

# Seconds between polls of a task that has no open stream.
_FIRST_PAUSE, _LONGEST_PAUSE_AT_WORK, _LONGEST_PAUSE = 0.1, 2, 15
_GRACE_SECONDS = 5  # to wait for a task's id, and again for its cancellation


class RemoteTaskWatcher:
    def __init__(
        self,
        task: RemoteTask,
        expires_at: str,
        connect: Callable[[], Awaitable[RemoteAgentClient]],
        on_update: Callable[[TaskUpdate], Awaitable[None]],
    ) -> None:
        self._name, self._id, self._state = task.agent, task.remote_id, task.state
        self._left = (datetime.fromisoformat(expires_at) - datetime.now(UTC)).total_seconds()
        self._connect = connect
        self._on_update = on_update
        self._timeout: asyncio.Timeout | None = None
        self._cancelled = False
        self._latest: TaskUpdate | None = None
        self._polls = 0
        self._failing_since: float | None = None

    def cancel(self) -> None:
        self._cancelled = True
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(_now() + (0 if self._id else _GRACE_SECONDS))

    async def watch(self, send: SendTask | None = None) -> TaskEnding:
        """Calls `send` at most once, whatever its outcome."""
        try:
            async with asyncio.timeout(0 if self._cancelled and self._id else self._left) as self._timeout:
                ending = await self._listen(send)
        except TimeoutError:
            why = "the run was cancelled or steered" if self._cancelled else "the run expired"
        except RemoteAgentError as error:
            why = str(error)
        else:
            return await self._close_question(ending)
        finally:
            self._timeout = None
        return await self._abandon(why)

    async def _listen(self, send: SendTask | None) -> TaskEnding:
        while True:
            max_outage = 0.0
            try:
                client = await self._connect()
                max_outage = client.max_outage
                if ending := await self._drain(send(client) if send else client.follow(self._id)):
                    return ending
            except RemoteAgentError as error:
                if not self._id and error.kind in ("refused", "forgotten"):
                    return "failed", f'"{self._name}" did not take the task: {error}'
                if not self._id or error.kind == "forgotten":
                    return "unknown", f'"{self._name}" may have done the task: {error}'
                self._tolerate(error, max_outage)
            except EpicdError as error:  # the egress gate refused to send the task
                return "failed", f"it was not sent: {error}"
            if not self._id:
                return "unknown", f'"{self._name}" may have done the task: its reply ended before the task did'
            send = None
            longest = _LONGEST_PAUSE if self._state == "waiting" else _LONGEST_PAUSE_AT_WORK
            await asyncio.sleep(backoff(self._polls, _FIRST_PAUSE, longest))
            self._polls += 1

    def _tolerate(self, error: RemoteAgentError, max_outage: float) -> None:
        """Re-raises an error that lasts too long. A task that waits for a person may be unreachable until expiry."""
        self._failing_since = self._failing_since or _now()
        if self._state != "waiting" and (error.kind == "silent" or _now() - self._failing_since > max_outage):
            raise error

    async def _drain(self, updates: AsyncGenerator[TaskUpdate]) -> TaskEnding | None:
        async with aclosing(updates):
            async for update in updates:
                if ending := await self._handle(update):
                    return ending
        return None

    async def _handle(self, update: TaskUpdate) -> TaskEnding | None:
        if update.state != self._state:
            self._polls = 0
        self._id, self._state, self._failing_since = self._id or update.remote_id, update.state, None
        if update != self._latest or "task" not in update.event:  # an unchanged poll is not an event
            self._latest = update
            await self._on_update(update)
        if update.state not in OPEN:
            return update.state, update.text
        if self._cancelled and self._id:
            self.cancel()
        await asyncio.sleep(0)  # one chunk may hold thousands of events
        return None

    async def _close_question(self, ending: TaskEnding) -> TaskEnding:
        """Cancels a task that asked a question, which would otherwise stay open at the remote agent."""
        if self._id and self._latest and self._latest.asks:
            self._timeout = None
            with suppress(TimeoutError, RemoteAgentError):
                async with asyncio.timeout(_GRACE_SECONDS):
                    await (await self._connect()).cancel(self._id)
        return ending

    async def _abandon(self, why: str) -> TaskEnding:
        ending = None
        with suppress(TimeoutError, RemoteAgentError):
            async with asyncio.timeout(_GRACE_SECONDS):
                ending = await self._cancel_remote() if self._id else None
        if ending is None:
            return "unknown", f'{why}, and "{self._name}" may still be at the task, which could not be cancelled'
        return ending if ending[0] == "succeeded" else (ending[0], f"{why}; {ending[1]}")

    async def _cancel_remote(self) -> TaskEnding:
        client, ending = await self._connect(), None
        try:
            ending = await self._handle(await client.cancel(self._id))
        except RemoteAgentError as error:
            if error.kind != "refused":  # an agent refuses to cancel a task that has just ended
                raise
        while not (ending := ending or await self._drain(client.follow(self._id))):
            await asyncio.sleep(0.25)
        return ending


def _now() -> float:
    return asyncio.get_running_loop().time()
