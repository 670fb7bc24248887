"""Decodes the body of an HTTP reply as text."""

import re
from base64 import b64encode

from epicd.domain.errors import InvalidError
from epicd.domain.transfers import HttpReply
from epicd.tools.subprocess_pool import run_in_subprocess

_TEXT = re.compile(r"text/.*|.*[/+-](json|ndjson|xml|yaml|toml|javascript|urlencoded)")


def is_html(reply: HttpReply) -> bool:
    return reply.media_type in ("text/html", "application/xhtml+xml")


def is_text(reply: HttpReply) -> bool:
    """Also sniff the body: servers send text files with an unknown suffix as octet-stream."""
    if reply.media_type in ("", "application/octet-stream"):
        return b"\0" not in reply.body and "\ufffd" not in text_of(reply)
    return not reply.body or bool(_TEXT.fullmatch(reply.media_type[:200]))


def text_of(reply: HttpReply) -> str:
    try:
        return reply.body.decode(reply.charset or "utf-8", "replace").removeprefix("\ufeff")
    except (LookupError, ValueError):
        raise InvalidError(f'the reply names the charset "{reply.charset}", which is unknown') from None


async def markdown_of(html: bytes, charset: str | None, url: str, seconds: float) -> str:
    page = {"html": b64encode(html).decode(), "charset": charset, "url": url}
    return str(await run_in_subprocess("epicd.tools.web.markdown:convert", "read the page", seconds, **page))
