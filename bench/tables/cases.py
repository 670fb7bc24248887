"""Model-labelled requests over tool results, split into a tuning part and a report part."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from bench.tables import report_sources
from bench.tables.sources import Source, sources

from epicd.domain.values import Json

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Case:
    source: Source
    name: str  # the source's name
    kind: str  # "selection" or "question"
    request: str
    expected: list[tuple[Any, ...]] | None  # in any order; None when the agent must ask the operator and change nothing


def load(part: str, now: datetime) -> list[Case]:
    """The cases of the part "tune" or "report". Time windows in requests hold for about nine minutes after `now`."""
    by_name, cases = (sources if part == "tune" else report_sources.sources)(now), []
    for line in (HERE / f"{part}.jsonl").read_text().splitlines():
        case = json.loads(line)
        source = by_name[case["source"]]
        expected = None if case["sql"] is None else _query(source.rows, case["sql"])
        cases.append(Case(source, case["source"], case["kind"], case["request"], expected))
    return cases


def _query(rows: list[Json], sql: str) -> list[tuple[Any, ...]]:
    columns = list(rows[0])
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE TABLE t ({', '.join(f'[{column}]' for column in columns)})")
        db.executemany(f"INSERT INTO t VALUES ({', '.join(f':{column}' for column in columns)})", rows)
        return db.execute(sql).fetchall()
