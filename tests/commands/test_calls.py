"""Commands that the daemon runs itself."""

import grp
import json
import os
import re
import signal
from pathlib import Path

import pytest
from tests.commands.documents import command, faults, script, server
from tests.support import needs
from tests.support.daemon import Daemon, epicctl, eventually
from tests.support.documents import agent, policy
from tests.tools.boxes import FREE, as_ordinary_user, given, refusal, sleepers

TEXT = {"x": {}}
EACH = 'for word; do printf "%s\\n" "$word"; done'


def words(*run, parameters=TEXT):
    """Gives the arguments that the program received."""
    return script(EACH, *run, parameters=parameters, output="lines")


COMMANDS = {
    "echo": command("printf", "%s", "{{ args.x }}", parameters=TEXT),
    "plain": words("{{ args.x }}"),
    "ended": words("--", "{{ args.x }}"),
    "inside": words("--name={{ args.x }}"),
    "allowed": words("{{ args.x }}", parameters={"x": {"allow_dash": True}}),
    "listed": words("{{ args.x }}", parameters={"x": {"enum": ["-a"]}}),
    "joined": words("{{ args.x }}{{ args.y }}", parameters={"x": {"allow_dash": True}, "y": {}}),
    "number": words("{{ args.x }}", parameters={"x": {"type": "integer", "default": 7}}),
    "many": words("{{ args.x }}", parameters={"x": {"type": "array"}}),
    "flags": words({"when": "args.x", "add": ["-n", "{{ args.x }}"]}, 5, True),
    "port": words("{{ args.x.split(':')[1] }}"),
    "addresses": words("{{ args.x }}", parameters={"x": {"type": "array", "format": "ip"}}),
    "read_file": command("cat", "--", "{{ args.x }}", parameters=TEXT),
    "env": command("env", output="lines"),
    "json": command("printf", "{{ args.x }}", parameters=TEXT, output="json"),
    "jsonl": command("printf", "{{ args.x }}", parameters=TEXT, output="jsonl"),
    "lines": command("printf", "{{ args.x }}", parameters=TEXT, output="lines"),
    "exit": script(
        "echo out; echo why >&2; exit {{ args.x }}", parameters={"x": {"type": "integer"}}, exit_codes=[0, 1]
    ),
    "secret": command("true", "--with=${file:token}"),
    "stdin": command("cat"),
    "slow": script("sleep 7301 & sleep 7301", timeout="300ms"),
    "slow_write": script("exec sleep 7302", timeout="300ms", effect="write"),
    "killed_write": script("kill -KILL $$", effect="write"),
    "leaves": script("sleep 7303 & echo done"),
    "flood": command("yes"),
    "loud_write": script("head -c 300M /dev/zero; head -c 300M /dev/zero >&2; touch finished", effect="write"),
    "missing": command("no-such-program"),
    "junk_program": command("./junk", exit_codes=[0, 1]),
    "restart": command("touch", "--", "{{ args.x }}", parameters=TEXT, effect="write"),
}
HOLD = policy({"name": "hold", "match": ["c.restart", "c.missing"], "tier": "approve"}, tiers={"auto": ["*"]})


def documents(**changed):
    main = server(commands=COMMANDS | changed, env={"TOKEN": "${file:token}", "REGION": "north"}, retries=0)
    return main, agent(), HOLD


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("commands"), scripted=True) as d:
        (d.config / "token").write_text("a-very-'hidden\" \\välue")
        (d.config / "junk").write_bytes(b"\x00\x01")
        (d.config / "junk").chmod(0o755)
        yield d.write(*documents()).start()


@pytest.mark.parametrize(
    "value", ["a b", "$(touch made); `id` | *", "'\"\\", "", "two\nlines", "{{ 1 }} ${HOME}", "é 日"]
)
def test_a_value_stays_one_argument(d, value):
    assert d.call("c.echo", {"x": value})["calls"][0]["result"] == value


@pytest.mark.parametrize(
    ("tool", "arguments", "argv"),
    [
        ("plain", {}, []),
        ("ended", {"x": "-rf"}, ["--", "-rf"]),
        ("inside", {"x": "-1h"}, ["--name=-1h"]),
        ("inside", {}, []),
        ("allowed", {"x": "-rf"}, ["-rf"]),
        ("listed", {"x": "-a"}, ["-a"]),
        ("number", {}, ["7"]),
        ("number", {"x": 5.0}, ["5"]),
        ("many", {"x": ["a b", "c"]}, ["a b", "c"]),
        ("flags", {"x": "3"}, ["-n", "3", "5", "true"]),
        ("flags", {}, ["5", "true"]),
        ("port", {"x": "a:80"}, ["80"]),
        ("addresses", {"x": ["192.0.2.1", "2001:db8::1"]}, ["192.0.2.1", "2001:db8::1"]),
    ],
)
def test_the_argv(d, tool, arguments, argv):
    assert given(d, f"c.{tool}", **arguments) == argv


@pytest.mark.parametrize(
    ("tool", "arguments", "reason"),
    [
        ("plain", {"x": "--help"}, 'x begins with "-"'),
        ("plain", {"x": "--"}, 'x begins with "-"'),
        ("number", {"x": -1}, 'x begins with "-"'),
        ("many", {"x": ["a", "-b"]}, 'x begins with "-"'),
        ("joined", {"x": "", "y": "-b"}, 'y begins with "-"'),
        ("flags", {"x": "-b"}, 'x begins with "-"'),
        ("port", {"x": "a:-b"}, 'x begins with "-"'),
        ("port", {"x": "a"}, "has no value"),
        ("addresses", {"x": ["192.0.2.1", "192.0.2"]}, "x must be an IP address"),
        ("plain", {"x": "a" * 100_000}, "longer than 100,000 bytes"),
        ("plain", {"y": "a"}, "do not fit"),
    ],
)
def test_a_bad_value_is_refused(d, tool, arguments, reason):
    assert reason in refusal(d, f"c.{tool}", "denied", **arguments)


def test_output_as_lines_or_json(d):
    assert given(d, "c.lines", x=r"a\r\n\nb\fc") == ["a", "", "b\fc"]
    assert given(d, "c.lines", x=r"\377\0ok\n") == ["\ufffd\ufffdok"]
    assert given(d, "c.json", x='{"a": [1]}') == {"a": [1]}
    assert given(d, "c.jsonl", x=r'{"a": 1}\n2\n') == [{"a": 1}, 2]
    assert "the output of printf is not valid JSON" in refusal(d, "c.json", x=r"\377\0\1")


def test_exit_codes(d):
    assert given(d, "c.exit", x=1) == "out\n"
    assert refusal(d, "c.exit", x=2) == "sh exited with status 2: why"
    assert "Exec format error" in refusal(d, "c.junk_program")  # although 1 would be a success
    assert "killed by signal 9" in refusal(d, "c.killed_write", "unknown")


def test_a_command_has_only_its_own_environment_and_no_input(d):
    env = dict(line.split("=", 1) for line in given(d, "c.env"))
    assert env == {"PATH": env["PATH"], "TOKEN": "[secret]", "REGION": "north"}
    assert given(d, "c.stdin") == ""


def test_the_audit_log_has_the_argv_without_its_secrets(d):
    run = d.call("c.secret")
    records = json.dumps(d.records(run=run["id"]))
    assert "--with=[secret]" in records and "hidden" not in records + json.dumps(run)


def test_a_value_cannot_reach_the_daemons_files(d):
    assert "No such file" in refusal(d, "c.read_file", x=str(d.state / "seal.key"))
    assert "Permission denied" in refusal(d, "c.read_file", x="token")
    assert "kind: Server" in given(d, "c.read_file", x="main.d/main.yaml")


def test_no_process_outlives_its_call(d):
    assert refusal(d, "c.slow") == "sh was stopped at its timeout of 0.3s"
    assert "timeout of 0.3s" in refusal(d, "c.slow_write", "unknown")
    assert given(d, "c.leaves") == "done\n"
    eventually(lambda: not [one for mark in (7301, 7302, 7303) for one in sleepers(mark)])


def test_a_flood_stops_a_read_but_not_a_write_in_bounded_memory(d):
    def peak():
        return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{d.process.pid}/status").read_text())[1]) << 10

    before = peak()
    assert refusal(d, "c.flood") == "yes printed more than its max_output of 1,048,576 bytes"
    assert "succeeded, but its output is not kept: sh printed more" in given(d, "c.loud_write")
    assert (d.config / "finished").exists()
    assert peak() - before < 100 << 20


def test_the_approver_sees_the_argv_and_only_that_argv_runs(d):
    run = d.call("c.restart", {"x": "it's\x1b[2K new"})
    (approval,) = d.get("/v1/approvals")
    assert approval["diff"] == r'''touch -- "it's\u001b[2K new"'''
    assert approval["diff"] in d.ctl("approvals").stdout
    assert not list(d.config.glob("it*"))
    assert d.decide(run)["calls"][0]["state"] == "succeeded"
    assert (d.config / "it's\x1b[2K new").exists()

    run = d.call("c.restart", {"x": "second"})
    d.reload(*documents(restart=COMMANDS["restart"] | {"run": ["mkdir", "--", "{{ args.x }}"]}))
    (call,) = d.decide(run)["calls"]
    assert (call["state"], "definition has changed" in call["reason"]) == ("failed", True)
    assert not (d.config / "second").exists()


def test_the_approver_sees_an_undos_argv_and_an_edited_command_needs_no_acceptance(d):
    step = {"call": "c.restart", "with": {"x": "paired"}, "undo": {"call": "c.plain", "with": {"x": "{{ event }}"}}}
    d.reload(*documents(restart=COMMANDS["restart"] | {"description": "Edited."}), agent("book", steps=[step]))
    assert d.run("", "book", event="a b")["calls"][0]["undo"]["command_line"].endswith('"a b"')
    (refused,) = d.run("", "book", event="-rf")["calls"]
    assert (refused["state"], "its undo" in refused["reason"]) == ("failed", True)
    d.reload(*documents())


def test_a_missing_program_is_named_and_nobody_is_asked(d):
    problem = 'there is no program "no-such-program"; install it'
    assert problem in refusal(d, "c.missing")
    assert any(one.startswith(f"c.missing: {problem}") for one in faults(d))
    assert re.search(rf"main.d/main.yaml:\d+: warning: c.missing: {problem}", epicctl("check", d.config).stdout)
    offline = epicctl("--socket", d.folder / "none", "doctor", "--config", d.config, "--state", d.state, "--json")
    assert any(one["level"] == "fault" and problem in one["text"] for one in json.loads(offline.stdout)["findings"])


def test_a_playbook_with_a_bad_value_fails_and_a_command_dies_with_the_daemon(daemon):
    commands = {"plain": COMMANDS["plain"], "wait": script("exec sleep 7304", effect="write")}
    daemon.write(server(commands=commands), agent(steps=[{"call": "c.plain", "with": {"x": "-a"}}]), FREE).start()
    assert daemon.run("go")["state"] == "failed"
    daemon.call("c.wait", wait=0)
    eventually(lambda: sleepers(7304))
    daemon.stop(signal.SIGKILL)
    eventually(lambda: not sleepers(7304))


def test_a_missing_permission_names_the_group_or_the_setting(daemon):
    needs.root()
    log, program, nft = (daemon.folder / name for name in ("auth.log", "tool", "nft"))
    commands = {
        "log": command("tail", str(log)),
        "tool": command(str(program)),
        "journal": command("true", groups=["systemd-journal", "adm"]),
        "rules": command(str(nft)),
        "any": command("cat", "{{ args.x }}", parameters=TEXT),
    }
    as_ordinary_user(daemon.write(server(commands=commands), agent(), FREE))
    for path, mode in {log: 0o640, program: 0o750, nft: 0o755}.items():
        path.touch()
        path.chmod(mode)
        os.chown(path, 0, grp.getgrnam("adm").gr_gid)
    daemon.start()
    assert "SupplementaryGroups=adm" in refusal(daemon, "c.tool")
    assert "needs the group systemd-journal or adm" in refusal(daemon, "c.journal")
    assert "Permission denied" in refusal(daemon, "c.any", x=str(log))
    found = dict(one.split(": ", 1) for one in faults(daemon))
    assert found.keys() == {f"c.{name}" for name in commands}
    assert f"no permission for {log} without the group adm; add SupplementaryGroups=adm" in found["c.log"]
    assert "CAP_NET_ADMIN" in found["c.rules"] and "privileged: true" in found["c.rules"]
    assert "SupplementaryGroups=" in found["c.any"]
    given(daemon, "c.any", x="/dev/null")
    assert len(faults(daemon)) == 4
