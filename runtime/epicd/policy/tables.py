"""Names the cells of a table in text, so that a column's heading counts as a field's name."""

import re
from collections.abc import Callable, Iterator

from epicd.domain.tabular import as_record, tables
from epicd.policy.field_context import name_value_keys

_INSERT = re.compile(r"(?i)\binsert into [^\s(]++ ?\(([^()]{1,2000}+)\)\s*+values?")
_SQL_TOKEN = re.compile(r"""\s*+(?:'((?:[^'\\]|''|\\.)*+)'|([(),])|[^\s(),';]++)""")


def cells(text: str, wanted: Callable[[str], object]) -> Iterator[tuple[str, int, int]]:
    """The name, start and end of each wanted cell. In a table of names and values, a row names its own value."""
    yield from (cell for cell in _inserted_values(text) if wanted(cell[0]))
    if "\n" not in text:
        return
    for table in tables(text, lambda headings: any(map(wanted, headings)) or all(name_value_keys(tuple(headings)))):
        columns = {index: heading for index, heading in enumerate(table.headings) if wanted(heading)}
        naming, holding = (
            {table.headings.index(one) for one in keys} for keys in name_value_keys(tuple(table.headings))
        )
        for row in table.rows:
            given = (text[start:end].strip("`*") for column, start, end in row.cells if column in naming)
            own = next(filter(wanted, given), "") if holding else ""
            for column, start, end in row.cells:
                if start < end and (name := columns.get(column) or (column in holding and own)):
                    yield name, start, end


def records(text: str) -> list[dict[str, str]] | None:
    """Each row by its headings, if the text is one table."""
    table = next(tables(text), None)
    if table is None or any(map(str.isalnum, text[: table.start] + text[table.end :])):
        return None
    rows = []
    for row in table.rows:
        values = [""] * (row.cells[-1][0] + 1 if row.cells else 0)
        for column, start, end in row.cells:
            values[column] = f"{values[column]} " * bool(values[column]) + text[start:end].replace('""', '"')
        rows.append({name: value for name, value in as_record(table.headings, values).items() if value})
    return [row for row in rows if row]


def _inserted_values(text: str) -> Iterator[tuple[str, int, int]]:
    """Each quoted value of an SQL INSERT, with its column's name."""
    position = 0
    while statement := _INSERT.search(text, position):
        columns, position = [name.strip(' \n`"[]') for name in statement[1].split(",")], statement.end()
        depth = column = 0
        while (token := _SQL_TOKEN.match(text, position)) and (depth or token[2] in ("(", ",")):
            position, depth = token.end(), depth + {"(": 1, ")": -1}.get(token[2], 0)
            column = column + (token[2] == "," and depth == 1) if depth else 0
            if token[1] and column < len(columns):
                yield columns[column], *token.span(1)
