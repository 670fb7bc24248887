"""Decides whether words that could fill a slot name its value, or only narrow down the rows of a result."""

from epicd.domain.names import wordset
from epicd.domain.tools import Tool
from epicd.planner.profile import profile_of
from epicd.planner.text import synonyms
from epicd.planner.text.bounds import bounds
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.text.ranks import picks_plainly, ranks
from epicd.planner.text.vocabulary import EXCEPTIONS, NEGATIONS, states
from epicd.planner.text.words import is_plural
from epicd.planner.values.candidates import SlotCandidate, fits
from epicd.planner.values.filling import Filling
from epicd.planner.values.slots import Slot

_MAKING = wordset("create new open make write send post book buy order schedule")
_NARROWING = wordset("that which who whose with except but on from unless in")
_AFTER_A_NAME = wordset(". ! , and for from because please now") | {""}


def acts_on_rows(tool: Tool) -> bool:
    """Whether the tool changes something that already exists, which a result may list."""
    profile = profile_of(tool)
    return profile.changes and profile.words[0] not in _MAKING


def only_narrows(order: ParsedText, slot: Slot, filling: Filling) -> bool:
    """True for `node-1` in `delete every pod on node-1`, and for `2 days` in `block those seen in the last 2 days`."""
    offer, needed = filling.offers[slot][0], [one for one in filling.slots if one.needed]
    picking = [*(one.places for one in ranks(order)), *(one.places for one in bounds(order) if one.operator)]
    is_picking = any(offer.first in one for one in picking)
    around = order.lows[max(offer.first - 1, 0) : offer.last + 2]
    if not slot.needed:
        lacks_a_target = any(one not in filling.offers or only_narrows(order, one, filling) for one in needed)
        is_past = not {"last", "past", "within", "ago"}.isdisjoint(around)
        return offer.form in ("number", "amount") and (is_past or is_picking) and lacks_a_target
    if len(needed) > 1:
        return False
    is_a_pattern = "*" in order.lows[max(offer.first - 2, 0) : offer.last + 3]
    is_quantified = order.lows[offer.first].endswith("ever") or around[0] in ("every", "each", "any")
    is_logic = order.lows[offer.first] in NEGATIONS | EXCEPTIONS and offer.first not in order.quoted
    return is_picking or is_a_pattern or is_quantified or is_logic or not _is_a_name(order, slot, offer, filling)


def _is_a_name(order: ParsedText, slot: Slot, offer: SlotCandidate, filling: Filling) -> bool:
    named = profile_of(filling.tool).name_stems
    own = slot.name_stems | slot.expects | (named if slot.label in ("name", "id", "key") else set())
    places = range(1, len(order.words[:12]))
    nouns = [at for at in places if order.stems[at] in own or synonyms.things([order.stems[at]]) & synonyms.things(own)]
    others = [at for at in places if at not in nouns and order.stems[at] in named]
    first, last = _listed(order, offer, filling.values[slot])
    lead, following = order.low(first - 1), order.word(last + 1)
    is_named = lead in ("named", "called") and not order.lows[first - 2].endswith(("ever", "who"))
    links = _NARROWING - ({"in"} if order.words[first].kind == "cidr" else set())
    if nouns and not links.isdisjoint(order.lows[nouns[0] : first]):
        return False
    is_qualified = nouns and any(one.is_content for one in order.words[nouns[-1] + 1 : first])
    if is_qualified and picks_plainly(order) and not is_named:
        return False
    spelled = filter(str.isalpha, order.lows[first : last + 1])
    if any(states(low) or (len(low) > 4 and low.endswith(("ing", "ed"))) for low in spelled):
        return is_named or first in order.quoted
    # `All sessions for ana` and `ana's sessions` name a user, unlike `all contractors in Sales`.
    is_an_owner = following.low == "'s" or not {"for", "of", "from"}.isdisjoint(order.lows[first - 2 : first])
    if others and not nouns and is_an_owner:
        return True
    if is_named:
        return not slot.label.endswith(" id")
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


def _listed(order: ParsedText, offer: SlotCandidate, values: list[object]) -> tuple[int, int]:
    """The first and last index of the candidate, including the values that are listed beside it."""
    places = [at for at, word in enumerate(order.words) if word.text in values]
    return min([offer.first, *places]), max([offer.last, *places])
