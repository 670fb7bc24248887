"""The context in the embedded model's prompt: the date, examples, earlier results and the request."""

import json
from collections.abc import Callable

from epicd.domain.calls import Call, CallState
from epicd.domain.chat import estimate_tokens
from epicd.domain.models import Embedder
from epicd.domain.planning import Task
from epicd.domain.values import shorten
from epicd.knowledge.excerpt import excerpt
from epicd.planner.rules.retrieved import is_retrieved, text_of
from epicd.planner.text.lexicon import REFERENCES
from epicd.planner.text.parsed_text import ParsedText
from epicd.planner.values import hints
from epicd.planner.values.filling import Filling

_SHOWN = 3  # the limit for each of: examples, background calls, and the request's own calls
_RESULT_TOKENS = 200
_LONG = 16  # words
_POINTING = REFERENCES - {"that"} | {"there"}


def prompt_context(
    task: Task, part: ParsedText, filling: Filling, embedder: Embedder, *, is_a_retry: bool
) -> Callable[[str], str]:
    """Returns a function that puts the part's text, or some of it, in this context."""
    is_dated = part.moments and any(slot.expects & hints.MOMENTS for slot in filling.slots)
    examples = [one for one in task.examples if one.tool == filling.tool.name][:_SHOWN]
    # A note can help to compose a query. Other values from retrieved context reach the model through the rules.
    composes = any(slot.takes_a_query or slot.kind == "literal" for slot in filling.slots)
    background = [call for call in task.background if composes or not is_retrieved(call)]
    calls = [call for call in (*background[-_SHOWN:], *task.calls[-_SHOWN:]) if call.result or call.reason]
    stands_alone = len(part.words) >= _LONG and not part.find(_POINTING)  # A small model would copy another part.
    lines = [
        is_dated and f"Today is {task.now:%A %Y-%m-%d}.",
        *(f"Example: {one.request} -> {json.dumps(one.arguments, ensure_ascii=False)}" for one in examples),
        *(_evidence(call, task.request, embedder) for call in calls),
        part.text != task.request and not stands_alone and f"Context: {task.request}",
    ]
    before = "".join(f"{line}\n" for line in lines if isinstance(line, str))
    return lambda request: f"{before}Request: {request}" + "\nCorrect the call that failed." * is_a_retry


def _evidence(call: Call, request: str, embedder: Embedder) -> str:
    succeeded = call.state is CallState.SUCCEEDED
    text = text_of(call) if is_retrieved(call) else call.result if succeeded else call.reason
    shown = excerpt(text or "", request, _RESULT_TOKENS, estimate_tokens, embedder)
    shown += f"\nThe server adds: {shorten(call.note, _RESULT_TOKENS)}" if call.note else ""
    made = f"{call.own_name or call.tool} {shorten(json.dumps(call.arguments, ensure_ascii=False), 600)}"
    return f"Note: {shown}" if is_retrieved(call) else f"{made} {'gave' if succeeded else call.state}: {shown}"
