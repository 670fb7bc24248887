"""Runs the blocking planner off the event loop, and keeps its model loaded and its indexes warm."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache, partial
from json import loads
from typing import Protocol, TypeVar

from epicd.config.documents.agent import Agent
from epicd.config.documents.providers import EMBEDDED, default_model
from epicd.config.skills import SkillFile
from epicd.config.snapshot import Snapshot
from epicd.domain.calls import Proposal
from epicd.domain.errors import ConflictError, EpicdError, StoppingError
from epicd.domain.fair_semaphore import FairSemaphore
from epicd.domain.models import Embedder, LanguageModel, ModelSettings, ModelStatus, ProgressCallback
from epicd.domain.planning import Example, QueryAnswer, Stop, Task, ToolMatch
from epicd.domain.timed_wait import wait_for_event
from epicd.domain.tools import Tool
from epicd.domain.values import canonical, shorten
from epicd.gate.catalog import Catalog
from epicd.planner.model.prompts import warm
from epicd.planner.planner import ModelHandoff, Planner
from epicd.planner.skills.routing import SkillChoice, SkillRouter, without_prohibitions
from epicd.planner.skills.steps import plan_with_skills
from epicd.planner.tool_views import ToolViews

log = logging.getLogger(__name__)

T = TypeVar("T")
_INDEXED_AHEAD = 64  # distinct sets of tools; the others are indexed on first use
_START_SECONDS = 3
_RETRY_SECONDS = 60
_FETCHING = ("downloading", "converting")
_NEW_SERVER_SECONDS = 3


class Models(Protocol):
    """Blocking. Loading reports a failure in `status`, and `close` interrupts any work under way."""

    planner: Planner
    language: LanguageModel
    status: ModelStatus

    @property
    def embedder(self) -> Embedder: ...

    def with_progress(self, progress: ProgressCallback) -> LanguageModel: ...

    def load_embedder(self, settings: ModelSettings) -> bool: ...

    def load(self, settings: ModelSettings, warm: Callable[[LanguageModel], None]) -> None: ...

    def close(self) -> None: ...


@dataclass
class ModelProgress:
    """The embedded model's progress on one step. Once abandoned, the model's thread stops at its next batch."""

    tokens: int | None = None  # None until the model has begun
    abandoned: bool = False

    def advance(self, tokens: int) -> None:
        if self.abandoned:
            raise ConflictError("the step was abandoned")
        self.tokens = (self.tokens or 0) + tokens


class PlannerService:
    def __init__(self, models: Models, catalog: Catalog, servers_tried: Callable[[], Awaitable[None]]) -> None:
        self._models = models
        self._catalog = catalog
        self._servers_tried = servers_tried
        # Two threads, so that a plain request does not wait while the model writes.
        self._rules_thread, self._model_thread = ThreadPoolExecutor(1, "planner"), ThreadPoolExecutor(1, "model")
        self._config: Snapshot | None = None
        self._reconfigured = asyncio.Event()
        self._stale = asyncio.Event()
        self._embedder_tried, self._model_tried = asyncio.Event(), asyncio.Event()
        self._has_embedder = False
        self._created = time.monotonic()
        self._model_queue = FairSemaphore()
        self._router = SkillRouter()
        self.views = ToolViews()
        self._closed = self.draining = False
        self.indexed = asyncio.Event()  # the embedder and each server have been tried, and the tools indexed
        self.started = asyncio.Event()  # and the language model has been tried too

    @property
    def status(self) -> ModelStatus:
        status, given = self._models.status, self._config and self._config.runtime.orchestrator
        return status if status.model or not given else replace(status, model=given.title)

    @property
    def ready(self) -> bool:
        return self.started.is_set() and self.status.state == "ready" and not self._closed

    def configure(self, config: Snapshot) -> None:
        self._config = config
        self._reconfigured.set()
        self._stale.set()

    def tools_changed(self) -> None:
        self._stale.set()

    async def keep_loaded(self) -> None:
        while True:
            # Retry a failed download, since at boot the network may not have been up.
            await wait_for_event(self._reconfigured, _RETRY_SECONDS if self.status.detail else None)
            self._reconfigured.clear()
            if not self._config:
                continue
            settings = _settings(self._config)
            self._has_embedder = await asyncio.to_thread(self._models.load_embedder, settings)
            self._embedder_tried.set()
            self._stale.set()
            if self._has_embedder:
                await asyncio.to_thread(self._models.load, settings, warm)
            self._model_tried.set()
            await self.indexed.wait()
            self.started.set()

    async def keep_indexed(self) -> None:
        await self._embedder_tried.wait()
        await self._servers_tried()
        while await self._stale.wait():
            self._stale.clear()
            agents = self._config.agents.values() if self._config and self._has_embedder else ()
            distinct = {(agent.tools, id(_examples(agent))): agent for agent in agents}
            for agent in list(distinct.values())[:_INDEXED_AHEAD]:
                try:
                    tools = self._shown_to(agent, self._catalog.granted(agent.tools))
                    await asyncio.to_thread(self._models.planner.index, tools, _examples(agent))
                except EpicdError as error:
                    log.warning("cannot index the tools of %s: %s", agent.name, error)
            self.indexed.set()

    async def task(self, agent: Agent, scopes: tuple[str, ...], request: str) -> Task:
        tools = self._shown_to(agent, await self.tools(scopes))
        return Task(request, tools, datetime.now().astimezone(), examples=_examples(agent))

    def _shown_to(self, agent: Agent, tools: Sequence[Tool]) -> Sequence[Tool]:
        return self.views.for_agent(tools, agent, self._config) if self._config else tools

    async def route(self, task: Task, skills: Sequence[SkillFile]) -> SkillChoice:
        """Works without an embedder too, since a playbook must still obey its skill's limits."""
        await self._embedder_tried.wait()
        embedder = self._models.embedder if self._has_embedder else None
        task = replace(task, request=await asyncio.to_thread(without_prohibitions, task.request, task.now))
        tools = await self.shortlist(task, 1) if embedder is not None else []
        return await asyncio.to_thread(self._router.route, task.request, skills, embedder, next(iter(tools), None))

    async def is_indexed_soon(self) -> bool:
        """Waits only in the daemon's first seconds, so that a stalled download does not hold up playbooks."""
        await wait_for_event(self.indexed, self._created + _START_SECONDS - time.monotonic())
        return self.indexed.is_set()

    async def route_by_words(self, request: str, skills: Sequence[SkillFile]) -> SkillChoice:
        request = await asyncio.to_thread(without_prohibitions, request, datetime.now().astimezone())
        return await asyncio.to_thread(self._router.route, request, skills, None, None)

    async def plan(self, task: Task, *, follows_skills: bool) -> Proposal | Stop | ModelHandoff:
        """Plans by rules alone. Unless `follows_skills` is set, the task's skills are left for a model to read."""
        await self._embedder_tried.wait()
        planner = self._models.planner
        if follows_skills and task.skills:
            with_skills = partial(plan_with_skills, planner.plan_by_rules, await self.tools(("*",)), task)
            if step := await self._run_on(self._rules_thread, with_skills):
                return step
            task = replace(task, skills=())
        return await self._run_on(self._rules_thread, partial(planner.plan, task))

    async def answer(self, task: Task) -> QueryAnswer | Stop | None:
        await self._embedder_tried.wait()
        return await asyncio.to_thread(self._models.planner.answer, task) if self._has_embedder else None

    async def with_model(self, job: Callable[[LanguageModel], T], agent: str, work: ModelProgress, *, waits: bool) -> T:
        """Runs `job` on the model's thread. Unless `waits` is set, fails while the model is being downloaded."""
        while not self._model_tried.is_set() and (waits or not (self.status.detail or "").startswith(_FETCHING)):
            await asyncio.sleep(0.1)
        try:
            async with self._model_queue.acquire(agent) as waited:
                if waited and self.draining:
                    raise StoppingError
                work.tokens = 0
                return await self._run_on(self._model_thread, partial(job, self._models.with_progress(work.advance)))
        finally:
            work.abandoned = True

    def progress(self, work: ModelProgress) -> str:
        if work.tokens is not None:
            return f"the model is planning ({work.tokens} tokens so far)"
        return f"waiting for the model: {'it is busy' if self._model_tried.is_set() else self.status.detail}"

    async def shortlist(self, task: Task, limit: int) -> list[ToolMatch]:
        await self._embedder_tried.wait()
        return await asyncio.to_thread(self._models.planner.search, task.request, task.tools, limit, task.examples)

    async def excerpt(self, text: str, query: str, tokens: int) -> str:
        """Truncates if there is no embedder, so that a playbook's answer never waits for a model."""
        if self._has_embedder:
            with suppress(EpicdError):
                return await asyncio.to_thread(self._models.planner.excerpt, text, query, tokens)
        return shorten(text, 3 * tokens)

    def stop_waiting(self) -> None:
        self.draining = True
        self._closed = not self.started.is_set()
        for event in (self.started, self.indexed, self._embedder_tried, self._model_tried):
            event.set()

    async def close(self) -> None:
        self._closed = True
        await asyncio.to_thread(self._models.close)
        for thread in (self._rules_thread, self._model_thread):
            thread.shutdown(wait=False, cancel_futures=True)

    async def tools(self, scopes: tuple[str, ...]) -> tuple[Tool, ...]:
        await self.indexed.wait()
        with suppress(TimeoutError):
            async with asyncio.timeout(_NEW_SERVER_SECONDS):
                await self._servers_tried()
        return self._catalog.granted(scopes)

    async def _run_on(self, thread: ThreadPoolExecutor, work: Callable[[], T]) -> T:
        if self._closed:
            raise StoppingError
        return await asyncio.get_running_loop().run_in_executor(thread, work)


def _settings(config: Snapshot) -> ModelSettings:
    given = config.runtime.orchestrator
    if given.provider != EMBEDDED:
        return ModelSettings("")
    model = given.model if "model" in given.model_fields_set else default_model()
    model = model if model.startswith("hf:") else str(config.root / model)
    return ModelSettings(model, given.threads, given.context, given.gpu_layers)


def _examples(agent: Agent) -> tuple[Example, ...]:
    """Returns the same tuple for equal examples, since the planner caches its index by identity."""
    return _interned(canonical([[one.request, one.tool, one.arguments] for one in agent.examples]))


@lru_cache(maxsize=1024)
def _interned(text: str) -> tuple[Example, ...]:
    return tuple(Example(*fields) for fields in loads(text))
