"""Finds the table values that a request names, each with the predicates that it may mean."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from epicd.planner.queries.columns import facts, fold_stems, fold_value
from epicd.planner.queries.matching import EXACT, SPELLED, TableWords, best_columns
from epicd.planner.queries.sql import (
    Predicate,
    call_predicate,
    comparable,
    compare,
    one_of,
)
from epicd.planner.text import vocabulary
from epicd.planner.text.bounds import comparison
from epicd.planner.text.lexicon import QUOTE_MARKS, QUOTING_WORDS
from epicd.planner.text.vocabulary import states
from epicd.planner.text.words import refang
from epicd.planner.text.zones import country_code
from epicd.tables.cells import level
from epicd.tables.engine import has_word
from epicd.tables.table import Column

FLAG_STATES = {"enabled": True, "on": True, "true": True, "disabled": False, "off": False, "false": False}
_LONGEST = 8  # words of a value
_MENTIONING = QUOTING_WORDS - {"that"} | {"mentions", "contain", "contains"}
_BEFORE_A_VALUE = frozenset(("by", "except", "not", "is", "as", "=", "than"))
_STATE_CUES = frozenset(("is", "are", "was", "were", "not", "still", "currently", "be", "been", "it", "'s", "all"))


@dataclass(frozen=True)
class RowFilter:
    """Words that set a condition on the rows."""

    places: frozenset[int]
    options: Sequence[Predicate]  # the likeliest first
    is_a_bound: bool = False
    absorbs_negation: bool = False  # true for `not seen for over a week`

    @property
    def columns(self) -> list[Column]:
        return [column for test in self.options for column in test.columns]


def named_values(words: TableWords) -> Iterator[RowFilter]:
    """Filters for whole cells, the longest first. Each filter consumes its words."""
    for size in range(_LONGEST, 0, -1):
        for first in sorted(words.free):
            places = range(first, first + size)
            if words.free.issuperset(places) and (row_filter := _whole_cell(words, places)):
                words.take(row_filter.places)
                yield row_filter


def consume(words: TableWords, places: Sequence[int], options: Sequence[Predicate]) -> Iterator[RowFilter]:
    if options:
        words.take(places)
        yield RowFilter(frozenset(places), options)


def _whole_cell(words: TableWords, places: range) -> RowFilter | None:
    parsed, at = words.parsed, places[0]
    if any(parsed.lows[one] in QUOTE_MARKS | {"-", "?", ".", ","} for one in (at, places[-1])):
        return None
    text, word = refang(parsed.between(at, places[-1])), parsed.words[at]
    keys = [fold_value(text), fold_stems(parsed.lows[one] for one in places)]
    keys += [fold_value(text.replace(ending, "")) for ending in ("d ", "ed ") if text.endswith(" out")]  # `timed out`
    held = {one: next(filter(None, map(facts(one).spellings.get, keys)), []) for one in words.columns}
    found = {column: values for column, values in held.items() if values}
    if not found and (code := country_code(text)):
        countries = (one for one in words.columns if "place" in facts(one).senses)
        coded = (one for one in countries if len(str(next(iter(one.counts), ""))) == 2)
        found = {one: facts(one).spellings.get(code.lower(), [code]) for one in coded}
    if word.kind == "number" and len(places) == 1:  # A number is a value only of a column named nearby.
        found = {one: found[one] for one, score in words.near(places, found).items() if score}
    if not found or (len(places) == 1 and is_a_label(words, at, found)):
        return None
    labels = {one: max(words.names[at - 1].get(one, 0), words.names[places[-1] + 1].get(one, 0)) for one in found}
    is_marked = len(places) > 1 or at in parsed.quoted or max(labels.values()) > SPELLED
    is_marked |= word.is_content and (words.low(at - 1) in _BEFORE_A_VALUE and not words.names[at])
    if not (is_marked or _stands_as_a_value(words, at, found)):
        return None
    columns, relation = _holders(words, places, found), comparison(parsed, at, places[-1])
    if columns[0].kind == "level" and relation.operator not in ("", "=") and (rank := level(found[columns[0]][0])):
        return RowFilter(relation.places, [compare(comparable(columns[0]), relation.operator, rank)])
    if columns[0].kind == "text" and is_mentioned(words, places):
        return RowFilter(frozenset(places), within(words, places, text) or [one_of(columns[0], found[columns[0]])])
    tests = [one_of(one, found[one]) for one in columns]
    if relation.operator == "!=":
        return RowFilter(relation.places, [*map(Predicate.negated, tests)])
    return RowFilter(frozenset(places), tests)


def is_a_label(words: TableWords, at: int, found: dict[Column, list[Any]]) -> bool:
    """Whether a word that is in a cell belongs to another column here, as `success` does in `success rate < 60`."""
    word, own = words.parsed.words[at], words.condition([at])
    beside = [words.names[one].keys() for one in (at - 1, at + 1) if one in words.free]
    if word.low in vocabulary.NEGATIONS or any(found.keys() & one for one in beside):
        return word.low in vocabulary.NEGATIONS and not any(word.text in one for one in found.values())
    named = [one for one, score in words.names[at].items() if score > SPELLED and one not in found]
    is_inflected = not any(fold_value(word.low) in facts(one).spellings for one in found)
    is_measured = any(one.first in own and not one.unit for one in words.parsed.quantities) and not words.names_result(
        at + 1
    )
    is_measured &= words.names_a_measure(at) and not any(
        words.names_a_measure(one) for one in own if words.names[one].keys().isdisjoint(named)
    )
    is_of_a_flag = word.low in FLAG_STATES and any(column.kind == "flag" for one in beside for column in one)
    is_a_flag = any(one.kind == "flag" and facts(one).stems == {words.parsed.stems[at]} for one in named)
    labels = (one for one in words.names[at + 1] if one not in found and words.low(at + 1) in facts(one).words)
    if any(word.low in facts(one).text for one in labels):  # `the redis chart`, although a release is called `redis`
        return True
    return is_measured or is_of_a_flag or is_a_flag or (is_inflected and any(one.kind == "text" for one in named))


def _holders(words: TableWords, places: Sequence[int], columns: Collection[Column]) -> list[Column]:
    """The columns that a value is meant to be in, among those that have it."""
    is_possessive = words.low(places[-1] + 1) == "'s"
    is_of_rows = is_possessive and (words.names_result(places[-1] + 2) or not words.names[places[-1] + 2])
    lead = words.parsed.word(places[0] - 2)
    is_related = (
        words.low(places[0] - 1) in ("to", "by", "at") and lead.is_content
    )  # `reports to ana` is not ana's own row
    # In `ana's manager`, the manager is not ana.
    scores = words.near(places, columns) if not is_possessive else dict.fromkeys(columns, 0.0)
    for one, own in ((one, facts(one)) for one in columns):
        scores[one] += 0.1 * own.is_a_category - 0.2 * own.is_prose + 0.2 * (is_of_rows and "owner" in own.senses)
        scores[one] += 0.3 * (not own.repeats) * ((is_possessive and not is_of_rows) - is_related)
    return best_columns(scores)


def is_mentioned(words: TableWords, places: Sequence[int]) -> bool:
    """Whether the value is only a part of a cell, as in `that mention vpn` and `with vpn in the title`."""
    is_quoted = places[0] in words.parsed.quoted
    before, after = places[0] - 1 - is_quoted, places[-1] + 1 + is_quoted
    is_inside = words.low(after) == "in" and any(one.kind == "text" for one in words.names[after + 2])
    return words.low(before) in _MENTIONING - {"called", "titled"} or is_inside


def _stands_as_a_value(words: TableWords, at: int, found: dict[Column, list[Any]]) -> bool:
    """Whether the word is meant as a value. It may also name a column or the rows, or be only grammar."""
    word = words.parsed.words[at]
    is_a_state = bool(states(word.low)) and stands_as_a_state(words, at)
    is_everywhere = all(facts(one).is_constant for one in found)
    is_a_column = max(words.names[at].values(), default=0) >= (SPELLED if is_everywhere else EXACT) and not is_a_state
    is_a_kind = any("kind" in facts(one).senses for one in found)  # A list of files may hold folders.
    is_a_noun = words.names_result(at) and not (is_a_state or is_a_kind)
    if is_a_column or is_a_noun or words.is_topic(at):
        return False
    is_spelled_so = at > 0 and not word.text.islower() and any(word.text in values for values in found.values())
    return word.is_content or is_a_state or is_spelled_so


def stands_as_a_state(words: TableWords, at: int) -> bool:
    """Whether a word such as `down`, `up` or `on` is a state here, and not a particle."""
    before, after = words.parsed.word(at - 1), words.parsed.word(at + 1)
    if words.lows[at] == "on":
        return after.kind == "mark" or after.low in ("and", "or", "but", "in", "for", "with")
    is_a_particle = before.low in ("look", "pull", "bring", "add", "sum") or after.low == "to" or "break" in words.lows
    return before.low in _STATE_CUES or not is_a_particle


def within(words: TableWords, places: Sequence[int], text: str) -> list[Predicate]:
    columns, low = words.columns, text.lower()
    for form in dict.fromkeys((low, low.removesuffix("s") if len(low) > 3 and low[-2].isalpha() else low)):
        holders = [one for one in columns if form in facts(one).text]
        holders = [one for one in holders if any(has_word(cell, form) for cell in one.counts)]
        if holders:
            return [call_predicate("has_word", one, form) for one in _holders(words, places, holders)]
    return []
