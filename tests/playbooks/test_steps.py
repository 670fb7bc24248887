"""Groups, `parallel`, `set`, `wait`, loops and sub-playbooks."""

import signal

import pytest
from tests.playbooks.books import FAIL, call, made
from tests.support.daemon import eventually
from tests.support.documents import agent
from tests.support.scripted import order


def test_values_flow_through_parallel_set_and_groups_with_their_sources(d):
    run = d.play(
        {"parallel": [call("get", "score", value=95), call("get", "owner", **FAIL) | {"optional": True}]},
        {"id": "bad", "set": "steps.score.value > 80"},
        {"id": "both", "set": {"ip": "{{ event.ip }}", "n": 1}},
        {"id": "own", "set": "'x' + 'y'"},
        {
            "id": "group",
            "when": "steps.bad",
            "steps": [call("tag", "inner", ip="{{ steps.both.ip }}", own="{{ steps.own }}")],
        },
        {"id": "other", "when": "!steps.bad", "steps": [call("wipe", "never")]},
        settings={
            "output": "[steps.bad, steps.owner, steps.group.inner.ip, steps.other, steps.never, step_time > now]"
        },
        event={"ip": "203.0.113.9"},
    )
    assert (run["state"], run["output"]) == ("completed", [True, None, "203.0.113.9", None, None, True])
    sources = run["calls"][-1]["sources"]
    assert (sources["ip"]["trust"], sources["own"]["kind"]) == ("unstructured_external", "config")


def test_a_branch_goes_on_while_others_are_in_flight_or_held(d):
    go = d.folder / "go-branch"
    branches = [
        call("read", do="wait", until=str(go)),
        call("block"),
        {"steps": [{"wait": "10ms"}, call("tag"), call("put")]},
    ]
    run = d.play({"parallel": branches}, call("release"), wait=0)
    eventually(lambda: "put" in d.sent())
    d.post(f"/v1/approvals/{eventually(lambda: d.approvals(d.now(run)))[0]}/approve")
    eventually(lambda: "block" in d.sent())
    assert "release" not in d.sent()
    go.touch()
    assert (d.ended(run)["state"], sorted(d.sent())) == ("completed", ["block", "put", "read", "release", "tag"])


def test_a_wait_survives_a_kill_and_can_be_cancelled(d):
    short = d.play(call("tag"), {"wait": "{{ event.delay }}"}, call("put"), event={"delay": "1s"}, wait=0)
    long = d.run("", agent="book", event={"delay": "1h"}, wait=0)
    eventually(lambda: d.now(long)["waits_for"] == "time" and made(d.now(short))[:1] == [("tag", "succeeded")])
    wake_at = d.now(long)["wake_at"]
    d.stop(signal.SIGKILL).start()
    assert (d.settled(short)["state"], d.now(long)["wake_at"]) == ("completed", wake_at)
    assert d.post(f"/v1/runs/{long['id']}/cancel", wait=30)["state"] == "cancelled"
    assert sorted(d.sent()) == ["put", "tag", "tag"]


@pytest.mark.parametrize(
    ("wait", "said"),
    [
        ({"until": "2020-01-01T00:00:00+02:00"}, None),
        ({"until": "{{ now + duration('20ms') }}"}, None),
        ("{{ duration('10ms') }}", None),
        ("{{ '-5s' }}", "not a duration"),
        ("{{ '30d' }}", "expires before that"),
        ({"until": "{{ '2020-01-01 00:00' }}"}, "with a zone"),
    ],
)
def test_the_forms_of_a_wait(d, wait, said):
    run = d.play({"wait": wait})
    assert run["state"] == ("failed" if said else "completed")
    assert not said or said in run["error"]


def test_nested_loops_keep_each_items_results_apart(d):
    inner = {"for_each": "[1, 2]"} | call("read", "cell", text="{{ steps.row }}{{ item }}")
    rows = {"id": "rows", "for_each": "['a', 'b', 'c']", "when": "item != 'b'", "concurrency": 2}
    run = d.play(
        rows | {"steps": [{"id": "row", "set": "item"}, inner]},
        settings={"output": {"cells": "{{ steps.cell }}", "rows": "{{ steps.rows.map(r, r.row) }}"}},
    )
    cells = [[{"text": row + n} for n in "12"] for row in "ac"]
    assert run["output"] == {"cells": cells, "rows": ["a", "c"]}


def test_a_loop_runs_no_more_items_at_once_than_its_concurrency(d):
    go = d.folder / "go-loop"
    run = d.play({"for_each": "lists.range(7)", "concurrency": 3} | call("read", do="wait", until=str(go)), wait=0)
    eventually(lambda: len(d.effects()) == 3)
    d.call("s.get")
    assert len(d.now(run)["calls"]) == 3
    go.touch()
    assert made(d.ended(run)) == [("read", "succeeded")] * 7


def test_a_rule_over_prior_counts_calls_that_start_together(d):
    d.configure({"name": "few", "match": "s.tag", "when": "size(prior) >= 3", "tier": "deny"})
    d.play({"for_each": "lists.range(10)", "concurrency": 10} | call("tag"))
    d.configure()
    assert d.sent() == ["tag"] * 3


def test_a_loops_held_calls_are_offered_together_and_still_run_in_turn(d):
    steps = [call("read", n="{{ item }}"), call("block", n="{{ item }}"), {"wait": "10ms"}, call("put", n="{{ item }}")]
    run = d.play({"for_each": "lists.range(4)", "steps": steps})
    first, struck, *rest = d.approvals(run)
    d.post("/v1/pause")
    for approval in (*reversed(rest), first):
        d.post(f"/v1/approvals/{approval}/approve")
    d.post(f"/v1/approvals/{struck}/deny")
    d.post("/v1/resume")
    assert d.ended(run)["state"] == "completed"
    changes = [(tool, arguments["n"]) for tool, arguments in d.effects()[4:]]
    assert sorted(changes[::2]) == [("block", n) for n in (0, 2, 3)]
    assert changes[1::2] == [("put", n) for _, n in changes[::2]]


def test_an_item_that_has_changed_something_keeps_its_place(d):
    run = d.play({"for_each": "[1, 2, 3]", "steps": [call("tag"), call("block")]})
    assert made(run) == [("tag", "succeeded"), ("block", "held")]


def test_a_failed_item_withdraws_the_held_ones_and_a_retry_offers_them_again(d):
    run = d.play({"for_each": "['fail', 'ok', 'fine']"} | call("block", do="{{ item }}"))
    d.post(f"/v1/approvals/{d.approvals(run)[0]}/approve")
    assert [state for _, state in made(d.ended(run))] == ["failed", "expired", "expired"]
    assert run["id"] not in [one["run"] for one in d.get("/v1/approvals")]
    assert len(d.approvals(d.post(f"/v1/runs/{run['id']}/retry", wait=30))) == 3


def test_asks_in_parallel_each_see_their_own_calls(d):
    run = d.play({"parallel": [{"ask": order("s.read", n=n) + order("s.tag", n=n)} for n in (1, 2)]})
    assert (run["state"], sorted(d.sent("n"))) == ("completed", [1, 1, 2, 2])


def child(*steps, **more):
    return [agent("ticket", tools=["s.tag", "s.block", "s.wipe", "s.read"], steps=list(steps), **more)]


def test_a_sub_playbook_has_its_own_tools_and_gives_its_output(d):
    others = child(call("block", "made", ip="{{ event.ip }}"), output={"of": "{{ steps.made.ip }}"})
    steps = [{"id": "t", "playbook": "ticket", "with": {"ip": "192.0.2.7"}}, call("get", of="{{ steps.t.of }}")]
    run = d.play(*steps, others=others, settings={"tools": ["s.get", "s.put"]})
    assert (run["state"], run["waits_for"]) == ("waiting", "person")
    d.stop(signal.SIGKILL).start().post(f"/v1/approvals/{d.approvals(run)[0]}/approve")
    assert (d.ended(run)["state"], d.effects()) == (
        "completed",
        [("block", {"ip": "192.0.2.7"}), ("get", {"of": "192.0.2.7"})],
    )
    narrowed = d.run("", agent="book", scopes=["s.get"])
    assert (made(narrowed), len(d.effects())) == ([("playbook:ticket", "denied")], 2)


def test_a_retry_goes_on_inside_a_sub_playbook(d):
    d.configure({"name": "broken", "match": "s.read", "when": "args.missing", "tier": "deny"})
    run = d.play({"playbook": "ticket"}, call("put"), others=child(call("tag"), call("read")))
    assert (run["state"], "could not be evaluated" in run["error"]) == ("failed", True)
    d.configure()
    assert d.post(f"/v1/runs/{run['id']}/retry", wait=30)["state"] == "completed"
    assert d.sent() == ["tag", "read", "put"]


def test_cancelling_ends_every_branch_and_sub_playbook(d):
    run = d.play({"parallel": [{"playbook": "ticket"}, call("block"), {"wait": "1h"}]}, others=child(call("block")))
    eventually(lambda: len(d.approvals(d.now(run))) == 2)
    d.post(f"/v1/runs/{run['id']}/cancel")
    assert (d.ended(run)["state"], d.approvals(d.now(run)), d.sent()) == ("cancelled", [], [])


def test_a_dry_run_sends_reads_and_shows_each_change_with_its_tier(d):
    undo = {"undo": {"call": "s.unblock", "after": "10ms"}}
    steps = [call("read"), call("block") | undo, {"wait": "1h"}, {"playbook": "ticket"}, call("isolate"), call("wipe")]
    run = d.play(*steps, others=child(call("tag")), dry_run=True)
    shown = [(one["tier"], one["state"]) for one in run["calls"] if "child" not in one]
    assert shown == [("auto", "succeeded"), ("approve", "simulated"), ("escalate", "simulated"), ("deny", "denied")]
    assert (d.sent(), run["undos"], run["calls"][1]["undo"]["tool"]) == (["read"], [], "s.unblock")
    assert run["id"] not in [one["run"] for one in (*d.get("/v1/approvals"), *d.get("/v1/reviews"))]
    planned = d.run(order("s.block") + order("s.read"), dry_run=True)
    assert (planned["state"], made(planned)) == ("completed", [("block", "simulated"), ("read", "succeeded")])


def test_a_loop_over_a_partial_result_says_so(d):
    run = d.play(call("get", "found", items=[1], truncated=True), {"for_each": "steps.found.items"} | call("tag"))
    assert run["undone"] == ["a loop took its items from s.get, whose result is truncated"]


def test_a_playbook_can_read_what_a_server_said_beside_its_result(d):
    reply = {
        "content": [{"type": "text", "text": "3 of 4 indexers did not answer"}],
        "structuredContent": {"events": []},
    }
    run = d.play(call("get", "found", do="raw", result=reply), call("put", "told", text="{{ notes.found }}"))
    assert (d.sent("text")[-1], run["calls"][-1]["sources"]["text"]["kind"]) == (reply["content"][0]["text"], "result")
