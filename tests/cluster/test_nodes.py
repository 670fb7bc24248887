"""What one node takes, any other sees and serves."""

import base64
import json
import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from tests.support.daemon import eventually
from tests.support.documents import TOOLS, agent, policy
from tests.support.scripted import order
from tests.support.vendors import SSE, chunk, streamed

KEY = "0123456789abcdef-key"


@pytest.fixture
def nodes(pair):
    yield pair["a"], pair["b"]
    pair.define()


def test_a_run_is_started_on_one_node_approved_on_both_and_runs_once(pair, nodes):
    a, b = nodes
    run = a.run(order("s.read", n="one") + order("s.block", n="one"))
    (approval,) = b.get("/v1/approvals")
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda node: node.http.post(f"/v1/approvals/{approval['id']}/approve"), nodes * 4)
    assert sorted(reply.status_code for reply in replies) == [200] + [409] * 7
    assert b.settled(run) == a.settled(run) and a.settled(run)["state"] == "completed"
    assert [tool for tool, arguments in pair.effects() if arguments == {"n": "one"}] == ["read", "block"]
    assert a.records(run=run["id"]) == b.records(run=run["id"])
    assert a.get("/v1/audit/verify")["ok"] and b.get("/v1/audit/verify")["ok"]


def test_temporal_is_given_nothing_but_ids(nodes, temporal):
    run = nodes[0].run(order("s.block", ip="203.0.113.77"))
    nodes[1].decide(run)

    def ended():
        shown = temporal.cli("workflow", "show", f"--workflow-id={run['id']}").stdout
        return "EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED" in shown and shown

    history = eventually(ended)
    payloads = [json.loads(base64.b64decode(one)) for one in re.findall(r'"data": *"([^"]+)"', history)]
    words = {value for one in payloads for value in (one.values() if isinstance(one, dict) else [one])}
    assert {word for word in words if isinstance(word, str)} == {run["id"]}
    assert "EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED" in history


def test_an_approval_expires_by_its_workflows_timer(pair, nodes):
    pair.define(agent("hasty"), policy(name="q", agents=["hasty"], approval={"ttl": "1s"}))
    run = nodes[0].call("s.block", {"n": "late"}, agent="hasty")
    eventually(lambda: nodes[1].get(f"/v1/runs/{run['id']}")["state"] == "expired")
    assert ("block", {"n": "late"}) not in pair.effects()


def test_each_node_streams_an_answer_while_it_is_written(pair, nodes, openai):
    pair.define(agent("writer", generator=openai.generator()))
    heard, long = threading.Barrier(3), "é" * 5000

    def slowly():
        yield chunk(f"First {long} and then ")
        heard.wait(60)
        yield from streamed("the rest.")

    def follow(node):
        text, waited = "", False
        with node.http.stream("GET", f"/v1/runs/{run['id']}/events") as reply:
            for event in (json.loads(line[5:]) for line in reply.iter_lines() if line.startswith("data:")):
                text += event["data"]["text"] if event["type"] == "answer.delta" else ""
                if long in text and not waited:
                    waited = heard.wait(60) is not None
        return waited, event["answer"].startswith(f"First {long} and then the rest.")

    openai.override = lambda request: (200, SSE, slowly())
    run = nodes[0].run(order("s.read"), agent="writer", wait=0)
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(follow, nodes)) == [(True, True)] * 2
    openai.reset()


def test_a_pause_on_one_node_holds_on_all(pair, nodes):
    a, b = nodes
    a.post("/v1/pause")
    runs = [node.call("s.read", {"n": "paused"}) for node in nodes * 3]
    assert {run["state"] for run in runs} == {"waiting"} and ("read", {"n": "paused"}) not in pair.effects()
    b.post("/v1/resume")
    assert {a.settled(run)["state"] for run in runs} == {"completed"}


def test_nodes_cannot_pass_a_budget_together(pair, nodes, openai):
    openai.reset()
    pair.define(agent("many", generator=openai.generator(model="dear", max_tokens=200), budget={"day": 7}))
    go = threading.Event()
    openai.override = lambda request: go.wait(60) and None
    with ThreadPoolExecutor(10) as pool:
        runs = [pool.submit(node.run, order("s.read"), agent="many") for node in nodes * 5]
        eventually(lambda: sum(run.done() for run in runs) == 7)
        go.set()
    assert len(openai.requests) == 3  # each sets $2 aside


def test_a_servers_rate_is_one_bucket_for_all_nodes(pair, nodes):
    pair.define(pair.wire("scarce", TOOLS, rate="3/h"))
    runs = [node.call("scarce.read", wait=0) for node in nodes * 8]
    eventually(lambda: len(pair.effects("scarce")) >= 3 and all(one["runs"] for one in roll(nodes[0]).values()))
    eventually(lambda: sum(one["runs"] for one in roll(nodes[0]).values()) == 13)
    for run in runs:  # a cancellation on one node reaches the line on another
        nodes[0].http.post(f"/v1/runs/{run['id']}/cancel")
    assert Counter(nodes[1].settled(run)["state"] for run in runs) == {"completed": 3, "cancelled": 13}
    assert len(pair.effects("scarce")) == 3


def test_an_agents_concurrency_and_queue_are_the_clusters(pair, nodes, tmp_path):
    pair.define(agent("narrow", concurrency=2, queue=3))
    held = {"do": "wait", "until": str(tmp_path / "go")}
    runs = []
    for node in (*nodes, *nodes, nodes[0]):
        runs.append(node.call("s.read", held, agent="narrow", wait=0))
    eventually(lambda: pair.sql("SELECT COUNT(*) FROM runs WHERE agent = 'narrow' AND node = ''") == [(3,)])
    eventually(lambda: pair.effects().count(("read", held)) == 2)
    for node in nodes:
        node.call("s.read")  # a node's own commit brings it up to date with the other's
        assert node.http.post("/v1/calls", json={"agent": "narrow", "tool": "s.read"}).status_code == 429
    (tmp_path / "go").touch()
    assert {nodes[1].get(f"/v1/runs/{run['id']}", wait=30)["state"] for run in runs} == {"completed"}
    assert most_at_once(nodes[0], "narrow") == 2


def test_a_webhook_sent_to_two_nodes_fires_once_and_its_runs_go_one_at_a_time_in_order(pair, nodes):
    step = {"call": "slow.read", "with": {"hook": "{{ event.n }}"}}
    pair.define(
        pair.wire("slow", TOOLS, spec={"seconds": 0.2}),
        agent("h", steps=[step], triggers=[{"webhook": {"token": KEY}}]),
    )
    headers = {"Authorization": f"Bearer {KEY}"}
    runs = [
        {node.http.post("/v1/hooks/h/webhook", json={"n": n}, headers=headers).json()["run"] for node in nodes}
        for n in range(6)
    ]
    assert [nodes[0].get(f"/v1/runs/{id_}", wait=30)["state"] for (id_,) in runs] == ["completed"] * 6
    assert [arguments["hook"] for _, arguments in pair.effects("slow")] == [*range(6)]
    assert most_at_once(nodes[0], "h") == 1


def test_a_key_has_one_open_run_among_the_nodes_and_either_can_withdraw_it(pair, nodes):
    trigger = {"webhook": {"token": KEY}, "key": "event.ip", "withdraw": "has(event.over)"}
    pair.define(agent("k", steps=[{"call": "s.block"}], triggers=[trigger]))

    def send(n, **more):
        headers = {"Authorization": f"Bearer {KEY}"}
        return nodes[n % 2].http.post("/v1/hooks/k/webhook", json={"ip": "x", "n": n, **more}, headers=headers).json()

    with ThreadPoolExecutor(6) as senders:
        (run,) = filter(None, (reply["run"] for reply in senders.map(send, range(6))))
    assert nodes[0].settled({"id": run})["state"] == "waiting"
    assert (send(7, over=True)["state"], nodes[0].settled({"id": run})["state"]) == ("withdrawn", "cancelled")
    nodes[1].decide(nodes[1].settled({"id": send(8)["run"]}), "deny")
    assert "a person denied" in send(10)["reason"]


def test_a_file_that_every_node_sees_fires_once(pair, nodes, tmp_path):
    step = {"call": "s.read", "with": {"file": "{{ event.name }}"}}
    pair.define(agent("f", steps=[step], triggers=[{"file": f"{tmp_path}/*.txt"}]))
    eventually(lambda: pair.sql("SELECT 1 FROM seen_files"))
    for name in ("1.txt", "2.txt", "3.txt"):
        (tmp_path / name).write_text("news")
        eventually(lambda: ("read", {"file": name}) in pair.effects())  # noqa: B023
    assert len(nodes[0].records(type="trigger.fired", agent="f")) == 3


def test_a_log_that_two_nodes_on_one_host_follow_is_counted_once(pair, nodes, tmp_path):
    (log := tmp_path / "auth.log").touch()
    trigger = {"tail": str(log), "match": r"(?P<n>\d+)", "threshold": {"count": 2, "within": "1h", "by": "n"}}
    pair.define(agent("l", steps=[{"call": "s.read", "with": {"line": "{{ event.n }}"}}], triggers=[trigger]))
    for n in range(1, 6):
        with log.open("a") as file:
            file.write(f"{n}\n{n}\n{n}\n")
        eventually(lambda: ("read", {"line": str(n)}) in pair.effects())  # noqa: B023
    assert len(nodes[0].records(type="trigger.fired", agent="l")) == 5


def test_an_automation_made_on_one_node_is_known_to_the_other_and_deleted_there(nodes):
    a, b = nodes
    a.post("/v1/automations", agent="a", name="tick", every="1s", input=order("s.read"), overlap="allow")
    eventually(lambda: b.get("/v1/automations") and len(a.records(type="trigger.fired", agent="a")) >= 3)
    assert b.http.delete("/v1/automations/a/tick").status_code == 200
    eventually(lambda: not a.get("/v1/automations"))
    moments = [one["data"]["occasion"] for one in a.records(type="trigger.fired", agent="a")]
    assert len({moment[:19] for moment in moments}) == len(moments)


def test_a_token_and_a_console_link_work_on_every_node_until_they_are_spent(nodes):
    a, b = nodes
    with a.remote(url=f"http://{b.env['LISTEN']}") as client:
        assert client.get("/v1/agents").status_code == 200
        assert a.http.delete(f"/v1/tokens/{client.made['id']}").status_code == 200
        assert client.get("/v1/agents").status_code == 401
    code = a.ctl("console").stdout.partition("#code=")[2].split()[0]
    replies = [httpx.post(f"http://{node.env['LISTEN']}/v1/console/session", json={"code": code}) for node in (b, a)]
    assert [reply.status_code for reply in replies] == [200, 401]


def test_a_changed_tool_that_is_accepted_on_one_node_is_accepted_on_all(pair, nodes):
    def held():
        return [node.server("moody")["held"] for node in nodes]

    pair.define(pair.wire("moody", ["read"], health_every="1s"))
    eventually(lambda: all(node.server("moody")["tools"] for node in nodes))
    pair.rewire("moody", [{"name": "read", "description": "Something else.", "inputSchema": {"type": "object"}}])
    eventually(lambda: held() == [1, 1])
    (tool,) = nodes[0].get("/v1/tools", name="moody.read")
    nodes[0].post("/v1/tools/accept", tool="moody.read", fingerprint=tool["fingerprint"])
    eventually(lambda: held() == [0, 0])


def test_a_run_goes_to_the_node_that_a_server_is_tied_to(pair, nodes):
    tied = [pair.wire(f"on_{name}", TOOLS, node=name, env={"HOST": "${NODE}"}) for name in "ab"]
    pair.define(*tied, pair.wire("away", TOOLS, node="z"))
    eventually(lambda: all(node.server(name)["tools"] for node in nodes for name in ("on_a", "on_b")))
    assert [node.server("on_b")["state"] for node in nodes] == ["elsewhere", "ready"]
    for node in nodes:
        run = node.run("".join(order(f"on_{name}.read", do="self", n=n) for n, name in enumerate("bab")))
        assert [json.loads(call["result"])["environment"]["HOST"] for call in run["calls"]] == ["b", "a", "b"]
    assert nodes[1].decide(nodes[0].call("on_b.block"))["calls"][0]["state"] == "succeeded"
    waiting = f"/v1/runs/{nodes[0].call('away.read', wait=0)['id']}"
    assert 'on the node "z", which is not up' in eventually(lambda: nodes[0].get(waiting)["calls"])[0]["reason"]
    assert [len(pair.effects(name)) for name in ("on_a", "on_b", "away")] == [2, 5, 0]


def test_status_shows_the_nodes_and_warns_while_their_configurations_differ(pair, nodes):
    a, b = nodes
    eventually(lambda: not a.get("/v1/status")["cluster"]["warnings"])
    assert re.search(r"nodes +a \(this one\): up.*\n +b: up", a.ctl("status").stdout)
    b.stop()
    assert eventually(lambda: roll(a)["b"]["state"] == "gone")
    shared = b.config
    b.config = pair.copy_of_config()
    b.write(agent("t", steps=[{"call": "s.read"}], triggers=[{"every": "1s", "overlap": "allow"}]), name="t.d/t.yaml")
    pair.define(agent("t", steps=[{"call": "s.read"}], triggers=[{"every": "1s", "overlap": "allow", "input": "x"}]))
    b.start()
    eventually(lambda: "configurations differ" in a.ctl("status").stdout)
    assert "configurations differ" in a.ctl("doctor").stdout
    b.stop().config = shared
    b.start()


def test_nodes_that_disagree_on_a_schedule_fire_only_one_version_of_it(pair, nodes):
    def ticker(every):
        return agent("u", steps=[{"call": "s.read"}], triggers=[{"name": "t", "every": every, "overlap": "allow"}])

    a, b = nodes
    pair.define(ticker("1s"))
    shared, b.config = b.stop().config, pair.copy_of_config()
    b.write(ticker("2s"), name="own.d/own.yaml").start()
    before = len(a.records(type="trigger.fired", agent="u"))
    fires = eventually(lambda: (later := a.records(type="trigger.fired", agent="u")[before:])[5:] and later[-4:])
    # Each version counts from the moment at which it was armed, so its fires share their fraction of a second.
    assert len({one["data"]["occasion"][19:] for one in fires}) == 1
    b.stop().config = shared
    b.start()


def test_what_a_cluster_refuses(pair, nodes):
    a = nodes[0]
    assert "back that up" in a.ctl("backup", pair.folder / "backup.tar.gz").stderr
    path = a.config / "runtime.d/r.yaml"
    path.write_text((good := path.read_text()).replace("timeout: 4s", "timeout: 5s"))
    assert "cluster changes only at a restart" in a.ctl("reload").stderr
    path.write_text(good)


def roll(node):
    return {one["name"]: one for one in node.get("/v1/status")["cluster"]["nodes"]}


def most_at_once(node, name):
    most = now = 0
    for record in node.records(agent=name):
        now += {"call.dispatched": 1, "call.succeeded": -1}.get(record["type"], 0)
        most = max(most, now)
    return most
