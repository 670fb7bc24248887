"""The task that owns an MCP server's connection: connects, monitors, and reconnects with backoff."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

from mcp.shared.exceptions import SessionNotFoundError

from epicd.config.documents.server import Server
from epicd.domain.backoff import backoff
from epicd.domain.calls import CallState, Outcome
from epicd.domain.errors import EpicdError
from epicd.domain.timed_wait import wait_for_event
from epicd.domain.tools import CallContext, Tool
from epicd.domain.values import Json
from epicd.federation import resources
from epicd.federation.oauth import OAuth
from epicd.federation.outbound import Outbound, describe_status
from epicd.federation.results import explain, outcome_of, outcome_of_error
from epicd.federation.sending import send
from epicd.federation.server_process import StartServer
from epicd.federation.session import Handshake, McpSession
from epicd.federation.sse import NotSseError

log = logging.getLogger(__name__)

OnTools = Callable[[str, Sequence[Tool]], Awaitable[None]]
OnProgress = Callable[[CallContext, str], None]

_MIN_CONNECT_SECONDS = 10
_CLOSE_SECONDS, _SETTLE_SECONDS = 4, 2
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.25, 30.0
_STABLE_SECONDS = 10
_EXPIRED = "its session expired"


class McpConnection:
    def __init__(
        self,
        server: Server,
        start: StartServer,
        state: Path,
        outbound: Outbound,
        on_tools: OnTools,
        on_progress: OnProgress,
        after: "asyncio.Task[None] | None",
    ) -> None:
        """`after` is the task that closes the previous connection."""
        self.server = server
        self.state: Literal["starting", "ready", "down"] = "starting"
        self.error: str | None = None
        self.skipped: list[str] = []
        self.reconnects = 0
        self.tried = asyncio.Event()  # clear while an attempt to connect is under way
        auth = server.auth
        self.oauth = OAuth(server, auth, state, outbound) if auth and auth.type == "oauth" else None
        self._new_session = partial(McpSession, server, start, outbound, self.oauth)
        self._on_tools = on_tools
        self._on_progress = on_progress
        self._connect_seconds = max(server.timeout.total_seconds(), _MIN_CONNECT_SECONDS)
        self._session: McpSession | None = None
        self._tools: list[Tool] | None = None
        self._reconnect_now = asyncio.Event()
        self._retired = False
        self._task = asyncio.create_task(self._run(after), name=f"server {server.name}")

    async def reach(self) -> str | None:
        """A call cuts the backoff short, so that it is not refused because of an old failure."""
        if self._usable() is None:
            if self.state != "starting":
                self.tried.clear()
                self._reconnect_now.set()
            await wait_for_event(self.tried, self._connect_seconds if self.state == "starting" else 5)
        return None if self._usable() else f'the server "{self.server.name}" is {self.state}: {self.error or "wait"}'

    async def call(self, tool: Tool, arguments: Json, context: CallContext, *, is_retry: bool = False) -> Outcome:
        session = self._usable()
        if session is None:
            reason = f'it was not sent: the server "{self.server.name}" is not connected'
            return Outcome(CallState.FAILED, reason, unsent=True)
        offered, items = self._tools, self.server.list_items(tool.own_name, context.list_items)
        try:
            reply = await send(self.server, session, self.oauth, tool, arguments, partial(self._on_progress, context))
        except SessionNotFoundError as error:
            session.mark_lost(_EXPIRED)
            if is_retry:
                return outcome_of_error(error, session.lost)
            # The server had forgotten the session and did nothing, so the call is safe to send again.
            await self.reach()
            if offered != self._tools:
                return Outcome(CallState.FAILED, "it was not run: the server restarted, and its tools have changed")
            return await self.call(tool, arguments, context, is_retry=True)
        if isinstance(reply, Outcome):
            return reply
        if not session.offers_resources and resources.has_links(session.client, reply):
            session.offers_resources = True  # a server need not list the resources that it links to
            with suppress(EpicdError):  # the next health check publishes it instead
                await self._publish(session.with_reader(self._tools or []))
        return outcome_of(reply, items)

    def check_soon(self) -> None:
        if self._session:
            self._session.check_soon()

    async def close(self, *, drain: bool) -> None:
        self._retired = True
        while drain and self._session and self._session.in_flight:
            await asyncio.sleep(0.05)
        while not self._task.done():
            self._task.cancel()
            await asyncio.wait([self._task], timeout=_CLOSE_SECONDS)
        self.tried.set()

    def _usable(self) -> McpSession | None:
        return self._session if self.state == "ready" and self._session and not self._session.lost else None

    async def _run(self, after: "asyncio.Task[None] | None") -> None:
        if after:
            await asyncio.wait([after], timeout=3)  # two copies of a program may fight over a port or a lock
        failures = 0
        while True:
            started = time.monotonic()
            error = await self._connect()
            if error != self.error:
                log.warning("server %s is down: %s", self.server.name, error)
            was_ready, self.state, self.error = self.state == "ready", "down", error
            if not (was_ready and self._reconnect_now.is_set()):
                self._reconnect_now.clear()
                self.tried.set()
            failures = 0 if was_ready and time.monotonic() - started > _STABLE_SECONDS else failures
            delay = backoff(failures, _FIRST_BACKOFF, _LONGEST_BACKOFF)
            await asyncio.sleep(_FIRST_BACKOFF)
            await wait_for_event(self._reconnect_now, (delay - _FIRST_BACKOFF) * random.uniform(0.8, 1))
            failures += 1
            self.reconnects += 1

    async def _connect(self) -> str:
        """Tries older handshakes in turn. Returns why the session ended, or could not begin."""
        started = time.monotonic()
        session, error = await self._serve("auto")
        # An old server may exit on the discovery probe, or answer it with an HTTP error.
        if not session.handshake_done and time.monotonic() - started < self._connect_seconds:
            session, error = await self._serve("legacy")
        if not session.handshake_done and session.post_status in (400, 404, 405):  # as the protocol prescribes
            refusal = f"{describe_status(session.post_status)}: {error}"
            error = (await self._serve("sse"))[1] or refusal
        return error

    async def _serve(self, handshake: Handshake) -> tuple[McpSession, str]:
        """Also returns why the session ended, which is empty if the server has no such transport."""
        failure, session = None, self._new_session()
        session.offers_resources = bool(self._session and self._session.offers_resources)
        self._session = session
        try:
            async with asyncio.timeout(self._connect_seconds) as deadline, session.opened(handshake):
                try:
                    await self._publish(await session.tools())
                    deadline.reschedule(None)
                    self.state, self.error = "ready", None
                    self._reconnect_now.clear()
                    self.tried.set()
                    log.info("server %s is ready, with %d tools", self.server.name, len(self._tools or ()))
                    await session.monitor(self._publish)
                except Exception as error:
                    failure = _EXPIRED if isinstance(error, SessionNotFoundError) else explain(error)
                session.mark_lost(failure or "the connection ended")
                # A call in flight may be about to be refused too. Closing now would make it unknown, and not unsent.
                await session.settle(_SETTLE_SECONDS)
                if not deadline.expired():
                    deadline.reschedule(asyncio.get_running_loop().time() + _CLOSE_SECONDS)
        except NotSseError:
            return session, ""
        except TimeoutError:
            failure = f"it did not connect within {self._connect_seconds:g}s"
        except Exception as error:
            failure = explain(error)
        return session, session.lost or failure or "the connection ended"

    async def _publish(self, tools: list[Tool]) -> None:
        skipped = self._session.listing.skipped if self._session else []
        for problem in skipped if skipped != self.skipped else ():
            log.warning("server %s: a tool is left out: %s", self.server.name, problem)
        self.skipped = skipped
        if (tools != self._tools or self.state != "ready") and not self._retired:
            await self._on_tools(self.server.name, tools)
            self._tools = tools
