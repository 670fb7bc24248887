"""Recalls memories at the start of a run, and saves a memory of the run at its end."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from epicd.agent.context_loader import ContextItem
from epicd.config.documents.agent import Agent
from epicd.config.documents.memory import MemoryConfig
from epicd.config.documents.steps import all_steps
from epicd.config.snapshot import Snapshot
from epicd.domain.calls import Call
from epicd.domain.errors import InvalidError
from epicd.domain.events import RunEnded, WorkspaceRemoved
from epicd.domain.memories import MemoryScope
from epicd.domain.names import any_glob_matches
from epicd.domain.runs import Run
from epicd.domain.threads import MEMORY
from epicd.memory import episodes
from epicd.memory.service import MemoryService
from epicd.policy.active_config import CurrentConfig
from epicd.runs.context import RunContext
from epicd.store.database import Store, Transaction

_MAX_RECALLED = 6
_TOOLS = ("save_memory", "recall_memory", "delete_memory")


class RunMemory:
    def __init__(self, store: Store, current: CurrentConfig, memory: MemoryService) -> None:
        self._store = store
        self._current = current
        self._memory = memory

    async def context_for(self, context: RunContext) -> Sequence[ContextItem]:
        run, agent = context.run, context.definition.agent
        query = " ".join([run.input, *(step.ask for step in all_steps(agent.steps) if step.ask)])
        if not query.strip() or not self._settings(agent, run):
            return []
        counts = not await self._store.read(lambda tx: _is_test(tx, run))
        found = await self._memory.recall(MemoryScope(run.agent, run.workspace), query, _MAX_RECALLED, counts=counts)
        return [ContextItem(MEMORY, memory.id, memory.as_evidence(), memory.trust) for memory, _ in found]

    def forget_workspace(self, tx: Transaction, event: WorkspaceRemoved) -> None:
        self._memory.forget_workspace(tx, event.name)

    def save_episode(self, tx: Transaction, event: RunEnded) -> None:
        run = event.run
        agent = self._current().config.agents.get(run.agent)
        settings = agent and self._settings(agent, run)
        if settings and settings.runs and not run.dry_run and not _is_test(tx, run):
            # Skip memory tools, or a memory that the run saved or deleted would survive in the run's own memory.
            calls = [call for call in tx.calls.of(run.id) if not self._is_memory_tool(call)]
            if draft := episodes.summarize_run(run, calls, self._current().redactor):
                with suppress(InvalidError):
                    self._memory.save(tx, MemoryScope(run.agent, run.workspace), draft, run)

    def _settings(self, agent: Agent, run: Run) -> MemoryConfig | None:
        """Returns None if the agent has no automatic memory."""
        if agent.memory:
            return agent.memory if agent.memory.enabled else None
        granted = any(any_glob_matches(run.envelope.scopes, tool) for tool in _recall_tools(self._current().config))
        return MemoryConfig() if granted else None

    def _is_memory_tool(self, call: Call) -> bool:
        server = self._current().config.servers.get(call.server)
        return call.own_name in _TOOLS and (server is None or "memory" in server.builtin)


@lru_cache(maxsize=1)
def _recall_tools(config: Snapshot) -> list[str]:
    return [f"{name}.recall_memory" for name, server in config.servers.items() if "memory" in server.builtin]


def _is_test(tx: Transaction, run: Run) -> bool:
    """A test run has no thread, direct call, trigger or job. A child run is a test if its root is."""
    while run.parent and (call := tx.calls.get(run.parent)) and (parent := tx.runs.get(call.run)):
        run = parent
    return not (run.thread or run.direct or run.trigger or run.job)
