"""For a load balancer or a container's supervisor, which has no token. The status is all that they tell."""

from contextlib import suppress

from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest
from epicd.domain.errors import StoppingError, StoreError, UnavailableError
from epicd.domain.values import Json


@operation("Whether the daemon answers")
async def alive(_req: ApiRequest) -> Json:
    return {"ok": True}


@operation("Whether the daemon is ready for new runs")
async def ready(req: ApiRequest) -> Json:
    if req.parts.planning.draining:
        raise StoppingError
    with suppress(StoreError):
        if req.parts.ready and await req.parts.store.read(lambda tx: tx.records.head() is not None):
            return {"ok": True}
    raise UnavailableError("the daemon is not ready; `epicctl status` says why")
