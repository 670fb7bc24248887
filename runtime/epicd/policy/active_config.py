"""A configuration snapshot with its rulebook and redactor. A reload swaps them together."""

from collections.abc import Callable
from functools import lru_cache, partial
from hashlib import sha256

from epicd.config.documents.agent import AgentDefinition
from epicd.config.snapshot import Snapshot
from epicd.policy.redaction import Redactor
from epicd.policy.rulebook import Rulebook


class ActiveConfig:
    def __init__(self, config: Snapshot, earlier: "ActiveConfig | None" = None) -> None:
        self.config = config
        self.rulebook = Rulebook(config.policies, config.runtime.strictness, config.builtin_servers)
        # A secret that was rotated out may still be valid, and a call in flight may still return it.
        self._secrets: frozenset[str] = config.secrets | (earlier._secrets if earlier else frozenset())
        self.redactor = Redactor(self._secrets, config.runtime.personal_fields)
        self.definition = lru_cache(maxsize=256)(partial(_definition, config))
        # The reloader adds each agent that was renamed or removed, with the groups that it last had.
        self.agent_groups = {name: agent.groups for name, agent in config.agents.items()}


def _definition(config: Snapshot, agent: str, persona: str | None) -> tuple[AgentDefinition, str, str]:
    return serialize_definition(config.definition(agent, persona))


def serialize_definition(definition: AgentDefinition) -> tuple[AgentDefinition, str, str]:
    """Returns the definition, the JSON that is stored with a run, and the hash of that JSON."""
    body = definition.model_dump_json(by_alias=True, exclude_unset=True, exclude_none=True)
    return definition, body, sha256(body.encode()).hexdigest()


CurrentConfig = Callable[[], ActiveConfig]
