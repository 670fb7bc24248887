"""Carries a request to the control API of a runtime in this process."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from urllib.parse import unquote

from starlette.types import Message, Scope

from epicd.daemon.embedded import EmbeddedDaemon
from epicd.daemon.listeners import peers
from epicd.domain.callers import Caller
from epicd.domain.errors import UnavailableError
from epicd.python.operations import ClientRequest, error_from


class InProcessTransport:
    reconnect_seconds = 0.0

    def __init__(self, daemon: EmbeddedDaemon, caller: Caller | None) -> None:
        """With no caller, requests are made as this process's account."""
        self._daemon = daemon
        self._caller = caller

    async def exchange(self, request: ClientRequest) -> AsyncGenerator[bytes, None]:
        async with aclosing(self._messages(request)) as messages:
            status = (await anext(messages))["status"]
            if status >= 300:
                raise error_from(status, b"".join([one.get("body", b"") async for one in messages]))
            yield b""
            async for message in messages:
                yield message.get("body", b"")

    async def pause(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def _messages(self, request: ClientRequest) -> AsyncGenerator[Message, None]:
        """As on the socket, a caller that disconnects ends a stream but cancels no other request."""
        unread: list[Message] = [{"type": "http.request", "body": request.content}]
        sent: asyncio.Queue[Message | None] = asyncio.Queue()
        gone, taken = asyncio.Event(), asyncio.Event()

        async def receive() -> Message:
            if not unread:
                await gone.wait()
            return unread.pop() if unread else {"type": "http.disconnect"}

        async def send(message: Message) -> None:
            sent.put_nowait(message)
            if message.get("more_body") and not gone.is_set():
                taken.clear()
                await taken.wait()

        serving = self._daemon.serve(self._scope(request), receive, send)
        serving.add_done_callback(lambda _: sent.put_nowait(None))
        try:
            while message := await sent.get():
                if sent.empty():
                    taken.set()
                yield message
                if message["type"] == "http.response.body" and not message.get("more_body"):
                    return
            raise UnavailableError("the runtime did not finish its reply, and may have acted on the request")
        finally:
            gone.set()
            taken.set()

    def _scope(self, request: ClientRequest) -> Scope:
        path, _, query = request.target.partition("?")
        headers = {"host": "epicd", **request.headers}
        return {
            "type": "http",
            "method": request.method,
            "path": unquote(path),
            "query_string": query.encode(),
            "headers": [(name.encode(), value.encode()) for name, value in headers.items()],
            "state": {"peer": self._caller} if self._caller else {"peer": peers.own_account(), "on_socket": True},
        }
