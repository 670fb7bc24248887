"""Each word that restricts the rows is tied to its own column, value and operator, or else leads to a question."""

import math
import re
from dataclasses import replace
from datetime import timedelta

import pytest
from tests.support.planning import NOW, choosing, planner
from tests.tables.test_queries import TOOLS, answered, done, picked

from epicd.domain.planning import Stop, Task


def ago(days):
    return (NOW - timedelta(days=days)).isoformat()


def table(**columns):
    """Four hosts, named `a1` to `d4`, with these columns."""
    names = ("hostname", *columns)
    return [dict(zip(names, row, strict=True)) for row in zip(("a1", "b2", "c3", "d4"), *columns.values(), strict=True)]


LOAD = table(cpu_percent=(95, 10, 85, 5), memory_percent=(20, 92, 88, 5), ahead=(0, 9, 1, 2), behind=(70, 80, 3, 0))
TIMES = table(
    state=("closed", "closed", "open", "open"),
    created=[ago(one) for one in (400, 50, 1, 90)],
    closed_at=(ago(2), ago(40), None, None),
    last_login=(ago(1), ago(100), "Never", ago(3)),
    expires=[ago(one) for one in (5, -3, -50, -400)],
)
PEOPLE = table(
    assignee=("ana", "bo", "bo", None),
    reporter=("bo", "ana", "cy", "cy"),
    note=("temp", "temp for QA", None, "keep"),
    kind=("api_key", "api_key", "password", "timeout"),
    env=("prod", "prod", "dev", "dev"),
)
SETTINGS = table(
    versioning=("Enabled", "Disabled", "Enabled", "Disabled"),
    logging=(True, True, False, False),
    mfa_disabled=(True, False, False, False),
    os_version=("1.9.2", "1.28.4", "1.29.0", "2.0"),
)
RUNS = table(
    result=("success", "failed", "success", "failed"),
    success_rate=("99%", "70%", "40%", "10%"),
    failures=(0, 1, 5, 9),
    logins_30d=(0, 50, 2, 7),
    days_since_use=(90, 1, 40, 3),
    speed_mbps=(100, 1000, 1000, 10000),
    elapsed=("47:12", "1-02:00:00", "23:59:00", "0:00"),
)
STATES = table(
    health=("Healthy", "Degraded", "Missing", "Healthy"),
    lost=("Y", "N", "N", "N"),
    app=("redis", "cache", "api", "web"),
    chart=("redis-1.2", "redis-1.0", "api-3.0", "web-2.1"),
    status=("open", "open", "new", "solved"),
    reopens=(0, 4, 5, 0),
    created=[ago(one) for one in (9, 1, 9, 30)],
    first_seen=[ago(one) for one in (9, 1, 9, 30)],
    last_seen=[ago(one) for one in (1, 1, 1, 20)],
)


@pytest.mark.parametrize(
    ("rows", "words", "hosts"),
    [
        (LOAD, "hosts that are at most 2 ahead and at least 50 behind", "a1"),
        (LOAD, "hosts with cpu or memory over 90%", "a1 b2"),
        (LOAD, "hosts where both cpu and memory are over 80%", "c3"),
        (LOAD, "hosts with 80 to 90% cpu", "c3"),
        (LOAD, "hosts that are 1-2 ahead", "c3 d4"),
        (LOAD, "hosts with cpu not between 90 and 80", "a1 b2 d4"),
        (table(version=("1.9", "1.28.4", "1.2.0", "2.0"), cvss=(0, 1.5, 9, 1)), "all hosts over 1.5", "c3"),
        (TIMES, "hosts closed more than a week ago", "b2"),
        (TIMES, "hosts added in the last 2 days", "c3"),
        (TIMES, "hosts created between 30 and 100 days ago", "b2 d4"),
        (TIMES, "hosts that expire within a week", "b2"),
        (TIMES, "hosts with no login in the last 30 days", "b2"),
        (TIMES, "hosts that have never logged in", "c3"),
        (PEOPLE, "hosts assigned to bo that were reported by ana", "b2"),
        (PEOPLE, "all of ana's hosts", "a1"),
        (PEOPLE, "hosts whose note mentions temp", "a1 b2"),
        (PEOPLE, "all hosts with api keys", "a1 b2"),
        (PEOPLE, "all hosts that timed out", "d4"),
        (PEOPLE, "all dev hosts with no assignee or note", ""),
        (PEOPLE, "hosts that aren't assigned to anything and have no note", ""),
        (PEOPLE, "all the ones with a note, but only if they are dev", "d4"),
        (PEOPLE, "all hosts as long as they aren't prod", "c3 d4"),
        (SETTINGS, "hosts with versioning enabled and logging disabled", "c3"),
        (SETTINGS, "hosts with mfa disabled", "a1"),
        (SETTINGS, "hosts with mfa enabled", "b2 c3 d4"),
        (SETTINGS, "hosts with a version below 1.29", "a1 b2"),
        (SETTINGS, "hosts with a version newer than v1.28", "c3 d4"),
        (RUNS, "hosts with a success rate below 50%", "c3 d4"),
        (RUNS, "hosts that have failed at least 5 times", "c3 d4"),
        (RUNS, "hosts with fewer than 8 logins in the last 30 days", "a1 c3 d4"),
        (RUNS, "hosts slower than 1000 mbps", "a1"),
        (RUNS, "all hosts with 1 or 9 failures", "b2 d4"),
        (STATES, "all unhealthy hosts", "b2 c3"),
        (STATES, "all hosts that are lost", "a1"),
        (STATES, "all hosts with the redis chart", "a1 b2"),
        (STATES, "all hosts open for over 3 days", "a1"),
        (STATES, "all hosts not seen for over a week", "d4"),
        (RUNS, "the least used host", "a1"),
        (RUNS, "the longest-running host", "b2"),
        (PEOPLE, "the host ana reported", "b2"),
        (RUNS, "hosts with more than 24 hours elapsed", "b2"),
    ],
)
def test_a_word_is_tied_to_its_own_column_and_operator(rows, words, hosts):
    targets, stop = picked(f"Isolate {words}", rows)
    assert (targets, stop.reason) == (hosts, "done"), stop


class Careless:
    """A model that writes the shortest query that its grammar allows, or the longest, and confirms no meaning."""

    def __init__(self, pick):
        self._pick = pick

    def generate(self, _prompt, grammar):
        return sentence(re._parser.parse(grammar.removeprefix("start: /").removesuffix("/")), self._pick), 0.0

    def choose(self, _prompt, _stem, _options):
        return [math.log(0.1), math.log(0.9)]


def sentence(pattern, pick):
    """A text that the parsed regular expression matches, or None. `pick` is `min` or `max`."""
    text = ""
    for kind, value in pattern:
        if kind.name == "BRANCH":
            options = [sentence(one, pick) for one in value[1]]
        elif kind.name == "MAX_REPEAT":
            once = sentence(value[2], pick)
            options = [""] * (not value[0]) + [once and once * max(value[0], 1)]
        elif kind.name == "IN":
            options = [] if value[0][0].name == "NEGATE" else [chr(value[0][1])]
        else:
            options = [chr(value)]
        if not (options := [one for one in options if one is not None]):
            return None
        text += pick(options, key=len)
    return text


@pytest.mark.parametrize("pick", [min, max])
@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (LOAD, "hosts with more than 2 restarts"),
        (LOAD, "hosts with disk usage above 80%"),
        (LOAD, "hosts with more than 2 files"),
        (LOAD, "all hosts over 50"),
        (RUNS, "all hosts past failures 5"),
        (LOAD, "the hosts that are behind"),
        (TIMES, "hosts patched more than 30 days ago"),
        (TIMES, "hosts not modified in 30 days"),
        (TIMES, "the inactive open hosts"),
        (PEOPLE, "the remote prod hosts"),
        (PEOPLE, "the downloaded prod hosts"),
        (PEOPLE, "prod hosts that were downloaded"),
        (PEOPLE, "the verified prod hosts"),
        (PEOPLE, "all prod hosts before the audit"),
        (PEOPLE, "all hosts that are not prod or assigned"),
        (table(members=(1, 500, 3, 4)), "hosts with more than 100 messages"),
        (RUNS, "the host with the worst speed"),
        (table(size=(8, 500, 1024.5, 50)), "all hosts with a size under 100 GB"),
        (PEOPLE, "all dev hosts with mail"),
        (PEOPLE, "all dev hosts that have messages"),
        (PEOPLE, "all hosts with a level"),
        (PEOPLE, "all inprod hosts"),
        (PEOPLE, "all hosts approved by cy"),
        (PEOPLE, "all hosts assigned to cy"),
        (PEOPLE, "all hosts crashing in prod"),
        (PEOPLE, "the laptops in prod"),
        (SETTINGS, "all hosts with a version not between 1.28 and 1.29"),
        (SETTINGS, "all hosts with version 1.28 to 1.29"),
        (LOAD, "all hosts with cpu and memory not over 80%"),
        (LOAD, "all hosts without cpu or memory over 90%"),
    ],
)
def test_no_model_can_drop_a_restriction_or_pick_its_column(rows, words, pick):
    task = replace(Task(f"Isolate {words}", TOOLS, NOW), background=[done(rows)])
    step = choosing(task, Careless(pick), lambda: planner().plan_by_rules(task))
    assert isinstance(step, Stop) and step.reason == "missing", step


@pytest.mark.parametrize(
    ("request_", "hosts", "reason"),
    [
        ("We had an outage on Friday. Isolate all dev hosts.", "c3 d4", "done"),
        ("Cy has left. Isolate all his hosts.", "c3 d4", "done"),
        ("Bo has left. Isolate both his dev hosts.", "", "missing"),
        ("Zed has left. Isolate all his dev hosts.", "", "missing"),
        ("Isolate all hosts, they're the dev ones", "c3 d4", "done"),
        ("Prod is frozen. Isolate all hosts with a note.", "", "missing"),
        ("Isolate all dev hosts. Cy is still working.", "", "missing"),
    ],
)
def test_a_remark_is_no_condition_unless_the_order_points_at_it(request_, hosts, reason):
    targets, stop = picked(request_, PEOPLE)
    assert (targets, stop.reason) == (hosts, reason), stop


def test_a_size_with_no_unit_is_not_taken_for_bytes():
    assert picked("Isolate hosts smaller than 100 GB", table(size=(8, 500, 2000, 50)))[1].reason == "missing"


@pytest.mark.parametrize(
    ("request_", "rows", "values"),
    [
        ("who is a1's reporter?", PEOPLE, ["bo"]),
        ("which note has the most hosts", table(note=("x", None, None, "x")), ["x"]),
        ("how many versions does b2 have", table(versions=(1, 8, 2, 2)), [8]),
        ("who has the most hosts", table(user=[{"type": "User", "mail": one} for one in "xxxy"]), ["x"]),
    ],
)
def test_a_question_is_answered_from_the_column_that_it_names(request_, rows, values):
    assert answered(request_, rows) == values


def test_a_yes_or_no_for_each_group_is_refused():
    assert "for each env" in answered("is there any note per env?", PEOPLE).message


@pytest.mark.parametrize("words", ["prod hosts are vacant", "prod hosts crashed", "hosts in HR have a note"])
def test_no_model_can_drop_a_restriction_from_a_count(words):
    task = Task(f"how many {words}", TOOLS, NOW, [done(PEOPLE)])
    assert choosing(task, Careless(min), lambda: planner().answer(task)).reason == "missing"


def test_no_model_can_drop_what_a_yes_or_no_is_about():
    task = Task("is a1 highly available?", TOOLS, NOW, [done(PEOPLE)])
    assert 'fits "highly available"' in choosing(task, Careless(min), lambda: planner().answer(task)).message


@pytest.mark.parametrize(("lowest", "note"), [("none", ""), (None, " -- 1 row has no severity")])
def test_only_a_row_that_cannot_be_compared_is_reported_as_blank(lowest, note):
    rows = table(severity=(lowest, "low", "high", "critical"))
    task = Task("how many hosts have a severity below high", TOOLS, NOW, [done(rows)])
    assert planner().answer(task).sql.endswith(f"WHERE level(severity) < 4{note}")


class Scripted:
    """A model that writes this condition with this probability, and confirms any meaning with 0.8."""

    def __init__(self, condition, chance):
        self._reply = f"SELECT hostname FROM result WHERE {condition};", math.log(chance)

    def generate(self, _prompt, _grammar):
        return self._reply

    def choose(self, _prompt, _stem, _options):
        return [math.log(0.8), math.log(0.2)]


def planned(words, model):
    task = Task(f"Isolate {words}", TOOLS, NOW, (), [done(PEOPLE)])
    return choosing(task, model, lambda: planner().plan_by_rules(task))


def test_the_confidence_includes_the_query_and_its_confirmed_meaning():
    sure, less = (planned("all live hosts", Scripted("env = 'prod'", chance)) for chance in (1, 0.7))
    assert (sure.arguments, sure.confidence <= 0.8) == ({"hostname": "a1"}, True)
    assert less.confidence == pytest.approx(0.7 * sure.confidence, abs=0.002)


def test_an_unsure_model_may_use_only_a_value_that_resembles_the_words():
    assert planned("all live hosts", Scripted("env = 'prod'", 0.5)).reason == "missing"
    assert planned("all passphrase hosts", Scripted("kind = 'password'", 0.5)).arguments == {"hostname": "c3"}


def test_the_highest_age_is_the_earliest_time():
    rows = table(created=[ago(one) for one in (50, 400, 1, 90)])
    assert picked("Isolate the host with the highest age", rows)[0] == "b2"
