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

_MAX_PROCESSES = 2


@dataclass(frozen=True)
class RenderedFile:
    data: bytes
    warnings: list[str]


class Renderer:
    def __init__(self) -> None:
        self._pool = SubprocessPool(_MAX_PROCESSES, "give it less content, or its Server a longer timeout")

    async def render(self, request: RenderRequest, limit: timedelta) -> RenderedFile:
        """`limit` includes the time spent queueing."""
        if request.format == "md":
            return RenderedFile(await asyncio.to_thread(_as_markdown, request), [])
        if len(request.content) > MAX_CHARACTERS:
            raise TooLargeError(f"a {request.format} holds at most {MAX_CHARACTERS:,} characters; ask for Markdown")
        if missing := GROUPS["documents"].missing_packages():
            raise UnavailableError(f"a {request.format} needs {missing}")
        task, seconds = f"make the {request.format}", limit.total_seconds()
        result = await self._pool.run(f"{__package__}.worker:make", task, seconds, payload=request.model_dump_json())
        return RenderedFile(b64decode(result["data"]), result["warnings"])


def _as_markdown(request: RenderRequest) -> bytes:
    subtitle = request.subtitle.strip() and f"*{markdown.inline(request.subtitle)}*"
    summary = request.summary and f"## Summary\n\n{request.summary}"
    parts = (f"# {markdown.inline(request.title)}", subtitle, summary, request.content.removeprefix("\ufeff"))
    return ("\n\n".join(markdown.escape_invisible(part).strip("\n") for part in parts if part) + "\n").encode()
