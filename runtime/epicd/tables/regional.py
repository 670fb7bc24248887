"""Rewrites the decimal commas and the dates that a spreadsheet exports, where the table shows how to read them."""

import re
from collections.abc import Sequence

_SEPARATORS = ". \xa0\u202f"  # of thousands
_NUMBER = re.compile(rf"-?(?:[1-9]\d{{0,2}}(?:[{_SEPARATORS}]\d{{3}})+|\d+)(?:,\d+)?")
_MAY_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_NOT_A_QUANTITY = re.compile(r"(?i)(?:\b|_)(?:port|id|vlan|version|ip|address|phone)(?:e?s)?(?:\b|_)")  # as in `22,80`
_TO_PLAIN = str.maketrans(",", ".", _SEPARATORS)
DATE = re.compile(r"(\d\d?)([./-])(\d\d?)\2(\d{4})(?:,? (\d\d?)(:\d\d(?::\d\d)?)(?: ?([AP])M)?)?")


def with_decimal_points(names: Sequence[str], columns: Sequence[list[str]]) -> list[list[str]]:
    """One cell such as `7,5` shows that `1.200` in the same table is twelve hundred."""
    numeric = [
        not _NOT_A_QUANTITY.search(name) and all(_NUMBER.fullmatch(cell) for cell in column if re.search(r"\d", cell))
        for name, column in zip(names, columns, strict=True)
    ]
    pairs = list(zip(numeric, columns, strict=True))
    numbers = (cell for is_numeric, column in pairs if is_numeric for cell in column if _NUMBER.fullmatch(cell))
    if not any("," in cell and not _MAY_BE_THOUSANDS.fullmatch(cell) for cell in numbers):
        return list(columns)
    return [
        [cell.translate(_TO_PLAIN) if is_numeric and _NUMBER.fullmatch(cell) else cell for cell in column]
        for is_numeric, column in pairs
    ]


def with_iso_dates(column: list[str]) -> list[str]:
    """A column in which no day is over 12, such as `02/03/2027`, stays as it is."""
    if not any(map(DATE.fullmatch, column[:20])):
        return column
    dates = list(map(DATE.fullmatch, column))
    day_first = any(date and (date[2] == "." or int(date[1]) > 12) for date in dates)
    if day_first == any(date and int(date[3]) > 12 for date in dates):
        return column
    return [_iso(date, day_first=day_first) if date else cell for date, cell in zip(dates, column, strict=True)]


def _iso(date: re.Match[str], *, day_first: bool) -> str:
    first, _, second, year, hour, minutes, half = date.groups()
    day, month = (first, second) if day_first else (second, first)
    clock = f" {int(hour) % 12 + 12 * (half == 'P') if half else int(hour):02}{minutes}" if hour else ""
    return f"{year}-{month:0>2}-{day:0>2}{clock}"
