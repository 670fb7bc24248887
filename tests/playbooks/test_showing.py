"""What people and clients are shown of a playbook's run."""

import json

from tests.a2a import peers
from tests.gateway.clients import Bare
from tests.playbooks.books import FAIL, call, made
from tests.support.daemon import eventually
from tests.support.documents import agent, runtime
from tests.support.web import free_port

HANDLED = call("wipe") | {"on_error": [call("tag")]}


def tag(**undo):
    return call("tag", n="{{ item }}") | {"undo": {"call": "s.untag", "with": {"n": "{{ item }}"}, **undo}}


def drawn(d, run):
    def flat(steps):
        return [each for one in steps for each in (one, *flat(one["steps"]), *flat(one["on_error"]))]

    return {one["number"]: one for one in flat(d.get(f"/v1/runs/{run['id']}/steps"))}


def load(d, *steps, others=(), **settings):
    d.reload(agent("book", steps=list(steps), **settings), *others, name="books.d/book.yaml")


def test_the_steps_show_the_branch_taken_and_what_is_waited_for_and_a_loop_is_counted(d):
    run = d.play(
        {"when": "1 > 2", "steps": [call("read")]},
        HANDLED,
        {"for_each": "[1, 2, 3]", "steps": [call("read") | {"when": "item > 1"}]},
        call("read") | {"for_each": "[]"},
        {"parallel": [{"wait": "1h"}, call("block"), call("read", **FAIL) | {"optional": True}]},
        call("read"),
    )
    steps = drawn(d, run)
    assert {number: one["state"] for number, one in steps.items()} == {
        **{"1": "skipped", "1.1": "unreached", "2": "denied", "2.1": "done", "3": "done", "3.1": "done"},
        **{"4": "skipped", "5": "waiting", "5.1": "waiting", "5.2": "waiting", "5.3": "failed", "6": "unreached"},
    }
    assert steps["3.1"]["counts"] == {"done": 2, "skipped": 1}
    expires = d.get(f"/v1/approvals/{run['approvals'][0]}")["expires_at"]
    waits = [(steps[number]["waits_for"], steps[number]["until"]) for number in ("5.1", "5.2")]
    assert waits == [("time", run["wake_at"]), ("approval", expires)]
    shown = d.ctl("runs", "show", run["id"]).stdout
    for line in ("when 1 > 2", "on error:", "3.1. call s.read (2 done, 1 skipped)", "waits for approval until"):
        assert line in shown
    d.post(f"/v1/runs/{run['id']}/cancel", wait=30)
    assert drawn(d, run)["5.1"]["state"] == "stopped"
    assert d.get(f"/v1/runs/{d.call('s.read')['id']}/steps") == []


def test_a_wait_in_a_sub_playbook_is_the_parents_too_and_is_not_called_planning(d):
    run = d.play({"playbook": "inner"}, others=[agent("inner", steps=[{"wait": "1h"}])], wait=0)
    until = eventually(lambda: d.now(run)["wake_at"])
    assert drawn(d, run)["1"]["until"] == until and "It waits until" in d.now(run)["answer"]
    child = d.now(run)["calls"][0]["child"]
    assert [one["kind"] for one in d.get(f"/v1/runs/{child}/timeline")] == ["wait"]
    assert "Waits | until" in d.http.get(f"/v1/runs/{run['id']}/report").text
    d.post(f"/v1/runs/{run['id']}/cancel", wait=30)


def test_run_says_until_when_it_waits_and_a_handled_denial_is_no_failure(d):
    load(d, {"wait": "500ms"}, HANDLED, {"playbook": "inner"}, others=[agent("inner", steps=[call("read")])])
    done = d.ctl("run", "book")
    assert (done.returncode, "waits until 20" in done.stderr, "-> playbook:inner" in done.stderr) == (0, True, True)
    assert Bare(d.http, "book").ask("Go.").is_error is False
    load(d, HANDLED | {"on_error": [call("wipe") | {"optional": True}]})
    assert d.ctl("run", "book").returncode == 1
    assert Bare(d.http, "book").ask("Go.").is_error is True


def test_clients_are_told_of_an_approval_beside_a_wait_and_not_of_a_sub_playbooks_call(d):
    inner = agent("inner", steps=[call("read")], output="1")
    steps = [{"playbook": "inner", "with": {"hidden_name": 1}}, {"parallel": [{"wait": "1h"}, call("block")]}]
    load(d, *steps, others=[inner])
    said = Bare(d.http, "book").ask("Go.")
    assert "waits for a person's approval" in said.text
    d.post(f"/v1/runs/{said.run}/cancel", wait=30)
    load(d, steps[0], others=[inner], a2a=True)
    assert "hidden_name" not in json.dumps(task := peers.send(d.http, "Go.", agent="book"))
    assert "playbook (1) gave" in peers.told(task)


def test_a_job_is_at_work_through_a_wait_and_its_evaluator_may_give_an_output(d):
    judge = agent("judge", steps=[{"id": "fine", "set": "true"}], output="steps.fine")
    load(d, {"wait": "1h"}, others=[judge, agent("quick", steps=[call("read")])])
    job = d.post("/v1/jobs", agent="book", input="Go.", artifacts={"x": None})
    run = {"id": d.post(f"/v1/jobs/{job['id']}/run")["run"]}
    eventually(lambda: d.now(run)["waits_for"])
    assert d.get(f"/v1/jobs/{job['id']}")["at_work"] is True
    d.post(f"/v1/jobs/{job['id']}/stop")
    contract = {"artifacts": {"x": {"from": "answer"}}, "evaluator": {"agent": "judge", "passes": "result"}}
    job = d.post("/v1/jobs", agent="quick", input="Go.", **contract)
    assert d.post(f"/v1/jobs/{job['id']}/run", wait=30)["state"] == "completed"


def test_of_several_unknown_calls_the_one_to_resolve_must_be_named(d):
    stuck = call("tag", do="wait", until=str(d.folder / "late")) | {"timeout": "100ms"}
    run = d.play({"parallel": [stuck, stuck]})
    (d.folder / "late").touch()
    first, second = (one["id"] for one in run["calls"])
    assert first in d.ctl("runs", "resolve", run["id"], "failed").stderr
    d.post(f"/v1/runs/{run['id']}/resolve", outcome="succeeded", call=second)
    assert made(d.now(run)) == [("tag", "unknown"), ("tag", "succeeded")]
    d.post(f"/v1/runs/{run['id']}/resolve", outcome="succeeded")


def test_undos_are_listed_a_page_at_a_time_to_those_who_may_see_them_and_runs_undo_makes_them(d):
    url = f"http://127.0.0.1:{free_port()}"
    d.configure(runtime=runtime(remote={"listen": url.removeprefix("http://")}))
    run = d.play({"for_each": "[1, 2, 3]"} | tag(after="1h"), call("put"))
    first = d.get("/v1/undos", limit=2)
    pages = [first, d.get("/v1/undos", limit=2, before=first[-1]["id"])]
    assert [[one["arguments"]["n"] for one in page] for page in pages] == [[3, 2], [1]]
    assert f"--before {first[-1]['id']}" in d.ctl("undos", "--limit", 2).stderr
    with d.remote(tenant="acme", url=url) as tenant:
        assert tenant.get("/v1/undos").json() == []
        assert tenant.get("/v1/undos", params={"before": first[0]["id"]}).status_code == 404
        own = tenant.post("/v1/runs", json={"agent": "book", "dry_run": True, "wait": 30}).json()
        step = tenant.get(f"/v1/runs/{own['id']}/steps").json()[0]
        assert (step["for_each"], step["counts"]) == (None, {"simulated": 3})
    assert "## Undos" in d.http.get(f"/v1/runs/{run['id']}/report").text

    d.configure({"name": "frozen", "match": "s.untag", "when": "args.n == 2", "tier": "deny"})
    done = d.ctl("runs", "undo", run["id"])
    assert (done.returncode, "frozen" in done.stdout, "has no undo: s.put" in done.stdout) == (1, True, True)
    assert [(one["state"], one["arguments"]) for one in d.get("/v1/undos")] == [("failed", {"n": 2})]
    assert d.configure().ctl("runs", "undo", run["id"]).returncode == 0
    assert (d.get("/v1/undos"), len(d.get("/v1/undos", state="done")), d.sent("n")[-3:]) == ([], 3, [3, 1, 2])
