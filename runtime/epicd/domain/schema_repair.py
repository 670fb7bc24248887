"""Rewrites the parts of a tool's schema that are in another dialect, where their meaning is plain.

Servers mix old drafts and OpenAPI into schemas that MCP reads as JSON Schema 2020-12. No limit is loosened: a part with
no plain meaning is left as it is, and calls to that tool are denied.
"""

from typing import Any

from jsonschema import Draft3Validator, Draft4Validator, Draft202012Validator, validators

from epicd.domain.values import Json, parse_or_text

_HOLD_A_SCHEMA = frozenset(
    "items additionalItems unevaluatedItems contains additionalProperties unevaluatedProperties propertyNames "
    "not if then else".split()
)
_HOLD_A_LIST = frozenset("items prefixItems allOf anyOf oneOf".split())
_HOLD_A_MAP = frozenset("properties patternProperties dependentSchemas $defs definitions".split())
_HOLD_A_NUMBER = frozenset(
    "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems".split()
)
_BOUNDS = {"exclusiveMinimum": ("minimum", max), "exclusiveMaximum": ("maximum", min)}
_TYPES = {
    **{name: name for name in ("string", "integer", "number", "boolean", "array", "object", "null")},
    **{"str": "string", "int": "integer", "long": "integer", "float": "number", "double": "number"},
    **{"bool": "boolean", "list": "array", "dict": "object", "any": "any"},
}


def repaired(schema: Json) -> Json:
    """A valid schema stays as it is, except that OpenAPI's `nullable` takes effect."""
    is_declared = isinstance(schema.get("$schema"), str)
    dialect = validators.validator_for(schema, Draft202012Validator) if is_declared else Draft202012Validator
    return schema if dialect is Draft3Validator else dict(_repaired(schema, dialect))


def _repaired(node: Any, dialect: object) -> Any:
    if not isinstance(node, dict):
        return node
    # Go writes null for a keyword that is not set, and PHP writes an empty object as [].
    node = {key: value for key, value in node.items() if value is not None or key in ("const", "default")}
    node |= {key: {} for key in node.keys() & (_HOLD_A_MAP | _HOLD_A_SCHEMA) if node[key] == []}
    for key in node.keys() & _HOLD_A_NUMBER:
        if isinstance(node[key], str) and _is_a_number(number := parse_or_text(node[key])):
            node[key] = number
    _repair_type(node)
    _repair_required(node, is_draft_4=dialect is Draft4Validator)
    _repair_bounds(node, is_draft_4=dialect is Draft4Validator)
    if dialect is Draft202012Validator:
        _repair_for_2020(node)
    if not isinstance(node.get("examples", []), list):
        node["examples"] = [node["examples"]]
    for key, value in node.items():
        if key in _HOLD_A_LIST and isinstance(value, list):
            node[key] = [_repaired(one, dialect) for one in value]
        elif key in _HOLD_A_MAP and isinstance(value, dict):
            node[key] = {name: _repaired(_from_type_name(one), dialect) for name, one in value.items()}
        elif key in _HOLD_A_SCHEMA:
            node[key] = _repaired(_from_type_name(value), dialect)
    return node


def _from_type_name(node: Any) -> Any:
    return {"type": node} if isinstance(node, str) and node.lower() in _TYPES else node


def _repair_type(node: Json) -> None:
    given = node.get("type")
    names: list[Any] = given if isinstance(given, list) else [given]
    if not all(isinstance(one, str) and one.lower() in _TYPES for one in names):
        return
    names = [*dict.fromkeys([*(_TYPES[one.lower()] for one in names), *["null"] * (node.get("nullable") is True)])]
    if "any" in names:
        del node["type"]
    else:
        node["type"] = names if isinstance(given, list) or len(names) > 1 else names[0]


def _repair_required(node: Json, *, is_draft_4: bool) -> None:
    """Draft 3 and OpenAPI's parameters say `required: true` on the property itself."""
    given = node.get("required")
    names = [given] if isinstance(given, str) else [] if given is None or isinstance(given, bool) else given
    if not isinstance(names, list):
        return
    if isinstance(members := node.get("properties"), dict):
        if isinstance(misplaced := members.get("required"), list) and misplaced:
            names = [*names, *misplaced]
            members = node["properties"] = {name: one for name, one in members.items() if name != "required"}
        names = [
            *names,
            *(name for name, one in members.items() if isinstance(one, dict) and one.get("required") is True),
        ]
    if not all(isinstance(name, str) for name in names):
        node["required"] = names
    elif names or (given == [] and not is_draft_4):
        node["required"] = [*dict.fromkeys(names)]
    else:
        node.pop("required", None)


def _repair_bounds(node: Json, *, is_draft_4: bool) -> None:
    """Draft 4 and OpenAPI 3.0 mark `minimum` as exclusive with a flag. Later drafts give the number itself."""
    for exclusive, (inclusive, stricter) in _BOUNDS.items():
        given, bound = node.get(exclusive), node.get(inclusive)
        if isinstance(given, bool) and not (is_draft_4 and inclusive in node):
            del node[exclusive]
            if given and inclusive in node:
                node[exclusive] = node.pop(inclusive)
        elif is_draft_4 and _is_a_number(given) and (bound is None or _is_a_number(bound)):
            node[inclusive] = given if bound is None else stricter(node[inclusive], node[exclusive])
            node[exclusive] = node[inclusive] == given


def _repair_for_2020(node: Json) -> None:
    if isinstance(node.get("items"), list) and "prefixItems" not in node:
        node["prefixItems"] = node.pop("items")
        if "additionalItems" in node:
            node["items"] = node.pop("additionalItems")
    if isinstance(node.get("$id"), str) and node["$id"].startswith("#/"):  # generators for draft 7 write these
        del node["$id"]


def _is_a_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
