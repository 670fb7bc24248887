"""The gate for tool calls: judge, hold for a person, record the dispatch, send, record the outcome."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

from epicd.domain import times
from epicd.domain.calls import Call, CallState, MandatoryPreview, Outcome, Preview, Proposal, Tier
from epicd.domain.errors import EpicdError, ForbiddenError, StoppingError, StoreError
from epicd.domain.names import any_glob_matches
from epicd.domain.playbooks import PLAYBOOK_CALL
from epicd.domain.runs import Run
from epicd.domain.tools import CallContext, Servers, Tool
from epicd.domain.values import changed, storable
from epicd.gate.catalog import Catalog
from epicd.gate.checks import CONFINEMENT, CallChecker, Judgement
from epicd.gate.corrections import held_again
from epicd.gate.inverses import InverseChecker
from epicd.gate.routing import CallRouter
from epicd.gate.secret_arguments import SecretArguments
from epicd.gate.sending import CallSender
from epicd.gate.throttle import Throttle
from epicd.policy.active_config import CurrentConfig
from epicd.policy.known_secrets import restore
from epicd.runs.children import ChildRuns
from epicd.runs.context import RunContext, check_uninterrupted, load_context, with_flagged_relatives
from epicd.runs.journal import Journal
from epicd.runs.seals import Seals
from epicd.runs.undos import UndoLedger
from epicd.runs.waiting import park
from epicd.store.database import Store, Transaction

RecordOutcome = Callable[[], Coroutine[Any, Any, Call]]


class Gate:
    def __init__(
        self,
        store: Store,
        journal: Journal,
        current: CurrentConfig,
        checks: CallChecker,
        seals: Seals,
        servers: Servers,
        children: ChildRuns,
        catalog: Catalog,
        undos: UndoLedger,
    ) -> None:
        self._inverses = InverseChecker(current, checks, catalog, servers, self._add_preview)
        self.secrets = SecretArguments(store, catalog, seals)
        self._catalog = catalog
        self._children = children
        self._store = store
        self._journal = journal
        self._current = current
        self._checks = checks
        self._seals = seals
        self._servers = servers
        self.throttle = Throttle(current, store)
        self.router = CallRouter(journal, current, seals, undos)
        self._sender = CallSender(store, journal, current, seals, servers, self.throttle, self.router, self._judge)

    def close(self) -> None:
        """Stops sending new calls. Calls in flight may finish."""
        self.throttle.closed.set()

    async def wake_for_server(self, server: str) -> None:
        with suppress(StoreError):  # each of those runs also has a timer
            while await self._store.transact(partial(self.router.wake_for_server, server)):
                pass

    async def submit(self, context: RunContext, proposal: Proposal, *, alone: bool = True) -> RecordOutcome | None:
        """If the call is sent, the caller must run what this returns.

        If the call is held and `alone`, the run has nothing else to do, and begins to wait in the same commit.
        """
        if not self._catalog.find(proposal.tool) and any_glob_matches(context.run.envelope.scopes, proposal.tool):
            await self._servers.reach(proposal.tool.partition(".")[0])  # or it cannot list its secret parameters
        context, call = await self.secrets.new_call(context, proposal, alone=alone)
        if call.tool.startswith(PLAYBOOK_CALL) and context.run.driver == "playbook" and "." not in call.tool:
            await self._children.start_playbook(context.run, call)
            return None
        return await self._process(context, call, stored=False, alone=alone)

    async def resume(self, context: RunContext, call: Call, *, alone: bool = True) -> RecordOutcome | None:
        """Evaluates a held call again under the current policy."""
        return await self._process(context, call, stored=True, alone=alone)

    async def check_in_flight(self, context: RunContext, call: Call) -> Call:
        """Looks up the outcome of a dispatched call. The call stays `running` while another agent serves it."""

        def outcome(tx: Transaction) -> Outcome:
            if known := self._children.outcome(tx, CallContext(context.run, call)):
                return known
            node = tx.records.sender(call.run, call.id)
            what = f'the node "{node}" was lost' if node else "the daemon stopped"
            return Outcome(CallState.UNKNOWN, f"{what} while the call was in flight")

        return await self._sender.record_outcome(context, call, await self._store.transact(outcome, run=call.run))

    async def _process(self, context: RunContext, call: Call, *, stored: bool, alone: bool) -> RecordOutcome | None:
        run = context.run
        was_judged = stored and bool(call.decided_at)  # a correction is stored first
        fresh = not was_judged or bool(call.unreachable_since and not call.preview)  # it has had no preview yet

        async def judge() -> tuple[Judgement, str | None]:
            latest = call if stored else changed(call, position=len(context.calls), created_at=times.now())
            own, unreachable = await self._judge(context, latest, fresh=fresh)
            if call.correctors:
                own = await self._store.read(partial(held_again, own))
            return await self._inverses.judge(context, own, stored=was_judged), unreachable

        def decide(tx: Transaction) -> Call | RunContext:
            """Returns a newer context if calls were stored meanwhile, and a rule over `prior` has to see them first."""
            check_uninterrupted(tx, run)
            may_miss_calls = (context.has_relatives or not alone) and self._current().rulebook.reads_prior
            if may_miss_calls and context.known_calls != tx.runs.ancestry.calls(context.root.run):
                return load_context(tx, run, context)
            judged = self.router.record_decision(tx, run, call, judgement, stored=stored)
            approval = tx.approvals.of(call.id) if stored else None
            routed = self.router.route(tx, context, judged, judgement, unreachable, approval)
            if alone and routed.state is CallState.HELD:
                park(tx, self._journal, run, None)
            return routed

        def with_relatives(tx: Transaction) -> RunContext:
            reads_prior = self._current().rulebook.reads_prior
            return load_context(tx, run, context) if reads_prior else with_flagged_relatives(tx, context)

        if context.known_calls is None:
            context = await self._store.read(with_relatives)
        judgement, unreachable = await judge()
        # Queue for a slot before recording the dispatch, so a crash or a pause while queued leaves no call `unknown`.
        may_send = not (judgement.ending or unreachable) and (was_judged or not judgement.terms)
        async with self.throttle.slot(call.server, run) if may_send else nullcontext(False) as waited:
            if waited:
                judgement, unreachable = await judge()
            while isinstance(decided := await self._store.transact(decide, run=run.id), RunContext):
                context = decided
                judgement, unreachable = await judge()
            if decided.state is not CallState.RUNNING or judgement.tool is None:
                return None
            outcome = await self._sender.send(context, decided, judgement.tool)
        return partial(self._sender.record_outcome, context, decided, outcome)

    async def _judge(self, context: RunContext, call: Call, *, fresh: bool = False) -> tuple[Judgement, str | None]:
        unreachable = None
        if any_glob_matches(context.run.envelope.scopes, call.tool):
            unreachable = await self._servers.reach(call.server)
            unreachable = unreachable and self._current().redactor.without_secrets(unreachable)
        if self.throttle.closed.is_set():
            raise StoppingError
        judgement = await self._checks.judge(self._current, context, call, unreachable)
        if fresh and judgement.tool and not (judgement.ending or unreachable):
            judgement = await self._add_preview(context.run, judgement, judgement.tool)
            if judgement.call.doubt != call.doubt:
                judgement = await self._checks.judge(self._current, context, judgement.call, unreachable)
        return judgement, unreachable

    async def _add_preview(self, run: Run, judgement: Judgement, tool: Tool) -> Judgement:
        """Ends the call if its preview fails, so that nobody is asked to approve a call that cannot run."""
        call, secrets = judgement.call, self._seals.secrets_of(run, judgement.call)

        def clean(text: str) -> str:
            return str(self._current().redactor.without_secrets(storable(text), secrets.values()))

        try:
            preview = await self._servers.preview(tool, restore(call.arguments, secrets), CallContext(run, call))
        except ForbiddenError as error:
            return Judgement(
                changed(call, tier=Tier.DENY, rule=CONFINEMENT, reason=clean(str(error))), CallState.DENIED
            )
        except EpicdError as error:
            return Judgement(changed(call, reason=clean(str(error))), CallState.FAILED)
        if preview is None:
            return judgement
        if isinstance(preview, MandatoryPreview):
            call = changed(call, doubt="; ".join(filter(None, [call.doubt, preview.reason])))
        shown = Preview(await asyncio.to_thread(clean, preview.diff), preview.base)
        return changed(judgement, call=changed(call, preview=shown))
