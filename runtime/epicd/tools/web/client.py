"""Sends the HTTP requests of one tool call, within the endpoint allowlist."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from epicd.config.documents.web_and_mail import WebConfig
from epicd.domain.endpoints import Endpoint, allowed
from epicd.domain.errors import ForbiddenError
from epicd.domain.transfers import HttpReply, HttpRequest, Send, TransferError
from epicd.domain.values import shorten
from epicd.tools.base import ToolContext

Connect = Callable[[Callable[[], Iterable[str]], Path | None, str | None], AbstractAsyncContextManager[Send]]

MAX_REDIRECTS = 10
_TRANSIENT = (408, 429, 500, 502, 503, 504)
_NOT_ACTED_ON = (501, 503)


def check_url(ctx: ToolContext, url: str) -> None:
    try:
        wanted = Endpoint.parse(url)
    except ValueError as error:
        raise ForbiddenError(f"the URL is refused: {error}") from None
    if not allowed(url, _allowlist(ctx)):
        raise ForbiddenError(
            f"{display_url(url)} is not on the endpoint allowlist; to allow it, add "
            f'"{wanted.scheme}://{urlsplit(url).netloc}" to the endpoints of the Runtime, '
            f'or to web.endpoints of "{ctx.server.name}"'
        )
    if ctx.run.envelope.endpoints is not None and not allowed(url, ctx.run.envelope.endpoints):
        raise ForbiddenError(f"{display_url(url)} is outside the endpoints that this run was narrowed to")


def display_url(url: str) -> str:
    """Drop the query, which may hold a token."""
    return shorten(url.partition("?")[0].partition("#")[0], 200)


def settings(ctx: ToolContext) -> WebConfig:
    return ctx.server.web or WebConfig()


def status_error(request: HttpRequest, reply: HttpReply, detail: str = "") -> TransferError:
    """A server that fails during a write may have applied part of it."""
    return TransferError(
        f"{display_url(reply.url)} answered {reply.status} {reply.reason}".strip() + (f": {detail}" if detail else ""),
        in_doubt=request.writes and reply.status >= 500 and reply.status not in _NOT_ACTED_ON,
        transient=reply.status in _TRANSIENT,
        wait=reply.retry_after,
    )


@dataclass(frozen=True)
class WebClient:
    ctx: ToolContext
    deadline: float  # on the event loop's clock
    _send: Send

    @property
    def seconds_left(self) -> float:
        return self.deadline - asyncio.get_running_loop().time()

    async def send(self, request: HttpRequest, *, signed: bool = True) -> HttpReply:
        """Every web tool's request passes here. `signed` adds the headers configured for the URL."""
        check_url(self.ctx, request.url)
        headers = {name.lower(): text for name, text in request.headers.items()}
        for url, configured in settings(self.ctx).headers.items():
            if signed and allowed(request.url, [url]):
                headers |= {name.lower(): text for name, text in configured.items()}
        return await self._send(replace(request, headers=headers), self.deadline)

    async def follow(self, request: HttpRequest) -> HttpReply:
        """Follow redirects, except for a write: it was approved for one URL, and may have taken effect there."""
        for _ in range(MAX_REDIRECTS + 1):
            reply = await self.send(request)
            if not reply.redirect or request.writes:
                return reply
            try:
                check_url(self.ctx, reply.redirect)
            except ForbiddenError as error:
                raise TransferError(f"a redirect was not followed: {error}") from None
            # Any header may be a credential.
            stays = same_origin(reply.redirect, request.url)
            request = HttpRequest(request.method, reply.redirect, request.headers if stays else {})
        raise TransferError(f"there were more than {MAX_REDIRECTS} redirects")


@asynccontextmanager
async def open_client(connect: Connect, ctx: ToolContext) -> AsyncIterator[WebClient]:
    deadline = asyncio.get_running_loop().time() + ctx.server.timeout.total_seconds()
    web = settings(ctx)
    ca_file = ctx.host.current().config.root / web.ca_file if web.ca_file else None
    async with connect(partial(_allowlist, ctx), ca_file, web.proxy) as send:
        yield WebClient(ctx, deadline, send)


def _allowlist(ctx: ToolContext) -> tuple[str, ...]:
    """Not `config.endpoints`: a request to an MCP server or a provider would bypass the gate."""
    return (*ctx.host.current().config.runtime.endpoints, *settings(ctx).endpoints)


def same_origin(url: str, valid: str) -> bool:
    return allowed(url, [str(replace(Endpoint.parse(valid), path=()))])
