"""Each method of each table, on both databases.

Rows are added out of order, with names that a locale would sort otherwise than their bytes do.
"""

import inspect
import json
import sys
from dataclasses import replace

import pytest
from tests.store import values as a
from tests.store.values import add_call, add_run, ids, in_sqlite, record, same

from epicd.domain.approvals import ApprovalState, Pause, Vote
from epicd.domain.calls import CallState, Inverse, Trust
from epicd.domain.errors import ConflictError
from epicd.domain.jobs import JobState
from epicd.domain.memories import MemoryScope
from epicd.domain.playbooks import StepRecord
from epicd.domain.rates import Bucket
from epicd.domain.record_search import RecordQuery
from epicd.domain.research import ResearchLog
from epicd.domain.runs import RunFilter, RunState, SteeringMessage
from epicd.domain.search_words import parse_words
from epicd.domain.state import StateKey, StateScope
from epicd.domain.threads import PASSAGE
from epicd.domain.tools import Tool
from epicd.domain.undos import Undo, UndoState
from epicd.runs.context import check_lease, check_uninterrupted
from epicd.store.memories import MemorySummary
from epicd.store.messages import TaskFilter
from epicd.store.record_index import BLOCK, term_rows, term_tests
from epicd.store.stats import StatKey

MIXED, SORTED = ["b", "é", "B", "a", "_"], ["B", "_", "a", "b", "é"]
HOUR, NOON, LATER = "2026-01-01T12", "2026-01-01T12:00:00Z", "2026-01-01T12:30:00Z"


def test_rows_come_back_as_they_were_numbered_and_paged(tx):
    awkward = {"input": "?'\"%s $1 \\ \n 😀", "direct": {"n": [1.5, None, 1 << 70]}, "intent": 1 / 3, "asking": True}
    first, *_ = [add_run(tx, id_, agent=id_.lower(), **awkward) for id_ in MIXED]
    same(tx.runs.get("b"), first)
    same((first.number, tx.runs.get("none"), tx.runs.count("queued"), tx.runs.count("failed")), (1, None, 5, 0))
    assert ids(tx.runs.page(past=None, limit=1 << 62)) == MIXED
    assert ids(tx.runs.page(past=1, limit=2, state=RunState.QUEUED, trigger=None)) == ["é", "B"]
    assert ids(tx.runs.page(past=1 << 62, limit=5, newest_first=True, agent="b")) == ["B", "b"]
    same(tx.runs.definition(""), "{}")


def test_a_change_needs_the_state_and_the_claim_that_it_saw(tx):
    queued = add_run(tx, "r")
    running = tx.runs.update(queued, state=RunState.RUNNING, steering=(SteeringMessage("stop", 0),))
    tx.runs.claims.take("r", 1 << 52, "n")
    taken = tx.runs.get("r")
    for stale in (queued, running):
        with pytest.raises(ConflictError, match="taken over"):
            check_lease(tx, stale)
        with pytest.raises(ConflictError, match="r is no longer"):
            tx.runs.update(stale, answer="late")
    same((check_uninterrupted(tx, taken), tx.runs.state_of("r"), taken.answer), (None, RunState.RUNNING, None))
    tx.runs.update(taken, cancelled_by="ann")
    with pytest.raises(ConflictError, match="cancelled"):
        check_uninterrupted(tx, taken)
    same((tx.runs.interruptions("r"), tx.runs.interruptions("none")), (("ann", 1, 1 << 52), None))


def test_text_may_hold_any_character(tx):
    texts = ["\0", "\0\0", "\0\1", "\1", "\1\0", "\1\1", "\1\2", "\2", "a", "a\0", "a\0b", "a\1"]
    for text in reversed(texts):
        tx.pauses.add(Pause(text, "ann", text, ""))
    assert [(one.agent, one.reason) for one in tx.pauses.all()] == list(zip(texts, texts, strict=True))
    tx.calendar.add("c", [a.event("\0", ics="\0\1")])
    assert (tx.calendar.texts("c"), tx.runs.get("\0")) == ([("\0\1", "[]")], None)


def test_runs_by_what_they_wait_for(tx):
    add_run(tx, "w2", state=RunState.WAITING, wake_at="5", waits_for="person")
    add_run(tx, "w1", state=RunState.WAITING, wake_at="4", waits_for="person")
    add_run(tx, "w0", state=RunState.WAITING)
    tx.runs.update(add_run(tx, "t2", trigger="t"), answer="")
    add_run(tx, "t1", trigger="t", state=RunState.RUNNING)
    add_call(tx, "c", "w2")
    tx.approvals.add(a.approval("ap", run="w2", call="c", expires_at="3"))
    same(tx.runs.active(), [("t2", "a", "t"), ("t1", "a", "t")])
    assert (tx.runs.waiting(), ids(tx.runs.blocked())) == (["w2", "w1", "w0"], ["w2", "w1"])
    assert [tx.runs.next_deadline(one) for one in ("w2", "w1", "w0")] == ["3", "4", None]
    assert (ids(tx.runs.due("5", 1)), ids(tx.runs.due("3", 1))) == (["w1"], [])
    assert (tx.runs.active_of("t") in ("t1", "t2"), tx.runs.active_of("u")) == (True, None)
    for id_ in ("t1", "w2", "w1"):
        tx.runs.set_ticket(id_, "k")
    tx.runs.set_ticket("w1", None)
    assert ids(tx.runs.with_ticket("k")) == ["w2", "t1"]


def test_claims_and_places(tx):
    claims = tx.runs.claims
    for id_ in ("held", "second", "first", "let", "new"):
        add_run(tx, id_, trigger="t" if id_ in ("second", "first") else None)
    claims.take("held", 1, "n")
    claims.enqueue("first", 2 << 40)
    claims.enqueue("second", 3 << 40)
    claims.reserve_slot("let")
    states = [claims.state_of(one, "a") for one in ("held", "first", "let", "new")]
    same([one.has_slot for one in states], [True, False, True, False])
    same([one.awaits_slot for one in states], [False, True, True, False])
    same((states[0].slots_taken, states[0].agent_has_queue, claims.state_of("none", "a")), (2, True, None))
    assert not claims.state_of("held", "b").agent_has_queue
    same((claims.slots_taken("a"), claims.queued("a")), (2, [("second", "t"), ("first", "t")]))
    same((claims.is_behind("first", "t"), claims.is_behind("second", "t")), (True, False))
    same(sorted(claims.unattended()), [("let", 0), ("new", 0)])
    claims.release("let")
    same(claims.by_node(), {"n": 1})


def test_a_first_claim_that_is_given_up_leaves_the_run_unattended(tx):
    claims = tx.runs.claims
    for id_, claim_ in {"lost": 1, "waits": 2, "held": 2, "later": 1 << 40}.items():
        add_run(tx, id_, state=RunState.WAITING if id_ == "waits" else RunState.RUNNING)
        claims.take(id_, claim_, "n")
    same((claims.first_holders(), claims.first_held_by(1), claims.unattended()), ({1, 2}, ["lost"], []))
    claims.await_workflow("lost", 1, keep_slot=True)
    claims.await_workflow("waits", 2, keep_slot=False)
    claims.await_workflow("held", 1, keep_slot=False)
    same([one.id for one in tx.runs.all() if claims.state_of(one.id, "a").is_first_held], ["held"])
    same((sorted(claims.unattended()), claims.slots_taken("a")), ([("lost", 1), ("waits", 2)], 3))
    claims.take("waits", 2, "n")
    assert claims.slots_taken("a") == 4


def test_deferred_records_follow_the_head_that_is_there_at_the_commit(tx):
    def link(head):
        return record(head[0] + 1 if head else 1, prev=head[1] if head else "none")

    tx.records.append(link)
    tx.records.seal_head("sealed")
    tx.records.begin(defer=True)
    for _ in range(2):
        tx.records.append(link)
    assert tx.records.head() == (1, "h1")
    tx.records.link_deferred()
    assert ([one.prev for one in tx.records.after(0, 9)], tx.records.head_seal()) == (["none", "h1", "h2"], "sealed")


def test_families(tx):
    top, families = add_run(tx, "top", agent="z", trigger="t"), tx.runs.ancestry
    add_call(tx, "c1", "top", tool="d.delegate_task", attempts=1)
    families.add(child := add_run(tx, "child", parent="c1", agent="b"), top)
    add_call(tx, "c2", "child", tool="d.delegate_task", attempts=1)
    families.add(below := add_run(tx, "below", parent="c2"), child)
    add_call(tx, "c3", "below", tool="s.x", state=CallState.UNKNOWN, attempts=1)
    tx.attachments.add(a.attachment("f", run="child"))
    assert (ids(tx.runs.ancestors(below)), tx.runs.ancestors(top)) == (["top", "child"], [])
    assert (sorted(families.ancestor_agents(below)), tx.runs.child_of_call("c1"), tx.runs.child_of_call("c3")) == (
        ["b", "z"],
        child,
        None,
    )
    same(families.descendants(["top"]), [("child", "c1", True), ("below", "c2", False)])
    same((families.calls(top), families.tasks(top, besides=""), families.tasks(top, besides="c1")), (3, 2, 1))
    assert (ids(tx.calls.of_descendants(["top", "child"])), tx.calls.of_descendants([]), families.descendants([])) == (
        ["c3", "c2"],
        [],
        [],
    )
    assert (ids(tx.calls.unknown_from_trigger("t", "s.x")), tx.calls.unknown_from_trigger("u", "s.x")) == (["c3"], [])


def test_calls_approvals_and_reviews(tx):
    for id_, expires_at in (("y", "2"), ("x", "1"), ("w", "3")):
        add_run(tx, id_)
        call = add_call(tx, f"c{id_}", id_, created_at=expires_at, destructive=True, arguments={"é": "\0"})
        tx.approvals.add(a.approval(f"a{id_}", run=id_, call=call.id, dedupe_key="t", expires_at=expires_at))
    same(tx.calls.of("w"), [call])
    for id_ in ("cw", "cy", "cx"):
        tx.calls.update(tx.calls.get(id_), state=CallState.UNKNOWN)
    assert tx.calls.runs_with_unknown() == ["x", "y", "w"]
    for id_ in ("cx", "cy"):
        tx.calls.update(tx.calls.get(id_), withheld="encrypted")
    tx.calls.drop_secrets("x")
    assert [tx.calls.get(id_).withheld for id_ in ("cx", "cy")] == [None, "encrypted"]
    assert (tx.approvals.newest_call("t"), tx.approvals.newest_call("u"), tx.approvals.of("no")) == ("cw", None, None)
    assert ids(tx.approvals.overdue("2", 5)) == ["ax", "ay"]
    assert [ids(tx.approvals.overdue_in(run, "2")) for run in "yw"] == [["ay"], []]
    tx.approvals.update(tx.approvals.of("cx"), state=ApprovalState.DENIED)
    assert ids(tx.approvals.overdue("3", 1)) == ["ay"]
    same(tx.reviews.add(a.review("v", run="w", call="cw")), tx.reviews.get("v"))
    assert tx.reviews.exists_for("cw")
    tx.reviews.remove_pending("cw")
    assert not tx.reviews.exists_for("cw")


def test_runs_are_found_by_what_they_wait_for(tx):
    add_run(tx, "b", state=RunState.WAITING, waits_for="server", trigger="t")
    add_run(tx, "c", state=RunState.WAITING, waits_for="time", wake_at="1", trigger="u")
    add_call(tx, "ended", "b", state=CallState.FAILED)
    add_call(tx, "x", "b", awaited_server="s")
    add_call(tx, "y", "b", awaited_call="call")
    tx.approvals.add(a.approval("ap", run="b", call="y"))
    assert (ids(tx.calls.awaiting_server("s", 1)), ids(tx.calls.awaiting_call("call"))) == (["x"], ["y"])
    assert (tx.runs.active_of("t"), tx.runs.active_of("u"), tx.runs.blocked()) == ("b", None, [])
    assert (ids(tx.calls.open_of("b")), tx.calls.state_of("x"), tx.calls.state_of("none")) == (["x", "y"], "held", None)
    assert (tx.approvals.pending_for(["x", "y"]), tx.attachments.count_of("b")) == ({"y": "ap"}, 0)


def test_step_records(tx):
    records = [StepRecord(((n, 0), (1, 2)), "done", value, ("c",)) for n, value in enumerate([None, {"a": [1.5]}, ""])]
    tx.step_records.add(add_run(tx, "r").id, 0, records[:1])
    tx.step_records.add("r", 1, records[1:])
    assert tx.step_records.of("r", 1) == records[1:]
    assert (tx.step_records.of_kind("r", "done"), tx.step_records.of_kind("r", "waiting")) == (records, [])
    tx.step_records.replace("r", records[::2])
    assert tx.step_records.of("r") == records[::2]
    tx.step_records.update("r", 0, hidden := replace(records[0], value="hidden"))
    assert tx.step_records.of("r") == [hidden, *records[2::2]]


def test_undos_are_found_by_time_and_key_and_outlast_retention(tx):
    given = {
        "timed": {"due_at": "5"},
        "next": {"follows": "timed"},
        "untimed": {},
        "failed": {"state": UndoState.FAILED, "dedupe_key": None},
        "done": {"state": UndoState.DONE, "ended_at": "1"},
    }
    for id_, own in given.items():
        add_call(tx, id_, add_run(tx, id_, ended_at="1").id, state=CallState.SUCCEEDED)
        usual = {"inverse": Inverse("s.t", {"n": 1}, after=0.5), "dedupe_key": "k", "state": UndoState.OUTSTANDING}
        tx.undos.add(Undo(id=id_, run=id_, call=id_, created_at="1", **usual | own))
    assert (tx.undos.due("4", 9), tx.undos.due("5", 9), ids(tx.undos.following("timed"))) == ([], ["timed"], ["next"])
    assert ids(tx.undos.open_with_key("k", besides="next")) == ["untimed", "timed"]
    assert ids(tx.undos.page(past=None, limit=3, newest_first=True)) == ["failed", "untimed", "next"]
    assert tx.undos.of_family("done") == [tx.undos.of_call("done")]
    assert (tx.retention.drop_runs("2", 9), [id_ for id_ in given if tx.runs.get(id_)]) == (
        2,
        ["timed", "next", "failed"],
    )


def test_the_last_delivery_and_jobs_that_await_a_verdict(tx):
    for key in ("sent", "manual-1"):
        tx.fires.add(a.fire(key, trigger="t", occasion=key))
    for id_, state in (("judged", RunState.COMPLETED), ("busy", RunState.RUNNING)):
        tx.jobs.add(
            a.job(id_, state=JobState.EVALUATING, expires_at="9", evaluator_run=add_run(tx, id_, state=state).id)
        )
    assert (tx.fires.last_delivery("t").id, ids(tx.jobs.awaiting_verdict())) == ("sent", ["judged"])


def test_remote_tasks_and_uploads(tx):
    for id_, state in (("x", "working"), ("y", "waiting"), ("z", "failed")):
        tx.calls.remote.add(a.remote_task(id_, state=state))
    assert sorted(ids(tx.calls.remote.open())) == ["x", "y"]
    tx.calls.remote.remove("x")
    assert ids(tx.calls.remote.open()) == ["y"]
    same(tx.uploads.update(tx.uploads.add(a.upload("u", key="k")), key=None), tx.uploads.get("u"))


def test_pins_and_pauses(tx):
    for name in [*MIXED, "B"]:
        tx.pins.put(Tool("s", name, f"{len(tx.pins.of('s'))}", {}))
        tx.pauses.add(Pause(name, "ann", None, str(len(tx.pauses.all()))))
    assert [(one.own_name, one.description) for one in tx.pins.of("s").values()] == list(
        zip(SORTED, "54301", strict=True)
    )
    assert [(one.agent, one.since) for one in tx.pauses.all()] == list(zip(SORTED, "24301", strict=True))
    same([tx.pauses.covers("a"), tx.pauses.remove("a"), tx.pauses.remove("a")], [True, True, False])
    same(tx.pauses.covers("a"), False)
    tx.pauses.add(Pause("*", "ann", None, ""))
    same(tx.pauses.covers("a"), True)


def test_threads_and_attachments(tx):
    same(tx.threads.add(a.thread("t")), tx.threads.get("t"))
    for id_ in MIXED:
        tx.threads.append("t", add_run(tx, id_).id)
        tx.attachments.add(a.attachment(id_, run="b"))
    assert tx.threads.run_ids("t") == ids(tx.attachments.of("b")) == MIXED
    tx.threads.truncate("t", 2)
    assert tx.threads.run_ids("t") == MIXED[:2]
    tx.threads.delete("t")
    assert (tx.threads.run_ids("t"), tx.threads.get("t")) == ([], None)


def test_usage_is_summed(tx):
    tx.runs.ancestry.add(a.run("child"), a.run("top", agent="boss"))
    usages, spend = tx.usages, {"provider": "p", "model": "m", "input": 1 << 40, "output": 2, "cached": 1}
    usages.add(a.usage("u3", run="child", created_at=LATER, cost=0.25, **spend))
    usages.add(a.usage("u2", run="top", agent="boss", created_at=NOON, cost=0.5, **spend))
    usages.add(a.usage("u1", run="top", agent="free", created_at="2025", state="estimated", kept_local=3))
    assert ids(usages.of("top")) == ["u1", "u2"]
    same([usages.spent("dollars", run=one) for one in ("top", "child", "none")], [0.75, 0.25, 0.0])
    same(
        [usages.spent("tokens", since=LATER, agent=one) for one in ("boss", "free", None)],
        [2.0**40 + 2, 0.0, 2.0**40 + 2],
    )
    sums = {"input": 1 << 41, "output": 4, "cached": 2, "kept_local": 0, "known_cost": 0.75, "unpriced": 0}
    same(usages.totals("model", "2026", None, 9), [{"model": "p m", **sums, "estimated": 0}])
    sums = {"input": 0, "output": 0, "cached": 0, "kept_local": 3, "known_cost": 0.0, "unpriced": 1}
    same(usages.totals("agent", "", ["free"], 9), [{"agent": "free", **sums, "estimated": 1}])
    assert ([one["day"] for one in usages.totals("day", "", None, 1)], usages.totals("run", "", [], 9)) == (
        ["2026-01-01"],
        [],
    )
    usages.remove("u1")
    assert ids(usages.of("top")) == ["u2"]


def test_arming(tx):
    assert tx.trigger_state.sync({"x": "1", "y": "1", "z": "1"}, "t1") == dict.fromkeys("xyz", "t1")
    for trigger in "xy":
        tx.trigger_state.mark_seen(trigger, {"f": "1", "g": "1"})
    assert tx.trigger_state.sync({"x": "1", "y": "2"}, "t2") == {"x": "t1", "y": "t2"}
    assert (tx.trigger_state.active(), tx.trigger_state.since("y")) == ({"x": ("1", "t1"), "y": ("2", "t2")}, "t2")
    tx.trigger_state.mark_seen("x", {"f": "2"})
    tx.trigger_state.forget_seen("x", ["g"])
    assert (tx.trigger_state.seen("x"), tx.trigger_state.seen("y"), tx.trigger_state.since("z")) == (
        {"f": "2"},
        {},
        None,
    )


def test_fires_and_automations(tx):
    for key in ("old", "last", "manual-1", "manual-2"):
        tx.fires.add(a.fire(f"f-{key}", trigger="t", occasion=key, created_at="1"))
    same([tx.fires.prune("1", 9), tx.fires.prune("2", 1), tx.fires.prune("2", 9)], [0, 1, 1])
    tx.fires.release("t", "last")
    assert (tx.fires.find("t", "last"), tx.fires.get("f-last").occasion) == (None, "f-last")
    assert (tx.fires.last("t").occasion, tx.fires.last("u")) == ("manual-2", None)
    made = [tx.automations.add(a.automation(id_)) for id_ in MIXED]
    tx.automations.remove("b")
    same(tx.automations.all(), made[1:])


def test_trigger_keys(tx):
    keys = tx.trigger_keys
    for id_, more in (("ended", {"ended_at": "1"}), ("cancelled", {"cancelled_by": "ann"}), ("open", {})):
        keys.assign(add_run(tx, id_, **more).id, "k")
    tx.runs.ancestry.add(add_run(tx, "child"), tx.runs.get("open"))
    add_call(tx, "by-policy", "open", state=CallState.DENIED, ended_at="3")
    assert [keys.open_run("k"), keys.open_run_beside("ended"), keys.open_run_beside("child")] == ["open", "open", None]
    assert (keys.open_run("other"), keys.last_denial("other"), keys.last_denial("k")) == (None, None, None)
    add_call(tx, "by-person", "child", state=CallState.DENIED, ended_at="2")
    tx.approvals.add(a.approval("p", run="child", call="by-person", state=ApprovalState.DENIED))
    assert keys.last_denial("k") == ("open", "2")
    for at in ("1", None):
        keys.set_withdrawn("open", at)
        same([keys.is_withdrawn("open"), keys.is_withdrawn("ended")], [bool(at), False])


def test_logs(tx):
    logs, many = tx.logs, {f"n{number}": ("[]", 1_800_000_000.25 + number) for number in range(600)}
    tx.trigger_state.sync({"t": "spec"}, NOON)
    for log, position in (("t a", "1"), ("t b", "2"), ("t a", "3")):
        logs.set_position("t", log, position)
        logs.set_counters(log, many)
    assert [logs.position(log) for log in ("t a", "t b", "t")] == ["3", "2", None]
    logs.set_counters("t a", {"n0": None, "n1": ("[1]", 2e9)})
    same([logs.drop_counters("t a", 1_800_000_004.5, limit) for limit in (2, 9, 9)], [2, 1, 0])
    assert (logs.counters("t a", ["n0", "n1", "n2"]), len(logs.counters("t b", [*many]))) == ({"n1": "[1]"}, 600)
    assert logs.counter_sizes("t a", ["n0", "n1"]) == {"n1": 3}
    tx.trigger_state.sync({"t": "other"}, NOON)
    assert (logs.position("t b"), logs.counters("t b", ["n0"])) == (None, {})


def test_jobs_and_artifacts(tx):
    for id_, expires_at in (("j", "2"), ("k", "1"), ("l", None)):
        tx.jobs.add(a.job(id_, expires_at=expires_at))
    assert (ids(tx.jobs.overdue("2", 1)), ids(tx.jobs.overdue("9", 9))) == (["k"], ["k", "j"])
    for id_ in MIXED:
        tx.artifacts.save_content("h", id_)
        last = tx.artifacts.add(a.artifact(id_, job="j", run="r", sha256="h"))
    assert ids(tx.artifacts.of("j")) == ids(tx.artifacts.of_run("r")) == MIXED
    same((tx.artifacts.get("_"), tx.artifacts.content("h")), (last, "b"))


def test_memories(tx):
    memories, scope = tx.memories, MemoryScope("a", "w")
    for id_, fades_at in zip(MIXED, ("3", "3", "1", None, "2"), strict=True):
        memories.add(a.memory(id_, workspace="w", fingerprint=id_, fades_at=fades_at))
    memories.save_entries({"B": "words"})
    changed = memories.rewrite(replace(memories.find_duplicate(scope, "saved", "b"), uses=1 << 40, names={"x": [1]}))
    same(
        (memories.get("b"), memories.find_duplicate(scope, "run", "b"), memories.size(scope, "saved")),
        (changed, None, 5),
    )
    assert (ids(memories.summaries(scope, "0")), ids(memories.summaries(scope, "2"))) == (SORTED, ["a", "b", "é"])
    same(
        memories.summaries(scope, "0")[0],
        MemorySummary("B", "saved", "", 0.1, 0, "", "", Trust.INTERNAL.value, "words"),
    )
    assert memories.next_to_expire(scope, "saved", list(Trust), 3) == ["B", "_", "b"]
    assert (memories.next_to_expire(scope, "saved", [], 3), ids(memories.expired("2", 9))) == ([], ["B", "_"])
    memories.remove("a")
    memories.remove("none")
    same((memories.delete_workspace("W"), memories.delete_workspace("w")), (0, 4))


def test_the_ledger(tx):
    ledger = tx.ledger
    assert tx.research_logs.of(add_run(tx, "r").id) == ResearchLog(id="r")
    for report in (None, {"n": 1}):
        tx.research_logs.put(kept := ResearchLog(id="r", warnings=("w",), report=report))
        same(tx.research_logs.of("r"), kept)
    for id_ in "zyx":
        ledger.add(a.claim(id_, run="r", text=id_.upper()))
    for other in "zyz":
        ledger.add_contradiction("x", other, "why")
    same(ledger.contradictions("x", 9), [("y", "r", "Y", "why"), ("z", "r", "Z", "why")])
    ledger.keep_newest("a", "", 3)
    same(ledger.newest_texts("a", "", 9), [("x", "X"), ("y", "Y"), ("z", "Z")])
    ledger.keep_newest("a", "", 1)
    assert (ledger.newest_texts("a", "", 9), ledger.contradictions("x", 9)) == ([("x", "X")], [])


def test_empty_queries(tx):
    empties = tx.empty_queries
    for id_, forget_at in zip(MIXED, "99919", strict=True):
        empties.add(a.empty_query(id_, forget_at=forget_at, tenant="t" if id_ == "_" else ""))
    empties.prune("1", "a", "", 2)
    assert (ids(empties.page(past=None, limit=9)), sorted(empties.owners())) == (
        ["é", "B", "_"],
        [("a", ""), ("a", "t")],
    )
    empties.remove("B")
    same((empties.remove_all("a", ""), empties.owners()), (1, [("a", "t")]))


def test_calendars(tx):
    calendar = tx.calendar
    for name in MIXED:
        calendar.add(name, [a.event("u", ics="é", sequence=1 << 40, digest="d")])
    calendar.add("c", (a.event(uid, ics=uid, starts=str(n), ends=str(n + 1)) for n, uid in enumerate(MIXED)))
    calendar.add("c", [])
    assert calendar.names() == ["B", "_", "a", "b", "c", "é"]
    same(
        (calendar.versions("a"), calendar.extent("a"), calendar.extent("none")),
        ({("u", ""): (1 << 40, "d")}, (1, 3), (0, 0)),
    )
    same(calendar.texts("c"), [(uid, "[]") for uid in SORTED])
    same((calendar.texts("c", "2", "2"), calendar.texts("a", "2", "2")), ([("B", "[]"), ("é", "[]")], [("é", "[]")]))
    calendar.remove("c", [("a", ""), ("b", "other")])
    calendar.remove("c", [])
    same([calendar.remove_series("c", uid) for uid in "ab"], [0, 1])


def test_tokens_and_codes(tx):
    made = [tx.tokens.add(a.token(id_, sha256=id_, expires_at=end)) for id_, end in zip("zyxw", "9919", strict=True)]
    tx.tokens.update(made[1], state="revoked")
    same((tx.tokens.valid("1"), tx.tokens.with_hash("z"), tx.tokens.with_hash("y")), (made[::3], made[0], None))
    tx.tokens.drop_invalid("1")
    assert ids(tx.tokens.page(past=None, limit=9)) == ["z", "w"]
    codes = [tx.codes.add(a.code(id_)) for id_ in MIXED]
    tx.codes.remove("b")
    same(tx.codes.all(), codes[1:])


def test_messages(tx):
    ended, messages = {"ended_at": "1", "state": RunState.FAILED}, tx.messages
    phases = {
        "submitted": {"context_loaded": False},
        "working": {"state": RunState.WAITING},
        "canceled": ended | {"state": RunState.COMPLETED, "cancelled_by": "ann"},
        "input_required": ended | {"state": RunState.COMPLETED, "asking": True},
        "rejected": ended | {"error": "the request was refused: no"},
        "failed": ended,
    }
    tx.threads.add(a.thread("t"))
    for phase, facts in phases.items():
        add_run(tx, phase, thread="t", **facts)
        last = messages.add(a.message(phase, run=phase, task=phase, context="c"))
        assert messages.phase_of(phase) == phase
    same((messages.sent(a.ANN.uid, "a", "failed"), messages.sent(0, "a", "failed")), (last, None))
    add_run(tx, "again", state=RunState.COMPLETED, ended_at="2")
    messages.add(a.message("again", run="again", task="input_required"))
    assert (ids(messages.of("input_required")), messages.phase_of("input_required")) == (
        ["input_required", "again"],
        "completed",
    )
    assert [messages.thread_of(a.ANN.uid, "a", context) for context in ("c", "")] == ["t", None]
    mine = TaskFilter(a.ANN.uid, "a")
    same(messages.tasks(mine, None, 2), (6, [("2", "input_required"), ("1", "rejected")]))
    same(messages.tasks(replace(mine, since="1", context="c"), ("1", "rejected"), 1), (3, [("1", "failed")]))
    same(messages.tasks(replace(mine, phase="working"), None, 9), (1, [("", "working")]))


def test_the_outbox(tx):
    outbox = tx.outbox
    for id_, tried_at in (("x", "2"), ("y", "1"), ("z", "3")):
        outbox.add(a.notice(id_, channel="c", tried_at=tried_at, dedupe_key=id_, created_at="1"))
    outbox.update(outbox.next_for("c"), state="sent")
    same((outbox.waiting(), outbox.next_for("c").id, outbox.next_for("d")), ({"c": 2}, "x", None))
    same([outbox.has_duplicate("y", "0"), outbox.has_duplicate("y", "1")], [True, False])
    same([outbox.prune("1", 9), outbox.prune("2", 9), outbox.get("y")], [0, 1, None])
    for id_, due in (("later", "8"), ("sooner", "5")):
        outbox.add(a.notice(id_, channel="c", state="scheduled", tried_at=due))
    same([[one.id for one in outbox.scheduled("c", 9, by)] for by in ("4", "8")], [[], ["sooner", "later"]])
    outbox.remove("sooner")
    same(([one.id for one in outbox.scheduled("c", 1)], outbox.waiting()), (["later"], {"c": 2}))


def test_retention(tx):
    tx.threads.add(a.thread("t"))
    tx.jobs.add(a.job("j"))
    for id_ in ("free", "reviewed", "doubted", "judged"):
        add_run(tx, id_, ended_at="1", job="j" if id_ == "judged" else None, output=[1])
        state = CallState.UNKNOWN if id_ == "doubted" else CallState.SUCCEEDED
        add_call(tx, id_, id_, result="bulk", opaque={"id": "1"}, state=state)
    tx.reviews.add(a.review("v", run="reviewed", call="reviewed"))
    tx.threads.append("t", "free")
    tx.approvals.add(a.approval("ap", run="free", call="free"))
    tx.attachments.add(a.attachment("f", run="free"))
    tx.ledger.add(a.claim("c", run="free"))
    tx.messages.add(a.message("m", run="free", task="free"))
    for hash_, runs in (("own", ["free"]), ("both", ["free", "judged"])):
        tx.artifacts.save_content(hash_, "first")
        for id_ in runs:
            tx.artifacts.add(a.artifact(hash_ + id_, run=id_, sha256=hash_))
    for id_, subject, purpose in (("d2", "free", ""), ("d1", "free", ""), ("e", "base", "embedding")):
        tx.disclosures.add(a.disclosed(id_, subject=subject, purpose=purpose, created_at="1"))
    tx.disclosures.set_body("d1", "new")
    assert (ids(tx.disclosures.of("free")), tx.disclosures.get("d1").body) == (["d2", "d1"], "new")

    same([tx.retention.drop_results(before, 9, "now") for before in "122"], [0, 1, 0])
    assert [tx.calls.get(id_).opaque for id_ in ("free", "judged")] == [None, {"id": "1"}]
    assert (tx.calls.get("free").result, tx.runs.get("free").pruned_at, tx.calls.get("judged").result) == (
        None,
        "now",
        "bulk",
    )
    assert tx.attachments.of("free") == tx.disclosures.of("free") == []
    same(
        [tx.retention.drop_runs("2", 9), tx.retention.drop_embedded("1", 9), tx.retention.drop_embedded("2", 9)],
        [1, 0, 1],
    )
    assert ids(tx.runs.page(past=None, limit=9)) == ["reviewed", "doubted", "judged"]
    assert (tx.threads.get("t"), tx.ledger.get("c"), tx.messages.of("free")) == (None, None, [])
    for hash_ in ("own", "both"):
        tx.artifacts.save_content(hash_, "second")
    assert [tx.artifacts.content(hash_) for hash_ in ("own", "both")] == ["second", "first"]


def test_buckets_and_facts(tx):
    assert (tx.buckets.of("s"), tx.metadata.get("f")) == (Bucket(), None)
    for number in (1.0, 1798520000.123456):
        tx.buckets.put("s", Bucket(0.1, number, 0.0))
        tx.metadata.put("f", str(number))
        same((tx.buckets.of("s"), tx.metadata.get("f")), (Bucket(0.1, number, 0.0), str(number)))


def test_the_ends_of_the_log(tx):
    records, far = tx.records, 1 << 40
    assert (records.head(), records.first(), records.head_seal(), records.cursor("c")) == (None, None, None, 0)
    for seq in (1, 2, 3, far):
        records.add(record(seq, data="é", time="t"))
        records.seal_head(f"s{seq}")
        records.move_cursor("c", seq)
    assert records.head() == (far, f"h{far}")
    records.added = []
    same((records.head(), records.head_seal(), records.cursor("c")), ((far, f"h{far}"), f"s{far}", far))
    same((records.after(2, 1), records.sizes(1, 2)), ([record(3, data="é", time="t")], [(2, "t", 281)]))
    same([records.prune(3, 2), records.first(), records.hash_at(2), records.hash_at(3)], [2, 3, None, "h3"])


def test_the_sender_of_a_call_is_the_last_node_that_sent_it(tx):
    sendings = [("dispatched", "c", "a"), ("retried", "c", "b"), ("dispatched", "d", None), ("decided", "c", "z")]
    for seq, (type_, call, node) in enumerate(sendings, 1):
        tx.records.add(record(seq, type=f"call.{type_}", run="r", data=json.dumps({"call": call, "node": node})))
    same([tx.records.sender("r", call) for call in "cde"], ["b", None, None])


def test_state_keys(tx):
    def put(key, tenant="", value=None, expires_at=None):
        given = {"tenant": tenant, "key": key, "value": value, "expires_at": expires_at, "signals": ("x",)}
        return keys.put(StateKey(id=tenant + key, agent="a", trust=Trust.INTERNAL, run="r", updated_at=NOON, **given))

    def listed(prefix, after="", now=NOON):
        return [one.key for one in keys.with_prefix(scope, prefix, now, after=after, limit=9)]

    keys, scope = tx.state_keys, StateScope("a", "")
    for key in (*MIXED, "é%", "é\1x", "b"):
        put(key)
    theirs, brief = put("b", "acme", {"n": [1 << 70]}), put("a", value=1, expires_at=LATER)
    same([keys.find(scope, "a", now) for now in (NOON, LATER)], [brief, None])
    same((keys.find(StateScope("a", "acme"), "b", NOON), listed("")[:5]), (theirs, SORTED))
    same([listed("é", "é"), listed("é\1"), listed("_"), listed("a", now=LATER)], [["é\1x", "é%"], ["é\1x"], ["_"], []])
    same([keys.size(scope, NOON), keys.size(scope, LATER), keys.prune(NOON, 9), keys.prune(LATER, 9)], [7, 6, 0, 1])
    keys.delete(theirs)
    same([one.tenant for one in keys.page(past=None, limit=9, key="b")], [""])


def test_figures_of_the_log(tx):
    figures = tx.stats
    same((figures.last_record_before(NOON), figures.records(0)), (0, None))
    tx.records.add(record(5, time="2025", type="run.queued"))
    tx.records.add(record(6, time=NOON, type="run.briefed", data=f'"media_type":"{PASSAGE}"' * 2))
    for seq in (7, 8):
        tx.records.add(record(seq, time=LATER, type="call.failed", agent="a", tool="s.x", tier="auto"))
    same([figures.last_record_before(time) for time in ("2024", NOON, LATER, "2027")], [4, 5, 6, 8])
    counts, last = figures.records(0)
    cells = [("", "passages", ""), ("", "run.briefed", ""), ("a", "call.failed", "s.x"), ("a", "tier.auto", "")]
    same((sorted(counts), last), ([(StatKey(HOUR, *one), n) for one, n in zip(cells, (2, 1, 2, 2), strict=True)], 8))


def test_figures_of_usage(tx):
    for id_, state, cost in (("x", "final", 0.5), ("y", "final", None), ("z", "estimated", 0.25)):
        tx.usages.add(a.usage(id_, provider="p", model="m", input=3, cost=cost, state=state, created_at=NOON))

    def cells(**amounts):
        return [(StatKey(HOUR, "a", measure, "p m"), amount) for measure, amount in amounts.items()]

    same(tx.stats.usage(""), (cells(requests=2, input=6, cost=0.5, unpriced=1), ["z"], NOON))
    again = (cells(requests=1, input=3, cost=0.5), ["z"], cells(requests=1, input=3, cost=0.25))
    same(
        (tx.stats.usage_again(["x", "z"]), tx.stats.usage_again([]), tx.stats.usage(NOON)),
        (again, ([], [], []), None),
    )


def test_figures_of_runs(tx):
    add_run(tx, "r", created_at=NOON)
    add_call(tx, "c", "r", tool="s.x", state=CallState.FAILED, sent_at=NOON, ended_at=LATER)
    tx.attachments.add(a.attachment("f", run="r", name="n", media_type=PASSAGE))
    for id_, confidence in (("x", 1.0), ("y", 0.35), ("z", 0.0)):
        tx.ledger.add(a.claim(id_, run="r", confidence=confidence, created_at=NOON))
    tx.ledger.add_contradiction("x", "y", "")
    same([tx.stats.newest_calls(time) for time in (NOON, LATER)], [[("a", "s.x", NOON, LATER)], []])
    same([tx.stats.newest_passages(time) for time in (NOON, LATER)], [[("a", "n")], []])
    counts, last = tx.stats.claims(0, NOON)
    cells = [("contradicted", "3"), ("contradicted", "9"), ("undisputed", "0")]
    same((sorted(counts), last, tx.stats.claims(3, NOON)), ([(StatKey(HOUR, "a", *one), 1) for one in cells], 3, None))


def test_what_a_family_waits_for_and_what_in_it_is_flagged(tx):
    top, families = add_run(tx, "top", state=RunState.WAITING, agent="z"), tx.runs.ancestry
    add_call(tx, "c1", "top")
    families.add(add_run(tx, "child", parent="c1", state=RunState.WAITING, wake_at="5"), top)
    add_call(tx, "c2", "child", signals=("override",)), add_call(tx, "c3", "child")
    tx.attachments.add(a.attachment("f", run="child", signals=("override",)))
    tx.attachments.set_content(tx.attachments.add(a.attachment("g", run="top")).id, "é")
    assert tx.attachments.get("g").content == "é"
    assert (ids(tx.calls.flagged_under(["top"])), ids(tx.attachments.flagged_under(["top"]))) == (["c2"], ["f"])
    same([families.has_descendants([id_]) for id_ in ("top", "child")], [True, False])
    assert list(map(tuple, families.ancestor_agents_of(["top", "child"]))) == [("child", "z")]
    same([tx.runs.moves_by("top", moment) for moment in "45"], [False, True])
    filters = (RunFilter(), RunFilter(agent="z", state=RunState.WAITING), RunFilter(before=1))
    assert [tx.runs.passing(["top", "child"], one) for one in filters] == [{"top", "child"}, {"top"}, set()]

    first, _ = [tx.approvals.add(a.approval(f"a{call}", run="child", call=call, batch="b")) for call in ("c2", "c3")]
    same((tx.approvals.head_of("b"), tx.approvals.pending_under("top")), ((1, 2), ["ac2", "ac3"]))
    tx.approvals.update(first, state=ApprovalState.APPROVED, votes=(Vote(a.ANN, True, None, NOON),))
    assert (ids(tx.approvals.pending_in("b", 5)), ids(tx.approvals.voted_in("child"))) == (["ac3"], ["ac2"])


def test_reading_and_indexing_the_log(tx):
    records, index = tx.records, tx.record_index
    decided = record(1, run="r", time="t", type="call.decided", data='{"call":"c","arguments":{"ip":"x7"}}')
    for one in (decided, sent := record(2, run="r", data='{"call":"c"}'), last := record(BLOCK, run="s", data="{}")):
        records.add(one)
    same((records.between(0, 2), records.of_run("r", 1, 9), records.at([BLOCK])), ([decided, sent], [sent], [last]))
    assert (records.runs_at([2, BLOCK]), list(map(tuple, records.times(0, 1)))) == ({2: "r", BLOCK: "s"}, [(1, "t")])
    assert index.unindexed() == [0]
    index.add(term_rows(0, records.with_calls([decided, sent, last])))
    index.finish(0)
    assert (index.unindexed(), index.candidates([0], term_tests(RecordQuery(parse_words("x7"))))) == ([], {0: 0b11})
    assert (index.drop_oldest(1), index.unindexed()) == (True, [0])


def test_an_agents_last_groups_are_kept(tx):
    tx.agent_groups.put({"old": ["soc"], "kept": []})
    tx.agent_groups.put({"kept": ["hr"]})
    assert tx.agent_groups.all() == {"old": ("soc",), "kept": ("hr",)}


def test_no_column_that_takes_null_has_another_default():
    """`Rows.add` leaves out each None."""
    with in_sqlite() as tx:
        statement = (
            "SELECT tables.name, columns.name FROM sqlite_schema AS tables, pragma_table_info(tables.name) AS columns "
            'WHERE dflt_value IS NOT NULL AND NOT "notnull"'
        )
        assert tx.connection.execute(statement).fetchall() == []


def test_no_method_of_a_table_is_left_out_above():
    def methods(holder):
        for table in (one for one in vars(holder).values() if type(one).__module__.startswith("epicd.store")):
            yield from (one for name, one in inspect.getmembers(type(table), inspect.isfunction) if name[0] != "_")
            yield from methods(table)

    reached, earlier = set(), sys.getprofile()
    for name, test in list(globals().items()):
        if name.startswith("test_") and "tx" in inspect.signature(test).parameters:
            with in_sqlite() as tx:
                sys.setprofile(lambda frame, *_: reached.add(frame.f_code))
                try:
                    test(tx)
                finally:
                    sys.setprofile(earlier)
    assert len(wanted := set(methods(tx))) > 100
    assert {one.__qualname__ for one in wanted if one.__code__ not in reached} == set()
