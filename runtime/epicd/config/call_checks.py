"""Checks the calls that playbooks and declared inverses write against their tools' schemas.

A fault is a call that the gate would refuse every time. Anything less certain is a warning.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from typing_extensions import TypedDict

from epicd.config import templates
from epicd.config.declared_tools import declared_tools
from epicd.config.documents.agent import Agent
from epicd.config.documents.server import Server
from epicd.config.faults import Fault
from epicd.config.playbook_checks import located_steps
from epicd.config.validation import SourceDocument, of_kind
from epicd.config.yaml12 import KeyPath, Problem
from epicd.domain.names import did_you_mean, glob_matches, wordset
from epicd.domain.schemas import argument_fault, schema_fault
from epicd.domain.values import Json, digest, shorten

_CHOOSES_TOOLS = ("command", "env", "url", "plugin", "settings")
_ABOUT_ALL_ARGUMENTS = wordset(
    "required minProperties dependencies dependentRequired dependentSchemas allOf anyOf oneOf not if $ref const enum"
)


class ToolListing(TypedDict):
    """The schemas of the tools that a running server has listed. `origin` identifies how the server was started."""

    origin: str
    schemas: dict[str, Json]


@dataclass(frozen=True)
class WrittenCall:
    placed: SourceDocument
    path: KeyPath  # of the key that names the tool
    tool: str
    arguments: Json | None  # None if the gate works them out
    agents: Sequence[Agent]  # those that may make the call

    @property
    def server(self) -> str:
        return self.tool.partition(".")[0]


def written_calls(documents: Sequence[SourceDocument]) -> Iterator[WrittenCall]:
    for placed, agent in of_kind(documents, Agent):
        for path, step in located_steps(agent):
            if step.call:
                yield WrittenCall(placed, (*path, "call"), step.call, step.with_, [agent])
            if step.undo and step.undo.call:
                yield WrittenCall(placed, (*path, "undo", "call"), step.undo.call, step.undo.with_, [agent])
    agents = [agent for _, agent in of_kind(documents, Agent)]
    for placed, server in of_kind(documents, Server):
        for name, inverse in () if server.adapter else server.undo.items():  # binding checks those of an adapter
            yield WrittenCall(placed, ("undo", name), f"{server.name}.{name}", None, agents)
            yield WrittenCall(placed, ("undo", name, "call"), f"{server.name}.{inverse.call}", inverse.with_, agents)


def origin_of(placed: SourceDocument) -> str:
    """Uses the Server's keys as written, so that `epicctl check` need not have the daemon's environment."""
    written = placed.node.plain()
    return digest([written.get(key) for key in _CHOOSES_TOOLS])


def declared_faults(documents: Sequence[SourceDocument], servers: Mapping[str, Server]) -> list[Fault]:
    called = {call.server for call in written_calls(documents)}
    declared = {name: declared_tools(servers[name]) for name in called & servers.keys()}
    schemas = {name: {tool.own_name: tool.schema for tool in tools} for name, tools in declared.items() if tools}
    return _faults(documents, servers, schemas)


def listed_faults(documents: Sequence[SourceDocument], listings: Mapping[str, ToolListing]) -> list[Fault]:
    """Includes warnings. A listing is ignored if its Server has changed, since the new one may have other tools."""
    servers = _listed(documents, listings)
    return _faults(documents, servers, {name: listings[name]["schemas"] for name in servers})


def unchecked_servers(documents: Sequence[SourceDocument], listings: Mapping[str, ToolListing]) -> list[str]:
    """The MCP servers and plug-ins that are called, and have no listing."""
    running = {server.name for _, server in of_kind(documents, Server) if not server.declares_its_tools}
    return sorted({call.server for call in written_calls(documents)} & running - _listed(documents, listings).keys())


def _listed(documents: Sequence[SourceDocument], listings: Mapping[str, ToolListing]) -> dict[str, Server]:
    return {
        server.name: server
        for placed, server in of_kind(documents, Server)
        if server.name in listings and listings[server.name]["origin"] == origin_of(placed)
    }


def _faults(
    documents: Sequence[SourceDocument], servers: Mapping[str, Server], schemas: Mapping[str, Mapping[str, Json]]
) -> list[Fault]:
    return [
        call.placed.fault(path, message)
        for call in written_calls(documents)
        if call.server in schemas
        for path, message in _call_problems(call, servers[call.server], schemas[call.server])
    ]


def _call_problems(call: WrittenCall, server: Server, schemas: Mapping[str, Json]) -> Iterator[Problem]:
    document, own_name = call.placed.document, call.tool.partition(".")[2]
    where = f'in {document.kind} "{getattr(document, "name", "")}"'
    if own_name not in schemas:
        hint = did_you_mean(own_name, schemas) or f"; it has {shorten(', '.join(schemas), 300)}"
        yield call.path, f'{where}, the server "{server.name}" has no tool "{own_name}"{hint}'
    elif call.arguments is not None and not schema_fault(schema := schemas[own_name]):
        by_agents = (one for agent in call.agents for one in agent.arguments.items())
        fixed = {*server.arguments, *(name for glob, one in by_agents if glob_matches(glob, call.tool) for name in one)}
        for name, is_certain, problem in _argument_problems(schema, call.arguments, fixed):
            path = (*call.path[:-1], "with", name) if name else call.path
            yield path, f"{'' if is_certain else 'warning: '}{where}, {call.tool} {problem}"


def _argument_problems(schema: Json, given: Json, fixed: Collection[str]) -> Iterator[tuple[str, bool, str]]:
    """Yields the argument's name if it was given, whether the gate would refuse the call, and the problem."""
    parameters = schema.get("properties", {})
    required = schema["required"] if isinstance(schema.get("required"), list) else []
    missing = [name for name in required if name not in given and name not in fixed]
    unused = [name for name in parameters if name not in given]
    others = schema.get("additionalProperties", True)
    for name, value in given.items():
        if name in parameters:
            if problem := _value_fault(schema, name, value):
                yield name, True, f"cannot take this argument: {problem}"
        elif "patternProperties" not in schema and name not in required:
            meant = next((one for one in missing if did_you_mean(name, [one])), None)
            missing = [one for one in missing if one != meant]
            hint = did_you_mean(name, [meant] if meant else unused)
            is_certain = bool(meant) or others is False
            if is_certain or (parameters and "additionalProperties" not in schema):
                takes = f"; it takes {shorten(', '.join(parameters), 300) or 'none'}"
                yield name, is_certain, f'has no argument "{name}"{hint or takes}'
    for name in missing:
        yield "", True, f'needs the argument "{name}"; give it under with'


def _value_fault(schema: Json, name: str, value: object) -> str | None:
    """Only the type of a value with `{{ }}` is known, and not even that if it is a single expression."""
    if not templates.expressions(value):
        return argument_fault({key: schema[key] for key in schema.keys() - _ABOUT_ALL_ARGUMENTS}, {name: value})
    parameter = schema["properties"][name]
    is_one_expression = isinstance(value, str) and templates.split(value)[::2] == ["", ""]
    if is_one_expression or not (isinstance(parameter, dict) and "type" in parameter) or "$ref" in parameter:
        return None
    return argument_fault({"properties": {name: {"type": parameter["type"]}}}, {name: value})
