"""Finds what is measured: the column or aggregate that a rank orders by, or that a plain number bounds."""

from collections.abc import Sequence

from epicd.planner.queries import sql
from epicd.planner.queries.columns import facts
from epicd.planner.queries.matching import SPELLED, Places, TableWords, best_columns
from epicd.planner.queries.sql import COUNT, SqlTerm, UnclearQueryError, comparable
from epicd.planner.text.quantities import UNITS, Unit
from epicd.planner.text.ranks import Rank
from epicd.planner.text.vocabulary import TIME_SENSES, column_senses
from epicd.planner.text.words import is_plural, stems
from epicd.tables.cells import number
from epicd.tables.table import Column

_COUNTING = frozenset(("most", "least", "fewest", "top", "bottom", "worst", "busiest", "noisiest", "quietest"))
_BAD = frozenset(("severity", "count", "duration", "use", "cpu", "memory"))
NAMED = 0.25  # the least score of a column that nearby words name


def unit_of(column: Column) -> Unit | None:
    named = (UNITS[low] for low in facts(column).words if low in UNITS and len(low) > 1)
    by_kind = {"size": UNITS["byte"], "seconds": UNITS["second"]}.get(column.kind)
    # A `size` of a few thousand at most is more likely in gigabytes than in bytes.
    is_a_size = column.kind == "number" and "size" in facts(column).words
    is_a_size = is_a_size and any((number(one) or 0) >= 100_000 for one in column.counts)
    is_a_duration = column.kind == "number" and not {"duration", "ttl"}.isdisjoint(facts(column).words)
    return by_kind or next(named, UNITS["byte"] if is_a_size else UNITS["second"] if is_a_duration else None)


def orderings(words: TableWords, rank: Rank, key: Column | None) -> list[tuple[SqlTerm, bool]]:
    """Each way to order the rows, with whether it descends."""
    times = words.near(rank.places, filter(is_a_time, words.columns))
    is_timed = max(times.values(), default=0) > NAMED and words.low(max(rank.places) + 1)[:3] != "one"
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
            scores = {one: score for one, score in scores.items() if score <= NAMED or facts(one).senses & _BAD}
        if "size" in column_senses(low):
            scores = {one: score for one, score in scores.items() if not is_a_time(one)}
        may_count = words.lows[rank.at] in _COUNTING or not {"number", "count"}.isdisjoint(words.lows)
        terms = measures(words, rank.places, scores, key, may_count=may_count, adds=words.lows[rank.at] in _COUNTING)
        found = [(one, rank.descending != is_reversed(words, rank.places, one)) for one in terms]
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
    named = {one: score for one, score in scores.items() if score > NAMED and _is_an_amount(words, places, one)}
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
        return [sql.count_distinct(one) for one in best_columns(kinds)]
    if not named and may_count and repeats and not tallies:
        return [COUNT]
    # `The slowest` must not fall back on a column of sizes.
    is_specific = any(column_senses(words.lows[at]) & {"duration", "percent", "cost", "age"} for at in places)
    # Nor must `over 100 messages` on a column of members.
    others = [] if words.acts and {*plurals} & {*words.condition(places)} else amounts[:4]
    columns = best_columns(named) or ([] if is_specific else tallies or others)
    adds &= not any("severity" in facts(one).senses or facts(one).is_percent for one in columns)
    return aggregated(words, places, [*map(comparable, columns)], key, adds=adds)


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


def aggregated(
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


def is_reversed(words: TableWords, places: Places, term: SqlTerm) -> bool:
    """`The longest` is the earliest of times, and `slower` is less of a speed, although both are more of a duration."""
    is_of_a_duration = any("duration" in column_senses(words.lows[at]) for at in places)
    is_of_a_duration |= words.low(max(places) + 1) == "age"
    is_a_speed = any(facts(one).senses & {"speed", "duration"} == {"speed"} for one in term.columns)
    is_unused = any("since" in facts(one).words for one in term.columns) and words.lows[min(places)] in (
        "least",
        "most",
    )
    is_unused &= any(words.low(at + 1).endswith(("ed", "ive")) for at in places)  # `least used`, by `days_since_use`
    return is_unused or (is_of_a_duration and (is_a_speed or "utc(" in term.sql))


def is_a_time(column: Column) -> bool:
    own, unit = facts(column), unit_of(column)
    is_an_age = bool(own.senses & TIME_SENSES) and unit is not None and unit.dimension == "time"
    return column.kind == "utc" or is_an_age or (column.kind == "number" and own.words == ["age"])
