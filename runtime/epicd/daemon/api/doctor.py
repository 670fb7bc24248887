"""The route behind `epicctl doctor`, which checks the running daemon for common faults."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from epicd.audit.log import AuditLog
from epicd.config import bubblewrap, cross_checks
from epicd.config.diagnostics import Diagnostic, check_state_folder
from epicd.config.documents.steps import all_steps
from epicd.config.files import misplaced_files, read_files
from epicd.daemon.api.operations import operation
from epicd.daemon.api.overview import OverviewApi, ServerView
from epicd.daemon.api.request import ApiRequest
from epicd.daemon.maintenance import Maintenance
from epicd.daemon.reload import ConfigHolder
from epicd.domain.names import did_you_mean, glob_matches
from epicd.domain.text import pluralize
from epicd.domain.values import Json
from epicd.gate.catalog import Catalog
from epicd.jobs.triggers import TriggerRegistry
from epicd.notifications.sender import NotificationSender
from epicd.planner.service import PlannerService
from epicd.store.database import Store, Transaction


@dataclass(frozen=True)
class DoctorApi:
    store: Store
    audit: AuditLog
    catalog: Catalog
    triggers: TriggerRegistry
    holder: ConfigHolder
    notification_sender: NotificationSender
    planning: PlannerService
    state: Path
    maintenance: Maintenance
    cluster_view: Callable[[], Awaitable[Json]] | None
    overview: OverviewApi

    @operation("Examine the daemon and its host", heavy=True)
    async def examine(self, req: ApiRequest) -> list[Json]:
        findings = [
            *self._check_config(req),
            *await asyncio.to_thread(
                lambda: [*_check_files(req), *check_state_folder(self.state), self._check_audit()]
            ),
            *_check_servers(await self.overview.servers(req)),
            *[Diagnostic("commands", "fault", fault) async for fault in self.overview.federation.command_faults()],
            *await asyncio.to_thread(lambda: list(bubblewrap.diagnose(req.config.servers.values()))),
            *(_check_cluster(await self.cluster_view()) if self.cluster_view else ()),
            *await asyncio.to_thread(lambda: list(islice(self._check_tool_names(req), 20))),
            *self._check_automation(req),
            *await self.store.read(lambda tx: list(_check_blocked_runs(tx))),
        ]
        return [req.without_secrets(vars(one)) for one in findings]

    def _check_config(self, req: ApiRequest) -> Iterator[Diagnostic]:
        config, model = req.config, self.planning.status
        if self.holder.error:
            for line in self.holder.error.splitlines():
                yield Diagnostic("config", "fault", f"a reload was refused: {line}")
        else:
            yield Diagnostic("config", "ok", f"{config.root} has {pluralize(len(config.agents), 'agent')}")
        yield from (Diagnostic("config", "warning", str(warning)) for warning in config.warnings[:20])
        for server in config.servers.values():
            if not server.hide_daemon_files:
                text = f"{server.name} can read the daemon's keys and forge the audit log"
                yield Diagnostic("servers", "warning", text, "remove its hide_daemon_files: false")
        if model.state == "failed":
            text = f"{model.model}: {model.detail}"
            yield Diagnostic("model", "fault", text, "`epicctl models pull` fetches and checks it")
        else:
            yield Diagnostic("model", "ok" if model.state == "ready" else "warning", f"{model.model} is {model.state}")

    def _check_audit(self) -> Diagnostic:
        if (report := self.audit.verify()).ok:
            return Diagnostic("audit", "ok", "the log verifies")
        return Diagnostic("audit", "fault", f"the log does not verify: {report.error}", "see `epicctl audit verify`")

    def _check_tool_names(self, req: ApiRequest) -> Iterator[Diagnostic]:
        """A misspelt tool under `deny` denies nothing, and only a running daemon knows each server's tools."""
        for placed in req.config.placed:
            for path, glob in cross_checks.tool_references(placed.document):
                server, dot, _ = glob.partition(".")
                names = [entry.tool.name for entry in self.catalog.entries(server)] if dot else []
                if names and not any(glob_matches(glob.casefold(), name.casefold()) for name in names):
                    text = f'{server} offers no tool "{glob}"{did_you_mean(glob, names)}'
                    yield Diagnostic("config", "warning", str(placed.fault(path, text)))

    def _check_automation(self, req: ApiRequest) -> Iterator[Diagnostic]:
        config = req.config
        for fault in self.overview.reloader.listed_tools.faults(config)[:20]:
            yield Diagnostic("agents", "warning" if fault.is_warning else "fault", str(fault))
        for agent in config.agents.values():
            for tool in sorted({step.call for step in all_steps(agent.steps) if step.call}):
                is_reported = self.catalog.entries(tool.partition(".")[0]) and not self.catalog.find(tool)
                if not (is_reported or self.catalog.granted((tool,))):
                    yield Diagnostic("agents", "fault", f"{agent.name} calls {tool}, which no server offers now")
        for one in self.triggers.active.values():
            if why := self.triggers.watch_error(one):
                yield Diagnostic("triggers", "fault", f"{one.id} cannot fire: {why}")
            elif why := self.triggers.watch_warning(one):
                yield Diagnostic("triggers", "warning", f"{one.id}: {why}")
            elif one.agent not in config.agents:
                yield Diagnostic("triggers", "fault", f"the agent of {one.id} is gone", "`epicctl automations delete`")
            elif one.trigger.file and not (folder := (config.root / one.trigger.file).parent).is_dir():
                yield Diagnostic("triggers", "warning", f"{one.id} watches {folder}, which is not there")
            elif one.trigger.webhook and not config.runtime.webhooks.listen:
                text = f"{one.id} is reached only on the socket"
                yield Diagnostic("triggers", "warning", text, "set webhooks.listen")
        if self.triggers.active and not config.runtime.notifications:
            text = "agents run by themselves, and nobody is told when one needs a person"
            yield Diagnostic("notifications", "warning", text, "add notifications to the Runtime")
        for name, why in self.notification_sender.errors.items():
            yield Diagnostic("notifications", "fault", f"cannot notify {name}: {why}", "`epicctl notifications test`")
        for name, why in self.maintenance.sinks.errors.items():
            yield Diagnostic("audit", "fault", f"the sink {name} is behind, and the log is not pruned past it: {why}")
        exporter = self.maintenance.exporter
        if exporter.error:
            yield Diagnostic("telemetry", "fault", f"cannot send telemetry: {exporter.error}")
        if exporter.dropped:
            text = f"the collector has refused {pluralize(exporter.dropped, 'item')}, which will not be sent again"
            yield Diagnostic("telemetry", "warning", text if exporter.error else f"{text}: {exporter.last_refusal}")


def _check_files(req: ApiRequest) -> Iterator[Diagnostic]:
    root = req.config.root
    files = [root / name for name in read_files(root).contents]
    for path in sorted({root, *files, *(file.parent for file in files)}):
        if path.exists() and path.stat().st_mode & 0o002:
            text = f"any user can write to {path}, and so run programs"
            yield Diagnostic("config", "fault", text, f"chmod o-w {path}")
    yield from (Diagnostic("config", "warning", str(warning)) for warning in misplaced_files(root))


def _check_servers(servers: list[ServerView]) -> Iterator[Diagnostic]:
    for one in servers:
        if one["state"] == "elsewhere":
            yield Diagnostic("servers", "ok", f"{one['name']} is for the node {one['node']} to run")
        elif one["state"] != "ready":
            yield Diagnostic("servers", "fault", f"{one['name']} is {one['state']}: {one['error'] or 'no answer yet'}")
        elif one["held"]:
            text = f"{one['name']} has changed {one['held']} of its tools, which are refused"
            yield Diagnostic("servers", "fault", text, "look at them with `epicctl tools accept`")
        else:
            yield Diagnostic("servers", "ok", f"{one['name']} offers {one['tools']} tools")


def _check_cluster(cluster: Json) -> Iterator[Diagnostic]:
    if cluster["temporal"]:
        yield Diagnostic("cluster", "fault", cluster["temporal"])
    for node in cluster["nodes"]:
        yield Diagnostic("cluster", "ok" if node["state"] == "up" else "warning", f"{node['name']} is {node['state']}")
    yield from (Diagnostic("cluster", "warning", warning) for warning in cluster["warnings"])


def _check_blocked_runs(tx: Transaction) -> Iterator[Diagnostic]:
    for pause in tx.pauses.all():
        yield Diagnostic("pauses", "warning", f"{pause.actor} has paused {pause.agent}", "`epicctl resume`")
    for run in tx.calls.runs_with_unknown()[:20]:
        yield Diagnostic("runs", "warning", f"{run} has a call whose outcome is unknown", "`epicctl runs resolve`")
