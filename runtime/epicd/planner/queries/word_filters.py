"""Filters for words that are not a whole cell: synonyms of states, words within cells, and values that no row has."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from epicd.knowledge.stemming import light_stem
from epicd.planner.queries.columns import facts, fold_value
from epicd.planner.queries.matching import SPELLED, TableWords, best_columns
from epicd.planner.queries.pattern_filters import http_statuses
from epicd.planner.queries.sql import (
    Predicate,
    call_predicate,
    comparable,
    compare,
    one_of,
)
from epicd.planner.queries.value_filters import (
    FLAG_STATES,
    RowFilter,
    consume,
    is_a_label,
    is_mentioned,
    stands_as_a_state,
    within,
)
from epicd.planner.text import vocabulary
from epicd.planner.text.vocabulary import opposites, states
from epicd.planner.text.words import IDENTIFIERS, is_plural, refang, stems
from epicd.tables.lines import LINE
from epicd.tables.table import Column


def other_values(words: TableWords) -> Iterator[RowFilter]:
    """Filters for synonyms of states, for words within cells, and for values that no row has."""
    for quote in words.parsed.quotes:
        if words.free.issuperset(places := range(quote.first, quote.last + 1)):
            yield from consume(words, places, within(words, places, quote.text) or _absent(words, places, quote.text))
    for at in sorted(words.free):
        word = words.parsed.words[at]
        is_a_state = bool(states(word.low)) and (word.is_content or stands_as_a_state(words, at))
        is_a_state &= not (words.names_result(at) and is_plural(word.low))  # `the runs`
        is_a_column = max(words.names[at].values(), default=0) > SPELLED
        if at not in words.free or not (word.is_content or is_a_state) or word.low in vocabulary.NEGATIONS:
            continue
        if row_filter := outcome_filter(words, at):
            yield row_filter
        elif pair := _pair_within(words, at):
            yield from consume(words, [at, at + 1], pair)
        elif is_a_state and not (_is_in_a_name(words, at) or (words.names_a_measure(at) and is_a_label(words, at, {}))):
            yield from consume(words, [at], _state(words, at, word.low))
        elif words.is_plain(at) and not (words.is_topic(at) or words.names[at]):
            # `Log` sets no condition, but it does in `the logs indices` and `a log scope`.
            found = [one for one in within(words, [at], word.low) if not facts(one.columns[0]).is_prose]
            found = [one for one in found if words.names_result(at + 1) or one.columns[0] in words.names[at + 1]]
            yield from consume(words, [at], found)
        elif not (is_a_column or words.is_plain(at) or words.names[at] or word.low in vocabulary.EXCEPTIONS):
            text = refang(word.text)
            found = within(words, [at], text) or _shortened(words, at) or _opposite(words, at)
            yield from consume(words, [at], found or _absent(words, [at], text))


def is_in_a_cell(words: TableWords, at: int) -> bool:
    word = words.parsed.words[at]
    if word.kind in IDENTIFIERS or not word.is_content or words.is_plain(at):
        return word.kind in IDENTIFIERS
    return any(not facts(one.columns[0]).is_prose for one in within(words, [at], word.text))


def outcome_filter(words: TableWords, at: int) -> RowFilter | None:
    """Where some rows succeeded and some failed, `logged in` means the first, and `attacker` the second."""
    gets_in = words.parsed.stems[at] in stems("log logged sign get got") and words.low(at + 1) == "in"
    lows = (low for low in words.lows if gets_in or "success" not in states(low))
    is_stated = any(states(low) & {"failed", "success"} or low.startswith(("try", "trie", "attempt")) for low in lows)
    implies_one = gets_in or words.parsed.stems[at] in vocabulary.ATTACKERS or words.lows[at] == "worst"
    if not implies_one or is_stated or not (failed := _state(words, at, "failed")):
        return None
    succeeded = _state(words, at, "accepted")
    if not succeeded and words.lows[at] == "worst":
        return None
    succeeded = succeeded or [one.negated() for one in failed]
    words.take([at] * gets_in)
    return RowFilter(frozenset([at]), succeeded if gets_in else failed)


def _state(words: TableWords, at: int, low: str) -> list[Predicate]:
    if options := _opposite(words, at):
        return options
    categories = [one for one in words.columns if facts(one).is_a_category]
    alike = {one: [v for v in one.counts if states(str(v).lower()) & states(low)] for one in categories}
    options = [one_of(one, alike[one]) for one in best_columns(words.near([at], filter(alike.get, categories)))]
    flags = [one for one in words.columns if one.kind == "flag"]
    if any(words.names[beside].keys() & flags for beside in (at - 3, at - 2, at - 1, at + 1)) and low in FLAG_STATES:
        return []  # as in `MFA disabled`
    for column in flags:
        own = frozenset[str]().union(*map(vocabulary.states, facts(column).words))
        if own & (states(low) | opposites(low)) and len(facts(column).leaf) == 1:
            options.append(compare(comparable(column), "=", bool(own & states(low))))
    if not options and states(low) & {"failed", "err", "success"}:
        operator = "<" if "success" in states(low) else ">="
        options += [compare(comparable(one), operator, 400) for one in http_statuses(words)]
    if options or (options := within(words, [at], low) or _in_other_words(words, at, low)):
        return options
    opposed = (one for one in categories if all(states(str(v).lower()) & opposites(low) for v in one.counts))
    return [one_of(one, [low]) for one in opposed][:1]


def _in_other_words(words: TableWords, at: int, low: str) -> list[Predicate]:
    """Search the cells for a synonym of the state. In a log, a short word such as `up` is too vague."""
    shortest = 4 if any(one.name == LINE for one in words.columns) else 2
    found = (within(words, [at], one) for side in vocabulary.words_for(low) for one in side if len(one) >= shortest)
    return next(filter(None, found), [])


def _pair_within(words: TableWords, at: int) -> list[Predicate]:
    """Match two adjacent words in a prose column, such as `invalid user` in a log."""
    if not (words.is_open(at) and words.is_open(at + 1)) or words.is_plain(at) or words.names[at]:
        return []
    found = within(words, [at, at + 1], f"{words.lows[at]} {words.lows[at + 1]}")
    return [one for one in found if facts(one.columns[0]).is_prose and words.names[at + 1]]


def _is_in_a_name(words: TableWords, at: int) -> bool:
    """Whether the word is in a column's name: `failed` is in `failed_logins`, but `healthy` is not in `health`."""
    return any(words.parsed.stems[at] in facts(one).stems for one in words.names[at])


def _shortened(words: TableWords, at: int) -> list[Predicate]:
    """Match short forms: `crashlooping` for CrashLoopBackOff, `HR` for Human Resources, and `P4s` for P4."""
    word, root = words.parsed.words[at], words.parsed.stems[at]

    def fits(value: str) -> bool:
        initials = "".join(one[0] for one in value.split())
        folded = fold_value(value)
        is_begun = folded.startswith(root) or (len(value) > 3 and root.startswith(light_stem(folded)))
        is_begun &= len(root) > 3 and root.isalpha()
        return is_begun or (len(initials) > 1 and word.low == initials.lower()) or word.low == f"{value.lower()}s"

    categories = (one for one in words.columns if facts(one).is_a_category and facts(one).repeats)
    found = {one: values for one in categories if (values := [each for each in one.counts if fits(str(each))])}
    return [one_of(one, found[one]) for one in best_columns(words.near([at], found))]


def _opposite(words: TableWords, at: int) -> list[Predicate]:
    """`Unhealthy` is all but `healthy`. `Unpaid` is clear only if there is one value besides `paid`."""
    root = re.sub("^(?:un|non|in(?=active|valid|complete|secure|compatible|eligible))", "", words.lows[at])
    if root == words.lows[at] or any(one.kind == "flag" and root in facts(one).words for one in words.columns):
        return []
    holders = (one for one in words.columns if root in facts(one).spellings)
    able = (one for one in holders if len(one.counts) == 2 or states(root) & {"up", "success", "closed"})
    alike = {
        one: [v for v in one.counts if str(v).lower() == root or states(str(v).lower()) & states(root)] for one in able
    }
    return [one_of(one, values).negated() for one, values in alike.items() if values]


def _absent(words: TableWords, places: Sequence[int], text: str) -> list[Predicate]:
    """A value that no row has still sets a filter, if its kind or its label identifies the column."""
    kind, labels = words.parsed.words[places[0]].kind, words.names[places[0] - 1 - (places[0] in words.parsed.quoted)]
    if is_mentioned(words, places):
        texts = [one for one in words.columns if facts(one).holds == "words" and one.kind == "text"]
        return [replace(call_predicate("has_word", one, text), absent=text) for one in texts[:1]]
    is_marked = kind in IDENTIFIERS or places[0] in words.parsed.quoted
    columns: list[Column] = [one for one in words.columns if one.kind in ("text", "list")]
    of_its_kind = [one for one in columns if kind in IDENTIFIERS and facts(one).holds == kind]
    columns = [one for one in columns if one in of_its_kind or (is_marked and one in labels)]
    return [replace(one_of(one, [text]), absent=text) for one in best_columns(words.near(places, columns), 1)]
