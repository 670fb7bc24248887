"""Stored research data: each question's log, the claims found, and the queries that find nothing."""

from dataclasses import dataclass
from typing import Literal

from epicd.domain.values import Json

Depth = Literal["fast", "high", "deep"]
Side = Literal["as asked", "wider", "other side"]

MAX_QUESTION = 2000  # characters


@dataclass(frozen=True, kw_only=True)
class Citation:
    source: str  # a tool, or `knowledge:` and a base
    evidence: str  # the id of the call or the passage
    title: str
    location: str  # a URL or a file; empty if the source gave none
    date: str | None
    authority: float
    freshness: float
    origin: str  # citations with the same origin count once
    quote: str

    @property
    def weight(self) -> float:
        return min(self.authority * self.freshness, 0.99)


@dataclass(frozen=True, kw_only=True)
class Claim:
    id: str
    number: int = 0
    run: str
    agent: str
    tenant: str = ""
    workspace: str
    text: str
    confidence: float
    citations: tuple[Citation, ...]
    created_at: str


@dataclass(frozen=True)
class SearchPlace:
    source: int  # its index among the agent's research sources
    side: Side


@dataclass(frozen=True)
class Skip:
    step: SearchPlace
    tool: str
    query: str | None
    cause: Literal["empty", "budget", "engine", "scope"]
    reason: str


@dataclass(frozen=True, kw_only=True)
class ResearchLog:
    """The state of a research run that its calls do not record."""

    id: str  # the run's id
    skipped: tuple[Skip, ...] = ()
    counted: tuple[SearchPlace, ...] = ()  # the searches already counted in the empty-query cache
    warnings: tuple[str, ...] = ()
    report: Json | None = None  # set once the research has stopped


@dataclass(frozen=True, kw_only=True)
class EmptyQuery:
    id: str  # derived from the agent, the tenant, the source and the query's signature
    number: int = 0
    agent: str
    tenant: str = ""
    tool: str
    query: str  # the last query that was sent
    count: int
    weight: float  # the count, decayed, as of `seen_at`
    seen_at: str
    forget_at: str
