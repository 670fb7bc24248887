"""Each kind of shared state, written through one node and read or continued through the other."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from tests.cluster.shared_state import documents
from tests.delegation.asking import ask, children, ended, ending
from tests.research.library import NO, QUESTION, YES
from tests.support.cluster import Cluster
from tests.support.daemon import eventually, result
from tests.support.scripted import order

from epicd.store.postgres.session import PostgresSession, PostgresSettings


@pytest.fixture(scope="module")
def pair(tmp_path_factory, postgres, temporal):
    with Cluster(tmp_path_factory.mktemp("parity"), postgres, temporal) as cluster:
        yield cluster.write(*documents(cluster.wire), drain="1s")


@pytest.fixture(scope="module")
def nodes(pair):
    return pair.start()


def test_a_thread(nodes):
    a, b = nodes
    thread = a.run("one")["thread"]
    b.run("two", thread=thread)
    fork = a.post(f"/v1/threads/{thread}/fork", keep=1)["id"]
    b.run("other", thread=fork)
    histories = [a.get(f"/v1/threads/{id_}")["history"] for id_ in (thread, fork)]
    assert [[turn["input"] for turn in history] for history in histories] == [["one", "two"], ["one", "other"]]


def test_a_memory(nodes):
    a, b = nodes
    saved = a.post("/v1/memories", agent="a", text="The scanner is in Zürich.")
    assert [one["id"] for one in result(b.call("memory.recall_memory", {"query": "scanner"}))] == [saved["id"]]
    assert b.http.delete(f"/v1/memories/{saved['id']}").status_code == 200
    assert a.post("/v1/memories/recall", agent="a", query="scanner") == []


def test_a_counter(nodes):
    with ThreadPoolExecutor(8) as pool:
        runs = pool.map(lambda node: node.call("state.increment_key", {"key": "n"}), [*nodes] * 8)
    assert sorted(result(run)["value"] for run in runs) == list(range(1, 17))


def test_an_artifact(nodes):
    a, b = nodes
    run = a.call("artifacts.save_artifact", {"name": "n.txt", "content": "会议 \1\1"})
    assert b.http.get(f"/v1/runs/{run['id']}/artifacts/n.txt").text == "会议 \1\1"


def test_a_job(nodes):
    a, b = nodes
    artifacts = {"report": {"from": "s.read"}, "signoff": {}}
    job = "/v1/jobs/" + a.post("/v1/jobs", agent="a", input=order("s.read", hosts=3), artifacts=artifacts)["id"]
    assert b.post(f"{job}/run", wait=60)["state"] == "evaluating"
    a.post(f"{job}/artifacts", name="signoff", value="fine")
    assert b.post(f"{job}/evaluate", passed=True)["state"] == "completed"
    assert a.get(f"{job}/artifacts/report")["value"] == {"hosts": 3}


def test_a_child_run(nodes):
    a, b = nodes
    run = ask(a, "aide", order("s.block", child=1), agent="a", wait=0)
    (child,) = map(b.settled, eventually(lambda: children(b, run)))
    answer = b.decide(child)["answer"]
    assert ending(ended(a, run)) == ("succeeded", answer)
    assert a.effects().count(("block", {"child": 1})) == 1


def test_the_research_ledger(nodes):
    a, b = nodes
    run = a.post("/v1/research", question=QUESTION, agent="scout", wait=60)
    assert b.get(f"/v1/research/{run['id']}")["research"] == run["research"]
    claims = b.get("/v1/ledger", run=run["id"])
    assert {one["text"] for one in claims} == {YES, NO}
    assert claims[1]["id"] in b.http.get(f"/v1/ledger/{claims[0]['id']}").text


def test_a_calendar(nodes):
    a, b = nodes
    a.call("calendar.create_event", {"title": "Review", "start": "2026-03-29T01:30:00Z"})
    (event,) = b.get("/v1/calendars/calendar/events", start="2026-03-01", end="2026-04-01")["events"]
    assert b.http.delete(f"/v1/calendars/calendar/events/{event['uid']}").status_code == 200
    assert result(a.call("calendar.list_events", {"start": "2026-03-01", "end": "2026-04-01"}))["events"] == []


def test_looking_does_not_wait_for_a_writer(pair, nodes):
    a, b = nodes
    run = a.run(order("artifacts.save_artifact", name="n.txt", content="n"))
    paths = [f"runs/{run['id']}/{part}" for part in ("events", "timeline", "artifacts/n.txt", "disclosure")]
    paths += [f"threads/{run['thread']}", "runs?limit=1", "triggers", "calendars", "usage", "doctor"]
    with closing(PostgresSession(PostgresSettings(pair.database, 60))) as writer, writer.writing():
        assert {b.http.get(f"/v1/{path}").status_code for path in paths} == {200}


def test_a_node_that_loses_its_checkpoints_goes_on_and_says_that_it_cannot_vouch(nodes):
    a, b = nodes
    (b.state / "checkpoints.jsonl").unlink()
    b.call("s.read")
    b.post("/v1/audit/checkpoint")
    assert ("cannot vouch" in b.get("/v1/audit/verify")["error"], a.get("/v1/audit/verify")["ok"]) == (True, True)


def test_a_call_that_outlasts_the_drain_is_unknown_and_leaves_no_traceback(pair, nodes):
    endless = {"do": "wait", "until": str(pair.folder / "never")}
    run = nodes[0].call("s.isolate", endless, wait=0)
    eventually(lambda: ("isolate", endless) in pair.effects())
    stopped = pair.holder(run).stop()
    (other,) = (node for node in nodes if node is not stopped)
    assert other.settled(run)["calls"][0]["state"] == "unknown"
    assert "still at work" in stopped.log and "Traceback" not in stopped.log
    stopped.start()
