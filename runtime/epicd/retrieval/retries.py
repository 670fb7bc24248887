"""Retries each part of indexing separately, with backoff."""

import logging
import time
from collections.abc import Awaitable, Callable

from epicd.domain.backoff import backoff
from epicd.domain.errors import EpicdError

log = logging.getLogger(__name__)


class Retries:
    def __init__(self, base: str) -> None:
        self._base = base
        self._retries: dict[str, tuple[float, int]] = {}  # by part: time of the next attempt, failures so far
        self.errors: dict[str, str] = {}

    async def succeeds(self, part: str, job: Callable[[], Awaitable[None]]) -> bool:
        due, failures = self._retries.get(part, (0, 0))
        if time.monotonic() < due:
            return False
        try:
            await job()
        except Exception as error:
            expected = isinstance(error, EpicdError)
            reason = str(error) if expected else f"internal error ({type(error).__name__}); see the daemon's log"
            if self.errors.get(part) != reason:
                log.warning("knowledge %s: %s: %s", self._base, part, reason, exc_info=not expected)
            self.errors[part] = reason
            self._retries[part] = time.monotonic() + backoff(failures, first=0.5, longest=60), failures + 1
            return False
        self.errors.pop(part, None)
        self._retries.pop(part, None)
        return True
