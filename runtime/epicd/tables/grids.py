"""Parses text with a line of headings: CSV, tables drawn with bars, and aligned columns as `df` prints them."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from epicd.domain.text import pluralize
from epicd.tables import regional
from epicd.tables.table import Table, parse_cell

_HEADING = re.compile(r"(?:[^\W\d]|[%#@?(]|\d+[A-Za-z]+-)[^={}]{0,300}")
_WORD = re.compile(r"\S+")
_RULE = re.compile(r"[-=+|:─┼│ ]*+")
_ROW_COUNT = re.compile(r"\(\d+ rows?\)|\d+ rows? in set.*")
_TOTALS = ("total", "totals", "grand total", "sum")
_LONGEST_LEGEND = 12  # lines after a blank one, as `systemctl list-units` prints
_FITTING = 0.5  # the least share of rows with one cell for each heading
_LONGEST_HEADINGS = 100_000  # characters


def grid(text: str) -> Table | None:
    text = text.lstrip("\n")
    first = text[:_LONGEST_HEADINGS].partition("\n")[0]
    if "|" in first or first.startswith("+-"):
        lines = (line for line in text.split("\n") if not (_RULE.fullmatch(line) or _ROW_COUNT.fullmatch(line)))
        rows = [_between_bars(line, is_framed=first.startswith(("|", "+"))) for line in lines]
        return _table(rows[0], rows[1:]) if rows else None
    separator = max(",;\t", key=first.count)
    return (_separated(text, separator) if separator in first else None) or _aligned(first, text)


def _between_bars(line: str, *, is_framed: bool) -> list[str]:
    return re.split(r"(?<!\\)\|", line.strip().removeprefix("|").removesuffix("|") if is_framed else line)


def _separated(text: str, separator: str) -> Table | None:
    try:
        rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=separator != "\t")
        headings, body = next(rows), [row for row in rows if any(map(str.strip, row))]
    except csv.Error:
        return None
    if body and 2 * headings.count("") >= len(headings) and all(map(_HEADING.fullmatch, body[0])):
        headings = body.pop(0)  # the first row was merged cells that group the columns
    whole = [row for row in body if len(row) == len(headings)]
    columns = [regional.with_iso_dates([row[at].strip() for row in whole]) for at in range(len(headings))]
    if separator == ";":  # Spreadsheets use it where the comma is the decimal mark.
        columns = regional.with_decimal_points(headings, columns)
    rewritten = zip(*columns, strict=True)
    return _table(headings, (next(rewritten) if len(row) == len(headings) else row for row in body))


def _aligned(first: str, text: str) -> Table | None:
    words = list(_WORD.finditer(first))
    is_capitalised = sum(not one[0].islower() for one in words) > len(words) / 2
    if len(words) < 2 or first.endswith((".", ":")) or not (is_capitalised or "  " in first.strip()):
        return None
    body, _, legend = text[len(first) + 1 :].rstrip().partition("\n\n")
    body += f"\n{legend}" * (legend.count("\n") >= _LONGEST_LEGEND)
    lines = [re.sub("^[●*]", " ", line) for line in body.split("\n") if not _RULE.fullmatch(line)]
    names = [one[0] for one in words]
    if is_capitalised:  # `Mounted on`
        names = re.split(r" (?![a-z]+\b)", " ".join(names))
    is_even = all(len(line.split()) == len(names) for line in lines)
    if not (first.isupper() or "  " in first.strip() or (is_even and len(lines) > 1)):
        return None
    if not is_even and (starts := _starts(words, lines)):
        headings, *rows = ([line[a:b] for a, b in pairwise([0, *starts, None])] for line in (first, *lines))
        return _table(headings, rows)
    return _table(names, (line.split(None, len(names) - 1) for line in lines))


def _starts(words: Sequence[re.Match[str]], lines: Sequence[str]) -> list[int]:
    """The offset of each column after the first, if all are left-aligned. Cells may then be blank or hold spaces."""
    starts = []
    for before, word in pairwise(words):
        at, is_apart = word.start(), word.start() - before.end() > 1
        is_clear = not any(line[at - 1 : at].strip() for line in lines)
        has_cells = any(line[at : word.end()].strip() for line in lines) and word[0].islower() == before[0].islower()
        if is_clear and (is_apart or has_cells):
            starts.append(at)
        elif is_apart:
            return []
    return starts


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Table | None:
    names = [one.strip() for one in headings]
    if len(names) < 2 or not all(_HEADING.fullmatch(one) for one in names if one) or not any(names):
        return None
    firsts = {one: at for at, one in reversed(list(enumerate(names)))}
    names = [one if one and firsts[one] == at else f"{one or 'column'}_{at + 1}" for at, one in enumerate(names)]
    table, ragged = Table(), 0
    for name in names:
        table.column(name)
    listed = list(rows)
    if len(listed) > 1 and listed[-1][0].strip().lower() in _TOTALS:  # A total would top ranks and double sums.
        listed.pop()
    for row in listed:
        if len(row) == len(names):
            table.add({name: parse_cell(cell.strip()) for name, cell in zip(names, row, strict=True)})
        else:
            ragged += 1
    if ragged:
        table.gap = f"{pluralize(ragged, 'line does', 'lines do')} not have one cell for each heading"
    is_a_sentence = not table.size and any(" " in one and not one.isupper() for one in names[1:-1] or names)
    return table if table.size >= _FITTING * (table.size + ragged) and not is_a_sentence else None
