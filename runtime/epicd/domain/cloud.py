"""Stored records of requests to model providers: prompts, usage and uploads."""

from dataclasses import dataclass
from typing import Literal

MAX_BATCH_ITEMS = 5000
MAX_BATCH_ID, MAX_BATCH_INPUT = 200, 100_000  # characters


@dataclass(frozen=True, kw_only=True)
class SentPrompt:
    """One request's body, byte for byte."""

    id: str
    number: int = 0
    subject: str  # the id of the run, batch or file that it was for
    purpose: str
    provider: str
    model: str
    endpoint: str
    body: str
    sha256: str
    created_at: str


@dataclass(frozen=True, kw_only=True)
class Usage:
    id: str
    run: str  # or a batch's id
    agent: str
    provider: str
    model: str
    input: int = 0
    output: int = 0
    cached: int = 0
    kept_local: int = 0
    cost: float | None = None  # in US dollars; None if the price is unknown
    state: Literal["estimated", "final"] = "final"  # `estimated` is an upper bound, until the provider reports
    created_at: str
    ended_at: str | None = None


@dataclass(frozen=True, kw_only=True)
class Upload:
    """A file or a batch that a provider holds."""

    id: str
    number: int = 0
    kind: Literal["file", "batch"]
    agent: str
    actor: str
    name: str
    endpoint: str
    remote_id: str
    key: str | None  # encrypted: the placeholder map and the ids of the batch's items
    usage: str | None = None
    state: str
    created_at: str
