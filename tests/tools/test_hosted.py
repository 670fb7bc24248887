import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

from epicd.federation.in_process import InProcessServer


def test_a_server_whose_tools_cannot_be_built_says_so_and_is_tried_again(caplog):
    async def start():
        source = SimpleNamespace(tools=Mock(side_effect=[SystemError, []]))
        hosted = InProcessServer(SimpleNamespace(name="w"), source, AsyncMock())
        async with asyncio.timeout(20):
            assert "is down: internal error (SystemError)" in await hosted.reach()
            while await hosted.reach():
                await asyncio.sleep(0.05)

    asyncio.run(start())
    assert "server w cannot offer its tools" in caplog.text
