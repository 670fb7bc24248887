"""The planner's inputs and outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from epicd.domain.calls import Call
from epicd.domain.skills import Skill
from epicd.domain.tools import Tool
from epicd.domain.values import Json, shorten


@dataclass(frozen=True)
class Example:
    """A request and the call that serves it, from an agent's `examples:`."""

    request: str
    tool: str
    arguments: Json


@dataclass(frozen=True)
class QueryPrompt:
    """What a model is asked about a result: to write the query for a request, or else to answer `question`."""

    request: str
    columns: tuple[tuple[str, tuple[str, ...]], ...]  # each column's name, and a few of its values
    grammar: str = ""  # of the query, in llguidance's Lark syntax
    parts: tuple[str, ...] = ()  # the SQL for the request's own values, for a model that cannot be given the grammar
    cells: tuple[tuple[str, str], ...] = ()  # the columns and values in `parts`, so that a disclosure can hide them
    question: str = ""  # about what a phrase means; the reply is Yes or No


@dataclass(frozen=True)
class Task:
    """All the input to one planning step. The planner keeps no state about a run."""

    request: str
    tools: Sequence[Tool]
    now: datetime
    calls: Sequence[Call] = ()  # made for this request so far, oldest first, all ended
    background: Sequence[Call] = ()  # made earlier for something else (a playbook's steps); usable as evidence
    examples: Sequence[Example] = ()
    skills: Sequence[Skill] = ()  # the active skills, oldest first
    loadable: Sequence[Skill] = ()  # the agent's other skills, if it can load one
    is_personal: Callable[[str, object], bool] = lambda _name, _value: False  # takes a field's name and a value
    has_inverse: Callable[[str, Json], bool] = lambda _tool, _arguments: False  # one that this run may call
    # Each reply and its log-probability; None if no model could be asked. Copies of the task share this dict.
    replies: dict[QueryPrompt, tuple[str, float] | None] = field(default_factory=dict, compare=False)

    def tool(self, name: str) -> Tool | None:
        return next((tool for tool in self.tools if tool.name == name), None)


@dataclass(frozen=True)
class Stop:
    """No further call. `message` is for the person who asked, and may be empty when the work is `done`."""

    reason: Literal["done", "declined", "missing"]
    message: str = ""
    tool: str | None = None  # the tool that lacks a value, if known
    answered: bool = False  # the planner `declined`, but the run's passages or memories address the question
    is_cut_short: bool = False  # a limit stopped the planner with work left


@dataclass(frozen=True)
class QueryAnswer:
    """The answer that a query computed from a result."""

    source: Call
    title: str  # the source's display name
    origin: str  # the id of the source, or of the result that its rows were taken from
    values: Sequence[Json]  # each is keyed by column name
    sql: str
    matched: int  # the number of rows that matched
    total: int
    rows: Sequence[Json]  # the first rows that matched, with all their columns
    shown: Sequence[str]  # the columns relevant to the question
    gap: str = ""  # why the query saw only some of the rows, if so
    is_tied: bool = False
    is_by_model: bool = False  # whether a model wrote the query, or one that chose the rows before it


@dataclass(frozen=True)
class ToolMatch:
    tool: Tool
    score: float


def abridged_cell(text: str) -> str:
    """A sample value as a model sees it. Redact it first."""
    return shorten(" ".join(text.split()), 24)
