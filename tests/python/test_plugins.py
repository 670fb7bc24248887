"""The example package, really installed, and plug-ins that misbehave."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from tests.support.daemon import ROOT, Daemon, epicctl, eventually, result
from tests.support.documents import TOOLS, agent, policy, runtime
from tests.support.scripted import order
from tests.support.web import Web

from epicd.audit import chain
from epicd.domain.records import Record
from epicd.domain.values import canonical

TICKET, TOKEN = "plain-looking-words", "other-plain-words"
MANUAL = (ROOT / "docs/how-to/plugins.md").read_text()
LOOK_UP = order("assets.get_asset", ip="10.1.2.3")
ENTRY_POINTS = """
[epicd.tools]
Awkward = awkward:tools
unannotated = awkward:unannotated
trap = trap:anything
[epicd.sinks]
awkward = awkward:sink
trap = trap:anything
[epicd.prompts]
awkward = awkward:prompt
manual = manual:build
trap = trap:anything
[epicd.guards]
awkward = awkward:guard
[epicd.generators]
trap = trap:anything
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    offline = "--no-index --no-deps --no-build-isolation --no-compile --disable-pip-version-check".split()
    pip = [sys.executable, "-m", "pip", "install", *offline, "--target", site, ROOT / "examples/plugin"]
    done = subprocess.run(pip, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    (site / "awkward-1.dist-info").mkdir()
    (site / "awkward-1.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: awkward\nVersion: 1\n")
    (site / "awkward-1.dist-info/entry_points.txt").write_text(ENTRY_POINTS)
    shutil.copy(Path(__file__).with_name("awkward.py"), site)
    (site / "manual.py").write_text(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1])
    (site / "trap.py").write_text(f"open({str(site / 'sprung')!r}, 'w')\nraise ImportError('no such library')")
    return site


@pytest.fixture(scope="module")
def relay():
    with Web() as web:
        web.override = lambda request: (200, {}, [b"It is IP_0", b"01."])
        yield web


@pytest.fixture(scope="module")
def d(tmp_path_factory, site, relay):
    search = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
    env = {"PYTHONPATH": search, "RELAY_URL": relay.url, "RELAY_TICKET": TICKET}
    with Daemon(tmp_path_factory.mktemp("plugins"), scripted=True, env=env) as d:
        (d.config / "assets.csv").write_text("ip,host\n10.1.2.3,db1.corp.example.com\n")
        (d.config / "handover.txt").write_text(f"Watch 198.51.100.7. The relay takes {TICKET}.")
        (d.config / "tools").write_text("up")
        d.runtime, *documents = yaml.safe_load_all(re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1])
        generator = documents[-1]["generator"] | {"cache": False}
        departments = [generator | {"settings": {"ticket": TICKET, "department": name}} for name in ("one", "two")]
        settings = {"control": "tools", "api_token": TOKEN, "sizes": [1, "2"]}
        d.odd = {"kind": "Server", "name": "odd", "plugin": "awkward", "settings": settings, "timeout": "300ms"}
        d.write(d.odd, name="main.d/odd.yaml").write(d.runtime, name="main.d/runtime.yaml")
        asked = {"control": "asked", "api_token": TOKEN}
        yield d.write(
            *documents,
            re.search(r"```yaml\n(#[^`]*kind: Guard.*?)```", MANUAL, re.DOTALL)[1],
            {"kind": "Guard", "name": "g", "plugin": "awkward", "settings": asked, "agents": "kept", "timeout": "1s"},
            d.wire(tools=TOOLS),
            agent("kept", delegates=["a"]),
            policy(name="handing", tiers={"auto": ["delegation.*"]}),
            agent(),
            agent("poor", generator=generator, budget={"run_tokens": 10}),
            agent("seen", generator=generator, prompt_builder={"plugin": "awkward"}),
            agent("noted", generator=generator, prompt_builder=documents[-1]["prompt_builder"] | {"plugin": "manual"}),
            agent("twice", generator=departments[0], fallbacks=departments[1:]),
            policy({"name": "never", "match": "assets.*", "when": 'args.ip == "10.0.0.1"', "tier": "deny"}),
        ).start()


def test_a_plug_ins_tools_meet_the_gate(d):
    assert result(d.call("assets.get_asset", {"ip": "10.1.2.3"}))["host"] == "db1.corp.example.com"
    calls = [d.call("assets.get_asset", {"ip": ip})["calls"][0] for ip in ("10.0.0.1", 7, "10.9.9.9")]
    assert [call["state"] for call in calls] == ["denied", "denied", "failed"]
    assert calls[2]["reason"] == "no asset has the address 10.9.9.9"
    held, listed = d.call("assets.quarantine_asset", {"ip": "10.1.2.3"}), d.config / "quarantine.txt"
    assert (held["state"], listed.exists()) == ("waiting", False)
    assert (d.decide(held)["state"], listed.read_text()) == ("completed", "10.1.2.3\n")


@pytest.mark.parametrize(
    ("tool", "why"),
    [("hung", "within 0.3s"), ("exit", "SystemExit: 3"), ("bug", "KeyError: 'missing'"), ("stubborn", "within 0.3s")],
)
def test_a_tool_that_hangs_or_breaks_is_unknown(d, tool, why):
    call = d.call(f"odd.read_{tool}")["calls"][0]
    assert (call["state"], why in call["reason"]) == ("unknown", True), call


def test_settings_are_typed_and_their_secrets_are_redacted(d):
    assert result(d.call("odd.read_settings")) == {"said": "it is [secret]", "sizes": [1, 2]}
    assert (d.server("odd")["transport"], "'no name!' is not a name" in d.server("odd")["skipped"][0]) == (
        "plugin",
        True,
    )


def test_a_source_that_cannot_list_its_tools_is_down_alone_and_comes_back(d):
    (d.config / "tools").write_text("down")
    d.reload(d.odd | {"timeout": "301ms", "max_outage": "1ms"}, name="main.d/odd.yaml")
    assert eventually(lambda: d.server("odd")["error"]) == "it raised ConnectionError: [secret] was refused"
    assert d.call("odd.read_settings")["calls"][0]["state"] == "failed"
    assert d.call("assets.get_asset", {"ip": "10.1.2.3"})["state"] == "completed"
    (d.config / "tools").write_text("up")
    eventually(lambda: d.server("odd")["state"] == "ready")


def test_a_guard_holds_a_call_that_the_policy_frees_and_is_asked_again_after_the_approval(d):
    (notice := d.config / "freeze.txt").write_text("")
    assert d.call("s.isolate", {"n": 1})["state"] == "completed"
    notice.write_text("until Monday")
    approved, lost = d.call("s.isolate", {"n": 2}), d.call("s.isolate", {"n": 3})
    decided = d.records(run=approved["id"], type="call.decided")[0]
    assert (approved["state"], decided["tier"], decided["data"]["rule"]) == (
        "waiting",
        "approve",
        "guard:change-freeze",
    )
    assert 'guard "change-freeze" says: there is a change freeze: until Monday' in d.ctl("approvals").stdout
    assert d.decide(approved)["calls"][0]["state"] == "succeeded"
    notice.unlink()
    assert "failed: it raised FileNotFoundError" in d.decide(lost)["calls"][0]["reason"]
    assert d.call("s.read")["state"] == "completed"
    assert [arguments for tool, arguments in d.effects() if tool == "isolate"] == [{"n": 1}, {"n": 2}]
    assert "a guard may still raise this: change-freeze" in d.ctl("policy", "explain", "a", "s.isolate").stdout
    replayed = d.post("/v1/policy/replay", policies=[policy()])["differences"]
    assert [one for one in replayed if one["tool"] == "s.isolate"] == []


@pytest.mark.parametrize(
    ("tool", "answer", "tier", "reason"),
    [
        ("read", ["deny", "no"], "deny", 'guard "g" says: no'),
        ("block", ["escalate", "it is fine"], "approve", 'policy "p" lists "block"'),
        ("block", ["auto", "it is fine"], "deny", "neither None nor an Objection"),
        ("read", True, "deny", "neither None nor an Objection"),
        ("read", ["escalate", "x" * 1001], "deny", "up to 1,000 characters"),
        ("read", "raise", "deny", "it raised OSError: [secret] was refused"),
        ("read", "hang", "deny", "did not answer within 1s"),
    ],
)
def test_a_guard_cannot_lower_a_tier_and_one_that_fails_denies(d, tool, answer, tier, reason):
    before = d.effects()
    call = d.call(f"s.{tool}", {"guard": answer}, agent="kept")["calls"][0]
    assert (call["tier"], reason in call["reason"], d.effects()) == (tier, True, before), call


def test_a_guard_gets_a_copy_with_no_secret_and_reaches_a_delegate(d):
    arguments = {"guard": ["escalate", "look"], "note": TOKEN}
    assert (d.call("s.read", arguments, agent="kept")["calls"][0]["tier"], d.effects()[-1][1]) == (
        "escalate",
        arguments,
    )
    seen = json.loads((d.config / "asked").read_text())
    assert (seen["tier"], seen["sources"]["note"]["kind"], TOKEN in str(seen)) == ("auto", "request", False)
    run = d.call(
        "delegation.delegate_task", {"agent": "a", "task": order("s.read", guard=["deny", "no"])}, agent="kept"
    )
    assert eventually(lambda: d.get(f"/v1/runs/{run['id']}")["state"] == "failed")
    assert d.get(f"/v1/runs/{d.settled(run)['calls'][0]['child']}")["calls"][0]["rule"] == "guard:g"


def test_a_provider_gets_the_veiled_chat_with_what_the_builder_wrote_and_that_is_recorded(d, relay):
    run = d.run(LOOK_UP, agent="desk")
    request = relay.requests[-1]
    (recorded,) = d.get(f"/v1/runs/{run['id']}/disclosure")
    assert (run["answer"], request.headers["x-ticket"]) == ("It is 10.1.2.3.", TICKET)
    assert json.loads(recorded["body"]) == request.json
    assert request.json["messages"][0]["content"].startswith(
        "You brief the on-call engineer.\nNotes from the last shift:\nWatch IP_002. The relay takes [secret].\nAnswer"
    )
    assert [text for text in ("10.1.2.3", "198.51", "db1.corp", TICKET) if text in request.body.decode()] == []
    assert [path.name for path in d.state.glob("epicd.db*") if TICKET.encode() in path.read_bytes()] == []
    d.run(LOOK_UP, agent="noted")
    assert "Watch IP_002" in relay.requests[-1].json["messages"][0]["content"]


def test_a_provider_is_budgeted_and_paused(d, relay):
    before = len(relay.requests)
    assert "made locally" in d.run(LOOK_UP, agent="poor")["answer"]
    assert len(d.records(type="budget.refused")) == 1
    held = d.run(order("assets.quarantine_asset", ip="10.1.2.3") + LOOK_UP, agent="desk")
    d.post("/v1/pause")
    try:
        assert "effects are paused" in d.decide(held, "deny")["answer"]
    finally:
        d.post("/v1/resume")
    assert len(relay.requests) == before


def test_fallbacks_that_differ_only_in_settings_each_get_their_own(d, relay, monkeypatch):
    monkeypatch.setattr(
        relay, "override", lambda asked: (500 if asked.headers["x-department"] == "one" else 200, {}, b"Ok")
    )
    assert d.run(LOOK_UP, agent="twice")["answer"].startswith("Ok\nrelay house gave no answer")


def test_a_builder_sees_no_schema_and_its_failure_sends_nothing(d, relay):
    d.run(f"{LOOK_UP} {TOKEN}", agent="seen")
    saw = relay.requests[-1].json["messages"][0]["content"].splitlines()[0]
    assert re.fullmatch(
        r"Builder got Prompt\(agent='seen', instructions='', request='CALL .*IP_001.* REDACTED_\w+'\)", saw
    )
    before = len(relay.requests)
    answer = d.run(f"{LOOK_UP} BREAK", agent="seen")["answer"]
    assert ("builder awkward failed: it raised ValueError: no" in answer, len(relay.requests)) == (True, before)


def test_check_names_each_fault_and_imports_only_what_is_named(d, site, tmp_path):
    assert not (site / "sprung").exists()
    (tmp_path / "a.d").mkdir()
    (tmp_path / "a.d/a.yaml").write_text(
        "\n---\n".join(
            [
                "kind: Server\nname: a\nplugin: inventory\nsettings:\n  asets: x",
                "{kind: Server, name: b, plugin: inventry}",
                "{kind: Server, name: c, plugin: trap}",
                "{kind: Server, name: d, plugin: unannotated}",
                "{kind: Server, name: e, plugin: awkward, settings: {control: x, sizes: [many]}}",
                "{kind: Server, name: f, plugin: awkward, command: [x]}",
                "{kind: Agent, name: a, generator: {provider: relay, model: m}, "
                "prompt_builder: {plugin: awkward, settings: {a: 1}}}",
                "{kind: Agent, name: b, prompt_builder: {plugin: awkward}}",
                "{kind: Agent, name: c, generator: {provider: openai, model: m, settings: {a: 1}}}",
                "{kind: Runtime, audit: {sinks: [{plugin: archive}, {plugin: Archive}]}}",
                "{kind: Guard, name: g, plugin: freeze}",
            ]
        )
    )
    done = epicctl("check", tmp_path, env=d.env)
    expected = [
        '4: the plug-in "inventory" needs "quarantine"',
        '5: unknown key "asets" in the plug-in "inventory"; did you mean "assets"?',
        '7: there is no plug-in "inventry" in epicd.tools; did you mean "inventory"?',
        '9: the plug-in "trap" cannot be loaded: it raised ImportError: no such library',
        '11: the plug-in "unannotated" must annotate',
        '13: sizes[0] of the plug-in "awkward": it must be a valid integer',
        '15: Server "f": command does not go with plugin',
        '17: the plug-in "awkward" takes no settings',
        '17: the plug-in "relay" needs "ticket"',
        '19: Agent "b": prompt_builder writes for a generator',
        '21: generator of Agent "c": settings is for a plug-in',
        '23: audit of Runtime: two sinks are named "archive"',
        '25: the plug-in "freeze" needs "notice"',
    ]
    said = [line.removeprefix("a.d/a.yaml:") for line in done.stdout.splitlines()]
    assert (done.returncode, [line[: len(start)] for line, start in zip(said, expected, strict=True)]) == (1, expected)
    assert (site / "sprung").exists()


def lines(path):
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def test_each_sink_gets_every_record_in_order_whatever_the_others_do(d):
    archive, control, seen = d.config / "audit.jsonl", d.config / "sink", d.config / "sink.seen"
    awkward = {"plugin": "awkward", "settings": {"control": "sink", "api_token": TOKEN}}
    control.write_text("fail")
    whole = d.records()
    d.reload(
        runtime(audit={"sinks": [*d.runtime["audit"]["sinks"], awkward], "max_size": 1000}), name="main.d/runtime.yaml"
    )
    eventually(lambda: "sink awkward is falling behind" in d.log)
    assert any("the sink awkward is behind" in one["text"] for one in d.get("/v1/doctor"))
    control.write_text("hang")
    eventually(lambda: lines(seen)[-1][0] == "hang")
    run = d.call("assets.get_asset", {"ip": "10.1.2.3"})
    eventually(lambda: any((one["type"], one["run"]) == ("run.completed", run["id"]) for one in lines(archive)))
    assert d.records()[: len(whole)] == whole == lines(archive)[: len(whole)], "nothing is pruned under a sink"

    d.stop()
    assert (d.process.poll(), lines(archive)[-1]["type"]) == (0, "daemon.stopped")
    control.write_text("take")
    d.start()
    eventually(lambda: lines(seen)[-1][0] == "take")
    d.post("/v1/reload")
    eventually(lambda: d.records(type="audit.pruned"))
    d.stop()

    records = lines(archive)
    every = list(range(1, len(records) + 1))
    assert [one["seq"] for one in records] == [id_ for how, ids in lines(seen) if how == "take" for id_ in ids] == every
    again = [chain.line(chain.with_hash(Record(**one | {"data": canonical(one["data"])}))) for one in records]
    assert b"".join(again) == archive.read_bytes()
    assert ("no room for [secret]" in d.log, TOKEN in d.log) == (True, False)
