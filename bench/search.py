"""Tool search through a real daemon, against BM25 and dense baselines; then excerpts. See docs/design/search.md."""

import argparse
import hashlib
import json
import random
import re
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from bench.cases import HERE, rows
from tests.support.daemon import Daemon
from tokenizers import Tokenizer

from epicd.config.paths import cache_dir
from epicd.domain.models import Embedder, Vectors
from epicd.domain.values import Json
from epicd.knowledge.bm25 import Bm25Index
from epicd.knowledge.excerpt import excerpt
from epicd.knowledge.query import distinct_stems
from epicd.knowledge.stemming import stem
from epicd.knowledge.words import split_name, words
from epicd.models import hub
from epicd.models.embeddings import MiniLM

LARGE = 35_000
TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"

Route = tuple[str, str]  # a request, and the tool that serves it
Catalog = tuple[list[Json], dict[str, list[Route]]]  # tools, and named groups of requests for them
Ranker = Callable[[str], list[str]]  # the names of the first eight tools


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evals", type=Path, required=True, help="holds catalog-*.json and routes-*.jsonl")
    parser.add_argument("--data", type=Path, required=True, help="holds known_exploited_vulnerabilities.json")
    given = parser.parse_args()
    sets = public_sets(given.evals) | security_sets()
    with tempfile.TemporaryDirectory() as scratch:
        cache = without_vectors(Path(scratch, "cache"))
        with Daemon(scratch, env={"EPICD_CACHE": str(cache)}) as daemon:
            report_routes(daemon, sets, MiniLM(cache))
        with Daemon(scratch, env={"EPICD_CACHE": str(cache)}) as daemon:
            report_large(daemon, *sets["bfcl"])
    report_excerpts((given.data / "known_exploited_vulnerabilities.json").read_text())


def public_sets(evals: Path) -> dict[str, Catalog]:
    """Each tool's requests are all in one part, so the report is on tools that nothing was tuned on."""
    sets = {}
    for name in ("bfcl", "toole"):
        parts: dict[str, list[Route]] = {"report": [], "tuning": []}
        for row in rows(evals / f"routes-{name}.jsonl"):
            part = "report" if hashlib.sha256(row["tool"].encode()).digest()[0] % 2 else "tuning"
            parts[part].append((row["request"], row["tool"]))
        sets[name] = json.loads((evals / f"catalog-{name}.json").read_bytes()), parts
    return sets


def security_sets() -> dict[str, Catalog]:
    tools = json.loads((HERE / "security-tools.json").read_bytes())
    english = [(row["request"], row["expect"]["tool"]) for row in rows(HERE / "security-report.jsonl") if row["expect"]]
    translated = rows(HERE / "search-chinese.jsonl")
    chinese = [(request, row["tool"]) for row in translated for request in row["requests"]]
    described = [
        {"name": row["tool"], "description": row["description"], "inputSchema": {"type": "object"}}
        for row in translated
    ]
    return {
        "security": (tools, {"report": english, "chinese": chinese}),
        "security-zh": (described, {"chinese": chinese}),
    }


def without_vectors(cache: Path) -> Path:
    """A cache with the user's models but no vectors, so that indexing starts cold."""
    cache.mkdir()
    for name in ("hub", "converted"):
        (cache_dir() / name).mkdir(parents=True, exist_ok=True)
        (cache / name).symlink_to(cache_dir() / name)
    return cache


def report_routes(daemon: Daemon, sets: dict[str, Catalog], model: Embedder) -> None:
    for name, (tools, _) in sets.items():
        agent = {"kind": "Agent", "name": name, "tools": [f"{name}.*"]}
        daemon.write(daemon.wire(name, tools), agent, name=f"main.d/{name}.yaml")
    seconds = timed(daemon.start, seconds=600)
    print(f"Ready in {seconds:.0f} s with {sum(len(tools) for tools, _ in sets.values()):,} tools never seen before.")
    print("\nPercent with the right tool first / among the first 8, and epicd's median time\n")
    print(f"{'catalog':12}{'tools':>6}  {'requests':10}{'cases':>5}{'BM25':>14}{'dense':>14}{'epicd':>14}{'ms':>7}")
    for name, (tools, parts) in sets.items():
        baselines = [bm25_alone(tools), dense_alone(tools, model)]
        for part, routes in parts.items():
            figures = [measure(ranker, routes) for ranker in (*baselines, through(daemon, name))]
            cells = "".join(f"{accuracy:>14}" for accuracy, _ in figures)
            print(f"{name:12}{len(tools):6,}  {part:10}{len(routes):5}{cells}{np.median(figures[-1][1]):7.1f}")
    print(f"\n{memory(daemon)}")


def report_large(daemon: Daemon, tools: list[Json], parts: dict[str, list[Route]]) -> None:
    """One catalog under many server names. Search time is realistic, but indexing time is not."""
    servers = [daemon.wire(f"copy{number}", tools) for number in range(-(-LARGE // len(tools)))]
    for file in daemon.config.glob("*.d/*.yaml"):
        file.unlink()
    daemon.write(*servers, {"kind": "Agent", "name": "large", "tools": [f"{one['name']}.*" for one in servers]})
    seconds = timed(daemon.start, seconds=900)
    count = sum(server["tools"] for server in daemon.get("/v1/status")["servers"])
    median, slow = np.percentile(measure(through(daemon, "large"), parts["report"][::3])[1], [50, 95])
    print(f"\n{count:,} tools, their vectors on disk: ready in {seconds:.0f} s.")
    print(f"A search takes {median:.1f} ms at the median and {slow:.1f} ms at the 95th percentile.\n{memory(daemon)}")


def report_excerpts(text: str) -> None:
    tokenizer = Tokenizer.from_file(hub.fetch(TOKENIZER, "tokenizer.json", cache_dir())).compile()
    records = {record["cveID"]: record for record in json.loads(text)["vulnerabilities"]}
    named = [(f"When is the fix for {cve} due?", cve) for cve in random.Random(0).sample(sorted(records), 100)]
    described = [(row["query"], row["cve"]) for row in rows(HERE / "search-excerpts.jsonl")]
    print(f"\nPercent of excerpts of {len(text):,} characters that hold the wanted record, and the median time\n")
    print(f"{'query':12}{'cases':>6}{'tokens':>8}{'named':>8}{'whole':>8}{'ms':>7}")
    for kind, cases in (("identifier", named), ("paraphrase", described)):
        for budget in (1000, 400):
            found, times = [], []
            model = MiniLM(cache_dir())  # a new instance, with no cached vectors
            for query, cve in cases:
                started = time.perf_counter()
                shown = excerpt(text, query, budget, lambda text: len(tokenizer.encode(text)), model)
                times.append(1000 * (time.perf_counter() - started))
                kept = json.loads(shown)["content"].get("vulnerabilities", [])
                found.append((any(record.get("cveID") == cve for record in kept), records[cve] in kept))
            present, whole = 100 * np.mean(found, axis=0)
            print(f"{kind:12}{len(cases):6}{budget:8}{present:8.0f}{whole:8.0f}{np.median(times):7.0f}")


def through(daemon: Daemon, agent: str) -> Ranker:
    def rank(request: str) -> list[str]:
        matches = daemon.post("/v1/tools/search", agent=agent, query=request, limit=8)
        return [match["tool"].partition(".")[2] for match in matches]

    return rank


def bm25_alone(tools: Sequence[Json]) -> Ranker:
    """Over names and descriptions, with the product's own words and stems."""
    texts = [words(f"{tool['name']} {tool['description']}") for tool in tools]
    quarters = [bytes(min(255, 4 * count) for count in Counter(map(stem, text)).values()) for text in texts]
    lexicon = Bm25Index([distinct_stems(text) for text in texts], quarters)
    return lambda request: first_eight(tools, lexicon.scores({stem(word) for word in words(request)}))


def dense_alone(tools: Sequence[Json], model: Embedder) -> Ranker:
    vectors = model.embed([f"{split_name(tool['name'])}: {tool['description']}" for tool in tools])
    return lambda request: first_eight(tools, np.vecdot(vectors, model.embed([request])[0]))


def first_eight(tools: Sequence[Json], scores: Vectors) -> list[str]:
    return [tools[row]["name"] for row in np.argsort(-scores, kind="stable")[:8]]


def measure(rank: Ranker, routes: Sequence[Route]) -> tuple[str, list[float]]:
    """The accuracy, and each search's milliseconds."""
    hits, times = [], []
    for request, tool in routes:
        started = time.perf_counter()
        names = rank(request)
        times.append(1000 * (time.perf_counter() - started))
        hits.append((names[0] == tool, tool in names))
    first, among = 100 * np.mean(hits, axis=0)
    return f"{first:.1f} / {among:.1f}", times


def timed(work: Callable[..., object], **options: object) -> float:
    started = time.perf_counter()
    work(**options)
    return time.perf_counter() - started


def memory(daemon: Daemon) -> str:
    process = Path(f"/proc/{daemon.process.pid}")
    children = [Path("/proc", pid) for file in process.glob("task/*/children") for pid in file.read_text().split()]
    workers = [child for child in children if b"epicd.models" in (child / "cmdline").read_bytes()]
    own, *others = (int(re.findall(r"VmRSS:\s+(\d+)", (one / "status").read_text())[0]) for one in (process, *workers))
    return f"Resident: {own / 1024:.0f} MB in the daemon and {sum(others) / 1024:.0f} MB in its idle worker."


if __name__ == "__main__":
    main()
