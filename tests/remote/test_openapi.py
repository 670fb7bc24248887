"""The API against its own description, with schemathesis. EPICD_EXAMPLES=200 makes a longer search."""

import os
import re
from base64 import b64encode
from contextlib import suppress
from itertools import count

import pytest
import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)
from tests.support.daemon import ROOT, Daemon
from tests.support.documents import TIERS, TOOLS, agent, policy, runtime
from tests.support.scripted import order
from tests.support.vendors import OpenAI
from tests.support.web import free_port

from epicd.daemon.api.operations import OPERATIONS
from epicd.daemon.api.routes import ROUTES, openapi_json

EXAMPLES = int(os.environ.get("EPICD_EXAMPLES", "4"))
CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
UPSETTING = ("POST /v1/pause", "POST /v1/resume", "POST /v1/reload")
LABELS = [f"{method} {path.replace(':path', '')}" for method, path, _, serve in ROUTES if serve in OPERATIONS]
CONTRACT = {"agent": "a", "input": order("s.read"), "artifacts": {"x": None}}
EVENT = {"title": "Drill", "start": "2030-03-02"}
ICS = "BEGIN:VCALENDAR\nBEGIN:VEVENT\nUID:u1\nDTSTART:20300302T090000Z\nEND:VEVENT\nEND:VCALENDAR\n"
_NUMBERS = count()

# A body with which each is known to succeed, so that its reply is checked whatever the search finds.
GOOD = {
    "POST /v1/runs": {"agent": "a", "input": order("s.read", ip="203.0.113.9"), "wait": 60},
    "POST /v1/calls": {"agent": "a", "tool": "s.block", "arguments": {"ip": "203.0.113.9"}, "wait": 60},
    "POST /v1/plan": {"input": order("s.read", ip="x"), "tools": [{"name": "read", "inputSchema": {"type": "object"}}]},
    "POST /v1/tools/search": {"agent": "a", "query": "read"},
    "POST /v1/knowledge/search": {"base": "books", "query": "rotate keys"},
    "POST /v1/approvals/{id}/approve": {},
    "POST /v1/approvals/{id}/deny": {"reason": "no"},
    "POST /v1/reviews/{id}/flag": {},
    "POST /v1/jobs": CONTRACT,
    "POST /v1/jobs/{id}/stop": {},
    "POST /v1/memories/recall": {"agent": "a", "query": "gateway"},
    "POST /v1/research": {"agent": "a", "question": "When do we rotate keys?", "wait": 60},
    "POST /v1/research/queries": {"agent": "a", "question": "When do we rotate keys?"},
    "POST /v1/hooks/{agent}/{name}": {},
    "POST /v1/automations": {"agent": "a", "cron": "0 0 29 2 *", "input": "Look."},
    "POST /v1/jobs/{id}/artifacts": {"name": "x", "value": 1},
    "POST /v1/jobs/{id}/evaluate": {"passed": True},
    "POST /v1/runs/{id}/steer": {"input": order("s.block", ip="x")},
    "POST /v1/memories": {"agent": "a", "text": "The gateway is new."},
    "POST /v1/skills/route": {"agent": "a", "input": "Run a drill."},
    "POST /v1/policy/explain": {"agent": "a", "tool": "s.block"},
    "POST /v1/policy/replay": {"policies": [policy()]},
    "POST /v1/tokens": {"name": "ann", "role": "viewer"},
    "POST /v1/files": {"agent": "cloud", "data": "eA=="},
    "POST /v1/batches": {"agent": "cloud", "items": [{"id": "1", "input": "x"}]},
    "POST /v1/calendars/{id}/import": {"data": b64encode(ICS.encode()).decode()},
}


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("openapi"), scripted=True) as d, OpenAI() as vendor:
        listen = f"127.0.0.1:{free_port()}"
        d.url = f"http://{listen}"
        (d.config / "keys.md").write_text("We rotate keys every 90 days.\n")
        d.write("---\nname: drill\ndescription: Run a drill.\n---\nBegin.", name="skills.d/drill/SKILL.md")
        hook = {"name": "hook", "webhook": {"token": "a-token-for-the-hook"}, "input": "Look."}
        yield d.write(
            runtime(remote={"listen": listen}),
            d.wire(tools=TOOLS),
            {"kind": "Server", "name": "own", "builtin": ["state", "artifacts", "calendar"]},
            {"kind": "Knowledge", "name": "books", "paths": ["keys.md"]},
            agent(knowledge=["books"], skills=["*"], triggers=[hook]),
            agent("cloud", generator=vendor.generator()),
            policy(tiers=TIERS | {"auto": ["read", "own.*"]}),
        ).start()


@pytest.fixture(scope="module")
def api(d):
    with d.remote(role="admin", url=d.url) as client:
        schema = schemathesis.openapi.from_dict(client.get("/v1/openapi.json").json())
        schema.client = client
        yield schema


def something(d, client, path):
    """The parameters that make the path name something that exists. It is made now, since a route may use it up."""
    number, kind = next(_NUMBERS), path.split("/")[2:3]

    def run(tool, **arguments):
        return d.call(tool, arguments)

    def job():
        made = d.post("/v1/jobs", **CONTRACT)["id"]
        if not path.endswith("/run"):
            d.post(f"/v1/jobs/{made}/run", wait=60)
            d.post(f"/v1/jobs/{made}/artifacts", name="x", value=[1])
        return {"id": made, "key": "x"}

    def research():
        return d.post("/v1/research", **GOOD["POST /v1/research"])

    def automation():
        d.post("/v1/automations", agent="a", name=f"n{number}", every="24h", input="Look.")
        return {"agent": "a", "name": f"n{number}"}

    def own_run():
        request = order("s.block") if path.endswith(("cancel", "steer")) else order("own.save_artifact", content="x")
        return {"id": client.post("/v1/runs", json={"agent": "a", "input": request, "wait": 60}).json()["id"]}

    makers = {
        "runs": own_run,
        "approvals": lambda: {"id": run("s.block")["calls"][0]["approval"]},
        "reviews": lambda: run("s.isolate") and {"id": d.get("/v1/reviews")[-1]["id"]},
        "threads": lambda: {"id": d.run(order("s.read"))["thread"]},
        "jobs": job,
        "automations": automation,
        "triggers": lambda: {"agent": "a", "name": "hook"},
        "hooks": lambda: {"agent": "a", "name": "hook"},
        "memories": lambda: {"id": d.post("/v1/memories", agent="a", text=f"The gateway is gw{number}.")["id"]},
        "state": lambda: run("own.increment_key", key="n") and {"id": d.get("/v1/state")[0]["id"]},
        "workspaces": lambda: {"id": d.post("/v1/workspaces", name=f"w{number}")["name"]},
        "calendars": lambda: {"id": "own", "uid": f"{run('own.create_event', **EVENT)['calls'][0]['id']}@epicd"},
        "research": lambda: {"id": research()["id"]},
        "ledger": lambda: {"id": research()["research"]["claims"][0]["id"]},
        "files": lambda: {"id": d.post("/v1/files", **GOOD["POST /v1/files"])["id"]},
        "batches": lambda: {"id": d.post("/v1/batches", **GOOD["POST /v1/batches"])["id"]},
        "skills": lambda: {"id": "drill"},
        "servers": lambda: {"id": "s"},
        "notifications": lambda: {"id": "none"},
        "tokens": lambda: {"id": d.post("/v1/tokens", name="spare", role="viewer")["id"]},
    }
    found = {"key": "artifact.txt"} | makers.get("".join(kind), dict)()
    return {name: value for name, value in found.items() if f"{{{name}}}" in path}


def send(d, api, case):
    """Over TCP, unless the route is only for the socket."""
    local = case.operation.definition.raw.get("security") == []
    asked = case.as_transport_kwargs(base_url="http://epicd" if local else d.url)
    headers = {"Authorization": "Bearer a-token-for-the-hook"} if "/hooks/" in case.path else None
    reply = (d.http if local or headers else api.client).request(
        case.method, asked["url"], params=asked.get("params"), json=asked.get("json"), headers=headers
    )
    case.validate_response(reply, checks=CHECKS)
    return reply


def steer(case, parameters, place):
    """Towards a good request with one made-up field, since a wholly made-up one seldom gets past 400 or 404."""
    case.path_parameters |= parameters
    good = GOOD.get(case.operation.label, {})
    if isinstance(case.body, dict) and case.body:
        case.body = good | dict([[*case.body.items()][place % len(case.body)]])
    if case.query:
        case.query = dict([[*case.query.items()][place % len(case.query)]])


def cut_waits(case):
    for part in (case.body, case.query):
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            if 0.01 < float(part["wait"]) <= 86400:
                part["wait"] = 0.01


def test_it_is_served_as_it_is_committed_and_leaves_out_just_what_it_says(d, api):
    assert api.client.get("/v1/openapi.json").text == openapi_json() == (ROOT / "schemas/openapi.json").read_text()
    api.validate()
    named = tuple(re.findall(r"/[\w./-]+/", api.raw_schema["info"]["description"]))
    for _, path, _, serve in ROUTES:
        assert (serve in OPERATIONS) != (path == "/" or path.startswith(named)), path
    assert len({one.ok().definition.raw["operationId"] for one in api.get_all_operations()}) == len(LABELS)


def test_a_reply_that_lacks_a_field_is_found_out(d, api):
    case = api["/v1/runs/{id}"]["GET"].Case(path_parameters={"id": "x"})
    with pytest.raises(BaseExceptionGroup, match="violates schema"):
        case.validate_response(api.client.get("/v1/status"), checks=CHECKS)


@pytest.mark.parametrize("label", [one for one in LABELS if one not in UPSETTING])
def test_each_route_keeps_to_its_description(d, api, label):
    method, path = label.split()
    operation, parameters = api[path][method], something(d, api.client, path)
    takes_more = bool(operation.query or operation.body)
    if method == "GET" or label in GOOD:
        body = {"body": GOOD[label], "media_type": "application/json"} if label in GOOD else {}
        reply = send(d, api, operation.Case(path_parameters=parameters, **body))
        assert reply.is_success, reply.text
    elif not takes_more:
        send(d, api, operation.Case(path_parameters=parameters))
    if not takes_more and "{" not in path:
        return
    modes = list(GenerationMode) if takes_more else [GenerationMode.POSITIVE]

    @settings(max_examples=EXAMPLES if takes_more else EXAMPLES // 2, phases=[Phase.generate])
    @given(st.one_of(operation.as_strategy(generation_mode=mode) for mode in modes), st.integers(0, 59))
    def search(case, chance):
        if takes_more and chance < 45:
            steer(case, parameters, chance)
        cut_waits(case)
        send(d, api, case)

    search()


def test_so_do_those_that_would_upset_the_search(d, api):
    for label in UPSETTING:
        assert send(d, api, api[label.split()[1]]["POST"].Case()).is_success
