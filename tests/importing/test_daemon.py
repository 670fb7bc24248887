"""What `epicctl` imports, a real daemon loads and calls."""

import base64
import json
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import parse_qsl

import pytest
from tests.support.daemon import Daemon, epicctl, result
from tests.support.documents import agent, policy
from tests.support.web import Web, WireOverHttp

HERE = Path(__file__).parent
VERSION = ("api-version", "${V}{{ now }}")


class Api(Web):
    def reply(self, request):
        if request.headers["accept"] == "text/csv":
            return 200, {"content-type": "text/csv"}, b"a,b\r\n1,2\r\n"
        return 200, {}, b'{"access_token": "a-token"}' if request.path == "/v2/token" else b'[{"id": 1}]'


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    with ExitStack() as stack:
        secrets = {"FAR_TOKEN": "from-the-environment", "NEAR_API_KEY": "also-from-there"}
        d = stack.enter_context(Daemon(tmp_path_factory.mktemp("imports"), scripted=True, env=secrets))
        d.api = stack.enter_context(Api())
        for spec in ("desk.openapi.yaml", "scanner.swagger.json", "pager.openapi.yaml"):
            done = epicctl("adapters", "import", HERE / spec, "-o", d.config / f"adapters.d/{spec}.yaml")
            assert done.returncode == 0, done.stderr

        d.rewire("far", ["read"])
        d.far = stack.enter_context(WireOverHttp(d.spec("far")))
        (d.folder / "work").mkdir()
        _, *wire = d.wire("near", ["read"])["command"]
        listing = {
            "far": {"url": d.far.url, "headers": {"Authorization": "Bearer old"}},
            "near": {
                "command": "sh",
                "args": ["-c", 'echo "$API_KEY $MODE" > seen; exec "$@"', "sh", sys.executable, *wire],
                "env": {"API_KEY": "old", "MODE": "${not a variable}"},
                "cwd": str(d.folder / "work"),
            },
        }
        done = epicctl("servers", "import", "-", input=json.dumps(listing))
        d.write(done.stdout, name="servers.d/desktop.yaml")

        def server(name, adapter, path, **credentials):
            return {
                "kind": "Server",
                "name": name,
                "adapter": adapter,
                "url": d.api.url + path,
                "credentials": credentials,
            }

        yield d.write(
            server("desk", "help-desk", "/v2", client_id="me", client_secret="the-secret"),
            server("keyed", "help-desk", "/v2", key="the-key", tenant="the-tenant"),
            server("scan", "scanner", "/api", username="me", password="the-password"),
            server("pager", "pager", "", api_key="the-pager-key"),
            agent(),
            agent("careful"),
            policy(tiers={"auto": ["*"]}, agents=["a"]),
            policy(name="careful", tiers={"auto": ["get", "list", "search"]}, agents=["careful"]),
        ).start()


def sent(d, tool, **arguments):
    run = d.call(tool, arguments)
    assert run["state"] == "completed", run["calls"]
    request = d.api.requests[-1]
    path, _, query = request.path.partition("?")
    request.line, request.query, request.result = f"{request.command} {path}", parse_qsl(query), result(run)
    return request


def basic(pair):
    return "Basic " + base64.b64encode(pair).decode()


def test_each_style_of_parameter(d):
    request = sent(
        d,
        "desk.list_tickets",
        status=["open", "closed"],
        labels=["a b", "c&d"],
        ids=[1, 2],
        filter_owner="{{ now }}",
        where={"a": [1]},
        page_size=5,
        query_in=False,
        x_trace=["t1", "t2"],
        theme="dark; x=1",
    )
    assert request.query == [
        *[("status", "open"), ("status", "closed"), ("labels", "a b,c&d"), ("ids", "1|2")],
        *[("filter[owner]", "{{ now }}"), ("where", '{"a":[1]}'), ("page[size]", "5"), VERSION, ("in", "false")],
    ]
    assert (request.headers["x-trace"], request.headers["cookie"]) == ("t1,t2", "theme=dark%3B%20x%3D1")
    assert request.result == {"page": [{"id": 1}]}
    bare = sent(d, "desk.list_tickets")
    assert (bare.query, bare.headers["cookie"], bare.headers["x-trace"]) == ([VERSION], None, None)
    assert sent(d, "desk.get_tickets_by_id", id="a/b?c").line == "GET /v2/tickets/a%2Fb%3Fc"
    report = sent(d, "desk.get_export", years=[2025, 2026], kinds=["a;b", "c"])
    assert (report.line, report.result["items"]) == (
        "GET /v2/reports/2025,2026/;kinds=a%3Bb;kinds=c",
        [{"a": "1", "b": "2"}],
    )


def test_each_kind_of_body(d):
    thread = {"text": None, "replies": [{"replies": [{"text": "deep"}]}]}
    ticket = {"title": "Help", "weight": 0.5, "thread": thread, "remote": [1]}
    assert sent(d, "desk.create_ticket", **ticket).json == ticket
    patch = sent(d, "desk.patch_tickets_by_id", id="t1", body_id=7, cc=[])
    assert (patch.line, patch.json) == ("PATCH /v2/tickets/t1", {"id": 7, "cc": []})
    assert patch.headers["content-type"] == "application/merge-patch+json"
    form = sent(d, "desk.post_search_tickets", q="a&b", extra={"x": 1})
    assert parse_qsl(form.body.decode()) == [("q", "a&b"), ("extra", '{"x":1}')]
    xml = sent(d, "desk.put_rules", body="<a>&amp;</a>")
    assert (xml.body, xml.headers["content-type"]) == (b"<a>&amp;</a>", "application/xml")
    assert [json.loads(sent(d, "desk.post_rules", body=body).body) for body in ([1], thread)] == [[1], thread]


def test_each_way_to_sign_in(d):
    assert sent(d, "desk.list_tickets").headers["authorization"] == "Bearer a-token"
    (token,) = [request for request in d.api.requests if request.path == "/v2/token"]
    assert token.headers["authorization"] == basic(b"me:the-secret")
    assert dict(parse_qsl(token.body.decode())) == {
        "grant_type": "client_credentials",
        "scope": "tickets.read tickets.write",
    }
    keyed = sent(d, "keyed.list_tickets")
    assert (keyed.headers["x-key"], keyed.query[-1]) == ("the-key", ("tenant", "the-tenant"))
    assert d.ctl("adapters", "test", "scan").stdout == "scan.get_assets succeeded\n"
    assert d.api.requests[-1].headers["authorization"] == basic(b"me:the-password")


def test_swagger(d):
    assert sent(d, "scan.get_assets", sites=[1, 2], sort=["a", "b"]).query == [
        ("sites", "1,2"),
        ("sort", "a"),
        ("sort", "b"),
    ]
    assert sent(d, "scan.put_assets", body=[3]).body == b"[3]"
    scan = sent(d, "scan.start_scan", target="a b")
    assert (scan.line, scan.query, scan.body) == ("POST /api/scans", [("action", "start")], b"target=a+b")


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("list_tickets", {"labels": ["a,b"]}),
        ("list_tickets", {"status": ["lost"]}),
        ("list_tickets", {"page_size": 101}),
        ("get_export", {"years": [1], "kinds": [""]}),
        ("get_tickets_by_id", {"id": ".."}),
        ("create_ticket", {}),
        ("create_ticket", {"title": "x" * 21}),
        ("create_ticket", {"title": "x", "weight": 0}),
        ("create_ticket", {"title": "x", "id": "only in replies"}),
        ("create_ticket", {"title": "x", "thread": {"replies": [{"text": 5}]}}),
    ],
    ids=range(10),
)
def test_arguments_that_do_not_fit_send_nothing(d, tool, arguments):
    before = len(d.api.requests)
    assert d.call(f"keyed.{tool}", arguments)["calls"][0]["state"] in ("denied", "failed")
    assert len(d.api.requests) == before


def test_a_policy_that_frees_reads_by_their_first_word_frees_no_write(d):
    calls = {"get_tickets_by_id": "succeeded", "delete_get_rid": "held", "send_tickets_by_id_purge": "held"}
    assert {tool: d.call(f"desk.{tool}", {"id": "1"}, "careful")["calls"][0]["state"] for tool in calls} == calls
    assert d.call("desk.post_search_tickets", {}, "careful")["calls"][0]["state"] == "held"


def test_a_specifications_text_stays_text(d):
    (tool,) = d.get("/v1/tools", name="desk.list_tickets")
    assert tool["description"] == "List tickets for ${TEAM} in {{ braces. (Help Desk)"


def test_imported_servers_run_with_secrets_from_the_environment(d):
    assert [d.call(f"{name}.read")["state"] for name in ("far", "near")] == ["completed"] * 2
    assert d.far.requests[-1].headers["authorization"] == "Bearer from-the-environment"
    assert (d.folder / "work/seen").read_text() == "also-from-there ${not a variable}\n"


def test_a_specification_as_vendors_write_it(d):
    run = d.call("pager.list_pages", {"states": ["open", "closed"], "team": "a"})
    request = d.api.requests[-1]
    assert (run["state"], request.path) == (
        "completed",
        "/pages?states%5B%5D=open&states%5B%5D=closed&team=a&kinds%5B%5D=1",
    )
    assert [request.headers[name] for name in ("accept", "content-type", "authorization")] == [
        "application/vnd.pager+json;version=2",
        "application/json",
        "Bearer the-pager-key",
    ]
    for wrong in ({"states": ["lost"], "team": "a"}, {"states": ["open"]}):
        assert d.call("pager.list_pages", wrong)["calls"][0]["state"] == "denied"
