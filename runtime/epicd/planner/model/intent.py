"""Decides whether a request orders what the chosen tool does, or only mentions it."""

import math
import re
from collections.abc import Sequence

from epicd.domain.models import LanguageModel
from epicd.domain.names import wordset
from epicd.domain.planning import Stop
from epicd.domain.tools import Tool
from epicd.domain.values import Json, shorten
from epicd.planner.model import prompts
from epicd.planner.profile import DRASTIC
from epicd.planner.rules.rule_planner import no_tool
from epicd.planner.rules.tool_ranking import RELATED, ToolFit
from epicd.planner.text import lexicon, synonyms
from epicd.planner.text.clauses import clauses, orders_in
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.text.ranks import ranks
from epicd.planner.text.words import name_words, stems
from epicd.planner.values.slots import leaves, method_of, takes_a_query

# The least probability that a message is an order. The second applies if it has no word typical of reports and
# questions.
_ORDER, _BARE_ORDER = 0.5, 0.3
_SURE = 0.9  # the probability of a tool at which the model is trusted with an unknown verb
_HEDGES = lexicon.AUXILIARIES | {"?"}
_STATEMENT_WORDS = lexicon.PRONOUNS | lexicon.AUXILIARIES | lexicon.NEGATIONS | lexicon.QUESTION_WORDS | {"?"}
_ASKING = wordset("total average avg number")
_DISTINCT = DRASTIC | {"merge", "revert", "push", "checkout", "move", "copy"}  # Unlike `make`, each means one thing.
_MAKING = wordset("create add delete remove")  # So does each of these, in a tool's name.
_DESTROYING = wordset("truncate purge wipe delete")
_SWITCHES = stems("enabled disabled active")
_READING_METHOD = re.compile(r"(?i)(?:get|list|show|status|history)(?![a-z])")
_WRITING_QUERY = re.compile(
    r"(?i)\b(?:insert|update|delete|drop|create|alter|truncate|grant|revoke|merge|set|remove)\s"
)


def only_reads(fit: ToolFit, arguments: Json) -> bool:
    """Whether the query or the method shows a read, which needs no order. The gate does not rely on this."""
    if takes_a_query(tool := fit.tool):
        return not (_WRITING_QUERY.search(str(arguments)) or fit.parsed.find(_DESTROYING))
    return bool((slot := method_of(tool)) and _READING_METHOD.match(str(arguments.get(slot.name))))


def is_another_action(fit: ToolFit, restated: str, chance: float) -> bool:
    """Whether the request's verb matches nothing about the tool, where the verb or the tool can mean only one thing."""
    tool, profile, parsed = fit.tool, fit.profile, fit.parsed
    if takes_a_query(tool) or (fit.is_ordered and profile.changes):
        return False
    said = name_words(f"{profile.name} {profile.purpose} {slot.options[:100] if (slot := method_of(tool)) else ''}")
    has_a_switch = any(one.kind == "flag" and one.name_stems & _SWITCHES for one in fit.filling.slots)
    own = synonyms.actions(*said, *["disable"] * has_a_switch)
    own |= {"kill"} if "delete" in own else set()
    if (asked := synonyms.action_at(parsed.lows, 0)) and (asked & own or asked <= _DISTINCT):
        return not asked & own
    is_open = restated and chance < _SURE and parsed.word(0).is_content and parsed.stems[0] not in profile.name_stems
    if not (is_open and profile.changes and _MAKING & {*profile.words}):
        return False
    words = [*parsed.lows[:40], *name_words(restated)]  # `Archive it` is not `create`, however it is restated.
    return not any(synonyms.action_at(words, at) & own or low == said[0] for at, low in enumerate(words))


def is_about_another_thing(fit: ToolFit, tools: Sequence[Tool]) -> bool:
    """Whether the verb's object is what other tools work on, as in `delete printer 7` if only jobs can be deleted."""
    noun = next((one for one in fit.parsed.words[1:3] if one.is_content and one.kind == "word"), None)
    if noun is None or not (fit.profile.is_known_to_change and fit.parsed.low(0) in lexicon.VERBS):
        return False
    tool, said = fit.tool, stems(noun.low)
    own = stems(f"{tool.name} {tool.description[:400]}").union(
        *(one.name_stems | one.gist_stems for one in fit.filling.slots)
    )
    is_its_own = (
        said & own or synonyms.things(said) & synonyms.things(own) or noun.low in str(fit.filling.arguments).lower()
    )
    others = (name_words(one.own_name[:200])[-1:] for one in tools)
    return not (is_its_own or takes_a_query(tool)) and any(said == stems("".join(last)) for last in others)


def passes_the_verb_on(fit: ToolFit, arguments: Json) -> bool:
    """Whether the request's verb became a value, as when `kick jo` becomes a message that says so."""
    verb = fit.parsed.word(0)
    is_one_order = verb.kind == "word" and verb.is_content and len(clauses(fit.parsed)) == 1
    values = (value for _, value in leaves(fit.tool.described_schema, arguments) if isinstance(value, str))
    has_the_verb = any(value.lower().split()[:1] == [verb.low] for value in values)
    takes_prose = any(lexicon.is_prose(one.label) for one in fit.filling.slots if one.needed)
    return is_one_order and has_the_verb and takes_prose and not takes_a_query(fit.tool)


def is_only_asked_about(fit: ToolFit) -> bool:
    """Whether the tool surely changes something, and the request only asks a question or checks a condition."""
    parsed = fit.parsed
    orders = orders_in(parsed)
    asks = parsed.lows[:2] == ["check", "if"] or (bool(orders) and all(one.is_question for one in orders))
    # `Top sender by volume` and `size of the index?` have no verb at all.
    is_terse = parsed.lows[-1:] == ["?"] or any(0 in one.places for one in ranks(parsed)) or parsed.lows[0] in _ASKING
    asks |= is_terse and not any(one.demands for one in orders)
    return asks and fit.profile.is_known_to_change and not fit.is_ordered


def refusal(language: LanguageModel, fit: ToolFit) -> Stop | None:
    """A Stop unless the request is an order. A report, question, prohibition or passing thought changes nothing."""
    profile, parsed = fit.profile, fit.parsed
    if profile.is_known_to_change and fit.score < RELATED and not (fit.is_ordered or takes_a_query(fit.tool)):
        return no_tool(parsed.text)
    least = _least_chance(fit)
    if least > 1 or (least and _chance_of_an_order(language, fit) < least):
        return Stop("declined", f'"{shorten(parsed.text, 200)}" does not read as an order, so nothing was changed.')
    return None


def _chance_of_an_order(language: LanguageModel, fit: ToolFit) -> float:
    chances = language.choose(*prompts.for_intent(_own_words(fit.parsed)), prompts.INTENTS)
    order, _, question, prohibition, _ = map(math.exp, chances)
    # What opens with the tool's own verb forbids nothing, but a small model takes `block it` for a prohibition.
    return order + question * fit.profile.seems_to_read + prohibition * fit.is_ordered


def _least_chance(fit: ToolFit) -> float:
    """How sure the model must be that the request is an order. The less it is worded like one, the surer."""
    profile, parsed, orders = fit.profile, fit.parsed, orders_in(fit.parsed)
    if fit.is_ordered:  # `New key for jo was made at noon` and `Drop it? Not sure` only begin like orders.
        return _ORDER * any(one.is_ordered and one.unused_words & _HEDGES for one in fit.accounts)
    # In `would be fun to wipe it and start over`, the last verb orders nothing that the tool does.
    if any(one.demands and (one is orders[0] or synonyms.actions(one.verb) & profile.actions) for one in orders):
        return 0
    is_a_report = any(low.endswith("ed") and synonyms.actions(low) & profile.actions for low in parsed.lows)
    # `Jo closed the ticket`: a subject, then a verb in the past tense.
    is_a_report |= parsed.low(1).endswith("ed") and bool(synonyms.actions(parsed.low(1))) and not orders
    if is_a_report or is_only_asked_about(fit):
        return math.inf
    lows = (low for at, low in enumerate(parsed.lows) if at not in parsed.quoted)
    return _ORDER if any(low in _STATEMENT_WORDS or low.endswith(("ed", "ing")) for low in lows) else _BARE_ORDER


def _own_words(parsed: ParsedText) -> str:
    """The request without what it quotes, since an order may quote a report."""
    text = parsed.text
    for quote in (one for one in parsed.quotes if one.first > 1 and " " in one.text):
        text = text.replace(quote.text, "hello")
    return text
