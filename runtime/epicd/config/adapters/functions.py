"""The functions that adapters add to CEL."""

import csv
import io
import json
import uuid
from base64 import b64encode
from collections.abc import Callable
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from cel_expr_python import cel

from epicd.config.adapters import escaping
from epicd.domain.times import parse_duration
from epicd.domain.values import Json

_T = cel.Type
_SCALARS = (_T.STRING, _T.INT, _T.DOUBLE, _T.BOOL)

NOW: ContextVar[datetime | None] = ContextVar("now", default=None)  # fixed per call, so that all pages use one time


def parse_time(text: str) -> datetime:
    """Parse a date or time (UTC by default), or a duration that counts back from now."""
    now = NOW.get() or datetime.now(UTC).replace(microsecond=0)
    try:
        if text[-1:].lower() in ("s", "m", "h", "d"):
            return now - parse_duration(text.removeprefix("-"))
        time = now if text == "now" else datetime.fromisoformat(text)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError(f'"{text}" is not a time; write 2026-01-31T09:00:00Z, or 24h for a day ago') from None


def csv_rows(text: str) -> list[Json]:
    try:
        return list(csv.DictReader(io.StringIO(text.strip(), newline=""), restkey="_rest", strict=True))
    except csv.Error as error:
        raise ValueError(str(error)) from None


def _basic(user: str, password: str) -> str:
    return "Basic " + b64encode(f"{user}:{password}".encode()).decode()


def _unwrap(fields: Json, key: str) -> Json:
    return {name: value[key] if isinstance(value, dict) and key in value else value for name, value in fields.items()}


def _of_scalar(escape: Callable[[str], str]) -> Callable[[Any], str]:
    return lambda value: escape(escaping.stringify(value))


# By name: the return type, the parameter types of each overload, and the implementation.
FUNCTIONS: dict[str, tuple[cel.Type, list[list[cel.Type]], Callable[..., Any]]] = {
    **{
        name: (_T.STRING, [[kind] for kind in (*_SCALARS, _T.TIMESTAMP)], _of_scalar(escape))
        for name, escape in escaping.ESCAPES.items()
    },
    "without": (_T.STRING, [[_T.STRING, _T.STRING]], escaping.without),
    "json": (_T.STRING, [[kind] for kind in (*_SCALARS, _T.LIST, _T.MAP)], escaping.as_json),
    "basic": (_T.STRING, [[_T.STRING, _T.STRING]], _basic),
    "uuid": (_T.STRING, [[]], lambda: str(uuid.uuid4())),
    "moment": (_T.TIMESTAMP, [[_T.STRING]], parse_time),
    "millis": (_T.INT, [[_T.TIMESTAMP]], lambda time: round(time.timestamp() * 1000)),
    "strftime": (_T.STRING, [[_T.TIMESTAMP, _T.STRING]], lambda time, form: time.astimezone(UTC).strftime(form)),
    "parse_json": (_T.DYN, [[_T.STRING]], json.loads),
    "parse_csv": (_T.LIST, [[_T.STRING]], csv_rows),
    "values": (_T.LIST, [[_T.MAP]], lambda fields: [fields[key] for key in sorted(fields)]),
    "merge": (_T.MAP, [[_T.MAP, _T.MAP]], lambda first, second: first | second),
    "record": (_T.MAP, [[_T.LIST, _T.LIST]], lambda names, row: dict(zip(names, row, strict=False))),
    "unwrap": (_T.MAP, [[_T.MAP, _T.STRING]], _unwrap),
}
