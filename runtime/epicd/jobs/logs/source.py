"""What a followed file and the journal have in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from epicd.domain.values import Json

MAX_LINE_BYTES = 64 << 10
READ_BYTES = 2 << 20
IDLE_SECONDS = 1.0
TOO_LONG = f"a line of over {MAX_LINE_BYTES >> 10} KiB was skipped"


@dataclass(frozen=True)
class Batch:
    lines: Sequence[bytes]
    position_after: Callable[[int], Json]  # from where to go on once this many of the lines are dealt with
    time_of: Callable[[int], float]  # when the line with this index was written
    has_more: bool = False  # more of the log is waiting
    is_idle: bool = False  # the log has had nothing new for a while
    losses: Sequence[str] = ()  # lines that could not be read
    warnings: Sequence[str] = ()


class LogSource(Protocol):
    """`end` and `read` raise OSError or UnavailableError, and may then be called again."""

    async def end(self) -> Json:
        """The position of the log's end."""

    async def seek(self, position: Json) -> None: ...

    async def read(self) -> Batch:
        """The next lines. If there are none for about IDLE_SECONDS, the batch is empty."""

    def close(self) -> None: ...
