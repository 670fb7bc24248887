"""Finds and runs the query for a request: by rules if they account for every word, and otherwise by a model."""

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
from epicd.planner.queries.checking import QueryCheck
from epicd.planner.queries.grammar import QueryGrammar, plain_name
from epicd.planner.queries.model_prompts import write_query
from epicd.planner.queries.parsing import QueryIntent
from epicd.planner.queries.parts import QueryParts
from epicd.planner.queries.sql import COUNT, Predicate, QueryResult, SqlTerm, TableQuery, UnclearQueryError
from epicd.planner.text.lexicon import AUXILIARIES
from epicd.tables import regional
from epicd.tables.engine import open_table
from epicd.tables.table import CONVERSIONS, Table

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
    chance: float | None  # the model's probability, if a model wrote the query
    accounted: frozenset[str]  # the words that the query accounts for without a guess


def select_query(asked: QueryIntent, task: Task) -> SelectedQuery:
    """Raises UnclearQueryError."""
    words, chance = asked.words, None
    try:
        query, found = _by_rules(asked)
    except UnclearQueryError:
        parts = QueryParts(asked)
        if not parts.are_enough or len({plain_name(one.name) for one in parts.columns}) < len(parts.columns):
            raise  # A model could not tell `cpu` from `cpu%`.
        grammar = QueryGrammar(parts)
        if not (reply := write_query(task, words.parsed.text, parts.columns, grammar)):
            raise
        check = QueryCheck(asked, grammar.parse(reply[0]), reply[1], task)
        (query, found), chance = _by_model(asked, check), check.chance
    scope = _run(words.table, _scope(asked, query))[0].rows if asked.form.kind in ("whether", "share") else ()
    _check_kinds(query)
    plain = {at for at in asked.considered - words.doubted if at not in words.free or words.is_open(at)}
    accounted = frozenset(words.lows[at] for at in plain) | _GLUE
    shown_sql = query.redacted_sql(task.is_personal) + _blanks_note(query, words.table.size)
    return SelectedQuery(query, shown_sql, found, scope, chance, accounted)


def _by_rules(asked: QueryIntent) -> tuple[TableQuery, QueryResult]:
    """The candidates that leave no word unused must all give the same result."""
    words = asked.words
    if unknown := asked.unused_phrases(words.columns):
        raise UnclearQueryError(f"no column or value fits {words.quote(unknown[0])}")
    asked.check_narrowed()
    if not (queries := list(dict.fromkeys(islice(candidates(asked), _MAX_QUERIES)))):
        raise UnclearQueryError("no column holds what it asks for")
    if not (complete := [one for one in queries if not asked.unused_phrases(one.columns)]):
        unused = asked.unused_phrases(queries[0].columns)[0]
        raise UnclearQueryError(f"it is not clear what {words.quote(unused)} asks of the rows")
    outcomes: dict[object, tuple[TableQuery, QueryResult]] = {}
    for query, found in zip(complete, _run(words.table, *complete), strict=True):
        outcomes.setdefault(frozenset(found.values), (query, found))
    if len(outcomes) > 1:
        raise UnclearQueryError(f"it could mean {' or '.join(one.sql for one, _ in islice(outcomes.values(), 3))}")
    return next(iter(outcomes.values()))


def _by_model(asked: QueryIntent, check: QueryCheck) -> tuple[TableQuery, QueryResult]:
    written, stated = check.queries()
    asked.check_narrowed()
    own, found = _run(asked.words.table, written, stated)
    if {*own.values} != {*found.values}:
        raise UnclearQueryError("the model's query does not negate, except or join the conditions as the request does")
    return stated, found


@lru_cache(maxsize=4)
def _run(table: Table, *queries: TableQuery) -> list[QueryResult]:
    """Cached: a question is run to see that it needs no call, again after a model's reply, and again to answer."""
    with open_table(table, (column for one in queries for column in one.columns)) as engine:
        return [query.run(engine) for query in queries]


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
    nothings = {one: [each for each in one.nothings if CONVERSIONS[one.kind](each) is None] for one in columns}
    missing = {one.name: size - len(one.cells) + sum(one.counts[each] for each in nothings[one]) for one in columns}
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
