"""Privileged commands, from a daemon of an ordinary user to real nftables in the helper's own network namespace."""

import grp
import json
import os
import socket
import sys
from contextlib import contextmanager

import pytest
import yaml
from tests.commands.documents import command, faults, script, server
from tests.support.daemon import Daemon, epicctl, eventually
from tests.support.documents import agent, policy
from tests.support.helper import Helper
from tests.tools.boxes import ORDINARY, as_ordinary_user, given, refusal

BLOCK = ["nft", "add", "element", "inet", "epicd", "blocked"]
IP = {"ip": {"format": "ipv4", "required": True}}
COMMANDS = {
    "block": command(*BLOCK, "{ {{ args.ip }} timeout 1h }", effect="write", parameters=IP),
    "list": command("nft", "--json", "list", "set", "inet", "epicd", "blocked", output="json"),
    "whoami": script("id -u; pwd; env | cut -d= -f1 | sort; ls /proc/$$/fd", output="lines"),
    "flood": command("yes"),
    "stop_helper": script("kill -TERM $PPID; sleep 0.2; echo finished", effect="write"),
    "kill_helper": script("kill -KILL $PPID", effect="write"),
}
FIREWALL = server("fw", commands=COMMANDS, privileged=True)
GREET = "import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); print(s.recv(999).decode())"


@pytest.fixture(scope="module")
def helper(tmp_path_factory):
    """The helper has a folder of its own here, so that the two definitions can differ."""
    root = tmp_path_factory.mktemp("root")
    (root / "privileged.d").mkdir()
    (root / "privileged.d/fw.yaml").write_text(yaml.safe_dump_all([agent(), FIREWALL]))
    with Daemon(tmp_path_factory.mktemp("daemon"), scripted=True) as d, Helper(d, root) as helper:
        child = server(commands={"greet": command(sys.executable, "-Sc", GREET, str(helper.socket), output="json")})
        hold = policy({"name": "hold", "match": "fw.block", "tier": "approve"}, tiers={"auto": ["*"]})
        as_ordinary_user(d.write(FIREWALL, child, agent(), hold))
        helper.pid_file.parent.chmod(0o1777)  # the helper's files are root's, beside the daemon's socket
        os.chown(helper.pid_file.parent, 0, 0)
        d.start()
        helper.admit()
        helper.nft("add table inet epicd; add set inet epicd blocked { type ipv4_addr; flags timeout; }")
        yield helper


@contextmanager
def defined(helper, *documents):
    file = helper.config / "privileged.d/fw.yaml"
    before = file.read_text()
    file.write_text(yaml.safe_dump_all(documents))
    try:
        yield
    finally:
        file.write_text(before)


def exchange(helper, request):
    """This process stands in for a daemon that sends what the real one would have refused."""
    helper.admit(os.getpid())
    try:
        with socket.socket(socket.AF_UNIX) as client, client.makefile() as replies:
            client.connect(str(helper.socket))
            assert json.loads(replies.readline())["refusal"] is None
            client.sendall(request if isinstance(request, bytes) else json.dumps(request).encode() + b"\n")
            return json.loads(replies.readline())
    finally:
        helper.admit()


def test_an_approved_block_reaches_nftables(helper):
    d = helper.daemon
    run = d.call("fw.block", {"ip": "192.0.2.7"})
    assert d.get("/v1/approvals")[0]["diff"] == " ".join(BLOCK) + ' "{ 192.0.2.7 timeout 1h }"\n# runs as root'
    assert "192.0.2.7" not in helper.nft("list ruleset")
    assert d.decide(run)["calls"][0]["state"] == "succeeded"
    assert "192.0.2.7 timeout 1h" in helper.nft("list ruleset")
    assert given(d, "fw.list")["nftables"][1]["set"]["elem"][0]["elem"]["val"] == "192.0.2.7"
    assert "ran fw.block: status 0" in helper.log
    assert faults(d) == []


def test_a_command_runs_as_root_within_its_limits_and_inherits_nothing(helper):
    assert [one for one in given(helper.daemon, "fw.whoami") if one not in ("PWD", "SHLVL", "_")] == [
        *"0/",
        "PATH",
        *"012",
    ]
    assert "max_output" in refusal(helper.daemon, "fw.flood")


def test_only_the_daemons_own_process_is_answered(helper):
    assert "the helper answers only the process that" in given(helper.daemon, "c.greet")["refusal"]
    with socket.socket(socket.AF_UNIX) as client:  # not even root
        client.connect(str(helper.socket))
        assert b"answers only" in client.recv(999)


def test_a_pid_file_that_is_stale_or_not_roots_admits_nobody(helper):
    os.utime(helper.pid_file, (1e9, 1e9))
    assert "does not name a running daemon" in faults(helper.daemon)[0]
    helper.admit()
    os.chown(helper.pid_file, ORDINARY, 0)
    assert "must belong to root" in faults(helper.daemon)[0]
    os.chown(helper.pid_file, 0, 0)


@pytest.mark.parametrize(
    ("name", "arguments", "argv", "reason"),
    [
        ("block", {"ip": "192.0.2.8, 192.0.2.9"}, [*BLOCK, "{ 192.0.2.8, 192.0.2.9 timeout 1h }"], "an IPv4 address"),
        ("block", {"ip": "192.0.2.8", "more": 1}, [*BLOCK, "{ 192.0.2.8 timeout 1h }"], "do not fit"),
        ("block", {}, BLOCK, "do not fit"),
        ("block", {"ip": "192.0.2.8"}, [*BLOCK, "{ 192.0.2.8 }"], "another argv"),
        ("other", {}, ["true"], "has no command fw.other"),
    ],
)
def test_the_helper_checks_a_request_itself(helper, name, arguments, argv, reason):
    reply = exchange(helper, {"server": "fw", "command": name, "invocation": {"arguments": arguments, "argv": argv}})
    assert (reason in reply["refusal"], reply["finished"]) == (True, None)
    assert "192.0.2.8" not in helper.nft("list ruleset")


@pytest.mark.parametrize("junk", [b"\xff\x00\n", b"[]\n", b"[" * 10_000 + b"\n", b"a" * (4 << 20) + b"a"], ids=len)
def test_junk_is_refused(helper, junk):
    assert "malformed, or larger than 4 MiB" in exchange(helper, junk)["refusal"]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"privileged": False}, 'finds no privileged Server "fw"'),
        ({"commands": {"list": command("true")}}, "another argv"),
        ({"commands": {"list": command("no-such-program")}}, 'there is no program "no-such-program"'),
        ({"env": {"A": "${file:/etc/hostname}"}}, "cannot use ${...}"),
        ({"commands": {"list": command("true", parameters={"x": {}})}}, "would pass any text"),
    ],
)
def test_roots_file_decides_and_is_read_for_each_call(helper, changes, reason):
    with defined(helper, FIREWALL | changes):
        assert reason in refusal(helper.daemon, "fw.list")


@pytest.mark.parametrize("name", ["privileged.d/fw.yaml", "privileged.d", "."])
def test_a_file_that_another_user_could_change_is_refused(helper, name):
    path = helper.config / name
    mode = path.stat().st_mode
    path.chmod(mode | 0o020)
    assert f"chmod go-w {path}`" in refusal(helper.daemon, "fw.list")
    path.chmod(mode)
    os.chown(path, ORDINARY, 0)
    assert f"{path} must belong to root" in refusal(helper.daemon, "fw.list")
    assert f"{path} must belong to root" in faults(helper.daemon)[0]
    os.chown(path, 0, 0)


def test_a_program_that_another_user_could_change_is_refused(helper):
    (theirs := helper.daemon.folder / "program").symlink_to("/bin/true")
    (link := helper.config / "program").symlink_to(theirs)
    with defined(helper, FIREWALL | {"commands": {"list": command(str(link))}}):
        assert f"{helper.daemon.folder} must belong to root" in refusal(helper.daemon, "fw.list")


def test_check_and_doctor_say_what_is_missing(helper):
    d = helper.daemon
    said = epicctl("check", d.config, env=d.env | {"EPICD_HELPER_SOCKET": str(d.folder / "none")}).stdout
    assert "the helper reads only privileged.d" in said and "systemctl enable --now epicd-helper.socket" in said
    os.chown(helper.socket, 0, grp.getgrnam("adm").gr_gid)
    helper.socket.chmod(0o660)
    assert "without the group adm" in faults(d)[0]
    helper.socket.chmod(0o666)


def test_a_call_outlasts_a_stop_is_unknown_after_a_crash_and_waits_for_the_helper(helper):
    d = helper.daemon
    assert given(d, "fw.stop_helper") == "finished\n"
    helper.stop()
    run = d.call("fw.kill_helper", wait=0)
    eventually(lambda: "there is no helper at" in str(d.get(f"/v1/runs/{run['id']}")["calls"]))
    helper.start().socket.chmod(0o666)
    eventually(lambda: d.get(f"/v1/runs/{run['id']}")["calls"][0]["state"] == "unknown")
