"""Builds a table or chart as data that any front end can draw."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from epicd.domain.names import did_you_mean
from epicd.domain.values import Json, canonical
from epicd.tools.base import Arguments

MAX_ROWS, MAX_COLUMNS, MAX_CELL = 5000, 50, 2000
_LARGEST = 1e100


class Widget(Arguments):
    type: Literal["table", "bar", "line"] = "table"
    """How to draw it."""
    title: str = Field("", max_length=200)
    """Its title."""
    columns: list[Annotated[str, Field(max_length=200)]] | None = Field(None, min_length=1, max_length=MAX_COLUMNS)
    """The columns' names. In a chart, the first holds the labels and the others hold numbers."""
    rows: list[list[Any] | dict[str, Any]] | None = Field(None, max_length=MAX_ROWS)
    """The rows, as objects or as lists of cells. If left out, the latest result."""

    @model_validator(mode="after")
    def _can_be_drawn(self) -> Self:
        self.as_data(self.rows or [])
        return self

    def as_data(self, data: list[Any]) -> Json:
        """Each row is a list with a cell for each column. A cell is text, a number, a truth value or null."""
        if len(data) > MAX_ROWS:
            raise ValueError(f"a widget may have {MAX_ROWS} rows")
        keys = dict.fromkeys(key for row in data if isinstance(row, dict) for key in row)
        columns = self.columns or list(keys)
        if data and not 0 < len(columns) <= MAX_COLUMNS:
            raise ValueError(f"give columns: the names of 1 to {MAX_COLUMNS} of them")
        if absent := next((name for name in columns if keys and name not in keys), None):
            raise ValueError(f'no row has "{absent}"{did_you_mean(absent, list(keys)[:MAX_COLUMNS])}')
        rows = [_cells(number, row, columns) for number, row in enumerate(data, 1)]
        if self.type != "table" and rows:
            order = self._charted(columns, rows)
            columns, rows = [columns[at] for at in order], [[row[at] for at in order] for row in rows]
        return {"type": self.type, "title": self.title, "columns": columns, "rows": rows}

    def _charted(self, columns: list[str], rows: list[list[Any]]) -> list[int]:
        """Indexes of the label column, then the numeric ones. By default the first text column has the labels."""
        numeric = [at for at in range(len(columns)) if all(row[at] is None or _is_number(row[at]) for row in rows)]
        labels = 0 if self.columns else next((at for at in range(len(columns)) if at not in numeric), 0)
        series = [at for at in range(len(columns)) if at != labels and (self.columns or at in numeric)]
        if wrong := [columns[at] for at in series if at not in numeric]:
            raise ValueError(f'a chart draws numbers, and the column "{wrong[0]}" holds something else')
        if not series:
            raise ValueError("a chart needs a column of labels and a column of numbers")
        return [labels, *series]


def _cells(number: int, row: list[Any] | Json, columns: list[str]) -> list[Any]:
    cells = [row.get(column) for column in columns] if isinstance(row, dict) else row
    if len(cells) != len(columns):
        raise ValueError(f"row {number} has {len(cells)} cells, and there are {len(columns)} columns")
    cells = [canonical(cell) if isinstance(cell, dict | list) else cell for cell in cells]
    if any(len(str(cell)) > MAX_CELL for cell in cells):
        raise ValueError(f"row {number} has a cell of more than {MAX_CELL} characters")
    return cells


def _is_number(cell: Any) -> bool:
    return type(cell) in (int, float) and abs(cell) < _LARGEST
