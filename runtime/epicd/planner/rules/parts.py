"""Splits a request into the parts that each need their own call, and finds what the request forbids."""

import ipaddress
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from epicd.domain.names import wordset
from epicd.domain.planning import Task
from epicd.domain.tools import Tool
from epicd.knowledge.stemming import light_stem
from epicd.planner.profile import READING, VAGUE, profile_of
from epicd.planner.rules.definitions import naming_stems
from epicd.planner.rules.retrieved import facts_in
from epicd.planner.rules.tool_ranking import ToolFit, ToolRanker
from epicd.planner.text import lexicon, synonyms
from epicd.planner.text.clauses import Clause, clauses
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.text.ranks import picks, ranks
from epicd.planner.text.words import IDENTIFIERS, name_words, refang, stems

MAX_PARTS = 12
_PRONOUN = re.compile(r"\bit('s)?\b", re.IGNORECASE)
_OF_ROWS = re.compile(r"(?:except|excluding|other than|not(?! to))\b")
_SEQUENCED = re.compile(
    r"(?:then|also|additionally|secondly|thirdly|lastly|finally|later|afterwards|after that)\b|(?:second|third|next) ,"
)
_HARMLESS = lexicon.READING_VERBS | {"convert", "translate", ""}
_COURTESIES = wordset("possible available needed necessary applicable ok okay")
_JOINERS = wordset("and then but also so , ; just")
_EXCEPTING = wordset("except excluding alone other")


@dataclass(frozen=True)
class RequestPart:
    text: str  # the order and the remarks around it, without the condition
    condition: str = ""
    is_a_check: bool = False  # whether this part tests the next part's condition


@dataclass(frozen=True)
class Prohibition:
    verb: str  # empty for an exception, such as `but not 192.0.2.1`
    values: frozenset[str]  # empty if the whole action is forbidden
    text: str = ""  # the exception's text, if it names a value itself

    def forbids(self, tool: Tool, value: object) -> bool:
        profile = profile_of(tool)
        is_named = light_stem(self.verb) in map(light_stem, profile.words)
        is_about_it = is_named or bool(synonyms.actions(self.verb) & profile.actions)
        if self.verb and not is_about_it:
            return profile.changes and self.verb in ("change", "take", "make", "call", "run", "execute")
        for named in self.values:
            with suppress(ValueError):
                if ipaddress.ip_network(str(value), strict=False).overlaps(ipaddress.ip_network(named, strict=False)):
                    return True
        return not self.values or str(value).lower() in self.values


def split_request(parsed: ParsedText, task: Task, ranker: ToolRanker) -> tuple[list[RequestPart], list[Prohibition]]:
    """The list of parts is empty if the request only forbids."""
    found = clauses(parsed, _tool_verbs(task.tools))
    if not any(one.mood == "order" for one in found) and any(one.mood == "ban" and one.verb for one in found):
        return [], []
    bans = {one: ban for one in found[: 4 * MAX_PARTS] if one.mood == "ban" and (ban := _ban(one, parsed, task))}
    groups = _groups([one for one in found if one not in bans], parsed)
    if not 0 < len(groups) <= MAX_PARTS or (len(groups) == 1 and not bans and not _part(groups[0], parsed).condition):
        return [RequestPart(parsed.text)], list(bans.values())
    parts = _merge(groups, parsed, task, ranker)
    if parts[0].condition:  # `If X is malicious, block it` needs a check first.
        order = ParsedText(parts[0].text, task.now)
        subject = next((order.words[at].text for at in order.identifiers), "it")
        asked = _PRONOUN.sub(lambda found: f"{subject}{' is' * bool(found[1])}", parts[0].condition, 1)
        parts.insert(0, RequestPart(f"check {asked.replace('unless ', 'if ', 1)}", is_a_check=True))
    return parts, list(bans.values())


def _tool_verbs(tools: Sequence[Tool]) -> frozenset[str]:
    """The first words of tool names, which are mostly verbs. A large catalog would add too many to be useful."""
    names = [name_words(tool.own_name[:200].rpartition(".")[2]) for tool in tools] if len(tools) <= 64 else []
    return frozenset(words[0] for words in names if words and not set(words) & lexicon.VERBS) - lexicon.FUNCTION_WORDS


def _ban(clause: Clause, parsed: ParsedText, task: Task) -> Prohibition | None:
    """The clause as a prohibition. None for a negation that only qualifies an order, like `but don't notify him`."""
    words = parsed.words[clause.first : clause.last + 1]
    marked = frozenset(refang(word.low) for word in words if word.kind in IDENTIFIERS)
    # `All except the jump host` excludes the jump host's address too.
    facts = [one.definition for one in facts_in(task.background)]
    marked = marked.union(*(one.values for one in facts if one.head and one.head <= naming_stems(words)))
    # `Except the open ones` and `not those that run in prod` describe rows, and forbid no verb.
    opening = " ".join(word.low for word in words[:5] if word.low not in _JOINERS)
    if clause.verb and not _OF_ROWS.match(opening):
        return Prohibition(clause.verb, marked) if marked or words[-1].low not in ("him", "her") else None
    is_an_exception = marked and (len(words) <= 4 or _EXCEPTING.intersection(word.low for word in words))
    text = parsed.between(clause.first, clause.last) * any(word.kind in IDENTIFIERS for word in words)
    return Prohibition("", marked, text) if is_an_exception else None


def _groups(found: Sequence[Clause], parsed: ParsedText) -> list[list[Clause]]:
    """Group each order with the remarks around it."""
    # Among reads, a group may begin with no verb, as `then the log` does. Near a change, such words may restrict it.
    only_reads = all(one.verb in _HARMLESS for one in found if one.mood == "order")
    only_reads &= all(synonyms.action_at(parsed.lows, one.first) <= READING for one in found)
    groups: list[list[Clause]] = [[]]
    for index, clause in enumerate(found):
        leads = clause.mood == "condition" and any(after.mood == "order" for after in found[index + 1 : index + 2])
        opens = parsed.starts_sentence(clause.first) or parsed.lows[clause.first] in _JOINERS
        leads &= opens or parsed.lows[clause.last] not in (".", "?", "!", "\n")
        is_in_a_query = parsed.query and parsed.query.first < clause.first <= parsed.query.last
        is_next = (leads or clause.mood == "order") and any(one.mood == "order" for one in groups[-1])
        is_next |= only_reads and bool(_SEQUENCED.match(" ".join(parsed.lows[clause.first : clause.first + 2])))
        if is_next and not is_in_a_query:
            groups.append([])
        groups[-1].append(clause)
    return [group for group in groups if group]


def _part(group: Sequence[Clause], parsed: ParsedText) -> RequestPart:
    verb = next((clause.verb for clause in group if clause.mood == "order" and not clause.is_question), "")
    waits = bool(verb) and verb not in lexicon.READING_VERBS  # A read is harmless, so it waits on no condition.
    conditions = [one for one in group if waits and one.mood == "condition" and _is_about_facts(one, parsed)]
    text = " ".join(parsed.between(one.first, one.last) for one in group if one not in conditions)
    # In `block every address unless it is ours`, the condition is on each row.
    order, trailing = ParsedText(text, parsed.now), [one for one in conditions if one is not group[0]]
    is_on_each_row = trailing == conditions and all(_is_about_row(one, parsed) for one in trailing)
    if is_on_each_row and picks(order) and not ranks(order):
        text, conditions = " ".join(parsed.between(one.first, one.last) for one in group), []
    words = [word for word in ParsedText(text, parsed.now).words if word.low not in _JOINERS]
    condition = " ".join(parsed.between(one.first, one.last) for one in conditions)
    return RequestPart(text[words[0].start : words[-1].end] if words else text, condition)


def _is_about_row(clause: Clause, parsed: ParsedText) -> bool:
    return {"there", "any", "anything"}.isdisjoint(parsed.lows[clause.first : clause.first + 3])


def _is_about_facts(clause: Clause, parsed: ParsedText) -> bool:
    """False for a courtesy (`if possible`) or a supposition (`if I invest 100`)."""
    lows = [low for low in parsed.lows[clause.first : clause.last + 1] if low not in _JOINERS][1:]
    return {"i", "i'm", "we", "you", "my", "your"}.isdisjoint(lows[:1]) and _COURTESIES.isdisjoint(lows)


def _merge(groups: Sequence[list[Clause]], parsed: ParsedText, task: Task, ranker: ToolRanker) -> list[RequestPart]:
    """Merge an order into its neighbour if no tool serves it alone, or if it restates the neighbour."""
    drafts = [_part(group, parsed) for group in groups]
    variants = [ranker.rank(ParsedText(one.text, task.now), task) for one in drafts] if len(drafts) > 1 else []
    parts, earlier = [drafts[0]], variants[0] if variants else []
    for group, draft, later in zip(groups[1:], drafts[1:], variants[1:], strict=True):
        if draft.condition or _are_separate(earlier, later):
            parts.append(draft)
            earlier = later
        else:
            joint = ", " if parsed.low(group[0].first - 1) in (",", ";") else " "
            text = parsed.between(group[0].first, group[-1].last).rstrip(", ")
            parts[-1] = replace(parts[-1], text=parts[-1].text + joint + text)
            earlier = max(earlier, later, key=lambda ranked: max(one.score for one in ranked))
    return parts


def _are_separate(earlier: Sequence[ToolFit], later: Sequence[ToolFit]) -> bool:
    if later[0].is_full and earlier[0].suits:
        return True
    one, other = (max(ranked, key=lambda each: each.score) for ranked in (earlier, later))
    # `Send jo 20 dollars. Could we keep it private?` sets an option of the first call.
    options = (f"{slot.label} {slot.options[:20]}" for slot in one.filling.slots if not slot.needed)
    sets_an_option = other.name_overlap < 1 and bool(stems(" ".join(options)) - VAGUE & other.parsed.all_stems)
    return one.tool.name != other.tool.name and min(one.score, other.score) >= 0.35 and not sets_an_option
