"""Chooses the rows of a result that a call acts on. It never falls back on all rows, or on the first."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any

from epicd.domain.calls import Source
from epicd.domain.planning import Stop
from epicd.domain.text import pluralize
from epicd.domain.tools import Tool
from epicd.domain.values import shorten
from epicd.planner.profile import profile_of
from epicd.planner.queries.columns import facts, name_column, suitability
from epicd.planner.queries.parsing import QueryIntent
from epicd.planner.queries.results import ResultTables
from epicd.planner.queries.selection import SelectedQuery, select_query
from epicd.planner.queries.sql import MAX_FOUND, UnclearQueryError
from epicd.planner.text import synonyms
from epicd.planner.text.lexicon import EVERY
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.text.words import is_plural, stems
from epicd.planner.values.candidates import is_strict
from epicd.planner.values.slots import Slot
from epicd.tables.engine import members
from epicd.tables.parsing import main_table
from epicd.tables.table import Column, Table

_LISTED = 10  # rows, in a question
_SEVERAL = EVERY | {"anything", "everything", "anybody", "everybody", "whoever", "whatever"}


@dataclass(frozen=True)
class RowPick:
    """The slots of a call whose values are to come from a result's rows."""

    result: ResultTables
    slots: Sequence[Slot]


@dataclass(frozen=True)
class RowTargets:
    values: Sequence[dict[Slot, Any]]  # one mapping for each call
    source: Source
    chance: float
    accounted: frozenset[str]
    doubt: str | None


def column_for(slot: Slot, table: Table, result: ResultTables, said: frozenset[str], tool: Tool) -> Column | None:
    return _suited(slot, table, result, said) or _row_names(slot, table, result, tool)


def _row_names(slot: Slot, table: Table, result: ResultTables, tool: Tool) -> Column | None:
    """The column that names the rows, for a slot such as `pod` when the result is about pods."""
    item = slot.scalar
    column = name_column(table)
    if not column or is_strict(item) or column.kind == "flag" or facts(column).is_prose or facts(column).repeats:
        return None
    own = (item.name_stems - stems("id name key")) or profile_of(tool).name_stems
    about = result.about | stems(table.name)
    is_about_it = bool(own & about or synonyms.things(own) & synonyms.things(about))
    lists_files = facts(column).holds == "path" or "path" in result.origin.call.arguments
    is_meant = is_about_it or ("path" in item.expects and lists_files)
    return column if is_meant and item.accepts(item.converted(column.cells[0])) else None


def _suited(slot: Slot, table: Table, result: ResultTables, said: frozenset[str]) -> Column | None:
    item, known = slot.scalar, result.about | said | stems(table.name)
    scores = {one: suitability(item, one, known, said | result.asked_for) for one in table.columns}
    return max(scores, key=scores.__getitem__) if max(scores.values(), default=0) >= 0.8 else None


def choose_targets(pick: RowPick, tool: Tool, earlier: str, order: ParsedText) -> RowTargets | Stop:
    """`earlier` is the part of the request that produced the result."""
    result, text = pick.result, f"{earlier} . {order.text}" if earlier else order.text
    if result.is_empty:
        return Stop("done", f"The result of {result.title} has no rows, so {tool.name} has nothing to act on.")
    said, profile = stems(text), profile_of(tool)
    own = {(one, slot): _suited(slot, one, result, said) for one in result.tables for slot in pick.slots}
    columns = {
        one: [own[one, slot] or _row_names(slot, one, result, tool) for slot in pick.slots] for one in result.tables
    }
    described = " ".join([profile.name, profile.purpose, *(f"{one.label} {one.gist}" for one in pick.slots)])
    able = [one for one in columns if all(columns[one])]
    # Prefer a table with a column that suits the slot over one whose rows only have names.
    suited = [one for one in able if own[one, pick.slots[0]]]
    words = result.words(text, suited or able, described)
    table, wanted = words.table, [one for one in columns[words.table] if one]
    try:
        selected = select_query(asked := QueryIntent(words, wanted), result.task)
    except UnclearQueryError as error:
        return _ask_for_rows(f"The rows for {tool.name} cannot be chosen from {result.title}: {error}.", table)
    spread = (each for one in selected.found.values for each in _spread(one, wanted))
    values = list(dict.fromkeys(one for one in spread if None not in one))
    rows, query = f"{len(selected.found.rows):,} of {pluralize(table.size, 'row')}", selected.shown_sql
    if selected.found.is_cut:
        return _ask_for_rows(f"More than {MAX_FOUND:,} rows fit, which is too many for {tool.name}.", table)
    if table.gap and asked.rank and asked.rank.by != "position":
        return Stop("missing", f"The rows of {result.title} cannot be ranked, as {table.gap}. Which is meant?")
    if not values:
        part = f" It is only part of the rows: {table.gap}." * bool(table.gap)
        return Stop("done", f"No row of {result.title} fits, so {tool.name} was not called ({rows}: {query}).{part}")
    is_one_wanted = not (_wants_several(order, asked) or pick.slots[0].kind == "list")
    if selected.found.tied or (len(values) > 1 and is_one_wanted):
        return _ask_which(selected, table, wanted)
    is_by_model = selected.chance is not None or result.is_by_model
    doubts = [
        is_by_model and profile.changes and "a model wrote the query that chose its targets",
        table.gap and f"the rows are only a part, as {table.gap}",
        result.call.signals and profile.changes and "the result holds text that looks like planted instructions",
    ]
    calls = [{slot: _for_slot(slot, row[at], result) for at, slot in enumerate(pick.slots)} for row in values]
    if pick.slots[0].kind == "list":
        calls = [calls[0] | {pick.slots[0]: [one[pick.slots[0]] for one in calls]}]
    accounted = selected.accounted | ({"?"} if "?" not in order.lows else set())  # an earlier question's mark
    source = Source("result", result.call.id, result.call.tool, shorten(f"{rows}: {query}", 1000))
    chance = 1.0 if selected.chance is None else selected.chance
    return RowTargets(calls, source, chance, accounted, "; ".join(map(str, filter(None, doubts))) or None)


def has_several(result: ResultTables, slot: Slot, said: frozenset[str], tool: Tool) -> bool:
    columns = (column_for(slot, one, result, said, tool) for one in result.tables)
    return any(one and len(one.counts) > 1 for one in columns)


def first_value(result: ResultTables, slot: Slot, said: frozenset[str], tool: Tool) -> list[Any] | None:
    """The first value of the column that suits the slot, if a column does."""
    tables = [main_table(tuple(result.tables)), *result.tables] if result.tables else []
    column = next(filter(None, (column_for(slot, one, result, said, tool) for one in tables)), None)
    return [_for_slot(slot, next(iter(column.counts)), result)] if column else None


def _wants_several(order: ParsedText, asked: QueryIntent) -> bool:
    if asked.rank and (asked.rank.count or asked.spares_the_rank):
        return True
    start = order.lows.index("select") + 1 if "select" in order.lows else 1
    words = [low for low in order.lows[start : start + 7] if low.isalnum()]
    head = [*words[:1], *takewhile(lambda low: low not in ("that", "which", "who", "with", "whose"), words[1:])]
    nouns = [low for low in head if low not in ("its", "this", "is", "has", "as", "was")]
    return not _SEVERAL.isdisjoint(order.lows) or any(map(is_plural, nouns))


def _spread(row: tuple[Any, ...], columns: Sequence[Column]) -> list[tuple[Any, ...]]:
    return [(one, *row[1:]) for one in members(row[0])] if columns[0].kind == "list" else [row]


def _for_slot(slot: Slot, value: Any, result: ResultTables) -> Any:
    """Convert a cell for the slot. A folder's listing gives names, and a tool wants paths."""
    item, folder = slot.scalar, result.origin.call.arguments.get("path")
    is_a_name = isinstance(value, str) and "/" not in value and "path" in item.expects
    is_a_folder = isinstance(folder, str) and not PurePosixPath(folder).suffix
    return str(PurePosixPath(str(folder), value)) if is_a_name and is_a_folder else item.converted(value)


def _ask_which(selected: SelectedQuery, table: Table, wanted: Sequence[Column]) -> Stop:
    values = selected.found.tied or selected.found.values
    places = {cell: row for row, cell in zip(reversed(wanted[0].rows), reversed(wanted[0].cells), strict=True)}
    records = table.records(places[one[0]] for one in values[:_LISTED] if one[0] in places)
    first = [one.name for one in (*wanted, *selected.query.columns)]
    shown = [{name: one[name] for name in [*dict.fromkeys((*first, *one))][:5] if name in one} for one in records]
    lines = [f"- {shorten(json.dumps(one, ensure_ascii=False)[1:-1], 300)}" for one in shown]
    lines += [f"and {len(values) - len(lines):,} more"] * (len(values) > len(lines))
    why = "tie" if selected.found.tied else "fit, and the request asks for one"
    return Stop("missing", "\n".join([f"{len(values):,} rows {why}. Which is meant?", *lines]))


def _ask_for_rows(why: str, table: Table) -> Stop:
    names = shorten(", ".join(one.name for one in table.columns), 300)
    return Stop("missing", f"{why} Its columns are {names}. Which rows are meant?")
