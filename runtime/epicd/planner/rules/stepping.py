"""The rules' next call for a request, given the calls so far: its parts in order, each for each of its targets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from epicd.domain.calls import Call, CallState, Proposal
from epicd.domain.planning import Stop, Task
from epicd.domain.schemas import argument_fault
from epicd.domain.tools import Tool
from epicd.domain.values import Json, flaw, shorten
from epicd.planner.checks.sources import trace
from epicd.planner.profile import profile_of
from epicd.planner.rules import evidence
from epicd.planner.rules.borrowing import Lender
from epicd.planner.rules.briefs import is_brief, is_passage, was_looked_up
from epicd.planner.rules.deciding import Contender, Decider
from epicd.planner.rules.parts import divide
from epicd.planner.text.clauses import clauses
from epicd.planner.text.reading import Reading
from epicd.planner.values.filling import Filling
from epicd.planner.values.slots import Slot, leaves

FORBIDDEN = Stop("declined", "The request says not to do this.")
LOOK_UP = " look-up"
# How often the rules are right, with every word accounted for and without. `make bench` prints the first.
_WHOLE, _PARTIAL = 0.95, 0.5
# Alone, a CVE id or a hash asks to be looked up. These say nothing of what is wanted.
_TARGETS = frozenset(("ip", "cidr", "mac", "email", "path", "uuid", "number"))
_GUIDANCE = re.compile(
    r"\b(?:should|must|supposed to|procedures?|runbooks?|playbooks?|steps|process for|how (?:to|(?:do|can) (?:i|we)))\b"
    r"|应该|如何|怎么办|流程|步骤",
    re.IGNORECASE,
)
_EXPLAINING = re.compile(r"\s*(?:please )?(?:explain|describe|summari[sz]e|tell me|remind me (?:what|how))\b", re.I)


@dataclass(frozen=True)
class Stage:
    """One part of the request, as the rules read it."""

    reading: Reading
    lender: Lender
    ranked: Sequence[Contender]

    @property
    def best(self) -> Contender:
        return self.ranked[0]


class Stepper:
    """Serves one planning step. A call's `step` is the number of its part, with a suffix if it was a look-up."""

    def __init__(self, task: Task, decider: Decider) -> None:
        self.task, self.decider = task, decider
        self.reading = Reading(task.request, task.now)
        self.parts, self._bans = divide(self.reading, task, decider)
        self.stage = cache(self._stage)

    def next(self) -> tuple[int | None, Proposal | Stop]:
        """With the number of the part that it begins, if it begins one."""
        words = [word for word in self.reading.words if word.kind != "mark"]
        if words and len(self.task.tools) > 1 and all(word.kind in _TARGETS for word in words):
            return None, Stop("declined", "The request gives a value, but does not say what to do with it.")
        steps = [call.step.removesuffix(LOOK_UP) for call in self.task.calls]
        reached = max((int(step) for step in steps if step.isdecimal()), default=0)
        for number in range(reached, len(self.parts)):
            made = self._made(str(number))
            if made and (outcome := self._resume(number, made[0])):
                return None, outcome
            if not made and (unmet := self._unmet(number)):
                if unmet.reason == "missing" or number == len(self.parts) - 1:
                    return None, unmet
            elif not made and (outcome := self._begin(number)):
                return number, outcome
            # What follows may rest on this part, as in "back it up and then delete it".
            if made and self.parts[number + 1 :] and not any(call.state == CallState.SUCCEEDED for call in made):
                left = shorten(self.parts[number + 1].text, 200)
                return None, Stop("done", f'Did not go on to "{left}", because {made[-1].tool} did not succeed.')
        return None, Stop("done") if self.task.calls else FORBIDDEN

    def permits(self, tool: Tool, arguments: Json) -> bool:
        values = [value for _, value in leaves(tool.schema, arguments)] or [""]
        return not any(ban.forbids(tool, value) for ban in self._bans for value in values)

    def is_for_the_briefs(self, number: int) -> bool:
        """Whether it asks a question that the run's passages or memories may answer, if no tool does."""
        reading = self.stage(number).reading
        orders = [one for one in clauses(reading, frozenset()) if one.mood == "order"]
        asks = (bool(orders) and all(one.is_question for one in orders)) or reading.text.rstrip().endswith("？")
        has_briefs = any(map(was_looked_up, self.task.background))
        return has_briefs and len(self.parts) == 1 and (asks or bool(_EXPLAINING.match(reading.text)))

    def asks_for_guidance(self, number: int) -> bool:
        """`How long should we block an attacker?` asks what the runbook says, and lacks no address."""
        stage = self.stage(number)
        names_nothing = not stage.reading.identifiers and any(map(is_passage, self.task.background))
        return names_nothing and self.is_for_the_briefs(number) and bool(_GUIDANCE.search(stage.reading.text))

    def look_up(self, number: int) -> Contender | None:
        """`Block the worst address` names no call to find the address, but needs one."""
        stage = self.stage(number)
        actors = [one for one in stage.ranked if profile_of(one.tool).changes and one.is_ordered]
        readers = [one.tool for one in stage.ranked if not profile_of(one.tool).changes]
        if not (stage.lender.selects and actors and actors[0].filling.missing and readers):
            return None
        wanted = Reading("find" + stage.reading.text[stage.reading.words[0].end :], self.task.now)
        found = self.decider.rank(wanted, replace(self.task, tools=readers))
        return next((one for one in found if one.suits and not one.filling.missing), None)

    def _made(self, step: str) -> list[Call]:
        return [call for call in self.task.calls if call.step == step]

    def _stage(self, number: int) -> Stage:
        task, reading = self.task, Reading(self.parts[number].text, self.task.now)
        earlier = [*task.background, *(call for call in task.calls if call.step != str(number))]
        lender = Lender(reading, self.reading, self.parts[number - 1].text if number else "", task, earlier)
        return Stage(reading, lender, self.decider.rank(reading, task, lender.supply))

    def _begin(self, number: int) -> Proposal | Stop | None:
        """A part's first call. None if it needs none."""
        stage = self.stage(number)
        best, looked = stage.best, self._made(f"{number}{LOOK_UP}")
        if looked:
            actors = (one for one in stage.ranked if profile_of(one.tool).changes and one.is_ordered)
            if looked[-1].state != CallState.SUCCEEDED or (actor := next(actors, None)) is None:
                return Stop("done")
            best = actor
        elif self.asks_for_guidance(number) or not best.suits:
            return replace(no_tool(stage.reading.text), answered=self.is_for_the_briefs(number))
        elif reader := self.look_up(number):
            return self._propose(f"{number}{LOOK_UP}", reader, stage.lender)
        if best.filling.missing:
            return question(best.tool.name, best.filling.missing)
        if not all(best.filling.values.values()):
            return Stop("done", f"The results hold nothing for {best.tool.name} to act on.")
        return self._propose(str(number), best, stage.lender)

    def _resume(self, number: int, first: Call) -> Proposal | Stop | None:
        """The part's next target. It keeps its tool, so that a call which was refused is not tried another way."""
        if first.following is not None:  # A model wrote all of the part's calls at once.
            return None
        stage = self.stage(number)
        same = next((one for one in stage.ranked if one.tool.name == first.tool and not one.filling.missing), None)
        return self._propose(str(number), same, stage.lender) if same else None

    def _unmet(self, number: int) -> Stop | None:
        if not (part := self.parts[number]).condition:
            return None
        calls = reversed((*self.task.background, *self.task.calls))
        latest = next((call for call in calls if call.state == CallState.SUCCEEDED and not is_brief(call)), None)
        condition = shorten(part.condition.strip(" ,."), 200)
        # After several calls, the last one's result speaks for only one of their targets.
        single = latest is not None and (latest not in self.task.calls or len(self._made(latest.step)) == 1)
        found = evidence.findings(latest.result or "") if latest and single else []
        met = evidence.holds(Reading(part.condition, self.task.now), found) if single else None
        if met is None:
            order = shorten(part.text.rstrip("."), 200)
            return Stop("missing", f'The results do not settle "{condition}". Should I go on to "{order}"?')
        return None if met else Stop("done", f'The condition "{condition}" was not met.')

    def _propose(self, step: str, contender: Contender, lender: Lender) -> Proposal | Stop | None:
        tool = contender.tool
        tried = [call.arguments for call in self.task.calls if call.tool == tool.name]
        options = (one for one in self._targets(contender.filling) if one not in tried and self.permits(tool, one))
        if (arguments := next(options, None)) is None:
            return None
        if fault := flaw(arguments) or argument_fault(tool.schema, arguments):
            return invalid(tool.name, fault)
        confidence = _WHOLE if contender.is_whole else _PARTIAL
        return Proposal(tool.name, arguments, trace(arguments, tool, self.task, lender.lent), confidence, step)

    def _targets(self, filling: Filling) -> list[Json]:
        """One call for each value of a slot that has several, or one with the permitted ones if it takes a list."""
        for slot, values in filling.values.items():
            if slot.kind == "list" and self._bans:
                kept = [one for one in values if not any(ban.forbids(filling.tool, one) for ban in self._bans)]
                return [filling.arguments_with({slot: kept})] if kept else []
            if slot.kind != "list" and len(values) != 1:
                return [filling.arguments_with({slot: value}) for value in values]
        return [filling.arguments]


def no_tool(text: str) -> Stop:
    return Stop("declined", f'No tool fits "{shorten(text, 200)}".')


def invalid(tool: str, fault: str) -> Stop:
    return Stop("missing", f"The request gives no valid call to {tool} ({fault}). What should it be given?")


def question(tool: str, missing: Sequence[Slot]) -> Stop:
    named = [shorten(f"{slot.name} ({slot.gist})" if slot.gist else slot.name, 200) for slot in missing[:5]]
    asked = "What should it be?" if len(missing) == 1 else "What should they be?"
    return Stop("missing", f"{tool} needs {' and '.join(named)}. {asked}", tool)
