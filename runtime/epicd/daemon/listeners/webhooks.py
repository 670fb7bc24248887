"""Receives deliveries for `webhook` triggers, on the control socket and at `webhooks.listen`."""

import asyncio
from dataclasses import replace

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from epicd.auth.refusals import RefusalLog
from epicd.daemon.listeners import replies
from epicd.daemon.listeners.http import HttpServer, LimitedProtocol
from epicd.daemon.listeners.ports import Port
from epicd.domain import tracing
from epicd.domain.callers import TRIGGER_UID, Caller
from epicd.domain.errors import BusyError, InvalidError, NotFoundError, UnauthorizedError, UnavailableError
from epicd.domain.triggers import Fire
from epicd.domain.values import Json
from epicd.jobs import signatures, webhooks
from epicd.jobs.fires import most_telling
from epicd.jobs.trigger_runner import TriggerRunner
from epicd.jobs.triggers import TriggerRegistry
from epicd.policy.active_config import CurrentConfig

PATH = "/v1/hooks/{agent}/{name}"
MAX_CONNECTIONS = 128
CONNECTION_SECONDS = 30
_SENDER = Caller("webhook", TRIGGER_UID)


class _DeadlineProtocol(LimitedProtocol):
    """uvicorn would wait for ever on a sender that stalls."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._deadline = self.loop.call_later(CONNECTION_SECONDS, transport.abort)
        super().connection_made(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.cancel()
        super().connection_lost(exc)


class WebhookListener:
    def __init__(
        self, current: CurrentConfig, triggers: TriggerRegistry, runner: TriggerRunner, refusals: RefusalLog
    ) -> None:
        self._current = current
        self._triggers = triggers
        self._runner = runner
        self._refusals = refusals
        self.port = Port("take webhooks", self._server)

    async def receive(self, request: Request) -> Response:
        """Replies only after the firing is stored."""
        active = self._triggers.active.get("{agent}/{name}".format_map(request.path_params))
        if active is None and self._triggers.stale:
            raise UnavailableError("the triggers are not loaded yet; try again shortly")
        if active is None or (webhook := active.trigger.webhook) is None:
            raise NotFoundError("there is no such webhook")
        try:
            signatures.check_token(webhook, request.headers)
            body = await replies.read_body(request, webhooks.MAX_BODY_BYTES)
            event = await asyncio.to_thread(webhooks.parse_delivery, webhook, request.headers, body)
        except UnauthorizedError as error:
            await self._refusals.record(_SENDER, f"POST /v1/hooks/{active.id}", str(error))
            raise
        if challenge := webhooks.slack_challenge(webhook, event.event):
            return JSONResponse({"challenge": challenge})
        trace = tracing.traceparent(request.headers.get("traceparent"))
        try:
            fires = await self._runner.fire(active, replace(event, trace=trace))
        except BusyError as error:
            if webhooks.is_from_alertmanager(request.headers, event.event):  # it retries a 5xx, and drops a 429
                raise UnavailableError(str(error)) from None
            raise
        if event.skip:
            raise InvalidError(event.skip)
        items = {"items": list(map(_outcome, fires))} if active.trigger.for_each else {}
        return JSONResponse(_outcome(most_telling(fires)) | items, 202)

    def _server(self) -> HttpServer:
        app = Starlette(
            routes=[Route(PATH, self._endpoint, methods=["POST"])],
            exception_handlers={HTTPException: replies.no_such_route},
        )
        return HttpServer(app, _DeadlineProtocol, MAX_CONNECTIONS, keep_alive=False)

    async def _endpoint(self, request: Request) -> Response:
        try:
            return await self.receive(request)
        except Exception as error:
            return replies.error_response(request, error, self._current().redactor)


def _outcome(fire: Fire) -> Json:
    return {"state": fire.state, "run": fire.run, "reason": fire.reason}
