"""Rewrites a tool's schema into a form that every provider takes. A provider refuses a whole request for one tool.

The result may be looser than the original, against which the gate checks each call.
"""

from typing import Any

from epicd.domain.schemas import referenced, schema_fault
from epicd.domain.values import Json, canonical

_MAX_INLINED, _MAX_DEPTH = 50_000, 24  # characters and levels; references past either limit are not followed
_BY_NAME = ("properties", "patternProperties", "dependentSchemas")
_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
_SINGLE = ("items", "additionalProperties", "unevaluatedProperties", "propertyNames", "contains", "not")
_CONDITIONS = ("if", "then", "else")
_DROPPED = ("$schema", "$id", "id", "$ref", "$defs", "definitions", "dependencies", "additionalItems")
_AT_THE_TOP = ("title", "description", "additionalProperties", "patternProperties")


def for_providers(schema: Json) -> Json:
    """Returns a plain object schema in draft 2020-12, with no references, and with `items` in every array."""
    try:
        portable = _flattened(_rewritten(schema, _References(schema), ("#",)))
        if not schema_fault(portable):
            return portable
    except (AttributeError, TypeError, RecursionError):
        pass
    names = schema.get("properties")
    return {"type": "object", "properties": {name: {} for name in names} if isinstance(names, dict) else {}}


class _References:
    """Looks up references within a budget, since a few of them can expand to gigabytes."""

    def __init__(self, root: Json) -> None:
        self._root, self._room = root, _MAX_INLINED

    def target(self, reference: str) -> Json:
        target = referenced(self._root, reference) if self._room > 0 else None
        self._room -= len(canonical(target))
        return target if isinstance(target, dict) else {}


def _rewritten(node: Any, references: _References, followed: tuple[str, ...]) -> Json:
    if not isinstance(node, dict):
        return {}
    if isinstance(reference := node.get("$ref"), str) and len(followed) < _MAX_DEPTH and reference not in followed:
        siblings = {key: value for key, value in node.items() if key != "$ref"}
        return _rewritten(references.target(reference) | siblings, references, (*followed, reference))

    def child(value: Any) -> Json:
        return _rewritten(value, references, followed)

    node = _in_current_draft(node)
    result = {key: value for key, value in node.items() if key not in _DROPPED}
    for key, value in result.items():
        if key in _BY_NAME:
            result[key] = {name: child(one) for name, one in value.items() if one is not False}
        elif key in _LISTS:
            result[key] = [child(one) for one in value]
        elif key == "items" or (key in (*_SINGLE, *_CONDITIONS) and isinstance(value, dict)):
            result[key] = child(value)
    types = result.get("type")
    if types == "array" or (isinstance(types, list) and "array" in types):
        result.setdefault("items", {})
    return result


def _in_current_draft(old: Json) -> Json:
    """Converts what drafts 3 to 7 wrote differently, and drops keywords that are null."""
    node = {key: value for key, value in old.items() if value is not None or key in ("default", "const")}
    if isinstance(node.get("items"), list) and (items := node.pop("items")):
        node["prefixItems"] = items
    for limit, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and limit in node:
            node[exclusive] = node.pop(limit)
    if isinstance(node.get("required"), bool):
        del node["required"]
    members = node.get("properties", {}).items()
    if marked := [name for name, one in members if isinstance(one, dict) and one.get("required") is True]:
        node["required"] = list(dict.fromkeys([*node.get("required", ()), *marked]))
    return node


def _flattened(node: Json) -> Json:
    """Merges the parts and the alternatives into one object. The description says which arguments go together."""
    parts = [_flattened(one) for one in node.get("allOf", ())]
    groups = [[_flattened(one) for one in node[key]] for key in ("anyOf", "oneOf") if node.get(key)]
    conditional = [_flattened(node[key]) for key in ("then", "else") if isinstance(node.get(key), dict)]
    properties: Json = {}
    for part in (node, *parts):
        for name, member in part.get("properties", {}).items():
            properties[name] = member | properties.get(name, {})
    required = [name for part in (node, *parts) for name in part.get("required", ())]
    notes = [part["description"] for part in (node, *parts) if part.get("description")]
    for options in (*groups, conditional):
        for name in dict.fromkeys(name for one in options for name in one["properties"]):
            forms = [one["properties"][name] for one in options if name in one["properties"]]
            properties.setdefault(name, _any_of(forms))
    for options in groups:
        needs = [one.get("required", []) for one in options]
        required += [name for name in needs[0] if all(name in one for one in needs)]
        if all(needs) and len(sets := dict.fromkeys(", ".join(one) for one in needs)) > 1:
            notes.append(f"Give one of these sets of arguments: {'; '.join(sets)}.")
    flat = {key: node[key] for key in _AT_THE_TOP if key in node} | {"type": "object", "properties": properties}
    flat |= {"description": " ".join(notes)} if notes else {}
    return flat | ({"required": list(dict.fromkeys(required))} if required else {})


def _any_of(forms: list[Json]) -> Json:
    distinct = list({canonical(one): one for one in forms}.values())
    if len(distinct) > 1 and all("const" in one or "enum" in one for one in distinct):
        values = {canonical(value): value for one in distinct for value in one.get("enum", [one.get("const")])}
        has_one_type = "type" in distinct[0] and all(one.get("type") == distinct[0]["type"] for one in distinct)
        return ({"type": distinct[0]["type"]} if has_one_type else {}) | {"enum": list(values.values())}
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}
