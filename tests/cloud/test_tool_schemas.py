"""What is sent of a tool's schema."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from epicd.egress.tool_schemas import for_providers

TEXT = {"type": "string"}


def taking(*required, **properties):
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


@pytest.mark.parametrize(
    ("schema", "sent"),
    [
        ({}, taking()),
        (taking("ip", ip=TEXT | {"pattern": "^1"}, id=TEXT, items=TEXT),) * 2,
        (taking(a={"type": ["array", "null"]}), taking(a={"type": ["array", "null"], "items": {}})),
        (taking(a={"anyOf": [{"type": "array"}]}), taking(a={"anyOf": [{"type": "array", "items": {}}]})),
        (taking(a={"default": {"type": "array"}}),) * 2,
        ({"allOf": [taking("a", a=TEXT), taking(b=TEXT)]}, taking("a", a=TEXT, b=TEXT)),
        (
            taking(a=TEXT, b=TEXT) | {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]},
            taking(a=TEXT, b=TEXT) | {"description": "Give one of these sets of arguments: a; b."},
        ),
        (
            {"oneOf": [taking("by", by={"const": "ip"}, a=TEXT), taking("by", by={"const": "name"})]},
            taking("by", by={"enum": ["ip", "name"]}, a=TEXT),
        ),
        ({"$ref": "#/$defs/a~1b", "$defs": {"a/b": taking("a", a=TEXT)}}, taking("a", a=TEXT)),
        (taking(child={"$ref": "#"}, far={"$ref": "other.json#/a"}), taking(child={}, far={})),
        (taking(a=TEXT) | {"not": {"required": ["b"]}, "enum": [{}]}, taking(a=TEXT)),
        (
            taking(n={"minimum": 0, "exclusiveMinimum": True, "required": True}, t={"type": "array", "items": [TEXT]}),
            taking("n", n={"exclusiveMinimum": 0}, t={"type": "array", "prefixItems": [TEXT], "items": {}}),
        ),
        (taking(a={"type": "str"}), taking(a={})),
    ],
)
def test_each_form_is_sent_as_a_plain_object(schema, sent):
    assert for_providers(schema) == sent


def test_references_that_multiply_stay_small():
    levels = {str(n): taking(**{name: {"$ref": f"#/$defs/{n + 1}"} for name in "abcd"}) for n in range(20)}
    levels["20"] = {"description": "x" * 5000}
    assert len(json.dumps(for_providers({"$ref": "#/$defs/0", "$defs": levels}))) < 100_000


NAMES = st.sampled_from("abc")
SCHEMAS = st.recursive(
    st.sampled_from([{}, TEXT, {"type": "array"}, {"const": 1}, {"enum": ["x", 1]}, {"$ref": "#/$defs/list"}]),
    lambda inner: st.fixed_dictionaries(
        {},
        optional={
            "properties": st.dictionaries(NAMES, inner, max_size=2),
            "required": st.lists(NAMES, unique=True, max_size=2),
            **dict.fromkeys(["anyOf", "oneOf", "allOf"], st.lists(inner, min_size=1, max_size=2)),
        },
    ),
    max_leaves=8,
)


def parts(value):
    if isinstance(value, dict):
        yield value
    for one in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from parts(one)


@settings(max_examples=150)
@given(SCHEMAS)
def test_any_schema_is_sent_in_a_form_that_providers_take(schema):
    sent = for_providers(schema | {"$defs": {"list": {"type": "array"}}})
    Draft202012Validator.check_schema(sent)
    assert sent["type"] == "object" and not sent.keys() & {"anyOf", "oneOf", "allOf", "enum", "not"}
    assert all("$ref" not in one and (one.get("type") != "array" or "items" in one) for one in parts(sent))
