import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from tests.support.daemon import eventually
from tests.support.documents import TOOLS, agent, policy


@pytest.fixture
def d(daemon):
    return daemon.write(daemon.wire(tools=TOOLS), agent()).write(policy(), name="p.d/p.yaml").start()


def test_an_approval_pending_at_kill_9_is_there_after_the_restart_and_runs_its_call_once(d):
    run = d.call("s.block", {"ip": "203.0.113.9"})
    (before,) = d.get("/v1/approvals")
    d.stop(signal.SIGKILL).start(ready=False)
    assert d.get("/v1/approvals") == [before]
    assert (before["run"], before["tool"], before["arguments"]) == (run["id"], "s.block", {"ip": "203.0.113.9"})
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda _: d.http.post(f"/v1/approvals/{before['id']}/approve").status_code, range(8))
    assert sorted(replies) == [200] + [409] * 7
    assert d.settled(run)["state"] == "completed"
    d.stop(signal.SIGKILL).start()
    assert d.effects() == [("block", {"ip": "203.0.113.9"})]
    assert d.get("/v1/audit/verify")["ok"]
    types = [record["type"] for record in d.records(run=run["id"], tool="s.block")]
    assert types == [
        "call.decided",
        "approval.requested",
        "approval.approved",
        "call.decided",
        "call.dispatched",
        "call.succeeded",
    ]


def test_each_approval_is_for_its_own_call(d):
    first, second, third = (d.call("s.block", {"n": n}) for n in range(3))
    assert d.decide(second)["calls"][0]["state"] == "succeeded"
    denied = d.decide(third, "deny", reason="that is our scanner")
    assert (denied["calls"][0]["state"], denied["calls"][0]["reason"][-19:]) == ("denied", "that is our scanner")
    assert d.http.post(f"/v1/approvals/{third['calls'][0]['approval']}/approve").status_code == 409
    assert d.effects() == [("block", {"n": 1})]
    assert [one["run"] for one in d.get("/v1/approvals")] == [first["id"]]
    assert d.call("s.block", {"n": 1})["state"] == "waiting"


@pytest.mark.parametrize(
    ("newer", "reason"),
    [(policy(tiers={"deny": ["block"]}), "under deny"), (policy(approval={"quorum": 2}), "now asks for more")],
)
def test_an_approved_call_meets_the_policy_of_now(d, newer, reason):
    run = d.call("s.block")
    d.reload(newer, name="p.d/p.yaml")
    (call,) = d.decide(run)["calls"]
    assert (call["state"], reason in call["reason"], d.effects()) == ("denied", True, [])


def test_an_approval_expires(d):
    d.reload(policy(approval={"ttl": "300ms"}), name="p.d/p.yaml")
    run = d.call("s.block")
    (approval,) = d.get("/v1/approvals", all=True)
    eventually(lambda: d.settled(run)["state"] == "expired")
    assert d.settled(run)["calls"][0]["state"] == "expired"
    assert d.http.post(f"/v1/approvals/{approval['id']}/approve").status_code == 409
    assert (d.get("/v1/approvals"), d.effects()) == ([], [])


def test_rows_that_were_edited_while_a_call_waited_are_not_believed(d):
    swapped, widened, garbled = (d.call("s.block", {"ip": "203.0.113.9"}, scopes=["s.block"]) for _ in range(3))
    d.sql("UPDATE calls SET arguments = ? WHERE run = ?", [json.dumps({"ip": "10.0.0.1"}), swapped["id"]])
    d.sql("UPDATE runs SET envelope = replace(envelope, 's.block', '*') WHERE id = ?", [widened["id"]])
    d.sql("UPDATE runs SET withheld = 'not a ciphertext' WHERE id = ?", [garbled["id"]])
    assert "not for this call with these arguments" in d.decide(swapped)["calls"][0]["reason"]
    assert "does not match its seal" in d.decide(widened)["calls"][0]["reason"]
    (call,) = d.decide(garbled)["calls"]
    assert (call["state"], call["rule"]) == ("denied", "error")
    assert d.effects() == []


def test_a_pause_stops_every_effect_across_a_restart_until_it_is_lifted(d):
    d.reload(agent("b"), name="b.d/b.yaml")
    held = d.call("s.block")
    assert d.ctl("pause", "--reason", "incident").returncode == 0
    d.post("/v1/pause", agent="b")
    runs = [d.decide(held), d.call("s.read"), d.call("s.read", {"as": "b"}, agent="b")]
    assert [(run["state"], "paused" in run["calls"][0]["reason"]) for run in runs] == [("waiting", True)] * 3
    d.stop(signal.SIGKILL).start()
    assert (d.call("s.isolate")["state"], d.effects()) == ("waiting", [])
    assert "paused" in d.ctl("status").stdout

    assert d.ctl("resume").returncode == 0
    assert [d.settled(run)["state"] for run in runs] == ["completed", "completed", "waiting"]
    assert d.ctl("resume", "b").stdout == "Nothing is paused.\n"
    assert d.settled(runs[2])["state"] == "completed"
    eventually(lambda: len(d.effects()) == 4)
    assert d.ctl("resume").returncode == 1
    assert d.ctl("pause", "nobody").returncode == 1


def test_an_approved_call_waits_for_a_server_that_is_down_but_not_past_its_time(d):
    server, broken = d.wire(tools=TOOLS), {"kind": "Server", "name": "s", "command": ["no-such-program"]}
    patient = d.call("s.block", {"n": 1})
    d.reload(broken, agent())
    d.stop().start()
    d.post(f"/v1/approvals/{patient['calls'][0]['approval']}/approve")
    eventually(lambda: "it is approved, and waits" in d.get(f"/v1/runs/{patient['id']}")["calls"][0]["reason"])
    d.reload(server, agent())
    eventually(lambda: d.settled(patient)["state"] == "completed")

    d.reload(policy(approval={"ttl": "3s"}), name="p.d/p.yaml")
    d.post("/v1/pause")
    runs = [d.decide(d.call("s.block", {"n": 2})), d.call("s.read", expires="1s")]
    eventually(lambda: [d.settled(run)["state"] for run in runs] == ["expired", "expired"])
    assert d.effects() == [("block", {"n": 1})]


def test_an_approval_is_for_the_tool_as_it_was(d):
    run = d.call("s.block")
    d.rewire("s", ["read", {"name": "block", "description": "Now it wipes.", "inputSchema": {"type": "object"}}])
    d.call("s.read", {"do": "announce"})
    eventually(lambda: d.server("s")["held"])
    d.ctl("tools", "accept", "--yes")
    assert "the tool has changed" in d.decide(run)["calls"][0]["reason"]
