"""Runs lock only what they change, and what several runs share stays right when two nodes change it at once."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from tests.cluster.shared_state import documents
from tests.delegation.asking import ended
from tests.research.library import QUESTION
from tests.store.values import add_call, add_run, in_sqlite
from tests.support.cluster import Cluster
from tests.support.daemon import eventually, result
from tests.support.documents import TOOLS, agent
from tests.support.scripted import order
from tests.support.web import Web

from epicd.gate.duplicate_calls import awaiting_approval, dedupe_key
from epicd.store.database import LockNeededError
from epicd.store.postgres import locks

KEY = "a-webhook-token-of-some-length"
UNDO = {"call": "s.read", "with": {"lift": "{{ event.ip }}"}, "after": "1s"}
PLAYBOOKS = [
    agent("timed", steps=[{"call": "s.block", "undo": UNDO}, {"wait": "1s"}]),
    agent("repeating", steps=[{"call": "s.isolate", "undo": UNDO | {"after": "8s"}}]),
    agent("hooked", steps=[{"call": "safe.block"}], triggers=[{"webhook": {"token": KEY}, "overlap": "allow"}]),
    agent("forgetful", memory={"limit": 3}),
    agent("hurried", expires="4s"),
]


@pytest.fixture(scope="module")
def chat():
    with Web() as chat:
        chat.override = lambda request: (200, {}, b"ok")
        yield chat


@pytest.fixture(scope="module")
def pair(tmp_path_factory, postgres, temporal, chat):
    with Cluster(tmp_path_factory.mktemp("locks"), postgres, temporal) as cluster:
        safe = cluster.wire("safe", TOOLS, idempotent=["block"])
        channels = [{"name": "chat", "webhook": chat.url}]
        yield cluster.write(*documents(cluster.wire), safe, *PLAYBOOKS, notifications=channels)


@pytest.fixture(scope="module")
def nodes(pair):
    return pair.start()


@contextmanager
def statements(postgres):
    """Gives a function that counts how often a statement has been sent since."""
    postgres.configure("log_statement", "all")
    start = len(postgres.log)
    try:
        eventually(lambda: "statement:" in postgres.log[start:])
        yield lambda text: postgres.log[start:].count(text)
    finally:
        postgres.configure("log_statement", "none")


def at_once(nodes, work, times=6):
    with ThreadPoolExecutor(2 * times) as pool:
        return list(pool.map(work, [*nodes] * times, range(2 * times)))


def test_what_several_runs_ask_at_once_is_asked_once_and_all_get_the_outcome(nodes):
    def fire(node, n):
        return node.http.post("/v1/hooks/hooked/webhook", json={"n": n}, headers={"Authorization": f"Bearer {KEY}"})

    a, b = nodes
    runs = [a.settled({"id": reply.json()["run"]}) for reply in at_once(nodes, fire)]
    (approval,) = a.get("/v1/approvals")
    b.post(f"/v1/approvals/{approval['id']}/approve")
    assert {ended(a, run)["state"] for run in runs} == {"completed"}
    assert a.effects("safe") == [("block", {})]


def test_the_same_change_from_several_runs_is_undone_once_after_the_last(nodes):
    runs = at_once(nodes, lambda node, _: node.run("", agent="repeating", event={"ip": "192.0.2.1"}))

    def states():
        return sorted(nodes[0].settled(run)["undos"][0]["state"] for run in runs)

    eventually(lambda: states() == ["done", *["superseded"] * 11], 40)
    assert [tool for tool, given in nodes[0].effects() if tool == "isolate" or given == {"lift": "192.0.2.1"}] == [
        *["isolate"] * 12,
        "read",
    ]


def test_memories_that_are_saved_at_once_merge_and_keep_to_their_limit(pair, nodes):
    def save(text):
        return at_once(nodes, lambda node, n: node.call("memory.save_memory", {"text": text(n)}, agent="forgetful"))

    assert len({result(run)["id"] for run in save(lambda _: "The scanner is in Oslo.")}) == 1
    save(lambda n: f"Rack {n} has a fault.")
    assert pair.sql("SELECT COUNT(*) FROM memories WHERE agent = 'forgetful' AND kind <> 'run'") == [(3,)]


def test_no_run_locks_the_whole_store_but_a_pause_does(nodes, postgres, chat):
    a, b = nodes
    eventually(lambda: "now the leader" in a.log + b.log)
    time.sleep(2)  # a new leader prunes at once, with the whole store
    with statements(postgres) as count:
        held = a.run("", agent="timed", event={"ip": "192.0.2.2"})
        eventually(lambda: any(held["approvals"][0] == one.json["epicd"]["subject"] for one in chat.requests))
        b.post(f"/v1/approvals/{held['approvals'][0]}/approve")
        assert ended(a, held)["state"] == "completed"
        eventually(lambda: a.settled(held)["undos"][0]["state"] == "done")
        assert ended(a, a.call("s.block", agent="hurried"))["state"] == "expired"
        assert b.decide(a.call("s.block"), "deny")["calls"][0]["state"] == "denied"

        for tool, arguments in {
            "memory.save_memory": {"text": "The scanner is in Bern."},
            "memory.recall_memory": {"query": "scanner"},
            "artifacts.save_artifact": {"name": "n.txt", "content": "notes"},
            "calendar.create_event": {"title": "Review", "start": "2026-03-29T01:30:00Z"},
        }.items():
            assert result(a.call(tool, arguments))
        assert b.post("/v1/research", question=QUESTION, agent="scout", wait=60)["research"]["claims"]
        job = a.post("/v1/jobs", agent="a", input=order("s.read"), artifacts={"report": {"from": "s.read"}})
        assert b.post(f"/v1/jobs/{job['id']}/run", wait=60)["artifacts"]
        assert count(locks.WHOLE_STORE) == 0

        a.post("/v1/pause")
        a.post("/v1/resume")
        assert count(locks.WHOLE_STORE) == 2


def test_a_search_for_a_duplicate_locks_its_key_even_if_it_finds_none():
    """These races are too narrow for two nodes to meet them reliably."""
    with in_sqlite() as tx:
        run, call = add_run(tx, "r", trigger="t"), add_call(tx, "c", "r")
        tx.begin(frozenset([run.id]))
        for key, search in {
            dedupe_key(run, call): lambda: awaiting_approval(tx, run, call),
            "notice": lambda: tx.outbox.has_duplicate("notice", ""),
        }.items():
            with pytest.raises(LockNeededError) as needed:
                search()
            assert needed.value.names == {key}
