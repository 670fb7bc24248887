"""Works out a playbook's next step from the calls made so far. It keeps nothing between steps."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import chain
from typing import Any

from epicd.config import templates
from epicd.config.documents.agent import PlaybookStep
from epicd.config.expressions import PLAYBOOKS, ExpressionError
from epicd.domain import times
from epicd.domain.calls import Call, CallState, Proposal, Source
from epicd.domain.errors import InvalidError
from epicd.domain.values import Json, as_text, strings
from epicd.runs.context import RunContext

MAX_ITEMS = 200


@dataclass(frozen=True)
class AskStep:
    """A step for the planner."""

    key: str
    request: str
    optional: bool
    written: str  # the operator's own words in it
    filled_in: Source  # where the rest came from

    def adopt(self, proposal: Proposal) -> Proposal:
        """To the planner it is all one request. A value that a template put there must not pass for the operator's."""

        def true_source(name: str, source: Source) -> Source:
            if source.kind != "request":
                return source
            texts = list(strings(proposal.arguments[name])) or [json.dumps(proposal.arguments[name])]
            return Source("config") if all(text in self.written.split() for text in texts) else self.filled_in

        sources = {name: true_source(name, source) for name, source in proposal.sources.items()}
        return replace(proposal, sources=sources, step=f"{self.key}:{proposal.step}")


@dataclass(frozen=True)
class End:
    error: str | None = None
    note: str | None = None


@dataclass(frozen=True)
class Loop:
    """To be stored before its first call. CEL's order over a map differs from one process to the next."""

    step: int
    items: list[Any]


def calls_of(key: str, calls: Sequence[Call]) -> list[Call]:
    return [call for call in calls if call.step.partition(":")[0] == key]


def next_step(context: RunContext) -> Proposal | AskStep | Loop | End:
    steps, run, book = context.definition.agent.steps, context.run, _PlaybookState(context)
    for index in range(book.reached, len(steps)):
        step = steps[index]
        title = f'step "{step.id}"' if step.id else f"step {index + 1}"
        try:
            items = book.items(index)
            if items and step.for_each and not (run.loop and run.loop["step"] == index):
                return Loop(index, items)
            for number, item in enumerate(items):
                key = f"{index}.{number}"
                done = book.turns.get(key)
                if not (done if step.call else key in run.settled):
                    scope = book.scope(*templates.expressions([step.with_, step.ask])) | {"item": item}
                    return _prepare(step, key, scope, book)
                if done and (end := _end_after(done[-1], step, title)):
                    return end
        except InvalidError as error:
            return End(error=f"{title} could not be evaluated: {error}")
    return End()


class _PlaybookState:
    """How far a run has come. A call's `step` is `STEP.ITEM`, followed by the planner's own mark in an `ask`."""

    def __init__(self, context: RunContext) -> None:
        steps, run, calls = context.definition.agent.steps, context.run, context.calls
        self._steps, self._run, self.event = steps, run, context.event
        self.turns: dict[str, list[Call]] = {}
        self.made: dict[str, list[Call]] = {step.id: [] for step in steps if step.id}
        for call in calls:
            self.turns.setdefault(call.step.partition(":")[0], []).append(call)
            if id_ := steps[_index(call.step)].id:
                self.made[id_].append(call)
        self._begun = {_index(key) for key in (*self.turns, *run.settled)} | ({run.loop["step"]} if run.loop else set())
        self.reached = max(self._begun, default=0)

    def items(self, index: int) -> list[Any]:
        """One for each time that the step is taken. Once a step has begun, its conditions are not asked again."""
        step = self._steps[index]
        if index in self._begun:
            return list(self._run.loop["items"]) if step.for_each and self._run.loop else [None]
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
        """With only the results that these read, since parsing one may be the dearest part of a step."""
        reads = templates.dependencies(*expressions)
        wanted = [(i, step) for i, step in enumerate(self._steps) if step.id in reads.steps or "steps" in reads.whole]
        results = {step.id: self._result(index, step) for index, step in wanted if step.id}
        event = self.event.value if self.event and "event" in reads.whole else None
        started = datetime.fromisoformat(self._run.created_at)
        return {"input": self._run.input, "steps": results, "event": event, "now": started}

    def _result(self, index: int, step: PlaybookStep) -> Any:
        turns = (calls for key, calls in self.turns.items() if _index(key) == index)
        good = ([call for call in calls if call.state is CallState.SUCCEEDED] for calls in turns)
        results = [calls[-1].value for calls in good if calls]
        return results if step.for_each else next(iter(results), None)


def _index(key: str) -> int:
    return int(key.partition(".")[0])


def _end_after(call: Call, step: PlaybookStep, title: str) -> End | None:
    if call.state is CallState.SUCCEEDED or step.optional:
        return None
    if call.state is CallState.DENIED:
        return None if step.for_each else End(note=f"The playbook stopped at {title}, whose call was refused.")
    return End(error=f"{title} failed: {call.reason}")


def _prepare(step: PlaybookStep, key: str, scope: Json, book: _PlaybookState) -> Proposal | AskStep:
    if step.call:
        arguments = {name: _render(value, scope) for name, value in step.with_.items()}
        sources = {name: _source(value, arguments[name], step, book) for name, value in step.with_.items()}
        return Proposal(step.call, arguments, sources, step=key)
    text = str(step.ask)
    written = " ".join(word.strip(".,;:!?\"'()") for part in templates.split(text)[::2] for word in part.split())
    return AskStep(key, as_text(_render(text, scope)), step.optional, written, _source(text, None, step, book))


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
    def spelled(other: object) -> str:
        if isinstance(other, datetime):
            return times.stamp(other)
        if isinstance(other, timedelta):
            return f"{other.total_seconds():g}s"
        raise TypeError

    try:
        return json.loads(json.dumps(value, default=spelled, allow_nan=False))
    except (TypeError, ValueError):
        raise ExpressionError("it gave a value that JSON cannot hold") from None


def _source(template: Any, value: Any, step: PlaybookStep, book: _PlaybookState) -> Source:
    """Of all that the template reads, the least trusted; among equals, the call whose result holds the value."""
    expressions = templates.expressions(template)
    reads = templates.dependencies(*expressions)
    if "item" in reads.whole:
        reads = templates.dependencies(*expressions, step.for_each or "")
    named = [calls for name, calls in book.made.items() if name in reads.steps or "steps" in reads.whole]
    read = [*([book.event] if book.event and "event" in reads.whole else []), *chain.from_iterable(named)]
    if not read:
        return Source("request" if "input" in reads.whole else "config")
    call = max(reversed(read), key=lambda one: (one.trust.distrust, as_text(value) in (one.result or "")))
    return Source("result", call.id, call.tool, "; ".join(expressions))
