"""Each part of indexing fails alone, and is then tried less and less often."""

import logging
import time
from collections.abc import Awaitable, Callable

from epicd.domain.errors import EpicdError

log = logging.getLogger(__name__)

_FIRST_WAIT, _LONGEST_WAIT = 0.5, 60  # seconds


class Retries:
    def __init__(self, base: str) -> None:
        self._base = base
        self._retries: dict[str, tuple[float, float]] = {}  # when a part is tried again, and the wait after that
        self.errors: dict[str, str] = {}

    async def succeeds(self, part: str, job: Callable[[], Awaitable[None]]) -> bool:
        due, wait = self._retries.get(part, (0, _FIRST_WAIT))
        if time.monotonic() < due:
            return False
        try:
            await job()
        except Exception as error:
            foreseen = isinstance(error, EpicdError)
            reason = str(error) if foreseen else f"internal error ({type(error).__name__}); see the daemon's log"
            if self.errors.get(part) != reason:
                log.warning("knowledge %s: %s: %s", self._base, part, reason, exc_info=not foreseen)
            self.errors[part] = reason
            self._retries[part] = time.monotonic() + wait, min(2 * wait, _LONGEST_WAIT)
            return False
        self.errors.pop(part, None)
        self._retries.pop(part, None)
        return True
