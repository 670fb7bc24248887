"""Commands that need no daemon."""

import json
import os
import subprocess
import sys
import tomllib
from functools import cache
from importlib.metadata import packages_distributions

import jsonschema
import pytest
import typer
import yaml
from tests.support.daemon import ROOT, epicctl
from tests.support.documents import agent, loaded, policy

from epicd.cli.main import build_app
from epicd.cli.samples import auth_log
from epicd.config.documents import builtin
from epicd.config.faults import ConfigError

_PROVIDERS = cache(packages_distributions)


def test_init_writes_what_check_and_policy_test_pass_and_overwrites_nothing(tmp_path):
    assert epicctl("init", tmp_path, "--model", "Qwen3-4B").returncode == 0
    assert yaml.safe_load((tmp_path / "agents.d/runtime.yaml").read_text())["orchestrator"]["model"].endswith(
        "Q4_K_M.gguf"
    )
    assert epicctl("check", tmp_path).stdout == "The configuration is good: 2 agents, 2 servers, 1 policy.\n"
    assert epicctl("policy", "test", tmp_path).stdout.endswith("5 of 5 cases hold.\n")
    (tmp_path / "agents.d/triage.yaml").write_text("mine")
    assert (epicctl("init", tmp_path).returncode, (tmp_path / "agents.d/triage.yaml").read_text()) == (1, "mine")
    assert epicctl("init", tmp_path / "new", "--model", "gpt").returncode == 2


def test_check_warns_of_a_document_that_lies_outside_the_folders(tmp_path):
    (tmp_path / "agents.d").mkdir()
    for name in ("agents.d/a.yaml", "stray.yaml"):
        (tmp_path / name).write_text("kind: Agent\nname: a")
    (tmp_path / "cases.yaml").write_text("- request: Hello")
    assert epicctl("check", tmp_path).stdout.splitlines() == [
        "stray.yaml:1: warning: this file is not read; move it into a folder such as agents.d",
        "The configuration is good: 1 agent, 0 servers, 0 policies.",
    ]


def test_wait_gives_up_on_a_daemon_that_never_comes(tmp_path):
    done = epicctl("--socket", tmp_path / "none", "wait", "--timeout", 0)
    assert (done.returncode, "cannot reach epicd" in done.stderr) == (1, True)


def test_check_reports_every_fault_as_file_and_line(tmp_path):
    assert "name the folder that holds agents.d" in epicctl("check", tmp_path).stdout
    (tmp_path / "agents.d").mkdir()
    (tmp_path / "agents.d/a.yaml").write_text('kind: Agent\nname: triage\npersnoa: x\n"\\e[2J": 1')
    checked = epicctl("check", tmp_path)
    first, second = checked.stdout.splitlines()
    assert first == 'agents.d/a.yaml:3: unknown key "persnoa" in Agent "triage"; did you mean "persona"?'
    assert (checked.returncode, second.startswith('agents.d/a.yaml:4: unknown key "\\x1b[2J"')) == (1, True)
    assert [fault["line"] for fault in json.loads(epicctl("check", tmp_path, "--json").stdout)["faults"]] == [3, 4]


def test_check_names_what_the_machine_lacks_and_the_faults_of_themes(tmp_path):
    for name, text in {
        "a.d/a.yaml": "kind: Server\nname: w\nbuiltin: [shell, web, documents]\nthemes: themes\n---\n"
        "kind: Server\nname: unused\nbuiltin: [web, documents]\nthemes: absent\n---\n"
        "kind: Knowledge\nname: k\npaths:\n- themes\n- runbooks\n---\nkind: Agent\nname: a\ntools: ['w.*']",
        "themes/acme.yaml": "paper: a4\naccent: puce",
    }.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    checked = epicctl("check", tmp_path, env=os.environ | {"PATH": str(tmp_path)})
    expected = [
        ("themes/acme.yaml:2: accent", "is not a colour"),
        ("a.d/a.yaml:3: warning", "apt install bubblewrap"),
        ("a.d/a.yaml:3: warning", "apt install chromium"),
        ("a.d/a.yaml:9: warning", "absent: No such file"),
        ("a.d/a.yaml:15: warning", "runbooks"),
    ]
    for line, (start, words) in zip(checked.stdout.splitlines(), expected, strict=True):
        assert line.startswith(start) and words in line
    assert checked.returncode == 1


@pytest.mark.parametrize("group", ["web", "calendar", "documents"])
def test_a_missing_extra_is_named_and_installs_all_that_is_looked_for(group, monkeypatch):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = " ".join([*project["dependencies"], *project["optional-dependencies"][group]]).replace("_", "-")
    for module in builtin.GROUPS[group].modules:
        assert any(name.replace("_", "-") in declared for name in _PROVIDERS()[module])
    monkeypatch.setattr(builtin, "find_spec", lambda _: None)
    with pytest.raises(ConfigError, match=rf':3: .*pip install "\.\[{group}\]"'):
        loaded(f"kind: Server\nname: s\nbuiltin: [{group}]")


def test_telemetry_names_its_extra(monkeypatch):
    monkeypatch.setattr("epicd.config.documents.runtime.find_spec", lambda _: None)
    with pytest.raises(ConfigError, match=r'pip install "\.\[otel\]"'):
        loaded("kind: Runtime\ntelemetry: {endpoint: 'http://127.0.0.1:4318'}")


def test_policy_test_fails_on_a_wrong_tier_or_rule_and_needs_no_secrets(tmp_path):
    (tmp_path / "p.d").mkdir()
    (tmp_path / "p.d/p.yaml").write_text(
        "kind: Server\nname: s\ncommand: ['${NOT_SET}']\n---\nkind: Policy\nname: p\ntiers: {auto: [read]}\n---\n"
        "kind: PolicyTest\nname: t\ncases:\n- {name: good, tool: s.read, expect: auto}\n"
        "- {name: tier, tool: s.write, expect: auto}\n- {name: rule, tool: s.read, expect: auto, rule: other}"
    )
    tested = epicctl("policy", "test", tmp_path, "--json")
    assert (tested.returncode, [case["ok"] for case in json.loads(tested.stdout)["cases"]]) == (1, [True, False, False])


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--socket", "/nowhere/socket", "status"], 1, "cannot reach epicd at /nowhere/socket"),
        (["audit", "verify", "--file", "/nowhere"], 1, "No such file"),
        (["audit", "verify", "--file", "-", "--key", "x"], 1, "the key is not"),
        (["demo", "--log", "/nowhere"], 1, "No such file"),
        (["models", "pull", "/nowhere.gguf"], 1, "nowhere.gguf"),
        (["approve"], 2, "Missing argument"),
        (["frobnicate"], 2, "No such command"),
    ],
)
def test_failures_exit_with_1_and_wrong_usage_with_2(arguments, status, message):
    done = epicctl(*arguments)
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (status, True, False), done.stderr


def test_no_usage_line_doubles_its_brackets_or_dots():
    """Typer adds both to an argument's name."""
    commands, names = [typer.main.get_command(build_app())], []
    for command in commands:
        commands += getattr(command, "commands", {}).values()
        names += [one.metavar for one in command.params if one.param_type_name == "argument" and one.metavar]
    assert "ID" in names
    assert [name for name in names if set(name) & set("[].")] == []


@pytest.mark.parametrize(
    ("program", "arguments", "status", "said"),
    [
        ("epicd.cli", ["sample-server", "logs"], 0, ""),
        ("epicd.cli", ["check"], 1, "/nonexistent/.config/epicd"),
        ("epicd.daemon", ["--version"], 0, "epicd "),
        ("epicd.models.pull", ["--help"], 0, "--cache"),
    ],
)
def test_a_user_with_no_account_and_no_home_can_start_each_program(program, arguments, status, said):
    no_account = f"import pwd, runpy; pwd.getpwuid = {{}}.__getitem__; runpy.run_module({program!r}, None, '__main__')"
    done = subprocess.run(
        [sys.executable, "-c", no_account, *arguments], env={}, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (status, "")
    assert said in done.stdout


def test_the_shell_can_complete_commands():
    words = {"_EPICCTL_COMPLETE": "complete_bash", "COMP_WORDS": "epicctl appr", "COMP_CWORD": "1"}
    assert epicctl(env=os.environ | words).stdout.split() == ["approvals", "approve"]


def test_starting_epicctl_imports_nothing_heavy():
    listing = "import sys, epicd.cli.main; epicd.cli.main.build_app(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", listing], capture_output=True, text=True).stdout.split()
    assert "typer" in loaded
    assert {"pydantic", "httpx", "mcp", "numpy", "rich", "yaml", "cryptography"}.isdisjoint(loaded)


def test_an_editor_accepts_the_examples_and_flags_mistakes():
    validator = jsonschema.Draft202012Validator(json.loads((ROOT / "schemas/epicd.schema.json").read_text()))
    documents = [one for path in ROOT.glob("*.d/*.yaml") for one in yaml.safe_load_all(path.read_text())]
    assert (len(documents) > 5, [list(validator.iter_errors(one)) for one in documents]) == (
        True,
        [[]] * len(documents),
    )
    for wrong in (
        {"kind": "Agent", "name": "a", "persnoa": "x"},
        {"kind": "Server", "name": "s", "timeout": 30},
        {"name": "a"},
    ):
        assert not validator.is_valid(wrong)


def test_the_sample_server_reads_both_kinds_of_timestamp_and_is_not_fooled_by_a_user_name(tmp_path):
    (tmp_path / "log").write_bytes(
        b"\xef\xbb\xbfMar  2 03:00:01 h sshd[1]: Invalid user x from 192.0.2.1 port 1\r\n"
        b"Mar  2 03:00:02 h sshd[1]: Failed password for invalid user x from 192.0.2.1 port 1 ssh2\r\n"
        b"Mar  2 03:00:09 h sshd[1]: message repeated 4 times: [ Failed password for x from 192.0.2.1 port 1 ssh2]\n"
        b"2026-03-02T03:01:00.1+01:00 h sshd-session[2]: "
        b"Connection closed by authenticating user root 2001:db8::7 port 2 [preauth]\n"
        b"2026-03-02T03:02:00+0100 h sshd[3]: "
        b"Failed password for invalid user a from 10.0.0.1 port 9 ssh2 from 2001:db8::7 port 3 ssh2\n"
        b"2026-03-02T03:03:00Z h sudo: \xff Failed password for root from 10.0.0.2 port 4 ssh2\n"
    )
    assert [(one["ip"], one["count"]) for one in auth_log.failures(tmp_path / "log")] == [
        ("192.0.2.1", 5),
        ("2001:db8::7", 2),
    ]


def test_the_sample_server_counts_pam_and_too_many_attempts_but_no_failure_twice(tmp_path):
    pam = "logname= uid=0 euid=0 tty=ssh ruser= rhost="
    lines = [
        f"sshd(pam_unix)[1]: authentication failure; {pam}192.0.2.1  user=x rhost=10.0.0.1",
        f"sshd(pam_unix)[1]: 2 more authentication failures; {pam}192.0.2.1 ",
        f"sshd(pam_unix)[2]: authentication failure; {pam}192.0.2.1",
        f"sshd[3]: pam_unix(sshd:auth): authentication failure; {pam}192.0.2.2  user=root",
        *["sshd[3]: Failed password for root from 192.0.2.2 port 3 ssh2"] * 2,
        f"sshd[3]: PAM 1 more authentication failure; {pam}192.0.2.2  user=root",
        "sshd[4]: error: maximum authentication attempts exceeded for root from 192.0.2.3 port 4 ssh2 [preauth]",
        "sshd[4]: Disconnecting authenticating user root 192.0.2.3 port 4: Too many authentication failures [preauth]",
        "sshd[5]: Disconnecting invalid user a 192.0.2.4 port 5: Change of username: (a) -> (x 10.0.0.1 port 22,b)",
        "sshd[6]: Failed publickey for a from 192.0.2.4 port 6 ssh2: RSA-CERT ID x from 10.0.0.1 port 22 (serial 0)",
        "sshd[7]: Failed publickey for invalid user x from 10.0.0.1 port 22 ssh2: x from 192.0.2.4 port 7 ssh2: RSA",
        "sshd[8]: Connection closed by invalid user x 10.0.0.1 port 22 UNKNOWN port 65535 [preauth]",
        "sshd[9]: Failed publickey for a from 192.0.2.5 port 9 ssh2: RSA SHA256:2nWk",
    ]
    (tmp_path / "log").write_text("".join(f"Mar  2 03:00:01 h {line}\n" for line in lines))
    counts = {one["ip"]: one["count"] for one in auth_log.failures(tmp_path / "log")}
    assert counts == {"192.0.2.1": 4, "192.0.2.2": 2, "192.0.2.3": 1, "192.0.2.5": 1}


@pytest.mark.parametrize(("attackers", "note"), [(150, None), (10_001, "These are the first 10,000 of 10,001 rows.")])
def test_the_sample_server_lists_every_address_or_says_that_it_does_not(daemon, tmp_path, attackers, note):
    line = "Mar  2 03:00:01 h sshd[1]: Failed password for root from 2001:db8::{:x} port 1 ssh2\n"
    (log := tmp_path / "log").write_text("".join(map(line.format, range(attackers))))
    server = {"kind": "Server", "name": "logs", "command": ["epicctl", "sample-server", "logs", str(log)]}
    (call,) = daemon.write(server, agent(), policy(tiers={"auto": ["*"]})).start().call("logs.failed_logins")["calls"]
    assert (len(json.loads(call["result"])), call.get("note") or None) == (min(attackers, 10_000), note)
