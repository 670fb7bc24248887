"""Converts a specification's schema into plain JSON Schema of bounded size, with no references."""

from contextlib import suppress
from typing import Any

from epicd.cli.importing.reading import as_dict, as_list, prose, text_of
from epicd.cli.importing.spec import Spec, UnsupportedError
from epicd.domain.values import Json

KINDS = ("string", "integer", "number", "boolean", "array", "object")
_MAX_DEPTH, _MAX_PARTS = 6, 150
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
_BOUNDS = {"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}
_UNCHECKED = "not if multipleOf patternProperties propertyNames prefixItems contains dependentRequired".split()
_LEFT_TO_THE_API = "Part of a schema is left for the API to check, since"


class _TooManyPartsError(Exception):
    pass


def merge(spec: Spec, schema: Any) -> Json:
    """Follow `$ref` and merge `allOf`. Where parts conflict, the first wins."""
    whole: Json = {}
    properties: dict[str, list[Any]] = {}
    required: list[str] = []
    waiting, seen = [schema], set()
    while waiting:
        if (node := waiting.pop()) is None or id(node) in seen:
            continue
        seen.add(id(node))
        try:
            part = spec.resolve(node)
        except UnsupportedError as error:
            spec.note(f"{_LEFT_TO_THE_API} {error}")
            whole["additionalProperties"] = True
            continue
        whole = part | whole
        required += [name for name in as_list(part.get("required")) if isinstance(name, str)]
        for name, one in as_dict(part.get("properties")).items():
            properties.setdefault(name, []).append(one)
        waiting += reversed(as_list(part.get("allOf")))
        spec.spend(len(whole) + len(properties) + len(required))
    folded = {name: parts[0] if len(parts) == 1 else {"allOf": parts} for name, parts in properties.items()}
    whole.pop("allOf", None)
    if _contradicts_its_choices(spec, whole):
        del whole["type"]
    return whole | {"properties": folded, "required": list(dict.fromkeys(required))}


def kinds_of(schema: Json) -> list[str]:
    """The types that a merged schema allows, apart from null. Empty if the schema does not say."""
    given = as_list(schema.get("type")) or [schema.get("type")]
    implied = ["object"] if schema["properties"] else ["array"] if "items" in schema else []
    return [kind for kind in KINDS if kind in given] or implied


def writable_properties(spec: Spec, schema: Json) -> dict[str, Json]:
    """A merged schema's properties, each merged, without the read-only ones."""
    properties = {name: merge(spec, one) for name, one in schema["properties"].items()}
    return {name: one for name, one in properties.items() if one.get("readOnly") is not True}


def inline_refs(spec: Spec, schema: Json) -> Json:
    """Copy a merged schema, to the greatest depth that fits the size limit."""
    for depth in range(_MAX_DEPTH, 0, -1):
        with suppress(_TooManyPartsError):
            return _Inliner(spec).of(schema, depth)
    return _Inliner(spec).of(schema, 0)


class _Inliner:
    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._parts_left = _MAX_PARTS

    def of(self, schema: Json, depth: int) -> Json:
        self._parts_left -= 1
        if self._parts_left < 0:
            raise _TooManyPartsError
        copy = self._own_keywords(schema)
        choices = as_list(schema.get("oneOf") or schema.get("anyOf"))
        inner = {key: schema[key] for key in ("items", "additionalProperties") if as_dict(schema.get(key))}
        if not depth:
            if choices or inner or schema["properties"]:
                self._spec.note(f"{_LEFT_TO_THE_API} it is very large or holds itself")
            return copy
        copy |= {key: self.of(merge(self._spec, one), depth - 1) for key, one in inner.items()}
        if choices and not schema.get("nullable"):
            # Not oneOf: choices that are cut short, or told apart by a discriminator, may overlap.
            copy["anyOf"] = [self.of(merge(self._spec, one), depth - 1) for one in choices]
        if properties := writable_properties(self._spec, schema):
            copy["properties"] = {name: self.of(one, depth - 1) for name, one in properties.items() if name != "<<"}
        if required := [name for name in schema["required"] if name in properties]:
            copy["required"] = required
        return copy

    def _own_keywords(self, schema: Json) -> Json:
        kinds = kinds_of(schema)
        nullable = schema.get("nullable") or schema.get("x-nullable") or "null" in as_list(schema.get("type"))
        allowed = kinds + ["null"] * bool((kinds and nullable) or schema.get("type") == "null")
        copy: Json = {"type": allowed[0] if len(allowed) == 1 else allowed} if allowed else {}
        if description := prose(schema.get("description"), 200):
            copy["description"] = description
        values = [schema["const"]] if "const" in schema else as_list(schema.get("enum"))
        self._spec.spend(len(values))
        if scalars := [one for one in values if one is not None and not isinstance(one, dict | list)]:
            # Authors of YAML forget the quotes, and generators put an array's enum beside its items.
            members = [text_of(one) if kinds == ["string"] else one for one in scalars]
            fits = {"array", "object"}.isdisjoint(kinds) and (not kinds or _typed(scalars, kinds))
            copy |= {"enum": members + [None] * bool(nullable)} if fits else {}
        copy |= {key: schema[key] for key in ("format", "pattern") if isinstance(schema.get(key), str)}
        copy |= {key: schema[key] for key in _COUNTS if type(schema.get(key)) is int and schema[key] >= 0}
        for bound, exclusive in _BOUNDS.items():
            for key, source in ((exclusive if schema.get(exclusive) is True else bound, bound), (exclusive, exclusive)):
                if type(schema.get(source)) in (int, float) and abs(schema[source]) < 2**63:
                    copy[key] = schema[source]
        if schema.get("uniqueItems") is True:
            copy["uniqueItems"] = True
        for key in _UNCHECKED:
            if key in schema:
                self._spec.note(f"{_LEFT_TO_THE_API} it uses {key}")
        return copy


def _contradicts_its_choices(spec: Spec, schema: Json) -> bool:
    """Some generators write a `type` that no choice of `oneOf` has, so that no value could match."""
    try:
        given = [spec.resolve(one).get("type") for one in as_list(schema.get("oneOf") or schema.get("anyOf"))]
    except UnsupportedError:
        return False
    return bool(given) and schema.get("type") in KINDS and all(one in KINDS and one != schema["type"] for one in given)


def _typed(values: list[Any], kinds: list[str]) -> bool:
    return "string" in kinds or not any(isinstance(one, str) for one in values)
