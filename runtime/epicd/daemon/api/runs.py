"""Routes that start, read, wait for, cancel and steer runs."""

import asyncio
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from pydantic import Base64Bytes, Field
from starlette.responses import JSONResponse, Response

from epicd.agent.correlation import correlate
from epicd.agent.retry import RunRetrier
from epicd.audit.log import AuditLog
from epicd.config.documents.fields import Duration, Name
from epicd.daemon.api.listing import stream_rows
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import MAX_INPUT, ApiRequest, ListQuery, ReasonBody, RequestModel, SearchQuery, WaitOption
from epicd.domain import times
from epicd.domain.calls import CallState
from epicd.domain.errors import InvalidError, TooLargeError
from epicd.domain.runs import Run, RunFilter, RunState
from epicd.domain.search_words import parse_words
from epicd.domain.timed_wait import wait_for_event
from epicd.domain.undos import UndoState
from epicd.domain.values import Json, canonical
from epicd.gate.checks import MAX_ARGUMENT_BYTES
from epicd.gate.decisions import DecisionService
from epicd.reports.run_search import find_runs
from epicd.reports.run_view import RunView, run_view, timeline_view
from epicd.reports.step_view import StepTree, StepView, call_deadlines
from epicd.runs.admission import Admission, ReserveSlot, RunLimits, RunRequest
from epicd.runs.context import RunContext, load_context
from epicd.runs.progress import latest_progress
from epicd.runs.run_events import RunEvents
from epicd.runs.steering import Steering
from epicd.runs.undos import UndoLedger
from epicd.runs.visibility import may_see_run, visible_run
from epicd.store.database import Store, Transaction

MAX_EVENT_BYTES = 1 << 20
_FOUND, _MAX_FOUND = 100, 1000
_NOT_ACTIVE = [f"run.{state}" for state in RunState if not state.active]


class _Start(WaitOption):
    agent: str = Field(max_length=200)
    scopes: tuple[str, ...] | None = Field(None, max_length=1000)
    endpoints: tuple[str, ...] | None = Field(None, max_length=1000)
    expires: Duration | None = None
    workspace: Name | None = None


class _Attachment(RequestModel):
    name: str = Field(max_length=255)
    data: Base64Bytes


class _Request(_Start):
    input: str = Field("", max_length=MAX_INPUT)
    thread: str | None = Field(None, min_length=1, max_length=200)
    persona: str | None = Field(None, max_length=200)
    test: bool = False
    dry_run: bool = False
    event: object = None
    attachments: list[_Attachment] = Field([], max_length=10)


class _Steer(WaitOption):
    input: str = Field(pattern=r"\S", max_length=MAX_INPUT)


class _Direct(_Start):
    tool: str = Field(pattern=r"^[\w./:-]{1,200}$")
    arguments: dict[str, Any] = Field({})


class _Listing(ListQuery, SearchQuery):
    before: str | None = None
    state: RunState | None = None
    results: bool = True


class _Resolution(ReasonBody):
    outcome: Literal["succeeded", "failed"]
    call: str | None = Field(None, max_length=200)


@dataclass(frozen=True)
class RunsApi:
    store: Store
    decisions: DecisionService
    admission: Admission
    steering: Steering
    retrier: RunRetrier
    undos: UndoLedger
    run_events: RunEvents
    queue_slot: ReserveSlot
    audit: AuditLog
    _searching: asyncio.Lock = field(default_factory=asyncio.Lock)  # a search's cost grows with the store

    @operation("Start a run from a request in words")
    async def start(self, req: ApiRequest, body: _Request) -> RunView:
        if body.test and body.thread:
            raise InvalidError("a test run belongs to no thread")
        if len(canonical(body.event)) > MAX_EVENT_BYTES:
            raise TooLargeError(f"an event may hold {MAX_EVENT_BYTES >> 20} MiB")
        files = tuple((one.name, one.data) for one in body.attachments)
        options = body.model_dump(include={"input", "thread", "persona", "test", "dry_run"})
        request = _request(req, body, files=files, event=body.event, **options)
        return await self.launch(req, request, body.wait)

    @operation("Start a run of one call, with no model")
    async def call(self, req: ApiRequest, body: _Direct) -> RunView:
        if len(canonical(body.arguments)) > MAX_ARGUMENT_BYTES:
            raise TooLargeError(f"a call's arguments may hold {MAX_ARGUMENT_BYTES >> 20} MiB")
        request = _request(req, body, direct={"tool": body.tool, "arguments": body.arguments})
        return await self.launch(req, request, body.wait)

    @operation("Get a run, or wait for it")
    async def show(self, req: ApiRequest, query: WaitOption) -> RunView:
        return await self.wait_for_run(req, req.id, query.wait)

    @operation("List runs, newest first", list[RunView])
    async def index(self, req: ApiRequest, query: _Listing) -> Response:
        """`before` is a run's id. A search with `q` gives 100 runs unless `limit` says otherwise, and 1,000 at most."""

        def view(tx: Transaction, run: Run) -> RunView | None:
            visible = may_see_run(req, tx, run)
            return run_view(req, tx, run, results=query.results) if visible else None

        def found() -> list[RunView | None]:
            runs = find_runs(self.audit, req, words, among, query.limit or _FOUND)
            return [self.store.read_blocking(partial(view, run=run)) for run in runs]

        words, (since, until), before = parse_words(query.q), query.period(), query.before
        past = await self.store.read(lambda tx: visible_run(req, tx, before).number) if before else None
        if not words:
            filters = {"agent": query.agent, "state": query.state, "since": since, "until": until}
            return await stream_rows(
                self.store, lambda tx: tx.runs, view, query.limit, newest_first=True, past=past, **filters
            )
        if (query.limit or 0) > _MAX_FOUND:
            raise InvalidError(f"a search gives {_MAX_FOUND:,} runs at most; ask for the rest with before")
        among = RunFilter(query.agent, query.state, since, until, past)
        async with self._searching:
            return JSONResponse(await asyncio.to_thread(found))

    @operation("Where a run's time and tokens went")
    async def timeline(self, req: ApiRequest) -> list[Json]:
        return await self.store.read(lambda tx: timeline_view(tx, visible_run(req, tx, req.id)))

    @operation("A run's playbook, with what came of each step", heavy=True)
    async def steps(self, req: ApiRequest) -> list[StepView]:
        def read(tx: Transaction) -> tuple[RunContext, dict[str, str | None]] | None:
            if (run := visible_run(req, tx, req.id)).driver != "playbook" or run.pruned_at:
                return None
            context = load_context(tx, run).without_superseded()
            return context, call_deadlines(tx, context)

        found = await self.store.read(read)
        return await asyncio.to_thread(lambda: StepTree(req, *found).views()) if found else []

    @operation("The entities that several servers named in a run", heavy=True)
    async def entities(self, req: ApiRequest) -> list[Json]:
        calls = await self.store.read(lambda tx: tx.calls.of(visible_run(req, tx, req.id).id))
        return [vars(one) for one in await asyncio.to_thread(correlate, calls, req.active.redactor)]

    @operation("Record the outcome of an unknown call")
    async def resolve(self, req: ApiRequest, body: _Resolution) -> RunView:
        await self.decisions.resolve(req.id, body.call, req.caller, CallState(body.outcome), body.reason)
        return await self.wait_for_run(req, req.id, 0)

    @operation("Cancel a run")
    async def cancel(self, req: ApiRequest, body: WaitOption) -> RunView:
        await self.store.transact(lambda tx: self.steering.cancel(tx, req.caller, visible_run(req, tx, req.id)))
        return await self.wait_for_run(req, req.id, body.wait)

    @operation("Go on with a failed run from its failed step")
    async def retry(self, req: ApiRequest, body: WaitOption) -> RunView:
        with self.queue_slot((await self.store.read(lambda tx: visible_run(req, tx, req.id))).agent):
            await self.store.transact(lambda tx: self.retrier.retry(tx, req.caller, visible_run(req, tx, req.id)))
        return await self.wait_for_run(req, req.id, body.wait)

    @operation("Make a run's outstanding undos now, newest first")
    async def undo(self, req: ApiRequest, body: WaitOption) -> RunView:
        def is_under_way(tx: Transaction) -> bool:
            undos = tx.undos.of_family(req.id)
            making = (tx.runs.get(one.undo_run) for one in undos if one.state is UndoState.RUNNING and one.undo_run)
            is_due = any(one.due_at and one.due_at <= times.now() for one in undos)
            return is_due or any(run and run.waits_for != "person" for run in making)

        await self.store.transact(lambda tx: self.undos.request(tx, req.caller, visible_run(req, tx, req.id)))
        deadline = time.monotonic() + body.wait
        while time.monotonic() < deadline and not self.run_events.stopped and await self.store.read(is_under_way):
            await asyncio.sleep(0.1)
        return await self.wait_for_run(req, req.id, 0)

    @operation("Give a run a new instruction")
    async def steer(self, req: ApiRequest, body: _Steer) -> RunView:
        await self.store.transact(
            lambda tx: self.steering.steer(tx, req.caller, visible_run(req, tx, req.id), body.input)
        )
        return await self.wait_for_run(req, req.id, body.wait)

    async def launch(self, req: ApiRequest, request: RunRequest, seconds: float) -> RunView:
        """Starts a run, and waits up to `seconds` for it to end or to need a person."""
        with ExitStack() as stack:
            with self.queue_slot(request.agent):
                prepare = partial(self.admission.prepare, req.caller, request)
                start = await asyncio.to_thread(prepare) if request.files or request.event else prepare()
                run_id = start.context.run.id
                changed = stack.enter_context(self.run_events.watching(run_id, *_NOT_ACTIVE))
                await self.store.transact(start, run=run_id)
            deadline = time.monotonic() + seconds
            if seconds and not self.run_events.stopped:
                await wait_for_event(changed, seconds)
        return await self.wait_for_run(req, run_id, deadline - time.monotonic())

    async def wait_for_run(self, req: ApiRequest, run_id: str, seconds: float) -> RunView:
        def read(even_if_active: bool, tx: Transaction) -> RunView | None:
            run = visible_run(req, tx, run_id)
            return run_view(req, tx, run) if even_if_active or not run.is_busy else None

        deadline = time.monotonic() + seconds
        with self.run_events.watching(run_id, *_NOT_ACTIVE) as changed:
            while True:
                changed.clear()
                left = deadline - time.monotonic()
                if view := await self.store.read(partial(read, self.run_events.stopped or left <= 0)):
                    for call in (one for one in view["calls"] if one["state"] == CallState.RUNNING):
                        call["progress"] = req.redact(latest_progress(self.run_events, run_id, call["id"]))
                    return view
                await wait_for_event(changed, left)


def _request(req: ApiRequest, body: _Start, **what: Any) -> RunRequest:
    limits = RunLimits(body.scopes, body.endpoints, body.expires)
    return RunRequest(body.agent, limits, trace=req.trace, workspace=body.workspace, **what)
