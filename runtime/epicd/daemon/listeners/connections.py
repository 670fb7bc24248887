"""Accepts a listener's connections within a limit, so that clients cannot use up the daemon's file descriptors."""

import asyncio
import logging
import resource
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Protocol

log = logging.getLogger(__name__)

_WANTED_DESCRIPTORS = 16384  # as in the systemd unit
_SHARE = 6  # each listener may use a sixth of the descriptors, which leaves the rest for servers and files
_SPARE = 8  # accepted beyond the limit, so that a client gets a 503 while every other connection is busy
_BACKLOG = 2048
_IDLE_SECONDS = 0.25  # a client that has only just connected may not have been read yet


class Connection(Protocol):
    heard_at: float  # on the monotonic clock
    on_close: Callable[[], object]

    @property
    def is_busy(self) -> bool:
        """Whether a whole request has arrived and its reply is not yet sent."""


def raise_descriptor_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _WANTED_DESCRIPTORS)), hard))


class Acceptor:
    """When it is full, it closes the connection that has been idle longest. asyncio would accept without a limit."""

    def __init__(self, limit: int) -> None:
        self._limit = min(limit, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // _SHARE)
        self._open: dict[socket.socket, Connection] = {}
        self._handshakes: set[asyncio.Task[None]] = set()

    @property
    def is_overloaded(self) -> bool:
        return len(self._open) > self._limit and sum(one.is_busy for one in self._open.values()) > self._limit

    async def run(self, listener: socket.socket, new: Callable[[], Connection], tls: ssl.SSLContext | None) -> None:
        listener.setblocking(False)
        listener.listen(_BACKLOG)
        failing = False
        while True:
            await _readable(listener)
            if self._is_full and not self._close_idlest():
                await asyncio.sleep(0.02)  # new clients wait in the kernel's backlog
            try:
                while not self._is_full:
                    self._serve(listener.accept()[0], new(), tls)
                    failing = False
            except (BlockingIOError, ConnectionError):
                pass
            except OSError as error:
                if not failing:
                    log.error("cannot accept a connection, and will try again: %s", error.strerror)
                failing = True
                await asyncio.sleep(0.1 if self._close_idlest() else 0.5)

    @property
    def _is_full(self) -> bool:
        return len(self._open) >= self._limit + _SPARE

    def _serve(self, client: socket.socket, connection: Connection, tls: ssl.SSLContext | None) -> None:
        async def handshake() -> None:
            assert isinstance(connection, asyncio.Protocol)
            try:
                await asyncio.get_running_loop().connect_accepted_socket(lambda: connection, client, ssl=tls)
            except OSError:
                forget()

        self._open[client] = connection
        forget = partial(self._open.pop, client, None)
        connection.on_close = forget
        self._handshakes.add(task := asyncio.create_task(handshake()))
        task.add_done_callback(self._handshakes.discard)

    def _close_idlest(self) -> bool:
        before = time.monotonic() - _IDLE_SECONDS
        idle = [client for client, one in self._open.items() if one.heard_at < before and not one.is_busy]
        if idle:
            client = min(idle, key=lambda one: self._open[one].heard_at)
            del self._open[client]
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)  # its transport then closes, even in a TLS handshake
        return bool(idle)


async def _readable(listener: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(listener, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(listener)
