"""The TCP listener: TLS, host names and tokens."""

import json
import socket

import httpx
import pytest
from tests.support import needs
from tests.support.certificates import certify
from tests.support.daemon import Daemon, eventually
from tests.support.documents import TOOLS, agent, policy, runtime
from tests.support.web import free_port

from epicd.daemon.api.routes import ROUTES


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("remote"), scripted=True) as d:
        d.listen = f"127.0.0.1:{free_port()}"
        d.url = f"http://{d.listen}"
        two = {"name": "two", "match": "s.other", "tier": "approve", "approval": {"quorum": 2}}
        another = {"name": "another", "match": "s.isolate", "approval": {"requester_may_approve": False}}
        d.write(d.wire(tools=TOOLS), agent(), policy(two, another | {"tier": "approve"}))
        yield d.write(runtime(remote={"listen": d.listen}), name="main.d/runtime.yaml").start()


def call(client, tool):
    return client.post("/v1/calls", json={"agent": "a", "tool": tool, "wait": 60}).json()


def test_each_route_wants_a_token_then_a_role_and_keeps_tenants_from_the_daemon_as_a_whole(d):
    viewer, tenant = d.remote(role="viewer", url=d.url), d.remote(role="admin", tenant="acme", url=d.url)
    with viewer, tenant, httpx.Client(base_url=d.url, trust_env=False) as nobody:
        for method, path, who, _ in ROUTES:
            path = path.replace("{id}", "x")
            statuses = [client.request(method, path).status_code for client in (nobody, viewer, tenant)]
            refused = [not who.anyone, not (who.anyone or (who.network and "viewer" in who.roles)), not who.tenants]
            assert [status == wanted for status, wanted in zip(statuses, (401, 403, 403), strict=True)] == refused, path
        assert nobody.get("/v1/runs").headers["www-authenticate"] == "Bearer"


def test_a_client_may_use_the_gateway_and_a2a_and_nothing_else(d):
    with d.remote(role="client", url=d.url) as client:
        guarded = [(method, path) for method, path, who, _ in ROUTES if not who.anyone]
        allowed = [path for method, path in guarded if client.request(method, path).status_code != 403]
    assert sorted(allowed) == ["/a2a/{id}", "/v1/mcp/{agent}"]


def test_a_run_is_in_the_name_of_the_token_which_is_kept_only_as_a_hash(d):
    done = d.ctl("tokens", "create", "bob", "--role", "Operator", "--group", "soc")
    secret = done.stdout.strip()
    with httpx.Client(base_url=d.url, headers={"Authorization": f"bearer {secret}"}, trust_env=False) as bob:
        run = call(bob, "s.block")
        assert bob.post(f"/v1/approvals/{run['calls'][0]['approval']}/approve").status_code == 200
    assert (d.settled(run)["state"], run["caller"]) == ("completed", "bob@remote")
    assert "bob@remote" in d.ctl("tokens").stdout
    assert secret not in json.dumps(d.call("s.read", {"note": f"use {secret}"}))
    assert not any(secret.encode() in path.read_bytes() for path in d.state.glob("epicd.db*"))


def test_revoking_a_token_ends_its_stream_and_holds_after_a_restart(d):
    with d.remote(url=d.url) as client, d.remote(url=d.url) as other:
        with client.stream("GET", f"/v1/runs/{call(client, 's.block')['id']}/events") as stream:
            assert d.ctl("tokens", "revoke", client.made["id"]).returncode == 0
            with pytest.raises(httpx.RemoteProtocolError):
                stream.read()
        assert client.get("/v1/runs").status_code == 401
        d.stop().start()
        assert "without completing response" not in d.log
        assert [one.get("/v1/status").status_code for one in (client, other)] == [401, 200]
    assert d.records(type="token.revoked")[0]["data"]["id"] == client.made["id"]


def test_a_token_expires(d):
    with d.remote(url=d.url, expires="200ms") as client:
        eventually(lambda: client.get("/v1/status").status_code == 401)
    assert client.made["id"] not in [one["id"] for one in d.get("/v1/tokens")]


def test_the_tokens_that_one_person_made_vote_as_that_person(d):
    approve = f"/v1/approvals/{d.call('s.other')['calls'][0]['approval']}/approve"
    with d.remote("cat", url=d.url) as cat, d.remote("dan", url=d.url) as dan:
        first, second, maker = cat.post(approve), dan.post(approve), d.http.post(approve)
    assert (first.json()["state"], second.status_code, maker.status_code) == ("pending", 409, 409)
    assert "dan@remote counts as the same person as cat@remote" in second.text
    assert d.records(type="approval.voted")[-1]["data"]["counts_as"] == d.get("/v1/status")["you"]["user"]


def test_a_token_does_not_approve_what_its_maker_may_not_nor_the_other_way_round(d):
    with d.remote(url=d.url) as token:
        for requester, approver in ((d.http, token), (token, d.http)):
            refused = approver.post(f"/v1/approvals/{call(requester, 's.isolate')['calls'][0]['approval']}/approve")
            assert refused.status_code == 403 and "counts as the same person" in refused.text


def test_another_admins_token_is_another_vote_unless_it_has_the_same_name(d):
    needs.root()
    approve = f"/v1/approvals/{d.call('s.other')['calls'][0]['approval']}/approve"
    listening = runtime(remote={"listen": d.listen})
    try:
        d.reload(listening | {"roles": {"admin": {"users": ["root", 60123]}}}, name="main.d/runtime.yaml")
        made = [d.request_as(60123, "POST", "/v1/tokens", name=name, role="operator")[1] for name in ("Cat", "dan")]
    finally:
        d.reload(listening, name="main.d/runtime.yaml")
    with d.remote("cat", url=d.url) as cat:
        votes = [cat.post(approve, headers={"Authorization": f"Bearer {one['token']}"}) for one in (cat.made, *made)]
    assert [one.json().get("state") for one in votes] == ["pending", None, "approved"]


@pytest.mark.parametrize(
    "headers", [{"Host": "evil.example"}, {"Host": "["}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}]
)
def test_another_site_gets_nothing_even_with_a_token(d, headers):
    with d.remote(url=d.url) as client:
        assert client.get("/v1/status", headers=headers).status_code == 403
        assert client.get("/v1/status", headers={"Origin": d.url}).status_code == 200


def test_an_oversized_body_gets_413(d):
    with d.remote(url=d.url) as client:
        assert client.post("/v1/runs", content=b" " * (33 << 20)).status_code == 413


def test_a_reader_that_never_reads_holds_up_no_run(d):
    run = d.call("s.block", {"text": "x" * 900_000})
    with d.remote(url=d.url) as client, socket.create_connection(("127.0.0.1", int(d.listen[10:]))) as stalled:
        head = f"GET /v1/runs/{run['id']}/events HTTP/1.1\r\nHost: {d.listen}\r\n"
        stalled.sendall(f"{head}Authorization: {client.headers['authorization']}\r\n\r\n".encode() * 20)
        assert d.decide(run)["state"] == "completed"


@pytest.mark.parametrize(
    ("remote", "message"),
    [
        ({"listen": "192.0.2.1:8443"}, "in the clear"),
        ({"listen": "0.0.0.0:8443"}, "in the clear"),
        ({"listen": "192.0.2.1:8443", "behind_proxy": True}, "give url too"),
        ({"listen": "127.0.0.1:1", "certificate": "absent.pem"}, "No such file"),
        ({"listen": "127.0.0.1:1", "certificate": "main.d/main.yaml"}, "not a PEM certificate"),
    ],
)
def test_a_listener_that_is_unsafe_or_unusable_is_refused_and_the_old_one_stays(d, remote, message):
    d.write(runtime(remote=remote), name="main.d/runtime.yaml")
    assert message in d.http.post("/v1/reload").json()["error"]["message"]
    with d.remote(url=d.url) as client:
        assert client.get("/v1/status").json()["you"] == {"user": "ann@remote", "role": "operator", "tenant": None}
    d.reload(runtime(remote={"listen": d.listen}), name="main.d/runtime.yaml")


def test_a_reload_turns_tls_on_renews_the_certificate_and_closes_the_port(d):
    def answers(trusted):
        try:
            with d.remote(url=f"https://{d.listen}", verify=trusted) as client:
                return client.get("/v1/status").status_code == 200
        except httpx.TransportError:
            return False

    first = certify(d.config)
    d.reload(
        runtime(remote={"listen": d.listen, "certificate": "cert.pem", "key": "key.pem"}), name="main.d/runtime.yaml"
    )
    eventually(lambda: answers(first))
    second = certify(d.config)
    d.post("/v1/reload")
    eventually(lambda: answers(second) and not answers(first))
    d.reload(runtime(), name="main.d/runtime.yaml")
    eventually(lambda: not answers(second))
