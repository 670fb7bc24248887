"""Progress, tasks, resources and the SSE transport, with the SDK's server and npm's server-everything."""

import json
import queue
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from tests.servers.siem import ROWS
from tests.support.daemon import ROOT, Daemon, eventually, result
from tests.support.documents import agent, policy, runtime
from tests.support.programs import everything, is_listening, running
from tests.support.web import Web, WireOverHttp, free_port

SIEM = [sys.executable, str(ROOT / "tests/servers/siem.py")]
SECRET = "correct-horse-battery"
QUICK = {"timeout": "1s", "max_timeout": "4s", "health_every": "1h"}
WORKING = {"status": "working", "statusMessage": "Scanning"}
DONE = {"status": "completed", "result": {"content": [{"type": "text", "text": "clean"}]}}
STREAM = {"content-type": "text/event-stream"}
LINKS = {"content": [{"type": "resource_link", "uri": "case://7", "name": "Case"}]}


def remote(name, url, **more):
    return {"kind": "Server", "name": name, "url": url, **more}


def following(name, server, tool, count):
    read = {"for_each": "steps.links", "call": f"{server}.read_resource", "with": {"uri": "{{ item.uri }}"}}
    return agent(name, steps=[{"id": "links", "call": f"{server}.{tool}", "with": count}, read])


class WireOverSse(WireOverHttp):
    """The transport of 2024-11-05, for the faults that no real server makes on request."""

    def __init__(self, spec, endpoint="messages?session={}"):
        self.endpoint, self.streams = endpoint, []
        super().__init__(spec)

    def reply(self, request):
        if request.command == "GET":
            self.streams.append(stream := queue.Queue())
            stream.put(f"event: endpoint\ndata: {self.endpoint.format(len(self.streams))}\n\n".encode())
            return 200, STREAM, iter(stream.get, None)
        if "session=" not in request.path:
            return 405, {}, b""
        if body := self.wire.answer(request.json):
            self.streams[int(request.path.rpartition("=")[2]) - 1].put(b"data: " + body + b"\n\n")
        return 202, {}, b""

    def __exit__(self, *_):
        for stream in self.streams:
            stream.put(None)
        super().__exit__()


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    with ExitStack() as stack:
        d = stack.enter_context(Daemon(tmp_path_factory.mktemp("protocol"), scripted=True))
        ports = {name: free_port() for name in ("sdk", "sdk_sse", "npm", "npm_sse")}
        urls = {name: f"http://127.0.0.1:{port}/{'sse' if 'sse' in name else 'mcp'}" for name, port in ports.items()}
        stack.enter_context(running(*SIEM, "streamable-http", str(ports["sdk"])))
        stack.enter_context(running(*SIEM, "sse", str(ports["sdk_sse"])))
        stack.enter_context(everything(d.folder, "sse", ports["npm_sse"]))
        d.npm, d.npm_port = stack.enter_context(ExitStack()), ports["npm"]
        d.npm.enter_context(everything(d.folder, "streamableHttp", d.npm_port))
        eventually(lambda: all(map(is_listening, ports.values())))
        d.rewire("http", ["read", {"name": "get_task", "inputSchema": {}, "execution": {"taskSupport": "required"}}])
        d.rewire("sse", ["read"])
        d.http_web, d.sse_web = (
            stack.enter_context(kind(d.spec(name))) for kind, name in ((WireOverHttp, "http"), (WireOverSse, "sse"))
        )
        yield d.write(
            *(remote(name, url, health_every="1h") for name, url in urls.items()),
            *(remote(f"quick_{name}", urls[name], **QUICK) for name in ("sdk", "sdk_sse")),
            remote("http", d.http_web.url, health_every="1h"),
            remote("sse", d.sse_web.url + "/team/sse", auth={"type": "bearer", "token": SECRET}, health_every="1h"),
            d.wire("linking", ["get"], spec={"raw": {"get": LINKS}, "resources": {"case://7": "Closed."}}),
            following("npm", "npm", "get-resource-links", {"count": 2}),
            following("sdk", "sdk", "get_reports", {"n": 1}),
            agent(),
            agent("narrow", ["sdk.get_*"]),
            policy(
                {"name": "r", "match": "sdk.read_resource", "when": "args.uri == 'report://2'", "tier": "deny"},
                tiers={"auto": ["*"]},
            ),
        ).start()


@pytest.fixture(autouse=True)
def _no_overrides(d):
    yield
    d.http_web.override = d.sse_web.override = lambda request: None


def call(d, tool, **arguments):
    return d.call(tool, arguments)["calls"][0]


def progress(d, run):
    lines = d.http.get(f"/v1/runs/{run['id']}/events").text.splitlines()
    events = (json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data: "))
    return [one["data"]["text"] for one in events if one["type"] == "call.progress"]


def test_progress_extends_the_time_out_up_to_the_cap(d):
    calls = [
        ("sdk.get_slowly", {"steps": 14}),
        ("sdk_sse.get_slowly", {"steps": 14}),
        ("sdk.get_slowly", {"steps": 1, "then": 60}),
        ("sdk.get_slowly", {"steps": 600}),
        ("sdk.get_task", {"id": "endless", "states": [WORKING]}),
    ]
    runs = [d.call(f"quick_{tool}", arguments, wait=0) for tool, arguments in calls]
    shown = eventually(lambda: [one for one in d.get(f"/v1/runs/{runs[3]['id']}")["calls"] if one.get("progress")])
    assert shown[0]["progress"].endswith(" of 600: searching")
    first, second, silent, *capped = (d.settled(run)["calls"][0] for run in runs)
    assert (first["result"], second["result"], progress(d, runs[0])[2]) == ("done", "done", "3 of 14: searching")
    assert silent["reason"].endswith("did not answer within 1s; its last progress was 1 of 1: searching")
    assert [(one["state"], "after 4s, the max_timeout" in one["reason"]) for one in capped] == [("unknown", True)] * 2
    assert "endless" in result(d.call("sdk.get_cancelled"))


def test_progress_is_printed_as_text_with_no_secret_and_a_flood_is_thinned(d):
    shown = d.ctl("call", "a", "sdk.get_slowly", "steps=1", f"message=\x1b[2J {SECRET}").stderr
    assert "1 of 1: \\x1b[2J [secret]" in shown
    run = d.call("sdk.get_slowly", {"steps": 300, "seconds": 0, "message": "as"})
    assert 50 <= len(progress(d, run)) < 60
    run = d.call("npm.trigger-long-running-operation", {"duration": 0.1, "steps": 2})
    assert progress(d, run)[0] == "1 of 2"


def test_a_tool_that_requires_a_task_gives_its_result(d):
    runs = [d.call(f"{name}.simulate-research-query", {"topic": "worms"}, wait=0) for name in ("npm", "npm_sse")]
    for run in runs:
        assert d.settled(run)["calls"][0]["result"].startswith("# Research Report: worms")
        assert any(text.endswith("...") for text in progress(d, run))


@pytest.mark.parametrize(
    ("last", "state", "text"),
    [
        (DONE, "succeeded", "clean"),
        (DONE | {"result": DONE["result"] | {"isError": True}}, "failed", "clean"),
        ({"status": "failed", "error": {"code": 1, "message": "No disk", "data": [7]}}, "failed", "No disk\n[7]"),
        ({"status": "cancelled", "statusMessage": "by an admin"}, "failed", "its task was cancelled: by an admin"),
        ({"status": "input_required"}, "failed", "an unattended agent cannot give"),
        ({}, "unknown", "could not be followed: Task not found"),
        ({"status": "resting"}, "unknown", "could not be followed"),
    ],
)
def test_a_task_that_the_server_starts_is_followed_to_its_end(d, last, state, text):
    made = call(d, "sdk.get_task", id=json.dumps(last), states=[WORKING, last])
    assert (made["state"], text in (made["result"] or made["reason"])) == (state, True), made
    is_open = last.get("status") not in ("completed", "failed", "cancelled")
    assert (json.dumps(last) in result(d.call("sdk.get_cancelled"))) == is_open


@pytest.mark.parametrize(
    ("polls", "state", "text"),
    [([503, "completed"], "succeeded", "clean"), (["failed"], "failed", "clean"), ([404], "unknown", "its task t1")],
)
def test_a_task_is_never_started_twice(d, polls, state, text):
    started, polls = [], iter(polls)

    def answer(request):
        method, body = request.json.get("method", ""), DONE["result"]
        if method == "tools/call":
            started.append(request.json["params"]["task"])
            body = {"task": {"taskId": "t1", "status": "working"}}
        elif method == "tasks/get":
            if isinstance(poll := next(polls), int):
                return poll, {}, b""
            body = {"taskId": "t1", "status": poll}
        elif method != "tasks/result":
            return None
        return 200, {}, json.dumps({"jsonrpc": "2.0", "id": request.json["id"], "result": body}).encode()

    d.http_web.override = answer
    made = call(d, "http.get_task")
    assert (made["state"], text in (made["result"] or made["reason"]), started) == (state, True, [{}]), made


def test_a_playbook_follows_links_to_their_resources(d):
    links, blob, text = d.run("", agent="npm")["calls"]
    assert links["note"].startswith("Here are 2 resource links")
    assert [blob["result"][:10], text["result"][:10]] == ["Resource 1", "Resource 2"]
    assert result(d.run("", agent="sdk")) == ROWS[0]
    assert call(d, "sdk_sse.read_resource", uri="capture://last")["result"] == "[binary: capture://last]"
    assert call(d, "sdk.read_resource", uri="nothing://here")["state"] == "failed"


def test_reading_a_resource_passes_the_gate(d):
    assert call(d, "sdk.read_resource", uri="report://2")["state"] == "denied"
    assert d.call("sdk.read_resource", {"uri": "report://0"}, agent="narrow")["calls"][0]["rule"] == "capability"
    assert "call.denied" in {one["type"] for one in d.records() if one["tool"] == "sdk.read_resource"}


def test_a_server_that_lists_no_resources_gets_the_tool_with_its_first_link(d):
    assert d.server("linking")["tools"] == 1
    assert result(d.call("linking.get")) == [{"uri": "case://7", "name": "Case"}]
    assert call(d, "linking.read_resource", uri="case://7")["result"] == "Closed."


def test_a_restarted_server_that_answers_400_gets_a_new_session_and_every_call(d):
    assert call(d, "npm.echo", message="before")["state"] == "succeeded"
    d.npm.close()
    d.npm.enter_context(everything(d.folder, "streamableHttp", d.npm_port))
    with ThreadPoolExecutor(4) as pool:
        assert [*pool.map(lambda n: call(d, "npm.echo", message=n)["result"], "abcd")] == [f"Echo: {n}" for n in "abcd"]


@pytest.mark.parametrize("name", ["http", "sse"])
def test_a_400_is_sent_again_only_if_the_session_is_stale(d, name):
    web = getattr(d, f"{name}_web")
    assert call(d, f"{name}.read")["state"] == "succeeded"

    def sent():
        return sum(one.json.get("method") == "tools/call" for one in web.requests)

    before = sent()
    web.override = lambda request: (400, {}, b"Bad session") if request.json.get("method") == "tools/call" else None
    assert (call(d, f"{name}.read")["state"], sent() - before) == ("failed", 1)

    def stale(request):
        if request.json.get("method") == "initialize":
            web.override = lambda request: None
        return (400, {}, b"?") if request.json.get("method", "").startswith("tools/") else None

    before, web.override = len(d.effects(name)), stale
    assert (call(d, f"{name}.read")["state"], len(d.effects(name)) - before) == ("succeeded", 1)


@pytest.mark.parametrize(
    ("status", "state", "reason"),
    [(403, "failed", "check its auth"), (413, "failed", "413"), (502, "unknown", "502"), (0, "unknown", "closed its")],
)
def test_a_fault_in_sse_ends_its_call_with_the_cause(d, status, state, reason):
    def answer(request):
        if request.json.get("method") != "tools/call":
            return None
        if not status:
            d.sse_web.streams[-1].put(None)
        return status or 202, {}, b""

    d.sse_web.override = answer
    made = call(d, "sse.read")
    assert (made["state"], reason in made["reason"]) == (state, True), made
    d.sse_web.override = lambda request: None
    assert len(call(d, "sse.read", do="large", size=2 << 20)["result"]) == 2 << 20
    assert {one.headers["authorization"] for one in d.sse_web.requests} == {f"Bearer {SECRET}"}


def test_sse_messages_go_only_beside_the_url_or_where_the_allowlist_says(d):
    with ExitStack() as stack:
        elsewhere, nothing = stack.enter_context(Web()), stack.enter_context(Web())
        places = {"up": "/admin?session={}", "listed": "/messages?session={}", "away": elsewhere.url + "/?session={}"}
        webs = {name: stack.enter_context(WireOverSse(d.spec("sse"), place)) for name, place in places.items()}
        servers = [remote(name, web.url + "/team/sse") for name, web in (webs | {"nothing": nothing}).items()]
        d.reload(*servers, runtime(endpoints=[webs["listed"].url + "/messages", elsewhere.url]), name="x.d/x.yaml")
        assert call(d, "listed.read")["state"] == "succeeded"
        errors = {"up": "/admin, which is not on the endpoint allowlist", "away": "another origin", "nothing": "404"}
        for name, error in errors.items():
            assert error in eventually(lambda name=name: d.server(name)["error"])
        assert not elsewhere.requests and {one.path for one in webs["up"].requests} == {"/team/sse"}
