"""Builds an answer from templates, with no model, so it says only what the results say."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from epicd.domain.calls import Call, CallState
from epicd.domain.values import parse_or_text, shorten
from epicd.policy.redaction import Redactor

RESULT_CHARACTERS = 1200
_NOTE_CHARACTERS = 600
_ITEMS = 10
_CALLS = 20
_STATE_TEXT = {
    CallState.HELD: "is held",
    CallState.RUNNING: "is running",
    CallState.FAILED: "failed",
    CallState.DENIED: "was denied, and did not run",
    CallState.EXPIRED: "expired, and did not run",
    CallState.UNKNOWN: "may or may not have run (say which with `epicctl runs resolve`)",
}


def quotable(calls: Sequence[Call], redactor: Redactor) -> list[Call]:
    """Prepares results for an answer that is redacted later, when a table's headings are no longer its first line."""
    return [call.with_output(redactor.quotable) for call in calls]


def local_answer(calls: Sequence[Call], notes: Sequence[str]) -> str:
    """Describes every call that did not succeed, and the first twenty that did."""
    succeeded = [call for call in calls if call.state is CallState.SUCCEEDED]
    left_out = {call.id for call in succeeded[_CALLS:]}
    lines = [describe(call) for call in calls if call.id not in left_out]
    noted = sum(bool(call.note) for call in succeeded[_CALLS:])
    lines += [f"{len(left_out)} more calls succeeded{f', {noted} with a note' * bool(noted)}."] if left_out else []
    return "\n".join([*lines, *notes]) or "There was nothing to do."


def describe_notes(calls: Sequence[Call]) -> list[str]:
    """For an answer that does not quote these calls' results. A note may say that the result is partial."""
    noted = [replace(call, result=None) for call in calls if call.note]
    return [local_answer(noted, ())] if noted else []


def describe(call: Call) -> str:
    note = call.note and f"\n  The server adds: {shorten(_fields(parse_or_text(call.note)), _NOTE_CHARACTERS)}"
    return _outcome(call) + (note or "")


def _outcome(call: Call) -> str:
    title = f"{call.tool} ({shorten(_fields(call.arguments), 200)})" if call.arguments else call.tool
    if call.state is CallState.SIMULATED:
        return f"{title} was not sent in this dry run; its tier is {call.tier}: {call.reason}"
    if call.state is not CallState.SUCCEEDED:
        return f"{title} {_STATE_TEXT[call.state]}" + (f": {call.reason}" if call.reason else "")
    if not call.result:
        return f"{title} succeeded: {call.reason}" if call.reason else f"{title} succeeded."
    lines = _lines(call.value)
    body = shorten("\n  ".join(lines), RESULT_CHARACTERS)
    return f"{title} gave:\n  {body}" if len(lines) > 1 else f"{title} gave: {body}"


def _lines(value: Any) -> list[str]:
    if isinstance(value, list):
        more = [f"and {len(value) - _ITEMS} more"] if len(value) > _ITEMS else []
        return [*(f"- {_fields(item)}" for item in value[:_ITEMS]), *more] or ["an empty list"]
    if isinstance(value, dict):
        return [_fields({key: item}) for key, item in value.items()] or ["an empty object"]
    return value[: RESULT_CHARACTERS + 1].strip().splitlines() if isinstance(value, str) else [json.dumps(value)]


def _fields(value: Any) -> str:
    """Text keeps its quotes, so that a result cannot pass for a line of the answer, and a field can be redacted."""
    if not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    pairs = (
        (json.dumps(key, ensure_ascii=False)[1:-1], json.dumps(item, ensure_ascii=False)) for key, item in value.items()
    )
    return ", ".join(f"{key}: {item}" for key, item in pairs)
