"""Async and blocking HTTP transports to a daemon's socket or URL."""

import asyncio
import os
import re
import ssl
import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx

from epicd.cli.client import default_socket
from epicd.domain.endpoints import Endpoint, is_loopback
from epicd.domain.errors import InvalidError, UnavailableError, os_errors_as
from epicd.python.operations import ClientRequest, error_from

StrPath = str | os.PathLike[str]
_CONNECT_SECONDS = 10


class _HttpTransport:
    reconnect_seconds = 60.0  # long enough for the daemon to restart

    def __init__(self, address: StrPath | None, token: str | None, ca: StrPath | None) -> None:
        self._address = address = os.fspath(default_socket() if address is None else address)
        is_url, secure = "://" in address, address.lower().startswith("https://")
        if is_url:
            _check_url(address, secure)
        if is_url and not re.fullmatch(r"[!-~]+", (token or "").strip()):
            raise InvalidError("a URL needs a token; `epicctl tokens create` makes one")
        if token and not is_url:
            raise InvalidError("a token goes with a URL; on a socket, you are known by your account")
        if ca and not secure:
            raise InvalidError("ca goes with an https:// URL")
        with os_errors_as(InvalidError, f"cannot use {ca} as ca"):
            tls = ssl.create_default_context(cafile=ca and Path(ca)) if secure else False
        self._base = address.rstrip("/") if is_url else "http://epicd"
        self._headers = {"authorization": f"Bearer {token.strip()}"} if token else {}
        # Each stream holds a connection, so there is no limit on them. No proxy is used.
        self._options: dict[str, Any] = {
            "uds": None if is_url else address,
            "verify": tls,
            "limits": httpx.Limits(max_connections=None),
        }

    def _httpx_arguments(self, request: ClientRequest) -> dict[str, Any]:
        return {
            "method": request.method,
            "url": self._base + request.target,
            "content": request.content,
            "headers": self._headers | request.headers,
            "timeout": httpx.Timeout(request.read_timeout, connect=_CONNECT_SECONDS),
        }

    @contextmanager
    def _mapping_errors(self) -> Iterator[None]:
        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            why = str(error) or "it timed out"
            raise UnavailableError(f"cannot reach epicd at {self._address}: {why}") from None
        except httpx.RequestError as error:
            why = type(error).__name__
            raise UnavailableError(f"epicd did not finish its reply ({why}), and may have acted on it") from None


class AsyncTransport(_HttpTransport):
    def __init__(self, address: StrPath | None, token: str | None, ca: StrPath | None) -> None:
        super().__init__(address, token, ca)
        self.http = httpx.AsyncClient(transport=httpx.AsyncHTTPTransport(**self._options), trust_env=False)

    async def exchange(self, request: ClientRequest) -> AsyncGenerator[bytes, None]:
        with self._mapping_errors():
            async with self.http.stream(**self._httpx_arguments(request)) as reply:
                if not reply.is_success:
                    raise error_from(reply.status_code, await reply.aread())
                yield b""
                async for piece in reply.aiter_bytes():
                    yield piece

    async def pause(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


class BlockingTransport(_HttpTransport):
    """These coroutines never suspend, so they need no event loop."""

    def __init__(self, address: StrPath | None, token: str | None, ca: StrPath | None) -> None:
        super().__init__(address, token, ca)
        self.http = httpx.Client(transport=httpx.HTTPTransport(**self._options), trust_env=False)

    async def exchange(self, request: ClientRequest) -> AsyncGenerator[bytes, None]:
        with self._mapping_errors(), self.http.stream(**self._httpx_arguments(request)) as reply:
            if not reply.is_success:
                raise error_from(reply.status_code, reply.read())
            yield b""
            for piece in reply.iter_bytes():
                yield piece

    async def pause(self, seconds: float) -> None:
        time.sleep(seconds)


def _check_url(url: str, secure: bool) -> None:
    try:
        host = Endpoint.parse(url).host
    except ValueError as error:
        raise InvalidError(str(error)) from None
    if urlsplit(url).query or urlsplit(url).fragment:
        raise InvalidError("the URL cannot hold ? or #")
    if not (secure or is_loopback(host)):
        raise InvalidError(f"a token sent to {host} would cross the network in the clear; use https://")
