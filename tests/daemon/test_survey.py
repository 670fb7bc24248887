import json
import signal

import pytest
from tests.support.daemon import eventually
from tests.support.documents import agent, policy
from tests.support.vendors import OpenAI
from tests.support.web import WireOverHttp

HASH = "ab" * 32
EDR = {
    "hostname": "WEB-01",
    "local_ip": "::ffff:192.0.2.7",
    "last_user": "CORP\\Zelda",
    "sha256": HASH.upper(),
    "ssn": "db-9",
}
SIEM = f"zelda@example.com ran {HASH} on web-01.corp.example from 192.0.2.7, and then on db-9"


def tool(name, field, *required):
    fields = {one: {"type": "string"} for one in (field, *required)}
    return {"name": name, "inputSchema": {"type": "object", "properties": fields, "required": list(required)}}


@pytest.fixture
def products(daemon):
    """Two remote servers that answer only once `go` is set, and two that cannot tell or fail."""
    edr = [tool("get_host", "hostname"), tool("isolate_host", "hostname"), tool("get_scan", "hostname", "scan_id")]
    daemon.rewire("edr", [*edr, tool("get_file", "md5")], results={"get_host": EDR})
    daemon.rewire(
        "siem", [tool("search_events", "host"), tool("search_logins", "user")], results={"search_events": SIEM}
    )
    with WireOverHttp(daemon.spec("edr")) as one, WireOverHttp(daemon.spec("siem")) as two:
        servers = [{"kind": "Server", "name": name, "url": web.url} for name, web in (("edr", one), ("siem", two))]
        daemon.write(*servers, daemon.wire("mail", [tool("get_message", "id")]), name="s.d/s.yaml")
        daemon.write(policy(tiers={"auto": ["get", "search", "isolate"]}), agent(max_steps=1))
        yield one, two


def hold(products, until):
    """Calls are noted as they arrive, and answered when `until` is true of those."""
    arrived = []

    def override(request):
        if request.json.get("method") == "tools/call":
            arrived.append(request.json["params"]["name"])
            eventually(lambda: until(arrived))

    for web in products:
        web.override = override
    return arrived


def test_every_product_that_can_tell_is_asked_at_once_and_the_names_are_matched(daemon, products):
    hold(products, lambda arrived: len(arrived) >= 2)
    run = daemon.start().run("What do we know about web-01?")
    assert sorted((call["tool"], *call["arguments"].values(), call["state"]) for call in run["calls"]) == [
        ("edr.get_host", "web-01", "succeeded"),
        ("siem.search_events", "web-01", "succeeded"),
    ]
    assert "The host web-01.corp.example (also WEB-01) appears in edr, siem." in run["answer"]
    shown = json.loads(daemon.ctl("runs", "show", run["id"], "--json").stdout)["entities"]
    assert {one["kind"]: one["names"] for one in shown} == {
        "address": ["::ffff:192.0.2.7", "192.0.2.7"],
        "hash": [HASH.upper(), HASH],
        "host": ["web-01.corp.example", "WEB-01"],
        "user": ["zelda@example.com", "CORP\\Zelda"],
    }
    assert len(shown) == 4 and "zelda@example.com, CORP\\Zelda" in daemon.ctl("runs", "show", run["id"]).stdout

    job = daemon.post("/v1/jobs", agent="a", input="Enrich web-01", limits={"steps": 1}, artifacts={"x": None})
    assert "more calls than the 1" in daemon.post(f"/v1/jobs/{job['id']}/run", wait=60)["reason"]

    assert len(daemon.run("Investigate this host.", thread=run["thread"])["calls"]) == 2
    for other in ("Investigate this host", "Do not investigate web-01", "Investigate web-01 and isolate it", HASH):
        assert daemon.run(other)["calls"] == []


def test_the_gate_still_holds_each_and_a_crash_leaves_each_in_doubt(daemon, products):
    rule = {"name": "r", "match": "edr.*", "tier": "approve"}
    daemon.write(policy(rule, name="more", tiers={}), name="p.d/p.yaml").start()
    run = daemon.run("everything on host web-01")
    held, read = sorted(run["calls"], key=lambda call: call["tool"])
    assert (held["tool"], held["state"], read["state"]) == ("edr.get_host", "held", "succeeded")
    assert daemon.decide(run | {"calls": [held]})["state"] == "completed"

    daemon.reload(policy(name="more", tiers={}), name="p.d/p.yaml")
    daemon.post("/v1/pause")
    run = daemon.run("everything on host web-01")
    assert (run["state"], [call["state"] for call in run["calls"]]) == ("waiting", ["held"] * 2)
    daemon.post(f"/v1/runs/{run['id']}/cancel", wait=60)
    daemon.post("/v1/resume")

    arrived = hold(products, lambda _: daemon.process is not first)
    first, run = daemon.process, daemon.run("everything on host web-01", wait=0)
    eventually(lambda: len(arrived) == 2)
    daemon.stop(signal.SIGKILL).start()
    for left in (2, 1):
        waiting = daemon.settled(run)
        assert (waiting["state"], [call["state"] for call in waiting["calls"]].count("unknown")) == ("waiting", left)
        daemon.post(f"/v1/runs/{run['id']}/resolve", outcome="failed")
    assert (daemon.settled(run)["state"], len(arrived)) == ("failed", 2)


def test_a_generator_is_told_of_matches_by_their_placeholders(daemon, products):
    with OpenAI() as vendor:
        generator = {"provider": "openai", "model": "m", "base_url": f"{vendor.url}/v1", "api_key": "k" * 20}
        more = [agent("g", generator=generator), agent("brief", generator=generator, disclosure="summary")]
        daemon.write(*more, name="g.d/g.yaml").start()
        told, brief = (daemon.run("Investigate web-01", agent=name) for name in ("g", "brief"))
    [told], [brief] = (daemon.get(f"/v1/runs/{run['id']}/disclosure") for run in (told, brief))
    assert "Found by several products" in told["body"] and "Found by several" not in brief["body"]
    assert [name for name in ("zelda", "web-01", "192.0.2.7", "siem") if name in told["body"].lower()] == []


def test_a_server_that_repeats_anothers_finding_is_no_second_source(daemon, products):
    steps = [
        {"id": "h", "call": "edr.get_host"},
        {"call": "mail.get_message", "with": {"id": "{{ steps.h.local_ip }}"}},
    ]
    run = daemon.write(agent("p", steps=steps), name="p.d/p.yaml").start().run("", agent="p")
    assert "192.0.2.7" in run["calls"][1]["result"] and daemon.get(f"/v1/runs/{run['id']}/entities") == []
