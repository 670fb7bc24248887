"""`kind: Agent` and `kind: Persona`."""

from datetime import timedelta
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from epicd.config import templates
from epicd.config.documents.a2a_card import CardConfig
from epicd.config.documents.fields import (
    AnyCase,
    Duration,
    Many,
    Name,
    NameGlob,
    Section,
    Text,
    ToolGlob,
    ToolName,
    checked_by,
)
from epicd.config.documents.memory import MemoryConfig
from epicd.config.documents.plugins import PromptBuilder
from epicd.config.documents.providers import Budget, Generator
from epicd.config.documents.research import ResearchConfig
from epicd.config.documents.triggers import Trigger, name_triggers
from epicd.config.expressions import PLAYBOOKS
from epicd.domain.runs import DEFAULT_WORKSPACE


def _templated(value: Any) -> Any:
    for expression in templates.expressions(value):
        PLAYBOOKS.check(expression)
    return value


class Persona(Section):
    """How a generator words its answers. In a Markdown file, the text below the front matter is `prompt`."""

    kind: Literal["Persona"]
    name: Name
    """What agents call it."""
    tone: str | None = None
    """Such as `terse`."""
    domain: str | None = None
    """Such as `cybersecurity`."""
    prompt: str | None = None
    """Opens the system message."""
    vocabulary: dict[str, Text] = Field(default={})
    """Words to avoid, each with the word to use."""
    constraints: Many[str] = ()
    """Rules for the wording."""


class AgentExample(Section):
    request: str = Field(min_length=1)
    """What someone might ask."""
    tool: ToolName
    """The tool that serves it."""
    arguments: dict[str, Any] = Field(default={})
    """The arguments that it should get."""


class PlaybookStep(Section):
    id: str | None = Field(default=None, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    """Later steps read its result as `steps.ID`."""
    call: ToolName | None = None
    """The tool to call."""
    with_: dict[str, Annotated[Any, AfterValidator(_templated)]] = Field(default={}, alias="with")
    """The call's arguments. Text may hold CEL in `{{ }}`."""
    ask: Annotated[str, Field(min_length=1), AfterValidator(_templated)] | None = None
    """A request in plain words, for which the planner chooses the calls."""
    when: Annotated[Text, checked_by(partial(PLAYBOOKS.check, returns="bool"))] | None = None
    """CEL. The step, or the item, is skipped unless this is true."""
    for_each: Annotated[str, checked_by(partial(PLAYBOOKS.check, returns="list"))] | None = None
    """CEL that gives a list. The step is taken once for each `item`."""
    optional: bool = False
    """Go on even if this step fails or is refused."""

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if (self.call is None) == (self.ask is None):
            raise ValueError("a step has either call or ask")
        if self.ask and self.with_:
            raise ValueError("with goes with call; an ask step says what it needs in words")
        return self


class Agent(Section):
    """What may be asked for, and with which tools. In a Markdown file, the text below the front matter is `prompt`."""

    kind: Literal["Agent"]
    name: Name
    """What callers call it."""
    description: str | None = None
    """Shown by `epicctl agents`."""
    tools: Many[ToolGlob] = ()
    """Globs over full names: all that it may call."""
    groups: Many[Text] = ()
    """If set, only the host's admins and members of one of these groups may use it or see its runs."""
    knowledge: Many[Name] = ()
    """The bases that are searched for each request. It sees no others."""
    skills: Many[NameGlob] = ()
    """Globs over the names of the skills that it may use."""
    memory: MemoryConfig | None = None
    """With this, its runs leave memories and recall them."""
    research: ResearchConfig | None = None
    """The sources that it asks when it researches a question."""
    delegates: Many[Name] = Field(default=(), max_length=100)
    """The Agents and RemoteAgents that it may hand a task to. With any, it has the tool `delegate_task`."""
    a2a: CardConfig | None = None
    """With this, other agents can reach it over A2A."""
    workspace: Name = DEFAULT_WORKSPACE
    """Where its runs keep files, notes and memories."""
    other_workspaces: Many[NameGlob] = ()
    """Globs over those that a caller may choose instead."""
    arguments: dict[ToolGlob, dict[Text, JsonValue]] = Field(default={})
    """By a glob over full names: fixed values by parameter, as a Server's `arguments`, which come first."""
    examples: tuple[AgentExample, ...] = Field(default=(), max_length=1000)
    """Requests with their calls, which teach the planner your wording."""
    steps: tuple[PlaybookStep, ...] = Field(default=(), max_length=200)
    """A playbook. Without one, the planner decides each step."""
    triggers: tuple[Trigger, ...] = Field(default=(), max_length=100, exclude=True)
    """What starts it when nobody asks."""
    concurrency: int = Field(default=64, ge=1, le=1000)
    """How many of its runs work at once. One that waits for a person does not count."""
    queue: int = Field(default=500, ge=0, le=10_000)
    """How many more may stand in line. Past that, a request gets 429."""
    max_steps: int = Field(default=10, ge=1, le=100)
    """The most calls that the planner may make for one request."""
    expires: Duration = timedelta(days=7)
    """How long after its start a run may still make a call."""
    persona: Name | None = None
    """Shapes the generator's answer."""
    prompt: str | None = None
    """Added to the persona's prompt."""
    prompt_builder: PromptBuilder | None = None
    """A plug-in that writes the generator's instructions for each request."""
    generator: Generator | None = None
    """A model that words the answer. Without one, the answer is made locally."""
    fallbacks: tuple[Generator, ...] = Field(default=(), max_length=10)
    """More generators, with the same keys, tried in order. After the last, the answer is made locally."""
    disclosure: Annotated[Literal["pseudonymized", "summary", "redacted"], AnyCase] = "pseudonymized"
    """What generators, and a planner off this host, may see."""
    summary_fields: Many[str] = ()
    """Under `summary`, the fields of results whose values are sent too."""
    budget: Budget | None = None
    """Limits on what its runs spend at providers."""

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
    """What a run keeps from the configuration that it began with."""

    agent: Agent
    persona: Persona | None = None
