"""Liveness and readiness probes. They need no token, so they reveal nothing but a status."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest
from epicd.domain.errors import StoppingError, StoreError, UnavailableError
from epicd.domain.values import Json
from epicd.planner.service import PlannerService
from epicd.store.database import Store


@dataclass(frozen=True)
class ProbesApi:
    store: Store
    planning: PlannerService
    is_ready: Callable[[], bool]

    @operation("Whether the daemon answers")
    async def alive(self, _req: ApiRequest) -> Json:
        return {"ok": True}

    @operation("Whether the daemon is ready for new runs")
    async def ready(self, req: ApiRequest) -> Json:
        if self.planning.draining:
            raise StoppingError
        with suppress(StoreError):
            usable = await self.store.read(lambda tx: tx.records.head() is not None)
            if usable and self.is_ready() and not await self.store.write_fault():
                return {"ok": True}
        raise UnavailableError("the daemon is not ready; `epicctl status` says why")
