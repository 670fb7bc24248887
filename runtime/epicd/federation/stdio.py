"""The stdio transport for MCP. The SDK's own leaks parts of the daemon's environment and has no line limit."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, Self

import anyio
from anyio.abc import AsyncResource
from mcp import types
from mcp.shared.message import SessionMessage

from epicd.domain.values import storable
from epicd.federation.outbound import MAX_REPLY_BYTES
from epicd.federation.server_process import ServerProcess

_END_BYTES = 4096  # kept from each end of a line that is too long
_SCALAR = rb'(?:"(?:[^"\\]|\\.)*+"|[\w.+-]++)'
_MEMBER = rb'\s*"\w+"\s*:\s*' + _SCALAR + rb"\s*"
_ID = rb'\s*"id"\s*:\s*(' + _SCALAR + rb")\s*"
# The id is before the result or after it, depending on the server's SDK.
_ID_BEFORE = re.compile(rb'\W*?\{(?:%b,)*?%b,(?:%b,)*\s*"(?:result|error)"' % (_MEMBER, _ID, _MEMBER))
_ID_AFTER = re.compile(rb",%b(?:,%b)*\}\s*\Z" % (_ID, _MEMBER))
_IS_REPLY = re.compile(rb'\W*?\{(?:%b,)*\s*"(?:result|error)"' % _MEMBER)


@asynccontextmanager
async def transport(process: ServerProcess, on_lost: Callable[[str], None]) -> AsyncIterator[Any]:
    """Yields the SDK's pair of streams. `on_lost` gets the reason before the SDK fails the calls in flight."""

    async def watch() -> None:
        await process.exited(every=0.5)
        on_lost(await process.exit_reason())
        process.stdout.set_exception(anyio.ClosedResourceError())  # a grandchild may hold the pipe open

    watching = asyncio.create_task(watch())
    try:
        yield _Incoming(process, on_lost), _Outgoing(process)
    finally:
        watching.cancel()


class _Stream(AsyncResource):
    """The SDK's own tasks use the pipes, since a hand-over to another task would cost more than the message."""

    def __init__(self, process: ServerProcess) -> None:
        self._process = process

    async def aclose(self) -> None:
        """The pipes close when the process is stopped."""


class _Incoming(_Stream):
    def __init__(self, process: ServerProcess, on_lost: Callable[[str], None]) -> None:
        super().__init__(process)
        self._on_lost = on_lost

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> SessionMessage:
        await asyncio.sleep(0)  # so that a flood of messages does not starve other tasks
        while line := await _read_line(self._process.stdout):
            if message := parse_message(line):
                return SessionMessage(message)
            await asyncio.sleep(0.001)  # nor a flood of noise
        self._on_lost(await self._process.exit_reason())
        raise StopAsyncIteration


class _Outgoing(_Stream):
    async def send(self, item: SessionMessage) -> None:
        # A call waits for room in `prepare_call`. Waiting here too would hold up its cancellation.
        if isinstance(item.message, types.JSONRPCResponse | types.JSONRPCError):
            await self._process.drain()
        line = item.message.model_dump_json(by_alias=True, exclude_unset=True) + "\n"
        if not self._process.stdin.is_closing():
            self._process.stdin.write(line.encode())


async def _read_line(stream: asyncio.StreamReader) -> bytes:
    """A reply that is too long is replaced by an error for its own call, so that other calls go on."""
    head = tail = b""
    while True:
        try:
            line = await stream.readuntil()
        except asyncio.IncompleteReadError as error:
            line = error.partial
        except asyncio.LimitOverrunError as error:
            part = await stream.readexactly(error.consumed)
            head, tail = head or part[:_END_BYTES], (tail + part[-_END_BYTES:])[-_END_BYTES:]
            continue
        return _error_for(head, (tail + line[-_END_BYTES:])[-_END_BYTES:]) if head else line


def _error_for(head: bytes, tail: bytes) -> bytes:
    """Gives a blank line if the message answers no call."""
    found = _IS_REPLY.match(head) and (_ID_BEFORE.match(head) or _ID_AFTER.search(tail))
    problem = f"Failed to read the reply, which is larger than {MAX_REPLY_BYTES >> 20} MiB"
    error = json.dumps({"code": types.PARSE_ERROR, "message": problem}).encode()
    return b'{"jsonrpc":"2.0","id":%b,"error":%b}' % (found[1], error) if found else b"\n"


def parse_message(line: bytes) -> types.JSONRPCMessage | None:
    """Returns None for a line that is no message: servers also print banners and warnings."""
    text = line.decode("utf-8-sig", errors="replace")
    try:
        return types.jsonrpc_message_adapter.validate_json(text, by_name=False)
    except ValueError:
        pass
    try:  # JavaScript writes half of a surrogate pair when it cuts a string, and pydantic's parser refuses that.
        repaired = storable(json.dumps(json.loads(text), ensure_ascii=False))
        return types.jsonrpc_message_adapter.validate_json(repaired, by_name=False)
    except (ValueError, RecursionError):
        return None
