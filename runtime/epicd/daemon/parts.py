"""Builds the daemon's parts and connects them."""

import secrets
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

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
from epicd.audit.checkpoints import Checkpoints
from epicd.audit.log import AuditLog
from epicd.audit.statements import Signer
from epicd.config.snapshot import Snapshot
from epicd.daemon import logs
from epicd.daemon.console.logins import Logins
from epicd.daemon.console.tallies import RecordTally, UsageTally
from epicd.daemon.dispatcher import Dispatcher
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
from epicd.domain.errors import UnavailableError
from epicd.domain.passages import Encoder
from epicd.domain.people import Caller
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
from epicd.store.files import read_or_make
from epicd.tools.places import Places


class Parts:
    def __init__(self, live: Live, state: Path, socket: Path, given: Models | None) -> None:
        config, current = live.regime.config, live.current
        self.live = live
        self.state = state
        self._socket = socket
        self.store = store = Store(state / "epicd.db")
        try:
            seals = Seals(read_or_make(state / "seal.key", secrets.token_bytes))
            self.audit = _open_audit_log(store, config, state)
        except OSError as error:
            raise UnavailableError(f"cannot use {error.filename}: {error.strerror}") from None
        self.journal = journal = Journal(current)
        self.keyring = Keyring(store, journal)
        self.metrics = Metrics()
        self.news = News()
        self.catalog = Catalog(store, journal, current)
        self.outbound = outbound = Outbound(lambda: current().config.endpoints)
        self._models: Models = given or Embedded(self.metrics.note_latency)
        self.toolbox = box = Toolbox(self, Places(current, state, socket))
        self.host = box.host
        self.federation = Federation(config.root, state, outbound, self._on_tools, box.source, box.confine)
        self.planning = Planning(self._models, self.catalog, self.federation.settled)
        self.background: list[Callable[[], Coroutine[None, None, None]]] = []  # for the daemon's whole life
        self.on_close: list[Callable[[], Awaitable[None]]] = []

        self._build_the_gate(seals)
        self._build_knowledge()
        self._build_runs()
        self._build_jobs()
        self._build_doors(seals)
        self.upkeep = Upkeep(current, journal, self.audit, self.decisions, self.desk, self.post)
        self.metrics.registry.register(Gauges(current, store, self.federation, self.catalog, self.planning))
        for listener in (self.metrics.note, self.news.note, self.dispatcher.note, logs.note):
            store.listen(listener)

    def _build_the_gate(self, seals: Seals) -> None:
        store, journal, current, client = self.store, self.journal, self.live.current, self.outbound.client
        checks = Checks(self.catalog, seals)
        self.budgets = budgets = Budgets(current, self.metrics.note_usage)
        self.conversations = Conversations(journal, current)
        self.admission = Admission(journal, current, seals, self.conversations)
        self.decisions = Decisions(store, journal, current)
        self.steering = Steering(journal, current, seals)
        self.children = Children(store, journal, self.admission, self.steering)
        self.gate = Gate(store, journal, current, checks, seals, self.federation, self.children)
        self.refusals = Refusals(store, journal)
        self.outlet = outlet = Outlet(store, journal, current, checks, budgets)
        self._disclosure = Disclosure(current, outlet, AnyProvider(client, self._models.language))
        self.bulk = Bulk(store, journal, current, seals, outlet, budgets, OpenAIBulk(client))
        self.orchestration = Orchestration(store, current, self.planning, self._disclosure, budgets)
        following = Following(store, journal, current, seals, outlet, self.toolbox.line_to, self.news.relay)
        self.delegation = Delegation(store, current, self.catalog, self.admission, self.children, following)
        self.background.append(following.resume)
        self.on_close.append(following.close)

    def _build_knowledge(self) -> None:
        store, journal, current, embedder = self.store, self.journal, self.live.current, self._models.embedder
        encoder, tried = embedder if isinstance(embedder, Encoder) else None, self.planning.started.is_set
        embedding = Embedding(current, self.outlet, partial(embed, self.outbound.client))
        self.library = Library(Means(self.state / "knowledge", current, encoder, tried, embedding, self.outlet))
        self.metrics.registry.register(self.library)
        self.on_close.append(self.library.close)

        self.recollection = memories = Recollection(store, journal, current, lambda: self._models.embedder)
        remembering, notes = Remembering(store, current, memories), Notes(current, self.host.places)
        self.background.append(memories.sweep)
        for state in ("completed", "failed", "cancelled", "expired"):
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
        self.dispatcher = Dispatcher(current, self.runner.advance)

    def _build_jobs(self) -> None:
        store, journal, current = self.store, self.journal, self.live.current
        admission, room = self.admission, self.dispatcher.room
        self.firing = Firing(store, journal, current, admission, room, self.as_of_now)
        self.triggers = Triggers(store, journal, current, admission, self.firing)
        self.dispatcher.one_at_a_time = self.triggers.one_at_a_time
        lifecycle = Lifecycle(journal, current, admission, self.steering)
        self.desk = Desk(store, journal, current, admission, lifecycle, room)
        Notices(journal, current)
        self.post = Post(store, journal, current, partial(deliver, self.live.regime.config.root))

    def _build_doors(self, seals: Seals) -> None:
        self.hooks = Hooks(self.live.current, self.triggers, self.firing, self.refusals)
        self.remote = RemoteApi(self.live.current, self.keyring, self.refusals, self.as_of_now)
        self.tickets = Tickets(self, seals)
        self.logins = Logins(self.keyring)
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

    def as_of_now(self, caller: Caller) -> Caller:
        return self.keyring.as_of_now(caller) if caller.uid < 0 else peers.as_of_now(self.live.current, caller)

    async def _apply(self, config: Snapshot) -> None:
        for name in self.federation.connections.keys() - config.servers.keys():
            self.catalog.withdraw(name)
        self.federation.apply(config.servers)
        self.planning.configure(config)
        peers.names.cache_clear()
        # With roles, the table of routes says who may do what. Without, nobody else has any business here.
        with suppress(FileNotFoundError):
            self._socket.chmod(0o666 if config.runtime.roles else 0o600)
        await self.triggers.rearm()
        await self.library.apply(config)

    async def _describe(self, tool: str) -> Tool | None:
        await self.federation.reach(tool.partition(".")[0])
        offer = self.catalog.find(tool)
        return offer.tool if offer else None

    async def _on_tools(self, server: str, tools: Sequence[Tool]) -> None:
        await self.catalog.update(server, tools)
        self.planning.tools_changed()


def _open_audit_log(store: Store, config: Snapshot, state: Path) -> AuditLog:
    settings = config.runtime.audit
    if settings.signing_key:
        key = (config.root / settings.signing_key).read_bytes()
    else:
        key = read_or_make(state / "audit.key", Signer.new_key)
    path = config.root / settings.checkpoints if settings.checkpoints else state / "checkpoints.jsonl"
    return AuditLog(store, Checkpoints(path, Signer(key)))
