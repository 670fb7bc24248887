"""Following a task. Each reader goes through the run's records at its own pace, so none can hold up the run."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from functools import partial

from a2a import types
from a2a.server.events import Event

from epicd.daemon.a2a import tasks
from epicd.daemon.a2a.tasks import OPEN, Held
from epicd.daemon.a2a.telling import action
from epicd.daemon.api.exchange import Exchange
from epicd.domain.records import Query, Record
from epicd.domain.runs import RunState
from epicd.domain.values import Json
from epicd.store.database import Transaction

_TOLD = {
    "run.running": "Working.",
    "call.dispatched": "Started: {}.",
    "call.succeeded": "Done: {}.",
    "call.failed": "Failed: {}.",
    "call.denied": "Refused: {}.",
    "approval.approved": "Approved: {}.",
    "approval.expired": "Nobody approved in time: {}.",
}


async def events(x: Exchange, task: Held) -> AsyncGenerator[Event]:
    """The task, and then each change to it, until it ends or needs input."""
    yield await tasks.view(x, task)
    with x.parts.news.watching(task.run.id, "run.", *_TOLD) as news:
        while task.phase in OPEN and not x.parts.news.stopped:
            news.clear()
            task, records = await x.parts.store.read(partial(_since, x, task))
            for record in records:
                if text := _TOLD.get(record.type):
                    message = tasks.said(task, f"{record.run}-{record.seq}", text.format(action(record.tool)))
                    yield _update(task, tasks.stamped("working", message, record.time))
            for artifact in await tasks.artifacts(x, task):
                yield types.TaskArtifactUpdateEvent(
                    task_id=task.id, context_id=task.context, artifact=artifact, last_chunk=True
                )
            began_to_wait = [one for one in records if one.type == "run.waiting"]
            if task.phase not in OPEN:
                yield _update(task, await tasks.status(x, task), tasks.flags(task))
                return
            if began_to_wait and task.run.state is RunState.WAITING:
                message = (await tasks.status(x, task)).message
                yield _update(task, tasks.stamped("working", message, began_to_wait[-1].time), tasks.flags(task))
            await news.wait()


async def settled(x: Exchange, task: Held, seconds: float, *, or_waiting: bool) -> Held:
    """Once it has ended or needs input, or else as it is after that long."""
    with x.parts.news.watching(task.run.id, "run.") as news, suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while True:
                news.clear()
                task = await x.parts.store.read(partial(tasks.held, x.caller, task.run.agent, task.id))
                if task.phase not in OPEN or (or_waiting and task.waits) or x.parts.news.stopped:
                    break
                await news.wait()
    return task


def _since(x: Exchange, before: Held, tx: Transaction) -> tuple[Held, list[Record]]:
    now = tasks.held(x.caller, before.run.agent, before.id, tx)
    records = tx.records.between(before.seq, now.seq, Query(run=before.run.id))
    if now.run.id != before.run.id:  # its question was answered meanwhile, but this reader has yet to hear it
        count = len(before.messages)
        now = Held(now.messages[:count], now.runs[:count], "input_required", None, now.seq)
    return now, records


def _update(task: Held, status: types.TaskStatus, flags: Json | None = None) -> types.TaskStatusUpdateEvent:
    return types.TaskStatusUpdateEvent(task_id=task.id, context_id=task.context, status=status, metadata=flags)
