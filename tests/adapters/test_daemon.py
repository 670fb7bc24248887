"""Adapters through the real daemon, its gate and epicctl."""

import asyncio
import json
import sys
import threading

import pytest
from mcp import Client, StdioServerParameters
from tests.adapters.documents import CLIENT, OAUTH, SECRET, adapter, operation, status, token
from tests.adapters.loopback import Service
from tests.support.daemon import BIN, Daemon, epicctl, eventually, result
from tests.support.documents import agent, policy
from tests.support.web import free_port

from epicd.config.adapters import library

PAGED = {"request": "GET /things", "items": "body.rows", "paging": {"style": "link", "link": "body.next"}}
OPERATIONS = {
    "read": operation("GET /thing", parameters=["name"]),
    "read_all": operation(PAGED),
    "read_xml": operation({"request": "GET /thing", "reply": "xml"}),
    "read_graph": operation({"request": "POST /graphql", "graphql": {"query": "{ a }"}}),
    **dict.fromkeys(("isolate", "block", "wipe"), operation("POST /act", effect="write")),
}
MINE = adapter(
    OPERATIONS, errors=[{"when": "body.fail", "message": "{{ body.fail[0] }}"}], test={"operation": "read"}, **OAUTH
)
LOGIN_PAGE = status(200, b"<!DOCTYPE html><html><form>Log in</form></html>", content_type="text/html")


def server(url, name="s", **more):
    return {"kind": "Server", "name": name, "adapter": "mine", "url": url, "credentials": CLIENT, **more}


class Tenant(Service):
    """Gives out tokens, and takes only the newest."""

    def __init__(self):
        super().__init__()
        self.tokens = 0

    def answer(self, *replies):
        super().answer(*replies)
        scripted = self.override

        def reply(request):
            if request.path == "/token":
                self.tokens += 1
                return status(200, json.dumps(token(f"issued-{self.tokens}")).encode())
            return (
                scripted(request) if request.headers["authorization"] == f"Bearer issued-{self.tokens}" else status(401)
            )

        self.override = reply

    @property
    def asked(self):
        return [line for line in self.lines if line != "POST /token"]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with (
        Tenant() as tenant,
        Service() as elsewhere,
        Daemon(tmp_path_factory.mktemp("adapters"), scripted=True) as daemon,
    ):
        # The other host is on the allowlist, so it is not that which keeps credentials from it.
        servers = [server(tenant.url, retries=0), server(elsewhere.url, "elsewhere"), server(tenant.url, "patient")]
        servers += [
            server(tenant.url, "hasty", timeout="1s"),
            server(f"http://127.0.0.1:{free_port()}", "down", max_outage="1ms"),
        ]
        servers += [server(tenant.url, "slow", rate="1/h")]
        daemon.write(MINE, *servers, agent(), policy()).start()
        yield daemon, tenant, elsewhere


@pytest.fixture
def site(running):
    """The server `s` has just signed in."""
    daemon, tenant, elsewhere = running
    tenant.answer({})
    elsewhere.answer({})
    assert ended(daemon.call("s.read"))[0] == "succeeded"
    return running


def ended(run):
    return run["calls"][-1]["state"], run["calls"][-1]["reason"]


def test_its_tools_meet_the_gate_like_any_other(site):
    daemon, tenant, elsewhere = site
    tenant.answer({"done": True})
    assert ended(daemon.call("s.wipe"))[0] == "denied"
    assert "do not fit" in ended(daemon.call("s.read", {"name": 3}))[1]
    assert "outside those of this run" in ended(daemon.call("s.read", endpoints=[elsewhere.url]))[1]
    held = daemon.call("s.block")
    assert (ended(held)[0], tenant.lines) == ("held", [])
    assert (result(daemon.decide(held)), tenant.lines) == ({"done": True}, ["POST /act"])
    assert (daemon.server("s")["transport"], daemon.server("s")["tools"]) == ("adapter", len(OPERATIONS))


def test_a_servers_rate_holds_a_call_back(site):
    daemon, tenant, _ = site
    tenant.answer({})
    first, second = daemon.call("slow.read"), daemon.call("slow.read", wait=1)
    assert (ended(first)[0], second["calls"], tenant.asked) == ("succeeded", [], ["GET /thing"])


def test_a_token_that_the_api_echoes_is_in_no_result_record_or_log(site):
    daemon, tenant, _ = site
    current = f"issued-{tenant.tokens}"
    tenant.answer({"you sent": current, "with": SECRET}, status(400, f"{current} {SECRET}".encode()))
    runs = [daemon.call("s.read"), daemon.call("s.read")]
    assert (result(runs[0])["you sent"], ended(runs[1])[1][-19:]) == ("[secret]", "[secret] [secret]#2")
    shown = json.dumps([runs, daemon.records(), daemon.get("/v1/status")]) + daemon.log
    assert ("issued-" in shown, SECRET in shown) == (False, False)


def test_an_expired_token_is_replaced_for_a_read_and_a_write_is_not_sent_again(site):
    daemon, tenant, _ = site
    tenant.answer({"ok": True})
    tenant.tokens += 1
    assert (result(daemon.call("s.read")), tenant.lines) == ({"ok": True}, ["GET /thing", "POST /token", "GET /thing"])
    tenant.answer({"ok": True})
    tenant.tokens += 1
    state, reason = ended(daemon.call("s.isolate"))
    assert (state, "The next call signs in again" in reason, tenant.lines) == ("failed", True, ["POST /act"])
    assert result(daemon.call("s.isolate")) == {"ok": True}


@pytest.mark.parametrize(
    ("tool", "reply", "reason", "requests"),
    [
        ("read", {"fail": ["no such policy"]}, "200 OK with an error: no such policy", 1),
        ("read_graph", {"errors": [{"message": "a"}, {"message": "b"}]}, "with an error: a; b", 1),
        ("read", status(401), "401 Unauthorized; check the credentials", 2),
        ("read", status(429, retry_after=1), "429 Too Many Requests", 1),
        ("read", LOGIN_PAGE, "a web page, perhaps to log in, where JSON was due", 2),
        ("read", status(503, b"x" * 100_000), "503 Service Unavailable", 1),
        (
            "read_xml",
            status(200, b'<!DOCTYPE a [<!ENTITY b "bb"><!ENTITY c "&b;&b;">]><a>&c;</a>'),
            "defines an entity",
            1,
        ),
    ],
    ids=lambda one: str(one)[:20],
)
def test_a_bad_reply_to_a_read_is_a_short_clear_failure(site, tool, reply, reason, requests):
    daemon, tenant, _ = site
    tenant.answer(reply)
    state, given = ended(daemon.call(f"s.{tool}"))
    assert (state, reason in given, len(given) <= 600, len(tenant.asked)) == ("failed", True, True, requests), given


@pytest.mark.parametrize(
    ("reply", "state"),
    [
        (status(400), "failed"),
        (status(429), "failed"),
        ({"fail": ["refused"]}, "failed"),
        (status(500, b'{"fail": ["half way"]}'), "unknown"),
        (status(307, location="/act"), "unknown"),
        (status(200, b"{", content_length=99), "unknown"),
        (LOGIN_PAGE, "unknown"),
    ],
    ids=lambda one: str(one)[:20],
)
def test_a_write_is_sent_once_and_is_unknown_unless_it_was_refused(site, reply, state):
    daemon, tenant, _ = site
    tenant.answer({})
    daemon.call("patient.read")
    tenant.answer(reply)
    assert (ended(daemon.call("patient.isolate"))[0], tenant.lines) == (state, ["POST /act"])


def test_a_write_that_times_out_is_unknown_and_one_that_never_left_has_failed(site):
    daemon, tenant, _ = site
    over = threading.Event()
    tenant.answer(lambda _: over.wait() and {})
    try:
        run = daemon.call("hasty.isolate")
    finally:
        over.set()
    assert (run["state"], ended(run)[0], tenant.asked) == ("waiting", "unknown", ["POST /act"])
    state, reason = ended(daemon.call("down.isolate"))
    assert (state, "cannot connect to 127.0.0.1" in reason) == ("failed", True)


def test_the_gate_tries_a_read_again_after_a_429(site):
    daemon, tenant, _ = site
    tenant.answer(status(429), {"ok": True})
    assert result(daemon.call("patient.read")) == {"ok": True}


def test_endless_pages_end_in_a_list_that_says_it_is_truncated(site):
    daemon, tenant, _ = site
    tenant.answer(lambda _: {"rows": [len(tenant.requests)], "next": f"?after={len(tenant.requests)}"})
    found = result(daemon.call("s.read_all", {"limit": 10_000}))
    assert (found["count"], found["truncated"], "did not end" in found["note"]) == (200, True, True)


def test_nothing_follows_a_link_a_redirect_or_an_entity_to_another_host(site):
    daemon, tenant, elsewhere = site
    tenant.answer({"rows": [1], "next": elsewhere.url + "/things"})
    found = result(daemon.call("s.read_all"))
    assert (found["items"], found["truncated"], "gets no credentials" in found["note"]) == ([1], True, True)
    tenant.answer(status(302, location=elsewhere.url))
    assert "gets no credentials" in ended(daemon.call("s.read"))[1]
    tenant.answer(status(200, f'<!DOCTYPE a [<!ENTITY b SYSTEM "{elsewhere.url}">]><a>&b;</a>'.encode()))
    assert "defines an entity" in ended(daemon.call("s.read_xml"))[1]
    assert elsewhere.requests == []


def test_epicctl_tests_a_server_with_one_recorded_read(site):
    daemon, tenant, _ = site
    tenant.answer({"private": "data"})
    done = daemon.ctl("adapters", "test", "s")
    assert (done.returncode, done.stdout, tenant.lines) == (0, "s.read succeeded\n", ["GET /thing"])
    assert [one["tool"] for one in daemon.records() if one["type"] == "server.tested"] == ["s.read"]
    done = daemon.ctl("adapters", "test", "down", "--json")
    assert (done.returncode, "cannot connect" in json.loads(done.stdout)["error"]) == (1, True)
    assert "several servers use" in daemon.ctl("adapters", "test", "mine").stderr
    daemon.post("/v1/pause")
    refused = daemon.ctl("adapters", "test", "s")
    daemon.post("/v1/resume")
    assert ("paused" in refused.stderr, tenant.lines) == (True, ["GET /thing"])


def test_a_test_of_a_server_meets_the_policy(daemon, api):
    def tried(*documents, options=()):
        daemon.reload(*documents, name="p.d/p.yaml")
        done = daemon.ctl("adapters", "test", "s", "--json", *options)
        return json.loads(done.stdout)

    api.answer({"private": "data"})
    mine = adapter({"read": operation("GET /thing")}, test={"operation": "read"})
    daemon.write(mine, {"kind": "Server", "name": "s", "adapter": "mine", "url": api.url}).start()
    assert "no agent may call s.read" in tried(policy())["error"]["message"]
    denied = tried(agent(), policy(tiers={"deny": ["s.*"]}))
    assert (denied["ok"], denied["state"], "under deny" in denied["error"]) == (False, "denied", True)
    assert "call.denied" in [one["type"] for one in daemon.records(run=denied["run"])]
    both = agent(), agent("b"), policy(agents=["b"])
    held = tried(*both, options=["--agent", "a"])
    assert (held["state"], "epicctl approve approval-" in held["error"], api.lines) == ("held", True, [])
    free = tried(*both)
    assert (free["ok"], free["agent"], api.lines, "private" in str(free)) == (True, "b", ["GET /thing"], False)


def test_an_edit_takes_effect_by_itself_and_a_bad_one_changes_nothing(daemon, api):
    def write(*steps, **more):
        daemon.write(adapter({"read": operation(*steps, **more)}), name="adapters.d/mine.yaml")

    write("GET /old")
    daemon.write({"kind": "Server", "name": "s", "adapter": "mine", "url": api.url}, agent(), policy()).start()
    api.answer(lambda request: {"at": request.path})
    write("GET /new", description="Reworded.")
    eventually(lambda: daemon.get("/v1/tools")[0]["description"] == "Reworded.")
    assert result(daemon.call("s.read")) == {"at": "/new"}
    write("GET /{{ args.nothing }}")
    assert "adapters.d/mine.yaml:" in eventually(lambda: daemon.get("/v1/status")["config"]["error"])
    assert result(daemon.call("s.read")) == {"at": "/new"}


def test_epicctl_lists_and_shows_with_no_daemon(daemon):
    listed = {one["name"]: one["operations"] for one in json.loads(epicctl("adapters", "list", "--json").stdout)}
    assert (list(listed), listed["splunk"]) == (library.names(), len(library.find("splunk", {}).operations))
    shown = epicctl("adapters", "show", "crowdstrike-falcon").stdout
    assert "contain_host(device_id)  [write]" in shown and "${CROWDSTRIKE_FALCON_CLIENT_SECRET}" in shown
    own = json.loads(epicctl("adapters", "show", "mine", "--config", daemon.write(MINE).config, "--json").stdout)
    assert (own["builtin"], {one["name"] for one in own["tools"]}) == (False, set(OPERATIONS))
    wrong = epicctl("adapters", "show", "splnuk")
    assert (wrong.returncode, 'did you mean "splunk"' in wrong.stderr) == (1, True)


def test_epicctl_serves_an_adapter_over_mcp_with_no_daemon(daemon, api):
    daemon.write(MINE, server(api.url))
    api.answer(token("served-token"), {"found": "served-token"})
    command = [str(BIN / "epicctl"), "adapters", "serve", "mine", "--config", str(daemon.config), "--read-only"]

    async def use():
        program = StdioServerParameters(command=sys.executable, args=command, env=daemon.env)
        async with Client(program) as client:
            calls = (("read", {}), ("read", {"name": 3}), ("block", {}))
            return (await client.list_tools()).tools, [await client.call_tool(*call) for call in calls]

    tools, results = asyncio.run(use())
    assert {tool.name for tool in tools} == {name for name in OPERATIONS if name.startswith("read")}
    assert (results[0].content[0].text, [one.is_error for one in results]) == (
        '{"found": "[secret]"}',
        [False, True, True],
    )
    assert api.lines == ["POST /token", "GET /thing"]
    assert "bypasses the gate" in " ".join(epicctl("adapters", "serve", "--help").stdout.split())
    assert 'no Server "none"' in epicctl("adapters", "serve", "none", "--config", daemon.config).stderr
