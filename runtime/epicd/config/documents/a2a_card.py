"""`a2a:` on an Agent: how it is offered to other agents."""

from importlib.util import find_spec
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from epicd.config.documents.fields import Many, Name, Section, ToolGlob


class CardSkill(Section):
    """A skill on the card. It can only narrow what the agent may do."""

    id: Name
    """What a peer sends as `skillId`. If the agent has a `SKILL.md` of this name, the run follows it."""
    name: str | None = None
    """A title for people."""
    description: str | None = None
    """What it does. The default is that of the `SKILL.md`, or the card's."""
    tags: Many[str] = ()
    """Keywords by which peers choose it."""
    examples: Many[str] = ()
    """Requests that it serves."""
    tools: Many[ToolGlob] | None = None
    """The part of the agent's `tools` that it may call."""
    persona: Name | None = None
    """Words its answers, in place of the agent's own."""


def _offers(value: Any) -> Any:
    listed = [value] if isinstance(value, str) else value
    return [{"id": one} if isinstance(one, str) else one for one in listed] if isinstance(listed, list) else value


class CardConfig(Section):
    """`a2a: true` takes the defaults, and `a2a: false` is short for `enabled: false`."""

    model_config = ConfigDict(json_schema_extra={"type": ["object", "boolean"]})

    enabled: bool = True
    """Whether it is offered. Its tasks go on either way."""
    description: str | None = None
    """What the card says that the agent does. The default is the agent's own description."""
    public: bool = False
    """Show the description and the skills to those who have no token."""
    default: bool = False
    """Of several agents, this is the one whose card is at `/.well-known/agent-card.json`."""
    skills: Annotated[
        tuple[CardSkill, ...], BeforeValidator(_offers, json_schema_input_type=list[CardSkill | str] | str)
    ] = Field(default=(), max_length=100)
    """What peers may ask for by id. The default is one skill named after the agent, and its `SKILL.md` skills."""

    @model_validator(mode="before")
    @classmethod
    def _switched(cls, value: Any) -> Any:
        return {"enabled": value} if isinstance(value, bool) else value

    @model_validator(mode="after")
    def _can_be_served(self) -> Self:
        if self.enabled and find_spec("a2a") is None:
            raise ValueError('it needs a2a-sdk; in a checkout, run: pip install ".[a2a]"')
        ids = [one.id for one in self.skills]
        if twice := next((id_ for id_ in ids if ids.count(id_) > 1), None):
            raise ValueError(f'two skills have the id "{twice}"')
        return self
