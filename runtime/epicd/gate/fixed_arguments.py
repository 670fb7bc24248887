"""Arguments that a Server or an Agent fixes. The gate fills them in, and no planner is shown their parameters."""

from dataclasses import replace
from typing import TypeVar

from epicd.config.documents.agent import Agent
from epicd.config.snapshot import Snapshot
from epicd.domain.calls import Call, Proposal, Source, Trust
from epicd.domain.names import glob_matches
from epicd.domain.tools import Tool
from epicd.domain.values import Json

T = TypeVar("T", Call, Proposal)
_SOURCE = Source("config", detail="it is fixed", trust=Trust.INTERNAL)


def for_tool(config: Snapshot, agent: Agent | None, name: str) -> Json:
    """Returns the fixed values for a tool, whether or not it has such parameters. The Server's override the Agent's."""
    server = config.servers.get(name.partition(".")[0])
    own = [values for glob, values in agent.arguments.items() if glob_matches(glob, name)] if agent else []
    return {key: value for values in (*own, server.arguments if server else {}) for key, value in values.items()}


def accepted_by(tool: Tool, values: Json) -> Json:
    parameters = tool.schema.get("properties")
    return {key: value for key, value in values.items() if isinstance(parameters, dict) and key in parameters}


def fill(call: T, values: Json) -> T:
    """Adds the fixed values that the call lacks. Existing values stay, so that the gate can refuse a mismatch."""
    absent = {key: value for key, value in values.items() if key not in call.arguments}
    if not absent:
        return call
    return replace(call, arguments=call.arguments | absent, sources={**call.sources, **dict.fromkeys(absent, _SOURCE)})


def without(config: Snapshot, agent: Agent | None, call: Call) -> Json:
    values = for_tool(config, agent, call.tool)
    return {key: value for key, value in call.arguments.items() if key not in values}


def hide(config: Snapshot, agent: Agent, tool: Tool) -> Tool:
    """Removes the fixed parameters from the tool's schema."""
    if not (values := accepted_by(tool, for_tool(config, agent, tool.name))):
        return tool
    schema = tool.schema | {
        "properties": {key: one for key, one in tool.schema["properties"].items() if key not in values}
    }
    if isinstance(required := schema.get("required"), list):
        schema["required"] = [key for key in required if key not in values]
    return replace(tool, schema=schema)
