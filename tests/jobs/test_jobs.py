import json
import signal
from hashlib import sha256

import pytest
from tests.support.daemon import Daemon, eventually
from tests.support.documents import TOOLS, agent, policy
from tests.support.scripted import order

REPORT = {"from": "s.read", "schema": {"type": "object", "required": ["hosts"]}}
JUDGE = agent("judge", steps=[{"call": "s.get", "with": {"hosts": "{{ event.artifacts.report.hosts }}"}}])


def prepared(daemon):
    return daemon.write(
        daemon.wire("s", [*TOOLS, "get"], env={"API_KEY": "a-configured-secret"}), policy(), agent(tools=["s.*"]), JUDGE
    ).start()


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("jobs"), scripted=True) as daemon:
        yield prepared(daemon)


def contract(**more):
    return {"agent": "a", "input": order("s.read", hosts=3), "artifacts": {"report": REPORT}} | more


def worked(daemon, wait=60, **more):
    return daemon.post(f"/v1/jobs/{daemon.post('/v1/jobs', **contract(**more))['id']}/run", wait=wait)


def test_a_job_from_the_terminal(desk):
    file = desk.folder / "job.yaml"
    file.write_text(
        f"\ufeffagent: a\r\ninput: '{order('s.read', hosts=3)}'\r\nlimits: {{steps: 2, time: 5m}}\r\n"
        "artifacts:\r\n  report: {from: s.read}\r\n  signoff: {schema: {type: string}}\r\n"
    )
    id_ = desk.ctl("jobs", "submit", file).stdout.strip()
    assert "is submitted" in desk.ctl("jobs", "evaluate", id_, "pass").stderr
    shown = desk.ctl("jobs", "run", id_).stdout
    assert "(evaluating)" in shown and "steps 1 of 2" in shown
    assert "is evaluating" in desk.ctl("jobs", "run", id_).stderr
    assert "without its artifacts: signoff" in desk.ctl("jobs", "evaluate", id_, "pass").stderr
    assert "does not fit its schema" in desk.ctl("jobs", "supply", id_, "signoff", "-", input="3").stderr
    assert "nobody can supply it" in desk.ctl("jobs", "supply", id_, "report", "-", input="{}").stderr
    for text in ("first", "second"):
        assert desk.ctl("jobs", "supply", id_, "signoff", "-", input=text).returncode == 0
    assert "is completed" in desk.ctl("jobs", "evaluate", id_, "PASS", "-r", "looks right").stdout
    assert "is completed" in desk.ctl("jobs", "supply", id_, "signoff", "-", input="late").stderr

    hashes = [sha256(text).hexdigest() for text in (b'{"hosts":3}', b'"first"', b'"second"')]
    job = desk.get(f"/v1/jobs/{id_}")
    assert [one["sha256"] for one in job["artifacts"]] == hashes
    assert job["evaluation"]["artifacts"] == {"report": hashes[0], "signoff": hashes[2]}
    assert [one["data"]["sha256"] for one in desk.records(type="artifact.added") if one["data"]["job"] == id_] == hashes
    assert [json.loads(desk.ctl("jobs", "artifact", id_, key).stdout) for key in ("signoff", hashes[1])] == [
        "second",
        "first",
    ]
    assert id_ in desk.ctl("jobs", "--state", "completed").stdout


@pytest.mark.parametrize(
    ("passes", "state"),
    [("[result.hosts, result.?more.orValue(1)].sum() == 4", "completed"), ("result.hosts > 3", "failed")],
)
def test_another_agent_evaluates(desk, passes, state):
    job = worked(desk, evaluator={"agent": "judge", "passes": passes})
    assert (job["state"], job["evaluation"]["by"]) == (state, "agent:judge")


def test_an_evaluator_that_cannot_tell_leaves_it_to_a_person(desk):
    job = worked(desk, evaluator={"agent": "judge", "passes": "result.nothing == 3"})
    assert job["state"] == "evaluating" and "gave none" in job["reason"]
    assert desk.post(f"/v1/jobs/{job['id']}/evaluate", passed=False)["state"] == "failed"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"evaluator": {"agent": "a", "passes": "true"}}, "cannot evaluate it"),
        ({"artifacts": {}}, "artifacts"),
        ({"artifacts": {"x": {"schema": {"type": "thing"}}}}, "not a JSON Schema"),
        ({"artifacts": {"x": {"schema": {"items": {"pattern": "^(?!a)"}}}}}, "RE2 cannot"),
        ({"artifacts": {"x": {"schema": {"format": "ipv4"}}}}, "would not be checked"),
        ({"evaluator": {"agent": "judge", "passes": "result == 'a-configured-secret'"}}, "cannot hold a secret"),
        ({"scopes": ["s.block"]}, "which the job may not call"),
        ({"scopes": ["elsewhere.*"]}, "elsewhere"),
        ({"deadline": "2001-01-01T00:00Z"}, "already passed"),
        ({"deadline": "tomorrow"}, "write a duration"),
        ({"limits": {"step": 1}}, '"steps"'),
        ({"agent": "nobody"}, "nobody"),
    ],
)
def test_a_bad_contract_is_refused(desk, change, cause):
    reply = desk.http.post("/v1/jobs", json=contract(**change))
    assert 400 <= reply.status_code < 500 and cause in reply.json()["error"]["message"]


@pytest.mark.parametrize(
    ("text", "cause"), [(order("s.read", other=1), "does not fit its schema"), (order("s.get"), "no call to s.read")]
)
def test_a_job_without_its_artifact_fails(desk, text, cause):
    job = worked(desk, input=text)
    assert (job["state"], job["artifacts"]) == ("failed", []) and cause in job["reason"]


def test_scopes_and_steps_are_held_to(desk):
    before = len(desk.effects())
    text = " ".join(order("s.read", hosts=number) for number in range(5))
    assert worked(desk, input=text, limits={"steps": 2})["state"] == "failed"
    worked(desk, input=order("s.isolate"), scopes=["s.read"])
    assert desk.effects()[before:] == [("read", {"hosts": 0}), ("read", {"hosts": 1})]


@pytest.mark.parametrize("limit", [{"limits": {"time": "2s"}}, {"deadline": "2s"}])
def test_time_runs_out_while_it_waits(desk, limit):
    job = worked(desk, input=order("s.block"), **limit)
    eventually(lambda: desk.get(f"/v1/jobs/{job['id']}")["state"] == "expired")
    eventually(lambda: not desk.get("/v1/approvals"))


def test_stopping_withdraws_the_held_call(desk):
    job = worked(desk, input=order("s.block"))
    assert (job["state"], job["run_state"]) == ("running", "waiting")
    assert desk.ctl("jobs", "stop", job["id"], "-r", "no need").returncode == 0
    eventually(lambda: desk.get(f"/v1/jobs/{job['id']}")["run_state"] == "cancelled")
    assert desk.get("/v1/approvals") == [] and "no need" in desk.ctl("jobs", "show", job["id"]).stdout


def test_a_job_outlives_a_crash_and_an_edited_artifact_is_found(daemon):
    job = worked(prepared(daemon), input=f"{order('s.block')} {order('s.read', hosts=3)}")
    daemon.stop(signal.SIGKILL).start()
    daemon.decide(daemon.settled({"id": job["run"]}))
    assert daemon.get(f"/v1/jobs/{job['id']}/artifacts/report")["value"] == {"hosts": 3}
    daemon.sql("""UPDATE contents SET content = '{"hosts":4}'""")
    assert "no longer matches its hash" in daemon.ctl("jobs", "artifact", job["id"], "report").stderr
