"""Loads one page in a fresh browser, and returns its content."""

import asyncio
import json
from base64 import b64decode
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from epicd.domain.errors import EpicdError, ForbiddenError, InvalidError, TooLargeError
from epicd.domain.transfers import MAX_BODY_BYTES, HttpReply, HttpRequest, TransferError
from epicd.domain.values import Json, shorten, storable
from epicd.tools.cancellations import CANCELLED
from epicd.tools.web import chromium, content
from epicd.tools.web.client import WebClient, display_url, status_error
from epicd.tools.web.interceptor import RequestInterceptor

_QUIET_SECONDS = 0.5
_LONGEST_SETTLING_SECONDS = 5  # a page that polls is never quiet
_LOADING = {"Page.frameStartedLoading": True, "Page.frameStoppedLoading": False}
_READ = f"""({{
    url: location.href, title: document.title,
    html: (document.documentElement?.outerHTML ?? "").slice(0, {MAX_BODY_BYTES + 1})
}})"""


async def visit(reach: WebClient, url: str, *, wait_for: str | None, screenshot: bool) -> Json:
    traffic = RequestInterceptor(reach, url)
    tab = _Tab(traffic)
    try:
        try:
            async with _while_wanted(reach), chromium.start(reach.use, tab.hear) as browser:
                await tab.open(browser)
                status = await tab.go(url, wait_for)
                page = await tab.evaluate(_READ)
                picture = await tab.picture() if screenshot else None
        except TimeoutError:
            raise TransferError(f"{tab.awaited} within the server's timeout", transient=True) from None
        finally:
            await traffic.close()
        return {"status": status} | await _result(reach, page, picture) | {"blocked": traffic.blocked}
    except EpicdError as error:
        if traffic.wrote:
            raise TransferError(f"{error}, after the page had sent a write of its own", in_doubt=True) from None
        raise


@asynccontextmanager
async def _while_wanted(reach: WebClient) -> AsyncIterator[None]:
    """Stop at the deadline or on cancellation, or a page's scripts could keep writing after the run ends."""
    limit, cancelled = asyncio.timeout_at(reach.deadline), False

    def stop() -> None:
        nonlocal cancelled
        if not limit.expired():
            cancelled = True
            limit.reschedule(0)

    try:
        async with limit:
            with reach.use.host.cancellations.on_cancel(reach.use.run.id, stop):
                yield
    except TimeoutError:
        if cancelled:
            raise TransferError(f"it was stopped: {CANCELLED}") from None
        raise


async def _result(reach: WebClient, page: Json, picture: bytes | None) -> Json:
    if len(page["html"]) > MAX_BODY_BYTES:
        raise TooLargeError(f"the page grew larger than {MAX_BODY_BYTES >> 20} MiB")
    text = await content.markdown_of(storable(page["html"]).encode(), "utf-8", page["url"], reach.seconds_left)
    result: Json = {"url": shorten(page["url"], 8192), "title": shorten(page["title"], 500), "text": text}
    if picture:
        result["screenshot"] = await reach.use.host.keep(reach.use.run, "screenshot.png", "image/png", picture)
    return result


class _Tab:
    _browser: chromium.Chromium
    _session: str

    def __init__(self, traffic: RequestInterceptor) -> None:
        self._traffic = traffic
        self._loading = True
        self._dismissals: list[asyncio.Task[None]] = []
        self.awaited = "Chromium did not start"

    def hear(self, event: str, about: Json) -> None:
        if event == "Fetch.requestPaused":
            self._traffic.take(self._browser, about)
        elif event == "Network.webSocketCreated":
            self._traffic.note_blocked(about["url"])
        elif event == "Page.javascriptDialogOpening":
            self._dismissals.append(asyncio.create_task(self._dismiss()))
        elif event == "Inspector.targetCrashed":
            self._browser.give_up("the page crashed the browser, most likely by using too much memory")
        elif event in _LOADING and about["frameId"] == self._traffic.frame:
            self._loading = _LOADING[event]

    async def open(self, browser: chromium.Chromium) -> None:
        self._browser = browser
        # Enable on the browser instead of the tab, to cover every frame and worker.
        await browser.ask("Fetch.enable", patterns=[{"urlPattern": "http://*"}, {"urlPattern": "https://*"}])
        await browser.ask("Browser.setDownloadBehavior", behavior="deny")
        target = self._traffic.frame = (await browser.ask("Target.createTarget", url="about:blank"))["targetId"]
        self._session = (await browser.ask("Target.attachToTarget", targetId=target, flatten=True))["sessionId"]
        await asyncio.gather(*(self._ask(f"{domain}.enable") for domain in ("Page", "Inspector", "Network")))
        # With no network interface, Chromium would tell pages that it is offline.
        online = {"offline": False, "latency": 1, "downloadThroughput": -1, "uploadThroughput": -1}
        with suppress(chromium.DevToolsError):
            await self._ask("Network.overrideNetworkState", **online)

    async def go(self, url: str, wait_for: str | None) -> int:
        self.awaited = "the page did not load"
        arrival = await self._ask("Page.navigate", url=url)
        self._status()
        if arrival.get("isDownload"):
            raise InvalidError(
                f"{display_url(url)} is a download, and not a page; http_request keeps one as an artifact"
            )
        if problem := arrival.get("errorText"):
            raise TransferError(f"Chromium could not show {display_url(url)}: {problem}")
        while self._loading:
            await self.evaluate("0", again=False)  # raises if the browser has gone
            await asyncio.sleep(0.05)
        if wait_for:
            self.awaited = f"nothing matched {wait_for}"
            while not await self.evaluate(f"!!document.querySelector({json.dumps(wait_for)})", again=False):
                self._status()
                await asyncio.sleep(0.05)
        self.awaited = "the page did not come to rest"
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_SETTLING_SECONDS):
                while self._loading or self._traffic.quiet_seconds < _QUIET_SECONDS:
                    await asyncio.sleep(0.05)
        return self._status()

    async def evaluate(self, script: str, *, again: bool = True) -> Any:
        """Run in an isolated world, safe from the page's scripts. Without `retry`, return None mid-navigation."""
        while True:
            try:
                world = await self._ask("Page.createIsolatedWorld", frameId=self._traffic.frame, worldName="epicd")
                context = world["executionContextId"]
                answer = await self._ask("Runtime.evaluate", expression=script, contextId=context, returnByValue=True)
                break
            except chromium.DevToolsError:
                if not again:
                    return None
                await asyncio.sleep(0.05)
        if "exceptionDetails" in answer:
            raise InvalidError(answer["result"].get("description", "the page cannot be read").partition("\n")[0])
        return answer["result"].get("value")

    async def picture(self) -> bytes:
        return b64decode((await self._ask("Page.captureScreenshot", format="png"))["data"])

    def _status(self) -> int:
        document = self._traffic.document
        if isinstance(document, ForbiddenError):
            raise TransferError(f"a redirect was not followed: {document}")
        if isinstance(document, EpicdError):
            raise document
        if isinstance(document, HttpReply) and document.status >= 400:
            raise status_error(HttpRequest("GET", document.url), document)
        return document.status if document else 0

    async def _dismiss(self) -> None:
        with suppress(EpicdError):
            await self._ask("Page.handleJavaScriptDialog", accept=False)

    async def _ask(self, method: str, **params: Any) -> Json:
        return await self._browser.ask(method, self._session, **params)
