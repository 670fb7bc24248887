"""Searches of a large audit log: `python -m bench.audit_search [--records N]`.

The records are synthetic, with the fields that the daemon writes. No search checks their chain.
SQLite is searched through a daemon's API. PostgreSQL gets a copy, and is searched by the same code in this process.
"""

import argparse
import asyncio
import logging
import random
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import islice

from bench.console import make_keys, timed
from tests.store.values import run as run_value
from tests.support.cluster import Postgres
from tests.support.daemon import Daemon
from tests.support.documents import TOOLS, agent, policy

from epicd.audit.checkpoints import Checkpoints
from epicd.audit.log import AuditLog
from epicd.audit.rollback import HeadFile
from epicd.audit.search import search, with_calls
from epicd.audit.signing import Signer
from epicd.domain import times
from epicd.domain.record_search import RecordQuery
from epicd.domain.runs import RunState
from epicd.domain.search_words import parse_words
from epicd.domain.values import canonical
from epicd.store.database import Transaction
from epicd.store.migrations import migrate
from epicd.store.postgres.from_sqlite import copy_from_sqlite
from epicd.store.postgres.session import PostgresSettings
from epicd.store.postgres.store import PostgresStore
from epicd.store.record_index import index_existing

NEEDLE = "203.0.113.9"  # blocked once, by the oldest run
SEARCHES = {
    "one address, in the oldest run": {"q": NEEDLE},
    "who approved its block": {"q": f"approved block_ip {NEEDLE}"},
    "an approver, without @remote": {"q": "ann"},
    "a word that is nowhere": {"q": "zebra"},
    "common words that share no record": {"q": "started call run"},
    "one character": {"q": "1"},
    "a tool and a type that share no record": {"tool": "get_score", "type": "approval"},
}
RUN_SEARCHES = {
    "one address, in the oldest run": {"q": NEEDLE},
    "a common word": {"q": "get_score"},
    "a common word, and a state that no run has": {"q": "get_score", "state": "expired"},
    "an agent that has no run": {"agent": "none"},
}


def run_records(number, chance):
    """Each record's type, actor, tool and data. One run in twenty has a call that two people approve."""
    call, digest = {"call": f"call-{chance.randbytes(8).hex()}"}, chance.randbytes(32).hex()
    ip = f"10.{'.'.join(map(str, chance.randbytes(3)))}" if number else NEEDLE
    tool = "intel.get_score" if number % 20 else "firewall.block_ip"
    decided = {"arguments": {"ip": ip}, "confidence": 1.0, "config": "c" * 64, "rule": "default/tiers"}
    yield "run.started", "root", "", {"uid": 0, "input": f"Look into {ip}", "definition": "d" * 64}
    yield "call.decided", "root", tool, call | decided | {"sources": [{"argument": "ip", "kind": "request"}]}
    if number % 20 == 0:
        approval = call | {"approval": f"approval-{chance.randbytes(8).hex()}"}
        yield "approval.requested", "root", tool, approval
        yield "approval.voted", "ann@remote", tool, approval | {"reason": "Seen in the logs"}
        yield "approval.approved", "bob@remote", tool, approval
    yield "call.dispatched", "epicd", tool, call
    yield "call.succeeded", "epicd", tool, call | {"result_sha256": digest}
    yield "run.completed", "epicd", "", {"answer_sha256": digest}


def fill(db, count):
    """Returns the number of runs."""
    tx, chance, seq, number = Transaction(db), random.Random(1), 0, 0
    first, step = datetime.now(UTC) - timedelta(days=29), timedelta(days=29) / (count + 10)
    tx.runs.save_definition("", "{}")
    while seq < count:
        run, name, when = f"run-{chance.randbytes(8).hex()}", f"a{number % 5}", times.stamp(first + step * seq)
        tx.runs.add(run_value(run, agent=name, state=RunState.COMPLETED, created_at=when))
        for type_, actor, tool, data in run_records(number, chance):
            row = [seq := seq + 1, "0" * 64, when, type_, actor, run, name, tool, "", canonical(data), "0" * 64]
            db.execute("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1, ?)", row)
        number += 1
    return number


def build(path, count):
    """Returns the CPU seconds that indexing takes for each run."""
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        migrate(db)
        db.execute("BEGIN")
        runs = fill(db, count)
        pages, started = db.execute("PRAGMA page_count").fetchone()[0], time.process_time()
        while Transaction(db).record_index.unindexed():
            index_existing(db)
        seconds, grown = time.process_time() - started, db.execute("PRAGMA page_count").fetchone()[0] / pages - 1
        db.execute("COMMIT")
    print(
        f"{count:,} records of {runs:,} runs; indexing took {seconds:.0f} s of CPU, and added {grown:.0%} to the store"
    )
    return seconds / runs


def median(work, *arguments, **options):
    return statistics.median(timed(lambda: work(*arguments, **options)) for _ in range(3))


async def in_postgres(folder, source):
    def find(q="", **fields):
        found = islice(search(audit, RecordQuery(parse_words(q), **fields)), 100)
        return list(with_calls(audit, list(found)[::-1]))

    with Postgres() as server:
        copy_from_sqlite(source, settings := PostgresSettings(server.new_database(), 300), lambda _tx: None)
        with closing(PostgresStore(settings)) as store:
            audit = AuditLog(store, Checkpoints(folder / "kept", Signer(Signer.new_key())), HeadFile(folder / "head"))
            assert find(q=f"approved {NEEDLE}")[0].approvers == ("ann@remote", "bob@remote")
            return {name: median(find, **query) for name, query in SEARCHES.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    count = parser.parse_args().records
    logging.disable(logging.ERROR)  # the synthetic log is reported as tampered with
    with tempfile.TemporaryDirectory() as folder, Daemon(folder, scripted=True) as d:
        make_keys(d.state)
        indexing = build(d.state / "epicd.db", count)
        postgres = asyncio.run(in_postgres(d.folder, d.state / "epicd.db"))
        d.write(d.wire(tools=TOOLS), agent(), policy()).start(afresh=True)
        assert d.get("/v1/audit", q=f"approved {NEEDLE}")[0]["approvers"] == ["ann@remote", "bob@remote"]
        print(f"{'records; milliseconds':<45}{'SQLite':>8}{'PostgreSQL':>12}")
        for name, query in SEARCHES.items():
            print(f"{name:<45}{median(d.get, '/v1/audit', **query):>8.0f}{postgres[name]:>12.0f}")
        print("runs")
        for name, query in RUN_SEARCHES.items():
            print(f"{name:<45}{median(d.get, '/v1/runs', limit=50, **query):>8.0f}")
        call = statistics.median(timed(lambda: d.call("s.read")) for _ in range(200))
        print(f"Indexing a run takes {indexing * 1000:.2f} ms, {indexing * 1000 / call:.1%} of a call's {call:.1f} ms")


if __name__ == "__main__":
    main()
