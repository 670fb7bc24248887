"""The time limit of one MCP call. Each report of progress restarts `timeout`, until `max_timeout` has passed."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from epicd.config.documents.server import Server
from epicd.domain.times import format_duration

_FREE_REPORTS = 50  # after these, one report a second is passed on


class CallDeadline:
    def __init__(self, server: Server, report: Callable[[str], None]) -> None:
        self.seconds = server.timeout.total_seconds()
        self._timeout, self._longest = server.timeout, max(server.timeout, server.max_timeout)
        self._report = report
        self._now = asyncio.get_running_loop().time
        self._timer: asyncio.Timeout | None = None
        self._started = self._heard = 0.0
        self._reports = 0
        self._latest = self._reported = ""

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Raises TimeoutError."""
        self._started = self._heard = self._now()
        try:
            async with asyncio.timeout(self.seconds) as self._timer:
                yield
        finally:
            self._timer = None

    async def on_progress(self, progress: float, total: float | None, message: str | None) -> None:
        amounts = [f"{one:,.2f}".rstrip("0").rstrip(".") for one in (progress, total or math.nan) if math.isfinite(one)]
        self.extend(": ".join(filter(None, [" of ".join(amounts), message])))

    def extend(self, progress: str) -> None:
        if self._timer is None or self._timer.expired():  # a notification may arrive after the call's end
            return
        self._heard, self._latest = self._now(), progress
        self._timer.reschedule(min(self._heard + self.seconds, self._started + self._longest.total_seconds()))
        if progress != self._reported and self._reports < _FREE_REPORTS + self._heard - self._started:
            self._reports, self._reported = self._reports + 1, progress
            self._report(progress)

    def why_expired(self) -> str:
        latest = f"; its last progress was {self._latest}" * bool(self._latest)
        if self._heard > self._started and self._heard - self._started + self.seconds > self._longest.total_seconds():
            return f"it timed out: it was still at work after {format_duration(self._longest)}, the max_timeout{latest}"
        return f"it timed out: the server did not answer within {format_duration(self._timeout)}{latest}"
