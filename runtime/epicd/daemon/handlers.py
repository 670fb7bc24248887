"""Builds each group of API handlers from the services that it uses."""

from starlette.types import ASGIApp

from epicd.agent.retry import RunRetrier
from epicd.daemon.a2a.deps import A2aDeps
from epicd.daemon.api.a2a import A2aApi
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
from epicd.daemon.api.overview import OverviewApi
from epicd.daemon.api.plans import PlansApi
from epicd.daemon.api.policies import PoliciesApi
from epicd.daemon.api.probes import ProbesApi
from epicd.daemon.api.queues import QueuesApi
from epicd.daemon.api.reports import ReportsApi
from epicd.daemon.api.research import ResearchApi
from epicd.daemon.api.router import application
from epicd.daemon.api.runs import RunsApi
from epicd.daemon.api.sessions import SessionsApi
from epicd.daemon.api.skills import SkillsApi
from epicd.daemon.api.state import StateApi
from epicd.daemon.api.threads import ThreadsApi
from epicd.daemon.api.tokens import TokensApi
from epicd.daemon.api.triggers import TriggersApi
from epicd.daemon.api.undos import UndosApi
from epicd.daemon.api.workspaces import WorkspacesApi
from epicd.daemon.app import App
from epicd.daemon.console.logins import ConsoleLogins
from epicd.daemon.console.oidc_logins import OidcLogins
from epicd.daemon.gateway.tickets import GatewayTickets
from epicd.daemon.gateway.tools import GatewayDeps
from epicd.reports.dashboards import Dashboards
from epicd.reports.inbox import Inbox


def build_api(app: App) -> ASGIApp:
    store, journal, decisions = app.store, app.journal, app.decisions
    places = app.toolbox.host.places
    cluster_view = app.node.membership.view if app.node else None
    tickets = GatewayTickets(store, app.admission, app.run_events, app.queue_slot, app.seals)
    gateway_deps = GatewayDeps(store, journal, app.refusals, app.planning, tickets)
    a2a_deps = A2aDeps(
        store,
        journal,
        app.refusals,
        app.admission,
        app.steering,
        app.run_events,
        app.planner,
        app.context_loader,
        app.queue_slot,
    )
    runs = RunsApi(
        store,
        decisions,
        app.admission,
        app.steering,
        RunRetrier(journal, app.current, app.seals),
        app.undos,
        app.run_events,
        app.queue_slot,
        app.audit,
    )
    overview = OverviewApi(
        store,
        decisions,
        app.catalog,
        app.dispatcher,
        app.federation,
        app.config_holder,
        app.metrics.registry,
        app.planning,
        app.reloader,
        lambda: app.ready,
        cluster_view,
        app.maintenance.exporter,
    )
    knowledge = KnowledgeApi(app.retrieval)
    logins = ConsoleLogins(store, app.tokens)
    groups = [
        A2aApi(a2a_deps),
        AdaptersApi(store, journal, runs),
        ArtifactsApi(store),
        AuditApi(app.audit, journal),
        BackupApi(store, journal, app.audit, app.state, app.node is not None),
        CalendarApi(store, journal),
        CloudApi(store, app.bulk),
        ConsoleApi(store, Inbox(store, decisions)),
        DashboardsApi(Dashboards(store), knowledge),
        DoctorApi(
            store,
            app.audit,
            app.catalog,
            app.triggers,
            app.config_holder,
            app.notification_sender,
            app.planning,
            app.state,
            app.maintenance,
            cluster_view,
            overview,
        ),
        EventsApi(store, app.run_events),
        GatewayApi(gateway_deps),
        JobsApi(store, app.jobs, runs),
        knowledge,
        LoginsApi(store, journal, app.federation),
        MemoryApi(store, places, app.memory),
        overview,
        PlansApi(app.planner, app.planning),
        PoliciesApi(store, app.catalog),
        ProbesApi(store, app.planning, lambda: app.ready),
        QueuesApi(store, decisions, app.corrector, runs),
        ReportsApi(store, app.audit, app.toolbox.renderer),
        ResearchApi(store, journal, runs),
        runs,
        SessionsApi(logins, OidcLogins(logins, app.seals), app.refusals, app.tokens),
        SkillsApi(app.planner),
        StateApi(store, journal),
        ThreadsApi(store, app.threads),
        TokensApi(app.tokens),
        TriggersApi(store, app.trigger_runner, app.triggers, app.hooks, app.notification_sender, runs),
        UndosApi(store),
        WorkspacesApi(store, journal, places),
    ]
    return application(groups, app.current, app.refusals)
