"""The `web` group: `web_fetch`, `http_request` and `browser_navigate`."""

import asyncio
import json
import re
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import Field, WithJsonSchema, model_validator

from epicd.config.documents.fields import checked_by
from epicd.domain.errors import EpicdError, InvalidError
from epicd.domain.transfers import HttpReply, HttpRequest, check_header_name, check_header_value
from epicd.domain.values import Json, parse_or_text, shorten
from epicd.tools.base import Arguments, Builtin, ToolContext, ToolGroup
from epicd.tools.web import chromium, content
from epicd.tools.web.client import Connect, check_url, display_url, open_client, status_error
from epicd.tools.web.visit import visit

_MAX_BROWSERS = 2
_Headers = dict[Annotated[str, checked_by(check_header_name)], Annotated[str, checked_by(check_header_value)]]


class _Page(Arguments):
    url: str = Field(max_length=8192)
    """The URL of the page."""


class _Visit(_Page):
    screenshot: bool = False
    """Also take a screenshot."""
    wait_for: str | None = Field(default=None, max_length=500)
    """A CSS selector that must appear first."""


class _HttpRequest(Arguments):
    url: str = Field(max_length=8192)
    """The URL."""
    method: Literal["GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"] = "GET"
    """The HTTP method."""
    headers: _Headers = Field(default_factory=dict, max_length=100)
    """HTTP headers."""
    body: Annotated[Any, WithJsonSchema({"type": ["string", "object", "array"]})] = None
    """The text or JSON to send."""

    @model_validator(mode="after")
    def _only_a_write_has_a_body(self) -> Self:
        if self.body and not self.request.writes:
            raise ValueError(f"a {self.method} has no body; set method to POST, PUT or PATCH")
        return self

    @property
    def request(self) -> HttpRequest:
        if self.body is None:
            return HttpRequest(self.method, self.url, self.headers)
        text = self.body if isinstance(self.body, str) else json.dumps(self.body)
        kind = "application/json" if isinstance(parse_or_text(text), dict | list) else "text/plain; charset=utf-8"
        return HttpRequest(self.method, self.url, {"content-type": kind} | self.headers, text.encode())


def group(connect: Connect) -> ToolGroup:
    browsers = asyncio.Semaphore(_MAX_BROWSERS)

    async def navigate(ctx: ToolContext, page: _Visit) -> Json:
        async with browsers, open_client(connect, ctx) as client:
            return await visit(client, page.url, wait_for=page.wait_for, screenshot=page.screenshot)

    fetch, request = partial(_fetch, connect), partial(_request, connect)
    browsing = "Open a web page in a browser, which runs its JavaScript and can take a screenshot."
    return ToolGroup(
        Builtin("web_fetch", "Fetch a web page from a URL and read its text.", _Page, fetch, _allowed),
        Builtin("http_request", "Send an HTTP request to an API.", _HttpRequest, request, _allowed),
        Builtin("browser_navigate", browsing, _Visit, navigate, _can_browse),
    )


async def _allowed(ctx: ToolContext, args: _Page | _HttpRequest) -> None:
    check_url(ctx, args.url)


async def _can_browse(ctx: ToolContext, page: _Visit) -> None:
    check_url(ctx, page.url)
    await asyncio.to_thread(chromium.command, ctx)


async def _fetch(connect: Connect, ctx: ToolContext, page: _Page) -> str:
    request = HttpRequest("GET", page.url)
    async with open_client(connect, ctx) as client:
        reply = await client.follow(request)
    if reply.status >= 300:
        raise status_error(request, reply)
    if content.is_html(reply):
        return await content.markdown_of(reply.body, reply.charset, reply.url, client.seconds_left)
    if not content.is_text(reply):
        url, kind = display_url(reply.url), reply.media_type or "binary"
        raise InvalidError(f"{url} is {kind}, and not text; http_request keeps such a file as an artifact")
    return content.text_of(reply)


async def _request(connect: Connect, ctx: ToolContext, args: _HttpRequest) -> Json:
    request = args.request
    async with open_client(connect, ctx) as client:
        reply = await client.follow(request)
    if reply.status >= 400:
        raise status_error(request, reply, shorten(reply.body[:4000].decode(errors="replace").strip(), 1000))
    headers = {name: text for name, text in reply.headers if name != "set-cookie"}
    result = {"status": reply.status, "url": reply.url, "headers": headers}
    try:
        return result | await _body(ctx, reply)
    except EpicdError as error:  # the request has already had its effect
        return result | {"body_error": str(error)}


async def _body(ctx: ToolContext, reply: HttpReply) -> Json:
    with suppress(InvalidError):  # text in an unknown charset is saved as a file
        if content.is_text(reply):
            text = content.text_of(reply)
            return {"body": await asyncio.to_thread(parse_or_text, text) if reply.media_type.endswith("json") else text}
    name = re.sub(r"[^\w.-]+", "_", unquote(urlsplit(reply.url).path.rpartition("/")[2]))[-100:].lstrip(".")
    kind = reply.media_type if re.fullmatch(r"[\w.+-]+/[\w.+-]+", reply.media_type) else "application/octet-stream"
    return {"file": await ctx.host.save_file(ctx.run, name or "download", kind, reply.body)}
