"""What plug-ins are given, and what they give back. These are public: see `epicd/__init__.py`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class Tool:
    """One tool of a plug-in. `run` may be `async`; it takes the arguments, and returns text or a JSON value."""

    name: str
    description: str
    schema: Mapping[str, Any]
    run: Callable[[dict[str, Any]], object]
    destructive: bool = False


class ToolError(Exception):
    """A tool raises this to say that it had no effect. After any other error its call is `unknown`."""


@dataclass(frozen=True, kw_only=True)
class Prompt:
    """What a prompt builder works from. `instructions` are those of the persona and the agent."""

    agent: str
    instructions: str
    request: str


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """A call that a guard is asked about. `tier` is the policy's; `sources` and `caller` are as a rule sees them."""

    run: str
    agent: str
    tool: str
    arguments: Mapping[str, Any]
    sources: Mapping[str, Mapping[str, str]]
    caller: Mapping[str, Any]
    risk: str
    tier: str


@dataclass(frozen=True)
class Objection:
    """The lowest tier that a guard accepts for a call, and the reason."""

    tier: Literal["escalate", "approve", "deny"]
    reason: str


@dataclass(frozen=True, kw_only=True)
class Event:
    """An audit record, whose number is `id`, or a transient event, whose `id` is None."""

    id: int | None
    type: str
    time: str
    actor: str
    run: str
    agent: str
    tool: str
    data: Mapping[str, Any]
    raw: Mapping[str, Any] = field(repr=False)


def event_from(raw: Mapping[str, Any]) -> Event:
    texts = {name: raw.get(name, "") for name in ("time", "actor", "run", "agent", "tool")}
    return Event(id=raw.get("seq"), type=raw["type"], data=raw["data"], raw=raw, **texts)
