"""EPICD_TEST_SECOND_MODEL may name a GGUF file of another architecture, to put through the same tests."""

import json
import math
import os
import re

import pytest
from tests.support.models import MODEL, loaded

from epicd.domain.errors import ConflictError, InvalidError
from epicd.domain.models import CallFormat, ModelPrompt
from epicd.domain.schemas import argument_fault

ASKED = ModelPrompt("Answer briefly.", ["What is the capital of France?"])
STEM = "The capital of France is"


@pytest.fixture(params=[MODEL, *filter(None, [os.environ.get("EPICD_TEST_SECOND_MODEL")])])
def models(request):
    return loaded(request.param, 256)


def test_the_model_knows_what_it_should_and_its_chances_add_up(models):
    chances = models.language.choose(ASKED, STEM, [" Rome.", " Paris.", " Paris, Texas.", " Parma."])
    assert max(chances) == chances[1] > chances[0] + 3
    assert sum(map(math.exp, chances)) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "integer"},
        {"enum": ["x y", 7]},
        {"type": "array", "items": {"type": "boolean"}, "minItems": 2, "maxItems": 2},
        {"type": "object", "properties": {"n": {"type": "number"}}, "required": ["n"], "additionalProperties": False},
    ],
)
def test_a_value_keeps_to_its_schema_whatever_was_asked(models, schema):
    text, chance = models.language.write(ModelPrompt("", ["Write 2 + 2 as JSON."]), '{"sum":', schema)
    assert (argument_fault(schema, json.loads(text)), chance <= 0) == (None, True)


def test_a_wrong_draft_changes_nothing(models):
    for draft in ("", '"Paris"}', '"Lyon"}'):
        assert models.language.write(ASKED, '{"capital":', {"type": "string"}, draft)[0] == '"Paris"'


def test_a_schema_that_no_grammar_can_hold_is_an_error(models):
    with pytest.raises(InvalidError, match="no grammar can hold it"):
        models.language.write(ASKED, '{"a":', {"type": "array", "minItems": 3, "maxItems": 1})


def test_only_what_a_prompt_adds_is_evaluated(models):
    counts = []
    watched, lead = models.with_progress(counts.append), "Be brief. " * 20
    for system, word in (("one", "France"), ("another", "Spain"), ("one", "Italy")):
        counts.clear()
        watched.choose(ModelPrompt(system, [f"{lead}Name the capital of {word}."]), "", ["Paris", "Rome"])
    assert 0 < sum(counts) < 15


def test_work_can_be_stopped_and_the_model_goes_on(models):
    def stop(_tokens):
        raise ConflictError("enough")

    with pytest.raises(ConflictError, match="enough"):
        models.with_progress(stop).complete(ModelPrompt("long", ["word " * 150]), 20)
    assert models.language.choose(ASKED, STEM, [" Paris", " Rome"])[0] > -0.1


def test_free_generation_ends_with_the_models_turn_or_its_limit():
    language = loaded(MODEL, 256).language  # a second model may be a base one, which knows no turns
    (whole, ended), (start, start_ended) = language.complete(ASKED, 100), language.complete(ASKED, 2)
    assert "Paris" in whole and whole.startswith(start) and (ended, start_ended) == (True, False)
    assert language.call_format() == CallFormat()


def test_a_likelihood_is_of_the_replys_first_tokens(models):
    language = models.language
    right, wrong = (f"The capital of France is {city}." for city in ("Paris", "Lyon"))
    assert language.likelihood(ASKED, wrong, 20) < language.likelihood(ASKED, right, 20) < 0
    assert language.likelihood(ASKED, wrong, 4) == pytest.approx(language.likelihood(ASKED, right, 4), abs=0.2)


def test_text_beyond_the_context_is_refused_and_the_model_goes_on(models):
    with pytest.raises(InvalidError, match="context holds 256"):
        models.language.choose(ModelPrompt("", ["word " * 300]), "", ["a", "b"])
    for system in "abcde":  # Together they overfill the context, so the older ones make room.
        assert models.language.choose(ModelPrompt(system, [f"{system} " * 150]), "", ["0", "1"])


def test_a_reply_keeps_to_its_grammar(models):
    grammar = 'start: "SELECT " COLUMN (", " COLUMN)? " FROM t"\nCOLUMN: "fan" | "rack"'
    text, log_prob = models.language.generate(
        ModelPrompt("", ["Write SQL for the name and age of each user."]), grammar
    )
    assert re.fullmatch(r"SELECT (fan|rack)(, (fan|rack))? FROM t", text) and log_prob < 0


def test_a_reply_goes_on_past_a_place_where_its_grammar_may_end(models):
    counting = ModelPrompt("Count to 4.", ["Count.", "1 2 3 4", "Count.", "1 2 3 4", "Count."])
    assert models.language.generate(counting, 'start: /[0-9]/ (" " /[0-9]/)*')[0] == "1 2 3 4"


def test_a_faulty_grammar_is_refused(models):
    with pytest.raises(InvalidError, match="no grammar can hold it"):
        models.language.generate(ASKED, "start: missing")
