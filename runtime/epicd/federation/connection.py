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
from epicd.domain.times import format_duration
from epicd.domain.tools import Tool
from epicd.domain.values import Json
from epicd.federation.http import NoTokenError
from epicd.federation.oauth import OAuth
from epicd.federation.outbound import Outbound
from epicd.federation.results import explain, outcome_of, outcome_of_error
from epicd.federation.server_process import NotHiddenError, StartServer
from epicd.federation.session import McpSession

log = logging.getLogger(__name__)

OnTools = Callable[[str, Sequence[Tool]], Awaitable[None]]

_MIN_CONNECT_SECONDS = 10
_CLOSE_SECONDS = 4
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.25, 30.0
_STABLE_SECONDS = 10


class McpConnection:
    def __init__(
        self,
        server: Server,
        start: StartServer,
        state: Path,
        outbound: Outbound,
        on_tools: OnTools,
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
            with suppress(TimeoutError):
                async with asyncio.timeout(self._connect_seconds if self.state == "starting" else 5):
                    await self.tried.wait()
        return None if self._usable() else f'the server "{self.server.name}" is {self.state}: {self.error or "wait"}'

    async def call(self, tool: Tool, arguments: Json, *, is_retry: bool = False) -> Outcome:
        session = self._usable()
        if session is None:
            reason = f'it was not sent: the server "{self.server.name}" is not connected'
            return Outcome(CallState.FAILED, reason, unsent=True)
        session.in_flight += 1
        try:
            if self.oauth:
                await self.oauth.token()  # before the deadline, so that a slow issuer does not make the call unknown
            async with asyncio.timeout(self.server.timeout.total_seconds()):
                return outcome_of(await session.call_tool(tool.own_name, arguments))
        except NoTokenError as error:
            session.check_soon()
            return Outcome(CallState.FAILED, f"it was not sent: {error}", False, error.retry_after, error.transient)
        except NotHiddenError as error:
            session.mark_lost(str(error))  # a restart hides every file
            return Outcome(CallState.FAILED, f"it was not sent: {error}", unsent=True)
        except TimeoutError:
            session.check_soon()
            limit = format_duration(self.server.timeout)
            return Outcome(CallState.UNKNOWN, f"it timed out: the server did not answer within {limit}")
        except Exception as error:
            if is_retry or not isinstance(error, SessionNotFoundError):
                session.check_soon()
                return outcome_of_error(error, session.lost)
        finally:
            session.in_flight -= 1
        # The server had forgotten the session and did nothing, so the call is safe to send again.
        offered = self._tools
        session.mark_lost("its session expired")
        await self.reach()
        if offered != self._tools:
            return Outcome(CallState.FAILED, "it was not run: the server restarted, and its tools have changed")
        return await self.call(tool, arguments, is_retry=True)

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
        failures, legacy = 0, False
        while True:
            started = time.monotonic()
            session = self._session = self._new_session()
            error = await self._serve(session, legacy=legacy)
            # An old server may exit on the discovery probe, or answer it with an HTTP error.
            legacy = not legacy and not session.handshake_done and time.monotonic() - started < self._connect_seconds
            if legacy:
                continue
            if error != self.error:
                log.warning("server %s is down: %s", self.server.name, error)
            was_ready, self.state, self.error = self.state == "ready", "down", error
            if not (was_ready and self._reconnect_now.is_set()):
                self._reconnect_now.clear()
                self.tried.set()
            failures = 0 if was_ready and time.monotonic() - started > _STABLE_SECONDS else failures
            delay = backoff(failures, _FIRST_BACKOFF, _LONGEST_BACKOFF)
            await asyncio.sleep(_FIRST_BACKOFF)
            with suppress(TimeoutError):
                async with asyncio.timeout((delay - _FIRST_BACKOFF) * random.uniform(0.8, 1)):
                    await self._reconnect_now.wait()
            failures += 1
            self.reconnects += 1

    async def _serve(self, session: McpSession, *, legacy: bool) -> str:
        """Returns why the session ended."""
        failure = None
        try:
            async with asyncio.timeout(self._connect_seconds) as deadline, session.opened(legacy=legacy):
                try:
                    await self._publish(await session.tools())
                    deadline.reschedule(None)
                    self.state, self.error = "ready", None
                    self._reconnect_now.clear()
                    self.tried.set()
                    log.info("server %s is ready, with %d tools", self.server.name, len(self._tools or ()))
                    await session.monitor(self._publish)
                except Exception as error:
                    failure = explain(error)
                session.mark_lost(failure or "the connection ended")
                if not deadline.expired():
                    deadline.reschedule(asyncio.get_running_loop().time() + _CLOSE_SECONDS)
        except TimeoutError:
            failure = f"it did not connect within {self._connect_seconds:g}s"
        except Exception as error:
            failure = explain(error)
        return session.lost or failure or "the connection ended"

    async def _publish(self, tools: list[Tool]) -> None:
        skipped = self._session.listing.skipped if self._session else []
        for problem in skipped if skipped != self.skipped else ():
            log.warning("server %s: a tool is left out: %s", self.server.name, problem)
        self.skipped = skipped
        if (tools != self._tools or self.state != "ready") and not self._retired:
            await self._on_tools(self.server.name, tools)
            self._tools = tools
