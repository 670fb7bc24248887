"""Rows under named columns. Cells stay as they were written, and a column's kind says how to compare them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from itertools import islice
from typing import Any, Literal

from epicd.domain.errors import TooLargeError
from epicd.domain.text import escape_controls
from epicd.domain.values import shorten
from epicd.tables import cells, regional

MAX_COLUMNS = 1000
MAX_CELLS = 10_000_000
MAX_NAME = 80  # characters
BLANKS = frozenset(("", "-", "--", "n/a", "N/A", "<none>", "null", "NULL", "None"))
NOTHINGS = frozenset(("none", "null", "nil", "n/a", "unset", "never"))  # Among dates or numbers, these are blanks.
_SAMPLE = 200  # distinct values, by which a column's kind is judged
_MOSTLY = 0.6
_TIME_NAME = re.compile(r"(?i)time|date|seen|creat|updat|expir|\bts$|_at$|last")
_SIZE_SUFFIX = re.compile(r"[kKMGTPBb][iB]*$")

Kind = Literal["text", "list", "flag", "number", "size", "seconds", "utc", "level"]
# The SQL function of the same name makes a cell of that kind comparable.
CONVERSIONS: dict[str, Callable[[object], Any]] = {
    "flag": cells.flag,
    "number": cells.number,
    "size": cells.size,
    "seconds": cells.seconds,
    "utc": cells.utc,
    "level": cells.level,
}


class Column:
    """A cell is text, a number, a truth value or a tuple of those. Blank cells take no room."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.rows: list[int] = []
        self.cells: list[Any] = []

    @cached_property
    def counts(self) -> Counter[Any]:
        """How often each value occurs. Each member of a list counts."""
        return Counter(one for cell in self.cells for one in (cell if isinstance(cell, tuple) else (cell,)))

    @cached_property
    def kind(self) -> Kind:
        if any(isinstance(cell, tuple) for cell in self.cells):
            return "list"
        sample = [one for one in islice(self.counts, _SAMPLE) if str(one).lower() not in NOTHINGS]
        texts = [one for one in sample if isinstance(one, str)]

        def mostly(kind: str) -> bool:
            return sum(CONVERSIONS[kind](one) is not None for one in sample) >= _MOSTLY * len(sample) > 0

        if sample and all(str(one).lower() in cells.TRUTHS for one in sample):
            return "flag"
        if self.name.lower() == "ready" and mostly("flag"):  # `1/2`, as `kubectl` prints it
            return "flag"
        if re.search(r"version(?!s|_?count)", self.name.lower()):  # 1.10 comes after 1.9
            return "text"
        if (texts or _TIME_NAME.search(self.name)) and mostly("utc"):
            return "utc"
        if texts and all(map(regional.DATE.fullmatch, texts)):
            return "utc"  # Each is a stray, so a query asks. As text they would sort by day or month.
        if any(map(_SIZE_SUFFIX.search, texts)) and mostly("size"):
            return "size"
        # `250m` of a CPU is not minutes, and `09:15` alone may be a time of day.
        if "cpu" not in self.name.lower() and any(one.count(":") != 1 for one in texts) and mostly("seconds"):
            return "seconds"
        return "number" if mostly("number") else "level" if mostly("level") else "text"

    @cached_property
    def nothings(self) -> list[str]:
        """The values, such as `never`, that stand for a blank."""
        return [one for one in self.counts if isinstance(one, str) and one.lower() in NOTHINGS]

    @cached_property
    def strays(self) -> list[Any]:
        """The values that are not of the column's kind."""
        convert = CONVERSIONS.get(self.kind)
        return [one for one in self.counts if convert(one) is None and one not in self.nothings] if convert else []


class Table:
    def __init__(self, name: str = "", records: Iterable[Mapping[str, Any]] = ()) -> None:
        self.name = name  # the table's path in a JSON value
        self.size = 0
        self.gap = ""  # why some rows are missing, if any are
        self.is_a_list = True  # false for the fields of one object
        self._columns: dict[str, Column] = {}
        self._taken = {"rowid"}
        self._cells = 0
        for record in records:
            self.add(record)

    @property
    def columns(self) -> list[Column]:
        """Leaves out the empty column of a field that is an object in some rows and null in the others."""
        parents = {name.partition(".")[0] for name in self._columns if "." in name}
        return [one for name, one in self._columns.items() if one.cells or name not in parents]

    def column(self, name: str) -> Column:
        if name not in self._columns:
            if len(self._columns) >= MAX_COLUMNS:
                raise TooLargeError(f"it has more than {MAX_COLUMNS:,} columns")
            own = shorten(escape_controls(name.strip()), MAX_NAME) or "value"
            own += f"_{len(self._columns) + 1}" * (own.lower() in self._taken)  # SQL ignores a name's case.
            self._taken.add(own.lower())
            self._columns[name] = Column(own)
        return self._columns[name]

    def add(self, record: Mapping[str, Any]) -> None:
        for name, cell in record.items():
            column = self._columns.get(name) or self.column(name)
            if cell is not None and cell != () and cell not in BLANKS:
                column.rows.append(self.size)
                column.cells.append(cell)
        self.size, self._cells = self.size + 1, self._cells + len(record)
        if self._cells > MAX_CELLS:
            raise TooLargeError(f"it has more than {MAX_CELLS:,} cells")

    def records(self, rows: Iterable[int]) -> list[dict[str, Any]]:
        found: dict[int, dict[str, Any]] = {row: {} for row in rows}
        for column in self.columns:
            for row, cell in zip(column.rows, column.cells, strict=True):
                if row in found:
                    found[row][column.name] = cell
        return list(found.values())


def parse_cell(text: str) -> Any:
    """Convert to a number only if nothing is lost: `007` and `1.10` stay text."""
    if text[-1:].isdigit() and len(text) < 19 and (value := cells.number(text)) is not None and str(value) == text:
        return value
    return text
