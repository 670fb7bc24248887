"""The figures of the four dashboards. Like the audit log, each shows only the agents that the caller may use."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from epicd.daemon.api.knowledge import KnowledgeApi
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, RequestModel
from epicd.daemon.console.rollups import AuditRollup, UsageRollup, claims_since
from epicd.daemon.console.time_series import MAX_ROWS, DashboardPeriod, Span, TimeSeries
from epicd.domain.callers import Role
from epicd.domain.calls import CALL_ENDINGS, Tier
from epicd.domain.runs import RUN_ENDINGS
from epicd.domain.values import Json
from epicd.policy.access import may_use
from epicd.store.database import Store
from epicd.store.stats import BRIEFS, SPENDING, Counts

_CLAIMS = ("undisputed", "contradicted")


class _Wish(RequestModel):
    span: Span = "24h"


@dataclass(frozen=True)
class DashboardsApi:
    store: Store
    audit_rollup: AuditRollup
    usage_rollup: UsageRollup
    knowledge: KnowledgeApi

    @operation("Count runs, calls and approvals over time")
    async def telemetry(self, req: ApiRequest, query: _Wish) -> Json:
        period = DashboardPeriod.last(query.span)
        counts = await _tallied(self.audit_rollup, period)
        calls = await self.store.read(lambda tx: tx.stats.newest_calls(period.since))

        def figures(sheet: TimeSeries) -> Json:
            return {
                "runs": sheet.series(RUN_ENDINGS, "run."),
                "calls": sheet.series(CALL_ENDINGS, "call."),
                "tiers": sheet.series(Tier, "tier."),
                "approvals": sheet.series(("approved", "denied", "expired"), "approval."),
                "refused": sheet.totals(["refused"], "access.")["refused"],
                "agents": sheet.by("agent", RUN_ENDINGS, "run."),
                "tools": sheet.by("subject", CALL_ENDINGS, "call."),
                "latency": _latencies(call[1:] for call in calls if _may_see(req, call[0])),
            }

        return await _drawn(req, counts, period, figures)

    @operation("Sum cost and tokens over time")
    async def economics(self, req: ApiRequest, query: _Wish) -> Json:
        period, config = DashboardPeriod.last(query.span), req.config
        counts = [*await _tallied(self.usage_rollup, period), *await _tallied(self.audit_rollup, period)]
        own = [(name, one.budget) for name, one in config.agents.items() if _may_see(req, name)]

        def figures(sheet: TimeSeries) -> Json:
            ranked = ("cost", *(one for one in SPENDING if one != "cost"))
            return {
                "usage": sheet.series((*SPENDING, "estimated")),
                "limits": sheet.totals(("refused", "exceeded"), "budget."),
                "models": sheet.by("subject", ranked),
                "agents": sheet.by("agent", ranked),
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

        return await _drawn(req, counts, period, figures)

    @operation("Count what runs were given to read")
    async def retrieval(self, req: ApiRequest, query: _Wish) -> Json:
        period = DashboardPeriod.last(query.span)
        counts, bases = await _tallied(self.audit_rollup, period), await self.knowledge.status(req)
        passages = await self.store.read(lambda tx: tx.stats.newest_passages(period.since))

        def figures(sheet: TimeSeries) -> Json:
            sources = Counter(name for agent, name in passages if _may_see(req, agent)).most_common(MAX_ROWS)
            return {
                "bases": bases,
                "runs": sheet.series(("started", "briefed"), "run."),
                "briefs": sheet.series(BRIEFS),
                "sources": [
                    {"name": req.redact(req.without_secrets(name)), "passages": count} for name, count in sources
                ],
            }

        return await _drawn(req, counts, period, figures)

    @operation("Count the claims of research over time")
    async def ledger(self, req: ApiRequest, query: _Wish) -> Json:
        period = DashboardPeriod.last(query.span)
        counts = [*await claims_since(self.store, period.since), *await _tallied(self.audit_rollup, period)]

        def figures(sheet: TimeSeries) -> Json:
            tenths = {row["name"]: row for row in sheet.by("subject", _CLAIMS)}
            return {
                "claims": sheet.series(_CLAIMS),
                "confidence": {name: [tenths.get(str(at), {}).get(name, 0) for at in range(10)] for name in _CLAIMS},
                "questions": sheet.totals(["concluded"], "research.")["concluded"],
                "searches_saved": sheet.totals(["zero_memory_block"], "search.")["zero_memory_block"],
            }

        return await _drawn(req, counts, period, figures)


async def _tallied(tally: AuditRollup | UsageRollup, period: DashboardPeriod) -> Counts:
    return await tally.since(period.since, oldest_wanted=DashboardPeriod.last("30d").since)


async def _drawn(
    req: ApiRequest, counts: Counts, period: DashboardPeriod, figures: Callable[[TimeSeries], Json]
) -> Json:
    return vars(period) | await asyncio.to_thread(lambda: figures(TimeSeries(counts, period, partial(_may_see, req))))


def _may_see(req: ApiRequest, name: str) -> bool:
    agent = req.config.agents.get(name)
    return may_use(req.caller, agent.groups) if agent else not name or req.caller.role is Role.ADMIN


def _spent(counts: Counts, period: DashboardPeriod, agent: str | None, measures: tuple[str, ...]) -> float:
    """Today. The daemon's budget counts every agent, whoever looks."""
    today = period.starts[-1][:10]
    mine = (n for cell, n in counts if cell.measure in measures and cell.hour >= today and agent in (None, cell.agent))
    return round(sum(mine), 9)


def _latencies(calls: Iterable[tuple[str, str, str]]) -> list[Json]:
    """The slowest tools first."""
    taken: defaultdict[str, list[float]] = defaultdict(list)
    for tool, sent, ended in calls:
        taken[tool].append(max(0, (datetime.fromisoformat(ended) - datetime.fromisoformat(sent)).total_seconds()))
    rows: list[Json] = [
        {"name": tool, "calls": len(all_), "median": all_[len(all_) // 2], "p95": all_[int(len(all_) * 0.95)]}
        for tool, all_ in zip(taken, map(sorted, taken.values()), strict=True)
    ]
    return sorted(rows, key=lambda row: -row["p95"])[:MAX_ROWS]
