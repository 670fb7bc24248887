"""Serves Prometheus metrics at `metrics.listen`."""

import asyncio

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import request_response

from epicd.daemon.listeners.http import HttpServer, LimitedProtocol
from epicd.daemon.listeners.ports import Port

MAX_CONNECTIONS = 64


def metrics_port(registry: CollectorRegistry) -> Port:
    one_at_a_time = asyncio.Lock()

    async def scrape(request: Request) -> Response:
        """prometheus_client's own ASGI app would collect on the event loop."""
        encode, media_type = choose_encoder(request.headers.get("accept", ""))
        names = request.query_params.getlist("name[]")
        async with one_at_a_time:
            body = await asyncio.to_thread(encode, registry.restricted_registry(names) if names else registry)
        return Response(body, media_type=media_type)

    app = GZipMiddleware(request_response(scrape))
    return Port("serve metrics", lambda: HttpServer(app, LimitedProtocol, MAX_CONNECTIONS, keep_alive=True))
