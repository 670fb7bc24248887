"""Lists the queries that a parsed request may mean, the likeliest first."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from epicd.planner.queries import amounts, logic, sql, subjects
from epicd.planner.queries.columns import facts, name_column
from epicd.planner.queries.forms import AGGREGATING
from epicd.planner.queries.matching import ASKING
from epicd.planner.queries.measures import orderings
from epicd.planner.queries.parsing import QueryIntent
from epicd.planner.queries.sql import COUNT, Predicate, SqlTerm, TableQuery, UnclearQueryError, column_term
from epicd.tables.table import Column


def candidates(asked: QueryIntent) -> Iterator[TableQuery]:
    words, rank = asked.words, asked.rank
    for key in keys(asked):
        mentions = [*asked.mentions, *(amounts.bound_filter(words, one, key) for one in asked.bounds)]
        mentions.sort(key=lambda one: min(one.places))
        orders: Sequence[tuple[SqlTerm | None, bool]] = orderings(words, rank, key) if rank else [(None, False)]
        for options in product(*(one.options for one in mentions)):
            chosen = list(zip(mentions, options, strict=True))
            tests = tuple(logic.combine(words, asked.logic, chosen, key, acts=bool(asked.targets)))
            for (order, descending), select in product(orders, outputs(asked, key)):
                yield shaped(asked, TableQuery(select, tests, (), order, descending), key)


def shaped(asked: QueryIntent, query: TableQuery, key: Column | None) -> TableQuery:
    """The query with the grouping and the limit that the request implies."""
    _check(asked, query.tests, key)
    return asked.ranked(_grouped(asked, query, key))


def keys(asked: QueryIntent) -> Sequence[Column | None]:
    """The candidates for the key: the column whose values are the things that the request speaks of."""
    if asked.group or asked.targets:
        return [asked.group or asked.targets[0]]
    words, named = asked.words, asked.named
    things = [one for one in named if not facts(one).is_a_measure and one.kind != "utc"]
    if asked.form.kind == "whether":
        things = [one.options[0].columns[0] for one in asked.mentions[:1] if one.options[0].values] or things
    if asked.rank and named and not things:  # `how many attempts did the worst address make`
        after = words.phrase_from(max(asked.rank.places) + 1)
        things = [one for at in after[:1] for one in words.names[at] if one.kind == "text"][:1]
    if things and not (asked.form.kind == "what" and len(things) < len(named)):
        return things
    own = name_column(words.table)  # The things may be the rows themselves.
    return [*things, own if own and not facts(own).repeats else None]


def outputs(asked: QueryIntent, key: Column | None) -> list[tuple[SqlTerm, ...]]:
    words, form, group, named = asked.words, asked.form, asked.group, asked.named
    if asked.targets:
        return [tuple(map(column_term, asked.targets))]
    if form.kind in ("whether", "share"):
        return [(COUNT,)]
    if group or (form.kind in AGGREGATING and not asked.rank):
        form = form if form.kind in AGGREGATING else replace(form, kind="count")
        found = subjects.aggregates(words, form, asked.head, [one for one in named if one is not group])
        return [(column_term(group), one) if group else (one,) for one in found]
    if not named and asked.head and words.lows[asked.head[0]] in ASKING and (not key or key in asked.tested):
        return []  # No column is known to say who, when or where.
    shown = [key] if key and key in named else named or [*filter(None, [key or name_column(words.table)])]
    tested = {test.columns[0] for one in asked.mentions for test in one.options[:1] if len(test.values) == 1}
    if not named and {*shown} <= tested and not asked.rank:  # The request already states that value.
        shown = [*filter(None, [name_column(words.table, tested)])] if facts(shown[0]).repeats else shown
    return [(column_term(one),) for one in shown]


def _check(asked: QueryIntent, tests: Sequence[Predicate], key: Column | None) -> None:
    rank = asked.rank
    if rank and asked.form.kind == "whether":
        raise UnclearQueryError(f"a rank such as {asked.words.quote([*rank.places])} cannot be part of a yes or a no")
    if asked.group and asked.form.kind in ("whether", "share"):
        raise UnclearQueryError(f"it cannot be answered for each {asked.group.name}")
    if rank and (rank.count or 1) > 1 and asked.logic and any(key in one.columns for one in tests):
        raise UnclearQueryError("it is not clear whether the exception comes before or after the rank")


def _grouped(asked: QueryIntent, query: TableQuery, key: Column | None) -> TableQuery:
    """Group by the column that the request names, or by the key if a filter or the order is an aggregate."""
    select, tests, order = query.select, query.tests, query.order
    if asked.group:
        return replace(query, group=_groupable(select[:1]), order=select[1], descending=True)
    if key is None:
        return query
    is_grouped = any(one.is_aggregate for one in tests)
    if is_grouped and select[0].is_aggregate:  # `how many addresses have more than 10 rows`
        return TableQuery(select, (*(one for one in tests if not one.is_aggregate), sql.key_in_subquery(key, tests)))
    if order and not order.is_aggregate and (is_grouped or (asked.targets and facts(key).repeats)):
        order = order.aggregate("MAX" if query.descending and order.sql != "rowid" else "MIN")
    if not (is_grouped or (order and order.is_aggregate)):
        return query
    if len(key.cells) < asked.words.table.size and key.kind == "text":  # The blanks are not one thing.
        query = replace(query, tests=(*tests, sql.is_present(key)))
    if select[0].columns != (key,):
        wants_the_figure = asked.form.kind in AGGREGATING or (order and order.columns == select[0].columns)
        select = (order or COUNT,) if wants_the_figure else (column_term(key),)
    group = _groupable(select if asked.targets else (column_term(key),))
    return replace(query, select=select, group=group, order=order)


def _groupable(group: tuple[SqlTerm, ...]) -> tuple[SqlTerm, ...]:
    if listed := [column for one in group for column in one.columns if column.kind == "list"]:
        raise UnclearQueryError(f"rows cannot be grouped by the list {listed[0].name}")
    return group
