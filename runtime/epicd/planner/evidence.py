"""Results as a model is shown them: screened, and cut to size."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from epicd.domain.calls import Call
from epicd.domain.values import shorten
from epicd.policy import screening

Excerpt = Callable[[str, str, int], Awaitable[str]]  # (text, query, max tokens) -> excerpt


def as_models_see(call: Call) -> Call:
    """Removes the sentences that look like prompt injection."""
    if not call.signals:
        return call
    reason = call.reason and screening.without_injections(call.reason)
    return replace(call.with_output(screening.without_injections), reason=reason)


async def excerpted(excerpt: Excerpt, calls: Sequence[Call], query: str, tokens: int) -> list[Call]:
    async def cut(call: Call) -> Call:
        if call.note and len(call.note) > 3 * tokens:
            call = replace(call, note=shorten(call.note, 3 * tokens))
        if call.result is None or len(call.result) <= 3 * tokens:
            return call
        return replace(call, result=await excerpt(call.result, query, tokens))

    return [await cut(call) for call in calls]
