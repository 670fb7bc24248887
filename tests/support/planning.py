"""Drives the planner through a request, step by step, as the agent loop does. With no `language`, by the rules."""

import json
from datetime import UTC, datetime
from functools import cache

from tests.support.models import loaded

from epicd.domain.calls import Call, CallState
from epicd.domain.planning import Stop, Task
from epicd.domain.schemas import argument_fault
from epicd.domain.tools import Tool
from epicd.planner.model.query_writer import reply_to
from epicd.planner.planner import ModelHandoff, Planner
from epicd.planner.queries.model_prompts import ModelNeededError

NOW = datetime(2031, 3, 12, 9, 30, tzinfo=UTC)  # a Wednesday


def tool(name, description, required="", /, **properties):
    """Each property is a type's name or a schema."""
    schemas = {key: {"type": value} if isinstance(value, str) else value for key, value in properties.items()}
    return Tool("", name, description, {"type": "object", "properties": schemas, "required": required.split()})


@cache
def planner():
    return Planner(loaded().embedder)


class HandedOverError(Exception):
    """The quick path left the request to a model."""


def choosing(task, language, attempt):
    """With no `language`, only the rules write queries."""
    while True:
        try:
            return attempt()
        except ModelNeededError as error:
            task.replies[error.prompt] = reply_to(language, error.prompt) if language else None


def plan(task, language):
    if not isinstance(step := choosing(task, language, lambda: planner().plan(task)), ModelHandoff):
        return step
    if not step.needs_no_model and not language:
        raise HandedOverError(task.request)
    written = step.ruled if step.needs_no_model else step.write(language)
    return choosing(task, language, lambda: step.check(written))


def run(request, tools, outcomes=None, language=None, **task):
    """The calls, and the Stop. An outcome is a tool's result, or a function from arguments to (state, text)."""
    calls = []
    while not isinstance(step := plan(Task(request, tools, NOW, tuple(calls), **task), language), Stop):
        assert len(calls) < 10, "the planner does not stop"
        assert argument_fault(next(one.schema for one in tools if one.name == step.tool), step.arguments) is None
        outcome = (outcomes or {}).get(step.tool, "ok")
        state, text = outcome(step.arguments) if callable(outcome) else ("succeeded", outcome)
        text = text if isinstance(text, str) else json.dumps(text)
        ending = {"result" if state == "succeeded" else "reason": text}
        calls.append(Call(id=f"c{len(calls)}", state=CallState(state), **vars(step), **ending))
    return calls, step


def made(*arguments, **options):
    return [(call.tool, call.arguments) for call in run(*arguments, **options)[0]]
