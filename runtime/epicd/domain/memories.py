"""What an agent remembers, and how that grows stronger and fades."""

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
_PROMOTED_LIFE = 4  # times the half-life
_GAIN = 0.1  # of what its weight lacks, for each use
_FAINTEST = 0.05
_LONGEST_LIFE = timedelta(days=36500)

MemoryKind = Literal["saved", "run"]


@dataclass(frozen=True)
class MemoryScope:
    agent: str
    workspace: str


@dataclass(frozen=True)
class MemoryDraft:
    """What is to be remembered."""

    text: str
    trust: Trust
    source: Json  # who or what gave it: `user`, and any of `run`, `call` and `trigger`
    importance: float = DEFAULT_IMPORTANCE
    kind: MemoryKind = "saved"
    names: Json | None = None  # the `users` and `hosts` in the text, which nothing else would tell from other words


@dataclass(frozen=True, kw_only=True)
class Memory:
    id: str
    number: int = 0
    agent: str
    workspace: str
    kind: MemoryKind
    text: str
    fingerprint: str  # the same for duplicates
    names: Json | None = None
    importance: float
    trust: Trust
    source: Json
    saves: int = 1
    uses: int = 0
    created_at: str
    saved_at: str  # when it was last said
    used_at: str  # when it was last said or recalled
    fades_at: str | None = None  # when it is removed, unless it is used before then

    @property
    def promoted(self) -> bool:
        return self.uses >= PROMOTING_USES

    def as_evidence(self) -> Json:
        """What a run is told."""
        return {"text": self.text, "kind": self.kind, "saved_at": self.saved_at, **(self.names or {})}


def weight(importance: float, uses: int) -> float:
    """Importance, raised by use. Even the least important lasts one half-life."""
    return 1 - (1 - max(importance, 2 * _FAINTEST)) * (1 - _GAIN) ** uses


def freshness(importance: float, uses: int, idle: timedelta, half_life: timedelta) -> float:
    """From 1, when just used, towards 0. What has the highest importance does not age."""
    return 1.0 if importance >= 1 else math.exp2(-max(idle / _life(uses, half_life), 0))


def fades_at(memory: Memory, half_life: timedelta) -> str | None:
    """When its weight times its freshness will be too faint to keep."""
    if memory.importance >= 1:
        return None
    span = _life(memory.uses, half_life) * math.log2(weight(memory.importance, memory.uses) / _FAINTEST)
    return times.stamp(datetime.fromisoformat(memory.used_at) + min(span, _LONGEST_LIFE))


def _life(uses: int, half_life: timedelta) -> timedelta:
    return half_life * (_PROMOTED_LIFE if uses >= PROMOTING_USES else 1)
