"""The tools as one agent's planner sees them: delegates listed, fixed arguments hidden, skills' limits applied."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from epicd.config.documents.agent import Agent
from epicd.config.snapshot import Snapshot
from epicd.domain.delegation import GROUP, TOOL
from epicd.domain.skills import Skill, forbidding_skill
from epicd.domain.tools import Tool
from epicd.domain.values import canonical, shorten
from epicd.gate import fixed_arguments

_MAX_CACHED = 600


class ToolViews:
    """Returns the same tuple for the same inputs, since the planner caches its index by the tuple's identity."""

    def __init__(self) -> None:
        self._cache: dict[Hashable, tuple[Sequence[Tool], tuple[Tool, ...]]] = {}

    def for_agent(self, tools: Sequence[Tool], agent: Agent, config: Snapshot) -> Sequence[Tool]:
        return self._without_fixed_arguments(self._with_delegates(tools, agent, config), agent, config)

    def allowed_by(self, tools: Sequence[Tool], skills: Sequence[Skill]) -> Sequence[Tool]:
        if not (limits := tuple(one.tools for one in skills if one.tools is not None)):
            return tools
        return self._map(tools, ("skills", limits), lambda tool: None if forbidding_skill(skills, tool.name) else tool)

    def _with_delegates(self, tools: Sequence[Tool], agent: Agent, config: Snapshot) -> Sequence[Tool]:
        names = {f"{name}.{TOOL}" for name, server in config.servers.items() if GROUP in server.builtin}
        if not names:
            return tools
        found = [config.remotes.get(name) or config.agents.get(name) for name in agent.delegates]
        listed = tuple((one.name, shorten(" ".join((one.description or "").split()), 200)) for one in found if one)
        return self._map(tools, ("delegates", listed), lambda one: _listing(one, listed) if one.name in names else one)

    def _without_fixed_arguments(self, tools: Sequence[Tool], agent: Agent, config: Snapshot) -> Sequence[Tool]:
        servers = {name: server.arguments for name, server in config.servers.items() if server.arguments}
        if not servers and not agent.arguments:
            return tools
        key = "fixed", canonical([servers, agent.arguments])
        return self._map(tools, key, lambda tool: fixed_arguments.hide(config, agent, tool))

    def _map(self, tools: Sequence[Tool], key: Hashable, change: Callable[[Tool], Tool | None]) -> Sequence[Tool]:
        """Applies `change` to each tool, and drops those for which it returns None."""
        if (key := (id(tools), key)) not in self._cache:
            view = tuple(filter(None, map(change, tools)))
            # The entry holds `tools` so that its id is not reused. An unchanged view shares the index of `tools`.
            self._cache[key] = tools, tuple(tools) if view == tools else view
            if len(self._cache) > _MAX_CACHED:
                del self._cache[next(iter(self._cache))]
        return self._cache[key][1]


def _listing(tool: Tool, delegates: Sequence[tuple[str, str]]) -> Tool | None:
    """Adds the delegates' names and descriptions to `delegate_task`. With no delegates, the tool is dropped."""
    if not delegates:
        return None
    who = " ".join(f"{name}: {about.rstrip('.')}." if about else f"{name}." for name, about in delegates)
    properties = tool.schema["properties"]
    choice = properties["agent"] | {"enum": [name for name, _ in delegates]}
    schema = tool.schema | {"properties": properties | {"agent": choice}}
    return replace(tool, description=f"{tool.description} The agents are {who}", schema=schema)
