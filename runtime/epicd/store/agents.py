"""The groups that each agent last had, which decide who sees its history once it is renamed or removed."""

import json
from collections.abc import Mapping, Sequence

from epicd.store.sql import Table


class AgentGroups(Table):
    def all(self) -> dict[str, tuple[str, ...]]:
        return {agent: tuple(json.loads(names)) for agent, names in self._sql("SELECT agent, names FROM agent_groups")}

    def put(self, groups: Mapping[str, Sequence[str]]) -> None:
        known = self.all()
        self._many(
            "INSERT INTO agent_groups VALUES (?, ?) ON CONFLICT (agent) DO UPDATE SET names = excluded.names",
            [(agent, json.dumps(names)) for agent, names in groups.items() if known.get(agent) != tuple(names)],
        )
