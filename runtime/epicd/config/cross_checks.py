"""Checks between documents."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from epicd.config.adapters import library
from epicd.config.adapters.binding import bind
from epicd.config.adapters.checks import check_adapter
from epicd.config.commands.checks import check_commands
from epicd.config.documents.adapter import Adapter
from epicd.config.documents.agent import Agent
from epicd.config.documents.plugins import Guard
from epicd.config.documents.policy import Policy
from epicd.config.documents.providers import EMBEDDED
from epicd.config.documents.research import ENGINES
from epicd.config.documents.runtime import Runtime
from epicd.config.documents.server import Server
from epicd.config.faults import Fault
from epicd.config.playbook_checks import located_steps
from epicd.config.validation import SourceDocument, of_kind
from epicd.config.yaml12 import KeyPath, Problem
from epicd.domain.errors import NotFoundError
from epicd.domain.names import any_glob_matches, did_you_mean


def check_documents(documents: Sequence[SourceDocument], personas: Collection[str]) -> Iterator[Fault]:
    first: dict[tuple[str, str], SourceDocument] = {}
    for placed in documents:
        document = placed.document
        name = getattr(document, "name", "")
        earlier = first.setdefault((document.kind, name.casefold()), placed)
        if earlier is not placed:
            title, fix = (f'{document.kind} "{name}"', "rename one") if name else (document.kind, "merge the two")
            yield placed.fault(("name",), f"{title} is already defined at {earlier.file}:{earlier.node.line}; {fix}")
        if isinstance(document, Agent):
            for path, message in _agent_faults(document, personas):
                yield placed.fault(path, message)


def bind_servers(
    documents: Sequence[SourceDocument], adapters: Collection[str], root: Path
) -> tuple[dict[str, Server], list[Fault]]:
    """Bind each server to its adapter, if any. `adapters` names the user's adapters, including invalid ones."""
    servers: dict[str, Server] = {}
    valid: dict[str, Adapter] = {}
    faults: list[Fault] = []
    for placed, adapter in of_kind(documents, Adapter):
        found = [placed.fault(path, message) for path, message in check_adapter(adapter)]
        valid |= {} if found else {adapter.name: adapter}
        faults += found
    for placed, server in of_kind(documents, Server):
        servers[server.name] = server
        faults += [placed.fault(path, message) for path, message in check_commands(server)]
        if server.adapter and (server.adapter in valid or server.adapter not in adapters):
            try:
                servers[server.name], problems = bind(server, library.find(server.adapter, valid), root)
            except NotFoundError as error:
                problems = [(("adapter",), str(error))]
            faults += [placed.fault(path, message) for path, message in problems]
    return servers, faults


def check_generators(documents: Sequence[SourceDocument], runtime: Runtime) -> Iterator[Fault]:
    for placed, agent in of_kind(documents, Agent):
        if runtime.orchestrator.provider != EMBEDDED and any(one.provider == EMBEDDED for one in agent.generators):
            yield placed.fault(("generator",), "llama.cpp can word answers only when it is the orchestrator too")


def check_knowledge(documents: Sequence[SourceDocument], named: Mapping[str, Collection[str]]) -> Iterator[Fault]:
    """`named` holds the document names of each kind, including those of invalid documents."""
    bases, engines = named["Knowledge"], {*ENGINES, *named["SearchEngine"]}
    for placed, agent in of_kind(documents, Agent):
        for index, name in enumerate(agent.knowledge):
            if name not in bases:
                yield placed.fault(("knowledge", index), f'no Knowledge "{name}" is defined{did_you_mean(name, bases)}')
        for index, source in enumerate(agent.research.sources if agent.research else ()):
            if (name := source.engine) not in engines:
                hint = did_you_mean(name, engines) or f"; the built-in ones are {', '.join(ENGINES)}"
                yield placed.fault(
                    ("research", "sources", index, "engine"), f'no SearchEngine "{name}" is defined{hint}'
                )


def unknown_name_warnings(
    documents: Sequence[SourceDocument], servers: Collection[str], agents: Collection[str]
) -> Iterator[Fault]:
    """Unknown agents and servers are only warnings, so that a server can be removed in one edit."""
    for placed in documents:
        document = placed.document
        if isinstance(document, Policy | Guard):
            for index, name in enumerate(document.agents):
                if "*" not in name and name not in agents:
                    yield placed.fault(("agents", index), f'warning: no Agent "{name}"{did_you_mean(name, agents)}')
        for path, glob in tool_references(document):
            server, dot, _ = glob.partition(".")
            if dot and "*" not in server and server not in servers:
                yield placed.fault(path, f'warning: no Server "{server}"{did_you_mean(server, servers)}')


def placement_warnings(documents: Sequence[SourceDocument]) -> Iterator[Fault]:
    clustered = any(runtime.cluster for _, runtime in of_kind(documents, Runtime))
    for placed, server in of_kind(documents, Server):
        if server.node and not clustered:
            yield placed.fault(("node",), "warning: there is no cluster, so this daemon runs the server itself")
        elif clustered and server.commands and not server.node:
            yield placed.fault(("commands",), "warning: a command acts on whichever node has the run; name a node")
        elif clustered and not (server.node or server.root) and {"files", "shell", "git"} & set(server.builtin):
            problem = "warning: each node has its own workspaces; give this server a node, or a root that all share"
            yield placed.fault(("builtin",), problem)


def tool_references(document: object) -> Iterator[tuple[KeyPath, str]]:
    """Each tool name, glob or keyword in a document, with its key path."""
    if isinstance(document, Agent):
        yield from ((("tools", index), glob) for index, glob in enumerate(document.tools))
    elif isinstance(document, Policy):
        yield from ((("tiers", tier, i), glob) for tier, entries in document.tiers for i, glob in enumerate(entries))
        yield from ((("rules", i, "match"), glob) for i, rule in enumerate(document.rules) for glob in rule.match)
    elif isinstance(document, Guard):
        yield from ((("match", index), glob) for index, glob in enumerate(document.match))


def _agent_faults(agent: Agent, personas: Collection[str]) -> Iterator[Problem]:
    if agent.persona and agent.persona not in personas:
        yield ("persona",), f'no Persona "{agent.persona}" is defined{did_you_mean(agent.persona, personas)}'
    used: list[tuple[KeyPath, str | None]] = []
    used += [(("examples", index, "tool"), example.tool) for index, example in enumerate(agent.examples)]
    for path, step in located_steps(agent):
        used += [((*path, "call"), step.call), ((*path, "undo", "call"), step.undo.call if step.undo else None)]
    sources = agent.research.sources if agent.research else ()
    used += [(("research", "sources", index, "tool"), source.tool) for index, source in enumerate(sources)]
    for path, tool in used:
        if tool and not any_glob_matches(agent.tools, tool):
            yield path, f'Agent "{agent.name}" may not call {tool}; add it to tools'
    for index, offer in enumerate(agent.a2a.skills if agent.a2a else ()):
        if offer.persona and offer.persona not in personas:
            hint = did_you_mean(offer.persona, personas)
            yield ("a2a", "skills", index, "persona"), f'no Persona "{offer.persona}" is defined{hint}'
        for glob in offer.tools or ():
            if not any_glob_matches(agent.tools, glob):
                yield ("a2a", "skills", index, "tools"), f'"{glob}" is not within the tools of "{agent.name}"'
