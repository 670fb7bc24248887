"""Parses words that pick by order, such as `the worst`, `the second largest`, `top 3` and `the last one`."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from epicd.domain.names import wordset
from epicd.planner.text.bounds import bounds
from epicd.planner.text.lexicon import EVERY, LEAST, MOST, NEWEST, OLDEST, VERBS
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.text.vocabulary import TIES, states
from epicd.planner.text.words import Word, is_plural

_NAMED = "first second third fourth fifth sixth seventh eighth ninth tenth"
_ORDINALS = {word: place for place, word in enumerate(_NAMED.split())}
_NUMBERED = re.compile(r"([1-9]\d{0,3})(?:st|nd|rd|th)")
_BEFORE_A_COUNT = wordset("the which what list show me top bottom first last give name")
_LEAST = LEAST | wordset("weakest coldest poorest")
_SUPERLATIVES = (MOST | wordset("strongest furthest farthest deepest") | _LEAST | NEWEST | OLDEST | {"last"}) - {
    "recent"
}
_QUANTIFIERS = EVERY | wordset("* anything everything anybody everybody")
_IN_A_PHRASE = wordset("the 's or their his her out -")
_RELATIVES = wordset("that which who whose where with without named called")


@dataclass(frozen=True)
class Rank:
    places: frozenset[int]
    at: int  # the index of the superlative, or else of the ordinal
    by: Literal["amount", "time", "position"]
    descending: bool
    offset: int = 0
    count: int | None = None  # if it is stated


def ranks(parsed: ParsedText, taken: Collection[int] = ()) -> list[Rank]:
    """`taken` holds the indexes of words that are known to mean something else."""
    amounts = bounds(parsed)
    taken = {*taken, *parsed.dated, *parsed.quoted, *(at for one in amounts if one.operator for at in one.places)}
    taken |= {at for one in amounts if one.amount.unit for at in one.places}
    spans = (one.amount.first - 1 for one in amounts if one.amount.is_a_duration)
    taken |= {at for at in spans if parsed.low(at) in ("last", "first")}
    counts = {one.amount.first: one.amount for one in amounts if one.places.isdisjoint(taken)}
    counts = {at: one for at, one in counts.items() if isinstance(one.value, int) and one.value > 0}
    # In `that last ran a week ago`, `last` names one of a row's times, and is not a rank.
    lasts = (at for at, low in enumerate(parsed.lows) if low in ("last", "first") and parsed.word(at + 1).is_content)
    lasts = (at for at in lasts if at > 1 and at + 1 not in counts)
    taken |= {at for at in lasts if parsed.lows[at - 1] not in ("the", "'s", "second", "to")}
    taken |= {at + 1 for at in parsed.find((":", "=")) if parsed.words[at].end == parsed.word(at + 1).start}
    found: list[Rank] = []
    for at in range(len(parsed.words)):
        if at not in taken and not (found and at in found[-1].places) and (rank := _rank(parsed, at, counts)):
            found.append(rank)
    return found


def picks(parsed: ParsedText) -> bool:
    """Whether the words choose among things that they do not name."""
    verbs = [0, *(at + 1 for at, low in enumerate(parsed.lows[:100]) if low in ("and", ",", "then", ".", ":"))]
    # The rows may follow the verb's own object, as in `revoke access for users who left`. `For james` is a name.
    links = (link for at in verbs for link in range(at + 2, at + 5) if parsed.low(link) in ("for", "on", "from"))
    verbs += [at for at in links if parsed.word(at + 2).is_content or parsed.low(at + 2) in _RELATIVES | {"on", "in"}]
    return picks_plainly(parsed) or any(_describes(parsed.words[at : at + 8]) for at in verbs)


def picks_plainly(parsed: ParsedText) -> bool:
    """Whether a rank, a bound, a glob or a word such as `every` picks. `The scanners` might be a name instead."""
    has_a_bound = any(one.operator for one in bounds(parsed))
    return has_a_bound or bool(ranks(parsed) or parsed.find(_QUANTIFIERS))


def _describes(order: Sequence[Word]) -> bool:
    """True for `block the address that tried root`, `delete evicted pods` and `delete whichever failed`."""
    phrase = list(takewhile(lambda word: word.is_content or word.low in _IN_A_PHRASE or word.text == "A", order[1:]))
    lows, following = [word.low for word in phrase], [word.low for word in order[len(phrase) + 1 :]]
    is_narrowed = "the" in lows and phrase[-1].low.isalpha() and not _RELATIVES.isdisjoint(following[:1])
    is_narrowed |= "the" in lows and any(map(states, lows[:-1]))  # `the failed job`
    is_narrowed |= (
        len(lows) > 2 and lows[0] == "the" and (lows[-1].endswith("ed") or lows[-1] in TIES)
    )  # `the job ana filed`
    return is_narrowed or any(
        low.endswith("ever") or "est-" in low[4:] or low.startswith("most-") or (low.isalnum() and is_plural(low))
        for low in lows
    )


def _rank(parsed: ParsedText, first: int, counts: Collection[int]) -> Rank | None:
    places, offset, count, leading, at = set[int](), None, None, None, first
    while at < len(parsed.words):
        low = parsed.lows[at]
        if (ordinal := _ordinal(low)) is not None and offset is None:
            offset = ordinal
        elif low in _SUPERLATIVES or (low in ("recent", "recently") and places):
            leading = at
        elif at in counts and places and count is None:
            count = at
        elif not (low == "to" and places and parsed.low(at + 1) == "last"):
            break
        places.add(at)
        at += 1
    if not places:
        return None
    if count is None:  # `the 3 pods with the most restarts`
        earlier = (at for at in counts if at == first - 1 or (at < first and parsed.low(at - 1) in _BEFORE_A_COUNT))
        count = next(earlier, None)
    amount = next((one for one in parsed.quantities if one.first == count), None)
    places |= set(range(amount.first, amount.last + 1) if amount else ())
    low, said = "" if leading is None else parsed.lows[leading], {parsed.lows[at] for at in places}
    by: Literal["amount", "time", "position"] = "position" if low in ("", "last") else "amount"
    descending = low == "last" or (by == "amount" and said.isdisjoint(_LEAST | OLDEST))
    # `Which expires first` is about time, and `the first` about the order of the rows.
    is_an_adverb = by == "position" and parsed.word(min(places) - 1).is_content and not parsed.word(at).is_content
    is_an_adverb &= parsed.low(min(places) - 1) not in VERBS | {"the"} or min(places) > 1
    is_an_adverb &= parsed.low(at) != "one" and parsed.lows[at - 1] in ("first", "last")
    by = "time" if low in NEWEST | OLDEST or low == "recently" or is_an_adverb else by
    stated = int(amount.value) if amount else None
    return Rank(frozenset(places), first if leading is None else leading, by, descending, offset or 0, stated)


def _ordinal(low: str) -> int | None:
    return int(found[1]) - 1 if (found := _NUMBERED.fullmatch(low)) else _ORDINALS.get(low)
