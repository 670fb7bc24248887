"""Requests that take several calls, by the quick path."""

import json

import pytest
from tests.support.models import loaded
from tests.support.planning import NOW, made, run, tool

from epicd.domain.calls import Call, CallState
from epicd.domain.planning import Task
from epicd.planner.rules.rule_planner import RulePlanner
from epicd.planner.rules.tool_ranking import ToolRanker
from epicd.planner.shortlist import Shortlist

TOOLS = (
    tool("failed_logins", "Count failed logins in the auth log by source address"),
    tool("block_ip", "Block an IP address", "ip", ip="string"),
    tool("ip_reputation", "Check whether an IP address is malicious", "ip", ip="string"),
    tool("lookup_hash", "Look up a file hash", "hash", hash="string"),
    tool("disable_user", "Disable a user's account", "username", username="string"),
    tool("create_ticket", "Open a ticket", "title", title="string"),
    tool("list_alerts", "List alerts", limit="integer"),
)
A, B, C = "192.0.2.1", "192.0.2.2", "192.0.2.3"
ROWS = [
    {"port": 60000, "ip": A, "count": 4, "user": "ana"},
    {"port": 22, "ip": B, "count": 90, "user": "bo"},
    {"port": 23, "ip": C, "count": 31, "user": "cy"},
]


def blocked(calls):
    return [call.arguments["ip"] for call in calls if call.tool == "block_ip"]


@pytest.mark.parametrize(
    "result",
    [
        ROWS,
        {"result": ROWS},
        {"result": json.dumps(ROWS)},
        "\n".join(json.dumps(row, indent=1) for row in ROWS),
        {A: 4, B: 90, C: 31},
        f"{A}: 4 failures\n{B}: 90 failures",
        "".join(f"sshd: Failed password from {ip} port 9\n" for ip in (A, B, C, B, B, C)),
        [{"ip": f"10.0.{n // 250}.{n % 250}", "count": n % 50} for n in range(30_000)] + ROWS,
    ],
    ids=["rows", "wrapped", "as a string", "one by one", "by key", "text", "log", "large"],
)
def test_a_result_feeds_the_next_call(result):
    (first, second), stop = run("Find the worst address in the auth log and block it", TOOLS, {"failed_logins": result})
    assert (first.tool, blocked([second]), stop.reason) == ("failed_logins", [B], "done")
    assert (second.sources["ip"].kind, second.sources["ip"].call) == ("result", first.id)


@pytest.mark.parametrize(
    ("request_", "addresses"),
    [
        ("Check the failed logins and block every address with more than 30 attempts", [B, C]),
        ("Check the failed logins and block every address with more than 100 attempts", []),
        ("List failed logins, then block the top 2", [B, C]),
        (f"List failed logins and block them all, except {B}", [A, C]),
        ("Find the worst address in the auth log, but do not block it", []),
        ("Block the worst address in the auth log", [B]),
        ("找出登录失败最多的地址并封禁它", [B]),
    ],
)
def test_the_words_pick_from_the_result(request_, addresses):
    calls, _ = run(request_, TOOLS, {"failed_logins": ROWS})
    assert (calls[0].tool, blocked(calls), len(calls)) == ("failed_logins", addresses, 1 + len(addresses))


@pytest.mark.parametrize(("name", "found"), [("Quillon", ["CVE-2031-0002"]), ("Frobnitz", [])])
def test_a_name_picks_the_record_that_mentions_it_or_none(name, found):
    tools = [tool("advisories", "List security advisories"), tool("scan", "Scan hosts for a CVE", "cve", cve="string")]
    titles = ("Marlin Router overflow", "Acme Quillon2 path traversal", "Tern Mail injection")
    rows = [{"id": f"CVE-2031-000{number}", "title": title} for number, title in enumerate(titles, 1)]
    request = f"Find the {name} flaw in the advisories and scan hosts for it"
    calls = made(request, tools, {"advisories": rows}, language=loaded().language)
    assert calls == [("advisories", {}), *(("scan", {"cve": cve}) for cve in found)]


def test_an_empty_result_leads_to_no_call():
    calls, stop = run("Find the worst address in the auth log and block it", TOOLS, {"failed_logins": []})
    assert (len(calls), stop.reason) == (1, "done")


def test_a_name_in_the_request_outranks_those_in_a_result():
    calls = made("List the failed logins and then disable the user dmitri", TOOLS, {"failed_logins": ROWS})
    assert calls[1:] == [("disable_user", {"username": "dmitri"})]
    calls, _ = run(f"Check the reputation of {A} and block it", TOOLS, {"ip_reputation": {"ip": B}})
    assert (blocked(calls), calls[1].sources["ip"].kind) == ([A], "request")


def test_a_playbooks_earlier_results_are_evidence():
    earlier = Call(id="p", tool="x", arguments={}, sources={}, state=CallState.SUCCEEDED, result=json.dumps(ROWS))
    (call,), _ = run("Block the worst address", TOOLS, background=[earlier])
    assert (blocked([call]), call.sources["ip"].call) == ([B], "p")


def test_one_call_for_each_value():
    hashes = [letter * 64 for letter in "abc"]
    assert made("Look up these three hashes: {}, {} and {}".format(*hashes), TOOLS) == [
        ("lookup_hash", {"hash": one}) for one in hashes
    ]
    assert blocked(run(f"Block {A}, {B} and {A}", TOOLS)[0]) == [A, B]
    assert blocked(run(f"Block {A} but not {B}", TOOLS)[0]) == [A]


@pytest.mark.parametrize("request_", [f"Check {A} and block it if it is malicious", f"If {A} is malicious, block it"])
@pytest.mark.parametrize(
    ("verdict", "addresses", "reason"),
    [
        ({"malicious": True}, [A], "done"),
        ({"malicious": False}, [], "done"),
        ({"verdict": "clean"}, [], "done"),
        ("no idea", [], "missing"),
    ],
)
def test_a_condition_is_tested_on_the_result(request_, verdict, addresses, reason):
    calls, stop = run(request_, TOOLS, {"ip_reputation": verdict})
    assert (calls[0].tool, blocked(calls), stop.reason) == ("ip_reputation", addresses, reason)


def test_a_condition_that_ends_a_sentence_is_not_the_next_orders():
    request = f"Block {A} if it is malicious. Disable the user ana"
    calls, _ = run(request, TOOLS, {"ip_reputation": {"malicious": False}})
    assert [call.tool for call in calls] == ["ip_reputation", "disable_user"]


def test_a_condition_after_and_is_the_next_orders():
    calls, _ = run(
        f"Check the reputation of {A} and if it is malicious; block it", TOOLS, {"ip_reputation": {"malicious": False}}
    )
    assert [call.tool for call in calls] == ["ip_reputation"]


def test_a_denied_call_is_not_tried_another_way_nor_built_on():
    refuse = {"block_ip": lambda arguments: ("denied" if arguments["ip"] == A else "succeeded", "by a rule")}
    twin = tool("null_route", "Block an IP address at the router", "ip", ip="string")
    assert len(made(f"Block the IP {A}", (*TOOLS, twin), refuse | {"null_route": refuse["block_ip"]})) == 1
    calls, stop = run(f"Block {A}, then open a ticket about it", TOOLS, refuse)
    assert (len(calls), "open a ticket" in stop.message) == (1, True)
    assert made(f"Block {A} and {B}", TOOLS, refuse) == [("block_ip", {"ip": A}), ("block_ip", {"ip": B})]
    assert made(f"Block {B}, then open a ticket about it", TOOLS, refuse)[1] == (
        "create_ticket",
        {"title": f"Block {B}"},
    )


@pytest.mark.parametrize(
    ("request_", "parts"),
    [
        (f"reputation of {A}, then the last 5 alerts", [f"reputation of {A}", "the last 5 alerts"]),
        (f"Is {A} malicious? Also, I wonder about our alerts.", [f"Is {A} malicious?", "I wonder about our alerts."]),
        (f"Block {A}, and then {B}", [f"Block {A}, and then {B}"]),
        (f"Block {A}. Also, it is raining.", [f"Block {A}. Also, it is raining."]),
        ("List the alerts. Could we limit the failures to 5?", ["List the alerts. Could we limit the failures to 5?"]),
        ("Block them all. Also the failed logins over 3", ["Block them all. Also the failed logins over 3"]),
        (f"{A} is attacking us, then block it", [f"{A} is attacking us, then block it"]),
        ("Show open alerts and open a ticket titled 'C2'", ["Show open alerts", "open a ticket titled 'C2'"]),
        ("Show alert 7 and alert 9", ["Show alert 7 and alert 9"]),
    ],
)
def test_a_part_needs_no_verb_but_needs_a_tool(request_, parts):
    ranker = ToolRanker(loaded().embedder, Shortlist(loaded().embedder))
    assert [one.text for one in RulePlanner(Task(request_, TOOLS, NOW), ranker).parts] == parts
