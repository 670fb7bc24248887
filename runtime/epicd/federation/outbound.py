"""HTTP clients that enforce the endpoint allowlist on each request and redirect, and limit the size of a reply."""

import ssl
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache

import httpx2

from epicd.domain import endpoints

MAX_REPLY_BYTES = 32 << 20
# A model on loopback is sent more data than a remote one, so HTTP_PROXY must not carry its prompts off the host.
_DIRECT = dict.fromkeys(f"all://{host}" for host in ("localhost", "127.0.0.0/8", "[::1]", "[::ffff:7f00:0]/104"))


class NotAllowedError(httpx2.RequestError):
    """The request was not sent."""


NOT_CONNECTED = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)


class Outbound:
    def __init__(self, allowlist: Callable[[], Iterable[str]]) -> None:
        self._allowlist = allowlist

    def client(
        self,
        headers: dict[str, str] | None = None,
        seconds: float = 30,
        certificates: str | None = None,
        *,
        compressed: bool = False,
        proxy: str | None = None,
    ) -> httpx2.AsyncClient:
        """With `certificates`, in PEM, no other authority is trusted.

        With `compressed`, a compressed reply is accepted, and the caller must limit what it decodes.
        With `proxy`, every request goes through that proxy, and the environment's proxies are ignored.
        """
        return httpx2.AsyncClient(
            headers={"Accept-Encoding": "identity", **(headers or {})},  # so the size limit also bounds memory
            timeout=httpx2.Timeout(seconds, read=None),  # streams stay open; each caller has a deadline of its own
            verify=ssl.create_default_context(cadata=certificates) if certificates else _tls(),
            proxy=proxy,
            mounts=None if proxy else _DIRECT,
            follow_redirects=True,
            max_redirects=5,
            event_hooks={
                "request": [self._check],
                "response": [_limit] if compressed else [_refuse_compression, _limit],
            },
        )

    def allows(self, url: str) -> bool:
        return endpoints.allowed(url, self._allowlist())

    async def _check(self, request: httpx2.Request) -> None:
        if not self.allows(str(request.url)):
            place = request.url.copy_with(query=None, userinfo=b"")
            raise NotAllowedError(f"{place} is not on the endpoint allowlist", request=request)


def describe_status(status: int) -> str:
    return f"it answered {status} {httpx2.codes.get_reason_phrase(status)}".strip()


def retry_after(response: httpx2.Response) -> float:
    """The Retry-After header in seconds, or 0."""
    text = response.headers.get("retry-after", "").strip()
    with suppress(ValueError, OverflowError):
        return float(text) if text.isdigit() else max(0.0, parsedate_to_datetime(text).timestamp() - time.time())
    return 0


@cache
def _tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


async def _refuse_compression(response: httpx2.Response) -> None:
    if response.headers.get("content-encoding", "identity").lower() != "identity":
        raise httpx2.DecodingError("the reply is compressed, which was not asked for", request=response.request)


async def _limit(response: httpx2.Response) -> None:
    # An event stream has no end, so its reader limits each event instead.
    asked = "text/event-stream" in response.request.headers.get("accept", "")
    endless = asked and response.headers.get("content-type", "").lower().startswith("text/event-stream")
    if not endless and isinstance(response.stream, httpx2.AsyncByteStream):
        response.stream = LimitedStream(response.stream, MAX_REPLY_BYTES, "the reply")


class LimitedStream(httpx2.AsyncByteStream):
    """Fails once `limit` bytes have arrived. A reader of events sets `received` to 0 after each event."""

    def __init__(self, stream: httpx2.AsyncByteStream, limit: int, subject: str) -> None:
        self._stream = stream
        self._limit = limit
        self._subject = subject
        self.received = 0

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self.received += len(chunk)
            if self.received > self._limit:
                raise httpx2.ReadError(f"{self._subject} is larger than {self._limit >> 20} MiB")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
