"""Finds the next call by rules alone: each part of the request in order, with one call for each of its targets."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from epicd.domain.calls import Call, CallState, Proposal
from epicd.domain.places import Place
from epicd.domain.planning import Stop, Task, ToolMatch
from epicd.domain.schemas import argument_fault
from epicd.domain.tools import Tool
from epicd.domain.values import Json, shorten, value_fault
from epicd.planner.checks.sources import trace_sources
from epicd.planner.profile import profile_of
from epicd.planner.rules.part_plan import PartPlan
from epicd.planner.rules.parts import split_request
from epicd.planner.rules.retrieved import PASSAGE, was_looked_up
from epicd.planner.rules.row_queries import RowQueries, is_from_rows
from epicd.planner.rules.tool_ranking import ToolFit, ToolRanker
from epicd.planner.rules.value_resolver import ValueResolver
from epicd.planner.text.clauses import orders_in
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.values.filling import Filling, as_lists
from epicd.planner.values.slots import Slot, leaves

FORBIDDEN = Stop("declined", "The request says not to do this.")
# How often the rules are right, with every word accounted for and without. `make bench` prints the first.
_FULL, _PARTIAL = 0.95, 0.5
# A request of only these says nothing of what is wanted. A CVE id or a hash alone does ask for a look-up.
_TARGETS = frozenset(("ip", "cidr", "mac", "email", "path", "uuid", "number"))
_GUIDANCE = re.compile(
    r"\b(?:should|must|supposed to|procedures?|runbooks?|playbooks?|steps|process for|how (?:to|(?:do|can) (?:i|we)))\b"
    r"|应该|如何|怎么办|流程|步骤",
    re.IGNORECASE,
)
_EXPLAINING = re.compile(r"\s*(?:please )?(?:explain|describe|summari[sz]e|tell me|remind me (?:what|how))\b", re.I)


class RulePlanner:
    """Lives for one planning step."""

    def __init__(self, task: Task, ranker: ToolRanker) -> None:
        self.task, self.ranker = task, ranker
        self.parsed = ParsedText(task.request, task.now)
        self.parts, self._bans = split_request(self.parsed, task, ranker)
        self.part_plan = cache(self._plan)
        self.rows = RowQueries(task, self.parts, self._bans)
        self.is_by_query = False  # whether a query over a result decided what `next` gave

    def next(self) -> tuple[int | None, Proposal | Stop]:
        """The next call or Stop, with the index of the part that it begins, if it begins one."""
        words = [word for word in self.parsed.words if word.kind != "mark"]
        if words and len(self.task.tools) > 1 and all(word.kind in _TARGETS for word in words):
            return None, Stop("declined", "The request gives a value, but does not say what to do with it.")
        reached = max((call.place.part or 0 for call in self.task.calls if not call.place.skill), default=0)
        is_answered = False
        for number in range(reached, len(self.parts)):
            made, self.is_by_query = self._made(Place(part=number)), False
            if not made and self._needs_no_call(number):
                is_answered = True
                continue
            if made and (outcome := self._resume(number, made[0])):
                return None, outcome
            if not made and (unmet := self._unmet(number)):
                if unmet.reason == "missing" or number == len(self.parts) - 1:
                    return None, unmet
            elif not made and (outcome := self._begin(number)):
                return number, outcome
            # Later parts may depend on this part, as in "back it up and then delete it".
            if made and self.parts[number + 1 :] and not any(call.state == CallState.SUCCEEDED for call in made):
                left = shorten(self.parts[number + 1].text, 200)
                return None, Stop("done", f'Did not go on to "{left}", because {made[-1].tool} did not succeed.')
        return None, Stop("done") if self.task.calls or is_answered else FORBIDDEN

    def permits(self, tool: Tool, arguments: Json) -> bool:
        values = [value for _, value in leaves(tool.described_schema, arguments)] or [""]
        return not any(ban.forbids(tool, value) for ban in self._bans for value in values)

    def is_knowledge_question(self, number: int) -> bool:
        """Whether the part is a question that the run's passages or memories may answer, if no tool does."""
        parsed = self.part_plan(number).parsed
        orders = orders_in(parsed)
        asks = (bool(orders) and all(one.is_question for one in orders)) or parsed.text.rstrip().endswith("？")
        has_briefs = any(map(was_looked_up, self.task.background))
        return has_briefs and len(self.parts) == 1 and (asks or bool(_EXPLAINING.match(parsed.text)))

    def asks_for_guidance(self, number: int) -> bool:
        """`How long should we block an attacker?` asks what the runbook says, and is not missing an address."""
        plan = self.part_plan(number)
        names_nothing = not plan.parsed.identifiers and any(call.tool == PASSAGE for call in self.task.background)
        return names_nothing and self.is_knowledge_question(number) and bool(_GUIDANCE.search(plan.parsed.text))

    def look_up(self, number: int, actor: ToolFit) -> Proposal | Stop | None:
        """The read that finds a change's targets, if one is needed and has not been made."""
        place = Place(part=number, is_look_up=True)
        reader = None if self._made(place) else self.part_plan(number).look_up(actor)
        return self._propose(place, reader.filling, _confidence(reader)) if reader else None

    def apply_to_rows(self, number: int, tool: Tool, arguments: Json, confidence: float) -> Proposal | Stop | None:
        """Apply a model's call to the rows that a query chooses. None if its values do not come from rows."""
        plan = self.part_plan(number)
        (fit,) = self.ranker.fit(plan.parsed, self.task, [ToolMatch(tool, 1)], plan.resolver.resolve)
        pick = plan.resolver.picks.get(tool.name)
        if pick is None:  # `The failed backups` is not a backup's name, even if a model treats it as one.
            names = (one.path[0] for one in fit.filling.missing if one.path[0] in arguments)
            kinds = (trace_sources(arguments, tool, self.task)[name].kind for name in names)
            is_described = plan.resolver.selects and "result" not in kinds
            is_a_change = fit.is_ordered or fit.profile.is_known_to_change
            return self.look_up(number, fit) if is_described and is_a_change else None
        if not (plan.resolver.selects or profile_of(tool).changes):
            return None
        values = as_lists(fit.filling.given_in(arguments)) | {slot: fit.filling.values[slot] for slot in pick.slots}
        filling = replace(fit.filling, values=values)
        return self._propose(Place(part=number), filling, confidence) or Stop("done")

    def _made(self, place: Place) -> list[Call]:
        return [call for call in self.task.calls if call.place == place]

    def _plan(self, number: int) -> PartPlan:
        task, parsed = self.task, ParsedText(self.parts[number].text, self.task.now)
        earlier = [*task.background, *(call for call in task.calls if call.place.own_part != number)]
        resolver = ValueResolver(parsed, self.parsed, self.parts[number - 1].text if number else "", task, earlier)
        return PartPlan(parsed, resolver, task, self.ranker)

    def _begin(self, number: int) -> Proposal | Stop | None:
        """The part's first call. None if the part needs none."""
        plan = self.part_plan(number)
        best, looked = plan.best, self._made(Place(part=number, is_look_up=True))
        if looked:
            if looked[-1].state != CallState.SUCCEEDED:
                return Stop("done")
            if plan.actor is None:  # A model chose the change, and must choose it again.
                return no_tool(plan.parsed.text)
            best = plan.actor
        elif plan.follow_up:
            best, self.is_by_query = plan.follow_up, True
        elif self.parts[number].is_a_check and not best.suits and plan.only_read:
            best = plan.only_read
        elif self.asks_for_guidance(number) or not best.suits:
            return replace(no_tool(plan.parsed.text), answered=self.is_knowledge_question(number))
        elif plan.actor and (first := self.look_up(number, plan.actor)):
            return first
        if best.filling.missing and (unread := next((one for one in plan.resolver.results[:1] if one.flaw), None)):
            self.is_by_query = True
            why = f"No rows can be read from {unread.title}: {unread.flaw}."
            return Stop("missing", f"{why} What should {best.tool.name} act on?")
        if best.filling.missing:
            return ask_for_values(best.tool.name, best.filling.missing)
        if not all(best.filling.values.values()):
            return Stop("done", f"The results hold nothing for {best.tool.name} to act on.")
        return self._propose(Place(part=number), best.filling, _confidence(best))

    def _resume(self, number: int, first: Call) -> Proposal | Stop | None:
        """The call for the part's next target. The tool stays the same, so a refused call is not tried another way."""
        plan = self.part_plan(number)
        if is_from_rows(first) and (tool := self.task.tool(first.tool)):
            outcome = self.apply_to_rows(number, tool, first.arguments, first.confidence)
            if isinstance(outcome, Proposal):
                return replace(outcome, confidence=first.confidence)
            return outcome if outcome and outcome.reason == "missing" else None
        if first.following is not None:  # A model wrote all of the part's calls at once.
            return None
        same = next((one for one in plan.ranked if one.tool.name == first.tool and not one.filling.missing), None)
        return self._propose(Place(part=number), same.filling, _confidence(same)) if same else None

    def _needs_no_call(self, number: int) -> bool:
        """Whether an attachment, or a result that the words refer to, already answers the part."""
        if self._made(Place(part=number, is_look_up=True)) or not (plan := self.part_plan(number)).resolver.results:
            return False
        return not (plan.actor or plan.follow_up) and self.rows.can_answer(number, plan.best.suits)

    def _unmet(self, number: int) -> Stop | None:
        if not self.parts[number].condition:
            return None
        plan = self.part_plan(number)
        actor = next((one for one in plan.ranked if one.is_ordered), plan.best)
        stop = self.rows.unmet_condition(number, actor.filling, plan.resolver.picks.get(actor.tool.name))
        self.is_by_query = stop is not None and stop.reason == "done"
        return stop

    def _propose(self, place: Place, filling: Filling, confidence: float) -> Proposal | Stop | None:
        tool, number = filling.tool, place.part or 0
        resolver = self.part_plan(number).resolver
        pick = None if place.is_look_up else resolver.picks.get(tool.name)
        targets = self.rows.targets(number, pick, filling) if pick else None
        if isinstance(targets, Stop):
            self.is_by_query = len(filling.values) == len(filling.slots) or targets.reason == "done"
            return targets
        tried = [call.arguments for call in self.task.calls if call.tool == tool.name]
        listed = (filling.arguments_with(one) for one in targets.values) if targets else self._targets(filling)
        if (arguments := next((one for one in listed if one not in tried and self.permits(tool, one)), None)) is None:
            return None
        if fault := value_fault(arguments) or argument_fault(tool.schema, arguments):
            return invalid_call(tool.name, fault)
        sources = trace_sources(arguments, tool, self.task, resolver.lent)
        if not (pick and targets):
            return Proposal(tool.name, arguments, sources, confidence, place)
        self.is_by_query, sources = True, sources | {slot.path[0]: targets.source for slot in pick.slots}
        return Proposal(tool.name, arguments, sources, round(confidence * targets.chance, 3), place, targets.doubt)

    def _targets(self, filling: Filling) -> list[Json]:
        """The arguments of one call for each value, or of one call with the permitted values if the slot is a list."""
        for slot, values in filling.values.items():
            if slot.kind == "list" and self._bans:
                kept = [one for one in values if not any(ban.forbids(filling.tool, one) for ban in self._bans)]
                return [filling.arguments_with({slot: kept})] if kept else []
            if slot.kind != "list" and len(values) != 1:
                return [filling.arguments_with({slot: value}) for value in values]
        return [filling.arguments]


def _confidence(fit: ToolFit) -> float:
    """A call that picks rows counts as fully covered, because its query accounts for the words that pick them."""
    return _FULL if fit.is_full or (fit.is_ordered and fit.use.picks) else _PARTIAL


def no_tool(text: str) -> Stop:
    return Stop("declined", f'No tool fits "{shorten(text, 200)}".')


def invalid_call(tool: str, fault: str) -> Stop:
    return Stop("missing", f"The request gives no valid call to {tool} ({fault}). What should it be given?")


def ask_for_values(tool: str, missing: Sequence[Slot]) -> Stop:
    named = [shorten(f"{slot.name} ({slot.gist})" if slot.gist else slot.name, 200) for slot in missing[:5]]
    asked = "What should it be?" if len(missing) == 1 else "What should they be?"
    return Stop("missing", f"{tool} needs {' and '.join(named)}. {asked}", tool)
