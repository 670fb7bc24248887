"""Under `pseudonymized`, only what is known to be harmless reaches a generator."""

import random
import re

import pytest
from bench.pseudonyms import DEVELOPMENT, HELD_OUT, lines
from tests.support.daemon import Daemon
from tests.support.documents import agent, policy, runtime

SALES = [{"shop": f"s{n}", "takings": 900_000 + n, "salary": 700_000, "card": 4111111111111111} for n in range(30)]
TOOLS = [
    {"name": "list_shops", "description": "List the shops.", "inputSchema": {"type": "object"}},
    {"name": "get_order", "inputSchema": {"type": "object", "properties": {"ordno": {"type": "integer"}}}},
]


@pytest.fixture(scope="module")
def d(tmp_path_factory, openai):
    with Daemon(tmp_path_factory.mktemp("allowlist")) as d:
        yield d.write(
            d.wire("erp", TOOLS, spec={"results": {"list_shops": SALES, "get_order": "sent"}}),
            agent("reader", ["erp.*"], generator=openai.generator(), steps=[{"call": "erp.get_order"}]),
            agent("a", ["erp.*"], generator=openai.generator()),
            policy(tiers={"auto": ["erp.*"]}),
        ).start()


@pytest.mark.parametrize("name", DEVELOPMENT | HELD_OUT)
def test_no_name_in_a_log_leaves_and_the_answer_has_it_back(d, openai, name):
    line, private, _ = next(lines((DEVELOPMENT | HELD_OUT)[name], random.Random(name)))
    openai.script = lambda body: body["messages"][-1]["content"]
    run = d.run("What happened?", "reader", event={"line": line})
    sent = openai.requests[0].json["messages"][-1]["content"]
    assert [part for part in private if re.search(rf"\b{re.escape(part)}\b", sent)] == []
    # A telephone number is a personal field, which is not restored.
    assert [part for part in private if part not in run["answer"] and not re.fullmatch("555|01..", part)] == []


def test_ordinary_words_leave_and_a_name_in_the_request_does_not(d, openai):
    d.run("Should I tell ann?", "reader", event={"line": "An account failed to log on from addr:2001:db8::7"})
    assert "An account failed to log on from addr:IP_001" in openai.received
    assert "Should I tell NAME_001?" in openai.received


@pytest.mark.parametrize(
    ("template", "name"),
    [
        ("Warum ist {} seit gestern gesperrt?", "Zorvath"),
        ("¿Por qué está bloqueada la cuenta de {}?", "xiadani"),
        ("Почему заблокирован {}?", "Жумабаев"),
        ("请把{}的账号禁用", "欧阳修远"),
        ("请联系{}处理", "王一"),
        ("{}のアカウントを確認してください", "さくら"),
        ("{} 계정을 차단해줘", "김민준"),
    ],
)
def test_a_request_in_another_language_keeps_its_listed_words_and_no_name(d, openai, template, name):
    openai.script = lambda body: body["messages"][-1]["content"]
    run = d.run(template.format(name), "reader")
    sent = openai.requests[0].json["messages"][-1]["content"]
    assert (template.format("NAME_001") in sent, name in sent, name in run["answer"]) == (True, False, True)


def test_a_word_that_spells_an_initial_and_a_surname_leaves_only_in_a_phrase(d, openai):
    d.run("What happened?", "reader", event={"a": "GET /a.pdf ahead HIER_NONE/-", "b": "moved along the path"})
    assert ("ahead" in openai.received, "moved along the path" in openai.received) == (False, True)


def test_a_neighbouring_field_marks_a_common_word_as_a_name(d, openai):
    d.run("What happened?", "reader", event={"parameters": [{"name": "target_user", "value": "along"}]})
    assert ("along" in openai.received, "USER_001" in openai.received) == (False, True)


def test_a_large_sum_reaches_the_generator_unless_its_column_is_personal(d, openai):
    run = d.run("List the shops. What is the total takings?")
    assert ("27000435" in openai.received, "41111111" in openai.received) == (True, False), run["answer"][-1500:]
    d.run("List the shops. What is the total salary?")
    assert (openai.received.count("computed over"), "21000000" in openai.received) == (2, False)


def test_a_planner_elsewhere_passes_on_a_number_that_it_never_saw(d, openai):
    said = [("erp_get_order", {"ordno": "NUMBER_001"}), "", "Done."]
    openai.script = lambda _body: said.pop(0)
    orchestrator = {key: value for key, value in openai.generator().items() if key != "cache"}
    d.reload(runtime(orchestrator=orchestrator | {"off_host": True}), name="r.d/r.yaml")
    assert d.run("Get order 20481234")["calls"][0]["arguments"] == {"ordno": 20481234}
    assert "20481234" not in openai.received
    assert "ordno" in str(openai.requests[1].json["messages"])
