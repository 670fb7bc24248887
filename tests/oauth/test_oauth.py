import json
import shutil
import stat
import subprocess
from contextlib import ExitStack
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest
from starlette.responses import JSONResponse, Response
from tests.oauth.protected import CLIENT, FIXED_REDIRECT, Issuer, Protected
from tests.support.daemon import BIN, Daemon, eventually
from tests.support.documents import agent, loaded, policy, runtime
from tests.support.web import Web, free_port

from epicd.config.faults import ConfigError


def remote(name, url, **auth):
    return {"kind": "Server", "name": name, "url": url, "health_every": "1h", "auth": {"type": "oauth", **auth}}


def robot(d, name, **changes):
    auth = {"grant": "client_credentials", "issuer": d.issuer.origin, "scopes": "tools", **CLIENT} | changes
    return remote(name, d.mcp.url, **auth)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with ExitStack() as stack:
        issuer = stack.enter_context(Issuer())
        mcp = stack.enter_context(Protected(issuer))
        d = stack.enter_context(Daemon(tmp_path_factory.mktemp("oauth"), scripted=True))
        d.issuer, d.mcp = issuer, mcp
        yield d.write(agent(), policy(), name="base.d/base.yaml").start()


@pytest.fixture
def d(running):
    """After each test, nothing that the daemon wrote or showed may hold a token, a code or a secret."""
    d = running
    d.issuer.requests.clear()
    yield d
    d.issuer.override = d.mcp.override = lambda path, body: None
    d.issuer.lifetime = 3600
    stored = b"".join(path.read_bytes() for path in d.state.glob("epicd.db*")).decode("latin-1")
    shown = d.log + stored + json.dumps([d.records(), d.get("/v1/servers")])
    assert [secret for secret in (*d.issuer.issued, CLIENT["client_secret"]) if secret in shown] == []


def consent(url):
    """The address at which a browser would end."""
    reply = httpx.get(url)
    assert reply.status_code == 302, reply.text
    return reply.headers["location"]


def log_in(d, name, **auth):
    d.reload(remote(name, d.mcp.url, issuer=d.issuer.origin, **auth))
    callback = consent(d.post(f"/v1/servers/{name}/login")["url"])
    assert d.post(f"/v1/servers/{name}/login/finish", callback=callback)["error"] is None
    return callback


def read(d, name, **arguments):
    return d.call(f"{name}.read", arguments)["calls"][0]


def waiting(d, name):
    """A run whose call is held until its server is back."""
    path = f"/v1/runs/{d.call(f'{name}.read', wait=0)['id']}"
    return eventually(lambda: (run := d.get(path))["waits_for"] == "server" and run)


def trouble(d, name):
    return eventually(lambda: d.server(name)["error"])


def refusal(d, path, **body):
    reply = d.http.post(f"/v1/servers/{path}", json=body)
    assert reply.status_code >= 400, reply.text
    return reply.json()["error"]["message"]


def ready(d, *documents):
    d.reload(*documents)
    eventually(lambda: d.server(documents[0]["name"])["state"] == "ready")


def test_client_credentials_need_nobody_and_one_token_serves_many_calls(d):
    ready(d, robot(d, "robot"))
    assert [read(d, "robot")["result"] for _ in range(3)] == ["I saw [secret]"] * 3
    assert "I do not like [secret]" in read(d, "robot", fail=True)["reason"]
    assert (d.issuer.grants(), d.mcp.ran[-1]) == (["client_credentials"], "robot")
    assert d.ctl("servers", "login", "robot").stdout == "Logged in to robot.\n"


def test_a_wrong_secret_is_reported_and_not_tried_again_at_once(d):
    d.reload(robot(d, "wrong", client_secret="not-the-one"))
    assert "invalid_client" in trouble(d, "wrong")
    tried = len(d.issuer.grants())
    for run in (waiting(d, "wrong") for _ in range(2)):
        assert "invalid_client" in run["calls"][0]["reason"]
        d.post(f"/v1/runs/{run['id']}/cancel")
    assert len(d.issuer.grants()) == tried
    assert refusal(d, "wrong/login").endswith("HTTP 401: 'invalid_client'")
    assert len(d.issuer.grants()) == 2 * tried


@pytest.mark.parametrize("how", ["pasted", "browser"])
def test_a_login_at_the_terminal(d, how):
    redirect = f"http://127.0.0.1:{free_port()}/{{issuer_hash}}/callback"
    d.reload(remote(how, d.mcp.url, issuer=d.issuer.origin, redirect_uri=redirect))
    assert f"run `epicctl servers login {how}`" in trouble(d, how)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([BIN / "epicctl", "--socket", d.socket, "servers", "login", how], text=True, **pipes) as cli:
        url = next(line for line in cli.stderr if line.startswith("http")).strip()
        asked = dict(parse_qsl(urlsplit(url).query))
        assert (asked["code_challenge_method"], asked["resource"], asked["scope"]) == ("S256", d.mcp.url, "tools")
        callback = consent(url)
        if how == "browser":
            assert httpx.get(callback.replace("state=", "state=x")).status_code == 404
            assert httpx.get(callback).status_code == 200
        else:
            print(f" {callback}\r", file=cli.stdin, flush=True)
        assert (cli.wait(), cli.stdout.read()) == (0, f"Logged in to {how}.\n")
    assert read(d, how)["state"] == "succeeded"


def test_a_login_in_two_commands_with_a_registered_client_and_then_a_logout(d):
    d.reload(remote("desk", d.mcp.url, issuer=d.issuer.origin, client_id="desk", redirect_uri=FIXED_REDIRECT))
    callback = consent(d.ctl("servers", "login", "desk", "--no-wait").stdout.strip())
    assert callback.startswith(FIXED_REDIRECT)
    assert d.ctl("servers", "login", "desk", "--callback", callback).returncode == 0
    assert (read(d, "desk")["state"], d.mcp.ran[-1]) == ("succeeded", "desk")
    assert "/register" not in dict(d.issuer.requests)

    refresh_token, sent = d.issuer.issued[-1], d.mcp.calls()
    assert d.ctl("servers", "logout", "desk").stdout == "Logged out of desk. Its tokens are revoked.\n"
    assert refresh_token not in d.issuer.refresh
    assert refresh_token.encode() not in (d.state / "oauth.sqlite3").read_bytes()
    assert "nobody has logged in" in trouble(d, "desk")
    call = (run := waiting(d, "desk"))["calls"][0]
    assert (call["state"], d.mcp.calls()) == ("held", sent)
    assert call["reason"].endswith("nobody has logged in; run `epicctl servers login desk`")
    assert d.post("/v1/servers/desk/logout")["had_tokens"] is False
    types = [one["type"] for one in d.records() if one["data"].get("server") == "desk" and "log" in one["type"]]
    assert sorted(set(types)) == ["server.logged_in", "server.logged_out", "server.login_started"]
    d.post("/v1/servers/desk/login/finish", callback=consent(d.post("/v1/servers/desk/login")["url"]))
    assert (d.settled(run)["state"], d.mcp.calls()) == ("completed", sent + 1)


def test_tokens_and_their_expiry_survive_a_restore_and_each_rotation_is_kept(d):
    log_in(d, "kept")
    d.issuer.access.clear()
    assert read(d, "kept")["state"] == "succeeded"
    assert "OAuth logins" in d.ctl("backup", d.folder / "backup").stdout.partition("Not included")[0]
    shutil.rmtree(d.stop().state)
    d.ctl("restore", d.folder / "backup", "--state", d.state)
    d.start().post("/v1/resume")
    assert read(d, "kept")["state"] == "succeeded"
    assert d.issuer.grants() == ["authorization_code", "refresh_token"]
    assert stat.S_IMODE((d.state / "oauth.sqlite3").stat().st_mode) == 0o600

    d.issuer.lifetime = 1
    d.issuer.access.clear()
    assert read(d, "kept")["state"] == "succeeded"
    d.issuer.lifetime, renewals = 3600, len(d.issuer.grants())
    # The server still takes the token, so only its stored expiry can prompt this.
    eventually(lambda: read(d, "kept")["state"] == "succeeded" and len(d.issuer.grants()) > renewals)


def test_calls_that_meet_a_401_together_share_one_refresh_and_each_runs_once(d):
    log_in(d, "many")
    d.issuer.access.clear()
    ran = len(d.mcp.ran)
    runs = [d.call("many.read", wait=0) for _ in range(6)]
    assert {d.settled(run)["state"] for run in runs} == {"completed"}
    assert (len(d.mcp.ran) - ran, d.issuer.grants().count("refresh_token")) == (6, 1)


def test_a_revoked_login_fails_the_call_and_says_what_to_do(d):
    log_in(d, "revoked")
    d.issuer.access.clear()
    d.issuer.refresh.clear()
    ran, call = len(d.mcp.ran), read(d, "revoked")
    assert (call["state"], len(d.mcp.ran)) == ("failed", ran)
    assert "epicctl servers login revoked" in call["reason"]
    log_in(d, "revoked")
    assert read(d, "revoked")["state"] == "succeeded"


@pytest.mark.parametrize(
    ("status", "challenge", "state", "sent"),
    [
        (401, "invalid_token", "failed", 2),
        (403, "insufficient_scope", "failed", 1),
        (500, "invalid_token", "unknown", 1),
    ],
)
def test_only_a_401_has_a_call_sent_again_and_only_once(d, status, challenge, state, sent):
    ready(d, robot(d, f"s{status}"))
    reply = Response(status_code=status, headers={"www-authenticate": f'Bearer error="{challenge}", scope="more"'})
    d.mcp.override = lambda path, body: reply if '"tools/call"' in body else None
    before, call = d.mcp.calls(), read(d, f"s{status}")
    assert (call["state"], d.mcp.calls() - before, str(status) in call["reason"]) == (state, sent, True)


def test_a_call_whose_reply_cannot_be_resumed_for_want_of_a_token_is_unknown(d):
    ready(d, robot(d, "cut"))
    begun = Response("id: 1\nretry: 1\ndata:\n\n", media_type="text/event-stream")
    d.mcp.override = lambda path, body: (
        begun if '"tools/call"' in body else Response(status_code=401) if (path, body) == ("/mcp", "") else None
    )
    before = d.mcp.calls()
    assert (read(d, "cut")["state"], d.mcp.calls() - before) == ("unknown", 1)


def test_a_token_in_a_protocol_error_is_hidden(d):
    ready(d, robot(d, "echo"))
    error = {"code": -32000, "message": f"bad {d.issuer.issued[-2]}"}
    d.mcp.override = lambda path, body: (
        JSONResponse({"jsonrpc": "2.0", "id": json.loads(body)["id"], "error": error}) if "tools/call" in body else None
    )
    assert read(d, "echo")["reason"] == "bad [secret]"


def test_tokens_go_only_to_the_url_that_they_were_got_for(d):
    log_in(d, "moved")
    with Web() as elsewhere:
        d.reload(remote("moved", elsewhere.url + "/mcp", issuer=d.issuer.origin))
        assert "nobody has logged in" in trouble(d, "moved")
        assert elsewhere.requests == []
    ready(d, remote("moved", d.mcp.url, issuer=d.issuer.origin), runtime(endpoints=[d.mcp.origin]))
    away = Response(status_code=307, headers={"location": "/other"})
    d.mcp.override = lambda path, body: away if '"tools/call"' in body else None
    assert "redirects outside its own URL" in read(d, "moved")["reason"]
    assert "/other" not in dict(d.mcp.requests)


def test_an_issuer_that_only_the_server_names_must_be_on_the_allowlist(d):
    d.reload(remote("found", d.mcp.url))
    assert f"{d.issuer.origin}/.well-known/oauth-authorization-server is not on the" in refusal(d, "found/login")
    assert d.issuer.requests == []
    d.reload(remote("found", d.mcp.url), runtime(endpoints=[d.issuer.origin]))
    d.post("/v1/servers/found/login/finish", callback=consent(d.post("/v1/servers/found/login")["url"]))
    assert read(d, "found")["state"] == "succeeded"


@pytest.mark.parametrize("endpoint", ["token", "registration", "authorization"])
def test_each_endpoint_that_an_issuer_names_must_be_on_the_allowlist(d, endpoint):
    metadata = httpx.get(d.issuer.origin + "/.well-known/oauth-authorization-server").json()
    with Web() as elsewhere:
        changed = JSONResponse(metadata | {f"{endpoint}_endpoint": elsewhere.url + "/x"})
        d.issuer.override = lambda path, body: changed if path.startswith("/.well-known") else None
        name = f"{endpoint}-away"
        d.reload(robot(d, name) if endpoint == "token" else remote(name, d.mcp.url, issuer=d.issuer.origin))
        assert f"{elsewhere.url}/x is not on the endpoint allowlist" in refusal(d, f"{name}/login")
        assert elsewhere.requests == []


def test_a_login_ends_only_with_its_own_callback(d):
    used = log_in(d, "strict")
    callback = consent(d.post("/v1/servers/strict/login")["url"])
    for given, reason in {
        used: "used already",
        "hello": "unknown or expired",
        callback.replace("state=", "state=x"): "unknown or expired",
        callback.replace("code=", "error=access_denied&x="): "access_denied",
    }.items():
        assert reason in refusal(d, "strict/login/finish", callback=given)
    assert (d.issuer.grants(), read(d, "strict")["state"]) == (["authorization_code"], "succeeded")


def test_only_a_server_with_oauth_has_a_login(d):
    d.reload({"kind": "Server", "name": "plain", "url": d.mcp.url})
    assert "has no login" in refusal(d, "plain/login")
    assert 'did you mean "plain"' in refusal(d, "plane/logout")


@pytest.mark.parametrize(
    ("server", "fault"),
    [
        (remote("s", "http://mcp.example/mcp"), "OAuth needs https://"),
        (remote("s", "https://mcp.example", issuer="http://id.example"), "OAuth needs https://"),
        (remote("s", "https://mcp.example", grant="client_credentials"), "needs issuer, client_id and client_secret"),
        (remote("s", "https://mcp.example", client_id="me"), "client_id goes with issuer"),
        (remote("s", "https://mcp.example", issuer="https://id.example", **CLIENT), "say grant:"),
        (remote("s", "https://mcp.example", token="abc"), "oauth does not take token"),
        (remote("s", "https://mcp.example", resource="https://a/../b"), "write a plain URI"),
        (remote("s", "https://a", issuer="https://b", redirect_uri="https://c/{x}"), "any placeholder"),
        (remote("s", "https://mcp.example", type="bearer", token="a", scopes=["b"]), "and nothing else"),
        ({"kind": "Server", "name": "s", "adapter": "x", "auth": {"type": "oauth"}}, "an adapter takes credentials"),
    ],
    ids=range(10),
)
def test_mistakes_in_the_settings(server, fault):
    with pytest.raises(ConfigError, match=fault):
        loaded(json.dumps(server))


def test_a_server_on_sse_gets_its_token_and_cannot_show_it_as_progress(d):
    with Protected(d.issuer, "sse") as old:
        d.reload(robot(d, "old") | {"url": old.url})
        assert read(d, "old")["result"].startswith("I saw [secret]")
        run = d.call("old.get_progress")
        assert "1: I saw [secret]" in d.http.get(f"/v1/runs/{run['id']}/events").text
        d.reload(runtime())
