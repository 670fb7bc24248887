"""Filters on numbers, sizes and times."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, time, timedelta

from epicd.planner.queries import sql
from epicd.planner.queries.columns import facts
from epicd.planner.queries.matching import Places, TableWords, best_columns
from epicd.planner.queries.measures import NAMED, aggregated, is_a_time, is_reversed, measures, unit_of
from epicd.planner.queries.sql import Predicate, SqlTerm, UnclearQueryError, comparable
from epicd.planner.queries.value_filters import RowFilter
from epicd.planner.text.bounds import Bound
from epicd.planner.text.quantities import UNITS, Quantity, convert, tidy
from epicd.planner.text.vocabulary import NEGATIONS, TIME_SENSES, column_senses
from epicd.tables.cells import format_utc, number
from epicd.tables.table import Column

_MIRRORED = {">": "<", ">=": "<=", "<": ">", "<=": ">="}
_AROUND_A_DURATION = frozenset(("last", "past", "next", "within", "ago", "coming", "previous"))


def places_of(words: TableWords, bound: Bound) -> frozenset[int]:
    """The indexes of a bound's words, including the `last` of `last 3 hours`."""
    beside = (min(bound.places) - 1, max(bound.places) + 1) if bound.amount.is_a_duration else ()
    return bound.places | {at for at in beside if words.low(at) in _AROUND_A_DURATION}


def bound_filter(words: TableWords, bound: Bound, key: Column | None) -> RowFilter:
    """`key` is the column whose values are wanted. If they repeat, the bound may apply to each value's group."""
    amount, parsed = bound.amount, words.parsed
    if parsed.lows[amount.first] == f"{amount.value}m" and "cpu" in parsed.all_stems:  # `500m` of a CPU
        bound = replace(bound, amount=(amount := replace(amount, value=amount.value / 1000, unit=None)))
    places = places_of(words, bound)
    is_percent, columns = _is_percent(words, bound), comparable_columns(words, bound)
    if amount.unit and not columns and words.lows[amount.last].lstrip("0123456789.") in words.described:
        dimension = {"data": "size", "time": "duration"}[amount.unit.dimension]  # `Sizes are in GiB.`
        columns = [one for one in words.columns if one.kind == "number" and dimension in facts(one).senses]
    scores = words.near(places, columns)
    is_a_plural = amount.value > 99 and parsed.lows[amount.first] == f"{amount.value}s"
    if not bound.operator and (is_a_plural or not amount.unit):  # `port 22`, or the 404 of `how many 404s`
        holders = [one for one in words.columns if {amount.value, str(amount.value)} & one.counts.keys()]
        if is_a_plural or words.names_result(amount.first - 1) or not any(score > NAMED for score in scores.values()):
            holders = [one for one in holders if not facts(one).is_a_measure]
            values = {one: [amount.value if amount.value in one.counts else str(amount.value)] for one in holders}
            tests = [sql.one_of(one, values[one]) for one in best_columns(words.near(places, holders))]
            texts = (one for one in words.names[amount.first - 1] if one.kind == "text")  # `port 80`, in `:80->80/tcp`
            tests = tests or [sql.call_predicate("has_word", one, str(amount.value)) for one in texts]
            return _row_filter(words, places, tests)
    if amount.unit or is_percent:
        is_ahead = not {"next", "coming", "will"}.isdisjoint(parsed.lows)
        is_an_age = not _AROUND_A_DURATION.isdisjoint(parsed.lows[at] for at in places) or amount.unit == UNITS["day"]
        for one in scores:
            scores[one] += 0.2 * (facts(one).is_a_deadline == is_ahead)
            scores[one] += 0.2 * (is_an_age and is_a_time(one))
        able = {one: score for one, score in scores.items() if _fits_its_verb(words, places, one)}
        terms = aggregated(words, places, [*map(comparable, best_columns(able))], key)
    else:
        terms = measures(words, places, scores, key, may_count=True)
    _check_time(words, bound, places)
    found = bound_on(words, bound, terms)
    if pair := _column_pair(words, places, columns):
        span = range(words.condition(pair[:1]).start - 1, words.condition(places).stop)
        if any(words.low(at) in NEGATIONS for at in span):
            raise UnclearQueryError(f"it is not clear what the negation covers in {words.quote([*pair, *places])}")
        named = (max(words.names[at].keys() & columns, key=words.names[at].__getitem__) for at in pair)
        both = bound_on(words, bound, [*map(comparable, named)]).options
        return _row_filter(words, places | {*pair}, [sql.join_predicates(both, words.lows[pair[0] + 1].upper())])
    return found


def bound_on(words: TableWords, bound: Bound, terms: Sequence[SqlTerm]) -> RowFilter:
    """The filter with one option for each term."""
    is_an_age, since = any(one.columns and is_a_time(one.columns[0]) for one in terms), is_since(words, bound)
    tests = [_bounded(words, one, bound, is_since=since) for one in terms]
    return _row_filter(words, places_of(words, bound), tests, absorbs=since and is_an_age)


def is_since(words: TableWords, bound: Bound) -> bool:
    """`Down for an hour` means an hour or more."""
    lead = words.low(min(places := places_of(words, bound)) - 1)
    is_recent = any(words.lows[at] in ("last", "past") for at in places)
    return not is_recent and (lead == "for" or (lead == "in" and bound.operator.startswith(">")))


def comparable_columns(words: TableWords, bound: Bound) -> list[Column]:
    """In `100% rollout` and `idle for 90 seconds`, a named column that states no unit has the request's."""
    is_percent, unit = _is_percent(words, bound), bound.amount.unit
    bare = (
        one for one in words.columns if one.kind == "number" and not unit_of(one) and words.spells(bound.places, one)
    )
    own = [
        one
        for one in bare
        if unit == UNITS["second"] or (is_percent and 1 < max(number(each) or 0 for each in one.counts) <= 100)
    ]
    return [one for one in words.columns if one in own or _can_compare(one, bound.amount, is_percent=is_percent)]


def _is_percent(words: TableWords, bound: Bound) -> bool:
    return words.low((bound.upper or bound.amount).last + 1) in ("%", "percent")


def _column_pair(words: TableWords, places: Places, columns: Sequence[Column]) -> tuple[int, int] | None:
    """The indexes of two columns that share a bound, as in `cpu or memory over 80%`."""
    own = words.condition(places)
    lead = own.start - 2
    if words.low(lead - 1) in NEGATIONS and words.low(lead + 1) == "or" and words.names[lead].keys() & columns:
        return lead, lead + 2  # `no cpu or memory over 80%`
    for first in (lead, own.stop - 1):
        named = [words.names[at].keys() & columns for at in (first, first + 2) if words.is_open(at)]
        if len(named) == 2 and all(named) and named[0] != named[1] and words.low(first + 1) in ("and", "or"):
            other = words.condition([first if first < own.start else first + 2])
            if not any(words.is_anchor(at) or words.lows[at] in NEGATIONS for at in other if at >= first - 1):
                return first, first + 2
    return None


def _fits_its_verb(words: TableWords, places: Places, column: Column) -> bool:
    """False for `not used in a month` and a column `created`. Anything may have happened at a plain `time`."""
    own = [at for at in words.condition(places) if at not in places and not words.names_result(at)]
    said = TIME_SENSES & frozenset[str]().union(*(column_senses(words.lows[at]) for at in own))
    is_named = any(column in words.names[at] for at in own)
    return is_named or not said or not is_a_time(column) or facts(column).is_a_plain_time


def _check_time(words: TableWords, bound: Bound, places: Places) -> None:
    if words.lows[max(bound.amount.first - 1, 0) : bound.amount.first + 1] == ["from", "last"]:
        raise UnclearQueryError(f"{words.quote([*places])} could mean a span up to now, or one in the calendar")
    # In `exited 3 days ago`, the time is inside a status such as `Exited (0) 3 days ago`, and has no column.
    texts = [facts(one).text for one in words.columns if one.kind == "text" and " ago" in facts(one).text]
    before = (at for at in range(max(min(places) - 2, 0), min(places)) if at not in words.free)
    if bound.amount.is_a_duration and any(f"{words.lows[at]} " in text for at in before for text in texts):
        raise UnclearQueryError(f"no column can be compared with {words.quote([*places])}")


def columns_near(words: TableWords, places: Places) -> list[Predicate]:
    """Placeholder predicates on the columns that a bound or a rank may apply to, for use before the key is known."""
    is_of_size = any("size" in column_senses(words.lows[at]) for at in places)  # `the largest overdue invoice`
    able = (one for one in words.columns if one.kind not in ("flag", "text") and not (is_of_size and is_a_time(one)))
    scores = words.near(places, able)
    return [sql.is_present(one) for one in scores if scores[one] > NAMED]


def date_filters(words: TableWords) -> Iterator[RowFilter]:
    """Filters for dates such as `since Monday`, `before 2031-03-01` and `today`."""
    parsed, columns = words.parsed, [one for one in words.columns if one.kind == "utc"]
    for moment in sorted((one for one in parsed.moments if not one.seconds), key=lambda one: one.first - one.last):
        places, cue = set(range(moment.first, moment.last + 1)), parsed.low(moment.first - 1)
        if not places <= words.free:
            continue
        start = datetime.combine(moment.day or parsed.now.date(), moment.clock or time(), parsed.now.tzinfo)
        end = start + (timedelta(days=1) if moment.clock is None else timedelta(minutes=1))
        operator, edge = {
            **dict.fromkeys(("since", "from"), (">=", start)),
            **dict.fromkeys(("before", "than"), ("<", start)),
            **dict.fromkeys(("until", "by", "to"), ("<", end)),
            "after": (">=", end if moment.clock is None else start),
        }.get(cue, ("", start))
        if cue == "than" and parsed.low(moment.first - 2) in ("newer", "later"):
            operator = ">"
        places |= set(range(moment.first - 1 - (cue == "than"), moment.first)) if operator else set()
        able = [one for one in columns if start <= parsed.now or facts(one).is_a_deadline]
        able = [one for one in able if _fits_its_verb(words, places, one)]
        terms = [*map(comparable, best_columns(words.near(places, able)))]
        span = format_utc(start), format_utc(end - timedelta(seconds=1))
        tests = [sql.compare(one, operator, format_utc(edge)) if operator else sql.between(one, *span) for one in terms]
        yield _row_filter(words, places, tests)


def _can_compare(column: Column, amount: Quantity, *, is_percent: bool) -> bool:
    if is_percent:
        is_of_use = bool(facts(column).senses & {"use", "cpu", "memory"})
        return column.kind == "number" and (facts(column).is_percent or is_of_use)
    if amount.unit:
        unit = unit_of(column)
        is_alike = unit is not None and unit.dimension == amount.unit.dimension
        return is_alike or (column.kind == "utc" and amount.is_a_duration)
    return column.kind in ("number", "list") or (column.kind in ("size", "seconds") and amount.value == 0)


def _bounded(words: TableWords, term: SqlTerm, bound: Bound, *, is_since: bool) -> Predicate:
    column, upper = next(iter(term.columns), None), bound.upper
    amounts = [one for one in (bound.amount, upper) if one]
    operator = bound.operator or ("=" if not bound.amount.is_a_duration else ">=" if is_since else "<=")
    if column and column.kind == "utc":
        said = {words.lows[at] for at in words.condition(bound.places)}
        is_ahead = (facts(column).is_a_deadline or bool(said & {"next", "coming"})) and said.isdisjoint(
            ("ago", "last", "past", "overdue", "expired", "late")
        )
        edges = sorted(_from_now(words, one, is_ahead=is_ahead) for one in amounts)
        operator = operator if is_ahead else _MIRRORED.get(operator, operator)
        if is_ahead and operator in ("<", "<="):  # What has expired will not expire within a week.
            return sql.between(term, format_utc(words.parsed.now), edges[0])
        return sql.between(term, *edges) if upper else sql.compare(term, operator, edges[0])
    operator = _MIRRORED.get(operator, operator) if is_reversed(words, bound.places, term) else operator
    unit = column and unit_of(column)
    values = [tidy(convert(one, unit) or 0) if unit and one.unit else one.value for one in amounts]
    return sql.between(term, *sorted(values)) if upper else sql.compare(term, operator, values[0])


def _from_now(words: TableWords, amount: Quantity, *, is_ahead: bool) -> str:
    with suppress(OverflowError):
        span = timedelta(seconds=convert(amount, UNITS["second"]) or 0)
        return format_utc(words.parsed.now + (span if is_ahead else -span))
    raise UnclearQueryError("its duration is beyond the calendar")


def _row_filter(words: TableWords, places: Places, tests: Sequence[Predicate], *, absorbs: bool = False) -> RowFilter:
    if not tests:
        raise UnclearQueryError(f"no column can be compared with {words.quote([*places])}")
    words.take(places)
    return RowFilter(frozenset(places), tests, True, absorbs)
