"""Every route, and who may use it."""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable
from functools import cache, partial

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from epicd.daemon.api import (
    a2a,
    adapters,
    artifacts,
    audit,
    backup,
    calendar,
    cloud,
    console,
    dashboards,
    doctor,
    events,
    gateway,
    inbox,
    jobs,
    knowledge,
    logins,
    memory,
    overview,
    plans,
    policies,
    probes,
    queues,
    reports,
    research,
    runs,
    skills,
    threads,
    tokens,
    triggers,
    workspaces,
)
from epicd.daemon.api.operations import operation
from epicd.daemon.api.request import ApiRequest
from epicd.daemon.api.roles import (
    ADMINS,
    ANY_ADMINS,
    ANY_CLIENTS,
    ANY_OPERATORS,
    ANY_VIEWERS,
    ANYONE,
    EVERY_ROLE,
    LOCAL_ADMINS,
    LOCAL_VIEWERS,
    OPERATORS,
    VIEWERS,
    RouteAccess,
    RouteHandler,
    Routes,
)
from epicd.daemon.app import App
from epicd.daemon.listeners import replies, webhooks
from epicd.daemon.listeners.http import abort_connection
from epicd.domain import errors
from epicd.domain.values import Json, changed, shorten, value_fault
from epicd.policy.access import role_of


@operation("This description of the API", Json)
async def description(_req: ApiRequest) -> Response:
    return Response(await asyncio.to_thread(openapi_json), media_type="application/json")


@cache
def openapi_json() -> str:
    from epicd.daemon.api.openapi import describe

    return json.dumps(describe(ROUTES), indent=2) + "\n"


ROUTES: Routes = [
    ("GET", "/v1/status", EVERY_ROLE, overview.status),
    ("GET", "/healthz", ANYONE, probes.alive),
    ("GET", "/readyz", ANYONE, probes.ready),
    ("GET", "/v1/openapi.json", ANY_VIEWERS, description),
    ("GET", "/metrics", VIEWERS, overview.metrics),
    ("GET", "/v1/agents", ANY_VIEWERS, overview.agents),
    ("GET", "/v1/servers", VIEWERS, overview.servers),
    ("POST", "/v1/servers/{id}/test", ADMINS, adapters.test_server),
    ("POST", "/v1/servers/{id}/login", ADMINS, logins.begin),
    ("POST", "/v1/servers/{id}/login/finish", ADMINS, logins.finish),
    ("POST", "/v1/servers/{id}/logout", ADMINS, logins.logout),
    ("GET", "/v1/tools", VIEWERS, overview.tools),
    ("POST", "/v1/tools/accept", ADMINS, overview.accept_tool),
    ("POST", "/v1/reload", ADMINS, overview.reload),
    ("POST", "/v1/pause", OPERATORS, overview.pause),
    ("POST", "/v1/resume", ADMINS, overview.resume),
    ("POST", "/v1/runs", ANY_OPERATORS, runs.start),
    ("POST", "/v1/calls", ANY_OPERATORS, runs.call),
    ("GET", "/v1/runs", ANY_VIEWERS, runs.index),
    ("GET", "/v1/runs/{id}", ANY_VIEWERS, runs.show),
    ("GET", "/v1/runs/{id}/events", ANY_VIEWERS, operation("Follow a run", ("text/event-stream",))(events.events)),
    ("GET", "/v1/runs/{id}/disclosure", ANY_VIEWERS, cloud.run_disclosure),
    ("GET", "/v1/runs/{id}/timeline", ANY_VIEWERS, runs.timeline),
    ("GET", "/v1/runs/{id}/entities", ANY_VIEWERS, runs.entities),
    ("GET", "/v1/runs/{id}/artifacts", ANY_VIEWERS, artifacts.index),
    ("GET", "/v1/runs/{id}/artifacts/{key:path}", ANY_VIEWERS, artifacts.download),
    ("GET", "/v1/runs/{id}/report", ANY_VIEWERS, reports.report),
    ("POST", "/v1/runs/{id}/cancel", ANY_OPERATORS, runs.cancel),
    ("POST", "/v1/runs/{id}/steer", ANY_OPERATORS, runs.steer),
    ("POST", "/v1/runs/{id}/resolve", ANY_OPERATORS, runs.resolve),
    ("GET", "/v1/approvals", ANY_VIEWERS, queues.approvals),
    ("GET", "/v1/approvals/{id}", ANY_VIEWERS, queues.approval),
    ("POST", "/v1/approvals/{id}/approve", ANY_OPERATORS, queues.approve),
    ("POST", "/v1/approvals/{id}/deny", ANY_OPERATORS, queues.deny),
    ("GET", "/v1/reviews", ANY_VIEWERS, queues.reviews),
    ("POST", "/v1/reviews/{id}/accept", ANY_OPERATORS, queues.accept),
    ("POST", "/v1/reviews/{id}/flag", ANY_OPERATORS, queues.flag),
    ("GET", "/v1/threads", ANY_VIEWERS, threads.index),
    ("GET", "/v1/threads/{id}", ANY_VIEWERS, threads.show),
    ("POST", "/v1/threads/{id}/fork", ANY_OPERATORS, threads.fork),
    ("POST", "/v1/threads/{id}/truncate", ANY_OPERATORS, threads.truncate),
    ("DELETE", "/v1/threads/{id}", ANY_OPERATORS, threads.delete),
    ("GET", "/v1/triggers", ANY_VIEWERS, triggers.index),
    ("POST", "/v1/triggers/{agent}/{name}/fire", ANY_OPERATORS, triggers.fire),
    ("POST", webhooks.PATH, OPERATORS, triggers.hook),
    ("GET", "/v1/automations", ANY_VIEWERS, triggers.automations),
    ("POST", "/v1/automations", ANY_OPERATORS, triggers.create),
    ("DELETE", "/v1/automations/{agent}/{name}", ANY_OPERATORS, triggers.delete),
    ("GET", "/v1/notifications", VIEWERS, triggers.channels),
    ("POST", "/v1/notifications/{id}/test", ADMINS, triggers.test_channel),
    ("GET", "/v1/jobs", ANY_VIEWERS, jobs.index),
    ("POST", "/v1/jobs", ANY_OPERATORS, jobs.submit),
    ("GET", "/v1/jobs/{id}", ANY_VIEWERS, jobs.show),
    ("POST", "/v1/jobs/{id}/run", ANY_OPERATORS, jobs.run),
    ("POST", "/v1/jobs/{id}/stop", ANY_OPERATORS, jobs.stop),
    ("POST", "/v1/jobs/{id}/artifacts", ANY_OPERATORS, jobs.supply),
    ("GET", "/v1/jobs/{id}/artifacts/{key}", ANY_VIEWERS, jobs.artifact),
    ("POST", "/v1/jobs/{id}/evaluate", ANY_OPERATORS, jobs.evaluate),
    ("GET", "/v1/knowledge", VIEWERS, knowledge.status),
    ("POST", "/v1/knowledge/search", ANY_VIEWERS, knowledge.search),
    ("GET", "/v1/memories", ANY_VIEWERS, memory.index),
    ("POST", "/v1/memories", ANY_OPERATORS, memory.save),
    ("POST", "/v1/memories/recall", ANY_VIEWERS, memory.recall),
    ("DELETE", "/v1/memories/{id}", ANY_OPERATORS, memory.delete),
    ("GET", "/v1/skills", ANY_VIEWERS, skills.index),
    ("GET", "/v1/skills/{id}", ANY_VIEWERS, skills.show),
    ("POST", "/v1/skills/route", ANY_VIEWERS, skills.route),
    ("POST", "/v1/research", ANY_OPERATORS, research.start),
    ("POST", "/v1/research/queries", ANY_VIEWERS, research.queries),
    ("GET", "/v1/research/{id}", ANY_VIEWERS, research.show),
    ("GET", "/v1/ledger", ANY_VIEWERS, research.claims),
    ("GET", "/v1/ledger/{id}", ANY_VIEWERS, research.claim),
    ("GET", "/v1/empty-queries", ANY_VIEWERS, research.empty_queries),
    ("POST", "/v1/empty-queries/clear", ANY_OPERATORS, research.clear),
    ("GET", "/v1/workspaces", ANY_VIEWERS, workspaces.index),
    ("POST", "/v1/workspaces", ANY_OPERATORS, workspaces.create),
    ("GET", "/v1/workspaces/{id}", ANY_VIEWERS, workspaces.show),
    ("DELETE", "/v1/workspaces/{id}", ANY_ADMINS, workspaces.remove),
    ("GET", "/v1/calendars", ANY_VIEWERS, calendar.index),
    ("GET", "/v1/calendars/{id}/events", ANY_VIEWERS, calendar.events),
    ("DELETE", "/v1/calendars/{id}/events/{uid:path}", ANY_OPERATORS, calendar.delete),
    ("POST", "/v1/calendars/{id}/import", ANY_OPERATORS, calendar.take_in),
    ("GET", "/v1/calendars/{id}/export", ANY_ADMINS, calendar.export),
    ("GET", "/v1/tokens", LOCAL_ADMINS, tokens.index),
    ("POST", "/v1/tokens", LOCAL_ADMINS, tokens.create),
    ("DELETE", "/v1/tokens/{id}", LOCAL_ADMINS, tokens.revoke),
    ("GET", "/v1/doctor", ADMINS, operation("Examine the daemon and its host")(doctor.examine)),
    ("POST", "/v1/backup", LOCAL_ADMINS, backup.take),
    ("GET", "/v1/usage", VIEWERS, cloud.usage),
    ("GET", "/v1/files", VIEWERS, cloud.files),
    ("POST", "/v1/files", OPERATORS, cloud.upload),
    ("GET", "/v1/files/{id}", OPERATORS, cloud.download),
    ("GET", "/v1/files/{id}/disclosure", VIEWERS, cloud.file_disclosure),
    ("DELETE", "/v1/files/{id}", OPERATORS, cloud.delete),
    ("GET", "/v1/batches", VIEWERS, cloud.batches),
    ("POST", "/v1/batches", OPERATORS, cloud.submit),
    ("GET", "/v1/batches/{id}", OPERATORS, cloud.collect),
    ("GET", "/v1/batches/{id}/disclosure", VIEWERS, cloud.batch_disclosure),
    ("POST", "/v1/batches/{id}/cancel", OPERATORS, cloud.cancel),
    ("POST", "/v1/plan", ANY_OPERATORS, plans.plan),
    ("POST", "/v1/tools/search", ANY_VIEWERS, plans.search),
    ("POST", "/v1/policy/explain", VIEWERS, policies.explain),
    ("POST", "/v1/policy/replay", ADMINS, policies.replay),
    ("GET", "/v1/audit", VIEWERS, audit.search),
    ("GET", "/v1/audit/verify", VIEWERS, audit.verify),
    ("GET", "/v1/audit/key", VIEWERS, audit.key),
    ("POST", "/v1/audit/checkpoint", VIEWERS, audit.checkpoint),
    ("GET", "/v1/audit/export", ADMINS, audit.export),
    ("POST", "/v1/mcp/{agent}", ANY_CLIENTS, gateway.message),
    ("GET", a2a.WELL_KNOWN, ANYONE, a2a.card),
    ("GET", f"/a2a/{{id}}{a2a.WELL_KNOWN}", ANYONE, a2a.card),
    ("POST", "/a2a/{id}", ANY_CLIENTS, a2a.serve),
    ("GET", "/", ANYONE, console.page),
    ("GET", "/console/{name:path}", ANYONE, console.page),
    ("POST", "/v1/console/links", LOCAL_VIEWERS, console.link),
    ("POST", "/v1/console/session", ANYONE, console.log_in),
    ("DELETE", "/v1/console/session", ANY_VIEWERS, console.log_out),
    ("GET", "/v1/console/approvals", ANY_VIEWERS, partial(inbox.index, noun="approval")),
    ("GET", "/v1/console/approvals/{id}", ANY_VIEWERS, partial(inbox.show, noun="approval")),
    ("GET", "/v1/console/reviews", ANY_VIEWERS, partial(inbox.index, noun="review")),
    ("GET", "/v1/console/reviews/{id}", ANY_VIEWERS, partial(inbox.show, noun="review")),
    ("GET", "/v1/dashboards/telemetry", VIEWERS, dashboards.telemetry),
    ("GET", "/v1/dashboards/economics", VIEWERS, dashboards.economics),
    ("GET", "/v1/dashboards/retrieval", VIEWERS, dashboards.retrieval),
    ("GET", "/v1/dashboards/ledger", VIEWERS, dashboards.ledger),
]


def application(parts: App) -> ASGIApp:
    endpoints = {(method, path): _endpoint(parts, who, serve) for method, path, who, serve in ROUTES}
    routes = [Route(path, endpoint, methods=[method]) for (method, path), endpoint in endpoints.items()]
    routed = Starlette(routes=routes, exception_handlers={HTTPException: replies.no_such_route})
    exact = {key: endpoint for key, endpoint in endpoints.items() if "{" not in key[1]}

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        """A path with no parameter needs neither the search through the routes nor Starlette's layers."""
        path = scope.get("path", "").removeprefix(scope.get("root_path", ""))  # it may be mounted under a prefix
        endpoint = exact.get((scope.get("method", ""), path))
        try:
            await (await endpoint(Request(scope, receive)) if endpoint else routed)(scope, receive, send)
        except errors.StoreError:  # in the middle of a stream
            if "hang_up" not in scope["state"]:
                raise
            await abort_connection(scope, receive)

    return app


def _endpoint(app: App, who: RouteAccess, serve: RouteHandler) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        active, caller, on_network = app.live.active, request.state.peer, "on_socket" not in request.scope["state"]
        if not (on_network or caller.role):
            caller = changed(caller, role=role_of(caller, active.config.runtime.roles, os.geteuid()))
        try:
            who.check(caller, on_network=on_network)
            if problem := value_fault(request.path_params):
                raise errors.InvalidError(f"the path {problem}")
            reply = await serve(ApiRequest(request, caller, app))
        except Exception as error:
            if isinstance(error, errors.ForbiddenError):
                await app.refusals.record(caller, f"{request.method} {shorten(request.url.path, 200)}", str(error))
            return replies.error_response(request, error, active.redactor)
        return reply if isinstance(reply, Response) else JSONResponse(reply)

    return endpoint
