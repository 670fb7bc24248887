"""The built-in `read_table`, through the daemon."""

import pytest
from tests.support.daemon import Daemon, result
from tests.support.documents import agent, policy

LOG = "".join(f"Mar  3 04:05:06 gw sshd[7]: Failed password for root from 192.0.2.{n} port 9\n" for n in (1, 2, 2))
WORST = "SELECT ip, COUNT(*) AS attempts FROM result GROUP BY ip HAVING attempts > 1"
FOREVER = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT "


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("tool"), scripted=True) as d:
        (root := d.folder / "logs").mkdir()
        (root / "auth.log").write_bytes(LOG.encode() + b"a stray \xff byte\n")
        (root / "staff.csv").write_text("name,ssn,password\nana,078-05-1120,hunter2hunter2\n")
        (root / "staff.txt").write_text("NAME   PHONE\nana    555-0101\n")
        (root / "staff.json").write_text('[{"name": "ana", "Tags": [{"Key": "phone", "Value": "555-0101"}]}]')
        steps = [
            {"call": "s.read"},
            {"id": "worst", "call": "t.read_table", "with": {"result": "s.read", "sql": WORST}},
            {"for_each": "steps.worst.rows", "call": "s.block", "with": {"ip": "{{ item.ip }}"}},
        ]
        yield d.write(
            d.wire("s", ["read", "block"], spec={"results": {"read": LOG}}),
            {"kind": "Server", "name": "t", "builtin": ["tables"], "root": str(root)},
            {"kind": "Server", "name": "hurried", "builtin": ["tables"], "root": str(root), "timeout": "2s"},
            agent(),
            agent("book", steps=steps),
            policy(tiers={"auto": ["read", "block"]}),
        ).start()


def read(d, sql, path="auth.log", server="t"):
    return d.call(f"{server}.read_table", {"path": path, "sql": sql})


def test_a_playbook_groups_and_counts_a_result(d):
    run = d.run("", "book")
    assert (run["state"], d.effects()[1:]) == ("completed", [("block", {"ip": "192.0.2.2"})])
    assert run["calls"][1]["risk"] == "low"


def test_a_log_under_the_root(d):
    assert result(read(d, WORST)) == {"rows": [{"ip": "192.0.2.2", "attempts": 2}], "read": 4}


def test_a_query_cannot_rename_its_way_to_a_secret_or_a_personal_field(d):
    found = result(read(d, "SELECT name, ssn AS a, substr(password, 1, 4) AS b FROM result", "staff.csv"))
    assert found["rows"] == [{"name": "ana", "a": "[personal]", "b": "[sec"}]
    for path, column in (("staff.txt", "PHONE"), ("staff.json", '"Tags.phone"')):
        assert result(read(d, f"SELECT {column} AS a FROM result", path))["rows"] == [{"a": "[personal]"}]


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("DELETE FROM result", "it may only read"),
        ("ATTACH 'other.db' AS other", "it may only read"),
        ("VACUUM INTO 'copy.db'", "cannot be run"),
        ("PRAGMA database_list", "it may only read"),
        ("SELECT load_extension('x')", "it may only read"),
        ("SELECT 1; SELECT 2", "one statement"),
        ("SELECT address FROM result", "the columns are time, host"),
        (f"{FOREVER} i FROM n", "more than 10,000 rows"),
        (f"{FOREVER} zeroblob(30000000) || i AS b FROM n ORDER BY b", "more than 1 GiB"),
    ],
)
def test_a_query_can_only_read_and_has_limits(d, sql, reason):
    (call,) = read(d, sql)["calls"]
    assert (call["state"], reason in call["reason"]) == ("failed", True), call["reason"]


def test_a_query_that_never_ends_is_stopped(d):
    (call,) = read(d, f"{FOREVER} COUNT(*) FROM n", server="hurried")["calls"]
    assert (call["state"], "time limit" in call["reason"]) == ("failed", True), call["reason"]


def test_a_path_outside_the_root_is_denied(d):
    assert read(d, WORST, "../config/main.d/main.yaml")["calls"][0]["state"] == "denied"
