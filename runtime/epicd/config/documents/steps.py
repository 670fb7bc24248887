"""The steps of a playbook."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from epicd.config import templates
from epicd.config.documents.fields import Duration, Name, Section, Text, ToolName, checked_by, short_for
from epicd.config.expressions import PLAYBOOKS
from epicd.domain.places import StepPath
from epicd.domain.times import parse_duration

MAX_ITEMS = 10_000
_ACTIONS = ("call", "ask", "set", "wait", "playbook", "parallel", "steps")
_GOES_WITH = {
    "with": ("call", "playbook"),
    "undo": ("call",),
    "retry": ("call",),
    "timeout": ("call", "ask", "playbook", "parallel", "steps"),
    "concurrency": ("for_each",),
}


def _templated(value: Any) -> Any:
    for expression in templates.expressions(value):
        PLAYBOOKS.check(expression)
    return value


def _computed(value: Any) -> Any:
    if not isinstance(value, str):
        return _templated(value)
    if value.startswith("{{"):
        raise ValueError("this is CEL already, so leave out the {{ }}")
    return PLAYBOOKS.check(value)


def parse_time(text: str) -> datetime:
    try:
        if (moment := datetime.fromisoformat(text)).tzinfo:
            return moment
    except ValueError:
        pass
    raise ValueError(f'"{text}" is not a time with a zone, such as 2027-03-01T09:00:00Z')


Arguments = dict[str, Annotated[Any, AfterValidator(_templated)]]
Computed = Annotated[Any, AfterValidator(_computed)]
DurationTemplate = Annotated[str, checked_by(lambda text: (_templated if "{{" in text else parse_duration)(text))]
TimeTemplate = Annotated[str, checked_by(lambda text: (_templated if "{{" in text else parse_time)(text))]


class WaitConfig(Section):
    """`wait: 10m` is short for `wait: {duration: 10m}`."""

    duration: DurationTemplate | None = None
    """How long to wait. It may hold CEL in `{{ }}`."""
    until: TimeTemplate | None = None
    """The time to wait for, with its zone. It may hold CEL in `{{ }}`."""

    @model_validator(mode="after")
    def _has_one_end(self) -> Self:
        if (self.duration is None) == (self.until is None):
            raise ValueError("give either duration or until")
        return self


class UndoConfig(Section):
    call: ToolName | None = None
    """The inverse tool. The default is the inverse that the call's Server declares."""
    with_: Arguments = Field(default={}, alias="with")
    """The inverse's arguments. They are worked out before the call, so that an approver sees them."""
    after: DurationTemplate | None = None
    """How long after the call's success to undo it. Without this, only `epicctl runs undo` does."""
    extend: bool = True
    """Make identical undos once, when the last is due. Turn it off if each call adds to the last, as a counter's do."""

    @model_validator(mode="after")
    def _arguments_have_a_tool(self) -> Self:
        if self.with_ and not self.call:
            raise ValueError("with goes with call")
        return self


class PlaybookStep(Section):
    """One of `call`, `ask`, `set`, `wait`, `playbook`, `parallel` or `steps`."""

    id: str | None = Field(default=None, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    """Later steps read this step's result as `steps.ID`."""
    call: ToolName | None = None
    """The tool to call."""
    with_: Arguments = Field(default={}, alias="with")
    """The call's arguments, or the other playbook's `event`. Text may hold CEL in `{{ }}`."""
    ask: Annotated[str, Field(min_length=1), AfterValidator(_templated)] | None = None
    """A request in plain words. The planner chooses the calls."""
    set_: Computed | None = Field(default=None, alias="set")
    """The step's result: a CEL expression, or a mapping or list that holds `{{ }}`."""
    wait: Annotated[WaitConfig, short_for(WaitConfig, "duration")] | None = None
    """A duration such as `10m`, or `{until: TIME}`."""
    playbook: Name | None = None
    """An Agent whose playbook to run, with that agent's tools. The result is its `output`."""
    parallel: tuple["PlaybookStep", ...] = Field(default=(), min_length=1, max_length=100)
    """Steps to run at the same time."""
    steps: tuple["PlaybookStep", ...] = Field(default=(), min_length=1, max_length=200)
    """A group of steps to run in order."""
    when: Annotated[Text, checked_by(partial(PLAYBOOKS.check, returns="bool"))] | None = None
    """A CEL condition. The step, or the item, is skipped unless it is true."""
    for_each: Annotated[str, checked_by(partial(PLAYBOOKS.check, returns="list"))] | None = None
    """A CEL expression for a list. The step runs once for each `item`."""
    concurrency: int = Field(default=1, ge=1, le=100)
    """How many of the loop's items may run at once."""
    retry: int | None = Field(default=None, ge=0, le=10)
    """How many more times to try a call that fails, if its tool is safe to repeat."""
    timeout: Duration | None = None
    """The time limit for each attempt of a call. For any other step, for all of it, approvals included."""
    undo: UndoConfig | None = None
    """The call that reverses this one."""
    on_error: tuple["PlaybookStep", ...] = Field(default=(), max_length=200)
    """Steps to run if this step fails, is denied or expires. They can read `error`. The playbook then goes on."""
    optional: bool = False
    """Continue the playbook even if this step fails or is refused."""

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        given = {name.removesuffix("_") for name in self.model_fields_set}
        if len(actions := [name for name in _ACTIONS if name in given]) != 1:
            found = f", and this has {' and '.join(actions)}" if actions else ""
            raise ValueError(f"a step has one of {', '.join(_ACTIONS)}{found}")
        for key, partners in _GOES_WITH.items():
            if key in given and given.isdisjoint(partners) and (key != "with" or self.with_):
                raise ValueError(f"{key} goes with {' or '.join(partners)}")
        if "set" in given and not self.id:
            raise ValueError("set needs an id, by which later steps read it")
        return self

    @property
    def body(self) -> tuple["PlaybookStep", ...]:
        return self.steps or self.parallel

    @property
    def children(self) -> tuple["PlaybookStep", ...]:
        """A StepPath indexes these."""
        return (*self.body, *self.on_error)


def all_steps(steps: Sequence[PlaybookStep]) -> Iterator[PlaybookStep]:
    for step in steps:
        yield step
        yield from all_steps(step.children)


def steps_along(steps: Sequence[PlaybookStep], path: StepPath) -> list[PlaybookStep]:
    found = []
    for index, _ in path:
        found.append(steps[index])
        steps = steps[index].children
    return found
