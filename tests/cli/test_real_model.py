"""Requests in plain words, with the real model and real MCP servers."""

import json
import subprocess

import pytest
from tests.support import needs
from tests.support.daemon import Daemon, epicctl, result
from tests.support.documents import agent, policy


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("real")) as d:
        epicctl("init", d.config)
        time = {"kind": "Server", "name": "time", "command": ["mcp-server-time"]}
        example = {"request": "who is knocking?", "tool": "logs.failed_logins"}
        own = [agent("clock", ["time.*"]), agent("taught", ["logs.*", "firewall.*", "time.*"], examples=[example])]
        yield d.write(time, *own, policy(tiers={"auto": ["time.*", "git.git_log", "git.git_status"]})).start()


def test_the_time_server(d):
    run = d.run("What time is it in Tokyo?", agent="clock")
    assert [(call["tool"], call["arguments"]) for call in run["calls"]] == [
        ("time.get_current_time", {"timezone": "Asia/Tokyo"})
    ]
    assert result(run)["datetime"] in run["answer"]
    run = d.run("Convert 14:30 from Europe/London to America/New_York", agent="clock")
    assert run["calls"][0]["arguments"] == {
        "source_timezone": "Europe/London",
        "time": "14:30",
        "target_timezone": "America/New_York",
    }
    assert 'epicd_model_latency_seconds_count{operation="choose"}' in d.http.get("/metrics").text


def test_the_git_server_on_a_real_repository(d):
    repository = d.folder / "repository"
    git = [needs.program("git"), "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "--quiet", repository], check=True)
    for message in ("Lay the keel", "Raise the mast", "Paint the hull"):
        subprocess.run([*git, "-C", repository, "commit", "--quiet", "--allow-empty", "-m", message], check=True)
    d.reload(
        {"kind": "Server", "name": "git", "command": ["mcp-server-git"], "arguments": {"repo_path": str(repository)}},
        agent("coder", ["git.*"]),
        name="git.d/git.yaml",
    )
    d.call("git.git_status", {}, agent="coder")

    # The small model's choice can turn on a temporary folder's name, so no request has one.
    answer = d.run("Show the last 2 commits", agent="coder")["answer"]
    assert ["Paint the hull" in answer, "Raise the mast" in answer, "Lay the keel" in answer] == [True, True, False]
    run = d.run("Create a branch named hotfix", agent="coder")
    assert (run["state"], (repository / ".git/refs/heads/hotfix").exists()) == ("waiting", False)
    assert (d.decide(run)["state"], (repository / ".git/refs/heads/hotfix").exists()) == ("completed", True)


def test_what_init_wrote_works(d):
    assert "203.0.113.45" in d.ctl("run", "triage", "Which addresses have failed logins?").stdout
    assert d.run("Block 10.20.0.14", agent="triage")["calls"][0]["rule"] == "default/never-block-our-own-network"
    assert d.decide(d.run("", agent="ssh-guard"))["state"] == "completed"
    assert (d.config / "blocked.txt").read_text() == "203.0.113.45\n"
    assert len(d.run("", agent="ssh-guard")["calls"]) == 2


def test_an_example_teaches_the_planner_a_wording(d):
    planned = json.loads(d.ctl("plan", "taught", "who is knocking today?", "--json").stdout)
    assert (planned["tool"], planned["shortlist"][0]["tool"]) == ("logs.failed_logins",) * 2


def test_the_demo_blocks_the_attacker_once_approved(tmp_path):
    done = epicctl("demo", "--yes", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    for part in ("synthetic", "The block list holds: 203.0.113.45", "approval.approved", "The chain verifies"):
        assert part in done.stdout


def test_the_demo_takes_a_log_of_ones_own_and_a_no(tmp_path):
    lines = [
        f"2026-03-02T03:00:{n:02}Z h sshd[{n}]: Failed password for root from 198.51.100.{7 + n // 9} port {n} ssh2"
        for n in range(1, 13)
    ]
    (tmp_path / "auth.log").write_text("\n".join(lines))
    done = epicctl("demo", "--log", "auth.log", cwd=tmp_path, input="n\n")
    assert done.returncode == 0, done.stderr
    for part in ('firewall.block_ip (ip: "198.51.100.7") was denied', "The block list holds: nothing"):
        assert part in done.stdout


def test_a_follow_up_resolves_against_earlier_turns_and_a_question_can_be_answered(d):
    blocked = d.decide(d.run("Block 198.51.100.77", agent="triage"))
    (call,) = d.run("now unblock it", agent="triage", thread=blocked["thread"])["calls"]
    assert (call["tool"], call["arguments"]) == ("firewall.unblock_ip", {"ip": "198.51.100.77"})
    asked = d.run("Block an IP address", agent="triage")
    assert (asked["calls"], "?" in asked["answer"]) == ([], True)
    (call,) = d.run("192.0.2.44", agent="triage", thread=asked["thread"])["calls"]
    assert (call["tool"], call["arguments"]) == ("firewall.block_ip", {"ip": "192.0.2.44"})


def test_the_embedded_model_can_word_an_answer_and_nothing_leaves(d):
    d.reload(agent("inward", ["time.*"], generator={"provider": "llama.cpp"}), name="inward.d/a.yaml")
    run = d.run("What time is it in Tokyo?", agent="inward")
    (record,) = d.records(run=run["id"], type="disclosure.*")
    assert (record["data"]["usage"]["input"] > 0, record["data"]["usage"]["cost"]) == (True, 0)
    assert (record["type"], "gave:" in run["answer"]) == ("disclosure.answered", False)
