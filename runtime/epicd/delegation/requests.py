"""Plans delegation by rule, since the embedded planner fills an argument with a value, never a whole sentence."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from epicd.config.documents.providers import EMBEDDED
from epicd.domain.calls import Call, CallState, Proposal, Source
from epicd.domain.delegation import GROUP, MAX_TASK, TOOL
from epicd.domain.names import any_glob_matches, words
from epicd.domain.places import Place
from epicd.domain.planning import Stop
from epicd.knowledge.stemming import stem
from epicd.planner.run_planner import RunPlanner
from epicd.policy.active_config import CurrentConfig
from epicd.runs.context import RunContext

_POLITE = r"(?:(?:please|can you|could you),? )*"
_VERB = r"(?:delegate|hand over|hand|forward|pass)"
_FORMS = (
    r"(?:ask|tell|have|let) {who}[,:]? (?:to )?(?P<task>\S.*)",
    r"get {who} to (?P<task>\S.*)",
    _VERB + r" (?:(?:this|it)(?: task)? )?to {who}[,:]? (?:to |the task of )?(?P<task>\S.*)",
    r"delegate (?:the task of )?(?P<task>\S.*) to {who}\.?",
    r"@?{who}[,:] (?P<task>\S.*)",
)
_QUOTES = ('""', "''", "“”")
_CONNECTIVE = re.compile(r",? (?:and then|and|then) |[.;] (?:then )?", re.IGNORECASE)
_HEDGE = re.compile(r"""["“`]|\B'|n't\b|\b(?:if|unless|when|not|never)\b""", re.IGNORECASE)
_STOP_WORDS = frozenset(
    "about agent answer answers from have into question questions that their this what when which with".split()
)
_DELEGATED = Place(shortcut="delegation")  # marks a call that took all the rest of the request
_SHORTEST_WORD, _MAX_CONNECTIVES = 4, 20


class DelegatingPlanner:
    """Wraps the planner, and parses a request that is addressed to a delegate by rule."""

    def __init__(self, planner: RunPlanner, current: CurrentConfig) -> None:
        self._planner = planner
        self._current = current

    async def plan(
        self, context: RunContext, request: str, calls: Sequence[Call], background: Sequence[Call]
    ) -> Proposal | Stop:
        names, tool = context.definition.agent.delegates, self._tool(context)
        if tool is None:
            return await self._planner.plan(context, request, calls, background)
        if calls and calls[-1].place == _DELEGATED:
            return Stop("done")
        if found := parse_addressed(request, names):
            return _proposal(tool, *found, Source("request"))
        first, last = _split(request, names)
        step = await self._planner.plan(context, first, calls, background)
        if isinstance(step, Proposal):
            return _with_whole_request(step, first) if step.tool == tool else step
        if last and step.reason == "done" and calls and calls[-1].state is CallState.SUCCEEDED:
            return _proposal(tool, *last, Source("request"))
        chose_it = step.reason == "missing" and step.tool == tool
        has_nothing = step.reason == "declined" and not context.attached
        if not calls and (chose_it or has_nothing) and (name := self._best_match(request, names, 0 if chose_it else 1)):
            return replace(_proposal(tool, name, request, Source("config")), confidence=0.5)
        return replace(step, message=f"{step.message or ''} Nothing was handed to {last[0]}.".strip()) if last else step

    def _tool(self, context: RunContext) -> str | None:
        config = self._current().config
        if not context.definition.agent.delegates or config.runtime.orchestrator.provider != EMBEDDED:
            return None
        tools = (f"{name}.{TOOL}" for name, server in config.servers.items() if GROUP in server.builtin)
        return next((tool for tool in tools if any_glob_matches(context.run.envelope.scopes, tool)), None)

    def _best_match(self, request: str, names: Sequence[str], least: int) -> str | None:
        """Returns the delegate whose name and description share the most words with the request. None on a tie."""
        config, asked = self._current().config, _stems(request)
        found = filter(None, (config.remotes.get(name) or config.agents.get(name) for name in names))
        shared = {one.name: len(asked & _stems(f"{one.name} {one.description or ''}")) for one in found}
        best = [name for name, count in shared.items() if least <= count == max(shared.values())]
        return best[0] if len(best) == 1 else None


def parse_addressed(request: str, names: Sequence[str]) -> tuple[str, str] | None:
    """Returns the delegate and the task of a request such as "Ask responder to block 203.0.113.9"."""
    text = request.strip()
    for name in sorted(names, key=len, reverse=True) if len(text) <= MAX_TASK else ():
        who = rf"(?:the )?(?:agent )?{'[-_ ]'.join(map(re.escape, re.split('[-_]', name)))}(?: agent)?"
        for form in _FORMS:
            if found := re.fullmatch(_POLITE + form.format(who=who), text, re.IGNORECASE | re.DOTALL):
                task = found["task"]
                is_quoted = task[0] + task[-1] in _QUOTES and task[0] not in task[1:-1]
                return name, task[1:-1] if is_quoted else task
    return None


def _split(request: str, names: Sequence[str]) -> tuple[str, tuple[str, str] | None]:
    """Splits "List the logins, then ask billing to ...". Leaves conditional or quoted text to the planner."""
    for connective in islice(_CONNECTIVE.finditer(request[:MAX_TASK]), _MAX_CONNECTIVES):
        first = request[: connective.start()]
        if _HEDGE.search(first):
            break
        if found := parse_addressed(request[connective.end() :], names):
            return first, found
    return request, None


def _with_whole_request(step: Proposal, request: str) -> Proposal:
    """Makes the whole request the task, unless the planner's choice of task is a quoted part of it."""
    task, source = step.arguments.get("task"), step.sources.get("task")
    if not source or source.kind != "request" or any(f"{pair[0]}{task}{pair[1]}" in request for pair in _QUOTES):
        return step
    sources = {**step.sources, "task": Source("request")}
    return replace(step, arguments=step.arguments | {"task": request}, sources=sources, place=_DELEGATED, doubt=None)


def _stems(text: str) -> set[str]:
    return {stem(word) for word in words(text) if len(word) >= _SHORTEST_WORD and word not in _STOP_WORDS}


def _proposal(tool: str, name: str, task: str, named_by: Source) -> Proposal:
    return Proposal(
        tool, {"agent": name, "task": task}, {"agent": named_by, "task": Source("request")}, place=_DELEGATED
    )
