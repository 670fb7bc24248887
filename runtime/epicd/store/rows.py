"""A frozen value as a row: one column for each field. A field that is not text or a number is stored as JSON."""

import json
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from enum import EnumType
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, Union, get_args, get_origin

from pydantic import TypeAdapter
from pydantic_core import to_json

from epicd.domain.errors import ConflictError
from epicd.domain.values import changed
from epicd.store.sql import Connection, Table

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

T = TypeVar("T", bound="DataclassInstance")
_RANGES = {"since": "created_at >= ?", "until": "created_at < ?", "before": "number < ?"}


class RowMapper(Generic[T]):
    def __init__(self, table: str, model: type[T]) -> None:
        self.table = table
        self.columns = [field.name for field in fields(model)]
        self.select = f"SELECT {', '.join(self.columns)} FROM {table} WHERE "
        self._adapter = TypeAdapter(model)
        self._as_json = [field.name for field in fields(model) if not _is_scalar(field.type)]

    def encode(self, value: T, only: Iterable[str] | None = None) -> dict[str, Any]:
        include = None if only is None else set(only)
        row: dict[str, Any] = self._adapter.serializer.to_python(value, mode="json", include=include)
        for key in self._as_json:
            if row.get(key) is not None:
                row[key] = to_json(row[key]).decode()
        return row

    def decode(self, row: Iterable[Any]) -> T:
        found = dict(zip(self.columns, row, strict=True))
        values = json.loads(f"[{','.join([found[key] or 'null' for key in self._as_json])}]")  # quicker all at once
        found.update(zip(self._as_json, values, strict=True))
        value: T = self._adapter.validator.validate_python(found)
        return value


def _is_scalar(annotation: Any) -> bool:
    if get_origin(annotation) in (Union, UnionType):
        return all(_is_scalar(one) for one in get_args(annotation) if one is not NoneType)
    return annotation in (str, int, float) or get_origin(annotation) is Literal or isinstance(annotation, EnumType)


def column_tests(filters: Mapping[str, object]) -> dict[str, object]:
    """Each filter that is set, as SQL with its value. A filter is a column's value, or one of `_RANGES`."""
    return {_RANGES.get(name, f"{name} = ?"): value for name, value in filters.items() if value is not None}


class Rows(Table, Generic[T]):
    """A table within one transaction. Column names come from the code, and values are always bound."""

    shape: RowMapper[T]
    compared: tuple[str, ...] = ("state",)

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        # Writers on PostgreSQL do not see each other's rows, so each table has a sequence there.
        is_sqlite = isinstance(connection, sqlite3.Connection)
        self._next_number = (
            "SELECT COALESCE(MAX(number), 0) + 1 FROM {}" if is_sqlite else "SELECT nextval('{}_number')"
        )

    def add(self, value: T) -> T:
        table = self.shape.table
        if "number" in self.shape.columns:
            value = changed(value, number=self._value(self._next_number.format(table)))
        # sqlite3 binds None several times slower than text, and NULL is the default of every column that takes it.
        row = {column: one for column, one in self.shape.encode(value).items() if one is not None}
        self._sql(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", [*row.values()])
        return value

    def get(self, id_: str) -> T | None:
        return self._first("id = ?", id_)

    def all(self) -> list[T]:
        return self._select("TRUE ORDER BY number")

    def remove(self, id_: str) -> None:
        self._sql(f"DELETE FROM {self.shape.table} WHERE id = ?", [id_])

    def update(self, value: T, **changes: Any) -> T:
        """Writes only the changed columns, and only if those in `compared` are still as `value` saw them."""
        updated = changed(value, **changes)
        row = self.shape.encode(updated, changes)
        settings = ", ".join(f"{column} = ?" for column in row)
        seen = vars(value)
        statement = f"UPDATE {self.shape.table} SET {settings} WHERE id = ? AND {' = ? AND '.join(self.compared)} = ?"
        if self._sql(statement, [*row.values(), seen["id"], *map(seen.get, self.compared)]).rowcount != 1:
            raise ConflictError(f"{seen['id']} is no longer {seen['state']}")
        return updated

    def count(self, state: str) -> int:
        return int(self._sql(f"SELECT COUNT(*) FROM {self.shape.table} WHERE state = ?", [state]).fetchone()[0])

    def page(self, *, past: int | None, limit: int, newest_first: bool = False, **filters: str | None) -> list[T]:
        """The rows that come after the one numbered `past`."""
        tests = column_tests(filters)
        if past is not None:
            tests["number < ?" if newest_first else "number > ?"] = past
        order = "DESC" if newest_first else "ASC"
        return self._select(f"{' AND '.join(tests) or 'TRUE'} ORDER BY number {order} LIMIT ?", *tests.values(), limit)

    def _select(self, clause: str, *values: object) -> list[T]:
        return [self.shape.decode(row) for row in self._sql(self.shape.select + clause, values)]

    def _first(self, clause: str, *values: object) -> T | None:
        return next(iter(self._select(clause, *values)), None)


class LockedRows(Rows[T], ABC):
    """A table whose rows the work of several runs may change. A write first takes the row's locks.

    Work that lacks one begins again, so it has done all its reads under the locks of what it writes.
    """

    def __init__(self, connection: Connection, lock: Callable[..., None]) -> None:
        super().__init__(connection)
        self._lock = lock

    @abstractmethod
    def locks_of(self, value: T) -> Iterable[str | None]: ...

    def add(self, value: T) -> T:
        self._lock(*self.locks_of(value))
        return super().add(value)

    def update(self, value: T, **changes: Any) -> T:
        self._lock(*self.locks_of(value))
        return super().update(value, **changes)

    def remove(self, id_: str) -> None:
        if value := self.get(id_):
            self._lock(*self.locks_of(value))
            super().remove(id_)
