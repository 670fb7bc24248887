"""Filters that name only a column, such as `locked`, `without MFA`, `unassigned`, `with restarts` or `expired`."""

from collections.abc import Iterator, Sequence

from epicd.knowledge.stemming import light_stem
from epicd.planner.queries.columns import facts
from epicd.planner.queries.matching import SPELLED, Places, TableWords, best_columns
from epicd.planner.queries.sql import comparable, compare, is_present, join_predicates
from epicd.planner.queries.value_filters import FLAG_STATES, RowFilter
from epicd.planner.text import vocabulary
from epicd.tables.cells import utc
from epicd.tables.table import Column

_HAVING = frozenset(("with", "has", "have", "had", "having", "any", "some"))


def column_filters(words: TableWords, others: Sequence[RowFilter], reserved: Places) -> Iterator[RowFilter]:
    """The words at `reserved` name the output, and so set no filter."""
    for at in sorted(words.free):
        if not words.is_open(at):
            continue
        low, is_denied = words.lows[at], False
        named = {one: score for one, score in words.names[at].items() if score > 0.4}
        if max(named.values(), default=0) < SPELLED and low.startswith(("un", "in", "non")) and len(low) > 5:
            root = light_stem(low.removeprefix("un").removeprefix("in").removeprefix("non"))[:6]
            denied = {one: 1.0 for one in words.columns if any(own.startswith(root) for own in facts(one).subject)}
            named, is_denied = denied or named, bool(denied)
        tested = {column for one in others if _is_near(words, at, one) for column in one.columns}
        is_a_state = low in ("expired", "overdue", "valid") and "ago" not in words.lows
        if not named or (tested & named.keys() and not is_a_state):
            continue
        column = best_columns({one: score + words.near([at], [one])[one] / 4 for one, score in named.items()})[0]
        places = {at, *(one for one in (at + 1, at + 2) if words.is_open(one) and column in words.names[one])}
        if column.kind == "flag" and (named[column] > SPELLED or not (words.is_plain(at) or at in reserved)):
            around = (one for one in range(at - 1, max(places) + 4) if one in words.free)
            states = (one for one in around if words.lows[one] in FLAG_STATES)
            stated = [one for one in states if one != at or low not in facts(column).words][:1]
            truth = all(FLAG_STATES[words.lows[one]] for one in stated) != is_denied
            test, places = compare(comparable(column), "=", truth), places | {*stated}
        elif column.kind in ("utc", "number") and facts(column).is_a_deadline and is_a_state:
            now = utc(words.parsed.now.isoformat()) if column.kind == "utc" else 0
            test = compare(comparable(column), ">=" if low == "valid" else "<", now)
        elif is_denied or (at not in reserved and _asks_for_any(words, at, column)):
            # `Tags` may be several columns, such as `Tags.env`.
            parts = [one for one in named if words.parsed.stems[at] in facts(one).stems - facts(one).leaf]
            test = join_predicates([*map(is_present, parts or [column])], "OR")
            test = test.negated() if is_denied else test
        else:
            continue
        words.take(places)
        yield RowFilter(frozenset(places), [test])


def _is_near(words: TableWords, at: int, row_filter: RowFilter) -> bool:
    first, last = sorted((at, min(row_filter.places, key=lambda one: abs(at - one))))
    is_apart = not {"and", "or", ",", "but"}.isdisjoint(words.lows[first:last])
    distance = sum(one.is_content for one in words.parsed.words[first + 1 : last])
    return not is_apart and distance <= 2 and last - first < 8


def _asks_for_any(words: TableWords, at: int, column: Column) -> bool:
    before = [low for low in words.lows[max(at - 3, 0) : at] if low not in ("a", "an", "the", "been", "ever", "yet")]
    is_negated = not vocabulary.NEGATIONS.isdisjoint(before[-1:])
    has_zeros = (column.kind == "number" and 0 in column.counts) or "0" in column.counts
    has_blanks = has_zeros or len(column.cells) < words.table.size
    is_asked = not _HAVING.isdisjoint(before[-1:]) or words.lows[at].endswith("ed")
    return is_negated or (is_asked and has_blanks and not words.is_context(at))
