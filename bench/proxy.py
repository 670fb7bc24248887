"""FastMCP's proxy to a stdio server, for bench.load to compare with. It runs in an environment of its own."""

import asyncio
import sys

from fastmcp import Client
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy


async def main(program, *arguments):
    """A client that is already connected is used for every request, which is the proxy's quickest form."""
    async with Client(StdioTransport(program, list(arguments))) as client:
        await create_proxy(client).run_stdio_async(show_banner=False, log_level="ERROR")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
