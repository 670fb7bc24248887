"""Checks a playbook as a whole: what each step can read, and the playbooks that it runs."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from epicd.config import templates
from epicd.config.documents.agent import Agent
from epicd.config.documents.playbook_tests import PlaybookTest
from epicd.config.documents.server import Server
from epicd.config.documents.steps import PlaybookStep, all_steps
from epicd.config.faults import Fault
from epicd.config.validation import SourceDocument, of_kind
from epicd.config.yaml12 import KeyPath, Problem
from epicd.domain import times
from epicd.domain.delegation import MAX_DEPTH
from epicd.domain.names import any_glob_matches, did_you_mean

MAX_STEPS = 1000
_TEMPLATED = {"with_", "ask", "wait", "undo"}
_ONLY_INSIDE = {"item": "a step with for_each", "error": "on_error"}


@dataclass(frozen=True)
class _Visible:
    ids: frozenset[str] = frozenset()
    variables: frozenset[str] = frozenset()
    siblings: frozenset[str] = frozenset()  # the ids in the other branches of a `parallel`


def faults(documents: Sequence[SourceDocument], names: Collection[str], servers: Mapping[str, Server]) -> list[Fault]:
    """`names` are those of all agents, including invalid ones."""
    agents = {agent.name: agent for _, agent in of_kind(documents, Agent)}
    in_tests = [
        placed.fault(("agent",), problem)
        for placed, suite in of_kind(documents, PlaybookTest)
        if (problem := _not_a_playbook(suite.agent, agents, names))
    ]
    return in_tests + [
        placed.fault(path, message)
        for placed, agent in of_kind(documents, Agent)
        for path, message in (
            *_reading_faults(agent),
            *_step_faults(agent, servers),
            *_playbook_step_faults(agent, agents, names),
        )
    ]


def located_steps(holder: Agent | PlaybookStep, path: KeyPath = ()) -> Iterator[tuple[KeyPath, PlaybookStep]]:
    for key in ("steps", "parallel", "on_error"):
        for index, step in enumerate(getattr(holder, key, ())):
            yield (*path, key, index), step
            yield from located_steps(step, (*path, key, index))


def expressions_in(computed: Any) -> list[str]:
    """The faults in a `set` or an `output`."""
    return [computed] if isinstance(computed, str) else templates.expressions(computed)


def reads_input(agent: Agent) -> bool:
    """Whether a request's words can change what the agent does."""
    texts = expressions_in(agent.output)
    for step in all_steps(agent.steps):
        texts += [step.for_each or "", step.when or "", *expressions_in(step.set_)]
        texts += templates.expressions(step.model_dump(include=_TEMPLATED))
    return not agent.steps or "input" in templates.dependencies(*texts).whole


def _ids(steps: Sequence[PlaybookStep]) -> frozenset[str]:
    return frozenset(step.id for step in all_steps(steps) if step.id)


def _reading_faults(agent: Agent) -> Iterator[Problem]:
    if sum(1 for _ in all_steps(agent.steps)) > MAX_STEPS:
        yield ("steps",), f"a playbook has at most {MAX_STEPS:,} steps; move some to another playbook"
        return
    yield from _sequence_faults(agent.steps, ("steps",), _Visible())
    yield from _expression_faults(("output",), expressions_in(agent.output), _Visible(_ids(agent.steps)))


def _sequence_faults(steps: Sequence[PlaybookStep], path: KeyPath, visible: _Visible) -> Iterator[Problem]:
    for index, step in enumerate(steps):
        yield from _faults_in(step, (*path, index), visible)
        visible = replace(visible, ids=visible.ids | _ids([step]))


def _faults_in(step: PlaybookStep, path: KeyPath, visible: _Visible) -> Iterator[Problem]:
    if step.for_each:
        yield from _expression_faults((*path, "for_each"), [step.for_each], visible)
        visible = replace(visible, variables=visible.variables | {"item"})
    yield from _expression_faults((*path, "when"), [step.when or ""], visible)
    yield from _expression_faults((*path, "set"), expressions_in(step.set_), visible)
    templated = step.model_dump(include=_TEMPLATED, by_alias=True)
    for key, value in templated.items():
        yield from _expression_faults((*path, key), templates.expressions(value), visible)
    yield from _sequence_faults(step.steps, (*path, "steps"), visible)
    for index, branch in enumerate(step.parallel):
        others = _ids(step.parallel) - _ids([branch])
        yield from _faults_in(branch, (*path, "parallel", index), replace(visible, siblings=visible.siblings | others))
    handling = replace(visible, ids=visible.ids | _ids(step.body), variables=visible.variables | {"error"})
    yield from _sequence_faults(step.on_error, (*path, "on_error"), handling)


def _expression_faults(path: KeyPath, texts: Sequence[str], visible: _Visible) -> Iterator[Problem]:
    reads = templates.dependencies(*texts)
    for name in sorted(reads.steps - visible.ids):
        if name in visible.siblings:
            yield path, f'"{name}" runs in parallel with this step, so its result is not ready; read it afterwards'
        else:
            yield path, f'no earlier step has the id "{name}"{did_you_mean(name, visible.ids)}'
    for name in sorted(reads.whole & _ONLY_INSIDE.keys() - visible.variables):
        if not any(re.search(rf"\(\s*{name}\s*,", text) for text in texts):  # as in list.exists(item, ...)
            yield path, f"{name} has a value only inside {_ONLY_INSIDE[name]}"


def _step_faults(agent: Agent, servers: Mapping[str, Server]) -> Iterator[Problem]:
    seen: set[str | None] = set()
    for path, step in located_steps(agent):
        if step.id and step.id in seen:
            yield (*path, "id"), f'an earlier step already has the id "{step.id}"'
        seen.add(step.id)
        duration = step.wait and step.wait.duration
        if duration and "{{" not in duration and times.parse_duration(duration) >= agent.expires:
            longest = times.format_duration(agent.expires)
            yield (*path, "wait"), f'a run of "{agent.name}" lasts at most {longest}; raise its expires'
        name, _, own_name = (step.call or "").partition(".")
        if step.undo and not step.undo.call and (server := servers.get(name)):
            if (inverse := server.inverse_of(own_name)) is None:
                yield (*path, "undo"), f'the Server "{name}" declares no inverse of {own_name}; give undo a call'
            elif not any_glob_matches(agent.tools, tool := f"{name}.{inverse.call}"):
                yield (*path, "undo"), f'Agent "{agent.name}" may not call {tool}; add it to tools'


def _playbook_step_faults(agent: Agent, agents: Mapping[str, Agent], names: Collection[str]) -> Iterator[Problem]:
    for path, step in located_steps(agent):
        if (name := step.playbook) is None:
            continue
        if problem := _not_a_playbook(name, agents, names) or _nesting_fault(agent.name, name, agents):
            yield (*path, "playbook"), problem


def _not_a_playbook(name: str, agents: Mapping[str, Agent], names: Collection[str]) -> str | None:
    if name not in names:
        return f'no Agent "{name}" is defined{did_you_mean(name, names)}'
    if name in agents and not agents[name].steps:
        return f'the Agent "{name}" has no steps, so it is not a playbook'
    return None


def _nesting_fault(first: str, second: str, agents: Mapping[str, Agent]) -> str | None:
    routes = {second: [first, second]}  # by the playbook that each ends at
    for _ in range(MAX_DEPTH):
        if first in routes:
            return f"these playbooks run each other in a cycle: {' -> '.join(routes[first])}"
        routes = {
            step.playbook: [*route, step.playbook]
            for name, route in routes.items()
            for step in all_steps(agents[name].steps if name in agents else ())
            if step.playbook
        }
    return next((f"playbooks nest at most {MAX_DEPTH} deep: {' -> '.join(one)}" for one in routes.values()), None)
