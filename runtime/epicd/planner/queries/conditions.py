"""Conditions that only name a column, and how a request joins and negates its conditions."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from epicd.planner.queries.columns import facts
from epicd.planner.queries.matching import Words, leaders
from epicd.planner.queries.query import Test, UnsettledError, among, comparable, compared, joined, one_of, present
from epicd.planner.queries.values import FLAG_STATES, Mention
from epicd.planner.text import vocabulary
from epicd.planner.text.words import stem
from epicd.tables.cells import utc
from epicd.tables.table import Column

_HAVING = frozenset(("with", "has", "have", "had", "having", "any", "some"))


def of_columns(words: Words, others: Sequence[Mention], reserved: Collection[int]) -> Iterator[Mention]:
    """`locked`, `without MFA`, `unassigned`, `with restarts`, `expired`. Words at `reserved` name what is wanted."""
    for at in sorted(words.free):
        if not words.is_open(at):
            continue
        low, is_denied = words.lows[at], False
        named = {one: score for one, score in words.names[at].items() if score > 0.4}
        if max(named.values(), default=0) < 0.65 and low.startswith(("un", "in", "non")) and len(low) > 5:
            root = stem(low.removeprefix("un").removeprefix("in").removeprefix("non"))[:6]
            denied = {one: 1.0 for one in words.table.columns if any(own.startswith(root) for own in facts(one).leaf)}
            named, is_denied = denied or named, bool(denied)
        tested = {column for one in others if _is_near(at, one) for test in one.options for column in test.columns}
        is_a_state = low in ("expired", "overdue", "valid") and "ago" not in words.lows
        if not named or (tested & named.keys() and not is_a_state):
            continue
        column = leaders({one: score + words.near([at], [one])[one] / 4 for one, score in named.items()})[0]
        places = {at, *(one for one in (at + 1, at + 2) if words.is_open(one) and column in words.names[one])}
        if column.kind == "flag" and (named[column] > 0.65 or not (words.is_plain(at) or at in reserved)):
            around = (one for one in range(at - 1, max(places) + 4) if one in words.free)
            stated = [
                one
                for one in around
                if words.lows[one] in FLAG_STATES and (one != at or low not in facts(column).words)
            ][:1]
            truth = all(FLAG_STATES[words.lows[one]] for one in stated) != is_denied
            test, places = compared(comparable(column), "=", truth), places | {*stated}
        elif column.kind == "utc" and facts(column).is_a_deadline and is_a_state:
            test = compared(comparable(column), ">=" if low == "valid" else "<", utc(words.reading.now.isoformat()))
        elif is_denied or (at not in reserved and _asks_for_any(words, at, column)):
            test = present(column).negated() if is_denied else present(column)
        else:
            continue
        words.take(places)
        yield Mention(frozenset(places), [test])


def _is_near(at: int, mention: Mention) -> bool:
    return min(abs(at - one) for one in mention.places) <= 4


def _asks_for_any(words: Words, at: int, column: Column) -> bool:
    before = [low for low in words.lows[max(at - 3, 0) : at] if low not in ("a", "an", "the", "been", "ever", "yet")]
    is_negated = not vocabulary.NEGATIONS.isdisjoint(before[-1:])
    has_blanks = (
        len(column.cells) < words.table.size or (column.kind == "number" and 0 in column.counts) or "0" in column.counts
    )
    is_asked = not _HAVING.isdisjoint(before[-1:]) or words.lows[at].endswith("ed")
    return is_negated or (is_asked and has_blanks and not words.is_context(at))


def logic_words(words: Words) -> set[int]:
    """The places of negations and exceptions."""
    found = {at for at in words.free if words.lows[at] in vocabulary.NEGATIONS | vocabulary.EXCEPTIONS}
    found -= {at for at in found if words.lows[at] == "other" and "than" not in words.lows[at + 1 : at + 4]}
    found -= {at for at in found if words.lows[at - 1 : at + 1] == ["or", "not"] and not words.run_from(at + 1)}
    is_total = [low in ("all", "every", "everything", "everyone", "anything", "any") for low in words.lows]
    # `All but the first` excepts, and `open but unassigned` does not.
    return found | {
        at
        for at in words.free
        if words.lows[at] == "but" and any(is_total[max(at - 2, 0) : at]) and at + 1 not in found
    }


def combined(
    words: Words, logic: Collection[int], chosen: Sequence[tuple[Mention, Test]], key: Column | None
) -> list[Test]:
    """Conditions that all must hold. `chosen` is in the request's order."""
    tests: list[Test] = []
    excepted: list[list[Test]] | None = None  # alternatives, each of conditions that hold together
    end, listed, is_negated = 0, list[Test](), False

    def close_list() -> None:
        if not listed:
            return
        absent = [one.absent for one in listed if one.absent and facts(one.columns[0]).holds != "ip"]
        if absent and (is_negated or excepted is not None):  # A misspelt name must not spare nothing.
            raise UnsettledError(f'no row has "{absent[0]}"')
        test = _any_of(listed)
        (tests if excepted is None else excepted[-1]).append(test.negated() if is_negated else test)
        listed.clear()

    def close_exception() -> None:
        nonlocal excepted
        close_list()
        if excepted is not None:
            tests.append(joined([joined(one, "AND") for one in excepted], "OR").negated())
        excepted = None

    for mention, test in chosen:
        gap = range(end, min(mention.places))
        said, own = {words.lows[at] for at in gap}, [words.lows[at] for at in gap if at in logic]
        negations = [low for low in own if low in vocabulary.NEGATIONS and low != "nor"]
        is_same = bool(listed) and listed[-1].columns == test.columns
        # Where a key has many rows, `with no errors` is about all of them, and `both` about different ones.
        is_of_all_rows = bool({"no", "never", "without"} & {*negations}) or "both" in words.lows[: gap.stop]
        if key and facts(key).repeats and is_of_all_rows and test.columns != (key,) and not test.is_aggregate:
            test = test if mention.is_a_bound else among(key, [test])
        are_values = is_same and test.columns[0].kind != "list" and bool(test.values and listed[-1].values)
        if not negations and own in ([], ["nor"]) and listed and ({"or", "nor"} & said or are_values):
            listed.append(test)
        else:
            names_a_row = bool(listed and listed[-1].values) and listed[-1].columns == (key,)
            close_list()
            if set(own) - vocabulary.NEGATIONS:
                close_exception()
                excepted = [[]]
            elif excepted is not None and "and" in said and "unless" not in words.lows[: gap.stop]:
                excepted.append([])
            elif names_a_row or "," in said:
                close_exception()
            is_negated = len(negations) % 2 == 1 and not mention.absorbs_negation
            listed.append(test)
        end = max(mention.places) + 1
    close_exception()
    if dangling := [at for at in logic if at >= end]:
        places = range(min(dangling), len(words.lows))[:4]
        raise UnsettledError(f"it is not clear what {words.quote(places)} rules out")
    return tests


def _any_of(tests: Sequence[Test]) -> Test:
    if len(tests) > 1 and all(one.values and one.columns == tests[0].columns for one in tests):
        test = one_of(tests[0].columns[0], [value for one in tests for value in one.values])
        return replace(test, absent=next((one.absent for one in tests if one.absent), ""))
    return joined(tests, "OR")
