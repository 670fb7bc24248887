"""Runs the query of `read_table`. The SQL is arbitrary, so this runs in a subprocess."""

import json
import math
from collections.abc import Sequence

from epicd.domain.errors import InvalidError, TooLargeError
from epicd.domain.values import Json, shorten
from epicd.policy.redaction import Redactor
from epicd.tables.engine import open_table
from epicd.tables.parsing import main_table, tables_in

MAX_ROWS = 10_000
MAX_OUTPUT = 16 << 20  # characters


def query(text: str, sql: str, name: str | None, personal_fields: Sequence[str] = ()) -> Json:
    """`name` is the path of a list inside a JSON value."""
    try:
        tables = tables_in(text)
    except (InvalidError, TooLargeError) as error:
        raise type(error)(f"cannot read it as rows: {error}") from None
    table = next((item for item in tables if item.name == name), None) if name else main_table(tables)
    if table is None:
        lists = ", ".join(item.name for item in tables if item.name)
        raise InvalidError(f'it has no list at "{name}"' + f"; it has {shorten(lists, 300)}" * bool(lists))
    outcome: Json = {"rows": [], "read": table.size} | ({"incomplete": table.gap} if table.gap else {})
    if not table.columns:  # An empty result has no columns for the query to name.
        return outcome
    is_personal = Redactor(personal_fields=personal_fields).is_personal
    for column in table.columns:  # Mask first: a query can rename a column, which would disguise a personal field.
        column.cells = ["[personal]" if is_personal(column.name, cell) else cell for cell in column.cells]
    with open_table(table, table.columns) as engine:
        try:
            found = engine.run(sql, MAX_ROWS)
        except InvalidError as error:
            columns = shorten(", ".join(column.name for column in table.columns), 500)
            raise InvalidError(f"{error}; the columns are {columns}") from None
    outcome["rows"] = [dict(zip(found.names, map(_as_json, row), strict=True)) for row in found.rows]
    if found.is_cut or len(json.dumps(outcome)) > MAX_OUTPUT:
        raise TooLargeError(f"the query gives more than {MAX_ROWS:,} rows or {MAX_OUTPUT >> 20} MiB; narrow it")
    return outcome


def _as_json(cell: object) -> object:
    if isinstance(cell, bytes):
        return cell.hex()
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell
