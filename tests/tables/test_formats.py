"""Text in each format becomes the same rows."""

import csv
import io
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epicd.domain.errors import InvalidError, TooLargeError
from epicd.tables import cells
from epicd.tables.parsing import main_table, tables_in
from epicd.tools.table_query import query

ROWS = [{"name": "web", "count": 4}, {"name": "db", "count": 90}]


def table(text):
    return main_table(tables_in(text if isinstance(text, str) else json.dumps(text)))


def rows(text):
    return table(text).records(range(table(text).size))


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        {"status": "ok", "data": {"warnings": ["slow", "old", "odd"], "items": ROWS}},
        {"result": json.dumps(ROWS)},
        {"columns": ["name", "count"], "rows": [["web", 4], ["db", 90]]},
        {"exit_code": 0, "stdout": "name  count\nweb   4\ndb    90\n"},
        "\n".join(map(json.dumps, ROWS)),
        "\n".join(json.dumps(row, indent=1) for row in ROWS),
        repr(ROWS),
        "\ufeffname,count\r\nweb,4\r\n\r\ndb,90\r\n",
        "Host,\nname,count\nweb,4\ndb,90",
        'name; count\n"web"; 4\ndb; 90',
        "sep=;\nname;count\nweb;4\n;\ndb;90",
        "Hosts of the week\n\nname,count\nweb,4\ndb,90",
        "Found 2 hosts:\n```csv\nname,count\rweb,4\rdb,90\rTotal,94\n```",
        f"Here they are:\n\n{json.dumps(ROWS)}",
        "name\tcount\nweb\t4\ndb\t90",
        "| name | count |\n|---|--:|\n| web | 4 |\n| db | 90 |",
        " name | count\n------+------\n web  |     4\n db   |    90\n(2 rows)",
        "name   count\n\x1b[31mweb\x1b[0m        4\ndb        90\n\n2 listed.",
        "name: web\ncount: 4\n\nname: db\ncount: 90",
        "      4 web\n     90 db",
    ],
)
def test_each_format_gives_the_same_rows(text):
    assert (rows(text), table(text).gap) == (ROWS, "")


def test_aligned_columns_may_be_blank_or_hold_spaces():
    text = (
        "NAME   RESTARTS     LAST SEEN   NODE\napi    3 (5m ago)               n1\ndb     0            2d4h        n2"
    )
    assert rows(text) == [
        {"NAME": "api", "RESTARTS": "3 (5m ago)", "NODE": "n1"},
        {"NAME": "db", "RESTARTS": 0, "LAST SEEN": "2d4h", "NODE": "n2"},
    ]
    text = "Filesystem  Size Use% Mounted on\n/dev/sda1    50G   9% /\n/dev/sdb1   1.8T  91% /mnt/my disk"
    assert rows(text)[1] == {"Filesystem": "/dev/sdb1", "Size": "1.8T", "Use%": "91%", "Mounted on": "/mnt/my disk"}
    assert [one.kind for one in table(text).columns] == ["text", "size", "number", "text"]


def test_a_list_within_a_record_is_a_table_with_the_records_fields():
    pods = [{"name": "a", "Tags": [{"Key": "env", "Value": "prod"}], "containers": [{"name": "x"}, {"name": "y"}]}]
    outer, inner = tables_in(json.dumps(pods))
    assert outer.records([0]) == [{"name": "a", "Tags.env": "prod", "containers": 2}]
    assert inner.records([1]) == [{"name": "y", "parent.name": "a", "Tags.env": "prod"}]


@pytest.mark.parametrize(
    ("line", "fields"),
    [
        (
            "Mar  3 04:05:06 gw sshd[7]: Failed password for a from 192.0.2.8 port 1 from 192.0.2.1 port 9",
            {"host": "gw", "program": "sshd", "user": "a", "ip": "192.0.2.1", "port": 9},
        ),
        (
            '2001:db8::1 - - [03/Mar/2031:04:05:06 +0000] "GET /a HTTP/1.1" 404 12 "-" "curl/8"',
            {"ip": "2001:db8::1", "path": "/a", "status": 404, "bytes": 12, "user_agent": "curl/8"},
        ),
        (
            "Mar  3 04:05:06 gw sudo[7]:  ana : TTY=pts/0 ; PWD=/ ; USER=root ; COMMAND=/bin/cat /etc/shadow",
            {"user": "ana", "run_as": "root", "COMMAND": "/bin/cat /etc/shadow"},
        ),
        ("-rw-r--r-- 1 root root 10K Dec  1 10:00 a b.log", {"size": "10K", "name": "a b.log", "type": "file"}),
        ('ts=2031-03-03T04:05:06Z level=warn msg="disk full" id=007', {"msg": "disk full", "id": "007"}),
    ],
)
def test_the_fields_of_a_log_line(line, fields):
    assert rows(f"{line}\n{line}")[0].items() >= fields.items()


@pytest.mark.parametrize(
    ("text", "gap"),
    [
        ("a,b\n1,2\n3\n4,5", "1 line does not have one cell for each heading"),
        ('{"a": 1}\n{"a": 2}\n{"a"', "1 line is not JSON"),
        ({"items": ROWS, "next_cursor": "x"}, "the server says that there is more"),
        ({"items": ROWS, "total": 50}, "the server says that there are 50"),
        ({"items": ROWS, "total": 94, "next": None}, ""),
    ],
)
def test_a_table_says_when_it_is_only_a_part(text, gap):
    assert table(text).gap == gap


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("<!DOCTYPE html><h1>502 Bad Gateway</h1>", "web page"),
        ('[{"a": 1}, {"a"', "cut short"),
        ('{"a":' * 100 + "1" + "}" * 100, "nested more than 64"),
        ("[" * 100_000, "nested more than 64"),
        (json.dumps([{str(n): 1} for n in range(1001)]), "1,000 columns"),
        (",".join(f"c{n}" for n in range(12_000)), "1,000 columns"),
        (" " * (32 << 20) + "x", "32 MiB"),
    ],
    ids=range(7),
)
def test_what_cannot_be_rows_is_refused_with_the_reason(text, reason):
    with pytest.raises((InvalidError, TooLargeError), match=reason):
        tables_in(text)


@pytest.mark.parametrize(
    ("convert", "cell", "value"),
    [
        (cells.number, "1,200", 1200),
        (cells.number, "85%", 85),
        (cells.number, "1.2.3", None),
        (cells.size, "1.5Gi", 1.5 * 2**30),
        (cells.seconds, "3d4h", 273_600),
        (cells.seconds, "About an hour ago", 3600),
        (cells.seconds, "50 minutes ago", 3000),
        (cells.utc, "2031-03-03T04:05:06+02:00", "2031-03-03 02:05:06"),
        (cells.utc, "Mar  3 04:05:06 2031 GMT", "2031-03-03 04:05:06"),
        (cells.utc, 1_930_277_106_000, "2031-03-03 04:05:06"),
        (cells.utc, "2031-13-03", None),
        (cells.utc, "02/03/2031", None),
        (cells.number, "1.25E+03", 1250),
    ],
)
def test_a_cell_as_something_to_compare(convert, cell, value):
    assert convert(cell) == value


CELLS = st.text("ab ,;\"'\n|", min_size=1).filter(lambda one: one == one.strip()) | st.integers(-99, 99)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5))
def test_csv_comes_back_as_it_was_written(pairs):
    text = io.StringIO()
    csv.writer(text).writerows([("one", "two"), *pairs])
    assert query(text.getvalue(), "SELECT * FROM result", None)["rows"] == [{"one": a, "two": b} for a, b in pairs]


PIECES = [
    *"[]{}:,\"'|\t\n ",
    "  ",
    "a",
    "A",
    "NAME",
    "1",
    "1e999",
    "9" * 30,
    "null",
    "\\ud800",
    "10.0.0.1",
    "x=1",
    "\0",
]
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(PIECES),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(PIECES), inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=24).map("".join) | VALUES.map(json.dumps))
def test_any_text_is_read_whole_or_refused(text):
    tables = ()
    with suppress(InvalidError):
        tables = tables_in(text)
    for one in (one for one in tables if one.columns and (one.name or one is main_table(tables))):
        assert query(text, "SELECT COUNT(*) AS n FROM result", one.name)["rows"][0]["n"] >= 0
        assert all(column.strays is not None and len(column.cells) <= one.size for column in one.columns)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("n;score\n1.200;7,5\n3;1\xa0234,5", [[1200, 7.5], [3, 1234.5]]),
        ("n;score\n1.25;1,200\n3;4", [[1.25, "1,200"], [3, 4]]),
        ("open ports;score\n22,80;0,125\n443;n/a", [["22,80", 0.125], [443]]),
        ("n,seen\n1,02/03/2027\n2,21/03/2027 9:05", [[1, "2027-03-02"], [2, "2027-03-21 09:05"]]),
        ("n,seen\n1,2/3/2027 12:05:00 AM\n2,3/21/2027 1:05 PM", [[1, "2027-02-03 00:05:00"], [2, "2027-03-21 13:05"]]),
        ("n,seen\n1,02.03.2027", [[1, "2027-03-02"]]),
        ("n,seen\n1,02/03/2027", [[1, "02/03/2027"]]),
        ("n,seen\n1,21/03/2027\n2,03/21/2027", [[1, "21/03/2027"], [2, "03/21/2027"]]),
    ],
)
def test_regional_numbers_and_dates_are_rewritten_only_where_the_table_settles_them(text, expected):
    assert [list(row.values()) for row in rows(text)] == expected
