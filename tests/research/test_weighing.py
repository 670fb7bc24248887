"""Reading results, and weighing what they say."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.research.library import NO, QUESTION, YES

from epicd.config.documents.research import ResultFields
from epicd.domain.calls import Call, CallState
from epicd.research.confidence import score_claims
from epicd.research.evidence import EvidenceCollector
from epicd.research.query import parse
from epicd.research.results import SearchHit, parse_hits
from epicd.research.sentences import AGREE, SentenceComparer, parse_sentence

URL, DAY = "https://one.example/a", datetime(2026, 1, 2, tzinfo=UTC)
KEYS = st.sampled_from(["results", "hits", "text", "title", "url", "date", "_source", "error", "total", "other"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.just("http://[x"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=10,
)


def weighed(*pages, question=QUESTION, authority=0.6):
    comparison = SentenceComparer(None)
    evidence = EvidenceCollector(question, parse(question), comparison, timedelta(days=365), 0.75)
    result = Call(id="call-1", tool="s.web", arguments={}, sources={}, state=CallState.SUCCEEDED)
    evidence.add("s.web", result, list(pages), authority)
    return score_claims(evidence.sentences, comparison)


@pytest.mark.parametrize(
    "reply",
    [
        [{"title": "T", "link": URL, "snippet": "A &amp; <b>B</b>", "date": "2026-01-02"}],
        {"web": {"results": [{"title": "T", "url": URL, "description": "A & B", "page_age": "2026-01-02T00:00:00"}]}},
        {"hits": {"hits": [{"_source": {"name": "T", "uri": URL, "body": "A & B", "updated_at": 1767312000000}}]}},
        {
            "count": 1,
            "advisories": [{"title": "T", "href": URL, "summary": "A & B", "Published": "2 Jan 2026 00:00 GMT"}],
        },
        {"title": "T", "url": URL, "text": "A & B", "date": 1767312000, "tags": []},
        f"Title: T\r\nDescription: A & B\r\nURL: {URL}\r\nDate: 2026-01-02\r\n",
    ],
)
def test_common_shapes_of_results_are_read(reply):
    assert parse_hits(reply, ResultFields()) == [SearchHit("A & B", "T", URL, DAY)]


def test_other_shapes_are_read_as_the_source_says():
    layout = ResultFields(items="out.0", text="finding.words", url="ref")
    assert parse_hits({"out": [[{"finding": {"words": "A"}, "ref": URL}]]}, layout) == [SearchHit("A", "", URL)]
    assert parse_hits({"elsewhere": []}, layout) is None


def test_only_so_much_of_a_reply_is_read():
    assert len(parse_hits(["word"] * 60, ResultFields())) == 50
    assert [len(one.text) for one in parse_hits(["x" * 20_000] * 20, ResultFields())] == [10_000] * 10


def test_only_a_reply_that_says_so_is_empty():
    for reply in ([], "", "No results found.", {"results": []}, {"hits": {"hits": []}}, {"total": 0}):
        assert parse_hits(reply, ResultFields()) == []
    for reply in ({}, 7, [1], "Error: rate limit", {"errors": ["no key"]}, {"timed_out": True, "hits": {"hits": []}}):
        assert parse_hits(reply, ResultFields()) is None


@given(VALUES)
def test_any_reply_can_be_weighed(reply):
    assert 0 <= weighed(*parse_hits(reply, ResultFields()) or (), question="text")[1] <= 1


@pytest.mark.parametrize(
    ("first", "second", "relation"),
    [
        ("The plugin is not safe.", "The plugin is unsafe.", AGREE),
        ("The plugin is safe.", "The plugin isn't safe.", "one denies the other"),
        ("The plugin is enabled.", "The plugin is disabled.", "they use opposite words"),
        ("The plugin is fixed in v4.2.", "The plugin is fixed in 4.3.", "their numbers differ"),
        ("The plugin 4.2 is safe.", "The plugin 4.3 is not safe.", None),
        ("The plugin on 10.0.0.1 is safe.", "The plugin on 10.0.0.2 is not safe.", None),
    ],
)
def test_relations_hold_both_ways(first, second, relation):
    one, other = parse_sentence(first), parse_sentence(second)
    assert SentenceComparer(None).relation(one, other) == SentenceComparer(None).relation(other, one) == relation


@given(st.integers(1, 4), st.integers(0, 4), st.floats(0.05, 1))
def test_agreement_never_lowers_confidence_and_contradiction_never_raises_it(ayes, noes, authority):
    def confidence(ayes, noes):
        pages = [SearchHit(text, location=f"https://{n}.example") for n, text in enumerate([YES] * ayes + [NO] * noes)]
        return next(one.confidence for one in weighed(*pages, authority=authority)[0] if one.parsed.text == YES)

    assert 0 <= confidence(ayes, noes + 1) <= confidence(ayes, noes) <= confidence(ayes + 1, noes) < 1


def test_a_copy_on_another_site_is_not_agreement():
    text = YES + " More follows here." * 12
    assert weighed(SearchHit(text, location=URL), SearchHit(text, location="https://mirror.example/a"))[1] == 0.54


def test_what_is_beside_the_point_is_never_enough():
    def everywhere(text):
        return [SearchHit(text, location=f"https://{n}.example") for n in range(5)]

    assert weighed(*everywhere("CVE-2023-4966 is exploited in the wild.")) == ([], 0)
    assert weighed(*everywhere("CVE-2024-3400 is a command injection."), question="Is CVE-2024-3400 patched?")[1] < 0.7
