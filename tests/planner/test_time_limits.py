"""A time limit in words becomes the change's undo. Without an inverse, the change waits for a person."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.support.daemon import Daemon, eventually
from tests.support.documents import agent, policy, runtime
from tests.support.planning import NOW, planner, run, tool

from epicd.domain.calls import Proposal
from epicd.domain.planning import Task
from epicd.planner.checks.doubts import checked
from epicd.planner.checks.sources import trace_sources

A, B = "192.0.2.1", "192.0.2.2"
HOUR, DAY = 3600, 86400
BLOCK = tool("block_ip", "Block an IP address", "ip", ip="string")
UNBLOCK = tool("unblock_ip", "Unblock an IP address", "ip", ip="string")
ISOLATE = tool("isolate_host", "Isolate a host from the network", "host", host="string")
LOGINS = tool("failed_logins", "Count failed logins in the auth log by source address", minutes="integer")
TOOLS = [BLOCK, UNBLOCK, ISOLATE, LOGINS, tool("list_hosts", "List the hosts and their state")]
RESULTS = {
    "failed_logins": [{"ip": ip, "attempts": n, "last_seen": "2031-03-12T09:00:00Z"} for ip, n in ((A, 4), (B, 90))],
    "list_hosts": [{"host": f"web-{n}", "status": "down", "down_minutes": n} for n in (5, 90)],
}


def reversible(_tool, _arguments):
    return True


def made(request, tools=TOOLS):
    """By the quick path: each call's values and its undo's seconds. No call may be in doubt."""
    calls, _ = run(request, tools, RESULTS, has_inverse=reversible)
    assert [call.doubt for call in calls if call.doubt] == []
    return [(*call.arguments.values(), call.undo and call.undo.after) for call in calls]


def written(request, called=BLOCK, **arguments):
    """As a model's call is checked."""
    task, arguments = Task(request, [called], NOW, has_inverse=reversible), arguments or {"ip": A}
    return checked(Proposal(called.name, arguments, trace_sources(arguments, called, task)), called, task)


@pytest.mark.parametrize(
    ("request_", "seconds"),
    [
        ("Block {} for an hour", HOUR),
        ("please block {} for the next 2 days, thanks", 2 * DAY),
        ("Block {} for half an hour", 1800),
        ("Block {} for an hour and a half", 5400),
        ("Block {} for two and a half hours", 9000),
        ("Block {} for three quarters of an hour", 2700),
        ("Temporarily block {} for 1h30m", 5400),
        ("Ban {} (45 min)", 2700),
        ("For the next hour, block {}", HOUR),
        ("Block {}. Only for ten minutes.", 600),
        ("Block {} and ban it for a week", 7 * DAY),
        ("Block {} until 17:00 UTC", 7.5 * HOUR),
        ("Block {} till 09:00", 23.5 * HOUR),
        ("Block {} until 5pm Berlin time", 6.5 * HOUR),
        ("Block {} until 17:00 UTC-3", 10.5 * HOUR),
        ("Block {} until tomorrow at noon", 26.5 * HOUR),
        ("Block {} until 2031-03-12T12:00:00+01:00", 1.5 * HOUR),
        ("Block {} for the rest of the day", 14.5 * HOUR),
        ("封禁 {} 一小时", HOUR),
        ("请把{}封禁一个半小时", 5400),
        ("临时封禁 {}，持续两天", 2 * DAY),
        ("封禁 {} 直到北京时间18:00", 1800),
    ],
)
def test_a_limit_is_the_undo(request_, seconds):
    assert made(request_.format(A)) == [(A, seconds)]


@pytest.mark.parametrize(
    ("request_", "calls"),
    [
        (f"Block {A} and {B} for an hour", [(A, HOUR), (B, HOUR)]),
        (f"Block {A} for an hour and block {B}", [(A, HOUR), (B, None)]),
        (f"Isolate bastion until 10:30 UTC and block {B} for a day", [("bastion", HOUR), (B, DAY)]),
        ("Block the worst address for an hour", [(None,), (B, HOUR)]),
        (
            f"Find the worst address in the auth log, block it for an hour and block {A}",
            [(None,), (B, HOUR), (A, None)],
        ),
        (f"Find the worst address in the auth log, block it and unblock {A}", [(None,), (B, None), (A, None)]),
        ("Block every address with more than 20 attempts for an hour", [(None,), (B, HOUR)]),
        (f"Block every address with more than 2 attempts except {A} for an hour", [(None,), (B, HOUR)]),
        ("Count failed logins for 2 hours and block the worst address", [(120, None), (B, None)]),
        ("Isolate hosts that have been down for an hour", [(None,), ("web-90", None)]),
        ("Isolate hosts down for more than an hour for 10 minutes", [(None,), ("web-90", 600)]),
    ],
)
def test_a_period_goes_to_what_it_describes(request_, calls):
    assert made(request_) == calls


def test_a_tools_own_parameter_is_used_and_preferred():
    timed = tool("block_ip_temporarily", "Block an IP address", "ip", ip="string", minutes="integer")
    assert made(f"Block {A} only for the next 2 hours", [BLOCK, timed]) == [(A, 120, None)]
    assert made(f"Block {A} until 10:30 UTC", [timed]) == [(A, HOUR)]
    brief = tool("block_ip", "", "ip", ip="string", minutes={"type": "integer", "default": 15})
    assert "until 17:00" in written(f"Block {A} until 17:00", brief).doubt  # the default would end it sooner


def test_a_length_fills_no_other_parameter():
    ranked = tool("block_ip", "Block an IP address", "ip priority", ip="string", priority="integer")
    task = Task(f"Block {A} for 30 minutes", [ranked], NOW, has_inverse=reversible)
    assert "needs priority" in planner().plan_by_rules(task).message


@pytest.mark.parametrize(
    ("request_", "seconds", "doubt"),
    [
        ("Block {} in an hour", None, "in an hour"),
        ("Block {} for at least an hour", None, "for at least an hour"),
        ("Block {} for a while", None, "for a while"),
        ("Block {} for 0 minutes", None, "for 0 minutes"),
        ("Block {} until yesterday", None, "until yesterday"),
        ("Block {}, it has been scanning us for an hour", None, "for an hour"),
        ("{} attacked us for an hour, block it", None, "for an hour"),
        ("一小时后封禁 {}", None, "一小时后"),
        ("Block {} for an hour starting tomorrow", HOUR, "starting tomorrow"),
        ("Give {} the boot for an hour", HOUR, "does not plainly order"),
        ("Block {} until 5:30", 8 * HOUR, "taken as 17:30 on Wednesday"),
        ("Block {} until Friday", 38.5 * HOUR, "taken as the start of that day"),
        ("For an hour, isolate web-01 and block {}", HOUR, "taken as how long"),
        (f"Block {B} for a day and {{}} for an hour", HOUR, "taken as how long"),
    ],
)
def test_an_unclear_period_is_in_doubt(request_, seconds, doubt):
    call = written(request_.format(A))
    assert (call.undo and call.undo.after, doubt in call.doubt) == (seconds, True), call.doubt


_WORDS = "block for until the next an hour 2 days , . and only but not it 17:00 UTC tomorrow ( ) half 到 小时 been"


def test_a_limit_in_a_clause_with_no_target_is_kept():
    assert written(f"Block for an hour. Block {A}.").undo.after == HOUR


@given(st.lists(st.sampled_from(_WORDS.split()), max_size=6), st.sampled_from(["for 3 hours", "until 11pm"]), st.data())
def test_no_words_around_a_limit_let_a_permanent_change_run_unasked(words, limit, data):
    for part in (f"block {A}", limit):
        words.insert(data.draw(st.integers(0, len(words))), part)
    call = written(" ".join(words))
    assert call.doubt or call.undo


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    """With the real model, under a policy that frees every change."""
    offered = [{"name": one.own_name, "description": one.description, "inputSchema": one.schema} for one in TOOLS[:3]]
    with Daemon(tmp_path_factory.mktemp("limits")) as d:
        server = d.wire("s", offered, undo={"block_ip": {"call": "unblock_ip"}})
        asks = policy({"name": "ask", "tier": "approve"}, name="q", agents=["asks"])
        agents = agent(), agent("narrow", ["s.block_ip"]), agent("asks")
        yield d.write(server, *agents, policy(tiers={"auto": ["*"]}), asks).start()


def test_the_change_is_made_and_then_undone(d):
    assert d.post("/v1/plan", agent="a", input=f"Block {A} for an hour")["undo"] == {"after": HOUR}
    ended = d.run(f"Block {A} for 1 second")
    eventually(lambda: d.get(f"/v1/runs/{ended['id']}")["undos"][0]["state"] == "done")
    assert d.effects() == [("block_ip", {"ip": A}), ("unblock_ip", {"ip": A})]


@pytest.mark.parametrize(("name", "order"), [("a", "Isolate web-01"), ("narrow", f"Block {A}")])
def test_without_an_inverse_that_the_agent_may_call_it_waits(d, name, order):
    (call,) = d.run(f"{order} for an hour", agent=name)["calls"]
    assert (call["state"], call["undo"]) == ("held", None)
    assert 'would be permanent, and not "for an hour"' in call["doubt"]


def test_a_late_approval_does_not_move_the_end_and_comes_too_late_after_it(d):
    end = (datetime.now(UTC) + timedelta(hours=2)).strftime("%Y-%m-%dT%H:%M:%S")
    held = d.run(f"Block {B} until {end}Z", agent="asks")
    assert d.get(f"/v1/approvals/{held['calls'][0]['approval']}")["expires_at"] == f"{end}.000000Z"
    assert "unblock_ip" in (shown := d.ctl("approvals").stdout)
    assert "after the call succeeds" not in shown
    assert d.decide(held)["undos"][0]["due_at"] == f"{end}.000000Z"


def test_the_embedded_models_call_gets_the_undo(d):
    (call,) = d.run("Block 192.0.2.3 for half an hour, it is hammering the bastion")["calls"]
    assert (call["arguments"], call["undo"]["after"], call["state"]) == ({"ip": "192.0.2.3"}, 1800, "held")


def test_a_remote_models_call_gets_the_undo(d, openai):
    d.reload(runtime(orchestrator={"provider": "ollama", "model": "m", "base_url": openai.url}), name="r.d/r.yaml")
    eventually(lambda: d.get("/v1/status")["ready"])
    openai.script = lambda body: "" if len(body["messages"]) > 2 else ("s_block_ip", {"ip": "192.0.2.4"})
    (call,) = d.run("Give 192.0.2.4 the boot for 2 days")["calls"]
    assert (call["undo"]["tool"], call["undo"]["after"], "2 days" in call["doubt"]) == ("s.unblock_ip", 2 * DAY, False)
