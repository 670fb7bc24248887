"""Pinned tool definitions and paused agents."""

import json
from dataclasses import asdict

from epicd.domain.approvals import EVERY_AGENT, Pause
from epicd.domain.tools import Tool
from epicd.store.sql import Table


class Pins(Table):
    def of(self, server: str) -> dict[str, Tool]:
        rows = self._sql("SELECT name, tool FROM pins WHERE server = ? ORDER BY name", [server])
        return {name: Tool(**json.loads(tool)) for name, tool in rows}

    def put(self, tool: Tool) -> None:
        self._sql(
            "INSERT INTO pins (server, name, tool) VALUES (?, ?, ?) "
            "ON CONFLICT (server, name) DO UPDATE SET tool = excluded.tool",
            [tool.server, tool.name, json.dumps(asdict(tool))],
        )


class Pauses(Table):
    def all(self) -> list[Pause]:
        return [Pause(*row) for row in self._sql("SELECT agent, actor, reason, since FROM pauses ORDER BY agent")]

    def covers(self, agent: str) -> bool:
        return self._sql("SELECT 1 FROM pauses WHERE agent IN (?, ?)", [agent, EVERY_AGENT]).fetchone() is not None

    def add(self, pause: Pause) -> None:
        statement = "INSERT INTO pauses (agent, actor, reason, since) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
        self._sql(statement, [pause.agent, pause.actor, pause.reason, pause.since])

    def remove(self, agent: str) -> bool:
        return self._sql("DELETE FROM pauses WHERE agent = ?", [agent]).rowcount > 0
