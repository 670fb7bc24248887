"""`retry`, `timeout` and `on_error`."""

import threading

import pytest
from tests.playbooks.books import FAIL, call, made
from tests.support.documents import runtime
from tests.support.web import Web

PAGE = {"on_error": [call("put", state="{{ error.state }}", reason="{{ error.reason }}")]}
HURRIED = {"name": "hurried", "match": "s.other", "tier": "approve", "approval": {"ttl": "50ms"}}


@pytest.fixture
def hang(d, request):
    go = d.folder / f"go-{abs(hash(request.node.name))}"
    yield {"do": "wait", "until": str(go)}
    go.touch()


@pytest.mark.parametrize(
    ("step", "state", "reason"),
    [
        (call("tag", **FAIL), "failed", "out of order"),
        (call("wipe"), "denied", "under deny"),
        (call("other"), "expired", "in time"),
        (call("tag", x="{{ event.gone }}"), "failed", ""),
        ({"for_each": "event.gone"} | call("tag"), "failed", ""),
        ({"ask": "something else"}, "failed", ""),
        ({"steps": [call("block"), call("tag")], "timeout": "200ms"}, "expired", "time"),
        ({"steps": [{"wait": "1h"}], "timeout": "50ms"}, "expired", "timeout"),
        ({"parallel": [call("read"), call("wipe")]}, "denied", "under deny"),
    ],
)
def test_on_error_catches_it_and_the_playbook_goes_on(d, step, state, reason):
    run = d.configure(HURRIED).ended(d.play(step | PAGE, call("release"), event={}))
    (_, error), last = d.effects()[-2:]
    assert (run["state"], error["state"], reason in error["reason"], last[0]) == ("completed", state, True, "release")
    assert run["undone"]
    assert run["calls"][-2]["sources"]["reason"]["kind"] != "config"


def test_an_error_in_a_handler_fails_the_run(d):
    run = d.play(call("wipe") | {"on_error": [call("tag", **FAIL)]}, call("release"))
    assert (run["state"], run["error"].startswith("step 1.1 failed")) == ("failed", True)
    assert run["undone"][-1] == "not reached: step 2"


def test_each_item_of_a_loop_has_its_own_handler(d):
    loop = {"for_each": "['fail', 'ok', 'error']", "on_error": [call("put", of="{{ item }}")]}
    assert d.play(loop | call("tag", do="{{ item }}"))["state"] == "completed"
    assert [one for one in d.sent("of") if one] == ["fail", "error"]


@pytest.mark.parametrize(("tool", "attempts"), [("put", 2), ("get", 2), ("tag", 1)])
def test_only_a_read_or_an_idempotent_tool_is_retried(d, tool, attempts):
    run = d.play(call(tool, **FAIL) | {"retry": 1})
    assert (run["state"], len(d.effects()), "not retried" in run["error"]) == ("failed", attempts, attempts == 1)


def test_a_read_that_times_out_fails_and_a_change_is_unknown(d, hang):
    limits = {"timeout": "100ms", "retry": 1}
    assert made(d.play(call("get", **hang) | limits)) == [("get", "failed")]
    run = d.play(call("tag", **hang) | limits, call("release"))
    assert (run["state"], made(run)) == ("waiting", [("tag", "unknown")])
    d.post(f"/v1/runs/{run['id']}/resolve", outcome="succeeded")
    assert (d.ended(run)["state"], d.sent().count("tag")) == ("completed", 1)


def test_a_handler_hears_of_an_unknown_outcome_which_is_left_to_resolve(d, hang):
    run = d.play(call("tag", **hang) | {"timeout": "100ms"} | PAGE)
    assert (run["state"], d.sent("state")[-1]) == ("completed", "unknown")
    assert made(d.post(f"/v1/runs/{run['id']}/resolve", outcome="failed"))[0] == ("tag", "failed")


def test_a_calls_timeout_does_not_hurry_its_approver_and_a_retry_renews_a_groups(d):
    run = d.play(call("block") | {"timeout": "20s"})
    assert d.get(f"/v1/approvals/{d.approvals(run)[0]}")["terms"]["quorum"] == 1
    assert d.get(f"/v1/approvals/{d.approvals(run)[0]}")["expires_at"][:13] > run["created_at"][:13]
    run = d.ended(d.play({"steps": [call("tag"), call("block")], "timeout": "4s"}))
    again = d.post(f"/v1/runs/{run['id']}/retry", wait=30)
    assert (run["state"], made(again)[-1], d.sent()) == ("expired", ("block", "held"), ["tag"])


def test_a_groups_timeout_ends_a_slow_read_without_a_person(d, hang):
    run = d.play({"parallel": [call("get", **hang), call("read")], "timeout": "1s"}, call("release"))
    assert (run["state"], sorted(made(run))) == ("expired", [("get", "expired"), ("read", "succeeded")])


def test_optional_excuses_no_unknown_change_and_no_expired_approval(d, hang):
    unknown = call("tag", **hang) | {"timeout": "100ms", "optional": True}
    run = d.play({"steps": [unknown, call("release")]} | PAGE)
    assert made(run) == [("tag", "unknown"), ("put", "succeeded")]
    run = d.configure(HURRIED).ended(d.play(call("other") | {"timeout": "1m", "optional": True}, call("release")))
    assert (run["state"], made(run)) == ("expired", [("other", "expired")])


def test_a_retry_offers_a_withdrawn_item_again_and_does_not_run_its_handler(d):
    handler = {"on_error": [call("tag", do="{{ item }}")]}
    run = d.play({"for_each": "['fail', 'ok']"} | call("block", do="{{ item }}") | handler)
    d.post(f"/v1/approvals/{d.approvals(run)[0]}/approve")
    assert d.ended(run)["state"] == "failed"
    again = d.post(f"/v1/runs/{run['id']}/retry", wait=30)
    assert ("tag", {"do": "ok"}) not in d.effects()
    assert {one["tool"] for one in again["calls"] if one["superseded"]} == {"s.block", "s.tag"}


def test_on_error_catches_a_planner_that_cannot_be_reached(d):
    planner = {"provider": "openai", "model": "m", "api_key": "k", "off_host": True}
    with Web() as vendor:
        vendor.override = lambda request: (400, {}, b"no")
        d.configure(runtime=runtime(orchestrator=planner | {"base_url": f"{vendor.url}/v1"}))
        run = d.play({"ask": "ASK THE MODEL"} | PAGE)
    d.configure()
    assert (run["state"], d.sent("state")) == ("completed", ["failed"])


def test_an_asks_timeout_ends_the_wait_for_its_planner(d):
    planner, go = {"provider": "openai", "model": "m", "api_key": "k", "off_host": True}, threading.Event()
    with Web() as vendor:
        vendor.override = lambda request: go.wait(60) and (400, {}, b"no")
        d.configure(runtime=runtime(orchestrator=planner | {"base_url": f"{vendor.url}/v1"}))
        run = d.play({"ask": "ASK THE MODEL", "timeout": "500ms"}, wait=30)
        go.set()
    d.configure()
    assert (run["state"], "timeout passed" in run["error"]) == ("expired", True)
