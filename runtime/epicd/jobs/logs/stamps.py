"""Reads the time that a log's line gives for itself."""

import re
from datetime import datetime
from functools import lru_cache

_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()
_MONTH = f"(?:{'|'.join(_MONTHS)})"
_CLOCK = r"\d\d:\d\d:\d\d"
_STAMP = re.compile(
    rf"(?P<iso>\d{{4}}[-/]\d\d[-/]\d\d[T ]{_CLOCK})(?:[.,]\d+)?(?P<zone>Z|[+-]\d\d:?\d\d)?"
    rf"|(?P<syslog>{_MONTH} [ \d]?\d {_CLOCK})"
    rf"|\[(?P<web>\d\d/{_MONTH}/\d{{4}}:{_CLOCK} [+-]\d{{4}})\]".encode()
)
_SEARCHED_BYTES = 120
_SLACK_SECONDS = 60  # a writer may hold a line back


def time_of(line: bytes, earliest: float, latest: float) -> float:
    """When a line was written, given the span in which it appeared. That span is long only for a backlog.

    A stamp from outside the span is in another time zone or is forged, and is not believed.
    """
    stamp = stamp_of(line, latest) if latest - earliest > 1 else None
    return min(max(stamp, earliest), latest) if stamp and stamp > earliest - _SLACK_SECONDS else latest


def stamp_of(line: bytes, now: float) -> float | None:
    """To the second. It is safe to compare only with another stamp of the same log."""
    found = _STAMP.search(line, 0, _SEARCHED_BYTES)
    return _parse(*found.group("iso", "zone", "syslog", "web"), int(now) // 3600) if found else None


@lru_cache(maxsize=256)
def _parse(iso: bytes | None, zone: bytes | None, syslog: bytes | None, web: bytes | None, hour: int) -> float | None:
    """A stamp with no zone is in the host's. Syslog's has no year, so it is the latest that is not in the future."""
    try:
        if iso:
            return datetime.fromisoformat((iso.replace(b"/", b"-") + (zone or b"")).decode()).timestamp()
        if web:
            day, month, year, clock = re.split("[/:]", web.decode().replace(" ", ""), maxsplit=3)
            return datetime.fromisoformat(f"{year}-{_MONTHS.index(month) + 1:02}-{day}T{clock}").timestamp()
        month, day, clock = (syslog or b"").decode().split()
        now, number = datetime.fromtimestamp((hour + 1) * 3600).astimezone(), _MONTHS.index(month) + 1
        return datetime.fromisoformat(f"{now.year - (number > now.month)}-{number:02}-{day:0>2}T{clock}").timestamp()
    except (ValueError, OverflowError):
        return None
