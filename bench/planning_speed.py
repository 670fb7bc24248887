"""`python -m bench.planning_speed --evals DIR`: time of a model-written call, compared with stock tool calling.

The two alternate, with the same model, request and top 8 shortlisted tools.
"""

import argparse
import os
from pathlib import Path
from statistics import median

from bench.calls import daemon_with, model_name, peak_megabytes, plan
from bench.cases import Case, load
from bench.stock import Stock

from epicd.config.paths import cache_dir
from epicd.federation.listing import parse_tool
from epicd.models.embeddings import MiniLM
from epicd.models.pull import pull
from epicd.planner.shortlist import Shortlist

_QUICK_SECONDS = 0.5  # A faster plan did not use the model.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evals", type=Path, required=True)
    parser.add_argument("--model", default="1.7B")
    parser.add_argument("--cases", type=int, default=4, help="stock tool calling takes minutes for each")
    options = parser.parse_args()
    sets = load(options.evals, "report", options.cases)
    cases = [case for pair in zip(sets["vendor"], reversed(sets["copy"]), strict=False) for case in pair]
    pairs: list[tuple[float, float]] = []
    shortlist = Shortlist(MiniLM(cache_dir()))
    with daemon_with(options.model) as (daemon, vendor):
        stock = Stock(str(pull(model_name(options.model), cache_dir())), len(os.sched_getaffinity(0)))
        for case in cases:
            offered = tuple(parse_tool("", one) for one in case.tools)
            head = {match.tool.name for match in shortlist.search(case.request, offered, 8)}
            tools = [tool for tool in case.tools if tool["name"] in head]
            ours = plan(daemon, vendor, Case(case.set, case.row, tools))
            if ours["calls"] and ours["seconds"] > _QUICK_SECONDS and (theirs := stock.plan(case.request, tools)):
                pairs.append((ours["seconds"], theirs[2]))
            if len(pairs) == options.cases:
                break
        print(f"Daemon and worker peaked at {peak_megabytes(daemon.process.pid):.0f} MB (target: under 2,000)")
    stock.close()
    ours, theirs = (median(side) for side in zip(*pairs, strict=True))
    print(f"{len(pairs)} calls: {ours:.1f} s against {theirs:.1f} s, {theirs / ours:.1f} times quicker (target: 3)")


if __name__ == "__main__":
    main()
