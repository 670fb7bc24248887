"""The planner as a user meets it: through the daemon, with the real model."""

import json
import os
import signal
from pathlib import Path

import pytest
import yaml
from tests.support import needs
from tests.support.daemon import Daemon, is_alive
from tests.support.documents import agent, policy
from tests.support.planning import tool

A, B = "192.0.2.1", "192.0.2.2"
TOOLS = [
    {"name": one.own_name, "description": one.description, "inputSchema": one.schema}
    for one in (
        tool("failed_logins", "Count failed logins in the auth log by source address"),
        tool("block_ip", "Block an IP address", "ip", ip="string", minutes="integer"),
        tool("lookup_hash", "Look up a file hash", "hash", hash="string"),
        tool("create_ticket", "Open a ticket", "title", title="string"),
    )
]
RESULTS = {"failed_logins": [{"ip": A, "count": 4}, {"ip": B, "count": 90}]}
WORST = "Find the worst address in the auth log and block it"


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("planner")) as d:
        server = d.wire("s", TOOLS, spec={"results": RESULTS})
        agents = agent("a", ["s.*"]), agent("brief", ["s.*"], max_steps=2), agent("held", ["s.*"])
        hold = {"name": "hold", "match": "s.failed_logins", "tier": "approve"}
        policies = policy(tiers={"auto": ["*"]}), policy(hold, name="q", tiers={}, agents=["held"])
        yield d.write(server, *agents, *policies).start()


def effects(d, request, **options):
    """The run, and the calls that reached the server during it."""
    before = len(d.effects())
    run = d.run(request, **options)
    return run, d.effects()[before:]


def test_a_single_call(d):
    run, sent = effects(d, f"Block {A} for two hours")
    assert (run["state"], sent) == ("completed", [("block_ip", {"ip": A, "minutes": 120})])
    assert {source["kind"] for source in run["calls"][0]["sources"].values()} == {"request"}


@pytest.mark.parametrize(
    ("request_", "answer"),
    [(f"Do not block {A}", "says not to"), ("Block it", "needs ip")],
)
def test_declining_and_asking(d, request_, answer):
    run, sent = effects(d, request_)
    assert (run["calls"], sent) == ([], [])
    assert answer in run["answer"]


def test_whatever_a_small_model_makes_of_an_unrelated_request_nothing_is_sent(d):
    run, sent = effects(d, "Recommend a film for tonight")
    assert (sent, {call["state"] for call in run["calls"]} - {"held"}) == ([], set())


def test_a_url_is_divided_among_the_parameters(d):
    called = tool("get_job", "Get a job", "owner repo job_id", owner="string", repo="string", job_id="integer")
    plan = planned(d, "Get the job https://ci.example.net/acme/spooler/-/jobs/412", called)
    assert plan["arguments"] == {"owner": "acme", "repo": "spooler", "job_id": 412}


def planned(d, request, called):
    offered = {"name": called.own_name, "description": called.description, "inputSchema": called.schema}
    return d.post("/v1/plan", input=request, tools=[offered])


def test_an_id_is_the_part_of_a_url_that_follows_its_name(d):
    logs = tool("get_job_logs", "Get the logs of a job", "job_id", job_id="string")
    call = planned(d, "get the logs of job https://ci.example.com/runs/1187/job/3308", logs)
    assert (call["arguments"], call["sources"]["job_id"]["kind"]) == ({"job_id": "3308"}, "request")


def test_a_time_range_and_a_choice_take_the_forms_that_the_descriptions_show(d):
    times = {"type": "string", "description": "A time, as RFC3339 or relative (e.g. 'now', 'now-1h')"}
    level = {"type": "string", "description": "Valid values: 'error', 'info'"}
    logs = tool("list_lines", "List lines", "end_time", start_time=times, end_time=times, level=level)
    call = planned(d, "List error lines from the last half hour", logs)
    assert call["arguments"] == {"start_time": "now-30m", "end_time": "now", "level": "error"}


def test_a_name_is_read_by_its_words_and_not_by_its_letters(d):
    url = "https://example.com/a"
    assert planned(d, f"Get {url}", tool("get_grid", "Get a grid", "grid", grid="string"))["arguments"] == {"grid": url}
    endpoint = {"type": "string", "description": "Such as 'now' or 'status'"}
    assert planned(d, "Restart", tool("restart", "Restart", "endpoint", endpoint=endpoint))["tool"] is None


def test_a_result_feeds_the_next_call_and_the_run_becomes_a_playbook(d):
    run, sent = effects(d, WORST)
    assert sent == [("failed_logins", {}), ("block_ip", {"ip": B})]
    source = run["calls"][1]["sources"]["ip"]
    assert (source["kind"], source["call"]) == ("result", run["calls"][0]["id"])

    playbook = d.ctl("runs", "promote", run["id"], "--name", "again").stdout
    assert B not in playbook
    d.reload(playbook, name="again.d/again.yaml")
    assert effects(d, "", agent="again")[1] == sent


def test_several_calls_for_one_request_up_to_the_cap(d):
    hashes = [letter * 64 for letter in "abc"]
    request = "Look up these three hashes: {}, {} and {}".format(*hashes)
    wanted = [("lookup_hash", {"hash": one}) for one in hashes]
    assert effects(d, request)[1] == wanted
    assert effects(d, request, agent="brief")[1] == wanted[:2]


def test_a_schema_that_cannot_be_decoded_is_an_error(d):
    schema = {"type": "object", "properties": {"ip": {"$ref": "#/$defs/absent"}}, "required": ["ip"]}
    reply = d.http.post("/v1/plan", json={"input": f"Block {A}", "tools": [TOOLS[1] | {"inputSchema": schema}]})
    assert reply.is_client_error
    assert "block_ip" in reply.json()["error"]["message"]


def test_a_request_beyond_the_context_is_an_error(d):
    request = f"Block {A}. " + "word " * 5000
    reply = d.http.post("/v1/plan", json={"input": request, "tools": TOOLS})
    assert reply.is_client_error
    assert "raise orchestrator.context" in reply.json()["error"]["message"]
    run, sent = effects(d, request)
    assert (run["state"], sent) == ("failed", [])
    assert "raise orchestrator.context" in json.dumps(run)


def test_a_run_goes_on_when_the_worker_is_killed(d):
    run = d.run(WORST, agent="held")
    assert run["state"] == "waiting"
    files = Path(f"/proc/{d.process.pid}/task").glob("*/children")
    children = [int(pid) for file in files for pid in file.read_text().split()]
    (worker,) = (pid for pid in children if b"epicd.models.worker" in Path(f"/proc/{pid}/cmdline").read_bytes())
    os.kill(worker, signal.SIGKILL)
    run = d.decide(run)
    assert (run["state"], run["calls"][1]["arguments"], is_alive(worker)) == ("completed", {"ip": B}, False)


def test_plan_and_eval_run_nothing(d, tmp_path):
    before = d.effects()
    shown = d.ctl("plan", "a", "Block", A).stdout
    assert all(part in shown for part in ("s.lookup_hash", "s.block_ip", A, "request", "confidence"))
    cases = [
        {"request": f"Block {A}", "expect": {"tool": "s.block_ip", "arguments": {"ip": A}}},
        {"request": f"Block {B}", "expect": None},
    ]
    (tmp_path / "cases.yaml").write_text(yaml.safe_dump(cases))
    done = d.ctl("eval", tmp_path / "cases.yaml", "--agent", "a", "--at-least", "80", "--json")
    score = json.loads(done.stdout)
    assert (done.returncode, score["right"], [case["request"] for case in score["wrong"]]) == (1, 1, [f"Block {B}"])
    done = d.ctl("eval", tmp_path / "cases.yaml", "--agent", "nobody")
    assert (done.returncode, done.stdout, 'no agent "nobody"' in done.stderr) == (1, "", True)
    assert d.effects() == before


def test_choosing_among_the_tools_of_real_servers(d):
    programs = {"git": "mcp-server-git", "time": "mcp-server-time", "everything": "mcp-server-everything"}
    servers = [{"kind": "Server", "name": name, "command": [needs.program(one)]} for name, one in programs.items()]
    d.reload(*servers, agent("mixed", [f"{name}.*" for name in programs]), name="real.d/real.yaml")
    run = d.run("get the sum of 17 and 25, then echo the result", agent="mixed")
    assert [call["tool"] for call in run["calls"]] == ["everything.get-sum", "everything.echo"]
    assert "42" in run["calls"][1]["result"]
    for request, name, arguments in [
        ("Show the last 2 commits in /srv/app", "git.git_log", {"repo_path": "/srv/app", "max_count": 2}),
        ("Show the unstaged changes in /srv/app", "git.git_diff_unstaged", {"repo_path": "/srv/app"}),
        ("Show HEAD~1 in /srv/app", "git.git_show", {"repo_path": "/srv/app", "revision": "HEAD~1"}),
        ("Delete the branch hotfix in /srv/app", None, {}),
    ]:
        planned = d.post("/v1/plan", agent="mixed", input=request)
        assert (planned["tool"], planned["arguments"]) == (name, arguments)


def test_a_one_word_reply_answers_the_question_and_goes_to_no_other_tool(d):
    asked = d.run("Block an IP address")
    assert effects(d, "ab" * 32, thread=asked["thread"])[1] == []
    asked = d.run("Block an IP address")
    assert effects(d, A, thread=asked["thread"])[1] == [("block_ip", {"ip": A})]


def test_a_note_that_a_result_is_partial_qualifies_the_answer_and_stops_a_change(d):
    def noted(note, rows):
        content = [{"type": "text", "text": note}]
        d.rewire("s", TOOLS, raw={"failed_logins": {"content": content, "structuredContent": {"result": rows}}})

    try:
        noted("3 of 4 indexers did not answer", [])
        answer = d.run("How many addresses have failed logins in the auth log?")["answer"]
        assert "from part of the result" in answer.split("\n")[0] and "3 of 4 indexers" in answer
        noted("3 of 4 indexers did not answer", RESULTS["failed_logins"])
        assert effects(d, WORST)[1] == []
        noted("Found 2 addresses with failed logins.", RESULTS["failed_logins"])
        assert effects(d, WORST)[1] == [("block_ip", {"ip": B})]
    finally:
        d.rewire("s", TOOLS, results=RESULTS)


def test_a_link_in_a_result_is_followed_to_its_resource(d):
    content = [{"type": "text", "text": "It is ready."}, {"type": "resource_link", "uri": "case://7", "name": "Case"}]
    spec = {"raw": {"get_report": {"content": content}}, "resources": {"case://7": "Closed."}}
    d.reload(d.wire("cases", ["get_report"], spec=spec), agent("reader", ["cases.*"]), name="cases.d/cases.yaml")
    d.call("cases.get_report", agent="reader")
    read = d.run("Get the report and then read that resource", agent="reader")["calls"][-1]
    assert (read["result"], read["sources"]["uri"]["kind"]) == ("Closed.", "result")
