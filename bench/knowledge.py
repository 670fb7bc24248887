"""Knowledge search by each signal and fusion, then over 100,000 chunks. See docs/design/knowledge-search.md."""

import argparse
import json
import random
import re
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from tests.knowledge.runbooks import base, indexed, put, search, status
from tests.support.daemon import Daemon, eventually
from tests.support.documents import agent, policy

from epicd.domain.values import Json

HERE = Path(__file__).parent
RANKINGS = ("dense", "sparse", "bm25", "rrf", "weighted")
LARGE, IN_A_FILE = 100_000, 500
HOUR = 3600


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds known_exploited_vulnerabilities.json")
    parser.add_argument("--part", choices=("report", "tuning"), default="report")
    parser.add_argument("--chunks", type=int, default=LARGE, help="the size of the large base; 0 leaves it out")
    given = parser.parse_args()
    catalog = (given.data / "known_exploited_vulnerabilities.json").read_bytes()
    asked = questions(given.part)
    with tempfile.TemporaryDirectory() as scratch, Daemon(scratch) as d:
        d.write(d.wire(tools=["read"]), agent(), policy()).start()
        report_indexing(d, catalog)
        report_recall(d, asked)
        if given.chunks:
            report_large(d, json.loads(catalog)["vulnerabilities"], given.chunks, asked)


def questions(part: str) -> list[Json]:
    rows = [json.loads(line) for line in (HERE / "knowledge-questions.jsonl").read_text().splitlines()]
    return [row for row in rows if row["part"] == part]


def report_indexing(d: Daemon, catalog: bytes) -> None:
    idle, busy = [call_time(d) for _ in range(100)], []
    put(d, {"catalog.json": catalog}, "kev")
    started = time.monotonic()
    d.reload(base("kev"), name="kev.d/kev.yaml")
    while status(d, "kev")["state"] == "indexing":
        busy.append(call_time(d))
    print(f"{indexed(d, 'kev')['chunks']:,} chunks were indexed in {time.monotonic() - started:.0f} s")
    print(f"A call took {spread(idle)} before, and {spread(busy)} meanwhile\n")


def report_recall(d: Daemon, asked: list[Json]) -> None:
    groups = {kind: [one for one in asked if one["kind"] == kind] for kind in ("paraphrase", "identifier")}
    groups["all"] = [one for one in asked if one["answers"]]
    print("Percent first / among the first 5\n")
    print("| Ranking | " + " | ".join(f"{kind} ({len(group)})" for kind, group in groups.items()) + " |")
    for ranking in RANKINGS:
        found = {one["question"]: search(d, one["question"], "kev", ranking=ranking) for one in groups["all"]}
        cells = [" / ".join(f"{recall(group, found, depth):.1f}" for depth in (1, 5)) for group in groups.values()]
        print(f"| {ranking} | {' | '.join(cells)} |")
    kept = {query: [one for one in passages if one["relevant"]] for query, passages in found.items()}
    unrelated = [one["question"] for one in asked if not one["answers"]]
    noisy = sum(any(one["relevant"] for one in search(d, query, "kev")) for query in unrelated)
    print(f"\nAmong the first 5 and marked relevant: {recall(groups['all'], kept, 5):.1f}%")
    print(f"Unrelated requests with a passage marked relevant: {noisy} of {len(unrelated)}\n")


def recall(group: list[Json], found: dict[str, list[Json]], depth: int) -> float:
    hits = [any(hit["section"] in one["answers"] for hit in found[one["question"]][:depth]) for one in group]
    return 100 * sum(hits) / len(hits)


def report_large(d: Daemon, records: list[Json], count: int, asked: list[Json]) -> None:
    """Copies of a record are embedded once, which saves half an hour. A search still compares every copy."""
    before = memory(d, "VmRSS")
    put(d, dict(copies(records, count)), "large")
    started, busy = time.monotonic(), []
    d.reload(base("large"), name="large.d/large.yaml")
    while status(d, "large")["chunks"] < count:
        busy.append(call_time(d))
    print(f"{count:,} chunks were searchable by their words after {time.monotonic() - started:.0f} s")
    print(f"A call took {spread(busy)} meanwhile, and the daemon peaked at {memory(d, 'VmHWM')} MB")
    eventually(lambda: status(d, "large")["state"] == "ready", HOUR)
    d.stop()
    started = time.monotonic()
    d.start(seconds=HOUR)
    print(f"Start to ready: {time.monotonic() - started:.1f} s")
    times = []
    for one in asked:
        started = time.perf_counter()
        found = search(d, one["question"], "large")
        times.append(time.perf_counter() - started)
        assert all(len(passage["signals"]) == 3 for passage in found)
    print(f"A search of {indexed(d, 'large')['chunks']:,} chunks: {spread(times)}")
    print(f"The daemon: {memory(d, 'VmRSS')} MB, from {before} MB")
    started = time.monotonic()
    shutil.copy(HERE.parent / "docs/design/search.md", d.config / "large/new.md")
    eventually(lambda: status(d, "large")["chunks"] > count)
    print(f"A new file was searchable after {time.monotonic() - started:.1f} s")


def copies(records: list[Json], count: int) -> list[tuple[str, str]]:
    """Repeat the catalog with new ids, so that the vocabulary grows as a real one would."""
    draw = random.Random(1)
    texts = [json.dumps(record, ensure_ascii=False) for record in records]

    def renumbered(at: int) -> str:
        return re.sub(r"(?<=-)\d{4,}\b", lambda _: str(draw.randrange(10**7)), texts[at % len(texts)])

    return [
        (f"{start}.jsonl", "\n".join(map(renumbered, range(start, min(count, start + IN_A_FILE)))))
        for start in range(0, count, IN_A_FILE)
    ]


def call_time(d: Daemon) -> float:
    time.sleep(0.05)
    started = time.perf_counter()
    assert d.call("s.read")["state"] == "completed"
    return time.perf_counter() - started


def spread(seconds: list[float]) -> str:
    median, high, most = 1000 * np.percentile(seconds, [50, 95, 100])
    return f"{median:.0f} ms (95th percentile {high:.0f} ms, longest {most:.0f} ms)"


def memory(d: Daemon, field: str) -> int:
    return int(Path(f"/proc/{d.process.pid}/status").read_text().split(f"{field}:")[1].split()[0]) >> 10


if __name__ == "__main__":
    main()
