"""HTTP over the daemon's socket. Uses the standard library's client, which is the quickest to import."""

import json
import os
import re
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from epicd.config import paths
from epicd.domain.errors import EpicdError, UnavailableError
from epicd.domain.values import Json

_TIMEOUT_SECONDS = 600


def default_socket() -> Path:
    """The user's own daemon if there is one, else the service's."""
    own = paths.socket_path()
    has_own = "EPICD_SOCKET" in os.environ or os.path.lexists(own)
    return paths.SERVICE_SOCKET if not has_own and os.path.lexists(paths.SERVICE_SOCKET) else own


def route(*parts: str) -> str:
    return "/v1/" + "/".join(quote(part, safe="", errors="replace") for part in parts)


def json_headers() -> dict[str, str]:
    headers = {"Content-Type": "application/json", "Accept": "*/*"}
    if re.fullmatch(r"[0-9a-f-]+", trace := os.environ.get("TRACEPARENT", "")):
        headers["traceparent"] = trace
    return headers


class ControlClient:
    def __init__(self, path: Path, timeout: float = _TIMEOUT_SECONDS) -> None:
        self.path = path
        self._timeout = timeout

    def get(self, target: str, **query: object) -> Any:
        with self.open("GET", target, query) as reply:
            return json.load(reply)

    def post(self, target: str, /, **body: object) -> Any:
        with self.open("POST", target, {}, {key: value for key, value in body.items() if value is not None}) as reply:
            return json.load(reply)

    def delete(self, target: str) -> Any:
        with self.open("DELETE", target, {}) as reply:
            return json.load(reply)

    def events(self, run: str) -> Iterator[Json]:
        with self.open("GET", route("runs", run, "events"), {}) as reply:
            yield from (json.loads(line[5:]) for line in reply if line.startswith(b"data:"))

    @contextmanager
    def open(self, method: str, target: str, query: Json, body: Json | None = None) -> Iterator[HTTPResponse]:
        if given := {key: value for key, value in query.items() if value is not None}:
            target += "?" + urlencode(given, errors="replace")
        connection = self.connection()
        try:
            content = None if body is None else json.dumps(body).encode()
            connection.request(method, target, content, json_headers())
            reply = connection.getresponse()
            if reply.status >= 400:
                is_ours = reply.getheader("content-type") == "application/json"
                raise EpicdError(json.load(reply)["error"]["message"] if is_ours else f"epicd answered {reply.reason}")
            yield reply
        except (HTTPException, ConnectionResetError, TimeoutError) as error:
            raise UnavailableError(f"epicd did not finish its reply ({type(error).__name__})") from None
        finally:
            connection.close()

    def connection(self, *, within: float = 0) -> HTTPConnection:
        """Retry for up to `within` seconds if the daemon cannot be reached."""
        connection, deadline = HTTPConnection("epicd"), time.monotonic() + within
        while True:
            try:
                connection.sock = self._connect()
            except UnavailableError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.1)
            else:
                return connection

    def _connect(self) -> socket.socket:
        peer = socket.socket(socket.AF_UNIX)
        try:
            peer.connect(str(self.path))
        except OSError as error:
            peer.close()
            denied = isinstance(error, PermissionError)
            fix = "ask an admin for a role" if denied else "start it, or name its socket with --socket"
            raise UnavailableError(f"cannot reach epicd at {self.path}: {error.strerror or error}; {fix}") from None
        peer.settimeout(self._timeout)
        return peer
