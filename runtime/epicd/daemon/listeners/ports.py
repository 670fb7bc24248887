"""A TCP port that a reload can open, move and close."""

import asyncio
import socket
import ssl
from collections.abc import Callable

from epicd.config.documents.fields import listen_address
from epicd.daemon.listeners.http import HttpServer
from epicd.domain.errors import UnavailableError, os_errors_as

CommitOrAbort = Callable[[bool], None]  # true serves the new socket and closes the old; false closes the new


class Port:
    def __init__(self, purpose: str, server: Callable[[], HttpServer]) -> None:
        self._purpose = purpose
        self._new_server = server
        self._address: str | None = None
        self._version = ""
        self._listener: socket.socket | None = None
        self._server: HttpServer | None = None
        self._serving: set[asyncio.Task[None]] = set()

    def prepare(self, address: str | None, tls: ssl.SSLContext | None = None, version: str = "") -> CommitOrAbort:
        """Binds a new address at once. `version` must change whenever `tls` does."""
        if (address, version) == (self._address, self._version):
            return lambda _commit: None
        # A duplicate of the socket outlives the old server, so no client is refused during the swap.
        listener = self._listener.dup() if self._listener and address == self._address else self._bind(address)

        def finish(commit: bool) -> None:
            if commit:
                self._address, self._version = address, version
                self._serve(listener, tls)
            elif listener:
                listener.close()

        return finish

    async def close(self) -> None:
        self._serve(None, None)
        await asyncio.gather(*self._serving)

    def _serve(self, listener: socket.socket | None, tls: ssl.SSLContext | None) -> None:
        if self._server:
            self._server.stop()
        self._server, self._listener = None, listener
        if listener:
            self._server = self._new_server()
            self._server.config.load()
            self._server.config.ssl = tls
            self._serving.add(task := asyncio.create_task(self._server.serve_on(listener)))
            task.add_done_callback(self._serving.discard)

    def _bind(self, address: str | None) -> socket.socket | None:
        if address is None:
            return None
        host, port = listen_address(address)
        with os_errors_as(UnavailableError, f"cannot {self._purpose} on {address}"):
            listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # a reply's head and body are two writes
        return listener
