"""The embedded model chooses a tool, or none. Search and the rules give a prior, which a sure model outweighs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from epicd.domain.models import Language
from epicd.domain.planning import Match, Stop, Task
from epicd.domain.tools import Tool
from epicd.domain.values import shorten
from epicd.planner.model import prompts
from epicd.planner.profile import profile_of
from epicd.planner.rules.deciding import RELATED, Contender
from epicd.planner.rules.stepping import no_tool
from epicd.planner.text import senses
from epicd.planner.text.clauses import clauses
from epicd.planner.text.words import stems
from epicd.planner.values.slots import slots_of

MENU = 8
WHOLE_MENU = 12  # So few tools are all listed, in one order, so that the list stays cached.
_ORDER = 0.3  # the least chance that a message is an order


@dataclass(frozen=True)
class _Evidence:
    """About one tool, beside the model's own log-probability. The weights are rounded from a logistic regression."""

    search: float
    name_said: float
    left_over: float  # how much more of the request it leaves unexplained than the best tool does
    missing: int  # required values that the rules do not find
    is_ordered: bool  # it is a change, and the request opens with its verb
    is_taught: bool  # the request has all the words of one of its examples
    is_general: bool  # it takes a query, which can say what its description does not

    @property
    def prior(self) -> float:
        left_over = min(self.left_over, 3)
        own = 1 + 0.8 * left_over if self.is_general else -0.8 * left_over - 0.6 * min(self.missing, 2)
        return 9 * self.search + 1.3 * self.name_said + self.is_ordered + 5 * self.is_taught + own

    def odds_of_fitting(self, lead: float, tools: int) -> float:
        """`lead` is the model's log-odds for the tool against none. The more tools there are, the likelier one fits."""
        signs = self.is_general + self.is_ordered + self.is_taught
        return 0.6 * lead + 12 * self.search + 3.5 * (math.log(tools) + signs) - 6.8


def menu(matches: Sequence[Match], tools: Sequence[Tool]) -> list[Match]:
    """The head of the shortlist, and a tool that takes a query, since few requests share any word with one."""
    if len(tools) <= WHOLE_MENU:
        return sorted(matches, key=lambda match: tools.index(match.tool))
    general = next((one for one in matches if takes_a_query(one.tool)), None)
    return [*matches[:MENU], *([general] if general and general not in matches[:MENU] else [])]


def takes_a_query(tool: Tool) -> bool:
    slots = slots_of(tool.schema)
    return any(slot.takes_a_query and (slot.needed or len(slots) == 1) for slot in slots)


def ranked(
    language: Language, contenders: Sequence[Contender], left_over: Sequence[float], task: Task
) -> list[tuple[Contender, float]]:
    """Best first, each with its chance. Empty if none of the task's tools fits."""
    listed = [one.tool for one in contenders]
    options = [f"{name}`" for name in (*prompts.names(listed), prompts.NO_TOOL)]
    *chances, none = language.choose(prompts.for_tool(contenders[0].reading.text, listed), prompts.TOOL_STEM, options)
    evidence = [_evidence(one, left - min(left_over), task) for one, left in zip(contenders, left_over, strict=True)]
    scores = [chance + one.prior for chance, one in zip(chances, evidence, strict=True)]
    order = sorted(range(len(scores)), key=lambda at: -scores[at])
    if (odds := evidence[order[0]].odds_of_fitting(chances[order[0]] - none, len(task.tools))) < 0:
        return []
    total = sum(math.exp(score - max(scores)) for score in scores) * (1 + math.exp(-odds))
    return [(contenders[at], math.exp(scores[at] - max(scores)) / total) for at in order]


def _evidence(one: Contender, left_over: float, task: Task) -> _Evidence:
    shown = (stems(example.request[:2000]) for example in task.examples if example.tool == one.tool.name)
    is_taught = any(words and words <= one.reading.all_stems for words in shown)
    is_ordered = profile_of(one.tool).changes and one.is_ordered
    # `search_issues` takes a query too, but serves only a request about its own subject.
    is_general = takes_a_query(one.tool) and "search" not in profile_of(one.tool).words[:-1]
    return _Evidence(one.score, one.name_said, left_over, len(one.filling.missing), is_ordered, is_taught, is_general)


def refusal(language: Language, contender: Contender) -> Stop | None:
    """A change is proposed only for an order, and not for a report, a question, a prohibition or a musing."""
    profile, reading = profile_of(contender.tool), contender.reading
    if contender.is_ordered:
        return None
    is_unrelated = profile.is_known_to_change and contender.score < RELATED
    if not takes_a_query(contender.tool) and (is_unrelated or profile.is_another_action(reading.lows)):
        return no_tool(reading.text)
    orders = [one for one in clauses(reading, frozenset()) if one.mood == "order"]
    if any(one.demands for one in orders):
        return None
    is_a_question = profile.is_known_to_change and bool(orders) and all(one.is_question for one in orders)
    is_a_report = any(low.endswith("ed") and senses.action_at([low], 0) & profile.actions for low in reading.lows)
    if not (is_a_question or is_a_report):
        chances = language.choose(prompts.for_intent(reading.text), prompts.INTENT_STEM, prompts.INTENTS)
        order, _, question, *_ = map(math.exp, chances)
        if order + question * (not profile.is_known_to_change) >= _ORDER:
            return None
    return Stop("declined", f'"{shorten(reading.text, 200)}" does not read as an order, so nothing was changed.')
