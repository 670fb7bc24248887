"""What a request offers for a slot, before any model has a say."""

import ipaddress
from datetime import date

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from tests.support.planning import NOW, tool

from epicd.planner.text.clauses import clauses
from epicd.planner.text.parsed_text import MAX_MENTIONS, MAX_REQUEST, ParsedText
from epicd.planner.values.candidates import candidates_for
from epicd.planner.values.slots import forms

SLOTS = {
    "ip": "string",
    "domain": "string",
    "message": "string",
    "timezone": "string",
    "minutes": "integer",
    "size_mb": "number",
    "rate": "number",
    "force": "boolean",
    "day": {"type": "string", "format": "date"},
    "when": {"type": "string", "format": "date-time"},
    "us_day": {"type": "string", "description": "The date, as MM/DD/YYYY."},
    "time": {"type": "string", "description": "As HH:MM"},
    "ttl": {"type": "string", "description": "Such as '15m'"},
    "ports": {"type": "array", "items": {"type": "integer"}},
    "sql": "string",
    "level": {"enum": ["low", "very_high"]},
}
(FORM,) = forms(tool("t", "", **SLOTS).schema)


def offers(name, request):
    slot = next(slot for slot in FORM if slot.name == name)
    return [offer.value for offer in candidates_for(slot, ParsedText(request, NOW))]


@pytest.mark.parametrize(
    ("name", "request_", "values"),
    [
        ("ip", "block 192.0.2[.]7, 2001:db8::1 and 999.1.1.1.", ["192.0.2.7", "2001:db8::1"]),
        ("ip", "封禁192.0.2.7和198.51.100.0/24", ["192.0.2.7", "198.51.100.0/24"]),
        ("ip", "block that address", []),
        ("minutes", "for a day", [1440]),
        ("minutes", "for half an hour", [30]),
        ("minutes", "1h30m", [90]),
        ("minutes", "twenty five minutes", [25]),
        ("minutes", "两小时", [120]),
        ("minutes", "from 192.0.2.7 or CVE-2021-44228", []),
        ("size_mb", "2 GB", [2048]),
        ("rate", "-3 or $1,250.50 or 2 million", [-3, 1250.5, 2_000_000]),
        ("day", "tomorrow", ["2031-03-13"]),
        ("day", "last Friday", ["2031-03-07"]),
        ("day", "next Wednesday", ["2031-03-19"]),
        ("day", "3 weeks ago", ["2031-02-19"]),
        ("day", "from May 1 to the 3rd of June, 2029", ["2029-06-03", "2029-05-01"]),
        ("day", "2030年4月5日", ["2030-04-05"]),
        ("day", "on 30 February", []),
        ("when", "2 hours ago", ["2031-03-12T07:30:00Z"]),
        ("us_day", "4 July 2030", ["07/04/2030"]),
        ("time", "12am, 7:05 p.m., noon", ["00:00", "19:05", "12:00"]),
        ("timezone", "Mumbai, Kenya, 北京", ["Asia/Kolkata", "Africa/Nairobi", "Asia/Shanghai"]),
        ("sql", "run select a, b from t where c = 'x y' on the live db", ["select a, b from t where c = 'x y'"]),
        (
            "sql",
            'graph sum by (job) (rate(up{a="b c"}[5m])) > 0 for today',
            ['sum by (job) (rate(up{a="b c"}[5m])) > 0'],
        ),
        (
            "sql",
            "jql: project = OPS AND status != Done ORDER BY created DESC",
            ["project = OPS AND status != Done ORDER BY created DESC"],
        ),
        ("sql", "select the users from the list", []),
        ("level", "Very High", ["very_high"]),
        ("force", "don't force it", [False]),
    ],
)
def test_the_values_that_words_convert_to(name, request_, values):
    assert offers(name, request_) == values


@pytest.mark.parametrize(
    ("name", "request_", "value"),
    [
        ("domain", "is hxxps://a.example[.]org/x?y=1 safe?", "a.example.org"),
        ("when", "on 4 July 2030 at 8pm", "2030-07-04T20:00:00Z"),
        ("ttl", "for two hours", "2h"),
        ("message", "say 'it's late, go home' now", "it's late, go home"),
    ],
)
def test_a_value_that_is_among_those_offered(name, request_, value):
    assert value in offers(name, request_)


@given(st.ip_addresses(), st.sampled_from(["{}", "({})", "ip={}, now", "'{}'", "block {}.", "封{}吧"]))
@example(ipaddress.ip_address("2001:db8::"), "封{}吧")
def test_any_address_is_found_whole(address, frame):
    if address != ipaddress.ip_address("::"):
        assert offers("ip", frame.format(address)) == [str(address)]


@given(st.dates(date(1900, 1, 1), date(2999, 1, 1)), st.sampled_from(["%Y-%m-%d", "%B %d, %Y", "%d %b %Y"]))
def test_any_date_is_read_back(day, layout):
    assert offers("day", f"on {day.strftime(layout)}, please") == [day.isoformat()]


@given(st.integers(-(10**20), 10**20), st.sampled_from(["{}", "{:,}"]))
def test_any_integer_is_read_exactly(number, layout):
    assert number in offers("rate", f"set it to {layout.format(number)} now")


PIECES = (
    "' \" [ ] { } ( , . : = and or not if then 1 0 1e99 9999-12-31 31 may ago years next % / - 十 封禁 a Bo two half"
)


@given(st.lists(st.sampled_from(PIECES.split()) | st.text(max_size=4), max_size=14), st.sampled_from(["", " "]))
def test_any_text_yields_offers_that_lie_within_it(pieces, gap):
    reading = ParsedText(gap.join(pieces), NOW)
    for offer in (offer for slot in FORM for offer in candidates_for(slot, reading)):
        assert -1 <= offer.first <= offer.last < len(reading.words)
    covered = [index for clause in clauses(reading, frozenset()) for index in range(clause.first, clause.last + 1)]
    assert covered == list(range(len(reading.words)))


@pytest.mark.parametrize("piece", ["a", "a.", "1, ", "'a ", "[", "Aa, ", "1:", "may 1 "])
def test_the_longest_request_yields_a_bounded_number_of_offers(piece):
    reading = ParsedText(piece * (MAX_REQUEST // len(piece)), NOW)
    assert max(len(candidates_for(slot, reading)) for slot in FORM) < 30 * MAX_MENTIONS
