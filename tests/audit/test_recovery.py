"""A store that lost its end, keys that are gone, and a checkpoint file that a power cut tore."""

import json
import os
import signal
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.daemon.test_lifecycle import refused_start
from tests.support.daemon import epicctl, eventually
from tests.support.documents import TOOLS, agent, policy, runtime
from tests.support.scripted import order

from epicd.audit.checkpoints import Checkpoints
from epicd.audit.log import START
from epicd.audit.signing import Signer
from epicd.audit.verify import check_export


@pytest.fixture
def d(daemon):
    return daemon.write(daemon.wire(tools=TOOLS), agent(), policy(), runtime(audit={"checkpoint_every": "1h"}))


def rekey(d, *options):
    return epicctl("audit", "rekey", "--config", d.config, "--state", d.state, *options, env=d.env)


def verifies(d, copies=None):
    """Whether the log and its export both do."""
    (export := d.folder / "export").write_bytes(d.http.get("/v1/audit/export").content)
    (kept := d.folder / "kept").write_bytes(copies or b"")
    with export.open("rb") as file, kept.open("rb") as checkpoints:
        exported = check_export(file, d.get("/v1/audit/key")["key"], checkpoints if copies else None)
    assert exported.ok == d.get("/v1/audit/verify")["ok"], exported
    return exported.ok


@pytest.mark.parametrize("signed", [True, False], ids=["checkpointed", "since the last checkpoint"])
def test_a_store_that_lost_its_end_starts_paused_and_verifies_once_the_loss_is_accepted(d, signed):
    run, wal = d.start().call("s.block"), d.state / "epicd.db-wal"
    size = wal.stat().st_size
    assert (d.decide(run)["state"], len(d.effects())) == ("completed", 1)
    if signed:
        d.post("/v1/audit/checkpoint")
    d.stop(signal.SIGKILL)
    os.truncate(wal, size)
    if signed:
        (d.state / "epicd.head").unlink()

    assert "rolled back" in d.start().ctl("status").stdout
    assert ("paused" in d.decide(run)["calls"][0]["reason"], len(d.effects())) == (True, 1)
    d.post(f"/v1/runs/{run['id']}/cancel", wait=60)
    d.post("/v1/resume")
    assert (d.stop().start().get("/v1/status")["pauses"], verifies(d)) == ([], False)
    assert "accept-loss" in d.get("/v1/audit/verify")["error"]
    assert d.ctl("audit", "accept-loss", "--reason", "a bad disk").returncode == 0
    assert [one["data"].get("reason") for one in d.records(type="audit.*")] == [None, "a bad disk"]
    assert (verifies(d), d.http.post("/v1/audit/accept-loss").status_code, len(d.effects())) == (True, 409, 1)


def test_an_emptied_store_starts_paused_even_after_pruning_and_an_edit_is_no_loss(d):
    d.start().call("s.read")
    d.reload(d.wire(tools=TOOLS), agent(), policy(), runtime(audit={"max_size": "1KB"}))
    eventually(lambda: "pruned " in d.log)
    d.stop().write(agent())
    os.truncate(d.state / "epicd.db", 0)
    assert "was empty" in d.start().get("/v1/status")["pauses"][0]["reason"]
    with closing(sqlite3.connect(d.state / "epicd.db", isolation_level=None)) as database:
        database.execute("UPDATE audit SET actor = actor || '!' WHERE seq = 2")
        assert "record 2 was changed" in d.http.post("/v1/audit/accept-loss").text
        database.execute("UPDATE audit SET actor = rtrim(actor, '!') WHERE seq = 2")
    assert (d.post("/v1/audit/accept-loss")["first"], verifies(d)) == (1, True)


def test_no_start_without_the_right_keys_and_a_change_of_key_is_recorded(d):
    held, old = d.start().run(order("s.block", note="password=hunter2-hunter2")), d.get("/v1/audit/key")["key"]
    copies = d.http.post("/v1/audit/checkpoint").content
    assert "already running" in rekey(d).stderr
    d.stop()
    for name, wrong in (("audit.key", Signer.new_key()), ("seal.key", b"x" * 32)):
        right = (path := d.state / name).read_bytes()
        path.unlink()
        assert (f"{path}, which" in refused_start(d), path.exists()) == (True, False)
        path.write_bytes(wrong)
        assert f"{path} is not the key" in refused_start(d)
        path.write_bytes(right)
    assert "are the right ones" in rekey(d).stderr

    (d.state / "audit.key").unlink()
    (d.state / "seal.key").unlink()
    change = json.loads(rekey(d, "--reason", "lost", "--json").stdout)
    assert (change["former_key"], change["unproven_records"], change["broken_runs"]) == (old, 0, [held["id"]])
    (record,) = d.start().records(type="audit.rekeyed")
    assert (record["data"]["key"], verifies(d, copies), d.records()[0]["seq"]) == (change["key"], True, 1)
    assert (d.decide(held)["calls"][0]["state"], d.call("s.read")["state"]) == ("denied", "completed")

    (d.stop().state / "audit.key").unlink()
    with closing(sqlite3.connect(d.state / "epicd.db")) as database, database:
        database.execute("UPDATE audit SET actor = 'eve' WHERE seq = 2")
    assert "record 2 was changed" in rekey(d, "--accept-loss").stderr
    assert not (d.state / "audit.key").exists()


def test_a_torn_end_of_the_checkpoints_is_forgiven_and_other_damage_is_not(d):
    d.start().call("s.read")
    path = d.stop().state / "checkpoints.jsonl"
    path.write_bytes(path.read_bytes() + bytes(4096))
    d.start().post("/v1/audit/checkpoint")
    assert (verifies(d), b"\0" in path.read_bytes(), d.get("/v1/status")["pauses"]) == (True, False, [])
    whole = path.read_bytes()
    for damaged in (whole[:-40] + b"0" * 39 + b"\n", whole[:500] + bytes(20) + whole[520:], b""):
        path.write_bytes(damaged)
        assert not verifies(d)
    d.post("/v1/audit/accept-loss")
    assert verifies(d)


SIGNER = Signer(Signer.new_key())
LINE = SIGNER.sign("checkpoint", [(2, "b")])


@given(st.integers(0, len(LINE) - 1), st.integers(0, 9000), st.integers(1, len(LINE)))
def test_whatever_part_of_its_last_write_a_power_cut_leaves_the_file_goes_on(tmp_path_factory, kept, nuls, resumes):
    checkpoints = Checkpoints(tmp_path_factory.getbasetemp() / "torn.jsonl", SIGNER)
    torn = LINE[:kept] + (bytes(nuls) + LINE[resumes:] if nuls else b"")
    checkpoints.path.write_bytes(SIGNER.sign("anchor", [START]) + SIGNER.sign("checkpoint", [(1, "a")]) + torn)
    assert list(checkpoints.marks()) == [START, (1, "a")]
    checkpoints.add((3, "c"))
    assert list(checkpoints.marks()) == [START, (1, "a"), (3, "c")]
