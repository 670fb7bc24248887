"""What `delegates:` implies, and what can be wrong with it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from epicd.config.documents.agent import Agent
from epicd.config.documents.delegation import RemoteAgent
from epicd.config.documents.server import Server
from epicd.config.faults import Fault
from epicd.config.validation import SourceDocument
from epicd.domain.calls import Trust
from epicd.domain.delegation import GROUP, TOOL
from epicd.domain.names import any_glob_matches, did_you_mean


def grant_delegation(documents: Sequence[SourceDocument]) -> list[SourceDocument]:
    """Listing delegates is the grant: such an agent gets the tool, from a server that is added if there is none."""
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


def faults(documents: Sequence[SourceDocument], named: Collection[str]) -> Iterator[Fault]:
    """`named` has the names of the agents, local and remote, faulty or not."""
    local = {one.document.name for one in documents if isinstance(one.document, Agent)}
    known = {*named, *local, *(one.document.name for one in documents if isinstance(one.document, RemoteAgent))}
    served = any(isinstance(one.document, Server) and GROUP in one.document.builtin for one in documents)
    for placed in documents:
        document = placed.document
        if isinstance(document, RemoteAgent) and document.name.casefold() in map(str.casefold, local):
            yield placed.fault(("name",), f'an Agent is already named "{document.name}"; rename one')
        if isinstance(document, Server) and GROUP in document.builtin and document.trust is not Trust.UNSTRUCTURED:
            yield placed.fault(("trust",), f"a delegate's answer is never trusted; give {GROUP} a Server of its own")
        if not isinstance(document, Agent):
            continue
        if document.delegates and not served:
            yield placed.fault(("delegates",), f'the Server "{GROUP}" has taken the name that this needs; rename it')
        for index, name in enumerate(document.delegates):
            if name == document.name:
                yield placed.fault(("delegates", index), f'"{name}" cannot delegate to itself')
            elif name not in known:
                hint = did_you_mean(name, known)
                yield placed.fault(("delegates", index), f'no Agent or RemoteAgent "{name}" is defined{hint}')


def warnings(documents: Sequence[SourceDocument]) -> Iterator[Fault]:
    agents = {one.document.name: one.document for one in documents if isinstance(one.document, Agent)}
    for placed in documents:
        if not isinstance(agent := placed.document, Agent):
            continue
        for index, name in enumerate(agent.delegates):
            wanted = [glob for glob in agents[name].tools if not glob.endswith(TOOL)] if name in agents else []
            if wanted and not any(_may_overlap(one, other) for one in wanted for other in agent.tools):
                message = f'warning: a delegate keeps only the tools that "{agent.name}" has too, so "{name}" gets none'
                yield placed.fault(("delegates", index), f"{message}; add {wanted[0]} to tools")


def _may_overlap(one: str, other: str) -> bool:
    heads = sorted((one.partition("*")[0], other.partition("*")[0]), key=len)
    return heads[1].startswith(heads[0])
