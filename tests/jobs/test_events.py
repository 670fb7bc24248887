import hmac
import json
import signal
import socket

import httpx
import pytest
from tests.support.daemon import eventually
from tests.support.documents import TOOLS, agent, policy, runtime
from tests.support.web import free_port

KEY = "0123456789abcdef-key"
BEARER = {"Authorization": f"Bearer {KEY}"}


def echo(*triggers, **more):
    return agent(steps=[{"call": "s.read", "with": {"event": "{{ event }}"}}], triggers=list(triggers), **more)


def events(daemon):
    return [arguments["event"] for _, arguments in daemon.effects()]


def alerts(*hosts, status="firing", sender="http://one:9093", note="5 failures"):
    """In the shape that Alertmanager's webhook_config documents."""
    each = {"status": status, "startsAt": "2027-03-01T10:00:00Z", "annotations": {"summary": note}}
    listed = [each | {"labels": {"alertname": "Brute", "host": host}} for host in hosts]
    return {"version": "4", "groupKey": '{}:{a="b"}', "status": status, "externalURL": sender, "alerts": listed}


@pytest.fixture
def hooks(daemon):
    port = free_port()
    triggers = [
        {"name": "token", "webhook": {"token": KEY}, "when": "!has(event.status) || event.status == 'firing'"},
        {"name": "signed", "webhook": {"hmac": KEY}},
        {"name": "brief", "webhook": {"token": KEY, "dedupe": "1s"}},
        {"name": "timed", "cron": "@yearly"},
    ]
    settings = runtime(webhooks={"listen": f"127.0.0.1:{port}"})
    daemon.write(settings, daemon.wire("s", TOOLS), policy(), echo(*triggers)).start()
    with httpx.Client(base_url=f"http://127.0.0.1:{port}/v1/hooks/a/", trust_env=False, timeout=60) as client:
        yield client


def test_a_webhook_needs_its_token_or_its_signature(daemon, hooks):
    body = b'{"n": 1}'
    signed = {"X-Hub-Signature-256": "sha256=" + hmac.digest(KEY.encode(), body, "sha256").hex()}
    refused = [("token", {}), ("token", {"Authorization": "Bearer no"}), ("token", signed), ("signed", BEARER)]
    assert [hooks.post(name, content=body, headers=given).status_code for name, given in refused] == [401] * 4
    assert hooks.post("signed", content=body + b" ", headers=signed).status_code == 401
    assert len(daemon.records(type="access.refused")) == 5
    assert daemon.get("/v1/runs") == []

    first = hooks.post("signed", content=body, headers=signed)
    replay = hooks.post("signed", content=body, headers=signed | {"Idempotency-Key": "new"})
    assert (first.status_code, first.json()["state"], replay.json()["state"]) == (202, "started", "duplicate")
    assert replay.json()["run"] == first.json()["run"]
    assert daemon.http.post("/v1/hooks/a/token", json={"n": 2}, headers=BEARER).status_code == 202
    assert eventually(lambda: len(events(daemon)) == 2) and {"n": 1} in events(daemon)
    assert KEY not in daemon.log + json.dumps([daemon.records(), daemon.get("/v1/triggers")])


def test_the_port_takes_webhooks_and_nothing_else(daemon, hooks):
    def status(name, **options):
        return hooks.post(name, **{"headers": BEARER} | options).status_code

    assert [status(name) for name in ("timed", "nothing", "../../runs", "../../reload")] == [404] * 4
    assert hooks.get("../../status").status_code == 404
    assert status("token", content=b"\xff") == 400
    assert status("token", content=b"{oops", headers=BEARER | {"Content-Type": "application/json"}) == 400
    with socket.create_connection((hooks.base_url.host, hooks.base_url.port)) as sender:
        head = f"POST /v1/hooks/a/token HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {KEY}\r\n"
        sender.sendall(f"{head}Content-Length: {5 << 20}\r\n\r\n".encode() + b" " * ((4 << 20) + 1))
        assert b" 413 " in sender.recv(100)
    assert daemon.get("/v1/runs") == []

    with socket.create_server(("127.0.0.1", 0)) as taken:
        daemon.write(runtime(webhooks={"listen": f"127.0.0.1:{taken.getsockname()[1]}"}))
        assert "cannot take webhooks" in daemon.http.post("/v1/reload").text
    assert status("token", content=b"still here") == 202
    daemon.reload(runtime())
    with pytest.raises(httpx.TransportError):
        eventually(lambda: status("token") is None)


def test_alertmanagers_repeats_are_one_event_even_across_a_crash(daemon, hooks):
    def send(payload):
        return hooks.post("token", json=payload, headers=BEARER).json()["state"]

    assert send(alerts("web1", "web2")) == "started"
    daemon.stop(signal.SIGKILL).start()
    assert send(alerts("web2", "web1", sender="http://two:9093", note="9 failures")) == "duplicate"
    assert send(alerts("web1", "web2", "web3")) == "started"
    assert [send(alerts("web1", "web2", status="resolved")) for _ in range(2)] == ["skipped"] * 2
    assert len(daemon.get("/v1/runs")) == 2
    eventually(lambda: alerts("web1", "web2", "web3") in events(daemon))


def test_an_event_is_new_again_after_its_window_and_is_never_trusted(daemon, hooks):
    def send():
        return hooks.post("brief", json={"ip": "192.0.2.7"}, headers=BEARER).json()

    run = daemon.settled({"id": send()["run"]})
    assert run["calls"][0]["sources"]["event"]["trust"] == "unstructured_external"
    eventually(lambda: send()["state"] == "started")


def test_a_full_queue_tells_the_sender_to_come_back(daemon):
    gate = daemon.folder / "go"
    steps = [{"call": "s.read", "with": {"do": "wait", "until": str(gate)}}]
    slow = agent(steps=steps, triggers=[{"webhook": {"token": KEY}}], concurrency=1, queue=1)
    daemon.write(daemon.wire("s", TOOLS), policy(), slow).start()

    def send(number):
        return daemon.http.post("/v1/hooks/a/webhook", json={"n": number}, headers=BEARER)

    assert [send(number).status_code for number in range(3)] == [202, 202, 429]
    assert daemon.http.post("/v1/hooks/a/webhook", json=alerts("web1"), headers=BEARER).status_code == 503
    gate.touch()
    assert eventually(lambda: (reply := send(2)).status_code == 202 and reply).json()["state"] == "started"


def test_files_fire_once_each_when_they_appear_or_change(daemon):
    inbox = daemon.config / "inbox"
    inbox.mkdir()
    (inbox / "old.json").write_text("{}")
    daemon.write(daemon.wire("s", TOOLS), policy(), echo({"file": "inbox/*.json"})).start()

    def seen():
        return [(event["name"], event["content"]) for event in events(daemon)]

    (inbox / "other.txt").write_text("no")
    (inbox / "link.json").symlink_to(daemon.spec("s"))
    (inbox / "a.json").write_bytes(b'\xef\xbb\xbf{"n": 1}\r\n')
    assert eventually(seen) == [("a.json", {"n": 1})]
    daemon.stop()
    (inbox / "b.json").write_text('"plain words"')
    daemon.start()
    eventually(lambda: len(seen()) == 2)
    (inbox / "a.json").write_text('{"n": 2}')
    eventually(lambda: len(seen()) == 3)
    assert seen()[1:] == [("b.json", "plain words"), ("a.json", {"n": 2})]


def test_endless_headers_end_the_connection(hooks):
    with socket.create_connection((hooks.base_url.host, hooks.base_url.port)) as sender, pytest.raises(ConnectionError):
        sender.sendall(b"POST /v1/hooks/a/token HTTP/1.1\r\nX-Long: " + b"x" * (32 << 20))
    assert hooks.post("token", content=b"x" * (1 << 20), headers=BEARER).status_code == 202


def test_events_that_need_the_same_call_share_one_approval_and_each_goes_on(daemon):
    steps = [
        {"call": "s.block", "with": {"ip": "{{ event.ip }}"}},
        {"call": "s.read", "with": {"id": "{{ event.id }}"}},
    ]
    daemon.write(
        daemon.wire("s", TOOLS, idempotent=["block"]),
        policy(),
        agent(steps=steps, triggers=[{"webhook": {"token": KEY}}]),
    ).start()
    for verb, ip in (("deny", "192.0.2.1"), ("approve", "192.0.2.2")):
        runs = [daemon.post("/v1/triggers/a/webhook/fire", event={"ip": ip, "id": n}, wait=60) for n in range(3)]
        assert ([run["state"] for run in runs], len(daemon.get("/v1/approvals"))) == (["waiting"] * 3, 1)
        daemon.decide(runs[0], verb)
        assert [daemon.settled(run)["state"] for run in runs] == ["completed"] * 3
    block, *rest = daemon.effects()
    assert (block, sorted(arguments["id"] for _, arguments in rest)) == (("block", {"ip": "192.0.2.2"}), [0, 1, 2])
