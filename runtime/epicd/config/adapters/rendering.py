"""Renders adapter templates. A part that reads a missing value is omitted, so optional arguments need no test."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

from epicd.config.adapters import expressions
from epicd.config.adapters.escaping import as_json, stringify
from epicd.config.adapters.expressions import MissingValueError, Variables
from epicd.config.templates import split

DIRECTIVES = ("$if", "$first", "$join", "$of", "$json")
_EARLIER_REPLY = re.compile(r"(?<![\w.])(steps|session|item)\b")


def render(template: Any, variables: Variables, *, sending: bool = False) -> Any:
    """None if the template has no value. Raises ExpressionError or ValueError.

    When `sending`, a value missing from an earlier reply is an error: a write without its target may hit everything.
    """

    def render_part(part: Any) -> Any:
        return render(part, variables, sending=sending)

    if isinstance(template, str):
        return _text(template, variables, sending)
    if isinstance(template, list):
        kept = [value for part in template if (value := render_part(part)) is not None or part is None]
        return kept if kept or not template else None
    if not isinstance(template, dict):
        return template
    if "$if" in template and not expressions.holds(template["$if"], variables):
        return None
    if "$first" in template:
        return next((value for value in map(render_part, template["$first"]) if value is not None), None)
    if "$join" in template:
        parts = render_part(template["$of"])
        return template["$join"].join(map(stringify, parts if isinstance(parts, list) else [parts])) if parts else None
    if "$json" in template:
        return None if (inner := render_part(template["$json"])) is None else as_json(inner)
    fields = {key: part for key, part in template.items() if key != "$if"}
    found = {key: value for key, part in fields.items() if (value := render_part(part)) is not None or part is None}
    return found if found or not fields else None


def render_escaped(template: str, variables: Variables, escape: Callable[[str], str]) -> str:
    """Render text in which every value is required, and is escaped unless it is `raw(...)`."""
    parts = split(template)
    for index in range(1, len(parts), 2):
        if (value := expressions.evaluate(parts[index], variables)) is None:
            raise MissingValueError(f"there is no {parts[index]}")
        parts[index] = stringify(value) if re.fullmatch(r"raw\([^+]*\)", parts[index]) else escape(stringify(value))
    return "".join(parts)


def _text(template: str, variables: Variables, sending: bool) -> Any:
    parts: list[Any] = split(template)
    for index in range(1, len(parts), 2):
        expression = parts[index]
        parts[index] = expressions.optional(expression, variables)
        if parts[index] is None:
            if sending and _EARLIER_REPLY.search(expression) and "?" not in expression:
                raise MissingValueError(f"there is no {expression}")
            return None
    keeps_its_type = len(parts) == 3 and not parts[0] + parts[2] and not isinstance(parts[1], datetime)
    return parts[1] if keeps_its_type else "".join(map(stringify, parts))
