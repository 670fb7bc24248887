"""Cluster throughput by number of nodes and by distance to the database: `python -m bench.cluster`."""

import re
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from itertools import cycle, islice

import psycopg
from tests.support.cluster import Cluster, Postgres, Temporal
from tests.support.daemon import eventually
from tests.support.documents import agent, policy
from tests.support.relay import delayed

from epicd.config.documents.cluster import ClusterConfig

SLOTS = ClusterConfig.model_fields["concurrency"].default
TOOL_SECONDS, WAVES = 4, 5  # each node is given WAVES times as many runs as it has slots
FAST_RUNS, TURNS = 600, 3
DELAY_MILLISECONDS = 0.85  # the relay's own work brings this to 1 ms
# The chain's lock, and the whole store's.
GLOBAL_LOCK = re.compile(r"pg_advisory_xact_lock\((?:1, 0|hashtext\('epicd'\))\)")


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


def lock_time(cluster, node, runs=300):
    """Seconds that one run holds the chain's lock, by sampling. One run at a time, so that none waits for a core."""
    looks, held = [], "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND classid = 1 AND objsubid = 2 AND granted"
    with ThreadPoolExecutor(1) as pool, psycopg.connect(cluster.database, autocommit=True) as connection:
        started, calls = time.perf_counter(), pool.submit(lambda: [node.call("fast.read") for _ in range(runs)])
        while not calls.done():
            time.sleep(0.003)
            looks.append(connection.execute(held).rowcount)
    return statistics.mean(looks) * (time.perf_counter() - started) / len(calls.result())


def round_trips(postgres, node, runs=50):
    """For one run at a time: all its messages to PostgreSQL, and those sent while it holds a global lock."""

    def log_statements(which):
        postgres.sql(f"ALTER SYSTEM SET log_statement = '{which}'")
        postgres.sql("SELECT pg_reload_conf()")
        time.sleep(0.5)
        return len(postgres.log)

    start = log_statements("all")
    for _ in range(runs):
        assert node.call("fast.read")["state"] == "completed"
    end, holders, locked = log_statements("none"), set(), 0
    messages = re.findall(r"\[(\d+)\] LOG:  (?:execute \S+|statement): (.*)", postgres.log[start:end])
    for session, text in messages:
        locked += session in holders
        if text.endswith(("COMMIT", "ROLLBACK")):
            holders.discard(session)
        elif GLOBAL_LOCK.search(text):
            holders.add(session)
    return len(messages) / runs, locked / runs


@contextmanager
def new_cluster(postgres, temporal, relay=None):
    with (
        tempfile.TemporaryDirectory() as folder,
        Cluster(folder, postgres, temporal, timeout="15s") as cluster,
    ):
        if relay:
            cluster.connect_through(relay)
        servers = cluster.wire("slow", ["read"], spec={"seconds": TOOL_SECONDS}), cluster.wire("fast", ["read"])
        yield cluster.write(*servers, policy(), agent(concurrency=3 * SLOTS, queue=FAST_RUNS))


def main():
    with (
        Postgres() as postgres,
        Temporal() as temporal,
        delayed(postgres.port, DELAY_MILLISECONDS) as relay,
        new_cluster(postgres, temporal) as near,
        new_cluster(postgres, temporal, relay) as far,
    ):
        nodes, slow = {near: [], far: []}, []
        print(f"{SLOTS} runs at once on each node. Runs a second; with no wait, the median of {TURNS} turns:")
        for count, name in enumerate("abc", 1):
            for cluster, some in nodes.items():
                some += cluster.start(name)
                throughput(cluster, some, "fast.read", 4 * SLOTS)  # warm up each node
            slow.append(throughput(near, nodes[near], "slow.read", WAVES * SLOTS * count))
            turns = [[throughput(*one, "fast.read", FAST_RUNS) for one in nodes.items()] for _ in range(TURNS)]
            fast, distant = map(statistics.median, zip(*turns, strict=True))
            print(
                f"  {count} nodes: {slow[-1]:5.1f} ({slow[-1] / slow[0]:.2f}x) with a tool that takes {TOOL_SECONDS}s, "
                f"{fast:5.1f} with no wait, {distant:5.1f} ({distant / fast:.2f}x) with 1 ms more for each round trip",
                flush=True,
            )
        for (cluster, some), where in zip(nodes.items(), ("on loopback", "1 ms away"), strict=True):
            held = lock_time(cluster, some[0])
            print(
                f"With the database {where}, a run has the chain for {held * 1000:.1f} ms: {1 / held:.0f} runs a second"
            )
        for node in nodes[far]:
            node.stop()
        trips, locked = round_trips(postgres, nodes[near][0])
        print(f"A run makes {trips:.0f} round trips, {locked:.1f} of them under a global lock; the target is 5.")


if __name__ == "__main__":
    main()
