"""Parallel steps, long loops, and many outstanding undos and waits: `python -m bench.playbooks [PART...]`."""

import sqlite3
import tempfile
import time
from contextlib import closing, contextmanager
from datetime import datetime

from bench.interference import cpu_seconds, expect
from bench.parts import chosen
from tests.support.daemon import Daemon, eventually
from tests.support.documents import agent, policy

OUTSTANDING, FIRED = 100_000, 200
NUMBER = {"with": {"n": "{{ event.n }}"}}


@contextmanager
def running(*agents, **spec):
    with tempfile.TemporaryDirectory() as folder, Daemon(folder, scripted=True) as d:
        server = d.wire(tools=["read", "tag", "untag"], spec=spec)
        yield d.write(server, policy(tiers={"auto": ["s.*"]}), *agents).start()


def parallel():
    with running(
        agent("one", steps=[{"call": "s.read"}]), agent(steps=[{"parallel": [{"call": "s.read"}] * 10}]), seconds=1
    ) as d:
        taken = []
        for name in ("one", "a"):
            started = time.perf_counter()
            expect(d.run("", name)["state"], "completed")
            taken.append(time.perf_counter() - started)
    print(f"ten parallel 1 s calls: {taken[1]:.2f} s, {taken[1] / taken[0]:.2f}x one call (target: under 1.5 s)")


def loop():
    step = {"for_each": "lists.range(event.n)", "call": "s.tag", "with": {"n": "{{ item }}"}}
    with running(agent(steps=[step])) as d:
        costs = []
        for size in (1000, 10_000):
            before, run = cpu_seconds(d), d.run("", event={"n": size})
            while not run["ended_at"]:
                run = d.settled(run)
            expect((run["state"], len(run["calls"])), ("completed", size))
            costs.append(cpu_seconds(d) - before)
    print(f"loops of 1,000 and 10,000 items: {costs[0]:.1f} and {costs[1]:.1f} CPU s, {costs[1] / costs[0]:.1f}x")


def timers():
    """The idle ones are copies of a real run's rows. Those that fire are real."""
    undo = {"call": "s.untag", "after": "{{ event.after }}", **NUMBER}
    steps = [{"call": "s.tag", "undo": undo, **NUMBER}, {"wait": "{{ event.after }}"}, {"call": "s.read"}]
    with running(agent(steps=steps)) as d:

        def start(n, after):
            run = d.run("", event={"n": n, "after": after}, wait=0)
            return eventually(lambda: (now := d.get(f"/v1/runs/{run['id']}"))["wake_at"] and now)

        start(0, "1d")
        d.stop()
        _copy_rows(d.state / "epicd.db", OUTSTANDING // 2)
        d.start()
        time.sleep(5)
        before = cpu_seconds(d)
        time.sleep(30)
        idle = (cpu_seconds(d) - before) / 30
        runs, late = [start(n + 1, "15s") for n in range(FIRED)], []
        time.sleep(20)
        for run in runs:
            undo_run = d.get(f"/v1/runs/{run['id']}")["undos"][0]["undo_run"]
            for id_, due in ((run["id"], run["wake_at"]), (undo_run, run["undos"][0]["due_at"])):
                sent = max(one["time"] for one in d.records(run=id_, type="call.dispatched"))
                late.append((datetime.fromisoformat(sent) - datetime.fromisoformat(due)).total_seconds())
    print(f"{OUTSTANDING:,} undos and waits: {idle:.2%} CPU when idle (target: under 1%)")
    print(f"{len(late)} more fired from {min(late):.2f} to {max(late):.2f} s after their time (target: within 2 s)")


def _copy_rows(path, count):
    own = {"id": "id || n", "run": "run || n", "call": "call || n", "number": "number + n", "dedupe_key": "n"}
    numbers = f"WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count - 1})"
    with closing(sqlite3.connect(path)) as db, db:
        for table in ("runs", "calls", "undos", "step_records"):
            columns = [own.get(name, name) for _, name, *_ in db.execute(f"PRAGMA table_info({table})")]
            db.execute(f"{numbers} INSERT INTO {table} SELECT {', '.join(columns)} FROM {table}, numbers")


def main():
    for part in chosen((parallel, loop, timers), __doc__):
        part()


if __name__ == "__main__":
    main()
