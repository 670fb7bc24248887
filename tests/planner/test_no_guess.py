"""No change runs on a guess: through the daemon, under the starter policy, with either kind of planner."""

import pytest
from tests.support.daemon import ROOT, Daemon, eventually
from tests.support.documents import agent, runtime

HOST = {"type": "object", "properties": {"host": {"type": "string"}}, "required": ["host"]}
TOOLS = [{"name": "isolate_host", "description": "Isolate a host from the network", "inputSchema": HOST}]
UNCLEAR = [
    "We cannot isolate web-01, it is the payment server",
    "Explain how to isolate web-01",
    "End the isolation of web-01",
    "Isolate web-02 instead of web-01",
    "web-01 is clean. Isolate web-02",
    "Isolate everything but web-01",
    "Isolate web-01 tomorrow at 9am",
    "Isolate web-01 only for an hour",
]


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("guess")) as d:
        d.write((ROOT / "runtime/epicd/cli/starter/policies.d/default.yaml").read_text(), name="p.d/default.yaml")
        yield d.write(d.wire("edr", TOOLS), agent("a", ["edr.*"])).start()


@pytest.mark.parametrize("request_", UNCLEAR)
def test_the_embedded_planner_isolates_nothing_unasked(d, request_):
    before, run = d.effects("edr"), d.run(request_)
    assert (d.effects("edr"), [call["state"] for call in run["calls"]]) in [(before, []), (before, ["held"])]


def test_a_plain_order_runs_as_its_tier_says(d):
    (call,) = d.run("Isolate web-01")["calls"]
    assert (call["tier"], call["state"], call["doubt"]) == ("escalate", "succeeded", None)


def test_a_remote_planners_guess_waits_and_the_approver_sees_why(d, openai):
    d.reload(runtime(orchestrator={"provider": "ollama", "model": "m", "base_url": openai.url}), name="r.d/r.yaml")
    eventually(lambda: d.get("/v1/status")["ready"])
    openai.script = lambda body: "" if len(body["messages"]) > 2 else ("edr_isolate_host", {"host": "web-01"})
    before, runs = d.effects("edr"), [d.run(request) for request in UNCLEAR]
    assert {(run["calls"][0]["tier"], run["calls"][0]["rule"]) for run in runs} == {("approve", "doubt")}
    assert d.effects("edr") == before
    assert 'would be permanent, and not "only for an hour"' in d.ctl("approvals").stdout
    assert "only for an hour" in d.records(run=runs[-1]["id"], type="call.decided")[0]["data"]["doubt"]
    assert d.decide(runs[-1])["calls"][0]["state"] == "succeeded"
