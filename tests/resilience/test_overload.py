"""One client, reply, model or request that misbehaves does not stop the others."""

import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx
import pytest
from tests.skills import writing
from tests.support.daemon import SCRIPTED, Daemon, eventually
from tests.support.documents import agent, policy, runtime
from tests.support.web import WireOverHttp, free_port

from epicd.daemon.listeners.connections import raise_descriptor_limit
from epicd.store.files import DATABASE

KEY = "k" * 32
BEARER = {"Authorization": f"Bearer {KEY}"}
DESCRIPTORS = 256


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    """Its hard limit on descriptors is low too, so it cannot raise the soft one."""
    with Daemon(tmp_path_factory.mktemp("overload")) as d, ExitStack() as stack:
        d.program = ["/bin/sh", "-c", f'ulimit -n {DESCRIPTORS}; exec "$@"', "sh", *SCRIPTED]
        d.ports = {name: free_port() for name in ("webhooks", "metrics", "remote")}
        servers = [d.wire("stdio", ["read"]), d.wire("id_last", ["read"], spec={"id_last": True})]
        for name in ("json", "sse"):
            d.rewire(name, ["read"])
            web = stack.enter_context(WireOverHttp(d.spec(name)))
            servers.append({"kind": "Server", "name": name, "url": f"{web.url}/mcp"})
        web.override = lambda request: request.json.get("method") == "tools/call" and as_event(web.reply(request))
        triggers = [
            {"name": "plain", "webhook": {"token": KEY}},
            {"name": "unique", "webhook": {"token": KEY, "unique_bodies": True}},
            {"file": "inbox/*"},
        ]
        hooked = agent("hooked", triggers=triggers, steps=[{"call": "stdio.read", "with": {"event": "{{ event }}"}}])
        settings = runtime(**{name: {"listen": f"127.0.0.1:{port}"} for name, port in d.ports.items()})
        yield d.write(settings, *servers, agent(), agent("b"), hooked, policy()).start()


def as_event(reply):
    status, headers, body = reply
    return status, headers | {"content-type": "text/event-stream"}, b"data: %b\n\n" % body


def connect(d, listener):
    if listener in d.ports:
        return socket.create_connection(("127.0.0.1", d.ports[listener]))
    client = socket.socket(socket.AF_UNIX)
    client.connect(str(d.socket))
    return client


def test_idle_clients_on_every_listener_keep_nobody_out(d):
    raise_descriptor_limit()
    with ExitStack() as stack, httpx.Client(trust_env=False, timeout=60) as tcp:
        for listener in ("socket", *d.ports):
            clients = [stack.enter_context(connect(d, listener)) for _ in range(100)]
            for client in clients[::2]:  # these stall within a request
                client.sendall(b"POST /v1/calls HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{")
        urls = {name: f"http://127.0.0.1:{port}" for name, port in d.ports.items()}
        assert d.ctl("status").returncode == 0
        assert tcp.get(urls["remote"] + "/healthz").status_code == 200
        assert "epicd_ready 1.0" in tcp.get(urls["metrics"] + "/metrics").text
        run = tcp.post(urls["webhooks"] + "/v1/hooks/hooked/plain", content="crowded", headers=BEARER).json()["run"]
        assert d.settled({"id": run})["state"] == "completed"
    assert "Traceback" not in d.log and "open files" not in d.log


def test_requests_beyond_the_limit_are_refused_and_those_within_it_are_answered(d):
    go = d.folder / "go"
    run = d.call("stdio.read", {"do": "wait", "until": str(go)}, wait=0)
    with ExitStack() as stack:
        clients = [stack.enter_context(connect(d, "socket")) for _ in range(DESCRIPTORS // 4)]
        for client in clients:
            client.sendall(f"GET /v1/runs/{run['id']}?wait=60 HTTP/1.1\r\nHost: epicd\r\n\r\n".encode())
        assert b" 503 " in clients.pop().recv(100)
        go.touch()
        statuses = [client.recv(100).split()[1] for client in clients]
    assert set(statuses) == {b"200", b"503"} and statuses.count(b"200") >= DESCRIPTORS // 8


@pytest.mark.parametrize("server", ["stdio", "id_last", "json", "sse"])
def test_an_oversize_reply_affects_only_its_own_call(d, server):
    go = d.folder / f"go-{server}"
    waiting = {"do": "wait", "until": str(go)}
    other = d.call(f"{server}.read", waiting, agent="b", wait=0)
    eventually(lambda: ("read", waiting) in d.effects(server))
    (call,) = d.call(f"{server}.read", {"do": "large", "size": 33 << 20})["calls"]
    assert (call["state"], "32 MiB" in call["reason"] or str(32 << 20) in call["reason"]) == ("unknown", True)
    go.touch()
    assert (d.settled(other)["state"], d.server(server)["state"]) == ("completed", "ready")


def test_costly_requests_that_arrive_together_are_all_answered(d):
    with ThreadPoolExecutor(8) as pool:
        assert all(reply["ok"] for reply in pool.map(d.get, ["/v1/audit/verify"] * 8))


@pytest.mark.parametrize(
    ("hook", "more", "keys", "third"),
    [
        ("plain", {}, "", "started"),
        ("plain", {}, "abaa", "duplicate"),
        ("plain", {"timestamp": 1}, "", "duplicate"),
        ("unique", {}, "", "duplicate"),
    ],
)
def test_a_retry_is_a_duplicate_and_a_recurrence_is_not(d, hook, more, keys, third):
    def send(number, status):
        headers = BEARER | ({"Idempotency-Key": keys[number]} if keys else {})
        return d.http.post(f"/v1/hooks/hooked/{hook}", json={"status": status} | more, headers=headers).json()["state"]

    states = [send(*delivery) for delivery in enumerate(["down", "up", "down", "down"])]
    assert states == ["started", "started", third, "duplicate"]


def test_the_only_file_fires_again_when_it_is_put_back(d):
    def fires():
        return [one for one in d.records(type="trigger.fired") if one["data"]["occasion"].startswith("file")]

    inbox, outside = d.config / "inbox", d.config / "report"
    inbox.mkdir()
    outside.write_text("down")
    outside.rename(inbox / "report")
    eventually(fires)
    (inbox / "report").rename(outside)
    with closing(sqlite3.connect(f"file:{d.state / DATABASE}?mode=ro", uri=True)) as store:
        eventually(lambda: not store.execute("SELECT 1 FROM seen_files WHERE name = 'report'").fetchall())
    outside.rename(inbox / "report")
    eventually(lambda: len(fires()) == 2)


def test_a_playbook_keeps_to_its_skill_and_does_not_wait_for_a_stalled_download(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}", "EPICD_CACHE": str(tmp_path / "cache")}
        with Daemon(tmp_path, env=env | {"HF_HOME": str(tmp_path / "hf"), "HF_HUB_OFFLINE": "0"}) as d:
            writing.write(d, "reading", "Read the sensor logs.", allowed_tools="s.read")
            steps = [{"call": "s.read"}, {"call": "s.get"}]
            d.write(d.wire("s", ["read", "get"]), agent(steps=steps, skills=["*"]), policy()).start(ready=False)
            run = d.run("Read the sensor logs.", wait=20)
            assert [call["state"] for call in run["calls"]] == ["succeeded", "denied"]
            assert d.get("/v1/status")["model"]["state"] == "loading"
