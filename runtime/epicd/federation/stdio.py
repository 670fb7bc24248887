"""The stdio transport. The SDK's own passes on parts of the daemon's environment and has no limit on a line."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from itertools import count
from typing import Any

import anyio
from mcp import types
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.shared.message import SessionMessage
from pydantic_core import to_json

from epicd.domain.values import Json, storable
from epicd.federation.outbound import MAX_REPLY_BYTES
from epicd.federation.server_process import ServerProcess

_FIRST_ID = 10**9  # far beyond the SDK's own


class Stdio:
    """The SDK has the handshake and the listing. A call goes past it, since it would be a sixth of the call's time."""

    def __init__(self, child: ServerProcess, on_lost: Callable[[str], None]) -> None:
        self._child = child
        self._on_lost = on_lost
        self._ids = count(_FIRST_ID)
        self._pending: dict[str, asyncio.Future[types.JSONRPCResponse | types.JSONRPCError | None]] = {}
        self._stamp: Json = {}  # what the protocol in use wants on each request, as the SDK last wrote it
        self._closed = False

    async def call_tool(self, name: str, arguments: Json) -> Json:
        """The result as it was sent. Raises MCPError, or NotHiddenError before anything is sent."""
        await self._child.hide_new_files()
        with suppress(ConnectionError):
            await self._child.stdin.drain()  # calls must not pile up for a server that has stopped reading
        id_, params = next(self._ids), {"name": name, "arguments": arguments}
        answered = self._pending[str(id_)] = asyncio.get_running_loop().create_future()
        try:
            if not self._closed:
                self._send({"id": id_, "method": "tools/call", "params": params | self._stamp})
            reply = None if self._closed else await answered
        except asyncio.CancelledError:
            self._send({"method": "notifications/cancelled", "params": {"requestId": id_}})
            raise
        finally:
            del self._pending[str(id_)]
        if reply is None:
            raise ConnectionClosedError(code=types.CONNECTION_CLOSED, message="Connection closed")
        if isinstance(reply, types.JSONRPCError):
            raise MCPError.from_error_data(reply.error)
        return dict(reply.result)

    @asynccontextmanager
    async def transport(self) -> AsyncIterator[Any]:
        child = self._child
        deliver, incoming = anyio.create_memory_object_stream[SessionMessage | Exception](0)
        outgoing, collect = anyio.create_memory_object_stream[SessionMessage](0)

        async def read() -> None:
            with deliver, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                try:
                    while line := await child.stdout.readline():
                        if (message := _message(line)) is None:
                            await asyncio.sleep(0.001)  # a flood of noise is slowed, and starves nobody
                        elif not self._answers_a_call(message):
                            await deliver.send(SessionMessage(message))
                    self._lose(await child.exit_reason())
                except ValueError:
                    self._lose(f"it sent a message larger than {MAX_REPLY_BYTES >> 20} MiB")

        async def write() -> None:
            with collect, suppress(ConnectionError):
                async for item in collect:
                    message = item.message.model_dump(mode="json", by_alias=True, exclude_unset=True)
                    if message.get("method") == "tools/list":
                        meta = message.get("params", {}).get("_meta", {})
                        meta = {key: value for key, value in meta.items() if key.startswith("io.modelcontextprotocol/")}
                        self._stamp = {"_meta": meta} if meta else {}
                    self._send(message)
                    await child.stdin.drain()

        async def watch() -> None:
            await child.exited(every=0.5)
            self._lose(await child.exit_reason())
            deliver.close()

        tasks = [asyncio.create_task(job()) for job in (read, write, watch)]
        try:
            yield incoming, outgoing
        finally:
            self._close()
            for task in tasks:
                task.cancel()

    def _send(self, message: Json) -> None:
        if not self._child.stdin.is_closing():
            self._child.stdin.write(to_json({"jsonrpc": "2.0"} | message) + b"\n")

    def _answers_a_call(self, message: types.JSONRPCMessage) -> bool:
        if not isinstance(message, types.JSONRPCResponse | types.JSONRPCError):
            return False
        if (answered := self._pending.get(str(message.id))) and not answered.done():
            answered.set_result(message)
        return answered is not None

    def _lose(self, reason: str) -> None:
        self._on_lost(reason)
        self._close()

    def _close(self) -> None:
        self._closed = True
        for answered in self._pending.values():
            if not answered.done():
                answered.set_result(None)


def _message(line: bytes) -> types.JSONRPCMessage | None:
    """Servers print banners and warnings among their messages. Those are passed over."""
    text = line.decode("utf-8-sig", errors="replace")
    try:
        return types.jsonrpc_message_adapter.validate_json(text, by_name=False)
    except ValueError:
        pass
    try:  # JavaScript writes half of a surrogate pair when it cuts a string, and pydantic's parser refuses that.
        mended = storable(json.dumps(json.loads(text), ensure_ascii=False))
        return types.jsonrpc_message_adapter.validate_json(mended, by_name=False)
    except (ValueError, RecursionError):
        return None
