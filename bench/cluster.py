"""Cluster throughput by number of nodes, with a slow tool and a fast one: `python -m bench.cluster`."""

import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import cycle, islice

import psycopg
from tests.support.cluster import Cluster, Postgres, Temporal
from tests.support.daemon import eventually
from tests.support.documents import agent, policy

TOOL_SECONDS, SLOTS, WAVES = 2, 8, 10  # each node works on SLOTS runs at once, and is given WAVES times as many
FAST_RUNS = 600
TARGET = 2.5


def throughput(cluster, nodes, tool, runs):
    """Runs per second, from the first start to the last end in the audit log."""
    ((start,),) = cluster.sql("SELECT MAX(seq) FROM audit")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda node: node.call(tool, wait=0), islice(cycle(nodes), runs)))

    def ended():
        time.sleep(0.5)
        return not cluster.sql("SELECT 1 FROM runs WHERE ended_at IS NULL LIMIT 1")

    eventually(ended, 600)
    ((succeeded, first, last),) = cluster.sql(
        "SELECT COUNT(*) FILTER (WHERE type = 'call.succeeded'), MIN(time), MAX(time) FROM audit WHERE seq > %s",
        [start],
    )
    assert succeeded == runs
    return runs / (datetime.fromisoformat(last) - datetime.fromisoformat(first)).total_seconds()


def lock_time(cluster, nodes):
    """Seconds that one run holds the write lock, sampled 100 times a second."""
    looks = []
    with ThreadPoolExecutor(1) as pool, psycopg.connect(cluster.database, autocommit=True) as connection:
        rate = pool.submit(throughput, cluster, nodes, "slow.read", WAVES * SLOTS * len(nodes))
        while not rate.done():
            time.sleep(0.01)
            looks.append(connection.execute("SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND granted").rowcount)
    return statistics.mean(looks) / rate.result()


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres() as postgres,
        Temporal() as temporal,
        Cluster(folder, postgres, temporal, concurrency=SLOTS, timeout="15s") as cluster,
    ):
        servers = cluster.wire("slow", ["read"], spec={"seconds": TOOL_SECONDS}), cluster.wire("fast", ["read"])
        cluster.write(*servers, policy(), agent(queue=FAST_RUNS))
        nodes, rates = [], []
        print(
            f"{SLOTS} runs at once on each node. Runs a second, with a tool that takes {TOOL_SECONDS}s and with none:"
        )
        for name in "abc":
            nodes += cluster.start(name)
            throughput(cluster, nodes, "fast.read", 4 * SLOTS)  # warm up each node
            rates.append(throughput(cluster, nodes, "slow.read", WAVES * SLOTS * len(nodes)))
            fast = throughput(cluster, nodes, "fast.read", FAST_RUNS)
            print(f"  {len(nodes)} nodes: {rates[-1]:5.1f} ({rates[-1] / rates[0]:.2f}x), and {fast:5.1f}", flush=True)
        held = lock_time(cluster, nodes)
        print(f"A run has the writers' lock for {held * 1000:.0f} ms, which allows {1 / held:.0f} runs a second.")
        print(f"The target of {TARGET}x for three nodes is {'met' if rates[2] / rates[0] >= TARGET else 'MISSED'}.")


if __name__ == "__main__":
    main()
