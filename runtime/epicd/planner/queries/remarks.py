"""Sets aside the remarks around a request, such as `Bruno has left.`, so that they are not read as conditions."""

from epicd.domain.names import wordset
from epicd.planner.queries.matching import TableWords
from epicd.planner.queries.sql import UnclearQueryError
from epicd.planner.queries.word_filters import is_in_a_cell
from epicd.planner.text.clauses import clauses
from epicd.planner.text.lexicon import AUXILIARIES, PREPOSITIONS
from epicd.planner.text.vocabulary import EXCEPTIONS, NEGATIONS

_SPEAKERS = wordset("i i'm i've we we're we've they they're it it's that's this thanks thank")
_POINTING = wordset("it its his her him their there")
_OWNERS = wordset("his her their")
_THE_ROWS = wordset("them they those these ones")  # After `some hosts are old`, these make the remark a condition.
_RESTRICTING = EXCEPTIONS | wordset("only just")


def take_remarks(words: TableWords) -> None:
    """A remark's value applies if the order points back at it. Any other value in a remark leads to a question."""
    found = clauses(words.parsed, frozenset(["select"]))
    orders = [one for one in found if one.mood == "order"]
    for remark in (one for one in found if one.mood == "remark" and orders):
        places, is_leading = range(remark.first, remark.last + 1), remark.first < orders[-1].first
        lows = [words.lows[at] for at in places if words.parsed.words[at].kind != "mark"]
        has_a_verb = any(low in AUXILIARIES | _SPEAKERS or low.endswith(("left", "n't")) for low in lows)
        has_a_verb |= is_leading and words.lows[remark.last] in (".", "!") and any(low.endswith("ed") for low in lows)
        ordered = words.lows[orders[-1].first : orders[-1].last + 1]
        is_of_the_rows = not _THE_ROWS.isdisjoint(ordered[:4]) if is_leading else False
        if len(lows) < 2 or lows[0] in PREPOSITIONS or not has_a_verb or is_of_the_rows or _RESTRICTING & {*lows}:
            continue
        values = [at for at in places if is_in_a_cell(words, at) and words.lows[at] not in ordered]
        is_pointed_at = is_leading and not _POINTING.isdisjoint(ordered) and NEGATIONS.isdisjoint(lows)
        if is_pointed_at and any(map(words.names_result, places)):  # `One host is unencrypted. Isolate it.`
            continue
        if is_pointed_at and not values and not _OWNERS.isdisjoint(ordered):
            raise UnclearQueryError(f"no row has whom {words.quote(places)} speaks of")
        if not is_pointed_at and (values or not (is_leading or lows[0] in _SPEAKERS)):
            raise UnclearQueryError(f"it is not clear whether {words.quote(places)} limits the rows")
        words.doubted.update(at for at in places if at not in values)
        words.take(words.doubted)
        words.remarks.update(words.doubted)
