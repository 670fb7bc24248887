"""An audit record. Those of a run are also its event stream."""

from dataclasses import dataclass
from typing import NamedTuple


class Record(NamedTuple):
    seq: int
    prev: str
    time: str
    type: str
    actor: str
    run: str
    agent: str
    tool: str
    tier: str
    data: str  # a JSON object in its canonical spelling
    v: int  # the version of the format
    hash: str


@dataclass(frozen=True)
class RecordQuery:
    """Each field that is set narrows the search."""

    since: str | None = None
    until: str | None = None
    type: str | None = None
    actor: str | None = None
    run: str | None = None
    agent: str | None = None
    tool: str | None = None
    tier: str | None = None
