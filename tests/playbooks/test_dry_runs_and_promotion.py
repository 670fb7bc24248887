"""A dry run from the terminal and from Python, and a run written out as a test."""

import json

import pytest
from tests.playbooks.books import FAIL, call
from tests.support.documents import agent
from tests.support.scripted import order

import epicd
from epicd.config.files import ConfigFiles, read_files
from epicd.config.offline import load_offline
from epicd.daemon.rehearsal.suites import run_suites

IP = "{{ event.ip }}"
BLOCK = call("block", ip=IP) | {"undo": {"call": "s.unblock", "with": {"ip": IP}, "after": "1h"}}
CHILD = agent("child", steps=[call("tag", ip=IP)], output="event.ip")
ODD = {"text": "${HOME} 1e3\n\u2028\x85é\x7f", "${key}": ["95", "0o7", "true", "null", None, 1e-7, {}]}


def test_a_dry_run_shows_each_change_with_its_tier_and_undo(d):
    steps = [call("read"), BLOCK, {"wait": "1d"}, {"playbook": "child", "with": {"ip": IP}}]
    d.reload(agent("book", steps=steps), CHILD, name="books.d/book.yaml")
    done = d.ctl("run", "book", "--dry-run", "--event", '{"ip": "http://a//b"}')
    assert (done.returncode, d.sent()) == (0, ["read"])
    assert done.stdout.partition("This was a dry run. ")[2].splitlines() == [
        "It held back 2 calls:",
        "",
        '1. s.block ip="http://a//b"',
        '  tier       approve: policy "p" lists "block" under approve',
        '  undo       s.unblock ip="http://a//b", 1h after the call succeeds',
        "",
        '2. s.tag ip="http://a//b"',
        '  tier       auto: policy "p" lists "s.tag" under auto',
        "  undo       none",
    ]


def test_the_python_client_has_dry_runs_outputs_and_undos(d):
    tag = call("tag", ip=IP) | {"undo": {"call": "s.untag", "with": {"ip": IP}}}
    d.reload(agent("book", steps=[tag], output="event.ip"), name="books.d/book.yaml")
    with epicd.Client(d.socket) as client:
        dry = client.run("book", event={"ip": "a"}, dry_run=True)
        assert (dry.dry_run, dry.calls[0].state, dry.undos, d.sent()) == (True, "simulated", (), [])
        assert dry.calls[0].undo == epicd.Inverse(tool="s.untag", arguments={"ip": "a"}, after=None)
        run = client.run("book", event={"ip": "b"})
        assert (run.output, [one.state for one in run.undos]) == ("b", ["outstanding"])
        assert ([one.state for one in client.undo(run.id).undos], d.sent()) == (["done"], ["tag", "untag"])


def failures(d, text, change=("", "")):
    files = read_files(d.config)
    contents = {name: content.replace(*map(str.encode, change)) for name, content in files.contents.items()}
    (report,) = run_suites(load_offline(ConfigFiles(files.root, contents | {"t.d/t.yaml": text.encode()}, ())))
    return report.failures


def promoted(d, run):
    done = d.ctl("runs", "promote", run["id"], "--test")
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_promoted_test_passes_and_notices_a_changed_playbook(d):
    steps = [
        {"parallel": [call("read", "found", ips=["a", "b", "c"]), call("get", **FAIL) | {"optional": True}]},
        call("get", odd="{{ event.odd }}"),
        call("block", ip="{{ item }}")
        | {"for_each": "steps.found.ips", "undo": {"call": "s.unblock", "with": {"ip": "{{ item }}"}, "after": "1h"}}
        | {"on_error": [call("put", why="{{ error.reason }}", at="{{ step_time }}")]},
        call("wipe") | {"optional": True},
        {"ask": order("s.read", asked=1)},
        {"id": "sub", "playbook": "child", "with": {"ip": IP}},
    ]
    run = d.play(*steps, others=[CHILD], settings={"output": "steps.sub"}, event={"ip": "::1", "odd": ODD})
    assert "it is waiting" in d.ctl("runs", "promote", run["id"], "--test").stderr
    for approval, verb in zip(reversed(d.approvals(run)), ("approve", "deny", "approve"), strict=True):
        d.post(f"/v1/approvals/{approval}/{verb}")
    text = promoted(d, d.ended(run))
    assert failures(d, text) == [], text
    assert "s.unblock" in failures(d, text, ("after: 1h", "extend: true"))[0].message
    assert 'expected s.tag ip="::1"' in failures(d, text, ("s.tag\n  with", "s.put\n  with"))[0].message
    assert d.reload(text, name="t.d/t.yaml")["error"] is None
    assert json.loads(d.ctl("check", d.config, "--json").stdout)["faults"] == []
    d.reload(agent("none"), name="t.d/t.yaml")


@pytest.mark.parametrize(
    ("steps", "dry_run"),
    [
        ([call("read", **FAIL) | {"retry": 1}, call("tag")], False),
        ([{"steps": [call("block")], "timeout": "200ms"}], False),
        ([BLOCK, call("wipe")], True),
    ],
)
def test_a_run_that_went_wrong_or_was_dry_can_be_promoted(d, steps, dry_run):
    run = d.ended(d.play(*steps, event={"ip": "a"}, dry_run=dry_run))
    assert failures(d, text := promoted(d, run)) == [], text


def test_a_planned_run_is_promoted_with_its_playbook(d):
    run = d.decide(d.run(order("s.read", ip="203.0.113.9") + order("s.block", ip="203.0.113.9")))
    text = promoted(d, run)
    assert (failures(d, text), "kind: Agent" in text) == ([], True)
    assert failures(d, text.replace("call: s.block", "call: s.read"))


def test_a_run_that_a_test_cannot_repeat_is_refused(d):
    run = d.play(call("read", text="{{ event }}"), event="[secret]")
    reply = d.http.get(f"/v1/runs/{run['id']}/test")
    assert (reply.status_code, "hold a secret" in reply.text) == (409, True)
