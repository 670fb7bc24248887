"""Tools' schemas in the dialects that servers really write."""

import json
import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.support.daemon import Daemon
from tests.support.documents import agent, policy

from epicd.domain.schema_repair import repaired
from epicd.domain.schemas import argument_fault, schema_fault

DRAFT_4, DRAFT_7 = ({"$schema": f"http://json-schema.org/draft-0{n}/schema#"} for n in (4, 7))
PAIR = {"items": [{"type": "string"}, {"type": "integer"}], "additionalItems": False}
MISSING = object()
# The schema of the argument `v`, a value that fits it, one that does not, and more of the tool's schema.
CASES = [
    ({"minimum": 0, "exclusiveMinimum": True}, 1, 0, {}),
    ({"maximum": 5, "exclusiveMaximum": True}, 4, 5, DRAFT_7),
    ({"minimum": 0, "exclusiveMinimum": False}, 0, -1, {}),
    ({"type": "number", "exclusiveMinimum": True}, 0, "0", DRAFT_4),
    ({"minimum": 0, "exclusiveMinimum": True}, 1, 0, DRAFT_4),
    ({"exclusiveMaximum": 5, "maximum": 9}, 4, 5, DRAFT_4),
    (PAIR, ["a", 1], [1, "a"], {}),
    (PAIR, ["a", 1], ["a", 1, 2], {}),
    (PAIR, ["a", 1], [1, "a"], DRAFT_7),
    ({"type": "string", "required": True}, "a", MISSING, {}),
    ({"type": "string", "required": False}, MISSING, 1, DRAFT_7),
    ({"required": True, "properties": {"n": {"required": True}}}, {"n": 1}, {}, {}),
    ({"$ref": "#/$defs/d"}, [2], [1], {"$defs": {"d": {"items": {"minimum": 1, "exclusiveMinimum": True}}}}),
    ({"anyOf": [PAIR | {"type": "array"}, {"type": "null"}]}, None, [1], {}),
    ({"properties": {"n": {}, "required": ["n"]}}, {"n": 1}, {}, {}),
    ({"properties": {"required": {"type": "boolean"}, "items": {}}}, {"required": True}, {"required": 1}, {}),
    ({"const": {"required": True}}, {"required": True}, {}, {}),
    ({}, 1, MISSING, {"required": "v"}),
    ({"type": "object", "properties": [], "required": None, "description": None}, {}, 1, {}),
    ({"type": "Int", "maximum": "10"}, 10, 11, {}),
    ({"type": "string", "nullable": True, "examples": "a", "$id": "#/properties/v"}, None, 1, {}),
    ("string", "a", 1, {}),
    ({"multipleOf": 0.01}, 19.99, 19.995, {}),
    ({"multipleOf": 0.1}, 0.3, 0.35, DRAFT_7),
    ({"multipleOf": 3}, 3.0, 10**30, {}),
]
BROKEN = {"get_typo": {"type": "text"}, "get_dangling": {"$ref": "#/$defs/gone"}}


def tool(name, value, **more):
    return {"name": name, "inputSchema": {"type": "object", "properties": {"v": value}, **more}}


@pytest.fixture(scope="module")
def d(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("schemas"), scripted=True) as d:
        tools = [tool(f"t{n}", value, **more) for n, (value, _, _, more) in enumerate(CASES)]
        server = d.wire(tools=[*tools, *(tool(*one) for one in BROKEN.items())])
        yield d.write(server, agent(), policy(tiers={"auto": ["s.*"]})).start()


@pytest.mark.parametrize("number", range(len(CASES)))
def test_a_schema_is_enforced_as_its_author_meant_it(d, number):
    good, bad = (d.call(f"s.t{number}", {} if one is MISSING else {"v": one})["calls"][0] for one in CASES[number][1:3])
    assert (good["state"], bad["state"]) == ("succeeded", "denied"), good["reason"]
    assert "do not fit the tool's schema" in bad["reason"]


def test_a_schema_with_no_plain_meaning_denies_and_the_list_of_tools_says_why(d):
    assert [d.call(f"s.{name}", {"v": "a"})["calls"][0]["state"] for name in BROKEN] == ["denied", "denied"]
    typo, dangling = (line for line in d.ctl("tools").stdout.splitlines() if "TROUBLE" in line)
    assert ("its schema is malformed" in typo, "refers to #/$defs/gone" in dangling) == (True, True)
    assert "$.properties.v.type" in d.ctl("tools", "show", "s.get_typo").stdout


def test_a_tool_that_was_pinned_as_its_server_wrote_it_is_not_held(daemon):
    offered = tool("read", {"type": "string", "required": True})
    daemon.write(daemon.wire(tools=[offered]), agent(), policy()).start().stop()
    with closing(sqlite3.connect(daemon.state / "epicd.db")) as store, store:
        store.execute(
            "UPDATE pins SET tool = json_set(tool, '$.schema', json(?))", [json.dumps(offered["inputSchema"])]
        )
    assert daemon.start().call("s.read", {"v": "a"})["state"] == "completed"


KEYWORDS = "type items properties required minimum exclusiveMinimum anyOf additionalItems $schema $id".split()
LEAVES = st.sampled_from([None, True, False, 0, 1.5, "1", "string", "array", "v", [], *DRAFT_4.values()])
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYWORDS), inner, max_size=3)
)


@given(st.dictionaries(st.sampled_from(KEYWORDS), VALUES, max_size=3), VALUES)
def test_a_repair_never_fails_and_changes_no_verdict_of_a_valid_schema(schema, value):
    before, once = json.dumps(schema), repaired(schema)
    assert json.dumps(schema) == before
    if not schema_fault(schema):
        assert (schema_fault(once), bool(argument_fault(once, value))) == (None, bool(argument_fault(schema, value)))


@given(st.integers(-(10**9), 10**9), st.sampled_from(["0.01", "0.05", "0.001", "2.5"]))
def test_every_multiple_of_a_decimal_fits_and_nothing_between(count, step):
    fits = (
        not argument_fault({"multipleOf": float(step)}, float((count + Decimal(by)) * Decimal(step)))
        for by in ("0", ".5")
    )
    assert [*fits] == [True, False]
