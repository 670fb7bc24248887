"""`epicctl store migrate`, from the state that a real single machine has left."""

import json
import secrets
import shutil
import socket
import sqlite3
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest
from tests.cluster.shared_state import documents
from tests.delegation.asking import ask
from tests.research.library import QUESTION
from tests.resilience.test_upgrade import KEY, first_format
from tests.store import values as a
from tests.support.daemon import Daemon, epicctl, eventually
from tests.support.documents import runtime
from tests.support.scripted import order
from tests.support.web import free_port

from epicd.domain.calls import Inverse
from epicd.domain.playbooks import StepRecord
from epicd.domain.rates import Bucket
from epicd.domain.record_search import CallRecord
from epicd.domain.undos import Undo, UndoState
from epicd.store.database import Transaction
from epicd.store.files import lock_state_folder
from epicd.store.migrations import tables
from epicd.store.postgres.session import PostgresSession, PostgresSettings
from epicd.store.record_index import term_rows


@contextmanager
def sqlite_of(state):
    with closing(sqlite3.connect(state / "epicd.db")) as connection, connection:
        yield connection


def fill_the_rest(tx, run_id):
    """The tables that only a provider, a peer, a channel or a long log would fill. Nothing here is owed to any."""
    tx.attachments.add(a.attachment("f", run=run_id, content="\0 \1 \t \n \\N \\. 😀"))
    call = tx.calls.of(run_id)[0].id
    tx.undos.add(Undo(id="u", run=run_id, call=call, inverse=Inverse("s.t"), state=UndoState.DONE, created_at="1"))
    tx.step_records.add(run_id, 0, [StepRecord(((0, 0),), "done", {"text": "\\"})])
    tx.disclosures.add(a.disclosed("d", body="\\"))
    tx.usages.add(a.usage("u", input=1 << 40, cost=1 / 3))
    tx.uploads.add(a.upload("up", key=None))
    tx.outbox.add(a.notice("n", state="sent"))
    tx.empty_queries.add(a.empty_query("e"))
    tx.calls.remote.add(a.remote_task("t", state="failed"))
    tx.messages.add(a.message("m", run=run_id))
    tx.codes.add(a.code("c"))
    tx.trigger_state.mark_seen("gone", {"file": "mark"})
    tx.logs.set_position("a/yearly", "gone", "{}")
    tx.logs.set_counters("gone", {"name": ("[]", 1798520000.123)})
    tx.records.move_cursor("gone", 1)
    tx.record_index.add(term_rows(far := 99, [CallRecord(a.record(1, tool="Zürich"), {})]))
    tx.record_index.finish(far)
    tx.buckets.put("s", Bucket(1e-300, 1798520000.123456))


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    """Stopped. Each test works on a copy of its state."""
    with Daemon(tmp_path_factory.mktemp("single"), scripted=True) as d:
        d.write(*documents(d.wire)).start().call("s.read")
        d.reload(runtime(audit={"max_size": "1KB"}), name="runtime.d/r.yaml")
        eventually(lambda: "pruned " in d.log)
        d.reload(runtime(), name="runtime.d/r.yaml")

        thread = d.run(order("s.isolate"))
        ask(d, "aide", order("s.read"), agent="a")
        d.post("/v1/research", question=QUESTION, agent="scout", wait=60)
        d.post("/v1/memories", agent="a", text="The scanner is in Zürich.")
        d.call("state.increment_key", {"key": "Zürich", "ttl": "1d"})
        d.call("calendar.create_event", {"title": "Review", "start": "2026-03-29T01:30:00Z"})
        job = d.post("/v1/jobs", agent="a", input=order("s.read"), artifacts={"report": {"from": "s.read"}})
        d.post(f"/v1/jobs/{job['id']}/run", wait=60)
        d.post("/v1/automations", agent="a", name="yearly", cron="@yearly", input=order("s.read"))
        d.post("/v1/triggers/a/yearly/fire", wait=60)
        token = d.post("/v1/tokens", name="ann", role="operator")["token"]
        held, lost = d.call("s.block", {"n": 1}), d.call("s.isolate", {"do": "exit"})
        d.post("/v1/pause", agent="scout")
        d.stop()
        with sqlite_of(d.state) as connection:
            fill_the_rest(Transaction(connection), thread["id"])
        yield SimpleNamespace(state=d.state, thread=thread["thread"], token=token, held=held, lost=lost)


@pytest.fixture
def first(cluster, single):
    """The cluster's first node, not started, with the single machine's state."""
    shutil.copytree(single.state, cluster["a"].state)
    return cluster.write(*documents(cluster.wire))["a"]


def migrate(node, *more):
    return epicctl("store", "migrate", "--config", node.config, "--state", node.state, *more, env=node.env)


def refusal(done):
    assert (done.returncode != 0, "Traceback" in done.stderr) == (True, False), done.stderr
    return " ".join(done.stderr.split())


def refused_start(node):
    with pytest.raises(AssertionError):
        node.start()
    assert (node.process.poll(), "Traceback" in node.log) == (1, False), node.log
    return node.log


def contents(connection):
    return {table: sorted(map(repr, connection.execute(f"SELECT * FROM {table}"))) for table in tables()}


def is_untouched(cluster):
    made = cluster.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return not made and not (cluster["a"].state / "moved").exists()


def test_everything_arrives_and_the_cluster_goes_on_from_there(cluster, first, single):
    done = migrate(first, "--json")
    assert done.returncode == 0, done.stderr
    with sqlite_of(first.state) as old, closing(PostgresSession(PostgresSettings(cluster.database, 30))) as new:
        with new.reading():
            before, after = contents(old), contents(new)
        assert {name for (name,) in old.execute("SELECT tbl_name FROM sqlite_master")} == {
            *before,
            "_sqlite_migrations",
        }
    assert json.loads(done.stdout)["rows"] == {table: len(rows) for table, rows in before.items()}
    assert [table for table, rows in before.items() if not rows] == []
    assert set(before.pop("facts")) <= set(after.pop("facts"))
    assert after == before

    port = free_port()
    cluster.write(*documents(cluster.wire), remote={"listen": "${LISTEN}"})
    first.env["LISTEN"], cluster["b"].env["LISTEN"] = f"127.0.0.1:{free_port()}", f"127.0.0.1:{port}"
    one, other = cluster.start()
    assert other.records()[0]["seq"] > 1
    assert other.decide(single.held)["calls"][0]["state"] == "succeeded"
    assert one.http.post(f"/v1/approvals/{single.held['calls'][0]['approval']}/approve", json={}).status_code == 409
    assert other.get(f"/v1/runs/{single.lost['id']}")["calls"][0]["state"] == "unknown"
    other.post(f"/v1/runs/{single.lost['id']}/resolve", outcome="failed")
    other.run("again", thread=single.thread)
    assert len(one.get(f"/v1/threads/{single.thread}")["history"]) == 2
    assert [each["id"] for each in other.get("/v1/automations")] == ["a/yearly"]
    with other.remote("bob", url=f"http://127.0.0.1:{port}") as client:
        status = client.get("/v1/status", headers={"Authorization": f"Bearer {single.token}"}).json()
    assert (status["you"]["user"].partition("@")[0], status["pauses"][0]["agent"]) == ("ann", "scout")
    assert cluster.effects() == [("block", {"n": 1})]
    assert [node.get("/v1/audit/verify")["ok"] for node in (one, other)] == [True, True]
    assert epicctl("audit", "verify", "--file", "-", input=other.ctl("audit", "export").stdout).returncode == 0


def test_a_store_is_on_one_side_only(cluster, first, single):
    assert "move them with `epicctl store migrate`" in refused_start(first)
    assert "The chain verifies" in migrate(first).stdout
    assert "has been moved already" in refusal(migrate(first))

    stranger = cluster["b"]
    assert "does not have the cluster's keys; copy seal.key and audit.key" in refused_start(stranger)
    shutil.copytree(single.state, stranger.state, dirs_exist_ok=True)
    assert "the database is in use already" in refusal(migrate(stranger))

    first.write(runtime(), name="runtime.d/r.yaml")
    assert "has been moved to PostgreSQL" in refused_start(first)


def test_it_needs_a_stopped_daemon_its_state_and_a_cluster(cluster, first):
    with lock_state_folder(first.state):
        assert "already running" in refusal(migrate(first))
    assert "has no epicd.db" in refusal(migrate(cluster["b"]))
    first.write(runtime(), name="runtime.d/r.yaml")
    assert "names no database" in refusal(migrate(first))
    assert is_untouched(cluster)


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        ("UPDATE audit SET actor = 'eve' WHERE seq = (SELECT MAX(seq) - 5 FROM audit)", "does not verify"),
        ("DELETE FROM audit WHERE seq = (SELECT MIN(seq) FROM audit)", "does not verify"),
        ("DELETE FROM audit WHERE seq = (SELECT MAX(seq) FROM audit)", "is not sealed"),
        (f"UPDATE calendar_events SET uid = '{secrets.token_hex(3000)}'", "the table calendar_events"),
    ],
    ids=["edited", "beheaded", "cut", "long key"],
)
def test_a_store_that_cannot_arrive_whole_moves_nothing(cluster, first, edit, reason):
    with sqlite_of(first.state) as connection:
        connection.execute(edit)
    said = refusal(migrate(first))
    assert ("nothing was moved" in said, reason in said, is_untouched(cluster)) == (True, True, True), said


def test_a_database_that_cannot_be_reached_is_named_without_its_password(cluster, first):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        cluster.settings["database"] = f"postgresql://epicd:${{PASSWORD}}@127.0.0.1:{port}/epicd"
        first.env["PASSWORD"] = "hunter2-of-the-database"
        cluster.write(*documents(cluster.wire))
        said = refusal(migrate(first))
    assert (str(port) in said, "hunter2" in said, is_untouched(cluster)) == (True, False, True), said


def test_a_store_in_the_first_format_moves_and_its_sealed_run_goes_on(cluster):
    node = cluster.write(*documents(cluster.wire))["a"]
    node.state.mkdir()
    (node.state / "seal.key").write_bytes(KEY)
    first_format(node.state / "epicd.db")
    done = migrate(node)
    assert "Moved 1 run" in done.stdout, done.stderr
    assert node.start().settled({"id": "run-1"})["calls"][0]["state"] == "succeeded"
    assert (node.effects(), node.get("/v1/audit/verify")["ok"]) == ([("read", {"n": 1})], True)
    assert node.get("/v1/jobs/job-1/artifacts/report")["value"] == {"hosts": 3}
