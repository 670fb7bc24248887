"""An event loop whose clock jumps to its next timer whenever it has nothing to do."""

import asyncio
import math
import selectors
from collections.abc import Callable
from typing import Any, TypeVar, TypeVarTuple

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


class _JumpingSelector(selectors.SelectSelector):
    microseconds = 0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        """Each turn of the loop takes a microsecond, since the store orders calls by their times."""
        self.microseconds += 1 + math.ceil((timeout or 0) * 1e6)
        return super().select(None if timeout is None else 0)


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self._jumping = _JumpingSelector()
        self._epoch = 0
        super().__init__(self._jumping)

    def time(self) -> float:
        return self._jumping.microseconds / 1e6

    def time_ns(self) -> int:
        """The time of day."""
        return (self._epoch + self._jumping.microseconds) * 1000

    def set_time_of_day(self, timestamp: float) -> None:
        self._epoch = round(timestamp * 1e6) - self._jumping.microseconds

    def run_in_executor(self, executor: Any, func: Callable[[*Ts], T], *args: *Ts) -> "asyncio.Future[T]":
        """Uses no thread: the clock would jump while the thread works, and the order of calls would vary."""
        done: asyncio.Future[T] = self.create_future()
        try:
            done.set_result(func(*args))
        except Exception as error:
            done.set_exception(error)
        return done
