"""All of epicctl's output. Control characters are escaped, so untrusted text cannot control the terminal."""

import json
import sys
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Annotated

import typer

from epicd.domain.text import escape_controls
from epicd.domain.values import Json, shorten

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Column = str | tuple[str, str | Callable[[Json], object]]  # a field, or a heading with a field or a function


def say(text: str = "", *, aside: bool = False) -> None:
    """With `aside`, print to stderr, so that a pipe gets only the result."""
    print(escape_controls(text, keep="\n\t"), file=sys.stderr if aside else sys.stdout, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def show(value: object, text: str, *, as_json: bool) -> None:
    if as_json:
        print_json(value)
    else:
        say(text)


def inline(value: object) -> str:
    """A value as JSON on one line, not truncated."""
    return escape_controls(json.dumps(value, ensure_ascii=False))


def local_time(stamp: str | None) -> str:
    return datetime.fromisoformat(stamp).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z") if stamp else ""


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, empty: str) -> None:
    """The last column is truncated; `--json` shows it in full."""
    cells = [[escape_controls("" if cell is None else str(cell)) for cell in row] for row in rows]
    if not cells:
        say(empty)
        return
    cells.insert(0, [heading.upper() for heading in headings])
    widths = [max(_width(row[column]) for row in cells) for column in range(len(headings) - 1)]
    for *first, last in cells:
        padded = (cell + " " * (width - _width(cell) + 2) for cell, width in zip(first, widths, strict=True))
        print(("".join(padded) + shorten(last, 120)).rstrip())


def show_table(items: Sequence[Json], columns: Sequence[Column], empty: str, *, as_json: bool) -> None:
    if as_json:
        print_json(items)
        return
    pairs = [(column, column) if isinstance(column, str) else column for column in columns]
    rows = ([item[value] if isinstance(value, str) else value(item) for _, value in pairs] for item in items)
    table([heading for heading, _ in pairs], rows, empty=empty)


def time_column(heading: str, field: str = "created_at") -> Column:
    return heading, lambda item: local_time(item[field])


def fields(pairs: Iterable[tuple[str, object]], *, aside: bool = False) -> None:
    for label, value in pairs:
        if value:
            say(f"  {label:<11}{escape_controls(str(value))}", aside=aside)


def _width(text: str) -> int:
    return len(text) + (0 if text.isascii() else sum(unicodedata.east_asian_width(char) in "WF" for char in text))
