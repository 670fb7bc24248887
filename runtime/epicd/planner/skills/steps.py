"""Plans each step of a skill as a request to the rule planner, since the embedded model cannot follow a skill."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from epicd.domain.calls import Call, CallState, Proposal
from epicd.domain.names import words
from epicd.domain.places import SkillPlace
from epicd.domain.planning import Stop, Task
from epicd.domain.skills import Skill
from epicd.domain.tools import Tool
from epicd.domain.values import canonical, shorten
from epicd.planner.checks.doubts import checked, skill_doubt
from epicd.planner.profile import profile_of
from epicd.planner.queries.questions import check_condition
from epicd.planner.queries.results import ResultTables
from epicd.planner.skills.values import RequestValues, sources_of
from epicd.planner.text.clauses import clauses
from epicd.planner.text.parsed_text import ParsedText

Plan = Callable[[Task], Proposal | Stop]

_LONGEST_STEP = 600  # characters
_VERBS = frozenset(("stop", "do", "call", "use"))  # besides those that the planner knows
_PLACEHOLDER = re.compile(r"(?:the )?`?(?:<([a-z][\w -]{0,30})>|\$?\{\{? ?([a-z][\w-]{0,30}) ?\}?\})`?", re.IGNORECASE)
_TOOL_NAME = re.compile(
    r"(?:(?:call|use|run|with|using|via) )?(?:the )?\(?`?(?<![\w.@/-])(\w[\w-]*+(?:\.[\w-]++)*+)(?!@)`?(?: tool)?\)?",
    re.I,
)
_OTHERWISE = re.compile(r"(?:otherwise|else|if not)\b[,: ]+", re.IGNORECASE)
_STOP = re.compile(r"(?:then )?(?:stop|do nothing|end)(?: here| there)?\W*", re.IGNORECASE)


def plan_with_skills(plan: Plan, known: Sequence[Tool], task: Task) -> Proposal | Stop | None:
    """Blocks. Returns None if no skill's steps serve the request.

    `known` is every tool, so that a step which names an ungranted tool is not served by a different one.
    """
    skill = next((one for one in reversed(task.skills) if one.steps), None)
    if skill is None:
        return None
    begun = any(call.place.skill and call.place.skill.name == skill.name for call in task.calls)
    if not begun and any(not call.place.skill and call.own_name != "load_skill" for call in task.calls):
        return None
    step = _SkillStepper(plan, known, task, skill).next()
    return None if not begun and isinstance(step, Stop) and step.reason == "declined" else step


class _SkillStepper:
    def __init__(self, plan: Plan, known: Sequence[Tool], task: Task, skill: Skill) -> None:
        self._plan, self._task, self._skill = plan, task, skill
        self._known = {name.lower(): one for one in (*known, *task.tools) for name in (one.own_name, one.name)}
        self._values = RequestValues(plan, task, skill)
        self._parts = [
            (number, SkillPlace(skill.name, number, index), sentence)
            for number, step in enumerate(skill.steps, 1)
            for index, sentence in enumerate(re.split(r"(?<=[.;]) (?=(?i:if|unless|otherwise|else) ?\b)", step))
        ]

    def next(self) -> Proposal | Stop:
        if self._values.only_forbids:
            return Stop("declined")
        reached = max((at for at, (_, place, _) in enumerate(self._parts) if self._calls_at(place)), default=0)
        unmet = conditional = False
        for number, place, sentence in self._parts[reached:]:
            made = self._calls_at(place)
            condition, order = self._split_condition(shorten(sentence, _LONGEST_STEP))
            if otherwise := _OTHERWISE.match(sentence):
                condition, order = "", sentence[otherwise.end() : _LONGEST_STEP]
            conditional |= bool(condition)
            if self._skill.loose and not self._is_an_order(order):
                continue
            met = True if made else unmet if otherwise else self._holds(condition) if condition else True
            unmet = met is False and not otherwise
            if met is False:
                continue
            stops = bool(_STOP.fullmatch(order))
            step = Stop("done") if stops else self._plan_order(place, order)
            if met is None and (stops or (isinstance(step, Proposal) and profile_of(self._tool(step.tool)).changes)):
                return Stop("missing", f'The results do not settle "{condition}", in {self._title(number)}.')
            if stops:
                return Stop("done", f"It stopped as {self._title(number)} says.")
            if isinstance(step, Proposal) or step.reason == "missing":
                return step
            if made and not any(call.state is CallState.SUCCEEDED for call in made):
                return Stop("done", f"It stopped at {self._title(number)}, because {made[-1].tool} did not succeed.")
        return (self._skill.loose and not conditional and self._plan_rest()) or self._end()

    def _is_an_order(self, sentence: str) -> bool:
        parsed = ParsedText(re.sub(r"(?i)^always |^before [^,]*, ", "", sentence), self._task.now)
        return bool(_STOP.fullmatch(sentence)) or any(one.mood == "order" for one in clauses(parsed, _VERBS))

    def _plan_rest(self) -> Proposal | None:
        """Plans what the skill leaves to the request, such as the block in `Look an address up before you block it`."""
        own = [call for call in self._task.calls if not call.place.skill and call.own_name != "load_skill"]
        others = [call for call in self._task.calls if call not in own]
        step = self._plan(replace(self._task, calls=own, background=[*self._task.background, *others]))
        if isinstance(step, Stop) or any(call.tool == step.tool for call in others):
            return None
        tool = self._tool(step.tool)
        is_asked_for = set(words(tool.own_name)[:1]) <= set(words(self._task.request))
        return checked(step, tool, self._task) if is_asked_for else None

    def _end(self) -> Stop:
        served = {number for number, place, _ in self._parts if self._calls_at(place)}
        left = [(number, step) for number, step in enumerate(self._skill.steps, 1) if number not in served]
        notes = [f'No call was made for step {number}: "{shorten(step, 200)}"' for number, step in left]
        lines = [f'It followed the skill "{self._skill.name}".', *([] if self._skill.loose else notes)]
        return Stop("done", "\n".join(lines)) if served else Stop("declined")

    def _title(self, number: int) -> str:
        return f'step {number} of the skill "{self._skill.name}"'

    def _calls_at(self, place: SkillPlace) -> list[Call]:
        return [
            replace(call, place=replace(call.place, skill=None))
            for call in self._task.calls
            if call.place.skill == place
        ]

    def _tool(self, name: str) -> Tool:
        return self._known.get(name.lower()) or Tool("", name, "", {}, destructive=True)

    def _split_condition(self, sentence: str) -> tuple[str, str]:
        """Splits a sentence into its condition and its order."""
        parsed = ParsedText(sentence, self._task.now)
        found = [one for one in clauses(parsed, _VERBS) if one.mood == "condition"]
        condition = " ".join(parsed.between(one.first, one.last) for one in found)
        for one in found:
            sentence = sentence.replace(parsed.between(one.first, one.last), "")
        if not sentence.strip(" ,."):  # the order starts with an unknown verb
            condition, _, sentence = condition.partition(",")
        return condition.strip(" ,."), sentence.strip(" ,;")

    def _holds(self, condition: str) -> bool | None:
        """Tests the latest result that bears on the condition. Returns None if that step had several targets."""
        for call in reversed(self._task.calls):
            if call.state is CallState.SUCCEEDED:
                met, _ = check_condition(condition, ResultTables(call, self._task))
                if met is not None:
                    return met if sum(one.place == call.place for one in self._task.calls) == 1 else None
        return None

    def _plan_order(self, place: SkillPlace, order: str) -> Proposal | Stop:
        task, made = self._task, self._calls_at(place)
        order, tools = self._in_plain_words(order)
        if not tools or not any(map(str.isalnum, order)):
            return Stop("declined")
        earlier = [call for call in task.calls if call.place.skill != place]
        own = replace(task, request=order, tools=tools, calls=made, background=[*task.background, *earlier])
        done = {(call.tool, canonical(call.arguments)) for call in task.calls}
        while isinstance(step := self._values.plan(own), Proposal):
            if self._values.only_asks and profile_of(self._tool(step.tool)).changes:
                return Stop("declined")
            if (step.tool, canonical(step.arguments)) not in done:
                sources = sources_of(step, self._tool(step.tool), task, order, self._skill)
                planned = replace(step, sources=sources, place=replace(step.place, skill=place))
                return self._checked(planned, replace(own, request=order))
            if any((call.tool, call.arguments) == (step.tool, step.arguments) for call in own.calls):
                return Stop("done")
            duplicate = next(call for call in task.calls if (call.tool, call.arguments) == (step.tool, step.arguments))
            own = replace(
                own, calls=[*own.calls, replace(duplicate, place=step.place)]
            )  # an earlier step made this call
        return Stop("declined") if self._values.only_asks and step.reason == "missing" else step

    def _checked(self, call: Proposal, step: Task) -> Proposal:
        """The request must plainly order the skill, and the step must plainly order the call."""
        tool = self._tool(call.tool)
        own = checked(call, tool, step)
        return replace(own, doubt=skill_doubt(self._skill, call, tool, self._task) or own.doubt)

    def _in_plain_words(self, order: str) -> tuple[str, Sequence[Tool]]:
        """Rewrites the order in plain words. Returns it with the tools that it names, or all tools if it names none."""
        order = _PLACEHOLDER.sub(lambda found: f"the {' '.join(words(found[1] or found[2]))}", order)
        order = order.replace("$ARGUMENTS", "it")
        mentions = [
            found
            for found in _TOOL_NAME.finditer(order)
            if self._named(found[1]) and not found[0].split()[-1].isalpha()
        ]
        if not mentions:
            return order, self._task.tools
        named = [tool for found in mentions if (tool := self._named(found[1]))]
        for found, tool in reversed(list(zip(mentions, named, strict=True))):
            plain = " ".join(words(tool.own_name)) if found.start() == 0 or len(named) > 1 else ""
            order = order[: found.start()] + plain + order[found.end() :]
        return order.strip(), [one for one in self._task.tools if one in named]

    def _named(self, name: str) -> Tool | None:
        return self._known.get(name.lower().removeprefix("mcp__").replace("__", ".")) or self._known.get(name.lower())
