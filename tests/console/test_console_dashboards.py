"""The dashboards' figures: against real work, and against sums that are made the slow way."""

import asyncio
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.support.scripted import order

from epicd.domain.cloud import Usage
from epicd.reports import rollups
from epicd.store import stats
from epicd.store.sqlite import SqliteStore


def board(client, name, span="7d"):
    return client.get(f"/v1/dashboards/{name}", params={"span": span}).json()


def growth(before, after):
    return {name: more for name in after if (more := round(sum(after[name]) - sum(before[name]), 9))}


def test_telemetry_counts_each_ending_once(d):
    before = board(d.http, "telemetry")
    d.call("s.read"), d.call("s.read", {"do": "fail"}), d.call("s.wipe"), d.decide(d.call("s.block"))
    after = board(d.http, "telemetry")
    assert {part: growth(before[part], after[part]) for part in ("runs", "calls", "tiers", "approvals")} == {
        "runs": {"completed": 3, "failed": 1},
        "calls": {"succeeded": 2, "failed": 1, "denied": 1},
        "tiers": {"auto": 2, "approve": 1, "deny": 1},
        "approvals": {"approved": 1},
    }
    assert all(0 < one["median"] <= one["p95"] for one in after["latency"]) and after["latency"]
    completed = len(d.records(type="run.completed"))
    for span, steps in (("24h", 24), ("30d", 30), ("7d", 7)):
        series = board(d.http, "telemetry", span)["runs"]["completed"]
        assert (len(series), sum(series)) == (steps, completed)
    assert d.http.get("/v1/dashboards/telemetry?span=1y").status_code == 400


def test_economics_and_retrieval_agree_with_usage_and_with_the_run(d):
    before = board(d.http, "retrieval")
    run = d.run("Rotate the signing keys. " + order("s.read"), "worded")
    after, money = board(d.http, "retrieval"), board(d.http, "economics")
    assert growth(before["briefs"], after["briefs"]) == {"passages": 1}
    assert (after["sources"][0]["name"], after["bases"][0]["files"]) == (run["briefs"][0]["name"], 2)
    rows = d.get("/v1/usage", by="agent")["rows"]
    assert 0 < sum(money["usage"]["cost"]) == pytest.approx(sum(row["cost"] for row in rows))
    worded = next(row for row in rows if row["agent"] == "worded")
    assert money["budgets"] == [
        {"agent": None, "unit": "dollars", "limit": 5, "spent": money["usage"]["cost"][-1]},
        {"agent": "worded", "unit": "tokens", "limit": 90_000, "spent": worded["input"] + worded["output"]},
    ]


def test_the_ledger_counts_claims_by_confidence(d):
    d.post("/v1/research", question="Is CVE-2024-3400 exploited in the wild?", agent="analyst", wait=60)
    found, claims = board(d.http, "ledger"), d.get("/v1/ledger")
    assert (sum(found["claims"]["contradicted"]), sum(found["claims"]["undisputed"])) == (len(claims), 0)
    tenths = Counter(int(one["confidence"] * 10) for one in claims)
    assert claims and found["confidence"]["contradicted"] == [tenths[at] for at in range(10)]


def test_a_dashboard_leaves_out_agents_that_the_caller_may_not_use_and_is_closed_to_tenants(d):
    d.call("s.read", agent="private")
    with d.remote(role="viewer", url=d.url) as out, d.remote(role="viewer", groups=["soc"], url=d.url) as member:
        named = [{one["name"] for one in board(by, "telemetry")["agents"]} for by in (out, member)]
        assert named[1] - named[0] == {"private"}
    with d.remote(role="admin", tenant="acme", url=d.url) as tenant:
        assert board(tenant, "telemetry")["error"]["code"] == "forbidden"


def at(hour, count=0):
    return f"2020-01-01T{hour:02}:00:00.{count:06}Z"


@settings(deadline=None, max_examples=12)
@given(st.lists(st.tuples(st.integers(0, 2), st.booleans(), st.integers(0, 23)), max_size=11))
def test_sums_made_in_slices_as_rows_come_and_settle_are_the_plain_sums(tmp_path_factory, steps):
    """Each step lets hours pass, adds a record and a row of usage, settles an old one, and looks from some hour."""
    path = tmp_path_factory.mktemp("tally") / "db"

    async def check(sql):
        records, usage, hour = rollups.AuditRollup(store), rollups.UsageRollup(store), 0
        for seq, (passed, final, since) in enumerate(steps, 1):
            hour += passed
            sql("INSERT INTO audit VALUES (?, '', ?, 'run.failed', '', '', 'a', '', '', '', 1, '')", [seq, at(hour)])
            fields = {"id": str(seq), "run": "", "agent": "a", "provider": "p", "model": "m", "input": 100}
            row = Usage(**fields, state="final" if final else "estimated", created_at=at(hour, seq))
            await store.transact(lambda tx, row=row: tx.usages.add(row))
            sql("UPDATE usage SET state = 'final', input = 7 WHERE state = 'estimated' AND id = ?", [str(seq // 2)])
            for tally, measure, plain in (
                (records, "run.failed", "SELECT COUNT(*) FROM audit WHERE time >= ?"),
                (usage, "input", "SELECT TOTAL(input) FROM usage WHERE created_at >= ?"),
            ):
                counts = await tally.since(at(since), at(0))
                found = sum(n for cell, n in counts if cell.measure == measure and cell.hour >= at(since)[:13])
                assert found == sql(plain, [at(since)]).fetchone()[0]

    async def main():
        nonlocal store
        with closing(store := SqliteStore(path)), closing(sqlite3.connect(path, isolation_level=None)) as other:
            await check(other.execute)

    store = None
    with pytest.MonkeyPatch.context() as patch:
        for module in (stats, rollups):
            patch.setattr(module, "SLICE", 2)
        asyncio.run(main())
