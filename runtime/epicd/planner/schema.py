"""Simplifies a tool's schema to one form that the rules can walk and a grammar can express.

The form is looser than the original schema, against which every call is still validated.
"""

from functools import lru_cache
from json import dumps, loads

from epicd.domain.errors import InvalidError
from epicd.domain.schemas import referenced
from epicd.domain.values import Json

MAX_ALTERNATIVES = 8
_MAX_DEPTH = 6  # A deeper value may be any JSON.
_MAX_REFERENCES = 16  # in a row
_MAX_NODES = 4000
_TYPES = ("string", "integer", "number", "boolean", "array", "object")
_KEPT = frozenset(
    "description default examples format pattern minLength maxLength minimum maximum exclusiveMinimum exclusiveMaximum "
    "multipleOf minItems maxItems".split()
)


def simplify_schema(schema: Json) -> Json:
    """Resolve `$ref`, `allOf`, `oneOf`, `const` and null. Raises InvalidError."""
    return _simplified(dumps(schema))


def alternatives(node: Json) -> list[Json]:
    return list(node.get("anyOf", [node]))


@lru_cache(maxsize=512)
def _simplified(text: str) -> Json:
    root = loads(text)
    try:
        return _Walk(root).simplify({"type": "object"} | root, 0)
    except (TypeError, AttributeError, RecursionError) as error:
        raise InvalidError("it is malformed or nested too deeply") from error


class _Walk:
    def __init__(self, root: Json) -> None:
        self._root = root
        self._nodes = 0

    def simplify(self, node: object, depth: int) -> Json:
        if depth > _MAX_DEPTH or self._nodes > _MAX_NODES:
            return {}
        options = [self._plain(branch, depth) for branch in self._branches(node, 0)]
        if len(options) > 1 and all("enum" in one for one in options):
            return options[0] | {"enum": [value for one in options for value in one["enum"]]}
        return options[0] if len(options) == 1 else {"anyOf": options}

    def _plain(self, node: Json, depth: int) -> Json:
        plain = {key: value for key, value in node.items() if key in _KEPT and value is not None}
        given = node.get("type", "object" if "properties" in node else "array" if "items" in node else [])
        if types := [one for one in ([given] if isinstance(given, str) else given) if one in _TYPES]:
            plain["type"] = types[0] if len(types) == 1 else types
        if values := [one for one in ([node["const"]] if "const" in node else node.get("enum", ())) if one is not None]:
            plain["enum"] = values
        required = _required(node)
        if "object" in types and (members := {name: {} for name in required} | node.get("properties", {})):
            allowed = {name: member for name, member in members.items() if member is not False}
            plain["properties"] = {name: self.simplify(member, depth + 1) for name, member in allowed.items()}
            plain["required"] = [name for name in allowed if name in required]
        if isinstance(node.get("items"), dict) and "prefixItems" not in node:
            plain["items"] = self.simplify(node["items"], depth + 1)
        return plain

    def _branches(self, node: object, followed: int) -> list[Json]:
        """One copy of the node for each of its alternatives other than null."""
        self._nodes += 1
        if followed > _MAX_REFERENCES or self._nodes > 4 * _MAX_NODES:
            raise InvalidError("it refers to itself without end, or is too large")
        if not isinstance(node, dict):
            return [{}]
        found = [{key: value for key, value in node.items() if key not in ("$ref", "allOf", "anyOf", "oneOf")}]
        choices = [[part] for part in node.get("allOf", ())] + [node[key] for key in ("anyOf", "oneOf") if key in node]
        for choice in choices + ([[self._target(node["$ref"])]] if "$ref" in node else []):
            options = [branch for option in choice for branch in self._branches(option, followed + 1)]
            options = [option for option in options if option.get("type") != "null"] or options or [{}]
            if len(options) > 1 and all("const" in option for option in options):
                options = [{"enum": [option["const"] for option in options]}]
            found = [_merged(base, option) for base in found for option in options][:MAX_ALTERNATIVES]
        return found

    def _target(self, reference: str) -> object:
        if (target := referenced(self._root, reference)) is None:
            raise InvalidError(f"it refers to {reference[:200]}, which is not part of it")
        return target


def _required(node: Json) -> list[str]:
    return node["required"] if isinstance(node.get("required"), list) else []


def _merged(base: Json, other: Json) -> Json:
    merged = other | base
    if "properties" in merged:
        merged["properties"] = base.get("properties", {}) | other.get("properties", {})
    if "required" in merged:
        merged["required"] = [*_required(base), *_required(other)]
    return merged


def for_grammar(node: Json) -> Json:
    """Forbid unknown keys, and drop the limits that a grammar enforces badly, for example by cutting text short."""
    kept: Json = {key: node[key] for key in ("type", "enum", "required", "minItems", "maxItems") if key in node}
    if "anyOf" in node:
        kept["anyOf"] = [for_grammar(one) for one in node["anyOf"]]
    if "items" in node:
        kept["items"] = for_grammar(node["items"])
    if "properties" in node:
        members = {name: for_grammar(one) for name, one in node["properties"].items()}
        kept |= {"properties": members, "additionalProperties": False}
    if "enum" in kept:  # Some schemas list the choices for a list's items on the list itself.
        choices = {"enum": kept.pop("enum")}
        return kept | {"items": choices} if kept.get("type") == "array" else choices
    return kept
