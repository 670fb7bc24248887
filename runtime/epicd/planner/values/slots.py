"""Flattens a tool's schema into lists of slots, each with what its name and description say it takes."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from itertools import islice, product
from json import dumps, loads
from typing import Any

from epicd.domain.errors import InvalidError
from epicd.domain.schemas import argument_fault
from epicd.domain.tools import Tool
from epicd.domain.values import Json, value_at
from epicd.knowledge.stemming import light_stem
from epicd.planner.schema import alternatives, simplify_schema
from epicd.planner.text.lexicon import CLOSING_CUES, CLOSING_NAMES, OPENING_CUES, OPENING_NAMES
from epicd.planner.text.quantities import Unit
from epicd.planner.text.synonyms import things
from epicd.planner.text.words import name_words, stems
from epicd.planner.values import hints

MAX_SLOTS = 128
MAX_FORMS = 4
_MAX_DESCRIPTION = 600
_CHECKED = ("pattern", "minLength", "maxLength", "minimum", "maximum", "multipleOf", "minItems", "maxItems")

Path = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Slot:
    path: Path
    schema: Json  # with references resolved and alternatives chosen
    required: bool  # by the object that contains it
    holder: Path = ()  # the innermost optional object around it; the slot is needed only if that is given

    @cached_property
    def name(self) -> str:
        return self.path[-1] if self.path else ""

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
        return list(self.schema.get("enum", ()))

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
        return Slot(self.path, {"description": self.description} | alternatives(self.schema.get("items", {}))[0], True)

    @cached_property
    def default(self) -> Any:
        is_open_ended = self.label.split()[:1] == ["end"] and "now" in self.examples
        stated = self.schema.get("default", "now" if is_open_ended else None)
        return stated if stated is not None else hints.default_in(self.description, self.kind)

    @cached_property
    def examples(self) -> list[str]:
        listed = self.schema.get("examples")
        given = [example for example in listed if isinstance(example, str)] if isinstance(listed, list) else []
        return (given + hints.examples_in(self.description))[:12]

    @cached_property
    def expects(self) -> frozenset[str]:
        """The kinds of identifier or moment that the slot is described as taking."""
        if self.ticks:
            return frozenset(["datetime"])
        return hints.expected_kinds(self.label, self.gist, self.description, self.schema, self.examples)

    @cached_property
    def ticks(self) -> int:
        """For a number that is a Unix time, how many it counts in a second. Otherwise 0."""
        return hints.ticks_of(f"{self.label} {self.description}") if self.kind == "number" else 0

    @cached_property
    def unit(self) -> Unit | None:
        return None if self.ticks else hints.unit_of(self.label, self.description)

    @cached_property
    def takes_a_query(self) -> bool:
        return self.kind == "text" and hints.is_query(self.label, self.gist, self.examples)

    @cached_property
    def role(self) -> int:
        """1 for the start of a range or a transfer, -1 for its end."""
        words = set(self.label.split())
        return bool(words & OPENING_NAMES) - bool(words & CLOSING_NAMES)

    @property
    def scalar(self) -> "Slot":
        """This slot, or its item if it is a list."""
        return self.item if self.kind == "list" else self

    @property
    def names_a_kind(self) -> bool:
        return self.label.endswith(("kind", "type", "api version", "format", "mode"))

    @property
    def is_an_id(self) -> bool:
        """Whether its value surely has a digit."""
        head = self.label.rpartition(" ")[2]
        is_numbered = head == "key" and bool(self.examples) and all(re.search(r"\d", one) for one in self.examples)
        return (
            self.kind in ("text", "number")
            and (head in ("id", "iid", "number") or is_numbered)
            and not self.is_an_id_or_path
        )

    @property
    def is_an_id_or_path(self) -> bool:
        """Whether `group/name` is one value, though not a file's."""
        return self.kind == "text" and "path" in self.gist_stems and not self.is_a_file

    @property
    def is_a_file(self) -> bool:
        return "path" in self.expects and self.label.endswith(("path", "file", "filename", "file name"))

    @property
    def is_in_urls(self) -> bool:
        """Whether it takes a part of a URL, and never all of one."""
        return self.label.rpartition(" ")[2] in ("id", "iid", "uid", "uuid", "key", "number", "slug", "sha")

    @property
    def is_a_scope(self) -> bool:
        """Whether it could take the first half of `scope/name`."""
        head = self.label.removesuffix(" name").removesuffix(" slug")
        return head.endswith("namespace") or head in ("owner", "org", "organization", "schema", "database")

    @property
    def is_a_limit(self) -> bool:
        return "limit" in things(self.name_stems)

    def agreement(self, cue: str) -> int:
        """1 if a word such as `from` introduces this slot's end of a range, -1 if it introduces the other end."""
        return self.role * ((cue in OPENING_CUES) - (cue in CLOSING_CUES))

    def is_called(self, own: str) -> bool:
        """Whether this stem is the slot's name, a word of it, or a prefix of one, such as `proj`."""
        is_a_prefix = len(own) > 3 and any(one.startswith(own) for one in self.name_stems)
        return is_a_prefix or own in self.name_stems or own == light_stem(self.name.lower())

    def is_abbreviated_as(self, low: str) -> bool:
        """Whether the word could stand for the name, as `db` does for `database` and `-n` for `namespace`."""
        if low.startswith("-") and low[1:2].isalpha():
            return self.label.startswith(low[1:]) and (len(low) > 2 or not self.needed)
        names = (one for one in self.label.split() if len(one) > 7 and one[0] == low[:1])
        return bool(re.fullmatch("[b-df-hj-np-tv-xz]{2}", low)) and any(low[1] in one[3:] for one in names)

    def mentions(self, pattern: str) -> bool:
        return bool(re.search(pattern, f"{self.label} {self.description}", re.IGNORECASE))

    def converted(self, value: Any) -> Any:
        """Convert a number to text, or digits to a number, if that is the slot's type."""
        if self.kind == "text" and not isinstance(value, str):
            return dumps(value)
        is_digits = isinstance(value, str) and value.isdecimal() and len(value) < 19
        return int(value) if self.kind == "number" and is_digits else value

    def accepts(self, value: object) -> bool:
        limits = {key: self.schema[key] for key in _CHECKED if key in self.schema}
        limits |= {key: one for key, one in self.schema.items() if key.startswith("exclusiveM") and one is not True}
        if isinstance(value, list) and "array" in self.types and not all(map(self.item.accepts, value)):
            return False
        if self.options and self.kind != "list" and value not in self.options:
            return False
        return argument_fault(limits | {"type": self.schema.get("type", _ANY)}, value) is None


_ANY = ["string", "number", "boolean", "array", "object"]
SlotSet = tuple[Slot, ...]


def forms(schema: Json) -> list[SlotSet]:
    """One list of slots for each way to meet the schema's `anyOf` and `oneOf`, up to MAX_FORMS."""
    return _forms_of(dumps(schema))


def slots_of(schema: Json) -> SlotSet:
    """The slots of the schema's first alternative. An unusable schema has none."""
    try:
        return forms(schema)[0]
    except InvalidError:
        return ()


def method_of(tool: Tool) -> Slot | None:
    """The required enum that selects what a multi-purpose tool does."""
    return next((slot for slot in slots_of(tool.described_schema) if slot.needed and slot.options), None)


def takes_a_query(tool: Tool) -> bool:
    """Whether the tool is of no use without a query. A filter that may be left out does not count."""
    slots = slots_of(tool.described_schema)
    is_alone = len(slots) == 1 and not slots[0].label.endswith(("filter", "selector"))
    return any(slot.takes_a_query and (slot.needed or is_alone) for slot in slots)


@lru_cache(maxsize=256)
def _forms_of(text: str) -> list[SlotSet]:
    found = _forms(simplify_schema(loads(text)), (), True, ())
    if any(sum(slot.needed for slot in form) > MAX_SLOTS for form in found):
        raise InvalidError(f"it has more than {MAX_SLOTS} required values")
    return [_capped(form) for form in found]


def _forms(node: Json, path: Path, required: bool, holder: Path) -> list[SlotSet]:
    found: list[SlotSet] = []
    for option in alternatives(node):
        if "properties" in option or not path:
            members, inner = option.get("properties", {}).items(), holder if required else path
            parts = [_forms(member, (*path, name), name in option["required"], inner) for name, member in members]
            found += [tuple(slot for part in chosen for slot in part) for chosen in islice(product(*parts), MAX_FORMS)]
        else:
            found.append((Slot(path, option, required, holder),))
    return found[:MAX_FORMS]


def _capped(form: SlotSet) -> SlotSet:
    kept = set(sorted(form, key=lambda slot: not slot.needed)[:MAX_SLOTS])
    return tuple(slot for slot in form if slot in kept)


def assemble(values: Iterable[tuple[Path, Any]]) -> Json:
    """Build arguments with each value at its path."""
    arguments: Json = {}
    for (*holders, name), value in values:
        reduce(lambda place, step: place.setdefault(step, {}), holders, arguments)[name] = value
    return arguments


def values_at(arguments: Json, path: Path) -> list[Any]:
    """A list with the value at the path, or an empty list."""
    return [] if (value := value_at(arguments, path)) is None else [value]


def leaves(schema: Json, arguments: Json, *, keys: bool = False) -> list[tuple[Slot, Any]]:
    """Each number, text and flag in the arguments, with its slot. `keys` adds the keys of free-form objects."""
    try:
        root = simplify_schema(schema)
    except InvalidError:
        root = {}
    return list(_leaves(root, (), arguments, required=True, keys=keys))


def _leaves(node: Json, path: Path, value: Any, *, required: bool, keys: bool) -> Iterator[tuple[Slot, Any]]:
    options = alternatives(node)
    if isinstance(value, dict):
        for key, member in value.items():
            holder = next((one for one in options if key in one.get("properties", ())), None)
            if keys and path and not holder:
                yield Slot(path, {}, required), key
            inner, is_needed = (holder["properties"][key], key in holder["required"]) if holder else ({}, bool(path))
            yield from _leaves(inner, (*path, key), member, required=required and is_needed, keys=keys)
    elif isinstance(value, list):
        item = next((Slot(path, one, required).item.schema for one in options if "items" in one), {})
        for member in value:
            yield from _leaves(item, path, member, required=required, keys=keys)
    elif value is not None:
        yield Slot(path, options[0], required), value
