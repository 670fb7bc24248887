import signal
from itertools import count

import pytest
from tests.playbooks.books import FAIL, call, made
from tests.support.daemon import eventually
from tests.support.documents import agent

ADDRESSES = (f"192.0.2.{n}" for n in count(1))


@pytest.fixture
def ip():
    return next(ADDRESSES)


def change(tool, inverse, after=None, undo=(), **arguments):
    timed = {"after": after} if after else {}
    return call(tool, **arguments) | {"undo": {"call": f"s.{inverse}", "with": arguments, **timed, **dict(undo)}}


def becomes(d, run, *states):
    eventually(lambda: d.undo_states(run) == list(states))
    return d.now(run)["undos"][0]


def test_one_approval_covers_both_and_the_undo_outlives_a_kill_and_its_agent(d, ip):
    run = d.play(change("block", "unblock", "1500ms", ip=ip))
    shown = d.get(f"/v1/approvals/{d.approvals(run)[0]}")["undo"]
    assert (shown, run["undos"]) == ({"tool": "s.unblock", "arguments": {"ip": ip}, "after": 1.5}, [])
    run = d.decide(run)
    succeeded = d.records(run=run["id"], type="call.succeeded")[0]["time"]
    assert (run["state"], run["undos"][0]["due_at"] > succeeded) == ("completed", True)
    d.stop(signal.SIGKILL).write(agent("renamed"), name="books.d/book.yaml").start()
    undo = becomes(d, run, "done")
    assert d.effects() == [("block", {"ip": ip}), ("unblock", {"ip": ip})]
    assert d.records(run=undo["undo_run"], type="approval.requested") == []


def test_the_pair_gets_the_stricter_tier(d, ip):
    held = d.play(change("tag", "unblock", ip=ip))
    assert (made(held), "its undo" in held["calls"][0]["reason"]) == ([("tag", "held")], True)
    assert (made(d.play(change("tag", "wipe", ip=ip))), d.sent()) == ([("tag", "denied")], [])


def test_an_undo_meets_the_newest_deny_and_can_then_be_asked_for_again(d, ip):
    run = d.play(change("tag", "untag", ip=ip))
    d.configure({"name": "frozen", "match": "s.untag", "tier": "deny"})
    (undo,) = d.post(f"/v1/runs/{run['id']}/undo", wait=30)["undos"]
    assert (undo["state"], "frozen" in undo["reason"], d.sent()) == ("failed", True, ["tag"])
    d.configure()
    for _ in range(2):
        assert d.post(f"/v1/runs/{run['id']}/undo", wait=30)["undos"][0]["state"] == "done"
    assert d.sent() == ["tag", "untag"]


def test_runs_undo_reverses_a_run_and_its_sub_playbooks_newest_first(d):
    inner = agent("inner", steps=[change("tag", "untag", "1h", n=2)])
    d.play(change("tag", "untag", n=1), {"playbook": "inner"}, change("tag", "untag", "1h", n=3), others=[inner])
    run = next(one for one in d.get("/v1/runs", agent="book"))
    assert [one["state"] for one in d.post(f"/v1/runs/{run['id']}/undo", wait=30)["undos"]] == ["done"] * 3
    assert d.sent("n") == [1, 2, 3, 3, 2, 1]


def test_a_second_block_extends_the_first_whichever_is_longer(d, ip):
    first = d.play(change("tag", "untag", "1h", ip=ip))
    short = d.play(change("tag", "untag", "10ms", ip=ip))
    assert first["id"] in becomes(d, short, "superseded")["reason"]
    last = d.play(change("tag", "untag", "2h", ip=ip))
    assert d.post(f"/v1/runs/{first['id']}/undo", wait=30)["undos"][0]["state"] == "superseded"
    assert d.sent() == ["tag"] * 3
    d.post(f"/v1/runs/{last['id']}/undo", wait=30)
    assert d.sent()[3:] == ["untag"]


def test_without_extend_each_call_is_undone(d, ip):
    run = d.play({"for_each": "[1, 2]"} | change("tag", "untag", "10ms", {"extend": False}, ip=ip))
    becomes(d, run, "done", "done")
    assert d.sent().count("untag") == 2


def test_an_undo_does_not_overtake_a_second_block_in_flight(d, ip):
    go = d.folder / "go-second"
    first = d.play(change("tag", "untag", ip=ip))
    second = d.play(change("tag", "untag", "1h", ip=ip) | {"with": {"do": "wait", "until": str(go)}}, wait=0)
    becomes(d, second, "pending")
    d.post(f"/v1/runs/{first['id']}/undo")
    eventually(lambda: (id_ := d.now(first)["undos"][0]["undo_run"]) and d.get(f"/v1/runs/{id_}")["state"] == "waiting")
    go.touch()
    becomes(d, first, "superseded")
    assert d.sent() == ["tag", "tag"]


def test_a_failed_call_needs_no_undo_and_an_unknown_one_does_once_resolved(d, ip):
    assert d.undo_states(d.play(change("tag", "untag", "10ms", **FAIL))) == ["cancelled"]
    run = d.play(change("tag", "untag", "10ms", ip=ip) | {"with": {"do": "exit"}})
    assert (made(run), d.undo_states(run)) == ([("tag", "unknown")], ["pending"])
    d.post(f"/v1/runs/{run['id']}/resolve", outcome="succeeded")
    becomes(d, run, "done")


def test_a_failed_undo_is_tried_again_only_if_that_is_safe(d, ip):
    unsafe = d.play(change("tag", "untag", "10ms", {"with": FAIL | {"ip": ip}}))
    safe = d.play(change("tag", "put", "10ms", {"with": FAIL | {"ip": ip}}))
    assert "out of order" in becomes(d, unsafe, "failed")["reason"]
    eventually(lambda: d.sent().count("put") == 2)
    assert d.sent().count("untag") == 1
    d.configure({"name": "enough", "match": "s.put", "tier": "deny"}).post(f"/v1/runs/{safe['id']}/undo", wait=30)
    becomes(d, safe, "failed")
    d.configure()


def test_an_ordinary_call_that_lifts_the_change_settles_its_undo(d, ip):
    run = d.play(change("tag", "untag", "1h", ip=ip))
    d.call("s.untag", {"ip": ip})
    assert d.undo_states(run) == ["done"]


def test_a_declared_inverse_serves_playbooks_and_any_other_call(d, ip):
    d.configure(undo={"tag": {"call": "untag", "with": {"address": "{{ args.ip }}"}}, "put": {"call": "unblock"}})
    becomes(d, d.play(call("tag", ip=ip) | {"undo": {"after": "10ms"}}), "done")
    direct = d.call("s.tag", {"ip": ip})
    d.post(f"/v1/runs/{direct['id']}/undo", wait=30)
    assert d.effects() == [("tag", {"ip": ip}), ("untag", {"address": ip})] * 2
    unasked = d.call("s.put")  # its inverse would need approval, which nobody asked for
    assert (made(unasked), unasked["undos"]) == ([("put", "succeeded")], [])
    d.write(agent("book"), name="books.d/book.yaml").configure()


def test_an_edited_undo_is_not_made(d, ip):
    approved = d.play(change("block", "unblock", "1h", ip=ip))
    stored = d.play(change("tag", "untag", "1h", ip=ip))
    d.stop()
    d.sql("UPDATE calls SET undo = replace(undo, ?, '10.0.0.1') WHERE run = ?", [ip, approved["id"]])
    d.sql("UPDATE undos SET inverse = replace(inverse, ?, '10.0.0.1') WHERE run = ?", [ip, stored["id"]])
    assert made(d.start().decide(approved)) == [("block", "denied")]
    assert "seal" in d.post(f"/v1/runs/{stored['id']}/undo", wait=30)["undos"][0]["reason"]
    assert d.sent() == ["tag"]


def test_a_dry_run_stores_no_undo_even_for_a_read_that_it_sends(d, ip):
    run = d.play(change("get", "release", "10ms", ip=ip), dry_run=True)
    assert (made(run), run["undos"]) == ([("get", "succeeded")], [])


def test_a_call_and_its_undo_read_the_same_step_time(d):
    (only,) = d.play(change("tag", "untag", name="rule-{{ step_time }}"))["calls"]
    assert only["undo"]["arguments"] == only["arguments"]
