"""The tenant acme and the host each leave work of every kind. The admin of the tenant beta must find none of it."""

import json
import re
from base64 import b64encode
from contextlib import ExitStack

import pytest
from tests.research.library import NO, PREMIUM, QUESTION, YES, page
from tests.support import needs
from tests.support.daemon import Daemon, result
from tests.support.documents import TIERS, agent, policy, runtime
from tests.support.scripted import order
from tests.support.vendors import OpenAI
from tests.support.web import free_port

from epicd.daemon.api.operations import OPERATIONS
from epicd.daemon.api.routes import ROUTES

GROUPS = ["files", "shell", "git", "memory", "state", "artifacts", "discovery", "calendar", "automations", "research"]
OPEN = [(method, path) for method, path, who, serve in ROUTES if who.tenants and serve in OPERATIONS]
DAY = {"start": "2030-03-02", "end": "2030-03-03"}
ICS = "BEGIN:VCALENDAR\nBEGIN:VEVENT\nUID:u1\nDTSTART:20300302T090000Z\nSUMMARY:Standup\nEND:VEVENT\nEND:VCALENDAR\n"
MARKS = re.compile("acme|hostmark")

# What beta sends to each route that takes a body.
BODIES = {
    "/v1/runs": {"agent": "a", "input": f"What is the gateway? {order('s.read')}", "wait": 60},
    "/v1/calls": {"agent": "a", "tool": "s.read", "wait": 60},
    "/v1/runs/{id}/steer": {"input": "Stop."},
    "/v1/runs/{id}/resolve": {"outcome": "failed"},
    "/v1/approvals/{id}/correct": {"arguments": {"note": "x"}},
    "/v1/threads/{id}/truncate": {"keep": 5},
    "/v1/automations": {"agent": "a", "every": "24h", "input": "Look."},
    "/v1/jobs": {"agent": "a", "input": "Look.", "artifacts": {"x": None}},
    "/v1/jobs/{id}/artifacts": {"name": "x", "value": 1},
    "/v1/jobs/{id}/evaluate": {"passed": True},
    "/v1/knowledge/search": {"base": "books", "query": "gateway"},
    "/v1/memories": {"agent": "a", "text": "The gateway is new."},
    "/v1/memories/recall": {"agent": "a", "query": "gateway"},
    "/v1/skills/route": {"agent": "a", "input": "drill"},
    "/v1/research": {"agent": "a", "question": QUESTION, "wait": 60},
    "/v1/research/queries": {"agent": "a", "question": QUESTION},
    "/v1/empty-queries/clear": {"all": True},
    "/v1/workspaces": {"name": "fresh"},
    "/v1/calendars/{id}/import": {"data": b64encode(ICS.encode()).decode()},
    "/v1/plan": {"agent": "a", "input": order("s.read")},
    "/v1/tools/search": {"agent": "a", "query": "read"},
}


class Visitor(Daemon):
    """A daemon's ways of asking, with one token."""

    def __init__(self, http):
        self.http = http

    def gives(self, tool, **arguments):
        call = self.call(f"own.{tool}", arguments)["calls"][0]
        assert call["state"] == "succeeded", call["reason"]
        return call["result"]

    def refusal(self, tool, **arguments):
        call = self.call(f"own.{tool}", arguments)["calls"][0]
        assert call["state"] in ("failed", "denied"), call["result"]
        return call["reason"]


def stock(d, found):
    return d.wire(tools=["read", "isolate", "block", "web", "intel"], spec={"results": {"web": found, "intel": []}})


def leave_work(who, mark):
    """The ids and names of all that it leaves, as the host knows them."""
    who.gives("write_file", path="agent.md", content=f"The gateway is {mark}.")
    who.gives("save_memory", text=f"The gateway is {mark}.")
    assert json.loads(who.gives("set_key", key="gateway", value=mark))["created"]
    event = json.loads(who.gives("create_event", title=mark, start=DAY["start"]))
    automation = who.post("/v1/automations", agent="a", name=f"{mark}-nightly", every="24h", input=mark)
    job = who.post("/v1/jobs", agent="a", input=order("s.read", note=mark), artifacts={"x": None})["id"]
    who.post(f"/v1/jobs/{job}/run", wait=60)
    who.post(f"/v1/jobs/{job}/artifacts", name="x", value=mark)
    research = who.post("/v1/research", agent="a", question=f"{QUESTION} {mark}", wait=60)
    run = who.run(order("own.save_artifact", name="x", content=mark) + order("s.isolate", note=mark))
    held = who.run(order("s.block", note=mark))
    return {
        "runs": run["id"],
        "held": held["id"],
        "call": run["calls"][0]["id"],
        "approvals": held["calls"][0]["approval"],
        "reviews": who.get("/v1/reviews")[-1]["id"],
        "threads": run["thread"],
        "jobs": job,
        "memories": who.post("/v1/memories", agent="a", text=f"The printer is {mark}.")["id"],
        "state": who.get("/v1/state")[0]["id"],
        "research": research["id"],
        "ledger": research["research"]["claims"][0]["id"],
        "empty": who.get("/v1/empty-queries")[0]["id"],
        "triggers": (trigger := automation["id"].partition("/")[2]),
        "automations": trigger,
        "workspaces": who.post("/v1/workspaces", name=f"{mark}-case")["name"],
        "uid": event["uid"],
    }


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("tenants"), scripted=True) as d, OpenAI() as vendor, ExitStack() as stack:
        listen, d.vendor = f"127.0.0.1:{free_port()}", vendor
        (d.config / "books.md").write_text("The gateway is minded by Kim, phone: +44 20 7946 0958.\n")
        d.write("---\nname: acme-drill\ndescription: Run a drill.\n---\nBegin.", name="skills.d/acme-drill/SKILL.md")
        sources = {"sources": [{"tool": "s.web"}, PREMIUM], "empty_results": {"skip_after": 1}}
        nightly = {"name": "hostmark", "every": "24h", "input": "hostmark"}
        d.write(
            runtime(remote={"listen": listen}),
            stock(d, [page(YES)]) | {"read_only": ["web", "intel"]},
            {"kind": "Server", "name": "own", "builtin": [*GROUPS, "delegation"]},
            {"kind": "Server", "name": "common", "builtin": ["files"], "root": "common"},
            *({"kind": "Knowledge", "name": name, "paths": ["books.md"]} for name in ("books", "private")),
            agent(
                tools=["s.*", "own.*"], research=sources, other_workspaces=["*"], triggers=[nightly], delegates=["aide"]
            ),
            agent("aide", ["own.read_file"]),
            agent("reader", ["common.*"], knowledge=["books"]),
            agent("cached", ["s.read"], generator=vendor.generator(cache=True)),
            agent("poor", ["s.read"], generator=vendor.generator(), budget={"day_tokens": 1}),
            agent("acme-only", groups=["acme"], knowledge=["private"], skills=["*"]),
            policy(tiers=TIERS | {"auto": ["read", "s.web", "s.intel", "own.*", "common.*"]}),
        ).start()

        def visitor(tenant, role, *groups):
            client = d.remote(role, role, url=f"http://{listen}", tenant=tenant, groups=groups)
            return Visitor(stack.enter_context(client))

        d.acme, d.beta = visitor("acme", "operator", "acme"), visitor("beta", "admin", "beta")
        d.acme_admin = visitor("acme", "admin")
        d.work = {"hostmark": leave_work(Visitor(d.http), "hostmark"), "acme": leave_work(d.acme, "acme")}
        yield d


def filled(path, work):
    name = work.get(path.split("/")[2], "own")
    return path.replace(":path", "").format(id=name, agent="a", name=name, key="x", uid=work["uid"])


def ask(who, method, path, filled_in):
    return who.http.request(method, filled_in, json=BODIES.get(path, {}) if method == "POST" else None)


def test_no_route_without_an_id_shows_anything_of_another(d):
    ids = [one for work in d.work.values() for one in work.values()]
    for method, path in ((method, path) for method, path in OPEN if "{" not in path and "openapi" not in path):
        reply = ask(d.beta, method, path, path)
        assert reply.status_code == 200, reply.text
        assert not MARKS.search(reply.text), path
        assert not [one for one in ids if one in reply.text], path
        if method == "GET" and path not in ("/v1/status", "/v1/undos", "/v1/calendars", "/healthz", "/readyz"):
            assert "acme" in d.acme.http.get(path).text or path == "/v1/ledger", path
    assert d.work["acme"]["ledger"] in d.acme.http.get("/v1/ledger").text


@pytest.mark.parametrize("whose", ["acme", "hostmark"])
def test_each_route_with_an_id_answers_as_if_it_did_not_exist(d, whose):
    work, newest = d.work[whose], d.records()[-1]["seq"]
    unused = {kind: re.sub("[0-9a-f]{16}", "0" * 16, name).replace(whose, "nobody") for kind, name in work.items()}
    for method, path in OPEN:
        if "{" in path and not path.startswith(("/v1/skills", "/v1/calendars")):
            kind = path.split("/")[2]
            real, none = (ask(d.beta, method, path, filled(path, names)) for names in (work, unused))
            assert (real.status_code, real.text.replace(work[kind], unused[kind])) == (404, none.text), path
            owner = d.acme if whose == "acme" else d
            assert method != "GET" or path.endswith("events") or owner.http.get(filled(path, work)).is_success, path
    assert [one["type"] for one in d.records() if one["seq"] > newest] == []


@pytest.mark.parametrize("queue", ["approvals", "reviews"])
def test_the_consoles_inbox_is_each_tenants_own(d, queue):
    path, id_ = f"/v1/console/{queue}", d.work["acme"][queue]
    assert [id_ in one.http.get(path).text for one in (d.acme, d.beta)] == [True, False]
    assert [one.http.get(f"{path}/{id_}").status_code for one in (d.acme, d.beta)] == [200, 404]


def test_neither_a_filter_nor_a_stored_name_reaches_across(d):
    work = d.work["acme"]
    assert d.get("/v1/memories", workspace="acme.default")
    assert d.beta.get("/v1/memories", workspace="acme.default") == d.beta.get("/v1/ledger", run=work["research"]) == []
    for path in ("workspaces/acme.default", "workspaces/acme.acme-case", "calendars/acme.own/events"):
        assert [one.http.get(f"/v1/{path}").status_code for one in (d, d.beta)] == [200, 404]
    assert d.beta.http.post("/v1/empty-queries/clear", json={"id": work["empty"]}).status_code == 404
    d.beta.post("/v1/empty-queries/clear", agent="a")
    assert {one["tenant"] for one in d.get("/v1/empty-queries")} == {None, "acme"}
    for more, status in (
        ({"thread": work["threads"]}, 404),
        ({"workspace": "acme-case"}, 404),
        ({"workspace": "hostmark-case"}, 404),
        ({"workspace": "acme.default"}, 400),
    ):
        assert d.beta.http.post("/v1/runs", json={"agent": "a", "input": "Hello"} | more).status_code == status


def test_a_run_is_briefed_with_its_own_tenants_notes_and_memories_only(d):
    def told(who):
        run = who.run(f"What is the gateway? {order('s.read')}", test=True)
        return set(MARKS.findall(who.http.get(f"/v1/runs/{run['id']}/report").text.partition("## Evidence")[2]))

    assert [told(one) for one in (d.acme, d, d.beta)] == [{"acme"}, {"hostmark"}, set()]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("recall_memory", {"query": "gateway"}),
        ("recall_memory", {"query": "block note"}),
        ("search_code", {"pattern": "gateway"}),
        ("list_events", DAY),
        ("list_automations", {}),
    ],
)
def test_a_tool_that_looks_finds_only_its_own_tenants(d, tool, arguments):
    if "block" in arguments.get("query", ""):  # what a run leaves by itself
        d.acme.decide(d.acme.run(order("s.block", note="acme")))
    found = [set(MARKS.findall(one.gives(tool, **arguments))) for one in (d.acme, d.beta)]
    assert found == [{"acme"}, set()]


def test_a_tool_that_is_given_anothers_id_or_path_finds_nothing(d):
    work = d.work["acme"]
    assert "no memory" in d.beta.refusal("delete_memory", id=work["memories"])
    assert "no such result" in d.beta.refusal("read_tool_result", id=work["call"])
    for name in ("acme-nightly", work["automations"], f"a/{work['automations']}"):
        assert "did you mean" not in d.beta.refusal("delete_automation", name=name)
    for tool in ("read_file", "save_artifact"):
        for path in ("agent.md", "../acme.default/agent.md", str(d.state / "workspaces/acme.default/agent.md")):
            assert "gateway" not in d.beta.refusal(tool, path=path)
    assert ["agent.md" in one.gives("list_files") for one in (d.acme, d.beta)] == [True, False]


def test_commands_terminals_and_repositories_are_each_tenants_own(d):
    needs.program("bwrap")
    terminal = json.loads(d.acme.gives("execute_command", command="git init -q; cat agent.md", background=True))
    assert "acme" in d.acme.gives("read_terminal", terminal=terminal["terminal"], wait=30)
    for tool in ("read_terminal", "stop_terminal"):
        assert "there is no terminal" in d.beta.refusal(tool, terminal=terminal["terminal"])
    assert "there is no terminal" in d.beta.refusal("read_terminal")
    assert not MARKS.search(d.beta.gives("execute_command", command=f"ls .. {d.state}/workspaces; true"))
    assert "agent.md" in d.acme.gives("git_status")
    assert "repository" in d.beta.refusal("git_status")


def test_each_tenant_has_its_own_calendar_and_the_host_sees_them_all(d):
    d.beta.post("/v1/calendars/own/import", **BODIES["/v1/calendars/{id}/import"])
    assert d.beta.get("/v1/calendars") == [{"name": "own", "events": 1}]
    assert [one["title"] for one in d.beta.get("/v1/calendars/own/events", **DAY)["events"]] == ["Standup"]
    assert not MARKS.search(d.beta.http.get("/v1/calendars/own/export").text)
    assert d.beta.http.delete(f"/v1/calendars/own/events/{d.work['acme']['uid']}").status_code == 404
    assert {one["name"]: one["events"] for one in d.get("/v1/calendars")} == {"own": 1, "acme.own": 1, "beta.own": 1}


def test_the_same_name_is_another_thing_in_another_tenant(d):
    for name in ("acme-nightly", "hostmark"):
        made = json.loads(d.beta.gives("create_automation", name=name, every="24h", input="Look."))
        assert (made["id"], made["name"]) == (f"a/beta.{name}", name)
        assert d.beta.post(f"/v1/triggers/a/{name}/fire", wait=60)["workspace"] == "default"
    d.beta.gives("delete_automation", name="acme-nightly")
    assert d.beta.http.delete("/v1/automations/a/beta.hostmark").is_success
    assert {"a/acme.acme-nightly", "a/hostmark"} <= {one["id"] for one in d.get("/v1/triggers")}

    d.acme.post("/v1/memories", agent="a", workspace="acme-case", text="It began on Monday.")
    made = d.beta.post("/v1/workspaces", name="acme-case")
    assert (made["name"], made["path"]) == ("acme-case", None)
    assert d.beta.post("/v1/memories", agent="a", workspace="acme-case", text="It began on Monday.")["saves"] == 1
    assert d.beta.http.delete("/v1/workspaces/acme-case").is_success
    assert [len(one.get("/v1/memories", workspace="acme-case")) for one in (d.acme, d.beta)] == [1, 0]


def test_a_name_that_no_folder_could_have_with_its_tenants_is_refused(d):
    assert d.beta.http.post("/v1/workspaces", json={"name": "\U00020000" * 63}).status_code == 400


def test_research_is_neither_contradicted_nor_held_back_by_another_tenants(d):
    stock(d, [page(NO)])

    def report(who):
        run = who.call("own.research", {"question": f"{QUESTION} acme"})
        return who.get(f"/v1/research/{run['calls'][0]['child']}")["research"]

    theirs, ours = report(d.acme), report(d.beta)
    assert [[one["cause"] for one in found["skipped"]] for found in (theirs, ours)] == [["empty"], []]
    against = [{one["claim"] for one in found["claims"][0]["contradictions"]} for found in (theirs, ours)]
    assert against[0] == {d.work["acme"]["ledger"]}
    assert against[1] <= {one["id"] for one in d.beta.get("/v1/ledger")}


def test_a_delegate_works_in_its_tenants_workspace(d):
    task = {"agent": "aide", "task": order("own.read_file", path="agent.md")}
    theirs, ours = (one.call("own.delegate_task", task) for one in (d.acme, d.beta))
    assert [set(MARKS.findall(str(one["answer"]))) for one in (theirs, ours)] == [{"acme"}, set()]
    assert d.get(f"/v1/runs/{ours['calls'][0]['child']}")["workspace"] == "beta.default"
    assert d.beta.http.get(f"/v1/runs/{theirs['calls'][0]['child']}").status_code == 404


def test_a_report_has_no_figure_of_the_whole_log(d):
    run = d.work["acme"]["runs"]
    own = len(d.records(run=run))
    text = d.acme.http.get(f"/v1/runs/{run}/report").text
    assert (f"verified: {own} records" in text, f"{own}, from 1 to {own}" in text) == (True, True)


def test_an_agent_that_a_tenant_may_not_use_does_not_exist_for_it(d):
    assert d.acme.call("s.read", agent="acme-only")["state"] == "completed"
    for path in ("/v1/calls", "/v1/jobs", "/v1/automations", "/v1/memories", "/v1/plan", "/v1/research"):
        real, typo = (d.beta.http.post(path, json=BODIES[path] | {"agent": one}) for one in ("acme-only", "x"))
        assert (real.status_code, real.text.replace("acme-only", "x")) == (404, typo.text)
    assert "acme-only" not in d.beta.http.get("/v1/memories?agent=acme-onl").text
    assert "acme-drill" not in d.beta.http.get("/v1/skills/acme-dril").text
    search = {"base": "private", "query": "gateway"}
    assert [one.http.post("/v1/knowledge/search", json=search).status_code for one in (d.acme, d.beta)] == [200, 403]


def test_a_cached_answer_serves_only_the_tenant_that_it_was_made_for(d):
    sent = []
    for who in (d.acme, d.acme, d.beta):
        who.run(order("s.read"), agent="cached")
        sent.append(len(d.vendor.requests))
    assert sent == [1, 1, 2]


def test_a_tenant_is_not_told_what_has_been_spent_of_a_daily_budget(d):
    answers = [one.run(order("s.read"), agent="poor")["answer"] for one in (d, d.beta)]
    assert [("daily budget" in one, "is spent" in one) for one in answers] == [(True, True), (True, False)]


def test_a_tenants_plan_is_refused_without_what_others_have_spent(tmp_path):
    url = f"http://127.0.0.1:{free_port()}"
    with Daemon(tmp_path) as d, OpenAI() as vendor:
        planner = {"provider": "ollama", "model": "m", "base_url": vendor.url}
        settings = runtime(
            orchestrator=planner, budget={"day_tokens": 1}, remote={"listen": url.removeprefix("http://")}
        )
        d.write(settings, d.wire(tools=["read"]), agent(), policy()).start()
        with d.remote(url=url, tenant="beta") as beta:
            for path in ("/v1/plan", "/v1/runs"):
                body = {"agent": "a", "input": "What is going on?"} | ({"wait": 60} if path == "/v1/runs" else {})
                told = beta.post(path, json=body).text
                assert ("daily budget" in told, "is spent" in told) == (True, False), told
        assert "is spent" in str(d.run("What is going on?"))


def test_a_tenants_admin_sees_personal_fields_in_its_tenants_work_and_not_in_the_hosts_documents(d):
    run = d.acme.call("s.read", {"phone": "+44 20 7946 0000"})
    shown = [one.settled(run)["calls"][0]["arguments"]["phone"] for one in (d.acme, d.acme_admin)]
    assert shown == ["[personal]", "+44 20 7946 0000"]
    found = [one.post("/v1/knowledge/search", base="books", query="gateway")[0]["text"] for one in (d, d.acme_admin)]
    assert ["7946" in one for one in found] == [True, False]


def test_the_host_sees_a_tenants_work_but_cannot_put_its_own_in_its_place(d):
    job = d.acme.post("/v1/jobs", **BODIES["/v1/jobs"])["id"]
    for path in (f"/v1/jobs/{job}/run", "/v1/triggers/a/acme.acme-nightly/fire"):
        assert "only its own people" in d.http.post(path).text
    run = d.get(f"/v1/runs/{d.work['acme']['runs']}")
    assert (run["tenant"], run["workspace"]) == ("acme", "acme.default")


def test_a_fixed_root_is_shared_as_the_docs_say(d):
    d.acme.call("common.write_file", {"path": "list.txt", "content": "[1]"}, agent="reader")
    assert result(d.beta.call("common.read_file", {"path": "list.txt"}, agent="reader")) == [1]


@pytest.mark.parametrize("tenant", ["remote", "a.b", "straße", "", "-a"])
def test_a_tenant_that_could_pass_for_another_is_refused(d, tenant):
    assert d.http.post("/v1/tokens", json={"name": "x", "role": "viewer", "tenant": tenant}).status_code == 400
