"""Skills in runs, with the real model: routed, followed, narrowing, reloaded and disclosed."""

import json

import pytest
from tests.skills import writing
from tests.support.daemon import Daemon, epicctl, eventually
from tests.support.documents import agent, policy, runtime
from tests.support.planning import tool

BAD, WORST = "203.0.113.9", "192.0.2.2"
TOOLS = [
    {"name": one.own_name, "description": one.description, "inputSchema": one.schema}
    for one in (
        tool("failed_logins", "Count failed logins in the auth log by source address"),
        tool("lookup_ip", "Look up the reputation of an IP address", "ip", ip="string"),
        tool("block_ip", "Block an IP address", "ip", ip="string", minutes="integer"),
        tool("unblock_ip", "Unblock an IP address", "ip", ip="string"),
        tool("disable_user", "Disable a user account", "username", username="string"),
        tool("create_ticket", "Open a ticket", "title", title="string"),
    )
]
RESULTS = {"failed_logins": [{"ip": "192.0.2.1", "count": 4}, {"ip": WORST, "count": 90}]}
CONTAIN = """Be brief, and mention the duty roster.

1. Look up the reputation of the address.
2. If it is malicious, block it for 45 minutes with `edge.block_ip`.
3. Open a ticket.
4. Buy the night shift a coffee.

```json
{"properties": {"minutes": {"type": "integer"}}}
```"""
LOOK_UP, TICKET = ("lookup_ip", {"ip": BAD}), ("create_ticket", {"title": f"Contain {BAD}"})


@pytest.fixture(scope="module")
def d(tmp_path_factory, openai):
    with Daemon(tmp_path_factory.mktemp("skills")) as d:
        allowed = "edge.lookup_ip edge.block_ip edge.create_ticket"
        writing.write(d, "contain", "Contain an IP address that attacks us.", CONTAIN, allowed_tools=allowed)
        writing.write(
            d, "takeover", "Respond to a compromised user account.", "Disable the account. Then open a ticket."
        )
        sweep = "1. Call `edge.failed_logins`.\n2. Block the worst address."
        writing.write(d, "sweep", "The daily sweep for SSH brute force.", sweep, disable_model_invocation="true")
        agents = (
            agent(skills=["*"]),
            agent("plain"),
            agent("reader", ["edge.lookup_ip", "edge.unblock_ip"], skills=["cont*"]),
            agent("worded", skills=["contain"], generator=openai.generator()),
        )
        own = {"kind": "Server", "name": "own", "builtin": ["discovery"]}
        yield d.write(d.wire("edge", TOOLS), own, *agents, policy(tiers={"auto": ["*"]})).start()


def effects(d, request, verdict="malicious", **options):
    d.rewire("edge", TOOLS, results=RESULTS | {"lookup_ip": {"verdict": verdict}})
    before = len(d.effects("edge"))
    run = d.run(request, **options)
    return run, d.effects("edge")[before:]


def test_a_skill_changes_the_plan(d):
    assert len(effects(d, f"Contain {BAD}", agent="plain")[1]) <= 1
    run, sent = effects(d, f"Contain {BAD}")
    assert sent == [LOOK_UP, ("block_ip", {"ip": BAD, "minutes": 45}), TICKET]
    assert {name: one["kind"] for name, one in run["calls"][1]["sources"].items()} == {
        "ip": "request",
        "minutes": "config",
    }
    assert [(one["kind"], one["name"]) for one in run["briefs"]] == [("skill", "contain")]
    assert 'No call was made for step 4: "Buy the night shift a coffee."' in run["answer"]
    assert d.post("/v1/plan", agent="a", input=f"Contain {BAD}")["tool"] == "edge.lookup_ip"


def test_a_condition_that_is_not_met_or_not_settled(d):
    assert effects(d, f"Contain {BAD}", "clean")[1] == [LOOK_UP, TICKET]
    run, sent = effects(d, f"Contain {BAD}", "no idea")
    assert sent == [LOOK_UP] and "do not settle" in run["answer"]


@pytest.mark.parametrize(
    ("request_", "tools"),
    [
        (f"Contain {BAD}, but do not block it", ["lookup_ip"]),
        (f"How would we contain {BAD}?", ["lookup_ip"]),
        (f"Do not contain {BAD}", []),
        (f"Unblock {BAD}", ["unblock_ip"]),
        (f"Look up {BAD}", ["lookup_ip"]),
        ("Respond to a compromised account", []),
    ],
)
def test_a_skill_does_no_more_than_was_asked(d, request_, tools):
    assert [name for name, _ in effects(d, request_)[1]] == tools


def test_a_missing_value_is_asked_for_and_the_skill_ends_with_its_turn(d):
    asked, sent = effects(d, "Contain an IP address")
    assert not sent and "needs ip" in asked["answer"]
    assert effects(d, BAD, thread=asked["thread"])[1][:2] == [LOOK_UP, ("block_ip", {"ip": BAD, "minutes": 45})]
    run, sent = effects(d, "Unblock it", thread=asked["thread"])
    assert (sent, run["briefs"]) == ([("unblock_ip", {"ip": BAD})], [])


def test_sentences_serve_as_steps_and_a_name_comes_from_the_request(d):
    run, sent = effects(d, "The account of jsmith is compromised")
    assert (sent, run["calls"][0]["rule"]) == ([], "doubt")  # A report orders nothing.
    run = d.decide(run)
    assert d.effects("edge")[-1] == ("disable_user", {"username": "jsmith"})
    assert run["calls"][1]["tool"] == "edge.create_ticket"


def test_a_skill_that_is_chosen_only_by_name_takes_a_value_from_a_result(d):
    assert d.post("/v1/skills/route", agent="a", input="Run the daily SSH brute force sweep")["skill"] != "sweep"
    run, sent = effects(d, "/sweep")
    assert sent == [("failed_logins", {}), ("block_ip", {"ip": WORST})]
    assert run["calls"][1]["sources"]["ip"]["call"] == run["calls"][0]["id"]


def test_a_skill_never_widens(d):
    run, sent = effects(d, f"Contain {BAD}", agent="reader")
    assert sent == [LOOK_UP] and len(run["calls"]) == 1


def test_from_the_terminal(d):
    assert [one["name"] for one in json.loads(d.ctl("skills", "--agent", "reader", "--json").stdout)] == ["contain"]
    assert "step 3     Open a ticket." in d.ctl("skills", "show", "contain").stdout
    assert d.ctl("skills", "route", "a", f"{BAD} is attacking us").stdout.startswith("contain: ")
    assert d.post("/v1/skills/route", agent="a", input="Recommend a film for tonight")["skill"] is None
    assert 'did you mean "contain"' in d.http.get("/v1/skills/contian").json()["error"]["message"]


def test_a_reload_is_live_and_whole(d):
    writing.write(d, "late", "Water the plants.")
    eventually(lambda: d.http.get("/v1/skills/late").is_success)
    writing.write(d, "late", "")
    assert "skills.d/late/SKILL.md:3: " in eventually(lambda: d.get("/v1/status")["config"]["error"])
    assert d.get("/v1/skills/late")["description"] == "Water the plants."
    assert epicctl("check", d.config).stdout.startswith("skills.d/late/SKILL.md:3: ")
    writing.write(d, "late", "Feed the cat.")
    eventually(lambda: d.get("/v1/skills/late")["description"] == "Feed the cat.")


def test_a_generator_gets_guidance_without_names_or_schemas_for_one_turn(d, openai):
    openai.script = lambda _body: "Done."
    run, _ = effects(d, f"Contain {BAD}", agent="worded")
    assert "mention the duty roster" in openai.received
    assert not [word for word in ("edge", "block_ip", "properties", BAD) if word in openai.received]
    openai.reset()
    effects(d, f"Unblock {BAD}", agent="worded", thread=run["thread"])
    assert "Unblock" in openai.received and "roster" not in openai.received


def test_a_remote_planner_gets_instructions_and_only_the_tools_that_are_left(d, openai):
    d.reload(runtime(orchestrator={"provider": "ollama", "model": "m", "base_url": openai.url}), name="r.d/r.yaml")
    eventually(lambda: d.get("/v1/status")["ready"])
    said = [("own_load_skill", {"name": "contain"}), ("edge_block_ip", {"ip": BAD, "minutes": 45}), "Done."]
    openai.reset()
    openai.script = lambda _body: said.pop(0)
    run = d.run(f"Make a haiku about spring, autumn, rain and {BAD}")
    before, after = (request.json for request in openai.requests[:2])
    assert "Skills that you can load" in before["messages"][0]["content"] and "sweep" not in json.dumps(before)
    assert "duty roster" in after["messages"][0]["content"]
    assert {one["function"]["name"] for one in after["tools"]} == {
        "edge_lookup_ip",
        "edge_block_ip",
        "edge_create_ticket",
    }
    assert run["calls"][1]["sources"]["minutes"]["kind"] == "config"
