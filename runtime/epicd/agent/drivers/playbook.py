"""Drives a run through its agent's `steps`. The next step is worked out from the calls made so far."""

import json
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import chain
from typing import Any

from epicd.agent.drivers.planner import PlannerDriver
from epicd.agent.steps import Finish, NextStep, SaveProgress, outcome_of
from epicd.config import templates
from epicd.config.documents.agent import PlaybookStep
from epicd.config.expressions import PLAYBOOKS, ExpressionError
from epicd.domain import times
from epicd.domain.calls import Call, CallState, Proposal, Source
from epicd.domain.errors import InvalidError
from epicd.domain.places import Place, PlaybookPlace
from epicd.domain.runs import Loop
from epicd.domain.values import Json, as_text, strings
from epicd.runs.context import RunContext

MAX_ITEMS = 200


@dataclass(frozen=True)
class AskStep:
    place: PlaybookPlace
    request: str
    optional: bool
    written: str  # the operator's own words in the request
    filled_in: Source  # where the rest of the request came from

    def adopt(self, proposal: Proposal) -> Proposal:
        """Corrects the sources: a value that a template put in the request must not pass for the operator's words."""

        def true_source(name: str, source: Source) -> Source:
            if source.kind != "request":
                return source
            texts = list(strings(proposal.arguments[name])) or [json.dumps(proposal.arguments[name])]
            return Source("config") if all(text in self.written.split() for text in texts) else self.filled_in

        sources = {name: true_source(name, source) for name, source in proposal.sources.items()}
        return replace(proposal, sources=sources, place=replace(proposal.place, playbook=self.place))


@dataclass(frozen=True)
class PlaybookDriver:
    planner: PlannerDriver

    async def next_step(self, context: RunContext) -> NextStep:
        run, step = context.run, _next_step(context)
        if not isinstance(step, AskStep):
            return step
        made = (call for call in context.calls if call.place.playbook == step.place)
        own = [replace(call, place=replace(call.place, playbook=None)) for call in made]
        if isinstance(planned := await self.planner.next_call(context, step.request, own), Proposal):
            return step.adopt(planned)
        if (planned.reason != "done" or planned.is_cut_short) and not step.optional:
            return Finish.failed(
                f'the planner could not serve "{step.request}": {planned.message}', _unreached(context, step.place.step)
            )
        notes = (*run.notes, *filter(None, [planned.message]))
        return SaveProgress({"finished_asks": (*run.finished_asks, step.place), "notes": notes})


def _next_step(context: RunContext) -> NextStep | AskStep:
    steps, run, state = context.definition.agent.steps, context.run, _PlaybookState(context)
    for index in range(state.reached, len(steps)):
        step, title = steps[index], _title(steps, index)
        try:
            items, last_calls = state.items(index), state.last_calls(index)
            if items and step.for_each and not (run.loop and run.loop.step == index):
                return SaveProgress({"loop": Loop(index, items)})
            for number, item in enumerate(items):
                call = last_calls.get(number)
                if not (call if step.call else PlaybookPlace(index, number) in run.finished_asks):
                    scope = state.scope(*templates.expressions([step.with_, step.ask])) | {"item": item}
                    return _prepare(step, PlaybookPlace(index, number), scope, state)
                if call and call.state is CallState.FAILED and not step.optional:
                    left = [f"{len(items) - number - 1} more items of {title}"] if number + 1 < len(items) else []
                    return Finish.failed(f"{title} {outcome_of(call)}", (*left, *_unreached(context, index + 1)))
        except InvalidError as error:
            return Finish.failed(f"{title} could not be evaluated: {error}", _unreached(context, index))
        # A loop goes on past a denied item, so that one bad item does not hold up the others.
        denied = [call for call in last_calls.values() if call.state is CallState.DENIED and not step.optional]
        if fault := next((call for call in denied if call.is_fault), None):
            return Finish.failed(f"{title} {outcome_of(fault)}", _unreached(context, index + 1))
        if denied and not step.for_each:
            note = f"The playbook stopped at {title}, whose call was refused."
            return Finish(note=note, unreached=_unreached(context, index + 1))
    return Finish()


def _title(steps: Sequence[PlaybookStep], index: int) -> str:
    return f'step "{steps[index].id}"' if steps[index].id else f"step {index + 1}"


def _unreached(context: RunContext, first: int) -> tuple[str, ...]:
    steps = context.definition.agent.steps
    return tuple(_title(steps, index) for index in range(first, len(steps)))


def _place(call: Call) -> PlaybookPlace:
    assert call.place.playbook, "only this driver made the run's calls"
    return call.place.playbook


class _PlaybookState:
    def __init__(self, context: RunContext) -> None:
        run = context.run
        self.steps, self._run, self._calls, self.event = (
            context.definition.agent.steps,
            run,
            context.calls,
            context.event,
        )
        begun = [place.step for place in (*map(_place, self._calls[-1:]), *run.finished_asks[-1:])]
        self._latest = max([*begun, run.loop.step] if run.loop else begun, default=None)
        self.reached = self._latest or 0

    def calls(self, index: int) -> Sequence[Call]:
        """A run's calls are in the order of their steps."""
        start, end = (bisect_left(self._calls, at, key=lambda call: _place(call).step) for at in (index, index + 1))
        return self._calls[start:end]

    def last_calls(self, index: int) -> dict[int, Call]:
        """The last call for each item of the step."""
        return {_place(call).item: call for call in self.calls(index)}

    def items(self, index: int) -> list[Any]:
        """One item for each time that the step runs. A step that has begun does not evaluate its conditions again."""
        step = self.steps[index]
        if index == self._latest:
            return self._run.loop.items if step.for_each and self._run.loop else [None]
        scope = self.scope(step.when or "", step.for_each or "")
        per_item = bool(step.for_each and step.when and "item" in templates.dependencies(step.when).whole)
        if step.when and not per_item and not PLAYBOOKS.holds(step.when, scope):
            return []
        items = _as_json(PLAYBOOKS.evaluate(step.for_each, scope)) if step.for_each else [None]
        if not isinstance(items, list):
            raise ExpressionError("for_each must give a list")
        if per_item:
            scope = self.scope(str(step.when))
            items = [item for item in items if PLAYBOOKS.holds(str(step.when), scope | {"item": item})]
        if len(items) > MAX_ITEMS:
            raise ExpressionError(f"a loop takes at most {MAX_ITEMS} items, and this one has {len(items)}")
        return items

    def scope(self, *expressions: str) -> Json:
        """Includes only the results that the expressions read, since parsing one may be the slowest part of a step."""
        reads = templates.dependencies(*expressions)
        wanted = [(i, step) for i, step in enumerate(self.steps) if step.id in reads.steps or "steps" in reads.whole]
        results = {step.id: self._result(index, step) for index, step in wanted if step.id}
        event = self.event.value if self.event and "event" in reads.whole else None
        started = datetime.fromisoformat(self._run.created_at)
        return {"input": self._run.input, "steps": results, "event": event, "now": started}

    def _result(self, index: int, step: PlaybookStep) -> Any:
        """A loop's results are in the order of its items, with null for each item that did not succeed."""
        calls = self.calls(index)
        results = {_place(call).item: call.value for call in calls if call.state is CallState.SUCCEEDED}
        if not step.for_each:
            return results.get(0)
        places = [*map(_place, calls), *(place for place in self._run.finished_asks if place.step == index)]
        return [results.get(item) for item in range(max((place.item + 1 for place in places), default=0))]


def _prepare(step: PlaybookStep, place: PlaybookPlace, scope: Json, state: _PlaybookState) -> Proposal | AskStep:
    if step.call:
        arguments = {name: _render(value, scope) for name, value in step.with_.items()}
        sources = {name: _source(value, arguments[name], step, state) for name, value in step.with_.items()}
        return Proposal(step.call, arguments, sources, place=Place(playbook=place))
    text = str(step.ask)
    written = " ".join(word.strip(".,;:!?\"'()") for part in templates.split(text)[::2] for word in part.split())
    return AskStep(place, as_text(_render(text, scope)), step.optional, written, _source(text, None, step, state))


def _render(value: Any, scope: Json) -> Any:
    """Text that is one expression and nothing else keeps that expression's type."""
    if isinstance(value, dict):
        return {key: _render(item, scope) for key, item in value.items()}
    if isinstance(value, list):
        return [_render(item, scope) for item in value]
    if not isinstance(value, str):
        return value
    parts: list[Any] = templates.split(value)
    parts[1::2] = [_as_json(PLAYBOOKS.evaluate(expression, scope)) for expression in parts[1::2]]
    return parts[1] if parts[::2] == ["", ""] else "".join(map(as_text, parts))


def _as_json(value: Any) -> Any:
    def encode(other: object) -> str:
        if isinstance(other, datetime):
            return times.stamp(other)
        if isinstance(other, timedelta):
            return f"{other.total_seconds():g}s"
        raise TypeError

    try:
        return json.loads(json.dumps(value, default=encode, allow_nan=False))
    except (TypeError, ValueError):
        raise ExpressionError("it gave a value that JSON cannot hold") from None


def _source(template: Any, value: Any, step: PlaybookStep, state: _PlaybookState) -> Source:
    """Picks the least trusted input of the template. Among equals, prefers the call whose result holds the value."""
    expressions = templates.expressions(template)
    reads = templates.dependencies(*expressions)
    if "item" in reads.whole:
        reads = templates.dependencies(*expressions, step.for_each or "")
    wanted = (at for at, one in enumerate(state.steps) if one.id and (one.id in reads.steps or "steps" in reads.whole))
    named = map(state.calls, wanted)
    read = [*([state.event] if state.event and "event" in reads.whole else []), *chain.from_iterable(named)]
    if not read:
        return Source("request" if "input" in reads.whole else "config")
    call = max(reversed(read), key=lambda one: (one.trust.distrust, as_text(value) in (one.result or "")))
    return Source("result", call.id, call.tool, "; ".join(expressions))
