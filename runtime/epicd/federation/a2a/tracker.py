"""Builds a task's request, and tracks the task's state from its events."""

import json
from collections.abc import Iterable
from uuid import uuid4

from a2a import types as a2a
from google.protobuf.json_format import MessageToDict  # type: ignore[import-untyped, unused-ignore]

from epicd.domain.delegation import TaskState, TaskUpdate
from epicd.domain.values import Json, map_strings, storable, value_fault
from epicd.federation.a2a.transport import MAX_BYTES

_MAX_ID = 256
_ARTIFACT_BYTES = 100  # overhead counted for each artifact, besides its id and its text
_STATES: dict[int, tuple[TaskState, str]] = {
    a2a.TaskState.TASK_STATE_INPUT_REQUIRED: ("failed", "the remote agent needs more to go on"),
    a2a.TaskState.TASK_STATE_AUTH_REQUIRED: ("waiting", ""),
    a2a.TaskState.TASK_STATE_COMPLETED: ("succeeded", ""),
    a2a.TaskState.TASK_STATE_FAILED: ("failed", "the remote task failed"),
    a2a.TaskState.TASK_STATE_REJECTED: ("failed", "the remote agent rejected the task"),
    a2a.TaskState.TASK_STATE_CANCELED: ("failed", "the remote task was cancelled"),
}


def request_for(text: str, chain: tuple[str, ...], skill: str | None) -> a2a.SendMessageRequest:
    message = a2a.Message(message_id=str(uuid4()), role=a2a.Role.ROLE_USER, parts=[a2a.Part(text=text)])
    message.metadata.update({"epicd": {"chain": list(chain)}} | ({"skillId": skill} if skill else {}))
    return a2a.SendMessageRequest(message=message)


class TaskTracker:
    """Raises ValueError for an event that cannot be stored."""

    def __init__(self, remote_id: str = "") -> None:
        self._id = remote_id
        self._state: int = a2a.TaskState.TASK_STATE_WORKING
        self._message = ""
        self._flags: Json = {}  # sent by another epicd, for states that the protocol lacks
        self._artifacts: dict[str, list[str]] = {}
        self._size = 0

    def apply(self, event: a2a.StreamResponse) -> TaskUpdate:
        if event.HasField("task"):
            self._artifacts, self._size = {}, 0
            for artifact in event.task.artifacts:
                self._add_artifact(artifact, append=False)
            replies = [one for one in event.task.history if one.role == a2a.Role.ROLE_AGENT]
            self._set_status(event.task.id, event.task, _text(replies[-1].parts, "\n") if replies else "")
        elif event.HasField("status_update"):
            self._set_status(event.status_update.task_id, event.status_update, self._message)
        elif event.HasField("artifact_update"):
            self._set_id(event.artifact_update.task_id)
            self._add_artifact(event.artifact_update.artifact, append=event.artifact_update.append)
        elif event.HasField("message"):
            self._message = _text(event.message.parts, "\n")
            if not self._id:  # an answer with no task
                self._state = a2a.TaskState.TASK_STATE_COMPLETED
        state, ending = _STATES.get(self._state, ("working", ""))
        if state == "working" and self._flags.get("waiting") is True:
            state = "waiting"
        text = "" if state == "working" else ": ".join(filter(None, [ending, self._message]))
        if state == "succeeded":
            text = "\n".join(filter(None, map("".join, self._artifacts.values()))) or text
            state = "failed" if self._flags.get("undone") is True else state
        stored = map_strings(MessageToDict(event), storable)
        asks = self._state == a2a.TaskState.TASK_STATE_INPUT_REQUIRED
        fault = value_fault(stored)
        return TaskUpdate({"omitted": fault} if fault else stored, self._id, state, text, asks)

    def _set_id(self, remote_id: str) -> None:
        if len(remote_id) > _MAX_ID or not remote_id.isprintable():
            raise ValueError(f"a task's id is up to {_MAX_ID} printable characters")
        if remote_id and self._id not in ("", remote_id):
            raise ValueError("it is about another task")
        self._id = self._id or remote_id

    def _set_status(self, remote_id: str, update: a2a.Task | a2a.TaskStatusUpdateEvent, fallback: str) -> None:
        """An earlier message can serve as the answer, but not as the reason for a failure."""
        self._set_id(remote_id)
        status, flags = update.status, MessageToDict(update.metadata).get("epicd")
        self._flags = flags if isinstance(flags, dict) else {}
        completed = status.state == a2a.TaskState.TASK_STATE_COMPLETED
        self._state, self._message = status.state, _text(status.message.parts, "\n") or fallback * completed

    def _add_artifact(self, artifact: a2a.Artifact, *, append: bool) -> None:
        name, text = artifact.artifact_id, _text(artifact.parts, "")
        if not append and name in self._artifacts:
            self._size -= sum(map(len, self._artifacts[name]))
            self._artifacts[name] = []
        self._size += len(text) + (0 if name in self._artifacts else len(name) + _ARTIFACT_BYTES)
        if self._size > MAX_BYTES:
            raise ValueError(f"the answer is larger than {MAX_BYTES >> 20} MiB")
        self._artifacts.setdefault(name, []).extend(filter(None, [text]))


def _text(parts: Iterable[a2a.Part], separator: str) -> str:
    """A file appears by name only; it is not fetched or stored."""
    texts = []
    for part in parts:
        if part.HasField("text"):
            texts.append(part.text)
        elif part.HasField("data"):
            texts.append(json.dumps(MessageToDict(part.data), ensure_ascii=False) + "\n" * (not separator))
        else:
            texts.append(f"[file {part.filename or part.media_type}]".replace(" ]", "]") + "\n" * (not separator))
    return separator.join(texts)
