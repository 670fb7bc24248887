"""Resolves phrases that match no column and no cell: a model says what each means, or the person is asked."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from epicd.planner.queries.choices import SHOWN_VALUES, Choose, ask_model, confirm_meaning
from epicd.planner.queries.columns import facts
from epicd.planner.queries.matching import EXACT, Places, TableWords
from epicd.planner.queries.sql import Predicate, UnclearQueryError, comparable, compare, one_of
from epicd.planner.queries.value_filters import RowFilter
from epicd.planner.text.words import is_plural
from epicd.tables.table import Column

NO_CONDITION, NOT_HELD = "no condition", "not in the table"
_COMPARING = frozenset(("more", "less", "fewer", "same", "instead", "rather", "twice", "half", "median", "minus"))
MAX_PHRASES = 3
_MAX_COLUMNS = 8
_SURE, _CONFIRMED = 0.5, 0.78  # the least probability of a meaning: among the options, and when confirmed


def phrase_filters(
    words: TableWords, choose: Choose, head: Places, amounts: Places, anchors: Places
) -> Iterator[RowFilter]:
    """`amounts` are the indexes of the words that rank, bound or add up, and `anchors` those of all filters."""
    places = range(len(words.lows))
    runs = groupby(places, lambda at: words.is_open(at) and not (words.is_plain(at) or words.names[at]))
    phrases = [list(run) for is_unknown, run in runs if is_unknown]
    if len(phrases) > MAX_PHRASES:
        raise _no_match(words, phrases[0])
    for phrase in phrases:
        first, last, parsed = phrase[0], phrase[-1], words.parsed
        if not _COMPARING.isdisjoint(words.lows[first : last + 1]):
            raise UnclearQueryError(f"{words.quote(phrase)} has no number to compare with")
        is_a_name = any(_looks_like_a_value(words, at) for at in phrase)
        is_a_measure = not is_a_name and not {first - 2, first - 1, last + 1, last + 2}.isdisjoint(amounts)
        is_the_head = last == max(head, default=-1)
        # A link only leads up to a filter, as `authored` does in `authored by ana`.
        following = next((at for at in places[last + 1 :] if parsed.words[at].is_content or at in anchors), None)
        is_a_link = following is not None and (following in anchors or following + 1 in anchors)
        is_a_link &= {"and", "or", ","}.isdisjoint(words.lows[last + 1 : following])
        is_a_link &= parsed.low(first - 1) not in ("the", "all", "every", "any", "a", "an")
        tests = {one.sql: one for one in _tests(words)}
        names_a_column = is_the_head or parsed.low(first - 1) in ("per", "by", "each")
        named = [one for one in words.columns if names_a_column or (is_a_measure and facts(one).is_a_measure)]
        named = [one for one in named if one.cells]
        columns = {f"the column {one.name}": one for one in named[: 2 * _MAX_COLUMNS]}
        priors = dict.fromkeys((*tests, *columns, NOT_HELD), 0.0)
        if not is_a_name:
            is_counted = is_a_measure and is_plural(words.lows[last])
            priors[NO_CONDITION] = 1.0 if is_the_head or is_a_link or is_counted else -1.5
        used = [*(test.columns[0] for test in tests.values()), *columns.values()]
        meaning = ask_model(choose, words, priors, used, parsed.between(first, last)) if len(priors) > 1 else None
        if not meaning or meaning[0] == NOT_HELD or meaning[1] < _SURE:
            raise _no_match(words, phrase)
        if meaning[0] != NO_CONDITION:
            column = columns.get(meaning[0]) or tests[meaning[0]].columns[0]
            said = meaning[0].replace("'", "").replace('"', "").replace(" = ", " is ").replace("IS NOT", "is not")
            said = column.name if meaning[0] in columns else f"that {said}"
            if confirm_meaning(choose, words, parsed.between(first, last), said, column) < _CONFIRMED:
                raise _no_match(words, phrase)
        words.doubted.update(phrase)
        words.chance *= meaning[1]
        if meaning[0] in columns:
            words.names.update({at: {columns[meaning[0]]: EXACT} for at in phrase})
        else:
            words.take(phrase)
            yield from [RowFilter(frozenset(phrase), [tests[meaning[0]]])] if meaning[0] in tests else ()


def _tests(words: TableWords) -> Iterator[Predicate]:
    columns: list[Column] = [one for one in words.columns if one.kind == "flag" or _has_states(one, words)]
    for column in columns[:_MAX_COLUMNS]:
        if column.kind == "flag":
            yield from (compare(comparable(column), "=", truth) for truth in (True, False))
        else:
            yield from (one_of(column, [value]) for value, _ in column.counts.most_common(SHOWN_VALUES))
            if len(column.counts) > 2 and "status" in facts(column).senses:
                yield one_of(column, [column.counts.most_common(1)[0][0]]).negated()


def _has_states(column: Column, words: TableWords) -> bool:
    own = facts(column)
    return own.is_a_category and own.holds in ("word", "words") and (own.repeats or words.table.size < 5)


def _looks_like_a_value(words: TableWords, at: int) -> bool:
    word = words.parsed.words[at]
    is_capitalised = word.text[0].isupper() and not words.parsed.starts_sentence(at) and not word.text.isupper()
    is_spelled = word.kind == "word" and word.text.replace("'", "").isalpha()
    return not is_spelled or is_capitalised or at in words.parsed.quoted


def _no_match(words: TableWords, phrase: Sequence[int]) -> UnclearQueryError:
    return UnclearQueryError(f"no column or value fits {words.quote(phrase)}")
