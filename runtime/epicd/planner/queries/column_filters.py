"""Filters that name only a column, such as `locked`, `without MFA`, `unassigned`, `with restarts` or `expired`."""

from collections.abc import Iterator, Sequence

from epicd.knowledge.stemming import light_stem
from epicd.planner.queries.columns import facts
from epicd.planner.queries.matching import EXACT, SPELLED, Places, TableWords, best_columns
from epicd.planner.queries.sql import comparable, compare, is_present, join_predicates
from epicd.planner.queries.value_filters import FLAG_STATES, RowFilter
from epicd.planner.text import vocabulary
from epicd.planner.text.words import is_plural
from epicd.tables.cells import utc
from epicd.tables.table import Column

_HAVING = frozenset(("with", "has", "have", "had", "having", "any", "some", "or"))


def column_filters(words: TableWords, others: Sequence[RowFilter], reserved: Places) -> Iterator[RowFilter]:
    """The words at `reserved` name the output, and so set no filter."""
    for at in filter(words.is_open, sorted(words.free)):
        named, is_denied = _columns_named(words, at)
        tested = {column for one in others if at in words.condition(one.places) for column in one.columns}
        if tested & named.keys() and not _is_of_a_deadline(words, at):
            continue
        near, is_counted = words.near([at], named), is_plural(words.lows[at])
        for one in named:
            is_its_form = one.kind == ("number" if is_counted else "flag")
            near[one] = near[one] / 4 + 0.6 * can_lack(words, one) + 0.3 * is_its_form
        columns = best_columns({one: named[one] + near[one] for one in named})
        found = [*filter(None, (_filter(words, at, one, named, is_denied, reserved) for one in columns))]
        if found:
            words.take(found[0].places)
            yield RowFilter(found[0].places, [one.options[0] for one in found])


def _columns_named(words: TableWords, at: int) -> tuple[dict[Column, float], bool]:
    """The columns that the word names, and whether it names their opposite, as `unsigned` does `signed`."""
    low, named = words.lows[at], {one: score for one, score in words.names[at].items() if score > 0.4}
    opposed = {one: EXACT for one in named if one.kind == "flag" and f"un{low}" in facts(one).words}
    if max(named.values(), default=0) < SPELLED and low.startswith(("un", "in", "non")) and len(low) > 5:
        root = light_stem(low.removeprefix("un").removeprefix("in").removeprefix("non"))[:6]
        opposed = {one: EXACT for one in words.columns if any(own.startswith(root) for own in facts(one).subject)}
    return opposed or named, bool(opposed)


def _filter(
    words: TableWords, at: int, column: Column, named: dict[Column, float], is_denied: bool, reserved: Places
) -> RowFilter | None:
    places = {at, *(one for one in (at + 1, at + 2) if words.is_open(one) and column in words.names[one])}
    if column.kind == "flag" and (named[column] > SPELLED or not (words.is_plain(at) or at in reserved)):
        around = (one for one in words.condition([at]) if one in words.free and at - 1 <= one < max(places) + 4)
        stated = [one for one in around if words.lows[one] in FLAG_STATES][:1]
        is_on = all(FLAG_STATES[words.lows[one]] for one in stated) != is_denied
        # The column may itself be negative, as `mfa_disabled` is.
        truth = is_on == all(FLAG_STATES.get(one, True) for one in facts(column).words)
        test, places = compare(comparable(column), "=", truth), places | {*stated}
    elif column.kind in ("utc", "number") and facts(column).is_a_deadline and _is_of_a_deadline(words, at):
        now = utc(words.parsed.now.isoformat()) if column.kind == "utc" else 0
        test = compare(comparable(column), ">=" if words.lows[at] == "valid" else "<", now)
    elif words.names_a_role(at) and words.is_anchor(min(at + 2, len(words.lows) - 1)):
        return None  # `Assigned to ana` asks for more than any assignee.
    elif is_denied or (at not in reserved and _asks_for_any(words, at, column)):
        # `Tags` may be several columns, such as `Tags.env`.
        parts = [one for one in named if words.parsed.stems[at] in facts(one).stems - facts(one).leaf]
        test = join_predicates([*map(is_present, parts or [column])], "OR")
        test = test.negated() if is_denied else test
    else:
        return None
    return RowFilter(frozenset(places), [test])


def _is_of_a_deadline(words: TableWords, at: int) -> bool:
    return words.lows[at] in ("expired", "overdue", "valid") and "ago" not in words.lows


def _asks_for_any(words: TableWords, at: int, column: Column) -> bool:
    before = [
        low for low in words.lows[max(at - 3, 0) : at] if low not in ("a", "an", "the", "been", "ever", "yet", "in")
    ]
    is_negated = not vocabulary.NEGATIONS.isdisjoint(before[-1:])
    is_asked = not _HAVING.isdisjoint(before[-1:]) or words.lows[at].endswith(("ed", "due"))
    is_asked |= is_plural(words.lows[at]) and words.parsed.stems[at - 1] in vocabulary.ACTIVITIES and words.acts
    # `Not fulfilled` is not about blanks if every row has a `fulfillment_status`.
    is_negated &= can_lack(words, column) or column.kind != "text" or not words.lows[at].endswith("ed")
    return is_negated or (is_asked and can_lack(words, column) and not words.names_result(at))


def can_lack(words: TableWords, column: Column) -> bool:
    has_blanks = len(column.cells) < words.table.size or bool(column.nothings)
    return has_blanks or column.kind == "flag" or 0 in column.counts or "0" in column.counts
