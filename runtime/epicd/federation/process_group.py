"""A process group that does not outlive its owner."""

import asyncio
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

# Leads the group, and kills it when the owner's end of its stdin closes. Unlike a parent-death signal, that reaches
# grandchildren too.
_WATCHDOG = ("/bin/sh", "-c", "trap '' TERM INT HUP; read -r _; kill -KILL 0")


@asynccontextmanager
async def process_group() -> AsyncIterator[int]:
    """Gives the group's id. Its members are killed when the block ends, or when this process does."""
    watchdog = await asyncio.create_subprocess_exec(
        *_WATCHDOG, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, env={}, process_group=0
    )
    assert watchdog.stdin
    try:
        yield watchdog.pid
    finally:
        watchdog.stdin.close()
