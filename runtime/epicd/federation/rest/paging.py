"""Collects a list across pages, up to a limit, and records why the list is incomplete."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from epicd.config.adapters import expressions
from epicd.config.adapters.escaping import stringify
from epicd.config.adapters.expressions import MissingValueError, Variables
from epicd.config.adapters.rendering import render
from epicd.config.documents.adapter_steps import AdapterStep, Paging
from epicd.domain.values import Json
from epicd.federation.rest.failures import OperationError

MAX_PAGES = 200


@dataclass
class PagedItems:
    limit: int
    items: list[Any] = field(default_factory=list)
    total: int | None = None
    cut: str | None = None  # why the list is incomplete

    @property
    def full(self) -> bool:
        return len(self.items) >= self.limit

    def stop_at_limit(self) -> None:
        self.cut = f"it stops at the limit of {self.limit}; narrow the search or raise limit"


class Paginator:
    """Pages through one request. Templates read `page`, and `link` replaces the URL."""

    def __init__(self, step: AdapterStep, listing: PagedItems, variables: Variables) -> None:
        self._step = step
        self._listing = listing
        self._rows: list[Any] = []
        self._seen = 0
        self._total: int | None = None  # the latest, since some APIs give it only on the first page
        self._visited: list[object] = []
        self.count = 0
        self.link: str | None = None
        self.page: Json = {}
        if paging := step.paging:
            size = paging.size if step.where else min(paging.size, listing.limit)
            self.page = {"size": size, "number": paging.first, "offset": paging.first, "last": paging.first + size - 1}
            if paging.span:
                self._earliest, self._reached = (_time(one, variables) for one in (paging.start, paging.end))
                if self._earliest >= self._reached:
                    raise OperationError("the start of the time range is not before its end")
                self._next_window(paging.span)

    def add_page(self, variables: Variables) -> bool:
        """Adds a reply's rows. Returns whether to fetch another page."""
        step, listing, rows = self._step, self._listing, _rows(self._step, variables)
        if rows and rows == self._rows and not (step.paging and step.paging.span):
            listing.cut = "the API gave the same page twice, so the rest cannot be reached"
            return False
        self._rows, self._seen, self.count = rows, self._seen + len(rows), self.count + 1
        total = _count(expressions.optional(step.total, variables))
        self._total = self._total if total is None else total
        if not (step.where or step.for_each or (step.paging and step.paging.span)):
            listing.total = listing.total if total is None else total
        for item in rows if step.stream else selected_rows(step, rows, variables):
            if listing.full:
                listing.stop_at_limit()
                return False
            listing.items.append(item)
        more = expressions.holds(step.more, variables) if step.more else None if total is None else self._seen < total
        return self._should_continue(more, variables)

    def _should_continue(self, more: bool | None, variables: Variables) -> bool:
        listing, paging = self._listing, self._step.paging
        has_next = paging is not None and self._next_page(paging, more, variables)
        is_short = self._total is not None and self._seen < self._total and not (paging and paging.span)
        end_is_unknown = paging is None and more is None and not (self._step.for_each or self._step.stream)
        if listing.full and (has_next or more or is_short or end_is_unknown):
            listing.stop_at_limit()
        elif not has_next:
            if more or is_short:
                listing.cut = listing.cut or "the API has more than it would give; narrow the search"
        elif self.count >= MAX_PAGES:
            listing.cut = f"the pages did not end, so only the first {MAX_PAGES} were read"
        elif (position := (self.link, self.page)) in self._visited:
            listing.cut = "the API pointed back to an earlier page, so the rest cannot be reached"
        else:
            self._visited.append(position)
            return True
        return False

    def _next_page(self, paging: Paging, more: bool | None, variables: Variables) -> bool:
        """Returns False if there is no next page."""
        page, rows = self.page, len(self._rows)
        if paging.span:  # newest first, so that a limit keeps the latest
            if more:
                self._listing.cut = "a window of time held more than the API would give"
            self._seen = 0
            return self._next_window(paging.span)
        if more is False:
            return False
        if paging.link:
            self.link = str(expressions.optional(paging.link, variables) or "")
            return bool(self.link)
        if paging.cursor:
            self.page = page | {"cursor": expressions.optional(paging.cursor, variables)}
            return self.page["cursor"] not in (None, "") and bool(rows or (more and self._step.more))
        self.page = page | {"number": page["number"] + 1, "offset": page["offset"] + rows, "last": page["last"] + rows}
        return bool(rows and (more or rows >= page["size"]))

    def _next_window(self, span: timedelta) -> bool:
        """The window's ends are strings, because CEL accepts no timestamp inside a map."""
        end = self._reached
        self._reached = end - min(span, end - self._earliest)
        self.page = self.page | {"start": stringify(self._reached), "end": stringify(end)}
        return end > self._reached


def selected_rows(step: AdapterStep, rows: list[Any], variables: Variables) -> Iterator[Any]:
    for row in rows:
        if step.where is None or expressions.holds(step.where, {**variables, "row": row}):
            yield row if step.each is None else render(step.each, {**variables, "row": row})


def _rows(step: AdapterStep, variables: Variables) -> list[Any]:
    """A reply of another shape must not pass for an empty list."""
    try:
        rows = expressions.evaluate(str(step.items), variables)
    except MissingValueError as error:
        raise OperationError(f"its reply is not of the expected shape: {error}") from None
    if rows is not None and not isinstance(rows, list):
        raise OperationError(f"its reply is not of the expected shape: {step.items} is not a list")
    return rows or []


def _count(value: Any) -> int | None:
    with suppress(ValueError, TypeError):
        return int(value) if int(value) >= 0 else None
    return None


def _time(expression: str | None, variables: Variables) -> datetime:
    value = expressions.evaluate(str(expression), variables)
    if not isinstance(value, datetime):
        raise OperationError(f"{expression} is not a time; use moment()")
    return value
