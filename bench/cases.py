"""The tool-calling cases, each in the part that is tuned on or the part that is reported on."""

import hashlib
import json
import runpy
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from epicd.config.documents.providers import DEFAULT_MODEL
from epicd.domain.planning import Task
from epicd.domain.tools import Tool
from epicd.domain.values import Json

HERE = Path(__file__).parent
MODEL = DEFAULT_MODEL
PUBLIC_SETS = ("simple", "multiple", "live-simple", "live-multiple", "irrelevance")

Rule = Callable[[Json | None, str | None, Json], bool]


@dataclass(frozen=True)
class Case:
    set: str
    request: str
    tools: list[Json]
    expect: Json | None

    @property
    def group(self) -> str:
        """Cases of one tool stay together, so that a figure says how the planner does on tools it was not tuned on."""
        return str(self.expect["tool"] if self.expect else self.tools[0]["name"])

    @property
    def task(self) -> Task:
        tools = [Tool("", tool["name"], tool.get("description", ""), tool["inputSchema"]) for tool in self.tools]
        return Task(self.request, tools, datetime.now(UTC))


def load(evals: Path, part: str) -> list[Case]:
    """`part` is "tune" or "report"."""
    public = [
        Case(name, row["request"], row["tools"], row["expect"])
        for name in PUBLIC_SETS
        for row in rows(evals / f"calls-{name}.jsonl")
    ]
    cases = [case for case in public if (bucket(f"report:{case.group}") < 96) == (part == "report")]
    for file in sorted(HERE.glob(f"*-{part}.jsonl")):
        name = file.name.removesuffix(f"-{part}.jsonl")
        tools = json.loads((HERE / f"{name}-tools.json").read_bytes())
        for row in rows(file):  # A row may name the only tools that are on offer.
            offered = [tool for tool in tools if tool["name"] in row.get("tools", [tool["name"]])]
            cases.append(Case(name, row["request"], offered, row["expect"]))
    return cases


def scorer(evals: Path) -> Rule:
    """The rule that comes with the cases."""
    rule: Rule = runpy.run_path(str(evals / "score.py"))["call_is_right"]
    return rule


def bucket(text: str) -> int:
    return hashlib.sha256(text.encode()).digest()[0]


def rows(file: Path) -> list[Any]:
    return [json.loads(line) for line in file.read_bytes().splitlines()]
