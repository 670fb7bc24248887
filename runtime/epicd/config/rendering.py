"""Fills in a template's expressions."""

import json
from datetime import datetime, timedelta
from typing import Any

from epicd.config.expressions import CelEnvironment, ExpressionError
from epicd.config.templates import split
from epicd.domain import times
from epicd.domain.values import Json, as_text


def render(environment: CelEnvironment, value: Any, variables: Json) -> Any:
    """Text that is one expression and nothing else keeps that expression's type."""
    if isinstance(value, dict):
        return {key: render(environment, item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [render(environment, item, variables) for item in value]
    if not isinstance(value, str):
        return value
    parts: list[Any] = split(value)
    parts[1::2] = [as_json(environment.evaluate(expression, variables)) for expression in parts[1::2]]
    return parts[1] if parts[::2] == ["", ""] else "".join(map(as_text, parts))


def as_json(value: Any) -> Any:
    def encode(other: object) -> str:
        if isinstance(other, datetime):
            return times.stamp(other)
        if isinstance(other, timedelta):
            return f"{other.total_seconds():.15g}s"
        raise TypeError

    try:
        return json.loads(json.dumps(value, default=encode, allow_nan=False))
    except (TypeError, ValueError):
        raise ExpressionError("it gave a value that JSON cannot hold") from None
