"""A Server's `commands`: programs of the host, as tools."""

from typing import Annotated, Any, Literal, Self

from pydantic import ByteSize, Field, TypeAdapter, WithJsonSchema, WrapValidator, model_validator

from epicd.config.documents.adapter_steps import Effect, Identifier, Parameter, object_schema
from epicd.config.documents.fields import AnyCase, Duration, Many, Name, Section, Text, checked_by
from epicd.config.documents.sandbox import Size
from epicd.domain.formats import FORMATS
from epicd.domain.names import did_you_mean
from epicd.domain.tools import Tool
from epicd.domain.values import Json


def _format(name: str) -> None:
    if name not in FORMATS:
        raise ValueError(f'there is no format "{name}"{did_you_mean(name, FORMATS)}; there are {", ".join(FORMATS)}')


# With a pattern for its keys, a mapping's schema would leave the values of other keys unchecked.
CommandName = Annotated[Name, WithJsonSchema({"type": "string"})]


class CommandParameter(Parameter):
    format: Annotated[str, checked_by(_format)] | None = None
    """The form that the value must have, such as `ip`, `ipv4`, `ipv6`, `cidr`, `unit` or `hostname`."""
    allow_dash: bool = False
    """Whether the value may begin with `-` where the program could read it as an option."""

    @model_validator(mode="after")
    def _has_text_to_check(self) -> Self:
        if self.format and self.item_type != "string":
            raise ValueError("format goes with type: string")
        return self

    @property
    def is_free_text(self) -> bool:
        is_any_text = self.item_type in ("object", "array") or super().is_free_text
        return is_any_text and not (self.format and FORMATS[self.format].is_plain)


class OptionalWords(Section):
    when: str
    """A condition on `args`. A value that is missing, false, zero or empty counts as false."""
    add: Annotated[Many[Text], Field(min_length=1)]
    """The arguments to add if the condition holds."""


def _by_shape(value: Any, _: object) -> str | OptionalWords:
    """A plain union would report each mistake once for each of its members."""
    if isinstance(value, dict):
        return OptionalWords.model_validate(value)
    return TypeAdapter(str).validate_python(value)


class Command(Section):
    description: str = Field(min_length=1, max_length=4000)
    """What the command does, in an analyst's words. The planner uses this to find the tool."""
    effect: Effect
    """Whether the command changes anything."""
    destructive: bool = False
    """Marks a write that cannot be undone. This can raise the call's tier."""
    parameters: dict[Identifier, CommandParameter] = Field(default={}, max_length=200)
    """The tool's arguments, which `run` reads as `args.NAME`."""
    run: tuple[Annotated[Text | OptionalWords, WrapValidator(_by_shape)], ...] = Field(min_length=1, max_length=200)
    """The program, and a template for each of its arguments. There is no shell."""
    output: Annotated[Literal["text", "lines", "json", "jsonl"], AnyCase] = "text"
    """How to read stdout. `lines` gives a list of lines, and `jsonl` a list with each line's JSON value."""
    exit_codes: tuple[Annotated[int, Field(ge=0, le=125)], ...] = Field(default=(0,), min_length=1)
    """The exit statuses that count as success."""
    timeout: Duration | None = None
    """The time limit. The default is the Server's `timeout`."""
    max_output: Annotated[Size, Field(ge=1, le=16 << 20)] = ByteSize(1 << 20)
    """The limit on stdout, up to `16MiB`."""
    groups: Many[Text] = ()
    """Unix groups. Unless the daemon is root or in one of them, the command is not run."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.destructive and self.effect == "read":
            raise ValueError("a read cannot be destructive")
        if not isinstance(self.run[0], str) or not self.run[0] or "{{" in self.run[0]:
            raise ValueError("run begins with the program, which cannot be a template")
        return self

    @property
    def program(self) -> str:
        return str(self.run[0])

    @property
    def fixed_words(self) -> list[str]:
        """The program, and the arguments that no call can influence."""
        return [word for word in self.run if isinstance(word, str) and "{{" not in word]

    @property
    def input_schema(self) -> Json:
        return object_schema(self.parameters)

    def tool(self, server: str, name: str) -> Tool:
        read_only = False if self.effect == "write" else None
        return Tool(server, name, self.description.strip(), self.input_schema, self.destructive, read_only)
