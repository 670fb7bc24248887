"""Nodes that stop, die, or freeze and come back."""

import signal
import subprocess

import pytest
from tests.delegation.asking import FREE, ask, ended, ending
from tests.delegation.peer import Peer
from tests.support.daemon import eventually
from tests.support.documents import TOOLS, agent, policy, runtime
from tests.support.scripted import order
from tests.support.web import Web, WireOverHttp, free_port


@pytest.fixture
def server(cluster):
    """One server for all nodes, which outlives each."""
    cluster.rewire("s", TOOLS)
    with WireOverHttp(cluster["a"].spec("s")) as web:
        yield {"kind": "Server", "name": "s", "url": web.url, "timeout": "2m"}


def other(cluster, node):
    return next(one for one in cluster.nodes.values() if one is not node)


def in_its_first_call(cluster, server, until):
    """A run of two calls, on two new nodes. The first call ends when that file is made."""
    cluster.write(server, policy(), agent()).start()
    run = cluster["a"].run(order("s.isolate", do="wait", until=str(until)) + order("s.read"), wait=0)
    eventually(cluster.effects)
    return run


def leader(cluster):
    def has_it(node):
        return node.log.count("is now the leader") > node.log.count("is no longer the leader")

    return eventually(lambda: next(filter(has_it, cluster.nodes.values()), None))


def test_a_node_that_thaws_with_an_outcome_that_a_person_has_given_neither_records_it_nor_takes_the_next_step(
    cluster, server, tmp_path
):
    cluster.write(server, policy(), agent()).start()
    first = {"do": "wait", "until": str(tmp_path / "go")}
    run = cluster["a"].run(order("s.isolate", **first) + order("s.read", n=2), wait=0)
    eventually(cluster.effects)
    frozen = cluster.holder(run)
    frozen.process.send_signal(signal.SIGSTOP)
    live = other(cluster, frozen)
    (call,) = live.settled(run)["calls"]
    assert (call["state"], f'the node "{frozen.env["NODE"]}" was lost' in call["reason"]) == ("unknown", True)
    eventually(lambda: f"{frozen.env['NODE']}: silent" in live.ctl("status").stdout)
    (tmp_path / "go").touch()
    live.post(f"/v1/runs/{run['id']}/resolve", outcome="succeeded")
    assert live.settled(run)["state"] == "completed"
    frozen.process.send_signal(signal.SIGCONT)
    eventually(lambda: "has been dealt with elsewhere" in frozen.log)
    frozen.stop()
    assert cluster.effects() == [("isolate", first), ("read", {"n": 2})]
    assert len(live.records(run=run["id"], type="call.succeeded")) == 2 and live.get("/v1/audit/verify")["ok"]


def test_an_outcome_that_comes_late_settles_the_unknown_call(cluster, server, tmp_path):
    run = in_its_first_call(cluster, server, tmp_path / "go")
    frozen = cluster.holder(run)
    frozen.process.send_signal(signal.SIGSTOP)
    assert other(cluster, frozen).settled(run)["state"] == "waiting"
    (tmp_path / "go").touch()
    frozen.process.send_signal(signal.SIGCONT)
    assert [(call["state"], call["reason"]) for call in ended(frozen, run)["calls"]] == [("succeeded", None)] * 2
    assert len(cluster.effects()) == 2


def test_a_harmless_call_is_sent_again_by_the_next_node_and_not_by_the_one_that_thaws(cluster, server, tmp_path):
    harmless = server | {"idempotent": ["isolate"], "timeout": "3s", "retries": 5}
    cluster.write(harmless, policy(), agent()).start()
    run = cluster["a"].call("s.isolate", {"do": "wait", "until": str(tmp_path / "go")}, wait=0)
    eventually(cluster.effects)
    frozen = cluster.holder(run)
    frozen.process.send_signal(signal.SIGSTOP)
    live = other(cluster, frozen)
    eventually(lambda: len(cluster.effects()) == 2)
    frozen.process.send_signal(signal.SIGCONT)
    eventually(lambda: "has been dealt with elsewhere" in frozen.log)
    (tmp_path / "go").touch()
    assert live.settled(run)["calls"][0]["state"] == "succeeded"
    assert {one["data"]["node"] for one in live.records(type="call.retried")} == {live.env["NODE"]}


def test_a_run_whose_signal_died_with_its_node_is_found(cluster, server):
    cluster.write(server, policy(), agent())
    (keeper,) = cluster.start("a")
    leader(cluster)
    run = keeper.call("s.block")
    cluster.settings["temporal"] = f"127.0.0.1:{free_port()}"
    b = cluster["b"]
    b.config = cluster.copy_of_config()
    b.write(runtime(cluster=cluster.settings), name="runtime.d/r.yaml")
    cluster.start("b", ready=False)
    eventually(lambda: "b: detached" in keeper.ctl("status").stdout)
    b.post(f"/v1/approvals/{run['calls'][0]['approval']}/approve")
    assert keeper.get(f"/v1/runs/{run['id']}", wait=40)["state"] == "completed"


def test_a_run_that_is_interrupted_before_it_begins_does_not_wait_for_the_leaders_sweep(cluster, server, tmp_path):
    cluster.settings |= {"concurrency": 1, "timeout": "10m"}
    (node,) = cluster.write(server, policy(), agent()).start("a")
    leader(cluster)
    node.call("s.read", {"do": "wait", "until": str(tmp_path / "go")}, wait=0)
    eventually(cluster.effects)
    cancelled, steered = (node.run(order("s.block"), wait=0) for _ in range(2))
    node.post(f"/v1/runs/{cancelled['id']}/cancel", wait=0)
    node.post(f"/v1/runs/{steered['id']}/steer", input=order("s.read"), wait=0)
    (tmp_path / "go").touch()
    eventually(lambda: cluster.sql("SELECT COUNT(*) FROM runs WHERE state = 'queued'") == [(0,)])
    assert node.settled(cancelled)["state"] == "cancelled"


def test_a_trigger_that_a_stale_node_disarmed_is_armed_again_when_that_node_has_gone(cluster, server):
    cluster.write(server, policy(), agent())
    cluster["b"].config = cluster.copy_of_config()
    cluster.write(server, policy(), agent(steps=[{"call": "s.read"}], triggers=[{"every": "1s"}]))
    a, stale = cluster.start()
    stale.stop()
    before = len(a.records(type="trigger.fired"))
    eventually(lambda: len(a.records(type="trigger.fired")) > before + 1)


def test_a_node_keeps_to_its_database_and_a_new_timeout_reaches_temporal(cluster, server, postgres, temporal):
    (a,) = cluster.write(server, policy(), agent()).start("a")
    a.stop()
    cluster.settings["database"] = postgres.new_database()
    cluster.write(server, policy(), agent())
    refused = subprocess.run(a.command, env=a.env, capture_output=True, text=True)
    assert "belongs to a cluster with another database" in refused.stderr
    cluster.settings |= {"database": cluster.database, "timeout": "7s"}
    assert cluster.write(server, policy(), agent()).start("a")[0].get("/v1/audit/verify")["ok"]
    upkeep = f"--workflow-id=epicd-{(a.state / 'cluster.id').read_text()}/upkeep"
    eventually(lambda: '"heartbeatTimeout": "7s"' in temporal.cli("workflow", "show", upkeep).stdout)


def test_a_node_that_thaws_just_before_a_dispatch_does_not_send_it(cluster, server):
    """It waits for a token, which it is given after the other node has made the call and the run is still open."""
    cluster.write(server | {"rate": "1/h"}, policy(), agent()).start()
    cluster["a"].call("s.read")
    bucket = cluster.sql("SELECT * FROM buckets")
    run = cluster["a"].run(order("s.isolate") + order("s.block"), wait=0)
    frozen = cluster.holder(run)
    eventually(lambda: cluster.sql("SELECT * FROM buckets") != bucket)  # it has asked for a token
    frozen.process.send_signal(signal.SIGSTOP)
    live = other(cluster, frozen)
    live.reload(server, policy(), agent())
    assert [call["state"] for call in live.settled(run)["calls"]] == ["succeeded", "held"]
    frozen.process.send_signal(signal.SIGCONT)
    live.stop()
    frozen.post("/v1/reload")
    eventually(lambda: frozen.get("/v1/status")["ready"])
    assert frozen.call("s.read")["state"] == "completed"  # it stands in the same line, behind the old step
    assert [tool for tool, _ in cluster.effects()] == ["read", "isolate", "read"]
    assert len(frozen.settled(run)["calls"]) == 2


def test_a_node_that_freezes_while_its_dispatch_is_committed_does_not_send_it_once_given_up(cluster, server):
    cluster.write(server, policy(), agent()).start()
    cluster.sql(
        "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(2); RETURN NULL; END'; "
        "CREATE CONSTRAINT TRIGGER slow AFTER INSERT ON calls INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION slow()"
    )
    run = cluster["a"].call("s.isolate", wait=0)
    frozen = cluster.holder(run)
    eventually(lambda: cluster.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
    frozen.process.send_signal(signal.SIGSTOP)
    assert other(cluster, frozen).settled(run)["calls"][0]["state"] == "unknown"
    frozen.process.send_signal(signal.SIGCONT)
    eventually(lambda: frozen.get("/v1/status")["ready"])
    assert frozen.call("s.read")["state"] == "completed"
    frozen.stop()
    assert cluster.effects() == [("read", {})]


def test_a_node_that_is_stopped_finishes_its_call_and_another_goes_on(cluster, server, tmp_path):
    run = in_its_first_call(cluster, server, tmp_path / "go")
    leaving = cluster.holder(run)
    leaving.process.send_signal(signal.SIGTERM)
    eventually(lambda: "stopping" in leaving.log)
    (tmp_path / "go").touch()
    assert [call["state"] for call in other(cluster, leaving).settled(run)["calls"]] == ["succeeded"] * 2
    assert leaving.process.wait(60) == 0 and " error " not in leaving.log


def test_notifications_are_sent_once_and_go_on_when_the_node_with_the_upkeep_dies(cluster, server):
    with Web() as chat:
        chat.override = lambda request: (200, {}, b"ok")
        cluster.write(server, policy(), agent(), notifications=[{"name": "chat", "webhook": chat.url}])
        runs = [node.call("s.block") for node in cluster.start()]
        eventually(lambda: len(cluster["a"].records(type="notification.sent")) == 2)
        live = other(cluster, leader(cluster).stop(signal.SIGKILL))
        runs.append(live.call("s.block"))
        eventually(lambda: len(live.records(type="notification.sent")) == 3)
        assert [one.json["epicd"]["subject"] for one in chat.requests] == [run["calls"][0]["approval"] for run in runs]


def test_a_remote_agents_task_is_followed_up_when_the_node_that_sent_it_dies(cluster):
    with Peer() as peer:
        cluster.write(peer.document("rpc"), policy(tiers=FREE), agent("lead", delegates=["rpc"]))
        (sender,) = cluster.start("a")
        run = ask(sender, "rpc", "hang about", wait=0)
        eventually(lambda: sender.records(run=run["id"], type="call.handed_on"))
        (live,) = cluster.start("b")
        sender.stop(signal.SIGKILL)
        peer.go.set()
        assert (ending(ended(live, run)), len(peer.messages)) == (("succeeded", "You said: about"), 1)


def test_a_wait_and_an_undo_outlive_the_node_that_had_the_upkeep(cluster, server):
    undo = {"call": "s.read", "with": {"n": "undo"}, "after": "2s"}
    branches = [
        {"call": "s.block", "undo": undo},
        {"steps": [{"wait": "3s"}, {"call": "s.read", "with": {"n": "late"}}]},
    ]
    cluster.write(server, policy(), agent(steps=[{"parallel": branches}])).start()
    doomed = leader(cluster)
    live = other(cluster, doomed)
    run = live.run("")
    live.post(f"/v1/approvals/{run['calls'][0]['approval']}/approve")
    eventually(lambda: live.records(run=run["id"], type="undo.outstanding"))
    doomed.stop(signal.SIGKILL)
    eventually(lambda: live.records(run=run["id"], type="undo.done"))
    assert ended(live, run)["state"] == "completed"
    assert sorted(arguments.get("n", tool) for tool, arguments in cluster.effects()) == ["block", "late", "undo"]
