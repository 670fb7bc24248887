"""Decides whether words that could fill a slot name its value, or only narrow down the rows of a result."""

from epicd.domain.names import wordset
from epicd.domain.tools import Tool
from epicd.planner.profile import profile_of
from epicd.planner.text import synonyms
from epicd.planner.text.bounds import bounds
from epicd.planner.text.clauses import orders_in
from epicd.planner.text.lexicon import LEAST, MOST, NEWEST, OLDEST
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.text.ranks import picks_plainly, ranks
from epicd.planner.text.vocabulary import EXCEPTIONS, NEGATIONS, states
from epicd.planner.text.words import STRUCTURED, is_plural, stems
from epicd.planner.values.candidates import SlotCandidate, fits
from epicd.planner.values.filling import Filling
from epicd.planner.values.slots import Slot, slots_of

_MAKING = wordset("create new open make write send post book buy order schedule")
_NARROWING = wordset("that which who whose where with without except but on from unless in by to at than .")
_ANY_ROW = wordset("everyone everybody anyone anybody whoever those ones")
_ANY_THING = wordset("everything anything whatever")  # `Block everything from 192.0.2.1` names its address.
_PARTICIPLES = wordset("seen used stuck sent held built overdue")
_SUPERLATIVES = (MOST | LEAST | NEWEST | OLDEST) - {"max", "min", "peak", "top", "recent", "latest"}
_EACH = wordset("any every each")
_IDENTIFYING = r"\b(?:id|number|key|name of)\b"
_AFTER_A_NAME = wordset(". ! , and for from because please now") | {""}


def acts_on_rows(tool: Tool) -> bool:
    """Whether the tool changes something that already exists, which a result may list."""
    profile = profile_of(tool)
    needed = [one for one in slots_of(tool.described_schema) if one.needed]
    # `send_reminder(invoice)` makes a reminder, but for an invoice that exists.
    others = [one for one in needed if one.name_stems - stems("id name key") - profile.name_stems]
    is_for_a_row = len(needed) == 1 and any(one.label.endswith(" id") or one.mentions(_IDENTIFYING) for one in others)
    return profile.changes and (profile.words[0] not in _MAKING or is_for_a_row)


def names_an_owner(order: ParsedText, slot: Slot, filling: Filling) -> bool:
    """True for `ana's badge` if a badge is wanted. In `ana's account`, the name is also that of the account."""
    after = filling.offers[slot][0].last + 1
    own = (slot.name_stems | slot.gist_stems) & profile_of(filling.tool).name_stems
    nouns = own.intersection(order.stems[after : after + 4])
    return slot.needed and order.low(after) == "'s" and bool(nouns) and "user" not in synonyms.things(nouns)


def only_narrows(order: ParsedText, slot: Slot, filling: Filling) -> bool:
    """True for `node-1` in `delete every pod on node-1`, and for `2 days` in `block those seen in the last 2 days`."""
    offer, needed = filling.offers[slot][0], [one for one in filling.slots if one.needed]
    stated = [one.places for one in bounds(order) if one.operator]
    is_picking = any(offer.first in one for one in (*stated, *(one.places for one in ranks(order))))
    is_picking |= slot.needed and offer.form != "number" and any(offer.last + 1 == min(one) for one in stated)
    around = order.lows[max(offer.first - 1, 0) : offer.last + 2]
    if not slot.needed:
        lacks_a_target = any(one not in filling.offers or only_narrows(order, one, filling) for one in needed)
        is_past = not {"last", "past", "within", "ago"}.isdisjoint(around)
        return offer.form in ("number", "amount") and (is_past or is_picking) and lacks_a_target
    if len(needed) > 1:
        return False
    is_a_pattern = "*" in order.lows[max(offer.first - 2, 0) : offer.last + 3]
    is_quantified = order.lows[offer.first].endswith("ever") or around[0] in ("every", "each", "any")
    is_logic = not (NEGATIONS | EXCEPTIONS).isdisjoint(order.lows[offer.first : offer.last + 1])
    is_logic &= offer.first not in order.quoted
    return is_picking or is_a_pattern or is_quantified or is_logic or not _is_a_name(order, slot, offer, filling)


def _is_a_name(order: ParsedText, slot: Slot, offer: SlotCandidate, filling: Filling) -> bool:
    named = profile_of(filling.tool).name_stems
    own = slot.name_stems | slot.expects | (named if slot.label in ("name", "id", "key") else named & slot.gist_stems)
    places = range(1, len(order.words[:12]))
    nouns = [at for at in places if order.stems[at] in own or synonyms.things([order.stems[at]]) & synonyms.things(own)]
    others = [at for at in places if at not in nouns and order.stems[at] in named]
    first, last = _listed(order, offer, filling.values[slot])
    lead, following = order.low(first - 1), order.word(last + 1)
    is_named = lead in ("named", "called") and not order.lows[first - 2].endswith(("ever", "who"))
    links = _NARROWING - ({"in"} if order.words[first].kind == "cidr" else set())
    is_typed = order.words[first].kind in STRUCTURED and fits(slot, order.words[first].kind)
    pronouns = order.find(_ANY_ROW if is_typed and EXCEPTIONS.isdisjoint(order.lows[:first]) else _ANY_ROW | _ANY_THING)
    start = max((one.first for one in orders_in(order) if one.first <= first), default=0)  # after any remark
    heads = sorted(at for at in {*nouns, *pronouns} if at >= start)
    if heads and lead != ":" and not links.isdisjoint(order.lows[heads[0] : first]):
        return False
    # After `any user` or `whoever`, a value says which; `users ana and bo` lists them.
    is_quantified = any(at < first and (at in pronouns or order.low(at - 1) in _EACH) for at in heads)
    if is_quantified and not is_named and lead not in ("for", "of", ":"):
        return False
    if lead == "the" and "-" in order.lows[first] and order.lows[first].partition("-")[0] in _SUPERLATIVES:
        return False  # `the longest-running VM`
    is_unmarked = offer.form == "words" and not is_named and first not in order.quoted
    if is_unmarked and _is_a_description(order, slot, heads, first, last):
        return False
    is_qualified = nouns and any(one.is_content for one in order.words[nouns[-1] + 1 : first])
    if (
        is_qualified
        and (picks_plainly(order) or (nouns[-1] in heads and is_plural(order.lows[nouns[-1]])))
        and not is_named
        and lead != ":"
    ):
        return False
    spelled = filter(str.isalpha, order.lows[first : last + 1])
    if any(states(low) or low in _PARTICIPLES or (len(low) > 4 and low.endswith(("ing", "ed"))) for low in spelled):
        return is_named or first in order.quoted
    # `All sessions for ana` and `ana's sessions` name a user, unlike `all contractors in Sales`.
    is_an_owner = following.low == "'s" or not {"for", "of", "from"}.isdisjoint(order.lows[first - 2 : first])
    if others and not nouns and is_an_owner:
        return True
    if is_named:
        return not slot.label.endswith("id")
    if last + 1 in (*nouns, *others):  # `the nginx service`, but `all web hosts`
        return not picks_plainly(order) and (not is_plural(following.low) or len(filling.values[slot]) > 1)
    if is_plural(order.lows[last]) and lead in ("the", "all"):
        return False
    if first - 1 in (*nouns, *others) and is_plural(lead):  # `users ana and bo`, but `hosts seen today`
        return offer.form != "words" or following.low in _AFTER_A_NAME
    follows_a_noun = first - 1 - (lead == "of") in (*nouns, *others)
    is_introduced = follows_a_noun or lead == ":" or (first == 1 and order.words[0].is_content)
    is_of_its_kind = offer.form != "words" and (fits(slot, order.words[first].kind) or not picks_plainly(order))
    return is_of_its_kind or (is_introduced and following.low != "'s")


def _is_a_description(order: ParsedText, slot: Slot, heads: list[int], first: int, last: int) -> bool:
    """True for `admins without MFA`, `interns and contractors`, and `the TXT and MX records` if ids are wanted."""
    lows = [low for low in order.lows[first : last + 1] if low.isalpha() and low not in ("and", "or")]
    if first - 1 in heads and order.low(first - 2) == "the" and order.low(last + 1).endswith("ed"):
        return True  # `the issue quinn raised`
    if any(is_plural(order.lows[at]) for at in heads if at < first) and order.low(last + 1) not in _AFTER_A_NAME:
        return True  # `volumes of size 500`
    is_before_a_plural = order.word(last + 1).is_content and is_plural(order.low(last + 1))
    is_narrowed = order.low(last + 1 + is_before_a_plural) in _NARROWING - {"from", "on", "to", "at", "."}
    if is_before_a_plural:
        return is_narrowed or slot.label.endswith("id") or any(map(is_plural, order.lows[1:first]))
    is_listed = len(lows) > 1 or (order.low(last + 1) == "and" and is_plural(order.low(last + 2)))
    return bool(lows) and all(is_plural(low) and not low.endswith("is") for low in lows) and (is_listed or is_narrowed)


def _listed(order: ParsedText, offer: SlotCandidate, values: list[object]) -> tuple[int, int]:
    """The first and last index of the candidate, including the values that are listed beside it."""
    places = [at for at, word in enumerate(order.words) if word.text in values]
    return min([offer.first, *places]), max([offer.last, *places])
