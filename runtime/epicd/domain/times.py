"""Times are fixed-width UTC text, so that they sort correctly in any database."""

import re
import time
from collections.abc import Callable
from contextvars import ContextVar
from datetime import UTC, datetime, timedelta
from functools import lru_cache

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?(ms|s|m|h|d) ?")
_LONGEST = timedelta(days=36500)

clock: ContextVar[Callable[[], int]] = ContextVar("clock", default=time.time_ns)  # `epicctl test` sets a virtual one


def stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def now() -> str:
    seconds, microseconds = divmod(clock.get()() // 1000, 1_000_000)
    return f"{_second(seconds)}.{microseconds:06}Z"


@lru_cache(maxsize=1)
def _second(seconds: int) -> str:
    return stamp(datetime.fromtimestamp(seconds, UTC))[:19]


def moment() -> datetime:
    return datetime.fromisoformat(now())


def after(span: timedelta) -> str:
    return stamp(moment() + span)


def seconds_until(later: str) -> float:
    return (datetime.fromisoformat(later) - moment()).total_seconds()


def earliest(*stamps: str | None) -> str | None:
    return min(filter(None, stamps), default=None)


def to_second(stamp: str) -> str:
    return f"{stamp[:19]}Z"


def parse_duration(text: object) -> timedelta:
    """Reads `30s`, `15m`, `24h`, `7d`, `500ms` and sums such as `1h30m`."""
    spelled = str(text).strip().lower()
    if not isinstance(text, str) or not spelled or _PART.sub("", spelled):
        raise ValueError(f'"{text}" is not a duration; write a number and a unit, such as 30s, 15m, 24h or 7d')
    seconds = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(spelled))
    if not 0 < seconds <= _LONGEST.total_seconds():
        raise ValueError(f'"{text}" is out of range; a duration is above zero and at most {_LONGEST.days}d')
    return timedelta(seconds=seconds)


def parse_rate(text: str) -> tuple[int, float]:
    """Reads `5/s`, `100/m` and `4/15s` as a count and its seconds."""
    found = re.fullmatch(r" *([1-9]\d{0,8}) */ *(\d*) ?(s|sec|second|m|min|minute|h|hour|d|day) *", text.lower())
    if not found:
        raise ValueError(f'"{text}" is not a rate; write a count and a time, such as 5/s, 100/m or 4/15s')
    return int(found[1]), parse_duration(f"{found[2] or 1}{found[3][0]}").total_seconds()


def format_duration(span: timedelta) -> str:
    milliseconds = max(1, round(span.total_seconds() * 1000))
    for unit in ("d", "h", "m", "s"):
        count, rest = divmod(milliseconds, int(_UNITS[unit] * 1000))
        if not rest:
            return f"{count}{unit}"
    return f"{milliseconds / 1000}s"
