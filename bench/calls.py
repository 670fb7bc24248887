"""`python -m bench.calls --evals DIR`: how often POST /v1/plan is right through the real daemon, for each model.

Model answers are cached, so an interrupted benchmark resumes. A change to the planner or model code invalidates them.
"""

import argparse
import json
import re
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median

from bench.cases import Case, load, right_calls, scorer
from tests.support.daemon import Daemon, eventually
from tests.support.documents import runtime
from tests.support.vendors import OpenAI

import epicd
from epicd.config.paths import cache_dir
from epicd.domain.values import Json, digest

SIZES = ("135M", "360M", "1.7B")
TARGETS = {"copy": 70, "convert": 25, "compose": 20, "none": 90, "vendor": 40} | {
    "simple": 82,
    "multiple": 80,
    "live-simple": 58,
    "live-multiple": 60,
    "irrelevance": 82,
    "several": 50,
}


@dataclass(frozen=True)
class Mark:
    right: bool
    wrong_change: bool | None  # None if the set does not say which tools write
    seconds: float
    confidence: float | None


def model_name(size: str) -> str:
    return f"hf:HuggingFaceTB/SmolLM2-{size}-Instruct" if size in SIZES else size


@contextmanager
def daemon_with(model: str) -> Iterator[tuple[Daemon, OpenAI]]:
    """`none` means no model. `scripted` is a loopback mock that writes the right calls if offered their tools."""
    with tempfile.TemporaryDirectory() as folder, Daemon(folder) as daemon, OpenAI() as vendor:
        settings = {"model": "absent.gguf" if model == "none" else model_name(model)}
        scripted = {"provider": "vllm", "model": "scripted", "base_url": vendor.url}
        daemon.write(runtime(orchestrator=scripted if model == "scripted" else settings)).start(ready=False)
        eventually(lambda: daemon.get("/v1/status")["model"]["state"] != "loading", 3600)
        status = daemon.get("/v1/status")["model"]
        if status["state"] == "failed" and model != "none":
            raise LookupError(status["detail"])
        yield daemon, vendor


def plan(daemon: Daemon, vendor: OpenAI, case: Case) -> Json:
    def write(body: Json) -> object:
        offered = {one["function"]["name"] for one in body["tools"]}
        calls = [(re.sub(r"[^\w-]", "_", tool)[-58:], arguments) for tool, arguments in right_calls(case)]
        return [call for call in calls if call[0] in offered] or "No tool fits."

    vendor.script, started = write, time.perf_counter()
    reply = daemon.http.post("/v1/plan", json={"input": case.request, "tools": case.tools}, timeout=600).json()
    seconds = time.perf_counter() - started
    return {"calls": reply.get("calls", []), "confidence": reply.get("confidence"), "seconds": seconds}


def measure(model: str, sets: dict[str, list[Case]], evals: Path) -> dict[str, list[Mark]]:
    rule, marks = scorer(evals), {name: list[Mark]() for name in sets}
    source = Path(epicd.__file__).parent
    files = [*source.glob("planner/**/*.py"), *source.glob("planner/**/*.yaml"), *source.glob("models/*.py")]
    code = digest([file.read_text() for file in sorted(files)])
    with daemon_with(model) as (daemon, vendor), closing(sqlite3.connect(cache_dir() / "bench.sqlite")) as kept:
        kept.execute("CREATE TABLE IF NOT EXISTS plans (key TEXT PRIMARY KEY, plan TEXT)")
        for case in (case for cases in sets.values() for case in cases):
            key = digest([code, model, case.request, case.tools])
            row = kept.execute("SELECT plan FROM plans WHERE key = ?", [key]).fetchone()
            planned = json.loads(row[0]) if row else plan(daemon, vendor, case)
            with kept:
                kept.execute("INSERT OR IGNORE INTO plans VALUES (?, ?)", [key, json.dumps(planned)])
            calls = [(one["tool"], one["arguments"]) for one in planned["calls"]]
            right = rule(case.row, calls, case.writes)
            changes = None if case.writes is None else not right and any(tool in case.writes for tool, _ in calls)
            marks[case.set].append(Mark(right, changes, planned["seconds"], planned["confidence"]))
        print(f"{model}: daemon and worker peaked at {peak_megabytes(daemon.process.pid):.0f} MB", flush=True)
    return marks


def peak_megabytes(pid: int) -> float:
    """Sum of the peak memory of a process and of each descendant."""
    files = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for file in files for child in file.read_text().split()]
    own = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(own[0]) * 1024 / 1e6 + sum(map(peak_megabytes, children))


def percent(values: list[bool]) -> str:
    return f"{100 * mean(values):.0f}" if values else ""


def report(sets: dict[str, list[Case]], by_model: dict[str, dict[str, list[Mark]]]) -> None:
    def row(*cells: object) -> None:
        print("| " + " | ".join(map(str, cells)) + " |")

    everything = {model: [mark for some in marks.values() for mark in some] for model, marks in by_model.items()}
    row("Set", "Cases", "Target", *by_model)
    print("|---" * (3 + len(by_model)) + "|")
    for name in sets:
        row(
            name,
            len(sets[name]),
            TARGETS[name],
            *(percent([one.right for one in marks[name]]) for marks in by_model.values()),
        )
    changes = [[one.wrong_change for one in marks if one.wrong_change is not None] for marks in everything.values()]
    row("wrong changes", len(changes[0]), "12 at most", *map(percent, changes))
    row("median seconds", "", "", *(f"{median(one.seconds for one in marks):.2f}" for marks in everything.values()))
    for low, high in ((0, 0.2), (0.2, 0.5), (0.5, 0.9), (0.9, 1.01)):
        bands = [[one.right for one in marks if low <= (one.confidence or -1) < high] for marks in everything.values()]
        row(
            f"right at confidence {low} to {min(high, 1)}",
            "",
            "",
            *(f"{percent(one)} of {len(one)}" if one else "" for one in bands),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evals", type=Path, required=True)
    parser.add_argument("--models", nargs="+", default=["none", *SIZES, "scripted"], help="or a GGUF file's path")
    parser.add_argument("--part", choices=("report", "tune"), default="report")
    parser.add_argument("--sets", nargs="+", choices=list(TARGETS), default=list(TARGETS))
    parser.add_argument("--most", type=int, help="cases of each set; all of them take hours on two cores")
    options = parser.parse_args()
    loaded = load(options.evals, options.part, options.most)
    sets, by_model = {name: loaded[name] for name in options.sets}, {}
    for model in options.models:
        try:
            by_model[model] = measure(model, sets, options.evals)
        except LookupError as error:
            print(f"{model} is left out: {error}")
    report(sets, by_model)


if __name__ == "__main__":
    main()
