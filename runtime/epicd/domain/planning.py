"""What the planner is asked, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Stop:
    """No further call. `message` is for the person who asked, and may be empty when the work is `done`."""

    reason: Literal["done", "declined", "missing"]
    message: str = ""
    tool: str | None = None  # the one whose value is missing, where that is known
    answered: bool = False  # it `declined` a question that the run's passages or memories bear on


@dataclass(frozen=True)
class Match:
    tool: Tool
    score: float
