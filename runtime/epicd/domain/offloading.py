"""Keeps work on large texts off the event loop."""

import asyncio
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
_INLINE_CHARACTERS = 20_000


async def off_loop_if_large(characters: int, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """For a small text, the hand-over to a thread would cost more than the work."""
    if characters > _INLINE_CHARACTERS:
        return await asyncio.to_thread(work, *args, **kwargs)
    return work(*args, **kwargs)
