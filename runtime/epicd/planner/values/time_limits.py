"""Decides whether a period in a request says how long a change lasts, or describes something else."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from epicd.domain.names import wordset
from epicd.domain.tools import Tool
from epicd.domain.values import Json
from epicd.planner.profile import ToolProfile, profile_of
from epicd.planner.text import lexicon, synonyms
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.text.periods import Period, periods
from epicd.planner.text.words import IDENTIFIERS, is_plural, stems
from epicd.planner.values import hints
from epicd.planner.values.candidates import mentions
from epicd.planner.values.slots import Slot, leaves, slots_of

_CLAUSE_ENDS = wordset(". , ; ! ) and then please thanks") | {"", "\n"}  # what may follow a bare `2h`
_ENDS_A_TARGET = wordset("it them him her one ones ) ( , : now please immediately temporarily") | lexicon.QUOTE_MARKS
_RELATIVE = wordset("that which who whose where while when after with having") | lexicon.AUXILIARIES
_PAST = wordset("been no without never zero 0 none nobody nothing fewer less haven't hasn't hadn't didn't")
_STATES = wordset("""
    idle inactive active dormant stale silent quiet unused unseen down up offline online unreachable unresponsive
    unhealthy unavailable dead gone away absent open overdue stuck full high low busy hung""")
_TEMPORARY = frozenset(("temporarily", "temporary", "临时", "暂时"))


@dataclass(frozen=True)
class TimeLimit:
    """How long a change lasts."""

    period: Period
    text: str
    places: frozenset[int]  # the period's words, and `temporarily`
    opens: bool  # it begins its clause, so it may also be meant for later orders
    is_an_argument: bool = False  # the tool's own parameter takes it, so there is no undo


def time_limit(parsed: ParsedText, tool: Tool, arguments: Json) -> TimeLimit | None:
    """None if there is none, or if the call has another length of its own, which an undo cannot extend."""
    if not (profile := profile_of(tool)).changes or not (found := periods(parsed)):
        return None
    given = leaves(tool.described_schema, arguments)
    stated = [(slot, one) for slot, value in given for one in mentions(slot, value, parsed)]
    values = {at for _, one in stated for at in one.places}
    own = [period for one in found if (period := _as_limit(parsed, profile, one, values))]
    if not own:
        return None
    period = next((one for one in own if one.first > min(values, default=0)), own[0])
    period = replace(period, guess="how long this change lasts") if len(own) > 1 else period
    places, beside = {*period.places, *parsed.find(_TEMPORARY)}, (period.first - 1, period.last + 1)
    places.update(beside if tuple(map(parsed.low, beside)) == ("(", ")") else ())
    text, opens = (
        parsed.between(period.first, period.last),
        not any(word.is_content for word in parsed.words[: period.first]),
    )
    limit = TimeLimit(period, text, frozenset(places), opens)
    takers = [(slot, one) for slot, one in stated if one.first <= period.last and one.last >= period.first]
    if any(one.form == "amount" and not slot.mentions("delay") for slot, one in takers):
        return replace(limit, is_an_argument=True)
    is_in_a_value = any(one.form in ("moment", "query") or one.first < period.first for _, one in takers)
    defaults = [(slot, slot.default) for slot in slots_of(tool.described_schema)]
    return None if is_in_a_value or any(value and _is_a_length(slot) for slot, value in (*given, *defaults)) else limit


def needs_a_model(slot: Slot) -> bool:
    """Whether the parameter may take a time limit, in a form that the rules do not write."""
    return not slot.unit and bool(slot.expects & {"duration", *hints.MOMENTS})


def without_limit(parsed: ParsedText, tool: Tool, arguments: Json) -> ParsedText:
    """The order without its time limit, which would otherwise select rows or fill a read's parameter."""
    if (limit := time_limit(parsed, tool, arguments)) is None:
        return parsed
    text = parsed.text
    for word in (parsed.words[at] for at in sorted(limit.places, reverse=True)):
        text = text[: word.start].rstrip(" ") + text[word.end :]
    return ParsedText(text.strip(" ,，"), parsed.now)


def _is_a_length(slot: Slot) -> bool:
    return (
        bool(slot.unit and slot.unit.dimension == "time") or "duration" in slot.expects
    ) and "timeout" not in slot.label


def _as_limit(parsed: ParsedText, profile: ToolProfile, period: Period, values: set[int]) -> Period | None:
    """`Isolate the hosts that have been down for an hour` has no limit. An unclear one gets a `guess`."""
    verb, before = _verb_of(parsed, profile), period.first - 1
    is_after_the_order = before in (verb, *synonyms.particle(parsed.lows, verb), *values)
    if period.is_bare:  # `Block 192.0.2.1 2h`, which is also the usual wording in Chinese; or `a two-hour block`
        is_last = parsed.low(period.last + 1) in _CLAUSE_ENDS and before >= verb
        is_own = period.last + 1 == verb or (is_last and (is_after_the_order or _ends_a_noun(parsed, before)))
        return period if is_own else None
    if before > verb and parsed.low(before) == "and":  # It begins another order.
        return None
    if before < verb or period.is_ahead or any(one.last == before for one in periods(parsed)):
        return period
    follows_a_state = parsed.low(before) in _STATES or parsed.word(before).is_inflected("ed", "ing")
    if _describes_the_past(parsed.lows[verb + 1 : period.first]) or (follows_a_state and not is_after_the_order):
        return None
    is_named = not values.isdisjoint(range(verb, verb + 4))  # so the other words describe no target
    is_counted = is_plural(parsed.low(before)) and any(0 < before - one.last <= 2 for one in parsed.quantities)
    is_unclear = not (is_named or is_counted) and _has_a_predicate(parsed, range(verb + 2, period.first))
    return replace(period, guess="how long the change lasts") if is_unclear else period


def _verb_of(parsed: ParsedText, profile: ToolProfile) -> int:
    return next((at for at in range(min(len(parsed.lows), 60)) if profile.is_ordered_by(parsed.lows, at)), 0)


def _ends_a_noun(parsed: ParsedText, at: int) -> bool:
    word = parsed.word(at)
    is_a_noun = word.is_content and (is_plural(word.low) or bool(synonyms.things(stems(word.low))))
    return is_a_noun or word.low in _ENDS_A_TARGET or word.kind in IDENTIFIERS


def _describes_the_past(lows: Sequence[str]) -> bool:
    """A perfect or progressive tense, or an absence, as in `with no login for 90 days`."""
    helpers = lexicon.AUXILIARIES - {"am", "be"} | {"not"}
    is_compound = any(one in helpers and other.endswith(("ed", "ing", "had", "seen")) for one, other in pairwise(lows))
    return is_compound or not _PAST.isdisjoint(lows)


def _has_a_predicate(parsed: ParsedText, places: range) -> bool:
    """Whether these words say something of the target that could itself have lasted, as `in quarantine` does."""
    for at in places:
        word, following = parsed.words[at], parsed.word(at + 1)
        is_a_state = word.is_inflected("ed", "ing") or word.low in _STATES
        is_a_state &= _ends_a_noun(parsed, at - 1)  # and not an adjective before the noun
        is_a_state |= word.low in ("in", "on", "under") and following.kind == "word" and following.is_content
        is_an_adjective = at == places[-1] and _ends_a_noun(parsed, at - 1) and not _ends_a_noun(parsed, at)
        if word.low in _RELATIVE or is_a_state or is_an_adjective:
            return True
    return False
