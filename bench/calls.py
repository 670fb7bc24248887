"""`python -m bench.calls --evals DIR`: the planner through the real daemon's POST /v1/plan, beside the stock way."""

import argparse
import os
import re
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median

from bench.cases import MODEL, PUBLIC_SETS, Case, Rule, load, scorer
from bench.stock import Stock
from tests.support.daemon import Daemon

from epicd.config.paths import cache_dir
from epicd.models.pull import pull

TARGETS = dict(zip((*PUBLIC_SETS, "security", "desk"), (65, 65, 42, 35, 75, 80, 80), strict=True))


@dataclass(frozen=True)
class Mark:
    right: bool
    seconds: float
    confidence: float | None = None


def plan(daemon: Daemon, case: Case, rule: Rule) -> Mark:
    started = time.perf_counter()
    reply = daemon.http.post("/v1/plan", json={"input": case.request, "tools": case.tools})
    seconds = time.perf_counter() - started
    if reply.is_error:
        return Mark(False, seconds)
    call = reply.json()
    confidence = call["confidence"] if call["tool"] else None
    return Mark(rule(case.expect, call["tool"], call.get("arguments") or {}), seconds, confidence)


def measure_set(daemon: Daemon, stock: Stock, cases: list[Case], rule: Rule, sample: int) -> list[Mark]:
    """The stock way gets an even sample, each case straight after the planner, so both meet the same machine."""
    sampled = {index * len(cases) // sample for index in range(sample)} if cases[0].set != "irrelevance" else set()
    marks, pairs = [], []
    for index, case in enumerate(cases):
        marks.append(plan(daemon, case, rule))
        if index in sampled and (outcome := stock.plan(case.request, case.tools)):
            pairs.append((marks[-1], Mark(rule(case.expect, *outcome[:2]), outcome[2])))
    row = f"| {cases[0].set} | {len(cases)} | {percent(marks)} | {TARGETS.get(cases[0].set, '')} "
    row += f"| {1000 * median(mark.seconds for mark in marks):.0f} "
    if pairs:
        ours, theirs = (median(mark.seconds for mark in side) for side in zip(*pairs, strict=True))
        row += f"| {len(pairs)} | {percent([pair[1] for pair in pairs])} | {1000 * theirs:.0f} | {theirs / ours:.1f} |"
    print(row if pairs else row + "| | | | |", flush=True)
    return marks


def percent(marks: list[Mark]) -> str:
    return f"{100 * mean(mark.right for mark in marks):.1f}"


def peak_megabytes(pid: int) -> float:
    """Of a process and its children, each at its own peak."""
    children = [
        int(child) for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()
    ]
    own = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(own[0]) * 1024 / 1e6 + sum(map(peak_megabytes, children))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evals", type=Path, required=True)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--part", choices=("report", "tune"), default="report")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="for both ways")
    parser.add_argument("--stock", type=int, default=20, help="cases of each set to give the slow stock way")
    parser.add_argument("--sets", nargs="+", default=list(TARGETS))
    options = parser.parse_args()
    sets = defaultdict(list)
    for case in load(options.evals, options.part):
        sets[case.set].append(case)
    rule, stock = scorer(options.evals), Stock(str(pull(options.model, cache_dir())), options.threads)
    with tempfile.TemporaryDirectory() as folder, Daemon(folder) as daemon:
        daemon.write({"kind": "Runtime", "orchestrator": {"model": options.model, "threads": options.threads}}).start()
        print(f"{options.model}, {options.threads} threads, the {options.part} part\n")
        print(
            "| set | cases | right, % | target | median, ms "
            "| stock cases | stock right, % | stock median, ms | times faster |"
        )
        print("|---" * 9 + "|")
        marks = [mark for name in options.sets for mark in measure_set(daemon, stock, sets[name], rule, options.stock)]
        print(f"\nDaemon and worker: {peak_megabytes(daemon.process.pid):.0f} MB at their peaks (target: under 700)\n")
    stock.close()
    print("| confidence | calls | right, % |\n|---|---|---|")
    for low, high in ((0, 0.5), (0.5, 0.7), (0.7, 0.9), (0.9, 1.01)):
        if band := [mark for mark in marks if mark.confidence is not None and low <= mark.confidence < high]:
            print(f"| {low} to {min(high, 1)} | {len(band)} | {percent(band)} |")


if __name__ == "__main__":
    main()
