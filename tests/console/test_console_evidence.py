"""Each argument, marked in the text that it came from."""

import json
from base64 import b64encode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.console.desk import PERSON, approval_of
from tests.support.scripted import order

from epicd.runs.excerpts import CONTEXT_CHARACTERS, MAX_EXCERPTS, excerpts


def spelled(found):
    return ["".join(f"«{one['text']}»" if one["marked"] else one["text"] for one in pieces) for pieces in found]


@pytest.mark.parametrize(
    ("text", "value", "words", "expected"),
    [
        ("10.0.0.15, then 10.0.0.1.", "10.0.0.1", None, "10.0.0.15, then «10.0.0.1»."),
        ("ann@example.com at example.com", "example.com", None, "ann@example.com at «example.com»"),
        ('{"a": "x\\ny", "n": 41}', {"k": ["x\ny", 41, True]}, None, '{"a": "«x\\ny»", "n": «41»}'),
        ('["Z\\u00fcrich"]', "Zürich", None, '["«Z\\u00fcrich»"]'),
        ("for two hours", 120, "two hours", "for «two hours»"),
        ("nothing like it", "41 tries", None, "nothing like it"),
    ],
)
def test_only_the_whole_value_is_marked(text, value, words, expected):
    assert spelled(excerpts(text, value, words)) == [expected]


@settings(deadline=None, max_examples=40)
@given(st.lists(st.text('ab1 .\n"é', min_size=1, max_size=6), max_size=5), st.integers(0, 400))
def test_an_excerpt_is_a_short_true_part_of_the_text(values, gap):
    text = f" {'~' * gap} ".join(values)
    found = excerpts(text, values)
    assert len(found) <= MAX_EXCERPTS
    assert any(one["marked"] for pieces in found for one in pieces) == any(value.strip() for value in values)
    for pieces in found:
        assert "".join(one["text"] for one in pieces).strip("…") in text
        assert all(len(one["text"]) <= 2 * CONTEXT_CHARACTERS + 1 for one in pieces)


def traces(d, run):
    return d.get(f"/v1/console/approvals/{approval_of(run)}")["traces"]


def test_a_value_is_found_in_the_request_or_in_an_earlier_turn(d):
    # The address is spelled so that the request itself does not hold it.
    wish = 'CALL s.block {"ip": "10.0.0.\\u0031", "n": 5, "invent": "z"}'
    ip, n, made_up = traces(d, d.run(wish, thread=d.run(order("s.get_hits"))["thread"]))
    assert ip["source"]["tool"] == "s.get_hits" and '"«10.0.0.1»", "count": 41' in spelled(ip["excerpts"])[0]
    assert '"n": «5»' in spelled(n["excerpts"])[0]
    assert (made_up["source"]["kind"], made_up["excerpts"]) == ("model", [])


def test_a_value_is_found_in_an_attached_file(d):
    files = [{"name": "alert.txt", "data": b64encode(b"Beacon from web-7 at noon").decode()}]
    (host,) = traces(d, d.run('CALL s.block {"host": "web-\\u0037"}', attachments=files))
    assert (host["origin"], spelled(host["excerpts"])) == ("alert.txt", ["Beacon from «web-7» at noon"])


def test_an_excerpt_hides_what_the_caller_may_not_see(d):
    held = approval_of(d.run(order("s.get_person") + 'CALL s.block {"host": "db-\\u0031"}'))
    with d.remote(url=d.url) as ann:
        shown = [json.dumps(client.get(f"/v1/console/approvals/{held}").json()["traces"]) for client in (d.http, ann)]
    assert [PERSON["ssn"] in text for text in shown] == [True, False] and "[personal]" in shown[1]


def test_a_passage_of_the_hosts_hides_its_personal_fields_from_a_tenants_admin(d):
    wish = {"agent": "worded", "input": 'The pager rota. CALL s.block {"pager": "rota-\\u0037"}', "wait": 60}
    with d.remote(role="admin", tenant="acme", url=d.url) as acme:
        held = approval_of(acme.post("/v1/runs", json=wish).json())
        found = [by.get(f"/v1/console/approvals/{held}").json()["traces"][0]["excerpts"] for by in (d.http, acme)]
    texts = [spelled(one)[0] for one in found]
    assert [("«rota-7»" in text, PERSON["ssn"] in text) for text in texts] == [(True, True), (True, False)]


def test_a_tenant_sees_only_its_own_and_not_the_policy(d):
    with d.remote(tenant="acme", url=d.url) as acme, d.remote(tenant="globex", url=d.url) as globex:
        own, hosts = (
            approval_of(client.post("/v1/calls", json={"agent": "a", "tool": "s.other", "wait": 60}).json())
            for client in (acme, d.http)
        )
        d.call("s.isolate")
        listed = [[one["id"] for one in by.get("/v1/console/approvals").json()] for by in (acme, globex, d.http)]
        assert listed == [[own], [], [own, hosts]]
        assert [len(by.get("/v1/console/reviews").json()) for by in (acme, d.http)] == [0, 1]
        assert [by.get(f"/v1/console/approvals/{own}").status_code for by in (acme, globex)] == [200, 404]
        conditions = [by.get(f"/v1/console/approvals/{own}").json()["condition"] for by in (acme, d.http)]
        assert conditions == [None, "size(args) < 9"]
