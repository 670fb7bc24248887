"""The public, typed subset of the API's replies. `raw` holds the whole reply."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from epicd.domain.values import Json, parse_or_text


@dataclass(frozen=True, kw_only=True)
class Inverse:
    """The call that undoes another. `after` is in seconds from the other call's success; None is on request."""

    tool: str
    arguments: Mapping[str, Any]
    after: float | None


@dataclass(frozen=True, kw_only=True)
class Undo(Inverse):
    """The inverse of a call that was sent. `call` is that call's id."""

    id: str
    call: str
    state: Literal["pending", "outstanding", "running", "failed", "done", "superseded", "cancelled"]
    due_at: str | None
    reason: str | None


@dataclass(frozen=True, kw_only=True)
class Call:
    id: str
    tool: str
    arguments: Mapping[str, Any]
    sources: Mapping[str, Mapping[str, Any]]
    tier: Literal["auto", "escalate", "approve", "deny"]
    rule: str
    state: Literal["held", "running", "succeeded", "failed", "denied", "expired", "unknown", "simulated"]
    reason: str | None
    result: str | None
    note: str | None
    undo: Inverse | None
    raw: Mapping[str, Any] = field(repr=False)

    @property
    def value(self) -> Any:
        """The result, parsed if it is JSON."""
        return None if self.result is None else parse_or_text(self.result)


@dataclass(frozen=True, kw_only=True)
class Run:
    """`approval` is the id of the oldest approval that the run is waiting for, if any."""

    id: str
    agent: str
    state: Literal["queued", "running", "waiting", "completed", "failed", "cancelled", "expired"]
    answer: str | None
    error: str | None
    thread: str | None
    approval: str | None
    output: Any
    dry_run: bool
    calls: tuple[Call, ...]
    undos: tuple[Undo, ...]
    raw: Mapping[str, Any] = field(repr=False)

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running", "waiting")


@dataclass(frozen=True, kw_only=True)
class Approval:
    id: str
    state: Literal["pending", "approved", "denied", "expired"]
    run: str
    agent: str
    requester: str
    tool: str
    arguments: Mapping[str, Any]
    sources: Mapping[str, Mapping[str, Any]]
    rule: str
    diff: str | None
    undo: Inverse | None
    expires_at: str
    raw: Mapping[str, Any] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class ServerStatus:
    name: str
    state: str
    tools: int
    error: str | None


@dataclass(frozen=True, kw_only=True)
class Status:
    """A tenant is told only `ready` and `version`. `error` is why the last reload was refused."""

    ready: bool
    version: str | None
    generation: int | None
    error: str | None
    servers: tuple[ServerStatus, ...]
    raw: Mapping[str, Any] = field(repr=False)


def run_from(raw: Json) -> Run:
    calls = tuple(Call(**_select_fields(Call, one, undo=_inverse_of(one))) for one in raw["calls"])
    undos = tuple(Undo(**_select_fields(Undo, one)) for one in raw.get("undos", ()))
    approval = next(iter(raw.get("approvals", ())), None)
    return Run(**_select_fields(Run, raw, calls=calls, undos=undos, approval=approval))


def approval_from(raw: Json) -> Approval:
    return Approval(**_select_fields(Approval, raw, undo=_inverse_of(raw)))


def status_from(raw: Json) -> Status:
    servers = tuple(ServerStatus(**_select_fields(ServerStatus, one)) for one in raw.get("servers", ()))
    return Status(**_select_fields(Status, raw, **raw.get("config", {}), servers=servers))


def _inverse_of(call: Json) -> Inverse | None:
    return Inverse(**_select_fields(Inverse, call["undo"])) if call.get("undo") else None


def _select_fields(kind: type[Any], raw: Json, /, **own: object) -> Json:
    """Ignores unknown fields, which a newer daemon may send."""
    known = raw | own | {"raw": raw}
    return {one.name: known.get(one.name) for one in fields(kind)}
