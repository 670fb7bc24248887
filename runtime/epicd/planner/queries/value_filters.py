"""Finds the table values that a request names, each with the predicates that it may mean."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from epicd.knowledge.stemming import light_stem
from epicd.planner.queries.columns import facts, fold_stems, fold_value
from epicd.planner.queries.matching import EXACT, SPELLED, TableWords, best_columns
from epicd.planner.queries.sql import (
    Predicate,
    SqlTerm,
    UnclearQueryError,
    between,
    call_predicate,
    comparable,
    compare,
    glob_predicate,
    one_of,
)
from epicd.planner.text import vocabulary
from epicd.planner.text.bounds import comparison
from epicd.planner.text.lexicon import QUOTE_MARKS, QUOTING_WORDS
from epicd.planner.text.vocabulary import opposites, states
from epicd.planner.text.words import IDENTIFIERS, is_plural, refang, stems
from epicd.planner.text.zones import country_code
from epicd.tables.cells import level
from epicd.tables.engine import has_word
from epicd.tables.lines import LINE
from epicd.tables.table import Column

FLAG_STATES = {"enabled": True, "on": True, "true": True, "disabled": False, "off": False, "false": False}
_LONGEST = 8  # words of a value
_AFFIX = re.compile(
    r"\b(?:(?P<start>start|begin|prefix)|end|suffix)\w* (?:with|(?<!ed )in|is|of)? ?\W?$|(?P<start2>under) $"
)
_GLOB = re.compile(r"(?<!\S)[\"']?([\w./-]*\*[\w.*/-]*)")
_MENTIONING = QUOTING_WORDS - {"that"} | {"mentions", "contain", "contains"}
_BEFORE_A_VALUE = frozenset(("by", "except", "not", "is", "as", "=", "than"))
_VERSION = re.compile(r"v?\d+(?:\.\d+)*(?:\.x)?")
_STATUS_CLASS = re.compile(r"([1-5])xxs?")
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
    """Filters for patterns and whole cells, the longest first. Each filter consumes its words."""
    yield from _patterns(words)
    for size in range(_LONGEST, 0, -1):
        for first in sorted(words.free):
            places = range(first, first + size)
            if words.free.issuperset(places) and (row_filter := _whole_cell(words, places)):
                words.take(row_filter.places)
                yield row_filter


def other_values(words: TableWords) -> Iterator[RowFilter]:
    """Filters for synonyms of states, for words within cells, and for values that no row has."""
    for quote in words.parsed.quotes:
        if words.free.issuperset(places := range(quote.first, quote.last + 1)):
            yield from _consume(words, places, _within(words, places, quote.text) or _absent(words, places, quote.text))
    for at in sorted(words.free):
        word = words.parsed.words[at]
        is_a_state = bool(states(word.low)) and (word.is_content or _stands_as_a_state(words, at))
        is_a_state &= not (words.names_result(at) and is_plural(word.low))  # `the runs`
        is_a_column = max(words.names[at].values(), default=0) > SPELLED
        if at not in words.free or not (word.is_content or is_a_state) or word.low in vocabulary.NEGATIONS:
            continue
        if row_filter := outcome_filter(words, at):
            yield row_filter
        elif pair := _pair_within(words, at):
            yield from _consume(words, [at, at + 1], pair)
        elif is_a_state and not (
            _is_in_a_name(words, at) or (words.names_a_measure(at) and _is_a_label(words, at, {}))
        ):
            yield from _consume(words, [at], _state(words, at, word.low))
        elif words.is_plain(at) and not (words.is_topic(at) or words.names[at]):
            # `Log` sets no condition, but it does in `the logs indices` and `a log scope`.
            found = [one for one in _within(words, [at], word.low) if not facts(one.columns[0]).is_prose]
            found = [one for one in found if words.names_result(at + 1) or one.columns[0] in words.names[at + 1]]
            yield from _consume(words, [at], found)
        elif not (is_a_column or words.is_plain(at) or words.names[at] or word.low in vocabulary.EXCEPTIONS):
            text = refang(word.text)
            found = (
                _within(words, [at], text)
                or _shortened(words, at)
                or _opposite(words, at)
                or _absent(words, [at], text)
            )
            yield from _consume(words, [at], found)


def is_in_a_cell(words: TableWords, at: int) -> bool:
    word = words.parsed.words[at]
    if word.kind in IDENTIFIERS or not word.is_content or words.is_plain(at):
        return word.kind in IDENTIFIERS
    return any(not facts(one.columns[0]).is_prose for one in _within(words, [at], word.text))


def _consume(words: TableWords, places: Sequence[int], options: Sequence[Predicate]) -> Iterator[RowFilter]:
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
    if not found or (len(places) == 1 and _is_a_label(words, at, found)):
        return None
    labels = {one: max(words.names[at - 1].get(one, 0), words.names[places[-1] + 1].get(one, 0)) for one in found}
    is_marked = len(places) > 1 or at in parsed.quoted or max(labels.values()) > SPELLED
    is_marked |= word.is_content and (words.low(at - 1) in _BEFORE_A_VALUE and not words.names[at])
    if not (is_marked or _stands_as_a_value(words, at, found)):
        return None
    columns, relation = _holders(words, places, found), comparison(parsed, at, places[-1])
    if columns[0].kind == "level" and relation.operator not in ("", "=") and (rank := level(found[columns[0]][0])):
        return RowFilter(relation.places, [compare(comparable(columns[0]), relation.operator, rank)])
    if columns[0].kind == "text" and _is_mentioned(words, places):
        return RowFilter(frozenset(places), _within(words, places, text) or [one_of(columns[0], found[columns[0]])])
    tests = [one_of(one, found[one]) for one in columns]
    if relation.operator == "!=":
        return RowFilter(relation.places, [*map(Predicate.negated, tests)])
    return RowFilter(frozenset(places), tests)


def _is_a_label(words: TableWords, at: int, found: dict[Column, list[Any]]) -> bool:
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


def _is_mentioned(words: TableWords, places: Sequence[int]) -> bool:
    """Whether the value is only a part of a cell, as in `that mention vpn` and `with vpn in the title`."""
    is_quoted = places[0] in words.parsed.quoted
    before, after = places[0] - 1 - is_quoted, places[-1] + 1 + is_quoted
    is_inside = words.low(after) == "in" and any(one.kind == "text" for one in words.names[after + 2])
    return words.low(before) in _MENTIONING - {"called", "titled"} or is_inside


def _stands_as_a_value(words: TableWords, at: int, found: dict[Column, list[Any]]) -> bool:
    """Whether the word is meant as a value. It may also name a column or the rows, or be only grammar."""
    word = words.parsed.words[at]
    is_a_state = bool(states(word.low)) and _stands_as_a_state(words, at)
    is_everywhere = all(facts(one).is_constant for one in found)
    is_a_column = max(words.names[at].values(), default=0) >= (SPELLED if is_everywhere else EXACT) and not is_a_state
    is_a_kind = any("kind" in facts(one).senses for one in found)  # A list of files may hold folders.
    is_a_noun = (words.names_result(at) or _is_a_leaf(words, at)) and not (is_a_state or is_a_kind)
    if is_a_column or is_a_noun or words.is_topic(at):
        return False
    is_spelled_so = at > 0 and not word.text.islower() and any(word.text in values for values in found.values())
    return word.is_content or is_a_state or is_spelled_so


def _is_a_leaf(words: TableWords, at: int) -> bool:
    """Whether the word begins a column's name, as `users` does `username`, even if a role is called `user`."""
    columns = (one for one in map(facts, words.names[at]) if not (one.is_a_category and one.repeats))
    return any(own.startswith(words.parsed.stems[at]) for one in columns for own in one.leaf)


def _stands_as_a_state(words: TableWords, at: int) -> bool:
    """Whether a word such as `down`, `up` or `on` is a state here, and not a particle."""
    before, after = words.parsed.word(at - 1), words.parsed.word(at + 1)
    if words.lows[at] == "on":
        return after.kind == "mark" or after.low in ("and", "or", "but", "in", "for", "with")
    is_a_particle = before.low in ("look", "pull", "bring", "add", "sum") or after.low == "to" or "break" in words.lows
    return before.low in _STATE_CUES or not is_a_particle


def _patterns(words: TableWords) -> Iterator[RowFilter]:
    """Filters for networks, HTTP status classes, globs, prefixes and suffixes."""
    parsed = words.parsed
    addresses = [one for one in words.columns if facts(one).holds == "ip"]
    for found in _GLOB.finditer(parsed.text):
        places = [at for at, word in enumerate(parsed.words) if found.start(1) <= word.start < found.end(1)]
        yield from _consume(words, places, _glob_filters(words, places, found[1]))
    for at, word in enumerate(parsed.words):
        if at not in words.free:
            continue
        if (word.kind == "cidr" or states(word.low) & {"private", "public"}) and not _is_held(words, at):
            network = word.text if word.kind == "cidr" else "private"
            tests = [call_predicate("in_cidr", one, network) for one in best_columns(words.near([at], addresses))]
            is_outside = "public" in states(word.low)
            yield from _consume(words, [at], [one.negated() if is_outside else one for one in tests])
        elif parsed.low(at + 1) in ("file", "files") and (
            tests := _glob_filters(words, [at], f"*.{word.low.lstrip('.')}")
        ):
            yield from _consume(words, [at], tests)
        elif status := _STATUS_CLASS.fullmatch(word.low):
            low = 100 * int(status[1])
            yield from _consume(words, [at], [between(comparable(one), low, low + 99) for one in _statuses(words)])
        elif word.kind != "mark" and (affix := _AFFIX.search(parsed.text[: word.start][-30:].lower())):
            is_a_prefix = bool(affix["start"] or affix["start2"])
            if word.kind == "domain" and affix["start2"]:
                yield from _consume(words, [at - 1, at], _within(words, [at], word.text))
            elif word.kind == "path" or (word.is_content and not affix["start2"]):
                tail = "-" * (parsed.low(at + 1) == "-" and parsed.word(at + 1).start == word.end)
                glob = f"{word.text}{tail}*" if is_a_prefix else f"*{word.text}"
                places = [one for one in range(at + 1) if parsed.words[one].start >= word.start - len(affix[0])]
                yield from _consume(words, places, _glob_filters(words, places, glob))


def version_filters(words: TableWords) -> Iterator[RowFilter]:
    """Filters such as `a version below 1.29` and `on v2.x`. Versions compare part by part, and not as numbers."""
    columns = [one for one in words.columns if "version" in facts(one).words]
    for at in (at for at in sorted(words.free) if columns and _VERSION.fullmatch(words.lows[at])):
        relation, low = comparison(words.parsed, at, at), words.lows[at]
        scores = words.near(relation.places, (one for one in words.columns if one in columns or one.kind != "text"))
        is_named = not {*columns}.isdisjoint(best_columns(scores)) and max(scores.values()) > SPELLED / 2
        is_marked = low[0] == "v" or low.count(".") == 2 or low[-1] == "x"
        has_no_rival = not any(scores.values()) and not any(one.kind == "number" for one in scores.keys() - {*columns})
        if is_named or is_marked or ("." in low and has_no_rival):
            if words.low(at - 1) == "between" or words.low(at + 1) in ("to", "through", "-"):
                raise UnclearQueryError("a range of versions needs two bounds, such as `at least 1.2 and below 1.4`")
            # An older version is a lower one, although an older row has a greater age.
            is_of_age = not {"older", "newer"}.isdisjoint(words.lows[one] for one in relation.places)
            operator = relation.operator.translate(str.maketrans("<>", "><") if is_of_age else {}) or "="
            holders = best_columns({one: scores[one] for one in columns})
            terms = (SqlTerm(call_predicate("compare_version", one, low).sql, (one,)) for one in holders)
            yield from _consume(words, sorted(relation.places), [compare(one, operator, 0) for one in terms])


def _statuses(words: TableWords) -> list[Column]:
    return [one for one in words.columns if one.kind == "number" and "status" in facts(one).senses]


def _holds_http_codes(column: Column) -> bool:
    return all(isinstance(code, int) and 100 <= code < 600 for code in column.counts)


def _is_held(words: TableWords, at: int) -> bool:
    low = words.lows[at]
    return bool(words.names[at]) or any(fold_value(low) in facts(one).spellings for one in words.columns)


def _glob_filters(words: TableWords, places: Sequence[int], glob: str) -> list[Predicate]:
    first, *rest = map(re.escape, glob.lower().split("*"))
    pattern = re.compile(f"(?m)^{first}" + "".join(f"(?>.*?{part})" for part in rest))
    holders = [one for one in words.columns if not facts(one).is_prose and pattern.search(facts(one).text)]
    return [glob_predicate(one, glob) for one in best_columns(words.near(places, holders))]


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
    options += [one_of(one, alike[one]) for one in best_columns(words.near([at], filter(alike.get, categories)))]
    flags = [one for one in words.columns if one.kind == "flag"]
    if any(words.names[beside].keys() & flags for beside in (at - 3, at - 2, at - 1, at + 1)) and low in FLAG_STATES:
        return []  # as in `MFA disabled`
    for column in flags:
        own = frozenset[str]().union(*map(vocabulary.states, facts(column).words))
        if own & (states(low) | opposites(low)) and len(facts(column).leaf) == 1:
            options.append(compare(comparable(column), "=", bool(own & states(low))))
    if not options and states(low) & {"failed", "err", "success"}:
        operator = "<" if "success" in states(low) else ">="
        options += [compare(comparable(one), operator, 400) for one in _statuses(words) if _holds_http_codes(one)]
    if options or (options := _within(words, [at], low) or _in_other_words(words, at, low)):
        return options
    opposed = (one for one in categories if all(states(str(v).lower()) & opposites(low) for v in one.counts))
    return [one_of(one, [low]) for one in opposed][:1]


def _in_other_words(words: TableWords, at: int, low: str) -> list[Predicate]:
    """Search the cells for a synonym of the state. In a log, a short word such as `up` is too vague."""
    shortest = 4 if any(one.name == LINE for one in words.columns) else 2
    found = (_within(words, [at], one) for side in vocabulary.words_for(low) for one in side if len(one) >= shortest)
    return next(filter(None, found), [])


def _within(words: TableWords, places: Sequence[int], text: str) -> list[Predicate]:
    columns, low = words.columns, text.lower()
    for form in dict.fromkeys((low, low.removesuffix("s") if len(low) > 3 and low[-2].isalpha() else low)):
        holders = [one for one in columns if form in facts(one).text]
        holders = [one for one in holders if any(has_word(cell, form) for cell in one.counts)]
        if holders:
            return [call_predicate("has_word", one, form) for one in _holders(words, places, holders)]
    return []


def _pair_within(words: TableWords, at: int) -> list[Predicate]:
    """Match two adjacent words in a prose column, such as `invalid user` in a log."""
    if not (words.is_open(at) and words.is_open(at + 1)) or words.is_plain(at) or words.names[at]:
        return []
    found = _within(words, [at, at + 1], f"{words.lows[at]} {words.lows[at + 1]}")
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
    if _is_mentioned(words, places):
        texts = [one for one in words.columns if facts(one).holds == "words" and one.kind == "text"]
        return [replace(call_predicate("has_word", one, text), absent=text) for one in texts[:1]]
    is_marked = kind in IDENTIFIERS or places[0] in words.parsed.quoted
    columns: list[Column] = [one for one in words.columns if one.kind in ("text", "list")]
    of_its_kind = [one for one in columns if kind in IDENTIFIERS and facts(one).holds == kind]
    columns = [one for one in columns if one in of_its_kind or (is_marked and one in labels)]
    return [replace(one_of(one, [text]), absent=text) for one in best_columns(words.near(places, columns), 1)]
