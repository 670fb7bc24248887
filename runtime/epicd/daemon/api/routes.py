"""Every route, and who may use it."""

import asyncio
import json
from functools import cache

from starlette.responses import Response

from epicd.daemon.api.a2a import WELL_KNOWN, A2aApi
from epicd.daemon.api.adapters import AdaptersApi
from epicd.daemon.api.artifacts import ArtifactsApi
from epicd.daemon.api.audit import AuditApi
from epicd.daemon.api.backup import BackupApi
from epicd.daemon.api.calendar import CalendarApi
from epicd.daemon.api.cloud import CloudApi
from epicd.daemon.api.console import ConsoleApi
from epicd.daemon.api.dashboards import DashboardsApi
from epicd.daemon.api.doctor import DoctorApi
from epicd.daemon.api.events import EventsApi
from epicd.daemon.api.gateway import GatewayApi
from epicd.daemon.api.jobs import JobsApi
from epicd.daemon.api.knowledge import KnowledgeApi
from epicd.daemon.api.logins import LoginsApi
from epicd.daemon.api.memory import MemoryApi
from epicd.daemon.api.operations import operation
from epicd.daemon.api.overview import OverviewApi
from epicd.daemon.api.plans import PlansApi
from epicd.daemon.api.policies import PoliciesApi
from epicd.daemon.api.probes import ProbesApi
from epicd.daemon.api.queues import QueuesApi
from epicd.daemon.api.reports import ReportsApi
from epicd.daemon.api.request import ApiRequest
from epicd.daemon.api.research import ResearchApi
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
    Routes,
)
from epicd.daemon.api.runs import RunsApi
from epicd.daemon.api.sessions import SessionsApi
from epicd.daemon.api.skills import SkillsApi
from epicd.daemon.api.state import StateApi
from epicd.daemon.api.threads import ThreadsApi
from epicd.daemon.api.tokens import TokensApi
from epicd.daemon.api.triggers import TriggersApi
from epicd.daemon.api.undos import UndosApi
from epicd.daemon.api.workspaces import WorkspacesApi
from epicd.daemon.listeners import webhooks
from epicd.domain.values import Json


@operation("This description of the API", Json)
async def description(_req: ApiRequest) -> Response:
    return Response(await asyncio.to_thread(openapi_json), media_type="application/json")


@cache
def openapi_json() -> str:
    from epicd.daemon.api.openapi import describe

    return json.dumps(describe(ROUTES), indent=2) + "\n"


ROUTES: Routes = [
    ("GET", "/v1/status", EVERY_ROLE, OverviewApi.status),
    ("GET", "/healthz", ANYONE, ProbesApi.alive),
    ("GET", "/readyz", ANYONE, ProbesApi.ready),
    ("GET", "/v1/openapi.json", ANY_VIEWERS, description),
    ("GET", "/metrics", VIEWERS, OverviewApi.metrics),
    ("GET", "/v1/agents", ANY_VIEWERS, OverviewApi.agents),
    ("GET", "/v1/servers", VIEWERS, OverviewApi.servers),
    ("POST", "/v1/servers/{id}/test", ADMINS, AdaptersApi.test_server),
    ("POST", "/v1/servers/{id}/login", ADMINS, LoginsApi.begin),
    ("POST", "/v1/servers/{id}/login/finish", ADMINS, LoginsApi.finish),
    ("POST", "/v1/servers/{id}/logout", ADMINS, LoginsApi.logout),
    ("GET", "/v1/tools", VIEWERS, OverviewApi.tools),
    ("GET", "/v1/tools/listings", ADMINS, OverviewApi.listings),
    ("POST", "/v1/tools/accept", ADMINS, OverviewApi.accept_tool),
    ("POST", "/v1/reload", ADMINS, OverviewApi.reload),
    ("POST", "/v1/pause", OPERATORS, OverviewApi.pause),
    ("POST", "/v1/resume", ADMINS, OverviewApi.resume),
    ("POST", "/v1/runs", ANY_OPERATORS, RunsApi.start),
    ("POST", "/v1/calls", ANY_OPERATORS, RunsApi.call),
    ("GET", "/v1/runs", ANY_VIEWERS, RunsApi.index),
    ("GET", "/v1/runs/{id}", ANY_VIEWERS, RunsApi.show),
    ("GET", "/v1/runs/{id}/events", ANY_VIEWERS, EventsApi.events),
    ("GET", "/v1/runs/{id}/disclosure", ANY_VIEWERS, CloudApi.run_disclosure),
    ("GET", "/v1/runs/{id}/timeline", ANY_VIEWERS, RunsApi.timeline),
    ("GET", "/v1/runs/{id}/steps", ANY_VIEWERS, RunsApi.steps),
    ("GET", "/v1/runs/{id}/entities", ANY_VIEWERS, RunsApi.entities),
    ("GET", "/v1/runs/{id}/artifacts", ANY_VIEWERS, ArtifactsApi.index),
    ("GET", "/v1/runs/{id}/artifacts/{key:path}", ANY_VIEWERS, ArtifactsApi.download),
    ("GET", "/v1/runs/{id}/report", ANY_VIEWERS, ReportsApi.report),
    ("GET", "/v1/runs/{id}/test", ADMINS, ReportsApi.test),
    ("POST", "/v1/runs/{id}/cancel", ANY_OPERATORS, RunsApi.cancel),
    ("POST", "/v1/runs/{id}/retry", ANY_OPERATORS, RunsApi.retry),
    ("POST", "/v1/runs/{id}/undo", ANY_OPERATORS, RunsApi.undo),
    ("POST", "/v1/runs/{id}/steer", ANY_OPERATORS, RunsApi.steer),
    ("POST", "/v1/runs/{id}/resolve", ANY_OPERATORS, RunsApi.resolve),
    ("GET", "/v1/undos", ANY_VIEWERS, UndosApi.index),
    ("GET", "/v1/approvals", ANY_VIEWERS, QueuesApi.approvals),
    ("POST", "/v1/approvals/decide", ANY_OPERATORS, QueuesApi.decide),
    ("GET", "/v1/approvals/{id}", ANY_VIEWERS, QueuesApi.approval),
    ("POST", "/v1/approvals/{id}/approve", ANY_OPERATORS, QueuesApi.approve),
    ("POST", "/v1/approvals/{id}/deny", ANY_OPERATORS, QueuesApi.deny),
    ("POST", "/v1/approvals/{id}/correct", ANY_OPERATORS, QueuesApi.correct),
    ("GET", "/v1/reviews", ANY_VIEWERS, QueuesApi.reviews),
    ("POST", "/v1/reviews/{id}/accept", ANY_OPERATORS, QueuesApi.accept),
    ("POST", "/v1/reviews/{id}/flag", ANY_OPERATORS, QueuesApi.flag),
    ("GET", "/v1/threads", ANY_VIEWERS, ThreadsApi.index),
    ("GET", "/v1/threads/{id}", ANY_VIEWERS, ThreadsApi.show),
    ("POST", "/v1/threads/{id}/fork", ANY_OPERATORS, ThreadsApi.fork),
    ("POST", "/v1/threads/{id}/truncate", ANY_OPERATORS, ThreadsApi.truncate),
    ("DELETE", "/v1/threads/{id}", ANY_OPERATORS, ThreadsApi.delete),
    ("GET", "/v1/triggers", ANY_VIEWERS, TriggersApi.index),
    ("POST", "/v1/triggers/{agent}/{name}/fire", ANY_OPERATORS, TriggersApi.fire),
    ("POST", webhooks.PATH, OPERATORS, TriggersApi.hook),
    ("GET", "/v1/automations", ANY_VIEWERS, TriggersApi.automations),
    ("POST", "/v1/automations", ANY_OPERATORS, TriggersApi.create),
    ("DELETE", "/v1/automations/{agent}/{name}", ANY_OPERATORS, TriggersApi.delete),
    ("GET", "/v1/notifications", VIEWERS, TriggersApi.channels),
    ("POST", "/v1/notifications/{id}/test", ADMINS, TriggersApi.test_channel),
    ("GET", "/v1/jobs", ANY_VIEWERS, JobsApi.index),
    ("POST", "/v1/jobs", ANY_OPERATORS, JobsApi.submit),
    ("GET", "/v1/jobs/{id}", ANY_VIEWERS, JobsApi.show),
    ("POST", "/v1/jobs/{id}/run", ANY_OPERATORS, JobsApi.run),
    ("POST", "/v1/jobs/{id}/stop", ANY_OPERATORS, JobsApi.stop),
    ("POST", "/v1/jobs/{id}/artifacts", ANY_OPERATORS, JobsApi.supply),
    ("GET", "/v1/jobs/{id}/artifacts/{key}", ANY_VIEWERS, JobsApi.artifact),
    ("POST", "/v1/jobs/{id}/evaluate", ANY_OPERATORS, JobsApi.evaluate),
    ("GET", "/v1/knowledge", VIEWERS, KnowledgeApi.status),
    ("POST", "/v1/knowledge/search", ANY_VIEWERS, KnowledgeApi.search),
    ("GET", "/v1/memories", ANY_VIEWERS, MemoryApi.index),
    ("POST", "/v1/memories", ANY_OPERATORS, MemoryApi.save),
    ("POST", "/v1/memories/recall", ANY_VIEWERS, MemoryApi.recall),
    ("DELETE", "/v1/memories/{id}", ANY_OPERATORS, MemoryApi.delete),
    ("GET", "/v1/state", ANY_VIEWERS, StateApi.index),
    ("DELETE", "/v1/state/{id}", ANY_OPERATORS, StateApi.delete),
    ("GET", "/v1/skills", ANY_VIEWERS, SkillsApi.index),
    ("GET", "/v1/skills/{id}", ANY_VIEWERS, SkillsApi.show),
    ("POST", "/v1/skills/route", ANY_VIEWERS, SkillsApi.route),
    ("POST", "/v1/research", ANY_OPERATORS, ResearchApi.start),
    ("POST", "/v1/research/queries", ANY_VIEWERS, ResearchApi.queries),
    ("GET", "/v1/research/{id}", ANY_VIEWERS, ResearchApi.show),
    ("GET", "/v1/ledger", ANY_VIEWERS, ResearchApi.claims),
    ("GET", "/v1/ledger/{id}", ANY_VIEWERS, ResearchApi.claim),
    ("GET", "/v1/empty-queries", ANY_VIEWERS, ResearchApi.empty_queries),
    ("POST", "/v1/empty-queries/clear", ANY_OPERATORS, ResearchApi.clear),
    ("GET", "/v1/workspaces", ANY_VIEWERS, WorkspacesApi.index),
    ("POST", "/v1/workspaces", ANY_OPERATORS, WorkspacesApi.create),
    ("GET", "/v1/workspaces/{id}", ANY_VIEWERS, WorkspacesApi.show),
    ("DELETE", "/v1/workspaces/{id}", ANY_ADMINS, WorkspacesApi.remove),
    ("GET", "/v1/calendars", ANY_VIEWERS, CalendarApi.index),
    ("GET", "/v1/calendars/{id}/events", ANY_VIEWERS, CalendarApi.events),
    ("DELETE", "/v1/calendars/{id}/events/{uid:path}", ANY_OPERATORS, CalendarApi.delete),
    ("POST", "/v1/calendars/{id}/import", ANY_OPERATORS, CalendarApi.take_in),
    ("GET", "/v1/calendars/{id}/export", ANY_ADMINS, CalendarApi.export),
    ("GET", "/v1/tokens", LOCAL_ADMINS, TokensApi.index),
    ("POST", "/v1/tokens", LOCAL_ADMINS, TokensApi.create),
    ("DELETE", "/v1/tokens/{id}", LOCAL_ADMINS, TokensApi.revoke),
    ("GET", "/v1/doctor", ADMINS, DoctorApi.examine),
    ("POST", "/v1/backup", LOCAL_ADMINS, BackupApi.take),
    ("GET", "/v1/usage", VIEWERS, CloudApi.usage),
    ("GET", "/v1/files", VIEWERS, CloudApi.files),
    ("POST", "/v1/files", OPERATORS, CloudApi.upload),
    ("GET", "/v1/files/{id}", OPERATORS, CloudApi.download),
    ("GET", "/v1/files/{id}/disclosure", VIEWERS, CloudApi.file_disclosure),
    ("DELETE", "/v1/files/{id}", OPERATORS, CloudApi.delete),
    ("GET", "/v1/batches", VIEWERS, CloudApi.batches),
    ("POST", "/v1/batches", OPERATORS, CloudApi.submit),
    ("GET", "/v1/batches/{id}", OPERATORS, CloudApi.collect),
    ("GET", "/v1/batches/{id}/disclosure", VIEWERS, CloudApi.batch_disclosure),
    ("POST", "/v1/batches/{id}/cancel", OPERATORS, CloudApi.cancel),
    ("POST", "/v1/plan", ANY_OPERATORS, PlansApi.plan),
    ("POST", "/v1/tools/search", ANY_VIEWERS, PlansApi.search),
    ("POST", "/v1/policy/explain", VIEWERS, PoliciesApi.explain),
    ("POST", "/v1/policy/replay", ADMINS, PoliciesApi.replay),
    ("GET", "/v1/audit", VIEWERS, AuditApi.search),
    ("GET", "/v1/audit/verify", VIEWERS, AuditApi.verify),
    ("GET", "/v1/audit/key", VIEWERS, AuditApi.key),
    ("POST", "/v1/audit/checkpoint", VIEWERS, AuditApi.checkpoint),
    ("POST", "/v1/audit/accept-loss", ADMINS, AuditApi.accept_loss),
    ("GET", "/v1/audit/export", ADMINS, AuditApi.export),
    ("POST", "/v1/mcp/{agent}", ANY_CLIENTS, GatewayApi.message),
    ("GET", WELL_KNOWN, ANYONE, A2aApi.card),
    ("GET", f"/a2a/{{id}}{WELL_KNOWN}", ANYONE, A2aApi.card),
    ("POST", "/a2a/{id}", ANY_CLIENTS, A2aApi.serve),
    ("GET", "/", ANYONE, ConsoleApi.page),
    ("GET", "/console/{name:path}", ANYONE, ConsoleApi.page),
    ("POST", "/v1/console/links", LOCAL_VIEWERS, SessionsApi.link),
    ("POST", "/v1/console/session", ANYONE, SessionsApi.log_in),
    ("DELETE", "/v1/console/session", ANY_VIEWERS, SessionsApi.log_out),
    ("GET", "/v1/console/oidc", ANYONE, SessionsApi.provider),
    ("POST", "/v1/console/oidc", ANYONE, SessionsApi.begin_oidc),
    ("POST", "/v1/console/oidc/finish", ANYONE, SessionsApi.finish_oidc),
    ("GET", "/v1/console/approvals", ANY_VIEWERS, ConsoleApi.approvals),
    ("GET", "/v1/console/approvals/{id}", ANY_VIEWERS, ConsoleApi.approval),
    ("GET", "/v1/console/selection", ANY_VIEWERS, ConsoleApi.selection),
    ("GET", "/v1/console/reviews", ANY_VIEWERS, ConsoleApi.reviews),
    ("GET", "/v1/console/reviews/{id}", ANY_VIEWERS, ConsoleApi.review),
    ("GET", "/v1/dashboards/telemetry", VIEWERS, DashboardsApi.telemetry),
    ("GET", "/v1/dashboards/economics", VIEWERS, DashboardsApi.economics),
    ("GET", "/v1/dashboards/retrieval", VIEWERS, DashboardsApi.retrieval),
    ("GET", "/v1/dashboards/ledger", VIEWERS, DashboardsApi.ledger),
]
