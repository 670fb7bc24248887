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


async def visit(client: WebClient, url: str, *, wait_for: str | None, screenshot: bool) -> Json:
    interceptor = RequestInterceptor(client, url)
    tab = _Tab(interceptor)
    try:
        try:
            async with _until_stopped(client), chromium.start(client.ctx, tab.on_event) as browser:
                await tab.open(browser)
                status = await tab.navigate(url, wait_for)
                page = await tab.evaluate(_READ)
                picture = await tab.picture() if screenshot else None
        except TimeoutError:
            raise TransferError(f"{tab.timeout_reason} within the server's timeout", transient=True) from None
        finally:
            await interceptor.close()
        return {"status": status} | await _result(client, page, picture) | {"blocked": interceptor.blocked}
    except EpicdError as error:
        if interceptor.wrote:
            raise TransferError(f"{error}, after the page had sent a write of its own", in_doubt=True) from None
        raise


@asynccontextmanager
async def _until_stopped(client: WebClient) -> AsyncIterator[None]:
    """Stop at the deadline or on cancellation, or a page's scripts could keep writing after the run ends."""
    limit, cancelled = asyncio.timeout_at(client.deadline), False

    def stop() -> None:
        nonlocal cancelled
        if not limit.expired():
            cancelled = True
            limit.reschedule(0)

    try:
        async with limit:
            with client.ctx.host.cancellations.on_cancel(client.ctx.run.id, stop):
                yield
    except TimeoutError:
        if cancelled:
            raise TransferError(f"it was stopped: {CANCELLED}") from None
        raise


async def _result(client: WebClient, page: Json, picture: bytes | None) -> Json:
    if len(page["html"]) > MAX_BODY_BYTES:
        raise TooLargeError(f"the page grew larger than {MAX_BODY_BYTES >> 20} MiB")
    text = await content.markdown_of(storable(page["html"]).encode(), "utf-8", page["url"], client.seconds_left)
    result: Json = {"url": shorten(page["url"], 8192), "title": shorten(page["title"], 500), "text": text}
    if picture:
        result["screenshot"] = await client.ctx.host.save_file(client.ctx.run, "screenshot.png", "image/png", picture)
    return result


class _Tab:
    _browser: chromium.Chromium
    _session: str

    def __init__(self, interceptor: RequestInterceptor) -> None:
        self._interceptor = interceptor
        self._loading = True
        self._dismissals: list[asyncio.Task[None]] = []
        self.timeout_reason = "Chromium did not start"

    def on_event(self, event: str, params: Json) -> None:
        if event == "Fetch.requestPaused":
            self._interceptor.handle(self._browser, params)
        elif event == "Network.webSocketCreated":
            self._interceptor.note_blocked(params["url"])
        elif event == "Page.javascriptDialogOpening":
            self._dismissals.append(asyncio.create_task(self._dismiss()))
        elif event == "Inspector.targetCrashed":
            self._browser.abort("the page crashed the browser, most likely by using too much memory")
        elif event in _LOADING and params["frameId"] == self._interceptor.frame:
            self._loading = _LOADING[event]

    async def open(self, browser: chromium.Chromium) -> None:
        self._browser = browser
        # Enable on the browser instead of the tab, to cover every frame and worker.
        await browser.call("Fetch.enable", patterns=[{"urlPattern": "http://*"}, {"urlPattern": "https://*"}])
        await browser.call("Browser.setDownloadBehavior", behavior="deny")
        target = self._interceptor.frame = (await browser.call("Target.createTarget", url="about:blank"))["targetId"]
        self._session = (await browser.call("Target.attachToTarget", targetId=target, flatten=True))["sessionId"]
        await asyncio.gather(*(self._call(f"{domain}.enable") for domain in ("Page", "Inspector", "Network")))
        # With no network interface, Chromium would tell pages that it is offline.
        online = {"offline": False, "latency": 1, "downloadThroughput": -1, "uploadThroughput": -1}
        with suppress(chromium.DevToolsError):
            await self._call("Network.overrideNetworkState", **online)

    async def navigate(self, url: str, wait_for: str | None) -> int:
        self.timeout_reason = "the page did not load"
        arrival = await self._call("Page.navigate", url=url)
        self._status()
        if arrival.get("isDownload"):
            raise InvalidError(
                f"{display_url(url)} is a download, and not a page; http_request keeps one as an artifact"
            )
        if problem := arrival.get("errorText"):
            raise TransferError(f"Chromium could not show {display_url(url)}: {problem}")
        while self._loading:
            await self.evaluate("0", retry=False)  # raises if the browser has gone
            await asyncio.sleep(0.05)
        if wait_for:
            self.timeout_reason = f"nothing matched {wait_for}"
            while not await self.evaluate(f"!!document.querySelector({json.dumps(wait_for)})", retry=False):
                self._status()
                await asyncio.sleep(0.05)
        self.timeout_reason = "the page did not settle"
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_SETTLING_SECONDS):
                while self._loading or self._interceptor.quiet_seconds < _QUIET_SECONDS:
                    await asyncio.sleep(0.05)
        return self._status()

    async def evaluate(self, script: str, *, retry: bool = True) -> Any:
        """Run in an isolated world, safe from the page's scripts. Without `retry`, return None mid-navigation."""
        while True:
            try:
                world = await self._call("Page.createIsolatedWorld", frameId=self._interceptor.frame, worldName="epicd")
                context = world["executionContextId"]
                answer = await self._call("Runtime.evaluate", expression=script, contextId=context, returnByValue=True)
                break
            except chromium.DevToolsError:
                if not retry:
                    return None
                await asyncio.sleep(0.05)
        if "exceptionDetails" in answer:
            raise InvalidError(answer["result"].get("description", "the page cannot be read").partition("\n")[0])
        return answer["result"].get("value")

    async def picture(self) -> bytes:
        return b64decode((await self._call("Page.captureScreenshot", format="png"))["data"])

    def _status(self) -> int:
        document = self._interceptor.document
        if isinstance(document, ForbiddenError):
            raise TransferError(f"a redirect was not followed: {document}")
        if isinstance(document, EpicdError):
            raise document
        if isinstance(document, HttpReply) and document.status >= 400:
            raise status_error(HttpRequest("GET", document.url), document)
        return document.status if document else 0

    async def _dismiss(self) -> None:
        with suppress(EpicdError):
            await self._call("Page.handleJavaScriptDialog", accept=False)

    async def _call(self, method: str, **params: Any) -> Json:
        return await self._browser.call(method, self._session, **params)
