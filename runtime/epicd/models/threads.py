"""Chooses llama.cpp's thread count from the current load."""

import os
import time
from contextlib import suppress
from pathlib import Path

MAX_THREADS = 8  # Beyond this, batches as small as the planner's spend their time synchronising.
_WINDOW = 0.5  # seconds; the kernel counts idle time in hundredths


class SpareCores:
    """llama.cpp's threads wait for each other, so on a busy machine two are several times slower than one."""

    def __init__(self) -> None:
        self._cores = os.sched_getaffinity(0)
        self._threads = self._most = max(1, min(len(self._cores), MAX_THREADS, *_quotas()))
        self._since = self._sample()

    def count(self) -> int:
        """The number of cores that other processes have recently left idle."""
        if time.monotonic() - self._since[0] >= _WINDOW:
            now = self._sample()
            self._threads = threads_for(now[1] - self._since[1], now[0] - self._since[0], len(self._cores), self._most)
            self._since = now
        return self._threads

    def _sample(self) -> tuple[float, float]:
        """Returns the clock, and the CPU time used by all processes other than this worker and its daemon."""
        others = -time.process_time()
        with suppress(OSError, ValueError, IndexError):
            rows = [line.split() for line in Path("/proc/stat").read_text().splitlines() if line.startswith("cpu")]
            ticks = sum(int(row[field]) for row in rows[1:] if int(row[0][3:]) in self._cores for field in (1, 2, 3))
            daemon = Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()
            others += (ticks - int(daemon[11]) - int(daemon[12])) / os.sysconf("SC_CLK_TCK")
        return time.monotonic(), others


def threads_for(busy_seconds: float, seconds: float, cores: int, most: int) -> int:
    return max(1, min(most, int(cores - busy_seconds / seconds + 0.6)))


def _quotas() -> list[int]:
    """The CPU quotas of the enclosing cgroups, in whole cores."""
    limits = []
    with suppress(OSError):
        group = Path("/sys/fs/cgroup" + Path("/proc/self/cgroup").read_text().rpartition("::")[2].strip())
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):
                quota, period = (folder / "cpu.max").read_text().split()
                limits.append(int(quota) // int(period))
    return limits
