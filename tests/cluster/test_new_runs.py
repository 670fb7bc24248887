"""A new run needs no workflow until it waits, and any node with a free slot takes it."""

import signal

import pytest
from tests.support.cluster import Cluster
from tests.support.daemon import eventually
from tests.support.documents import TOOLS, agent, policy


@pytest.fixture(scope="module")
def narrow(tmp_path_factory, postgres, temporal):
    with Cluster(tmp_path_factory.mktemp("narrow"), postgres, temporal, concurrency=2) as cluster:
        cluster.write(cluster.wire(tools=TOOLS, timeout="2m"), policy(), agent()).start()
        yield cluster


def has_workflow(temporal, run):
    return temporal.cli("workflow", "describe", f"--workflow-id={run['id']}").returncode == 0


def test_only_a_run_that_waits_gets_a_workflow(narrow, temporal):
    quick, held = narrow["a"].call("s.read"), narrow["a"].call("s.block")
    eventually(lambda: has_workflow(temporal, held))
    assert (quick["state"], has_workflow(temporal, quick)) == ("completed", False)


def test_an_idle_node_takes_what_a_busy_one_cannot_begin_and_neither_exceeds_its_concurrency(narrow, tmp_path):
    a, slow = narrow["a"], {"do": "wait", "until": str(tmp_path / "go")}
    approved = a.call("s.block", slow)
    runs = [a.call("s.isolate", slow, wait=0) for _ in range(6)]
    eventually(lambda: narrow.effects().count(("isolate", slow)) == 4)
    a.post(f"/v1/approvals/{approved['calls'][0]['approval']}/approve")
    assert a.get(f"/v1/runs/{approved['id']}", wait=3)["calls"][0]["state"] == "held"
    assert [one["runs"] for one in a.get("/v1/status")["cluster"]["nodes"]] == [2, 2]
    (tmp_path / "go").touch()
    assert {a.settled(run)["state"] for run in (approved, *runs)} == {"completed"}
    assert narrow.effects().count(("isolate", slow)) == 6


def test_a_node_that_restarts_at_once_does_not_keep_the_runs_of_its_last_process(narrow, tmp_path):
    run = narrow["a"].call("s.isolate", slow := {"do": "wait", "until": str(tmp_path / "never")}, wait=0)
    eventually(lambda: ("isolate", slow) in narrow.effects())
    node = narrow.holder(run).stop(signal.SIGKILL).start()
    assert node.settled(run)["calls"][0]["state"] == "unknown"
    assert narrow.effects().count(("isolate", slow)) == 1
