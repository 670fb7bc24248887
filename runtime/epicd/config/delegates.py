"""Grants the delegation tool to agents that list `delegates`, and checks those lists."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from epicd.config.documents.agent import Agent
from epicd.config.documents.delegation import RemoteAgent
from epicd.config.documents.server import Server
from epicd.config.faults import Fault
from epicd.config.validation import SourceDocument, of_kind
from epicd.domain.calls import Trust
from epicd.domain.delegation import GROUP, TOOL
from epicd.domain.names import any_glob_matches, did_you_mean


def grant_delegation(documents: Sequence[SourceDocument]) -> list[SourceDocument]:
    """Give the delegation tool to each agent that lists delegates. Adds a Server for the tool if there is none."""
    placed = list(documents)
    asking = [index for index, one in enumerate(placed) if isinstance(one.document, Agent) and one.document.delegates]
    servers = [one.document for one in placed if isinstance(one.document, Server)]
    tools = [f"{one.name}.{TOOL}" for one in servers if GROUP in one.builtin]
    if asking and not tools and not any(one.name.casefold() == GROUP for one in servers):
        placed.append(replace(placed[asking[0]], document=Server(kind="Server", name=GROUP, builtin=(GROUP,))))
        tools = [f"{GROUP}.{TOOL}"]
    for index in asking if tools else ():
        agent = placed[index].document
        if isinstance(agent, Agent) and not any(any_glob_matches(agent.tools, tool) for tool in tools):
            granted = agent.model_copy(update={"tools": (*agent.tools, tools[0])})
            placed[index] = replace(placed[index], document=granted)
    return placed


def faults(documents: Sequence[SourceDocument], known: Collection[str]) -> Iterator[Fault]:
    """`known` holds the names of all local and remote agents, including invalid ones."""
    local = {agent.name for _, agent in of_kind(documents, Agent)}
    served = any(GROUP in server.builtin for _, server in of_kind(documents, Server))
    for placed, remote in of_kind(documents, RemoteAgent):
        if remote.name.casefold() in map(str.casefold, local):
            yield placed.fault(("name",), f'an Agent is already named "{remote.name}"; rename one')
    for placed, server in of_kind(documents, Server):
        if GROUP in server.builtin and server.trust is not Trust.UNSTRUCTURED:
            yield placed.fault(("trust",), f"a delegate's answer is never trusted; give {GROUP} a Server of its own")
    for placed, agent in of_kind(documents, Agent):
        if agent.delegates and not served:
            yield placed.fault(("delegates",), f'the Server "{GROUP}" has taken the name that this needs; rename it')
        for index, name in enumerate(agent.delegates):
            if name == agent.name:
                yield placed.fault(("delegates", index), f'"{name}" cannot delegate to itself')
            elif name not in known:
                hint = did_you_mean(name, known)
                yield placed.fault(("delegates", index), f'no Agent or RemoteAgent "{name}" is defined{hint}')


def warnings(documents: Sequence[SourceDocument]) -> Iterator[Fault]:
    agents = {agent.name: agent for _, agent in of_kind(documents, Agent)}
    for placed, agent in of_kind(documents, Agent):
        for index, name in enumerate(agent.delegates):
            wanted = [glob for glob in agents[name].tools if not glob.endswith(TOOL)] if name in agents else []
            if wanted and not any(_may_overlap(one, other) for one in wanted for other in agent.tools):
                message = f'warning: a delegate keeps only the tools that "{agent.name}" has too, so "{name}" gets none'
                yield placed.fault(("delegates", index), f"{message}; add {wanted[0]} to tools")


def _may_overlap(one: str, other: str) -> bool:
    heads = sorted((one.partition("*")[0], other.partition("*")[0]), key=len)
    return heads[1].startswith(heads[0])
