"""Validates a peer's A2A message and starts a run for it."""

import asyncio
from dataclasses import dataclass
from functools import partial
from hashlib import sha256

from a2a import types
from a2a.utils import errors
from google.protobuf.json_format import MessageToDict  # type: ignore[import-untyped, unused-ignore]

from epicd.agent.context_loader import ContextItem
from epicd.config.documents.a2a_card import CardSkill
from epicd.config.documents.agent import Agent
from epicd.daemon.a2a import tasks
from epicd.daemon.a2a.cards import offers
from epicd.daemon.a2a.deps import A2aDeps
from epicd.daemon.api.request import MAX_INPUT, ApiRequest
from epicd.domain.calls import Trust
from epicd.domain.errors import ForbiddenError, TooLargeError
from epicd.domain.names import did_you_mean
from epicd.domain.threads import SKILL
from epicd.domain.values import Json, digest, shorten
from epicd.runs.admission import AdmittedRun, RunLimits, RunRequest
from epicd.store.database import Transaction
from epicd.store.messages import TaskMessage

CHANNEL = "a2a"
MAX_ID = 200
MAX_PARTS = 100
MAX_FILES = 10
MAX_DATA_BYTES = 1 << 20
MAX_MESSAGES = 50  # in one task


@dataclass(frozen=True)
class _Destination:
    """The task, context and thread that a message joins."""

    task: str | None
    context: str | None
    thread: str | None
    skill: str | None
    chain: tuple[str, ...] = ()


class MessageIntake:
    def __init__(self, req: ApiRequest, agent: Agent, deps: A2aDeps, params: types.SendMessageRequest) -> None:
        self._req, self._agent, self._deps, self._message = req, agent, deps, params.message
        _check(params)
        parts = params.message.parts
        self._text = "\n".join(one.text for one in parts if one.HasField("text"))
        self._files = tuple((one.filename or "file", one.raw) for one in parts if one.HasField("raw"))
        self._data = [_restore_integers(MessageToDict(one.data)) for one in parts if one.HasField("data")]
        if len(self._text) > MAX_INPUT or len(self._files) > MAX_FILES:
            raise TooLargeError(f"a message may hold {MAX_INPUT:,} characters of text and {MAX_FILES} files")
        metadata = MessageToDict(params.metadata) | MessageToDict(params.message.metadata)
        self._skill, self._chain = _skill_id(metadata), _chain(metadata)

    async def admit(self) -> tasks.TaskSnapshot:
        """Returns the message's task. A duplicate message starts no run."""
        req = self._req
        try:
            self._deps.admission.check_chain(self._chain, self._agent.name)
        except ForbiddenError as error:  # clients show the message of an A2A error, but not that of a 403
            await self._deps.refusals.record(req.caller, f"POST {req.http.url.path}", str(error))
            raise errors.InvalidParamsError(str(error)) from None
        hash_ = await asyncio.to_thread(self._hash)
        found = await self._deps.store.read(partial(self._locate, hash_))
        sender = f"messages {req.caller.uid} {self._agent.name}"
        while isinstance(found, _Destination):
            with self._deps.queue_slot(self._agent.name):
                start = await asyncio.to_thread(self._deps.admission.prepare, req.caller, self._request(found))
                found = await self._deps.store.transact(partial(self._store, hash_, found, start), lock=sender)
        return found

    def _hash(self) -> str:
        files = [[name, sha256(data).hexdigest()] for name, data in self._files]
        return digest([self._req.without_secrets([self._text, self._data]), files, self._skill])

    def _locate(self, hash_: str, tx: Transaction) -> _Destination | tasks.TaskSnapshot:
        message, sender, name = self._message, self._req.caller.uid, self._agent.name
        if earlier := tx.messages.sent(sender, name, message.message_id):
            if earlier.sha256 != hash_:
                raise errors.InvalidParamsError("another message had this messageId; give each its own")
            return tasks.load_task(self._req.caller, name, earlier.task, tx)
        if not message.task_id:
            context = message.context_id or None
            return _Destination(None, context, context and tx.messages.thread_of(sender, name, context), self._skill)
        task = tasks.load_task(self._req.caller, name, message.task_id, tx)
        last = task.messages[-1]
        if message.context_id not in ("", last.context):
            raise errors.InvalidParamsError("contextId is not that of the task")
        if task.phase != "input_required" or len(task.messages) >= MAX_MESSAGES:
            raise errors.UnsupportedOperationError(
                f"a task takes a message only while it needs input, {MAX_MESSAGES} at most; "
                "send one with its contextId and no taskId"
            )
        thread = tx.messages.thread_of(sender, name, last.context)
        return _Destination(last.task, last.context, thread, last.skill, task.run.chain)

    def _request(self, destination: _Destination) -> RunRequest:
        offer = self._offer(destination.skill)
        return RunRequest(
            self._agent.name,
            RunLimits(offer.tools),
            input=self._text,
            thread=destination.thread,
            persona=offer.persona,
            files=self._files,
            event=self._data[0] if len(self._data) == 1 else self._data or None,
            channel=CHANNEL,
            trace=self._req.trace,
            chain=destination.chain or self._chain,
        )

    def _offer(self, skill: str | None) -> CardSkill:
        offered = offers(self._req.config, self._agent)
        if skill not in (None, self._agent.name, *offered):
            hint = did_you_mean(str(skill), offered) or "; its card lists them"
            raise errors.InvalidParamsError(f'the agent has no skill "{shorten(str(skill), 100)}"{hint}')
        return offered.get(skill or self._agent.name) or CardSkill(id=self._agent.name)

    def _store(
        self, hash_: str, destination: _Destination, start: AdmittedRun, tx: Transaction
    ) -> _Destination | tasks.TaskSnapshot:
        if (now := self._locate(hash_, tx)) != destination:  # another message arrived while the files were read
            tx.lock(None if isinstance(now, _Destination) else now.run.id)  # or the run could end between the reads
            return now
        run = start(tx)
        assert run.thread
        if chosen := self._req.config.skills_of(self._agent).get(destination.skill or ""):
            item = ContextItem(SKILL, chosen.skill.name, vars(chosen.skill), Trust.INTERNAL)
            tx.attachments.add(self._deps.context_loader.attachment(run.id, item))
        message = TaskMessage(
            run=run.id,
            sender=run.caller.uid,
            agent=run.agent,
            id=self._message.message_id,
            sha256=hash_,
            task=destination.task or run.id,
            context=destination.context or run.thread,
            skill=destination.skill,
        )
        tx.messages.add(message)
        self._deps.journal.record(
            tx,
            "a2a.received",
            run,
            actor=run.caller.user,
            message=message.id,
            task=message.task,
            skill=destination.skill,
        )
        return tasks.load_task(run.caller, run.agent, message.task, tx)


def _check(params: types.SendMessageRequest) -> None:
    message = params.message
    if params.configuration.HasField("task_push_notification_config"):
        raise errors.PushNotificationNotSupportedError
    if message.role != types.Role.ROLE_USER:
        raise errors.InvalidParamsError("a message's role must be that of a user")
    if max(map(len, (message.message_id, message.context_id, message.task_id))) > MAX_ID:
        raise errors.InvalidParamsError(f"an id may be {MAX_ID} characters long")
    if len(message.parts) > MAX_PARTS:
        raise TooLargeError(f"a message may hold {MAX_PARTS} parts")
    if sum(one.data.ByteSize() for one in message.parts) > MAX_DATA_BYTES:
        raise TooLargeError(f"a message may hold {MAX_DATA_BYTES >> 20} MiB of data parts; send more as a file")
    for part in message.parts:
        if part.HasField("url"):
            raise errors.ContentTypeNotSupportedError("a file is never fetched by its URL; send its bytes")
        if part.WhichOneof("content") is None or len(part.filename) > 255:
            raise errors.InvalidParamsError("each part holds text, data, or a file with a name of up to 255 characters")


def _restore_integers(value: object) -> object:
    """The protocol has only floating-point numbers, and a tool that takes a port wants 22, not 22.0."""
    if isinstance(value, dict):
        return {key: _restore_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(_restore_integers, value)]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def _skill_id(metadata: Json) -> str | None:
    skill = metadata.get("skillId", metadata.get("skill_id"))
    if not isinstance(skill, str | None):
        raise errors.InvalidParamsError("metadata.skillId must be text")
    return skill or None


def _chain(metadata: Json) -> tuple[str, ...]:
    """Admission limits the chain's length."""
    ours = metadata.get("epicd", {})
    chain = ours.get("chain", []) if isinstance(ours, dict) else None
    if not isinstance(chain, list) or not all(isinstance(mark, str) for mark in chain):
        raise errors.InvalidParamsError("metadata.epicd.chain must be a list of ids")
    return tuple(chain)
