"""The calls that one run has under way at the same time."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable

from epicd.domain import times
from epicd.domain.calls import Call, Proposal
from epicd.gate.gate import RecordOutcome

_POLL_SECONDS = 1.0  # a decision on another of the run's calls is seen this soon


class CallTasks:
    """A task counts as under way until `wait` has seen it end, so a context loaded after that shows its call."""

    def __init__(self) -> None:
        self._tasks: dict[Hashable, asyncio.Task[None]] = {}
        self._recording: asyncio.Task[Call] | None = None

    def __len__(self) -> int:
        return len(self._tasks)

    def __contains__(self, call: Call | Proposal) -> bool:
        return _key(call) in self._tasks

    def start(self, call: Call | Proposal, send: Callable[[], Awaitable[RecordOutcome | None]]) -> None:
        async def send_and_record() -> None:
            if record := await send():
                await record()

        self._tasks[_key(call)] = asyncio.create_task(send_and_record())

    async def begin_recording(self, record: RecordOutcome) -> None:
        """Returns once the outcome is queued in the store, so that the next step's work can share its commit."""
        self._recording = asyncio.create_task(record())
        await asyncio.sleep(0)

    async def await_recording(self) -> bool:
        """Returns whether there was one, and raises its error."""
        task, self._recording = self._recording, None
        if task:
            await task
        return task is not None

    async def wait(self, until: str | None = None) -> None:
        """Waits for any task to end, and raises its error."""
        seconds = min(_POLL_SECONDS, max(times.seconds_until(until), 0)) if until else _POLL_SECONDS
        await asyncio.wait(self._tasks.values(), timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        for key in [key for key, task in self._tasks.items() if task.done()]:
            self._tasks.pop(key).result()

    async def finish(self, *, cancel: bool = False) -> None:
        """Drops the tasks' errors: a later step finds their calls unsent or `unknown`."""
        tasks = [*self._tasks.values(), *filter(None, [self._recording])]
        self._tasks, self._recording = {}, None
        for task in tasks if cancel else ():
            task.cancel()
        if any(not task.done() or task.cancelled() or task.exception() for task in tasks):
            await asyncio.gather(*tasks, return_exceptions=True)


def _key(call: Call | Proposal) -> Hashable:
    return call.place.playbook or (call.place, call.tool)
