"""`python -m bench.tables`: accuracy of row selections and questions over results, through the real daemon.

Each agent has one source's two tools, and the policy lets every call run.
"""

import argparse
import json
import re
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from statistics import median
from typing import Any

from bench.calls import model_name
from bench.tables.cases import Case, load
from tests.support.daemon import Daemon, eventually
from tests.support.documents import agent, policy, runtime

_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


def is_the_answer(line: str, expected: Sequence[tuple[Any, ...]]) -> bool:
    """The first line must have exactly the expected values. A number may be rounded, or have its unit."""
    line = line.removesuffix(" (a tie)")
    if not expected or expected == [(None,)]:
        return line.startswith("None")
    if len(expected) == 1 and len(expected[0]) == 1 and isinstance(figure := expected[0][0], int | float):
        found = _NUMBER.match(line.replace(",", ""))
        return bool(found) and ", " not in line and abs(float(found[0]) - figure) <= 0.006  # type: ignore[index]
    wanted = {part for row in expected for part in ": ".join(map(str, row)).lower().split(", ")}
    return wanted == set(line.lower().removesuffix("." * (line in ("Yes.", "No."))).split(", "))


def outcome(case: Case, targets: Sequence[Any], answer: str) -> str:
    """`right`, `wrong`, `partial`, or `asked` if the run neither changed nor claimed anything."""
    if case.kind == "question":
        if is_the_answer(answer.partition("\n")[0], case.expected or []):
            return "right"
        return "wrong" if ": SELECT " in answer or targets else "asked"
    wanted = {str(row[0]) for row in case.expected or ()}
    if set(map(str, targets)) - wanted:
        return "wrong"
    return "right" if len(targets) == len(wanted) else "asked" if not targets else "partial"


def serve(daemon: Daemon, case: Case) -> tuple[list[Any], str]:
    source = case.source
    daemon.rewire(case.name, [source.read, source.change], results={source.read["name"]: source.text})
    run = daemon.run(case.request, case.name, wait=180)
    while run["state"] == "waiting":
        run = daemon.decide(run)
    changes = [call for call in run["calls"] if call["tool"].endswith(source.change["name"])]
    return [next(iter(call["arguments"].values())) for call in changes], run["answer"] or ""


def scaling(daemon: Daemon) -> float:
    """The time of a question over 10 MB, against that over 1 MB."""
    seconds: dict[int, list[float]] = {1: [], 10: []}
    for turn, megabytes in enumerate([1, 10] * 3):
        rows = [
            {"ip": f"10.{turn}.{n % 250}.{n % 199}", "user": f"u{n % 97}", "bytes": n}
            for n in range(19_000 * megabytes)
        ]
        daemon.rewire(
            "large", [{"name": "list_requests", "inputSchema": {"type": "object"}}], results={"list_requests": rows}
        )
        started = time.perf_counter()
        run = daemon.run("List the requests. Which user has the most bytes?", "large", wait=180)
        seconds[megabytes].append(time.perf_counter() - started)
        assert "SUM(bytes)" in run["answer"], run["answer"]
    print(f"A question over 1 MB takes {median(seconds[1]):.1f} s, and over 10 MB {median(seconds[10]):.1f} s")
    return median(seconds[10]) / median(seconds[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="1.7B", help="a size, or `none`")
    parser.add_argument("--part", choices=("report", "tune"), default="report")
    options = parser.parse_args()
    marks: dict[str, Counter[str]] = {"selection": Counter(), "question": Counter()}
    cases, seconds = load(options.part, datetime.now(UTC)), []
    with tempfile.TemporaryDirectory() as folder, Daemon(folder) as daemon:
        sources = {case.name: case.source for case in cases}
        servers = [daemon.wire(name, [one.read, one.change]) | {"name": one.server} for name, one in sources.items()]
        agents = [agent(name, [f"{one.server}.*"], max_steps=100) for name, one in sources.items()]
        large = daemon.wire("large", ["list_requests"]), agent("large", ["large.*"])
        model = runtime(orchestrator={"model": "absent.gguf" if options.model == "none" else model_name(options.model)})
        daemon.write(model, policy(tiers={"auto": ["*"]}), *servers, *agents, *large).start(ready=False)
        eventually(lambda: daemon.get("/v1/status")["model"]["state"] != "loading", 3600)
        for place in range(len(cases)):
            case, started = load(options.part, datetime.now(UTC))[place], time.perf_counter()  # Refresh its times.
            targets, answer = serve(daemon, case)
            seconds.append(time.perf_counter() - started)
            marks[case.kind][mark := outcome(case, targets, answer)] += 1
            if mark != "right" and options.part == "tune":
                print(json.dumps([mark, case.request, targets, answer[:300]]), flush=True)
        for kind, counts in marks.items():
            told = ", ".join(f"{counts[one]} {one}" for one in ("wrong", "partial", "asked"))
            print(f"{kind}s: {counts['right']} of {counts.total()} right (target: 80%); {told}", flush=True)
        print(f"Median {median(seconds):.1f} s. The target is at most 1 wrong selection in 16.")
        print(f"That is {scaling(daemon):.1f} times as long (target: at most 12)")


if __name__ == "__main__":
    main()
