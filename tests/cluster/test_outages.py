"""PostgreSQL or Temporal is away for a while."""

import signal
import subprocess
import time

import pytest
from tests.support.cluster import Cluster, Postgres, Temporal
from tests.support.daemon import eventually
from tests.support.documents import TOOLS, agent, policy
from tests.support.scripted import order

CALL = {"agent": "a", "tool": "s.read"}


@pytest.fixture(scope="module")
def postgres():
    """The module's own, since it is stopped."""
    with Postgres() as server:
        yield server


def refusal(node):
    reply = node.http.post("/v1/calls", json=CALL)
    return reply.status_code == 503 and reply.json()["error"]["message"]


def test_without_the_database_nothing_is_sent_and_an_outcome_is_kept_for_its_return(cluster, postgres, tmp_path):
    (a,) = cluster.write(cluster.wire(tools=TOOLS), policy(), agent()).start("a")
    run = a.run(order("s.isolate", do="wait", until=str(tmp_path / "go")) + order("s.read"), wait=0)
    eventually(cluster.effects)
    postgres.stop()
    (tmp_path / "go").touch()
    eventually(lambda: "cannot record the outcome" in a.log)
    assert "PostgreSQL" in refusal(a) and "PostgreSQL" in a.ctl("status").stderr
    assert a.http.get("/readyz").status_code == 503 and "epicd_store_up 0.0" in a.http.get("/metrics").text
    started = subprocess.run(cluster["b"].command, env=cluster["b"].env, capture_output=True, text=True)
    assert "PostgreSQL" in started.stderr and "Traceback" not in started.stderr
    assert len(cluster.effects()) == 1
    postgres.start()
    assert [call["state"] for call in a.settled(run)["calls"]] == ["succeeded"] * 2
    assert len(cluster.effects()) == 2 and a.get("/v1/audit/verify")["ok"] and "Traceback" not in a.log


def test_a_database_that_hangs_is_noticed_too(tmp_path, postgres, temporal):
    with Cluster(tmp_path, postgres, temporal, timeout="2s") as cluster:
        (a,) = cluster.write(cluster.wire(tools=TOOLS), policy(), agent()).start("a")
        postgres.signal_all(signal.SIGSTOP)
        try:
            assert "PostgreSQL" in refusal(a) and a.get("/healthz")
        finally:
            postgres.signal_all(signal.SIGCONT)
        assert eventually(lambda: not refusal(a)) and eventually(cluster.effects) == [("read", {})]


@pytest.mark.parametrize("remembers", [True, False], ids=["restarted", "emptied"])
def test_without_temporal_runs_wait_and_then_go_on(tmp_path, postgres, remembers):
    with Temporal(tmp_path if remembers else None) as temporal, Cluster(tmp_path, postgres, temporal) as cluster:
        ticker = agent("t", steps=[{"call": "s.isolate"}], triggers=[{"name": "t", "cron": "0 0 1 1 *"}])
        hasty = policy(name="q", agents=["hasty"], approval={"ttl": "8s"})
        (a,) = cluster.write(cluster.wire(tools=TOOLS), policy(), agent(), ticker, agent("hasty"), hasty).start("a")
        held, doomed = a.call("s.block"), a.call("s.block", {"n": 2}, agent="hasty")
        temporal.stop()
        eventually(lambda: a.get("/v1/status")["cluster"]["temporal"])
        assert f"Temporal at {temporal.address} cannot be used" in refusal(a)
        assert "Temporal" in a.ctl("status").stdout and "epicd_dispatcher_up 0.0" in a.http.get("/metrics").text
        a.post(f"/v1/approvals/{held['calls'][0]['approval']}/approve")
        fired = a.post("/v1/triggers/t/t/fire")
        if not remembers:  # the signals that it owes are lost too, and it starts without Temporal
            a.stop(signal.SIGKILL).start(ready=False)
        assert cluster.effects() == []
        temporal.start()
        assert [a.settled(run)["state"] for run in (held, fired)] == ["completed"] * 2
        eventually(lambda: a.get(f"/v1/runs/{doomed['id']}")["state"] == "expired")
        assert sorted(cluster.effects()) == [("block", {}), ("isolate", {})]
        assert eventually(lambda: not refusal(a)) and "Traceback" not in a.log


def test_calls_in_flight_when_temporal_restarts_end_with_their_outcomes(tmp_path, postgres):
    with Temporal(tmp_path) as temporal, Cluster(tmp_path, postgres, temporal) as cluster:
        a, _ = cluster.write(cluster.wire(tools=TOOLS, timeout="3m"), policy(), agent()).start()
        slow = {"do": "wait", "until": str(tmp_path / "go")}
        runs = [a.call("s.block", slow | {"n": n}) for n in range(6)]
        for run in runs:  # Temporal has these, since they have waited
            a.post(f"/v1/approvals/{run['calls'][0]['approval']}/approve")
        runs += [a.call("s.isolate", slow, wait=0) for _ in range(2)]
        eventually(lambda: len(cluster.effects()) == 8)
        claims = set(cluster.sql("SELECT claim FROM runs"))
        temporal.stop()
        eventually(lambda: a.get("/v1/status")["cluster"]["temporal"])
        assert a.http.get("/readyz").status_code == 200  # approvals and pauses must still reach it
        time.sleep(5)  # A shorter outage than the cluster's timeout may end no activity.
        temporal.start()
        eventually(lambda: claims != set(cluster.sql("SELECT claim FROM runs")), 90)  # another node has taken one over
        (tmp_path / "go").touch()
        eventually(lambda: all(a.get(f"/v1/runs/{run['id']}")["state"] == "completed" for run in runs))
        assert len(cluster.effects()) == 8


def test_a_node_outlives_the_loss_of_its_namespace(tmp_path, postgres):
    with Temporal() as temporal, Cluster(tmp_path, postgres, temporal) as cluster:
        create = ("operator", "namespace", "create", "--namespace=own")
        temporal.cli(*create)
        cluster.settings["temporal"]["namespace"] = "own"
        (a,) = cluster.write(cluster.wire(tools=TOOLS), policy(), agent()).start("a")
        temporal.stop()
        temporal.start()
        eventually(lambda: a.log.count("will be started again") >= 3, 200)
        assert "own is not found" in refusal(a)
        temporal.cli(*create)
        eventually(lambda: not refusal(a))
        assert eventually(cluster.effects) and "Traceback" not in a.log
        assert a.stop().process.poll() == 0
