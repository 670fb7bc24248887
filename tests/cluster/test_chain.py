"""One audit chain, of which each node is a witness."""

import shutil

import pytest
from tests.audit.test_recovery import rekey
from tests.daemon.test_lifecycle import refused_start
from tests.support.daemon import epicctl, eventually
from tests.support.documents import TOOLS, agent, policy

FAST = {"checkpoint_every": "1s"}


def test_after_one_node_prunes_every_node_verifies_and_so_does_one_that_joins(cluster, tmp_path):
    cluster.write(cluster.wire(tools=TOOLS), policy(), agent(), audit=FAST)
    for node in cluster.start() * 5:
        node.call("s.read")
    cluster.write(cluster.wire(tools=TOOLS), policy(), agent(), audit=FAST | {"max_size": 8000})
    eventually(lambda: cluster.sql("SELECT MIN(seq) FROM audit")[0][0] > 1)
    for node in (cluster["a"], cluster["b"], *cluster.start("c")):
        assert node.get("/v1/audit/verify")["ok"]
    (tmp_path / "export").write_text(cluster["c"].ctl("audit", "export").stdout)
    assert epicctl("audit", "verify", "--file", tmp_path / "export").returncode == 0


@pytest.mark.parametrize("harm", ["edit", "roll back"])
def test_what_is_done_to_the_chain_in_the_database_is_found(cluster, harm):
    a, b = cluster.write(cluster.wire(tools=TOOLS), policy(), agent(), audit=FAST).start()
    a.call("s.read")
    ((seq, seal),) = cluster.sql("SELECT MAX(seq), (SELECT seal FROM audit_head) FROM audit")
    b.call("s.isolate")
    assert a.get("/v1/audit/verify")["ok"] and b.get("/v1/audit/verify")["ok"]
    if harm == "edit":
        cluster.sql("UPDATE audit SET tool = 's.read' WHERE tool = 's.isolate'")
    else:  # with the seal that was good then
        cluster.sql("WITH gone AS (DELETE FROM audit WHERE seq > %s) UPDATE audit_head SET seal = %s", [seq, seal])
    assert not a.get("/v1/audit/verify")["ok"] and not b.get("/v1/audit/verify")["ok"]
    if harm == "roll back":
        assert "rolled back" in b.http.post("/v1/calls", json={"agent": "a", "tool": "s.read"}).text
        assert b.http.get("/readyz").status_code == 503
    assert not a.stop().start().get("/v1/audit/verify")["ok"]
    if harm == "edit":
        assert "tampering, not a loss" in a.ctl("audit", "accept-loss").stderr
        return
    assert "rolled back" in b.stop().start().get("/v1/status")["pauses"][0]["reason"]
    for node in (a, b):
        node.post("/v1/audit/accept-loss")
    assert a.get("/v1/audit/verify")["ok"] and b.get("/v1/audit/verify")["ok"]


def test_a_change_of_key_is_made_on_one_node_and_adopted_on_the_others(cluster):
    a, b = cluster.write(cluster.wire(tools=TOOLS), policy(), agent()).start()
    a.call("s.read")
    (a.stop().state / "audit.key").unlink()
    assert "does not have the cluster's keys" in refused_start(a)
    assert "stop them all first" in rekey(a).stderr
    b.stop()
    assert rekey(a).returncode == 0
    shutil.copy(a.start().state / "audit.key", b.state)
    assert "epicctl audit rekey" in refused_start(b)
    assert rekey(b).returncode == 0
    assert b.start().call("s.read")["state"] == "completed"
    assert a.get("/v1/audit/verify")["ok"] and b.get("/v1/audit/verify")["ok"]
