"""The stdio transport for MCP. The SDK's own leaks parts of the daemon's environment and has no line limit."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from mcp import types
from mcp.shared.message import SessionMessage

from epicd.domain.values import storable
from epicd.federation.outbound import MAX_REPLY_BYTES
from epicd.federation.server_process import ServerProcess


@asynccontextmanager
async def transport(process: ServerProcess, on_lost: Callable[[str], None]) -> AsyncIterator[Any]:
    """Yields the SDK's pair of streams. `on_lost` gets the reason before the SDK fails the calls in flight."""
    to_sdk, incoming = anyio.create_memory_object_stream[SessionMessage | Exception](0)
    outgoing, from_sdk = anyio.create_memory_object_stream[SessionMessage](0)

    async def read() -> None:
        with to_sdk, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            try:
                while line := await process.stdout.readline():
                    if message := _message(line):
                        await to_sdk.send(SessionMessage(message))
                    else:
                        await asyncio.sleep(0.001)  # so that a flood of noise does not starve other tasks
                on_lost(await process.exit_reason())
            except ValueError:
                on_lost(f"it sent a message larger than {MAX_REPLY_BYTES >> 20} MiB")

    async def write() -> None:
        with from_sdk:
            async for item in from_sdk:
                line = item.message.model_dump_json(by_alias=True, exclude_unset=True) + "\n"
                if not process.stdin.is_closing():
                    process.stdin.write(line.encode())
                # A call waits for room in `prepare_call`. Waiting here too would hold up its cancellation.
                if isinstance(item.message, types.JSONRPCResponse | types.JSONRPCError):
                    await process.drain()

    async def watch() -> None:
        await process.exited(every=0.5)
        on_lost(await process.exit_reason())
        to_sdk.close()

    tasks = [asyncio.create_task(job()) for job in (read, write, watch)]
    try:
        yield incoming, outgoing
    finally:
        for task in tasks:
            task.cancel()


def _message(line: bytes) -> types.JSONRPCMessage | None:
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
