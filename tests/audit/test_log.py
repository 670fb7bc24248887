"""The audit log of a real daemon."""

import csv
import io
import json
import re
import socket
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from tests.support import needs
from tests.support.daemon import epicctl, eventually
from tests.support.documents import TOOLS, agent, policy, runtime
from tests.support.web import free_port

from epicd.audit import chain
from epicd.audit.signing import Signer
from epicd.domain.records import Record


@pytest.fixture
def d(daemon):
    return daemon.write(daemon.wire(tools=TOOLS), agent(), agent("b"), policy())


def audited(d, **settings):
    return d.write(runtime(audit=settings), name="r.d/r.yaml")


@contextmanager
def database(d):
    with closing(sqlite3.connect(d.state / "epicd.db")) as connection, connection:
        yield connection


def verify_export(d, *options):
    return epicctl(
        "audit", "verify", "--file", "-", *options, input=d.ctl("audit", "export", "--format", "jsonl").stdout
    )


def test_concurrent_runs_make_one_chain_and_its_export_verifies_under_its_key(d):
    d.start()
    with ThreadPoolExecutor(20) as pool:
        assert {run["state"] for run in pool.map(lambda n: d.call("s.read", {"n": n}), range(100))} == {"completed"}
    report, key = d.get("/v1/audit/verify"), d.ctl("audit", "key").stdout.strip()
    assert (report["ok"], report["records"]) == (True, len(d.records()))
    assert json.loads(verify_export(d, "--key", key, "--json").stdout) == report | {"period": None}
    other = Signer(Signer.new_key()).public
    assert [verify_export(d, "--key", other).returncode, d.ctl("audit", "verify", "--key", other).returncode] == [1, 1]
    (d.folder / "kept").write_text(d.ctl("audit", "checkpoint").stdout)
    assert verify_export(d, "--checkpoints", d.folder / "kept").returncode == 0


def test_every_column_is_under_the_hash(d):
    d.start().call("s.read")
    for column in Record._fields[1:]:
        with database(d) as connection:
            (original,) = connection.execute(f"SELECT {column} FROM audit WHERE seq = 5").fetchone()
            connection.execute(f"UPDATE audit SET {column} = ? WHERE seq = 5", ["{}" if column == "data" else 2])
        assert d.get("/v1/audit/verify")["first_bad"] == 5, column
        with database(d) as connection:
            connection.execute(f"UPDATE audit SET {column} = ? WHERE seq = 5", [original])
    assert d.ctl("audit", "verify").returncode == 0


def rewrite(connection):
    prev = chain.GENESIS
    for row in connection.execute(f"SELECT {', '.join(Record._fields)} FROM audit ORDER BY seq").fetchall():
        record = chain.with_hash(Record(*row)._replace(prev=prev, actor="nobody"))
        connection.execute(
            "UPDATE audit SET prev = ?, actor = ?, hash = ? WHERE seq = ?", [prev, "nobody", record.hash, record.seq]
        )
        prev = record.hash


@pytest.mark.parametrize("stopped", [True, False])
@pytest.mark.parametrize(
    "tamper",
    [lambda connection: connection.execute("DELETE FROM audit WHERE seq > 5"), rewrite],
    ids=["cut", "rewrite"],
)
def test_a_cut_or_a_full_rewrite_of_the_store_is_found_and_is_not_signed_in(d, tamper, stopped):
    d.start().call("s.read")
    if stopped:
        d.stop()
    with database(d) as connection:
        tamper(connection)
    if stopped:
        d.start()
    for _ in range(3):
        d.call("s.read")
    d.post("/v1/audit/checkpoint")
    verified = d.ctl("audit", "verify")
    assert (verified.returncode, "DOES NOT verify" in verified.stdout) == (1, True)
    assert 1 <= d.get("/v1/audit/verify")["first_bad"] <= 6
    assert verify_export(d).returncode == 1


def forge_one_more(connection, _checkpoints):
    last = Record(*connection.execute(f"SELECT {', '.join(Record._fields)} FROM audit ORDER BY seq DESC").fetchone())
    record = chain.with_hash(last._replace(seq=last.seq + 1, prev=last.hash, type="approval.approved"))
    connection.execute(
        f"INSERT INTO audit ({', '.join(Record._fields)}) VALUES ({', '.join('?' * len(record))})", record
    )


def rewrite_and_drop_the_checkpoints(connection, checkpoints):
    rewrite(connection)
    checkpoints.write_text(checkpoints.read_text().splitlines(keepends=True)[0])


@pytest.mark.parametrize("tamper", [forge_one_more, rewrite_and_drop_the_checkpoints])
def test_what_no_checkpoint_contradicts_is_still_not_taken_for_the_daemons_own(d, tamper):
    d.start().call("s.read")
    with database(d.stop()) as connection:
        tamper(connection, d.state / "checkpoints.jsonl")
    assert "someone other than the daemon" in d.start().get("/v1/audit/verify")["error"]
    assert verify_export(d.stop().start()).returncode == 1


def test_a_torn_checkpoint_is_forgiven_and_a_missing_file_is_not(d):
    key, path = d.config / "signing.pem", d.folder / "apart.jsonl"
    key.write_bytes(Signer.new_key())
    audited(d, signing_key="signing.pem", checkpoints=str(path)).start().stop()
    path.write_bytes(path.read_bytes() + b'{"fault":null,"ke')
    d.start().post("/v1/audit/checkpoint")
    assert [d.get("/v1/audit/verify")[name] for name in ("ok", "key")] == [True, Signer(key.read_bytes()).public]
    path.unlink()
    d.call("s.read")
    d.post("/v1/audit/checkpoint")
    assert "cannot vouch" in d.get("/v1/audit/verify")["error"]
    assert verify_export(d).returncode == 1


def test_queries_and_formats(d):
    d.start().call("s.read")
    middle = d.records()[-1]["time"]
    d.decide(d.call("s.block", {"note": "\x1b[2J\nline"}, agent="b"))
    d.call("-2.x")

    def found(*options):
        return [(one["type"], one["tool"]) for one in json.loads(d.ctl("audit", "list", "--json", *options).stdout)]

    assert (
        {tool for _, tool in found("--tier", "approve")}
        == {tool for _, tool in found("--tool", "*.bl*")}
        == {"s.block"}
    )
    assert found("--agent", "b", "--type", "approval.app*") == [("approval.approved", "s.block")]
    assert "s.read" in dict(found("--until", middle)).values()
    assert "s.read" not in {tool for _, tool in found("--since", middle)}
    assert (found("--person", "nobody"), len(found("--since", "1h", "--limit", 3))) == ([], 3)
    assert d.ctl("audit", "list", "--since", "yesterday").returncode == 2

    records = d.records()
    assert json.loads(d.ctl("audit", "export", "--format", "json").stdout) == records
    rows = list(csv.DictReader(io.StringIO(d.ctl("audit", "export", "--format", "CSV").stdout)))
    assert [json.loads(row["data"]) for row in rows] == [record["data"] for record in records]
    assert {row["tool"] for row in rows} == {"", "s.read", "s.block", "'-2.x"}
    lines = d.ctl("audit", "export", "--format", "syslog").stdout.splitlines()
    assert [
        json.loads(re.fullmatch(r"<1\d\d>1 \S+Z \S+ epicd - \S{1,32} - (.*)", line)[1]) for line in lines
    ] == records
    assert (
        epicctl("audit", "verify", "--file", "-", input=d.ctl("audit", "export", "--agent", "b").stdout).returncode == 1
    )


@pytest.mark.parametrize("limit", [{"max_age": "1s"}, {"max_size": "5KB"}], ids=["age", "size"])
def test_retention_leaves_a_chain_that_verifies_and_never_prunes_evidence(d, limit):
    d.start()
    for _ in range(10):
        d.call("s.read")
    time.sleep(1)
    with database(d) as connection:
        connection.execute("UPDATE audit SET actor = actor || '!' WHERE seq = 2")
    audited(d, **limit).post("/v1/reload")
    eventually(lambda: "is not pruned" in d.log)
    with database(d) as connection:
        connection.execute("UPDATE audit SET actor = rtrim(actor, '!') WHERE seq = 2")
    d.post("/v1/reload")
    eventually(lambda: "pruned " in d.log)
    first = d.records()[0]["seq"]
    assert (first > 40, d.get("/v1/audit/verify")["ok"], verify_export(d).returncode) == (True, True, 0)
    audited(d).post("/v1/reload")
    with database(d) as connection:
        (first,) = connection.execute(
            "DELETE FROM audit WHERE seq = (SELECT MIN(seq) FROM audit) RETURNING seq"
        ).fetchone()
    assert d.get("/v1/audit/verify")["first_bad"] == first


@contextmanager
def rsyslog(folder, port):
    (folder / "rsyslog.conf").write_text(
        f'module(load="imtcp") input(type="imtcp" address="127.0.0.1" port="{port}")\n'
        'template(name="t" type="string" string="%protocol-version% %syslogfacility% %msgid% %msg%\\n")\n'
        f'if $app-name == "epicd" then action(type="omfile" file="{folder}/collected" template="t")\n'
    )
    command = [needs.program("rsyslogd"), "-n", "-iNONE", "-f", folder / "rsyslog.conf"]
    with subprocess.Popen(command) as process:
        try:
            yield
        finally:
            process.terminate()


def test_rsyslog_gets_every_record_despite_an_outage_and_its_checkpoints_vouch_for_an_export(d):
    port, collected = free_port(), d.folder / "collected"
    collected.touch()
    audited(d, syslog=f"tcp://127.0.0.1:{port}", checkpoint_every="100ms").start()

    def has_it_all():
        lines = [line.split(" ", 3) for line in collected.read_text().splitlines(keepends=True) if line.endswith("\n")]
        assert {(version, facility) for version, facility, *_ in lines} <= {("1", "13")}
        records = [json.loads(line[3]) for line in lines if line[2] != "checkpoint"]
        return records == d.records() and lines[-1][2] == "checkpoint"

    for _ in range(2):
        d.call("s.read", {"text": "two\nlines"})
        with rsyslog(d.folder, port):
            eventually(has_it_all)
    assert verify_export(d, "--checkpoints", collected).returncode == 0


@pytest.mark.parametrize("scheme", ["udp", "unix"])
def test_datagram_collectors(d, scheme):
    with socket.socket(socket.AF_INET if scheme == "udp" else socket.AF_UNIX, socket.SOCK_DGRAM) as collector:
        collector.bind(("127.0.0.1", 0) if scheme == "udp" else str(d.socket.with_name("log")))
        collector.settimeout(60)
        place = collector.getsockname()
        audited(d, syslog=f"udp://127.0.0.1:{place[1]}" if scheme == "udp" else f"unix://{place}").start()
        assert b" epicd - daemon.started - {" in collector.recv(65536)
