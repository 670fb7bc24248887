"""Counts matching lines in a sliding window. The counts live in the store, so only one batch's are in memory."""

import json
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from hashlib import blake2b

from epicd.config.documents.log_triggers import Threshold
from epicd.domain.values import Json, shorten
from epicd.jobs.logs.matching import Hit

MAX_LINES = 100  # in an event
_MAX_KEPT = 1000  # characters of each line before the last
_MAX_LOADED = 2 << 20  # characters of stored counters in memory at once


def counter_names(threshold: Threshold, hits: Sequence[Hit]) -> list[str]:
    name_of = cache(lambda values: blake2b(ascii(values).encode(), digest_size=12).hexdigest())
    return [name_of(tuple(map(hit.groups.get, threshold.by))) for hit in hits]


def loadable(names: list[str], stored_sizes: Mapping[str, int]) -> list[str]:
    """The first of the names, for as long as their stored counters fit in memory together."""
    total, sizes = 0, dict(stored_sizes)
    for index, name in enumerate(names):
        if total > _MAX_LOADED and name in sizes:
            return names[:index]
        total += sizes.pop(name, 0)
    return names


class _Window:
    def __init__(self, stored: str | None) -> None:
        counted, lines = json.loads(stored) if stored else ([], [])
        self.counted: deque[tuple[float, int]] = deque(counted)  # each line's time, and how many it stands for
        self.lines: deque[str] = deque(lines, MAX_LINES)  # the last of those lines
        self.total = sum(times for _, times in counted)

    def add(self, hit: Hit, seconds: float) -> None:
        at = max(hit.at, self.counted[-1][0]) if self.counted else hit.at
        while self.counted and self.counted[0][0] < at - seconds:
            self.total -= self.counted.popleft()[1]
        while len(self.lines) > len(self.counted):
            self.lines.popleft()
        self.counted.append((at, hit.times))
        self.lines.append(hit.line)
        self.total += hit.times

    def to_json(self, redact: Callable[[str], str]) -> str:
        """A line is redacted before it is cut, since half of a secret would not be recognized later."""
        lines = [one if len(one) <= _MAX_KEPT else shorten(redact(one), _MAX_KEPT) for one in self.lines]
        return json.dumps([list(self.counted), lines])


@dataclass
class Tally:
    """What some hits come to."""

    used: int = 0  # how many of the hits
    events: list[tuple[int, Json]] = field(default_factory=list)  # each with the index of its deciding hit
    counters: dict[str, tuple[str, float] | None] = field(default_factory=dict)  # with its last time; None if reset


def each_line(hits: Sequence[Hit]) -> Tally:
    return Tally(len(hits), [(index, _event(hit, hit.times, [hit.line])) for index, hit in enumerate(hits)])


def count(
    threshold: Threshold,
    named: Sequence[tuple[str, Hit]],
    stored: Mapping[str, str | None],
    redact: Callable[[str], str],
    most_events: int,
) -> Tally:
    """A counter that reaches the threshold gives one event, and starts again from nothing."""
    tally, seconds, windows = Tally(), threshold.within.total_seconds(), dict[str, _Window]()
    for name, hit in named:
        window = windows[name] = windows.get(name) or _Window(stored.get(name))
        window.add(hit, seconds)
        tally.used += 1
        if window.total >= threshold.count:
            tally.events.append((tally.used - 1, _event(hit, window.total, list(window.lines))))
            windows[name] = _Window(None)
            if len(tally.events) == most_events:
                break
    for name, window in windows.items():
        if window.counted or name in stored:
            tally.counters[name] = (window.to_json(redact), window.counted[-1][0]) if window.counted else None
    return tally


def _event(hit: Hit, total: int, lines: list[str]) -> Json:
    return hit.groups | {"count": total, "lines": lines}
