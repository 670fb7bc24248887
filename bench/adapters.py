"""Tool search with every built-in adapter: `python -m bench.adapters [--misses]`. See docs/reference/adapters.md."""

import argparse
import json
import tempfile
from pathlib import Path

from tests.adapters.fleet import every_builtin
from tests.support.daemon import Daemon
from tests.support.documents import agent
from tests.support.web import Web


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--misses", action="store_true", help="print the tuning part's")
    misses = parser.parse_args().misses
    with tempfile.TemporaryDirectory() as folder, Daemon(folder) as daemon, Web() as idle:
        daemon.write(*every_builtin(idle.url), agent()).start()
        tools = {tool["name"] for tool in daemon.get("/v1/tools")}
        for part in ("tune", "report"):
            lines = Path(__file__).with_name(f"{part}-analysts.jsonl").read_text().splitlines()
            first = among = 0
            for case in map(json.loads, lines):
                assert tools.issuperset(case["tools"]), case["tools"]
                found = [
                    one["tool"] for one in daemon.post("/v1/tools/search", agent="a", query=case["request"], limit=8)
                ]
                first += found[0] in case["tools"]
                among += (hit := not set(found).isdisjoint(case["tools"]))
                if misses and part == "tune" and not hit:
                    print(f"  {case['request']}\n    wanted {case['tools'][:3]}, found {found[:3]}")
            shares = f"first {100 * first / len(lines):.1f}%, among the first 8 {100 * among / len(lines):.1f}%"
            print(f"{part}: {len(lines)} requests over {len(tools)} tools: {shares}")


if __name__ == "__main__":
    main()
