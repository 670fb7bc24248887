"""Draws table and chart widgets as text."""

import json
from collections.abc import Sequence
from typing import Any

from epicd.cli.output import say, table
from epicd.domain.text import escape_controls
from epicd.domain.values import Json

_BAR_WIDTH, _LINE_WIDTH = 40, 72
_LEVELS = "▁▂▃▄▅▆▇█"


def draw(widget: Json) -> None:
    columns, rows = widget["columns"], widget["rows"]
    if widget["title"]:
        say(escape_controls(widget["title"]))
    if widget["type"] == "table" or not rows:
        # Add an empty column, since `table` truncates the last one.
        table([*map(escape_controls, columns), ""], ([*map(_text, row), ""] for row in rows), empty="It has no rows.")
        return
    labels = [_text(row[0]) for row in rows]
    for place, name in enumerate(columns[1:], 1):
        values = [row[place] if type(row[place]) in (int, float) else None for row in rows]
        if widget["type"] == "line":
            say(escape_controls(f"{name}, from {labels[0]} to {labels[-1]}"))
            say(_line(values))
        else:
            most = max(abs(value or 0) for value in values) or 1
            bars = (("░" if (one or 0) < 0 else "█") * round(abs(one or 0) / most * _BAR_WIDTH) for one in values)
            headings = [escape_controls(columns[0]), escape_controls(name), ""]
            table(headings, zip(labels, values, bars, strict=True), empty="")


def _line(values: Sequence[float | None]) -> str:
    """With more points than columns, each column shows its maximum, so that no spike is lost."""
    known = [value for value in values if value is not None]
    if not known:
        return "  no values"
    low, high, each = min(known), max(known), -(-len(values) // _LINE_WIDTH)
    groups = ([one for one in values[at : at + each] if one is not None] for at in range(0, len(values), each))
    steps = (len(_LEVELS) - 1) / ((high - low) or 1)
    marks = "".join(_LEVELS[min(len(_LEVELS) - 1, round((max(one) - low) * steps))] if one else " " for one in groups)
    return f"  {marks}  {low:g} to {high:g}"


def _text(cell: Any) -> str:
    return "" if cell is None else cell if isinstance(cell, str) else json.dumps(cell)
