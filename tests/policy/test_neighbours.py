"""Secrets and personal fields that only their surroundings name, and the parsers that find those surroundings."""

import json
import time

import pytest
import yaml
from hypothesis import given, seed
from hypothesis import strategies as st
from tests.support.secret_forms import ORDINARY, PERSONAL_FORMS, SECRET_FORMS

from epicd.domain.tabular import tables
from epicd.domain.values import scalars
from epicd.knowledge.bases.prose import cut
from epicd.policy.excerpts import Excerpts
from epicd.policy.known_secrets import restore
from epicd.policy.outlines import Leaf, outlines
from epicd.policy.redaction import Redactor
from epicd.policy.secret_parameters import secret_values

SECRET = "Zq8vLm3Kp0Xw7Rt5Yh2N"
redactor = Redactor()
PIECES = ["password", "phone", "name", "value", "- ", "  ", "\n", "|", "---", *":=,;\"'\\[]{}<>/ x7"]
NOISE = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)
PHONES = st.lists(st.integers(10**6, 10**7 - 1).map(lambda number: f"555 {number}"), min_size=1, max_size=80)
LAYOUTS = st.sampled_from(["{},{},{}\n", "{}\t{}\t{}\n", "{:8}{:14}{}\n", "| {} | {} | {} |\n"])


@pytest.mark.parametrize("form", SECRET_FORMS)
def test_a_secret_is_hidden_once_and_can_be_restored(form):
    shown = redactor.without_secrets(text := form.replace("@@", SECRET, 1))
    assert (SECRET in shown, "[secret]" in shown, redactor.without_secrets(shown)) == (False, True, shown)
    hidden, withheld = redactor.withhold(text)
    assert (SECRET in hidden, restore(hidden, withheld)) == (False, text)


@pytest.mark.parametrize("form", PERSONAL_FORMS)
def test_a_personal_value_is_hidden(form):
    assert redactor.without_personal(form.replace("@@", "555 0143")) == form.replace("@@", "[personal]")


@pytest.mark.parametrize("text", ORDINARY)
def test_counts_verdicts_cursors_and_identifiers_are_kept(text):
    assert redactor.without_either(text) == text


def test_hidden_keys_do_not_collapse():
    assert len(redactor.without_either({f"078-05-112{n}": n for n in range(3)})) == 3
    assert len(redactor.without_either({"ghp" + f"_{SECRET}{n}": n for n in range(3)})) == 3


def test_a_schema_declares_a_secret_through_references_that_form_a_cycle():
    login = {"anyOf": [{"$ref": "#/$defs/L"}, {"properties": {"word": {"format": "password"}}}]}
    schema = {"$defs": {"L": login}, "properties": {"all": {"items": {"$ref": "#/$defs/L"}}}}
    assert secret_values({"all": [{"word": "plum", "user": "ann"}]}, schema) == ["plum"]


@seed(18)
@given(NOISE)
def test_the_parsers_take_any_text_and_stay_within_it(text):
    spans = [
        span for outline in outlines(text) for span in (one.span for one in scalars(outline) if isinstance(one, Leaf))
    ]
    spans += [cell[1:] for table in tables(text) for row in table.rows for cell in row.cells]
    assert all(0 <= start <= end <= len(text) for start, end in spans)
    assert restore(*redactor.withhold(text)) == text


@seed(18)
@given(st.lists(st.sampled_from(["spec", "env", None]), max_size=6), st.sampled_from([yaml.dump, json.dumps, repr]))
def test_a_pair_is_found_at_any_depth_in_any_notation(path, spell):
    value = [{"name": "DB_PASSWORD", "value": SECRET}, {"name": "REGION", "value": "eu-west-1"}]
    for key in path:
        value = {key: value, "other": 1} if key else [value]
    shown = redactor.without_secrets(f"# dump\n{spell(value)}")
    assert (SECRET in shown, "eu-west-1" in shown) == (False, True)


@seed(18)
@given(PHONES, LAYOUTS, st.data())
def test_no_part_of_a_table_shows_a_personal_cell(phones, layout, data):
    text = layout.format("Name", "Phone", "Team") + "".join(layout.format("ann", one, "red") for one in phones)
    start = data.draw(st.integers(0, len(text)))
    parts = [*cut(text, 200), Excerpts(text, redactor.personal).cut(start, data.draw(st.integers(start, len(text))))]
    assert not any(map(str.isdigit, "".join(map(redactor.without_personal, parts))))
    assert all(one in "".join(parts) for one in phones)


@pytest.mark.parametrize(
    "unit",
    [
        "password=",
        "token: {",
        "cookie: a=b; ",
        'phone,b\n"',
        "key: |\n",
        "<pass>",
        "- ",
        "login('a', ",
        "radius key ",
        "net use x ",
        "password for a ",
        "insert into t (password) values ('a'",
        " a0=x a1=-p",
        'password" {',
    ],
)
def test_time_grows_with_the_text_and_no_faster(unit):
    def seconds(size):
        started = time.process_time()
        redactor.without_either("password phone\n" + unit * (size // len(unit)))
        return time.process_time() - started

    assert seconds(100_000) < 30 * seconds(10_000) + 0.1
