"""Why a planned change is a guess, if it is one. The gate holds such a call for a person, whatever its tier."""

import re
from collections.abc import Sequence

from epicd.domain.calls import Call, CallState, Proposal
from epicd.domain.planning import Task
from epicd.domain.skills import Skill
from epicd.domain.tools import Tool
from epicd.domain.values import shorten
from epicd.planner.accounting import Account, Use
from epicd.planner.profile import Profile
from epicd.planner.steps.briefs import is_brief
from epicd.planner.text.clauses import clauses
from epicd.planner.text.lexicon import ARTICLES
from epicd.planner.text.reading import Reading
from epicd.planner.text.words import name_words, stems

_MAX_CLAUSES, _MAX_QUOTED = 24, 300
_KEYS = re.compile(r'"(\w{1,40})": ?')
_SEARCHED_FOR_KEYS = 2000  # characters of a result


def doubt(proposal: Proposal, tool: Tool, task: Task, later: Sequence[Use] = ()) -> str | None:
    """None for a read, and for a change that one clause orders while the request's other calls explain the rest."""
    if not Profile(tool).changes:
        return None
    tools = {one.name: one for one in task.tools}
    own = use_of(proposal, tool, task)
    earlier = [use_of(call, tools[call.tool], task, feeds=own.picks) for call in task.calls if call.tool in tools]
    is_ordered, unused = False, []
    for clause in _clauses(task, tool):
        first, *others = (Account(clause, use, task.examples) for use in (own, *earlier[-_MAX_CLAUSES:], *later))
        is_ordered |= first.is_whole
        if not any(account.is_whole for account in (first, *others)):
            is_ordered |= first.is_ordered
            unused += _runs(clause, first.unused)
    guessed = [name for name, source in proposal.sources.items() if _is_guessed(source.kind, source.detail)]
    reasons = [
        not is_ordered and "the request does not plainly order it",
        bool(unused) and f"these words were not used: {shorten(', '.join(unused), _MAX_QUOTED)}",
        bool(guessed) and f"the request does not give {', '.join(guessed[:10])}",
    ]
    return "; ".join(filter(None, reasons)) or None  # type: ignore[arg-type]


def skill_doubt(skill: Skill, proposal: Proposal, tool: Tool, task: Task) -> str | None:
    """Reads the request as a call of the skill itself, with the values that its steps have taken from the request."""
    if not Profile(tool).changes:
        return None
    request = re.sub(
        rf"(?i)^(?:/|(?:run|use) (?:the )?(?:skill )?)({re.escape(skill.name)})(?: skill)?", r"\1", task.request
    )
    given = {
        name: value
        for call in (*task.calls, proposal)
        for name, value in call.arguments.items()
        if call.sources[name].kind == "request" and value != task.request
    }
    schema = {"properties": tool.schema.get("properties", {}), "required": [*given]}
    as_tool = Tool("", skill.name, skill.description, schema, read_only=False)
    spoken = request.replace(skill.name, " ".join(name_words(skill.name)))
    return doubt(Proposal(skill.name, given, {}), as_tool, Task(spoken, (), task.now))


def use_of(call: Call | Proposal, tool: Tool, task: Task, *, feeds: bool = False) -> Use:
    """`feeds` says that a later call chooses among this one's rows, which this one's clause may say how to do."""
    earlier = {one.id: one for one in (*task.background, *task.calls) if one.state is CallState.SUCCEEDED}
    tools, context, picks = {one.name: one for one in task.tools}, frozenset[str](), feeds
    for source in call.sources.values():
        if origin := earlier.get(source.call or ""):
            picks |= not is_brief(origin)
            context |= stems(source.detail or "") if is_brief(origin) else _about(origin, tools.get(origin.tool))
    borrows = bool(earlier) and not all(str(value) in task.request for value in call.arguments.values())
    return Use(tool, call.arguments, borrows or bool(task.calls), picks, context)


def _about(call: Call, tool: Tool | None) -> frozenset[str]:
    keys = stems(" ".join(_KEYS.findall((call.result or "")[:_SEARCHED_FOR_KEYS])))
    return keys | Profile(tool).subject if tool else keys


def _is_guessed(kind: str, detail: str | None) -> bool:
    """A schema's default has a detail. Any other of its values was somebody's choice."""
    return kind == "model" or (kind == "schema" and not detail)


def _clauses(task: Task, tool: Tool) -> list[Reading]:
    reading = Reading(task.request, task.now)
    found = clauses(reading, frozenset(name_words(tool.own_name[:200])[:1]))
    if len(found) > _MAX_CLAUSES:
        return [reading]
    return [Reading(reading.between(one.first, one.last), task.now) for one in found]


def _runs(reading: Reading, places: Sequence[int]) -> list[str]:
    """The stretches of these words. An article does not divide one."""
    runs: list[list[int]] = []
    for place in places:
        if runs and all(word.low in ARTICLES for word in reading.words[runs[-1][-1] + 1 : place]):
            runs[-1].append(place)
        else:
            runs.append([place])
    return [f'"{reading.between(run[0], run[-1])}"' for run in runs]
