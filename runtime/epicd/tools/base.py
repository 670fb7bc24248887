"""The types that every built-in tool is written with."""

import json
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict

from epicd.config.documents.server import Server
from epicd.domain.calls import Call, CallState, Outcome, Preview, Trust
from epicd.domain.runs import Run
from epicd.domain.values import Json
from epicd.policy.active_config import CurrentConfig
from epicd.store.database import Store
from epicd.tools.cancellations import Cancellations
from epicd.tools.path_guard import PathGuard


class Arguments(BaseModel):
    """Base of a tool's arguments. The planner reads each field's docstring through the JSON schema."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, defer_build=True)


A = TypeVar("A", bound=Arguments)


class SaveArtifact(Protocol):
    async def __call__(self, run: Run, name: str, media_type: str, data: bytes) -> Json:
        """Store a file as an artifact of the run, and return its description for a tool result."""


@dataclass(frozen=True)
class ToolHost:
    """The daemon services available to every built-in tool."""

    store: Store
    current: CurrentConfig
    places: PathGuard
    save_file: SaveArtifact
    cancellations: Cancellations


@dataclass(frozen=True)
class ToolContext:
    """The context of one call to a built-in tool."""

    server: Server
    run: Run
    call: Call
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
    destructive: bool = False


@dataclass(frozen=True)
class ToolGroup:
    """Created for each Server that names the group, and closed when that Server changes or is removed."""

    tools: Sequence[Builtin[Any]]
    close: Callable[[], Awaitable[None]] | None = None


def with_source_trust(value: object, trusts: Iterable[Trust]) -> Outcome:
    """A result that quotes other text gets the lowest trust of that text, whatever its server's trust."""
    trust = max(trusts, key=lambda trust: trust.distrust, default=Trust.INTERNAL)
    return Outcome(CallState.SUCCEEDED, json.dumps(value, ensure_ascii=False), trust=trust)
