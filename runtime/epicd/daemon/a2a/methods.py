"""Implements the A2A methods, for one request from one caller to one agent."""

import logging
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from datetime import UTC
from functools import partial
from typing import NoReturn

from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers.request_handler import RequestHandler
from a2a.utils import errors
from a2a.utils.constants import DEFAULT_LIST_TASKS_PAGE_SIZE
from a2a.utils.proto_utils import validate_proto_required_fields
from a2a.utils.task import apply_history_length, validate_history_length, validate_page_size

from epicd.config.documents.agent import Agent
from epicd.daemon.a2a import cards, progress, tasks
from epicd.daemon.a2a.deps import A2aDeps
from epicd.daemon.a2a.intake import MessageIntake
from epicd.daemon.api.request import ApiRequest
from epicd.domain import times
from epicd.domain.errors import EpicdError, InvalidError, TooLargeError
from epicd.store.database import Transaction
from epicd.store.messages import TaskFilter

log = logging.getLogger(__name__)

SEND_SECONDS = 600
CANCEL_SECONDS = 3
MAX_LISTED_BYTES = 64 << 20


class A2aHandler(RequestHandler):
    def __init__(self, req: ApiRequest, agent: Agent, deps: A2aDeps) -> None:
        self._req, self._agent, self._deps = req, agent, deps
        self._views = tasks.TaskViews(req, deps)
        self.http_error: EpicdError | None = None  # needs its own HTTP status, which the SDK cannot send

    async def on_message_send(self, params: types.SendMessageRequest, context: ServerCallContext) -> types.Task:
        with self._protocol_errors():
            task = await self._admit(params)
            if not params.configuration.return_immediately:
                task = await progress.wait_for_task(self._views, task, SEND_SECONDS, or_waiting=True)
            return apply_history_length(await self._views.task(task), params.configuration)

    async def on_message_send_stream(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with self._protocol_errors():
            async with aclosing(progress.events(self._views, await self._admit(params))) as events:
                async for one in events:
                    yield apply_history_length(one, params.configuration) if isinstance(one, types.Task) else one

    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with self._protocol_errors():
            task = await self._deps.store.read(partial(self._load, params.id))
            if task.phase not in (*tasks.OPEN, "input_required"):
                raise errors.UnsupportedOperationError("the task has ended; get it instead")
            async with aclosing(progress.events(self._views, task)) as events:
                async for one in events:
                    yield one

    async def on_get_task(self, params: types.GetTaskRequest, context: ServerCallContext) -> types.Task:
        with self._protocol_errors():
            validate_history_length(params)
            task = await self._deps.store.read(partial(self._load, params.id))
            return apply_history_length(await self._views.task(task), params)

    async def on_list_tasks(
        self, params: types.ListTasksRequest, context: ServerCallContext
    ) -> types.ListTasksResponse:
        with self._protocol_errors():
            size = params.page_size if params.HasField("page_size") else DEFAULT_LIST_TASKS_PAGE_SIZE
            validate_page_size(size)
            validate_history_length(params)
            time, mark, id_ = params.page_token.partition("/")
            if params.page_token and not (mark and id_.startswith("run-")):
                raise InvalidError("pageToken is not one that a list gave")
            wanted, past = self._selection(params), (time, id_) if mark else None
            count, found = await self._deps.store.read(lambda tx: tx.messages.tasks(wanted, past, size + 1))
            token = "/".join(found[size - 1]) if len(found) > size else ""
            page, size_so_far = types.ListTasksResponse(page_size=size, total_size=count, next_page_token=token), 0
            for _, id_ in found[:size]:
                task = await self._deps.store.read(partial(self._load, id_))
                view = await self._views.task(task, with_artifacts=params.include_artifacts)
                page.tasks.append(apply_history_length(view, params))
                if (size_so_far := size_so_far + page.tasks[-1].ByteSize()) > MAX_LISTED_BYTES:
                    raise TooLargeError(f"a page may hold {MAX_LISTED_BYTES >> 20} MiB; ask for a smaller pageSize")
            return page

    async def on_cancel_task(self, params: types.CancelTaskRequest, context: ServerCallContext) -> types.Task:
        req = self._req

        def cancel(tx: Transaction) -> tasks.TaskSnapshot:
            task = self._load(params.id, tx)
            if task.phase == "input_required":  # its run has ended, so only the question is left to withdraw
                tx.runs.update(task.run, asking=False, cancelled_by=req.caller.user)
                self._deps.journal.record(tx, "a2a.withdrawn", task.run, actor=req.caller.user, task=task.id)
            elif task.phase not in tasks.OPEN:
                raise errors.TaskNotCancelableError("the task has ended")
            elif not task.run.cancelled_by:
                self._deps.steering.cancel(tx, req.caller, task.run)
            return task

        with self._protocol_errors():
            task = await self._deps.store.transact(cancel)
            task = await progress.wait_for_task(self._views, task, CANCEL_SECONDS, or_waiting=False)
            return await self._views.task(task)

    async def on_get_extended_agent_card(
        self, params: types.GetExtendedAgentCardRequest, context: ServerCallContext
    ) -> types.AgentCard:
        return cards.card(self._req, self._agent)

    async def _no_push(self, params: object, context: ServerCallContext) -> NoReturn:
        raise errors.PushNotificationNotSupportedError

    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push

    async def _admit(self, params: types.SendMessageRequest) -> tasks.TaskSnapshot:
        validate_proto_required_fields(params)
        validate_history_length(params.configuration)
        return await MessageIntake(self._req, self._agent, self._deps, params).admit()

    def _load(self, id_: str, tx: Transaction) -> tasks.TaskSnapshot:
        if not id_:
            raise InvalidError("the task's id is missing")
        return tasks.load_task(self._req.caller, self._agent.name, id_, tx)

    def _selection(self, params: types.ListTasksRequest) -> TaskFilter:
        if params.status not in types.TaskState.values():
            raise InvalidError("status is not a state of a task")
        phase = types.TaskState.Name(params.status).removeprefix("TASK_STATE_").lower() if params.status else None
        since = params.status_timestamp_after.ToDatetime(UTC) if params.HasField("status_timestamp_after") else None
        uid, name = self._req.caller.uid, self._agent.name
        return TaskFilter(uid, name, params.context_id or None, phase, times.stamp(since) if since else None)

    @contextmanager
    def _protocol_errors(self) -> Iterator[None]:
        """Converts errors to A2A errors, since the SDK would send any other error's text to the peer."""
        try:
            yield
        except errors.A2AError:
            raise
        except InvalidError as error:
            raise errors.InvalidParamsError(self._req.without_secrets(str(error))) from None
        except EpicdError as error:
            self.http_error = error
            raise errors.InternalError(error.code) from None
        except Exception:
            log.exception("an A2A request failed")
            raise errors.InternalError("an internal error; see the daemon's log") from None
