"""Renders each document in a subprocess, which can be killed and frees its memory on exit."""

import asyncio
from base64 import b64decode
from dataclasses import dataclass
from datetime import timedelta

from epicd.config.documents.builtin import GROUPS
from epicd.domain import markdown
from epicd.domain.errors import TooLargeError, UnavailableError
from epicd.tools.documents.request import MAX_CHARACTERS, RenderRequest
from epicd.tools.subprocess_pool import SubprocessPool

_AT_ONCE = 2


@dataclass(frozen=True)
class RenderedFile:
    data: bytes
    warnings: list[str]


class Renderer:
    def __init__(self) -> None:
        self._lane = SubprocessPool(_AT_ONCE, "give it less content, or its Server a longer timeout")

    async def render(self, order: RenderRequest, limit: timedelta) -> RenderedFile:
        """`limit` includes the time spent queueing."""
        if order.format == "md":
            return RenderedFile(await asyncio.to_thread(_as_markdown, order), [])
        if len(order.content) > MAX_CHARACTERS:
            raise TooLargeError(f"a {order.format} holds at most {MAX_CHARACTERS:,} characters; ask for Markdown")
        if lack := GROUPS["documents"].missing_packages():
            raise UnavailableError(f"a {order.format} needs {lack}")
        task, seconds = f"make the {order.format}", limit.total_seconds()
        made = await self._lane.run(f"{__package__}.worker:make", task, seconds, order=order.model_dump_json())
        return RenderedFile(b64decode(made["data"]), made["warnings"])


def _as_markdown(order: RenderRequest) -> bytes:
    subtitle = order.subtitle.strip() and f"*{markdown.inline(order.subtitle)}*"
    summary = order.summary and f"## Summary\n\n{order.summary}"
    parts = (f"# {markdown.inline(order.title)}", subtitle, summary, order.content.removeprefix("\ufeff"))
    return ("\n\n".join(markdown.escape_invisible(part).strip("\n") for part in parts if part) + "\n").encode()
