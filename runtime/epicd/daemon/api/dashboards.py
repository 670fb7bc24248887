"""Routes for the four dashboards."""

from dataclasses import dataclass

from epicd.daemon.api.knowledge import KnowledgeApi
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest, RequestModel
from epicd.domain.values import Json
from epicd.reports.dashboards import Dashboards
from epicd.reports.time_series import DashboardPeriod, Span


class _Options(RequestModel):
    span: Span = "24h"


@dataclass(frozen=True)
class DashboardsApi:
    dashboards: Dashboards
    knowledge: KnowledgeApi

    @operation("Count runs, calls and approvals over time", heavy=True)
    async def telemetry(self, req: ApiRequest, query: _Options) -> Json:
        return await self.dashboards.telemetry(req, DashboardPeriod.last(query.span))

    @operation("Sum cost and tokens over time", heavy=True)
    async def economics(self, req: ApiRequest, query: _Options) -> Json:
        return await self.dashboards.economics(req, DashboardPeriod.last(query.span))

    @operation("Count what runs were given to read", heavy=True)
    async def retrieval(self, req: ApiRequest, query: _Options) -> Json:
        return await self.dashboards.retrieval(req, DashboardPeriod.last(query.span), await self.knowledge.status(req))

    @operation("Count the claims of research over time", heavy=True)
    async def ledger(self, req: ApiRequest, query: _Options) -> Json:
        return await self.dashboards.ledger(req, DashboardPeriod.last(query.span))
