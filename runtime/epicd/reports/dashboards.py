"""Computes the four dashboards. Like the audit log, each covers only the agents that the caller may use."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime

from epicd.domain.calls import CALL_ENDINGS, Tier
from epicd.domain.playbooks import PLAYBOOK_CALL
from epicd.domain.runs import RUN_ENDINGS
from epicd.domain.values import Json
from epicd.policy.viewer import Viewer
from epicd.reports.rollups import AuditRollup, UsageRollup, claims_since
from epicd.reports.time_series import MAX_ROWS, DashboardPeriod, TimeSeries
from epicd.store.database import Store
from epicd.store.stats import BRIEFS, SPENDING, Counts

_CLAIMS = ("undisputed", "contradicted")


class Dashboards:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._audit, self._usage = AuditRollup(store), UsageRollup(store)

    async def telemetry(self, viewer: Viewer, period: DashboardPeriod) -> Json:
        counts = await self._audit.since(period.since, _oldest())
        calls = await self._store.read(lambda tx: tx.stats.newest_calls(period.since))

        def figures(sums: TimeSeries) -> Json:
            return {
                "runs": sums.series(RUN_ENDINGS, "run."),
                "calls": sums.series(CALL_ENDINGS, "call."),
                "tiers": sums.series(Tier, "tier."),
                "approvals": sums.series(("approved", "denied", "expired"), "approval."),
                "refused": sums.totals(["refused"], "access.")["refused"],
                "agents": sums.by("agent", RUN_ENDINGS, "run."),
                "tools": sums.by("subject", CALL_ENDINGS, "call."),
                "latency": _latencies(call[1:] for call in calls if viewer.may_see_records(call[0])),
            }

        return await _compute(viewer, counts, period, figures)

    async def economics(self, viewer: Viewer, period: DashboardPeriod) -> Json:
        config = viewer.config
        counts = [*await self._usage.since(period.since, _oldest()), *await self._audit.since(period.since, _oldest())]
        own = [(name, one.budget) for name, one in config.agents.items() if viewer.may_see_records(name)]

        def figures(sums: TimeSeries) -> Json:
            ranked = ("cost", *(one for one in SPENDING if one != "cost"))
            return {
                "usage": sums.series((*SPENDING, "estimated")),
                "limits": sums.totals(("refused", "exceeded"), "budget."),
                "models": sums.by("subject", ranked),
                "agents": sums.by("agent", ranked),
                "budgets": [
                    {"agent": agent, "unit": unit, "limit": limit, "spent": _spent(counts, period, agent, measures)}
                    for agent, budget in [(None, config.runtime.budget), *own]
                    if budget
                    for unit, limit, measures in (
                        ("dollars", budget.day, ("cost",)),
                        ("tokens", budget.day_tokens, ("input", "output")),
                    )
                    if limit is not None
                ],
            }

        return await _compute(viewer, counts, period, figures)

    async def retrieval(self, viewer: Viewer, period: DashboardPeriod, bases: list[Json]) -> Json:
        counts = await self._audit.since(period.since, _oldest())
        passages = await self._store.read(lambda tx: tx.stats.newest_passages(period.since))

        def figures(sums: TimeSeries) -> Json:
            sources = Counter(name for agent, name in passages if viewer.may_see_records(agent)).most_common(MAX_ROWS)
            return {
                "bases": bases,
                "runs": sums.series(("started", "briefed"), "run."),
                "briefs": sums.series(BRIEFS),
                "sources": [
                    {"name": viewer.redact(viewer.without_secrets(name)), "passages": count} for name, count in sources
                ],
            }

        return await _compute(viewer, counts, period, figures)

    async def ledger(self, viewer: Viewer, period: DashboardPeriod) -> Json:
        counts = [*await claims_since(self._store, period.since), *await self._audit.since(period.since, _oldest())]

        def figures(sums: TimeSeries) -> Json:
            tenths = {row["name"]: row for row in sums.by("subject", _CLAIMS)}
            return {
                "claims": sums.series(_CLAIMS),
                "confidence": {name: [tenths.get(str(at), {}).get(name, 0) for at in range(10)] for name in _CLAIMS},
                "questions": sums.totals(["concluded"], "research.")["concluded"],
                "searches_saved": sums.totals(["zero_memory_block"], "search.")["zero_memory_block"],
            }

        return await _compute(viewer, counts, period, figures)


def _oldest() -> str:
    """The start of the longest period. The rollups drop earlier hours."""
    return DashboardPeriod.last("30d").since


async def _compute(
    viewer: Viewer, counts: Counts, period: DashboardPeriod, figures: Callable[[TimeSeries], Json]
) -> Json:
    return vars(period) | await asyncio.to_thread(lambda: figures(TimeSeries(counts, period, viewer.may_see_records)))


def _spent(counts: Counts, period: DashboardPeriod, agent: str | None, measures: tuple[str, ...]) -> float:
    """Today's spending. The daemon's budget counts every agent, whoever the viewer is."""
    today = period.starts[-1][:10]
    mine = (n for cell, n in counts if cell.measure in measures and cell.hour >= today and agent in (None, cell.agent))
    return round(sum(mine), 9)


def _latencies(calls: Iterable[tuple[str, str, str]]) -> list[Json]:
    """The slowest tools first."""
    taken: defaultdict[str, list[float]] = defaultdict(list)
    for tool, sent, ended in calls:
        if not tool.startswith(PLAYBOOK_CALL):  # its time includes waits and approvals
            taken[tool].append(max(0, (datetime.fromisoformat(ended) - datetime.fromisoformat(sent)).total_seconds()))
    rows: list[Json] = [
        {"name": tool, "calls": len(all_), "median": all_[len(all_) // 2], "p95": all_[int(len(all_) * 0.95)]}
        for tool, all_ in zip(taken, map(sorted, taken.values()), strict=True)
    ]
    return sorted(rows, key=lambda row: -row["p95"])[:MAX_ROWS]
