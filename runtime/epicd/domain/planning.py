"""What the planner is asked, and what it answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from epicd.domain.calls import Call
from epicd.domain.skills import Skill
from epicd.domain.tools import Tool
from epicd.domain.values import Json


@dataclass(frozen=True)
class Example:
    """A request and the call that serves it, from an agent's `examples:`."""

    request: str
    tool: str
    arguments: Json


@dataclass(frozen=True)
class QueryChoice:
    """What a model is asked about a query over a result: which query serves the request, or what a phrase means."""

    request: str
    columns: tuple[tuple[str, tuple[str, ...]], ...]  # each one's name, and a few of its values
    options: tuple[str, ...]
    phrase: str = ""
    meaning: str = ""  # of the phrase, to be confirmed; the options are then Yes and No

    @property
    def question(self) -> str:
        if self.meaning:
            return f'Does "{self.phrase}" mean {self.meaning}?'
        return f'What does "{self.phrase}" mean in the table?' if self.phrase else "Which query serves the request?"


@dataclass(frozen=True)
class Task:
    """Everything that one planning step may know. The planner keeps no state about a run."""

    request: str
    tools: Sequence[Tool]
    now: datetime
    calls: Sequence[Call] = ()  # made for this request so far, oldest first, all ended
    background: Sequence[Call] = ()  # made earlier for something else (a playbook's steps); usable as evidence
    examples: Sequence[Example] = ()
    skills: Sequence[Skill] = ()  # in force, oldest first
    loadable: Sequence[Skill] = ()  # the agent's others, if it can load one
    is_personal: Callable[[str, object], bool] = lambda _name, _value: False  # of a field and a value of it
    # Each option's log-probability, or none if no model could be asked. Copies of the task share it.
    choices: dict[QueryChoice, Sequence[float]] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class Stop:
    """No further call. `message` is for the person who asked, and may be empty when the work is `done`."""

    reason: Literal["done", "declined", "missing"]
    message: str = ""
    tool: str | None = None  # the one whose value is missing, where that is known
    answered: bool = False  # it `declined` a question that the run's passages or memories bear on


@dataclass(frozen=True)
class QueryAnswer:
    """The answer to a question about a result, which a query gave."""

    source: Call
    title: str  # of the source, for people
    origin: str  # the id of the source, or of the result that its rows were taken from
    values: Sequence[Json]  # each under its columns' names
    sql: str
    matched: int  # rows
    total: int
    rows: Sequence[Json]  # the first of those that matched, whole
    shown: Sequence[str]  # the columns that bear on the question
    gap: str = ""  # why it is from only part of the rows, if it is
    is_tied: bool = False


@dataclass(frozen=True)
class ToolMatch:
    tool: Tool
    score: float
