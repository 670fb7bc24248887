"""Builds and runs SQL over one table. Every name in a query is a real column's, and every value is quoted."""

import json
import re
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

from epicd.domain.errors import InvalidError, TooLargeError
from epicd.tables.engine import TABLE, TableEngine
from epicd.tables.table import Column

MAX_FOUND = 1000  # values or rows
_LITERAL = re.compile(r"'(?:[^']|'')*'|(?<=[ (])-?\d[\d.]*")
_OPPOSITES = {">": "<=", ">=": "<", "<": ">=", "<=": ">", "=": "!=", "!=": "="}


class UnclearQueryError(Exception):
    """The request and the table do not give one clear query. The message tells the person who asked why."""


@dataclass(frozen=True)
class SqlTerm:
    """A column's value, or an aggregate."""

    sql: str
    columns: tuple[Column, ...] = ()
    is_aggregate: bool = False

    def aggregate(self, function: str) -> "SqlTerm":
        return SqlTerm(f"{function}({self.sql})", self.columns, True)


COUNT = SqlTerm("COUNT(*)", (), True)


@dataclass(frozen=True)
class Predicate:
    sql: str
    opposite: str
    columns: tuple[Column, ...]
    is_aggregate: bool = False
    values: tuple[Any, ...] = ()  # the values matched, if this is a plain match
    absent: str = ""  # the requested value, if no row has it

    def negated(self) -> Self:
        return replace(self, sql=self.opposite, opposite=self.sql, values=())


@dataclass(frozen=True)
class QueryResult:
    values: Sequence[tuple[Any, ...]]
    rows: Sequence[int]  # the rows that gave the values
    tied: Sequence[tuple[Any, ...]] = ()  # all values of an equal rank, if the limit splits a tie
    is_cut: bool = False


@dataclass(frozen=True)
class TableQuery:
    select: tuple[SqlTerm, ...]
    tests: tuple[Predicate, ...] = ()
    group: tuple[SqlTerm, ...] = ()
    order: SqlTerm | None = None
    descending: bool = False
    offset: int = 0
    limit: int | None = None

    @property
    def columns(self) -> list[Column]:
        parts: Sequence[SqlTerm | Predicate] = (*self.select, *self.tests, *self.group, *filter(None, [self.order]))
        return list(dict.fromkeys(column for one in parts for column in one.columns))

    @property
    def sql(self) -> str:
        select = f"SELECT {'DISTINCT ' * self._is_distinct}{_listed(self.select)}"
        return select + self._clauses(self.group) + self.limit_clause

    @property
    def limit_clause(self) -> str:
        return f" LIMIT {self.limit or -1}" * bool(self.limit or self.offset) + f" OFFSET {self.offset}" * bool(
            self.offset
        )

    def redacted_sql(self, is_personal: Callable[[str, object], bool]) -> str:
        """The SQL for people and the audit log, without the values that a personal column is compared with."""
        personal = {one for one in self.columns if one.cells and is_personal(one.name, one.cells[0])}
        masked = {one: replace(one, sql=_LITERAL.sub("[personal]", one.sql)) for one in self.tests}
        return replace(self, tests=tuple(masked[one] if personal & {*one.columns} else one for one in self.tests)).sql

    def run(self, engine: TableEngine) -> QueryResult:
        """Reads past the limit to find ties, and lists the rows behind each value. A blank has no rank."""
        is_by_row = self.order and not self.group and not self.select[0].is_aggregate
        group = (SqlTerm("rowid"),) if is_by_row else self.select if self._is_distinct else self.group
        wanted = f"{_listed(self.select)}, {self.order.sql if self.order else 'NULL'}, json_group_array(rowid)"
        by_place = f"{', ' if self.order else ' ORDER BY '}MIN(rowid)"
        ranked = [Predicate(f"{self.order.sql} IS NOT NULL", "", (), self.order.is_aggregate)] if self.order else []
        clauses = replace(self, tests=(*self.tests, *ranked))._clauses(group)
        try:
            found = engine.run(f"SELECT {wanted}{clauses}{by_place * bool(group)}", self.offset + MAX_FOUND)
        except (InvalidError, TooLargeError) as error:
            raise UnclearQueryError(str(error)) from None
        rows = found.rows
        kept = rows[self.offset :][: self.limit]
        edges = {row[-2] for row in kept} if self.limit or self.offset else set()
        tied = [row for row in rows if row[-2] in edges]
        is_tied = {row[:-2] for row in tied} > {row[:-2] for row in kept}
        numbers = [number - 1 for row in kept for number in json.loads(row[-1])]
        ties = [row[:-2] for row in tied] if is_tied else []
        is_cut = found.is_cut and (self.limit or MAX_FOUND + 1) > MAX_FOUND
        return QueryResult([row[:-2] for row in kept], numbers, ties, is_cut)

    @property
    def _is_distinct(self) -> bool:
        return not (self.group or self.order or self.select[0].is_aggregate)

    def _clauses(self, group: Sequence[SqlTerm]) -> str:
        clauses = {
            "FROM": TABLE,
            "WHERE": " AND ".join(one.sql for one in self.tests if not one.is_aggregate),
            "GROUP BY": _listed(group),
            "HAVING": " AND ".join(one.sql for one in self.tests if one.is_aggregate),
            "ORDER BY": self.order.sql + " DESC" * self.descending if self.order else "",
        }
        return "".join(f" {keyword} {text}" for keyword, text in clauses.items() if text)


def column_term(column: Column) -> SqlTerm:
    """The column's cells, unconverted."""
    name = column.name
    return SqlTerm(name if _needs_no_quotes(name) else '"' + name.replace('"', '""') + '"', (column,))


def comparable(column: Column) -> SqlTerm:
    is_as_written = column.kind in ("number", "flag") and not any(isinstance(one, str) for one in column.counts)
    function = "" if column.kind == "text" or is_as_written else column.kind.replace("list", "json_array_length")
    return SqlTerm(f"{function}({column_term(column).sql})" if function else column_term(column).sql, (column,))


def count_distinct(column: Column) -> SqlTerm:
    name = column_term(column).sql
    return SqlTerm(f"count_members({name})" if column.kind == "list" else f"COUNT(DISTINCT {name})", (column,), True)


def literal(value: object) -> str:
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else json.dumps(value)


def compare(term: SqlTerm, operator: str, value: object) -> Predicate:
    sql, opposite = (f"{term.sql} {one} {literal(value)}" for one in (operator, _OPPOSITES[operator]))
    return Predicate(sql, opposite, term.columns, term.is_aggregate)


def between(term: SqlTerm, low: object, high: object) -> Predicate:
    span = f"BETWEEN {literal(low)} AND {literal(high)}"
    return Predicate(f"{term.sql} {span}", f"{term.sql} NOT {span}", term.columns, term.is_aggregate)


def one_of(column: Column, values: Sequence[Any]) -> Predicate:
    name, spelled = column_term(column).sql, [*map(literal, values)]
    if column.kind == "list":
        test = join_predicates([call_predicate("has", column, one) for one in values], "OR")
    elif len(values) == 1:
        test = Predicate(f"{name} = {spelled[0]}", f"{name} IS NOT {spelled[0]}", (column,))
    else:
        test = _null_safe(f"{name} IN ({', '.join(spelled)})", (column,))
    return replace(test, values=tuple(values))


def call_predicate(function: str, column: Column, argument: object) -> Predicate:
    sql = f"{function}({column_term(column).sql}, {literal(argument)})"
    return Predicate(sql, f"NOT {sql}", (column,))


def glob_predicate(column: Column, glob: str) -> Predicate:
    return _null_safe(f"lower({column_term(column).sql}) GLOB {literal(glob.lower().replace('[', '[[]'))}", (column,))


def is_present(column: Column) -> Predicate:
    name = column_term(column).sql
    if column.kind in ("number", "size"):
        return Predicate(f"{comparable(column).sql} > 0", f"coalesce({comparable(column).sql}, 0) = 0", (column,))
    test = Predicate(f"{name} IS NOT NULL", f"{name} IS NULL", (column,))
    return join_predicates([test, one_of(column, column.nothings).negated()], "AND") if column.nothings else test


def join_predicates(tests: Sequence[Predicate], word: str) -> Predicate:
    if len(tests) == 1:
        return tests[0]
    if len({one.is_aggregate for one in tests}) > 1:
        raise UnclearQueryError("a condition on single rows cannot be joined with one on their number")
    sql, columns = f" {word} ".join(one.sql for one in tests), tuple(each for one in tests for each in one.columns)
    absent = next((one.absent for one in tests if one.absent), "")
    return replace(_null_safe(sql, columns), sql=f"({sql})", is_aggregate=tests[0].is_aggregate, absent=absent)


def key_in_subquery(key: Column, tests: Sequence[Predicate]) -> Predicate:
    """A predicate that holds if some rows with the same key pass the tests."""
    term = column_term(key)
    inner = TableQuery((term,), (*tests, is_present(key)) if key.kind != "number" else tuple(tests), (term,))
    inner = inner if any(one.is_aggregate for one in tests) else replace(inner, group=())
    return Predicate(f"{term.sql} IN ({inner.sql})", f"{term.sql} NOT IN ({inner.sql})", tuple(inner.columns))


def _null_safe(sql: str, columns: tuple[Column, ...]) -> Predicate:
    return Predicate(sql, f"({sql}) IS NOT TRUE", columns)


def _listed(terms: Iterable[SqlTerm]) -> str:
    return ", ".join(one.sql for one in terms)


@lru_cache(maxsize=1024)
def _needs_no_quotes(name: str) -> bool:
    """Ask SQLite whether the name is usable unquoted, rather than keep a list of its keywords."""
    if name.isascii() and name.isidentifier():
        with closing(sqlite3.connect(":memory:")) as connection, suppress(sqlite3.Error):
            return bool(connection.execute(f"SELECT {name} FROM (SELECT 7 AS {name})").fetchone() == (7,))
    return False
