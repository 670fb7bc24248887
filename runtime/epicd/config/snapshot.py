"""Loads the configuration into a Snapshot, or reports all of its faults."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from epicd.config import call_checks, cross_checks, delegates, playbook_checks, plugin_settings, yaml12
from epicd.config.documents import KINDS
from epicd.config.documents.adapter import Adapter
from epicd.config.documents.agent import Agent, AgentDefinition, Persona
from epicd.config.documents.delegation import RemoteAgent
from epicd.config.documents.knowledge import Knowledge
from epicd.config.documents.plugins import Guard
from epicd.config.documents.policy import Policy
from epicd.config.documents.providers import Provider
from epicd.config.documents.research import SearchEngine
from epicd.config.documents.runtime import Runtime
from epicd.config.documents.server import Server
from epicd.config.faults import ConfigError, Fault
from epicd.config.files import ConfigFiles, front_matter
from epicd.config.references import SHORTEST_SECRET, References
from epicd.config.skills import SkillFile, read_skills, unknown_skill_warnings
from epicd.config.validation import SourceDocument, kind_of, validate
from epicd.config.yaml12 import YamlNode
from epicd.domain.errors import NotFoundError
from epicd.domain.names import any_glob_matches, did_you_mean

_D = TypeVar("_D")


@dataclass(frozen=True, eq=False)
class Snapshot:
    root: Path
    digest: str
    files: frozenset[str]  # the files that hold a document or a skill
    runtime: Runtime
    servers: Mapping[str, Server]
    builtin_servers: frozenset[str]  # set even when Servers are not loaded, since policies refer to them
    adapters: Mapping[str, Adapter]  # the user's own
    personas: Mapping[str, Persona]
    agents: Mapping[str, Agent]
    remotes: Mapping[str, RemoteAgent]
    knowledge: Mapping[str, Knowledge]
    engines: Mapping[str, SearchEngine]  # the user's own
    skills: Mapping[str, SkillFile]
    policies: tuple[Policy, ...]
    guards: tuple[Guard, ...]
    secrets: frozenset[str] = field(repr=False)
    warnings: tuple[Fault, ...]
    placed: tuple[SourceDocument, ...] = field(repr=False)  # where each document was written

    def definition(self, name: str, persona: str | None = None) -> AgentDefinition:
        """Another `persona` changes only the answer's style. Policies still see the agent's own persona."""
        if name not in self.agents:
            hint = did_you_mean(name, self.agents) or "; `epicctl agents` lists them"
            raise NotFoundError(f'there is no agent "{name}"{hint}')
        agent = self.agents[name]
        if persona is not None and persona not in self.personas:
            raise NotFoundError(f'there is no persona "{persona}"{did_you_mean(persona, self.personas)}')
        return AgentDefinition(agent=agent, persona=self.personas.get(persona or agent.persona or ""))

    def skills_of(self, agent: Agent) -> dict[str, SkillFile]:
        globs = [glob.lower() for glob in agent.skills]
        return {name: one for name, one in self.skills.items() if any_glob_matches(globs, name)} if globs else {}

    @cached_property
    def endpoints(self) -> frozenset[str]:
        """The allowlist: what the Runtime lists, and every URL that a server or a model is given."""
        servers = (url for server in self.servers.values() for url in server.endpoints)
        providers = (url for one in _providers(self.runtime, self.agents) for url in one.endpoints)
        bases = (url for base in self.knowledge.values() for url in base.endpoints)
        remotes = (url for remote in self.remotes.values() for url in remote.urls)
        return frozenset({*self.runtime.endpoints, *servers, *providers, *bases, *remotes})


def load(
    files: ConfigFiles,
    environment: Mapping[str, str] = os.environ,
    kinds: Collection[str] = KINDS,
    edit: Callable[[str, str, YamlNode], YamlNode] = lambda _file, _kind, node: node,
) -> Snapshot:
    """Raises ConfigError. Documents that are not of `kinds` are skipped, and their secrets are not read.

    `edit` gets each document with its file and kind, and returns the one to use.
    """
    references = References(files.root, environment)
    faults = list(files.faults)
    placed: list[SourceDocument] = []
    named: dict[str, set[str]] = defaultdict(set)  # includes invalid documents, so references to them pass
    builtin_servers: set[str] = set()
    skill_files = files.skills
    for name, content in files.contents.items():
        if name in skill_files:
            continue
        try:
            nodes = _front_matter(name, content) if name.lower().endswith(".md") else yaml12.parse(name, content)
        except ConfigError as error:
            faults += error.faults
            continue
        for node in nodes:
            try:
                kind = kind_of(name, node)
                named[kind].add(node.find(("name",)).written)
                if kind == "Server" and isinstance(node.value, dict) and "builtin" in node.value:
                    builtin_servers.add(node.find(("name",)).written)
                edited = edit(name, kind, node)
                if kind in kinds:
                    placed.append(validate(name, edited, kind, references))
                    named[kind].add(getattr(placed[-1].document, "name", ""))  # with references expanded
            except ConfigError as error:
                faults += error.faults

    placed = delegates.grant_delegation(placed)

    def each(model: type[_D]) -> list[_D]:
        return [one.document for one in placed if isinstance(one.document, model)]

    adapters = {adapter.name: adapter for adapter in each(Adapter)}
    servers, server_faults = cross_checks.bind_servers(placed, named["Adapter"], files.root)
    faults += server_faults
    agents = {agent.name: agent for agent in each(Agent)}
    faults += cross_checks.check_documents(placed, named["Persona"])
    secrets = set(references.secrets).union(*(server.secrets for server in servers.values()))
    runtime = next(iter(each(Runtime)), Runtime(kind="Runtime"))
    faults += cross_checks.check_knowledge(placed, named)
    faults += playbook_checks.faults(placed, named["Agent"], servers)
    faults += call_checks.declared_faults(placed, servers)
    faults += delegates.faults(placed, named["Agent"] | named["RemoteAgent"])
    faults += cross_checks.check_generators(placed, runtime)
    secrets |= {provider.api_key or "" for provider in _providers(runtime, agents)}
    secrets = secrets.union(runtime.secrets, *(agent.secrets for agent in agents.values()))
    secrets = secrets.union(*(base.secrets for base in each(Knowledge)), *(one.secrets for one in each(RemoteAgent)))
    plugin_faults, plugin_secrets = plugin_settings.check(placed, files.root)
    faults += plugin_faults
    secrets = {secret for secret in secrets | plugin_secrets if len(secret) >= SHORTEST_SECRET}
    skills, skill_faults, skill_warnings = read_skills(skill_files if "Agent" in kinds else {}, named["Server"])
    faults += skill_faults
    if faults:
        raise ConfigError([without_secrets(secrets, fault) for fault in faults])
    return Snapshot(
        root=files.root,
        digest=files.digest,
        files=frozenset({*(one.file for one in placed), *skill_files}),
        runtime=runtime,
        servers=servers,
        builtin_servers=frozenset(
            name for name in {*builtin_servers, *servers} if name not in servers or servers[name].builtin
        ),
        adapters=adapters,
        personas={persona.name: persona for persona in each(Persona)},
        agents=agents,
        remotes={remote.name: remote for remote in each(RemoteAgent)},
        knowledge={base.name: base for base in each(Knowledge)},
        engines={engine.name: engine for engine in each(SearchEngine)},
        skills=skills,
        policies=tuple(each(Policy)),
        guards=tuple(each(Guard)),
        secrets=frozenset(secrets),
        placed=tuple(placed),
        warnings=(
            *cross_checks.unknown_name_warnings(placed, servers, agents),
            *cross_checks.placement_warnings(placed),
            *unknown_skill_warnings(placed, skills),
            *skill_warnings,
            *delegates.warnings(placed),
        ),
    )


def _providers(runtime: Runtime, agents: Mapping[str, Agent]) -> list[Provider]:
    return [runtime.orchestrator, *(generator for agent in agents.values() for generator in agent.generators)]


def without_secrets(secrets: Collection[str], fault: Fault) -> Fault:
    for secret in secrets:
        fault = replace(fault, message=fault.message.replace(secret, "[secret]"))
    return fault


def _front_matter(name: str, content: bytes) -> list[YamlNode]:
    """Parse the front matter as a document, with the body as its prompt. Markdown without any is ignored."""
    if (parts := front_matter(name, content)) is None:
        return []
    head, body = parts
    nodes = yaml12.parse(name, head)
    if name.lower().endswith("/skill.md") and not any(node.find(("kind",)).written for node in nodes):
        raise ConfigError([Fault(name, 1, "a skill has a folder of its own; move this to skills.d/NAME/SKILL.md")])
    for node in nodes:
        if body and isinstance(node.value, dict) and node.find(("kind",)).written.lower() in ("agent", "persona"):
            if "prompt" in node.value:
                raise ConfigError([Fault(name, node.value["prompt"].line, "the text below is the prompt; keep one")])
            node.value["prompt"] = YamlNode(head.count("\n") + 2, body)
    return nodes
