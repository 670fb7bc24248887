"""Maps runs to A2A tasks."""

import asyncio
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from a2a import types
from a2a.utils.errors import TaskNotFoundError

from epicd.daemon.a2a import answers
from epicd.daemon.a2a.deps import A2aDeps
from epicd.daemon.api.artifacts import redacted_content
from epicd.domain import times
from epicd.domain.callers import Caller, Role
from epicd.domain.calls import CallState
from epicd.domain.jobs import Artifact, verified_content
from epicd.domain.runs import Run, RunState
from epicd.domain.values import Json
from epicd.policy.viewer import Viewer
from epicd.runs.children import fell_short
from epicd.runs.waiting import wait_end
from epicd.store.database import Transaction
from epicd.store.messages import TaskMessage

OPEN = ("submitted", "working")
_ENDINGS = {"failed": "failed", "rejected": "was refused", "canceled": "was cancelled"}
_WAITING_TEXT = {
    CallState.HELD: "Waiting for a person to approve: {}.",
    CallState.UNKNOWN: "Waiting for a person to say whether this ran: {}.",
}


@dataclass(frozen=True)
class TaskSnapshot:
    """A task as read in one transaction."""

    messages: list[TaskMessage]
    runs: list[Run]  # one for each message
    phase: str
    waiting_for: str | None  # describes the human decision that is pending
    seq: int  # of the newest audit record when the task was read
    undone: bool = False  # its run completed without doing what was asked

    @property
    def id(self) -> str:
        return self.messages[-1].task

    @property
    def context(self) -> str:
        return self.messages[-1].context

    @property
    def run(self) -> Run:
        return self.runs[-1]


def load_task(caller: Caller, agent: str, task: str, tx: Transaction) -> TaskSnapshot:
    """Only a task's sender may load it."""
    messages = [one for one in tx.messages.of(task) if (one.sender, one.agent) == (caller.uid, agent)]
    if not messages:
        raise TaskNotFoundError
    runs = [run for one in messages if (run := tx.runs.get(one.run))]
    waiting_for = _waiting_for(tx, runs[-1]) if runs[-1].state is RunState.WAITING else None
    phase = tx.messages.phase_of(task)
    undone = phase == "completed" and fell_short(tx, runs[-1])
    return TaskSnapshot(messages, runs, phase, waiting_for, (tx.records.head() or (0,))[0], undone)


def flags(task: TaskSnapshot) -> Json | None:
    """Metadata for the states that A2A lacks. It goes on the task and on its status updates."""
    if task.run.state is RunState.WAITING:
        return {"epicd": {"waiting": True}}
    return {"epicd": {"undone": True}} if task.undone else None


def _waiting_for(tx: Transaction, run: Run) -> str | None:
    if run.waits_for != "person":
        return None
    for call in tx.calls.open_of(run.id):
        if (child := tx.runs.child_of_call(call.id)) and (found := _waiting_for(tx, child)):
            return found
        if call.state is CallState.UNKNOWN or tx.approvals.pending_for([call.id]):
            return _WAITING_TEXT[call.state].format(answers.action(call.tool))
    return None


def status_at(phase: str, message: types.Message | None, time: str) -> types.TaskStatus:
    found = types.TaskStatus(state=f"TASK_STATE_{phase.upper()}", message=message)
    found.timestamp.FromDatetime(datetime.fromisoformat(time))
    return found


def text_message(task: TaskSnapshot, id_: str, text: str) -> types.Message:
    parts = [types.Part(text=text)]
    return types.Message(message_id=id_, task_id=task.id, context_id=task.context, role="ROLE_AGENT", parts=parts)


@dataclass(frozen=True)
class TaskViews:
    """Builds the protocol's messages about a task for one peer."""

    viewer: Viewer
    deps: A2aDeps

    async def task(self, task: TaskSnapshot, *, with_artifacts: bool = True) -> types.Task:
        history = []
        for message, run in zip(task.messages, task.runs, strict=True):
            asked = text_message(task, message.id, self.viewer.active.redactor.without_either(run.input))
            asked.role = types.Role.ROLE_USER
            history.append(asked)
            if run is not task.run:
                history.append(text_message(task, f"{run.id}-status", await self._answer(run)))
        made = await self.artifacts(task) if with_artifacts else []
        return types.Task(
            id=task.id,
            context_id=task.context,
            status=await self.status(task),
            history=history,
            artifacts=made,
            metadata=flags(task),
        )

    async def status(self, task: TaskSnapshot) -> types.TaskStatus:
        run, text = task.run, None
        if until := await self.deps.store.read(partial(wait_end, run=run)) if run.waits_for == "time" else None:
            text = f"Waiting until {times.to_second(until)}."
        elif run.state is RunState.WAITING:
            text = task.waiting_for or "Waiting: the agent is paused, or something that it needs is not ready."
        elif task.phase == "input_required":
            text = await self._answer(run)
        elif ending := "expired" if run.state is RunState.EXPIRED else _ENDINGS.get(task.phase):
            answer = await self._answer(run)
            text = f"The task {ending}. The daemon's operator can see why under {run.id}.\n{answer}".strip()
        message = text_message(task, f"{run.id}-status", text) if text else None
        return status_at(task.phase, message, run.ended_at or run.created_at)

    async def artifacts(self, task: TaskSnapshot) -> list[types.Artifact]:
        """For a task that has ended: the answer, if it completed, and then the files that its runs saved."""
        if task.phase in OPEN:
            return []
        saved = await self.deps.store.read(lambda tx: [one for run in task.runs for one in tx.artifacts.of_run(run.id)])
        found = [await self._file(one) for one in saved]
        if task.phase == "completed":
            part = types.Part(text=await self._answer(task.run) or "There was nothing to do.", media_type="text/plain")
            found.insert(0, types.Artifact(artifact_id=f"{task.run.id}-answer", name="answer", parts=[part]))
        return found

    async def _answer(self, run: Run) -> str:
        tree = await self.deps.store.read(partial(answers.load_run_tree, run=run))
        return await answers.answer(self.viewer.active, self.deps.planner.excerpt, tree)

    async def _file(self, artifact: Artifact) -> types.Artifact:
        # A peer sees no personal field, whatever its role.
        peer = Viewer(replace(self.viewer.caller, role=Role.OPERATOR), self.viewer.current)
        content = await self.deps.store.read(lambda tx: tx.artifacts.content(artifact.sha256))
        data = await asyncio.to_thread(lambda: redacted_content(peer, artifact, verified_content(artifact, content)))
        name = peer.redact(artifact.name)
        part = types.Part(raw=data, filename=name, media_type=artifact.media_type)
        return types.Artifact(artifact_id=artifact.id, name=name, parts=[part])
