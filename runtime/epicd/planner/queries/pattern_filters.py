"""Filters for patterns: networks, HTTP status classes, globs, prefixes, suffixes and versions."""

import re
from collections.abc import Iterator, Sequence

from epicd.planner.queries.columns import facts, fold_value
from epicd.planner.queries.matching import SPELLED, TableWords, best_columns
from epicd.planner.queries.sql import (
    Predicate,
    SqlTerm,
    UnclearQueryError,
    between,
    call_predicate,
    comparable,
    compare,
    glob_predicate,
)
from epicd.planner.queries.value_filters import RowFilter, consume, within
from epicd.planner.text.bounds import comparison
from epicd.planner.text.vocabulary import states
from epicd.tables.cells import number
from epicd.tables.table import Column

_AFFIX = re.compile(
    r"\b(?:(?P<start>start|begin|prefix)|end|suffix)\w* (?:with|(?<!ed )in|is|of)? ?\W?$|(?P<start2>under) $"
)
_GLOB = re.compile(r"(?<!\S)[\"']?([\w./-]*\*[\w.*/-]*)")
_VERSION = re.compile(r"v?\d+(?:\.\d+)*(?:\.x)?")
_STATUS_CLASS = re.compile(r"([1-5])xxs?")


def pattern_filters(words: TableWords) -> Iterator[RowFilter]:
    """Filters for networks, HTTP status classes, globs, prefixes and suffixes."""
    parsed = words.parsed
    addresses = [one for one in words.columns if facts(one).holds == "ip"]
    for found in _GLOB.finditer(parsed.text):
        places = [at for at, word in enumerate(parsed.words) if found.start(1) <= word.start < found.end(1)]
        yield from consume(words, places, _glob_filters(words, places, found[1]))
    for at, word in enumerate(parsed.words):
        if at not in words.free:
            continue
        if (word.kind == "cidr" or states(word.low) & {"private", "public"}) and not _is_held(words, at):
            network = word.text if word.kind == "cidr" else "private"
            tests = [call_predicate("in_cidr", one, network) for one in best_columns(words.near([at], addresses))]
            is_outside = "public" in states(word.low)
            yield from consume(words, [at], [one.negated() if is_outside else one for one in tests])
        elif parsed.low(at + 1) in ("file", "files") and (
            tests := _glob_filters(words, [at], f"*.{word.low.lstrip('.')}")
        ):
            yield from consume(words, [at], tests)
        elif status := _STATUS_CLASS.fullmatch(word.low):
            low = 100 * int(status[1])
            yield from consume(words, [at], [between(comparable(one), low, low + 99) for one in http_statuses(words)])
        elif word.kind != "mark" and (affix := _AFFIX.search(parsed.text[: word.start][-30:].lower())):
            is_a_prefix = bool(affix["start"] or affix["start2"])
            if word.kind == "domain" and affix["start2"]:
                yield from consume(words, [at - 1, at], within(words, [at], word.text))
            elif word.kind == "path" or (word.is_content and not affix["start2"]):
                tail = "-" * (parsed.low(at + 1) == "-" and parsed.word(at + 1).start == word.end)
                glob = f"{word.text}{tail}*" if is_a_prefix else f"*{word.text}"
                places = [one for one in range(at + 1) if parsed.words[one].start >= word.start - len(affix[0])]
                yield from consume(words, places, _glob_filters(words, places, glob))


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
            yield from consume(words, sorted(relation.places), [compare(one, operator, 0) for one in terms])


def http_statuses(words: TableWords) -> list[Column]:
    codes = (one for one in words.columns if one.kind == "number" and "status" in facts(one).senses)
    return [one for one in codes if all(100 <= (number(code) or 0) < 600 for code in one.counts)]


def _is_held(words: TableWords, at: int) -> bool:
    low = words.lows[at]
    return bool(words.names[at]) or any(fold_value(low) in facts(one).spellings for one in words.columns)


def _glob_filters(words: TableWords, places: Sequence[int], glob: str) -> list[Predicate]:
    first, *rest = map(re.escape, glob.lower().split("*"))
    pattern = re.compile(f"(?m)^{first}" + "".join(f"(?>.*?{part})" for part in rest))
    holders = [one for one in words.columns if not facts(one).is_prose and pattern.search(facts(one).text)]
    return [glob_predicate(one, glob) for one in best_columns(words.near(places, holders))]
