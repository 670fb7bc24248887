"""Finds the tables in a JSON value: each list, each mapping from names to records, and the fields around them."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from epicd.domain.errors import TooLargeError
from epicd.domain.values import MAX_DEPTH, Json, storable
from epicd.tables.lines import fields_of, lines_table
from epicd.tables.table import MAX_NAME, Table

MAX_TABLES = 200
_MORE = re.compile(
    r"(?i)(?:^|\.)(?:(?:is_?)?truncated|has_?(?:more|next\w*)|more|incomplete\w*|continue"
    r"|next(?:_?(?:page)?_?(?:token|cursor|link|url|offset|marker)?))$"
)
_TOTAL = re.compile(r"(?i)(?:^|\.)total(?:_?(?:count|results|items|size|records))?$")
_NAME_LIKE = re.compile(r"[/@:]|\d[.-]|[.-]\d|\.[a-z]{2,}$")
_HEADINGS, _MESSAGES = ("columns", "headers", "fields"), ("message", "MESSAGE", "msg", "log", "line", "text")


class JsonTableFinder:
    """A list within a record is a table of its own, whose rows have the record's fields too."""

    def __init__(self, tables_in_text: Callable[[str], Sequence[Table]]) -> None:
        self._tables_in_text = tables_in_text
        self._tables: dict[str, Table] = {}
        self._embedded: list[Table] = []

    def tables(self, value: Any) -> list[Table]:
        if isinstance(value, list):
            self._list(value, "", {}, 0)
        elif _is_a_mapping(value):
            self._list(_as_records(value), "", {}, 0)
        else:
            fields = self._record(value, "", {}, 0, is_outermost=True)
            lists = [*self._tables.values(), *self._embedded]
            for table in lists:
                table.gap = table.gap or _gap(fields, table, is_alone=len(lists) == 1)
            outer = Table("", [fields])
            outer.is_a_list = False
            is_a_tally = len(value) > 2 and all(type(one) is int for one in value.values())
            return [*lists, outer, *([Table("", _as_records(value))] if is_a_tally else [])]
        return list(self._tables.values())

    def _list(self, items: list[Any], path: str, inherited: Json, depth: int) -> None:
        if path not in self._tables and len(self._tables) >= MAX_TABLES:
            raise TooLargeError(f"it has more than {MAX_TABLES} lists")
        if items and not inherited and all(isinstance(one, str) and one.count(" ") > 2 for one in items):
            self._tables[path] = lines_table([*map(storable, items)], path)
            return
        table = self._tables.setdefault(path, Table(path))
        for item in items:
            if isinstance(item, list):
                item = {f"column_{at}": one for at, one in enumerate(item, 1)}
            elif not isinstance(item, dict):
                item = {path.rpartition(".")[2] or "value": item}
            table.add(self._record(item, path, inherited, depth + 1))

    def _record(self, item: Json, path: str, inherited: Json, depth: int, *, is_outermost: bool = False) -> Json:
        fields: Json = {}
        inner = list(self._flatten(item, "", fields, depth, is_outermost=is_outermost))
        if (message := str(next((fields[one] for one in _MESSAGES if one in fields), ""))) and "\n" not in message:
            found = fields_of(message)
            fields |= {one: found[one] for one in ("ip", "user") if one in found and one not in fields}
        fields |= {f"parent.{name}" if name in fields else name: cell for name, cell in inherited.items()}
        for name, items in inner:
            self._list(items, f"{path}.{name}".lstrip("."), {} if is_outermost else fields, depth + 1)
        return fields | ({} if is_outermost else {name: len(items) for name, items in inner})

    def _flatten(
        self, node: Json, prefix: str, fields: Json, depth: int, *, is_outermost: bool
    ) -> Iterator[tuple[str, list[Any]]]:
        """Put the cells in `fields`, and yield the lists that are tables."""
        if depth > MAX_DEPTH:
            raise TooLargeError(f"it is nested more than {MAX_DEPTH} deep")
        for key, member in node.items():
            name = prefix + storable(key[:MAX_NAME])
            if not isinstance(member, dict | list):
                fields[name] = _cell(member)
                if is_outermost and isinstance(member, str) and ("\n" in member.strip() or member[:1] in ("[", "{")):
                    self._embedded += self._tables_in_text(member)
            elif isinstance(member := _as_object(member), dict):
                if is_outermost and _is_a_mapping(member):
                    yield name, _as_records(member)
                else:
                    yield from self._flatten(member, f"{name}.", fields, depth + 1, is_outermost=is_outermost)
            elif any(isinstance(one, dict | list) for one in member):
                yield name, _under_headings(member, node)
            else:
                fields[name] = tuple(cell for one in member if (cell := _cell(one)) is not None)
                if is_outermost and key not in _HEADINGS:
                    yield name, member


def _cell(value: Any) -> Any:
    """Convert a value to one that SQLite can hold."""
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return str(value) if isinstance(value, int) and abs(value) >= 2**63 else value


def _as_object(value: Any) -> Any:
    """Convert tags of the form `[{"Key": "env", "Value": "prod"}]` to an object."""
    if isinstance(value, list) and value and all(isinstance(one, dict) and {*one} == {"Key", "Value"} for one in value):
        return {str(one["Key"]): one["Value"] for one in value}
    return value


def _is_a_mapping(node: Json) -> bool:
    """Whether the keys name things, as in `{"192.0.2.1": 14}`, rather than fields."""
    members = list(node.values())
    if len(members) > 1 and all(isinstance(one, dict) and one and one.keys() == members[0].keys() for one in members):
        return True
    return bool(node) and all(map(_NAME_LIKE.search, node))


def _as_records(node: Json) -> list[Json]:
    return [
        {"key": key} | (one if isinstance(one, dict) else {"count" if type(one) is int else "value": one})
        for key, one in node.items()
    ]


def _under_headings(rows: list[Any], holder: Json) -> list[Any]:
    """Convert rows to records, for a value such as `{"columns": ["a", "b"], "rows": [[1, 2]]}`."""
    headings: list[Any] = next((holder[one] for one in _HEADINGS if isinstance(holder.get(one), list)), [])
    names = [str(one.get("name") if isinstance(one, dict) else one) for one in headings]
    fits = all(isinstance(row, list) and len(row) == len(names) for row in rows)
    return [dict(zip(names, row, strict=True)) for row in rows] if fits else rows


def _gap(fields: Json, table: Table, *, is_alone: bool) -> str:
    for name, cell in fields.items():
        if is_alone and _TOTAL.search(name) and type(cell) is int and cell > table.size > 0:
            sums = {sum(one.cells) for one in table.columns if all(type(each) is int for each in one.cells)}
            if cell not in sums:
                return f"the server says that there are {cell:,}"
    return "the server says that there is more" if any(_MORE.search(name) for name in fields if fields[name]) else ""
