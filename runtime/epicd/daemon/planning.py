"""Puts the blocking planner behind the event loop, and keeps its model loaded and its indexes warm."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import lru_cache, partial
from json import loads
from typing import Protocol, TypeVar

from epicd.agent.skill_routing import Router, Routing, wanted
from epicd.agent.skill_steps import plan_with_skills
from epicd.config import paths
from epicd.config.documents.agent import Agent
from epicd.config.documents.providers import EMBEDDED
from epicd.config.skills import SkillFile
from epicd.config.snapshot import Snapshot
from epicd.domain.calls import Proposal
from epicd.domain.chat import estimate_tokens
from epicd.domain.errors import EpicdError, StoppingError
from epicd.domain.models import Embedder, Language, ModelSettings, ModelStatus
from epicd.domain.planning import Example, Match, Planner, Stop, Task
from epicd.domain.skills import Skill, forbidding
from epicd.domain.tools import Tool
from epicd.domain.values import canonical, shorten
from epicd.gate.catalog import Catalog
from epicd.gate.roster import Rosters
from epicd.gate.turns import Turns
from epicd.knowledge.excerpt import excerpt
from epicd.models.local import LocalModels
from epicd.planner.local import LocalPlanner

log = logging.getLogger(__name__)

T = TypeVar("T")
_INDEXED_AHEAD = 64  # distinct sets of tools; the others are indexed on first use
_NARROWED_KEPT = 64
_RETRY_SECONDS = 60
_NEW_SERVER_SECONDS = 3


class Models(Protocol):
    """Blocking. `load` reports a failure in `status`, and `close` cuts short whatever is under way."""

    planner: Planner
    language: Language
    status: ModelStatus

    @property
    def embedder(self) -> Embedder: ...

    def load(self, settings: ModelSettings) -> None: ...

    def close(self) -> None: ...


class Embedded(LocalModels):
    def __init__(self, on_latency: Callable[[str, float], None]) -> None:
        super().__init__(paths.cache_dir(), on_latency)
        self.planner: Planner = LocalPlanner(self.language, self.embedder)


class Planning:
    def __init__(self, models: Models, catalog: Catalog, servers_tried: Callable[[], Awaitable[None]]) -> None:
        self._models = models
        self._catalog = catalog
        self._servers_tried = servers_tried
        self._thread = ThreadPoolExecutor(1, "planner")
        self._config: Snapshot | None = None
        self._reconfigured = asyncio.Event()
        self._stale = asyncio.Event()
        self._model_tried = asyncio.Event()
        self._turns = Turns()
        self._router = Router()
        self._rosters = Rosters()
        self._narrowed: dict[object, tuple[Sequence[Tool], tuple[Tool, ...]]] = {}
        self._closed = self.draining = False
        self.started = asyncio.Event()  # the model and each server have been tried, and the tools indexed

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
            # A download that failed at boot, before the network was up, is tried again.
            with suppress(TimeoutError):
                async with asyncio.timeout(_RETRY_SECONDS if self.status.detail else None):
                    await self._reconfigured.wait()
            self._reconfigured.clear()
            if self._config:
                await asyncio.to_thread(self._models.load, _settings(self._config))
                self._model_tried.set()
                self._stale.set()

    async def keep_indexed(self) -> None:
        await self._model_tried.wait()
        await self._servers_tried()
        while await self._stale.wait():
            self._stale.clear()
            agents = self._config.agents.values() if self._config and self.status.state == "ready" else ()
            distinct = {(agent.tools, id(_examples(agent))): agent for agent in agents}
            for agent in list(distinct.values())[:_INDEXED_AHEAD]:
                try:
                    await asyncio.to_thread(
                        self._models.planner.index, self._catalog.granted(agent.tools), _examples(agent)
                    )
                except EpicdError as error:
                    log.warning("cannot index the tools of %s: %s", agent.name, error)
            self.started.set()

    async def task(self, agent: Agent, scopes: tuple[str, ...], request: str) -> Task:
        tools = await self.tools(scopes)
        tools = self._rosters.shown_to(agent, tools, self._config) if self._config else tools
        return Task(request, tools, datetime.now().astimezone(), examples=_examples(agent))

    def narrowed(self, tools: Sequence[Tool], skills: Sequence[Skill]) -> Sequence[Tool]:
        """Those that the skills leave. It is the same tuple each time, which is how the planner finds its index."""
        if not (limits := tuple(one.tools for one in skills if one.tools is not None)):
            return tools
        if (key := (id(tools), limits)) not in self._narrowed:
            if len(self._narrowed) >= _NARROWED_KEPT:
                self._narrowed.clear()
            # Holding `tools` keeps its id from being reused.
            self._narrowed[key] = tools, tuple(one for one in tools if not forbidding(skills, one.name))
        return self._narrowed[key][1]

    async def route(self, task: Task, skills: Sequence[SkillFile]) -> Routing:
        """Without a model, a playbook must still meet its skill's limits."""
        await self._model_tried.wait()
        embedder = self._models.embedder if self.status.state == "ready" else None
        task = replace(task, request=await asyncio.to_thread(wanted, task.request, task.now))
        tools = await self.shortlist(task, 1) if embedder is not None else []
        return await asyncio.to_thread(self._router.route, task.request, skills, embedder, next(iter(tools), None))

    async def plan(self, task: Task, agent: str, known: Sequence[Tool] = ()) -> Proposal | Stop:
        await self._model_tried.wait()
        async with self._turns.taken(agent) as waited:
            if waited and self.draining:
                raise StoppingError
            return await self._think(partial(plan_with_skills, self._models.planner.plan, known, task))

    async def shortlist(self, task: Task, limit: int) -> list[Match]:
        await self._model_tried.wait()
        return await asyncio.to_thread(self._models.planner.search, task.request, task.tools, limit, task.examples)

    async def excerpt(self, text: str, query: str, tokens: int) -> str:
        if self.status.state == "ready":
            with suppress(EpicdError):
                if self._models.status.model:
                    return await self._think(partial(self._models.planner.excerpt, text, query, tokens))
                return await self._think(partial(excerpt, text, query, tokens, estimate_tokens, self._models.embedder))
        return shorten(text, 3 * tokens)  # A playbook needs no model, so its answer does not wait for one.

    def stop_waiting(self) -> None:
        self.draining = True
        self._closed = not self.started.is_set()
        self.started.set()
        self._model_tried.set()

    async def close(self) -> None:
        self._closed = True
        await asyncio.to_thread(self._models.close)
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def tools(self, scopes: tuple[str, ...]) -> tuple[Tool, ...]:
        await self.started.wait()
        with suppress(TimeoutError):
            async with asyncio.timeout(_NEW_SERVER_SECONDS):
                await self._servers_tried()
        return self._catalog.granted(scopes)

    async def _think(self, work: Callable[[], T]) -> T:
        if self._closed:
            raise StoppingError
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)


def _settings(config: Snapshot) -> ModelSettings:
    given = config.runtime.orchestrator
    if given.provider != EMBEDDED:
        return ModelSettings("")
    model = given.model if given.model.startswith("hf:") else str(config.root / given.model)
    return ModelSettings(model, given.threads, given.context, given.gpu_layers)


def _examples(agent: Agent) -> tuple[Example, ...]:
    """Equal examples give the same tuple, which is how the planner finds its index again."""
    return _interned(canonical([[one.request, one.tool, one.arguments] for one in agent.examples]))


@lru_cache(maxsize=1024)
def _interned(text: str) -> tuple[Example, ...]:
    return tuple(Example(*fields) for fields in loads(text))
