"""The examples of docs/reference/python.md, as they are written."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from starlette.testclient import TestClient
from tests.support.daemon import ROOT
from tests.support.documents import agent, policy

import epicd

CLIENT, EMBEDDING, DICTS, MOUNTING = re.findall(
    r"```python\n(.*?)```", (ROOT / "docs/reference/python.md").read_text(), re.DOTALL
)


@pytest.fixture
def here(daemon, monkeypatch):
    """The starter's names, on a server that starts sooner."""
    monkeypatch.chdir(daemon.folder)
    schema = {"type": "object", "properties": {"ip": {"type": "string"}}, "required": ["ip"]}
    block = {"name": "block_ip", "description": "Block an IP address.", "inputSchema": schema}
    return daemon.write(daemon.wire("firewall", [block]), agent("triage"), policy())


def test_the_client(here, monkeypatch, capsys):
    monkeypatch.setenv("EPICD_SOCKET", str(here.start().socket))
    exec(CLIENT, {})
    assert (" run.completed\n" in capsys.readouterr().out, here.effects("firewall")) == (
        True,
        [("block_ip", {"ip": "203.0.113.9"})],
    )


def test_dicts(here, capsys):
    exec(DICTS, {})
    assert capsys.readouterr().out.strip() == re.search("# (.*)", DICTS)[1]


def test_mounting(here, scripted):
    exec(MOUNTING, made := {})

    async def signed_in(scope, receive, send):
        user = SimpleNamespace(display_name="ann", is_authenticated=scope.get("query_string") == b"ann")
        await made["app"](scope | {"user": user}, receive, send)

    with TestClient(signed_in) as http:
        assert http.get("/epicd/v1/status?ann").json()["you"]["user"] == "ann@remote"
        assert http.get("/epicd/v1/status").status_code == 401


def test_embedding_with_the_real_model_leaves_the_process_as_it_was(here):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as systemd:
        systemd.bind(notify := str(here.socket.with_name("notify")))
        command = [sys.executable, Path(__file__).with_name("host.py"), EMBEDDING, here.socket]
        env = os.environ | {"NOTIFY_SOCKET": notify, "WATCHDOG_USEC": "1000000"}
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env) as host:
            assert [host.stdout.readline() for _ in "12"] == ["ann@remote said that is our scanner\n", "open\n"]
            with epicd.Client(here.socket) as client:
                (run,) = client.request("GET", "/v1/runs")
            report = json.loads(host.communicate("\n")[0])
        with pytest.raises(BlockingIOError):
            systemd.recv(100)
    assert run["calls"][0]["arguments"] == {"ip": "203.0.113.77"}
    assert set(report["changed"]) <= {"ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"}
    assert (report["children"], host.returncode, here.socket.exists()) == ([7, None], 0, False)
