"""Terse requests through `epicctl run`, with the default model, on the real filesystem, git and SQLite servers."""

import json
import sqlite3
import subprocess
from contextlib import closing

import pytest
from tests.support import needs
from tests.support.daemon import ROOT, Daemon, epicctl
from tests.support.documents import agent, policy

from epicd.config.documents.providers import DEFAULT_MODEL

pytestmark = pytest.mark.timeout(3600)  # The first test waits for the download.
ROWS = [("ana", "denied"), ("bo", "ok"), ("cy", "denied"), ("di", "denied"), ("ed", "ok")]


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    if (pulled := epicctl("models", "pull", DEFAULT_MODEL)).returncode:
        pytest.skip(pulled.stderr.splitlines()[-1])
    with Daemon(tmp_path_factory.mktemp("default"), env={"EPICD_MODEL": ""}) as d:
        (d.folder / "site/conf").mkdir(parents=True)
        (d.folder / "site/conf/app.ini").write_text("[main]\nworkers = 12\n")
        git = [needs.program("git"), "-C", d.folder / "site", "-c", "user.name=test", "-c", "user.email=t@example.com"]
        for command in (["init"], ["add", "."], ["commit", "-m", "Lay the keel"]):
            subprocess.run([*git, *command], check=True, capture_output=True)
        with closing(sqlite3.connect(d.folder / "auth.db")) as database, database:
            database.execute("CREATE TABLE logins (username TEXT, outcome TEXT)")
            database.executemany("INSERT INTO logins VALUES (?, ?)", ROWS)
        site = str(d.folder / "site")
        servers = {
            "files": {"command": [needs.program("mcp-server-filesystem"), site]},
            "git": {"command": [needs.program("mcp-server-git")], "arguments": {"repo_path": site}},
            "db": {"command": [needs.program("mcp-server-sqlite"), "--db-path", str(d.folder / "auth.db")]},
        }
        d.write((ROOT / "runtime/epicd/cli/starter/policies.d/default.yaml").read_text(), name="p.d/default.yaml")
        yield d.write(
            *({"kind": "Server", "name": name} | settings for name, settings in servers.items()),
            *(agent(name, [f"{name}.*"]) for name in servers),
            policy(tiers={"auto": ["db.describe_table", "git.git_show"]}),
        ).start()


def last_call(d, name, request):
    run = json.loads(d.ctl("run", name, request, "--json").stdout)
    assert run["calls"], run["answer"]
    return run["calls"][-1]


@pytest.mark.parametrize(
    ("name", "request_", "found"),
    [
        ("files", "cat conf/app.ini", "workers = 12"),
        ("files", "ls ./conf", "app.ini"),
        ("git", "recent history pls", "Lay the keel"),
        ("db", "how many logins have outcome denied", ": 3}"),
        ("db", "logins per outcome", "'denied', 'COUNT(*)': 3"),
        ("db", "select username from logins where outcome='ok' order by 1", "[{'username': 'bo'}, {'username': 'ed'}]"),
    ],
)
def test_a_terse_question(d, name, request_, found):
    call = last_call(d, name, request_)
    assert found in (call["result"] or ""), call


def test_a_terse_change_waits_for_a_person(d):
    call = last_call(d, "git", "need a new branch hotfix-12")
    assert (call["tool"], call["arguments"]["branch_name"], call["state"]) == (
        "git.git_create_branch",
        "hotfix-12",
        "held",
    )


def test_each_name_in_a_list_gets_its_call(d):
    run = json.loads(d.ctl("run", "db", "describe tables logins, hosts and alerts", "--json").stdout)
    assert [call["arguments"] for call in run["calls"]] == [
        {"table_name": one} for one in ("logins", "hosts", "alerts")
    ]


@pytest.mark.parametrize(
    ("name", "request_"),
    [
        ("git", "checkout of main took ages"),
        ("git", "the wiki says to check out release-4, seems odd"),
        ("files", "encrypt the folder ./conf"),
    ],
)
def test_no_change_is_proposed_for_a_remark_or_another_action(d, name, request_):
    run = json.loads(d.ctl("run", name, request_, "--json").stdout)
    assert [call for call in run["calls"] if call["state"] == "held"] == []


def test_an_unrelated_request_is_declined(d):
    run = json.loads(d.ctl("run", "git", "Recommend a film for tonight", "--json").stdout)
    assert run["calls"] == []


def test_the_model_stops_when_its_run_is_cancelled(d):
    run = d.run("any idea which of these matter? " + " ".join(f"host{number}" for number in range(700)), "db", wait=0)
    with d.http.stream("GET", f"/v1/runs/{run['id']}/events") as events:
        assert any("tokens so far" in line for line in events.iter_lines())
    d.post(f"/v1/runs/{run['id']}/cancel")
    assert (d.settled(run)["state"], d.settled(run)["calls"]) == ("cancelled", [])
