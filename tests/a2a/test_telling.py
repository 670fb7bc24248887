"""What is left out of an answer, and the configuration of a card."""

import asyncio
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.support.documents import loaded

from epicd.agent import correlation
from epicd.agent.local_answer import local_answer
from epicd.config.documents import a2a_card
from epicd.daemon.a2a.answers import RunTree, answer
from epicd.domain.calls import Call, CallState
from epicd.domain.errors import EpicdError
from epicd.domain.runs import RunState
from epicd.planner.rules.rule_planner import ask_for_values as question_for
from epicd.policy.redaction import Redactor

REGIME = SimpleNamespace(redactor=Redactor(), config=SimpleNamespace(servers={"netwall": None}))
AGENT = "kind: Agent\nname: a\ntools: [s.read]\na2a: "
TEXT = st.lists(st.sampled_from(["\n", "\r", "  ", "(", ") ", ":", "é", "x", " gave:", "\u2028"]), max_size=6).map(
    "".join
)
ENDINGS = st.sampled_from([CallState.SUCCEEDED, CallState.FAILED, CallState.DENIED, CallState.EXPIRED])


def account(calls, *notes, **children):
    stored = local_answer(calls, notes)
    run = SimpleNamespace(
        state=RunState.COMPLETED, answer=stored, generated_text=None, research=None, notes=(), request=""
    )
    return RunTree(run, calls, children, ())


def told(calls, *notes, **children):
    return asyncio.run(answer(REGIME, SimpleNamespace(excerpt=None), account(calls, *notes, **children)))


def test_the_answer_of_a_run_that_served_a_call_is_retold_too():
    denied = Call(id="d", tool="netwall.wipe", arguments={}, sources={}, state=CallState.DENIED, reason='rule "mine"')
    child = account([denied])
    call = Call(
        id="c", tool="netwall.ask", arguments={}, sources={}, state=CallState.SUCCEEDED, result=child.run.answer
    )
    assert told([call], c=child) == "ask gave: wipe was denied, and did not run"


@given(st.lists(st.tuples(ENDINGS, TEXT, TEXT), min_size=1, max_size=4))
def test_no_reason_parameter_or_schema_is_told_whatever_the_calls_hold(made):
    calls = [
        Call(
            id=str(number),
            tool="netwall.read_tool_doc" if number else "netwall.read",
            arguments={"hidden": before},
            sources={},
            state=state,
            reason=None if state is CallState.SUCCEEDED else f"{before}hidden{after}hidden",
            result=f"{before}{'hidden' * number}{after}" if state is CallState.SUCCEEDED else None,
        )
        for number, (state, before, after) in enumerate(made)
    ]
    text = told(calls, "It stopped early.")
    assert "hidden" not in text
    assert "netwall" not in text
    assert text.endswith("\nIt stopped early.")


@pytest.mark.parametrize(
    ("question", "wanted"),
    [
        (
            "netwall.ban needs ip (An address (v4) and its mask) and why and ttl (In sec…",
            "ban needs ip and why and ttl",
        ),
        ("netwall.ban needs ip (An addr… and why (Free text)", "ban needs ip and why"),
        ("The request gives no valid call to netwall.ban (ttl: 9 is over 5)", "The request gives no valid call to ban"),
    ],
)
def test_a_question_names_what_is_wanted_and_quotes_no_schema(question, wanted):
    assert told([], f"{question}. What should it be?") == f"{wanted}. What should it be?"


def test_what_is_left_out_is_recognised_as_its_writers_word_it_today():
    slots = [SimpleNamespace(name="ip", gist="An address"), SimpleNamespace(name="why", gist="")]
    question = question_for("netwall.ban", slots)
    seen = correlation.describe(SimpleNamespace(kind="host", names=["web-01", "WEB-01"], servers=["edr", "netwall"]))
    assert told([], seen, question.message) == "ban needs ip and why. What should they be?"

    many = [
        Call(id=str(n), tool="netwall.read", arguments={}, sources={}, state=CallState.SUCCEEDED) for n in range(22)
    ]
    assert told(many) == "read succeeded.\n" * 20 + "2 more calls succeeded."


@pytest.mark.parametrize(
    ("setting", "fault"),
    [
        ("{skills: [x, {id: x}]}", 'two skills have the id "x"'),
        ("{skills: [{id: x, tool: s.read}]}", 'did you mean "tools"'),
        ("{skills: [{id: x, tools: s.wipe}]}", '"s.wipe" is not within the tools of "a"'),
        ("{skills: [{id: x, persona: p}]}", 'no Persona "p" is defined'),
        ("{publik: true}", 'did you mean "public"'),
    ],
)
def test_a_faulty_card_is_refused(setting, fault):
    with pytest.raises(EpicdError, match=fault):
        loaded(AGENT + setting)


def test_the_extra_is_named_when_it_is_missing(monkeypatch):
    monkeypatch.setattr(a2a_card, "find_spec", lambda name: None)
    assert not loaded(AGENT + "false").agents["a"].a2a.enabled
    with pytest.raises(EpicdError, match=r"main.yaml:4: .*pip install .*\[a2a\]"):
        loaded(AGENT + "true", name="a.d/main.yaml")
