"""Builds the daemon's services and connects them."""

from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from epicd.agent.advance import Runner
from epicd.agent.answer_generator import AnswerGenerator
from epicd.agent.context_loader import ContextLoader
from epicd.agent.drivers.direct import DirectDriver
from epicd.agent.drivers.planner import PlannerDriver
from epicd.agent.drivers.playbook import PlaybookDriver
from epicd.agent.finish import Finisher
from epicd.agent.folder_notes import FolderNotes
from epicd.agent.steps import Driver
from epicd.audit.cluster_log import ClusterAuditLog
from epicd.audit.keys import read_keys
from epicd.audit.log import AuditLog
from epicd.audit.rollback import HeadFile
from epicd.auth.refusals import RefusalLog
from epicd.auth.tokens import TokenService
from epicd.config.documents.cluster import ClusterConfig
from epicd.config.documents.server import Server
from epicd.config.snapshot import Snapshot
from epicd.daemon.dispatcher import Dispatcher, LocalDispatcher, QueueLimits
from epicd.daemon.listed_tools import ListedTools
from epicd.daemon.listeners import peers
from epicd.daemon.listeners.metrics import metrics_port
from epicd.daemon.listeners.ports import CommitOrAbort
from epicd.daemon.listeners.remote import RemoteApi
from epicd.daemon.listeners.webhooks import WebhookListener
from epicd.daemon.maintenance import Maintenance
from epicd.daemon.metrics import Gauges, Metrics
from epicd.daemon.models import EmbeddedModels, open_qdrant
from epicd.daemon.reload import ConfigHolder, Reloader
from epicd.daemon.subscriptions import Subscribers
from epicd.daemon.toolbox import Toolbox, ToolServices
from epicd.delegation.remote_tasks import RemoteTaskService
from epicd.delegation.requests import DelegatingPlanner
from epicd.delegation.service import DelegationService
from epicd.domain.callers import Caller
from epicd.domain.errors import ConflictError, UnavailableError
from epicd.domain.passages import Encoder
from epicd.domain.runs import DriverName
from epicd.domain.tools import Servers, Tool, ToolSource
from epicd.egress.budgets import Budgets
from epicd.egress.bulk import BulkService
from epicd.egress.embedding import RemoteEmbedder
from epicd.egress.gate import EgressGate
from epicd.egress.model_client import ModelClient
from epicd.federation.notify import deliver
from epicd.federation.outbound import Outbound
from epicd.federation.servers import Federation
from epicd.gate.catalog import Catalog
from epicd.gate.checks import CallChecker
from epicd.gate.corrections import Corrector
from epicd.gate.decisions import DecisionService
from epicd.gate.gate import Gate
from epicd.jobs.lifecycle import JobLifecycle
from epicd.jobs.service import JobService
from epicd.jobs.trigger_runner import TriggerRunner
from epicd.jobs.triggers import TriggerRegistry
from epicd.memory.runs import RunMemory
from epicd.memory.service import MemoryService
from epicd.models.openai_bulk import OpenAIBulk
from epicd.models.openai_embeddings import embed
from epicd.models.providers import ProviderRouter
from epicd.notifications.outbox import Notifier
from epicd.notifications.sender import NotificationSender
from epicd.planner.run_planner import RunPlanner
from epicd.planner.service import Models, PlannerService
from epicd.research.driver import ResearchDriver
from epicd.research.fees import SearchFees
from epicd.retrieval.deps import RetrievalDeps
from epicd.retrieval.run_context import note_unreadable_files, passages_for
from epicd.retrieval.service import RetrievalService
from epicd.runs.admission import Admission
from epicd.runs.children import ChildRuns
from epicd.runs.closing import RunCloser
from epicd.runs.journal import Journal
from epicd.runs.progress import ProgressReporter
from epicd.runs.run_events import RunEvents
from epicd.runs.seals import Seals
from epicd.runs.steering import Steering
from epicd.runs.threads import ThreadService
from epicd.runs.undo_scheduler import UndoScheduler
from epicd.runs.undos import UndoLedger
from epicd.skills.service import SkillService
from epicd.store.files import DATABASE, MOVED
from epicd.store.sqlite import open_local_store
from epicd.tools.path_guard import PathGuard

if TYPE_CHECKING:
    from epicd.daemon.cluster.node import ClusterNode


class App:
    def __init__(self, holder: ConfigHolder, state: Path, socket: Path, models: Models | None) -> None:
        config, current = holder.active.config, holder.current
        self.config_holder, self.current = holder, current
        self.state = state
        self._socket = socket
        self.node = self._node(config.runtime.cluster) if config.runtime.cluster else None
        self.store = store = self.node.store if self.node else open_local_store(state)
        try:
            keys = store.transact_blocking(partial(read_keys, config, state, shared=store.shared))
            self.audit = (ClusterAuditLog if self.node else AuditLog)(store, keys.checkpoints, HeadFile(state))
        except OSError as error:
            raise UnavailableError(f"cannot use {error.filename}: {error.strerror}") from None
        self.seals = seals = Seals(keys.seal)
        self.journal = journal = Journal(current)
        self.tokens = TokenService(store, journal, current)
        self.metrics = Metrics()
        self.run_events = RunEvents()
        self.catalog = Catalog(store, journal, current)
        self._outbound = outbound = Outbound(lambda: current().config.endpoints)
        self._models: Models = models or EmbeddedModels(self.metrics.note_latency)
        self.toolbox = toolbox = Toolbox(store, journal, current, outbound, PathGuard(current, state, socket))
        progress = ProgressReporter(current, seals, self.run_events).report
        self.federation = Federation(
            config.root, state, outbound, self._on_tools, progress, self._builtin_source, toolbox.confine, toolbox.hide
        )
        self.planning = PlannerService(self._models, self.catalog, self.federation.wait_until_tried)
        self.background: list[Callable[[], Coroutine[None, None, None]]] = []  # tasks that run until the daemon stops
        self.on_close: list[Callable[[], Awaitable[None]]] = []

        self._build_gate(seals)
        self._build_knowledge()
        self._build_runs()
        self._build_jobs()
        self._build_listeners()
        self.maintenance = Maintenance(
            current, journal, self.audit, self.decisions, self.jobs, self.notification_sender, self.undo_scheduler
        )
        self.metrics.registry.register(
            Gauges(current, store, self.federation, self.catalog, self.planning, self.dispatcher)
        )
        Subscribers(
            audit=self.audit,
            children=self._children,
            dispatcher=self.dispatcher,
            fees=self._fees,
            jobs=self._job_lifecycle,
            memory=self._run_memory,
            metrics=self.metrics,
            notifier=Notifier(current),
            remote_tasks=self._remote_tasks,
            router=self.gate.router,
            run_events=self.run_events,
            throttle=self.gate.throttle,
            toolbox=self.toolbox,
            undos=self.undos,
            undo_scheduler=self.undo_scheduler,
        ).subscribe(journal, store)
        if self.node:
            self._join(self.node)

    def _node(self, cluster: ClusterConfig) -> "ClusterNode":
        from epicd.daemon.cluster.node import ClusterNode

        if (self.state / DATABASE).exists() and not (self.state / MOVED).exists():
            raise ConflictError(
                f"{self.state} holds the runs and the audit log of a single machine; "
                "move them with `epicctl store migrate`, or give this node another state folder"
            )
        return ClusterNode(cluster, self.current, self.state)

    def _join(self, node: "ClusterNode") -> None:
        from epicd.daemon.cluster.node import NodeServices

        node.join(
            NodeServices(
                self.tokens,
                self.catalog,
                self.planning,
                self.triggers,
                self._remote_tasks,
                self.run_events,
                self.maintenance,
            )
        )
        self.background.append(node.keep_refreshed)

    def _build_gate(self, seals: Seals) -> None:
        store, journal, current, client = self.store, self.journal, self.current, self._outbound.client
        checks = CallChecker(self.catalog, seals)
        self._budgets = budgets = Budgets(current, self.metrics.note_usage)
        self.threads = ThreadService(journal, current)
        self.admission = Admission(journal, current, seals, self.threads, self.catalog)
        self.decisions = DecisionService(store, journal, current)
        self.corrector = Corrector(store, current, checks, self.catalog, self.decisions)
        self.steering = Steering(journal, current, seals, self.catalog)
        self._children = ChildRuns(store, journal, self.admission, self.steering, current)
        self.undos = UndoLedger(journal, current, seals)
        self.undo_scheduler = UndoScheduler(store, self.admission, self.undos)
        servers = self._servers()
        self.gate = Gate(store, journal, current, checks, seals, servers, self._children, self.catalog, self.undos)
        self.refusals = RefusalLog(store, journal)
        self._egress = egress = EgressGate(store, journal, current, seals, budgets)
        self._model_client = ModelClient(current, egress, ProviderRouter(client, self._models.language))
        self.bulk = BulkService(store, journal, current, seals, egress, budgets, OpenAIBulk(client))
        self.planner = RunPlanner(store, current, self.planning, self._model_client, budgets, self.run_events)
        self._remote_tasks = remote_tasks = RemoteTaskService(
            store, journal, current, seals, egress, self.toolbox.remote_agent_client, self.run_events.publish
        )
        self._delegation = DelegationService(store, current, self.catalog, self.admission, self._children, remote_tasks)
        self.background += [] if self.node else [remote_tasks.resume]
        self.on_close.append(remote_tasks.close)

    def _servers(self) -> Servers:
        return self.node.with_placement(self.federation) if self.node else self.federation

    def _runner(self, drivers: Mapping[DriverName, Driver], finisher: Finisher) -> Runner:
        return Runner(self.store, self.journal, self.gate, self.context_loader, drivers, finisher)

    def _build_knowledge(self) -> None:
        store, journal, current, embedder = self.store, self.journal, self.current, self._models.embedder
        encoder, tried = embedder if isinstance(embedder, Encoder) else None, self.planning.indexed.is_set
        embedding = RemoteEmbedder(current, self._egress, partial(embed, self._outbound.client))
        self.retrieval = RetrievalService(
            RetrievalDeps(self.state / "knowledge", current, encoder, tried, embedding, self._egress, open_qdrant)
        )
        self.metrics.registry.register(self.retrieval)
        self.on_close.append(self.retrieval.close)

        self.memory = memories = MemoryService(store, journal, current, lambda: self._models.embedder)
        self._run_memory, notes = RunMemory(store, current, memories), FolderNotes(current, self.toolbox.host.places)
        self.background.append(memories.sweep)

        self.context_loader = ContextLoader(store, journal, current)
        self._skills = SkillService(store, journal, current, self.catalog, self.context_loader, self.planner.route)
        self.context_loader.sources += [partial(passages_for, self.retrieval), self._run_memory.context_for]
        self.context_loader.sources += [partial(note_unreadable_files, self.retrieval)]
        self.context_loader.sources += [notes.of_workspace, notes.of_roots, self._skills.context_for]

    def _build_runs(self) -> None:
        store, journal, current, planner = self.store, self.journal, self.current, self.planner
        generator = AnswerGenerator(store, current, self._model_client, self._budgets, planner, self.run_events)
        finisher = Finisher(store, journal, current, generator, planner, RunCloser(journal, self.seals))
        self._fees = SearchFees(journal, self._budgets)
        research = ResearchDriver(store, journal, current, self._fees, self._describe, self._models.embedder)
        by_planner = PlannerDriver(DelegatingPlanner(planner, current).plan, planner.reads)
        drivers: dict[DriverName, Driver] = {
            "direct": DirectDriver(),
            "playbook": PlaybookDriver(by_planner),
            "planner": by_planner,
            "research": research,
        }
        runner = self._runner(drivers, finisher)
        limits = QueueLimits(current, lambda trigger: self.triggers.is_serial(trigger))
        self.dispatcher: Dispatcher = (
            self.node.dispatcher(limits, runner, self.decisions)
            if self.node
            else LocalDispatcher(store, limits, runner.advance)
        )

    def _build_jobs(self) -> None:
        store, journal, current = self.store, self.journal, self.current
        admission = self.admission
        self.trigger_runner = TriggerRunner(
            store, journal, current, admission, self.dispatcher.queue_slot, self.refresh_caller
        )
        self.triggers = TriggerRegistry(store, journal, current, admission, self.trigger_runner)
        self._job_lifecycle = lifecycle = JobLifecycle(journal, current, admission, self.steering)
        self.jobs = JobService(store, journal, current, admission, lifecycle, self.queue_slot)
        self.notification_sender = NotificationSender(
            store, journal, current, partial(deliver, self.current().config.root)
        )

    def _build_listeners(self) -> None:
        self.hooks = WebhookListener(self.current, self.triggers, self.trigger_runner, self.refusals)
        self.remote = RemoteApi(self.current, self.tokens, self.refusals, self.refresh_caller)
        metrics = metrics_port(self.metrics.registry)
        self.on_close += [self.hooks.port.close, self.remote.port.close, metrics.close]
        listeners: list[Callable[[Snapshot], CommitOrAbort]] = [
            lambda config: metrics.prepare(config.runtime.metrics.listen),
            lambda config: self.hooks.port.prepare(config.runtime.webhooks.listen),
            self.remote.prepare,
        ]
        listed_tools = ListedTools(self.current, self.catalog)
        self.reloader = Reloader(
            self.config_holder, self.store, self.journal, self.metrics, listeners, self._apply, self.state, listed_tools
        )

    @property
    def ready(self) -> bool:
        return self.planning.ready and self.retrieval.ready

    async def started(self) -> None:
        """Waits until the models, the servers and Temporal have each been tried once."""
        await self.planning.started.wait()
        if self.node:
            await self.node.temporal.tried.wait()

    def queue_slot(self, agent: str) -> AbstractContextManager[None]:
        """Refuses while no run can be dispatched, for callers that can retry. A trigger's run is stored and waits."""
        if error := self.dispatcher.error:
            raise UnavailableError(error)
        return self.dispatcher.queue_slot(agent)

    def refresh_caller(self, caller: Caller) -> Caller:
        return self.tokens.refresh_caller(caller) if caller.uid < 0 else peers.refresh_caller(self.current, caller)

    async def _apply(self, config: Snapshot) -> None:
        own = {name: one for name, one in config.servers.items() if one.runs_on(config.runtime.node)}
        for name in self.catalog.servers() - config.servers.keys():
            self.catalog.withdraw(name)
        self.federation.apply(own)
        self.planning.configure(config)
        peers.account_names.cache_clear()
        # With roles, each route checks its caller. Without roles, only the daemon's own user may connect.
        with suppress(FileNotFoundError):
            self._socket.chmod(0o666 if config.runtime.roles else 0o600)
        await self.triggers.reload()
        if self.node:
            self.node.on_reload()
        await self.retrieval.apply(config)

    def _builtin_source(self, server: Server) -> ToolSource:
        services = ToolServices(self._skills, self.memory, self.triggers, self._children, self._delegation)
        return self.toolbox.source(server, services)

    async def _describe(self, tool: str) -> Tool | None:
        await self.federation.reach(tool.partition(".")[0])
        entry = self.catalog.find(tool)
        return entry.tool if entry else None

    async def _on_tools(self, server: str, tools: Sequence[Tool]) -> None:
        await self.catalog.update(server, tools)
        self.reloader.on_tools(server)
        self.planning.tools_changed()
        await self.gate.wake_for_server(server)
