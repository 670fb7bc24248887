"""`delegate_task` as one agent's planner sees it: with the names that it may ask, and what each is for."""

from collections import OrderedDict
from dataclasses import replace

from epicd.config.documents.agent import Agent
from epicd.config.snapshot import Snapshot
from epicd.domain.delegation import GROUP, TOOL
from epicd.domain.tools import Tool
from epicd.domain.values import shorten

_KEPT = 256
_Delegates = tuple[tuple[str, str], ...]


class DelegateLister:
    def __init__(self) -> None:
        self._kept: OrderedDict[tuple[int, _Delegates], tuple[tuple[Tool, ...], tuple[Tool, ...]]] = OrderedDict()

    def shown_to(self, agent: Agent, tools: tuple[Tool, ...], config: Snapshot) -> tuple[Tool, ...]:
        """It is the same tuple each time, which is how the planner finds its index."""
        names = {f"{name}.{TOOL}" for name, server in config.servers.items() if GROUP in server.builtin}
        if not names:
            return tools
        found = [config.remotes.get(name) or config.agents.get(name) for name in agent.delegates]
        roster = tuple((one.name, shorten(" ".join((one.description or "").split()), 200)) for one in found if one)
        if (key := (id(tools), roster)) not in self._kept:
            shown = [_listing(one, roster) if one.name in names else one for one in tools]
            result = tuple(filter(None, shown)) if names.intersection(one.name for one in tools) else tools
            self._kept[key] = (tools, result)  # `tools` is held, so that its id stays its own
            if len(self._kept) > _KEPT:
                self._kept.popitem(last=False)
        return self._kept[key][1]


def _listing(tool: Tool, roster: _Delegates) -> Tool | None:
    if not roster:
        return None
    who = " ".join(f"{name}: {purpose.rstrip('.')}." if purpose else f"{name}." for name, purpose in roster)
    properties = tool.schema["properties"]
    choice = properties["agent"] | {"enum": [name for name, _ in roster]}
    schema = tool.schema | {"properties": properties | {"agent": choice}}
    return replace(tool, description=f"{tool.description} The agents are {who}", schema=schema)
