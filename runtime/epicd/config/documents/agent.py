"""`kind: Agent` and `kind: Persona`."""

from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from epicd.config.documents.a2a_card import CardConfig
from epicd.config.documents.fields import (
    AnyCase,
    Duration,
    Glob,
    Many,
    Name,
    Section,
    Text,
    ToolGlob,
    ToolName,
)
from epicd.config.documents.memory import MemoryConfig
from epicd.config.documents.plugins import PromptBuilder
from epicd.config.documents.providers import Budget, Generator
from epicd.config.documents.research import ResearchConfig
from epicd.config.documents.steps import Computed, PlaybookStep
from epicd.config.documents.triggers import Trigger, name_triggers
from epicd.config.list_uses import list_uses
from epicd.domain.calls import ListItems
from epicd.domain.runs import DEFAULT_WORKSPACE


class Persona(Section):
    """The style of a generator's answers. In a Markdown file, the text below the front matter is `prompt`."""

    kind: Literal["Persona"]
    name: Name
    """The name that an agent gives in `persona`."""
    tone: str | None = None
    """The tone of answers, such as `terse`."""
    domain: str | None = None
    """The subject area, such as `cybersecurity`."""
    prompt: str | None = None
    """The start of the system message."""
    vocabulary: dict[str, Text] = Field(default={})
    """Words to avoid, each mapped to its replacement."""
    constraints: Many[str] = ()
    """Rules that answers must follow."""


class AgentExample(Section):
    request: str = Field(min_length=1)
    """A request that someone might make."""
    tool: ToolName
    """The tool to call for that request."""
    arguments: dict[str, Any] = Field(default={})
    """The arguments to call the tool with."""


class Agent(Section):
    """An agent and the tools that it may call. In a Markdown file, the text below the front matter is `prompt`."""

    kind: Literal["Agent"]
    name: Name
    """The name that callers use."""
    description: str | None = None
    """Shown by `epicctl agents`."""
    tools: Many[ToolGlob] = ()
    """The tools that the agent may call, as globs over full tool names."""
    groups: Many[Text] = ()
    """If set, only the host's admins and members of these groups may use the agent or see its runs."""
    knowledge: Many[Name] = ()
    """The knowledge bases to search for each request. The agent cannot see any others."""
    skills: Many[Glob] = ()
    """The skills that the agent may use, as globs over skill names."""
    memory: MemoryConfig | None = None
    """Lets the agent's runs save and recall memories."""
    research: ResearchConfig | None = None
    """The sources that the agent queries to research a question."""
    delegates: Many[Name] = Field(default=(), max_length=100)
    """The Agents and RemoteAgents that this agent may delegate to. Listing any grants `delegate_task`."""
    a2a: CardConfig | None = None
    """Lets other agents reach this agent over A2A."""
    workspace: Name = DEFAULT_WORKSPACE
    """The workspace where runs keep files, notes and memories."""
    other_workspaces: Many[Glob] = ()
    """The workspaces that a caller may choose instead, as globs."""
    arguments: dict[ToolGlob, dict[Text, JsonValue]] = Field(default={})
    """Fixed argument values, by tool glob and then by parameter. A Server's `arguments` take precedence."""
    examples: tuple[AgentExample, ...] = Field(default=(), max_length=1000)
    """Example requests and their calls. They teach the planner your wording."""
    steps: tuple[PlaybookStep, ...] = Field(default=(), max_length=200)
    """A playbook. Without one, the planner decides each step."""
    output: Computed | None = None
    """The playbook's result: a CEL expression, or a mapping or list that holds `{{ }}`."""
    triggers: tuple[Trigger, ...] = Field(default=(), max_length=100, exclude=True)
    """The schedules and events that start runs."""
    concurrency: int = Field(default=64, ge=1, le=1000)
    """The maximum number of active runs. A run that waits for a person does not count."""
    queue: int = Field(default=500, ge=0, le=10_000)
    """The maximum number of queued runs. Further requests get HTTP 429."""
    max_steps: int = Field(default=10, ge=1, le=100)
    """The maximum number of calls that the planner may make for one request."""
    expires: Duration = timedelta(days=7)
    """How long after its start a run may still make a call."""
    persona: Name | None = None
    """The Persona that sets the style of the generator's answers."""
    prompt: str | None = None
    """Text to add to the persona's prompt."""
    prompt_builder: PromptBuilder | None = None
    """A plug-in that writes the generator's instructions for each request."""
    generator: Generator | None = None
    """A model that writes the answer. Without a generator, the answer is built locally."""
    fallbacks: tuple[Generator, ...] = Field(default=(), max_length=10)
    """Generators to try in order if `generator` fails. If all fail, the answer is built locally."""
    disclosure: Annotated[Literal["pseudonymized", "summary", "redacted"], AnyCase] = "pseudonymized"
    """How much of a run is sent to generators and to a planner on another host."""
    summary_fields: Many[str] = ()
    """With `disclosure: summary`: the result fields whose values are also sent."""
    budget: Budget | None = None
    """Limits on what the agent's runs spend at providers."""

    @model_validator(mode="after")
    def _settings_have_a_use(self) -> Self:
        if self.fallbacks and not self.generator:
            raise ValueError("fallbacks come after a generator; make the first of them the generator")
        if self.prompt_builder and not self.generator:
            raise ValueError("prompt_builder writes for a generator; give the agent one")
        if self.summary_fields and self.disclosure != "summary":
            raise ValueError("summary_fields goes with disclosure: summary")
        if self.disclosure == "summary" and any(one.images for one in self.generators):
            raise ValueError("an image is no summary; drop images: true, or choose another disclosure")
        if self.output is not None and not self.steps:
            raise ValueError("output is the result of a playbook; give the agent steps")
        if not self.steps and any(not one.input.strip() for one in self.triggers):
            raise ValueError("without steps, each trigger needs input: the request that its runs are given")
        names = [name for name, _ in name_triggers(self.triggers)]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f'two triggers are named "{twice}"')
        return self

    @property
    def secrets(self) -> set[str]:
        return {one.webhook.token or one.webhook.hmac or "" for one in self.triggers if one.webhook}

    @property
    def generators(self) -> tuple[Generator, ...]:
        return (self.generator, *self.fallbacks) if self.generator else ()


class AgentDefinition(Section):
    """The agent and persona as they were when a run started."""

    agent: Agent
    persona: Persona | None = None

    @cached_property
    def list_uses(self) -> dict[str, ListItems]:
        return list_uses(self.agent.model_dump(include={"steps", "output"}, by_alias=True, exclude_defaults=True))
