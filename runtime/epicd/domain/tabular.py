"""Finds tables with headings: CSV or TSV, columns between bars, aligned columns, and JSON's `{columns, rows}`."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

Span = tuple[int, int]

_CSV = re.compile(r'\ufeff? *+(?:#? ?"?[^\W\d][\w .()/#-]{0,60}"?|"")?([,;\t])(?:[\w .()/"#%?\'&-]{0,62}+\1){0,500}+')
_CSV_END = re.compile(r'[\w .()/"#%?\'&-]{0,62}+\r?\n')
_CANDIDATE = re.compile(r"""(?m)^[\ufeff\w \t.()/"#%?'&,;|│*`-]++\r?\n""")
_HEADING = re.compile(r"[#%*`]*+(?:[^\W\d][\w .()/#%*`-]{0,60})?")
_RULE = re.compile(r"[ \t|│:+]*+[-=─][-=─ \t|│:+┼├┤]*+\r?")
_ALIGNED = re.compile(r"\S++(?: \S++)*+")
_BARRED = re.compile(r"(?:[^|│\\]|\\.?)++|(?<=[|│])(?=[|│])")
_HEADING_KEYS = frozenset("columns cols column_names columnnames headers header headings fields keys schema".split())


@dataclass(frozen=True)
class Row:
    start: int
    end: int  # after its line end
    cells: list[tuple[int, int, int]]  # each one's column, start and end


@dataclass(frozen=True)
class TextTable:
    start: int
    body: int  # where the rows begin
    headings: list[str]
    rows: list[Row]

    @property
    def end(self) -> int:
        return self.rows[-1].end


def tables(text: str, wanted: Callable[[list[str]], bool] = bool) -> Iterator[TextTable]:
    """The tables whose headings are wanted, in order."""
    reached = 0
    for line in _CANDIDATE.finditer(text):
        if line.start() < reached:
            continue
        for read in (_barred, _separated, _aligned):
            if (table := read(text, line.start(), line.end(), wanted)) and table.rows:
                reached = table.end
                yield table
                break


def headings_of(record: dict[str, Any]) -> tuple[str, ...]:
    """The headings that an object gives for the lists of rows beside them."""
    for key, item in record.items():
        if isinstance(item, list) and item and str(key).lower() in _HEADING_KEYS:
            names = [_column_name(one) if isinstance(one, dict) else one for one in item]
            if all(isinstance(name, str) for name in names):
                return tuple(map(str, names))
    return ()


def is_rows(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, list) for row in value)


def as_record(headings: tuple[str, ...] | list[str], cells: list[Any]) -> dict[str, Any]:
    """A column whose heading is missing or repeated has its number too."""
    record: dict[str, Any] = {}
    for column, cell in enumerate(cells):
        heading = headings[column] if column < len(headings) else ""
        record[heading if heading and heading not in record else f"{column + 1} {heading}".strip()] = cell
    return record


def with_records(value: Any) -> Any:
    """The JSON value with each row of a `{columns, rows}` as an object, which can then stand alone."""
    if isinstance(value, list):
        return [with_records(item) for item in value]
    if not isinstance(value, dict):
        return value
    headings = headings_of(value)
    return {
        key: [as_record(headings, row) for row in item] if headings and is_rows(item) else with_records(item)
        for key, item in value.items()
    }


def _column_name(column: dict[str, Any]) -> object:
    return next((item for key, item in column.items() if key.lower().endswith(("name", "text", "title"))), None)


def _line_before(text: str, start: int) -> str:
    return text[text.rfind("\n", 0, start - 1) + 1 : start - 1] if start else ""


def _lines(text: str, start: int) -> Iterator[tuple[int, int, str]]:
    """The start, end and text of each line, up to the end of the paragraph."""
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        if not (line := text[start:end].rstrip()):
            return
        yield start, end, line
        start = end


def _separated(text: str, start: int, body: int, wanted: Callable[[list[str]], bool]) -> TextTable | None:
    first = _CSV.match(text, start, body)
    if not first or not _CSV_END.fullmatch(text, first.end(), body):
        return None
    line, separator = text[start:body], first[1]
    headings = [one.strip('\ufeff" \r\n') for one in line.split(separator)]
    # Within other text, a line of prose or of code has commas too, so the test is stricter.
    before = _line_before(text, start).replace(f"{separator} ", "")
    if start and (not headings[-1] or before.count(separator) == len(headings) - 1):
        return None
    are_titles = headings[0] and all(_HEADING.fullmatch(one) and one.count(" ") < 4 for one in headings)
    if (start and not are_titles) or not wanted(headings):
        return None
    rows, cells, begun = list[Row](), list[tuple[int, int, int]](), body
    for cell in _cell(separator, within_text=bool(start)).finditer(text, body):
        cells.append((len(cells), *cell.span(1 if cell[1] is not None else 2)))
        if cell[3] == separator:
            continue
        if start and (len(cells) == 1 or (not rows and len(cells) != len(headings))):
            break
        if len(cells) > 1 or cell[0].strip():
            rows.append(Row(begun, cell.end(), cells))
        cells, begun = [], cell.end()
    return TextTable(start, body, headings, rows)


@cache
def _cell(separator: str, *, within_text: bool) -> re.Pattern[str]:
    length = "{0,4000}+" if within_text else "*+"  # or each stray quote would be followed to the end of the text
    return re.compile(rf' *+(?:"((?:[^"]|""){length})"?)?([^{separator}\r\n]*+)({separator}|\r\n?|\n|\Z)')


def _barred(text: str, start: int, body: int, wanted: Callable[[list[str]], bool]) -> TextTable | None:
    line, before = text[start:body].rstrip(), _line_before(text, start)
    if not _has_bar(line) or _RULE.fullmatch(line) or (_has_bar(before) and not _RULE.fullmatch(before)):
        return None
    headings = [line[left:right].strip("*`\ufeff") for left, right in _between_bars(line)]
    if len(headings) < 2 or not all(map(_HEADING.fullmatch, headings)) or not wanted(headings):
        return None
    rows = list[Row]()
    for begun, end, row in _lines(text, body):
        if _RULE.fullmatch(row):
            body = body if rows else end
        elif _has_bar(row):
            spans = enumerate(_between_bars(row))
            rows.append(Row(begun, end, [(column, begun + left, begun + right) for column, (left, right) in spans]))
        else:
            break
    return TextTable(start, body, headings, rows)


def _has_bar(line: str) -> bool:
    return "|" in line or "│" in line


def _between_bars(line: str) -> Iterator[Span]:
    margin = len(line) - len(line.lstrip())
    for cell in _BARRED.finditer(line, margin if line.startswith(("|", "│"), margin) else 0):
        left = cell.end() - len(cell[0].lstrip())
        yield left, left + len(cell[0].strip())


def _aligned(text: str, start: int, body: int, wanted: Callable[[list[str]], bool]) -> TextTable | None:
    line = text[start:body].rstrip()
    _, under_end, under = next(_lines(text, body), (body, body, ""))
    if ruled := bool(_RULE.fullmatch(under)):
        body = under_end
    places = [found.start() for found in _ALIGNED.finditer(line)]
    if ruled and len(dashes := [found.start() for found in re.finditer(r"\S+", under)]) > len(places):
        places = dashes  # PowerShell leaves one space between its columns
    if len(places) < 2 or (not ruled and len(_ALIGNED.findall(_line_before(text, start))) > 1 and not line.isupper()):
        return None
    headings = [line[left:right].strip() for left, right in zip(places, [*places[1:], len(line)], strict=True)]
    if not all(map(_HEADING.fullmatch, headings)) or not wanted(headings):
        return None
    rows = list[Row]()
    for begun, end, row in _lines(text, body):
        if _RULE.fullmatch(row):
            continue
        cells = list(_under(row, places))
        if not rows and not ruled and (len(cells) < 2 or "  " not in row.strip()) and not _starts_at(row, places):
            break
        rows.append(Row(begun, end, [(column, begun + left, begun + right) for column, left, right in cells]))
    return TextTable(start, body, headings, rows)


def _starts_at(row: str, places: list[int]) -> bool:
    return all(len(row) > place and row[place - 1] == " " != row[place] for place in places[1:])


def _under(row: str, places: list[int]) -> Iterator[tuple[int, int, int]]:
    """Assigns cells to columns by offset. A full row is assigned in order, since a stand-in shifts its cells."""
    spans = [found.span() for found in _ALIGNED.finditer(row)]
    if len(spans) == len(places):
        yield from ((column, *span) for column, span in enumerate(spans))
        return
    for left, right in spans:
        column = max(bisect_right(places, left) - 1, 0)
        while column + 1 < len(places) and (place := places[column + 1]) < right:
            if row[place - 1] == " ":  # a full cell has one space before the next
                yield column, left, place - 1
                left = place
            elif right - place < place - left:
                break
            column += 1
        yield column, left, right
