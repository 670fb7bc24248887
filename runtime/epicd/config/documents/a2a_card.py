"""An Agent's `a2a` section: the agent card that other agents see."""

from importlib.util import find_spec
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from epicd.config.documents.fields import Many, Name, Section, ToolGlob


class CardSkill(Section):
    """A skill listed on the agent card. A skill can only narrow what the agent may do."""

    id: Name
    """The id that a peer sends as `skillId`. If the agent has a `SKILL.md` of this name, the run uses it."""
    name: str | None = None
    """A human-readable title."""
    description: str | None = None
    """What the skill does. The default is the description of the `SKILL.md`, or else of the card."""
    tags: Many[str] = ()
    """Keywords that help peers choose the skill."""
    examples: Many[str] = ()
    """Example requests for the skill."""
    tools: Many[ToolGlob] | None = None
    """The subset of the agent's `tools` that the skill may call."""
    persona: Name | None = None
    """A Persona to use for the skill's answers instead of the agent's own."""


def _as_skills(value: Any) -> Any:
    listed = [value] if isinstance(value, str) else value
    return [{"id": one} if isinstance(one, str) else one for one in listed] if isinstance(listed, list) else value


class CardConfig(Section):
    """`a2a: true` uses the defaults, and `a2a: false` is short for `enabled: false`."""

    model_config = ConfigDict(json_schema_extra={"type": ["object", "boolean"]})

    enabled: bool = True
    """Whether the agent is offered over A2A. Tasks that have started continue either way."""
    description: str | None = None
    """The description on the card. The default is the agent's description."""
    public: bool = False
    """Show the description and skills to clients that have no token."""
    default: bool = False
    """If several agents have cards, serve this agent's at `/.well-known/agent-card.json`."""
    skills: Annotated[
        tuple[CardSkill, ...], BeforeValidator(_as_skills, json_schema_input_type=list[CardSkill | str] | str)
    ] = Field(default=(), max_length=100)
    """The skills that peers may request. The default is one named after the agent, plus its `SKILL.md` skills."""

    @model_validator(mode="before")
    @classmethod
    def _from_boolean(cls, value: Any) -> Any:
        return {"enabled": value} if isinstance(value, bool) else value

    @model_validator(mode="after")
    def _can_be_served(self) -> Self:
        if self.enabled and find_spec("a2a") is None:
            raise ValueError('it needs a2a-sdk; in a checkout, run: pip install ".[a2a]"')
        ids = [one.id for one in self.skills]
        if twice := next((id_ for id_ in ids if ids.count(id_) > 1), None):
            raise ValueError(f'two skills have the id "{twice}"')
        return self
