"""Relays MCP from stdio to the daemon. A connection carries one request at a time, and a closed one is replaced."""

import json
import os
import select
import socket
import sys
import threading
import time
from base64 import b64encode
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPResponse

from epicd.cli.client import ControlClient, json_headers, route
from epicd.domain.errors import EpicdError, InvalidError, UnavailableError
from epicd.domain.values import Json, value_at

MAX_MESSAGE_BYTES = 4 << 20  # the daemon's own limit
MAX_LINE_BYTES = 32 << 20  # read this much, so that the error for an oversized message can carry its id
MAX_OPEN_REQUESTS = 256
RESTART_SECONDS = 5
_REUSE_SECONDS = 30  # half of the time for which the daemon keeps an idle connection
_PARSE_ERROR, _INVALID_REQUEST, _INTERNAL_ERROR = -32700, -32600, -32603
_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_LOST = "epicd went away before it replied. The request may have begun; send the same one again to collect it."


@dataclass(eq=False)
class _OpenRequest:
    message: Json
    peer: socket.socket | None = None
    cancelled: bool = False


class McpRelay:
    def __init__(self, client: ControlClient, agent: str, wait: int | None) -> None:
        if not agent.strip() or "/" in agent:
            raise InvalidError("--agent needs an agent's name; `epicctl agents` lists them")
        self._client = client
        self._target = route("mcp", agent) + ("" if wait is None else f"?wait={wait}")
        self._version: str | None = None  # agreed by `initialize`; newer protocol versions send it with each request
        self._open: set[_OpenRequest] = set()
        self._write_lock = threading.Lock()
        self._idle: deque[tuple[HTTPConnection, float]] = deque(maxlen=1)  # with the time of its last use

    def check(self) -> None:
        """Raise unless the daemon is reachable and this user may use the agent."""
        with self._client.open("POST", self._target, {}, {"jsonrpc": "2.0", "method": "notifications/initialized"}):
            pass

    def serve(self) -> None:
        while line := sys.stdin.buffer.readline(MAX_LINE_BYTES):
            if len(line) == MAX_LINE_BYTES:
                while line and not line.endswith(b"\n"):
                    line = sys.stdin.buffer.readline(MAX_LINE_BYTES)
                self._write(_too_large(None))
            elif line.strip():
                self._handle_line(line)
        # After the input ends, finish the open requests for as long as stdout has a reader.
        reader_gone = select.poll()
        reader_gone.register(sys.stdout, select.POLLERR)
        while self._open and not reader_gone.poll(20):
            pass

    def _handle_line(self, line: bytes) -> None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            return self._write(_error(None, _PARSE_ERROR, "the line is not JSON"))
        if not isinstance(message, dict):
            return self._write(_error(None, _INVALID_REQUEST, "a line must hold one JSON-RPC message"))
        id_ = message.get("id")
        if "method" in message and "id" not in message:
            return self._handle_notification(message)
        if "result" in message or "error" in message:  # the daemon never sends requests to the client
            return None
        if type(id_) not in (str, int):
            return self._write(_error(None, _INVALID_REQUEST, "a request needs a text or whole number as its id"))
        if len(self._open) >= MAX_OPEN_REQUESTS:
            return self._write(
                _error(id_, _INTERNAL_ERROR, f"{MAX_OPEN_REQUESTS} requests are open; try again shortly")
            )
        # Answer pings here: without a reply during a daemon restart, the client would assume this process died.
        if message.get("method") == "ping" and self._version:
            return self._write({"jsonrpc": "2.0", "id": id_, "result": {}})
        self._open.add(request := _OpenRequest(message))
        return threading.Thread(target=self._answer, args=(request,), daemon=True).start()

    def _handle_notification(self, message: Json) -> None:
        """Over HTTP, a request is cancelled by closing its connection."""
        id_ = value_at(message, ["params", "requestId"]) if message["method"] == "notifications/cancelled" else None
        for request in [one for one in self._open.copy() if one.message["id"] == id_]:
            request.cancelled = True
            if peer := request.peer:
                with suppress(OSError):
                    peer.shutdown(socket.SHUT_RDWR)

    def _answer(self, request: _OpenRequest) -> None:
        id_ = request.message["id"]
        try:
            reply = self._exchange(request)
        except EpicdError as error:
            reply = _error(id_, _INTERNAL_ERROR, str(error))
        except RecursionError:
            reply = _error(id_, _INVALID_REQUEST, "the message is nested too deep")
        except (OSError, HTTPException, ValueError):
            reply = _error(id_, _INTERNAL_ERROR, _LOST)
        if not request.cancelled:
            self._write(reply | {"id": id_})
        self._open.discard(request)

    def _exchange(self, request: _OpenRequest) -> Json:
        message = request.message
        if len(content := json.dumps(message).encode()) > MAX_MESSAGE_BYTES:
            return _too_large(message["id"])
        with ExitStack() as stack:
            connection = stack.enter_context(closing(self._connection()))
            request.peer = connection.sock
            if request.cancelled:
                return {}
            connection.request("POST", self._target, content, self._headers(message))
            for reply in _messages(response := connection.getresponse()):
                if "method" not in reply:
                    break
                self._write(reply)
            else:
                raise UnavailableError(_LOST)
            with suppress(OSError, HTTPException):  # the reply stands, whatever becomes of the connection
                response.read()
                request.peer = None
                if connection.sock and not request.cancelled:
                    stack.pop_all()
                    self._idle.append((connection, time.monotonic()))
        if message.get("method") == "initialize":
            self._version = value_at(reply, ["result", "protocolVersion"]) or self._version
        return reply

    def _connection(self) -> HTTPConnection:
        """An idle connection has something to read only if the daemon has closed it."""
        with suppress(IndexError):
            connection, used_at = self._idle.pop()
            if time.monotonic() - used_at < _REUSE_SECONDS and not select.select([connection.sock], [], [], 0)[0]:
                return connection
            connection.close()
        return self._client.connection(within=RESTART_SECONDS)

    def _headers(self, message: Json) -> dict[str, str]:
        version = value_at(message, ["params", "_meta", _VERSION_KEY]) or self._version
        mirrored = {
            "MCP-Protocol-Version": None if message.get("method") == "initialize" else version,
            "Mcp-Method": message.get("method"),
            "Mcp-Name": value_at(message, ["params", "name"]) or value_at(message, ["params", "uri"]),
        }
        return json_headers() | {name: _as_header(text) for name, text in mirrored.items() if isinstance(text, str)}

    def _write(self, message: Json) -> None:
        """Bypass Python's buffer, which the interpreter cannot close at exit while a thread is writing to it."""
        data = json.dumps(message).encode() + b"\n"
        with self._write_lock, suppress(BrokenPipeError):
            while data:
                data = data[os.write(sys.stdout.fileno(), data) :]


def _messages(reply: HTTPResponse) -> Iterator[Json]:
    kind = reply.getheader("content-type", "")
    if kind.startswith("text/event-stream"):
        yield from (json.loads(line[5:]) for line in reply if line.startswith(b"data:"))
    elif not kind.startswith("application/json"):
        raise EpicdError(f"epicd answered {reply.reason}")
    elif "jsonrpc" in (body := json.load(reply)):
        yield body
    else:
        raise EpicdError(body["error"]["message"])


def _as_header(text: str) -> str:
    text = text[:1000]
    plain = text.isascii() and text.isprintable() and text == text.strip()
    return text if plain else f"=?base64?{b64encode(text.encode(errors='replace')).decode()}?="


def _too_large(id_: object) -> Json:
    return _error(id_, _INVALID_REQUEST, f"a message may hold {MAX_MESSAGE_BYTES >> 20} MiB")


def _error(id_: object, code: int, message: str) -> Json:
    return {"jsonrpc": "2.0", "id": id_, "error": {"code": code, "message": message}}
