"""What real senders post and real programs write: forms, signature schemes, encodings, and events that are broken."""

import hmac
import itertools
import json
import time
from base64 import b64encode
from datetime import UTC, datetime
from urllib.parse import urlencode

import httpx
import pytest
import standardwebhooks
from hypothesis import given
from hypothesis import strategies as st
from slack_sdk.signature import SignatureVerifier
from tests.support.alertmanager import alertmanager
from tests.support.daemon import Daemon, eventually
from tests.support.documents import TOOLS, agent, loaded, policy, runtime
from tests.support.web import Web, free_port

from epicd.config.faults import ConfigError
from epicd.domain.errors import InvalidError
from epicd.jobs.payloads import parse_body

KEY = "whsec_" + b64encode(b"twenty-five bytes of key!").decode()
BEARER = {"Authorization": f"Bearer {KEY}"}
FORM, JSON = "application/x-www-form-urlencoded", "application/json"
ECHO = [{"call": "s.read", "with": {"event": "{{ event }}"}}]
NUMBERS = itertools.count()


def mac(data, key=KEY):
    return hmac.digest(key.encode(), data, "sha256")


def slack(body, at):
    signature = SignatureVerifier(KEY).generate_signature(timestamp=str(at), body=body)
    return {"X-Slack-Signature": signature, "X-Slack-Request-Timestamp": str(at)}


def standard(body, at, family="webhook", id_=None):
    id_ = id_ or f"msg_{next(NUMBERS)}"
    signature = standardwebhooks.Webhook(KEY).sign(id_, datetime.fromtimestamp(at, UTC), body.decode())
    return {f"{family}-id": id_, f"{family}-timestamp": str(at), f"{family}-signature": f"v1,b2xk {signature}"}


def stripe(body, at):
    return f"t={at},v1={mac(b'%d.%b' % (at, body)).hex()},v0=00"


BODY_ONLY = {
    "X-PagerDuty-Signature": lambda body: f"v1={mac(body, 'the old key').hex()}, v1={mac(body).hex()}",
    "X-Grafana-Alerting-Signature": lambda body: mac(body).hex().upper(),
    "X-Shopify-Hmac-Sha256": lambda body: b64encode(mac(body)).decode(),
}
TIMESTAMPED = {
    "X-Slack-Signature": slack,
    "webhook-signature": standard,
    "svix-signature": lambda body, at: standard(body, at, "svix"),
    "Stripe-Signature": lambda body, at: {"Stripe-Signature": stripe(body, at)},
    "Tailscale-Webhook-Signature": lambda body, at: {"Tailscale-Webhook-Signature": stripe(body, at)},
}


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    triggers = [
        {"name": "token", "webhook": {"token": KEY}},
        {"name": "gitlab", "webhook": {"token": KEY, "header": "X-Gitlab-Token"}},
        {"name": "github", "webhook": {"hmac": KEY}, "when": "event._event != 'ping'"},
        {"name": "typed", "webhook": {"token": KEY}, "when": "event.count > 3"},
        *({"name": name.lower(), "webhook": {"hmac": KEY, "header": name}} for name in BODY_ONLY | TIMESTAMPED),
        {"name": "inbox", "file": "inbox/*"},
        {"name": "samples", "file": "samples/*", "content": False},
    ]
    with Daemon(tmp_path_factory.mktemp("senders"), scripted=True) as d, Web() as chat:
        chat.override, d.chat, d.listen = lambda request: (200, {}, b"ok"), chat, f"127.0.0.1:{free_port()}"
        settings = runtime(webhooks={"listen": d.listen}, notifications=[{"name": "chat", "webhook": chat.url}])
        yield d.write(settings, d.wire("s", TOOLS), policy(), agent(steps=ECHO, triggers=triggers)).start()


def post(d, name, body, headers):
    return d.http.post(f"/v1/hooks/a/{name.lower()}", content=body, headers=headers)


def event_of(d, reply):
    assert (reply.status_code, reply.json().get("state")) == (202, "started"), reply.text
    return d.settled({"id": reply.json()["run"]})["calls"][0]["arguments"]["event"]


def notice(d, words):
    return eventually(lambda: next((one.body.decode() for one in d.chat.requests if words.encode() in one.body), None))


def multipart(**options):
    request = httpx.Request("POST", "http://epicd", **options)
    return request.headers["content-type"], request.read()


@pytest.mark.parametrize(
    ("kind", "body", "event"),
    [
        (FORM, b"host=w%C3%A9b+1&state=down&note=\n", {"host": "wéb 1", "state": "down", "note": ""}),
        (f"{FORM}; charset=ISO-8859-1", b"host=w%E9b", {"host": "wéb"}),
        (FORM, b"ip=a&ip=b&tag%5B%5D=c", {"ip": ["a", "b"], "tag[]": ["c"]}),
        (FORM, urlencode({"payload": '{"zen": "a&b"}'}).encode(), {"zen": "a&b"}),
        (FORM, b'{"from":"curl","query":"a=b"}', {"from": "curl", "query": "a=b"}),
        (FORM, b"disk full, used=99%", "disk full, used=99%"),
        (*multipart(data={"host": "wéb"}, files={"log": b"a\r\nb"}), {"host": "wéb", "log": "a\nb"}),
        (JSON, '{"host": "wéb"}'.encode("utf-16"), {"host": "wéb"}),
        (f"{JSON}; charset=ISO-8859-1", '{"mislabelled": "é"}'.encode(), {"mislabelled": "é"}),
        ("application/x-ndjson", b'{"n": 1}\r\n', [{"n": 1}]),
        ("text/plain; charset=windows-1252", b"[ALERT] caf\xe9 a=b", "[ALERT] café a=b"),
    ],
    ids=lambda _: "",
)
def test_a_body_becomes_an_event(d, kind, body, event):
    assert event_of(d, post(d, "token", body, BEARER | {"Content-Type": kind})) == event


@pytest.mark.parametrize(
    ("headers", "body", "cause"),
    [
        ({}, b'{"a": 1,\n}', "a trailing comma before the bracket at line 2, column 1"),
        ({"Content-Type": FORM}, b'{"a":"b=c"', "not valid JSON"),
        ({"Content-Type": "text/plain"}, b"[1, 2,]", "trailing comma"),
        ({"Content-Type": FORM}, b"payload=%7B%22a%22", "the form's payload is not valid JSON"),
        ({"Content-Type": FORM}, b"host=w%E9b", "name its charset"),
        ({"Content-Type": FORM}, b"host=a%00b", "NUL"),
        ({"Content-Type": FORM}, b"a=1&" * 1001, "1,000 fields"),
        ({"Content-Type": "multipart/form-data; boundary=b"}, b"--b\r\n\r\ncut", "boundary is missing"),
        ({"Content-Type": "application/x-ndjson"}, b"1\n2\n{", "line 3"),
        ({}, b'// exported\n{"a": 1}', "a comment at line 1"),
        ({}, b'```json\n{"a": 1}\n```', "a Markdown fence"),
        ({"Content-Type": JSON}, b"null", "no event"),
        ({"Content-Encoding": "gzip"}, b"\x1f\x8b", "compressed"),
        ({}, b"one\ncaf\xe9", "not valid text at line 2"),
    ],
    ids=lambda _: "",
)
def test_an_unreadable_body_is_refused_and_recorded_with_its_cause(d, headers, body, cause):
    reply = post(d, "token", body, BEARER | headers)
    assert reply.status_code == 400 and cause in reply.json()["error"]["message"]
    last = next(one for one in d.get("/v1/triggers") if one["id"] == "a/token")["last"]
    assert last["state"] == "skipped" and cause in last["reason"]
    notice(d, "a/token skipped an event")


@given(st.sampled_from([FORM, JSON, "", "multipart/form-data; boundary=b"]) | st.text(max_size=20), st.binary())
def test_any_body_gives_an_event_or_a_cause(kind, body):
    try:
        assert parse_body(kind, body) is not None
    except InvalidError as error:
        assert "the body" in str(error) or "form" in str(error)


def test_the_event_header_tells_a_ping_from_a_push(d):
    def deliver(name):
        body = urlencode({"payload": json.dumps({"n": next(NUMBERS), "_event": "push"})}).encode()
        headers = {"Content-Type": FORM, "X-GitHub-Event": name, "X-Hub-Signature-256": f"sha256={mac(body).hex()}"}
        return post(d, "github", body, headers), post(d, "github", body, headers | {"X-GitHub-Event": "issues"})

    assert deliver("ping")[0].json()["reason"] == "its condition is false"
    first, relabelled = deliver("release")
    assert (event_of(d, first)["_event"], relabelled.json()["state"]) == ("release", "duplicate")
    for name in ("Push Hook", "Tag Push Hook"):
        reply = post(d, "gitlab", b"{}", {"X-Gitlab-Token": KEY, "X-Gitlab-Event": name})
        assert event_of(d, reply) == {"_event": name}
    assert [post(d, "gitlab", b"{}", wrong).status_code for wrong in (BEARER, {"X-Gitlab-Token": "no"})] == [401, 401]


def test_a_condition_that_cannot_be_evaluated_is_reported(d):
    reply = post(d, "typed", b"count=5", BEARER | {"Content-Type": FORM}).json()
    assert reply["state"] == "skipped" and "`event.count > 3`" in reply["reason"]
    assert "event.count is a string" in notice(d, "a/typed skipped an event")
    assert not any(b"a/github" in one.body for one in d.chat.requests)  # a false condition is no failure


@pytest.mark.parametrize("header", BODY_ONLY)
def test_a_signature_over_the_body(d, header):
    signed = {header: BODY_ONLY[header](b'{"n": 1}')}
    assert post(d, header, b'{"n": 2}', signed).status_code == 401
    assert event_of(d, post(d, header, b'{"n": 1}', signed)) == {"n": 1}
    assert f"has {header.lower()}, so set" in post(d, "github", b'{"n": 1}', signed).text


@pytest.mark.parametrize("header", TIMESTAMPED)
def test_a_signature_with_a_timestamp(d, header):
    sign, now, body = TIMESTAMPED[header], int(time.time()), b'{"n": 1}'
    signed, old = sign(body, now), sign(body, now - 600)
    redated = {name: value.replace(str(now - 600), str(now)) for name, value in old.items()}
    for content, headers, cause in [
        (b'{"n": 2}', signed, "does not match"),
        (body, redated, "does not match"),
        (body, {header: mac(body).hex()}, "does not match"),
        (body, old, "within 5 minutes"),
        (body, sign(body, now + 600), "within 5 minutes"),
    ]:
        reply = post(d, header, content, headers)
        assert reply.status_code == 401 and cause in reply.text
    assert event_of(d, post(d, header, body, signed)) == {"n": 1}
    assert event_of(d, post(d, header, b'{"n": 2}', sign(b'{"n": 2}', now))) == {"n": 2}
    assert post(d, header, body, signed | {"Idempotency-Key": "new"}).json()["state"] == "duplicate"


def test_standard_webhooks_are_deduplicated_by_their_signed_id(d):
    now = int(time.time())
    attempts = [standard(b"{}", at, id_=id_) for at, id_ in [(now - 5, "a"), (now, "a"), (now, "b")]]
    states = [post(d, "webhook-signature", b"{}", headers).json()["state"] for headers in attempts]
    assert states == ["started", "duplicate", "started"]
    with pytest.raises(ConfigError, match="whsec_ and then base64"):
        loaded(
            json.dumps(
                agent(steps=ECHO, triggers=[{"webhook": {"hmac": "not-base64-at-all", "header": "svix-signature"}}])
            )
        )


def test_slacks_challenge_is_echoed_only_if_it_is_signed(d):
    body = b'{"type": "url_verification", "challenge": "abc"}'
    reply = post(d, "X-Slack-Signature", body, slack(body, int(time.time())))
    assert (reply.status_code, reply.json()) == (200, {"challenge": "abc"})
    assert post(d, "X-Slack-Signature", body, {}).status_code == 401


def test_a_file_is_read_or_reported(d):
    read = {
        "wide.json": ('{"host": "wéb"}\r\n'.encode("utf-16"), {"host": "wéb"}),
        "wide.txt": ("[ALERT] wéb\r\n".encode("utf-16"), "[ALERT] wéb\n"),
        "rows.jsonl": (b'{"n": 1}\n', [{"n": 1}]),
    }
    reported = {
        "comma.json": (b'{"a": 1,}', "trailing comma before the bracket at line 1, column 9"),
        "comma.txt": (b'{"a": 1,}', "trailing comma"),
        "eve.json": (b"{}\n{}\n", "use .jsonl"),
        "empty.json": (b"", "no text"),
        "words.json": (b"plain words", "not valid JSON"),
        "latin.txt": (b"caf\xe9", "save it as UTF-8"),
        "binary": (b"\x7fELF\0\0", "binary"),
        "large.txt": (b"x" * ((1 << 20) + 1), "content: false"),
    }
    for folder, files in [("inbox", read | reported), ("samples", {"sample": reported["binary"]})]:
        (d.config / folder).mkdir()
        for name, (data, _) in files.items():
            (d.config / folder / name).write_bytes(data)

    def contents():
        events = [arguments["event"] for _, arguments in d.effects() if "event" in arguments]
        return {event["name"]: event["content"] for event in events if isinstance(event, dict) and "path" in event}

    def skips():
        records = map(json.dumps, d.records(type="trigger.skipped"))
        return [record for record in records if "a/inbox" in record]

    eventually(lambda: len(contents()) + len(skips()) == len(read) + len(reported) + 1)
    assert contents() == {name: content for name, (_, content) in read.items()} | {"sample": None}
    for name, (_, cause) in reported.items():
        assert any(f"{name} is" in record and cause in record for record in skips())
    notice(d, "a/inbox skipped an event")


def test_a_real_alertmanager_delivers_again_after_a_full_queue(d, tmp_path):
    gate = tmp_path / "go"
    steps = [{"call": "s.read", "with": {"do": "wait", "until": str(gate), "status": "{{ event.status }}"}}]
    slow = agent("slow", steps=steps, triggers=[{"webhook": {"token": KEY}}], concurrency=1, queue=1)
    d.reload(slow, name="slow.d/slow.yaml")
    replies = [d.http.post("/v1/hooks/slow/webhook", json={"status": n}, headers=BEARER) for n in range(3)]
    assert [reply.status_code for reply in replies] == [202, 202, 429]
    hook = {"url": f"http://{d.listen}/v1/hooks/slow/webhook", "http_config": {"authorization": {"credentials": KEY}}}
    route = {"receiver": "epicd", "group_wait": "0s", "group_interval": "1h"}  # so only a retry can deliver in time
    settings = {"route": route, "receivers": [{"name": "epicd", "webhook_configs": [hook]}]}
    try:
        with alertmanager(tmp_path, settings) as sender:
            sender.post({"labels": {"alertname": "Brute"}})
            eventually(lambda: "status code" in sender.log())
            assert "status code 503" in sender.log()
            gate.touch()
            eventually(lambda: any(arguments.get("status") == "firing" for _, arguments in d.effects()))
    finally:
        gate.touch()
