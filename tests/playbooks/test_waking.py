"""Runs and items that wait for one another are all woken, and none holds up the rest."""

import pytest
from tests.playbooks.books import call
from tests.support.documents import agent

TOKEN = "0123456789abcdef-key"
HOOKED = {"triggers": [{"name": "t", "webhook": {"token": TOKEN}, "overlap": "allow"}]}


def fire(d, *steps, ttl="1h", **event):
    """`put` is idempotent, so the trigger's identical calls share one approval."""
    d.configure({"name": "asked", "match": "s.put", "tier": "approve", "approval": {"ttl": ttl}})
    d.reload(agent("book", steps=list(steps), **HOOKED), name="books.d/book.yaml")
    reply = d.http.post("/v1/hooks/book/t", json=event, headers={"Authorization": f"Bearer {TOKEN}"})
    return d.settled({"id": reply.json()["run"]})


def test_a_playbook_and_its_sub_playbook_can_fall_due_together(d):
    inner = agent("inner", steps=[{"wait": {"until": "{{ event.at }}"}}, call("put")])
    steps = [
        {"id": "at", "set": "step_time + duration('1s')"},
        {
            "parallel": [
                {"playbook": "inner", "with": {"at": "{{ steps.at }}"}},
                {"wait": {"until": "{{ timestamp(steps.at) + duration('1us') }}"}},
            ]
        },
    ]
    assert (d.play(*steps, others=[inner], wait=20)["state"], d.sent()) == ("completed", ["put"])


@pytest.mark.parametrize("verb", ["approve", "deny"])
def test_an_item_that_shares_anothers_approval_leaves_it_its_turn(d, verb):
    run = fire(d, {"for_each": "event.ips"} | call("put", ip="{{ item }}"), ips=[verb, verb])
    for _ in range(2):
        d.post(f"/v1/approvals/{d.approvals(run)[0]}/{verb}")
        run = d.settled(run)
    assert (run["state"], len(d.effects())) == ("completed", 2 * (verb == "approve"))


def test_calls_of_one_run_that_share_an_approval_can_be_cancelled_and_can_expire(d):
    twice = {"parallel": [call("put", ip="{{ event.ip }}")] * 2}
    run = fire(d, twice, ip="cancelled")
    assert d.post(f"/v1/runs/{run['id']}/cancel", wait=30)["state"] == "cancelled"
    assert d.ended(fire(d, twice, ttl="200ms", ip="expired"))["state"] == "expired"


def test_events_share_a_call_only_if_its_undo_is_the_same(d):
    step = call("put", ip="shared") | {"undo": {"call": "s.untag", "after": "{{ event.lasts }}"}}
    runs = [fire(d, step, n=n, lasts=lasts) for n, lasts in enumerate(["1h", "1h", "24h"])]
    assert [len(d.approvals(run)) for run in runs] == [1, 0, 1]


def test_nested_loops_offer_no_more_approvals_than_one_loop(d):
    inner = {"for_each": "lists.range(60)"} | call("block")
    run = d.configure().play({"for_each": "[1, 2, 3]", "steps": [inner]})
    assert len(d.approvals(run)) == 100
    d.post(f"/v1/runs/{run['id']}/cancel", wait=30)
