"""Built-in adapters through the real daemon, against replies that their vendors give in ordinary use."""

import json
import time

import pytest
from tests.adapters.documents import CLIENT, call, operation, status, token, value
from tests.adapters.loopback import Service, bound, outcomes
from tests.support.daemon import Daemon, result
from tests.support.documents import agent, policy

CREDENTIALS = {
    "tenable": {"access_key": "the-access", "secret_key": "the-secret"},
    "palo-alto-panos": {"api_key": "the-api-key"},
    "crowdstrike-falcon": CLIENT,
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Service() as vendor, Daemon(tmp_path_factory.mktemp("vendors"), scripted=True) as daemon:
        servers = [
            {"kind": "Server", "name": name.split("-")[-1], "adapter": name, "url": vendor.url, "credentials": given}
            for name, given in CREDENTIALS.items()
        ]
        yield daemon.write(*servers, agent(), policy(tiers={"auto": ["*"]})).start(), vendor


def test_a_tenable_chunk_over_32_mib_is_read_whole_and_a_failed_one_is_named(site):
    daemon, vendor = site
    chunk = json.dumps([{"plugin": {"id": n}, "output": "x" * 40_000} for n in range(900)]).encode()
    assert len(chunk) > 32 << 20
    finished = {"status": "FINISHED", "chunks_available": [1], "chunks_failed": [2]}
    vendor.answer({"export_uuid": "e"}, finished, status(200), status(200, chunk))
    found = result(daemon.call("tenable.search_findings", {"limit": 1000}))
    assert found["items"] == [{"plugin_id": n} for n in range(900)]
    assert found["note"] == "This list is truncated: Tenable did not export every chunk: chunks_failed [2]."


def refusal(kind, *messages):
    entries = "".join(f'<entry ip="192.0.2.9" message="{one}"/>' for one in messages)
    inner = f"<uid-response><version>2.0</version><payload><{kind}>{entries}</{kind}></payload></uid-response>"
    return status(200, f'<response status="error"><msg><line>{inner}</line></msg></response>'.encode())


@pytest.mark.parametrize(
    ("tool", "reply", "changed"),
    [
        ("block_ip", status(200, b'<response status="success"><result/></response>'), True),
        ("block_ip", refusal("register", "tag blocked already exists, ignore"), False),
        ("unblock_ip", refusal("unregister", "ip 192.0.2.9 does not exist, ignore unreg"), False),
        ("unblock_ip", refusal("unregister", "tag blocked does not exist, ignore unreg"), False),
        ("tag_user", refusal("register-user", "tag risky already exists, ignore"), False),
        ("block_ip", refusal("register", "Failed to register"), None),
        ("block_ip", refusal("register", "tag blocked already exists, ignore", "Failed to register"), None),
        ("block_ip", refusal("register", "ip 192.0.2.9 does not exist, ignore unreg"), None),
    ],
    ids=range(8),
)
def test_a_panos_change_that_is_already_in_place_succeeds(site, tool, reply, changed):
    daemon, vendor = site
    vendor.answer(reply)
    run = daemon.call(f"panos.{tool}", {"user": "ana", "tag": "risky"} if tool == "tag_user" else {"ip": "192.0.2.9"})
    assert run["calls"][0]["state"] == ("failed" if changed is None else "succeeded"), run["calls"]
    assert changed is None or result(run)["changed"] is changed


def test_a_falcon_client_of_another_region_is_told_its_url(site, other):
    daemon, vendor = site
    for headers, url in (
        ({"x_cs_region": "eu-1"}, "https://api.eu-1.crowdstrike.com"),
        ({"location": f"{other.url}/oauth2/token"}, f"if {other.url} is the API of your region"),
    ):
        vendor.answer(status(308, **headers))
        reason = daemon.call("falcon.search_hosts")["calls"][0]["reason"]
        assert (url in reason, vendor.lines, other.requests) == (True, ["POST /oauth2/token"], []), reason


def test_a_read_that_is_sent_to_another_region_names_it(api, other):
    api.answer(status(301, location=f"{other.url}/thing?key=1"))
    outcome = call(api, operation("GET /thing"))
    assert outcome.text.endswith(f"if {other.url} is the API of your region, use it in the Server's url")


@pytest.mark.parametrize(
    ("code", "header", "text", "seconds"),
    [
        (429, "X-RateLimit-RetryAfter", lambda now: int(now + 50), 50),
        (429, "X-RateLimit-RetryAfter", lambda now: int(now + 50) * 1000, 50),
        (429, "X-RateLimit-RetryAfter", lambda now: int(now - 50), 0),
        (429, "X-RateLimit-RetryAfter", lambda now: "soon", 0),
        (429, "X-RateLimit-Reset", lambda now: 50, 50),
        (404, "X-RateLimit-Reset", lambda now: 50, 0),
    ],
    ids=range(6),
)
def test_a_rate_limits_end_is_read_from_the_vendors_header(api, code, header, text, seconds):
    api.answer(token("a-token"), lambda _: (code, {header: str(text(time.time()))}, b""))
    server = bound({"adapter": "crowdstrike-falcon", "url": api.url, "credentials": CLIENT})
    (outcome,) = outcomes(server, ("search_hosts", {}))
    assert (outcome.retry_after, outcome.transient) == (pytest.approx(seconds, abs=20), code == 429)


@pytest.mark.parametrize(
    ("reply", "note"),
    [
        (status(206, b"[1]"), "206 Partial Content"),
        (status(200, b"[1]", link='</a?p=1>; rel="prev", </a?p=3>; rel="next"'), "links to a next page"),
        (status(200, b"[1]", link='</a?p=1>; rel="prev"'), None),
    ],
)
def test_what_http_says_of_a_list_that_is_not_paged(api, reply, note):
    api.answer(reply)
    found = value(call(api, operation("GET /a")))
    assert (found["truncated"], note is None or note in found["note"]) == (note is not None, True)


def test_a_partial_lookup_stops_a_write_and_a_partial_rule_hides_no_failure(api):
    lookup = {"request": "GET /a", "effect": "read", "errors": [{"when": "body.warn", "means": "partial"}]}
    for reply, reason in (({"warn": "w"}, "only some of its targets"), (status(400, b'{"warn": "w"}'), "400")):
        api.answer(reply)
        outcome = call(api, operation(lookup, "POST /b", effect="write"))
        assert (outcome.state, reason in outcome.text, api.lines) == ("failed", True, ["GET /a"])
