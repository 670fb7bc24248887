"""Which rows words pick, and what they answer, with no model."""

import json
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.support.planning import NOW, choosing, planner, tool

from epicd.domain.calls import Call, CallState, Proposal
from epicd.domain.places import Place
from epicd.domain.planning import QueryAnswer, Task
from epicd.tables.engine import TableEngine

FIELDS = ("hostname", "state", "owner", "cpu_percent", "disk", "encrypted", "ip", "country", "last_seen", "tags")
HOSTS = [
    dict(zip(FIELDS, (*row[:8], (NOW - timedelta(days=row[8])).isoformat(), row[9]), strict=True))
    for row in (
        ("web-01", "running", "ana", 12, "20G", True, "10.0.1.5", "DE", 1, ["prod", "edge"]),
        ("web-02", "failed", "ana", 91, "512M", False, "10.0.1.6", "DE", 2, ["prod"]),
        ("db-01", "running", "o'neil", 64, "1.5T", True, "10.0.2.5", "FR", 45, ["prod"]),
        ("lab-07", "stopped", None, 0, "80G", False, "203.0.113.2", "US", 100, ["lab"]),
    )
]
EVENTS = [("192.0.2.1", "denied", 5)] * 3 + [("192.0.2.2", "denied", 900), ("192.0.2.2", "allowed", 1)]
EVENTS = [dict(zip(("ip", "action", "bytes"), one, strict=True)) for one in EVENTS]
TOOLS = (
    tool("list_hosts", "List hosts"),
    tool("isolate_host", "Isolate a host", "hostname", hostname="string"),
    tool("block_ip", "Block an IP address", "ip", ip="string", minutes="integer"),
)


def done(rows, **more):
    fields = {"id": "c", "tool": "list_hosts", "arguments": {}, "sources": {}, "place": Place(part=0)} | more
    return Call(state=CallState.SUCCEEDED, result=rows if isinstance(rows, str) else json.dumps(rows), **fields)


def picked(request, rows=HOSTS):
    """The targets, and the Stop."""
    calls = []
    while True:
        task = Task(request, TOOLS, NOW, tuple(calls), [done(rows)])
        step = choosing(task, None, lambda task=task: planner().plan_by_rules(task))
        if not isinstance(step, Proposal) or step.tool == "list_hosts":
            return " ".join(str(next(iter(call.arguments.values()))) for call in calls), step
        calls.append(Call(id=f"c{len(calls)}", state=CallState.SUCCEEDED, result="", **vars(step)))


def answered(request, rows=HOSTS):
    task = Task(request, TOOLS, NOW, [done(rows)])
    found = choosing(task, None, lambda: planner().answer(task))
    return [value for one in found.values for value in one.values()] if isinstance(found, QueryAnswer) else found


@pytest.mark.parametrize(
    ("words", "hosts"),
    [
        ("every host with at least 64% cpu", "web-02 db-01"),
        ("every host with cpu between 10 and 70", "web-01 db-01"),
        ("all hosts with a disk under 1 GB", "web-02"),
        ("hosts with disks of 80G or more", "db-01 lab-07"),
        ("the two hosts with the most cpu", "web-02 db-01"),
        ("the host with the second-largest disk", "lab-07"),
        ("the last one", "lab-07"),
        ("all hosts that are not running", "web-02 lab-07"),
        ("the failed host", "web-02"),
        ("failed or stopped hosts", "web-02 lab-07"),
        ("all prod hosts except ana's", "db-01"),
        ("all hosts except the running ones in Germany", "web-02 db-01 lab-07"),
        ("every prod host unless it is encrypted", "web-02"),
        ("every prod host except those on 10.0.1.5", "web-02 db-01"),
        ("unencrypted hosts with no owner", "lab-07"),
        ("hosts owned by o'neil", "db-01"),
        ("hosts not seen for over a month", "db-01 lab-07"),
        ("hosts seen in the last 3 days", "web-01 web-02"),
        ("every host in 10.0.1.0/24", "web-01 web-02"),
        ("every host with a public ip", "lab-07"),
        ("web-* hosts", "web-01 web-02"),
        ("every host in Japan", ""),
        ("all but the two newest hosts", "db-01 lab-07"),
        ("all prod hosts but web-02", "web-01 db-01"),
        ("hosts with state != running", "web-02 lab-07"),
        ("hosts that are not running or have over 50% cpu", "web-02 db-01 lab-07"),
        ("the failed hosts and the hosts in France", "web-02 db-01"),
        ("all hosts except the failed ones, the lab ones and the ones in France", "web-01"),
        ("hosts with no owner and a disk over 1G", "lab-07"),
        ("all prod hosts so that we can patch, but keep db-01", "web-01 web-02"),
        ("all prod hosts except 10.0.1.50", "web-01 web-02 db-01"),
    ],
)
def test_the_rows_that_words_pick(words, hosts):
    targets, stop = picked(f"Isolate {words}")
    assert (targets, stop.reason) == (hosts, "done")


@pytest.mark.parametrize(
    ("words", "addresses"),
    [
        ("the address that was denied the most", "192.0.2.1"),
        ("the address that sent the most bytes", "192.0.2.2"),
        ("every address with more than two denied requests", "192.0.2.1"),
        ("every address that was never allowed", "192.0.2.1"),
        ("every address that was both denied and allowed", "192.0.2.2"),
    ],
)
def test_an_address_with_many_rows_is_judged_by_them_together(words, addresses):
    assert picked(f"Block {words}", EVENTS)[0] == addresses


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("all laptops", 'fits "laptops"'),
        ("every host in the basement", 'fits "basement"'),
        ("the old hosts", '"old"'),
        ("every host with more than 8 GB of memory", '"memory"'),
        ("the slowest host", 'ranks the rows for "slowest"'),
        ("all hosts except web-1", 'no row has "web-1"'),
        ("all hosts, though web-01 stays", "rules out"),
        ("the flagged hosts", '"flagged"'),
        ("all hosts that are not both running and encrypted", "not both"),
        ("the host with the most cpu in each country", "within groups"),
        ("the host with the most cpu tomorrow", '"tomorrow"'),
        ("the host that is running", "2 rows fit, and the request asks for one"),
        ("the host with the fewest tags", "3 rows tie"),
    ],
)
def test_doubt_ends_in_a_question(words, said):
    targets, stop = picked(f"Isolate {words}")
    assert (targets, stop.reason, said in stop.message) == ("", "missing", True), stop


@pytest.mark.parametrize(
    ("request_", "values"),
    [
        ("which hosts are unencrypted", ["web-02", "lab-07"]),
        ("who owns db-01?", ["o'neil"]),
        ("how many hosts are running", [2]),
        ("how many different owners are there", [2]),
        ("average cpu of prod hosts", ["55.67%"]),
        ("total disk of ana's hosts", ["20.5 GiB"]),
        ("what is the highest cpu", [91]),
        ("hosts per country", ["DE", 2, "FR", 1, "US", 1]),
        ("what share of prod hosts are encrypted", ["66.7%"]),
        ("is web-02 encrypted?", [False]),
        ("are all prod hosts running?", [False]),
        ("is any host stopped", [True]),
        ("are web-01 and web-02 running?", [False]),
        ("are there no failed hosts", [False]),
        ("how many tags are there", [3]),
        ("list the hosts", None),
    ],
)
def test_the_answer_to_a_question(request_, values):
    assert answered(request_) == values


def test_a_field_that_is_null_where_it_is_not_an_object():
    rows = [{"hostname": "a-1", "owner": {"name": "ana"}}, {"hostname": "b-1", "owner": None}]
    assert picked("Isolate hosts without an owner", rows)[0] == "b-1"


@pytest.mark.parametrize(
    ("request_", "hosts"),
    [
        ("Isolate hosts zed and yan", "zed yan"),
        ("Isolate the postgres host", "postgres"),
        ("Isolate bastion first", "bastion"),
    ],
)
def test_a_target_that_is_named_is_not_looked_for_among_rows(request_, hosts):
    assert picked(request_)[0] == hosts


def test_a_question_about_a_row_that_is_not_there_is_not_answered_with_no():
    assert 'no row has "web-09"' in answered("is web-09 running?").message


@given(
    st.lists(st.integers(0, 9), min_size=1, max_size=6),
    st.integers(0, 9),
    st.sampled_from(
        [
            ("more than {}", int.__gt__),
            ("no more than {}", int.__le__),
            ("at least {}", int.__ge__),
            ("not fewer than {}", int.__ge__),
            ("{}+", int.__ge__),
            ("{} or fewer", int.__le__),
            ("< {}", int.__lt__),
            ("exactly {}", int.__eq__),
        ]
    ),
)
def test_a_bound_picks_just_the_rows_that_pass(counts, bound, form):
    rows = [{"ip": f"192.0.2.{at}", "count": count} for at, count in enumerate(counts)]
    targets, _ = picked(f"Block every address with {form[0].format(bound)} attempts", rows)
    assert targets.split() == [row["ip"] for row in rows if form[1](row["count"], bound)]


GUESTS = [
    {"hostname": name, "power": power, "risk": risk, "backup": backup, "pool": {"name": pool}, "monthly_cost": cost}
    for name, power, risk, backup, pool, cost in (
        ("a1", "on", "high", "none", "red", 20),
        ("b2", "off", "low", "daily", "red", 5),
        ("c3", "off", "high", "daily", "blue", 40),
    )
]


@pytest.mark.parametrize(
    ("words", "hosts"),
    [
        ("the running hosts", "a1"),
        ("all high-risk hosts", "a1 c3"),
        ("hosts with no backup", "a1"),
        ("hosts that cost more than $15 a month", "a1 c3"),
        ("all hosts in red, powered on or not", "a1 b2"),
    ],
)
def test_words_pick_rows_that_spell_them_otherwise(words, hosts):
    assert picked(f"Isolate {words}", GUESTS)[0] == hosts


def test_a_bound_on_events_is_not_taken_for_one_on_an_id():
    rows = [{"host": {"hostname": name, "accountId": 1234}, "result": "denied"} for name in ("a1", "a1", "a1", "b2")]
    assert picked("Isolate hosts with more than 2 denied events", rows)[0] == "a1"


def test_a_cause_that_the_rows_lack_is_not_dropped():
    targets, stop = picked("Isolate the hosts that failed because of a flaky cable")
    assert (targets, stop.reason) == ("", "missing")


def test_a_nested_name_stands_for_its_parent():
    assert answered("which pool has the most hosts", GUESTS) == ["red"]


WORDS = """which how many is the every all not no except or and with than more 3 20% 1GB days ago last top second worst
    most per by average total host hosts cpu disk owner tags ip state running ana web-01 web-* prod it one ? , ' " today
    between encrypted seen who when both 10.0.0.0/8"""


@settings(max_examples=400)
@given(st.lists(st.sampled_from(WORDS.split()), min_size=1, max_size=8).map(" ".join), st.sampled_from([HOSTS, EVENTS]))
def test_any_words_give_an_answer_or_a_reason_and_only_real_targets(words, rows):
    found = answered(words, rows)
    assert found is None or isinstance(found, list) or found.message
    known = {*words.split(), *(str(value) for row in rows for value in row.values())}
    assert all(one in known or one in words for one in picked(f"Isolate every host {words}", rows)[0].split())


def test_a_question_about_an_attachment_runs_its_query_once(monkeypatch):
    run, ran = TableEngine.run, []
    monkeypatch.setattr(TableEngine, "run", lambda self, sql, most: ran.append(sql) or run(self, sql, most))
    attachment = done(HOSTS[1:], tool="attached.file")
    task = Task("How many in the attachment are running?", TOOLS, NOW, (), [attachment])
    assert planner().plan_by_rules(task).reason == "done"
    assert len(ran) == 1
    assert planner().answer(task).values == [{"count": 1}]
    assert len(ran) == 1


def test_dates_that_may_have_the_day_first_are_not_ranked_as_text():
    request, export = "Isolate the host with the latest last_seen", "hostname,last_seen\nweb,{}/01/2027\ndb,02/03/2027"
    assert picked(request, export.format(21))[0] == "db"
    targets, stop = picked(request, export.format(11))
    assert not targets and "the day could be the month" in stop.message


@pytest.mark.parametrize(
    ("words", "hosts"),
    [
        ("any host seen from 10.0.1.5", "web-01"),
        ("everything in the prod tag apart from db-01", "web-01 web-02"),
        ("all hosts owned by ana, other than web-02", "web-01"),
        ("all hosts except the ones that report Germany", "db-01 lab-07"),
        ("all prod hosts, not counting the failed ones", "web-01 db-01"),
    ],
)
def test_a_description_is_not_taken_for_a_name_and_an_exception_is_kept(words, hosts):
    assert picked(f"Isolate {words}")[0] == hosts


def test_a_tool_that_makes_something_for_a_row_picks_rows():
    remind = tool("send_reminder", "Send a reminder", "host_id", host_id="string")
    rows = [{"id": "h1", "state": "failed"}, {"id": "h2", "state": "running"}]
    task = Task("Send a reminder for each failed host", (TOOLS[0], remind), NOW, (), [done(rows)])
    assert planner().plan_by_rules(task).arguments == {"host_id": "h1"}


@pytest.mark.parametrize(
    "request_",
    ["Block everything from 192.0.2.9", "Those logins look bad. Block 192.0.2.9.", "Block these IPs: 192.0.2.9"],
)
def test_an_address_that_is_named_beside_a_plural_is_the_target(request_):
    assert picked(request_)[0] == "192.0.2.9"
