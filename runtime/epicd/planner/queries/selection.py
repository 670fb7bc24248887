"""Selects and runs the query for a request, built from the table's columns and the request's own conditions.

No query has a condition that the request lacks, and a word that no query accounts for leads to a question. If
several queries fit and their results differ, a model chooses the answer to a question, and the person chooses targets.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from epicd.domain.names import wordset
from epicd.domain.planning import Task
from epicd.domain.text import pluralize
from epicd.domain.values import shorten
from epicd.planner.queries.candidates import candidates
from epicd.planner.queries.choices import Choose, ask_model, chooser
from epicd.planner.queries.matching import SPELLED
from epicd.planner.queries.parsing import QueryIntent
from epicd.planner.queries.sql import COUNT, Predicate, QueryResult, SqlTerm, TableQuery, UnclearQueryError
from epicd.planner.text.lexicon import AUXILIARIES
from epicd.tables import regional
from epicd.tables.engine import open_table
from epicd.tables.table import Table

_MAX_QUERIES = 16
_GLUE = wordset("""
    that which who whose where is are was were has have had be been it's they're with and or but of in on at from to by
    for than it its they them their those these one ones all any each every anyone everyone anything everything as if
    , ( ) = % there 's do does did using within under over""")


@dataclass(frozen=True)
class SelectedQuery:
    query: TableQuery
    shown_sql: str  # the query as it is shown to people
    found: QueryResult
    scope: Sequence[int]  # for `whether` and `share`: the rows that are asked about
    chance: float
    accounted: frozenset[str]  # the words that the query accounts for without a guess


def select_query(asked: QueryIntent, task: Task) -> SelectedQuery:
    """Raises UnclearQueryError."""
    words, choose = asked.words, chooser(task)
    asked.resolve_unknown_words(choose)
    queries = _complete(asked)
    query, found = _choose(asked, queries, choose)
    scope = _run(words.table, _scope(asked, query))[0].rows if asked.form.kind in ("whether", "share") else ()
    _check_kinds(query)
    plain = {at for at in asked.considered - words.doubted if at not in words.free or words.is_open(at)}
    accounted = frozenset(words.lows[at] for at in plain) | _GLUE
    shown_sql = query.redacted_sql(task.is_personal) + _blanks_note(query, words.table.size)
    return SelectedQuery(query, shown_sql, found, scope, words.chance, accounted)


def _complete(asked: QueryIntent) -> list[TableQuery]:
    """The candidates that leave no word unused."""
    queries = list(dict.fromkeys(islice(candidates(asked), _MAX_QUERIES)))
    if not queries:
        raise UnclearQueryError("no column holds what it asks for")
    unused = [[at for at in sorted(asked.words.free) if not _is_used(asked, at, one)] for one in queries]
    if all(unused):
        raise UnclearQueryError(f"it is not clear what {asked.words.quote(unused[0][:1])} asks of the rows")
    return [one for one, left in zip(queries, unused, strict=True) if not left]


def _is_used(asked: QueryIntent, at: int, query: TableQuery) -> bool:
    """Whether the query accounts for the word. In `delete the old pods`, `old` names a column that it may not use."""
    words, used = asked.words, set(query.columns)
    if not words.is_open(at) or used & words.names[at].keys():
        return True
    if words.is_plain(at):  # `Lag` is a condition if a column has that name, even if the tool's description has it too.
        is_a_column = any(score > SPELLED and one.kind not in ("text", "utc") for one, score in words.names[at].items())
        return not (asked.targets and is_a_column) or words.names_result(at) or at < words.start
    if words.parsed.word(at - 1).kind == "number" and used & words.names[at + 1].keys():
        return True  # the unit in `100 commits behind`
    if not asked.targets and words.low(at - 1) in ("and", ",", "their", "its"):
        return True  # The answer's table shows it.
    if max(words.names[at].values(), default=0) < SPELLED:
        is_of_a_used_name = used & words.names[at - 1].keys()  # `free space`
        if is_of_a_used_name or (at in asked.head and asked.form.kind == "sum"):
            return True
    return at in asked.head[-1:] and asked.narrows and words.lows[at].endswith("s")  # It may name the rows.


@lru_cache(maxsize=4)
def _run(table: Table, *queries: TableQuery) -> list[QueryResult]:
    """Cached: a question is run to see that it needs no call, again after each model choice, and again to answer."""
    with open_table(table, (column for one in queries for column in one.columns)) as engine:
        return [query.run(engine) for query in queries]


def _choose(asked: QueryIntent, queries: list[TableQuery], choose: Choose) -> tuple[TableQuery, QueryResult]:
    outcomes: dict[object, tuple[TableQuery, QueryResult]] = {}
    for query, found in zip(queries, _run(asked.words.table, *queries), strict=True):
        outcomes.setdefault(frozenset(found.values), (query, found))
    by_sql = {one.sql: (one, found) for one, found in outcomes.values()}
    if len(by_sql) == 1:
        return next(iter(by_sql.values()))
    priors = {sql: -0.5 * place for place, sql in enumerate(by_sql)}
    columns = (column for one in queries for column in one.columns)
    # A small model is sure of its choice even when the table has no fitting column, so it chooses no targets.
    if asked.targets or (choice := ask_model(choose, asked.words, priors, columns)) is None:
        raise UnclearQueryError(f"it could mean {' or '.join(islice(by_sql, 3))}")
    return by_sql[choice[0]]


def _scope(asked: QueryIntent, query: TableQuery) -> TableQuery:
    """The rows asked about: all filters but the last, or those before the verb in `what share of X are old`."""
    tests = query.tests[:-1]
    if asked.form.kind == "share":
        verbs = (at for at, low in enumerate(asked.words.lows) if low in AUXILIARIES and at > asked.form.places.stop)
        verb = next(verbs, max(asked.head, default=0))
        tests = tests[: sum(min(one.places) < verb for one in asked.mentions)]
    return TableQuery((COUNT,), tuple(one for one in tests if not one.is_aggregate))


def _blanks_note(query: TableQuery, size: int) -> str:
    """A note that counts the rows which were left out because a blank cannot be compared."""
    bounds = (one for one in query.tests if not one.values and "NULL" not in one.sql + one.opposite)
    compared: list[SqlTerm | Predicate] = [*bounds, *filter(None, [query.order])]
    columns = dict.fromkeys(column for one in compared for column in one.columns if column.kind not in ("text", "list"))
    missing = {one.name: size - len(one.cells) + sum(map(one.counts.__getitem__, one.nothings)) for one in columns}
    return "".join(
        f" -- {pluralize(count, 'row has', 'rows have')} no {name}" for name, count in missing.items() if count
    )


def _check_kinds(query: TableQuery) -> None:
    """Refuse a column with a cell that cannot be compared, whose row would be left out silently."""
    compared: list[SqlTerm | Predicate] = [*query.tests, *filter(None, [query.order])]
    compared += (one for one in query.select if one.is_aggregate)
    for part in compared:
        for column in (one for one in part.columns if f"{one.kind}(" in part.sql and one.strays):
            odd = json.dumps({column.name: shorten(str(column.strays[0]), 40)}, ensure_ascii=False)[1:-1]
            if regional.DATE.fullmatch(str(column.strays[0])):
                raise UnclearQueryError(f"the day could be the month in {odd}; export dates as YYYY-MM-DD")
            raise UnclearQueryError(f"a column mixes kinds of value, as in {odd}")
