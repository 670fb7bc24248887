"""What `epicctl triggers` and `epicctl doctor` say about a followed log."""

import logging
import time
from collections.abc import Iterable

log = logging.getLogger(__name__)

_SHOWN_SECONDS = 24 * 3600
_BEHIND_SECONDS = 10
_LASTING_ERRORS = 3  # in a row; logrotate makes a new log a moment before it gives the log its mode
_MAX_WARNINGS = 10


class Problems:
    def __init__(self, trigger: str) -> None:
        self._trigger = trigger
        self.error: str | None = None  # why nothing is read now
        self.is_queue_full = False
        self._repeats = 0
        self._behind_since: float | None = None
        self._last_seen: dict[str, float] = {}

    @property
    def warning(self) -> str | None:
        now = time.monotonic()
        texts = [text for text, seen in self._last_seen.items() if now - seen < _SHOWN_SECONDS]
        if self.is_queue_full:
            texts.append("the agent's queue is full, so further lines wait in the log")
        elif self._behind_since and (seconds := now - self._behind_since) > _BEHIND_SECONDS:
            texts.append(f"it has been behind the log for {seconds:.0f} s, and further lines wait there")
        return "; ".join(texts) or None

    def set_error(self, error: str | None) -> bool:
        """Returns True once, when the error has lasted."""
        self._repeats, self.error = self._repeats + 1 if error == self.error else 1, error
        if has_lasted := bool(error) and self._repeats == _LASTING_ERRORS:
            log.warning("%s cannot fire for now: %s", self._trigger, error)
        return has_lasted

    def note(self, warnings: Iterable[str], *, is_behind: bool) -> None:
        now = time.monotonic()
        self._behind_since = (self._behind_since or now) if is_behind else None
        for text in sorted(warnings):
            if now - self._last_seen.pop(text, -_SHOWN_SECONDS) >= _SHOWN_SECONDS:
                log.warning("%s: %s", self._trigger, text)
            self._last_seen[text] = now
        self._last_seen = dict(list(self._last_seen.items())[-_MAX_WARNINGS:])
