"""The types that every built-in tool is written with."""

import json
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict

from epicd.config.documents.server import Server
from epicd.domain.calls import CallState, Outcome, Preview, Trust
from epicd.domain.runs import Run
from epicd.domain.tools import CallContext
from epicd.domain.values import Json
from epicd.policy.active_config import CurrentConfig
from epicd.store.database import Store
from epicd.tools.cancellations import Cancellations
from epicd.tools.path_guard import PathGuard


class Arguments(BaseModel):
    """Base of a tool's arguments. The planner reads each field's docstring through the JSON schema."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, defer_build=True)


A = TypeVar("A", bound=Arguments)


@dataclass(frozen=True)
class ToolHost:
    """The daemon services available to every built-in tool."""

    store: Store
    current: CurrentConfig
    places: PathGuard
    save_file: Callable[[Run, str, str, bytes], Awaitable[Json]]  # (run, name, media type, data) to a description
    cancellations: Cancellations


@dataclass(frozen=True)
class ToolContext(CallContext):
    """The context of one call to a built-in tool."""

    server: Server
    host: ToolHost

    @property
    def root(self) -> Path:
        return self.host.places.root(self.server, self.run.workspace)


@dataclass(frozen=True)
class Builtin(Generic[A]):
    """A built-in tool. `run` returns text, JSON or an Outcome, or raises an EpicdError to fail the call."""

    name: str
    description: str
    arguments: type[A]
    run: Callable[[ToolContext, A], Awaitable[object]]
    preview: Callable[[ToolContext, A], Awaitable[Preview | None]] | None = None  # as `Servers.preview`


class ToolGroup:
    """Created for each Server that names the group, and closed when that Server changes or is removed."""

    def __init__(self, *tools: Builtin[Any], close: Callable[[], Awaitable[None]] | None = None) -> None:
        self.tools = tools
        self.close = close


def with_source_trust(value: object, trusts: Iterable[Trust]) -> Outcome:
    """A result that quotes other text gets the lowest trust of that text, whatever its server's trust."""
    lowest = max(trusts, key=lambda trust: trust.distrust, default=Trust.INTERNAL)
    return Outcome(CallState.SUCCEEDED, json.dumps(value, ensure_ascii=False), trust=lowest)
