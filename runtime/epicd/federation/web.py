"""Single HTTP requests for the web tools."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import httpx2

from epicd.domain.errors import UnavailableError, os_errors_as
from epicd.domain.transfers import MAX_BODY_BYTES, HttpReply, HttpRequest, Send, TransferError
from epicd.federation.outbound import Outbound, retry_after

_DEFAULTS = {"User-Agent": "epicd", "Accept": "*/*", "Accept-Encoding": "gzip, deflate"}
_CODINGS = ("identity", "gzip", "deflate")


@asynccontextmanager
async def open_client(
    allowlist: Callable[[], Iterable[str]], ca_file: Path | None, proxy: str | None
) -> AsyncIterator[Send]:
    with os_errors_as(UnavailableError, f"cannot use the ca_file {ca_file}"):
        certificates = ca_file.read_text("ascii", "ignore") if ca_file else None
        build = partial(Outbound(allowlist).client, certificates=certificates, compressed=True, proxy=proxy)
        client = await asyncio.to_thread(build)
    async with client:
        yield partial(_send, client)


async def _send(client: httpx2.AsyncClient, request: HttpRequest, deadline: float) -> HttpReply:
    sent = False

    async def note(event: str, about: dict[str, object]) -> None:
        nonlocal sent
        if event.endswith("send_request_headers.started"):
            sent = sent or getattr(about["request"], "method", None) != b"CONNECT"  # CONNECT only opens a proxy tunnel

    try:
        # Not built by the client, whose cookie jar would carry a cookie from one port of a host to another.
        headers = httpx2.Headers(_DEFAULTS, "utf-8")
        headers.update(request.headers)
        built = httpx2.Request(
            request.method, request.url, headers=headers, content=request.body, extensions={"trace": note}
        )
        async with asyncio.timeout_at(deadline):
            response = await client.send(built, stream=True, follow_redirects=False)
            try:
                return await _read_reply(response)
            finally:
                await response.aclose()
    except TimeoutError:
        cause, transient = "there was no whole answer within the server's timeout", True
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        cause = str(error) or "the connection was lost"
        cause = f"the proxy answered {cause}" if isinstance(error, httpx2.ProxyError) else cause
        transient = isinstance(error, httpx2.TransportError) and "CERTIFICATE_VERIFY_FAILED" not in cause
    start = "the request was sent, but" if sent else "the request was not sent:"
    raise TransferError(f"{start} {cause}", in_doubt=sent and request.writes, transient=transient)


async def _read_reply(response: httpx2.Response) -> HttpReply:
    # Nested encodings could take minutes to yield a byte.
    if (coding := response.headers.get("content-encoding", "").lower()) not in ("", *_CODINGS):
        raise ValueError(f"the reply is encoded as {coding[:50]}, which was not asked for")
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise ValueError(f"the reply is larger than {MAX_BODY_BYTES >> 20} MiB")
    return HttpReply(
        url=str(response.url),
        status=response.status_code,
        reason=response.reason_phrase,
        headers=tuple(response.headers.multi_items()),
        body=bytes(body),
        media_type=response.headers.get("content-type", "").partition(";")[0].strip().lower(),
        charset=response.charset_encoding,
        redirect=str(response.next_request.url) if response.next_request else None,
        retry_after=retry_after(response),
    )
