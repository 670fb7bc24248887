"""The HTTP server behind each listener."""

import asyncio
import socket
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from epicd.daemon.listeners import replies
from epicd.daemon.listeners.connections import Acceptor

MAX_HEAD_BYTES = 256 << 10


class LimitedProtocol(HttpToolsProtocol):
    """Limits the size of a request's line and headers, which httptools does not."""

    _head_bytes = 0
    on_close: Callable[[], object]

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.access_log = False  # uvicorn's setting would also silence an embedding program's access log
        self.heard_at = time.monotonic()
        self._is_arriving = False

    @property
    def is_busy(self) -> bool:
        if self.cycle is None:
            return False
        if self.cycle.response_complete:
            return not self.transport.is_closing() and self.transport.get_write_buffer_size() > 0
        return not self._is_arriving or self.flow.read_paused

    def connection_lost(self, exc: Exception | None) -> None:
        self.on_close()
        super().connection_lost(exc)

    def on_message_begin(self) -> None:
        self._is_arriving = True
        super().on_message_begin()

    def on_response_complete(self) -> None:
        self.heard_at = time.monotonic()
        super().on_response_complete()

    def data_received(self, data: bytes) -> None:
        self.heard_at = time.monotonic()
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > MAX_HEAD_BYTES:
            self.transport.abort()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes, self._is_arriving = 0, False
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
            self._unless_overloaded,
            http=protocol,
            interface="asgi3",
            ws="none",
            lifespan="off",
            log_config=None,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            headers=[] if keep_alive else [("Connection", "close")],
            timeout_keep_alive=60,
            timeout_graceful_shutdown=2,
        )
        super().__init__(config)
        self._app, self._protocol = app, protocol
        self._acceptor = Acceptor(connections)
        self._stopped = asyncio.Event()

    async def serve_on(self, listener: socket.socket) -> None:
        """Serves until `stop`, and closes the listener."""
        self._listener = listener
        await self.serve([])

    def stop(self) -> None:
        self._stopped.set()

    async def main_loop(self) -> None:
        """uvicorn's loop would wake ten times a second."""
        await self.on_tick(0)
        with self._listener:
            accepting = asyncio.create_task(self._acceptor.run(self._listener, self._connection, self.config.ssl))
            try:
                await self._stopped.wait()
            finally:
                accepting.cancel()
                await asyncio.wait([accepting])

    def _connection(self) -> LimitedProtocol:
        return self._protocol(config=self.config, server_state=self.server_state, app_state=self.lifespan.state)

    async def _unless_overloaded(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (replies.overloaded() if self._acceptor.is_overloaded else self._app)(scope, receive, send)

    def capture_signals(self) -> Any:
        return nullcontext()  # the daemon drains before it stops the server
