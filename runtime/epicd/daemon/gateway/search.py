"""Finds the tools that match a query, and describes them with their schemas."""

import json
from collections.abc import Sequence

from epicd.config.documents.agent import Agent
from epicd.daemon.gateway.answers import MAX_CHARACTERS, GatewayAnswer
from epicd.domain.calls import Trust
from epicd.domain.tools import Tool
from epicd.domain.values import map_strings, shorten
from epicd.planner.service import PlannerService
from epicd.policy import screening
from epicd.policy.active_config import ActiveConfig

MAX_MATCHES = 8
_DESCRIPTION_CHARACTERS = 2000


async def find_tools(planning: PlannerService, agent: Agent, query: str) -> list[Tool]:
    """Uses the planner's shortlist. A tool's full name returns that tool, and an empty query the first few."""
    task = await planning.task(agent, agent.tools, query)
    if named := [tool for tool in task.tools if tool.name == query.strip()]:
        return named
    if not (query.strip() and task.tools):
        return list(task.tools[:MAX_MATCHES])
    return [match.tool for match in await planning.shortlist(task, MAX_MATCHES)]


def describe_tools(active: ActiveConfig, tools: Sequence[Tool]) -> GatewayAnswer:
    """Blocks."""

    def screened(text: str) -> str:
        marked = screening.signals(text, Trust.UNSTRUCTURED, active.config.runtime.strictness)
        return screening.without_injections(text) if marked else text

    entries, without_schema = [], []
    for tool in tools:
        description = screened(active.redactor.without_secrets(tool.description))
        entries.append({"name": tool.name, "description": shorten(description, _DESCRIPTION_CHARACTERS)})
    for entry, tool in zip(entries, tools, strict=True):
        entry["inputSchema"] = map_strings(tool.schema, screened)
        if len(_compact_json(entries)) > MAX_CHARACTERS:
            del entry["inputSchema"]
            without_schema.append(tool.name)
    if not tools:
        note = "This agent has no tool on offer now."
    elif without_schema and len(tools) == 1:
        note = f"Its schema is over {MAX_CHARACTERS:,} characters, and is left out. Use ask in its place."
    else:
        note = (
            f"There was no room for the schema of {', '.join(without_schema)}. Search for one by its name."
            if without_schema
            else ""
        )
    return GatewayAnswer(_compact_json(entries), (note,) if note else ())


def _compact_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
