"""The dashboards on a large store: `python -m bench.console [--records N]`.

The rows are synthetic, and spread evenly over 29 days. They are not a valid chain, but no dashboard checks that.
"""

import argparse
import secrets
import sqlite3
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

from tests.support.daemon import Daemon
from tests.support.documents import agent

from epicd.audit.signing import Signer
from epicd.domain import times
from epicd.store.migrations import migrate

_RUN = ("run.started", "run.running", "call.decided", "call.dispatched", "call.succeeded", "run.completed")
AGENTS, TOOLS = 5, 20


def fill(path, count):
    """Insert the synthetic rows, with one usage row per run."""
    first, step = datetime.now(UTC) - timedelta(days=29), timedelta(days=29) / (count + 1)

    def record(seq):
        run, type_ = seq // len(_RUN), _RUN[seq % len(_RUN)]
        tool, tier = (f"s.tool{run % TOOLS}", "auto") if type_.startswith("call") else ("", "")
        when, data = times.stamp(first + step * seq), f'{{"note":"{"x" * 200}"}}'
        return seq, "0" * 64, when, type_, "epicd", f"run-{run}", f"a{run % AGENTS}", tool, tier, data, "0" * 64

    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        migrate(db)
        db.execute("BEGIN")
        db.executemany(
            "INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1, ?)", map(record, range(1, count + 1))
        )
        db.execute(
            "INSERT INTO usage SELECT run, run, agent, 'openai', 'm', 900, 100, 0, 0, 0.002, 'final', time, time "
            "FROM audit WHERE type = 'run.started'"
        )
        db.execute("COMMIT")


def make_keys(state):
    """The daemon makes none for a store that has records already."""
    state.mkdir(mode=0o700)
    for name, key in (("audit.key", Signer.new_key()), ("seal.key", secrets.token_bytes())):
        (state / name).touch(0o600)
        (state / name).write_bytes(key)


def timed(work):
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    count = parser.parse_args().records
    with tempfile.TemporaryDirectory() as folder, Daemon(folder, scripted=True) as d, ThreadPoolExecutor() as pool:
        make_keys(d.state)
        fill(d.state / "epicd.db", count)
        d.write(*(agent(f"a{number}") for number in range(AGENTS))).start(afresh=True)
        print(f"{count:,} records; milliseconds")
        print(f"{'dashboard':<11}{'span':<6}{'first':>7}{'again':>7}   status meanwhile: median, worst")
        for span in ("24h", "30d"):
            for name in ("telemetry", "economics", "retrieval", "ledger"):

                def read(name=name, span=span):
                    return timed(lambda: d.get(f"/v1/dashboards/{name}", span=span))

                first, waits = pool.submit(read), []
                while not (waits and first.done()):
                    waits.append(timed(lambda: d.get("/v1/status")))
                    time.sleep(0.01)
                again = statistics.median(read() for _ in range(3))
                meanwhile = f"{statistics.median(waits):.0f}, {max(waits):.0f}"
                print(f"{name:<11}{span:<6}{first.result():>7.0f}{again:>7.0f}   {meanwhile}")


if __name__ == "__main__":
    main()
