"""Filters on numbers, sizes and times, and the measures by which rows are ranked."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, time, timedelta

from epicd.planner.queries import sql
from epicd.planner.queries.columns import facts
from epicd.planner.queries.matching import SPELLED, Places, TableWords, best_columns
from epicd.planner.queries.sql import COUNT, Predicate, SqlTerm, UnclearQueryError, comparable
from epicd.planner.queries.value_filters import RowFilter
from epicd.planner.text.bounds import Bound
from epicd.planner.text.quantities import UNITS, Quantity, Unit, convert, tidy
from epicd.planner.text.ranks import Rank
from epicd.planner.text.vocabulary import NEGATIONS, TIME_SENSES, column_senses
from epicd.planner.text.words import is_plural, stems
from epicd.tables.cells import format_utc, number
from epicd.tables.table import Column

_MIRRORED = {">": "<", ">=": "<=", "<": ">", "<=": ">="}
_COUNTING = frozenset(("most", "least", "fewest", "top", "bottom", "worst", "busiest", "noisiest", "quietest"))
_AROUND_A_DURATION = frozenset(("last", "past", "next", "within", "ago", "coming", "previous"))
_BAD = frozenset(("severity", "count", "duration", "use", "cpu", "memory"))
_NAMED = 0.25  # the least score of a column that nearby words name


def unit_of(column: Column) -> Unit | None:
    named = (UNITS[low] for low in facts(column).words if low in UNITS and len(low) > 1)
    by_kind = {"size": UNITS["byte"], "seconds": UNITS["second"]}.get(column.kind)
    # A `size` of a few thousand at most is more likely in gigabytes than in bytes.
    is_a_size = column.kind == "number" and "size" in facts(column).words
    is_a_size = is_a_size and any((number(one) or 0) >= 100_000 for one in column.counts)
    is_a_duration = column.kind == "number" and not {"duration", "ttl"}.isdisjoint(facts(column).words)
    return by_kind or next(named, UNITS["byte"] if is_a_size else UNITS["second"] if is_a_duration else None)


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
    is_percent = parsed.low((bound.upper or amount).last + 1) in ("%", "percent")
    columns = [one for one in words.columns if _can_compare(one, amount, is_percent=is_percent)]
    if is_percent or amount.unit == UNITS["second"]:  # `100% rollout` and `idle for 90 seconds`, if no unit is given
        named = words.near(places, (one for one in words.columns if one.kind == "number" and not unit_of(one)))
        spelled = [
            one
            for one in named
            if named[one] > SPELLED / 2 and any(words.names[at].get(one, 0) > SPELLED for at in words.condition(places))
        ]
        columns += [one for one in spelled if amount.unit or 1 < max(number(each) or 0 for each in one.counts) <= 100]
    if amount.unit and not columns and words.lows[amount.last].lstrip("0123456789.") in words.described:
        dimension = {"data": "size", "time": "duration"}[amount.unit.dimension]  # `Sizes are in GiB.`
        columns = [one for one in words.columns if one.kind == "number" and dimension in facts(one).senses]
    scores = words.near(places, columns)
    is_a_plural = amount.value > 99 and parsed.lows[amount.first] == f"{amount.value}s"
    if not bound.operator and (is_a_plural or not amount.unit):  # `port 22`, or the 404 of `how many 404s`
        holders = [one for one in words.columns if {amount.value, str(amount.value)} & one.counts.keys()]
        if is_a_plural or words.names_result(amount.first - 1) or not any(score > _NAMED for score in scores.values()):
            holders = [one for one in holders if not facts(one).is_a_measure]
            if words.names_result(amount.first - 1):  # `rule 5`
                holders = [one for one in holders if not facts(one).repeats][:1] or holders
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
            scores[one] += 0.2 * (is_an_age and _is_a_time(one))
        able = {one: score for one, score in scores.items() if _fits_its_verb(words, places, one)}
        terms = _grouped(words, places, [*map(comparable, best_columns(able))], key)
    else:
        terms = measures(words, places, scores, key, may_count=True)
    _check_time(words, bound, places)
    is_an_age = any(one.columns and _is_a_time(one.columns[0]) for one in terms)
    lead = parsed.low(min(places) - 1)
    # `Down for an hour` means an hour or more.
    is_since = lead == "for" or (lead == "in" and bound.operator.startswith(">"))
    is_since &= not {parsed.lows[at] for at in places} & {"last", "past"}
    tests = [_bounded(words, one, bound, is_since=is_since) for one in terms]
    if pair := _column_pair(words, places, columns):
        span = range(words.condition(pair[:1]).start - 1, words.condition(places).stop)
        if any(words.low(at) in NEGATIONS for at in span):
            raise UnclearQueryError(f"it is not clear what the negation covers in {words.quote([*pair, *places])}")
        both = [
            _bounded(
                words,
                comparable(max(words.names[at].keys() & columns, key=words.names[at].__getitem__)),
                bound,
                is_since=is_since,
            )
            for at in pair
        ]
        tests, places = [sql.join_predicates(both, words.lows[pair[0] + 1].upper())], places | {*pair}
    return _row_filter(words, places, tests, absorbs=is_since and is_an_age)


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
    return is_named or not said or not _is_a_time(column) or facts(column).is_a_plain_time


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
    able = (one for one in words.columns if one.kind not in ("flag", "text") and not (is_of_size and _is_a_time(one)))
    scores = words.near(places, able)
    return [sql.is_present(one) for one in scores if scores[one] > _NAMED]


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


def orderings(words: TableWords, rank: Rank, key: Column | None) -> list[tuple[SqlTerm, bool]]:
    """Each way to order the rows, with whether it descends."""
    times = words.near(rank.places, filter(_is_a_time, words.columns))
    is_timed = max(times.values(), default=0) > _NAMED and words.low(max(rank.places) + 1)[:3] != "one"
    if rank.by == "time" or (rank.by == "position" and is_timed):
        times = {one: score - 0.2 * facts(one).is_a_deadline for one, score in times.items()}
        ascends = {one: one.kind == "utc" or facts(one).is_a_deadline for one in best_columns(times)}
        found = [(comparable(one), rank.descending == ascends[one]) for one in ascends]
    elif rank.by == "position":
        found = [(SqlTerm("rowid"), rank.descending)]
        if rank.descending and key and facts(key).repeats and words.low(max(rank.places) + 1) != "one":
            found += [(comparable(one), True) for one in times if one.kind == "utc"]  # `Last` may mean latest.
    else:
        scores = words.near(rank.places, (one for one in words.columns if one.kind not in ("text", "flag")))
        if words.lows[rank.at] == "longest" and not any(scores.values()):  # `open the longest`
            scores = {one: 1.0 + ("age" in facts(one).senses) for one in times}
        scores = {one: score for one, score in scores.items() if one is not key or facts(one).is_a_measure}
        low = words.lows[rank.at]
        if low == "worst":  # A low `signal` is bad, but so is a high `latency`.
            scores = {one: score for one, score in scores.items() if score <= _NAMED or facts(one).senses & _BAD}
        if "size" in column_senses(low):
            scores = {one: score for one, score in scores.items() if not _is_a_time(one)}
        may_count = words.lows[rank.at] in _COUNTING or not {"number", "count"}.isdisjoint(words.lows)
        terms = measures(words, rank.places, scores, key, may_count=may_count, adds=words.lows[rank.at] in _COUNTING)
        found = [(one, rank.descending != _is_reversed(words, rank.places, one)) for one in terms]
    if not found:
        raise UnclearQueryError(f"no column ranks the rows for {words.quote([*rank.places])}")
    return found


def measures(
    words: TableWords,
    places: Places,
    scores: dict[Column, float],
    key: Column | None,
    *,
    may_count: bool,
    adds: bool = False,
) -> list[SqlTerm]:
    """The columns that nearby words name; or else the number of rows for each key, or any column of amounts."""
    repeats = key is not None and facts(key).repeats
    named = {one: score for one, score in scores.items() if score > _NAMED and _is_an_amount(words, places, one)}
    named = {one: score for one, score in named.items() if one.kind != "list" or score > SPELLED}
    amounts = [one for one in scores if facts(one).is_a_measure]
    tallies = [one for one in amounts if facts(one).is_a_tally]
    following = words.phrase_from(max(places) + 1)[:3]
    is_distinct = not {"different", "distinct", "unique"}.isdisjoint(words.lows[at] for at in following)
    is_distinct |= words.lows[max(places)] in ("one", "1") and max(places) + 1 in following and not named
    kinds = {one: words.near(places, [one])[one] for at in following for one in words.names[at] if one is not key}
    kinds = {one: score for one, score in kinds.items() if not facts(one).is_a_measure and one.kind != "utc"}
    plurals = [at for at in following if is_plural(words.lows[at]) and not words.names_result(at)]
    is_named = any(facts(one).leaf - stems("name id") == {words.parsed.stems[at]} for at in plurals for one in kinds)
    if may_count and repeats and kinds and (is_distinct or (is_named and not named)):
        return [SqlTerm(f"COUNT(DISTINCT {sql.column_term(one).sql})", (one,), True) for one in best_columns(kinds)]
    if not named and may_count and repeats and not tallies:
        return [COUNT]
    # `The slowest` must not fall back on a column of sizes.
    is_specific = any(column_senses(words.lows[at]) & {"duration", "percent", "cost", "age"} for at in places)
    # Nor must `over 100 messages` on a column of members.
    others = [] if words.acts and {*plurals} & {*words.condition(places)} else amounts[:4]
    columns = best_columns(named) or ([] if is_specific else tallies or others)
    adds &= not any("severity" in facts(one).senses or facts(one).is_percent for one in columns)
    return _grouped(words, places, [*map(comparable, columns)], key, adds=adds)


def _is_an_amount(words: TableWords, places: Places, column: Column) -> bool:
    """`The ip with the most ports` does not rank by the port's number, but `the highest port` does."""
    if facts(column).is_a_measure or column.kind == "list":
        return True
    # In `users with more than 10 errors`, no word names `user.account_id`.
    is_only_its_parent = "." in column.name and facts(column).leaf.isdisjoint(words.parsed.all_stems)
    # Nor does `orders over 1000` name `order_number`.
    naming = (at for at in words.condition(places) if column in words.names[at])
    is_only_its_parent |= len(places) > 1 and all(map(words.names_result, naming))
    is_counting = not _COUNTING.isdisjoint(words.lows[at] for at in places)
    return not (is_counting or (column.kind == "number" and is_only_its_parent))


def _grouped(
    words: TableWords, places: Places, terms: Sequence[SqlTerm], key: Column | None, *, adds: bool = False
) -> list[SqlTerm]:
    """Aggregate the terms if the key repeats: `the most bytes` sums a key's rows, and `the largest` does not."""
    said = {words.lows[at] for at in words.free}
    if key is None or not facts(key).repeats:
        return list(terms)
    is_a_sum = adds or bool(said & {"total", "combined", "overall"})
    function = "AVG" if said & {"average", "avg", "mean"} else "SUM" if is_a_sum else None
    words.take(at for at in set(words.free) if words.lows[at] in ("average", "avg", "mean"))

    def adds_up(own: Column) -> bool:
        return bool(function and own.kind in ("number", "size", "seconds") and own is not key) or facts(own).is_a_tally

    return [one.aggregate(function or "SUM") if adds_up(own) else one for one in terms for own in one.columns]


def _is_reversed(words: TableWords, places: Places, term: SqlTerm) -> bool:
    """`The longest` is the earliest of times, and `slower` is less of a speed, although both are more of a duration."""
    is_of_a_duration = any("duration" in column_senses(words.lows[at]) for at in places)
    is_a_speed = any(facts(one).senses & {"speed", "duration"} == {"speed"} for one in term.columns)
    is_unused = any("since" in facts(one).words for one in term.columns) and words.lows[min(places)] in (
        "least",
        "most",
    )
    is_unused &= any(words.low(at + 1).endswith(("ed", "ive")) for at in places)  # `least used`, by `days_since_use`
    return is_unused or (is_of_a_duration and (is_a_speed or "utc(" in term.sql))


def _is_a_time(column: Column) -> bool:
    own, unit = facts(column), unit_of(column)
    is_an_age = bool(own.senses & TIME_SENSES) and unit is not None and unit.dimension == "time"
    return column.kind == "utc" or is_an_age or (column.kind == "number" and own.words == ["age"])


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
    operator = _MIRRORED.get(operator, operator) if _is_reversed(words, bound.places, term) else operator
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
