"""Answers questions and checks conditions on a result. Each fact is computed by a query, or is an unchanged cell."""

import json
from collections.abc import Sequence
from typing import Any

from epicd.domain.planning import QueryAnswer, Stop
from epicd.domain.values import Json, shorten
from epicd.planner.queries.columns import facts, name_column
from epicd.planner.queries.forms import form_of
from epicd.planner.queries.parsing import QueryIntent
from epicd.planner.queries.results import ResultTables
from epicd.planner.queries.selection import SelectedQuery, select_query
from epicd.planner.queries.sql import MAX_FOUND, SqlTerm, UnclearQueryError
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.text.quantities import tidy
from epicd.planner.text.words import is_plural
from epicd.tables.engine import members
from epicd.tables.parsing import main_table
from epicd.tables.table import Table

_ALL = frozenset(("all", "every", "everyone", "everything", "everybody", "each", "both"))
_ANY = frozenset(("any", "anything", "anyone", "anybody", "nobody", "there", "some", "someone", "something"))
_SHOWN_COLUMNS = 6


def answer(text: str, result: ResultTables) -> QueryAnswer | Stop | None:
    """None if the words ask for the whole result. A Stop says why they cannot be answered."""
    if result.is_empty or not result.tables:
        return _without_rows(ParsedText(text, result.task.now), result)
    try:
        words = result.words(text, result.tables)
        asked, table = QueryIntent(words), words.table
        is_prose = all(facts(one).is_prose or len(one.cells) < table.size / 2 for one in table.columns)
        is_open = asked.form.kind == "what" or (asked.form.kind == "which" and (is_prose or not table.is_a_list))
        is_specific = asked.narrows and table.is_a_list and not is_prose
        if is_open and not (is_specific or (asked.form.is_a_question and asked.asks_for_a_column)):
            return None
        selected = select_query(asked, result.task)
        values = [{"answer": _truth(asked, selected)}] if asked.form.kind == "whether" else _values(asked, selected)
    except UnclearQueryError as error:
        return _cannot_answer(result, str(error))
    rows = selected.found.rows
    first = [one.name for one in (name_column(table), *selected.query.columns) if one]
    shown = [*dict.fromkeys((*first, *(one.name for one in table.columns if len(one.cells) > table.size / 2)))]
    gap = table.gap or f"only the first {MAX_FOUND:,} values are listed" * selected.found.is_cut
    return QueryAnswer(
        result.call,
        result.title,
        result.origin.call.id,
        values,
        selected.shown_sql,
        len(rows),
        table.size,
        table.records(rows[:MAX_FOUND]),
        shown[: max(_SHOWN_COLUMNS, len({*first}))],
        gap,
        bool(selected.found.tied),
        selected.chance is not None or result.is_by_model,
    )


def check_condition(condition: str, result: ResultTables) -> tuple[bool | None, str]:
    """Whether a condition such as `if web-01 is infected` holds, and why. None if the result does not say."""
    if not result.tables:
        return None, result.flaw
    words = result.words(condition, result.tables)
    is_unless, table = words.lows[:1] == ["unless"], words.table
    is_about_any = not _ANY.isdisjoint(words.lows)
    if result.is_empty and (gap := main_table(tuple(result.tables)).gap):
        return None, f"it is only a part, as {gap}"
    if result.is_empty:
        truth = _truth_if_empty(words.lows)
        return None if truth is None else truth != is_unless, "it has no rows"
    try:
        selected = select_query(asked := QueryIntent(words), result.task)
        truth = _truth(asked, selected)
    except UnclearQueryError as error:
        return None, str(error)
    scope, matched = selected.scope, len(selected.found.rows)
    is_of_one = bool(selected.query.tests[:-1]) and bool(selected.query.tests[0].values)
    if 0 < matched < len(scope) and not (is_about_any or is_of_one or not _ALL.isdisjoint(words.lows)):
        return None, f"{matched:,} of {len(scope):,} rows fit"
    if table.gap and not (truth and _ALL.isdisjoint(words.lows)):
        return None, f"it is only a part, as {table.gap}"
    return truth != is_unless, _evidence(selected, table)


def _without_rows(parsed: ParsedText, result: ResultTables) -> QueryAnswer | Stop | None:
    kind = form_of(parsed, is_ranked=False).kind
    if not result.tables:
        return (
            None if kind == "what" else _cannot_answer(result, result.flaw)
        )  # A web page may be just what was wanted.
    truth = _truth_if_empty(parsed.lows) if kind == "whether" else None
    values: list[Json] = [{"count": 0}] if kind == "count" else [] if truth is None else [{"answer": truth}]
    gap = main_table(tuple(result.tables)).gap
    return QueryAnswer(result.call, result.title, result.origin.call.id, values, "", 0, 0, [], [], gap)


def _truth_if_empty(lows: Sequence[str]) -> bool | None:
    """The answer for an empty result: `any` is false, and nothing is known about a named thing."""
    return None if _ANY.isdisjoint(lows) else not {"no", "not", "nothing", "none"}.isdisjoint(lows)


def _cannot_answer(result: ResultTables, why: str) -> Stop:
    return Stop("missing", f"The result of {result.title} does not settle the question: {why}.")


def _truth(asked: QueryIntent, selected: SelectedQuery) -> bool:
    lows, matched = asked.words.lows, selected.found.rows
    is_about_any, tests = not _ANY.isdisjoint(lows), selected.query.tests
    if absent := next((one.absent for one in selected.query.tests[:-1] if one.absent and not is_about_any), ""):
        raise UnclearQueryError(f'no row has "{absent}"')
    # In `is web-01 patched`, the last word is what is asked, even if a model calls it filler.
    end = max((at for one in asked.mentions for at in one.places), default=0)
    filler = asked.words.doubted - asked.words.remarks - asked.words.free
    if not asked.bounds and (dropped := [at for at in filler if at > end]):
        raise UnclearQueryError(f"no column or value fits {asked.words.quote(dropped)}")
    if "only" in lows or not (tests or is_about_any):
        raise UnclearQueryError('it cannot tell "only"' if tests else "it names no column or value")
    # `Are a and b running` and `do the admins have MFA` ask about each of them.
    is_of_several = len(tests) > 1 and len(tests[0].values) > 1
    is_of_several |= any(low == "the" and any(map(is_plural, lows[at + 1 : at + 3])) for at, low in enumerate(lows[:3]))
    is_of_all = not _ALL.isdisjoint(lows) or (is_of_several and not is_about_any)
    is_so = bool(matched) and (not is_of_all or len(matched) == len(selected.scope))
    return is_so != asked.is_denied


def _evidence(selected: SelectedQuery, table: Table) -> str:
    scope = selected.scope
    names = [column.name for test in selected.query.tests[-1:] for column in test.columns][:1]
    if len(scope) == 1 and names:
        return f"{names[0]}: {shorten(json.dumps(table.records(scope)[0].get(names[0]), ensure_ascii=False), 200)}"
    return f"{len(selected.found.rows):,} of {table.size:,} rows: {selected.shown_sql}"


def _values(asked: QueryIntent, selected: SelectedQuery) -> list[Json]:
    found, select, kind = selected.found, selected.query.select, asked.form.kind
    if kind == "share":
        return [{"share": f"{tidy(round(100 * len(found.rows) / max(len(selected.scope), 1), 1))}%"}]
    absent = next((one.absent for one in selected.query.tests if one.absent), "")
    if not found.rows and absent and kind == "what":
        raise UnclearQueryError(f'no row has "{absent}"')
    if not found.rows and kind == "average":
        return []
    rows = dict.fromkeys((*found.values, *found.tied))
    if len(select) == 1 and select[0].columns and select[0].columns[0].kind == "list" and not select[0].is_aggregate:
        rows = dict.fromkeys((one,) for (cell,) in rows for one in members(cell))
    return [dict(map(_cell, select, row)) for row in rows if row != (None,) or select[0].is_aggregate]


def _cell(term: SqlTerm, value: Any) -> tuple[str, Any]:
    """Format a value, keyed by its column's name so that redaction recognises a personal field."""
    column = next(iter(term.columns), None)
    if not term.is_aggregate and column:
        return column.name, bool(value) if column.kind == "flag" and isinstance(value, int) else value
    if column is None or term.sql.lower().startswith("count"):
        return "count", value
    figure = tidy(round(value or 0, 2 if abs(value or 0) >= 1 else 4))
    if column.kind == "size":
        power = min(max(int(abs(figure)).bit_length() - 1, 0) // 10, 5)
        return column.name, f"{tidy(round(figure / 1024**power, 2))} {' KMGTP'[power].strip()}{'i' * bool(power)}B"
    if column.kind == "seconds":
        return column.name, f"{figure} s" if abs(figure) >= 1 else f"{tidy(round(1000 * (value or 0), 2))} ms"
    return column.name, f"{figure}%" if facts(column).is_percent else figure
