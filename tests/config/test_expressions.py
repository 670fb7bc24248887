import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.docs.pages import read
from tests.support.documents import TOOLS, agent, policy

from epicd.config.expressions import EVENTS, PLAYBOOKS, ExpressionError

ROWS = [
    {"ip": "192.0.2.1", "n": 3, "score": 7, "source": {"zone": "dmz"}},
    {"ip": "192.0.2.2", "n": 20, "score": 9.8, "source.zone": "lan"},
    {"ip": "192.0.2.1", "n": 4, "score": 0.2},
]
EVENT = {
    "rows": ROWS,
    "line": "Failed password for zoë from 192.0.2.1 port 22",
    "text": '{"a": [1, null]}',
    "none": None,
    "count": "5",
    "empty": [],
}


def value_of(text, event=EVENT):
    return EVENTS.evaluate(EVENTS.check(text), {"event": event})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("parse_json(event.text).a", [1, None]),
        (r"event.line.capture(r'from (\S+)')", "192.0.2.1"),
        (r"capture(event.line, 'port \\d+')", "port 22"),
        (r"event.line.capture(r'for (\S+) from (\S+)')", ["zoë", "192.0.2.1"]),
        (r"event.line.capture(r'for (?P<user>\S+)(?P<more>!)?')", {"user": "zoë", "more": None}),
        ("event.line.capture('Accepted')", None),
        (r"event.line.capture_all(r'\d+')", ["192", "0", "2", "1", "22"]),
        ("event.line.capture_all('Accepted')", []),
        ("[event.rows.map(r, r.n).sum(), sum(event.rows.map(r, r.score)), event.empty.sum()]", [27, 17.0, 0]),
        ("[event.rows.map(r, r.score).min(), max(event.rows.map(r, r.ip))]", [0.2, "192.0.2.2"]),
        ("event.rows.sortBy(r, -double(r.score)).map(r, r.n)", [20, 3, 4]),
        (
            "event.rows.group_by('ip').map(g, [g.key, g.count, g.items[0].n])",
            [["192.0.2.1", 2, 3], ["192.0.2.2", 1, 20]],
        ),
        ("event.rows.group_by('source.zone').map(g, g.key)", ["dmz", "lan", None]),
        ("cel.bind(k, [1, 1.0, true, '1', [1], [1], {'a': 1}], k.group_by(k)).map(g, g.count)", [2, 1, 1, 2, 1]),
        ("event.empty.group_by('ip')", []),
        ("{'a': event.?absent.?b.orValue(1), 'b': event.rows[?9].n.hasValue()}", {"a": 1, "b": False}),
        ("event.rows.first() // the oldest .?\n .orValue({}).n", 3),
        (r"""['.?a', r'\\', "x.first()", '''it's .?b'''].size()""", 4),
    ],
)
def test_a_function_gives_its_value(text, expected):
    assert json.dumps(value_of(text), sort_keys=True) == json.dumps(expected, sort_keys=True)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("event.text.a", "event.text is a string, which has no field 'a'; if it holds JSON, read it with parse_json"),
        ("has(event.none.a)", "event.none is null, which has no field 'a'; test it with != null"),
        ("event.?none.?a.orValue(1)", "event.?none is null"),
        ("event.rows.ip", "event.rows is a list, which has no field 'ip'; take one item"),
        ("event['rows']['ip']", "event['rows'] is a list"),
        ("event.text.map(x, x)", "event.text is a string, which has no items"),
        ("event.rows.filter(r, r.ip.v4)", "r.ip is a string"),
        ("event.rows.filter(r, true).map(s, s.ip.v4)", "null or of another type"),
        ("event.cuont", 'event is a map with no key "cuont"; did you mean "count"?'),
        ("event.rows.map(r, r.owner)", "test has(r.owner) first, or write r.?owner.orValue(DEFAULT)"),
        ("event.rows[3]", "event.rows is a list of 3, so it has no [3]; test size(event.rows)"),
        ("event.count > 3", "CEL has no string > int (event.count is a string); convert"),
        ("size(event.none)", "size(null) (event.none is null); test it with != null"),
        ("event.count && true", "must be true or false (event.count is a string)"),
        ("event.count", "gave a string, which is neither true nor false"),
        ("event.rows.map(r, r.score).sort()", "sortBy(x, double(x))"),
        ("parse_json('[1,]')", "not valid JSON: a trailing comma before the bracket at line 1, column 4"),
        (r"""parse_json(r'"a\u0000b"')""", "NUL"),
        ("parse_json('123456789012345678901234567890')", "out of range"),
        ("event.rows.sum()", "item 0 is a map; use map()"),
        ("[1, true].sum()", "item 1 is a bool"),
        ("event.empty.max()", "empty list"),
        ("[1, '2'].min()", "a number and a string"),
        ("event.rows.group_by('scor')", 'no item with the field "scor"; did you mean "score"?'),
        ("[duration('1h')].max()", "sort() for times"),
        ("[1].group_by([duration('1h')])", "convert it with string()"),
        ("event.rows.group_by([1])", "has 1 for 3"),
        ("event.line.capture(event.count + '(')", "not a valid RE2 pattern"),
        ("lists.range(10001).map(x, x)", "more than 10,000 items"),
    ],
)
def test_an_error_names_the_expression_the_type_and_the_fix(text, said):
    with pytest.raises(ExpressionError) as caught:
        EVENTS.holds(EVENTS.check(text), {"event": EVENT})
    assert str(caught.value).startswith(f"`{text}`") and said in str(caught.value)


def test_an_error_in_one_item_of_a_loop_quotes_the_condition_as_written():
    with pytest.raises(ExpressionError, match=r"^`item.n > 1`: item is null"):
        PLAYBOOKS.select("item.n > 1", {}, [*ROWS, None, *ROWS])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("event.?a", "orValue"),
        ("{'a': event . ? a, 'b': 1}", "orValue"),
        ("[{'a': event[ ?0]}].group_by('a')", "orValue"),
        ("event.map(r, {'a': r.first ()})", "orValue"),
        ("{'a': event.?a.orValue({}).?b}", "orValue"),
        ("{'a': event.?a.orValue(optional.none())}", "orValue"),
        (r"{'\'': event.?`a-b`, 'b': 1}", "orValue"),
        ("{?'a': event.?a, 'b': event.?b}", "orValue"),
        ("{?'a': optional.of(event.?a)}", "orValue"),
        ("{'a': event.?a.or(event.?b)}", "orValue"),
        ("{'a': [1][?0]}", "orValue"),
        ("event.capture(r'(?<=a)b')", "RE2"),
        ("capture_all(event.line, '(')", "RE2"),
        ("event.groupBy('a')", 'did you mean "group_by"'),
    ],
)
def test_a_fault_is_found_at_load(text, said):
    with pytest.raises(ValueError, match=said):
        EVENTS.check(text)


def test_an_optional_entry_is_left_out_if_it_has_no_value():
    text = "[{?'a': event.?a, ?'b': event.?b}, [?event.?b, ?event.?a], event.?b.or(event.?a).orValue(0)]"
    assert value_of(text, {"a": 1}) == [{"a": 1}, [1], 1]


@given(st.lists(st.integers(-5, 5), min_size=1))
def test_groups_hold_each_item_once_and_totals_agree_with_python(numbers):
    groups, *totals = value_of("[event.group_by(event), event.sum(), event.min(), event.max()]", numbers)
    assert totals == [sum(numbers), min(numbers), max(numbers)]
    assert [(one["key"], one["count"]) for one in groups] == [(n, numbers.count(n)) for n in dict.fromkeys(numbers)]


def test_each_example_in_the_reference_gives_what_it_says():
    page = read("docs/reference/expressions.md")
    event = json.loads(re.search(r"`event` is\s+`(.*?)`", page, re.DOTALL)[1])
    examples = re.findall(r"^\|.*\| `(.+)` \| `(.+)` \|$", page, re.MULTILINE)
    assert len(examples) > 10
    assert [value_of(text, event) for text, _ in examples] == [json.loads(given) for _, given in examples]


def test_triggers_playbooks_and_rules_have_the_same_functions(daemon):
    address = r"event.line.capture(r'from (\S+)')"
    trigger = {"webhook": {"token": "0123456789abcdef"}, "when": f"{address} != null"}
    total = "{{ item.items.map(r, r.n).sum() }}"
    steps = [
        {"for_each": "event.rows.group_by('ip')", "call": "s.read", "with": {"n": total, "raw": "{{ event.text }}"}}
    ]
    rule = {"name": "few", "when": "[args.n, parse_json(args.raw).?b.orValue(0)].max() > 10", "tier": "deny"}
    daemon.write(daemon.wire("s", TOOLS), policy(rule), agent(steps=steps, triggers=[trigger])).start()

    run = daemon.post("/v1/triggers/a/webhook/fire", event=EVENT, wait=60)
    assert [(call["arguments"]["n"], call["state"]) for call in run["calls"]] == [(7, "succeeded"), (20, "denied")]
    assert "condition is false" in daemon.http.post("/v1/triggers/a/webhook/fire", json={"event": {"line": ""}}).text
    failed = daemon.run("", event={"rows": "[]"})
    assert failed["state"] == "failed" and "event.rows is a string" in failed["error"]
