import signal

import pytest
import yaml
from tests.support.daemon import Daemon
from tests.support.documents import TOOLS, agent, policy
from tests.support.scripted import order

ATTACKERS = [{"ip": "192.0.2.1", "count": 3}, {"ip": "10.0.0.7", "count": 25}, {"ip": "203.0.113.9", "count": 40}]
FIND = {"id": "found", "call": "s.get_attackers"}


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("playbooks"), scripted=True) as d:
        ours = {"name": "ours", "match": "block", "when": "in_cidr(args.ip, '10.0.0.0/8')", "tier": "deny"}
        server = d.wire(tools=[*TOOLS, "get_attackers"], spec={"results": {"get_attackers": ATTACKERS}})
        trusted = d.wire("cmdb", ["get"], trust="internal_system")
        yield d.write(server, trusted, agent(), policy(ours)).start()


def play(d, *steps, text=""):
    d.reload(agent("book", steps=list(steps)), name="books.d/book.yaml")
    return d.run(text, agent="book")


def made(run):
    return [(call["tool"], call["arguments"], call["state"]) for call in run["calls"]]


def test_the_contracts_playbook_with_a_crash_while_it_waits(d):
    run = play(
        d,
        FIND | {"with": {"minutes": 15}},
        {"for_each": "steps.found.filter(a, a.count >= 20)", "call": "s.block", "with": {"ip": "{{ item.ip }}"}},
        {"when": "size(steps.found) > 0", "ask": order("s.read", title="attack")},
        {"when": "size(steps.found) > 9", "call": "s.isolate"},
    )
    assert run["calls"][0]["sources"]["minutes"]["kind"] == "config"
    source = run["calls"][-1]["sources"]["ip"]
    assert (source["kind"], source["call"], source["detail"]) == ("result", run["calls"][0]["id"], "item.ip")
    run = d.stop(signal.SIGKILL).start().decide(run)
    assert made(run)[1:] == [
        ("s.block", {"ip": "10.0.0.7"}, "denied"),
        ("s.block", {"ip": "203.0.113.9"}, "succeeded"),
        ("s.read", {"title": "attack"}, "succeeded"),
    ]
    assert (run["state"], run["calls"][-1]["sources"]["title"]["kind"]) == ("completed", "config")


def test_templates_keep_types_and_a_loops_results_are_a_list(d):
    run = play(
        d,
        {"id": "each", "for_each": "[1, 2, 3]", "when": "item != 2", "call": "s.read", "with": {"n": "{{ item }}"}},
        {"id": "skipped", "when": False, "call": "s.isolate"},
        {
            "call": "s.read",
            "with": {
                "all": "{{ steps.each.map(r, r.n) }}",
                "text": ["{{ input }}: {{ {'a': {'b': steps.skipped}} }} {{ '}}' }}"],
            },
        },
        text="{{ 1 + 1 }}",
    )
    assert run["calls"][-1]["arguments"] == {"all": [1, 3], "text": ['{{ 1 + 1 }}: {"a": {"b": null}} }}']}


def test_neither_an_ask_nor_a_trusted_server_launders_an_untrusted_value(d):
    run = play(
        d,
        FIND,
        {"ask": 'CALL s.read {"ip": "{{ steps.found[0].ip }}"}'},
        {"id": "echo", "call": "cmdb.get", "with": {"ip": "{{ steps['found'][0].ip }}"}},
        {"id": "own", "call": "cmdb.get", "with": {"ip": "192.0.2.200"}},
        {"call": "s.read", "with": {"echoed": "{{ steps.echo.ip }}", "own": "{{ steps.own.ip }}"}},
    )
    sources = [*run["calls"][1]["sources"].values(), *run["calls"][-1]["sources"].values()]
    assert [(source["kind"], source["trust"][:3]) for source in sources] == [("result", "uns")] * 2 + [
        ("result", "int")
    ]


@pytest.mark.parametrize(
    ("step", "state", "said"),
    [
        ({"call": "s.read", "with": {"do": "fail"}}, "failed", "step 1 failed: it is out of order"),
        ({"call": "s.wipe"}, "completed", "stopped at step 1"),
        ({"ask": "something else"}, "failed", "the planner could not serve"),
    ],
)
def test_a_step_that_does_not_work_stops_the_playbook_unless_it_is_optional(d, step, state, said):
    run = play(d, step, {"call": "s.isolate"})
    assert (run["state"], said in run["answer"], "s.isolate" in run["answer"]) == (state, True, False)
    assert made(play(d, step | {"optional": True}, {"call": "s.isolate"}))[-1] == ("s.isolate", {}, "succeeded")


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ({"when": "steps.found[0].gone > 1"}, "gone"),
        ({"when": "steps.found[0].ip"}, "neither true nor false"),
        ({"for_each": "steps.found[0]"}, "must give a list"),
        ({"for_each": "lists.range(10001)"}, "at most 10,000"),
        ({"with": {"x": "{{ 1.0 / 0.0 }}"}}, "JSON cannot hold"),
    ],
)
def test_an_expression_that_fails_ends_the_run_and_calls_nothing(d, step, said):
    run = play(d, FIND, {"call": "s.isolate"} | step)
    assert (run["state"], len(run["calls"]), said in run["error"]) == ("failed", 1, True)


def test_a_promoted_run_is_a_playbook_that_reads_its_values_afresh(d):
    odd = "${HOME} {{ 1 }} 1e3\n\u2028é"
    run = d.decide(
        d.run(order("s.get_attackers") + 'CALL s.block {"ip": "203.0.113.\\u0039"}' + order("s.read", text=odd))
    )
    promoted = d.ctl("runs", "promote", run["id"], "--name", "again").stdout
    assert yaml.safe_load(promoted)["steps"][1]["with"] == {
        "ip": "{{ steps.get_attackers_1.sortBy(r, -r.count)[0].ip }}"
    }
    d.reload(promoted, name="books.d/again.yaml")
    d.rewire(
        "s", [*TOOLS, "get_attackers"], results={"get_attackers": [{"ip": "198.51.100.1", "count": 99}, *ATTACKERS]}
    )
    again = d.decide(d.run("", agent="again"))
    d.rewire("s", [*TOOLS, "get_attackers"], results={"get_attackers": ATTACKERS})
    assert made(again)[1:] == [("s.block", {"ip": "198.51.100.1"}, "succeeded"), ("s.read", {"text": odd}, "succeeded")]
    assert d.ctl("runs", "promote", d.call("s.wipe")["id"]).returncode == 1


def test_a_loop_over_a_map_takes_each_key_once_across_restarts(d):
    counts = {f"192.0.2.{n}": n for n in range(1, 13)}
    loop = {"for_each": "steps.m.filter(k, steps.m[k] >= 1)", "call": "s.block", "with": {"ip": "{{ item }}"}}
    run = play(d, {"id": "m", "call": "s.read", "with": counts}, loop)
    for number, call in enumerate(run["calls"][1:]):
        if number == 6:
            d.settled(run)  # a call that is in flight at the kill would be unknown
            d.stop(signal.SIGKILL).start(afresh=True)
        d.post(f"/v1/approvals/{call['approval']}/approve")
    run = d.settled(run)
    assert run["state"] == "completed"
    assert sorted(call["arguments"]["ip"] for call in run["calls"][1:]) == sorted(counts)


def test_what_was_redacted_from_a_result_is_not_sent_on_in_its_place(d):
    d.rewire("cmdb", ["get"], results={"get": {"secret": "db-prod"}})
    run = play(d, {"id": "r", "call": "cmdb.get"}, {"call": "s.read", "with": {"name": "{{ steps.r.secret }}"}})
    d.rewire("cmdb", ["get"])
    assert (run["calls"][1]["state"], "taken out as a secret" in run["calls"][1]["reason"]) == ("denied", True)
