"""Questions as queries, in each engine's syntax."""

import re
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.support.documents import loaded

from epicd.config.documents.research import built_in_engine
from epicd.config.faults import ConfigError
from epicd.domain.errors import InvalidError
from epicd.research import empty_query_cache
from epicd.research.dialects import QueryDialect
from epicd.research.query import AllOf, AnyOf, QueryTerm, parse
from epicd.research.searches import ResearchQuestion

PIECES = [
    "AND",
    "OR",
    "NOT",
    "(",
    ")",
    '"',
    "“",
    "near",
    "red",
    "green",
    "blue",
    "the",
    "x:y",
    "-z",
    "*",
    "\\",
    "'",
    "+",
]
ANY_TEXT = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=12).map(" ".join)
COLOURS = ["red", "green", "blue", "black"]
EXPRESSIONS = st.recursive(
    st.sampled_from(COLOURS),
    lambda inner: st.tuples(inner, st.sampled_from(["AND", "OR", "NOT", "AND NOT"]), inner).map(
        lambda parts: "({} {} {})".format(*parts)
    ),
    max_leaves=5,
)
AGENT = "kind: Agent\nname: a\ntools: [s.*]\nresearch:\n  "


def written(question, engine, tier="high"):
    return QueryDialect(built_in_engine(engine) if isinstance(engine, str) else engine, tier).write(parse(question))


@pytest.mark.parametrize(
    ("engine", "query"),
    [
        ("plain", "Cobalt Strike sliver CVE-2024-3400"),
        ("web", '("Cobalt Strike" OR sliver) "CVE-2024-3400" site:cisa.gov after:2024-01-31 -training'),
        ("lucene", '("Cobalt Strike" OR sliver) AND "CVE-2024-3400" NOT training'),
        ("fts5", '("Cobalt Strike" OR sliver) AND "CVE-2024-3400" NOT training'),
    ],
)
def test_each_engine_gets_its_own_operators(engine, query):
    question = "(“Cobalt Strike” OR sliver) and CVE-2024-3400 NOT training site:CISA.gov after:2024-01-31"
    assert written(question, engine).text == query
    assert bool(written(question, engine).warnings) == (engine != "web")


def test_what_looks_like_syntax_stays_text():
    question = r'What is (near) title:x -rf C:\Temp "a* OR b" 1..9?'
    assert written(question, "lucene").text == r'"near" AND "title:x" AND rf AND "C:\\Temp" AND "a* OR b" AND "1..9"'
    assert written(question, "web").text == '"near" "title:x" rf "C: Temp" "a OR b" "1..9"'


def test_an_engine_of_ones_own_has_its_spellings_and_its_operators_for_each_tier():
    engine = loaded("""
        kind: SearchEngine
        name: e
        operators: {AND: and, OR: or, NOT: and not, phrase: "'", after: "date >= {}"}
        escape: double
        tiers: {Fast: [and, phrase]}
    """).engines["e"]
    question = "(O'Neil OR smith) NOT jobs after:2024-01-31"
    assert written(question, engine).text == "('O''Neil' or smith) and date >= 2024-01-31 and not jobs"
    assert written(question, engine, "fast").text == "'O''Neil' and smith"
    assert 'has no "or" in the fast tier' in written(question, engine, "fast").warnings[0]
    bare = loaded("kind: SearchEngine\nname: e\noperators: [AND, OR]\nmax_length: 20").engines["e"]
    assert written('"x OR y:z"', bare).text == "x AND y AND z"
    with pytest.raises(InvalidError, match='the engine "e" takes 20'):
        written("several rather long words", bare)


def holds(node, words):
    if isinstance(node, QueryTerm):
        return node.text in words
    if isinstance(node, AnyOf):
        return any(holds(one, words) for one in node.items)
    return all(holds(one, words) for one in node.items) and not any(holds(one, words) for one in node.without)


def matches(query, text):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE VIRTUAL TABLE pages USING fts5(body)")
        database.execute("INSERT INTO pages VALUES (?)", [text])
        return bool(database.execute("SELECT 1 FROM pages WHERE pages MATCH ?", [query]).fetchall())


@given(EXPRESSIONS, st.sets(st.sampled_from(COLOURS)))
def test_a_real_engine_finds_just_what_the_question_means(expression, words):
    python = re.sub("(AND )?NOT", "and not", expression).lower()
    meant = eval(python, {colour: colour in words for colour in COLOURS})
    assert holds(parse(expression), words) == meant
    assert matches(written(expression, "fts5").text, " ".join(words)) == meant


@given(ANY_TEXT)
def test_any_text_is_refused_or_gives_a_query_with_no_stray_syntax(text):
    try:
        fts5, lucene, web = (written(text, engine).text for engine in ("fts5", "lucene", "web"))
    except InvalidError:
        return
    matches(fts5, "red")  # it raises for a fault of syntax
    assert not re.search(r'[-+&|!{}\[\]^"~*?:\\/<>=]', re.sub(r'"(?:[^"\\]|\\.)*"', "", lucene))
    assert not re.search(r'[*“”"|:+]|\w-', re.sub(r'"[^"*“”]*"', "", web))


@pytest.mark.parametrize("question", ["", "?!", "a1 OR", "OR a1", "a1 AND AND b1", "NOT a1", "a1 OR b1)", "site:a.org"])
def test_a_question_that_is_no_query_is_refused(question):
    with pytest.raises(InvalidError):
        parse(question)


def test_nesting_has_a_limit():
    assert parse("(" * 8 + "red OR blue" + ")" * 8) == AnyOf((QueryTerm("red"), QueryTerm("blue")))
    assert parse("(" * 900 + "red blue") == AllOf((QueryTerm("red"), QueryTerm("blue")))
    with pytest.raises(InvalidError, match="more than 8 deep"):
        parse("(" * 900 + "red OR blue")


@pytest.mark.parametrize(
    ("question", "warning", "other"),
    [
        ("Prove that Acme is vulnerable", '"Prove" takes the answer for granted', "Acme unaffected"),
        ("benefits of VPNs", 'it has "benefits" and not "drawbacks"', "drawbacks VPNs"),
        ("Acme audit NOT insecure", 'it excludes "insecure"', "Acme audit disputed"),
        ("Is Acme Secure Mail safe?", 'it has "safe" and not "unsafe"', "Acme Secure Mail unsafe"),
        ("Is Acme safe or unsafe?", None, None),
        ("Is Acme affected by CVE-2024-3400?", None, None),
    ],
)
def test_one_sided_questions(question, warning, other):
    asked = ResearchQuestion(question, "high")
    assert asked.warnings == ([f"The query is one-sided: {warning}."] if warning else [])
    query = asked.queries(QueryDialect(built_in_engine("plain"), "high")).get("other side")
    assert (query and query.text) == other


def signature(question):
    return empty_query_cache.signature(parse(empty_query_cache.strip_volatile(question)))


@pytest.mark.parametrize(
    "volatile",
    [
        "after:2026-01-02",
        "since 2026-01-02T10:11:12Z",
        "on 2 January 2026 at 10:15",
        "in the last 7 days",
        "1767348672",
        "0b0e7c52-3f3e-4d7b-9c58-0f1f6f3e2a11",
        "trace_id=ab12",
        "2026年1月2日",
    ],
)
def test_a_signature_drops_dates_and_volatile_tokens(volatile):
    assert signature(f"Loader zeppelin {volatile}") == signature("zeppelin loader")


def test_a_signature_keeps_the_search_words_and_the_operators():
    subjects = ["CVE-2024-3400", "CVE-2024-3401", "10.1.2.3", "10.1.2.4", "2019", "2022", "1.2.3", "a" * 64, "b" * 64]
    subjects += ["x1", "OR x1", "NOT x1", "2001:db8::10:15", "2001:db8::10:16", "漏洞", "攻击"]
    assert len({str(signature(f"server {one}")) for one in subjects}) == len(subjects)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (AGENT + "sources: [t.search]", "may not call t.search; add it to tools"),
        (AGENT + "sources: [{tool: s.a, engine: lucine}]", 'did you mean "lucene"'),
        (AGENT + "sources: [{tool: s.a, clas: premium}]", 'did you mean "class"'),
        (AGENT + "sources: [{tool: s.a, argument: q, with: {q: x}}]", "takes the query"),
        (AGENT + "confidence: 0.6", "greater than or equal to 0.7"),
        ("kind: SearchEngine\nname: e\noperators: [and, xor]", 'unknown key "xor"'),
        ("kind: SearchEngine\nname: e\noperators: {site: 'host:'}", "put {} once"),
    ],
)
def test_faults_in_the_configuration_are_named(text, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        loaded(text)
