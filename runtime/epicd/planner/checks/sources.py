"""Works out where each argument of a call came from, whoever proposed the call."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import re2

from epicd.domain.calls import Call, CallState, Source, least_trusted
from epicd.domain.planning import Task
from epicd.domain.skills import Skill, loads_a_skill
from epicd.domain.tools import Tool
from epicd.domain.values import Json, canonical, shorten, storable
from epicd.planner.rules.retrieved import is_retrieved, text_of
from epicd.planner.text.parsed_text import MAX_REQUEST, ParsedText
from epicd.planner.text.words import refang
from epicd.planner.values.candidates import is_same, mentions
from epicd.planner.values.slots import Slot, leaves, values_at


def trace_sources(
    arguments: Json, tool: Tool, task: Task, lent: Mapping[str, Source] | None = None
) -> dict[str, Source]:
    """A value comes from the request only if the request contains it, or a fixed rule converts its words into it.

    `lent` holds the values known to come from retrieved context. They keep that source even if a more trusted text
    happens to contain them too.
    """
    tracer = SourceTracer(tool, task, lent)
    # With retrieved context, a list may mix sources of different trust. The least trusted must come first.
    calls = (*task.background, *task.calls) if any(map(is_retrieved, task.background)) else ()
    doubts = {call.id: call.trust.distrust for call in calls}
    sources = {}
    for name, value in arguments.items():
        found = [tracer.source(*leaf) for leaf in leaves(tool.described_schema, {name: value}, keys=True)]
        found.sort(key=lambda one: -doubts.get(one.call or "", 0))
        sources[name] = least_trusted(found or [Source("schema", detail="empty")])
    return sources


def skill_source(skill: Skill) -> Source:
    return Source("config", detail=f'the skill "{skill.name}"')


class SourceTracer:
    def __init__(self, tool: Tool, task: Task, lent: Mapping[str, Source] | None = None) -> None:
        self._task = task
        self._lent = lent or {}
        self._parsed = ParsedText(task.request[:MAX_REQUEST], task.now)
        self._examples = [example for example in task.examples if example.tool == tool.name]

    def source(self, slot: Slot, value: Any) -> Source:
        task, is_text = self._task, not isinstance(value, bool)
        if is_text and _contains(task.request, value):
            return Source("request")
        if lent := self._lent.get(str(value)):
            return lent
        for found in mentions(slot, value, self._parsed):
            return Source("request", detail=shorten(self._parsed.between(found.first, found.last), 100))
        if is_text and (whole := next((word for word in self._parsed.words if _is_part(value, word.text)), None)):
            return Source("request", detail=shorten(whole.text, 100))
        if is_same(slot.default, value):
            return Source("schema", detail="its default")
        # Check results before the schema's options: a result that steered the choice must not pass for the schema.
        if is_text and (source := self._earlier(value)):
            return source
        if any(is_same(option, value) for option in (*slot.options, *slot.examples)):
            return Source("schema")
        shown = [given for example in self._examples for given in values_at(example.arguments, slot.path)]
        if any(is_same(given, value) or (isinstance(given, list) and value in given) for given in shown):
            return Source("config", detail="one of the agent's examples")
        # In "now unblock it", the address keeps the source that it had in the earlier call.
        inherited = _past_sources([*reversed(task.background)] if is_text else [], value)
        written = (skill_source(skill) for skill in task.skills if is_text and _contains(skill.body, value))
        return next(inherited, None) or next(written, Source("model"))

    def _earlier(self, value: Any) -> Source | None:
        """The result that contains the value. Calls come first, then the least trusted retrieved context."""
        background = [call for call in self._task.background if not is_retrieved(call)]
        retrieved = {call.id: call for call in self._task.background if is_retrieved(call)}
        calls = [*reversed(self._task.calls), *reversed(background)]
        for call in calls:
            known = call.result if call.state == CallState.SUCCEEDED else call.result or call.reason
            if known and _contains(known, value) and not (self._task.skills and loads_a_skill(call)):
                return Source("result", call=call.id, tool=call.tool)
        if lent := next((source for source in _past_sources(calls, value) if source.call in retrieved), None):
            return lent
        if any(
            _past_sources(background, value)
        ):  # The value keeps its source from the thread, even if a memory has it.
            return None
        holders = [call for call in retrieved.values() if _contains(text_of(call), value)]
        doubted = max(holders, key=lambda call: call.trust.distrust, default=None)
        return Source("result", call=doubted.id, tool=doubted.tool) if doubted else None


def _past_sources(calls: Sequence[Call], value: Any) -> Iterator[Source]:
    """The sources that the value had as an argument of these calls."""
    for call in calls:
        yield from (source for name, source in call.sources.items() if is_same(call.arguments.get(name), value))


def _is_part(value: object, word: str) -> bool:
    """Whether the value is part of the word, as `88` is of `org/repo#88`. `0.2` is no part of `192.0.2.15`."""
    part, whole = str(value), refang(word)
    if not part or part not in whole or len(whole) > 2048:
        return False
    if re2.fullmatch(r"\d+x\d+", storable(whole)):  # `1280x720`
        return part in whole.split("x")
    if (lines := re2.search(r"(?::|#L)(\d+)-L?(\d+)$", storable(whole))) and part in lines.groups():  # `app.py:40-55`
        return True
    before = r"^|[/#@:=?&,]|\D\.|\bv" if part[0].isdigit() else r"^|[/#@:=?&,.]"
    after = r"$|[/#@:=?&,]|\.\D"
    return bool(re2.search(rf"(?:{before}){re2.escape(storable(part))}(?:{after})", storable(whole)))


def _contains(text: str, value: object) -> bool:
    """Whether the text contains the whole value: `10.0.0.1` is not in `10.0.0.15`, nor `example.com` in an address."""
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
