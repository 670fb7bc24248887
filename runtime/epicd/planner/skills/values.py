"""The values that a request gives to a skill's steps, and where each argument of such a step came from."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

from epicd.domain.calls import Call, CallState, Proposal, Source
from epicd.domain.names import words
from epicd.domain.places import Place
from epicd.domain.planning import Stop, Task
from epicd.domain.schemas import argument_fault
from epicd.domain.skills import Skill
from epicd.domain.tools import Tool
from epicd.domain.values import Json, shorten
from epicd.planner.checks.sources import skill_source, trace_sources
from epicd.planner.text.clauses import clauses
from epicd.planner.text.lexicon import ARTICLES, PREPOSITIONS, SELECTORS, is_prose
from epicd.planner.text.parsed_text import MAX_REQUEST, ParsedText
from epicd.planner.text.words import refang, stems
from epicd.planner.values.slots import forms

_LONGEST_TEXT = 200  # characters of a request that may become a title or a message
_GENERIC = stems("name id value given affected reported request requested target")
_FROM_RESULTS = SELECTORS | {"its", "their"}


class RequestValues:
    """Passes the request's values to the planner as earlier calls, from which it fills what a step only describes."""

    def __init__(self, plan: Callable[[Task], Proposal | Stop], task: Task, skill: Skill) -> None:
        self._plan, self._task = plan, task
        self._topic = stems(f"{skill.name} {skill.description}")
        self._parsed = parsed = ParsedText(task.request[:MAX_REQUEST], task.now)
        found = clauses(parsed, frozenset(word for tool in task.tools[:64] for word in words(tool.own_name)[:1]))
        self._clauses = [one for one in found if one.mood != "ban"]
        self._bans = " ".join(parsed.between(one.first, one.last) for one in found if one.mood == "ban")
        orders = [one for one in found if one.mood == "order"]
        self.only_forbids = bool(self._bans) and not self._clauses
        self.only_asks = bool(orders) and all(one.is_question or one.verb in ("explain", "describe") for one in orders)

    def plan(self, step: Task) -> Proposal | Stop:
        """Chooses the tool from the step's words, then reads that tool's arguments from the request."""
        first = self._plan(self._with_values(step, {}))
        if (tool := next((one for one in step.tools if one.name == first.tool), None)) is None:
            return first
        picks = not _FROM_RESULTS.isdisjoint(words(step.request))
        read, required = self._read_for(tool), tool.schema.get("required", ())
        supplied = {name: value for name, value in read.items() if name in required and not self._is_listed(value)}
        prose = {name: shorten(self._task.request, _LONGEST_TEXT) for name in required if _is_prose(name)}
        if not picks or isinstance(first, Stop):
            supplied |= prose
            again = self._plan(self._with_values(replace(step, tools=[tool]), supplied)) if supplied else first
            first = again if isinstance(again, Proposal) or again.reason == "done" else first
        if isinstance(first, Stop):
            return first
        # Values that the step states win. A text argument that only repeats the step's words is replaced.
        optional = {name: value for name, value in read.items() if name not in required}
        texts = {name: text for name, text in prose.items() if not _is_quoted(first.arguments.get(name), step.request)}
        vague = [name for name in required if name not in prose and _only_describes(first.arguments.get(name), tool)]
        if lacking := [name for name in vague if name not in read]:
            return Stop("missing", f"{tool.name} needs {lacking[0]}. What should it be?", tool.name)
        arguments = optional | first.arguments | texts | {name: read[name] for name in vague}
        return first if argument_fault(tool.schema, arguments) else replace(first, arguments=arguments)

    def _with_values(self, step: Task, supplied: Json) -> Task:
        before = len(self._task.background)
        given = [_as_call(self._task.request, {kind: value}) for kind, value in self._identifiers]
        background = [*step.background[:before], *given, *step.background[before:]]
        background += [replace(_as_call(self._task.request, supplied), place=Place(part=0))] if supplied else []
        request = f"{step.request.rstrip('.')}. {self._bans}" if self._bans else step.request
        return replace(step, request=request, background=background)

    @cached_property
    def _identifiers(self) -> list[tuple[str, str]]:
        places = [at for at in self._parsed.identifiers if any(one.first <= at <= one.last for one in self._clauses)]
        return [(word.kind, refang(word.text)) for word in map(self._parsed.word, places)]

    def _is_listed(self, value: object) -> bool:
        """Whether the value is one of several identifiers of its kind, which are then all targets."""
        kinds = [kind for kind, one in self._identifiers if one == value]
        return sum(kind in kinds for kind, _ in self._identifiers) > 1

    def _read_for(self, tool: Tool) -> Json:
        """Returns the arguments that the planner finds when the request's verb is replaced by the tool's name."""
        text = " ".join(self._details())
        lenient = replace(tool, schema=tool.schema | {"required": []})
        for one in (tool, lenient):
            asked = Task(
                f"{' '.join(words(tool.own_name))} for {text}", [one], self._task.now, (), (), self._task.examples
            )
            if isinstance(found := self._plan(asked), Proposal):
                sources = trace_sources(found.arguments, tool, self._task)
                stated = (name for name, source in sources.items() if source.kind == "request" and not _is_prose(name))
                return {name: found.arguments[name] for name in stated if self._is_a_value(found.arguments[name], tool)}
        return {}

    def _is_a_value(self, value: object, tool: Tool) -> bool:
        """Rejects words that only describe the topic: in `Respond to a stolen account`, no word is a user's name."""
        if not isinstance(value, str) or not _is_plain(value) or _is_a_choice(value, tool):
            return True
        opens = value == self._parsed.word(0).text and self._parsed.word(1).low in ARTICLES | PREPOSITIONS
        return not opens and not stems(value) <= self._topic and not _only_describes(value, tool)

    def _details(self) -> Iterator[str]:
        for clause in self._clauses:
            places = range(clause.first, clause.last + 1)
            verb = next(
                (at for at in places if clause.mood == "order" and self._parsed.word(at).low == clause.verb), None
            )
            if (first := clause.first if verb is None else verb + 1) <= clause.last:
                yield self._parsed.between(first, clause.last)


def sources_of(proposal: Proposal, tool: Tool, task: Task, order: str, skill: Skill) -> dict[str, Source]:
    """Traces arguments to the real request and results, not to the stand-in calls that the planner was given."""
    real = trace_sources(proposal.arguments, tool, task)
    written = trace_sources(proposal.arguments, tool, Task(order, (), task.now))
    return {
        name: skill_source(skill) if source.kind != "request" and written[name].kind == "request" else source
        for name, source in real.items()
    }


def _as_call(request: str, arguments: Json) -> Call:
    return Call(id="", tool="request", arguments=arguments, sources={}, state=CallState.SUCCEEDED, result=request)


def _is_plain(text: str) -> bool:
    return text.replace(" ", "").isalpha()


def _is_a_choice(value: str, tool: Tool) -> bool:
    return any(value in slot.options for form in forms(tool.described_schema) for slot in form)


def _only_describes(value: object, tool: Tool) -> bool:
    """Whether the text describes a value rather than giving one, as `the host name` does."""
    if not isinstance(value, str) or not _is_plain(value) or _is_a_choice(value, tool):
        return False
    return stems(value) <= _GENERIC | stems(" ".join([tool.own_name, *tool.schema.get("properties", ())]))


def _is_prose(name: str) -> bool:
    return is_prose(" ".join(words(name)))


def _is_quoted(value: object, order: str) -> bool:
    return isinstance(value, str) and any(f"{mark}{value}" in order for mark in "\"'`“")
