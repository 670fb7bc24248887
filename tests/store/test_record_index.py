"""The index of the audit log never loses a match, in either database."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.store.values import in_postgres, in_sqlite, record

from epicd.domain.record_search import CallRecord, RecordQuery
from epicd.domain.search_words import parse_words
from epicd.store.record_index import BLOCK, WHOLE_BLOCK, numbers, term_rows, term_tests

_TEXT = st.text(st.sampled_from("aAbB019ßİé封锁.-_:/@%!\\ \0\1\n"), max_size=50)
URL = "https://tickets.example.com/api/v2/projects/security/items/"


def narrowed(tx, records, *queries):
    tx.record_index.add(term_rows(0, records))
    tx.record_index.finish(0)
    return [numbers(0, tx.record_index.candidates([0], term_tests(query)).get(0, 0)) for query in queries]


@pytest.mark.parametrize(
    ("text", "found_by", "not_found_by"),
    [
        ("firewall.block_ip", ["block_ip", "BLOCK", "ip", "fire", "firewall.bl", "block*", "ip block"], ["lock"]),
        ("aws.GetUserPolicy", ["policy", "getuser", "userpol"], ["etuser"]),
        ("ann@remote", ["ann", "ann@remote", "@remote"], ["anna", "nn"]),
        ("from 203.0.113.99.", ["203.0.113.99", "203.0.113.", '{"from":"203.0"}', "x=203"], ["203.0.113.9", "3.0"]),
        ("[2001:db8::ab]:443", ["2001:DB8::AB", "2001:db8::", "443"], ["2001:db8::a"]),
        ("2001:db8::1:5", ["2001:db8::1:5", "2001:db8"], ["2001:db8::1"]),
        ("web-12 db07x", ["web-12", "web", "db0"], ["web-1"]),
        ("Stra\u00dfe Jose\u0301 请封锁地址", ["STRASSE", "jos\u00e9", "封锁"], ["锁封"]),
        ("100% a_b", ["100%", "a_b"], ["a%b", "1_0"]),
        (f"{URL}4711", [f"{URL}4711", URL, "items/4711"], [f"{URL}471", f"{URL}4712"]),
    ],
)
def test_which_words_find_a_text(text, found_by, not_found_by):
    one = CallRecord(record(1), {"arguments": {"x": [text]}})
    queries = [RecordQuery(parse_words(words)) for words in (*found_by, *not_found_by)]
    wanted = [True] * len(found_by) + [False] * len(not_found_by)
    assert [query.matches_words(one) for query in queries] == wanted
    with in_sqlite() as tx:
        assert list(map(bool, narrowed(tx, [one], *queries))) == wanted


@settings(max_examples=60)
@given(texts=st.lists(_TEXT, min_size=1, max_size=6), cuts=st.lists(st.tuples(st.integers(0, 9), st.integers(1, 50))))
def test_every_match_is_a_candidate_and_both_databases_agree(session, texts, cuts):
    records = [CallRecord(record(seq, tool=text, run=text), {"x": text}) for seq, text in enumerate(texts, 1)]
    parts = [texts[0][start:end] for start, end in [(0, 50), *cuts[:4]]]
    queries = [RecordQuery(parse_words(part[:24] if " " in part else part)) for part in parts if _has_few_words(part)]
    queries += [RecordQuery(tool=one) for part in parts for one in (part, f"*{part}*")] + [RecordQuery(run=texts[0])]
    with in_sqlite() as lite, in_postgres(session) as postgres:
        candidates = narrowed(lite, records, *queries)
        assert narrowed(postgres, records, *queries) == candidates
    for query, seqs in zip(queries, candidates, strict=True):
        assert {one.record.seq for one in records if query.matches_fields(one.record) and query.matches_words(one)} <= {
            *seqs
        }


def _has_few_words(text):
    return text[:1].isalnum() and sum(map(text.count, " \0\1\n")) < 12


def test_globs_and_short_names(tx):
    tools = ["s.a_b", "s.axb", "S.A%B", "s.a\\b", "s.a!b", "É.x", "é.x", "s." + "y" * 3000]
    records = [CallRecord(record(seq, tool=tool, time=f"2026-01-01T0{seq}"), {}) for seq, tool in enumerate(tools, 1)]
    cases = {
        "s.A*": [1, 2, 3, 4, 5],
        "s.a%b": [],
        "*_b": [1],
        "*XB": [2],
        "*%b": [3],
        "*\\b": [4],
        "É*": [6],
        "x": [6, 7],
    }
    cases |= {"axb": [2], "ax": [], "s": [], "*y": [8]}
    queries = [*(RecordQuery(tool=one) for one in cases), RecordQuery(since="2026-01-01T02", until="2026-01-01T04")]
    found = [
        [seq for seq in seqs if query.matches_fields(records[seq - 1].record)]
        for query, seqs in zip(queries, narrowed(tx, records, *queries), strict=True)
    ]
    assert found == [*cases.values(), [2, 3]]


def test_a_long_record_is_always_a_candidate_for_words_and_an_unindexed_block_for_everything(tx):
    records = [CallRecord(record(1, agent="a"), {"diff": "word " * 9000}), CallRecord(record(BLOCK), {"x": "short"})]
    words = [RecordQuery(parse_words("absent")), RecordQuery(parse_words("short")), RecordQuery(agent="b")]
    assert narrowed(tx, records, *words) == [[1], [1, BLOCK], []]
    assert tx.record_index.candidates([0, 1], term_tests(words[2])) == {1: WHOLE_BLOCK}
    assert [tx.record_index.drop_oldest(1), tx.record_index.drop_oldest(1)] == [True, False]
    assert tx.record_index.candidates([0], term_tests(words[2])) == {0: WHOLE_BLOCK}


def test_a_record_gets_its_own_calls_arguments_and_approvers_however_far_back_they_are(tx):
    chance, seq, ends = random.Random(1), 0, []
    for step in ("call.decided", "approval.voted", "approval.approved"):
        for call in chance.sample(range(20), 20):
            data = {"call": f"c{call}"} | ({"arguments": {"n": call}} if step == "call.decided" else {})
            seq += chance.choice([1, 1, 900])
            tx.records.add(
                one := record(seq, type=step, run=f"r{call % 2}", actor=f"{step}{call}", data=json.dumps(data))
            )
            ends += [(call, one)] if step == "approval.approved" else []
    tx.records.add(damaged := record(seq + 1, data="{not json"))
    *found, last = tx.records.with_calls([*(one for _, one in ends), damaged])
    assert [(one.arguments, one.approvers) for one in found] == [
        ({"n": call}, (f"approval.voted{call}", f"approval.approved{call}")) for call, _ in ends
    ]
    assert "{not json" in last.texts()


@pytest.mark.parametrize("actor", ["ann@remote", "oidc:ann@example.com"])
def test_a_person_is_found_by_a_short_name_however_they_logged_in(actor):
    names = ["ann", actor, actor.removeprefix("oidc:"), "an", "oidc"]
    assert [RecordQuery(actor=name).matches_fields(record(1, actor=actor)) for name in names] == [
        *[True] * 3,
        False,
        False,
    ]
