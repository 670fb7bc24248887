"""What a built-in tool is made of, and what it is given."""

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
    """Its schema is the tool's, so a field's docstring is what the planner reads."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, defer_build=True)


A = TypeVar("A", bound=Arguments)


class SaveArtifact(Protocol):
    async def __call__(self, run: Run, name: str, media_type: str, data: bytes) -> Json:
        """Stores a file as an artifact of the run, and describes it for a result."""


@dataclass(frozen=True)
class ToolHost:
    """The daemon, as far as every group may know it."""

    store: Store
    current: CurrentConfig
    places: PathGuard
    keep: SaveArtifact
    cancellations: Cancellations


@dataclass(frozen=True)
class ToolContext:
    """One call of a tool."""

    server: Server
    run: Run
    call: Call
    host: ToolHost

    @property
    def root(self) -> Path:
        return self.host.places.root(self.server, self.run.workspace)


@dataclass(frozen=True)
class Builtin(Generic[A]):
    """`run` returns text, a JSON value or a whole Outcome. An EpicdError from it says that the call `failed`."""

    name: str
    description: str
    arguments: type[A]
    run: Callable[[ToolContext, A], Awaitable[object]]
    preview: Callable[[ToolContext, A], Awaitable[Preview | None]] | None = None  # as `Servers.preview`
    destructive: bool = False


@dataclass(frozen=True)
class ToolGroup:
    """Made for each Server that names it, and closed when that changes or goes."""

    tools: Sequence[Builtin[Any]]
    close: Callable[[], Awaitable[None]] | None = None


def with_source_trust(value: object, trusts: Iterable[Trust]) -> Outcome:
    """A result that holds text from elsewhere. It is trusted no more than that text is, whatever its server's trust."""
    trust = max(trusts, key=lambda one: one.distrust, default=Trust.INTERNAL)
    return Outcome(CallState.SUCCEEDED, json.dumps(value, ensure_ascii=False), trust=trust)
