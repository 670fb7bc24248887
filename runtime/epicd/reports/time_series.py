"""Sums hourly counts over a dashboard's period: as series, as totals, or by agent or subject."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Literal

from epicd.domain import times
from epicd.domain.values import Json
from epicd.store.stats import Counts, StatKey

Span = Literal["24h", "7d", "30d"]
MAX_ROWS = 15


@dataclass(frozen=True)
class DashboardPeriod:
    step: Literal["hour", "day"]
    starts: tuple[str, ...]  # of each step; the last step has not ended

    @classmethod
    def last(cls, span: Span) -> "DashboardPeriod":
        """Days are in UTC, as they are for budgets."""
        hour = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
        end, step = (hour, timedelta(hours=1)) if span == "24h" else (hour.replace(hour=0), timedelta(days=1))
        starts = tuple(times.stamp(end - step * back) for back in reversed(range(int(span[:-1]))))
        return cls("hour" if span == "24h" else "day", starts)

    @property
    def since(self) -> str:
        return self.starts[0]


class TimeSeries:
    def __init__(self, counts: Counts, period: DashboardPeriod, may_see: Callable[[str], bool]) -> None:
        width, may_see = 13 if period.step == "hour" else 10, cache(may_see)
        places = {start[:width]: place for place, start in enumerate(period.starts)}
        self._steps = len(places)
        self._by_measure: defaultdict[str, list[tuple[int, StatKey, float]]] = defaultdict(list)
        for cell, amount in counts:
            if (place := places.get(cell.hour[:width])) is not None and may_see(cell.agent):
                self._by_measure[cell.measure].append((place, cell, amount))

    def series(self, measures: Iterable[str], prefix: str = "") -> dict[str, list[float]]:
        found: dict[str, list[float]] = {name: [0] * self._steps for name in measures}
        for name, amounts in found.items():
            for place, _, amount in self._by_measure[prefix + name]:
                amounts[place] += amount
        return {name: [*map(_round, amounts)] for name, amounts in found.items()}

    def totals(self, measures: Iterable[str], prefix: str = "") -> dict[str, float]:
        return {name: _round(sum(amount for *_, amount in self._by_measure[prefix + name])) for name in measures}

    def by(self, key: Literal["agent", "subject"], measures: tuple[str, ...], prefix: str = "") -> list[Json]:
        """The largest first, by the measures in their order."""
        rows: defaultdict[str, dict[str, float]] = defaultdict(lambda: dict.fromkeys(measures, 0))
        for name in measures:
            for _, cell, amount in self._by_measure[prefix + name]:
                rows[getattr(cell, key)][name] += amount
        ranked = sorted(rows.items(), key=lambda row: ([-amount for amount in row[1].values()], row[0]))
        return [{"name": name} | {one: _round(row[one]) for one in measures} for name, row in ranked[:MAX_ROWS]]


def _round(amount: float) -> float:
    return int(amount) if amount == int(amount) else round(amount, 9)
