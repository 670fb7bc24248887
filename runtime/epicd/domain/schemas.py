"""Checks against a tool's own JSON Schema.

Schemas are untrusted: no `$ref` is fetched, no pattern backtracks, and a check takes a bounded number of steps.
A pattern that needs backtracking is left for the server to check.
"""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from fractions import Fraction
from functools import cache, lru_cache
from itertools import count
from json import loads
from typing import Any
from urllib.parse import unquote

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from epicd.domain.patterns import compiled, pattern_fault
from epicd.domain.values import Json, canonical, shorten

_MAX_STEPS = 100_000  # a few lines of `anyOf` and `$ref` can ask for billions
_steps_left: ContextVar[Iterator[int]] = ContextVar("steps_left")


def schema_fault(schema: Json) -> str | None:
    """Returns why this is not a valid JSON Schema, or None."""
    return _schema_fault(canonical(schema))


def argument_fault(schema: Json, arguments: Any) -> str | None:
    """Returns the main way in which the arguments break the schema, or None. An unusable schema fails them."""
    return _argument_fault(canonical(schema), arguments)


def tool_fault(schema_json: str) -> str | None:
    """Returns why calls to a tool with this schema, given as canonical JSON, may be denied whatever they hold."""
    if problem := _schema_fault(schema_json):
        return f"its schema is malformed: {problem}"
    root = DRAFT202012.create_resource(schema := loads(schema_json))
    resolver = Registry().resolver_with_root(root)
    for reference in (part["$ref"] for part in _parts(schema) if isinstance(part.get("$ref"), str)):
        try:
            resolver.lookup(reference)
        except (Unresolvable, AttributeError, TypeError, ValueError):
            return f"its schema refers to {shorten(reference, 200)}, which is not part of it"
    return None


def call_fault(schema_json: str, arguments: Json) -> str | None:
    """Returns why a tool with this schema, given as canonical JSON, cannot take these arguments, or None."""
    if problem := _schema_fault(schema_json):
        return f"the tool's schema is malformed, so nothing can be checked: {problem}"
    if problem := _argument_fault(schema_json, arguments):
        names = loads(schema_json).get("properties") or {}
        hint = f"; it takes {shorten(', '.join(names), 300)}" if names and arguments.keys() - names else ""
        return f"the arguments do not fit the tool's schema: {problem}{hint}"
    return None


def with_defaults(schema: Json, arguments: Json) -> Json:
    """For valid arguments of a configured tool. Also turns 5.0, which JSON Schema accepts as an integer, into 5."""
    properties = schema["properties"]
    defaults = {name: one["default"] for name, one in properties.items() if "default" in one}
    whole = {name: int(value) for name, value in arguments.items() if properties[name]["type"] == "integer"}
    return defaults | arguments | whole


def require_checkable(schema: Json) -> Json:
    """Raises ValueError unless every keyword can be enforced here. For schemas that no server checks again."""
    if problem := schema_fault(schema):
        raise ValueError(f"not a JSON Schema: {problem}")
    if problem := next(_unchecked(schema), None):
        raise ValueError(problem)
    return schema


def referenced(root: Json, reference: str) -> object | None:
    """Returns the part of the schema that a `$ref` points to, or None if it is missing or in another document."""
    head, *steps = unquote(reference).split("/")
    target: Any = root
    try:
        for step in steps:
            target = target[int(step) if isinstance(target, list) else step.replace("~1", "/").replace("~0", "~")]
    except (LookupError, ValueError, TypeError):
        return None
    return target if head == "#" else None


def _unchecked(schema: Json) -> Iterator[str]:
    for part in _parts(schema):
        by_pattern = part.get("patternProperties")
        for pattern in (part.get("pattern"), *(by_pattern if isinstance(by_pattern, dict) else ())):
            if isinstance(pattern, str) and (problem := pattern_fault(pattern)):
                yield f"RE2 cannot match the pattern {pattern}: {problem}"
        if isinstance(part.get("format"), str):
            yield f"format: {part['format']} would not be checked; use a pattern"


def _parts(part: object) -> Iterator[Json]:
    if isinstance(part, dict):
        yield part
        part = [item for key, item in part.items() if key not in ("const", "enum", "default", "examples")]
    for item in part if isinstance(part, list) else ():
        yield from _parts(item)


def _argument_fault(text: str, arguments: Any) -> str | None:
    _steps_left.set(count(_MAX_STEPS, -1))
    try:
        error = best_match(_validator(text).iter_errors(arguments))
    except Unresolvable as unresolved:
        return f"the schema refers to {shorten(str(unresolved.ref), 200)}, which is not part of it"
    except RecursionError:
        return f"checking them takes over {_MAX_STEPS:,} steps, or the schema refers to itself without end"
    except (AttributeError, TypeError, ValueError, ZeroDivisionError):
        return "the schema refers to a part of itself that is no schema"
    if error is None:
        return None
    place = error.json_path.removeprefix("$").removeprefix(".")
    quoted = repr(error.instance)  # the message begins with the value, and a long one would crowd out the cause
    message = error.message.replace(quoted, "the value", 1) if len(quoted) > 200 else error.message
    return shorten(f"{place}: {message}" if place else message, 300)


@lru_cache(maxsize=4096)
def _schema_fault(text: str) -> str | None:
    schema = loads(text)
    try:
        dialect: Any = validators.validator_for(schema, Draft202012Validator)
        dialect.check_schema(schema, format_checker=None)
    except SchemaError as error:
        return shorten(f"{error.json_path}: {error.message}", 300)
    except (RecursionError, TypeError, AttributeError):
        return "it is malformed or nested too deeply"
    return None


@lru_cache(maxsize=4096)
def _validator(text: str) -> Validator:
    def made_safe(part: Json) -> Json:
        if isinstance(part.get("$schema"), str):
            del part["$schema"]  # it would switch back to the unbounded validator
        if '"patternProperties"' in text:
            part.pop("unevaluatedProperties", None)  # it would match those patterns with `re`
        return part

    dialect = validators.validator_for(loads(text), Draft202012Validator)
    return _bounded(dialect)(loads(text, object_hook=made_safe), registry=Registry())


@cache
def _bounded(dialect: type[Validator]) -> type[Validator]:
    def additional(validator: Any, allowed: Any, instance: Any, schema: Json) -> Any:
        patterns = schema.get("patternProperties", {})
        matched = (
            [name for name in instance if any(_matches(one, name) is not False for one in patterns)]
            if isinstance(instance, dict)
            else []
        )
        named = {"properties": dict.fromkeys([*schema.get("properties", ()), *matched])}
        return dialect.VALIDATORS["additionalProperties"](validator, allowed, instance, named)

    own = {
        "pattern": _pattern,
        "patternProperties": _by_pattern,
        "additionalProperties": additional,
        "uniqueItems": _unique,
        "multipleOf": _multiple,
    }
    keywords = {name: _counted(check) for name, check in {**dialect.VALIDATORS, **own}.items()}
    extended: type[Validator] = validators.extend(dialect, keywords)  # type: ignore[no-untyped-call]
    return extended


def _counted(check: Callable[..., Any]) -> Callable[..., Any]:
    def counted(*arguments: Any) -> Any:
        _step()
        return check(*arguments)

    return counted


def _step() -> None:
    if next(_steps_left.get()) <= 0:
        raise RecursionError


def _matches(pattern: str, text: str) -> bool | None:
    """Returns None if RE2 does not support the pattern."""
    _step()
    shape = compiled(pattern)
    return shape and bool(shape.search(text))


def _pattern(_validator: Any, pattern: str, instance: Any, _schema: Json) -> Iterator[ValidationError]:
    if isinstance(instance, str) and _matches(pattern, instance) is False:
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


def _by_pattern(validator: Any, schemas: Json, instance: Any, _schema: Json) -> Iterator[ValidationError]:
    for name, value in instance.items() if isinstance(instance, dict) else ():
        for pattern, schema in schemas.items():
            if _matches(pattern, name):
                yield from validator.descend(value, schema, path=name)


def _multiple(validator: Any, step: float, instance: Any, _schema: Json) -> Iterator[ValidationError]:
    """Divides the decimals as they were written. In binary, 19.99 is no multiple of 0.01."""
    if validator.is_type(instance, "number") and Fraction(repr(instance)) % Fraction(repr(step)):
        yield ValidationError(f"{instance!r} is not a multiple of {step!r}")


def _unique(_validator: Any, unique: bool, instance: Any, _schema: Json) -> Iterator[ValidationError]:
    if unique and isinstance(instance, list) and len(set(map(canonical, instance))) < len(instance):
        yield ValidationError("its items must all differ")
