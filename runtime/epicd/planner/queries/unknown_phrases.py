"""Resolves phrases that match no column and no cell: a model says what each means, or the person is asked."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from epicd.planner.queries.choices import SHOWN_VALUES, Choose, ask_model, confirm_meaning
from epicd.planner.queries.columns import facts
from epicd.planner.queries.matching import DETERMINERS, EXACT, SPELLED, Places, TableWords
from epicd.planner.queries.sql import Predicate, UnclearQueryError, comparable, compare, one_of
from epicd.planner.queries.value_filters import RowFilter
from epicd.planner.text.lexicon import PREPOSITIONS
from epicd.planner.text.words import is_plural
from epicd.tables.table import Column

NO_CONDITION, NOT_HELD = "no condition", "not in the table"
_COMPARING = frozenset(("more", "less", "fewer", "same", "instead", "rather", "twice", "half", "median", "minus"))
MAX_PHRASES = 3
_MAX_COLUMNS = 8
_SURE, _CONFIRMED = 0.5, 0.78  # the least probability of a meaning: among the options, and when confirmed


def phrase_filters(words: TableWords, choose: Choose, head: Places, amounts: Sequence[Places]) -> Iterator[RowFilter]:
    """`amounts` has the indexes of each phrase that ranks, bounds or adds up."""
    places = range(len(words.lows))
    runs = groupby(places, lambda at: words.is_open(at) and not (words.is_plain(at) or words.names[at]))
    phrases = [list(run) for is_unknown, run in runs if is_unknown]
    if len(phrases) > MAX_PHRASES:
        raise _no_match(words, phrases[0])
    for phrase in phrases:
        first, last = phrase[0], phrase[-1]
        if not _COMPARING.isdisjoint(words.lows[first : last + 1]):
            raise UnclearQueryError(f"{words.quote(phrase)} has no number to compare with")
        is_a_name, is_the_head = any(_looks_like_a_value(words, at) for at in phrase), last == max(head, default=-1)
        # A word beside an amount says what is measured, unless another word has said so.
        beside = [
            one for one in amounts if first in words.condition(one) and not (words.acts and _is_named(words, one))
        ]
        names_a_column = is_the_head or words.low(first - 1) in ("per", "by", "each")
        named = [one for one in words.columns if names_a_column or (beside and one.kind not in ("text", "flag"))]
        columns = {f"the column {one.name}": one for one in named[: 2 * _MAX_COLUMNS] if one.cells}
        tests = {one.sql: one for one in _tests(words)}
        priors = dict.fromkeys((*tests, *columns, NOT_HELD), 0.0)
        is_grammar = _may_be_grammar(words, phrase, is_the_head)
        if not is_a_name and (not words.acts or (is_grammar and not beside)):
            priors[NO_CONDITION] = 1.0 if is_grammar or beside else -1.5
        used = [*(test.columns[0] for test in tests.values()), *columns.values()]
        text = words.parsed.between(first, last)
        meaning = ask_model(choose, words, priors, used, text) if len(priors) > 1 else None
        if not meaning or meaning[0] == NOT_HELD or meaning[1] < _SURE:
            raise _no_match(words, phrase)
        if meaning[0] != NO_CONDITION:
            column = columns.get(meaning[0]) or tests[meaning[0]].columns[0]
            said = meaning[0].replace("'", "").replace('"', "").replace(" = ", " is ").replace("IS NOT", "is not")
            said = column.name if meaning[0] in columns else f"that {said}"
            if confirm_meaning(choose, words, text, said, column) < _CONFIRMED:
                raise _no_match(words, phrase)
        words.doubted.update(phrase)
        words.chance *= meaning[1]
        if meaning[0] in columns:
            words.names.update({at: {columns[meaning[0]]: EXACT} for at in phrase})
        else:
            words.take(phrase)
            yield from [RowFilter(frozenset(phrase), [tests[meaning[0]]])] if meaning[0] in tests else ()


def _is_named(words: TableWords, amount: Places) -> bool:
    """Whether a word spells the column that the amount is of, or else the amount is a log's time."""
    own = words.condition(amount)
    named = (one for at in own for one, score in words.names[at].items() if score > SPELLED and at in words.free)
    is_of_a_log = all(facts(one).is_a_plain_time for one in words.columns if one.kind == "utc")
    is_a_time = any(one.first in amount for one in words.parsed.moments)
    return any(one.kind not in ("text", "flag") for one in named) or (is_a_time and is_of_a_log)


def _may_be_grammar(words: TableWords, phrase: Sequence[int], is_the_head: bool) -> bool:
    """Whether the phrase need not narrow the rows: it is their noun, or a link as in `authored by ana`.

    Anywhere else a model's `no condition` is not accepted for a change, since a small model says it of most words.
    """
    first, last, own = phrase[0], phrase[-1], words.condition(phrase)
    if len(phrase) > 1 and words.acts:
        return False
    if is_the_head and (is_plural(words.lows[last]) or not words.parsed.word(last + 1).is_content):
        return not words.acts or not any(words.names_result(at) for at in own if at > words.start)
    is_an_adjective = words.low(first - 1) in DETERMINERS | {"a", "an"} or words.names_result(last + 1)
    is_a_verb = words.lows[last].endswith(("ed", "ing", "s")) or words.low(last + 1) in PREPOSITIONS  # not `past 10`
    if is_an_adjective or (words.acts and not is_a_verb):
        return False
    return any(words.is_anchor(at) for at in own if at > last or not words.acts)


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
