"""State between runs: keys that belong to one agent and one tenant."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from epicd.domain.calls import Trust

MAX_KEYS = 100_000  # in one scope
MAX_KEY_LENGTH = 512
MAX_VALUE_BYTES = 16 << 10  # as JSON in UTF-8
MAX_COUNTER = (1 << 53) - 1  # a larger number loses digits in many JSON readers


class StateScope(NamedTuple):
    agent: str
    tenant: str


@dataclass(frozen=True, kw_only=True)
class StateKey:
    id: str
    number: int = 0
    agent: str
    tenant: str
    key: str
    value: Any
    trust: Trust  # the lowest of the arguments that made the value
    signals: tuple[str, ...] = ()  # signs of prompt injection in the results that those arguments came from
    run: str  # the last run that wrote the key
    updated_at: str
    expires_at: str | None = None
