"""Intercepts the browser's requests and fetches the allowed ones. The browser has no other network access."""

import asyncio
from base64 import b64decode, b64encode
from contextlib import suppress

from epicd.domain.errors import EpicdError, ForbiddenError, TooLargeError, UnavailableError
from epicd.domain.transfers import HttpReply, HttpRequest, is_reserved_header
from epicd.domain.values import Json
from epicd.tools.web.chromium import Chromium
from epicd.tools.web.client import WebClient, check_url, display_url, same_origin

MAX_REQUESTS = 500
MAX_TOTAL_BYTES = 64 << 20
_MAX_CONCURRENT = 8
_MAX_LISTED = 20
_TRANSPORT_HEADERS = ("content-encoding", "content-length", "transfer-encoding")


class RequestInterceptor:
    def __init__(self, client: WebClient, url: str) -> None:
        self._client = client
        self._url = url
        self._slots = asyncio.Semaphore(_MAX_CONCURRENT)
        self._tasks: set[asyncio.Task[None]] = set()
        self._requests = self._bytes = 0
        self._last = 0.0
        self.frame = ""  # id of the main frame
        self.document: HttpReply | EpicdError | None = None  # outcome of the main frame's latest request
        self.blocked: list[str] = []
        self.wrote = False

    @property
    def quiet_seconds(self) -> float:
        return 0 if self._tasks else asyncio.get_running_loop().time() - self._last

    def handle(self, browser: Chromium, paused: Json) -> None:
        self._requests += 1
        if self._requests > MAX_REQUESTS:
            browser.abort(f"the page made more than {MAX_REQUESTS} requests")
            return
        task = asyncio.create_task(self._serve(browser, paused))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def note_blocked(self, url: str) -> None:
        if len(self.blocked) < _MAX_LISTED and display_url(url) not in self.blocked:
            self.blocked.append(display_url(url))

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _serve(self, browser: Chromium, paused: Json) -> None:
        """A redirect is returned to the browser, which then requests its target like any other resource."""
        answer: HttpReply | EpicdError
        try:
            answer = await self._fetch(_request(paused["request"]))
        except EpicdError as error:
            answer = error
        if isinstance(answer, ForbiddenError):
            self.note_blocked(paused["request"]["url"])
        elif isinstance(answer, TooLargeError):
            browser.abort(str(answer))
        if paused["resourceType"] == "Document" and paused.get("frameId") == self.frame:
            self.document = answer
        await _answer(browser, paused["requestId"], answer)
        self._last = asyncio.get_running_loop().time()

    async def _fetch(self, request: HttpRequest) -> HttpReply:
        check_url(self._client.ctx, request.url)
        self._count(len(request.body or b""))
        # One site's page must not act on another with the daemon's credentials.
        signed = all(same_origin(url, self._url) for url in (request.url, request.headers.get("origin", self._url)))
        async with self._slots:
            self.wrote = self.wrote or request.writes
            reply = await self._client.send(request, signed=signed)
        self._count(len(reply.body))
        return reply

    def _count(self, size: int) -> None:
        self._bytes += size
        if self._bytes > MAX_TOTAL_BYTES:
            raise TooLargeError(f"the page and its resources are larger than {MAX_TOTAL_BYTES >> 20} MiB")


async def _answer(browser: Chromium, request: str, answer: HttpReply | EpicdError) -> None:
    if isinstance(answer, HttpReply):
        with suppress(UnavailableError):  # Chromium rejected the headers, or dropped the request
            await browser.call("Fetch.fulfillRequest", requestId=request, **_fulfilment(answer))
            return
    with suppress(UnavailableError):
        await browser.call("Fetch.failRequest", requestId=request, errorReason="BlockedByClient")


def _request(asked: Json) -> HttpRequest:
    headers = {name.lower(): text for name, text in asked["headers"].items() if not is_reserved_header(name)}
    body = b"".join(b64decode(part.get("bytes", "")) for part in asked.get("postDataEntries", ()))
    return HttpRequest(asked["method"], asked["url"], headers, body or None)


def _fulfilment(reply: HttpReply) -> Json:
    headers = [{"name": name, "value": text} for name, text in reply.headers if name not in _TRANSPORT_HEADERS]
    return {
        "responseCode": reply.status,
        "responsePhrase": reply.reason or "-",
        "responseHeaders": headers,
        "body": b64encode(reply.body).decode(),
    }
