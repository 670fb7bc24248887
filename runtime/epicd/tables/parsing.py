"""Finds the tables in a text, whatever its format."""

import ast
import json
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from epicd.domain.errors import InvalidError, TooLargeError
from epicd.domain.text import pluralize
from epicd.domain.values import MAX_DEPTH, storable
from epicd.tables.grids import grid
from epicd.tables.lines import labelled_records, lines_table
from epicd.tables.nested import JsonTableFinder
from epicd.tables.table import Table

MAX_TEXT = 32 << 20  # characters
_WEB_PAGE = re.compile(r"\s*+<(?:!doctype html|html|head|body)\b", re.IGNORECASE)
_JSON_START = re.compile(r"\s*+(?:\{\s*+[\"'}]|\[\s*+(?:[\[{\"'\]]|-?[\d.]++\s*+[,\]]))")
_PYTHON_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|True|False|None""")
# Comments, a code fence, a spreadsheet's `sep=;`, or a title with a colon or an empty row after it.
_PREAMBLE = re.compile(r"(?:(?:#|//|```|sep=).*+\n|.{0,200}:\n|(?:[^,;\t\n]{1,200}[,;\t]*+\n){0,3}[ ,;\t]*+\n){1,12}")
_SPACE = re.compile(r"\s*+")
_COLOURS = re.compile(r"\x1b\[[\d;]{0,20}m")


@lru_cache(maxsize=4)
def tables_in(text: str) -> tuple[Table, ...]:
    """Gives at least one table. Raises InvalidError or TooLargeError, whose message begins with "it"."""
    if len(text) > MAX_TEXT:
        raise TooLargeError(f"it is larger than {MAX_TEXT >> 20} MiB")
    try:
        return tuple(_tables(text))
    except RecursionError:
        raise TooLargeError(f"it is nested more than {MAX_DEPTH} deep") from None


def main_table(tables: tuple[Table, ...]) -> Table:
    """The first list that has rows, unless a later list outside it has more."""
    outer = [one for one in tables if not any(one.name.startswith(f"{other.name}.") for other in tables if other.size)]
    if not tables[0].name and tables[0].is_a_list:
        return tables[0]
    return max(outer, key=lambda one: (one.is_a_list and len(one.columns) > 1, one.is_a_list, one.size))


def _tables(text: str) -> list[Table]:
    text = _COLOURS.sub("", storable(text).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
    if _WEB_PAGE.match(text):
        raise InvalidError("it is a web page, and not data")
    if _JSON_START.match(text):
        return _json_tables(text)
    if preamble := _PREAMBLE.match(text):
        body = text[preamble.end() :].rstrip().removesuffix("```")
        with suppress(InvalidError):
            if found := _json_tables(body) if _JSON_START.match(body) else [*filter(None, [grid(body)])]:
                return found
    if table := grid(text):
        return [table]
    lines = [line for line in text.split("\n") if line.strip()]
    if records := labelled_records(lines):
        return JsonTableFinder(_tables).tables(records if len(records) > 1 else records[0])
    return [lines_table(lines)]


def _json_tables(text: str) -> list[Table]:
    """Parse one JSON value, several in a row, or a Python literal."""
    if text.lstrip("[{ \n").startswith("'"):
        text = _PYTHON_TOKEN.sub(_as_json, text)
    decoder, documents, broken, at = json.JSONDecoder(), list[Any](), 0, 0
    while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        end = text.find("\n", at) % (len(text) + 1)
        try:
            # A parse error costs time for all the text before it, so after the first, read one line at a time.
            document, length = decoder.raw_decode(text[at:end]) if broken else decoder.raw_decode(text, at)
        except ValueError:
            broken, at = broken + 1, end
        else:
            documents.append(document)
            at = length + at * bool(broken)
    records = [one for one in documents if isinstance(one, dict | list)]
    if broken > len(records):
        raise InvalidError("it begins as JSON, but is damaged or cut short")
    tables = JsonTableFinder(_tables).tables(records[0] if len(records) == 1 else records)
    for table in tables if broken else ():
        table.gap = f"{pluralize(broken, 'line is', 'lines are')} not JSON"
    return tables


def _as_json(token: re.Match[str]) -> str:
    try:
        return json.dumps(ast.literal_eval(token[0]))
    except (SyntaxError, ValueError):
        return token[0]
