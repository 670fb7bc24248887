"""Combines a request's filters with and, or, not and except. An unused logical word leads to a question."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from epicd.domain.names import wordset
from epicd.planner.queries.columns import facts
from epicd.planner.queries.matching import Places, TableWords
from epicd.planner.queries.sql import Predicate, UnclearQueryError, join_predicates, key_in_subquery, one_of
from epicd.planner.queries.value_filters import RowFilter
from epicd.planner.text.lexicon import ARTICLES, EVERY, QUOTE_MARKS
from epicd.planner.text.vocabulary import EXCEPTIONS, NEGATIONS
from epicd.tables.table import Column

_TOTAL = EVERY | wordset("everything anything everybody")
_JOINING = wordset("and or , nor including plus")
_BETWEEN_VALUES = _JOINING | QUOTE_MARKS | wordset("the a an in on from by for is are 's")
_OF_ALL_ROWS = wordset("no never without did didn't do don't does doesn't has hasn't have haven't")
_DISTRIBUTING = wordset("no without never been")
_COMPARING = wordset("< > ! ≠ ≤ ≥ ~ above below before after since until between than near")
_Chosen = Sequence[tuple[RowFilter, Predicate]]  # each filter with one of its options, in the request's order


@dataclass(frozen=True)
class _Item:
    """A predicate, with the words between it and the previous predicate."""

    test: Predicate
    before: Sequence[str]
    is_negated: bool
    is_excepted: bool  # whether an exception begins here
    is_a_bound: bool
    names_its_own_subject: bool  # as in `the failed pods and the pods in staging`


def logic_words(words: TableWords) -> set[int]:
    """The indexes of negations and exceptions."""
    lows = words.lows
    found = {at for at in words.free if lows[at] in NEGATIONS | EXCEPTIONS}
    found -= {at for at in found if lows[at] == "other" and "than" not in lows[at + 1 : at + 4]}
    found -= {at for at in found if lows[at - 1 : at + 1] == ["or", "not"] and not words.phrase_from(at + 1)}
    # `All but the first` excepts, and `open but unassigned` does not.
    buts = [at for at in words.free if lows[at] == "but" and at + 1 not in found]
    totals = {at for at in buts if _TOTAL - {"ones"} & {*lows[max(at - 2, 0) : at]}}
    return found | totals | {at for at in buts if words.low(at + 1) in ("the", "those")}


def combine(words: TableWords, logic: Places, chosen: _Chosen, key: Column | None, *, acts: bool) -> list[Predicate]:
    """The predicates that must all hold. `acts` means that a change depends on them."""
    wanted: list[_Item] = []
    exceptions: list[list[_Item]] = []
    section = wanted
    for item in _items(words, logic, chosen, key):
        # In `all but web-01 with errors`, and in `except for ours, delete the old ones`, the exception has ended.
        has_ended = bool(section) and _names_rows(section[-1].test, key) and _JOINING.isdisjoint(item.before)
        if item.is_excepted:
            exceptions.append(section := [])
        elif has_ended or "select" in item.before:
            section = wanted
        section.append(item)
    # If a key has many rows, `with no errors` is about all of its rows, and `both` about different rows.
    repeated = key if key and facts(key).repeats else None
    if acts and repeated and any(words.lows[at] in ("only", "always") for at in words.free if at > words.start + 1):
        raise UnclearQueryError("it cannot tell what holds for all the rows of one value")
    groups = _groups(wanted, key, repeated, apart="both" in words.lows)
    tests = groups[0] if len(groups) == 1 else [_any_of(groups)]
    for items in exceptions:
        _check_present([one.test for one in items])
        spared = _any_of(_groups(items, key, None, is_a_list="unless" not in items[0].before))
        tests.append((_of_any_row(spared, repeated) if acts else spared).negated())
    return tests


def _items(words: TableWords, logic: Places, chosen: _Chosen, key: Column | None) -> list[_Item]:
    items, end = [], 0
    for row_filter, test in chosen:
        before = words.lows[end : min(row_filter.places)]
        own = [words.lows[at] for at in range(end, max(row_filter.places)) if at in logic]
        negations = [low for low in own if low in NEGATIONS and low != "nor"]
        # In `no toner and 5 jobs`, the `no` does not apply to the jobs.
        after = before[before.index(negations[0]) :] if negations and negations[0] in before else []
        if "both" in after or ({"and", ",", "but"} & {*after} and len(own) == 1):
            raise UnclearQueryError(f'it is not clear what "{" ".join(after[:4])}" rules out')
        # In `regions other than a`, the exception is among the regions, and not among the rows.
        opening = min((at for at in logic if end <= at < min(row_filter.places)), default=0)
        is_of_a_column = test.columns[:1] != (key,) and words.low(opening) == "other"
        if is_of_a_column and not words.names[opening - 1].keys().isdisjoint(test.columns):
            negations = own
        has_an_exception = len(own) > len(negations) + own.count("nor")
        is_excepted = has_an_exception or (before[-1:] == ["but"] and _names_rows(test, key))
        nouns = (at for at in range(max(end, 2), min(row_filter.places)) if words.names_result(at))
        has_new_subject = any(
            {"and", "or"} & {*words.lows[at - 1 - (words.lows[at - 1] == "the") : at]} for at in nouns
        )
        is_negated = len(negations) % 2 == 1 and not row_filter.absorbs_negation
        items.append(_Item(test, before, is_negated, is_excepted, row_filter.is_a_bound, has_new_subject))
        end = max(row_filter.places) + 1
    if items and "," in items[-1].before and words.lows[end : end + 1] in (["excepted"], ["excluded"], ["aside"]):
        items[-1], end = replace(items[-1], is_excepted=True), end + 1
    if unused := [at for at in logic if at >= end] + [at for at in words.free if _compares(words, at)]:
        quoted = words.quote(range(min(unused), len(words.lows))[:4])
        raise UnclearQueryError(f"it is not clear what {quoted} rules out")
    return items


def _compares(words: TableWords, at: int) -> bool:
    low, following = words.lows[at], words.low(at + 1)
    if low in ("out", "off", "down"):  # `timed out`, `with backups off`
        return words.acts and at > words.start and at + 1 == words.condition([at]).stop
    is_used = low == "than" and not EXCEPTIONS.isdisjoint(words.lows[max(at - 4, 0) : at])
    return (
        low in _COMPARING
        and not (is_used or words.names[at])
        and following not in ("", "select")
        and (low != "!" or following == "=")
    )


def _groups(
    items: Sequence[_Item], key: Column | None, repeated: Column | None, *, is_a_list: bool = False, apart: bool = False
) -> list[list[Predicate]]:
    """An OR of groups of AND. In a list, each `and` or comma starts a group. `apart` allows different rows."""
    groups: list[list[Predicate]] = [[]]
    for item in _with_values_listed(items, apart=apart):
        test, group, said = item.test, groups[-1], {*item.before}
        _check_present([test] * item.is_negated)
        is_of_all_rows = item.is_negated and bool(said & _OF_ALL_ROWS)
        test = _of_any_row(test, repeated) if (is_of_all_rows or apart) and not item.is_a_bound else test
        test = test.negated() if item.is_negated else test
        # `Contractors and everyone in Sales`, `running pods in a and pending pods in b`, `those in Sales and frank`
        is_again = _is_a_value(test) and any(one.values and one.columns == test.columns for one in group)
        has_new_subject = item.names_its_own_subject or any(
            one in _JOINING and other in _TOTAL - {"them", "both"}
            for one, other in pairwise(w for w in item.before if w != "the")
        )
        is_another = is_a_list or is_again or has_new_subject or _names_rows(test, key)
        if group and said & _JOINING and is_another and not (said & {"select", "."}):
            groups.append([test])
        elif group and "or" in said:
            group[-1] = join_predicates([group[-1], test], "OR")
        elif is_again:
            raise UnclearQueryError(f"it asks for two values of {test.columns[0].name} at once")
        else:
            group.append(test)
    return groups


def _with_values_listed(items: Sequence[_Item], *, apart: bool) -> list[_Item]:
    """Merge values of one column, so that `not a, b or c` is one predicate."""
    listed: list[_Item] = []
    for item in items:
        last, said = listed[-1] if listed else None, {*item.before}
        is_same = last is not None and last.test.columns == item.test.columns and not item.is_negated
        are_values = bool(last and last.test.values and _is_a_value(item.test))
        is_listed = said <= _BETWEEN_VALUES and bool({"or", "nor"} & said or (are_values and not apart))
        if last and is_same and is_listed:
            values = [*last.test.values, *item.test.values]
            both = one_of(item.test.columns[0], values) if are_values else join_predicates([last.test, item.test], "OR")
            listed[-1] = replace(last, test=replace(both, absent=last.test.absent or item.test.absent))
        elif last and last.is_negated and not (item.is_negated or item.is_a_bound) and said - ARTICLES == {"or"}:
            if _DISTRIBUTING.isdisjoint(last.before):  # `No owner or tags` has neither, but `not a or b` is ambiguous.
                raise UnclearQueryError('it is not clear whether the "not" applies after the "or"')
            listed[-1] = replace(last, test=join_predicates([last.test, item.test], "OR"))
        else:
            listed.append(replace(item, is_negated=True) if "nor" in said else item)
    return listed


def _any_of(groups: Sequence[Sequence[Predicate]]) -> Predicate:
    return join_predicates([join_predicates(one, "AND") for one in groups], "OR")


def _is_a_value(test: Predicate) -> bool:
    """Whether the predicate matches values that exclude the column's other values."""
    return bool(test.values) and test.columns[0].kind != "list"


def _names_rows(test: Predicate, key: Column | None) -> bool:
    return bool(test.values) and (test.columns == (key,) or facts(test.columns[0]).names_rows)


def _of_any_row(test: Predicate, repeated: Column | None) -> Predicate:
    is_about_rows = test.columns != (repeated,) and not test.is_aggregate
    return key_in_subquery(repeated, [test]) if repeated and is_about_rows else test


def _check_present(tests: Sequence[Predicate]) -> None:
    """Refuse to exclude a value that no row has: a misspelt name would otherwise protect nothing."""
    for test in tests:
        if test.absent and facts(test.columns[0]).holds != "ip":
            raise UnclearQueryError(f'no row has "{test.absent}"')
