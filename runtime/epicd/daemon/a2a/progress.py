"""Streams a task's updates. Each reader reads the audit log at its own pace, so none can block the run."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from functools import partial

from a2a import types
from a2a.server.events import Event

from epicd.daemon.a2a import tasks
from epicd.daemon.a2a.answers import action
from epicd.daemon.a2a.tasks import OPEN, TaskSnapshot, TaskViews
from epicd.domain.callers import Caller
from epicd.domain.records import Record
from epicd.domain.runs import RunState
from epicd.domain.values import Json
from epicd.store.database import Transaction

_PROGRESS_TEXT = {
    "run.running": "Working.",
    "call.dispatched": "Started: {}.",
    "call.succeeded": "Done: {}.",
    "call.failed": "Failed: {}.",
    "call.denied": "Refused: {}.",
    "approval.approved": "Approved: {}.",
    "approval.expired": "Nobody approved in time: {}.",
}


async def events(views: TaskViews, task: TaskSnapshot) -> AsyncGenerator[Event]:
    """Yields the task, and then each update, until the task ends or needs input."""
    yield await views.task(task)
    with views.deps.run_events.watching(task.run.id, "run.", *_PROGRESS_TEXT) as changed:
        while task.phase in OPEN and not views.deps.run_events.stopped:
            changed.clear()
            task, records = await views.deps.store.read(partial(_since, views.viewer.caller, task))
            for record in records:
                if text := _PROGRESS_TEXT.get(record.type):
                    message = tasks.text_message(task, f"{record.run}-{record.seq}", text.format(action(record.tool)))
                    yield _update(task, tasks.status_at("working", message, record.time))
            for artifact in await views.artifacts(task):
                yield types.TaskArtifactUpdateEvent(
                    task_id=task.id, context_id=task.context, artifact=artifact, last_chunk=True
                )
            began_to_wait = [one for one in records if one.type == "run.waiting"]
            if task.phase not in OPEN:
                yield _update(task, await views.status(task), tasks.flags(task))
                return
            if began_to_wait and task.run.state is RunState.WAITING:
                message = (await views.status(task)).message
                yield _update(task, tasks.status_at("working", message, began_to_wait[-1].time), tasks.flags(task))
            await changed.wait()


async def wait_for_task(views: TaskViews, task: TaskSnapshot, seconds: float, *, or_waiting: bool) -> TaskSnapshot:
    """Returns the task when it ends or needs input, or after `seconds`."""
    load = partial(tasks.load_task, views.viewer.caller, task.run.agent, task.id)
    with views.deps.run_events.watching(task.run.id, "run.") as changed, suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while True:
                changed.clear()
                task = await views.deps.store.read(load)
                if task.phase not in OPEN or (or_waiting and task.waiting_for) or views.deps.run_events.stopped:
                    break
                await changed.wait()
    return task


def _since(caller: Caller, before: TaskSnapshot, tx: Transaction) -> tuple[TaskSnapshot, list[Record]]:
    now = tasks.load_task(caller, before.run.agent, before.id, tx)
    records = tx.records.of_run(before.run.id, before.seq, now.seq)
    if now.run.id != before.run.id:  # the question has been answered, but this reader has not yet been sent it
        count = len(before.messages)
        now = TaskSnapshot(now.messages[:count], now.runs[:count], "input_required", None, now.seq)
    return now, records


def _update(task: TaskSnapshot, status: types.TaskStatus, flags: Json | None = None) -> types.TaskStatusUpdateEvent:
    return types.TaskStatusUpdateEvent(task_id=task.id, context_id=task.context, status=status, metadata=flags)
