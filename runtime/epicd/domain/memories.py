"""An agent's memories, and how they strengthen with use and fade with time."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from epicd.domain import times
from epicd.domain.calls import Trust
from epicd.domain.values import Json

MAX_TEXT = 2000  # characters
MAX_RECALLED = 50
DEFAULT_IMPORTANCE = 0.5
PROMOTING_USES = 5
_PROMOTED_LIFE = 4  # a promoted memory's half-life is this many times longer
_GAIN = 0.1  # each use closes this share of the gap between the weight and 1
_FAINTEST = 0.05
_LONGEST_LIFE = timedelta(days=36500)

MemoryKind = Literal["saved", "run"]


@dataclass(frozen=True)
class MemoryScope:
    agent: str
    workspace: str


@dataclass(frozen=True)
class MemoryDraft:
    """A memory that is not yet saved."""

    text: str
    trust: Trust
    source: Json  # its origin: `user`, and any of `run`, `call` and `trigger`
    importance: float = DEFAULT_IMPORTANCE
    kind: MemoryKind = "saved"
    names: Json | None = None  # the `users` and `hosts` in the text, for the pseudonymizer


@dataclass(frozen=True, kw_only=True)
class Memory:
    id: str
    number: int = 0
    agent: str
    workspace: str
    kind: MemoryKind
    text: str
    fingerprint: str  # equal for duplicates
    names: Json | None = None
    importance: float
    trust: Trust
    source: Json
    saves: int = 1
    uses: int = 0
    created_at: str
    saved_at: str  # when it was last saved
    used_at: str  # when it was last saved or recalled
    fades_at: str | None = None  # when it is removed, unless it is used before then

    @property
    def promoted(self) -> bool:
        return self.uses >= PROMOTING_USES

    def as_evidence(self) -> Json:
        """The fields that a run's context gets."""
        return {"text": self.text, "kind": self.kind, "saved_at": self.saved_at, **(self.names or {})}


def weight(importance: float, uses: int) -> float:
    """Importance, raised by use. Even the least important memory lasts one half-life."""
    return 1 - (1 - max(importance, 2 * _FAINTEST)) * (1 - _GAIN) ** uses


def freshness(importance: float, uses: int, idle: timedelta, half_life: timedelta) -> float:
    """Decays from 1, when just used, towards 0. A memory of importance 1 does not age."""
    return 1.0 if importance >= 1 else math.exp2(-max(idle / _life(uses, half_life), 0))


def fades_at(memory: Memory, half_life: timedelta) -> str | None:
    """The time at which weight times freshness falls below the threshold for keeping the memory."""
    if memory.importance >= 1:
        return None
    span = _life(memory.uses, half_life) * math.log2(weight(memory.importance, memory.uses) / _FAINTEST)
    return times.stamp(datetime.fromisoformat(memory.used_at) + min(span, _LONGEST_LIFE))


def _life(uses: int, half_life: timedelta) -> timedelta:
    return half_life * (_PROMOTED_LIFE if uses >= PROMOTING_USES else 1)
