"""Decides whether the rules account for a whole request, so that no model has to write its calls."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from epicd.domain.calls import Proposal
from epicd.domain.planning import Stop
from epicd.planner.checks.coverage import CallUsage, Coverage, clauses_of
from epicd.planner.rules.rule_planner import RulePlanner
from epicd.planner.rules.tool_ranking import ToolFit, eligible
from epicd.planner.text.clauses import clauses
from epicd.planner.text.lexicon import READING_VERBS
from epicd.planner.text.words import stems
from epicd.planner.values.filling import MARKED
from epicd.planner.values.time_limits import needs_a_model

_EXPLAINING = re.compile(r"(?i)\W*(?:why|how (?!many|much)|can|could|should|would|will)\b")


def is_plain(rules: RulePlanner, number: int, outcome: Proposal | Stop) -> bool:
    """Whether the rules' outcome for this part can stand without a model."""
    plan = rules.part_plan(number)
    if isinstance(outcome, Stop):
        # Ask the person without trying a model only if there is no value anywhere that a model might find.
        is_bare = not plan.best.filling.offers and not any(call.result for call in rules.task.calls)
        is_bare &= plan.best.profile.changes or plan.best.name_overlap == 1
        is_bare &= not any(slot.options for slot in plan.best.filling.missing)  # A model may infer a choice.
        is_a_question = outcome.tool is not None and is_bare and plan.best.is_full and not plan.resolver.selects
        return outcome.reason == "done" or is_a_question or rules.asks_for_guidance(number)
    if outcome.place.is_look_up:
        subject = next(one.profile.subject for one in plan.ranked if one.tool.name == outcome.tool)
        actor = plan.actor or plan.best
        # The query that follows must account for the words that pick.
        return not outcome.arguments or _accounts(rules, actor, replace(actor.use, context=subject))
    chosen = next(one for one in plan.ranked if one.tool.name == outcome.tool)
    if rules.parts[number].is_a_check:
        return bool(chosen.filling.offers)
    if _is_the_only_source(chosen, plan.ranked):
        return True
    rivals = (one for one in eligible(plan.ranked) if one is not chosen)
    has_a_rival = any(one.is_full and one.rank[1] >= chosen.rank[1] for one in rivals)
    is_clear = not has_a_rival and _is_clear(chosen, plan.ranked, rules.ranker.embedder.knows)
    return is_clear and _accounts(rules, chosen, _expected(rules, number, chosen))


def has_no_rival(rules: RulePlanner, number: int | None) -> bool:
    """Whether the part's verb allows only one tool. A query has accounted for the part's other words."""
    if number is None or rules.part_plan(number).follow_up:
        return True
    best = rules.part_plan(number).best
    others = (one for one in rules.part_plan(number).ranked if one is not best)
    rivals = (one for one in others if one.is_ordered and one.profile.changes == best.profile.changes)
    return best.is_ordered and all(one.rank[1] < best.rank[1] for one in rivals)


def rest_is_plain(rules: RulePlanner, number: int) -> bool:
    later = [(at, rules.part_plan(at).best) for at in range(number + 1, len(rules.parts))]
    return all(_accounts(rules, best, _expected(rules, at, best)) for at, best in later)


def expected_calls(rules: RulePlanner) -> list[CallUsage]:
    """The calls that the rules expect for a request of several parts."""
    numbers = range(len(rules.parts)) if len(rules.parts) > 1 else ()
    return [_expected(rules, number, rules.part_plan(number).best) for number in numbers]


def _is_the_only_source(chosen: ToolFit, ranked: Sequence[ToolFit]) -> bool:
    """Whether a question names one read that has no parameters. The query on its result covers the other words."""
    reads = [one for one in ranked if not one.profile.changes]
    named = [one for one in reads if one.name_overlap == 1]
    is_named = named == [chosen] and chosen.score == max(one.score for one in reads)
    found = clauses(chosen.parsed)
    only_asks = len(found) == 1 and found[0].is_question and not _EXPLAINING.match(chosen.parsed.text)
    has_a_noun = bool(chosen.profile.name_stems - stems(" ".join(READING_VERBS)))
    return is_named and only_asks and has_a_noun and not chosen.filling.slots


def _is_clear(chosen: ToolFit, ranked: Sequence[ToolFit], knows: Callable[[str], bool]) -> bool:
    """False if a model must put words into the schema's format, or tell a name from an ordinary word."""
    is_an_order = chosen.profile.changes
    for slot, (offer, strength) in chosen.filling.offers.items():
        if offer.form in ("words", "quote") and (slot.mentions(r"\bformat|\bcode\b") or slot.takes_a_query):
            return False
        has_a_scope = any(one.is_a_scope and one not in chosen.filling.values for one in chosen.filling.slots)
        if has_a_scope and "/" in str(offer.value) and not slot.expects & {"url", "path"}:
            return False
        is_ordinary = offer.form == "words" and offer.value.islower() and knows(offer.value)
        if offer.form == "words" and ("," in offer.value or (not is_an_order and (is_ordinary or strength < MARKED))):
            return False
    if chosen.undo_limits and any(
        needs_a_model(one) for one in chosen.filling.slots if one not in chosen.filling.values
    ):
        return False
    is_named = is_an_order or chosen.name_overlap == 1 or chosen.score == max(one.score for one in ranked)
    return is_named and not chosen.filling.is_ambiguous


def _expected(rules: RulePlanner, number: int, fit: ToolFit) -> CallUsage:
    """The part's call, as far as it is known before the results that may supply its values."""
    bests = [rules.part_plan(at).best for at in range(len(rules.parts))]
    feeds = any(later.use.borrows for later in bests[number + 1 :])
    context = fit.use.context.union(*(one.profile.subject for one in bests[:number] if fit.use.borrows))
    return replace(fit.use, picks=fit.use.picks or feeds, context=context)


def _accounts(rules: RulePlanner, fit: ToolFit, use: CallUsage) -> bool:
    return all(Coverage(one, use, rules.task.examples).is_full for one in clauses_of(fit.parsed, use.tool))
