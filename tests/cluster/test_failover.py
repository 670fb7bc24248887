"""Nodes that stop, die, or freeze and come back."""

import signal

import pytest
from tests.delegation.asking import FREE, ask, ended, ending
from tests.delegation.peer import Peer
from tests.support.daemon import eventually
from tests.support.documents import TOOLS, agent, policy
from tests.support.scripted import order
from tests.support.web import Web, WireOverHttp


@pytest.fixture
def server(cluster):
    """One server for all nodes, which outlives each."""
    cluster.rewire("s", TOOLS)
    with WireOverHttp(cluster["a"].spec("s")) as web:
        yield {"kind": "Server", "name": "s", "url": web.url, "timeout": "2m"}


def other(cluster, node):
    return next(one for one in cluster.nodes.values() if one is not node)


def upkeeper(cluster):
    def has_it(node):
        return node.log.count("now has the cluster's upkeep") > node.log.count("no longer has the cluster's upkeep")

    return eventually(lambda: next(filter(has_it, cluster.nodes.values()), None))


def test_a_node_that_thaws_with_an_outcome_neither_records_it_nor_takes_the_next_step(cluster, server, tmp_path):
    cluster.write(server, policy(), agent()).start()
    first = {"do": "wait", "until": str(tmp_path / "go")}
    run = cluster["a"].run(order("s.isolate", **first) + order("s.read", n=2), wait=0)
    eventually(cluster.effects)
    frozen = cluster.holder(run)
    frozen.process.send_signal(signal.SIGSTOP)
    live = other(cluster, frozen)
    assert [call["state"] for call in live.settled(run)["calls"]] == ["unknown"]
    eventually(lambda: f"{frozen.env['NODE']}: silent" in live.ctl("status").stdout)
    (tmp_path / "go").touch()
    live.post(f"/v1/runs/{run['id']}/resolve", outcome="succeeded")
    assert live.settled(run)["state"] == "completed"
    frozen.process.send_signal(signal.SIGCONT)
    eventually(lambda: "another node has given it up" in frozen.log)
    frozen.stop()
    assert cluster.effects() == [("isolate", first), ("read", {"n": 2})]
    assert len(live.records(run=run["id"], type="call.succeeded")) == 2 and live.get("/v1/audit/verify")["ok"]


def test_a_node_that_thaws_just_before_a_dispatch_does_not_send_it(cluster, server):
    """It waits for a token, which it is given after the other node has made the call and the run is still open."""
    cluster.write(server | {"rate": "1/h"}, policy(), agent()).start()
    cluster["a"].call("s.read")
    run = cluster["a"].run(order("s.isolate") + order("s.block"), wait=0)
    frozen = cluster.holder(run)
    eventually(lambda: frozen.records(run=run["id"], type="run.running"))
    frozen.process.send_signal(signal.SIGSTOP)
    live = other(cluster, frozen)
    live.reload(server, policy(), agent())
    assert [call["state"] for call in live.settled(run)["calls"]] == ["succeeded", "held"]
    frozen.process.send_signal(signal.SIGCONT)
    frozen.post("/v1/reload")
    assert frozen.call("s.read")["state"] == "completed"
    frozen.stop()
    assert [tool for tool, _ in cluster.effects()] == ["read", "isolate", "read"]
    assert len(live.settled(run)["calls"]) == 2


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
    assert frozen.call("s.read")["state"] == "completed"
    frozen.stop()
    assert cluster.effects() == [("read", {})]


def test_a_node_that_is_stopped_finishes_its_call_and_another_goes_on(cluster, server, tmp_path):
    cluster.write(server, policy(), agent()).start()
    run = cluster["a"].run(order("s.isolate", do="wait", until=str(tmp_path / "go")) + order("s.read"), wait=0)
    eventually(cluster.effects)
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
        live = other(cluster, upkeeper(cluster).stop(signal.SIGKILL))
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
