"""What the runtime does with any model's calls, through the daemon. The model is scripted, on loopback."""

import json

import pytest
from tests.support.daemon import Daemon
from tests.support.documents import agent, policy, runtime
from tests.support.planning import tool

A, B = "192.0.2.1", "192.0.2.2"
PROMQL = {"type": "string", "description": "A PromQL expression"}
TOOLS = [
    {"name": one.own_name, "description": one.description, "inputSchema": one.schema}
    for one in (
        tool("block_ip", "Block an IP address", "ip", ip="string", minutes="integer", note="string", force="boolean"),
        tool("get_pull", "Get a pull request", "owner repo number", owner="string", repo="string", number="integer"),
        tool("query_metrics", "Query metrics", "query", query=PROMQL),
        tool("read_rows", "Read rows", "sql", sql="string"),
        tool("show_log", "Show the commit log", "repo_path", repo_path="string", max_count="integer"),
    )
]


@pytest.fixture(scope="module")
def d(tmp_path_factory, openai):
    with Daemon(tmp_path_factory.mktemp("flow")) as d:
        yield d.write(
            runtime(orchestrator={"provider": "vllm", "model": "m", "base_url": openai.url}),
            d.wire("s", TOOLS),
            d.wire("kept", TOOLS[-1:], arguments={"repo_path": "/srv/app", "unknown": 1}),
            agent("a", ["s.*"]),
            agent("kept", ["kept.*"], arguments={"kept.*": {"repo_path": "/srv/other"}}),
            agent("own", ["s.show_log"], arguments={"*": {"repo_path": "/srv/own"}}),
            policy(tiers={"auto": ["*"]}),
        ).start()


def writes(openai, *calls):
    openai.reset()
    openai.script = lambda body: "" if len(body["messages"]) > 2 else [(f"s_{name}", given) for name, given in calls]


def test_a_plain_request_asks_no_model(d, openai):
    writes(openai)
    planned = d.post("/v1/plan", agent="a", input=f"Block {A} and {B} for two hours")
    assert planned["calls"] == [{"tool": "s.block_ip", "arguments": {"ip": ip, "minutes": 120}} for ip in (A, B)]
    assert (d.run(f"Block {A}")["calls"][0]["state"], openai.requests) == ("succeeded", [])


def test_a_decline_is_the_models_too(d, openai):
    writes(openai)
    openai.script = lambda _body: "I cannot cook."
    assert "I cannot cook." in d.run("Make me an omelette")["answer"]


def test_all_the_calls_of_one_reply_are_made_even_across_a_restart(d, openai):
    calls = [("block_ip", {"ip": A}), ("block_ip", {"ip": B})]
    writes(openai, *calls)
    request = f"{A} and {B} have had their chance"
    assert len(d.post("/v1/plan", agent="a", input=request)["calls"]) == 2
    before, run = len(d.effects()), d.run(request)
    d.stop().start()
    assert d.decide(d.decide(run))["state"] == "completed"
    assert (d.effects()[before:], len(openai.requests)) == (calls, 3)


def offered(*tools):
    return [{"name": one.own_name, "description": one.description, "inputSchema": one.schema} for one in tools]


def test_no_read_replaces_a_change_whose_values_no_row_could_give(d, openai):
    people = {"type": "array", "items": {"type": "object"}}
    tools = offered(tool("add_guests", "Add guests", "guests", guests=people), tool("list_guests", "List guests"))
    openai.reset()
    openai.script = lambda _body: [("add_guests", {"guests": [{"id": "U1"}, {"id": "U2"}]})]
    assert d.post("/v1/plan", input="Add all of U1 and U2 as guests", tools=tools)["tool"] == "add_guests"


def test_a_tool_that_takes_a_query_is_offered_though_search_ranks_it_low(d, openai):
    tools = [tool(f"get_fan_speed_{number}", "Get the speed of the fans in a rack") for number in range(40)]
    writes(openai)
    d.post("/v1/plan", input="avg fan speed per rack", tools=offered(*tools, tool("exec", "", "sql", sql="string")))
    names = [one["function"]["name"] for one in json.loads(openai.requests[0].body)["tools"]]
    assert (len(names), names[-1]) == (32, "exec")


def test_an_option_that_the_request_does_not_support_is_dropped(d, openai):
    writes(openai, ("block_ip", {"ip": A, "minutes": 60, "note": "suspicious activity", "force": True}))
    assert d.post("/v1/plan", agent="a", input=f"get rid of {A}")["arguments"] == {"ip": A}
    kept = d.post("/v1/plan", agent="a", input=f"get rid of {A} by force, 1h")["arguments"]
    assert kept == {"ip": A, "minutes": 60, "force": True}


@pytest.mark.parametrize("word", ["acme/site#88", "https://git.example.com/acme/site/pull/88"])
def test_a_part_of_a_word_is_the_requests(d, openai, word):
    writes(openai, ("get_pull", {"owner": "acme", "repo": "site", "number": 88}))
    sources = d.post("/v1/plan", agent="a", input=f"whats up with {word}")["sources"]
    assert {one["kind"] for one in sources.values()} == {"request"}


@pytest.mark.parametrize(
    ("request_", "name", "fragment", "whole"),
    [
        ("promql: rate(x[1m])", "query_metrics", {"query": "x"}, "rate(x[1m])"),
        ("select count(*) from alerts where severity=1", "read_rows", {"sql": "1"}, None),
    ],
)
def test_a_query_that_is_spelled_out_is_passed_whole(d, openai, request_, name, fragment, whole):
    writes(openai, (name, fragment))
    assert list(d.post("/v1/plan", agent="a", input=request_)["arguments"].values()) == [whole or request_]


@pytest.mark.parametrize(("name", "path"), [("kept", "/srv/app"), ("own", "/srv/own")])
def test_nobody_is_asked_for_a_fixed_argument_and_nobody_can_change_it(d, openai, name, path):
    writes(openai)
    (call,) = d.run("Show the last 2 commits", agent=name)["calls"]
    assert (call["arguments"], call["sources"]["repo_path"]["kind"]) == ({"max_count": 2, "repo_path": path}, "config")
    assert d.call(call["tool"], agent=name)["calls"][0]["arguments"] == {"repo_path": path}
    (refused,) = d.call(call["tool"], {"repo_path": "/etc"}, agent=name)["calls"]
    assert (refused["state"], "fixes repo_path" in refused["reason"]) == ("denied", True)
    openai.script = lambda _body: "No."
    d.run("anything at all", agent=name)
    assert "max_count" in openai.received and "repo_path" not in openai.received
