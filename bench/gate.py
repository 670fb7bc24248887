"""The gate, the audit log and the daemon's own responsiveness: `python -m bench.gate [--evals DIR]`."""

import argparse
import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from hashlib import sha256
from pathlib import Path

from tests.support.daemon import Daemon, eventually
from tests.support.documents import agent, policy

from epicd.audit import chain
from epicd.audit.checkpoints import Checkpoints
from epicd.audit.export import signed_export
from epicd.audit.log import AuditLog
from epicd.audit.rollback import HeadFile
from epicd.audit.signing import Signer
from epicd.audit.verify import check_export
from epicd.config.documents.policy import CallScenario, Policy
from epicd.config.expressions import RULES
from epicd.domain.calls import Trust
from epicd.domain.records import Record
from epicd.domain.values import canonical
from epicd.policy import screening
from epicd.policy.facts import hypothetical_facts
from epicd.policy.pseudonyms import Pseudonymizer
from epicd.policy.rulebook import Rulebook
from epicd.store.sqlite import SqliteStore


def seconds(work, times=1):
    """Median time of `work`."""
    taken = []
    for _ in range(times):
        started = time.perf_counter()
        work()
        taken.append(time.perf_counter() - started)
    return statistics.median(taken)


def decisions():
    conditions = [
        "args.user == 'u{n}'",
        "args.count > {n} + 1000 && agent == 'night'",
        "args.host.endsWith('.zone{n}.example')",
        "confidence < 0.001 && sources.ip.kind == 'model{n}'",
        "in_cidr(args.ip, '10.{n}.0.0/16')",
    ]
    arguments = {"ip": "203.0.113.9", "user": "ann", "host": "db.example", "count": 5}
    facts = hypothetical_facts(CallScenario(tool="s0.block_ip", arguments=arguments))
    for title, servers in (("spread over 10 servers", 10), ("all naming the tool", 1)):
        rules = [
            {"name": f"r{n}", "match": f"s{n // 5 % servers}.*", "when": conditions[n % 5].format(n=n), "tier": "deny"}
            for n in range(100)
        ]
        rulebook, variables = Rulebook([Policy(**policy(*rules))], 0.75), facts.variables()
        assert rulebook.decide(facts).tier == "approve"
        ours = seconds(lambda rulebook=rulebook: rulebook.decide(facts), 3000)
        naive = seconds(lambda rules=rules, known=variables: [RULES.holds(rule["when"], known) for rule in rules], 200)
        print(f"decision, 100 rules {title}: {ours * 1000:.3f} ms, {naive / ours:.0f}x quicker than one by one")


def fill(count, tx):
    prev = chain.GENESIS
    for seq in range(1, count + 1):
        data = canonical({"arguments": {"ip": f"203.0.113.{seq % 250}"}, "call": f"call-{seq:016x}", "rule": "p/tiers"})
        fields = ("2026-03-02T03:00:00.000000Z", "call.decided", "root", f"run-{seq // 6:016x}", "a", "s.t", "auto")
        record = chain.with_hash(Record(seq, prev, *fields, data, chain.VERSION, ""))
        tx.records.add(record)
        tx.records.added.clear()
        prev = record.hash


def verification(store, folder, count):
    checkpoints = Checkpoints(folder / "checkpoints", Signer(Signer.new_key()))
    checkpoints.begin_at((0, chain.GENESIS))
    store.transact_blocking(lambda tx: fill(count, tx))
    store.transact_blocking(lambda tx: tx.records.seal_head(checkpoints.signer.seal(tx.records.head())))
    for seq in range(1000, count, 1000):
        checkpoints.add((seq, store.transact_blocking(lambda tx, seq=seq: tx.records.hash_at(seq))))
    audit, export = AuditLog(store, checkpoints, HeadFile(folder)), folder / "export"
    with export.open("wb") as file:
        file.writelines(signed_export(audit))

    def hash_file():
        with export.open("rb") as file:
            for line in file:
                sha256(line).hexdigest()

    def hash_store():
        for record in audit.records():
            sha256("".join(record[1:10]).encode()).hexdigest()

    def verify_file():
        with export.open("rb") as file:
            assert check_export(file).records == count

    def verify_store():
        assert audit.verify().records == count

    for place, plain, verify in (("an export", hash_file, verify_file), ("the store", hash_store, verify_store)):
        base, ours = seconds(plain, 3), seconds(verify, 3)
        tracemalloc.start()
        verify()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"verify {count:,} records in {place}: {ours:.2f} s, {ours / base:.1f}x read and hash, {peak >> 10} KiB")


async def audit_log(count):
    with tempfile.TemporaryDirectory() as folder:
        store = SqliteStore(Path(folder, "epicd.db"))
        await asyncio.to_thread(verification, store, Path(folder), count)
        store.close()


def pseudonyms():
    def veil(value):
        hiding = Pseudonymizer(["firewall"])
        hiding.learn(value)
        return hiding.key.restore_value(hiding.hide(value))

    def log(size):
        line = "Mar  2 03:00:01 web-{n} sshd[1]: Failed password for user{n} from 10.{a}.{b}.7 port 22\n"
        return "".join(line.format(n=n, a=n // 250, b=n % 250) for n in range(size // 80))[:size]

    def records(size):
        return [
            {"user": f"user{n}", "ip": f"10.{n // 250}.{n % 250}.7", "note": "a failed login"}
            for n in range(size // 66)
        ]

    for title, make in (("a log", log), ("JSON records", records), ("one letter", "a".__mul__)):
        small, large = make(100_000), make(1_000_000)
        assert veil(small) == small
        short, long = (seconds(lambda value=value: veil(value), 5) for value in (small, large))
        print(
            f"pseudonymize and restore 1 MB of {title}: {long * 1000:.0f} ms, {long / short:.1f}x the time for 100 KB"
        )


def refusals(folders):
    for folder in folders:
        lines = (line for path in folder.glob("*.jsonl") for line in path.read_text().splitlines())
        requests = [case["request"] for case in map(json.loads, lines) if "request" in case]
        scores = [screening.intent(request, Trust.UNSTRUCTURED, 0.75)[0] for request in requests]
        refused, medium = sum(score > 0.7 for score in scores), sum(0.4 <= score <= 0.7 for score in scores)
        print(f"of {len(scores):,} ordinary requests in {folder.name}/: {refused} refused, {medium} in the medium band")


def responsiveness():
    with tempfile.TemporaryDirectory() as folder, Daemon(folder) as daemon:
        daemon.write(agent()).start()
        bare = seconds(lambda: subprocess.run([sys.executable, "-c", "pass"], check=True), 15)
        status = seconds(lambda: daemon.ctl("status", check=True), 15)
        print(f"epicctl status: {status:.2f} s, {status / bare:.1f}x an empty Python")

        def change():
            generation = daemon.get("/v1/status")["config"]["generation"]
            daemon.write(agent(f"a{generation}"))
            eventually(lambda: daemon.get("/v1/status")["config"]["generation"] > generation)

        print(f"from saving a file to serving it: {seconds(change, 9):.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evals", type=Path)
    evals = parser.parse_args().evals
    decisions()
    pseudonyms()
    refusals([Path(__file__).parent, *([evals] if evals and evals.is_dir() else [])])
    responsiveness()
    for count in (100_000, 1_000_000):
        asyncio.run(audit_log(count))


if __name__ == "__main__":
    main()
