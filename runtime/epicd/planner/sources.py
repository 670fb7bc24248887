"""Works out where each argument of a call came from, whoever proposed it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import re2

from epicd.domain.calls import Call, CallState, Source, least_trusted
from epicd.domain.errors import InvalidError
from epicd.domain.planning import Task
from epicd.domain.tools import Tool
from epicd.domain.values import Json, canonical, shorten, storable
from epicd.planner.steps.briefs import is_brief, text_of
from epicd.planner.text.reading import MAX_REQUEST, Reading
from epicd.planner.values.offers import is_same, offered
from epicd.planner.values.slots import Path, Slot, forms, values_at


def trace(arguments: Json, tool: Tool, task: Task, lent: Mapping[str, Source] | None = None) -> dict[str, Source]:
    """A value is the request's only if the request holds it, or a fixed rule turns the request's words into it.

    `lent` has the values that are known to come from briefs. A more trusted text that happens to hold one as well
    does not take its brief's place.
    """
    tracer = _Tracer(tool, task, lent or {})
    # Where briefs take part, a list may mix results of differing trust, and the worst must come first.
    calls = (*task.background, *task.calls) if any(map(is_brief, task.background)) else ()
    doubts = {call.id: call.trust.doubt for call in calls}
    return {
        name: least_trusted(sorted(tracer.sources((name,), value), key=lambda one: -doubts.get(one.call or "", 0)))
        for name, value in arguments.items()
    }


class _Tracer:
    def __init__(self, tool: Tool, task: Task, lent: Mapping[str, Source]) -> None:
        self._task = task
        self._lent = lent
        self._reading = Reading(task.request[:MAX_REQUEST], task.now)
        self._examples = [example for example in task.examples if example.tool == tool.name]
        self._slots: dict[Path, Slot] = {}
        with suppress(InvalidError):
            self._slots = {slot.path: slot for form in forms(tool.schema) for slot in form}

    def sources(self, path: Path, value: Any) -> Iterator[Source]:
        slot = self._slots.get(path)
        if isinstance(value, dict) and value:
            for key, member in value.items():
                if slot:  # The keys of a free-form object are values too.
                    yield self._source(path, key, None)
                yield from self.sources((*path, key), member)
        elif isinstance(value, list) and value:
            for member in value:
                if isinstance(member, dict | list):
                    yield from self.sources((*path, 0), member)
                else:
                    yield self._source(path, member, slot.item if slot and slot.kind == "list" else None)
        else:
            yield self._source(path, value, slot)

    def _source(self, path: Path, value: Any, slot: Slot | None) -> Source:
        if not isinstance(value, bool) and _holds(self._task.request, value):
            return Source("request")
        if lent := self._lent.get(str(value)):
            return lent
        for offer in offered(slot, self._reading) if slot else ():
            if offer.origin == "request" and is_same(offer.value, value):
                return Source("request", detail=shorten(self._reading.between(offer.first, offer.last), 100))
        if slot and is_same(slot.default, value):
            return Source("schema", detail="its default")
        # Before the schema's other values: a result that steered the choice among them must not pass for the schema.
        if not isinstance(value, bool) and (source := self._earlier(value)):
            return source
        if slot and any(is_same(option, value) for option in (*slot.options, *slot.examples)):
            return Source("schema")
        shown = [given for example in self._examples for given in values_at(example.arguments, path)]
        if any(is_same(given, value) or (isinstance(given, list) and value in given) for given in shown):
            return Source("config", detail="one of the agent's examples")
        if value in ([], {}):
            return Source("schema", detail="empty")
        # In "now unblock it", the address is no invention: it has the source that it had in the earlier call.
        earlier = [] if isinstance(value, bool) else [*reversed(self._task.background)]
        return next(_given(earlier, value), Source("model"))

    def _earlier(self, value: Any) -> Source | None:
        """A call's result comes before a brief, and of briefs, the least trusted."""
        background = [call for call in self._task.background if not is_brief(call)]
        briefs = {call.id: call for call in self._task.background if is_brief(call)}
        calls = [*reversed(self._task.calls), *reversed(background)]
        for call in calls:
            known = call.result if call.state == CallState.SUCCEEDED else call.result or call.reason
            if known and _holds(known, value):
                return Source("result", call=call.id, tool=call.tool)
        if lent := next((source for source in _given(calls, value) if source.call in briefs), None):
            return lent
        if any(_given(background, value)):  # It keeps the source that it had in the thread, whoever else remembers it.
            return None
        holders = [call for call in briefs.values() if _holds(text_of(call), value)]
        doubted = max(holders, key=lambda call: call.trust.doubt, default=None)
        return Source("result", call=doubted.id, tool=doubted.tool) if doubted else None


def _given(calls: list[Call], value: Any) -> Iterator[Source]:
    """The sources that the value had as an argument of these calls."""
    for call in calls:
        yield from (source for name, source in call.sources.items() if is_same(call.arguments.get(name), value))


def _holds(text: str, value: object) -> bool:
    """Whether the value stands in the text whole: `10.0.0.1` is not in `10.0.0.15`, nor `example.com` in an address."""
    written = value if isinstance(value, str) else canonical(value)
    if not written.strip():
        return False
    for spelling in {written, json.dumps(written)[1:-1]}:
        if spelling not in text:
            continue
        if len(spelling) > 1000:
            return True
        whole = rf"(?:^|\\[nt]|[^\w.@/-]|(?:^|\W)\.){re2.escape(storable(spelling))}(?:$|[^\w.@/-]|[./-](?:$|\W))"
        if re2.search(whole, storable(text)):
            return True
    return False
