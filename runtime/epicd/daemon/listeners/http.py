"""The HTTP server behind each listener."""

import asyncio
from contextlib import nullcontext, suppress
from typing import Any

import uvicorn
from starlette.types import ASGIApp, Receive, Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 256 << 10


class LimitedProtocol(HttpToolsProtocol):
    """Limits the size of a request's line and headers, which httptools does not."""

    _head_bytes = 0

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.access_log = False  # uvicorn's setting would also silence an embedding program's access log

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > MAX_HEAD_BYTES:
            self.transport.abort()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()


async def abort_connection(scope: Scope, receive: Receive) -> None:
    """Keeps the client from taking half a reply for the whole. uvicorn would abort too, but log an error."""
    scope["state"]["hang_up"]()
    with suppress(TimeoutError):
        async with asyncio.timeout(1):
            while (await receive())["type"] != "http.disconnect":
                pass


class HttpServer(uvicorn.Server):
    def __init__(self, app: ASGIApp, protocol: type[LimitedProtocol], connections: int, *, keep_alive: bool) -> None:
        config = uvicorn.Config(
            app,
            http=protocol,
            interface="asgi3",
            ws="none",
            lifespan="off",
            log_config=None,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            headers=[] if keep_alive else [("Connection", "close")],
            limit_concurrency=connections,
            timeout_keep_alive=60,
            timeout_graceful_shutdown=2,
        )
        super().__init__(config)
        self._stopped = asyncio.Event()

    def stop(self) -> None:
        self._stopped.set()

    async def main_loop(self) -> None:
        """uvicorn's loop would wake ten times a second."""
        await self.on_tick(0)
        await self._stopped.wait()

    def capture_signals(self) -> Any:
        return nullcontext()  # the daemon drains before it stops the server
