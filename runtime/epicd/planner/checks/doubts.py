"""Explains why a planned change is a guess. The gate holds such a call for a person, whatever its tier."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from epicd.domain.calls import Call, CallState, Proposal
from epicd.domain.planning import Task
from epicd.domain.skills import Skill
from epicd.domain.tools import Tool
from epicd.domain.values import shorten
from epicd.planner.checks.coverage import MAX_CLAUSES, CallUsage, Coverage, clauses_of
from epicd.planner.checks.undos import undo_for
from epicd.planner.profile import profile_of
from epicd.planner.rules.retrieved import is_retrieved
from epicd.planner.text.lexicon import ARTICLES
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.text.words import name_words, stems

_MAX_QUOTED = 300
_KEYS = re.compile(r'"(\w{1,40})": ?')
_SEARCHED_FOR_KEYS = 2000  # characters of a result


def checked(
    proposal: Proposal,
    tool: Tool,
    task: Task,
    planned: Callable[[], Sequence[CallUsage]] = list,
    queried: frozenset[str] | None = None,
) -> Proposal:
    """Gives a change its doubt, and an undo if the request says how long it lasts.

    There is no doubt if one clause orders the change, while other calls explain the other clauses.
    `queried` holds the words that the query for the call's targets accounts for.
    """
    if not profile_of(tool).changes:
        return replace(proposal, doubt=None)
    tools = {one.name: one for one in task.tools}
    own = replace(usage_of(proposal, tool, task), queried=queried)
    earlier = [usage_of(call, tools[call.tool], task, feeds=own.picks) for call in task.calls if call.tool in tools]
    later = [CallUsage(tools[one.tool], one.arguments) for one in proposal.following or () if one.tool in tools]
    later = [*later[:MAX_CLAUSES], *planned()]
    is_ordered, unexplained, accounts = False, [], []
    for clause in clauses_of(ParsedText(task.request, task.now), tool):
        first, *others = (Coverage(clause, use, task.examples) for use in (own, *earlier[-MAX_CLAUSES:], *later))
        is_ordered |= first.is_full
        # The row query covers a clause such as `which address is the worst?` before `block it`.
        is_queried = queried is not None and not first.unused
        if not (first.is_full or is_queried or any(account.stands_alone for account in others)):
            is_ordered |= first.is_ordered
            unexplained.append((clause, first))
        accounts.append((first, first.is_full or not any(account.stands_alone for account in others)))
    undo, limit_doubt = undo_for(accounts, proposal, task)
    unused = []
    for clause, account in unexplained:
        ignored = limit.places if (limit := account.undo_limit) and not (undo or limit_doubt) else ()
        unused += _quoted_runs(clause, sorted({*account.unused, *ignored}))
    guessed = [name for name, source in proposal.sources.items() if _is_guessed(source.kind, source.detail)]
    reasons = [
        proposal.doubt,
        limit_doubt,
        not is_ordered and "the request does not plainly order it",
        bool(unused) and f"these words were not used: {shorten(', '.join(unused), _MAX_QUOTED)}",
        bool(guessed) and f"the request does not give {', '.join(guessed[:10])}",
    ]
    return replace(proposal, doubt="; ".join(filter(None, reasons)) or None, undo=undo)  # type: ignore[arg-type]


def skill_doubt(skill: Skill, proposal: Proposal, tool: Tool, task: Task) -> str | None:
    """Check the request as if it called the skill itself, with the values that the skill's steps took from it."""
    if not profile_of(tool).changes:
        return None
    naming = rf"(?i)^(?:/|(?:run|use) (?:the )?(?:skill )?)({re.escape(skill.name)})(?: skill)?"
    request = re.sub(naming, r"\1", task.request)
    calls: list[Call | Proposal] = [*task.calls, proposal]
    stated = (pair for call in calls for pair in call.arguments.items() if call.sources[pair[0]].kind == "request")
    given = {name: value for name, value in stated if value != task.request}
    schema = {"properties": tool.schema.get("properties", {}), "required": [*given]}
    as_tool = Tool("", skill.name, skill.description, schema, read_only=False)
    spoken = request.replace(skill.name, " ".join(name_words(skill.name)))
    return checked(Proposal(skill.name, given, {}), as_tool, Task(spoken, (), task.now)).doubt


def usage_of(call: Call | Proposal, tool: Tool, task: Task, *, feeds: bool = False) -> CallUsage:
    """`feeds` means that a later call picks among this call's rows, and this call's clause may say how."""
    earlier = {one.id: one for one in (*task.background, *task.calls) if one.state is CallState.SUCCEEDED}
    context, picks = frozenset[str](), feeds
    for source in call.sources.values():
        if origin := earlier.get(source.call or ""):
            picks |= not is_retrieved(origin)
            context |= stems(source.detail or "") if is_retrieved(origin) else result_stems(origin, task)
    borrows = bool(earlier) and not all(str(value) in task.request for value in call.arguments.values())
    return CallUsage(tool, call.arguments, borrows or bool(task.calls), picks, context)


def result_stems(call: Call, task: Task) -> frozenset[str]:
    keys = stems(" ".join(_KEYS.findall((call.result or "")[:_SEARCHED_FOR_KEYS])))
    return keys | profile_of(tool).subject if (tool := task.tool(call.tool)) else keys


def _is_guessed(kind: str, detail: str | None) -> bool:
    """A schema's default comes with a detail. Any other value from the schema was a choice, and so a guess."""
    return kind == "model" or (kind == "schema" and not detail)


def _quoted_runs(parsed: ParsedText, places: Sequence[int]) -> list[str]:
    """Quote each run of adjacent words. An article between two words does not end a run."""
    runs: list[list[int]] = []
    for place in places:
        if runs and all(word.low in ARTICLES for word in parsed.words[runs[-1][-1] + 1 : place]):
            runs[-1].append(place)
        else:
            runs.append([place])
    return [f'"{parsed.between(run[0], run[-1])}"' for run in runs]
