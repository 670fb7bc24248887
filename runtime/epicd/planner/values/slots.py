"""A tool's schema as flat lists of slots to fill, with what each one's name and description say that it wants."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from typing import Any
from urllib.parse import unquote

from epicd.domain.errors import InvalidError
from epicd.domain.schemas import argument_fault
from epicd.domain.values import Json
from epicd.planner.text.quantities import Unit
from epicd.planner.text.words import name_words, stems
from epicd.planner.values import hints

MAX_SLOTS = 128
MAX_FORMS = 4
_MAX_DEPTH = 5
_MAX_NODES = 2000
_MAX_DESCRIPTION = 600
_CHECKED = ("pattern", "minLength", "maxLength", "minimum", "maximum", "multipleOf", "minItems", "maxItems")

Path = tuple[str | int, ...]


@dataclass(frozen=True, eq=False)
class Slot:
    path: Path
    schema: Json  # with references resolved and alternatives chosen
    required: bool  # by the object that holds it
    holder: Path = ()  # the innermost optional object around it; the slot is needed only if that is given

    @cached_property
    def name(self) -> str:
        return next((step for step in reversed(self.path) if isinstance(step, str)), "")

    @cached_property
    def label(self) -> str:
        return " ".join(name_words(self.name[:100]))

    @cached_property
    def description(self) -> str:
        return " ".join(str(self.schema.get("description", ""))[:_MAX_DESCRIPTION].split())

    @cached_property
    def gist(self) -> str:
        """The description without its examples and defaults."""
        return hints.gist(self.description)

    @cached_property
    def name_stems(self) -> frozenset[str]:
        return stems(self.name[:100])

    @cached_property
    def gist_stems(self) -> frozenset[str]:
        return stems(self.gist) - self.name_stems

    @cached_property
    def needed(self) -> bool:
        return self.required and not self.holder

    @cached_property
    def types(self) -> frozenset[str]:
        given = self.schema.get("type", "array" if "items" in self.schema else ["string", "number"])
        return frozenset([given] if isinstance(given, str) else given)

    @cached_property
    def options(self) -> list[Any]:
        if "const" in self.schema:
            return [self.schema["const"]]
        return [option for option in self.schema.get("enum", ()) if option is not None]

    @cached_property
    def kind(self) -> str:
        if "array" in self.types:
            return "list" if self.item.kind not in ("list", "literal") else "literal"
        if self.types - {"null"} == {"boolean"} or {"true", "false"} <= {str(o).lower() for o in self.options}:
            return "flag"
        if self.options:
            return "choice"
        if "string" in self.types:
            return "text"
        return "number" if self.types & {"integer", "number"} else "literal"

    @cached_property
    def item(self) -> "Slot":
        """For a list: a slot for one of its items."""
        items = self.schema.get("items")
        return Slot(self.path, {"description": self.description} | (items if isinstance(items, dict) else {}), True)

    @cached_property
    def default(self) -> Any:
        stated = self.schema.get("default")
        return stated if stated is not None else hints.default_in(self.description, self.kind)

    @cached_property
    def examples(self) -> list[str]:
        listed = self.schema.get("examples")
        given = [example for example in listed if isinstance(example, str)] if isinstance(listed, list) else []
        return (given + hints.examples_in(self.description))[:12]

    @cached_property
    def expects(self) -> frozenset[str]:
        """The kinds of identifier or of moment that it is said to take."""
        return hints.expected(self.label, self.gist, self.description, self.schema, self.examples)

    @cached_property
    def unit(self) -> Unit | None:
        return hints.unit_of(self.label, self.description)

    def mentions(self, pattern: str) -> bool:
        return bool(re.search(pattern, f"{self.label} {self.description}", re.IGNORECASE))

    def accepts(self, value: object) -> bool:
        limits = {key: self.schema[key] for key in _CHECKED if key in self.schema}
        limits |= {
            key: bound for key, bound in self.schema.items() if key.startswith("exclusiveM") and bound is not True
        }
        if isinstance(value, list) and "array" in self.types and not all(map(self.item.accepts, value)):
            return False
        if self.options and self.kind != "list" and value not in self.options:
            return False
        return argument_fault(limits | {"type": self.schema.get("type", _ANY)}, value) is None


_ANY = ["string", "number", "boolean", "array", "object"]
Form = tuple[Slot, ...]


def forms(schema: Json) -> list[Form]:
    """One list of slots for each way to meet the schema's `anyOf` and `oneOf`, up to MAX_FORMS."""
    try:
        found = _Walk(schema).forms({"properties": {}} | schema, (), True, ())
    except (TypeError, AttributeError, RecursionError) as error:
        raise InvalidError("it is malformed or nested too deeply") from error
    if any(sum(slot.needed for slot in form) > MAX_SLOTS for form in found):
        raise InvalidError(f"it has more than {MAX_SLOTS} required values")
    return [_capped(form) for form in found]


def _capped(form: Form) -> Form:
    kept = set(sorted(form, key=lambda slot: not slot.needed)[:MAX_SLOTS])
    return tuple(slot for slot in form if slot in kept)


def assemble(values: Iterable[tuple[Path, Any]]) -> Json:
    """The arguments that hold each value at its path."""
    arguments: Json = {}
    for path, value in values:
        place: Any = arguments
        for step, following in zip(path, [*path[1:], None], strict=True):
            made = value if following is None else [] if isinstance(following, int) else {}
            if isinstance(place, list):
                place += [] if place else [made]
                place = place[0]
            else:
                place = place.setdefault(step, made)
    return arguments


def values_at(arguments: Json, path: Path) -> list[Any]:
    """The value at the path, or nothing."""
    node: Any = arguments
    for step in path:
        node = node.get(step) if isinstance(node, dict) else node[0] if isinstance(node, list) and node else None
    return [] if node is None else [node]


def leaves(schema: Json, arguments: Json) -> list[tuple[Slot, Any]]:
    """Each number, text and flag in the arguments, with its slot. One that the schema lacks gets a bare slot."""
    slots: dict[Path, Slot] = {}
    with suppress(InvalidError):
        slots = {slot.path: slot for form in forms(schema) for slot in form}

    def walk(path: Path, value: Any, slot: Slot | None) -> Iterator[tuple[Slot, Any]]:
        if isinstance(value, dict):
            for key, member in value.items():
                yield from walk((*path, key), member, slots.get((*path, key)))
        elif isinstance(value, list):
            for member in value:
                yield from walk((*path, 0), member, slot.item if slot and slot.kind == "list" else None)
        elif value is not None:
            yield slot or Slot(path, {}, required=False), value

    return list(islice(walk((), arguments, None), _MAX_NODES))


class _Walk:
    def __init__(self, root: Json) -> None:
        self._root = root
        self._nodes = 0

    def forms(self, node: object, path: Path, required: bool, holder: Path) -> list[Form]:
        if node is False or len(path) > _MAX_DEPTH or (self._nodes > _MAX_NODES and (holder or not required)):
            return [()]
        branches = self._branches(node)
        return [form for branch in branches for form in self._forms(branch, path, required, holder)][:MAX_FORMS] or [()]

    def _forms(self, node: Json, path: Path, required: bool, holder: Path) -> list[Form]:
        inner = holder if required else path
        if node.get("properties") or not path:
            wanted = node.get("required", ())
            members = {name: {} for name in wanted} | node.get("properties", {})
            parts = [self.forms(member, (*path, name), name in wanted, inner) for name, member in members.items()]
            return [tuple(slot for part in chosen for slot in part) for chosen in islice(product(*parts), MAX_FORMS)]
        if node.get("prefixItems") and "items" not in node:
            node = node | {"items": node["prefixItems"][0]}
        if not isinstance(node.get("items"), dict):
            return [(Slot(path, node, required, holder),)]
        items = self._branches(node["items"])[:1] or [{}]
        whole = (
            Slot(
                path, node | {"items": {"type": "object"} if "properties" in items[0] else items[0]}, required, holder
            ),
        )
        return [*self.forms(items[0], (*path, 0), True, inner), whole] if items[0].get("properties") else [whole]

    def _branches(self, node: object, depth: int = 0) -> list[Json]:
        """The node without `$ref`, `allOf`, `anyOf` or `oneOf`: once for each alternative other than null."""
        self._nodes += 1
        if depth > 16 or self._nodes > 4 * _MAX_NODES:
            raise InvalidError("it refers to itself without end, or is too large")
        if not isinstance(node, dict):
            return [{}]
        found = [{key: value for key, value in node.items() if key not in ("$ref", "allOf", "anyOf", "oneOf")}]
        choices = [[part] for part in node.get("allOf", ())] + [node[key] for key in ("anyOf", "oneOf") if key in node]
        for choice in choices + ([[self._target(node["$ref"])]] if "$ref" in node else []):
            options = [branch for option in choice for branch in self._branches(option, depth + 1)]
            options = [option for option in options if option.get("type") != "null"] or options
            if len(options) > 1 and all("const" in option or "enum" in option for option in options):
                options = [{"enum": [value for one in options for value in one.get("enum", [one.get("const")])]}]
            found = [_merged(base, option) for base, option in islice(product(found, options), MAX_FORMS)]
        return found

    def _target(self, reference: str) -> object:
        target: Any = self._root
        head, *steps = unquote(reference).split("/")
        try:
            for step in steps:
                target = target[int(step) if isinstance(target, list) else step.replace("~1", "/").replace("~0", "~")]
        except (LookupError, ValueError):
            head = ""
        if head != "#":
            raise InvalidError(f"it refers to {reference[:200]}, which is not part of it")
        return target


def _merged(base: Json, other: Json) -> Json:
    merged = other | base
    if "properties" in merged:
        merged["properties"] = base.get("properties", {}) | other.get("properties", {})
    if "required" in merged:
        merged["required"] = [*base.get("required", ()), *other.get("required", ())]
    return merged
