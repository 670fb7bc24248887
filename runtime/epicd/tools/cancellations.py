"""Stops a run's commands and browsers when the run is cancelled."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

CANCELLED = "its run was cancelled, or expired"


class Cancellations:
    def __init__(self) -> None:
        self._stops: dict[Callable[[], None], str] = {}
        self._recent: deque[str] = deque(maxlen=1000)  # for work that is still starting

    def cancel(self, run: str) -> None:
        self._recent.append(run)
        for stop, owner in self._stops.items():
            if owner == run:
                stop()

    @contextmanager
    def on_cancel(self, run: str, stop: Callable[[], None]) -> Iterator[None]:
        """`stop` is called at once if the run is already cancelled, and may be called more than once."""
        if run in self._recent:
            stop()
        self._stops[stop] = run
        try:
            yield
        finally:
            del self._stops[stop]
