"""Builds the daemon's parts and connects them."""

from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from epicd.agent.advance import Runner
from epicd.agent.briefing import Briefing
from epicd.agent.delegating import Delegating
from epicd.agent.direct import DirectEndings
from epicd.agent.finish import Finisher
from epicd.agent.memory import Recollection
from epicd.agent.notes import Notes
from epicd.agent.remembering import Remembering
from epicd.agent.skill_reach import Reach
from epicd.agent.wording import Wording
from epicd.audit.keys import read_keys, read_shared_keys
from epicd.audit.log import AuditLog
from epicd.audit.shared import SharedAuditLog
from epicd.config.documents.cluster import Cluster
from epicd.config.snapshot import Snapshot
from epicd.daemon import logs
from epicd.daemon.console.logins import Logins
from epicd.daemon.console.tallies import RecordTally, UsageTally
from epicd.daemon.dispatcher import Dispatcher, Limits, LocalDispatcher
from epicd.daemon.gateway.tickets import Tickets
from epicd.daemon.listeners import peers
from epicd.daemon.listeners.hooks import Hooks
from epicd.daemon.listeners.ports import Settle
from epicd.daemon.listeners.remote import RemoteApi
from epicd.daemon.metrics import Gauges, Metrics
from epicd.daemon.news import News
from epicd.daemon.orchestration import Orchestration
from epicd.daemon.planning import Embedded, Models, Planning
from epicd.daemon.reload import Live, Reloader
from epicd.daemon.retrieval.briefer import passages_for
from epicd.daemon.retrieval.library import Library
from epicd.daemon.retrieval.means import Means
from epicd.daemon.toolbox import Toolbox
from epicd.daemon.upkeep import Upkeep
from epicd.domain.errors import ConflictError, UnavailableError
from epicd.domain.passages import Encoder
from epicd.domain.people import Caller
from epicd.domain.runs import RUN_ENDINGS
from epicd.domain.tools import Tool
from epicd.federation.notify import deliver
from epicd.federation.outbound import Outbound
from epicd.federation.servers import Federation
from epicd.gate.admission import Admission
from epicd.gate.budgets import Budgets
from epicd.gate.bulk import Bulk
from epicd.gate.calls import Gate
from epicd.gate.catalog import Catalog
from epicd.gate.checks import Checks
from epicd.gate.children import Children
from epicd.gate.decisions import Decisions
from epicd.gate.delegation import Delegation
from epicd.gate.disclosure import Disclosure
from epicd.gate.embedding import Embedding
from epicd.gate.journal import Journal
from epicd.gate.notices import Notices
from epicd.gate.outlet import Outlet
from epicd.gate.post import Post
from epicd.gate.refusals import Refusals
from epicd.gate.remote_tasks import Following
from epicd.gate.seals import Seals
from epicd.gate.steering import Steering
from epicd.gate.threads import Conversations
from epicd.gate.tokens import Keyring
from epicd.jobs.desk import Desk
from epicd.jobs.firing import Firing
from epicd.jobs.lifecycle import Lifecycle
from epicd.jobs.triggers import Triggers
from epicd.models.openai_bulk import OpenAIBulk
from epicd.models.openai_embeddings import embed
from epicd.models.providers import AnyProvider
from epicd.research.steps import Steps
from epicd.store.database import Store
from epicd.store.files import DATABASE, MOVED
from epicd.store.sqlite import SqliteStore
from epicd.tools.places import Places

if TYPE_CHECKING:
    from epicd.daemon.cluster.node import Node


class Parts:
    def __init__(self, live: Live, state: Path, socket: Path, given: Models | None) -> None:
        config, current = live.regime.config, live.current
        self.live = live
        self.state = state
        self._socket = socket
        self.node = self._node(config.runtime.cluster) if config.runtime.cluster else None
        self.store = store = self.node.store if self.node else _own_store(state)
        try:
            keys = read_shared_keys(config, state, store) if self.node else read_keys(config, state)
            self.audit = (SharedAuditLog if self.node else AuditLog)(store, keys.checkpoints)
        except OSError as error:
            raise UnavailableError(f"cannot use {error.filename}: {error.strerror}") from None
        seals = Seals(keys.seal)
        self.journal = journal = Journal(current)
        self.keyring = Keyring(store, journal)
        self.metrics = Metrics()
        self.news = News()
        self.catalog = Catalog(store, journal, current)
        self.outbound = outbound = Outbound(lambda: current().config.endpoints)
        self._models: Models = given or Embedded(self.metrics.note_latency)
        self.toolbox = box = Toolbox(self, Places(current, state, socket))
        self.host = box.host
        self.federation = Federation(config.root, state, outbound, self._on_tools, box.source, box.confine, box.hide)
        self.planning = Planning(self._models, self.catalog, self.federation.settled)
        self.background: list[Callable[[], Coroutine[None, None, None]]] = []  # for the daemon's whole life
        self.on_close: list[Callable[[], Awaitable[None]]] = []

        self._build_the_gate(seals)
        self._build_knowledge()
        self._build_runs()
        self._build_jobs()
        self._build_doors(seals)
        self.upkeep = Upkeep(current, journal, self.audit, self.decisions, self.desk, self.post)
        self.metrics.registry.register(
            Gauges(current, store, self.federation, self.catalog, self.planning, self.dispatcher)
        )
        store.listen(self.metrics.note, "here")
        store.listen(self.news.note)
        store.listen(logs.note, "here")
        if self.node:
            self.node.join()

    def _node(self, cluster: Cluster) -> "Node":
        from epicd.daemon.cluster.node import Node

        if (self.state / DATABASE).exists() and not (self.state / MOVED).exists():
            raise ConflictError(
                f"{self.state} holds the runs and the audit log of a single machine; "
                "move them with `epicctl store migrate`, or give this node another state folder"
            )
        return Node(self, cluster, self.live.regime.config.root)

    def _build_the_gate(self, seals: Seals) -> None:
        store, journal, current, client = self.store, self.journal, self.live.current, self.outbound.client
        checks = Checks(self.catalog, seals)
        self.budgets = budgets = Budgets(current, self.metrics.note_usage)
        self.conversations = Conversations(journal, current)
        self.admission = Admission(journal, current, seals, self.conversations, self.catalog)
        self.decisions = Decisions(store, journal, current)
        self.steering = Steering(journal, current, seals, self.catalog)
        self.children = Children(store, journal, self.admission, self.steering)
        servers = self.node.placing(self.federation) if self.node else self.federation
        self.gate = Gate(store, journal, current, checks, seals, servers, self.children, self.catalog)
        self.refusals = Refusals(store, journal)
        self.outlet = outlet = Outlet(store, journal, current, checks, budgets)
        self._disclosure = Disclosure(current, outlet, AnyProvider(client, self._models.language))
        self.bulk = Bulk(store, journal, current, seals, outlet, budgets, OpenAIBulk(client))
        self.orchestration = Orchestration(store, current, self.planning, self._disclosure, budgets, self.news)
        following = Following(store, journal, current, seals, outlet, self.toolbox.line_to, self.news.relay)
        self.following = following
        self.delegation = Delegation(store, current, self.catalog, self.admission, self.children, following)
        self.background += [] if self.node else [following.resume]
        self.on_close.append(following.close)

    def _build_knowledge(self) -> None:
        store, journal, current, embedder = self.store, self.journal, self.live.current, self._models.embedder
        encoder, tried = embedder if isinstance(embedder, Encoder) else None, self.planning.indexed.is_set
        embedding = Embedding(current, self.outlet, partial(embed, self.outbound.client))
        self.library = Library(Means(self.state / "knowledge", current, encoder, tried, embedding, self.outlet))
        self.metrics.registry.register(self.library)
        self.on_close.append(self.library.close)

        self.recollection = memories = Recollection(store, journal, current, lambda: self._models.embedder)
        remembering, notes = Remembering(store, current, memories), Notes(current, self.host.places)
        self.background.append(memories.sweep)
        for state in RUN_ENDINGS:
            journal.on(f"run.{state}", remembering.run_ended)
        journal.on("workspace.removed", lambda tx, entry: memories.forget_workspace(tx, entry.data["workspace"]))

        self.briefing = Briefing(store, journal, current)
        self.reach = Reach(store, journal, current, self.catalog, self.briefing, self.orchestration.route)
        self.briefing.briefers += [partial(passages_for, self.library), remembering.briefs]
        self.briefing.briefers += [notes.of_workspace, notes.of_roots, self.reach.brief]

    def _build_runs(self) -> None:
        store, journal, current, thinking = self.store, self.journal, self.live.current, self.orchestration
        wording = Wording(store, current, self._disclosure, self.budgets, thinking, self.news)
        finisher = Finisher(store, journal, current, wording, thinking)
        research = Steps(store, journal, current, self.budgets, self._describe, self._models.embedder)
        self.endings = DirectEndings(journal, current)
        self.runner = Runner(
            store, journal, self.gate, Delegating(thinking, current), finisher, self.briefing, research
        )
        limits = Limits(current, lambda trigger: self.triggers.one_at_a_time(trigger))
        self.dispatcher: Dispatcher = (
            self.node.dispatcher(limits) if self.node else LocalDispatcher(store, limits, self.runner.advance)
        )

    def _build_jobs(self) -> None:
        store, journal, current = self.store, self.journal, self.live.current
        admission = self.admission
        self.firing = Firing(store, journal, current, admission, self.dispatcher.room, self.as_of_now)
        self.triggers = Triggers(store, journal, current, admission, self.firing)
        lifecycle = Lifecycle(journal, current, admission, self.steering)
        self.desk = Desk(store, journal, current, admission, lifecycle, self.room)
        Notices(journal, current)
        self.post = Post(store, journal, current, partial(deliver, self.live.regime.config.root))

    def _build_doors(self, seals: Seals) -> None:
        self.hooks = Hooks(self.live.current, self.triggers, self.firing, self.refusals)
        self.remote = RemoteApi(self.live.current, self.keyring, self.refusals, self.as_of_now)
        self.tickets = Tickets(self, seals)
        self.logins = Logins(self.store, self.keyring)
        self.record_tally, self.usage_tally = RecordTally(self.store), UsageTally(self.store)
        self.on_close += [self.hooks.port.close, self.remote.port.close]
        listeners: list[Callable[[Snapshot], Settle]] = [
            lambda config: self.metrics.prepare_listener(config.runtime.metrics.listen),
            lambda config: self.hooks.port.prepare(config.runtime.webhooks.listen),
            self.remote.prepare,
        ]
        self.reloader = Reloader(self.live, self.store, self.journal, self.metrics, listeners, self._apply)

    @property
    def ready(self) -> bool:
        return self.planning.ready and self.library.ready

    async def started(self) -> None:
        """Returns once all that it needs has been tried."""
        await self.planning.started.wait()
        if self.node:
            await self.node.link.tried.wait()

    def room(self, agent: str) -> AbstractContextManager[None]:
        """For a caller who can be told to come back. A trigger cannot, so its run is stored and waits."""
        if trouble := self.dispatcher.trouble:
            raise UnavailableError(trouble)
        return self.dispatcher.room(agent)

    def as_of_now(self, caller: Caller) -> Caller:
        return self.keyring.as_of_now(caller) if caller.uid < 0 else peers.as_of_now(self.live.current, caller)

    async def _apply(self, config: Snapshot) -> None:
        own = {name: one for name, one in config.servers.items() if one.runs_on(config.runtime.node)}
        for name in self.catalog.servers() - config.servers.keys():
            self.catalog.withdraw(name)
        self.federation.apply(own)
        self.planning.configure(config)
        peers.names.cache_clear()
        # With roles, the table of routes says who may do what. Without, nobody else has any business here.
        with suppress(FileNotFoundError):
            self._socket.chmod(0o666 if config.runtime.roles else 0o600)
        await self.triggers.rearm()
        if self.node:
            self.node.note_config()
        await self.library.apply(config)

    async def _describe(self, tool: str) -> Tool | None:
        await self.federation.reach(tool.partition(".")[0])
        offer = self.catalog.find(tool)
        return offer.tool if offer else None

    async def _on_tools(self, server: str, tools: Sequence[Tool]) -> None:
        await self.catalog.update(server, tools)
        self.planning.tools_changed()


def _own_store(state: Path) -> Store:
    if (state / MOVED).exists():
        raise ConflictError(
            f"the store in {state} has been moved to PostgreSQL, and going on from this copy could repeat effects; "
            f"put cluster back in the Runtime document or, if the cluster never ran, remove {state / MOVED}"
        )
    return SqliteStore(state / DATABASE)
