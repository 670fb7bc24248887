import base64
import sys
from contextlib import ExitStack

import pytest
from tests.support import needs
from tests.support.daemon import ROOT, Daemon, eventually, result
from tests.support.documents import agent, policy, runtime
from tests.support.programs import everything, running
from tests.support.web import Web, WireOverHttp, free_port

SDK = [sys.executable, str(ROOT / "tests/support/sdk_server.py")]
AUTH = {
    "bearer": ({"type": "bearer", "token": "the-token"}, "authorization", "Bearer the-token"),
    "basic": (
        {"type": "Basic", "username": "me", "password": "pä:ss"},
        "authorization",
        "Basic " + base64.b64encode("me:pä:ss".encode()).decode(),
    ),
    "key": ({"type": "api-key", "key": "the-key", "header": "X-Key"}, "x-key", "the-key"),
}


def remote(name, url, **more):
    return {"kind": "Server", "name": name, "url": url, **more}


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    with ExitStack() as stack:
        d = stack.enter_context(Daemon(tmp_path_factory.mktemp("http"), scripted=True))
        d.web, servers = {}, []
        for name in (*AUTH, "s"):
            d.rewire(name, ["read"])
            d.web[name] = stack.enter_context(WireOverHttp(d.spec(name)))
            servers.append(remote(name, d.web[name].url + "/mcp", **({"auth": AUTH[name][0]} if name in AUTH else {})))
        yield d.write(*servers, agent(), policy(), runtime(endpoints=[d.web["s"].url + "/moved"])).start()


@pytest.fixture
def answering(d):
    """Has the server answer tool calls at its usual path with this."""

    def answer(*reply):
        d.web["s"].override = lambda r: reply if r.json.get("method") == "tools/call" and r.path == "/mcp" else None
        return d.call("s.read")["calls"][0]

    yield answer
    d.web["s"].override = lambda request: None


@pytest.mark.parametrize("name", AUTH)
def test_each_request_carries_the_credentials(d, name):
    _, header, value = AUTH[name]
    assert d.call(f"{name}.read")["state"] == "completed"
    assert {request.headers[header] for request in d.web[name].requests} == {value}


def test_an_expired_session_is_begun_again_and_the_call_runs_once(d):
    before = len(d.effects("key"))
    d.web["key"].session = "second"
    assert (d.call("key.read")["state"], len(d.effects("key")) - before) == ("completed", 1)


@pytest.mark.parametrize(
    ("reply", "state", "reason"),
    [
        ((401, {}, b""), "failed", "401 Unauthorized; check its auth"),
        ((429, {}, b""), "failed", "429"),
        ((504, {}, b""), "unknown", "504"),
        ((200, {"content-type": "text/html"}, b"<p>Log in</p>"), "unknown", "text/html"),
        ((200, {}, b"{"), "unknown", "Failed to parse"),
        ((200, {}, b" " * (33 << 20)), "unknown", "larger than 32 MiB"),
    ],
    ids=range(6),
)
def test_a_call_is_failed_only_if_it_cannot_have_run(answering, reply, state, reason):
    call = answering(*reply)
    assert (call["state"], reason in call["reason"]) == (state, True), call


def test_a_redirect_goes_only_where_the_allowlist_says(d, answering):
    assert answering(307, {"location": "/moved/here"}, b"")["state"] == "succeeded"
    assert "not on the endpoint allowlist" in answering(307, {"location": "/mcp-admin"}, b"")["reason"]
    with Web() as elsewhere:
        assert answering(307, {"location": elsewhere.url}, b"")["state"] == "failed"
        assert not elsewhere.requests
    assert "/mcp-admin" not in {request.path for request in d.web["s"].requests}


def test_a_run_can_be_narrowed_to_some_endpoints(d):
    only = [d.web["bearer"].url + "/mcp"]
    assert [d.call(tool, endpoints=only)["calls"][0]["state"] for tool in ("bearer.read", "s.read")] == [
        "succeeded",
        "denied",
    ]


def test_the_sdks_server_on_the_newest_protocol_over_both_transports(daemon):
    port = free_port()
    local = {"kind": "Server", "name": "local", "command": SDK, "health_every": "1h"}
    d = daemon.write(
        local, remote("far", f"http://127.0.0.1:{port}/mcp", health_every="1h", max_outage="1ms"), agent(), policy()
    ).start()
    assert d.server("far")["state"] == "down"
    with running(*SDK, str(port)):
        eventually(lambda: d.call("far.read")["state"] == "completed")
        for name in ("local", "far"):
            assert result(d.call(f"{name}.get_rows")) == [{"n": 1}]
            assert len(d.call(f"{name}.read", {"size": 3 << 20})["calls"][0]["result"]) == 3 << 20
            assert d.call(f"{name}.get_more_tools")["calls"][0]["result"] == "2026-07-28"
            eventually(lambda name=name: d.server(name)["tools"] == 4)
    eventually(lambda: d.server("far")["state"] == "down")
    assert [d.call(f"{name}.read")["state"] for name in ("far", "local")] == ["failed", "completed"]
    with running(*SDK, str(port)):
        eventually(lambda: d.call("far.read")["state"] == "completed")


def test_server_everything_over_both_transports(daemon):
    program, port = needs.program("mcp-server-everything"), free_port()
    with everything(daemon.folder, "streamableHttp", port):
        local = {"kind": "Server", "name": "local", "command": [program, "stdio"]}
        d = daemon.write(
            local, remote("far", f"http://127.0.0.1:{port}/mcp"), agent(), policy(tiers={"auto": ["*"]})
        ).start()
        eventually(lambda: d.call("far.echo", {"message": "hi"})["state"] == "completed")
        for name in ("local", "far"):
            assert "5" in d.call(f"{name}.get-sum", {"a": 2, "b": 3})["calls"][0]["result"]
            assert "[image: image/png" in d.call(f"{name}.get-tiny-image")["calls"][0]["result"]
            assert "temperature" in result(d.call(f"{name}.get-structured-content", {"location": "Chicago"}))
            large = "y" * 1_000_000 if name == "local" else "y" * 50_000
            assert large in d.call(f"{name}.echo", {"message": large})["calls"][0]["result"]
