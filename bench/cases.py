"""The tool-calling cases, split into a tuning part and a report part."""

import hashlib
import importlib
import json
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from bench.operators.servers import catalog

from epicd.domain.values import Json

HERE = Path(__file__).parent
BFCL = ("simple", "multiple", "live-simple", "live-multiple", "irrelevance")
HELD_OUT = "mongodb"  # So is operators/report.jsonl. Never read the failures of either.

Calls = Sequence[tuple[str, Json]]
Rule = Callable[[Json, Calls, list[str] | None], bool]


@dataclass(frozen=True)
class Case:
    set: str
    row: Json
    tools: list[Json]
    writes: list[str] | None = None  # on a real server, the tools that change something

    @property
    def request(self) -> str:
        return str(self.row["request"])

    @property
    def expected(self) -> list[Json]:
        expect = self.row["expect"]
        return expect if isinstance(expect, list) else [expect] if expect else []


def load(evals: Path, part: str, most: int | None = None) -> dict[str, list[Case]]:
    """`part` is "tune" or "report". A sample of `most` cases from each set is the same each time."""
    sets = defaultdict(list)
    for row in (*rows(evals / "mcp-operator.jsonl"), *rows(evals / "mcp-vendor.jsonl")):
        if (row["catalog"] == HELD_OUT) == (part == "report"):
            server = _server(evals, row["catalog"])
            name = row.get("kind", "vendor")
            sets[name].append(Case(name, row, server["tools"], server["writes"]))
    for row in rows(HERE / "operators" / f"{part}.jsonl"):
        server = catalog(row["catalog"])
        sets[row["kind"]].append(Case(row["kind"], row, server["tools"], server["writes"]))
    for name in (*BFCL, "several"):
        for row in rows(evals / ("several-bfcl.jsonl" if name == "several" else f"calls-{name}.jsonl")):
            case = Case(name, row, row["tools"])
            # Keep one tool's cases in one part, so that the report measures unseen tools.
            tool = case.expected[0]["tool"] if case.expected else case.tools[0]["name"]
            if (_hash(f"report:{tool}")[0] < 96) == (part == "report"):
                sets[name].append(case)
    samples = {name: sorted(cases, key=lambda case: _hash(case.request))[:most] for name, cases in sets.items()}
    return {name: sorted(cases, key=lambda case: case.row.get("catalog", "")) for name, cases in samples.items()}


def right_calls(case: Case) -> Calls:
    """One of the case's right answers. It omits what the label and the schema both allow it to omit."""

    def value(accepted: Any, schema: Json) -> Any:
        if isinstance(accepted, list):
            return [value(one, schema.get("items", {})) for one in accepted]
        if not isinstance(accepted, dict):
            return accepted
        members = {}
        for key, listed in accepted.items():
            own, options = schema.get("properties", {}).get(key, {}), listed if isinstance(listed, list) else [listed]
            given = sorted((one for one in options if one != ""), key=lambda one: one not in own.get("enum", ()))
            if given and ("" not in options or key in schema.get("required", ())):
                members[key] = value(given[0], own)
        return members

    schemas = {tool["name"]: tool["inputSchema"] for tool in case.tools}
    example = case.row.get("example", {})
    return [(one["tool"], value(one["arguments"], schemas[one["tool"]]) | example) for one in case.expected]


def scorer(evals: Path) -> Rule:
    """Load the scoring function that ships with the cases."""
    sys.path.append(str(evals))
    sys.dont_write_bytecode = True
    rule: Rule = importlib.import_module("score_more").case_is_right
    return rule


def rows(file: Path) -> list[Any]:
    return [json.loads(line) for line in file.read_bytes().splitlines()]


@cache
def _server(evals: Path, name: str) -> Any:
    return json.loads((evals / f"server-{name}.json").read_bytes())


def _hash(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()
