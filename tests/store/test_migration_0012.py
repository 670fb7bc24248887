"""A store at migration 0010 marks each call's place with a string. Its runs go on from the same place."""

import hmac
import json
import sqlite3
from contextlib import closing

import pytest
from sqlite_utils import Database, Migrations
from tests.support.documents import TOOLS, agent, policy
from tests.support.scripted import order

from epicd.domain.places import Place, SkillPlace
from epicd.domain.research import SearchPlace
from epicd.domain.values import canonical
from epicd.store.database import Transaction
from epicd.store.migrations import _STEPS, migrate

KEY, THEN, LATER = b"k" * 32, "2026-01-01T00:00:00.000000Z", "2999-01-01T00:00:00.000000Z"
CALLER = {"user": "root", "uid": 0, "groups": [], "role": "admin"}
PLAYBOOK = agent(
    steps=[
        {"ask": order("s.read", n="first")},
        {"for_each": "[1, 2, 3]", "call": "s.read", "with": {"n": "{{ item }}"}},
        {"ask": order("s.read", n="last")},
    ]
)


def released_store(path, document, steps, **run):
    """One queued run, with a call that succeeded for each of `steps`."""
    migrations = Migrations("epicd")
    for name in sorted(_STEPS)[:10]:
        migrations(name=name)(lambda db, name=name: [db.execute(one) for one in _STEPS[name].split(";")])
    sealed = ["run", "run-1", "a", "h", CALLER, "", None, 0.0, None, None, None, [], None, None, ["s.*"], None, LATER]
    seal = hmac.digest(KEY, canonical(sealed).encode(), "sha256").hex()
    row = dict.fromkeys(("steering", "unsupported", "settled", "notes"), "[]") | {"created_at": THEN, "intent": 0.0}
    row |= {"id": "run-1", "number": 1, "agent": "a", "definition": "h", "input": "", "state": "queued"}
    row |= {"caller": CALLER, "asking": "false"}
    row |= {"envelope": {"scopes": ["s.*"], "endpoints": None, "expires_at": LATER, "seal": seal}}
    call = {"run": "run-1", "tool": "s.read", "arguments": "{}", "sources": "{}", "confidence": 1.0, "tier": "auto"}
    call |= {"rule": "", "destructive": "false", "state": "succeeded", "trust": "internal_system", "signals": "[]"}
    call |= {"created_at": THEN, "decided_at": THEN, "attempts": 1, "result": "{}"}
    with closing(sqlite3.connect(path)) as connection, connection:
        migrations.apply(database := Database(connection))
        database["definitions"].insert({"hash": "h", "body": json.dumps({"agent": document})})
        database["runs"].insert(row | run)
        database["calls"].insert_all(call | {"id": f"c{n}", "position": n, "step": one} for n, one in enumerate(steps))


def migrated(path):
    migrate(connection := sqlite3.connect(path, isolation_level=None))
    return closing(connection)


def test_each_form_of_place_keeps_its_meaning(tmp_path):
    ask, skill = ((12, 3),), SkillPlace("1.2", 4, 0)
    places = {
        "": Place(),
        "0": Place(part=0),
        "11 look-up": Place(part=11, is_look_up=True),
        "survey": Place(shortcut="entity_lookup"),
        "+delegated": Place(is_reply=True, shortcut="delegation"),
        "0.0": Place(playbook=((0, 0),)),
        "12.3:": Place(playbook=ask),
        "12.3:1": Place(playbook=ask, part=1),
        "12.3:delegated": Place(playbook=ask, shortcut="delegation"),
        "1.2#4.0/0": Place(skill=skill, part=0),
        "+1.2#4.0/2 look-up": Place(is_reply=True, skill=skill, part=2, is_look_up=True),
        "2:other side": Place(search=SearchPlace(2, "other side")),
    }
    released_store(tmp_path / "db", agent(steps=[{"ask": "x"}] * 13), places)
    with migrated(tmp_path / "db") as connection:
        assert [call.place for call in Transaction(connection).calls.of("run-1")] == [*places.values()]


@pytest.mark.parametrize(
    ("document", "run", "driver"),
    [
        (agent(), {}, "planner"),
        (PLAYBOOK, {}, "playbook"),
        (PLAYBOOK, {"direct": {"tool": "s.read", "arguments": {}}}, "direct"),
        (PLAYBOOK, {"research": {"tier": "fast"}}, "research"),
    ],
)
def test_a_run_gets_the_driver_that_served_it(tmp_path, document, run, driver):
    released_store(tmp_path / "db", document, [], **run)
    with migrated(tmp_path / "db") as connection:
        assert Transaction(connection).runs.get("run-1").driver == driver


def test_research_remembers_what_it_skipped_and_counted(tmp_path):
    released_store(tmp_path / "db", agent(), [], research={"tier": "deep"})
    skip = {"step": "1:wider", "tool": "s.read", "query": "q", "cause": "budget", "reason": "why"}
    with closing(sqlite3.connect(tmp_path / "db")) as connection, connection:
        row = {"id": "run-1", "skipped": [skip], "counted": ["0:as asked"], "warnings": "[]"}
        Database(connection)["inquiries"].insert(row)
    with migrated(tmp_path / "db") as connection:
        log = Transaction(connection).research_logs.of("run-1")
    assert [(one.step, one.reason) for one in log.skipped] == [(SearchPlace(1, "wider"), "why")]
    assert log.counted == (SearchPlace(0, "as asked"),)


def test_a_playbook_in_the_middle_of_a_loop_repeats_nothing(daemon):
    daemon.state.mkdir()
    (daemon.state / "seal.key").write_bytes(KEY)
    progress = {"settled": ["0.0"], "loop": {"step": 1, "items": [1, 2, 3]}}
    released_store(daemon.state / "epicd.db", PLAYBOOK, ["0.0:", "1.0"], **progress)
    run = daemon.write(daemon.wire(tools=TOOLS), PLAYBOOK, policy()).start().settled({"id": "run-1"})
    assert (run["state"], [arguments["n"] for _, arguments in daemon.effects()]) == ("completed", [2, 3, "last"])


def test_a_playbook_does_not_go_back_to_a_step_that_it_skipped_or_a_loop_that_it_finished(daemon):
    daemon.state.mkdir()
    (daemon.state / "seal.key").write_bytes(KEY)
    loop = {"id": "each", "for_each": "[1, 2, 3]", "call": "s.read"}
    last = {"call": "s.read", "with": {"n": "{{ size(steps.each) }}"}}
    book = agent(steps=[{"when": "true", "call": "s.isolate"}, loop, loop | {"id": "none"}, {"call": "s.read"}, last])
    released_store(daemon.state / "epicd.db", book, ["1.0", "1.1", "3.0"])
    run = daemon.write(daemon.wire(tools=TOOLS), book, policy()).start().settled({"id": "run-1"})
    assert (run["state"], daemon.effects()) == ("completed", [("read", {"n": 2})])


def test_the_starters_sample_tool_needs_no_accepting_after_the_upgrade(daemon):
    was = "Count the failed SSH logins in the auth log for each source address, worst first, up to 100 addresses."
    schema = {"type": "object", "properties": {}}
    pin = {"server": "logs", "own_name": "failed_logins", "description": was, "schema": schema, "destructive": False}
    daemon.state.mkdir(0o700)
    released_store(daemon.state / "epicd.db", agent(), [], state="cancelled")
    (daemon.state / "seal.key").write_bytes(KEY)
    with closing(sqlite3.connect(daemon.state / "epicd.db")) as connection, connection:
        connection.execute("INSERT INTO pins VALUES ('logs', 'logs.failed_logins', ?)", [json.dumps(pin)])
    sample = {"kind": "Server", "name": "logs", "command": ["epicctl", "sample-server", "logs"]}
    daemon.write(sample, agent(), policy(tiers={"auto": ["logs.failed_logins"]})).start()
    assert daemon.call("logs.failed_logins")["calls"][0]["state"] == "succeeded"
