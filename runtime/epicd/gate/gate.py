"""The gate for tool calls: judge, hold for a person, record the dispatch, send, record the outcome."""

import asyncio
import random
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from datetime import timedelta
from functools import partial

from epicd.domain import times
from epicd.domain.backoff import backoff
from epicd.domain.calls import (
    Call,
    CallState,
    MandatoryPreview,
    Outcome,
    Preview,
    Proposal,
    Tier,
)
from epicd.domain.errors import ConflictError, EpicdError, ForbiddenError, StoppingError, StoreError
from epicd.domain.names import any_glob_matches
from epicd.domain.playbooks import PLAYBOOK_CALL
from epicd.domain.runs import Run
from epicd.domain.timed_wait import wait_for_event
from epicd.domain.tools import CallContext, Servers, Tool
from epicd.domain.values import changed, shorten, storable
from epicd.gate.catalog import Catalog
from epicd.gate.checks import CONFINEMENT, CallChecker, Judgement
from epicd.gate.inverses import InverseChecker
from epicd.gate.new_calls import new_call
from epicd.gate.outcomes import OutcomeRecorder
from epicd.gate.routing import CallRouter
from epicd.gate.secret_arguments import SecretArguments
from epicd.gate.throttle import LONGEST_HOLD_SECONDS, Throttle
from epicd.policy.active_config import CurrentConfig
from epicd.policy.redaction import restore
from epicd.runs.children import ChildRuns
from epicd.runs.context import RunContext, check_lease, check_uninterrupted
from epicd.runs.journal import Journal
from epicd.runs.seals import Seals
from epicd.runs.undos import UndoLedger
from epicd.runs.waiting import is_paused, park
from epicd.store.database import Store, Transaction

_MAX_STALL = timedelta(seconds=1)  # half of the shortest time after which a silent node loses its runs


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
        self._secret_arguments = SecretArguments(store, catalog, seals)
        self._catalog = catalog
        self._children = children
        self._store = store
        self._journal = journal
        self._current = current
        self._checks = checks
        self._seals = seals
        self._servers = servers
        self.throttle = Throttle(current, store)
        self._outcomes = OutcomeRecorder(store, journal, current, seals)
        self.router = CallRouter(journal, current, seals, undos)

    def close(self) -> None:
        """Stops sending new calls. Calls in flight may finish."""
        self.throttle.closed.set()

    async def wake_for_server(self, server: str) -> None:
        with suppress(StoreError):  # each of those runs also has a timer
            while await self._store.transact(partial(self.router.wake_for_server, server)):
                pass

    async def submit(self, context: RunContext, proposal: Proposal, *, alone: bool = True) -> Call:
        """If the call is held and `alone`, the run has nothing else to do, and begins to wait in the same commit."""
        context, [proposal] = await self._replace_secrets(context, [proposal])
        call = new_call(context, proposal)
        if call.tool.startswith(PLAYBOOK_CALL) and context.run.driver == "playbook" and "." not in call.tool:
            await self._children.start_playbook(context.run, call)
            return call
        return await self._process(context, call, stored=False, alone=alone)

    async def resume(self, context: RunContext, call: Call, *, alone: bool = True) -> Call:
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

        return await self._record_outcome(context, call, await self._store.transact(outcome))

    async def _replace_secrets(
        self, context: RunContext, proposals: Sequence[Proposal]
    ) -> tuple[RunContext, Sequence[Proposal]]:
        for one in proposals:  # an on-demand server must start before it can list its secret parameters
            if not self._catalog.find(one.tool) and any_glob_matches(context.run.envelope.scopes, one.tool):
                await self._servers.reach(one.tool.partition(".")[0])
        return await self._secret_arguments.replace_secrets(context, proposals)

    async def _process(self, context: RunContext, call: Call, *, stored: bool, alone: bool) -> Call:
        run = context.run
        fresh = not stored or bool(call.unreachable_since and not call.preview)  # it has had no preview yet

        async def judge() -> tuple[Judgement, str | None]:
            own, unreachable = await self._judge(context, call, fresh=fresh)
            return await self._inverses.judge(context, own, stored=stored), unreachable

        def decide(tx: Transaction) -> Call | list[Call]:
            """Returns the calls that were stored meanwhile, if a rule over `prior` has to see them first."""
            check_uninterrupted(tx, run)
            may_miss_calls = not (alone or stored) and self._current().rulebook.reads_prior
            if may_miss_calls and (missed := tx.calls.of(run.id, len(context.calls))):
                return missed
            judged = self.router.record_decision(tx, run, call, judgement, stored=stored)
            approval = tx.approvals.of(call.id) if stored else None
            routed = self.router.route(tx, context, judged, judgement, unreachable, approval)
            if alone and routed.state is CallState.HELD:
                park(tx, self._journal, run, None)
            return routed

        judgement, unreachable = await judge()
        # Queue for a slot before recording the dispatch, so a crash or a pause while queued leaves no call `unknown`.
        may_send = not (judgement.ending or unreachable) and (stored or not judgement.terms)
        async with self.throttle.slot(call.server, run) if may_send else nullcontext(False) as waited:
            if waited:
                judgement, unreachable = await judge()
            while isinstance(decided := await self._store.transact(decide), list):
                context = changed(context, calls=[*context.calls, *decided])
                call = changed(call, position=len(context.calls))
                judgement, unreachable = await judge()
            if decided.state is not CallState.RUNNING or judgement.tool is None:
                return decided
            outcome = await self._send(context, decided, judgement.tool)
        return await self._record_outcome(context, decided, outcome)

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
        call, secrets = judgement.call, self._seals.decrypt(run.withheld)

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

    async def _send(self, context: RunContext, call: Call, tool: Tool) -> Outcome:
        run, list_items = context.run, context.definition.list_uses.get(call.tool)
        # Check the lease again: another node may have taken the run during a stall, and sent or ended the call.
        if self._store.shared and (call.sent_at or "") < times.after(-_MAX_STALL):
            await self._store.read(lambda tx: check_lease(tx, run))
        arguments = restore(call.arguments, self._seals.decrypt(run.withheld))
        limits = [call.limits.timeout, call.limits.deadline and times.seconds_until(call.limits.deadline)]
        seconds = min((one for one in limits if isinstance(one, float | int)), default=None)
        try:
            async with asyncio.timeout(seconds):
                outcome = await self._servers.call(tool, arguments, CallContext(run, call, list_items=list_items))
        except TimeoutError:
            return Outcome(CallState.UNKNOWN, "it gave no answer within the step's timeout")
        await self.throttle.hold(call.server, outcome.retry_after)
        return outcome

    async def _record_outcome(self, context: RunContext, call: Call, outcome: Outcome) -> Call:
        if outcome.state is CallState.RUNNING:
            return call
        in_doubt = False
        with suppress(StoppingError, StoreError, ConflictError):  # the latest outcome then stands
            while (
                not outcome.unsent
                and self._may_retry(context.run, call, outcome)
                and (again := await self._retry(context, call, outcome))
            ):
                call, latest = again
                in_doubt, outcome = in_doubt or outcome.state is CallState.UNKNOWN, latest
            if outcome.unsent and not in_doubt:
                return await self._store.transact(partial(self._put_back, context, call, outcome))
        if call.limits.retries and call.attempts == 1 and outcome.state in (CallState.FAILED, CallState.UNKNOWN):
            outcome = changed(outcome, text=f"{outcome.text} (not retried: {_why_not_retried(call)})")
        if in_doubt and outcome.state is CallState.FAILED:
            outcome = Outcome(CallState.UNKNOWN, f"one attempt had no outcome, and a later one failed: {outcome.text}")
        return await self._outcomes.record(context.run, call, outcome, self._seals.decrypt(context.run.withheld))

    def _put_back(self, context: RunContext, call: Call, outcome: Outcome, tx: Transaction) -> Call:
        check_uninterrupted(tx, context.run)
        secrets = self._seals.decrypt(context.run.withheld).values()
        reason = shorten(self._current().redactor.without_secrets(storable(outcome.text), secrets), 500)
        return self.router.await_server(tx, context, call, reason)

    def _may_retry(self, run: Run, call: Call, outcome: Outcome) -> bool:
        """Retries only tools that the operator marked safe to repeat. An approval covers a single attempt."""
        server, asked = self._current().config.servers.get(call.server), call.limits.retries
        if server is None or call.attempts > (server.retries if asked is None else asked):
            return False
        if (call.tier is Tier.APPROVE and not run.undo) or (call.limits.deadline or "~") <= times.now():
            return False
        is_retryable = outcome.state is CallState.UNKNOWN or outcome.transient
        is_retryable |= outcome.state is CallState.FAILED and bool(asked)
        is_safe = server.may_repeat(call.own_name) or (call.is_declared_read and bool(asked))
        return is_retryable and is_safe and outcome.retry_after <= LONGEST_HOLD_SECONDS

    async def _retry(self, context: RunContext, call: Call, earlier: Outcome) -> tuple[Call, Outcome] | None:
        """Judges the call under the current policy and sends it again. Returns None if it may not be sent."""
        run = context.run

        def redispatch(tx: Transaction) -> Call | None:
            check_lease(tx, run)
            if (tx.runs.get(run.id) or run).cancelled_by or is_paused(tx, run):
                return None
            if tx.approvals.of(call.id) or (judgement.call.tier, judgement.terms) != (call.tier, None):
                return None
            secrets = self._seals.decrypt(run.withheld).values()
            reason = shorten(self._current().redactor.without_secrets(storable(earlier.text), secrets), 500)
            node = self._current().config.runtime.node
            self._journal.record(tx, "call.retried", run, call, attempt=call.attempts + 1, reason=reason, node=node)
            return tx.calls.update(call, attempts=call.attempts + 1)

        seconds = backoff(call.attempts, first=0.25, longest=30) * random.uniform(0.5, 1)
        await wait_for_event(self.throttle.closed, seconds)
        async with self.throttle.slot(call.server, run):
            judgement, _ = await self._judge(context, call)
            if judgement.ending or judgement.tool is None or not (again := await self._store.transact(redispatch)):
                return None
            return again, await self._send(context, again, judgement.tool)


def _why_not_retried(call: Call) -> str:
    if call.tier is Tier.APPROVE:
        return "an approval covers one attempt"
    return "a retry needs time left, and a tool that its Server marks read_only or idempotent"
