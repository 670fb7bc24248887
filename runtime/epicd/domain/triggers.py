"""Stored trigger data: fires, and the automations that people create at run time."""

from dataclasses import dataclass
from typing import Literal

from epicd.domain.callers import Caller
from epicd.domain.values import Json

FireState = Literal["started", "skipped", "withdrawn", "duplicate"]  # a duplicate is never stored


@dataclass(frozen=True, kw_only=True)
class Fire:
    id: str
    number: int = 0
    trigger: str  # AGENT/NAME
    occasion: str  # identifies the fire: its scheduled time, or its event's hash
    state: FireState
    run: str | None = None
    reason: str | None = None
    created_at: str


@dataclass(frozen=True, kw_only=True)
class Automation:
    id: str  # AGENT/NAME, like any trigger's
    number: int = 0
    agent: str
    schedule: Json  # as in an agent's `triggers`
    scopes: tuple[str, ...] | None
    creator: Caller
    created_at: str
