"""Finding records and runs through a real daemon, as an admin and as people who may see only some of them."""

import json
import sqlite3
from contextlib import closing

import pytest
from tests.support import needs
from tests.support.daemon import Daemon, eventually
from tests.support.documents import TOOLS, agent, policy, runtime
from tests.support.web import free_port

from epicd.store.migrations import _STEPS, migrate
from epicd.store.record_index import BLOCK

URL = f"http://127.0.0.1:{free_port()}"
SSN = "078-05-1120"


def documents(d, name="guard", **more):
    two = {"name": "two", "match": "s.block_ip", "tier": "approve", "approval": {"quorum": 2}}
    return [
        runtime(remote={"listen": URL.removeprefix("http://")}, roles={"admin": {"users": ["root", 60123]}}),
        d.wire(tools=[*TOOLS, "block_ip"]),
        policy(two),
        agent(name, **more),
        agent(
            "filler", steps=[{"for_each": str([*range(BLOCK // 3 + 9)]), "call": "s.read", "with": {"n": "{{ item }}"}}]
        ),
        agent("hr", groups=["hr"], steps=[{"playbook": "lookup"}]),
        agent("lookup", steps=[{"call": "s.read", "with": {"who": "delegated-name"}}]),
        agent("sleeper", steps=[{"wait": "1h"}]),
    ]


def sql(d, *statements):
    with closing(sqlite3.connect(d.state / "epicd.db")) as connection, connection:
        return [connection.execute(one).fetchall() for one in statements][-1]


def history(d, name):
    """The same doings, whose words all begin with `name`."""
    for ip in (f"203.0.{len(name)}.9", f"203.0.{len(name)}.99"):
        run = d.call("s.block_ip", {"ip": ip}, "guard")
        for person in d.approvers:
            person.post(f"/v1/approvals/{run['calls'][0]['approval']}/approve", json={"reason": f"{name}scan"})
        assert d.settled(run)["state"] == "completed"
    d.call("s.read", {"who": f"{name}hidden"}, "hr")
    d.call("s.read", {"note": f"{name}person", "ssn": SSN, "password": "hunter2hunter2"}, "guard")
    d.run("", "hr")


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    """`old` is in the index, and `recent` is in the block that has yet to fill."""
    needs.root()
    with Daemon(tmp_path_factory.mktemp("search"), scripted=True) as d:
        d.write(*documents(d)).start()
        d.approvers = [d.remote("ann", url=URL), d.remote("bob", url=URL, maker=60123)]
        d.viewer = d.remote("vera", "viewer", url=URL)
        history(d, "old")
        d.run("", "filler")
        history(d, "recent")
        eventually(lambda: sql(d, "SELECT * FROM audit_blocks") == [(0,)])
        yield d


def seen(client, path="/v1/audit", **query):
    reply = client.get(path, params=query)
    assert reply.status_code == 200, reply.text
    return reply.json()


@pytest.mark.parametrize("name", ["old", "recent"])
def test_one_search_says_who_approved_the_block_of_an_address(d, name):
    ip = f"203.0.{len(name)}.9"
    for words in (f"approved {ip}", f"block_ip approval.approved ip={ip}", f"ann approved {ip}", f"{ip} BOB"):
        (found,) = seen(d.viewer, q=words)
        assert (found["arguments"], found["approvers"]) == ({"ip": ip}, ["ann@remote", "bob@remote"])
        assert (found["data"]["arguments"], found["data"]["approvers"]) == (found["arguments"], found["approvers"])
    types = {one["type"] for one in seen(d.viewer, q=ip)}
    assert types >= {"call.decided", "approval.requested", "approval.voted", "call.dispatched", "call.succeeded"}
    assert (
        f'ann@remote, bob@remote  guard  approve  s.block_ip ip="{ip}" "{name}scan"'
        in d.ctl("audit", "list", ip, "approved").stdout
    )
    assert len(d.ctl("audit", "export", ip, "approved").stdout.splitlines()) == 1


def test_filters_take_short_names_and_pages_lose_no_record(d):
    assert len(d.records(tool="block_ip", type="approval", actor="ann")) == 4
    assert d.records(agent="gua") == d.records(actor="an") == []
    pages = [d.get("/v1/audit", limit=400)]
    while pages[0]:
        pages.insert(0, d.get("/v1/audit", limit=400, before=pages[0][0]["seq"]))
    assert [one for page in pages for one in page] == d.records()


@pytest.mark.parametrize("words", ["oldhidden", "recenthidden", "delegated-name"])
def test_a_search_does_not_confirm_what_is_in_a_run_that_the_caller_may_not_see(d, words):
    member, tenant = d.remote("hal", "viewer", url=URL, groups=["hr"]), d.remote("tim", "admin", url=URL, tenant="t")
    for path in ("/v1/audit", "/v1/runs"):
        assert d.get(path, q=words) and len(seen(member, path, q=words)) == len(d.get(path, q=words))
        assert seen(d.viewer, path, q=words) == seen(d.viewer, path, q=words, agent="hr") == []
    assert (seen(tenant, "/v1/runs", q=words), tenant.get("/v1/audit").status_code) == ([], 403)
    assert d.viewer.get("/v1/runs", params={"before": d.get("/v1/runs", q=words)[0]["id"]}).status_code == 404


def test_a_search_confirms_no_secret_and_no_personal_field(d):
    assert len(seen(d.viewer, "/v1/runs", q="oldperson")) == 1
    for path in ("/v1/audit", "/v1/runs"):
        assert seen(d.viewer, path, q=SSN) == seen(d.viewer, path, q="hunter2") == []


@pytest.mark.parametrize("path", ["/v1/audit", "/v1/runs"])
@pytest.mark.parametrize(
    ("query", "said"),
    [
        ({"q": "%*"}, "a letter or a digit"),
        ({"q": "x" * 201}, "200 characters"),
        ({"q": " ".join("abcdefghijklm")}, "12 words"),
        ({"q": "a\0"}, "NUL"),
        ({"since": "2026-02-01T00:00Z", "until": "2026-01-01T00:00Z"}, "later than"),
    ],
)
def test_a_bad_search_is_refused_with_its_cause(d, path, query, said):
    reply = d.http.get(path, params=query)
    assert (reply.status_code, said in reply.text) == (400, True), reply.text


def test_runs_are_found_by_words_agent_state_and_time_newest_first(d):
    def found(**query):
        return [run["id"] for run in d.get("/v1/runs", **query)]

    held = d.call("s.block", {"what": "ordered"}, "guard")
    first, second = (d.call("s.read", {"what": "ordered"}, name) for name in ("guard", "hr"))
    d.post(f"/v1/runs/{held['id']}/cancel", wait=9)  # the oldest run now has the newest record
    ids, middle = [second["id"], first["id"], held["id"]], first["created_at"]
    for words in ({"q": "order"}, {}):
        assert found(**words, limit=3) == ids
        assert found(**words, limit=1) == found(**words, since=middle, agent="hr") == ids[:1]
        assert (
            found(**words, limit=1, before=ids[0])
            == found(**words, since=middle, until=second["created_at"])
            == ids[1:2]
        )
        assert found(**words, since=held["created_at"], state="cancelled") == ids[2:]
    printed = d.ctl(
        "runs", "--search", "ordered", "--agent", "guard", "--since", "1h", "--state", "completed", "--json"
    )
    assert [run["id"] for run in json.loads(printed.stdout)] == ids[1:2]


def test_a_run_says_why_it_failed_or_what_it_waits_for(d):
    cancelled = d.post(f"/v1/runs/{d.call('s.block', agent='guard')['id']}/cancel", wait=9)
    expired = d.call("s.block", agent="guard", expires="1s")
    sleeping = d.run("", "sleeper", wait=0)
    wanted = {
        d.call("s.block", agent="guard")["id"]: "waits for approval of s.block",
        d.call("s.wipe", agent="guard")["id"]: "s.wipe denied",
        d.call("s.read", {"do": "error"}, "guard")["id"]: "the backend said no",
        d.call("s.read", {"do": "fail"}, "guard")["id"]: "it is out of order",
        cancelled["id"]: f"cancelled by {cancelled['caller']}",
        expired["id"]: "s.block expired",
        sleeping["id"]: "waits for a set time",
    }
    eventually(lambda: d.get("/v1/runs", state="expired"))
    reasons = {run["id"]: run["reason"] for run in d.get("/v1/runs")}
    assert {id_: reasons[id_] for id_, words in wanted.items() if words not in reasons[id_]} == {}
    listed = d.ctl("runs").stdout
    assert "1 (1 failed)" in listed and "[waits for approval of s.block]" in listed


def test_a_migration_indexes_an_existing_log_and_changes_no_hash(d):
    before, index = d.stop().start().records(), sql(d, "SELECT * FROM audit_terms ORDER BY 1, 2")
    steps = ", ".join(repr(name) for name in _STEPS if name.endswith(("audit_index", "agent_groups")))
    dropped = [f"DROP TABLE {name}" for name in ("audit_terms", "audit_blocks", "agent_groups")]
    sql(d.stop(), *dropped, f"DELETE FROM _sqlite_migrations WHERE name IN ({steps})")
    with closing(sqlite3.connect(d.state / "epicd.db", isolation_level=None)) as connection:
        migrate(connection)
    assert index and sql(d, "SELECT * FROM audit_terms ORDER BY 1, 2") == index
    assert {("guard", "[]"), ("hr", '["hr"]')} <= {*sql(d, "SELECT * FROM agent_groups")}
    assert (d.start().records()[: len(before)], d.get("/v1/audit/verify")["ok"]) == (before, True)


def test_history_survives_renaming_an_agent_and_keeps_its_last_groups(d):
    def shown(client):
        approvals = seen(client, "/v1/dashboards/telemetry")["approvals"]["approved"]
        return len(seen(client, type="approval.approved")), sum(approvals), len(seen(client, "/v1/runs", q="block_ip"))

    d.reload(*documents(d, "sentry"))
    assert shown(d.viewer) == (4, 4, 4)
    d.stop().start()
    assert shown(d.viewer) == (4, 4, 4)
    d.reload(*documents(d, "guard", groups=["soc"]))
    d.reload(*documents(d, "sentry"))
    assert (shown(d.viewer), shown(d.remote("sam", "viewer", url=URL, groups=["soc"]))) == ((0, 0, 0), (4, 4, 4))


def test_pruning_takes_a_records_words_out_of_the_index(d):
    pruning = runtime(remote={"listen": URL.removeprefix("http://")}, audit={"max_size": "400KB"})
    d.reload(pruning, *documents(d)[1:])
    eventually(lambda: d.records(type="audit.pruned") and d.records()[0]["seq"] > 200)
    assert d.records()[0]["seq"] < BLOCK
    eventually(lambda: (0,) in sql(d, "SELECT * FROM audit_blocks"))
    assert sql(d, "SELECT * FROM audit_terms WHERE term LIKE 'old%'") == d.records(q="oldhidden") == []
    assert d.records(q=f"filler n={BLOCK // 3 - 30}")[0]["seq"] < BLOCK
